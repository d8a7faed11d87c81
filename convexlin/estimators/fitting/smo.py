"""An SVM's problems as `Boxes` on one kernel: SMO proposes, and the boxes' own bounds judge.

A point that those leave open goes to its model's `certify`. Whatever is still open is left to the
estimator, which solves that model.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import threads, validate
from convexlin._base.arrays.matrix import Dense, Matrix, row_squares
from convexlin._certificate.boxes.bounds import RANGE, bounds, covers
from convexlin._certificate.certificate import Certificate
from convexlin._models.nu.witness import feasible_nu
from convexlin._problem.boxes import Boxes, rows_of, starts_of
from convexlin._problem.nu import inside_boundary
from convexlin._solvers.boxes.route import smo
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part, Task, at_the_limit
from convexlin.estimators.recipe import NuRecipe, Recipe
from convexlin.kernels import Gaussian, Linear, Polynomial, Precomputed
from convexlin.kernels.stored import StoredRows
from convexlin.losses import EpsilonInsensitive, Hinge

_MEMORY = 1e9  # bytes of kernel rows
_MOST_ROWS = 20_000  # of one problem; beyond, the float32 search of `Model.solve` is faster
_MOST_LINEAR_ROWS, _ROWS_PER_COLUMN = 1500, (10, 40)
"""Beyond both, a linear problem is solved faster in the space of its columns. The larger number is
for one without a free intercept, where coordinate descent gives SMO a start."""
_MOST_SPARSE_ROWS = 700  # of a linear problem; beyond, a sweep over the sparse rows is faster
_NEARLY_DENSE = 20  # a sparse X with an entry in one of so many cells is made dense
_ONE_THREAD = 2e5, 2e10  # multiplications of K, between which BLAS's threads only get in the way


class Proposal(NamedTuple):
    """The solution is ``w`` and ``beta`` divided by ``scale``. ``w`` is None with a kernel."""

    w: np.ndarray | None
    b: float
    beta: np.ndarray
    scale: float
    rounds: int


def fits(
    recipe: Recipe,
    X: Any,
    tasks: Sequence[Task],
    options: Options,
    codes: np.ndarray | None = None,
) -> list[Part | None]:
    """One for each task, certified or not; None where it is left to `Model.solve`.

    Tasks with ``classes`` need the ``codes`` of the rows.
    """
    if not (options.allow_shortcuts and tasks and _suits(recipe, X, tasks)):
        return [None] * len(tasks)
    order = _weighted_rows(tasks, codes)
    if len(tasks) > 1 and tasks[0].rows is not None and 8 * len(order) ** 2 > 2 * _MEMORY:
        return [fits(recipe, X, [task], options, codes)[0] for task in tasks]
    order, runs = _by_class(order, tasks, codes)
    entries, starts = order[rows_of(runs)], starts_of(runs)[::2].tolist()
    own = [entries[start:stop] for start, stop in pairwise(starts)]
    boxes, rows = _boxes(recipe, tasks, runs, own), _rows(recipe, X, order)
    kernel, work = recipe.kernel or Linear(), rows.entries * len(order)
    with np.errstate(all="ignore"), threads.calm_blas(_ONE_THREAD[0] < work < _ONE_THREAD[1]):
        if not _in_range(boxes, rows, recipe):
            return [None] * len(tasks)
        stored = StoredRows(kernel, rows, _MEMORY)
        if (points := smo(boxes, stored, options.tol, options.max_iter)) is None:
            return [None] * len(tasks)
        if isinstance(recipe, NuRecipe) and recipe.one_class:
            points.levels[0, 0] = -inside_boundary(-points.levels[0, 0], options.tol)
        proved = bounds(boxes, stored, points) if covers(kernel) else None

    found: list[Part | None] = []
    for k, (task, index) in enumerate(zip(tasks, own, strict=True)):
        beta = np.zeros(len(task.y))
        beta[index] = points.beta[starts[k] : starts[k + 1]]
        beta = beta if task.rows is None else beta[task.rows]
        w = proved.W[k] if proved and proved.W is not None else None
        b, scale = _intercept_and_scale(boxes.totals[k], points.levels[k])
        known = Certificate(-math.inf, math.inf, options.tol)
        if proved:
            known = Certificate(float(proved.lower[k]), float(proved.upper[k]), options.tol)
        proposal = Proposal(w, b, beta, scale, int(points.rounds[k]))
        found.append(judged(recipe, X, task, proposal, known, options))
    return found


def judged(
    recipe: Recipe, X: Any, task: Task, point: Proposal, known: Certificate, options: Options
) -> Part | None:
    """If what is ``known`` leaves the gap open, the ordinary referee has its say.

    It has compensated arithmetic, and tests a kernel of unknown validity.
    """
    w, b, beta, scale, rounds = point
    if not (0 < scale < math.inf and math.isfinite(b) and np.isfinite(beta).all()):
        return None
    w, dual_coef, shortfall = None if w is None else w / scale, beta / scale, None
    if not known.gap <= options.tol:
        model = recipe.model(X, task.y, task.weights, None, task.rows)
        alpha, own = np.abs(beta) if recipe.loss.classifies else beta, w is None
        known = model.certify(
            w, b, alpha=alpha, dual_coef=dual_coef if own else None, tol=known.tol
        )
    if not known.certified:
        if rounds != options.max_iter:
            return None
        shortfall = at_the_limit(known)
    if w is not None:
        w, b = recipe.coefficients(w, b)
    return Part(w, b, dual_coef, rounds, "coordinate", known, shortfall)


def _suits(recipe: Recipe, X: Any, tasks: Sequence[Task]) -> bool:
    if type(recipe.loss) not in (Hinge, EpsilonInsensitive) or recipe.constraints:
        return False
    n = max(len(task.y if task.rows is None else task.rows) for task in tasks)
    most = _MOST_ROWS
    if not recipe.nonlinear:
        swept = not recipe.free_intercept
        most = max(_MOST_LINEAR_ROWS, min(_ROWS_PER_COLUMN[swept] * X.shape[1], most))
        most = _MOST_SPARSE_ROWS if sp.issparse(X) and not _nearly_dense(X) else most
    square = not isinstance(recipe.kernel, Precomputed) or X.shape[0] == X.shape[1]
    return n <= most and square and recipe.strengths == (0.0, 0.5)


def _weighted_rows(tasks: Sequence[Task], codes: np.ndarray | None) -> np.ndarray:
    """The rows that some task needs."""
    kept = np.any([*{id(task.weights): task.weights for task in tasks}.values()], axis=0)
    if codes is not None and len(tasks) == 1 and tasks[0].rows is not None:
        kept &= np.equal.outer(tasks[0].classes or (), codes).any(axis=0)
    return kept.nonzero()[0]


def _by_class(
    order: np.ndarray, tasks: Sequence[Task], codes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows sorted by class, and each task's two runs of them, as `Boxes` has those."""
    if codes is None:
        return order, np.array([[0, len(order), 0, 0]] * len(tasks))
    order = order[np.argsort(codes[order], kind="stable")]
    edges = np.searchsorted(codes[order], np.arange(codes.max() + 2))
    classes = np.array([task.classes for task in tasks])
    return order, np.stack([edges[classes], edges[classes + 1]], axis=2).reshape(-1, 4)


def _nearly_dense(X: Any) -> bool:
    return bool(X.shape[0] * X.shape[1] <= min(_NEARLY_DENSE * X.nnz, _MEMORY / 32))


def _rows(recipe: Recipe, X: Any, order: np.ndarray) -> Matrix:
    """The matrix that the kernel is evaluated on."""
    if isinstance(recipe.kernel, Precomputed):
        return validate.matrix(X[order][:, order])
    X = X[order]
    if sp.issparse(X) and covers(recipe.kernel or Linear()) and _nearly_dense(X):
        X = X.toarray()
    X = recipe.design(X)
    return validate.matrix(X) if sp.issparse(X) else Dense(X)


def _boxes(recipe: Recipe, tasks: Sequence[Task], runs: np.ndarray, own: list[np.ndarray]) -> Boxes:
    each = list(zip(tasks, own, strict=True))
    y = np.concatenate([task.y[index] for task, index in each], dtype=np.float64)
    c = recipe.C * np.concatenate([task.weights[index] for task, index in each])
    totals = np.zeros((len(tasks), int(recipe.free_intercept)))
    if isinstance(recipe.loss, EpsilonInsensitive):
        return Boxes(runs, y, -c, c, recipe.loss.epsilon, totals)
    low, high = np.minimum(c * y, 0.0), np.maximum(c * y, 0.0)
    if not isinstance(recipe, NuRecipe):
        return Boxes(runs, y, low, high, 0.0, totals)
    sums = []
    for (task, index), run in zip(each, runs, strict=True):
        s, sign = task.weights[index], task.y[index[0]]
        first = np.arange(len(index)) < run[1] - run[0]
        weight, groups = math.fsum(s.tolist()), [first] if recipe.one_class else [first, ~first]
        total = feasible_nu(recipe.nu, weight, s, groups) * weight
        sums.append([total] if recipe.one_class else [sign * total / 2, -sign * total / 2])
    return Boxes(runs, 0 * y, low, high, 0.0, np.array(sums))


def _in_range(boxes: Boxes, rows: Matrix, recipe: Recipe) -> bool:
    """Whether the magnitudes are those that the bounds allow for. A model words any refusal."""
    square, widths, kernel = float(row_squares(rows).max()), boxes.high - boxes.low, recipe.kernel
    sizes = [square, widths.max(), widths.min(where=widths > 0, initial=1.0)]
    sizes += [np.abs(boxes.p).max() or 1.0]
    if isinstance(kernel, Gaussian):
        sizes.append(kernel.gamma)
    if isinstance(kernel, Polynomial):
        sizes.append(np.float64(kernel.gamma * square + abs(kernel.coef0)) ** kernel.degree)
    return all(1 / RANGE < size < RANGE for size in sizes)


def _intercept_and_scale(totals: np.ndarray, levels: np.ndarray) -> tuple[float, float]:
    """b, and what the solution is divided by. The levels of two classes are b ∓ ρ."""
    first, second = levels.tolist()
    if len(totals) < 2:
        return first, 1.0
    rho = math.copysign(0.5, totals[0]) * (second - first)
    return (first + second) / 2 / (rho or 1.0), rho
