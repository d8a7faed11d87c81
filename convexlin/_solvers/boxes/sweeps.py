"""Dual coordinate descent for a linear model without a free intercept (Hsieh and others, 2008):

    maximize  pᵀβ - ε‖β‖₁ - ½ Σ D β² - ½‖w‖²    subject to  low ≤ β ≤ high,  with w = Xᵀβ.

D is 0 for the hinge and the tube. Their squares, with weights c, have D = 1 / (2 c) and no limit on
the size of β. A step costs one row of X, so this is the method for sparse rows; on dense ones it is
a cheap start for SMO.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.matrix import Matrix, row_squares
from convexlin._solvers.boxes import sweep_loops
from convexlin._solvers.convergence import StallDetector

_PATIENCE = 12  # epochs without halving the gap, after which this is the wrong method


class Swept(NamedTuple):
    w: np.ndarray
    beta: np.ndarray
    epochs: int
    gap: float


def sweeps(
    X: Matrix, terms: tuple[np.ndarray, ...], epsilon: float, tol: float, most: int
) -> Swept:
    """``terms`` are p, low, high and D. It ends at ``tol``, after ``most`` epochs, or stalled."""
    (n, d), data = X.shape, X.data
    if X.is_sparse:
        arrays = data.data, data.indices.astype(np.int32, copy=False), data.indptr.astype(np.int64)
    else:
        arrays = data.ravel(), np.zeros(0, np.int32), np.arange(0, (n + 1) * d, d)
    table, w = np.column_stack([*terms, row_squares(X), np.zeros(n)]), np.zeros(d)
    order, stall = np.random.default_rng(0).permutation(n), StallDetector(factor=0.5)
    epochs, gap = 0, np.inf
    while epochs < most and gap > tol and not stall.stalled(_PATIENCE):
        sweep_loops.epoch(*arrays, table, epsilon, w, np.roll(order, epochs * n // 3))
        epochs, gap = epochs + 1, sweep_loops.relative_gap(*arrays, table, epsilon, w)
        stall.observe(gap)
    return Swept(w, table[:, 5].copy(), epochs, gap)
