"""Vectors and sparse matrices that are known to within a bound on each entry's error.

Reading a problem multiplies and adds the user's constants, which rounds. The bounds are for the
problem as it was written, so those errors are carried along (midpoint-radius arithmetic). EPS is
twice the unit roundoff, and the spare half covers the rounding of the errors themselves.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS

_SHORT_RUN = 32


@dataclass(frozen=True)
class Ball:
    """``value`` is a NumPy vector or a CSR array, and so is ``error``, or None if exact."""

    value: Any
    error: Any = None

    @property
    def radius(self) -> Any:
        if self.error is not None:
            return self.error
        shape = self.value.shape
        return sp.csr_array(shape) if sp.issparse(self.value) else np.zeros(shape)

    @cached_property
    def size(self) -> Any:
        """At least the absolute value of each entry."""
        return self._absolute if self.error is None else self._absolute + self.error

    @cached_property
    def _absolute(self) -> Any:
        M = self.value
        return _with_entries(M, abs(M.data)) if sp.issparse(M) else abs(M)

    @cached_property
    def sizes(self) -> Ball:
        return Ball(self.size)

    @cached_property
    def squares(self) -> Ball:
        return Ball(_with_entries(self.value, self.value.data**2))

    @cached_property
    def T(self) -> Ball:
        return Ball(self.value.T.tocsr(), None if self.error is None else self.error.T.tocsr())

    def transposed_times(self, u: np.ndarray) -> np.ndarray:
        return self._columns @ u

    @cached_property
    def _columns(self) -> Any:
        self.value.sum_duplicates()
        return self.value.T

    @cached_property
    def _row_rounding(self) -> np.ndarray:
        """Relative, in each row of a product. One that only picks or negates an entry has none."""
        M = self.value
        inexact = np.searchsorted(np.flatnonzero(abs(M.data) != 1), M.indptr)
        return EPS * (np.maximum(np.diff(M.indptr) - 1, 0) + (np.diff(inexact) > 0))

    @cached_property
    def _column_rounding(self) -> np.ndarray:
        M = self.value
        terms = np.bincount(M.indices, minlength=M.shape[1])
        inexact = np.bincount(M.indices[abs(M.data) != 1], minlength=M.shape[1]) > 0
        return EPS * (np.maximum(terms - 1, 0) + inexact)

    def product(self, v: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix times a vector with this error, and the error of that, row by row."""
        return _product(self.value, self._absolute, self.error, self._row_rounding, v, error)

    def transposed_product(self, v: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for its transpose, which is not formed."""
        doubt = None if self.error is None else self.error.T
        return _product(self.value.T, self._absolute.T, doubt, self._column_rounding, v, error)

    def masked(self, rows: np.ndarray, columns: np.ndarray) -> Ball:
        """The matrix with zeros in place of the other rows and columns."""
        if rows.all() and columns.all():
            return self

        def kept(M: Any) -> Any:
            keep = np.repeat(rows, np.diff(M.indptr)) & columns[M.indices]
            starts = np.cumulative_sum(keep, dtype=M.indptr.dtype, include_initial=True)[M.indptr]
            return sp.csr_array((M.data[keep], M.indices[keep], starts), M.shape)

        return Ball(kept(self.value), None if self.error is None else kept(self.error))

    def __getitem__(self, key: Any) -> Ball:
        return Ball(self.value[key], None if self.error is None else self.error[key])

    def __neg__(self) -> Ball:
        return Ball(-self.value, self.error)

    def __add__(self, other: Ball) -> Ball:
        a, b = self.value, other.value
        total = a + b
        if sp.issparse(a) and total.nnz == a.nnz + b.nnz:  # no two entries met
            rounding = None
        elif sp.issparse(a):
            both = abs(a).minimum(abs(b))
            rounding = both.minimum(EPS * abs(total)) if both.nnz else None
        else:  # a sum is off by no more than its smaller term
            rounding = np.minimum(np.minimum(abs(a), abs(b)), EPS * abs(total))
            rounding = rounding if rounding.any() else None
        return Ball(total, _sum(self.error, other.error, rounding))

    def __matmul__(self, other: Ball) -> Ball:
        """A sparse matrix times a vector or another such matrix."""
        a, b = self.value, other.value
        if not sp.issparse(b) and other.error is None and not b.any():
            return Ball(np.zeros((a.shape[0], *b.shape[1:])))
        if sp.issparse(b) and other.error is None and _is_identity(b):
            (product := a.copy()).eliminate_zeros()
            return Ball(product, self.error)
        terms = int(np.diff(a.indptr).max(initial=0))
        if terms > 1 and sp.issparse(b):
            terms = min(terms, int(np.bincount(b.indices).max(initial=0)))
        exact_products = _only_signs(a) or _only_signs(b)
        roundings, errors = terms - exact_products, []
        if roundings > 0:
            errors.append(roundings * EPS * (abs(a) @ abs(b)))
        if other.error is not None:
            errors.append(abs(a) @ other.error)
        if self.error is not None:
            errors.append(self.error @ other.size)
        return Ball(a @ b, _sum(*errors))


def stacked(balls: Sequence[Ball]) -> Ball:
    """Vectors, end to end."""
    exact = all(ball.error is None for ball in balls)
    error = None if exact else np.concatenate([ball.radius for ball in balls])
    return Ball(np.concatenate([np.zeros(0), *(ball.value for ball in balls)]), error)


def assembled(pieces: Sequence[tuple[int, int, Ball]], shape: tuple[int, int]) -> Ball:
    """A matrix from pieces, each with its first row and column. They share all their rows or none,
    and do not overlap."""

    def matrix(parts: list[tuple[int, int, Any]]) -> sp.csr_array:
        kind = sp.get_index_dtype(maxval=max(*shape, sum(M.nnz for _, _, M in parts)))
        lengths = np.zeros(shape[0] + 1, dtype=kind)
        bands: dict[int, Any] = {}
        for i, j, M in parts:
            if M.nnz:
                columns = np.add(M.indices, j, dtype=kind, casting="unsafe")
                moved = sp.csr_array((M.data, columns, M.indptr), (M.shape[0], shape[1]))
                bands.setdefault(i, []).append(moved)
        stack = [(i, _side_by_side(bands[i])) for i in sorted(bands)]
        for i, M in stack:
            lengths[i + 1 : i + 1 + M.shape[0]] = np.diff(M.indptr)
        values = np.concatenate([np.zeros(0), *(M.data for _, M in stack)])
        columns = np.concatenate([lengths[:0], *(M.indices for _, M in stack)], dtype=kind)
        whole = sp.csr_array((values, columns, np.cumsum(lengths, dtype=kind)), shape)
        whole.sum_duplicates()
        return whole

    errors = [(i, j, ball.error) for i, j, ball in pieces if ball.error is not None]
    values = matrix([(i, j, ball.value) for i, j, ball in pieces])
    values.eliminate_zeros()
    return Ball(values, matrix(errors) if errors else None)


def diagonal(entries: Ball) -> Ball:
    def matrix(values: np.ndarray) -> sp.csr_array:
        index = np.arange(len(values) + 1, dtype=sp.get_index_dtype(maxval=len(values) + 1))
        return sp.csr_array((values, index[:-1].copy(), index), (len(values), len(values)))

    return Ball(matrix(entries.value), None if entries.error is None else matrix(entries.error))


def rounded(values: np.ndarray, roundings: int = 1) -> Ball:
    """The result of a division, a square root or a logarithm of exact numbers."""
    return Ball(values, roundings * EPS * abs(values))


def summed(values: np.ndarray) -> tuple[float, float]:
    """The sum, and a bound on its error. Many terms are first added in short runs."""
    if len(values) <= _SHORT_RUN**2:
        total = math.fsum(values)
        return total, EPS * abs(total)
    runs = np.add.reduceat(values, np.arange(0, len(values), _SHORT_RUN))
    return math.fsum(runs), _SHORT_RUN * EPS * float(np.sum(abs(values)))


def _product(
    M: Any, absolute: Any, doubt: Any, rounding: np.ndarray, v: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    bound = (rounding * (absolute @ abs(v)).T).T
    if error.any():
        bound += absolute @ error
    if doubt is not None:
        bound += doubt @ (abs(v) + error)
    bound *= 1 + 1e-9
    return M @ v, bound


def _with_entries(M: Any, entries: np.ndarray) -> sp.csr_array:
    """The indices are copied, since SciPy sorts them in place when it sees fit."""
    return sp.csr_array((entries, M.indices.copy(), M.indptr.copy()), M.shape)


def _side_by_side(matrices: list[Any]) -> Any:
    """The sum, in halves, so that very many matrices take no quadratic time."""
    if (half := len(matrices) // 2) == 0:
        return matrices[0]
    return _side_by_side(matrices[:half]) + _side_by_side(matrices[half:])


def _is_identity(M: Any) -> bool:
    n = M.shape[0]
    if not M.nnz == M.shape[1] == n or not (M.data == 1).all():
        return False
    counted = np.arange(n + 1, dtype=M.indptr.dtype)
    return np.array_equal(M.indptr, counted) and np.array_equal(M.indices, counted[:-1])


def _only_signs(x: Any) -> bool:
    entries = x.data if sp.issparse(x) else x
    return bool(((entries == 0) | (abs(entries) == 1)).all())


def _sum(*errors: Any) -> Any:
    known = [error for error in errors if error is not None]
    return sum(known[1:], known[0]) if known else None
