"""Newton's method with a line search, for a smooth loss of one score or the softmax of several.

Each step minimizes  gᵀs + ½ sᵀH s + l1 ‖w + s‖₁  (Lee, Sun and Saunders, 2014): by a Cholesky
factorization, by conjugate gradients where H would cost too much, or by `feature_sign` on the
entries in use and the steepest others. Along a path each point starts from the one before.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from convexlin._problem.batch import Batch, Points, Start
from convexlin._solvers.batch.smooth import OneScore, Smooth, Softmax
from convexlin._solvers.batch.truncated_newton import TruncatedNewton
from convexlin._solvers.quadratic import cholesky, feature_sign

_STEPS = 80
_CHEAP_HESSIAN, _FEW_UNKNOWNS = 2e7, 100
"""Up to so many multiplications or unknowns, forming H costs less than iterating on it."""
_COSTLY_HESSIAN = 2e6
"""From so many multiplications, float32 searches twice as fast."""
_MOST_IN_USE = 1500
_LAST_STEP = 1e-11
"""After a step that gains this share of the objective, quadratic convergence leaves rounding."""
_SAME_HESSIAN = 1e-7
"""A step that gains less than this share changes the Hessian in its fourth digit."""
_SMALL_ENTRIES = 30_000  # up to which a fit gets all its digits, whatever tol is
_FINEST = 1e-14  # the gap below which no bound can follow
_RETURN_TO_DOUBLE = 20  # steps, after which float32 is suspected of holding them back


class _Newton:
    """x has a row for each score. Its last column is the intercept of the centred rows, if any."""

    def __init__(self, batch: Batch, tol: float, max_iter: int | None) -> None:
        self.batch, self.tol, self.most = batch, max(tol, _FINEST), min(max_iter or _STEPS, _STEPS)
        if batch.X.size <= _SMALL_ENTRIES:
            self.tol = _FINEST
        n, self.d = batch.X.shape
        self.mean = batch.c @ batch.X * (batch.intercept / batch.weight)
        self.A = np.ones((self.d + batch.intercept, n))
        np.subtract(batch.X.T, self.mean[:, None], out=self.A[: self.d])
        self.penalized = 1.0 * (np.arange(len(self.A)) < self.d)
        unknowns = len(self.A) * max(batch.classes, 1)
        work = unknowns**2 * (n + unknowns / 3)
        self.forms_hessian = work <= _CHEAP_HESSIAN or unknowns <= _FEW_UNKNOWNS
        moderate = 1e-6 < batch.weight_range[1] < 1e9 and batch.norms.max() < 1e9
        self.searches = work > _COSTLY_HESSIAN and moderate

    @cached_property
    def single(self) -> np.ndarray:
        return self.A.astype(np.float32)

    def first(self, y: np.ndarray) -> np.ndarray:
        """The best constant, where it has a closed form."""
        batch, x = self.batch, np.zeros((max(self.batch.classes, 1), len(self.A)))
        if batch.intercept and batch.classes:
            x[:, -1] = np.log(np.bincount(y, batch.c, batch.classes))
            x[:, -1] -= x[:, -1].mean()
        elif batch.intercept:
            mean = batch.c @ y / batch.weight
            links = {"log": np.log(mean), "logit": 2 * np.arctanh(mean), "identity": mean}
            x[0, -1] = links[batch.loss.link]
        return x

    def minimize(self, x: np.ndarray, i: int) -> tuple[np.ndarray, int, bool]:
        """Problem i from x: the point, the steps taken, and whether they came to rest."""
        batch, A = self.batch, self.A
        l1, ridge = batch.l1[i] * self.penalized, 2 * batch.l2[i] * self.penalized
        loss = (Softmax if batch.classes else OneScore)(batch, batch.targets(i))
        sparse, gain = batch.l1[i] > 0, np.inf

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, slopes = loss.at(x @ A)
            penalty = np.vdot(x * ridge, x) / 2
            return value + penalty + (np.abs(x).sum(axis=0) @ l1 if sparse else 0.0), slopes

        value, slopes = objective(x)
        H, iteration = None, None
        for step in range(1, self.most + 1):
            g = slopes @ A.T + ridge * x
            rows = self.single if self.searches and step < _RETURN_TO_DOUBLE else A
            exact = True
            if sparse:
                s, exact = _sparse_step(loss, rows, x, g, l1, ridge)
            elif self.forms_hessian:
                if H is None or gain > _SAME_HESSIAN * value:
                    H = _hessian(loss, rows, ridge, len(x))
                s = -cholesky.solve(H, g.ravel()).reshape(g.shape)
            else:
                # The gap that the gradient leaves, which the search need only take below tol.
                gap = np.vdot(g, g) / (4 * batch.l2[i] * value)
                if gap < self.tol / 50:
                    return self._centred(x, loss), step, True
                forcing = min(max((gain / value) ** 0.5, (self.tol / 200 / gap) ** 0.5), 0.25)
                if iteration is None or iteration.A is not rows:
                    iteration = TruncatedNewton(rows)
                s, exact = iteration.step(loss, ridge, g, forcing), False
            gain = -np.vdot(g, s) - ((np.abs(x + s) - np.abs(x)).sum(axis=0) @ l1 if sparse else 0)
            if not abs(gain) < np.inf:
                break
            if exact and abs(gain) <= _LAST_STEP * value * (1.0 if rows is A else 1e-2):
                unique = not batch.unpenalized[i] or _has_full_rank(loss, A)
                return x + s, step, unique
            length, before = 1.0, value
            value, slopes = objective(x + s)
            while not value <= before * (1 + 1e-13) - 1e-4 * length * gain and length > 1e-12:
                length /= 3
                value, slopes = objective(x + length * s)
            if not length > 1e-12:
                break
            x = x + length * s
        return x, step, False

    def _centred(self, x: np.ndarray, loss: Smooth) -> np.ndarray:
        """With the best intercepts, since their slopes cost the bound in proportion."""
        if self.batch.intercept:
            x, Z = x.copy(), x @ self.A
            for _ in range(2):
                g = loss.at(Z)[1].sum(axis=1, keepdims=True)
                H = _hessian(loss, self.A[-1:], np.zeros(1), len(x))
                s = -cholesky.solve(H, g[:, 0])[:, None]
                x[:, -1:] += s
                Z += s
        return x


def newton(batch: Batch, start: Start | None, tol: float, max_iter: int | None) -> Points | None:
    method, k, d = _Newton(batch, tol, max_iter), len(batch), batch.X.shape[1]
    if batch.unpenalized.any() and not method.forms_hessian:
        return None
    found: list[tuple[np.ndarray, int, bool]] = []
    for i in range(k):
        x = method.first(batch.targets(i))
        if start is not None:
            x[:, :d] = start[0][i]
            x[:, d:] = (start[1][i] + x[:, :d] @ method.mean)[:, None]
        elif found and len(batch.Y) == 1 and found[-1][2]:
            x = found[-1][0]
        if batch.classes and not batch.l1[i]:  # the steps keep this sum, which is 0 at the optimum
            x = x - x.mean(axis=0)
        found.append(method.minimize(x, i))
    points, steps, settled = map(np.array, zip(*found, strict=True))
    W = points[..., :d]
    b = points[..., d:].sum(axis=2) - W @ method.mean
    if batch.classes:
        return Points(W, b - b.mean(axis=1, keepdims=True), steps, settled)
    return Points(W[:, 0], b[:, 0], steps, settled)


def _hessian(loss: Smooth, A: np.ndarray, ridge: np.ndarray, k: int) -> np.ndarray:
    """With several scores, it also holds their sum still, which the softmax ignores."""
    H = loss.hessian(A, None)
    if k > 1:
        blocks = np.einsum("ljmj->lmj", H.reshape(k, len(A), k, len(A)))
        blocks += H.diagonal().reshape(k, -1).mean(axis=0) / k
    H.flat[:: len(H) + 1] += np.tile(ridge, k) if k > 1 else ridge
    return H


def _has_full_rank(loss: Smooth, A: np.ndarray) -> bool:
    H = _hessian(loss, A, np.zeros(len(A)), len(loss.diagonal))
    return cholesky.Factor(H).rcond > cholesky.SINGULAR


def _sparse_step(
    loss: Smooth, A: np.ndarray, x: np.ndarray, g: np.ndarray, l1: np.ndarray, ridge: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The step, and whether it is the exact one over all the entries."""
    used = ((x != 0) | (l1 == 0)).ravel()
    excess = np.where(used, np.inf, (np.abs(g) - l1).ravel())
    index = (excess > 0).nonzero()[0]
    wanted, room = len(index), max(2 * int(np.count_nonzero(used)), feature_sign.FEW)
    if wanted > room:
        index = np.sort(np.argpartition(-excess, room)[:room])
    s = np.zeros(x.shape)
    if not 0 < len(index) <= _MOST_IN_USE:
        return s + (np.nan if wanted else 0.0), True
    H, columns, old = loss.hessian(A, index), index % len(A), x.take(index)
    H.flat[:: len(H) + 1] += ridge[columns] + np.finfo(A.dtype).eps * 30 * H.diagonal()
    new, _, settled = feature_sign.minimize(
        H, H @ old - g.take(index), l1[columns], 0.0, old, False, 200
    )
    s.put(index, new - old)
    return s, settled and wanted <= room
