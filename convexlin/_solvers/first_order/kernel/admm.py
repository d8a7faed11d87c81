"""A kernel model with kinks, by ADMM on its dual (Boyd and others, 2011).

The dual is a quadratic in β plus a function of each βᵢ. A step takes the prox of the first at a
point v, which is a linear system with p = 2λ / (c σ), and then that of the second:

    (K + diag(p)) x + b 1 = p v - offset,     w = prox(2 x - v),     v ← v + α (w - x).

The matrix stays the same while rows reach and leave their bounds, so one factor serves for all
steps, and no step waits for the device. x is found as a correction to the last point whose scores
are known, so a factor in float32 does not limit the accuracy.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from convexlin._base.arrays.backend import Array, clip, positive_part, read
from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._problem.spec import FixedRows, PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.limits import SolverLimits
from convexlin.kernels.float32 import Float32Block
from convexlin.losses.base import value_and_gap

_RELAXATION = 1.8  # α
_STEPS, _PATIENCE = 8, 12  # from one point to the next, and points that may fail to halve the gap
_SETTLING, _MISFIT, _MOST_FACTORS = 5, 4.0, 4
"""After so many points with one factor, a σ that is so many times off gets a new one."""


class KernelAdmm:
    """On a float32 ``block``, or else on the problem's own K, which must be held.

    The last point is ``u`` and ``b``, with ``beta`` and ``K_beta``.
    """

    def __init__(
        self, spec: Spec, start: PrimalDual, limits: SolverLimits, block: Float32Block | None = None
    ) -> None:
        K = block or spec.gram
        assert K
        assert start.u
        self.spec, self.K, self.limits = spec, K, limits
        self.xp, (_, self.y, self.c) = spec.rows.place.xp, spec.rows.whole
        self.fixed = spec.fixed or FixedRows(0.0, 0.0, offset=0.0)
        self.per_slope = -self.c / (2 * spec.penalty.ridge)
        self.u, self.b = spec.rows.join(start.u), start.b
        self.beta = self.per_slope * self.u
        self.K_beta = K.times(self.beta)

    def points(self) -> Iterator[PrimalDual]:
        sigma, size = self._first_sigma(), self.spec.rows.n
        for remaining in reversed(range(_MOST_FACTORS)):
            if not 0 < sigma < math.inf or not self._affords(size**3 / 6):
                return
            stall = StallDetector(factor=0.5)
            for count, (point, better) in enumerate(self._with_factor(sigma), start=1):
                if not math.isfinite(point.estimate):
                    return
                yield point
                stall.observe(point.estimate)
                fits = sigma / _MISFIT < better < sigma * _MISFIT
                if remaining and count >= _SETTLING and stall.waited and not fits:
                    sigma = better
                    break
                if stall.stalled(_PATIENCE):
                    return

    def _affords(self, work: float) -> bool:
        return self.spec.rows.place.is_accelerator or self.limits.affords(work)

    def _first_sigma(self) -> float:
        """The size of the slopes over that of the scores. From zero, each row is fitted alone."""
        xp, spread = self.xp, self.spec.targets.spread
        own = -self.per_slope * xp.astype(xp.linalg.diagonal(self.K.X.data), xp.float64)
        squares, reach = read(xp.mean(self.u**2), xp.mean(own))
        alone = 2 / (reach + TINY)
        return math.sqrt(squares) / spread or min(alone, 1 / spread)

    def _with_factor(self, sigma: float) -> Iterator[tuple[PrimalDual, float]]:
        """Points, each with the σ that would balance the primal and the dual residual."""
        spec, xp, y, per_slope = self.spec, self.xp, self.y, self.per_slope
        p, matrix = -1 / (per_slope * sigma), self.K.X.data
        solver = positive_solver(add_diagonal(xp.asarray(matrix, copy=True), p), overwrite=True)
        ones = solver(xp.ones_like(y))
        unit = xp.sum(ones)
        total = -self.fixed.b_linear / (2 * spec.penalty.ridge)
        # v has the scores at which the prox would land, since a violator's own would overshoot.
        z = self.K_beta + self.fixed.offset + self.b
        u = spec.loss.smoothed(z, y, self.u, sigma)[0]
        v = self.beta + (z - (u - self.u) / sigma) / p
        while True:
            known = self.K_beta + self.fixed.offset + self.b
            for _ in range(_STEPS):
                x, db = self.beta + solver(p * (v - self.beta) - known), 0.0
                if spec.intercept:
                    db = (xp.sum(x) - total) / unit
                    x = x - db * ones
                before, u = u, spec.loss.smoothed(p * (v - x), y, x / per_slope, sigma)[0]
                v = v + _RELAXATION * (per_slope * u - x)
            primal, dual = self.c @ (u - x / per_slope) ** 2, self.c @ (u - before) ** 2
            point, (primal, dual) = self._point(self._balanced(u), self.b + db, primal, dual)
            ratio = math.sqrt((dual + TINY) / (primal + TINY))
            yield point, sigma * min(max(ratio, 1 / 30), 30)

    def _balanced(self, u: Array) -> Array:
        """The rows on a kink take up what the sum is off by, as far as they can."""
        if not self.spec.intercept:
            return u
        xp, (low, high) = self.xp, self.spec.loss.domain(self.y)
        room = xp.minimum(abs(u), xp.minimum(u - low, high - u))
        return u - room * clip((self.c @ u - self.fixed.b_linear) / (self.c @ room + TINY), -1, 1)

    def _point(self, u: Array, b: Array, *more: Array) -> tuple[PrimalDual, list[float]]:
        """Move to the slopes ``u``. The scalars ``more`` are read in the same wait."""
        spec, xp, c, fixed, beta = self.spec, self.xp, self.c, self.fixed, self.per_slope * u
        self.K_beta = self.K_beta + self.K.times(beta - self.beta)
        self.u, self.beta, z = u, beta, self.K_beta + fixed.offset + b
        values, gaps = value_and_gap(spec.loss, z, self.y, u)
        if spec.loss.hard:  # scaling up to the least margin costs twice its shortfall
            gaps = gaps + abs(u) * xp.max(positive_part(1 - self.y * z))
        imbalance = abs(c @ u - fixed.b_linear) * float(spec.intercept)
        value, gap, self.b, *others = read(
            c @ values + spec.penalty.ridge * (beta @ self.K_beta) - fixed.b_linear * b,
            c @ gaps + imbalance * spec.targets.spread,
            b + 0 * z[0],
            *more,
        )
        estimate = gap / (abs(value + fixed.value) or TINY)
        return PrimalDual(None, self.b, spec.rows.split(u), None, estimate), others
