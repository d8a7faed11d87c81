"""A quadratic plus a penalty that sets entries, or whole groups of them, to zero:

    minimize  ½ Σₖ WₖᵀHₖWₖ - tr(Q Wᵀ) + g(W)

W has a row for each task. Block coordinate descent (Tseng and Yun, 2009) finds the entries in use,
and Newton steps on those, by conjugate gradients, spare it the many sweeps of correlated columns.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._base.clock import Clock
from convexlin._solvers.quadratic import loops
from convexlin._solvers.quadratic.conjugate_gradients import conjugate_gradients

_SWEEPS, _OVERHEAD = (4, 30), 2 * 10**6
"""A round has sweeps within this range, for the multiplications that its own overhead is worth."""
_CG_STEPS, _MOST_CG_STEPS = 10, 300
"""More in each round, since a restart forgets what ill-conditioning needs."""
_FORCING, _HALVINGS = 0.03, 12


class Curvature(NamedTuple):
    """Hₖ = weightsₖ Mₖ - LₖLₖᵀ, or if ``factored``, M diag(weightsₖ) Mᵀ - LₖLₖᵀ.

    Each array's first axis is for the tasks, and has the length 1 if they share it.
    """

    M: np.ndarray
    weights: np.ndarray
    L: np.ndarray
    factored: bool = False

    def times(self, W: np.ndarray) -> np.ndarray:
        M, weights, L, factored = self
        size = W.shape[1]
        product = (W.reshape(len(M), -1, size) @ M).reshape(len(W), -1) * weights
        product = product @ M[0].T if factored else product
        if L.size:
            product -= (W.reshape(len(L), -1, size) @ L @ L.mT).reshape(W.shape)
        return product

    def columns(self, index: np.ndarray) -> np.ndarray:
        """Of each H."""
        M, weights, L, factored = self
        part = M[:, index] * weights[:, None]
        return (M @ part.mT if factored else part.mT) - L @ L[:, index].mT


class BlockPenalty(NamedTuple):
    """g(x) = Σⱼ (max(lowⱼ xⱼ, highⱼ xⱼ) + ridgeⱼ xⱼ² / 2) + Σ radius ‖x[group]‖.

    Each array has a number for each entry of x, and ``group`` labels them from 0. An infinite end
    forbids a sign. Without the ridge, the slopes at 0 are a box plus a ball for each group.
    """

    low: np.ndarray
    high: np.ndarray
    radius: np.ndarray
    ridge: np.ndarray
    group: np.ndarray

    def take(self, index: np.ndarray) -> BlockPenalty:
        low, high, radius, ridge, group = (each[index] for each in self)
        return BlockPenalty(low, high, radius, ridge, np.unique(group, return_inverse=True)[1])

    def scaled(self, factor: float) -> BlockPenalty:
        """But for the ridge."""
        low, high, radius = (factor * each for each in self[:3])
        return self._replace(low=low, high=high, radius=radius)

    @property
    def level(self) -> np.ndarray:
        """Slopes up to this size leave an entry at 0."""
        return np.minimum(-self.low, self.high) + self.radius

    def lengths(self, x: np.ndarray) -> np.ndarray:
        """For each entry, the norm of its group."""
        return np.sqrt(np.bincount(self.group, x * x))[self.group]

    def projected(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope at 0 that is nearest to v, as its parts in the box and in the balls."""
        boxed = np.clip(v, self.low, self.high)
        rest = v - boxed
        return boxed, rest * (self.radius / np.maximum(self.lengths(rest), self.radius + 1e-300))

    def misses(self, x: np.ndarray, v: np.ndarray) -> np.ndarray:
        """For each entry, how far its group's part of v is from the slopes at x."""
        v = v - np.where(x == 0, np.clip(v, self.low, self.high), self.slopes(x))
        return np.maximum(self.lengths(v) - self.radius * (self.lengths(x) == 0), 0.0)

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """The gradient in the entries that are not 0."""
        return self._sides(x) + x * (self.ridge + self.radius / (self.lengths(x) + 1e-150))

    def rise(self, x: np.ndarray, new: np.ndarray) -> float:
        """g(new) - g(x), without cancellation."""
        step, both, before, after = new - x, new + x, self._sides(x), self._sides(new)
        kinked = np.where(before == after, after * step, after * new - before * x)
        curvature = self.radius / (self.lengths(x) + self.lengths(new) + 1e-150) + self.ridge / 2
        return float(kinked.sum() + curvature @ (step * both))

    def _sides(self, x: np.ndarray) -> np.ndarray:
        return np.where(x > 0, self.high, np.where(x < 0, self.low, 0.0))


def descend(
    H: Curvature,
    V: np.ndarray,
    W: np.ndarray,
    penalty: BlockPenalty,
    noise: np.ndarray,
    most: int,
    clock: Clock | None = None,
) -> tuple[np.ndarray, int, bool]:
    """From W, where the quadratic's gradient is -V, until no entry misses by more than ``noise``.

    Returns the point after at ``most`` so many rounds, their number, and whether they got there.
    """
    arrays = tuple(map(np.ascontiguousarray, H[:3]))  # another layout would be compiled anew
    order = np.argsort(penalty.group, kind="stable")
    starts = np.flatnonzero(np.diff(penalty.group[order], prepend=-1, append=-1))
    places, diagonal = (*np.divmod(order, W.shape[1]), starts), np.empty(W.size)
    diagonal[order], above = loops.diagonals(arrays, H.factored, places)
    table = np.array([*(each[order] for each in penalty[:4]), above + penalty.ridge[order]])
    W, V = W.copy(), V.copy()
    sweeps = int(np.clip(_OVERHEAD // (W.size * H.M.shape[2]), *_SWEEPS))
    x, v, damping = W.ravel(), V.ravel(), 0.0
    for step in range(most + 1):
        if (penalty.misses(x, v) <= noise).all():
            return W, step, True
        if step == most or (clock and clock.seconds_left <= 0):
            break
        if step:
            most_steps = min(step * _CG_STEPS, _MOST_CG_STEPS)
            length = _on_face(H, diagonal, V, W, penalty, most_steps, damping)
            damping = damping / 3 if length == 1 else min(max(2 * damping / length, 1e-3), 1.0)
        before = W.copy()
        loops.block_sweeps(arrays, H.factored, V, W, places, table, sweeps)
        V -= H.times(W - before)
    return W, step, False


def _on_face(
    H: Curvature,
    diagonal: np.ndarray,
    V: np.ndarray,
    W: np.ndarray,
    g: BlockPenalty,
    steps: int,
    damping: float,
) -> float:
    """Move W and V by a Newton step in the entries in use. Returns its length.

    What would pass zero stops there. At a ``damping`` of 1, each norm and absolute value is
    replaced by the square above it, whose steps pass nothing.
    """
    x, v, group = W.ravel(), V.ravel(), g.group
    lengths, free = g.lengths(x) + 1e-150, x != 0
    unit, bend = x / lengths, free * g.radius / lengths  # a norm's Hessian is bend (I - unit unitᵀ)
    ridge = g.ridge + damping * (bend + np.where(free, g.level - g.radius, 0.0) / (abs(x) + 1e-150))
    own, bend = diagonal + ridge + 1e-150, (1 - damping) * bend
    inverse = free / (own + bend)
    along = inverse * unit
    along *= np.sqrt(bend / (np.bincount(group, along * unit * own)[group] + 1e-300))

    def conditioned(r: np.ndarray) -> np.ndarray:
        return inverse * r + along * np.bincount(group, along * r)[group]

    def times(d: np.ndarray) -> np.ndarray:
        across = d - unit * np.bincount(group, unit * d)[group]
        return H.times(d.reshape(W.shape)).ravel() + ridge * d + bend * across

    residual = free * (v - g.slopes(x))
    direction, _ = conjugate_gradients(times, conditioned, residual, _FORCING, steps)
    for t in 0.5 ** np.arange(_HALVINGS):
        new = x + t * direction
        new[(new * x < 0) & (g.low < g.high)] = 0.0
        new[(np.bincount(group, new * x)[group] <= 0) & (g.radius > 0)] = 0.0
        change = H.times((new - x).reshape(W.shape)).ravel()
        if (new - x) @ (change / 2 - v) + g.rise(x, new) < 0:
            x[:] = new
            v -= change
            break
    return float(t)
