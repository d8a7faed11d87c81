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
from convexlin._problem.operators import Operator
from convexlin._solvers.general.multi_output import loops
from convexlin._solvers.general.multi_output.kronecker import assembled, grams_of, present_places
from convexlin._solvers.general.multi_output.layout import places_of
from convexlin._solvers.general.newton import Factored, NewtonSystem
from convexlin._solvers.limits import SolverLimits

_RUN_ENTRIES, _MEMORY_SHARE = 2**19, 0.1
_NO_MATRIX = np.zeros((0, 0))


class _ScoreRows(NamedTuple):
    """The ``rows`` that hold scores, ordered by their row of X, whose own begin at ``starts``.

    Each row of X has a variable in ``levels``, or -1. ``places`` is as in a `Layout`.
    """

    rows: Numbers
    starts: Numbers
    scores: Any
    levels: Numbers
    places: Numbers


def system_of(problem: Problem, limits: SolverLimits) -> NewtonSystem:
    found = _score_rows(problem, limits)
    return LevelSystem(problem, limits, found) if found else NewtonSystem(problem, limits)


class LevelSystem(NewtonSystem):
    def __init__(self, problem: Problem, limits: SolverLimits, found: _ScoreRows) -> None:
        super().__init__(problem, limits)
        rows, starts, scores, levels, places = self._score_rows = found
        data, direct = problem.A.blocks[0].matrix, problem.A.outer.value[:, : problem.n]
        self._Z = np.ones((places.shape[1], data.shape[0]))
        self._Z[: data.shape[1]] = data.array.T
        self._levelled = np.flatnonzero(levels >= 0)
        self._levels = levels[self._levelled]
        is_level = np.bincount(self._levels, minlength=problem.n) > 0
        self._others = np.flatnonzero(~is_level)
        self._in_table = present_places(places)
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
        inverse_tau = np.zeros(Z.shape[1])
        inverse_tau[self._levelled] = 1 / (self._level_squares @ D + ridge[self._levels])
        scored, couplings = self._eliminated(D, inverse_tau)
        matrix = (self._plain.T @ (sp.diags_array(D[self._unscored]) @ self._plain)).toarray()
        matrix[np.ix_(self._in_others, self._in_others)] += scored
        solve = positive_solver(matrix + np.diag(ridge[others]))

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            d, moves, table = (
                np.empty(len(g)),
                np.zeros(len(inverse_tau)),
                np.zeros(self._score_rows.places.size),
            )
            moves[self._levelled] = g[self._levels]
            moves *= inverse_tau
            left = g[others]
            left[self._in_others] -= ((couplings * moves) @ Z.T).ravel()[self._in_table]
            d[others] = solved = solve(left)
            table[self._in_table] = solved[self._in_others]
            moves -= inverse_tau * np.einsum("ij,ij->j", couplings, table.reshape(-1, len(Z)) @ Z)
            d[self._levels] = moves[self._levelled]
            return d, y

        return Factored(self, hessians, D, ridge, dense, inverse, np.zeros(0, dtype=int))

    def _eliminated(self, D: Numbers, inverse_tau: Numbers) -> tuple[Numbers, Numbers]:
        """The scores' part of the matrix, and each mᵢ as a column."""
        rows, starts, _, _, places = self._score_rows
        (k, r), n, weights = places.shape, len(inverse_tau), D[rows]
        grams, couplings = np.zeros((k * (k + 1) // 2, r, r)), np.empty((k, n))
        length, upper = max(_RUN_ENTRIES // len(grams), 4 * r), np.triu_indices(r)
        for start in range(0, n, length):
            run = slice(start, start + length)
            own = starts[start : start + length + 1]
            H, couplings[:, run] = loops.levelled_blocks(
                k, own, self._entries, weights, self._of_level, inverse_tau[run]
            )
            if self._products is None:
                grams += grams_of(self._Z[:, run], H)
            else:
                grams[:, upper[0], upper[1]] += H.T @ self._products[run]
        grams[:, upper[1], upper[0]] = grams[:, upper[0], upper[1]]
        return assembled(grams, places), couplings

    @cached_property
    def _products(self) -> Numbers | None:
        """Of each pair of columns, if they fit."""
        (r, n), Z = self._Z.shape, self._Z
        if 4 * n * r * (r + 1) > _MEMORY_SHARE * self.limits.memory:
            return None
        return np.concatenate([Z[j:] * Z[j] for j in range(r)]).T


def _score_rows(problem: Problem, limits: SolverLimits) -> _ScoreRows | None:
    """None unless the data is one tall dense matrix, whose outputs share levels or rows."""
    A, n, outer = problem.A, problem.n, problem.A.outer.value
    if len(A.blocks) != 1 or A.blocks[0].copies == 1:
        return None
    (data, outputs), height = A.blocks[0], A.blocks[0].matrix.shape[0]
    held, size = data.rows, outputs * (data.shape[1] + 1)
    if held.is_sparse or not (held.local and held.place.is_host) or size > height:
        return None
    scores = outer[:, n:]
    lengths = np.diff(scores.indptr)
    rows = np.flatnonzero(lengths)
    owners = scores.indices[scores.indptr[rows]] % height
    if not rows.size or (scores.indices % height != owners.repeat(lengths[rows])).any():
        return None
    if (levels := _levels(A, rows, owners)) is None:
        return None
    count, is_level = np.count_nonzero(levels >= 0), np.isin(np.arange(n), levels)
    if not (count or lengths.max() > 1):
        return None
    if n - count > min(limits.square(_MEMORY_SHARE), 2 * size):
        return None
    columns = np.append(~is_level, np.ones(outputs * height, dtype=bool))
    without = replace(A, outer=Ball(outer).masked(lengths > 0, columns))
    places = places_of(without, slice(0, len(lengths)), *next(A.spans()))
    if places is None:
        return None
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(height + 1))
    return _ScoreRows(rows[order], starts, scores[rows[order]], levels, places)


def _levels(A: Operator, rows: Numbers, owners: Numbers) -> Numbers | None:
    """For each row of X, the variable that only its own ``rows`` hold beside scores, or -1.

    None if one has several, or if a row without scores joins such a variable to another.
    """
    n, outer = A.shape[1], A.outer.value
    direct = outer[rows][:, :n].tocoo()
    owner, shared = np.full(n, -1), np.zeros(n, dtype=bool)
    owner[direct.col] = owners[direct.row]
    shared[direct.col[owner[direct.col] != owners[direct.row]]] = True
    shared[A.inner.value.indices] = True
    is_level, levels = (owner >= 0) & ~shared, np.full(A.blocks[0].matrix.shape[0], -1)
    levels[owner[is_level]] = np.flatnonzero(is_level)
    if np.count_nonzero(levels >= 0) < np.count_nonzero(is_level):
        return None
    elsewhere = outer[np.delete(np.arange(A.shape[0]), rows)]
    lengths = np.diff(elsewhere.indptr)
    return None if (is_level[elsewhere.indices] & (lengths.repeat(lengths) > 1)).any() else levels
