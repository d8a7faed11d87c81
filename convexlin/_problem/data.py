"""A data matrix M that stays where it lies: in memory, on a device, or on Dask's workers.

Every sum over its rows is a `Rows.sweep`. Arguments and results are NumPy arrays, with a row for
each of the vectors that M is applied to.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.arrays.matrix import Dense, Matrix, Sparse, as_matrix
from convexlin._base.arrays.place import HOST, Place
from convexlin._base.arrays.rows import Block, Rows, Vector

Change: TypeAlias = Callable[[Matrix], Matrix]
"""Of each entry by itself: `abs`, `squared` or `unchanged`."""

_RUN_ENTRIES = 2**18
"""A changed matrix is made in runs of rows of this size, which stay in cache."""
_LONGEST_RUN = 2048
"""Short runs also keep the bound on a long sum's rounding small."""
_CHEAP_PASS = 10**6
"""Beyond so many entries, sizes come from the norms of the rows and columns, and need no pass."""
_STANDS_OUT = 4.0
"""At most one entry in 16 is so many times the root mean square."""
_UNDERFLOW, _TINY = 1e-307, 1e-290
"""More than a square that underflows, and than any sum of those."""
_FEW_SUMS = 16
"""So many sums over all rows cost about one pass."""


def unchanged(X: Matrix) -> Matrix:
    return X


def squared(X: Matrix) -> Matrix:
    return Sparse(X.data.power(2), X.place) if X.is_sparse else Dense(X.data * X.data)


class Data:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.shape = rows, (rows.n, rows.d)
        self._run = int(np.clip(_RUN_ENTRIES // max(rows.longest_row, 1), 64, _LONGEST_RUN))
        self._most_runs = rows.longest_sum // self._run + 1
        if rows.place.is_accelerator or rows.is_sparse:  # each run would cost more than it saves
            self._run, self._most_runs = rows.longest_sum, 1

    @staticmethod
    def of(matrix: Any) -> Data:
        ones = np.ones(matrix.shape[0])
        return Data(Rows(Block(as_matrix(matrix), ones, ones)))

    @property
    def array(self) -> np.ndarray:
        """Of a matrix made by `of`."""
        return self.rows.whole.X.data

    def transposed(self) -> Data:
        return Data.of(self.array.T)

    def to(self, place: Place) -> Data:
        return self if place == self.rows.place else Data(self.rows.to(place))

    @cached_property
    def additions(self) -> int:
        """No term of a changed `transposed_times` passes through more than so many."""
        blocks = self.rows.reduce(lambda block: [1])[0]
        return min(self._run, self.rows.n) + self._most_runs + blocks

    def times(self, V: np.ndarray, change: Change | None = None) -> np.ndarray:
        """V Mᵀ."""
        W, run = self.rows.place.put(V.T), self._run

        def products(block: Block) -> list[list[Array]]:
            if change is None:
                return [[block.X.times(W)]]
            return [[change(piece).times(W) for _, piece in block.X.runs(run)]]

        return to_host(self.rows.place.xp.concat(self.rows.reduce(products)[0])).T

    def transposed_times(self, U: np.ndarray, change: Change | None = None) -> np.ndarray:
        """U M."""
        run = self._run

        def sums(block: Block, u: Array) -> list[Array]:
            if change is None:
                return [_weighted_rows(block.X, u)]
            parts = [_weighted_rows(change(piece), u[at, :]) for at, piece in block.X.runs(run)]
            return [sum(parts[1:], parts[0])]

        return to_host(self.rows.reduce(sums, self._split(U.T))[0])

    @cached_property
    def _squares(self) -> tuple[np.ndarray, np.ndarray]:
        """At least the squared norm of each column, and of each row once those are 1."""
        columns = to_host(self.rows.reduce(lambda block: [block.X.column_squares()])[0])
        columns = columns * (1 + 1e-6) + _TINY
        weights, run = self.rows.place.put(1 / columns), self._run
        parts = self.rows.reduce(lambda block: [[_row_squares(block.X, weights, run)]])[0]
        rows = to_host(self.rows.place.xp.concat(parts)) + np.sum(_UNDERFLOW / columns)
        return columns, rows * (1 + 1e-6) + _TINY

    def times_bound(self, V: np.ndarray) -> np.ndarray:
        """At least V |M|ᵀ for V ≥ 0, by the Cauchy-Schwarz inequality."""
        if self.rows.entries <= _CHEAP_PASS:
            return self.times(V, abs)
        columns, rows = self._squares
        return _lengths(V * np.sqrt(columns)) * np.sqrt(rows)

    def transposed_bound(self, U: np.ndarray) -> np.ndarray:
        """At least U |M| for U ≥ 0. The rows that stand out are read, and the others bounded."""
        if self.rows.entries <= _CHEAP_PASS or self.rows.is_sparse or not self.rows.local:
            return self.transposed_times(U, abs)
        large = (_STANDS_OUT * _lengths(U) / np.sqrt(U.shape[1]) < U).any(axis=0)
        rest = _lengths(U * ~large) * np.sqrt(self._squares[0])
        return rest + U[:, large] @ abs(self.take(np.flatnonzero(large)))

    def row_squares(self, V: np.ndarray) -> np.ndarray:
        """About V (M∘M)ᵀ. A large M∘M is taken for the matrix of rank one with its margins."""
        if self.rows.entries <= _CHEAP_PASS:
            return self.times(V, squared)
        columns, rows = self._squares
        return np.outer(V @ columns, rows / rows.sum())

    def column_squares(self, U: np.ndarray) -> np.ndarray:
        """About U (M∘M), in the same way."""
        if self.rows.entries <= _CHEAP_PASS:
            return self.transposed_times(U, squared)
        columns, rows = self._squares
        return np.outer(U @ rows / rows.sum(), np.where(columns > 2 * _TINY, columns, 0.0))

    def sparse_times(
        self, S: Any, change: Change = unchanged, columns: np.ndarray | None = None
    ) -> np.ndarray:
        """S M for a CSR array S, from the rows that it uses or by a pass, whichever is smaller."""
        used, (n, d) = np.flatnonzero(np.bincount(S.indices)), self.shape
        columns = np.arange(d) if columns is None else columns
        if S.shape[0] * n < len(used) * d and S.shape[0] <= _FEW_SUMS:
            return self.transposed_times(S.toarray(), None if change is unchanged else change)[
                :, columns
            ]
        part = self._taken(used)
        part = part if len(columns) == d else part.take(columns, axis=1)
        return S[:, used] @ change(Dense(to_host(part.dense()))).data

    def take(self, index: np.ndarray) -> np.ndarray:
        """Some rows, in increasing order."""
        return to_host(self._taken(index).dense())

    def selected(self, chosen: np.ndarray) -> Data:
        """The rows that a mask marks, on the host."""
        rows = self.rows
        return Data(Rows(rows.select(rows.split(rows.place.put(chosen, "bool")))[0].to(HOST)))

    def _taken(self, index: np.ndarray) -> Matrix:
        if self.rows.local:
            return self.rows.whole.X.take(index)
        chosen = np.bincount(index, minlength=self.shape[0]) > 0
        return self.rows.select(self.rows.split(chosen))[0].X

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Mᵀ diag(weights) M, for weights ≥ 0, from the rows that have any."""
        xp = self.rows.place.xp

        def product(block: Block, h: Array) -> list[Array]:
            used = xp.nonzero(h)[0]
            if 2 * used.shape[0] > h.shape[0]:
                return [block.X.gram(h)]
            return [block.X.take(used).gram(xp.take(h, used))]

        return to_host(self.rows.reduce(product, self._split(weights))[0])

    def _split(self, values: np.ndarray) -> Vector:
        return self.rows.split(self.rows.place.put(values))


def _lengths(V: np.ndarray) -> np.ndarray:
    """At least the norm of each row, as a column."""
    peak = V.max(axis=1, keepdims=True) + 1e-300  # squares could overflow or vanish
    return peak * np.linalg.norm(V / peak, axis=1, keepdims=True) * (1 + 1e-6)


def _row_squares(X: Matrix, weights: Array, run: int) -> Array:
    """Σⱼ Xᵢⱼ² weightsⱼ. Runs of a column-major matrix are slow to square, so it is read whole."""
    if X.place.is_host and not X.is_sparse and not X.data.flags.c_contiguous:
        return np.einsum("ij,ij,j->i", X.data, X.data, weights)
    return X.place.xp.concat([squared(piece).times(weights) for _, piece in X.runs(run)])


def _weighted_rows(X: Matrix, u: Array) -> Array:
    """uᵀX, for a matrix u."""
    return X.transposed_times(u).T if X.is_sparse else u.T @ X.data
