"""A linear map that is never made dense:  A x = outer [x; M₁ (inner x)₁; M₂ (inner x)₂; ...].

``outer`` and ``inner`` are sparse: selections, differences, weights and sums. Each M is one of the
user's data matrices, held as it was given. With a matrix variable, it acts on several copies.

The products with A take one vector, or several as the columns of a matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.place import Place
from convexlin._problem.ball import Ball
from convexlin._problem.data import Change, Data, unchanged

_Product = Callable[[Data, np.ndarray], np.ndarray]
_LEAST_GROUP = 30
"""Smaller groups of rows, on average, cost more to handle than they save."""


class Copies(NamedTuple):
    """``matrix`` applied to ``copies`` vectors that lie end to end."""

    matrix: Data
    copies: int = 1


@dataclass(frozen=True, eq=False)
class Operator:
    outer: Ball
    inner: Ball
    blocks: tuple[Copies, ...] = ()

    @staticmethod
    def of_matrix(matrix: Any) -> Operator:
        m, n = matrix.shape
        if sp.issparse(matrix):
            return Operator(Ball(sp.csr_array(matrix)), Ball(sp.csr_array((0, n))))
        outer, inner = sp.eye_array(m, n + m, k=n, format="csr"), sp.eye_array(n, format="csr")
        return Operator(Ball(outer), Ball(inner), (Copies(Data.of(matrix)),))

    @property
    def shape(self) -> tuple[int, int]:
        return self.outer.value.shape[0], self.inner.value.shape[1]

    @property
    def entries(self) -> int:
        """The multiplications in one product."""
        data = sum(M.rows.entries * copies for M, copies in self.blocks)
        return int(self.outer.value.nnz + self.inner.value.nnz + data)

    def spans(self) -> Iterator[tuple[Copies, slice, slice]]:
        """Each dense block, with its rows of ``inner`` and its columns of ``outer``."""
        source, target = 0, self.shape[1]
        for block in self.blocks:
            rows, columns = (block.copies * side for side in block.matrix.shape)
            yield block, slice(source, source + columns), slice(target, target + rows)
            source, target = source + columns, target + rows

    def to(self, place: Place) -> Operator:
        """With its data on a device. A matrix that is used twice is sent once."""
        moved = {M: M.to(place) for M in {block.matrix for block in self.blocks}}
        return replace(self, blocks=tuple(Copies(moved[M], copies) for M, copies in self.blocks))

    def transposed(self) -> Operator:
        """For data that is in this process."""
        n, outer = self.shape[1], self.outer.value
        blocks = tuple(Copies(M.transposed(), copies) for M, copies in self.blocks)
        left = sp.hstack([outer[:, :n].T, self.inner.value.T], "csr")
        return Operator(Ball(left), Ball(outer[:, n:].T.tocsr()), blocks)

    def rows(self, index: Any) -> Operator:
        return replace(self, outer=self.outer[index])

    def alike_rows(self) -> list[np.ndarray]:
        """Groups of rows that use the same copies of the data, as a softmax's do for each pair of
        classes."""
        marks, rng = np.zeros(self.outer.value.shape[1], dtype=int), np.random.default_rng(0)
        for (M, copies), _, target in self.spans():
            marks[target] = np.repeat(rng.integers(2**31, size=copies), M.shape[0])
        keys = self.outer.value.astype(bool) @ marks
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order])) + 1
        return np.split(order, starts) if _LEAST_GROUP * len(starts) < len(keys) else [order]

    def held_variables(self) -> np.ndarray:
        """Whether each variable may occur in a row. The others' columns are exactly zero."""
        reached = self._reached_columns()
        held, arguments = reached[: self.shape[1]], np.zeros(self.inner.value.shape[0], dtype=bool)
        for (M, copies), source, target in self.spans():
            used = reached[target].reshape(copies, -1).any(axis=1)
            arguments[source] = np.repeat(used, M.shape[1])
        held[self.inner.size[arguments].indices] = True
        return held

    def _reached_columns(self) -> np.ndarray:
        return np.bincount(self.outer.size.indices, minlength=self.outer.value.shape[1]) > 0

    def rows_alone(self, index: Any) -> Operator:
        """Those rows, whose products make no pass over data unless they hold some."""
        A, n = self.rows(index), self.shape[1]
        if A.outer.size.indices.max(initial=0) >= n:
            return A
        return Operator(A.outer[:, :n], A.inner[:0])

    def on_used_data(self) -> Operator:
        """The same map, whose blocks have only the rows of data that it uses, on the host."""
        reached = self._reached_columns()
        reached[: self.shape[1]], blocks = True, []
        for (data, copies), _, target in self.spans():
            used = reached[target].reshape(copies, -1).sum(axis=0) > 0
            used[0] = True  # a block may not be empty
            reached[target] = np.tile(used, copies)
            blocks.append(Copies(data if used.all() else data.selected(used), copies))
        return Operator(self.outer[:, np.flatnonzero(reached)], self.inner, tuple(blocks))

    def _extended(self, x: np.ndarray, arguments: np.ndarray, product: _Product) -> np.ndarray:
        """x, and after it each block's ``product`` with its arguments."""
        parts = [x]
        for (M, _), source, _ in self.spans():
            vectors = arguments[source].T.reshape(-1, M.shape[1])
            parts.append(product(M, vectors).reshape(*x.shape[1:], -1).T)
        return np.concatenate(parts) if self.blocks else x

    def _pulled(self, v: np.ndarray, product: _Product) -> np.ndarray:
        """Each block's ``product`` with its share of v, which has one entry for each column of
        ``outer``. The results lie end to end, as the rows of ``inner`` do."""
        parts = [v[:0]]
        for (M, _), _, target in self.spans():
            U = v[target].T.reshape(-1, M.shape[0])
            sums = product(M, U) if U.any() else np.zeros((len(U), M.shape[1]))
            parts.append(sums.reshape(*v.shape[1:], -1).T)
        return np.concatenate(parts)

    def _gathered(self, v: np.ndarray, inner: Ball, product: _Product) -> np.ndarray:
        if not self.blocks:
            return v
        return v[: self.shape[1]] + inner.transposed_times(self._pulled(v, product))

    def times(self, x: np.ndarray) -> np.ndarray:
        return self.outer.value @ self._extended(x, self.inner.value @ x, _times)

    def transposed_times(self, u: np.ndarray) -> np.ndarray:
        return self._gathered(self.outer.transposed_times(u), self.inner, Data.transposed_times)

    def magnitude(self, x: np.ndarray) -> np.ndarray:
        """The size of the terms of A x, for x ≥ 0: |A| x, but for entries that have cancelled."""
        return self.outer.size @ self._extended(x, self.inner.size @ x, _absolute_times)

    def transposed_magnitude(self, u: np.ndarray) -> np.ndarray:
        """At least |A|ᵀu, for u ≥ 0."""
        v = self.outer.sizes.transposed_times(u)
        return self._gathered(v, self.inner.sizes, Data.transposed_bound)

    def row_squares(self, weights: np.ndarray) -> np.ndarray:
        """About Σⱼ Aᵢⱼ² weightsⱼ."""
        arguments = self.inner.squares.value @ weights
        return self.outer.squares.value @ self._extended(weights, arguments, Data.row_squares)

    def column_squares(self, weights: np.ndarray) -> np.ndarray:
        """About Σᵢ Aᵢⱼ² weightsᵢ."""
        v = self.outer.squares.transposed_times(weights)
        return self._gathered(v, self.inner.squares, Data.column_squares)

    def times_with_error(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A x for the exact A, and a bound on each entry's error."""
        arguments = self.inner @ Ball(x)
        doubt = arguments.radius.copy()
        for (M, _), source, _ in self.spans():
            doubt[source] += M.shape[1] * EPS * abs(arguments.value[source])
        extended = self._extended(x, arguments.value, _times)
        error = self._extended(np.zeros(x.shape), doubt, Data.times_bound)
        return self.outer.product(extended, error)

    def transposed_times_with_error(self, u: Ball) -> Ball:
        """Aᵀu for the exact A. Long sums are taken in runs, which keeps their bounds small."""
        (v, error), n = self.outer.transposed_product(u.value, u.radius), self.shape[1]
        for (M, _), _, target in self.spans():
            error[target] += M.additions * EPS * abs(v[target])
        values = self._pulled(v, lambda M, U: M.transposed_times(U, unchanged))
        errors = self._pulled(error, Data.transposed_bound)
        return Ball(v[:n], error[:n]) + self.inner.T @ Ball(values, errors)

    def dense_rows(self) -> np.ndarray:
        """The whole operator as an array, for one with few rows."""
        return self.dense_columns(np.arange(self.shape[1]))

    def dense_columns(self, columns: np.ndarray) -> np.ndarray:
        """Some columns as an array. Take few `rows` first if the operator is large."""
        return _formed(self, self.outer.value, self.inner.value, columns, unchanged)

    def dense_error(self, columns: np.ndarray) -> np.ndarray:
        """A bound on the error of `dense_columns`."""
        outer, inner, n = self.outer, self.inner, self.shape[1]
        terms = np.diff(outer.value.indptr).max(initial=0)
        terms += np.bincount(inner.value.indices).max(initial=0) + 1
        rounding = terms * EPS * abs(outer.value)
        error = _formed(self, outer.radius + rounding, inner.size, columns, abs)
        if inner.error is not None:
            error += _formed(self, outer.size, inner.error, columns, abs)
            error -= outer.size[:, :n][:, columns].toarray() * (1 - 2 * EPS)
        return error


def _formed(A: Operator, outer: Any, inner: Any, columns: np.ndarray, change: Change) -> np.ndarray:
    result, inner = outer[:, columns].toarray(), inner[:, columns]
    for (M, copies), source, target in A.spans():
        (height, width), part = M.shape, outer[:, target].tocsc()
        for copy in range(copies):
            left = part[:, copy * height : (copy + 1) * height]
            right = inner[source.start + copy * width : source.start + (copy + 1) * width]
            if left.nnz and right.nnz:
                rows, reached = (np.flatnonzero(np.bincount(S.indices)) for S in (left, right))
                used = np.flatnonzero(np.diff(right.indptr))
                product = M.sparse_times(left.tocsr()[rows], change, used)
                result[np.ix_(rows, reached)] += product @ right[used][:, reached]
    return result


def _times(M: Data, V: np.ndarray) -> np.ndarray:
    return M.times(V) if V.any() else np.zeros((len(V), M.shape[0]))


def _absolute_times(M: Data, V: np.ndarray) -> np.ndarray:
    return M.times(V, abs)
