"""A class whose rows all weigh nothing, as in a bootstrap sample that missed it.

With a free intercept, the best fit never predicts that class. Under the logistic loss that is only
a limit, as the class's score falls for ever. Its score is put so far down that its probability
underflows, which leaves the objective that of the other classes alone. Likewise, equal counts
are fitted by a constant, with an objective of zero that no relative gap can measure.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from convexlin import losses
from convexlin._base.arrays.backend import EPS
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._certificate.certificate import Certificate
from convexlin._models.results.prices import ConstraintReport
from convexlin.estimators.direct import strengths_of
from convexlin.estimators.parts import KeptFit
from convexlin.estimators.recipe import Recipe

_NEVER = 1500.0
"""exp(-1500) times any weight is below `_NOTHING`."""
_NOTHING = 1e-300
_MARGINS = {losses.Hinge: 1.0, losses.SquaredHinge: 1.0, losses.HardMargin: 1.0}
"""The margin from which a loss is zero."""


def one_sided(
    recipe: Recipe, signs: np.ndarray, weights: np.ndarray, d: int, tol: float
) -> KeptFit | None:
    """The constant fit of a pair that has weight on one side at most; None for any other pair."""
    positive, negative = weights @ (signs > 0) > 0, weights @ (signs < 0) > 0
    if (positive and negative) or recipe.constraints or strengths_of(recipe) is None:
        return None
    kind, free = type(recipe.loss), recipe.intercept and not recipe.constant
    if (positive or negative) and not (free and kind in (*_MARGINS, losses.Logistic)):
        return None
    side = int(positive) - int(negative)
    bounds = _limit(tol) if side and kind is losses.Logistic else Certificate(0.0, 0.0, tol)
    w = None if recipe.nonlinear else np.zeros(d)
    beta = None if recipe.kernel is None else np.zeros(len(signs))
    b = side * _MARGINS.get(kind, _NEVER)
    return KeptFit(w, b, beta, 1, "direct", ConstraintReport(), bounds, None)


def equal_counts(
    recipe: Recipe, y: np.ndarray, weights: np.ndarray, d: int, tol: float
) -> KeptFit | None:
    """The constant fit of a Poisson regression whose counts are all the same; otherwise None."""
    plain = recipe.intercept and not (recipe.constraints or recipe.kernel) and strengths_of(recipe)
    y = y[weights > 0]
    if not (plain and type(recipe.loss) is losses.Poisson and y.min() == y.max() >= 0):
        return None
    b = math.log(y[0]) if y[0] else -_NEVER
    # A score that is off by e costs y e² / 2, and b is within EPS |b| of the logarithm.
    rounding = float(recipe.C * weights.sum() * y[0] * (2 * EPS * b) ** 2)
    bounds = _limit(tol, _NOTHING + rounding)
    return KeptFit(np.zeros(d), b, None, 1, "direct", ConstraintReport(), bounds, None)


def only_class(present: np.ndarray, d: int, tol: float) -> KeptFit:
    """The softmax of a single class."""
    b = np.where(present, 0.0, -_NEVER)
    return KeptFit(np.zeros((d, len(present))), b, None, 1, "direct", (), _limit(tol), None)


def widened(part: KeptFit, present: np.ndarray, X: Any) -> KeptFit:
    """The softmax of the classes that are ``present`` in ``X``, with a score for the others."""
    W = np.zeros((len(part.w), len(present)))
    b = np.full(len(present), -_NEVER - 2 * np.abs(X @ part.w + part.b).max())
    W[:, present], b[present] = part.w, part.b
    upper = math.nextafter(part.certificate.upper, math.inf) + _NOTHING
    return part._replace(w=W, b=b, certificate=replace(part.certificate, upper=upper))


def _limit(tol: float, upper: float = _NOTHING) -> Certificate:
    note = f"an objective of {upper:.1e}, where all rows have the same outcome, is an exact fit"
    return Certificate(0.0, upper, tol, (Assumption(note, Assumed.EXACT_FIT),), upper)
