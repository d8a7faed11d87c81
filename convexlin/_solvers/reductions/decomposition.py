"""The decomposition method (Osuna, Freund and Girosi, 1997), for a kernel model.

Each round solves on a working set of rows, with the other multipliers held where they are, and so
is a step of block ascent on the dual. The set holds the worst violators, then the rows on a kink,
then those nearest to one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from convexlin._base.arrays.backend import Array, indicator, read
from convexlin._base.arrays.rows import Rows
from convexlin._base.arrays.sampling import least_rows, scattered
from convexlin._certificate.recovery import feasible_slopes
from convexlin._problem.spec import FixedRows, PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import ROUGHEST
from convexlin._solvers.reductions.lazy_scores import LazyScores
from convexlin.kernels.float32 import Float32Gram
from convexlin.kernels.gram import Gram
from convexlin.losses.base import value_and_gap

_FAR, _EXTRA_PATIENCE = 0.1, 15  # above this gap, many rounds may pass before it falls
_SETTLED = 3e-2  # below this gap, the rows that a search has passed over are looked at again
_NEWCOMERS = 2000, 4000  # a sixth of the rows may enter in a round, but within this range


class Decomposition:
    """The slopes ``u`` with K β and b, and the scores ``z`` of the last point that was yielded.

    ``solve`` is a `Subsolver`. With a ``float32`` matrix the rounds only search. Its blocks on the
    host go to ``solve`` as a fourth argument, beside a problem that has no Gram matrix.
    """

    def __init__(
        self,
        spec: Spec,
        start: PrimalDual | None,
        solve: Callable[..., PrimalDual | None],
        limits: SolverLimits,
        float32: Float32Gram | None = None,
    ) -> None:
        assert spec.gram
        self.spec, self.solve, self.limits, self.K = spec, solve, limits, float32 or spec.gram
        rows, (_, y, c) = spec.rows, spec.rows.whole
        self.u = rows.join(feasible_slopes(spec, start.u)) if start and start.u else 0 * y
        self.b, self.sigma = (float(start.b), start.sigma) if start else (spec.targets.centre, 0.0)
        beta, self._lazy = -c * self.u / (2 * spec.penalty.ridge), None
        if float32 and rows.place.is_host:
            self._lazy = LazyScores(spec, float32, beta, self.b)
        self.K_beta = self.z = self._lazy.z - self.b if self._lazy else self.K.times(beta)
        self.dual, self.rounds, self.stall = -math.inf, 0, StallDetector()

    def points(self, capacity: int, patience: int = 15) -> Iterator[PrimalDual]:
        """The point after each round on at most ``capacity`` rows."""
        spec, limits, stall = self.spec, self.limits, self.stall
        c = spec.rows.whole.c
        while not stall.stalled(patience + _EXTRA_PATIENCE if stall.best > _FAR else patience):
            value, gap, gaps = self._measure()
            if self._lazy and gap < _SETTLED * abs(value):
                self._lazy.catch_up()
                self.K_beta = self._lazy.z - self.b
                value, gap, gaps = self._measure()
            z, u = self.K_beta + self.b, self.u
            if not math.isfinite(value + gap):
                return
            size, self.z = abs(value) or TINY, z
            estimate, gain, self.dual = gap / size, abs(value - gap - self.dual) / size, value - gap
            if self.rounds:
                yield PrimalDual(None, self.b, spec.rows.split(u), None, estimate, self.sigma)
            stall.observe(estimate)
            mask = _choose(spec, z, u, c * gaps, capacity, float(limits.rng.random()))
            # A subproblem's error above what a round gains would undo the ascent.
            accuracy = min(max(min(estimate / 100, gain / 10), limits.tol / 10), ROUGHEST)
            if not self._ascend(mask, value, accuracy / 5**stall.waited):
                return
            self.rounds += 1

    def _measure(self) -> tuple[float, float, Array]:
        """The objective, the gap, and each row's share of the gap before its weight."""
        spec, u, z = self.spec, self.u, self.K_beta + self.b
        xp, (_, y, c) = spec.rows.place.xp, spec.rows.whole
        values, gaps = value_and_gap(spec.loss, z, y, u)
        if spec.loss.hard:
            gaps = gaps + indicator(y * z < 1) * (1 - y * z) * (xp.sum(abs(u)) or 1.0)
        value, gap = read(c @ values - (c * u) @ self.K_beta / 2, c @ gaps)
        return value, gap, gaps

    def _ascend(self, mask: list[Array], value: float, accuracy: float) -> bool:
        """Solve on one set and move there, unless that fails. ``value`` is the objective now."""
        spec, rows, xp, b = self.spec, self.spec.rows, self.spec.rows.place.xp, self.b
        index = xp.nonzero(rows.join(mask))[0]
        if index.shape[0] == 0:
            return False
        if self._lazy:
            self._lazy.refresh(rows.join(mask))
            self.K_beta = self._lazy.z - b
        chosen, (old,) = rows.select(mask, rows.split(self.u))
        block = self.K.held(index)
        K_own = block.times(-chosen.c * old / (2 * spec.penalty.ridge))
        offset = xp.take(self.K_beta, index) - K_own
        b_linear = float(chosen.c @ old) if spec.intercept else 0.0
        own = chosen.c @ value_and_gap(spec.loss, K_own + offset + b, chosen.y, old)[0]
        rest = value - float(own - (chosen.c * old) @ K_own / 2) + b_linear * b
        reduced = replace(spec, rows=Rows(chosen), fixed=FixedRows(rest, b_linear, offset=offset))
        begin = PrimalDual(None, b, reduced.rows.split(old), sigma=self.sigma / 10)
        limits = replace(self.limits, tol=accuracy)
        if isinstance(block, Gram):
            found = self.solve(replace(reduced, gram=block), begin, limits)
        else:
            found = self.solve(replace(reduced, gram=None), begin, limits, block)
        if found is None or not found.u:
            return False
        self.b, self.sigma = float(found.b), max(self.sigma, found.sigma)
        merged = rows.scatter(mask, reduced.rows.join(found.u), rows.split(self.u))
        new = rows.join(feasible_slopes(spec, merged))  # or the next round would keep 1ᵀa ≠ 0
        if self._lazy and not isinstance(block, Gram):
            self._lazy.move(new, self.b, index, block)
            self.K_beta = self._lazy.z - self.b
        else:
            change = -rows.whole.c * (new - self.u) / (2 * spec.penalty.ridge)
            self.K_beta = self.K_beta + self.K.times(change)
        self.u = new
        return True


def _choose(
    spec: Spec, z: Array, u: Array, gaps: Array, capacity: int, phase: float
) -> list[Array]:
    rows, xp, y = spec.rows, spec.rows.place.xp, spec.rows.whole.y
    support = int(xp.count_nonzero(u))
    newcomers = max(2 * support // 3, _NEWCOMERS[0], min(rows.n // 6, _NEWCOMERS[1]))
    newcomers = min(newcomers, capacity // 3)
    # Rows that want to rise and rows that want to fall must both enter, or 1ᵀa = 0 holds them all.
    rising = y > 0 if spec.loss.classifies else z < y
    # The very worst violators sit side by side, so chance has a say.
    noisy = xp.sqrt(gaps) * scattered(y, phase) ** 2 * indicator(u == 0)
    entering = y != y
    for side in (rising, ~rising):
        key = rows.split(-noisy * indicator(side))
        worst = rows.join(least_rows(rows, key, newcomers // 2))
        entering = entering | (worst & side & (noisy > 0))
    low, high = spec.loss.domain(y)
    distance = spec.loss.kink_distance(z, y)
    nearness = 0 * y if distance is None else 1 / (1 + distance)
    pressing = indicator((u > low) & (u < high)) + indicator(gaps > 0)
    size = support + int(xp.count_nonzero(entering)) + min(newcomers, 2 * math.isqrt(rows.n))
    urgency = indicator(u != 0) * pressing * (1 + gaps / (xp.max(gaps) + TINY)) + nearness
    return least_rows(rows, rows.split(-urgency - 10 * indicator(entering)), min(size, capacity))
