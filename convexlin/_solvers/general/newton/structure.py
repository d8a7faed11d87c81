"""Which rows and variables of AᵀDA are dense, so that the rest has a sparse factor.

- Variables that a tall data matrix holds, or that very many rows share, form a dense *border*.
  The others have a diagonal, banded or sparse block, and are eliminated first.
- A few *long* rows, such as those of a wide data matrix, are added by Woodbury's identity.
- So are all the rows that join variables, if they are far fewer than those, as the row and column
  sums of a matrix variable are. Very many may be, if most are *disjoint*: they share no variable.
- A sparse matrix whose factor would fill is treated as a dense one, by rows or by columns.
- Rows that fit in no such way are *approximated* by their share of the diagonal.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.newton.factors import BandedRows, fills
from convexlin._solvers.limits import SolverLimits

FEW_VARIABLES = 300
"""Up to here, the whole matrix is the border."""
_LONG, _SHORT = 100, 8
"""A row or a column with more entries than the first would fill a sparse factor. A row with no more
than the second is always worth keeping in it."""
MOST_SPARSE_WORK, _MOST_DENSE_WORK = 1e9, 5e10
"""Multiplications for one matrix, beyond which conjugate gradients are cheaper."""
_MOST_FILLED, _SPARSE = 3000, 0.05
"""The side of the dense matrix that a sparse one may become, and the share that is sparse."""
_VARIABLES_PER_ROW = 4
"""From here, rows are far fewer than variables."""
_SPARSE_PRODUCT, _DENSE_PRODUCT, _DENSE_ENTRY = 50.0, 1 / 30, 10.0
"""The times of a multiplication in SciPy's sparse products and in BLAS, and of forming an entry of
a dense matrix. The unit is that of a multiplication in a compiled loop."""


class Structure:
    """``border`` marks variables, and ``long``, ``disjoint`` and ``approximated`` mark rows.

    The variables ``given`` are in the border whatever their rows are. The disjoint rows are long.
    There are none unless D is diagonal, and so is the matrix of the rows that are not long.
    """

    def __init__(self, problem: Problem, limits: SolverLimits, given: Numbers) -> None:
        self._A, self._outer, self._n = problem.A, problem.A.outer.value, problem.n
        self._side, self._most_entries = min(limits.square(0.1), 5000), limits.memory / 32
        self.border = np.zeros(problem.n, dtype=bool)
        self.border[given] = True
        self.long, self.disjoint, self.approximated = np.zeros((3, problem.A.shape[0]), dtype=bool)
        self._place_data_matrices()
        self._place_dense_hessians(problem)
        if problem.n <= FEW_VARIABLES:
            self.border[:] = True
        self._place_long_rows()
        self._place_shared_variables()
        self._inside = self._outer[:, np.flatnonzero(~self.border)]
        if not self._place_few_couplings(problem):
            self._place_fill()
        self.long &= ~self.approximated

    @property
    def ordinary(self) -> Numbers:
        """The rows whose products are formed, in the border or in the sparse block."""
        return ~(self.long | self.approximated)

    def has_room(self, count: int | np.integer) -> bool:
        """Whether so many dense rows can be added by Woodbury's identity."""
        fits = count <= min(self._side, self._most_entries / self._n)
        return bool(fits and count * count * self._n <= _MOST_DENSE_WORK)

    def takes_low_rank(self, count: int | np.integer) -> bool:
        """The same for a Hessian's factors. A dense matrix takes as many as fit in memory."""
        if self.border.all():
            return bool(count * self._n <= self._most_entries)
        return bool(count <= self._n / 2) and self.has_room(count)

    def are_sparse(self, rows: Numbers) -> bool:
        """Whether these rows hold no product with data, and are not worth making dense."""
        part, n = self._outer[rows], self._n
        return bool(0 < part.nnz <= _SPARSE * part.shape[0] * n and part.indices.max() < n)

    def _has_sparse_room(self, rows: Numbers) -> bool:
        """Whether these rows can be added by Woodbury's identity without being made dense."""
        return int(rows.sum()) <= min(self._side, _MOST_FILLED) and self.are_sparse(rows)

    def _border_takes(self, variables: Numbers) -> bool:
        added = np.count_nonzero(~self.border[variables])
        return bool(np.count_nonzero(self.border) + added <= self._side)

    def _place_data_matrices(self) -> None:
        """A tall one by its columns, and a wide one by its rows."""
        for _, source, target in self._A.spans():
            variables = np.unique(self._A.inner.value[source].indices)
            rows = np.diff(self._outer[:, target].indptr) > 0
            is_tall = len(variables) <= max(1.5 * rows.sum(), FEW_VARIABLES)
            rows_fit = self.has_room(np.count_nonzero(self.long | rows))
            if self._border_takes(variables) and (is_tall or not rows_fit):
                self.border[variables] = True
            elif rows_fit:
                self.long |= rows
            else:
                self.approximated |= rows

    def _place_dense_hessians(self, problem: Problem) -> None:
        for function, rows, _ in problem.terms:
            if function.dense:
                squares = self._A.rows(rows).column_squares(np.ones(function.width))
                if self._border_takes(variables := np.flatnonzero(squares)):
                    self.border[variables] = True

    def _place_long_rows(self) -> None:
        """With few variables, only a row that sums many products with data is costly to form."""
        counted = self._outer[:, self._n :] if self._n <= FEW_VARIABLES else self._outer
        lengths = np.diff(counted.indptr) * self.ordinary
        long = self.long | (lengths > _LONG)
        if self.has_room(np.count_nonzero(long)) or self._has_sparse_room(long):
            self.long = long
        elif np.sum(lengths.astype(float) ** 2) > MOST_SPARSE_WORK:
            self.approximated |= lengths > _SHORT

    def _place_shared_variables(self) -> None:
        uses = np.bincount(self._outer[self.ordinary][:, : self._n].indices, minlength=self._n)
        border = self.border | (uses > _LONG)
        if np.count_nonzero(border) <= min(self._side, self._most_entries / self._n):
            self.border = border

    def _place_few_couplings(self, problem: Problem) -> bool:
        """Make long every row that joins variables outside the border, if that is quicker."""
        grouped = np.zeros(len(self.long), dtype=bool)
        for function, rows, _ in problem.terms:
            grouped[rows] = function.width > 1  # a long row would lose part of its Hessian
        lengths = np.diff(self._inside.indptr)
        moved = (lengths > 1) & ~self.long & ~grouped
        long = self.long | moved
        count = int(np.count_nonzero(long))
        few = _VARIABLES_PER_ROW * count <= self._inside.shape[1]
        if not (few and self.are_sparse(long)) or (self.approximated & ~moved).any():
            return False
        if (grouped & ~long & (lengths > 1)).any():
            return False
        disjoint = np.zeros_like(long)
        if not (grouped.any() or self.border.any()):
            disjoint[long] = _disjoint(self._outer[long])
        side = count - int(np.count_nonzero(disjoint))
        if side > min(self._side, _MOST_FILLED) or side * count > self._most_entries:
            return False
        time = side * count * (_DENSE_PRODUCT * side + _DENSE_ENTRY)
        time += _SPARSE_PRODUCT * lengths[moved].sum()
        if (grouped & ~long).any():  # a group's Hessian joins variables too: a solve for each row
            time += _DENSE_ENTRY * self._n * np.count_nonzero(moved)
        if moved.any() and time > self._time_to_factor(lengths[moved]):
            return False
        self.long, self.disjoint, self.approximated = long, disjoint, np.zeros_like(long)
        return True

    def _time_to_factor(self, lengths: Numbers) -> float:
        """For a sparse block with rows of these lengths, with a solve for each long row."""
        banded = not self.border.any() and BandedRows.of(self._outer, ~self.long)
        forming = np.sum(lengths.astype(float) ** 2) * (1.0 if banded else _SPARSE_PRODUCT)
        return float(forming + np.count_nonzero(self.long) * self._n * lengths.mean())

    def _place_fill(self) -> None:
        """The rows that join the remaining variables, if they would fill their factor."""
        inside = self._inside
        coupling = (np.diff(inside.indptr) > 1) & self.ordinary
        if not fills(inside[coupling]):
            return
        long = self.long | coupling
        if np.count_nonzero(long) < self._n and self._has_sparse_room(long):
            self.long = long
        elif self._n <= min(self._side, _MOST_FILLED):
            self.border[:] = True
        else:
            self.approximated |= coupling


def _disjoint(rows: Any) -> Numbers:
    """Marks rows that share no variable: each is the shortest of all that share one with it."""
    lengths = np.diff(rows.indptr)
    ranks = np.argsort(np.argsort(lengths, kind="stable"))
    owners = np.repeat(np.arange(len(lengths)), lengths)
    first = np.full(rows.shape[1], len(lengths))
    np.minimum.at(first, rows.indices, ranks[owners])
    return np.bincount(owners, first[rows.indices] < ranks[owners], len(lengths)) == 0
