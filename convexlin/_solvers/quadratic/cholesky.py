"""Positive definite systems straight through LAPACK: at these sizes a wrapper costs the most."""

from __future__ import annotations

from contextlib import AbstractContextManager

import numpy as np
from scipy.linalg import lapack

from convexlin._base.arrays.linalg import positive_solver
from convexlin._base.arrays.threads import calm_blas

SINGULAR = 1e-11
"""Below this reciprocal condition number, refinement no longer recovers a solution's digits."""
_THREADED = 64, 1500
"""Between these sizes SciPy's threads gain nothing, and go on spinning while NumPy's work."""


def _calm(size: int, sides: int = 1) -> AbstractContextManager[int]:
    """Several right sides wake the threads at any size."""
    return calm_blas((sides > 1 or size > _THREADED[0]) and size < _THREADED[1])


def solve(H: np.ndarray, v: np.ndarray) -> np.ndarray:
    """H⁻¹v. A singular H gives a long step along its null space."""
    with _calm(len(H)):
        _, x, failed = lapack.dposv(H.T, v, lower=True)
    return positive_solver(H)(v) if failed else x


class Factor:
    """H + ridge I with a unit diagonal, factored. ``rcond`` is 0 if that failed."""

    def __init__(self, H: np.ndarray, ridge: float = 0.0) -> None:
        self.scale = 1 / np.sqrt(H.diagonal() + ridge)
        balanced = H * self.scale[:, None]
        balanced *= self.scale
        balanced.flat[:: len(H) + 1] = 1.0
        norm = lapack.dlange("1", balanced.T)
        with _calm(len(H)):
            self.L, failed = lapack.dpotrf(balanced.T, lower=True, clean=False, overwrite_a=True)
        self.rcond = 0.0 if failed or not norm < np.inf else lapack.dpocon(self.L, norm, "L")[0]

    def solve(self, V: np.ndarray) -> np.ndarray:
        """For each row of V."""
        with _calm(len(self.L), len(V)):
            return lapack.dpotrs(self.L, (V * self.scale).T, lower=True)[0].T * self.scale
