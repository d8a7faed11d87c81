"""A small problem below a tall one, whose lower bounds are therefore the tall one's too.

For any slope s,  f(z) ≥ sᵀz - f*(s).  So all but a sample of one term's groups can be replaced by
that linear function. Only the sample's multipliers can then be corrected, which is enough when few
variables lack a row of their own, and the referee works on a few thousand rows in place of all.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.clock import Clock
from convexlin._certificate.general.lower import LowerBound, lower_bound
from convexlin._certificate.general.upper import Primal
from convexlin._problem.ball import Ball, summed
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Numbers, Scalar
from convexlin._problem.functions.log_sum_exp import LogSumExp

_MOST_GROUPS, _LEAST_SAVING, _GROUPS_PER_VARIABLE = 500, 32, 8
_TALL = 20_000
"""With fewer rows, correcting all of them costs little."""


def tall_term(problem: Problem) -> Term | None:
    """A smooth term that has most of many rows, and the same function for each of its groups."""
    for term in problem.terms:
        function, height = term.function, term.rows.stop - term.rows.start
        if height >= max(_TALL, problem.A.shape[0] / 2) and function.smooth:
            alike = isinstance(function, Scalar | LogSumExp) and function.kind is not function
            return term if alike else None
    return None


def frozen_bound(
    problem: Problem,
    term: Term,
    primal: Primal,
    u: Numbers,
    enough: float,
    clock: Clock | None = None,
) -> LowerBound | None:
    """As `lower_bound`, with most of this term's multipliers held. None if that cannot help."""
    function, rows, weights = term
    single, variables, _ = problem.single_rows
    elsewhere = (single < rows.start) | (single >= rows.stop)
    loose = problem.n - int(np.count_nonzero(np.bincount(variables[elsewhere])))
    count = min(len(weights.value) // _LEAST_SAVING, _MOST_GROUPS)
    if 2 * (count := max(count, _GROUPS_PER_VARIABLE * (loose + 1))) > len(weights.value):
        return None
    w = problem.weights[rows]
    s = function.admissible(u[rows] / w.value)
    groups = _roomy_groups(problem, term, w.value * function.room(s), count)
    entries = (function.width * groups[:, None] + np.arange(function.width)).ravel()
    conjugates = function.conjugate_upper(s, np.zeros(len(s)))
    conjugates[groups] = 0.0
    if not np.isfinite(conjugates).all():
        return None
    held, doubt = np.zeros((2, len(u)))
    held[rows] = w.value * s
    doubt[rows] = (w.radius + EPS * w.value) * abs(s) + w.size * function.slope_error(s)
    held[rows.start + entries] = doubt[rows.start + entries] = 0.0
    constant = problem.constant + _dot(-weights, Ball(conjugates))
    if problem.b.size[rows].any():
        constant += _dot(problem.b, Ball(held, doubt))

    kept = np.r_[: rows.start, rows.start + entries, rows.stop : len(u)]
    terms = [
        Term(t.function, slice(*np.searchsorted(kept, [t.rows.start, t.rows.stop]).tolist()), each)
        for t in problem.terms
        for each in [t.weights[groups] if t is term else t.weights]
    ]
    c = problem.c + problem.A.transposed_times_with_error(Ball(held, doubt))
    A, b = problem.A.rows(kept).on_used_data(), problem.b[kept]
    small = replace(problem, terms=tuple(terms), A=A, b=b, c=c, constant=constant)
    at = primal._replace(z=primal.z[kept], error=primal.error[kept])
    found = lower_bound(small, at, u[kept], enough, clock, left_out=problem.A.rows(rows))
    if found.bound == -math.inf and found.unbounded is None:  # flat for the sample alone
        return None
    slopes, radius = u / problem.weights.value, np.zeros(len(u))
    slopes[rows] = s
    slopes[kept], radius[kept] = found.slopes, found.radius
    return found._replace(slopes=slopes, radius=radius)


def _roomy_groups(problem: Problem, term: Term, rooms: Numbers, count: int) -> Numbers:
    """Drawn by their share of all the room, and of that of each variable which they hold."""
    squares, pattern = np.zeros(problem.A.shape[0]), problem.A.outer.size
    squares[term.rows] = rooms * rooms + 1e-300
    shares = np.zeros(pattern.shape[1])
    shares[: problem.n] = 1 / ((squares @ pattern)[: problem.n] + 1e-300)
    scores = (squares * (pattern @ shares + 1 / squares.sum()))[term.rows]
    scores = scores.reshape(-1, term.function.width) @ np.ones(term.function.width)
    keys = scores / np.random.default_rng(0).exponential(size=len(scores))
    return np.sort(np.argpartition(-keys, count)[:count])


def _dot(a: Ball, b: Ball) -> Ball:
    value, error = summed(products := a.value * b.value)
    error += EPS * abs(products).sum() + a.radius @ b.size + abs(a.value) @ b.radius
    return Ball(np.full(1, value), np.full(1, error * (1 + 1e-6)))
