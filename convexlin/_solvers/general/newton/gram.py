"""AᵀDA for a sparse D, with the products of the dense blocks taken from the rows that count."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from convexlin._problem.data import Data
from convexlin._problem.functions.base import Numbers
from convexlin._problem.operators import Operator

_NOTHING = np.zeros(0), np.zeros(0)


class _Product(NamedTuple):
    """One product with data. ``argument`` makes its factor of the border's ``variables``."""

    matrix: Data
    rows: slice
    argument: Any
    variables: Numbers


class BorderGram:
    """Every variable that a dense block reaches, on a row with D ≠ 0, must be in the border."""

    def __init__(self, A: Operator, border: Numbers) -> None:
        self.A, self.border, self._products = A, border, list[_Product]()
        inner, n = A.inner.value[:, border], A.shape[1]
        for (matrix, copies), source, target in A.spans():
            height, width = matrix.shape
            for k in range(copies):
                argument = inner[source.start + k * width : source.start + (k + 1) * width]
                variables, start = np.unique(argument.indices), target.start - n + k * height
                self._products.append(
                    _Product(
                        matrix, slice(start, start + height), argument[:, variables], variables
                    )
                )
        heights = [product.matrix.shape[0] for product in self._products]
        self._product_of = np.repeat(np.arange(len(heights)), heights)
        self._kept: dict[Any, tuple[Any, Numbers]] = {}
        """Products that are used again while their weights stay the same, as a square's do."""

    @cached_property
    def _transposed(self) -> Any:
        return self.A.outer.value.T.tocsr()

    def holds(self, rows: slice) -> bool:
        """Whether these rows have the border's variables alone."""
        reached = self.A.rows(rows).column_squares(np.ones(rows.stop - rows.start)) > 0
        return bool(reached.sum() == reached[self.border].sum())

    def parts(
        self, D: Any, formed: list[Any], squares: list[tuple[slice, Numbers]]
    ) -> tuple[Numbers, Numbers, Any]:
        """The border's block, the border's columns, and the sparse matrix that is right elsewhere.

        More of D may be ``formed`` already, between A's outer part and its transpose. ``squares``
        are dense blocks of D, on rows that it `holds`.
        """
        n, outer, border = self.A.shape[1], self.A.outer.value, self.border
        normal = sum(formed, self._transposed @ (D @ outer))
        sparse = normal[:n, :n] if self._products else normal
        edge = np.zeros((n, len(border)))
        grams = np.zeros((len(border), len(border)))
        for index, product in enumerate(self._products):
            part = normal[n + product.rows.start : n + product.rows.stop]
            if (across := part[:, :n]).nnz:
                reached = np.flatnonzero(np.bincount(across.indices))
                sums = product.matrix.sparse_times(across.T.tocsr()[reached])
                edge[np.ix_(reached, product.variables)] += sums @ product.argument
            columns = part.indices[part.indices >= n] - n
            for other in np.flatnonzero(np.bincount(self._product_of[columns])).tolist():
                if other >= index:
                    self._add(grams, index, other, part)
        corner = grams + edge[border].T
        if border.size:
            edge += sparse[:, border].toarray()
        corner += edge[border]
        for rows, matrix in squares:
            corner += self._square(rows, matrix)
        return corner, edge, sparse

    def _add(self, grams: Numbers, index: int, other: int, part: Any) -> None:
        first, second, n = self._products[index], self._products[other], self.A.shape[1]
        middle = part[:, n + second.rows.start : n + second.rows.stop]
        weights = middle.diagonal()
        is_diagonal = np.count_nonzero(weights) == middle.count_nonzero()
        if index == other and is_diagonal:
            if not np.array_equal(weights, self._kept.get(index, _NOTHING)[0]):
                self._kept[index] = weights, first.matrix.gram(np.maximum(weights, 0.0))
            gram = self._kept[index][1]
        elif first.matrix is second.matrix and is_diagonal:
            plus, minus = (first.matrix.gram(np.maximum(h, 0.0)) for h in (weights, -weights))
            gram = plus - minus
        else:
            used = np.flatnonzero(np.diff(middle.indptr))
            gram = first.matrix.take(used).T @ second.matrix.sparse_times(middle[used])
        block = (first.argument.T @ gram) @ second.argument
        grams[np.ix_(first.variables, second.variables)] += block
        if index != other:
            grams[np.ix_(second.variables, first.variables)] += block.T

    def _square(self, rows: slice, matrix: Numbers) -> Numbers:
        key, mark = (rows.start, rows.stop), matrix.diagonal()
        if not np.array_equal(mark, self._kept.get(key, _NOTHING)[0]):
            part = self.A.rows(rows)
            through_blocks = part.outer.value[:, self.A.shape[1] :].nnz
            T = (
                part.dense_columns(self.border)
                if through_blocks
                else part.outer.value[:, self.border]
            )
            self._kept[key] = mark.copy(), T.T @ (T.T @ matrix).T
        return self._kept[key][1]
