"""Newton's system for kinks in the scores X W + 1bᵀ, as in a multiclass hinge loss.

A maximum over the scores of row i has a variable of its own, its *level*. With the curvature τᵢ of
that, and its coupling mᵢ to the scores, eliminating it leaves  Σᵢ (Hᵢ - mᵢmᵢᵀ / τᵢ) ⊗ xᵢxᵢᵀ.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.linalg import positive_solver
from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.copies import loops
from convexlin._solvers.general.copies.layout import places_of
from convexlin._solvers.general.copies.whole import grams_of
from convexlin._solvers.general.newton import Factored, NewtonSystem
from convexlin._solvers.limits import SolverLimits

_RUN_ENTRIES, _MEMORY_SHARE = 2**19, 0.1
_NO_MATRIX = np.zeros((0, 0))


class _Structure(NamedTuple):
    """The ``rows`` that hold scores, ordered by their row of X, whose own begin at ``starts``.

    Each row of X has a variable in ``levels``, or -1. ``places`` is as in a `Layout`.
    """

    rows: Numbers
    starts: Numbers
    scores: Any
    levels: Numbers
    places: Numbers


def system_of(problem: Problem, limits: SolverLimits) -> NewtonSystem:
    structure = _structure(problem, limits)
    return LevelSystem(problem, limits, structure) if structure else NewtonSystem(problem, limits)


class LevelSystem(NewtonSystem):
    def __init__(self, problem: Problem, limits: SolverLimits, structure: _Structure) -> None:
        super().__init__(problem, limits)
        rows, starts, scores, levels, places = self._structure = structure
        data, direct = problem.A.blocks[0].matrix, problem.A.outer.value[:, : problem.n]
        self._Z = np.ones((places.shape[1], data.shape[0]))
        self._Z[: data.shape[1]] = data.array.T
        self._levelled = np.flatnonzero(levels >= 0)
        self._levels = levels[self._levelled]
        is_level = np.bincount(self._levels, minlength=problem.n) > 0
        self._others = np.flatnonzero(~is_level)
        self._in_table = np.flatnonzero(places.ravel() >= 0)
        self._in_others = np.searchsorted(self._others, places.ravel()[self._in_table])
        self._entries = scores.data, scores.indices // (len(starts) - 1), scores.indptr
        self._of_level = direct[rows] @ (1.0 * is_level)
        self._unscored = np.flatnonzero(np.bincount(rows, minlength=direct.shape[0]) == 0)
        self._plain = direct[self._unscored][:, self._others]
        self._level_squares = direct[:, self._levels].power(2).T.tocsr()

    def factor(
        self,
        hessians: Sequence[Hessian],
        ridge: Numbers,
        dense: Numbers = _NO_MATRIX,
        *,
        roughly: bool = False,
    ) -> Factored:
        if not all(h.is_diagonal for h in hessians):
            return super().factor(hessians, ridge, dense, roughly=roughly)
        D, Z, others = np.concatenate([h.diagonal for h in hessians]), self._Z, self._others
        give = np.zeros(Z.shape[1])
        give[self._levelled] = 1 / (self._level_squares @ D + ridge[self._levels])
        scored, couplings = self._eliminated(D, give)
        matrix = (self._plain.T @ (sp.diags_array(D[self._unscored]) @ self._plain)).toarray()
        matrix[np.ix_(self._in_others, self._in_others)] += scored[self._in_table][
            :, self._in_table
        ]
        solve = positive_solver(matrix + np.diag(ridge[others]))

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            d, moves, table = np.empty(len(g)), np.zeros(len(give)), np.zeros(len(scored))
            moves[self._levelled] = g[self._levels]
            moves *= give
            left = g[others]
            left[self._in_others] -= ((couplings * moves) @ Z.T).ravel()[self._in_table]
            d[others] = solved = solve(left)
            table[self._in_table] = solved[self._in_others]
            moves -= give * np.einsum("ij,ij->j", couplings, table.reshape(-1, len(Z)) @ Z)
            d[self._levels] = moves[self._levelled]
            return d, y

        return Factored(self, hessians, D, ridge, dense, inverse, np.zeros(0, dtype=int))

    def _eliminated(self, D: Numbers, give: Numbers) -> tuple[Numbers, Numbers]:
        """The scores' part of the matrix, and each mᵢ as a column. ``give`` is 1 / τ."""
        rows, starts, _, _, places = self._structure
        (k, r), n, weights = places.shape, len(give), D[rows]
        first, second = np.triu_indices(k)
        grams, couplings = np.zeros((len(first), r, r)), np.empty((k, n))
        length, upper = max(_RUN_ENTRIES // len(first), 4 * r), np.triu_indices(r)
        for start in range(0, n, length):
            run = slice(start, start + length)
            own = starts[start : start + length + 1]
            H, couplings[:, run] = loops.levelled_blocks(
                k, own, self._entries, weights, self._of_level, give[run]
            )
            if self._products is None:
                grams += grams_of(self._Z[:, run], H)
            else:
                grams[:, upper[0], upper[1]] += H.T @ self._products[run]
        grams[:, upper[1], upper[0]] = grams[:, upper[0], upper[1]]
        matrix = np.empty((k, r, k, r))
        matrix[first, :, second], matrix[second, :, first] = grams, grams
        return matrix.reshape(k * r, -1), couplings

    @cached_property
    def _products(self) -> Numbers | None:
        """Of each pair of columns, if they fit."""
        (r, n), Z = self._Z.shape, self._Z
        if 4 * n * r * (r + 1) > _MEMORY_SHARE * self.limits.memory:
            return None
        return np.concatenate([Z[j:] * Z[j] for j in range(r)]).T


def _structure(problem: Problem, limits: SolverLimits) -> _Structure | None:
    """None unless one tall dense matrix has copies, which levels or rows join."""
    A, n, outer = problem.A, problem.n, problem.A.outer.value
    if len(A.blocks) != 1 or A.blocks[0].copies == 1:
        return None
    (data, copies), height = A.blocks[0], A.blocks[0].matrix.shape[0]
    held, size = data.rows, copies * (data.shape[1] + 1)
    if held.is_sparse or not (held.local and held.place.is_host) or size > height:
        return None
    scores = outer[:, n:]
    lengths = np.diff(scores.indptr)
    rows = np.flatnonzero(lengths)
    owners = scores.indices[scores.indptr[rows]] % height
    if not rows.size or (scores.indices % height != owners.repeat(lengths[rows])).any():
        return None
    direct = outer[rows][:, :n].tocoo()
    some, shared = np.full(n, -1), np.zeros(n, dtype=bool)
    some[direct.col] = owners[direct.row]
    shared[direct.col[some[direct.col] != owners[direct.row]]] = shared[A.inner.value.indices] = (
        True
    )
    is_level, levels = (some >= 0) & ~shared, np.full(height, -1)
    levels[some[is_level]] = np.flatnonzero(is_level)
    count, elsewhere = np.count_nonzero(is_level), outer[np.flatnonzero(lengths == 0)]
    spans = np.diff(elsewhere.indptr)
    if np.count_nonzero(levels >= 0) < count or not (count or lengths.max() > 1):
        return None
    if (is_level[elsewhere.indices] & (spans.repeat(spans) > 1)).any():
        return None
    if n - count > min(limits.square(_MEMORY_SHARE), 2 * size):
        return None
    columns = np.append(~is_level, np.ones(copies * height, dtype=bool))
    without = replace(A, outer=Ball(outer).masked(lengths > 0, columns))
    places = places_of(without, slice(0, len(lengths)), *next(A.spans()))
    if places is None:
        return None
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(height + 1))
    return _Structure(rows[order], starts, scores[rows[order]], levels, places)
