"""An approximate inverse of  [X 1]ᵀ diag(h) [X 1] + diag(p),  from the rows whose h matters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from convexlin.arrays.backend import Array, clip, indicator, read
from convexlin.arrays.linalg import add_diagonal, positive_solver
from convexlin.arrays.matrix import Dense, cross
from convexlin.arrays.rows import Block, Vector
from convexlin.arrays.sampling import scattered, weighted_sample
from convexlin.solvers.budget import Budget
from convexlin.spec import Spec

_FREE_WORK = 1e8
"""Multiplications that are not worth saving by sampling."""


class Preconditioner(NamedTuple):
    """``cost`` is that of building it, in gradient steps. ``exact`` means no rows were left out."""

    apply: Callable[[Array], Array]
    cost: float
    exact: bool


class Curvature(NamedTuple):
    """h with its sum, the diagonal p, the same for b, and rows that side constraints add."""

    h: Vector
    total: float
    diagonal: Array
    intercept: float
    extra: Array | None


def precondition(spec: Spec, curvature: Curvature, budget: Budget) -> Preconditioner:
    rows, d = spec.rows, spec.rows.d
    step_work = 8 * rows.entries * (4 if rows.is_sparse else 1) + 1000 * rows.n + 1e7
    limit = min(budget.square(0.15), 1500 if rows.is_sparse else 4000)
    curved = round(rows.sums(lambda _, h: [indicator(h > 0)], curvature.h)[0])
    if min(d, curved) > limit:
        return Preconditioner(_diagonal(spec, curvature), 3.0, False)
    wanted = max(8 * d, _FREE_WORK / (d * rows.longest_row + 1))
    if not rows.local and d <= min(limit, curved):
        # Any rebuild takes a pass, next to which a larger sample is free.
        wanted = max(wanted, 4 * rows.n / d)
        return _in_place(spec, curvature, wanted if curved > 1.5 * wanted else None, budget)
    exact = curved <= 1.5 * wanted
    if exact:
        sample, _ = rows.select(rows.map(lambda _, h: h > 0, curvature.h), weights=curvature.h)
    else:
        sample = weighted_sample(rows, curvature.h, curvature.total, wanted, budget.rng)
        curvature = _filled(spec, curvature, wanted)
    m = sample.X.shape[0]
    if d > limit or (d > 2 * m and d > 300 and curvature.extra is None and spec.penalty.ridge):
        work = m * m * (rows.longest_row + m / 3)
        return Preconditioner(_low_rank(spec, sample, curvature), work / step_work, exact)
    work = m * rows.longest_row * (rows.longest_row + 100) / 2 + d**3 / 3
    return Preconditioner(_dense(spec, sample, curvature), work / step_work, exact)


def _filled(spec: Spec, curvature: Curvature, wanted: float) -> Curvature:
    """A sample misses rare features. A few average rows stand in for those left out."""
    variance = spec.rows.place.put(spec.rows.columns.deviation(spec.intercept) ** 2)
    return curvature._replace(diagonal=curvature.diagonal + curvature.total / wanted * variance)


def _in_place(
    spec: Spec, curvature: Curvature, wanted: float | None, budget: Budget
) -> Preconditioner:
    """`_dense` for rows on other machines, which send a d x d matrix and keep their sample."""
    phase, rate = float(budget.rng.random()), wanted and wanted / curvature.total
    origin = 0 * spec.origin if spec.rows.is_sparse else spec.origin

    def moments(block: Block, h: Array) -> list[Array]:
        (index,) = (scattered(h, phase) < rate * h if rate else h > 0).nonzero()
        X, h = block.X.take(index), clip(h[index], 1 / rate if rate else 0.0, math.inf)
        X = X if X.is_sparse else Dense(X.data - origin)
        return [h.sum(), X.transposed_times(h), X.gram(h)]

    total, moment, matrix = spec.rows.reduce(moments, curvature.h)
    curvature = _filled(spec, curvature, wanted) if wanted else curvature
    mean, weight = _mean(spec, moment + total * origin, total, curvature.intercept)
    half = (total / 2 * (mean - origin) - moment)[:, None] * (mean - origin)
    apply = _inverse(spec, matrix + half + half.T, curvature, mean, weight)
    return Preconditioner(apply, 2.0, not wanted)


def _with_intercept(
    spec: Spec, solve: Callable[[Array], Array], mean: Array, weight: float
) -> Callable[[Array], Array]:
    """About the curvature-weighted mean of the rows, b is independent of w."""
    if not spec.intercept:
        return solve

    def apply(gradient: Array) -> Array:
        dw = solve(gradient[:-1] - gradient[-1] * mean)
        return spec.rows.place.xp.concat([dw, gradient[-1:] / weight - mean @ dw])

    return apply


def _mean(spec: Spec, moment: Array, total: float, prior: float) -> tuple[Array, float]:
    """The weighted mean of the rows, where the damping of b counts as a row at the origin."""
    origin = spec.rows.place.put(spec.origin)
    weight = total + prior
    return (moment + prior * origin) / weight if spec.intercept else origin, weight


def _dense(spec: Spec, sample: Block, curvature: Curvature) -> Callable[[Array], Array]:
    place, X, h = spec.rows.place, sample.X, sample.c
    (total,) = read(place.xp.sum(h))
    moment = X.transposed_times(h)
    mean, weight = _mean(spec, moment, total, curvature.intercept)
    if X.is_sparse:
        half = (total / 2 * mean - moment)[:, None] * mean
        matrix = X.gram(h) + half + half.T
    else:
        centred = X.data - mean
        centred *= place.xp.sqrt(h)[:, None]
        matrix = centred.T @ centred
    return _inverse(spec, matrix, curvature, mean, weight)


def _inverse(
    spec: Spec, matrix: Array, curvature: Curvature, mean: Array, weight: float
) -> Callable[[Array], Array]:
    if curvature.extra is not None:
        matrix = matrix + curvature.extra.T @ curvature.extra
    solve = positive_solver(add_diagonal(matrix, curvature.diagonal))
    return _with_intercept(spec, solve, mean, weight)


def _low_rank(spec: Spec, sample: Block, curvature: Curvature) -> Callable[[Array], Array]:
    """Woodbury's identity, for fewer rows than columns."""
    xp, X, h = spec.rows.place.xp, sample.X, sample.c
    mean, weight = _mean(spec, X.transposed_times(h), read(xp.sum(h))[0], curvature.intercept)
    inverse = 1 / (curvature.diagonal + _side_diagonal(curvature))
    if X.shape[0] == 0:
        return _with_intercept(spec, lambda v: inverse * v, mean, weight)
    shift = X.times(inverse * mean) - mean @ (inverse * mean) / 2
    inner = positive_solver(add_diagonal(cross(X, X, inverse) - shift - shift[:, None], 1 / h))

    def solve(v: Array) -> Array:
        v = inverse * v
        a = inner(X.times(v) - mean @ v)
        return v - inverse * (X.transposed_times(a) - xp.sum(a) * mean)

    return _with_intercept(spec, solve, mean, weight)


def _diagonal(spec: Spec, curvature: Curvature) -> Callable[[Array], Array]:
    moment, squares = spec.rows.reduce(
        lambda block, h: [block.X.transposed_times(h), block.X.column_squares(h)], curvature.h
    )
    mean, weight = _mean(spec, moment, curvature.total, curvature.intercept)
    centred = abs(squares - mean * (2 * moment - curvature.total * mean)) + math.ulp(1.0) * squares
    inverse = 1 / (centred + curvature.diagonal + _side_diagonal(curvature))
    return _with_intercept(spec, lambda v: inverse * v, mean, weight)


def _side_diagonal(curvature: Curvature) -> Array:
    return 0.0 if curvature.extra is None else Dense(curvature.extra).column_squares()
