"""Proof that Aᵀδ = -r has a small solution δ, for every r and A within their rounding errors.

Rows with room may move. Most variables are *absorbed*: the equation of variable j is left to one
pivot row p, which takes δₚ = -(rⱼ + Σ Aₖⱼ δₖ) / Aₚⱼ once the other rows have moved. If that row
holds nothing else, as a ridge's or a bound's does, no other equation notices. Otherwise it is
Gaussian elimination, on many independent pivots at once. The variables that remain are corrected
together, by `least_squares`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._base.clock import Clock
from convexlin._certificate.general.flat import are_flat, batches
from convexlin._certificate.general.least_squares import LeastSquares
from convexlin._problem.ball import Ball, diagonal
from convexlin._problem.composite import best_of_each
from convexlin._problem.functions.base import Numbers
from convexlin._problem.operators import Operator

_FEW_LEFT = 100
"""So few variables cost least squares less than another round with fill-in would."""
_PEELING = 200
"""Without fill-in, a chain loses only its ends in each round. One pivot in so many is too few."""
_WITHOUT_FILL = 100.0
"""A pivot row that causes no fill-in is preferred, unless another has this much more room."""
_USUAL_ROOM = 1e-3
"""A variable's own row has the usual room from this share of what such rows have on average."""


class _Round(NamedTuple):
    """Pivots that were eliminated together from ``A``, and their entries of it."""

    A: Operator
    rows: Numbers
    variables: Numbers
    pivots: Ball
    fills: bool


class Correction:
    """``counted`` marks the rows with a multiplier. One with neither that nor room plays no part.

    Only the equations of the ``variables`` are met. A row that has less than the share
    ``threshold`` of the room in a variable's column is its pivot only as a last resort. With an
    infinite one, there is no pivot at all.
    """

    def __init__(
        self,
        A: Operator,
        rooms: Numbers,
        counted: Numbers,
        variables: Numbers,
        threshold: float,
        clock: Clock | None = None,
    ) -> None:
        self._rounds: list[_Round] = []
        self._rooms, self._original = rooms.copy(), A
        self._open = variables.copy()
        self._in_block = np.zeros(A.shape[1], dtype=bool)
        self._in_block[A.inner.size.indices] = True
        self._most_entries = 4 * A.outer.value.nnz + 10**5
        A = _masked(A, (rooms > 0) | counted, self._open)
        self._least = (
            threshold * A.transposed_magnitude(rooms) if threshold else np.zeros(A.shape[1])
        )
        while np.isfinite(threshold) and self._open.any() and (found := self._choose(A)):
            self._rounds.append(found)
            A = self._eliminated(found)
        self._rest = LeastSquares(A, self._rooms, np.flatnonzero(self._open), clock)

    @property
    def assumes_flat(self) -> bool:
        return bool(self._rest.flat.shape[1])

    def is_flat_for(self, other: Operator) -> bool:
        """Whether other rows are flat too, in each direction that is assumed to be so here."""
        for batch in batches(other, self._rest.flat.shape[1]):
            V = self._rest.flat[:, batch].toarray()
            for A, rows, variables, pivots, fills in self._rounds[::-1]:
                if fills:  # the eliminated variables follow, and keep their pivot rows at 0
                    V[variables] = -A.rows(rows).times(V) / pivots.value[:, None]
            if not are_flat(other, V).all():
                return False
        return True

    def change(self, residual: Numbers) -> Numbers:
        """δ for this r, as float64 computes it."""
        residuals = self._forward(Ball(residual))
        delta = self._rest.change(residuals.pop().value)
        for (A, rows, variables, pivots, _), r in zip(
            self._rounds[::-1], residuals[::-1], strict=True
        ):
            pushed = A.transposed_times(delta) if delta.any() else np.zeros(len(residual))
            delta[rows] = -(r.value + pushed)[variables] / pivots.value
        return delta

    def radius(self, residual: Ball) -> Numbers:
        """At least each |δᵢ|."""
        residuals = self._forward(residual)
        radius = self._rest.radius(residuals.pop())
        for (A, rows, variables, pivots, _), r in zip(
            self._rounds[::-1], residuals[::-1], strict=True
        ):
            pushed = A.transposed_magnitude(radius) if radius.any() else np.zeros(A.shape[1])
            radius[rows] = (
                (r.size + pushed)[variables] / (abs(pivots.value) - pivots.radius) * (1 + 1e-6)
            )
        return radius

    def suspect(self, rows: Numbers) -> int:
        """A variable whose correction these rows had no room for."""
        for found in self._rounds:
            if (hit := np.isin(found.rows, rows)).any():
                return int(found.variables[np.argmax(hit)])
        chosen = np.bincount(rows, minlength=self._original.shape[0]).astype(float)
        return int(np.argmax(self._original.transposed_magnitude(chosen) * (1 + 1e30 * self._open)))

    def _forward(self, residual: Ball) -> list[Ball]:
        """The residual that each round starts from, and the one that is left at the end."""
        residuals = [residual]
        for A, rows, variables, pivots, fills in self._rounds:
            if fills:
                shares = diagonal(_reciprocal(pivots)) @ residual[variables]
                residual = residual + -A.rows(rows).transposed_times_with_error(shares)
            residuals.append(residual)
        return residuals

    def _candidates(self, A: Operator) -> tuple[Numbers, Numbers, Numbers]:
        """The row and the variable of each entry that may be a pivot, and how good it is.

        That is its room, but a row of the variable's own goes first if it has the usual room. Rows
        with more would fill in, or be eliminated along a chain, which is ill-conditioned.
        """
        entries = A.outer.value[:, : A.shape[1]].tocoo()
        i, j = entries.row, entries.col
        room, alone = self._rooms[i] * abs(entries.data), np.diff(A.outer.size.indptr)[i] == 1
        enough = (room > 0) & (room >= self._least[j])
        # A row that is alone only because others were masked may have next to no room.
        own = enough & alone & (np.diff(self._original.outer.value.indptr)[i] == 1)
        usable = own
        if np.count_nonzero(self._open) > _FEW_LEFT:
            usable = enough & alone
        if np.count_nonzero(self._open & ~self._in_block) > _FEW_LEFT:
            usable |= (room > 0) & ~self._in_block[j]
        score = room * np.where(alone, _WITHOUT_FILL, 1.0)
        if own.any():
            shares = room[own] / np.bincount(j, room)[j[own]]
            score[own] *= np.where(shares >= _USUAL_ROOM * shares.mean(), 1 / EPS, 1.0)
        return i[usable], j[usable], score[usable]

    def _choose(self, A: Operator) -> _Round | None:
        """The best row of each variable, for variables whose pivots do not meet."""
        n, size = A.shape[1], A.outer.size
        i, j, score = self._candidates(A)
        if not i.size:
            return None
        best, lengths = best_of_each(j, score, n), np.diff(size.indptr)
        rows, variables = i[best], j[best]
        alone = lengths[rows] == 1
        fills = bool(np.count_nonzero(alone) <= len(best) // _PEELING)
        if fills:
            rows, variables = self._independent(size[:, :n], rows, variables, lengths)
        else:
            rows, variables = rows[alone], variables[alone]
        if not rows.size:
            return None
        pivots = A.outer[rows, variables]
        sure = abs(pivots.value) > 4 * pivots.radius
        return _Round(A, rows[sure], variables[sure], pivots[sure], fills) if sure.any() else None

    def _independent(
        self, pattern: sp.csr_array, rows: Numbers, variables: Numbers, lengths: Numbers
    ) -> tuple[Numbers, Numbers]:
        """Pivots with less fill-in (Markowitz's count) than any that they share a row with."""
        fill = (lengths[rows] - 1.0) * (np.bincount(pattern.indices)[variables] - 1)
        order = np.argsort(fill + np.random.default_rng(0).random(len(fill)))
        rows, variables, fill = rows[order], variables[order], fill[order]
        meets = pattern[rows][:, variables].tocoo()
        later = np.maximum(meets.row, meets.col)[meets.row != meets.col]
        keep = np.bincount(later, minlength=len(rows)) == 0
        keep &= np.cumsum(fill * keep) <= self._most_entries - pattern.nnz
        return rows[keep], variables[keep]

    def _eliminated(self, found: _Round) -> Operator:
        A, rows, variables, pivots, fills = found
        self._open[variables], self._rooms[rows] = False, 0.0
        if not self._open.any():
            return A
        if fills:
            ratios = A.outer[:, variables] @ diagonal(_reciprocal(pivots))
            A = replace(A, outer=A.outer + -(ratios @ A.outer[rows]))
        left = np.ones(A.shape[0], dtype=bool)
        left[rows] = False
        return _masked(A, left, self._open)


def _masked(A: Operator, rows: Numbers, variables: Numbers) -> Operator:
    """A with zeros in place of the other rows and variables."""
    inner = A.inner.masked(np.ones(A.inner.value.shape[0], dtype=bool), variables)
    columns = np.concatenate(
        [variables, np.zeros(A.outer.value.shape[1] - len(variables), dtype=bool)]
    )
    for (matrix, copies), source, target in A.spans():
        reached = np.diff(inner.size.indptr)[source].reshape(copies, -1).any(axis=1)
        columns[target] = np.repeat(reached, matrix.shape[0])
    return replace(A, outer=A.outer.masked(rows, columns), inner=inner)


def _reciprocal(pivots: Ball) -> Ball:
    size = abs(pivots.value)
    return Ball(1 / pivots.value, (EPS + pivots.radius / (size - pivots.radius)) / size)
