"""Ridge regression by the smaller of its two systems,

    (AᵀA + l2 I) w = Aᵀt      or      w = Aᵀβ  with  (AAᵀ + l2 I) β = t,

with one Cholesky factorization for all the targets of a penalty, or one eigendecomposition for
many penalties. Refinement against A itself recovers the digits that squaring it loses.
Dependent columns without a penalty get a complete orthogonal factorization.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, lstsq

from convexlin._base.arrays.backend import EPS
from convexlin._problem.batch import Batch, Points
from convexlin._solvers.batch.centred import Centred
from convexlin._solvers.quadratic.cholesky import SINGULAR, Factor

_WELL_CONDITIONED = 1e-4
"""A reciprocal condition number from which one solve has twelve digits."""
_FEW_PENALTIES = 12
"""So many Cholesky factorizations cost about as much as an eigendecomposition."""

Solve = Callable[[np.ndarray], np.ndarray]


def ridge(batch: Batch) -> Points | None:
    """None if a penalty is too small to keep the system from being singular."""
    A, l2, k = Centred(batch), batch.l2, len(batch)
    singular = batch.intercept and A.d >= A.n and not l2.any()  # centred rows sum to zero
    W = None if singular else _by_cholesky(A, l2)
    if W is None and not l2.any():
        W = np.resize(_shortest(A), (k, A.d))
    return None if W is None else Points(W, A.intercepts(W), np.ones(k, int), np.ones(k, bool))


def _shortest(A: Centred) -> np.ndarray:
    """Of the least squares fits on dependent columns, the one of least norm."""
    cutoff = max(A.n, A.d) * EPS
    return lstsq(A.columns(slice(None)).T, A.T.T, cutoff, lapack_driver="gelsy")[0].T


def _by_cholesky(A: Centred, l2: np.ndarray) -> np.ndarray | None:
    k = len(l2)
    wide = A.d > A.n
    if wide:
        columns = A.columns(slice(None))
        G, right = columns.T @ columns, A.T
    else:
        G, right = A.gram(), A.transposed_times(A.T)
    solve, rcond = _shifted_solver(G, l2)
    if not rcond > SINGULAR:
        return None
    x = solve(right if len(right) == k else np.repeat(right, k, axis=0))
    for _ in range(0 if rcond > _WELL_CONDITIONED else 1 if rcond**2 > 1e-16 else 3):
        R = A.T - A.times(A.transposed_times(x) if wide else x)
        x += solve((R if wide else A.transposed_times(R)) - l2[:, None] * x)
    return A.transposed_times(x) if wide else x


def kernel_ridge(K: np.ndarray, Y: np.ndarray, c: np.ndarray, lam: np.ndarray) -> np.ndarray | None:
    """The β of (K + λ / c) β = y for each target. ``K`` is overwritten."""
    if lam.min() == lam.max():  # the usual case needs no second matrix
        K.flat[:: len(K) + 1] += lam[0] / c
        _, B, failed = lapack.dposv(K.T, Y.T, lower=True, overwrite_a=True)
        return None if failed else B.T
    root = np.sqrt(c)
    K *= root[:, None]
    K *= root
    solve, rcond = _shifted_solver(K, lam)
    return solve(Y * root) * root if rcond > 0 else None


def _shifted_solver(G: np.ndarray, shifts: np.ndarray) -> tuple[Solve, float]:
    """Rows vₖ ↦ (G + shiftsₖ I)⁻¹ vₖ, and the least reciprocal condition number."""
    distinct = set(shifts.tolist())
    if len(distinct) == 1:
        factor = Factor(G, shifts[0])
        return factor.solve, factor.rcond
    if len(distinct) > _FEW_PENALTIES:
        values, Q = np.linalg.eigh(G)
        rcond = (values[0] + shifts.min()) / (values[-1] + shifts.min())
        if rcond > SINGULAR:  # unlike a Cholesky factor, it suffers from the columns' units
            return lambda V: (V @ Q / (values + shifts[:, None])) @ Q.T, rcond

    def solve(V: np.ndarray) -> np.ndarray:
        """Factors are not kept, since all of them together could fill the memory."""
        x = np.empty(V.shape)
        for shift in distinct:
            x[shifts == shift] = Factor(G, shift).solve(V[shifts == shift])
        return x

    return solve, Factor(G, shifts.min()).rcond
