"""A sparse linear model with one kink and the L2 penalty, by dual coordinate descent.

The method is that of Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). The condition Σβ = 0 is
met by the method of multipliers, with b as the multiplier. The primal point is an average over
recent sweeps, which is far better than the last one: the rows on a kink push w back and forth.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin._base.arrays.matrix import row_squares
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.coordinate import loops
from convexlin._solvers.limits import SolverLimits
from convexlin.losses.base import value_and_gap

_SWEEPS, _PATIENCE = 10, 60  # sweeps for each point, and points that may fail to halve the gap
_SIGMA = 0.1  # the penalty parameter of Σβ = 0, as a share of the mean ‖x‖²
_RUN = 64  # rows that are visited in the order in which they lie in memory
_BETA = 4  # its column in the table of `loops.dual_sweep`


def dual_coordinates(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits
) -> Iterator[PrimalDual]:
    (X, y, c), lam = spec.rows.whole, spec.penalty.ridge
    per_slope, squares = -c / (2 * lam), row_squares(X)
    high, low = (per_slope * end for end in spec.loss.domain(y))
    beta = np.clip(per_slope * spec.rows.join(start.u), low, high) if start and start.u else 0 * y
    sigma = _SIGMA * float(squares.mean() or 1.0) if spec.intercept else 0.0
    table = np.column_stack([y, low, high, 1 / (squares + sigma + TINY), beta])
    w, b = X.transposed_times(beta), float(start.b) if start else spec.targets.centre
    active, stall = np.arange(len(y)), StallDetector(factor=0.5)
    while not stall.stalled(_PATIENCE):
        # Shuffling a copy once lets the sweeps run through memory in order, a run at a time.
        active = limits.rng.permutation(active)
        part, rows = X.data[active], table[active]
        shrunk = table[:, _BETA].sum() - rows[:, _BETA].sum()
        mean_w, mean_b = np.zeros(len(w)), 0.0
        for _ in range(_SWEEPS):
            order = _shuffled_runs(len(active), limits.rng)
            b = loops.dual_sweep((part.data, part.indices, part.indptr), order, rows, w, b, sigma)
            b += sigma * (rows[:, _BETA].sum() + shrunk)
            mean_w, mean_b = mean_w + w / _SWEEPS, mean_b + b / _SWEEPS
        table[active, _BETA] = rows[:, _BETA]
        beta, z = table[:, _BETA], X.times(mean_w) + mean_b
        values, gaps = value_and_gap(spec.loss, z, y, beta / per_slope)
        gap = c @ gaps + lam * np.sum((w - mean_w) ** 2)
        estimate = gap / (c @ values + lam * mean_w @ mean_w)
        yield PrimalDual(mean_w, mean_b, spec.rows.split(beta / per_slope), None, estimate)
        stall.observe(estimate)
        # Shrinking: a row at a bound is left out while its score is too far off to free it.
        miss, margin = y - z, 3 * np.abs(X.times(w) + b - z).max()
        idle = ((beta == high) & (miss > margin)) | ((beta == low) & (miss < -margin))
        active = np.flatnonzero(~idle)


def _shuffled_runs(n: int, rng: np.random.Generator) -> np.ndarray:
    order = (rng.permutation((n + _RUN - 1) // _RUN)[:, None] * _RUN + np.arange(_RUN)).ravel()
    return order[order < n]
