"""LIBLINEAR's problems on sparse rows: dual coordinate descent proposes, and the referee bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import validate
from convexlin._certificate.certificate import Certificate
from convexlin._solvers.boxes.sweeps import sweeps
from convexlin.estimators.fitting import smo
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.recipe import Recipe

_MOST_EPOCHS = 200
_FEW_CELLS, _SPARSE = 50_000, 5
"""Up to so many cells, or with an entry in one of so many, the dense routes are faster."""


def fits(recipe: Recipe, X: Any, tasks: Sequence[Task], options: Options) -> list[Part | None]:
    """One for each task, certified or not; None where it is left to another route."""
    ridge = recipe.strengths == (0.0, 0.5) and not recipe.constraints
    cells = X.shape[0] * X.shape[1]
    sparse = sp.issparse(X) and X.nnz and cells > max(_FEW_CELLS, _SPARSE * X.nnz)
    if not (options.allow_shortcuts and ridge and sparse):
        return [None] * len(tasks)
    rows = validate.matrix(recipe.design(X))
    return [_fit(recipe, X, rows, task, options) for task in tasks]


def _fit(recipe: Recipe, X: Any, rows: Any, task: Task, options: Options) -> Part | None:
    y, c, loss = task.y.astype(np.float64), recipe.C * task.weights, recipe.loss
    if loss.classifies and np.ptp(y[c > 0]) == 0:  # which no model takes
        return None
    reach = np.where(c > 0, math.inf, 0.0) if loss.smooth else c
    low, high = -reach, reach
    if loss.classifies:
        low, high = np.where(y < 0, low, 0.0), np.where(y > 0, high, 0.0)
    D = np.divide(0.5, c, out=0 * c, where=(c > 0) & loss.smooth)
    rest = getattr(loss, "epsilon", 0.0), options.tol / 2, options.max_iter or _MOST_EPOCHS
    found = sweeps(rows, (y, low, high, D), *rest)
    if not (found.gap <= options.tol or found.epochs == options.max_iter):
        return None
    point = smo.Proposal(found.w, 0.0, found.beta, 1.0, found.epochs)
    unknown = Certificate(-math.inf, math.inf, options.tol)
    return smo.judged(recipe, X, task, point, unknown, options)
