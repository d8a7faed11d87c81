"""A smooth loss of the scores Z = x A, where A has a column per row of data and x a row per score.

Each class gives the loss and its slopes at Z, and keeps what it needs to give the curvature there.
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.batch import Batch

_FLAT = 1e-9
"""The curvature given to straight pieces, so that a step exists even if all rows are on them."""
_FAR = 45.0
"""A probability below exp(-45) is held there, since subnormal numbers are slow in float32."""


class OneScore:
    def __init__(self, batch: Batch, y: np.ndarray) -> None:
        self.loss, self.c, self.y = batch.loss, batch.c, y

    def at(self, Z: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope, curvature = self.loss.expansion(Z[0], self.y)
        if self.loss.attains_minimum:
            curvature = curvature + _FLAT
        self.diagonal = (self.c * curvature)[None]
        return float(self.c @ value), (self.c * slope)[None]

    def curved(self, dZ: np.ndarray) -> np.ndarray:
        """How the slopes change along dZ."""
        return self.diagonal * dZ

    def hessian(self, A: np.ndarray, index: np.ndarray | None) -> np.ndarray:
        """On the entries ``index`` of x, or on all."""
        B = (A if index is None else A[index]) * np.sqrt(self.diagonal).astype(A.dtype)
        return (B @ B.T).astype(np.float64, copy=False)


class Softmax:
    def __init__(self, batch: Batch, y: np.ndarray) -> None:
        self.c, self.own = batch.c, y * len(y) + np.arange(len(y))

    def at(self, Z: np.ndarray) -> tuple[float, np.ndarray]:
        """The row's own class is kept apart, since 1 - p would lose a confident row's digits."""
        top = Z.max(axis=0)
        P = np.exp(np.maximum(Z - top, -_FAR))
        behind, mine = top - Z.take(self.own), P.take(self.own)
        P.put(self.own, 0.0)
        others = P.sum(axis=0)
        share = 1 / (others + mine)
        P *= share
        slopes = P * self.c
        slopes.put(self.own, -self.c * others * share)
        P.put(self.own, mine * share)
        self.P, self.weighted = P, P * self.c
        self._rounded: tuple[np.ndarray, np.ndarray] | None = None
        return float(self.c @ (behind + np.log1p(others + (mine - 1)))), slopes

    @property
    def diagonal(self) -> np.ndarray:
        return self.weighted * np.abs(1 - self.P)

    def curved(self, dZ: np.ndarray) -> np.ndarray:
        if self._rounded is None or self._rounded[0].dtype != dZ.dtype:
            self._rounded = self.P.astype(dZ.dtype), self.weighted.astype(dZ.dtype)
        P, weighted = self._rounded
        return weighted * (dZ - np.einsum("ij,ij->j", P, dZ))

    def hessian(self, A: np.ndarray, index: np.ndarray | None) -> np.ndarray:
        k, size = len(self.P), len(A)
        scores, columns = np.divmod(np.arange(k * size) if index is None else index, size)
        rows = A[columns]
        B = rows * (self.P * np.sqrt(self.c)).astype(A.dtype)[scores]
        H = -(B @ B.T).astype(np.float64, copy=False)
        rows *= np.sqrt(self.diagonal).astype(A.dtype)[scores]
        edges = np.searchsorted(scores, np.arange(k + 1)).tolist()
        for run in map(slice, edges, edges[1:]):
            H[run, run] = rows[run] @ rows[run].T
        return H


Smooth = OneScore | Softmax
