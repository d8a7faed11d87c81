"""Proofs that a general problem has no optimum.

It is infeasible if the same constraints, with an objective of 0, have a lower bound above 0: the
multipliers are then Farkas's. It is unbounded if it is feasible and, along some direction d, the
terms' rates of growth and cᵀd add up to less than 0. A convex term never rises by more than its
rate, so a sum of 0 is enough if d also raises the argument of a logarithm or a root: that term has
a rate of 0, and yet falls without end.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.clock import Clock
from convexlin._base.errors import NoMinimizerError
from convexlin._certificate.general.lower import lower_bound
from convexlin._certificate.general.upper import Primal, evaluate
from convexlin._problem.ball import Ball, assembled, diagonal
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Function, Numbers, Scalar
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.piecewise import NONPOSITIVE
from convexlin._problem.functions.quadratic_form import QuadraticForm
from convexlin._problem.functions.spectral import Spectral, spectrum_error

_RAY_ROUNDING = 16 * EPS
"""How far a direction may miss a constraint, relative to its terms."""
_CLEAR_FALL = 1e-9
"""A rate of growth counts as negative below this share of its terms."""
_CLEAR_OF_CONE = 1e-5
"""The same for a ray that may miss a curved cone, and so gain the square root of its rounding."""
_TOWARDS_INTERIOR = (0.0, 1e-7)
"""Farkas's multipliers lie on the edge of their cones, where the lower bound may need room."""
MINOR = 1e-4
"""A constraint whose multiplier has less than this share of the force is no part of a conflict."""


class UnboundedError(NoMinimizerError):
    """The objective improves without end along ``direction``, which has each variable's move."""

    direction: Any

    def __init__(self, message: str, *, direction: dict[Any, Any] | None = None) -> None:
        super().__init__(message)
        self.direction = direction


def feasibility_problem(problem: Problem) -> tuple[Problem, Numbers]:
    """The constraints and the functions' domains alone, and the rows that they came from."""
    terms, kept = list[Term](), [np.zeros(0, dtype=int)]
    for function, rows, _ in problem.terms:
        if domain := function if function.indicator else function.restricts:
            start, size = sum(map(len, kept)), rows.stop - rows.start
            terms.append(
                Term(domain, slice(start, start + size), Ball(np.ones(size // domain.width)))
            )
            kept.append(np.arange(rows.start, rows.stop))
    index, zero = np.concatenate(kept), Ball(np.zeros(1))
    alone = Problem(
        tuple(terms),
        problem.A.rows(index),
        problem.b[index],
        Ball(np.zeros(problem.n)),
        zero,
        problem.auxiliaries,
        problem.runs,
        None if problem.offsets is None else problem.offsets[index],
    )
    return alone, index


@np.errstate(all="ignore")
def farkas_multipliers(
    constraints: Problem, primal: Primal, u: Numbers, clock: Clock
) -> Numbers | None:
    """Multipliers near a multiple of u that prove a `feasibility_problem` infeasible, or None."""
    u = np.nan_to_num(u, posinf=0.0, neginf=0.0)
    sizes = forces(constraints, u)
    if not (u := np.where(sizes > MINOR * sizes.max(initial=0.0), u, 0.0)).any():
        return None
    u /= abs(u).max()
    inner = np.where(u != 0, constraints.inner_multipliers(primal.z, u), 0.0)
    for share in _TOWARDS_INTERIOR:
        found = lower_bound(constraints, primal, u + share * (inner - u), math.ulp(0.0), clock)
        if found.bound > 0:
            return _with_bounds(constraints, found.slopes)
    return None


def forces(problem: Problem, u: Numbers) -> Numbers:
    """The multipliers' sizes, whatever the units of their rows."""
    return abs(u) * np.hypot(problem.row_norms, problem.b.value)


def _with_bounds(constraints: Problem, u: Numbers) -> Numbers:
    """A variable within two bounds may keep a residual, which is the multiplier of one of them."""
    residual, (rows, variables, zeros) = constraints.A.transposed_times(u), constraints.single_rows
    lower, upper = constraints.bounds
    outer, change = constraints.A.outer.value, np.zeros(len(u))
    change[rows] = -residual[variables] / outer.data[outer.indptr[rows]]
    allowed = np.zeros(len(u), dtype=bool)
    for function, span, _ in constraints.terms:
        if isinstance(function, Scalar):
            allowed[span] = function.admissible(change[span]) == change[span]
    pressed = allowed[rows] & (zeros == np.where(residual > 0, lower, upper)[variables])
    chosen = rows[pressed][np.unique(variables[pressed], return_index=True)[1]]
    return u + np.bincount(chosen, change[chosen], len(u))


def _rates(problem: Problem) -> Problem:
    terms = tuple(term._replace(function=term.function.recession()) for term in problem.terms)
    return replace(
        problem, terms=terms, b=Ball(0 * problem.b.value), constant=Ball(np.zeros(1)), offsets=None
    )


def recession_problem(problem: Problem) -> Problem:
    """The search for the steepest ray: the rates of growth, with each entry of d within a box."""
    rates, (m, n) = _rates(problem), problem.A.shape
    outer, unit = problem.A.outer, diagonal(Ball(problem.column_norms))
    pieces = [(0, 0, outer), (m, 0, unit), (m + n, 0, -unit)]
    A = replace(problem.A, outer=assembled(pieces, (m + 2 * n, outer.value.shape[1])))
    box = Term(NONPOSITIVE, slice(m, m + 2 * n), Ball(np.ones(2 * n)))
    b = Ball(np.repeat([0.0, -1.0], [m, 2 * n]))
    return Problem((*rates.terms, box), A, b, problem.c, rates.constant)


@np.errstate(all="ignore")
def _along(problem: Problem, direction: Numbers) -> Primal | None:
    """The rates of growth, or None if the ray leaves a domain by more than rounding.

    A row is measured by its own terms, unless a matrix mixes it with others. However small its
    entry for some variable is beside the others, it stops a ray that moves only that variable.
    """
    found, terms = (
        evaluate(rates := _rates(problem), direction),
        problem.A.magnitude(abs(direction)),
    )
    allowed = 4 * found.error
    for function, rows, _ in rates.terms:
        inner, z, sizes = function, found.z[rows], terms[rows]
        if isinstance(function, Epigraph):
            inner, sizes = function.f, function.with_sums(z, sizes)
        if isinstance(inner, Spectral) and _is_semidefinite(inner, z, sizes):
            allowed[rows.start : rows.start + inner.width] = np.inf
        elif isinstance(inner, QuadraticForm):
            sizes = sizes.max()
        allowed[rows] += _RAY_ROUNDING * sizes
    return found if (found.violation <= allowed).all() else None


def _is_semidefinite(cone: Spectral, z: Numbers, terms: Numbers) -> bool:
    """To rounding, with its diagonal terms scaled to 1, so that no row excuses another."""
    matrix, unit = (
        cone.matrix(z[: cone.width]),
        np.sqrt(cone.matrix(terms[: cone.width]).diagonal()),
    )
    scaled = np.where(matrix == 0, 0.0, matrix / np.outer(unit, unit))
    if not np.isfinite(scaled).all():
        return False
    return bool(np.linalg.eigvalsh(scaled)[0] >= -spectrum_error(cone.side, scaled, np.zeros(1)))


def falls_for_ever(problem: Problem, direction: Numbers) -> bool:
    if not (rates := _along(problem, direction)):
        return False
    curved = (rows for f, rows, _ in problem.terms if not isinstance(f, Scalar))
    missed = any(rates.violation[rows].any() for rows in curved)
    clear = _CLEAR_OF_CONE if missed else _CLEAR_FALL
    if rates.at_most < -clear * _size(problem, rates, problem.sizes(direction)):
        return True
    rate = abs(rates.at_most) if missed else rates.at_most  # the miss may explain an unclear fall
    if not rate <= _RAY_ROUNDING * _size(problem, rates, abs(direction)):
        return False
    rising = rates.z > clear * problem.A.magnitude(problem.sizes(direction))
    return any((_falls_slowly(f) & rising[rows]).any() for f, rows, _ in problem.terms)


def never_rises(problem: Problem, direction: Numbers) -> bool:
    if not (rates := _along(problem, direction)):
        return False
    return rates.at_most <= _CLEAR_FALL * _size(problem, rates, problem.sizes(direction))


def _size(problem: Problem, rates: Primal, sizes: Numbers) -> float:
    """Of the terms in the objective's rate, for a direction whose entries have these sizes."""
    return rates.size + float(abs(problem.c.value) @ sizes)


def _falls_slowly(function: Function) -> Numbers | bool:
    """Whether raising an entry of its argument, and lowering none, takes it down without end."""
    if isinstance(function, Spectral):  # a diagonal entry takes the largest eigenvalue with it
        return (function.scale == 1) & _falls_slowly(function.g)
    return isinstance(function, NegativeLog) or (isinstance(function, Scalar) and function.root > 1)
