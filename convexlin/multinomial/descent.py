"""The first-order route: preconditioned L-BFGS, inside a method of multipliers if g has a kink.

A kinked penalty is replaced by its Moreau envelope about the slopes V, with a stiffness σ. Once
that smooth problem is nearly solved, V takes the envelope's slopes and σ grows. The proximal point
has exact zeros and is the primal proposal; the smooth point's probabilities are the dual one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from convexlin.arrays.backend import Array, read, to_host
from convexlin.arrays.rows import Block
from convexlin.multinomial.preconditioner import State, build
from convexlin.multinomial.spec import SoftmaxSpec, margins, multipliers, pull, softmax
from convexlin.solvers.budget import Budget
from convexlin.solvers.first_order.steps import Memory, line_search
from convexlin.spec import Point

_PAIRS = 30
_GROWTH = 4.0


class Descent:
    """The unknowns are one vector: for each class its coefficients, then its intercept."""

    def __init__(self, spec: SoftmaxSpec, budget: Budget, start: Point | None = None) -> None:
        self.spec, self.budget, self.rows = spec, budget, spec.rows
        place, self.xp = spec.rows.place, spec.rows.place.xp
        self.origin, self.unit = place.put(spec.origin), place.put(spec.unit)
        if start is None:
            shares = to_host(self.rows.reduce(lambda block, own: [own @ block.c], spec.own)[0])
            b = np.log(shares / shares.max()) * spec.intercept
            start = Point(np.zeros((spec.k, self.rows.d)), b - b.mean())
        self.W, self.b = place.put(start.w), place.put(start.b)
        self.m = self.rows.map(lambda block, own: margins(block.X, own, self.W, self.b), spec.own)
        self._evaluate_loss()
        # At first the envelope rounds off the kink over about one unit of the scores.
        self.sigma = (spec.penalty.kink or 1.0) * self.unit + 0 * self.W
        self.V = 0 * self.W
        if bool(np.any(start.w)):
            self.V, self.sigma = self.pull, self._stiffest()

    def points(self, patience: int = 30) -> Iterator[Point]:
        """One point per step, until ``patience`` steps in a row have gained nothing."""
        memory, age, idle = Memory(_PAIRS), math.inf, 0
        best, lowest, first = math.inf, math.inf, self.loss
        guide, steps = None, 0
        while idle < patience and self.loss > 1e-60 * first:
            proximal, slope, curvature = self._penalty(self.W)
            if guide is None or age >= min(guide.cost, 2 + steps / 2):
                guide = build(self.spec, State(self.W, self.b, self.q, curvature), self.budget)
                age = 0
                if guide.exact:
                    memory.clear()
            gradient = self._gradient(slope)
            direction = memory.direction(gradient, guide.apply)
            decrement, penalty, moved = read(
                -(gradient @ direction),
                self.xp.sum(self.spec.penalty.value(proximal)),
                self.xp.sum(self.sigma * (proximal - self.W) ** 2),
            )
            objective = self.loss + penalty
            if not math.isfinite(objective + decrement):
                return
            estimate = (abs(decrement) + self._gap(proximal, penalty)) / objective + 1e-30
            gained = estimate < best / 2 or objective < lowest * (1 - 1e-10)
            idle, best = (0, min(best, estimate)) if gained else (idle + 1, best)
            lowest = min(lowest, objective)
            b = self.b + (self.W - proximal) @ self.origin
            yield Point(proximal, b, self.q, estimate=estimate)
            age, steps = age + 1, steps + 1
            if decrement > 0:
                t, end = self._step(direction, -decrement)
                change = self._gradient(self._penalty(self.W)[1]) - gradient
                memory.add(t * direction, change, t * (end + decrement))
            else:
                memory.clear()
            if decrement < 0.1 * moved:
                self.V = self._penalty(self.W)[1]
                self.sigma = self.xp.minimum(_GROWTH * self.sigma, self._stiffest())
                memory.clear()
                age = math.inf

    def _stiffest(self) -> Array:
        """Well above the loss's own curvature, a larger σ only makes the smooth problem harder."""
        scale = 10 * self.loss / self.spec.k * self.unit**2
        return self.xp.maximum(self.sigma, scale + 0 * self.sigma)

    def _penalty(self, W: Array) -> tuple[Array, Array, Array]:
        """The proximal point, the slope and the curvature."""
        penalty = self.spec.penalty
        if penalty.quadratic:
            return W, 2 * penalty.ridge * W, 2 * penalty.ridge + 0 * W
        return penalty.smoothed(W, self.V, self.sigma)

    def _evaluate_loss(self) -> None:
        def totals(block: Block, own: Array, m: Array) -> tuple[list[Array], list[Array]]:
            loss, q = softmax(m, own)
            A = multipliers(block, own, q)
            return [block.c @ loss, pull(block.X, A), self.xp.sum(A, axis=1)], [q]

        (loss, self.pull, self.push), (self.q,) = self.rows.sweep(totals, self.spec.own, self.m)
        self.loss = float(loss)

    def _gradient(self, slope: Array) -> Array:
        parts = [slope - self.pull] + [-self.push[:, None]] * self.spec.intercept
        return self.xp.reshape(self.xp.concat(parts, axis=1), (-1,))

    def _gap(self, proximal: Array, value: float) -> float:
        """About what the referee will find that the penalty adds to the gap."""
        xp, penalty = self.xp, self.spec.penalty
        if self.spec.unpenalized:
            return 0.0
        V = self.pull - self.push[:, None] * self.origin
        V = V * min(1.0, penalty.radius / (float(xp.max(abs(V))) + 1e-300))
        if penalty.quadratic:
            return float(xp.sum((V - 2 * penalty.ridge * proximal) ** 2)) / (4 * penalty.ridge)
        distance = self.loss * xp.sum((self.unit * (proximal - self.W)) ** 2)
        return abs(value + float(xp.sum(penalty.conjugate(V) - V * proximal))) + float(distance)

    def _step(self, direction: Array, start: float) -> tuple[float, float]:
        xp, spec, d = self.xp, self.spec, self.rows.d
        D = xp.reshape(direction, (spec.k, -1))
        dW, db = D[:, :d], D[:, d] if spec.intercept else 0 * self.b
        dm = self.rows.map(lambda block, own: margins(block.X, own, dW, db), spec.own)

        def derivatives(t: float) -> list[float]:
            def totals(block: Block, own: Array, m: Array, change: Array) -> list[Array]:
                weighted = softmax(m + t * change, own)[1] * change
                mean = xp.sum(weighted, axis=0)
                return [block.c @ mean, block.c @ (xp.sum(weighted * change, axis=0) - mean**2)]

            first, second = self.rows.reduce(totals, spec.own, self.m, dm)
            _, slope, curvature = self._penalty(self.W + t * dW)
            return read(first + xp.sum(slope * dW), second + xp.sum(curvature * dW**2))

        t, end = line_search(derivatives, start, 0.3)
        self.W, self.b = self.W + t * dW, self.b + t * db
        self.m = self.rows.map(lambda _, m, change: m + t * change, self.m, dm)
        self._evaluate_loss()
        return t, end
