"""A Gaussian kernel's Gram matrix in float32, with which a solver searches and iterates.

Its rounding is not bounded, so it is no `Gram` and never part of a `Spec`, which is all that the
referee sees. A solver holds it beside the problem.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays import threads
from convexlin._base.arrays.backend import Array, read
from convexlin._base.arrays.matrix import BLOCK_ENTRIES, Dense
from convexlin.kernels.float32_loops import exponentiate, gather, scatter
from convexlin.kernels.gaussian import Gaussian
from convexlin.kernels.gram import Gram, block_rows, runs

_NEVER_CACHED, _NARROW = 32, 128
"""Up to so many features, computing an entry again beats storing it; and beats moving it."""
_FEW_ROWS = 1 / 16  # of the cache's, which cost less to pick out than all do to read
_EXPONENTS = 1e-2, 300  # for the largest γ‖x‖² in this range, float32 keeps about four digits
_SUMMED_ROWS = 256  # sums run in float32 over so many rows, and in float64 from there
_PRODUCT_ROWS = 512  # from which a matrix product runs at full speed
_STRIP, _STRIPS_AT_ONCE = 1024, 32  # its columns, and those whose products are held together
_ENTRY_ERROR = 2e-7  # about, for each unit of the exponent's terms


class Float32Block(NamedTuple):
    """A symmetric block of K, or some of its rows."""

    X: Dense

    def times(self, beta: np.ndarray) -> np.ndarray:
        (weights, unit), K = _in_range(beta), self.X.data
        parts = threads.ordered(lambda run: weights[run] @ K[run], runs(len(K), _SUMMED_ROWS))
        return unit * sum(parts, np.zeros(K.shape[1]))


class Float32Gram:
    """``points`` are the rows with two more columns, so that log K is one matrix product.

    On the host, the columns of K that are asked for first are cached, as far as ``memory`` goes.
    """

    def __init__(self, exact: Gram, points: Array, memory: float, side: int) -> None:
        self.exact, self.points, (n, d) = exact, points, exact.X.shape
        self.narrow, self._room = d <= _NARROW, min(side, n) ** 2
        capacity = int(min(max(memory / (4 * n) - (d + 2), 0), n)) if d > _NEVER_CACHED else 0
        self._cache, self._cached = np.empty((capacity, n), dtype=np.float32), 0
        self._slot = np.full(n, -1)  # where each column is in the cache
        self._spaces = [np.empty(0, dtype=np.float32)] * (1 if self.narrow else 2)
        self._last = np.zeros(0, dtype=int), np.empty((0, 0), dtype=np.float32)

    @staticmethod
    def of(gram: Gram, memory: float = 0.0, side: int = 0) -> Float32Gram | None:
        """With room for blocks of about ``side`` rows. None if float32 will not do."""
        if type(gram.kernel) is not Gaussian or gram.X.is_sparse:
            return None
        (n, d), place = gram.X.shape, gram.X.place
        xp, scale = place.xp, math.sqrt(2 * gram.kernel.gamma)
        points = place.empty((n, d + 2), "float32")
        centre = xp.mean(gram.X.data[:: max(n // 1000, 1), :], axis=0)
        for run, piece in gram.X.pieces():
            points[run, :d] = xp.astype((piece.data - centre) * scale, xp.float32)
        points[:, d] = -xp.vecdot(points[:, :d], points[:, :d]) / 2
        points[:, d + 1] = 1.0
        in_range = _EXPONENTS[0] < -read(xp.min(points[:, d]))[0] < _EXPONENTS[1]
        return Float32Gram(gram, points, memory, side) if in_range else None

    @property
    def noise(self) -> float:
        """About the norm of the matrix of errors, which are independent. On the host."""
        return _ENTRY_ERROR * (1 - float(self.points[:, -2].mean())) * math.sqrt(self.exact.n)

    def times(self, beta: Array, rows: Array = None) -> Array:
        """K β, from the columns where β is not zero. The host can keep to some ``rows``."""
        X, xp = self.exact.X, self.exact.X.place.xp
        used = xp.nonzero(beta)[0]
        if not X.place.is_host:
            right, weights = self._partners(used).T, xp.astype(xp.take(beta, used), xp.float32)
            pieces = runs(self.exact.n, block_rows(X, used.shape[0]))
            parts = [xp.exp(self.points[run, :] @ right) @ weights for run in pieces]
            return xp.astype(xp.concat(parts), xp.float64)
        rows = self.exact.every_row if rows is None else rows
        result = np.zeros(len(rows))
        if not len(rows):
            return result
        known, rest = used[self._slot[used] >= 0], used[self._slot[used] < 0]
        if len(known):
            weights, cache = np.zeros(self._cached), self._cache[: self._cached]
            weights[self._slot[known]], few = beta[known], len(rows) < _FEW_ROWS * self.exact.n
            result = Float32Block(Dense(cache.take(rows, axis=1) if few else cache)).times(weights)
            result = result if few else result[rows]
        if len(rest):
            columns, (weights, unit) = self._columns(rest), _in_range(beta[rest])
            parts = threads.each(
                lambda run: _entries(self.points[rows[run]], columns) @ weights,
                self._runs(len(rows), len(rest)),
            )
            result += unit * np.concatenate(parts, dtype=np.float64)
        return result

    def keep(self, index: np.ndarray) -> bool:
        """Cache as many of these columns as fit. True if all did."""
        missing = index[self._slot[index] < 0]
        taken = missing[: len(self._cache) - self._cached]
        end = self._cached + len(taken)
        room, parts = self._cache[self._cached : end], self._runs(len(taken), self.exact.n)
        threads.each(
            lambda run: _entries(self._partners(taken[run]), self.points.T, room[run]), parts
        )
        self._slot[taken], self._cached = np.arange(self._cached, end), end
        return len(taken) == len(missing)

    def multiplier(self, memory: float) -> Callable[[np.ndarray], np.ndarray]:
        """v ↦ K v on the host, from the strips of columns on and below the diagonal.

        Each entry serves twice while it is in cache. Strips are kept as far as ``memory`` goes.
        """
        n, strips = self.exact.n, runs(self.exact.n, _STRIP)
        sizes = np.cumsum([4 * _STRIP * (n - run.start) for run in strips])
        count = int(np.count_nonzero(sizes <= memory))

        def tiles(run: slice) -> Iterator[tuple[slice, slice]]:
            """Rows as K and as the strip counts them."""
            for part in runs(n - run.start, _STRIP):
                yield slice(run.start + part.start, run.start + part.stop), part

        def stored(run: slice) -> np.ndarray:
            columns = self._columns(self.exact.every_row[run])
            strip = np.empty((n - run.start, columns.shape[1]), dtype=np.float32)
            for rows, part in tiles(run):
                _entries(self.points[rows], columns, strip[part])
            return strip

        def product(weights: np.ndarray, run: slice, strip: Array = None) -> np.ndarray:
            result = np.zeros(n)
            columns = self._columns(self.exact.every_row[run]) if strip is None else None
            for rows, part in tiles(run):
                block = _entries(self.points[rows], columns) if strip is None else strip[part]
                result[rows] += block @ weights[run]
                if part.start:
                    result[run] += weights[rows] @ block
            return result

        kept = threads.each(stored, strips[:count])

        def times(v: np.ndarray) -> np.ndarray:
            (weights, unit), rest = _in_range(v), strips[count:]
            # BLAS's own threads take the stored strips, as the caller's work has woken them.
            result = sum(map(partial(product, weights), strips, kept), np.zeros(n))
            for batch in runs(len(rest), _STRIPS_AT_ONCE):
                result += sum(threads.each(partial(product, weights), rest[batch]))
            return unit * result

        return times

    def held(self, index: Array) -> Gram | Float32Block:
        """K[index, index] for sorted rows. A device gets it in float64.

        On the host it may overwrite an earlier block, as fresh memory is slower.
        """
        if not self.exact.X.place.is_host:
            return self.exact.held(index)
        size = len(index)
        self._spaces.reverse()
        if size**2 > len(self._spaces[0]):
            self._spaces[0] = np.empty(max(size**2, self._room), dtype=np.float32)
        block = self._spaces[0][: size**2].reshape(size, size)
        if self.narrow:
            columns, parts = self._columns(index), self._runs(size, size)
            threads.each(lambda run: _entries(self.points[index[run]], columns, block[run]), parts)
        else:
            self._from_last(index, block)
        np.fill_diagonal(block, 1.0)
        return Float32Block(Dense(block))

    def _from_last(self, index: np.ndarray, block: np.ndarray) -> None:
        """Copy what the last block has, and compute one of each other pair of entries."""
        (before, last), size = self._last, len(index)
        slots, is_known = np.searchsorted(before[:-1], index), np.isin(index, before)
        known, rest = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        parts = self._runs(len(known), size)
        threads.each(lambda run: gather(last, slots, known[run], block), parts)
        order = np.concatenate([known, rest])
        columns = self._columns(index[order])

        def complete(run: slice) -> None:
            values = _entries(self.points[index[rest[run]]], columns[:, : len(known) + run.stop])
            scatter(values, rest[run], order, block)

        threads.each(complete, self._runs(len(rest), size)[::-1])
        self._last = index, block

    def _runs(self, count: int, width: int) -> list[slice]:
        """An even number, which stay in cache if rows are narrow, and else suit BLAS."""
        length = max(BLOCK_ENTRIES // 4 // width, min(self.points.shape[1], _PRODUCT_ROWS), 8)
        parts = 2 * math.ceil(count / (2 * length)) or 1
        return runs(count, math.ceil(count / parts) or 1)

    def _partners(self, index: Array) -> Array:
        """Some points with their last two columns swapped: log k(x, z) is xᵀ partner(z)."""
        xp = self.exact.X.place.xp
        rows = xp.take(self.points, index, axis=0)
        rows[:, -2:] = xp.flip(rows[:, -2:], axis=1) + 0
        return rows

    def _columns(self, index: Array) -> Array:
        right = self._partners(index).T
        return np.ascontiguousarray(right) if self.narrow else right


def _entries(points: np.ndarray, columns: Array, out: Array = None) -> np.ndarray:
    block = np.matmul(points, columns, out=out)
    exponentiate(block.reshape(-1, copy=False))
    return block


def _in_range(v: np.ndarray) -> tuple[np.ndarray, float]:
    """v in float32, in a unit that keeps it and its products from overflow and underflow."""
    unit = float(np.abs(v).max()) / 2**40 or 1.0
    return (v / unit).astype(np.float32), unit
