"""Quantile regression by the interior point method of Portnoy and Koenker (1997).

With r = A x - t, the problem is  minimize Σ max(lowᵢ rᵢ, highᵢ rᵢ), where an L1 penalty is one more
row for each coefficient. Its dual has Aᵀa = 0 and low ≤ a ≤ high, so a = 0 is a strictly feasible
start. Each of Mehrotra's steps solves the normal equations AᵀD A twice.
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.batch import Batch, Points
from convexlin._solvers.quadratic import cholesky

_STEPS = 100
_GAP = 1e-11
"""Here the rows on their kink stand out from the others, and the normal equations still solve."""
_TO_BOUNDARY = 0.9995


def quantile(batch: Batch, max_iter: int | None) -> Points | None:
    X, c, (n, d) = batch.X, batch.c, batch.X.shape
    mean = c @ X * (batch.intercept / batch.weight)
    rows = np.vstack([(X - mean).T, np.ones((int(batch.intercept), n))])
    if batch.unpenalized.any() and not cholesky.Factor(rows @ rows.T).rcond > cholesky.SINGULAR:
        return None
    unit = np.linalg.norm(rows, axis=1)
    unit[unit == 0] = 1.0
    rows /= unit[:, None]
    found, (steepest, flattest) = [], batch.loss.domain(batch.Y)
    for i, l1 in enumerate(batch.l1):
        y, extra = batch.targets(i), d if l1 else 0
        centre, price = np.median(y) * batch.intercept, l1 / unit[:extra]
        A, t = np.hstack([rows, np.eye(len(rows), extra)]), np.append(y - centre, np.zeros(extra))
        low, high = np.append(steepest * c, -price), np.append(flattest * c, price)
        x, a, steps, settled = _interior_point(A, t, low, high, min(max_iter or _STEPS, _STEPS))
        x = _on_kinks(A, t, low, high, x, a, n) / unit
        found.append((x[:d], centre + x[d:].sum() - x[:d] @ mean, steps, settled, a[:n] / c))
    return Points(*map(np.array, zip(*found, strict=True)))


def _objective(r: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    return float(np.maximum(low * r, high * r).sum())


def _interior_point(
    A: np.ndarray, t: np.ndarray, low: np.ndarray, high: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """``parts`` are r₊ and r₋, and ``rooms`` their partners high - a and a - low."""
    x, rooms, side = np.zeros(len(A)), np.array([high, -low]), np.array([[1.0], [-1.0]])
    first = _objective(-t, low, high)
    parts = np.maximum(-side * t, 0.0) + first / len(t) / (high - low)
    for step in range(most):
        products = parts * rooms
        gap, a = products.sum(), high - rooms[0]
        if not gap > _GAP * max(_objective(x @ A - t, low, high), _GAP * first):
            return x, a, max(step, 1), bool(gap >= 0)
        ratios = parts / rooms
        D = 1 / (ratios[0] + ratios[1])
        H, wanted = (A * D) @ A.T, -products
        for corrects in (False, True):
            shifts = wanted / rooms
            e = shifts[0] - shifts[1]
            dx = cholesky.solve(H, A @ (D * e - a))
            d_rooms = side * (D * (e - dx @ A))
            d_parts = shifts - ratios * d_rooms
            primal = _TO_BOUNDARY / max((-d_parts / parts).max(), _TO_BOUNDARY)
            dual = _TO_BOUNDARY / max((-d_rooms / rooms).max(), _TO_BOUNDARY)
            reached = parts + primal * d_parts, rooms + dual * d_rooms
            if not corrects:
                centring = (np.vdot(*reached) / gap) ** 3 * gap / parts.size
                wanted = centring - products - d_parts * d_rooms
        x, (parts, rooms) = x + primal * dx, reached
    return x, high - rooms[0], most, False


def _on_kinks(
    A: np.ndarray,
    t: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    x: np.ndarray,
    a: np.ndarray,
    n: int,
) -> np.ndarray:
    """The nearest x that fits exactly the rows whose multipliers are inside, if it is as good."""
    r = x @ A - t
    value, width = _objective(r, low, high), high - low
    inside = np.minimum(a - low, high - a) / width * value > np.abs(r) * width * len(r)
    zero = inside[n:].nonzero()[0]
    exact, free = x.copy(), np.setdiff1d(np.arange(len(x)), zero, True)
    exact[zero] = 0.0
    fitted = inside[:n].nonzero()[0]
    B = A[free][:, fitted].T
    if B.size and np.isfinite(exact).all():
        exact[free] += np.linalg.lstsq(B, t[fitted] - B @ exact[free])[0]
    return exact if _objective(exact @ A - t, low, high) <= value * (1 + 10 * _GAP) else x
