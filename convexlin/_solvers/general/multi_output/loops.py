"""Compiled loops over the rows of X.

BLAS first copies X into panels, which for a few vectors takes longer than multiplying does. The
products here read four rows of X where they lie, for two vectors at a time.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.compiling import compiled


@compiled
def times(X: np.ndarray, V: np.ndarray, out: np.ndarray) -> None:
    """out = V Xᵀ. Past the last row or vector, that one is repeated."""
    (n, d), k = X.shape, len(V)
    for i0 in range(0, n, 4):
        i1, i2, i3 = min(i0 + 1, n - 1), min(i0 + 2, n - 1), min(i0 + 3, n - 1)
        x0, x1, x2, x3 = X[i0], X[i1], X[i2], X[i3]
        for first in range(0, k, 2):
            second = min(first + 1, k - 1)
            v, w = V[first], V[second]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = X.dtype.type(0)
            for j in range(d):
                p, q, r, s = x0[j], x1[j], x2[j], x3[j]
                a0, a1, a2, a3 = a0 + p * v[j], a1 + q * v[j], a2 + r * v[j], a3 + s * v[j]
                b0, b1, b2, b3 = b0 + p * w[j], b1 + q * w[j], b2 + r * w[j], b3 + s * w[j]
            out[first, i0], out[first, i1], out[first, i2], out[first, i3] = a0, a1, a2, a3
            out[second, i0], out[second, i1], out[second, i2], out[second, i3] = b0, b1, b2, b3


@compiled
def transposed_times(X: np.ndarray, U: np.ndarray) -> np.ndarray:
    """U X. For an odd count of vectors, a spare row of the result takes the last one again."""
    (n, d), k = X.shape, len(U)
    out = np.zeros((k + 1, d), X.dtype)
    for i in range(0, n - 3, 4):
        x0, x1, x2, x3 = X[i], X[i + 1], X[i + 2], X[i + 3]
        for first in range(0, k, 2):
            second = min(first + 1, k - 1)
            v, w = out[first], out[first + 1]
            a0, a1, a2, a3 = U[first, i], U[first, i + 1], U[first, i + 2], U[first, i + 3]
            b0, b1, b2, b3 = U[second, i], U[second, i + 1], U[second, i + 2], U[second, i + 3]
            for j in range(d):
                p, q, r, s = x0[j], x1[j], x2[j], x3[j]
                v[j] += a0 * p + a1 * q + a2 * r + a3 * s
                w[j] += b0 * p + b1 * q + b2 * r + b3 * s
    for i in range(n - n % 4, n):
        for each in range(k):
            for j in range(d):
                out[each, j] += U[each, i] * X[i, j]
    return out[:k]


@compiled
def add_blocks(
    H: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    outer: tuple[np.ndarray, np.ndarray, np.ndarray],
    height: int,
) -> None:
    """Add the weighted outer product of each of these rows of a CSR matrix to its block of H."""
    data, indices, indptr = outer
    for at in range(len(rows)):
        row, block = rows[at], H[places[at]]
        for a in range(indptr[row], indptr[row + 1]):
            first, scaled = indices[a] // height, weights[row] * data[a]
            for b in range(indptr[row], indptr[row + 1]):
                block[first, indices[b] // height] += scaled * data[b]


@compiled
def levelled_blocks(
    k: int,
    starts: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray, np.ndarray],
    weights: np.ndarray,
    of_level: np.ndarray,
    inverse_tau: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The upper triangle of each Hᵢ - mᵢmᵢᵀ / τᵢ as a row, and each mᵢ as a column."""
    data, outputs, indptr = scores
    H, couplings = np.empty((len(inverse_tau), k * (k + 1) // 2)), np.empty((k, len(inverse_tau)))
    block, m = np.zeros((k, k)), np.zeros(k)
    for i in range(len(inverse_tau)):
        for row in range(starts[i], starts[i + 1]):
            for a in range(indptr[row], indptr[row + 1]):
                scaled = weights[row] * data[a]
                m[outputs[a]] += scaled * of_level[row]
                for b in range(indptr[row], indptr[row + 1]):
                    block[outputs[a], outputs[b]] += scaled * data[b]
        at = 0
        for a in range(k):
            for b in range(a, k):
                H[i, at], block[a, b] = block[a, b] - inverse_tau[i] * m[a] * m[b], 0.0
                at += 1
            couplings[a, i], m[a] = m[a], 0.0
    return H, couplings
