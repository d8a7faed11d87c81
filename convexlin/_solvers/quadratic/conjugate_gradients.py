"""Preconditioned conjugate gradients, truncated as Newton's method wants them.

See Nocedal and Wright, Numerical Optimization, algorithms 5.3 and 7.1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from convexlin._base.clock import Clock

Linear: TypeAlias = Callable[[np.ndarray], np.ndarray]


def conjugate_gradients(
    times: Linear,
    conditioned: Linear,
    g: np.ndarray,
    forcing: float,
    most: int,
    clock: Clock | None = None,
) -> tuple[np.ndarray, int]:
    """Nearly H⁻¹g, and the number of products with H that it took.

    It leaves the share ``forcing`` of g, in the preconditioner's norm, unless ``most`` products,
    the clock or a direction without curvature stop it first. g may have any shape.
    """
    d, residual, search = np.zeros(g.shape), g, conditioned(g)
    first = energy = np.vdot(g, search)
    products = 0
    while products < most:
        image, products = times(search), products + 1
        if not (curvature := np.vdot(search, image)) > 0:
            return d if products > 1 else search, products
        d += energy / curvature * search
        residual = residual - energy / curvature * image
        previous, energy = energy, np.vdot(residual, following := conditioned(residual))
        if not energy > forcing**2 * first or (clock and clock.seconds_left <= 0):
            break
        search = following + energy / previous * search
    return d, products
