"""LIBLINEAR's problems on sparse rows: coordinate descent proposes, and the referee bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import validate
from convexlin._certificate.certificate import Certificate
from convexlin._solvers.boxes.sweeps import sweeps
from convexlin.estimators import boxes, direct
from convexlin.estimators.parts import KeptFit
from convexlin.estimators.recipe import Recipe

_MOST_EPOCHS = 200
_FEW_CELLS, _SPARSE = 50_000, 5
"""Up to so many cells, or with an entry in one of so many, the dense routes are faster."""


def fits(
    recipe: Recipe, X: Any, tasks: Sequence[boxes.Task], limits: direct.Limits
) -> list[KeptFit | None]:
    """One for each task, certified or not; None where it is left to another route."""
    ridge = direct.strengths_of(recipe) == (0.0, 0.5) and not recipe.constraints
    cells = X.shape[0] * X.shape[1]
    if not (ridge and sp.issparse(X) and X.nnz and cells > max(_FEW_CELLS, _SPARSE * X.nnz)):
        return [None] * len(tasks)
    rows = validate.matrix(boxes.with_constant(recipe, X))
    return [_fit(recipe, X, rows, task, limits) for task in tasks]


def _fit(
    recipe: Recipe, X: Any, rows: Any, task: boxes.Task, limits: direct.Limits
) -> KeptFit | None:
    y, c, loss = task.y.astype(np.float64), recipe.C * task.weights, recipe.loss
    if loss.classifies and np.ptp(y[c > 0]) == 0:  # which no model takes
        return None
    reach = np.where(c > 0, math.inf, 0.0) if loss.smooth else c
    low, high = -reach, reach
    if loss.classifies:
        low, high = np.where(y < 0, low, 0.0), np.where(y > 0, high, 0.0)
    D = np.divide(0.5, c, out=0 * c, where=(c > 0) & loss.smooth)
    rest = getattr(loss, "epsilon", 0.0), limits.tol / 2, limits.max_iter or _MOST_EPOCHS
    found = sweeps(rows, (y, low, high, D), *rest)
    if not (found.gap <= limits.tol or found.epochs == limits.max_iter):
        return None
    point = boxes.Proposal(found.w, 0.0, found.beta, 1.0, found.epochs, "coordinate")
    unknown = Certificate(-math.inf, math.inf, limits.tol)
    return boxes.kept_fit(recipe, X, task, point, unknown, limits)
