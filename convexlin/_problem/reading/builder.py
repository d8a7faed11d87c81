"""Collects a problem's terms, and gives a convex argument its epigraph variable.

Terms with one kind of function are merged, however many a loop wrote.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._problem.ball import Ball, stacked
from convexlin._problem.composite import Auxiliary, Problem, Term
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._problem.functions.piecewise import NONPOSITIVE, POSITIVE_PART, ZERO
from convexlin._problem.reading.expression import (
    Call,
    Expression,
    Maximum,
    Variables,
    as_operator,
    pieces_of,
    total,
)
from convexlin._problem.reading.margins import against_own_classes


@dataclass(eq=False)
class RowSpan:
    """Some rows of the finished problem. ``start`` is known once it is built."""

    argument: Expression
    start: int = -1

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.argument.size)


_CANCELLED = 1e10
"""The terms of a constant that has cancelled were at least so many times its rounding error."""


class Multipliers(NamedTuple):
    """A share of a constraint's multipliers: ``sign`` times those of ``rows``, by their owner."""

    rows: RowSpan
    owner: Numbers
    sign: float = 1.0


@dataclass
class _Pending:
    """A term. In an epigraph, ``limits`` are the right sides and ``owners`` their groups."""

    function: Function
    rows: list[RowSpan] = field(default_factory=list)
    weights: list[Ball] = field(default_factory=list)
    limits: list[RowSpan] = field(default_factory=list)
    owners: list[Numbers] = field(default_factory=list)
    height: int = 0


class Builder:
    """Two hints keep a matrix of data a `Product` where it would be written out as a sparse one.

    ``kernel_sides`` are the sides of the matrices in a quad_form, any of which may be a kernel's.
    ``scores`` are the ids of the nodes inside a log_sum_exp, whose classes share their matrix.
    """

    def __init__(self, kernel_sides: set[int], scores: set[int]) -> None:
        self.kernel_sides, self.scores = kernel_sides, scores
        self.n, self._runs = 0, list[slice]()
        self._terms: dict[Any, _Pending] = {}
        self._auxiliaries: list[tuple[Variables, Expression, Callable[..., Numbers]]] = []
        self._data: dict[Any, Data] = {}
        self._lowered: dict[tuple[Maximum, bool], Expression] = {}
        self._unused: dict[Call, Numbers] = {}
        """The groups of atoms with a domain that no term has taken up yet."""

    def data(self, matrix: np.ndarray) -> Data:
        """One for each of the user's arrays, however often it is used."""
        key = matrix.ctypes.data, matrix.shape, matrix.strides
        if key not in self._data:
            self._data[key] = Data.of(matrix)
        return self._data[key]

    def variables(self, size: int) -> Variables:
        self._runs.append(slice(self.n, self.n + size))
        self.n += size
        return Variables(size, self.n - size)

    def auxiliary(
        self, size: int, argument: Expression, best: Callable[..., Numbers]
    ) -> Expression:
        """New variables. ``best`` gives their values from the argument's and its error."""
        variables = self.variables(size)
        self._auxiliaries.append((variables, argument, best))
        return Expression.of(variables)

    def defined(self, expression: Expression) -> Expression:
        """New variables that equal an affine expression."""
        variables = self.auxiliary(expression.size, expression, lambda z, _: z)
        self.add(ZERO, variables - expression)
        return variables

    def call(self, function: Function, argument: Expression) -> Expression:
        """The function of each group of the argument. It becomes a term where it is used."""
        atom = Call(argument.size // function.width, function, self.affine(argument))
        if function.restricts is not None:
            self._unused[atom] = np.ones(atom.size, dtype=bool)
        return Expression.of(atom)

    def add(self, function: Function, argument: Expression, weights: Ball | None = None) -> RowSpan:
        """A term of the objective, or with an indicator a constraint, of an affine argument."""
        term = self._terms.setdefault(function.kind, _Pending(function))
        term.rows.append(RowSpan(argument))
        term.weights.append(weights or Ball(np.ones(argument.size // function.width)))
        return term.rows[-1]

    def minimize(self, objective: Expression) -> Expression:
        """Make terms of a scalar's atoms, and return its affine rest."""
        objective = against_own_classes(self._without_maxima(objective))
        for atom, M in objective.parts.items():
            if isinstance(atom, Call):
                weights = M.T @ Ball(np.ones(1))
                if (groups := np.flatnonzero(weights.value)).size:
                    self.add(atom.function, self._groups(atom, groups), weights[groups])
        return objective.without(Call)

    def nonpositive(self, expression: Expression) -> list[Multipliers]:
        """Require a convex expression to be at most 0."""
        pieces, owner = pieces_of(expression)
        present = np.flatnonzero(pieces.offset.value > -np.inf)  # an infinite bound is absent
        if len(present) < len(owner):
            pieces, owner = pieces[present], owner[present]
        pieces = self._without_maxima(pieces)
        atoms = pieces.only(Call).parts
        if len(atoms) == 1 and _is_sum(*atoms.values()):
            return self._sums_within_limits(pieces, owner)
        if not owner.size:
            return []
        return [Multipliers(self.add(NONPOSITIVE, self.affine(pieces)), owner)]

    def _sums_within_limits(self, pieces: Expression, owner: Numbers) -> list[Multipliers]:
        """Sums of one atom need no new variable: the affine rest is their epigraph's limit."""
        ((atom, M),), rest = pieces.only(Call).parts.items(), pieces.without(Call)
        assert isinstance(atom, Call)
        found, curved = [], np.diff(M.value.indptr) > 0
        if (rows := np.flatnonzero(curved)).size:
            found.append(Multipliers(self._epigraph(atom, M[rows], -rest[rows]), owner[rows], -1.0))
        if (rows := np.flatnonzero(~curved)).size:
            found.append(Multipliers(self.add(NONPOSITIVE, rest[rows]), owner[rows]))
        return found

    def affine(self, expression: Expression) -> Expression:
        """The expression with an epigraph variable in place of each atom."""
        if expression.is_affine:
            return expression
        expression = self._without_maxima(expression, nested=True)
        summands = [expression.without(Call)]
        for atom, M in expression.only(Call).parts.items():
            assert isinstance(atom, Call)
            if M.value.count_nonzero():
                summands.append(self._bounded(atom, M))
        return total(summands)

    def _bounded(self, atom: Call, M: Ball) -> Expression:
        """M f, with a variable for each row's sum where that can be, and else for each group."""
        sign = 1.0 if M.value.data.max() > 0 else -1.0
        signed = M if sign > 0 else -M
        if _is_sum(signed):
            rows = np.flatnonzero(np.diff(M.value.indptr))
            sums = signed[rows]
            spread = Ball(sign * sp.eye_array(M.value.shape[0], format="csr")[:, rows])
        else:
            groups = np.unique(M.size.indices)
            sums, spread = Ball(sp.eye_array(atom.size, format="csr")[groups]), M[:, groups]
        weights, groups, owner = _entries(sums)
        graph = Epigraph(atom.function, weights, owner, sums.value.shape[0])

        def best(z: Numbers, error: Numbers) -> Numbers:
            least = graph.total_upper(z, 2 * error)
            # No value would do outside the domain, and a finite one still gives a lower bound.
            return np.where(least == np.inf, 0.0, least + 4 * EPS * abs(least))

        limit = self.auxiliary(graph.rows, self._groups(atom, groups), best)
        self._epigraph(atom, sums, limit)
        return limit.mapped(spread)

    def at_most(
        self, function: Function, argument: Expression, limit: Expression
    ) -> tuple[RowSpan, RowSpan]:
        """Require f of each group to be within its limit. The rows are those of the two sides."""
        atom = Call(limit.size, function, self.affine(argument))
        rows = self._epigraph(atom, Ball(sp.eye_array(atom.size, format="csr")), self.affine(limit))
        return self._terms[Epigraph, function.kind].rows[-1], rows

    def _epigraph(self, atom: Call, M: Ball, limit: Expression) -> RowSpan:
        """Require M f ≤ limit, for an M that `_is_sum`. The rows are those of the limit."""
        weights, groups, owner = _entries(M)
        term = self._terms.setdefault((Epigraph, atom.function.kind), _Pending(atom.function))
        term.rows.append(RowSpan(self._groups(atom, groups)))
        term.weights.append(Ball(weights))
        term.owners.append(owner + term.height)
        term.limits.append(RowSpan(limit))
        term.height += limit.size
        return term.limits[-1]

    def _groups(self, atom: Call, groups: Numbers) -> Expression:
        """The argument of some of the atom's groups, which a term is about to take up."""
        if atom in self._unused:
            self._unused[atom][groups] = False
        if len(groups) == atom.size and (groups == np.arange(atom.size)).all():
            return atom.argument
        width = atom.function.width
        return atom.argument[(groups[:, None] * width + np.arange(width)).ravel()]

    def _without_maxima(self, expression: Expression, *, nested: bool = False) -> Expression:
        """Inside another atom, maxima that are not added up are best as linear constraints."""
        summands = [expression.without(Maximum)]
        for source, M in expression.parts.items():
            if not isinstance(source, Maximum):
                continue
            linear = bool(nested and np.diff(M.value.indptr).max(initial=0) <= 1)
            if (source, linear) not in self._lowered:
                called = None if linear else self._as_call(source)
                self._lowered[source, linear] = called or self._as_variable(source)
            summands.append(self._lowered[source, linear].mapped(M))
        return total(summands)

    def _as_call(self, maximum: Maximum) -> Expression | None:
        """By its own function if it has one, and a maximum of two as b + max(a - b, 0)."""
        if maximum.spelled:
            return maximum.spelled()
        if (np.bincount(maximum.owner) != 2).any() or np.isinf(maximum.pieces.offset.value).any():
            return None
        pieces, order = self.affine(maximum.pieces), np.argsort(maximum.owner, kind="stable")
        first, second = pieces[order[::2]], pieces[order[1::2]]
        if not first.parts:  # max(0, z) is pos(z), and not z + pos(-z)
            first, second = second, first
        return second + self.call(POSITIVE_PART, first - second)

    def _as_variable(self, maximum: Maximum) -> Expression:
        """A variable that is at least each of its pieces."""
        present = np.flatnonzero(maximum.pieces.offset.value > -np.inf)
        pieces, owner = self.affine(maximum.pieces[present]), maximum.owner[present]

        def best(z: Numbers, error: Numbers) -> Numbers:
            largest = np.full(maximum.size, -np.inf)
            np.maximum.at(largest, owner, z + 4 * error + 16 * EPS * abs(z))
            return largest

        largest = self.auxiliary(maximum.size, pieces, best)
        self.add(NONPOSITIVE, pieces - largest[owner])
        return largest

    def _stacked_terms(self) -> tuple[tuple[Term, ...], list[Expression]]:
        """The terms, one below the other, and their arguments. Each `RowSpan` learns its start."""
        terms, arguments, height = [], [], 0
        for term in self._terms.values():
            start = height
            for rows in (*term.rows, *term.limits):
                rows.start, height = height, height + rows.argument.size
                arguments.append(rows.argument)
            function, weights = term.function, stacked(term.weights)
            if term.limits:
                function = Epigraph(
                    function, weights.value, np.concatenate(term.owners), term.height
                )
                weights = Ball(np.ones(1))
            if height > start:
                terms.append(Term(function, slice(start, height), weights))
        return tuple(terms), arguments

    def problem(self, linear: Expression) -> Problem:
        """The problem whose objective is its terms plus an affine scalar."""
        for atom, unused in self._unused.items():  # CVXPY keeps the domain of 0 log x, too
            if unused.any() and (domain := atom.function.restricts):
                self.add(domain, self._groups(atom, np.flatnonzero(unused)))
        terms, arguments = self._stacked_terms()
        c = as_operator([linear], self.n).transposed_times_with_error(Ball(np.ones(1)))
        auxiliaries = tuple(
            Auxiliary(
                slice(v.start, v.start + v.size),
                as_operator([argument], self.n),
                argument.offset,
                best,
            )
            for v, argument, best in self._auxiliaries
        )
        b = stacked([argument.offset for argument in arguments])
        A = as_operator(arguments, self.n)
        offsets = np.concatenate([np.zeros(0), *(_sizes(each.offset) for each in arguments)])
        return Problem(terms, A, b, c, linear.offset, auxiliaries, tuple(self._runs), offsets)

    def parts(self) -> Numbers:
        """For each row of the problem, the number of its `RowSpan`."""
        spans = [rows for term in self._terms.values() for rows in (*term.rows, *term.limits)]
        return np.repeat(np.arange(len(spans)), [rows.argument.size for rows in spans])


def _sizes(offsets: Ball) -> Numbers:
    """An entry that happens to be small has the scale of its fellows.

    One that is only rounding, as 0.1 + 0.2 - 0.3 is, has a scale at which that rounding is allowed.
    """
    sizes = abs(offsets.value)
    sizes = np.where(sizes <= 2 * offsets.radius, _CANCELLED * offsets.radius, sizes)
    return np.maximum(sizes, np.median(sizes[:: len(sizes) // 1000 + 1])) if sizes.any() else sizes


def _is_sum(M: Ball) -> bool:
    """Whether each column counts towards one row at most, with a positive and accurate weight."""
    M.value.eliminate_zeros()
    once = np.bincount(M.value.indices).max(initial=0) <= 1
    accurate = (M.radius - 6 * EPS * M.value).data.max(initial=0.0) <= 0
    return bool(once and accurate and (M.value.data > 0).all())


def _entries(M: Ball) -> tuple[Numbers, Numbers, Numbers]:
    """Each entry's value, column and row."""
    rows = np.repeat(np.arange(M.value.shape[0]), np.diff(M.value.indptr))
    return M.value.data, M.value.indices, rows
