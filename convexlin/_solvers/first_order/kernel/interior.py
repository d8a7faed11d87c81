"""An interior-point method on a kernel model's dual, for when its active rows are hard to find.

The conjugates of the losses here are  ℓ*(u) = min Σₖ (tₖ uₖ + q uₖ²/2)  over u = Σₖ uₖ, with each
piece uₖ in an interval. With s⁺ and s⁻ the multipliers of its ends, the central path is

    z = tₖ + q uₖ + s⁺ - s⁻,        s⁺ (high - uₖ) = s⁻ (uₖ - low) = μ.

Mehrotra's predictor and corrector (1992) follow it in some twenty steps, whatever C is, with
Gondzio's correctors (1996) where a step is short. All of them solve the system of
`systems.py` (Fine and Scheinberg, JMLR 2, 2001).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from convexlin._base.arrays.backend import Array, clip, indicator, positive_part, read
from convexlin._problem.spec import FixedRows, PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.first_order.kernel.systems import KernelSystems, Unknowns
from convexlin.losses import EpsilonInsensitive, Huber, SquaredHinge
from convexlin.losses.base import value_and_gap
from convexlin.losses.kinked import Kinked

_TO_BOUNDARY = 0.995  # the share of the way to an interval's end that a step may go
_PATIENCE = 5
_USEFUL_STEP, _FEASIBLE = 0.05, 1e-4  # until the equations nearly hold, the gap need not fall
_FIRST_MULTIPLIER = 0.003  # of the first scores' spread: more takes more steps, but cheaper ones
_INEXACT = 0.1  # a system's squared error in the barrier's norm, relative to μ
_CORRECTORS, _LONG, _CENTRAL = 2, 0.7, 10  # for steps short of 0.7; products within 10 times μ
_ARRIVING = 0.8  # a piece whose predictor covers this share of its room belongs at that end
_ROUNDINGS = 3  # attempts to put pieces on their ends, a step apart


class Pieces(NamedTuple):
    """t, and the ends (low, high) of the intervals, with a row for each piece; and q."""

    kinks: Array
    ends: Array
    curvature: float


def pieces_of(spec: Spec) -> Pieces | None:
    """None for a loss whose conjugate is not known to have that form."""
    loss, xp, y = spec.loss, spec.rows.place.xp, spec.rows.whole.y
    if not isinstance(loss, Kinked | EpsilonInsensitive | Huber | SquaredHinge):
        return None
    low, high = (end + 0 * y for end in loss.domain(y))
    if isinstance(loss, EpsilonInsensitive):
        ends = xp.stack([xp.stack([low, 0 * y]), xp.stack([0 * y, high])])
        return Pieces(xp.stack([y - loss.epsilon, y + loss.epsilon]), ends, 0.0)
    return Pieces(y[None, :], xp.stack([low, high])[:, None, :], 0.5 if loss.smooth else 0.0)


class KernelInteriorPoint:
    """``room`` is each piece's distance from its two ends, and ``s`` their multipliers.

    An infinite end has the room 1 and the multiplier 0 throughout.
    """

    def __init__(self, spec: Spec, pieces: Pieces, systems: KernelSystems) -> None:
        assert spec.gram
        self.spec, self.gram, self.pieces, self.systems = spec, spec.gram, pieces, systems
        self.xp, (_, self.y, self.c) = spec.rows.place.xp, spec.rows.whole
        self.fixed = spec.fixed or FixedRows(0.0, 0.0, offset=0.0)
        xp, ends, spread = self.xp, pieces.ends, spec.targets.spread
        finite = xp.isfinite(ends)
        self.side = indicator(finite) * spec.rows.place.put([1.0, -1.0])[:, None, None]
        stand_in = xp.where(finite, ends, xp.sign(ends) * 2)
        self.u = (stand_in[0, ...] + stand_in[1, ...]) / 2
        self.room = xp.where(finite, abs(self.u - stand_in), xp.ones_like(ends))
        self.b = spec.targets.centre
        off = float(xp.std(self._evaluate(self.u, self.b)[1]))
        self.s = indicator(finite) * max(spread, _FIRST_MULTIPLIER * off)
        self.weight = float(xp.sum(self.c * abs(self.side)))

    def points(self) -> Iterator[PrimalDual]:
        """A point strictly inside has every row as a support vector, so it is the last resort."""
        tol, stall, attempts, best = self.systems.limits.tol, StallDetector(), 0, None
        infeasible = 1.0  # what is left of the first point's distance from the path's equations
        while attempts < _ROUNDINGS and not stall.stalled(_PATIENCE):
            point, z, gap = self._evaluate(self.u, self.b)
            (mu,) = read(self._mean_product(self.room, self.s))
            if not (math.isfinite(gap) and mu > 0):
                break
            if best is None or point.estimate < best.estimate:
                best = point
            yield replace(point, estimate=max(point.estimate, 10 * tol))
            arriving, t = self._step(z, mu)
            stall.observe(gap, gained=t > _USEFUL_STEP and infeasible > _FEASIBLE)
            infeasible *= 1 - t
            if point.estimate <= tol:
                attempts += 1
                yield self._on_the_ends(arriving)
        if best:
            yield best

    def _evaluate(self, pieces: Array, b: float) -> tuple[PrimalDual, Array, float]:
        """The point, its scores and its gap."""
        spec, xp, c, fixed, lam = self.spec, self.xp, self.c, self.fixed, self.spec.penalty.ridge
        u = clip(xp.sum(pieces, axis=0), *spec.loss.domain(self.y))
        beta = -c * u / (2 * lam)
        K_beta = self.gram.times(beta)
        z = K_beta + fixed.offset + b
        values, gaps = value_and_gap(spec.loss, z, self.y, u)
        if spec.loss.hard:  # scaling up to the least margin costs twice its shortfall
            gaps = gaps + abs(u) * xp.max(positive_part(1 - self.y * z))
        value, gap = read(
            c @ values + lam * (beta @ K_beta) - fixed.b_linear * b + fixed.value,
            c @ gaps + abs(c @ u - fixed.b_linear) * float(spec.intercept) * spec.targets.spread,
        )
        return PrimalDual(None, b, spec.rows.split(u), None, gap / (abs(value) or TINY)), z, gap

    def _mean_product(self, room: Array, s: Array) -> Array:
        return self.xp.sum(self.c * room * s) / self.weight

    def _step(self, z: Array, mu: float) -> tuple[Array, float]:
        """Returns the ends at which the predictor arrives, and the length of the step."""
        room, s, side = self.room, self.s, self.side
        theta = self._prepare(1.0)
        du, ds, _ = self._direction(self.u, z, theta, 0 * s, 3 * mu)
        arriving, t = -side * du > _ARRIVING * room, min(self._longest(du, ds), 1.0)
        (reached,) = read(self._mean_product(room + t * side * du, s + t * ds))
        target = mu * min(reached / mu, 1.0) ** 3
        aim, scale = abs(side) * target - t * side * du * ds, max(target, mu / 100)
        du, ds, db = self._direction(self.u, z, theta, aim, scale)
        t = self._longest(du, ds)
        for _ in range(_CORRECTORS):
            if t > _LONG:
                break
            far = min(1.5 * t + 0.15, 1.0)
            products = (room + far * side * du) * (s + far * ds)
            change = clip(products, target / _CENTRAL, target * _CENTRAL) - products
            aim = aim + abs(side) * clip(change, -target * _CENTRAL, math.inf) / far
            corrected = self._direction(self.u, z, theta, aim, scale)
            if not (longer := self._longest(*corrected[:2])) > t:
                break
            (du, ds, db), t = corrected, longer
        t = min(_TO_BOUNDARY * t, 1.0)
        self.u, self.b = self.u + t * du, self.b + t * float(db)
        self.room, self.s = room + t * side * du, s + t * ds
        return arriving, t

    def _on_the_ends(self, arriving: Array) -> PrimalDual:
        """Put those pieces on their ends exactly, and let the others make up for it."""
        xp, ends, (low, high) = self.xp, self.pieces.ends, self.xp.unstack(arriving)
        u = xp.where(low, ends[0, ...], xp.where(high, ends[1, ...], self.u))
        point, z, _ = self._evaluate(u, self.b)
        if xp.all(low | high):
            return point
        theta = self._prepare(indicator(~(low | high)))
        (mu,) = read(self._mean_product(self.room, self.s))
        du, _, db = self._direction(u, z, theta, self.room * self.s, mu / 100)
        return self._evaluate(clip(u + du, *xp.unstack(ends)), self.b + float(db))[0]

    def _prepare(self, movable: Array | float) -> Array:
        """θ, by which each piece follows its row's score."""
        xp = self.xp
        theta = movable / (self.pieces.curvature + xp.sum(self.s / self.room, axis=0))
        h = self.c * xp.sum(theta, axis=0)
        self.index = xp.nonzero(h > 0)[0]
        diagonal = 2 * self.spec.penalty.ridge / xp.take(h, self.index)
        self.systems.prepare(h > 0, self.index, diagonal)
        return theta

    def _direction(
        self, u: Array, z: Array, theta: Array, aim: Array, mu: float
    ) -> tuple[Array, Array, Array]:
        """Newton's step for the pieces, s and b, towards the products ``aim`` of room and s."""
        spec, xp, c, pieces = self.spec, self.xp, self.c, self.pieces
        lam, row_theta = spec.penalty.ridge, xp.sum(theta, axis=0) + TINY
        miss = z - pieces.kinks - pieces.curvature * u + xp.sum(self.side * aim / self.room, axis=0)
        right = xp.take(-xp.sum(theta * miss, axis=0) / row_theta, self.index)
        total = (xp.sum(c * u) - self.fixed.b_linear) / (2 * lam) if spec.intercept else None
        h = xp.take(c * row_theta, self.index)

        def error(found: Unknowns) -> Array:
            return h @ found.residual**2 / (_INEXACT * mu * self.weight)

        d_beta, db = self.systems.solve(right, total, error)
        row_du = -2 * lam * self.systems.spread(d_beta, 0 * c) / c
        # What one piece gains from the other, in a form that does not cancel.
        exchange = theta * xp.flip(theta, axis=0) * (miss - xp.flip(miss, axis=0))
        du = (theta * row_du + exchange) / row_theta
        return du, (aim - self.s * self.side * du) / self.room - self.s, db

    def _longest(self, du: Array, ds: Array) -> float:
        """The step at which a room or a multiplier would reach zero."""
        xp = self.xp
        rates = read(xp.max(-self.side * du / self.room), xp.max(-ds / (self.s + TINY)))
        return 1 / max(*rates, TINY)
