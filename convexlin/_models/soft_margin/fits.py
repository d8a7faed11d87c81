"""The soft margin at any C, and a classifier's ½‖w‖² and total hinge loss H, rounding included."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from convexlin._base.arrays.backend import EPS, Array
from convexlin._certificate import upper
from convexlin._certificate.kernel import kernel_bounds
from convexlin._problem.spec import Spec

_MOST_COMPENSATED_ENTRIES = 300_000
"""Up to this many entries, compensated arithmetic costs too little to hold back."""


@dataclass(frozen=True)
class MeasuredFit:
    """A classifier, with ½‖w‖² and H as computed and as the most that they can be."""

    w: Array
    b: float
    objective: float
    objective_at_most: float
    spent: float
    spent_at_most: float


def soft_margin(spec: Spec, C: float) -> Spec:
    rows = spec.rows.transformed(lambda block: block._replace(c=C * block.c))
    rows.columns = spec.rows.columns
    return replace(spec, rows=rows)


def is_small(spec: Spec) -> bool:
    return (spec.rows.n**2 if spec.gram else spec.rows.entries) <= _MOST_COMPENSATED_ENTRIES


def measure(spec: Spec, w: Array, b: float) -> MeasuredFit:
    """The objective is infinite for a w that breaks a side constraint."""
    with np.errstate(all="ignore"):
        if spec.gram:
            no_slopes = spec.rows.map(lambda block: 0 * block.y)
            scores, objective, most, _ = kernel_bounds(spec, w, b, no_slopes, is_small(spec))
        else:
            scores, objective = upper.linear_scores(spec, w, b, is_small(spec)), float(w @ w) / 2
            most = objective * (1 + (len(w) + 4) * EPS) + upper.violation_charge(spec, w, None)
        spent, spent_at_most = upper.loss_bounds(spec, scores)
    if not (most >= 0 and spent_at_most >= 0):  # NaN, or a negative norm
        most = spent_at_most = math.inf
    return MeasuredFit(w, b, objective, most, spent, spent_at_most)
