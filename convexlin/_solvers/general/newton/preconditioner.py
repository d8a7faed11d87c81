"""The inverse of AᵀDA + diag(ε), exact as far as its `Structure` allows.

D is a Hessian for each term. What does not fit of one, or is known only by its products, counts by
its diagonal.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.newton.factors import BandedRows, BorderedSolver, sparse_solver
from convexlin._solvers.general.newton.gram import BorderGram
from convexlin._solvers.general.newton.structure import FEW_VARIABLES, MOST_SPARSE_WORK, Structure
from convexlin._solvers.general.newton.woodbury import Inverse, LowRank

_SHORT_ROW = 32
"""The row of a Hessian's factor is multiplied out up to so many entries."""
_FEW_PRODUCTS = 4
"""So many rows of A are quicker to get as products with Aᵀ than to form."""
_SMALL_PRODUCT = 400
"""A Hessian that is known by its products is formed up to this size."""


@dataclass
class _Parts:
    """D, sorted by the way in which each part enters AᵀDA."""

    diagonal: Numbers
    sparse: list[Any] = field(default_factory=list)
    """Each has the shape of D."""
    normal: list[Any] = field(default_factory=list)
    """Sparse parts of SᵀDS, for the outer part S of A."""
    dense: list[tuple[slice, Numbers]] = field(default_factory=list)
    """Diagonal blocks, on rows that hold the border's variables alone."""
    columns: list[Numbers] = field(default_factory=list)
    signs: list[float] = field(default_factory=list)
    """A term ±vvᵀ of D has the column Aᵀv, for Woodbury's identity."""
    on_long: dict[int, Numbers] = field(default_factory=dict)
    """By the column's number, the entries of v on the long rows, which that column leaves out."""

    def add_columns(self, columns: Any, signs: Numbers, on_long: Numbers | None = None) -> None:
        if on_long is not None:
            self.on_long.update(enumerate(on_long.T, len(self.signs)))
        self.columns += list(columns)
        self.signs += list(signs)


class Preconditioner:
    def __init__(self, problem: Problem, structure: Structure, given: Numbers) -> None:
        self._problem, self._structure, self._A = problem, structure, problem.A
        self._ordinary, long = structure.ordinary, np.flatnonzero(structure.long)
        self._long = long[np.argsort(~structure.disjoint[long], kind="stable")]
        self._border = np.flatnonzero(structure.border)
        self._rest = np.flatnonzero(~structure.border)
        self._given_in_border = np.searchsorted(self._border, given)
        self._gram = BorderGram(problem.A, self._border)
        outer = problem.A.outer.value
        self._band = None if self._border.size else BandedRows.of(outer, self._ordinary)
        self._long_columns = self._long_rows_transposed()
        self._dense_rows: dict[int, Numbers] = {}

    def _long_rows_transposed(self) -> Any:
        A, n = self._A, self._problem.n
        if not self._long.size:
            return np.zeros((n, 0))
        if self._structure.are_sparse(self._long):
            return A.outer.value[self._long][:, :n].T.tocsr()
        return np.ascontiguousarray(A.rows(self._long).dense_rows().T)

    def factor(
        self, hessians: Sequence[Hessian], diagonal: Numbers, ridge: Numbers, dense: Numbers
    ) -> tuple[Inverse, Numbers]:
        """The inverse, and the long rows that have a weight, which are the first rows of its U.

        ``diagonal`` stands in for the Hessians' own. ``dense`` is added on the given variables.
        """
        parts = _Parts(diagonal.copy())
        for hessian, (_, rows, _) in zip(hessians, self._problem.terms, strict=True):
            if not hessian.is_diagonal:
                self._sort_matrix(hessian, rows, parts)
                self._sort_factors(hessian, rows, parts)
        if (approximated := self._structure.approximated).any():
            ridge = ridge + self._A.column_squares(parts.diagonal * approximated)
        low_rank, long = self._low_rank(parts)
        parts.diagonal[~self._ordinary] = 0.0
        if self._band and not (parts.sparse or parts.normal):
            return low_rank.added_to(self._band.solver(parts.diagonal, ridge)), long
        return self._inverse(parts, ridge, dense, low_rank), long

    def _sort_matrix(self, hessian: Hessian, rows: slice, parts: _Parts) -> None:
        size, matrix = rows.stop - rows.start, hessian.matrix
        ordinary, m = self._ordinary[rows].all(), len(parts.diagonal)
        if hessian.product and size <= _SMALL_PRODUCT and ordinary:
            matrix = sp.csr_array(np.array([hessian.product(e) for e in np.eye(size)]))
            parts.diagonal[rows] = 0.0
        if matrix is None:
            return
        if ordinary and sp.issparse(matrix):
            parts.sparse.append(_embedded(matrix, rows.start, rows.start, (m, m)))
        elif ordinary and self._gram.holds(rows):
            parts.dense.append((rows, matrix))
        else:
            parts.diagonal[rows] += matrix.diagonal()

    def _sort_factors(self, hessian: Hessian, rows: slice, parts: _Parts) -> None:
        """A factor v gives the row vᵀA. Short ones are sparse, and a few long ones low-rank."""
        factors, signs, structure = hessian.factors, hessian.signs, self._structure
        if factors is None or structure.approximated[rows].any():
            return
        weighted = self._structure.long[rows] & (parts.diagonal[rows] > 0)
        if weighted.any():  # then all of them have low rank, and those rows' part is kept apart
            if not structure.takes_low_rank(len(signs)):
                return
            on_long = np.zeros((len(self._long), len(signs)))
            at = np.searchsorted(self._long, rows.start + np.flatnonzero(weighted))
            on_long[at] = sp.csr_array(factors)[weighted].toarray()
            rest = sp.csr_array(factors.T * ~weighted) @ self._A.outer.value[rows]
            parts.add_columns(self._formed(rest), signs, on_long)
        elif isinstance(factors, np.ndarray) and self._problem.n <= FEW_VARIABLES:
            if rows.start not in self._dense_rows:
                self._dense_rows[rows.start] = self._A.rows(rows).dense_rows()
            parts.add_columns(factors.T @ self._dense_rows[rows.start], signs)
        else:
            self._sort_rows(sp.csr_array(factors.T) @ self._A.outer.value[rows], signs, parts)

    def _sort_rows(self, outer: Any, signs: Numbers, parts: _Parts) -> None:
        lengths = np.diff(outer.indptr)
        long = lengths > _SHORT_ROW
        if long.any() and self._structure.takes_low_rank(np.count_nonzero(long)):
            parts.add_columns(self._formed(outer[long]), signs[long])
            outer, signs = outer[~long], signs[~long]
        elif np.sum(lengths.astype(float) ** 2) > MOST_SPARSE_WORK:
            return
        if outer.nnz:
            parts.normal.append(outer.T.tocsr() @ (sp.diags_array(signs) @ outer))

    def _formed(self, outer: Any) -> Any:
        """The rows of the operator with this outer part."""
        A = replace(self._A, outer=Ball(outer))
        if outer.shape[0] > _FEW_PRODUCTS:
            return A.dense_rows()
        return [A.transposed_times(unit) for unit in np.eye(outer.shape[0])]

    def _low_rank(self, parts: _Parts) -> tuple[LowRank, Numbers]:
        """The long rows that have a weight, and after them the Hessians' own columns."""
        used = np.flatnonzero(parts.diagonal[self._long] > 0)
        long, G = self._long[used], self._long_columns
        G = G if len(used) == len(self._long) else G[:, used]
        if parts.columns:
            both = [G, np.array(parts.columns).T]
            G = sp.hstack(both, "csr") if sp.issparse(G) else np.hstack(both)
        scales = np.append(np.sqrt(parts.diagonal[long]), np.ones(len(parts.signs)))
        F = np.zeros((len(long), len(parts.signs)))
        for column, entries in parts.on_long.items():
            F[:, column] = entries[used] / scales[: len(long)]
        signs = np.append(np.ones(len(long)), parts.signs)
        return LowRank(G, scales, signs, F, int(self._structure.disjoint[long].sum())), long

    def _inverse(self, parts: _Parts, ridge: Numbers, dense: Numbers, low_rank: LowRank) -> Inverse:
        border, rest = self._border, self._rest
        D = sum(parts.sparse, sp.diags_array(parts.diagonal, format="csr"))
        corner, edge, sparse = self._gram.parts(D, parts.normal, parts.dense)
        if not border.size:
            return low_rank.added_to(sparse_solver(sparse, ridge))
        corner[np.diag_indices(len(border))] += ridge[border]
        corner[np.ix_(self._given_in_border, self._given_in_border)] += dense
        if not rest.size:
            return low_rank.added_to_dense(corner)
        inside = sparse_solver(sparse[rest][:, rest], ridge[rest])
        return low_rank.added_to(BorderedSolver(inside, edge[rest], corner, rest, border))


def _embedded(matrix: Any, row: int, column: int, shape: tuple[int, int]) -> sp.csr_array:
    entries = sp.coo_array(matrix)
    return sp.csr_array((entries.data, (entries.row + row, entries.col + column)), shape)
