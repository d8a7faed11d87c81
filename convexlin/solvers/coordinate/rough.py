"""A Gaussian Gram matrix in float32, with its rows cached. It may search but cannot certify."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexlin.arrays import threads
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
        self.narrow = d <= 64
        self.cache, self.used = np.empty((capacity, n), dtype=np.float32), 0
        self.slot = np.full(n, -1)

    def each(
        self, index: np.ndarray, columns: np.ndarray, use: Callable[[slice, np.ndarray], Any]
    ) -> Iterator[Any]:
        """``use(run, k(rows index[run], the points columns))`` for consecutive runs."""
        narrow = self.narrow
        step = max(BLOCK_ENTRIES // 4 // len(columns), 16) if narrow else 256
        right = np.ascontiguousarray(columns.T) if narrow else columns.T

        def work(start: int) -> Any:
            run = slice(start, start + step)
            left = self.points[index[run]]
            left[:, -2:] = left[:, :-3:-1].copy()
            block = left @ right
            if 4 * self.radius > 60:  # subnormal numbers are very slow
                np.maximum(block, -60, out=block)
            return use(run, np.exp(block, out=block))

        return threads.ordered(work, range(0, len(index), step))

    def keep(self, index: np.ndarray) -> None:
        """Cache as many of these rows as fit."""
        missing = index[self.slot[index] < 0][: len(self.cache) - self.used]
        end = self.used + len(missing)
        list(self.each(missing, self.points, self.cache[self.used : end].__setitem__))
        self.slot[missing], self.used = np.arange(self.used, end), end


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
        rows = self.rows
        rows.keep(used)
        cached, rest = used[rows.slot[used] >= 0], used[rows.slot[used] < 0]
        weights = np.zeros(rows.used, dtype=np.float32)
        weights[rows.slot[cached]] = single[cached]
        result = (weights @ rows.cache[: rows.used]).astype(np.float64)
        return sum(rows.each(rest, rows.points, lambda run, K: single[rest[run]] @ K), result)

    def restricted(self, index: np.ndarray, *, hold: bool) -> Gram:
        from convexlin.solvers.coordinate import loops

        assert self.rows
        block = np.empty((len(index), len(index)), dtype=np.float32)
        # With few features, computing an entry again is faster than gathering it.
        slots = np.full(len(index), -1) if self.rows.narrow else self.rows.slot[index]
        loops.gather(self.rows.cache, slots, index, block)
        rest = np.flatnonzero(slots < 0)
        columns = self.rows.points[index]
        list(self.rows.each(index[rest], columns, lambda run, K: block.__setitem__(rest[run], K)))
        np.fill_diagonal(block, 1.0)
        return RoughGram(Precomputed(), Dense(block))
