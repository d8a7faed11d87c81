"""Ridge regression's leave-one-out residuals for every alpha, from one eigendecomposition.

With A = √s (X - mean) and t = √s (y - centre), they are rᵢ / (1 - Hᵢᵢ) for the residuals r and the
hat matrix H of the fit to all rows (Rifkin and Lippert, Notes on Regularized Least Squares, 2007).
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.linalg import triangle
from convexlin.estimators.inputs import dense

_WELL_CONDITIONED = 1e-7
"""Where alpha and the least eigenvalue are below this share of the greatest, A is not squared."""
_BLOCK = 2**20  # entries of A that are dense at once


def residuals(
    X: Any, Y: np.ndarray, weights: np.ndarray, alphas: np.ndarray, intercept: bool
) -> np.ndarray:
    """Times √s, shaped (rows, targets, alphas). ``Y`` has a column for each target."""
    share, root = weights * (intercept / weights.sum()), np.sqrt(weights)[:, None]
    mean, T = share @ X, root * (Y - share @ Y)
    if not sp.issparse(X):
        X, mean = X - mean, 0 * mean
    solve = _wide if X.shape[1] >= X.shape[0] - 1 else _tall
    return solve(X, mean, root, share, T, alphas)


def _tall(
    X: Any, mean: np.ndarray, root: np.ndarray, share: np.ndarray, T: np.ndarray, alphas: np.ndarray
) -> np.ndarray:
    length = max(_BLOCK // X.shape[1], X.shape[1])
    runs = [slice(start, start + length) for start in range(0, len(T), length)]
    scaled = sp.diags_array(root[:, 0]) @ X if sp.issparse(X) else root * X
    values, Q = np.linalg.eigh(dense(scaled.T @ scaled) - (root**2).sum() * np.outer(mean, mean))
    if values[0] + alphas.min() < _WELL_CONDITIONED * values[-1]:
        R = np.zeros((0, len(mean)))
        for run in runs:
            R = triangle(np.vstack([R, root[run] * (dense(X[run]) - mean)]))
        _, singular, Qt = np.linalg.svd(R)
        values, Q = singular**2, Qt.T
    inverse, projected = 1 / (values[:, None] + alphas), Q.T @ (scaled.T @ T)
    found = np.empty((*T.shape, len(alphas)))
    for run in runs:
        B = scaled[run] @ Q - root[run] * (mean @ Q)
        fitted = B @ (projected[:, :, None] * inverse[:, None]).reshape(len(Q), -1)
        left = 1 - share[run, None] - B**2 @ inverse
        found[run] = (T[run, :, None] - fitted.reshape(len(B), T.shape[1], -1)) / left[:, None]
    return found


def _wide(
    X: Any, mean: np.ndarray, root: np.ndarray, share: np.ndarray, T: np.ndarray, alphas: np.ndarray
) -> np.ndarray:
    """1 - Hᵢᵢ would cancel here. The ratio is also (M t)ᵢ / Mᵢᵢ, with M = (AAᵀ + alpha I)⁻¹."""
    along = X @ mean
    K = root * (dense(X @ X.T) - along - along[:, None] + mean @ mean) * root.T
    # The intercept's direction has no penalty, and so no part in M. It is made the last.
    constant = np.sqrt(share)
    values, U = np.linalg.eigh(K + (2 * np.trace(K) or 1.0) * np.outer(constant, constant))
    kept = slice(-1 if share.any() else None)
    inverse, U = 1 / (np.maximum(values[kept, None], 0.0) + alphas), U[:, kept]
    pulled = U @ ((U.T @ T)[:, :, None] * inverse[:, None]).reshape(len(inverse), -1)
    return pulled.reshape(*T.shape, -1) / (U**2 @ inverse)[:, None]
