"""Which ν make sense, and the proofs that one does not.

Above: each class must hold multipliers α ≤ s that sum to T / 2, or the dual has no feasible point.
Below: w = 0 exactly if some feasible α has Σ αᵢ yᵢ φ(xᵢ) = 0. The largest sum of such an α is the
least total hinge loss, which a `LeastHinge` bounds. Any smaller sum has a multiple of it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import FORMULA_ERROR
from convexlin._base.errors import InfeasibleError, InputError
from convexlin._base.messages import ErrorField, Message, Option
from convexlin._models.soft_margin.least_hinge import LeastHinge

_TIED = 1e-9
"""A ν within this share of the least one has a w that is too short for float64 to find."""


class NuTooLargeError(InputError, InfeasibleError):
    """The lighter class cannot hold half of the multipliers. ``most`` is the largest ν."""

    def __init__(self, message: str, *, most: float = 1.0) -> None:
        super().__init__(message, argument="nu")
        self.conflict, self.most = ("total", "intercept"), most


class NuTooSmallError(InputError):
    """w = 0 for every ν up to ``least``.

    ``alpha`` is the proof, with one entry per row: it is feasible in the dual, and has the value 0.
    """

    def __init__(self, message: str, *, least: float = 0.0, alpha: Any = None) -> None:
        super().__init__(message, argument="nu")
        self.least, self.alpha = least, alpha


def largest_nu(s: np.ndarray, groups: Sequence[np.ndarray]) -> float:
    return len(groups) * min(float(s[group].sum()) for group in groups) / float(s.sum())


def feasible_nu(nu: float, weight: float, s: np.ndarray, groups: Sequence[np.ndarray]) -> float:
    """``nu``, lowered by the few roundings by which the product T may pass what a group holds."""
    if nu > (most := largest_nu(s, groups)) * (1 + FORMULA_ERROR):
        raise NuTooLargeError(
            Option("nu", nu, "{:.12g}") + " is infeasible: the multipliers of each class must sum "
            f"to nu / 2 of the total weight, but the lighter class has only {most / 2:.6g} of it. "
            f"Choose a nu of at most {most:.12g}, or give that class more weight.",
            most=most,
        )
    for group in groups if nu > most * (1 - FORMULA_ERROR) else ():
        while (spare := math.fsum([*s[group].tolist(), -nu * weight / len(groups)])) < 0:
            nu = math.nextafter(nu + spare * len(groups) / weight, 0.0)
    return nu


def require_margin(
    nu: float, weight: float, most: float, hinge: LeastHinge, two_classes: bool
) -> None:
    """``hinge`` holds one α for each of the user's rows."""
    if not (least := hinge.lower / weight) >= nu * (1 - _TIED):
        return
    tight = hinge.upper <= hinge.lower * (1 + 1e-6)
    if least < most * (1 - _TIED):
        remedy = f"Choose a nu {'between that and' if tight else 'nearer to'} {most:.6g}"
    elif two_classes:
        remedy = "No larger nu is feasible, so try another kernel"
    else:
        remedy = "That is every nu, as it is for centred columns: use a Gaussian kernel"
    meeting = "the two classes have a weighted mean in common"
    if not two_classes:
        meeting = "a weighted mean of the rows is the origin"
    notes = Message(*(" This assumes that " + each + "." for each in hinge.assumptions))
    raise NuTooSmallError(
        Option("nu", nu, "{:.12g}") + f" is so small that w = 0, and there is no margin: {meeting} "
        "(" + ErrorField("alpha") + f" is the proof). That holds for every nu up to {least:.9g}. "
        f"{remedy}." + notes,
        least=least,
        alpha=hinge.alpha * min(nu / least, 1.0),
    )
