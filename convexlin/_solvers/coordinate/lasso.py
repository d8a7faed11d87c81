"""The squared loss with an L1 term, by cyclic coordinate descent on the columns' Gram matrix.

The method is that of Friedman, Hastie and Tibshirani (2010), with Newton steps on settled signs.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import StallDetector
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic import loops

_SWEEPS, _PATIENCE = 10, 200  # sweeps for each point, and points that may fail to halve the gap


def lasso_coordinates(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits
) -> Iterator[PrimalDual]:
    l1, l2, (weight, centre, spread) = spec.penalty.kink, spec.penalty.ridge, spec.targets
    G, q, total = spec.rows.reduce(
        lambda k: [
            k.X.gram(k.c),
            k.X.transposed_times(k.c * (k.y - centre)),
            k.X.transposed_times(k.c),
        ]
    )
    mean = total / weight if spec.intercept else np.zeros(len(q))
    G -= weight * mean[:, None] * mean
    w = np.where(G.diagonal() + l2 > 0, start.w, 0.0) if start else np.zeros(len(q))
    thresholds, no_noise = np.full(len(q), l1 / 2), np.zeros(len(q))
    v, signs, stall = q - G @ w, None, StallDetector(factor=0.5)
    while not stall.stalled(_PATIENCE):
        loops.sweeps(G, v, w, thresholds, float(l2), no_noise, False, _SWEEPS)
        if signs is not None and np.array_equal(signs, np.sign(w)) and stall.waited % 5 < 2:
            _newton_step(G, v, w, l1, l2)
        signs, v = np.sign(w), q - G @ w
        # The residuals bound the optimum once scaled into |Xᵀa| ≤ l1.
        miss = np.where(w == 0, np.abs(2 * v) - l1, np.abs(2 * v - 2 * l2 * w - l1 * signs)).max()
        value = weight * spread**2 - w @ (q + v) + spec.penalty.value(w).sum()
        estimate = max(miss, 0.0) * (2 * np.abs(w).sum() / abs(value) + miss / l1**2)
        yield PrimalDual(w.copy(), centre - mean @ w, estimate=estimate)
        if estimate < 1e-15:
            return
        stall.observe(estimate)


def _newton_step(G: np.ndarray, v: np.ndarray, w: np.ndarray, l1: float, l2: float) -> None:
    """Once the signs have settled, go towards the minimum on them, as far as none changes."""
    if not (used := np.flatnonzero(w)).size:
        return
    solve = positive_solver(add_diagonal(G[np.ix_(used, used)], l2))
    step = solve(v[used] - l2 * w[used] - l1 / 2 * np.sign(w[used]))
    w[used] += step / max(float(np.max(-step / w[used])), 1.0)
