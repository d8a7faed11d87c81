"""Proofs that a general problem has no optimum.

It is infeasible if the same constraints, with an objective of 0, have a lower bound above 0: the
multipliers are then Farkas's. It is unbounded if it is feasible and, along some direction d, the
terms' rates of growth and cᵀd add up to less than 0.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.errors import NoMinimizerError
from convexlin._certificate.general.upper import evaluate
from convexlin._problem.ball import Ball, assembled, diagonal
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.piecewise import NONPOSITIVE

_RAY_ROUNDING = 16 * EPS
"""How far a direction may miss a constraint, relative to its terms."""
_CLEAR_FALL = 1e-9
"""A rate of growth counts as negative below this share of its terms."""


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
def _rate(problem: Problem, direction: Numbers) -> float:
    """The objective's rate of growth as a share of its terms, or inf if it leaves a domain."""
    found = evaluate(_rates(problem), direction)
    if not ((found.excess <= _RAY_ROUNDING) | (found.violation <= 4 * found.error)).all():
        return np.inf
    return found.at_most / (
        found.size + float(abs(problem.c.value) @ problem.sizes(direction)) or 1.0
    )


def falls_for_ever(problem: Problem, direction: Numbers) -> bool:
    return _rate(problem, direction) < -_CLEAR_FALL


def never_rises(problem: Problem, direction: Numbers) -> bool:
    return _rate(problem, direction) <= _CLEAR_FALL
