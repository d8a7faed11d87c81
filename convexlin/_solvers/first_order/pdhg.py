"""A loss with kinks and an L1 term on sparse data, where no factorization is within reach.

One step T of the primal-dual hybrid gradient method is two passes over the nonzeros:

    w' = prox_{τg}(w - τ Xᵀ(c u)),    u' = prox_{σℓ*}(u + σ X (2w' - w))

Halpern's iteration x ← (k (2T x - x) + x₀) / (k + 1), restarted from a new x₀ whenever it has made
progress, converges linearly on such problems: Lu and Yang, "Restarted Halpern PDHG for linear
programming" (2024). X is centred without being filled in, and τ and σ are diagonal.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.stationarity import Stationarity
from convexlin.losses.base import value_and_gap

_STEPS = 200  # between two looks at all the rows and columns
_PATIENCE = 500  # looks that may fail to narrow the gap, which falls in fits and starts
_POWER_STEPS, _SAFETY = 30, 0.97  # the power method's norm of X is a little too small
_SUFFICIENT, _NECESSARY, _LONGEST = 0.2, 0.5, 0.36
"""Restart once ‖T x - x‖ has fallen to the first share, or to the second and then rises, or after
the third share of all steps so far."""
_NEAR = 3.0  # a row or a column is left out if it is this many recent movements from coming free


class _State(NamedTuple):
    """``b`` is the score of the mean row."""

    w: np.ndarray
    b: float
    u: np.ndarray


class PrimalDualHybridGradient:
    """``balance`` trades the length of the step in u against that of the step in w."""

    def __init__(self, spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> None:
        self.spec, self.limits, self.optimality = spec, limits, Stationarity(spec)
        X, y, c = spec.rows.whole
        self.X, squares = X.data, X.data.power(2)
        norms = c @ squares
        tau = 1 / np.where(norms > 0, norms, 1.0)
        self.sigma = 1 / (c * (squares @ tau + 1 / c.sum()))
        weights = c * self.sigma
        self.mean = weights @ self.X / weights.sum() * spec.intercept
        v, norm = limits.rng.standard_normal(spec.rows.d), 1.0
        for _ in range(_POWER_STEPS):
            v = np.sqrt(tau) * v
            v = np.sqrt(tau) * ((weights * (self.X @ v - self.mean @ v)) @ self.X)
            v /= (norm := max(float(np.linalg.norm(v)), EPS))
        self.tau, self.b_tau = _SAFETY * tau / norm, _SAFETY * spec.intercept / weights.sum()
        self.balance = 1 / spec.targets.spread
        w = np.clip(start.w if start else 0 * v, self.optimality.lower, self.optimality.upper)
        b = self.mean @ w + (float(start.b) if start else spec.targets.centre)
        self.x = _State(w, b, spec.rows.join(start.u) if start and start.u else 0 * y)
        self.origin, self.age = self.x, 0

    def points(self) -> Iterator[PrimalDual]:
        X, (_, y, c) = self.X, self.spec.rows.whole
        stall, steps, first, last = StallDetector(), 0, math.inf, math.inf
        z, gradient = np.full(len(y), np.inf), np.full(X.shape[1], np.inf)
        while not stall.stalled(_PATIENCE):
            before = self.x
            w, b, u = found = self._advance(X, np.arange(len(y)), np.arange(X.shape[1]), 1)
            if not math.isfinite(residual := math.hypot(*self._distances(before, found))):
                return
            b -= self.mean @ w
            z, old_z, gradient, old_gradient = X @ w + b, z, (c * u) @ X, gradient
            yield (point := self._proposal(PrimalDual(w, b), z, u, gradient))
            stall.observe(point.estimate)

            turned = last < residual < _NECESSARY * first
            if residual < _SUFFICIENT * first or turned or self.age > _LONGEST * steps:
                primal, dual = self._distances(self.origin, found)
                self.balance *= math.sqrt(dual / primal) if primal and dual else 1.0
                self.x, self.origin, self.age, first = found, found, 0, residual
            last, steps = residual, steps + _STEPS
            steepest = np.abs(gradient) + _NEAR * np.abs(gradient - old_gradient).max()
            reach = _NEAR * np.abs(z - old_z).max()
            below, above = (self.spec.loss.derivative(z + side, y) for side in (-reach, reach))
            settled = (below == u) & (above == u) & (self.x.u == u) & (self.origin.u == u)
            idle = (steepest < self.spec.penalty.kink) & (self.x.w == 0) & (self.origin.w == 0)
            rows, columns = np.flatnonzero(~settled), np.flatnonzero(~idle)
            self._advance(X[rows][:, columns], rows, columns, _STEPS - 1)

    def _proposal(
        self, point: PrimalDual, z: np.ndarray, u: np.ndarray, gradient: np.ndarray
    ) -> PrimalDual:
        """Once the scores are good enough, the slopes are repaired where they are worst."""
        spec, (_, y, c), w = self.spec, self.spec.rows.whole, point.w
        values, gaps = value_and_gap(spec.loss, z, y, u)
        value = float(c @ values + spec.penalty.value(w).sum()) or TINY
        if c @ gaps < self.limits.tol * value:
            u = self.optimality.repaired(w, u, gradient)
            gradient = (c * u) @ self.X
        _, mu, estimate = self.optimality.at(w, gradient, c @ u, value)
        estimate = min(estimate + c @ gaps / value, 1.0)
        return replace(point, u=spec.rows.split(u), mu=mu, estimate=estimate)

    def _distances(self, first: _State, second: _State) -> tuple[float, float]:
        """In w and b, and in u, each measured against the length of its step."""
        primal = np.sum((first.w - second.w) ** 2 / self.tau)
        primal += (first.b - second.b) ** 2 / (self.b_tau or 1.0)
        dual = self.spec.rows.whole.c @ ((first.u - second.u) ** 2 / self.sigma)
        return math.sqrt(primal * self.balance), math.sqrt(dual / self.balance)

    def _advance(self, X: Any, rows: np.ndarray, columns: np.ndarray, steps: int) -> _State:
        """Iterate on a part ``X`` of the data, and return T x there from the last step."""
        spec, XT, (_, y, c) = self.spec, X.T, self.spec.rows.whole
        held = c * self.x.u
        held[rows] = 0.0
        fixed_gradient, fixed_total, mean = (held @ self.X)[columns], held.sum(), self.mean[columns]
        y, c, sigma = y[rows], c[rows], self.balance * self.sigma[rows]
        tau, b_tau = self.tau[columns] / self.balance, self.b_tau / self.balance
        lower, upper = self.optimality.lower[columns], self.optimality.upper[columns]
        (w, b, u), (w0, b0, u0) = ((x.w[columns], x.b, x.u[rows]) for x in (self.x, self.origin))
        for _ in range(steps):
            a = c * u
            total = a.sum() + fixed_total
            new_w = spec.penalty.prox(w - tau * (XT @ a + fixed_gradient - total * mean), tau)
            new_w = np.clip(new_w, lower, upper) if spec.polyhedron else new_w
            new_b = b - b_tau * total
            w, b = 2 * new_w - w, 2 * new_b - b
            new_u, _ = spec.loss.smoothed(X @ w + (b - mean @ w), y, u, sigma)
            self.age += 1
            share, u = 1 / (self.age + 1), 2 * new_u - u
            w, b, u = w + share * (w0 - w), b + share * (b0 - b), u + share * (u0 - u)
            if self.limits.expired:
                break
        self.x = _State(self.x.w.copy(), b, self.x.u.copy())
        self.x.w[columns], self.x.u[rows] = w, u
        return _State(new_w, new_b, new_u)
