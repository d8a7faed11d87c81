"""A kernel model with kinks, by SMO on working sets: searched in float32, finished in float64.

In terms of β = a / (2λ), the dual is: minimize ½ βᵀKβ - yᵀβ within a box, with Σβ fixed. Pairs
are chosen with second-order information (Fan, Chen and Lin, JMLR 6, 2005). A tube adds ε‖β‖₁,
which is linear for as long as each β keeps its sign.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.coordinate import loops
from convexlin._solvers.first_order.kernel.lagrangian import kernel_newton
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import good_enough
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin._solvers.reductions.float32_search import NEAR_GAP, float32_search
from convexlin.kernels.float32 import Float32Block
from convexlin.losses import EpsilonInsensitive
from convexlin.losses.base import value_and_gap

_PATIENCE = 800  # quarter sweeps without halving the gap, after which SMO is the wrong method
_FLOAT32_PATIENCE = 40  # rounding makes repeated rows indefinite, so a small gap may be its floor
_AFFORDED, _LEAST_WORK = 200, 5e8
"""SMO may take so many quarter sweeps, or read so many entries: half an interior point's cost."""
_WHOLE_KERNEL = 2000  # up to so many rows, all of K is held and no working set is chosen


@dataclass
class _Allowance:
    """The entries of K that SMO may still read. It crawls where K is nearly singular."""

    left: float

    @staticmethod
    def of(spec: Spec) -> _Allowance:
        return _Allowance(max(_AFFORDED * spec.rows.n**2, _LEAST_WORK))

    def limited(self, spec: Spec, points: Iterator[PrimalDual]) -> Iterator[PrimalDual]:
        """The sweeps on one working set. If it uses up its own allowance, so will the next."""
        own = _Allowance.of(spec)
        for point in points:
            yield point
            own.left, self.left = own.left - spec.rows.n**2, self.left - spec.rows.n**2
            if min(own.left, self.left) <= 0:
                self.left = 0.0
                return


def kernel_coordinates(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits
) -> Iterator[PrimalDual]:
    assert spec.gram
    n, point, allowance = spec.rows.n, start, _Allowance.of(spec)
    factorable = n <= limits.square(0.15)
    if n <= min(_WHOLE_KERNEL, limits.square(0.5)):
        spec = replace(spec, gram=spec.gram.held())
        yield from allowance.limited(spec, _smo(spec, start))
    else:
        solve = partial(_solve_by_smo, allowance)
        for point in float32_search(spec, start, solve, limits, limits.square(0.55)):
            yield point
            if not allowance.left:
                break
        if allowance.left or not factorable:
            rounds = Decomposition(
                spec, point, partial(_smo_or_newton, allowance, factorable), limits
            )
            for point in rounds.points(limits.square(0.7), 3):
                yield point
                if factorable and not allowance.left:
                    break
    if factorable and not allowance.left:
        assert spec.gram
        yield from kernel_newton(replace(spec, gram=spec.gram.held()), point, limits, hard=True)


def _solve_by_smo(
    allowance: _Allowance,
    spec: Spec,
    start: PrimalDual | None,
    limits: SolverLimits,
    block: Float32Block | None = None,
) -> PrimalDual | None:
    return good_enough(allowance.limited(spec, _smo(spec, start, block)), limits)


def _smo_or_newton(
    allowance: _Allowance,
    factorable: bool,
    spec: Spec,
    start: PrimalDual | None,
    limits: SolverLimits,
) -> PrimalDual | None:
    """If the whole problem is ``factorable``, Newton's steps are better spent on that."""
    found = _solve_by_smo(allowance, spec, start, limits)
    if found is None or found.estimate <= 10 * limits.tol or limits.expired:
        return found
    if factorable:
        allowance.left = 0.0
        return found
    limits = replace(limits, memory=limits.memory / 2)  # the block itself is still held
    other = good_enough(kernel_newton(spec, found, limits, hard=not allowance.left), limits)
    return other if other and other.estimate < found.estimate else found


def _smo(
    spec: Spec, start: PrimalDual | None, block: Float32Block | None = None
) -> Iterator[PrimalDual]:
    """On a float32 ``block``, or else on the problem's own K, which must be held."""
    gram = block or spec.gram
    assert gram
    rows, fixed, K, lam = spec.rows, spec.fixed, gram.X.data, spec.penalty.ridge
    _, y, c = rows.whole
    per_slope = -c / (2 * lam)
    high, low = (per_slope * end for end in spec.loss.domain(y))
    beta = np.clip(per_slope * rows.join(start.u), low, high) if start and start.u else 0 * y
    goal = y - fixed.offset if fixed else y
    f, diagonal = goal - gram.times(beta), np.diag(K).copy()
    advance = loops.pair_steps if spec.intercept else loops.single_steps
    K, stall, moving = np.ascontiguousarray(K), StallDetector(factor=0.5), True
    floor = NEAR_GAP / 10 if block else 0.0
    tube = spec.loss.epsilon if isinstance(spec.loss, EpsilonInsensitive) else 0.0
    b = 0.0 if not spec.intercept else float(start.b) if start else float(np.median(f))
    while moving and not stall.stalled(_PATIENCE if stall.best > floor else _FLOAT32_PATIENCE):
        side = _sides(beta, f - b) if tube else 0.0
        piece = f - tube * side, beta, np.where(side > 0, 0.0, low), np.where(side < 0, 0.0, high)
        moving = advance(K, diagonal, *piece, rows.n // 4 + 50)
        f, b = piece[0] + tube * side, _intercept(*piece) if spec.intercept else 0.0
        moving = moving or bool(tube and (_sides(beta, f - b) != side).any())
        u = beta / per_slope
        values, gaps = value_and_gap(spec.loss, y - f + b, y, u)
        constant = fixed.value - fixed.b_linear * b if fixed else 0
        value = c @ values + lam * (beta @ (goal - f)) + constant
        estimate = float(c @ gaps) / (abs(value) or TINY)
        if spec.loss.hard:
            estimate += 2 * max(float(np.max(y * (f - b))), 0.0)
        yield PrimalDual(None, b, rows.split(u), None, estimate)
        stall.observe(estimate)


def _sides(beta: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The sign that each β has, or that it would take on leaving zero."""
    return np.sign(np.where(beta == 0, residual, beta)) + ((beta == 0) & (residual == 0))


def _intercept(f: np.ndarray, beta: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """f is the b that would put each row on its kink."""
    if (free := (beta > low) & (beta < high)).any():
        return float(f[free].mean())
    ends = (np.max, beta < high), (np.min, beta > low)
    return float(np.mean([nearest(f[rows]) for nearest, rows in ends if rows.any()]))
