"""The rules of a search over C: where it begins, and how accurately each trial is solved."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from convexlin._problem.spec import PrimalDual, Spec

STRIDE = 8.0
"""The factor between two trials, until the root is bracketed."""
ROUGHEST, FINEST = 1e-4, 1e-13
"""The range of the relative gaps that a soft margin is asked for."""
MOST_FAILURES = 4
"""Of trials that end short of their `needed_gap`."""


def typical_square(spec: Spec) -> float:
    """A row's usual squared length in feature space, which sets the scale of C."""
    if spec.gram:
        return spec.gram.typical
    return float(np.sum(spec.rows.columns.deviation(spec.intercept) ** 2)) or 1.0


def nearest_start(points: Mapping[float, PrimalDual], value: float) -> PrimalDual | None:
    """The point of the nearest earlier trial, if its value is within a factor of two."""
    near = min(points, key=lambda each: abs(math.log(each / value)), default=None)
    return points[near] if near is not None and 0.5 < near / value < 2 else None


def needed_gap(miss: float, square: float, tol: float) -> float:
    """The absolute gap that shows on which side of the root a trial is, or else ends the search.

    A gap g leaves w within sqrt(2g), and so C H and Σ α within g + ‖w‖ sqrt(2g). One of those is
    off its goal by ``miss``. ``square`` is ‖w‖², and ``tol`` is relative to half of it.
    """
    decisive = min(miss, miss * (miss / (square or math.inf)) / 4 or miss) / 4
    return max(tol * square / 2, decisive)
