"""A Gaussian Gram matrix in float32, with its rows cached. It may search but cannot certify."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from convexlin.arrays.matrix import BLOCK_ENTRIES, Dense
from convexlin.kernels import Gaussian, Precomputed
from convexlin.kernels.gram import Gram


class _Rows:
    """Rows of K. Those asked for first are kept, for as long as there is room."""

    def __init__(self, X: np.ndarray, gamma: float, memory: float) -> None:
        n, d = X.shape
        # With two more columns, the exponent -γ‖x - z‖² is a single dot product.
        self.points = np.empty((n, d + 2), dtype=np.float32)
        centre = X[:: max(n // 1000, 1)].mean(axis=0)
        for run, piece in Dense(X).pieces():
            self.points[run, :d] = (piece.data - centre) * np.sqrt(2 * gamma)
        self.points[:, d] = -np.vecdot(self.points[:, :d], self.points[:, :d]) / 2
        self.points[:, d + 1] = 1.0
        self.radius = -float(self.points[:, d].min())
        capacity = int(min(max(memory - self.points.nbytes, 0) / (4 * n), n))
        self.cache, self.used = np.empty((capacity, n), dtype=np.float32), 0
        self.slot = np.full(n, -1)

    def compute(self, index: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
        """k(rows ``index``, the points ``columns``), written into ``out``."""
        left = self.points[index]
        left[:, -2:] = left[:, :-3:-1].copy()
        step = len(index) if left.shape[1] > 64 else max(BLOCK_ENTRIES // 4 // len(columns), 8)
        for start in range(0, len(index), max(step, 1)):
            block = np.matmul(left[start : start + step], columns.T, out=out[start : start + step])
            if 4 * self.radius > 60:  # subnormal numbers are very slow
                np.maximum(block, -60, out=block)
            np.exp(block, out=block)
        return out

    def keep(self, index: np.ndarray) -> bool:
        """Cache these rows, unless they do not all fit."""
        missing = index[self.slot[index] < 0]
        if (end := self.used + len(missing)) > len(self.cache):
            return False
        self.compute(missing, self.points, self.cache[self.used : end])
        self.slot[missing], self.used = np.arange(self.used, end), end
        return True


@dataclass(frozen=True)
class RoughGram(Gram):
    rows: _Rows | None = field(default=None, repr=False)

    @staticmethod
    def of_gram(gram: Gram, memory: float) -> RoughGram | None:
        """None if float32 cannot hold this kernel to about four digits."""
        if not isinstance(gram.kernel, Gaussian) or gram.X.is_sparse:
            return None
        rows = _Rows(gram.X.data, gram.kernel.gamma, memory)
        return RoughGram(gram.kernel, gram.X, rows=rows) if 1e-2 < rows.radius < 300 else None

    def times(self, beta: np.ndarray) -> np.ndarray:
        single, used = beta.astype(np.float32), np.flatnonzero(beta)
        if self.rows is None:
            return (self.X.data @ single).astype(np.float64)
        rows, step = self.rows, max(8 * BLOCK_ENTRIES // self.n, 1)
        rows.keep(used)
        cached = rows.slot[used] >= 0
        weights = np.zeros(rows.used, dtype=np.float32)
        weights[rows.slot[used[cached]]] = single[used[cached]]
        result = (weights @ rows.cache[: rows.used]).astype(np.float64)
        scratch = np.empty((step, self.n), dtype=np.float32)
        for start in range(0, len(rest := used[~cached]), step):
            part = rest[start : start + step]
            result += single[part] @ rows.compute(part, rows.points, scratch[: len(part)])
        return result

    def restricted(self, index: np.ndarray, *, hold: bool) -> Gram:
        assert self.rows
        block = np.empty((len(index), len(index)), dtype=np.float32)
        self.rows.compute(index, self.rows.points[index], block)
        np.fill_diagonal(block, 1.0)
        return RoughGram(Precomputed(), Dense(block))
