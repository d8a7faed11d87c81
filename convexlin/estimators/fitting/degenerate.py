"""Fits whose best score is a constant, which no solver needs to find and no relative gap measures.

A class whose rows all weigh nothing, as in a bootstrap sample that missed it, is never predicted
if the intercept is free. Under the logistic loss that is only a limit, as the class's score falls
for ever. Its score is put so far down that its probability underflows, which leaves the objective
that of the other classes alone. Equal counts and a ν that is too small also have w = 0.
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
from convexlin._models.model import Model
from convexlin._models.nu.witness import NuTooSmallError
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe

_NEVER = 1500.0
"""exp(-1500) times any weight is below `_NOTHING`."""
_NOTHING = 1e-300
_MARGINS = {losses.Hinge: 1.0, losses.SquaredHinge: 1.0, losses.HardMargin: 1.0}
"""The margin from which a loss is zero."""


def one_sided(
    recipe: Recipe, signs: np.ndarray, weights: np.ndarray, d: int, tol: float
) -> Part | None:
    """The constant fit of a pair that has weight on one side at most; None for any other pair."""
    positive, negative = weights @ (signs > 0) > 0, weights @ (signs < 0) > 0
    if (positive and negative) or recipe.constraints or recipe.strengths is None:
        return None
    kind, free = type(recipe.loss), recipe.free_intercept
    if (positive or negative) and not (free and kind in (*_MARGINS, losses.Logistic)):
        return None
    side = int(positive) - int(negative)
    bounds = _limit(tol) if side and kind is losses.Logistic else Certificate(0.0, 0.0, tol)
    w = None if recipe.nonlinear else np.zeros(d)
    beta = None if recipe.kernel is None else np.zeros(len(signs))
    b = side * _MARGINS.get(kind, _NEVER)
    return Part(w, b, beta, 1, "direct", bounds)


def equal_counts(
    recipe: Recipe, y: np.ndarray, weights: np.ndarray, d: int, tol: float
) -> Part | None:
    """The constant fit of a Poisson regression whose counts are all the same; otherwise None."""
    plain = recipe.intercept and not (recipe.constraints or recipe.kernel) and recipe.strengths
    y = y[weights > 0]
    if not (plain and type(recipe.loss) is losses.Poisson and y.min() == y.max() >= 0):
        return None
    b = math.log(y[0]) if y[0] else -_NEVER
    # A score that is off by e costs y e² / 2, and b is within EPS |b| of the logarithm.
    rounding = float(recipe.C * weights.sum() * y[0] * (2 * EPS * b) ** 2)
    bounds = _limit(tol, _NOTHING + rounding)
    return Part(np.zeros(d), b, None, 1, "direct", bounds)


def without_margin(
    recipe: Recipe, model: Model, error: NuTooSmallError, signs: np.ndarray, tol: float
) -> Part:
    """The fit w = 0 of a ν ``model``, which scikit-learn returns too. It is not certified."""
    w, beta = None if recipe.nonlinear else np.zeros(model.n_features), signs * error.alpha
    point = {"dual_coef": beta} if w is None else {"w": w}
    bounds = model.certify(**point, b=0.0, alpha=error.alpha, tol=tol)
    shortfall = (
        f"The optimum is w = 0, as it is for every nu up to {error.least:.6g}, so every "
        "score is 0. Raise nu, or use another kernel."
    )
    return Part(w, 0.0, beta, 1, "direct", bounds, shortfall)


def only_class(present: np.ndarray, d: int, tol: float) -> Part:
    """The softmax of a single class."""
    b = np.where(present, 0.0, -_NEVER)
    return Part(np.zeros((d, len(present))), b, None, 1, "direct", _limit(tol))


def widened(part: Part, present: np.ndarray, X: Any) -> Part:
    """The softmax of the classes that are ``present`` in ``X``, with a score for the others."""
    W = np.zeros((len(part.w), len(present)))
    b = np.full(len(present), -_NEVER - 2 * np.abs(X @ part.w + part.b).max())
    W[:, present], b[present] = part.w, part.b
    upper = math.nextafter(part.certificate.upper, math.inf) + _NOTHING
    return part._replace(w=W, b=b, certificate=replace(part.certificate, upper=upper))


def _limit(tol: float, upper: float = _NOTHING) -> Certificate:
    note = f"an objective of {upper:.1e}, where all rows have the same outcome, is an exact fit"
    return Certificate(0.0, upper, tol, (Assumption(note, Assumed.EXACT_FIT),), upper)
