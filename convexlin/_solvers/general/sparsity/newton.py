"""Proximal Newton steps on a working set of a `Design`'s columns (Lee, Sun and Saunders, 2014).

Each step minimizes the penalty plus a second-order model of the other terms, by block coordinate
descent. Unpenalized columns are eliminated first, which for an intercept centres the others.

A Euclidean norm counts as smooth: its model starts as the square above it, as in the scaled lasso
(Sun and Zhang, 2012), and the damping lets it approach Newton's. A fit that heads for the norm's
kink, where the residual is zero, is left to the general routes.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._problem.composite import Problem, Proposal, Term
from convexlin._problem.functions.base import Numbers, Scalar
from convexlin._problem.functions.norm import Norm
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.general.sparsity.columns import Columns
from convexlin._solvers.general.sparsity.design import Design
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic.block_descent import BlockPenalty, Curvature, descend

_PATIENCE, _ROUNDS = 15, 30  # steps that may fail to halve the miss, and rounds of descent in one
_FORCING, _EXACT = 0.03, 1e-4  # a step cuts the miss to this share; the second, on an exact model
_ROUNDED = 1e-9  # a stall below this miss is rounding
_DEPENDENT = 1e-13  # a smaller eigenvalue of unit columns counts as zero
_FLAT = 1e-2  # the curvature of a flat row at full damping, over the mean row's
_LEAST_DAMPING, _HALVINGS = 1e-6, 40
_FEW_NORMS = 20  # for more, the model stays the square above each
_VANISHED = 1e-2  # a residual below this share of the targets' spread may be heading for zero


def is_smooth(term: Term) -> bool:
    function = term.function
    return isinstance(function, Norm) or (isinstance(function, Scalar) and function.smooth)


class ProximalNewton:
    """``smooth`` is the problem without its penalty. The working set only grows."""

    def __init__(self, smooth: Problem, design: Design, limits: SolverLimits) -> None:
        self.smooth, self.design, self.limits = smooth, design, limits
        self._columns, self._damping = Columns(design, limits), 1.0

    def solve(
        self, held: Numbers, x: Numbers, penalty: BlockPenalty, accuracy: float
    ) -> Proposal | None:
        """With the multipliers of the smooth terms. None if the set is too large, or on a stall.

        The estimate is the largest miss of optimality, as a share of the penalty's level.
        """
        if not self._columns.hold(held[self.design.variables].any(axis=0)):
            return None
        variables, stall = self.design.variables[:, self._columns.index], StallDetector(0.5)
        penalty = penalty.take(variables.ravel())
        W, c = x[variables], self.smooth.c.value[variables]
        z, unit = self._times(W) + self.smooth.b.value, self._units(penalty)
        settled = True
        while True:
            u, curvatures, factors = self._expansion(z)
            V = -self._transposed_times(u) - c
            miss = float(np.max(penalty.misses(W.ravel(), V.ravel()) / unit))
            stall.observe(miss)
            done = miss <= accuracy or self.limits.expired
            if done or not miss < np.inf or stall.stalled(_PATIENCE if settled else 1):
                break
            if self._interpolates(z, W):
                break
            H = self._hessian(curvatures, factors)
            forcing = _EXACT if self._columns.unchanged else _FORCING
            noise = unit * max(accuracy / 2, forcing * miss)
            target, _, settled = self._minimum(H, V, W, penalty, noise)
            if (found := self._searched(z, W, target, c, penalty)) is None:
                break
            W, z = found
        x = np.zeros(len(x))
        x[variables] = W
        return Proposal(x, u, miss) if done or miss < _ROUNDED else None

    def _interpolates(self, z: Numbers, W: Numbers) -> bool:
        """Whether a norm has nearly vanished, with enough entries in use to bring it to zero."""
        b, in_use = self.smooth.b.value, np.count_nonzero(W)
        return any(
            np.linalg.norm(z[rows]) < _VANISHED * np.linalg.norm(b[rows] - b[rows].mean())
            for function, rows, _ in self.smooth.terms
            if not function.smooth and in_use >= rows.stop - rows.start
        )

    def _times(self, W: Numbers) -> Numbers:
        z = np.empty(self.design.rows.size)
        z[self.design.rows] = self.design.scale * (W @ self._columns.B)
        return z

    def _transposed_times(self, u: Numbers) -> Numbers:
        return (u[self.design.rows] * self.design.scale) @ self._columns.B.T

    def _expansion(self, z: Numbers) -> tuple[Numbers, Numbers, list[Numbers]]:
        """The multipliers, each task's curvatures, and the vectors whose squares norms take off."""
        u, diagonal, factors = np.empty(len(z)), np.empty(len(z)), []
        for function, rows, weights in self.smooth.terms:
            _, slope, hessian = function.envelope(z[rows], 0 * weights.value)
            w = function.spread(weights.value)
            u[rows], diagonal[rows] = w * slope, w * hessian.diagonal
            few = len(weights.value) <= _FEW_NORMS and len(self.design.rows) == 1
            if hessian.factors is not None and few:
                for factor in sp.coo_array(hessian.factors).toarray().T:
                    factors.append(np.zeros(len(z)))
                    factors[-1][rows] = np.sqrt(w) * factor
        floor = _FLAT * self._damping * (diagonal.mean() or (u @ u) / (abs(u) @ abs(z) + TINY))
        curvatures = np.maximum(diagonal, floor)[self.design.rows] * self.design.scale**2
        return u, curvatures[:1] if (curvatures == curvatures[0]).all() else curvatures, factors

    def _units(self, penalty: BlockPenalty) -> Numbers:
        """The level, or for an entry without one, that of the others for a column of its length."""
        level = penalty.level
        lengths = np.resize(self._columns.lengths, len(level)) + TINY
        return np.where(level > 0, level, np.median((level / lengths)[level > 0]) * lengths + TINY)

    def _hessian(self, curvatures: Numbers, factors: list[Numbers]) -> Curvature:
        H = self._columns.curvature(curvatures)
        if not factors:
            return H
        L = np.column_stack([self._transposed_times(factor)[0] for factor in factors])
        return H._replace(L=np.sqrt(1 - self._damping) * L[None])

    def _minimum(
        self, H: Curvature, V: Numbers, W: Numbers, penalty: BlockPenalty, noise: Numbers
    ) -> tuple[Numbers, int, bool]:
        """As `descend`, on the model with the Hessians H and the gradient -V at W."""
        penalized = (penalty.low < penalty.high) | (penalty.radius + penalty.ridge > 0)
        if not (free := np.flatnonzero(~penalized.reshape(W.shape).any(axis=0))).size:
            return descend(H, V, W, penalty, noise, _ROUNDS, self.limits)
        across = H.columns(free)
        unit = 1 / np.sqrt(np.einsum("kii->ki", across[:, free]) + TINY)[:, :, None]
        values, vectors = np.linalg.eigh(across[:, free] * unit * unit.mT)
        root = unit * vectors / np.sqrt(np.where(values > _DEPENDENT, values, np.inf))[:, None]
        L, descents = across @ root, V[:, free].reshape(len(root), -1, len(free)) @ root
        left, fixed = V - (descents @ L.mT).reshape(V.shape), np.isin(np.arange(W.shape[1]), free)
        pinned = np.where(np.resize(fixed, W.size), np.inf, 0.0)
        penalty = penalty._replace(low=penalty.low - pinned, high=penalty.high + pinned)
        reduced = H._replace(L=np.dstack([np.resize(H.L, (len(L), *H.L.shape[1:])), L]))
        target, rounds, settled = descend(
            reduced, left, W * ~fixed, penalty, noise, _ROUNDS, self.limits
        )
        step = (target - W * ~fixed).reshape(len(L), -1, W.shape[1])
        target[:, free] = W[:, free] + ((descents - step @ L) @ root.mT).reshape(len(W), -1)
        return target, rounds, settled

    def _searched(
        self, z: Numbers, W: Numbers, target: Numbers, c: Numbers, penalty: BlockPenalty
    ) -> tuple[Numbers, Numbers] | None:
        """The first point from ``target`` back to W that is no higher, with its arguments."""
        dz, before = self._times(target - W), self._values(z)
        rounding = 100 * EPS * (abs(before).sum() + abs(c * W).sum())
        for t in 0.5 ** np.arange(_HALVINGS):
            trial = target if t == 1 else W + t * (target - W)
            rise = np.sum(self._values(z + t * dz) - before) + np.vdot(c, trial - W)
            if rise + penalty.rise(W.ravel(), trial.ravel()) <= rounding:
                damping = self._damping / 4 if t == 1 else 4 * self._damping / t
                self._damping = min(max(damping, _LEAST_DAMPING), 1.0)
                return trial, z + t * dz
        return None

    def _values(self, z: Numbers) -> Numbers:
        return np.concatenate([w.value * f.value(z[rows]) for f, rows, w in self.smooth.terms])
