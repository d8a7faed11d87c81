"""The least correction of the variables that no single row absorbs.

With B = diag(h) A on the rows with room h, and any basis T, let Y = B T. Then Aᵀδ = -r holds for

    δ = -diag(h) Y (YᵀY)⁻¹ Tᵀr,      |δᵢ| ≤ hᵢ ‖Yᵢ‖ ‖Tᵀr‖ / σ_min(Y)²

T comes from a QR factorization, so Y is nearly orthonormal, and its least singular value is proved
with room to spare however ill-conditioned A is, until rounding swamps it.

With many variables that is slow, and B is tried as it is. Then |δᵢ| ≤ hᵢ ‖r‖ / σ_min(B), and only
BᵀB is formed. A Cholesky factorization of BᵀB - λI proves σ_min (Rump, 2006).

T leaves out the redundant columns. Each must give a direction that is `flat`, along which r is 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from convexlin._base.arrays.backend import EPS
from convexlin._base.clock import Clock
from convexlin._certificate.general.flat import are_flat, batches
from convexlin._problem.ball import Ball
from convexlin._problem.functions.base import Numbers
from convexlin._problem.operators import Operator

MOST_VARIABLES = 5000
MANY_VARIABLES = 500
"""From here, a QR factorization takes longer than a solve usually does."""
_RUN_ENTRIES, _MOST_ROWS_PER_VARIABLE = 4 * 10**6, 20
"""BᵀB is summed over runs of rows, so that only time limits their number."""
_SAFE = 1e100
"""Columns whose lengths are within this factor of 1 lose nothing to underflow or overflow."""
_DEPENDENT_SQUARED, _INVERSE_ITERATIONS = 1e-8, 12
"""The rounding of BᵀB hides a column that adds less than this to the others' span, squared."""
_SAMPLE_ENTRIES, _MOST_ENTRIES = 2 * 10**6, 4 * 10**7
"""Of the dense matrix B: at first, from the roomiest rows and some others, and if need be."""
_DEPENDENT = 1e-13
"""A column that adds less than this to the span of the others is tested for being redundant."""
_REFINEMENTS = 3


class NoRoom(Exception):
    """No row was shown to have room for the residual of ``variable``."""

    def __init__(self, variable: int) -> None:
        self.variable = int(variable)


class _Sample(NamedTuple):
    """B: the columns of some ``variables`` in some rows ``A``, each times its room ``h``."""

    A: Operator
    h: Numbers
    variables: Numbers

    def padded(self, v: Numbers) -> Numbers:
        """With zeros for the other variables. Here and below, v may have several columns."""
        x = np.zeros((self.A.shape[1], *v.shape[1:]))
        x[self.variables] = v
        return x

    def times(self, v: Numbers) -> Numbers:
        return (self.h * self.A.times(self.padded(v)).T).T

    def transposed_times(self, y: Numbers) -> Numbers:
        return self.A.transposed_times((self.h * y.T).T)[self.variables]

    def dense(self, rows: Numbers, columns: Numbers | slice) -> tuple[Numbers, Numbers]:
        """Some entries, and a bound on their error."""
        part, h, variables = self.A.rows(rows), self.h[rows, None], self.variables[columns]
        return h * part.dense_columns(variables), h * part.dense_error(variables)

    def runs(self, rows: Numbers, width: int) -> list[Numbers]:
        return np.array_split(rows, len(rows) * width // _RUN_ENTRIES + 1)

    def blocks(self) -> Iterator[tuple[Numbers, Numbers]]:
        """Groups of rows, each with the columns outside which it is exactly zero."""
        width = len(self.variables)
        for rows in self.A.alike_rows():
            columns = np.flatnonzero(self.A.rows(rows).held_variables()[self.variables])
            yield rows, np.arange(width) if 2 * len(columns) > width else columns


class _Factor(NamedTuple):
    """What a factorization of B proves: |δᵢ| ≤ ``reach``ᵢ ‖Tᵀr‖, where δ is -``moves``(r).

    ``R`` is the triangle of B / ``unit`` with its columns in this ``order``, the redundant ones
    last. ``fitted``(y) is the v without those for which B v is nearest to y.
    """

    T: Any
    reach: Numbers
    moves: Callable[[Numbers], Numbers]
    R: Numbers
    order: Numbers
    unit: Numbers
    fitted: Callable[[Numbers], Numbers]


class LeastSquares:
    """A factorization for which the ``clock`` has no time is not tried."""

    def __init__(
        self, A: Operator, rooms: Numbers, variables: Numbers, clock: Clock | None = None
    ) -> None:
        reached = A.transposed_magnitude(rooms)[variables] > 0 if variables.size else variables > 0
        self._idle = variables[~reached]
        """No row with room holds these, so their residual has to be zero as it is."""
        self._height, self._variables = A.shape[0], variables[reached]
        self._factor: _Factor | None = None
        self.flat: Any = sp.csc_array((A.shape[1], 0))
        """A column for each direction that is assumed to be flat."""
        if len(self._variables) > MOST_VARIABLES:
            raise NoRoom(self._variables[0])
        if self._variables.size:
            self._factorize(A, rooms, clock or Clock())

    def _factorize(self, A: Operator, rooms: Numbers, clock: Clock) -> None:
        """By the cheapest method and on the fewest rows that prove anything."""
        width = len(self._variables)
        score = rooms * np.sqrt(A.row_squares(1 / np.maximum(A.column_squares(rooms**2), 1e-300)))
        roomy = np.flatnonzero(score > 0)
        few = max(_SAMPLE_ENTRIES // width, 3 * width)
        attempts = [(_by_qr, few), (_by_qr, max(_MOST_ENTRIES // width, few))]
        if width > MANY_VARIABLES:
            attempts[:0] = (_by_gram, few), (_by_gram, _MOST_ROWS_PER_VARIABLE * width)
        for method, count in dict.fromkeys((m, min(count, len(roomy))) for m, count in attempts):
            self._rows = _sampled(roomy, score[roomy], count)
            sample = _Sample(A.rows(self._rows), rooms[self._rows], self._variables)
            try:
                factor = method(sample, clock)
                self._factor, self.flat = factor, _flat_directions(A, sample, factor, clock)
            except NoRoom as failure:
                suspect = failure.variable
            else:
                return
        raise NoRoom(suspect)

    def change(self, residual: Numbers) -> Numbers:
        delta = np.zeros(self._height)
        if self._factor:
            delta[self._rows] = -self._factor.moves(residual[self._variables])
        return delta

    def radius(self, residual: Ball) -> Numbers:
        idle, radius = residual[self._idle], np.zeros(self._height)
        if (stuck := idle.size > 0).any():
            raise NoRoom(self._idle[np.argmax(stuck)])
        if not self._factor:
            return radius
        r, T, used = residual.value, self._factor.T, self._variables
        error = residual.radius + (len(used) + 2) * EPS * abs(r)
        if self.flat.shape[1] and (sloped := abs(r @ self.flat) > 4 * error @ abs(self.flat)).any():
            raise NoRoom(abs(self.flat[:, [np.argmax(sloped)]]).argmax())
        size = np.linalg.norm(abs(r[used] @ T) + error[used] @ abs(T))
        radius[self._rows] = self._factor.reach * size * (1 + 1e-6)
        return radius


def _by_gram(sample: _Sample, clock: Clock) -> _Factor:
    h, variables, width = sample.h, sample.variables, len(sample.variables)
    gram, unit, doubt = _unit_gram(sample, clock)
    R, order, rank, _ = lapack.dpstrf(gram, tol=_DEPENDENT_SQUARED)
    order, kept = order - 1, order[:rank] - 1
    factor = np.asfortranarray(R[:rank, :rank]), False

    def solve(r: Numbers) -> Numbers:
        v = np.zeros(r.shape)
        v[kept] = scipy.linalg.cho_solve(factor, (r.T / unit).T[kept], check_finite=False)
        return (v.T / unit).T

    v = np.random.default_rng(0).normal(size=width)
    for _ in range(_INVERSE_ITERATIONS):
        v = unit * solve(unit * v / np.linalg.norm(v))
    shift = 0.5 / np.linalg.norm(v)
    if rank < width:
        gram = gram.T[np.ix_(np.sort(kept), np.sort(kept))].T
    gram[np.diag_indices(rank)] -= shift
    least = shift - (len(h) + 4 * rank + 8) * EPS * rank
    sigma = math.sqrt(max(least, 0.0)) - doubt
    if not sigma > math.sqrt(shift) / 2 or lapack.dpotrf(gram, overwrite_a=True)[1]:
        raise NoRoom(variables[kept[-1]])
    return _Factor(
        T=sp.diags_array(1 / unit, format="csc")[:, kept],
        reach=h / sigma,
        moves=lambda r: h * sample.times(solve(r)),
        R=R[:rank],
        order=order,
        unit=unit,
        fitted=lambda y: solve(sample.transposed_times(y)),
    )


def _unit_gram(sample: _Sample, clock: Clock) -> tuple[Numbers, Numbers, float]:
    """The upper triangle of BᵀB for columns of unit length, their lengths, and the error of that
    B in Frobenius's norm."""
    width, blocks = len(sample.variables), list(sample.blocks())
    products = sum(len(rows) * len(columns) ** 2 for rows, columns in blocks)
    if not clock.affords((products + width**3) / 2):
        raise NoRoom(sample.variables[0])
    gram, doubts = np.zeros((width, width), order="F"), np.zeros(width)
    for rows, columns in blocks:
        if not (size := len(columns)):
            continue
        part = gram if size == width else np.zeros((size, size), order="F")
        for run in sample.runs(rows, size):
            B, error = sample.dense(run, columns)
            blas.dsyrk(1.0, B.T, 1.0, part, overwrite_c=True)
            doubts[columns] += np.einsum("ij,ij->j", error, error)
        if part is not gram:
            gram.T[np.ix_(columns, columns)] += part.T
    unit = np.sqrt(gram.diagonal())
    if not 1 / _SAFE < unit.max() < _SAFE:
        raise NoRoom(sample.variables[np.argmax(unit)])
    unit[unit <= 1 / _SAFE] = 1.0  # such a column then counts as redundant
    gram /= unit
    gram /= unit[:, None]
    doubt = np.linalg.norm(np.sqrt(doubts) / unit) * (1 + 1e-9) + EPS * math.sqrt(width)
    return gram, unit, float(doubt)


def _by_qr(sample: _Sample, clock: Clock) -> _Factor:
    (A, h, variables), width = sample, len(sample.variables)
    if not clock.affords(4 * width * min(len(h), width) * (len(h) + width)):
        raise NoRoom(variables[0])
    B = h[:, None] * A.dense_columns(variables)
    unit = np.linalg.norm(B, axis=0)
    unit[unit == 0] = 1.0
    R, order = scipy.linalg.qr(np.linalg.qr(B / unit, mode="r"), mode="r", pivoting=True)
    rank = int(np.count_nonzero(abs(np.diagonal(R)) > _DEPENDENT))
    T = np.zeros((width, rank))
    T[order[:rank]] = scipy.linalg.solve_triangular(R[:rank, :rank], np.eye(rank))
    T /= unit[:, None]
    Y, doubt = B @ T, np.empty(len(h))
    for run in sample.runs(np.arange(len(h)), width):
        error = h[run, None] * A.rows(run).dense_error(variables) + (width + 2) * EPS * abs(B[run])
        doubt[run] = np.linalg.norm(error @ abs(T), axis=1)
    gram = Y.T @ Y
    least = np.linalg.eigvalsh(gram)[0] if rank else 1.0
    least -= (len(h) + 4 * rank) * EPS * np.trace(gram)
    sigma = math.sqrt(max(least, 0.0)) - np.linalg.norm(doubt) * (1 + 1e-9)
    if not sigma > 0.1:
        raise NoRoom(variables[order[max(rank - 1, 0)]])
    return _Factor(
        T=T,
        reach=h * (np.linalg.norm(Y, axis=1) + doubt) / sigma**2,
        moves=lambda r: h * (Y @ (r @ T)),
        R=R[:rank],
        order=order,
        unit=unit,
        fitted=lambda y: T @ (Y.T @ y),
    )


def _flat_directions(A: Operator, sample: _Sample, factor: _Factor, clock: Clock) -> Any:
    """For each redundant column, the direction in which the others cancel it in every row of A."""
    R, unit = factor.R, factor.unit[:, None]
    kept, redundant = np.split(factor.order, [len(R)])
    found = [sp.csc_array((A.shape[1], 0))]
    for batch in batches(A, len(redundant)):
        columns = redundant[batch]
        V = np.zeros((len(unit), len(columns)))
        V[columns, np.arange(len(columns))] = 1.0
        V[kept] = -scipy.linalg.solve_triangular(
            R[:, : len(R)], R[:, len(R) :][:, batch], check_finite=False
        )
        V *= factor.unit[columns] / unit
        flat = np.zeros(len(columns), dtype=bool)
        for _ in range(_REFINEMENTS):
            if flat.all() or not clock.affords(4 * len(columns) * A.entries):
                break
            V -= factor.fitted(sample.times(V))
            directions = sample.padded(V * (abs(V) * unit >= _DEPENDENT * factor.unit[columns]))
            flat = are_flat(A, directions)
        if not flat.all():
            raise NoRoom(sample.variables[columns[np.argmin(flat)]])
        found.append(sp.csc_array(directions))
    return sp.hstack(found, "csc") if redundant.size else found[0]


def _sampled(rows: Numbers, score: Numbers, count: int) -> Numbers:
    """Rows drawn in proportion to their squared score, without replacement."""
    if len(rows) <= count:
        return rows
    keys = score**2 / np.random.default_rng(0).exponential(size=len(rows))
    return np.sort(rows[np.argpartition(-keys, count)[:count]])
