"""The general problem, and a candidate answer to it.

    minimize  Σₖ wₖ fₖ(Aₖ x + bₖ) + cᵀx + constant

Each k is a group of rows of one operator A, and a term is a run of groups with one function. With
slopes s and the multipliers u = w s, its dual is

    maximize  constant + Σₖ (bₖᵀuₖ - wₖ fₖ*(sₖ))   subject to   Aᵀu + c = 0
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.place import HOST, Place
from convexlin._problem.ball import Ball, stacked
from convexlin._problem.functions.base import Function, Numbers, Scalar
from convexlin._problem.operators import Operator


class Term(NamedTuple):
    """``weights`` are positive, with one for each group. A constraint's are 1."""

    function: Function
    rows: slice
    weights: Ball


class Auxiliary(NamedTuple):
    """Variables that reading added. ``best`` gives their values from A x + b and its error."""

    variables: slice
    A: Operator
    b: Ball
    best: Callable[[Numbers, Numbers], Numbers]


@dataclass(frozen=True, eq=False)
class Problem:
    terms: tuple[Term, ...]
    A: Operator
    b: Ball
    c: Ball
    constant: Ball
    auxiliaries: tuple[Auxiliary, ...] = ()
    runs: tuple[slice, ...] = ()
    """The entries of x that make up each variable, the auxiliary ones included."""
    offsets: Numbers | None = None
    """For each row, the size of b in the constraint that it is part of. By default, its own."""

    @property
    def n(self) -> int:
        return self.A.shape[1]

    @cached_property
    def weights(self) -> Ball:
        """Each row's."""
        spread = (t.weights[t.function.spread(np.arange(len(t.weights.value)))] for t in self.terms)
        return stacked(list(spread))

    def rows_of(self, function: Function) -> Numbers:
        """Whether each row has this kind of function."""
        found = np.zeros(self.A.shape[0], dtype=bool)
        for term in self.terms:
            found[term.rows] = term.function.kind == function.kind
        return found

    def to(self, place: Place) -> Problem:
        """With its dense matrix algebra on a device, for a solver."""
        if place == HOST and all(block.matrix.rows.place == HOST for block in self.A.blocks):
            return self
        terms = tuple(term._replace(function=term.function.to(place)) for term in self.terms)
        return replace(self, terms=terms, A=self.A.to(place))

    def arguments(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """A x + b, and a bound on its error."""
        return _shifted(self.A, self.b, x)

    def completed(self, x: Numbers) -> Numbers:
        """x with the best values of the auxiliary variables, given those of the user's."""
        x = x.copy()
        for variables, A, b, best in self.auxiliaries:
            x[variables] = best(*_shifted(A, b, x))
        return x

    @cached_property
    def single_rows(self) -> tuple[Numbers, Numbers, Numbers]:
        """The rows that hold one variable alone, their variables, and where each row is zero."""
        outer = self.A.outer.value
        rows = np.flatnonzero(np.diff(outer.indptr) == 1)
        rows = rows[outer.indices[outer.indptr[rows]] < self.n]
        first = outer.indptr[rows]
        return rows, outer.indices[first], -self.b.value[rows] / outer.data[first] + 0.0

    @cached_property
    def bounds(self) -> tuple[Numbers, Numbers]:
        """The least and the greatest value of each variable that those rows' domains allow."""
        limited = np.zeros((2, self.A.shape[0]), dtype=bool)
        for function, span, _ in self.terms:
            if isinstance(function, Scalar):
                limited[:, span] = np.isfinite(function.domain)[:, None]
        rows, variables, zeros = self.single_rows
        outer = self.A.outer.value
        below, above = np.where(
            outer.data[outer.indptr[rows]] > 0, limited[:, rows], limited[::-1, rows]
        )
        lower, upper = np.full(self.n, -np.inf), np.full(self.n, np.inf)
        np.maximum.at(lower, variables[below], zeros[below])
        np.minimum.at(upper, variables[above], zeros[above])
        return lower, upper

    @cached_property
    def column_norms(self) -> Numbers:
        """With rows of unit length, so that no one constraint's units decide them."""
        norms = np.ones(self.n)
        for _ in range(2):
            rows = self.A.row_squares(1 / norms**2)
            norms = np.sqrt(self.A.column_squares(1 / np.where(rows > 0, rows, 1.0)))
            norms = np.where(norms > 0, norms, 1.0)
        return norms

    @cached_property
    def row_norms(self) -> Numbers:
        """With each variable in the units that give its column a norm of 1."""
        return np.sqrt(self.A.row_squares(1 / self.column_norms**2))

    @cached_property
    def reach(self) -> Numbers:
        """How large the offsets ask each variable to be. A limit that holds at 0 asks nothing."""
        b, lengths = self.b.value, self.row_norms
        asking = (lengths > 0) & (b != 0)
        for function, rows, _ in self.terms:
            if function.indicator and function.width == 1:
                asking[rows] &= function.violation(b[rows], 0 * b[rows]) > 0
        furthest = np.max(abs(b[asking]) / lengths[asking], initial=0.0)
        return (furthest or np.inf) / self.column_norms

    @property
    def is_constant(self) -> bool:
        """Whether the objective is, so that only the constraints are to be met."""
        return not self.c.size.any() and all(term.function.indicator for term in self.terms)

    def inner_multipliers(self, z: Numbers, u: Numbers) -> Numbers:
        """Of about the size of u, and well inside the conjugates' domains."""
        inner, w = np.zeros(len(u)), self.weights.value
        for function, rows, _ in self.terms:
            f = function.near(z[rows])
            inner[rows] = w[rows] * f.admissible(f.inner_slope(f.admissible(u[rows] / w[rows])))
        return inner

    def sizes(self, x: Numbers) -> Numbers:
        """|x|, but no less than an average variable's in the units of each column."""
        return np.maximum(abs(x), np.mean(abs(x) * self.column_norms) / self.column_norms)


@dataclass(frozen=True)
class Proposal:
    """A solver's point, with a multiplier for each row. Nothing in it is trusted.

    ``estimate`` is the solver's guess of the gap, which only decides when the referee is called.
    """

    x: Numbers
    u: Numbers
    estimate: float = 0.0


def best_of_each(variables: Numbers, scores: Numbers, n: int) -> Numbers:
    """For each of the n variables that is listed, the place of its highest score."""
    highest, best = np.full(n, -np.inf), np.full(n, -1)
    np.maximum.at(highest, variables, scores)
    places = np.flatnonzero(scores == highest[variables])
    best[variables[places]] = places
    return best[best >= 0]


def _shifted(A: Operator, b: Ball, x: Numbers) -> tuple[Numbers, Numbers]:
    product, error = A.times_with_error(x)
    z = product + b.value
    rounding = np.minimum(EPS * abs(z), np.minimum(abs(product), abs(b.value)))
    return z, error + b.radius + rounding
