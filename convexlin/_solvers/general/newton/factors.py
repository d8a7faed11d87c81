"""Solvers for a sparse positive semidefinite matrix, which add as little as lets it factor."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from convexlin._base.arrays.linalg import positive_solver, scaled_rows
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.newton import band

Solve: TypeAlias = Callable[[Numbers], Numbers]
"""It takes a vector, or a matrix with a column for each right side."""

_SHIFTS = (1e-15, 1e-13, 1e-11, 1e-8, 1e-5, 1e-2)
"""Relative to the diagonal."""
_NARROW_BAND = 32
_RUN_ENTRIES, _RUN_COLUMNS = 2**17, 100
_FEW_CYCLES, _MOST_PRODUCTS, _WIDE_BAND = 1000, 1e8, 1 / 8
"""For `fills`: of the graph, in forming the matrix, and as a share of the matrix's side."""
_MOST_BAND_WORK = 2e11
"""Rows times the square of the bandwidth. A general sparse factor costs far less than that."""


def fills(rows: Any) -> bool:
    """Whether the factor of rowsᵀrows would be nearly dense, as that of a random matrix is.

    A chain or a grid has a narrow band, and a graph with few cycles has little fill in any order.
    """
    lengths, n = np.diff(rows.indptr), np.count_nonzero(np.bincount(rows.indices))
    if rows.nnz - np.count_nonzero(lengths) - n <= _FEW_CYCLES:
        return False
    if np.sum(lengths.astype(float) ** 2) > _MOST_PRODUCTS:
        return True
    rows.sort_indices()
    starts = rows.indptr[:-1][lengths > 0]
    if np.max(np.maximum.reduceat(rows.indices, starts) - rows.indices[starts]) <= _WIDE_BAND * n:
        return False
    normal = sp.csr_matrix(abs(rows).T @ abs(rows))
    place, entries = np.argsort(reverse_cuthill_mckee(normal, symmetric_mode=True)), normal.tocoo()
    return bool(np.max(place[entries.row] - place[entries.col]) > _WIDE_BAND * n)


class Solver(ABC):
    """Of a matrix M. It is called like a `Solve`."""

    @abstractmethod
    def __call__(self, g: Numbers) -> Numbers: ...

    def form(self, G: Any) -> Numbers:
        """GᵀM⁻¹G. A sparse G is made dense a few columns at a time."""
        if not sp.issparse(G):
            return G.T @ self(G)
        G = G.tocsc()
        runs = (G[:, i : i + _RUN_COLUMNS] for i in range(0, G.shape[1], _RUN_COLUMNS))
        return np.hstack([G.T @ self(run.toarray()) for run in runs])


class _SparseSolver(Solver):
    def __init__(self, matrix: Any) -> None:
        options = {"SymmetricMode": True}
        self._factor = splu(  # narrow panels are a quarter faster on grids and graphs
            matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, relax=4, panel_size=4, options=options
        )

    def __call__(self, g: Numbers) -> Numbers:
        return self._factor.solve(g)


class BorderedSolver(Solver):
    """Of [[M, edge], [edgeᵀ, corner]], by the Schur complement. ``inside`` solves with M.

    The two parts' variables are ``rest`` and ``border``.
    """

    def __init__(
        self,
        inside: Solver,
        edge: Numbers,
        corner: Numbers,
        rest: Numbers | slice,
        border: Numbers | slice,
    ) -> None:
        self._inside, self._rest, self._border = inside, rest, border
        self._eliminated = inside(edge)
        self._schur = positive_solver(corner - edge.T @ self._eliminated, size=corner.diagonal())

    def __call__(self, g: Numbers) -> Numbers:
        d, rest, border = np.empty_like(g), self._rest, self._border
        d[border] = self._schur(g[border] - self._eliminated.T @ g[rest])
        d[rest] = self._inside(g[rest]) - self._eliminated @ d[border]
        return d

    def form(self, G: Any) -> Numbers:
        within = G[self._rest]
        across = G[self._border].T - within.T @ self._eliminated
        return self._inside.form(within) + across @ self._schur(across.T)


class BandSolver(Solver):
    """``entries`` are laid out as in `band`. The matrix's rows are in that ``order``, if any."""

    def __init__(self, entries: Numbers, order: Numbers | None = None) -> None:
        self._factor, self._order = np.empty_like(entries), order
        if not any(band.factor(entries, shift, self._factor) for shift in _SHIFTS):
            self._factor = 1 / entries[:, :1]
        self._is_diagonal = self._factor.shape[1] == 1 and order is None

    def __call__(self, g: Numbers) -> Numbers:
        if self._is_diagonal:
            return scaled_rows(self._factor[:, 0], g)
        g = self._ordered(g)
        if g.ndim == 1:
            d = band.solve(self._factor, g)
        else:
            d = np.empty_like(g)
            band.forward(self._factor, g, 0, np.empty((self._factor.shape[1], g.shape[1])), d)
            band.backward(self._factor, d)
        if self._order is not None:
            d[self._order] = d.copy()
        return d

    def form(self, G: Any) -> Numbers:
        """By runs of rows that stay in cache."""
        if sp.issparse(G):
            if self._is_diagonal:
                return (G.T @ (sp.diags_array(self._factor[:, 0]) @ G)).toarray()
            return super().form(G)
        G, (n, r) = self._ordered(G), G.shape
        total, recent = np.zeros((r, r)), np.empty((self._factor.shape[1], r))
        run = np.empty((min(max(_RUN_ENTRIES // r, 4 * r), n), r))
        for first in range(0, n, len(run)):
            Y = run[: n - first]
            band.forward(self._factor, G, first, recent, Y)
            total += Y.T @ Y
        return total

    def _ordered(self, g: Numbers) -> Numbers:
        return np.ascontiguousarray(g if self._order is None else g[self._order])


class BandedRows:
    """Sparse rows S for which SᵀWS is a narrow band as it stands, whatever the diagonal W."""

    def __init__(self, rows: Any, width: int) -> None:
        self._rows, self._width = rows, width

    @staticmethod
    def of(rows: Any, counted: Numbers) -> BandedRows | None:
        """The rows that are not ``counted`` must never have a weight."""
        rows.sort_indices()
        used = np.flatnonzero(counted & (np.diff(rows.indptr) > 1))
        spans = rows.indices[rows.indptr[used + 1] - 1] - rows.indices[rows.indptr[used]]
        width = int(spans.max(initial=0))
        return BandedRows(rows, width) if width <= _NARROW_BAND else None

    def solver(self, weights: Numbers, ridge: Numbers) -> BandSolver:
        entries, rows = np.zeros((len(ridge), self._width + 1)), self._rows
        entries[:, 0] = ridge
        band.add_rows(entries, rows.indptr, rows.indices, rows.data, weights)
        return BandSolver(entries)


def sparse_solver(matrix: Any, ridge: Numbers) -> Solver:
    """Of matrix + diag(ridge), or only of its diagonal if the factor would be too full."""
    entries, diagonal = matrix.tocoo(), matrix.diagonal() + ridge
    n, order = len(ridge), None
    below = entries.row > entries.col
    rows, columns, values = entries.row[below], entries.col[below], entries.data[below]
    if (rows - columns).max(initial=0) > _NARROW_BAND:
        order = reverse_cuthill_mckee(sp.csr_matrix(matrix), symmetric_mode=True)
        place = np.argsort(order)
        rows, columns = (
            np.maximum(place[rows], place[columns]),
            np.minimum(place[rows], place[columns]),
        )
    width = int((rows - columns).max(initial=0))
    if width == 0 or n * float(width) ** 2 > _MOST_BAND_WORK:
        return BandSolver(diagonal[:, None])
    if width > _NARROW_BAND:
        return _SparseSolver(sp.csc_array(matrix + sp.diags_array(ridge + _SHIFTS[1] * diagonal)))
    entries = np.zeros((n, width + 1))
    entries[columns, rows - columns] = values
    entries[:, 0] = diagonal if order is None else diagonal[order]
    return BandSolver(entries, order)
