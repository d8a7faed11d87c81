"""An elastic net's `Recipe` for several targets at once, with ‖w‖₁ read as Σⱼ ‖Wⱼ‖.

The problem is stated in CVXPY, where the general core solves and judges it. A `Batch` goes first,
since reading the problem alone costs as much as ten such fits.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._certificate.batch.referee import bounds
from convexlin._certificate.certificate import Certificate
from convexlin._models.handwritten.model import HandWritten
from convexlin._problem.batch import Start
from convexlin.estimators.fitting import batch, models
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part, at_the_limit
from convexlin.estimators.recipe import Recipe


def describe(recipe: Recipe) -> str:
    return f"multi-task {recipe.describe()}, where ‖w‖₁ sums the features' norms over the targets"


def problem(recipe: Recipe, X: Any, Y: np.ndarray, weights: np.ndarray) -> cp.Problem:
    """In the variables ``W``, with a column for each row of ``Y``, and ``b``."""
    (l1, l2), (k, n) = _strengths(recipe), Y.shape
    W = cp.Variable((X.shape[1], k), name="W")
    residuals = X @ W - Y.T
    if recipe.intercept:
        residuals += np.ones((n, 1)) @ cp.Variable((1, k), name="b")
    if (weights != 1).any():
        residuals = sp.diags_array(np.sqrt(weights)) @ residuals
    objective = recipe.C * cp.sum_squares(residuals)
    if l1:
        objective += l1 * cp.sum(cp.norm(W, 2, axis=1))
    if l2:
        objective += l2 * cp.sum_squares(W)
    return cp.Problem(cp.Minimize(objective))


def solve(
    recipe: Recipe,
    X: Any,
    Y: np.ndarray,
    weights: np.ndarray,
    options: Options,
    start: Start | None,
) -> Part:
    """``w`` has a row for each target."""
    quick = None
    if options.allow_shortcuts and (solved := _as_batch(recipe, X, Y, weights, options, start)):
        (W, b, steps, *_), found = solved.points, _whole(solved.lower, solved.upper, options.tol)
        shortfall = None if found else at_the_limit(found)
        quick = Part(W, b, None, int(steps[0]), solved.route, found, shortfall)
        if found or steps[0] == options.max_iter:
            return quick
    stated = problem(recipe, X, Y, weights)
    solution, shortfall = models.solve_in_place(stated, options)
    values = {variable.name(): variable.value for variable in stated.variables()}
    part = Part.at(values["W"].T, values.get("b", np.zeros(len(Y))).ravel(), solution, shortfall)
    if quick:  # its zeros are exact, and it may have lacked only the bound
        found = replace(part.certificate, upper=quick.certificate.upper)
        if found.lower <= found.upper and found.certified:
            return quick._replace(certificate=found, shortfall=None)
    return part


def certify(
    recipe: Recipe, X: Any, Y: np.ndarray, weights: np.ndarray, point: Start, tol: float
) -> Certificate:
    """The bounds of coefficients from anywhere."""
    W, b = (np.asarray(each, dtype=np.float64) for each in point)
    finer = Options(max(tol / 100, 1e-10))
    solved = _as_batch(recipe, X, Y, weights, finer, None)
    if solved and _whole(solved.lower, solved.upper, finer.tol):
        upper = bounds(solved.batch, solved.points._replace(W=W, b=b))[1]
        return _whole(solved.lower, upper, tol)
    stated = problem(recipe, X, Y, weights)
    for variable in stated.variables():
        variable.value = W.T if variable.name() == "W" else b[None]
    return HandWritten(stated).certify(tol)


def _strengths(recipe: Recipe) -> tuple[float, float]:
    strengths = recipe.strengths
    assert strengths
    return strengths


def _as_batch(
    recipe: Recipe,
    X: Any,
    Y: np.ndarray,
    weights: np.ndarray,
    options: Options,
    start: Start | None,
) -> batch.Solved | None:
    strengths = np.tile(_strengths(recipe), (len(Y), 1))
    return batch.solve(recipe, X, Y, weights, strengths, options, start, joint=True)


def _whole(lower: np.ndarray, upper: np.ndarray, tol: float) -> Certificate:
    return Certificate(float(lower[0]), float(upper[0]), tol)
