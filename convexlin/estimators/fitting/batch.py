"""A fit's problems as one `Batch`: its routes propose all the points, and its referee bounds them.

A point that the route could not improve, and that those bounds leave open, goes to the ordinary
referee. Whatever is still open is left to the estimator, which solves its `Model`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import threads, validate
from convexlin._base.messages import Option
from convexlin._certificate.batch.kernel import kernel_bounds
from convexlin._certificate.batch.referee import bounds
from convexlin._certificate.batch.sums import summing_error
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.referee import Referee
from convexlin._models.model import declaration_of
from convexlin._models.results.prices import constraint_report
from convexlin._problem.batch import Batch, Points, Start
from convexlin._problem.spec import PrimalDual
from convexlin._solvers.batch import route
from convexlin._solvers.batch.ridge import kernel_ridge
from convexlin.constraints import NonNegative
from convexlin.constraints.base import Features
from convexlin.constraints.system import System
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import NO_CONSTRAINTS, Part, at_the_limit
from convexlin.estimators.recipe import Recipe
from convexlin.losses import Squared

_ONE_THREAD = 2e6, 2e9
"""Between so many multiplications, the threads of NumPy's and SciPy's BLAS only slow each other."""
_ROUNDED, _SHORTEST_SUM = 1e-8, 2048
"""A settled point's gap below this is rounding, and no referee sums fewer rows at a time."""
_FEW_STEPS = 10
"""No other route certifies within a ``max_iter`` below this."""
_MOST_KERNEL_ROWS = 6000
"""Up to here, factoring the kernel matrix is faster than iterating on it."""


class Solved(NamedTuple):
    batch: Batch
    route: str
    points: Points
    lower: np.ndarray
    upper: np.ndarray


def fits(
    recipes: Sequence[Recipe],
    X: Any,
    Y: np.ndarray,
    weights: np.ndarray,
    options: Options,
    start: Start | None = None,
    classes: int = 0,
) -> Sequence[Part | None]:
    """One for each recipe, certified or not; None where it is left to its model.

    The recipes differ at most in their penalties. ``Y`` has a row for each, unless they are a path
    with one target. ``start`` has a row for each, or for each of a softmax's ``classes``.
    """
    recipe, nothing = recipes[0], [None] * len(recipes)
    if not options.allow_shortcuts:
        return nothing
    if recipe.nonlinear:
        return _kernel_fits(recipes, X, Y, weights, options.tol) or nothing
    known = {key: each.strengths for key, each in {id(each): each for each in recipes}.items()}
    strengths = [known[id(each)] for each in recipes]
    if None in strengths or not (recipe.kernel is None or recipe.loss.smooth):
        return nothing
    if start and start[0].shape != (classes or len(recipes), X.shape[1]):
        start = None
    if start and classes:
        start = start[0][None], start[1][None]
    solved = solve(recipe, X, Y, weights, np.array(strengths), options, start, classes)
    if solved is None:
        return nothing

    def settle(i: int, part: Part) -> Part | None:
        """For a point whose gap is open: a shortfall, a better certificate, or nothing."""
        points, certificate = solved.points, part.certificate
        rounded = points.settled[i] and certificate.gap < _ROUNDED
        if rounded and options.tol < summing_error(min(len(weights), _SHORTEST_SUM)):
            return part._replace(shortfall=_at_rounding(certificate), final=True)
        if points.settled[i] and not solved.batch.positive:
            y = Y[i % len(Y)]
            certificate = _second_opinion(recipes[i], X, y, weights, points, i, options.tol)
            return part._replace(certificate=certificate) if certificate else None
        if part.iterations == options.max_iter:
            final = part.iterations < _FEW_STEPS
            return part._replace(shortfall=at_the_limit(certificate), final=final)
        return None

    return [
        part if part.certificate.gap <= options.tol else settle(i, part)
        for i, part in enumerate(_parts(recipe, solved, weights, options.tol))
    ]


def solve(
    recipe: Recipe,
    X: Any,
    Y: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    options: Options,
    start: Start | None = None,
    classes: int = 0,
    joint: bool = False,
) -> Solved | None:
    """The recipe with each row (l1, l2) of ``strengths`` in place of its own penalty."""
    positive = bool(recipe.constraints)
    if not route.suits(X, recipe.loss, positive) or (positive and not _all_positive(recipe)):
        return None
    if Y.min() < recipe.loss.least_target:
        return None
    X = X.toarray() if sp.issparse(X) else X
    if not weights.all():
        X, Y, weights = X[weights > 0], Y[:, weights > 0], weights[weights > 0]
    X = recipe.design(X)
    if start and recipe.intercept_scaling:
        start = np.column_stack([start[0], start[1] / recipe.intercept_scaling]), 0 * start[1]
    Y = np.ascontiguousarray(Y, dtype=np.intp if classes else np.float64)
    rest = (recipe.free_intercept, positive, classes, joint)
    batch = Batch(X, Y, recipe.C * weights, recipe.loss, strengths[:, 0], strengths[:, 1], *rest)
    work = X.size * min(X.shape) * max(classes, 1)
    with np.errstate(all="ignore"), threads.calm_blas(_ONE_THREAD[0] < work < _ONE_THREAD[1]):
        if not batch.in_range:
            return None
        name, points = route.propose(batch, start, options.tol, options.max_iter)
        return points and Solved(batch, name, points, *bounds(batch, points))


def _parts(recipe: Recipe, solved: Solved, weights: np.ndarray, tol: float) -> Iterator[Part]:
    batch, points = solved.batch, solved.points
    stacked, intercepts = recipe.coefficients(points.W, points.b)
    W, b = list(stacked.swapaxes(1, -1)), intercepts if batch.classes else intercepts.tolist()
    betas, reports = _from_multipliers(recipe, solved, weights)
    each = zip(solved.lower.tolist(), solved.upper.tolist(), points.steps.tolist(), strict=True)
    for i, (lower, upper, steps) in enumerate(each):
        certificate = Certificate(lower, upper, tol, convexity=float(batch.l2[i]))
        yield Part(W[i], b[i], betas[i], steps, solved.route, certificate, None, reports[i])


def _all_positive(recipe: Recipe) -> bool:
    """Whether w ≥ 0 is the only constraint, and holds for every column of the batch."""
    first, *others = recipe.constraints
    if others or recipe.intercept_scaling or type(first) is not NonNegative:
        return False
    return first.features is None


def _from_multipliers(
    recipe: Recipe, solved: Solved, weights: np.ndarray
) -> tuple[Sequence[Any], Sequence[Any]]:
    """The coefficients of the rows under a linear kernel, and the prices of w ≥ 0."""
    batch, points, k = solved.batch, solved.points, len(solved.batch)
    betas: Any = [None] * k
    reports: list[Any] = [NO_CONSTRAINTS] * k
    if recipe.kernel is None and not batch.positive:
        return betas, reports
    A = -batch.c * batch.loss.derivative(points.W @ batch.X.T + points.b[:, None], batch.Y)
    if recipe.kernel is not None:
        betas = np.zeros((k, len(weights)))
        betas[:, weights > 0] = A / np.where(batch.l2 > 0, 2 * batch.l2, 1.0)[:, None]
    if batch.positive:
        system = System.of(
            cast(Any, recipe.constraints), Features(batch.X.shape[1], None, np.zeros_like)
        )
        prices = np.minimum(A @ batch.X + batch.l1[:, None], 0.0) * (points.W == 0)
        reports = [constraint_report(system, *each) for each in zip(points.W, prices, strict=True)]
    return betas, reports


def _second_opinion(
    recipe: Recipe, X: Any, y: np.ndarray, weights: np.ndarray, points: Points, i: int, tol: float
) -> Certificate:
    """The ordinary referee has compensated arithmetic, and the bounds that need no penalty."""
    w, b = points.W[i], points.b[i]
    if w.ndim == 2:
        return recipe.multinomial(X, y, weights).certify(w.T, b, tol=tol)
    if recipe.loss.classifies and np.ptp(y[weights > 0]) == 0:  # which no model takes
        return Certificate(0.0, np.inf, tol)
    spec = declaration_of(recipe.model(X, y, weights)).spec
    slopes = None if points.U is None else spec.rows.split(points.U[i])
    point = PrimalDual(w, b, slopes)
    return Referee(spec, tol).certify(point, thorough=True, as_given=True).certificate


def _at_rounding(certificate: Certificate) -> str:
    gap, tol = f"The gap is {certificate.gap:.1e}", Option("tol", certificate.tol, "{:g}")
    return (
        f"{gap}, and no route can bring it to "
        + tol
        + ". That is below the rounding of float64; raise tol."
    )


def _kernel_fits(
    recipes: Sequence[Recipe], X: Any, Y: np.ndarray, weights: np.ndarray, tol: float
) -> list[Part | None]:
    recipe, lam = recipes[0], [each.strengths for each in recipes]
    plain = type(recipe.loss) is Squared and not (recipe.intercept or recipe.constraints)
    if not plain or X.shape[0] > _MOST_KERNEL_ROWS or not all(s and s[1] > s[0] == 0 for s in lam):
        return []
    declaration = declaration_of(recipe.model(X, Y[0], weights))
    validate.vector(np.abs(Y).max(axis=0), "y", len(weights))
    gram, c = declaration.spec.gram, declaration.spec.rows.whole.c
    assert gram
    terms = (declaration.compress(Y.T).T.astype(np.float64), c, np.array(lam)[:, 1])
    with np.errstate(all="ignore"):
        B = kernel_ridge(gram.matrix(), *terms)
    if B is None:
        return []
    parts: list[Part | None] = []
    for beta, lower, upper in zip(B, *kernel_bounds(gram, *terms, B), strict=True):
        found = Certificate(float(lower), float(upper), tol, gram.assumptions)
        part = Part(None, 0.0, declaration.expand(beta), 1, "cholesky", found)
        parts.append(part if found else None)
    return parts
