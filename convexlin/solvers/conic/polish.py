"""From a solver's approximate point to the exact one on the same pieces of each function.

A proximal step tells which rows sit on a kink, which coefficients are zero and which constraints
bind. Holding those as equalities leaves a smooth problem, and a Newton step on its optimality
conditions is exact if it is quadratic. Repeating this mends a few wrong guesses.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convexlin.arrays.backend import clip
from convexlin.losses import Loss
from convexlin.spec import Point, Spec

_LARGEST = 1500
_ROUNDS = 8


class Piece(NamedTuple):
    """Near ``point`` a function has this slope and curvature, or else a kink there."""

    point: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray
    kink: np.ndarray

    def slope_at(self, x: np.ndarray) -> np.ndarray:
        return self.slope + self.curvature * (x - self.point)


def _piece(point: np.ndarray, slope: np.ndarray, h: np.ndarray, sigma: np.ndarray | float) -> Piece:
    """Undo the smoothing, under which a curvature k shows as h = kσ / (k + σ)."""
    kink = h >= (1 - 1e-6) * sigma
    return Piece(point, slope, np.where(kink, 0.0, h * sigma / (sigma - h)), kink)


def _loss_piece(loss: Loss, z: np.ndarray, y: np.ndarray, u: np.ndarray | None) -> Piece:
    if loss.smooth or u is None:
        return Piece(z, loss.derivative(z, y), loss.curvature(z, y), np.zeros(len(z), dtype=bool))
    sigma = float(u @ u / (np.abs(u).sum() or 1.0)) or 1.0
    slope, h = loss.smoothed(z, y, u, sigma)
    return _piece(z - (slope - u) / sigma, slope, h, sigma)


def polish(spec: Spec, point: Point) -> Point | None:
    """None if the problem is too large, or the pieces do not settle."""
    newton = _kernel_step if spec.gram else _linear_step
    previous = None
    for _ in range(_ROUNDS):
        try:
            step = newton(spec, point, previous)
        except np.linalg.LinAlgError:
            return None
        if step is None:
            return None
        if step[0] is point:
            return point
        point, previous = step
    return point if spec.loss.smooth else None


def _settled(pattern: np.ndarray, previous: np.ndarray | None) -> bool:
    return previous is not None and np.allclose(pattern, previous, rtol=1e-9, atol=1e-12)


def _linear_step(
    spec: Spec, point: Point, previous: np.ndarray | None
) -> tuple[Point, np.ndarray] | None:
    (X, y, c), d, sides, fold = spec.rows.whole, spec.rows.d, spec.sides, spec.fold
    w, z = point.w, X.times(point.w) + point.b
    rows = _loss_piece(spec.loss, z, y, point.u and spec.rows.join(point.u))
    w_tilt, b_tilt = (fold.w_tilt, fold.b_tilt) if fold else (0.0, 0.0)
    slopes = np.where(rows.kink, spec.rows.join(point.u), rows.slope) if point.u else rows.slope
    sigma = np.full(d, float(c.sum())) + 2 * spec.penalty.ridge
    if spec.penalty.quadratic:
        ridge = np.broadcast_to(2 * spec.penalty.ridge, d)
        own = Piece(w, ridge * w, ridge, np.zeros(d, dtype=bool))
    else:
        v = w_tilt - X.transposed_times(c * slopes)
        v = v - sides.transposed_times(point.mu) if sides else v
        sigma = (
            np.minimum(sigma, 100 * spec.penalty.kink + 2 * spec.penalty.ridge)
            if np.any(spec.penalty.kink)
            else sigma
        )
        own = _piece(*spec.penalty.smoothed(w, v, sigma), sigma)
    fixed, held = own.kink, np.where(own.kink, own.point, w)
    binding, normals, limits = np.zeros(0, dtype=bool), np.zeros((0, d)), np.zeros(0)
    if sides:
        wanted = sides.times(w) + point.mu / (float(np.abs(point.mu).max()) or 1.0)
        nearest = np.clip(wanted, sides.lower, sides.upper)
        binding = (nearest != wanted) | (sides.lower == sides.upper)
        fixed, held = fixed | binding[:d], np.where(binding[:d], nearest[:d], held)
        normals, limits = sides.A[binding[d:]], nearest[d:][binding[d:]]
    away = ~rows.kink & (rows.curvature == 0)
    pattern = np.concatenate(
        [
            rows.kink,
            away * rows.slope,
            rows.curvature,
            np.sign(own.point) * (not spec.penalty.quadratic),
            fixed,
            binding,
        ]
    )
    if _settled(pattern, previous):
        return point, pattern
    free = np.flatnonzero(~fixed)
    if len(free) > _LARGEST or len(free) * len(y) > 10**7:
        return None

    # Unknowns: the change in the free coefficients and in b. Equalities: kinks and binding rows.
    z, k = X.times(held) + point.b, int(spec.intercept)
    A = np.hstack([(X.take(free, axis=1) if fixed.any() else X).dense(), np.ones((len(y), k))])
    pull = c * np.where(rows.kink, slopes, rows.slope_at(z))
    mu = point.mu[d:][binding[d:]] if sides else np.zeros(0)
    gradient = pull @ A + np.append(
        (own.slope_at(held) - w_tilt + mu @ normals)[free], [-b_tilt] * k
    )
    hessian = np.diag(np.append(own.curvature[free], [0.0] * k))
    if (bend := c * rows.curvature).any():
        hessian += A.T @ (bend[:, None] * A)
    E = np.vstack([A[rows.kink], np.hstack([normals[:, free], np.zeros((len(normals), k))])])
    miss = np.concatenate([(rows.point - z)[rows.kink], limits - normals @ held])
    step, multipliers = _equality_step(hessian, gradient, E, miss)

    w = held.copy()
    w[free] += step[: len(free)]
    pull += bend * (A @ step)
    pull[rows.kink] += multipliers[: len(E) - len(normals)]
    new_mu = None
    if sides:
        new_mu = np.zeros(len(binding))
        new_mu[d:][binding[d:]] = mu + multipliers[len(E) - len(normals) :]
        spare = w_tilt - X.transposed_times(pull) - sides.transposed_times(new_mu)
        kink = spec.penalty.kink * (w == 0)
        slope = np.where(
            w == 0,
            np.clip(spare, -kink, kink),
            spec.penalty.kink * np.sign(w) + 2 * spec.penalty.ridge * w,
        )
        new_mu[:d] = np.where(binding[:d], spare - slope, 0.0)
    u = None if spec.loss.smooth else spec.rows.split(np.where(away, rows.slope, pull / c))
    return Point(w, point.b + float(step[-1]) if k else 0.0, u, new_mu), pattern


def _equality_step(
    hessian: np.ndarray, gradient: np.ndarray, E: np.ndarray, miss: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize a quadratic subject to E step = miss. Redundant equalities share their multiplier."""
    if not len(E):
        return -_pseudo_inverse(hessian)(gradient), miss
    U, sigma, Vt = np.linalg.svd(E, full_matrices=len(E) < E.shape[1])
    rank = int(np.sum(sigma > 1e-12 * sigma.max(initial=0.0)))
    U, sigma, V, null = U[:, :rank], sigma[:rank], Vt[:rank].T, Vt[rank:].T
    step = V @ (miss @ U / sigma)
    step -= null @ _pseudo_inverse(null.T @ hessian @ null)((gradient + hessian @ step) @ null)
    return step, -U @ ((gradient + hessian @ step) @ V / sigma)


def _pseudo_inverse(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    unit = np.sqrt(np.abs(np.diag(matrix)))
    unit = np.where(unit > 0, unit, math.inf)
    values, vectors = np.linalg.eigh(matrix / unit / unit[:, None])
    usable = values > 4e-16 * values.max(initial=0.0)
    values, vectors = values[usable], vectors[:, usable]
    return lambda right: vectors @ (right / unit @ vectors / values) / unit


def _kernel_step(
    spec: Spec, point: Point, previous: np.ndarray | None
) -> tuple[Point, np.ndarray] | None:
    """The scaled kernel problem has β = a = -c u."""
    assert spec.gram
    assert point.u
    K, (_, y, c), fold = spec.gram.X.data, spec.rows.whole, spec.fold
    u = spec.rows.join(point.u)
    offset = point.b + (fold.offset if fold else 0.0)
    rows = _loss_piece(spec.loss, offset - K @ (c * u), y, u)
    moving = rows.kink | (rows.curvature > 1e-12 * rows.curvature.max())
    pattern = np.concatenate([moving, ~moving * rows.slope, rows.curvature])
    if _settled(pattern, previous):
        return point, pattern
    index = np.flatnonzero(moving)
    if len(index) > 2 * _LARGEST:
        return None
    u = np.where(moving, u, rows.slope)
    z = offset - K @ (c * u)
    # A kink row must land on its kink; a curved row must end with the slope of its own score.
    give = np.where(rows.kink, 0.0, 1 / rows.curvature)[index]
    miss = (rows.point - z)[index] + give * (u - rows.slope)[index]
    system = K[np.ix_(index, index)] + np.diag(give / c[index])
    db = 0.0
    if spec.intercept and len(index):  # a constant in K is free, given the step's sum
        imbalance = c @ u - (fold.b_tilt if fold else 0.0)
        weight = float(np.mean(np.diag(system))) or 1.0
        solve = _pseudo_inverse(system + weight)
        change, ones = solve(miss + weight * imbalance), solve(np.ones(len(index)))
        db = float((change.sum() - imbalance) / ones.sum())
        change -= db * ones
    else:
        change = _pseudo_inverse(system)(miss)
    u[index] -= change / c[index]
    u = clip(u, *spec.loss.domain(y)) if spec.loss.smooth else u
    return Point(None, point.b + db, spec.rows.split(u)), pattern
