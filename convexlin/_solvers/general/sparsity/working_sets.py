"""Working sets of variables, as in Blitz (Johnson and Guestrin, 2015).

With u the multipliers of the other terms, a variable is optimal at zero while its part of
v = -Aᵀu - c is a slope of the penalty there. The set takes in those that break this rule most,
until none does. Each set is solved by `ProximalNewton` if the other terms are smooth in one data
matrix, and otherwise by the general routes.

The penalty is taken a little smaller than it is, so that each of its multipliers has room to absorb
its own variable's rounding. That spares the referee any factorization.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeAlias

import numpy as np

from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.log_sum_exp import LogSumExp
from convexlin._solvers.general.sparsity.design import design_of
from convexlin._solvers.general.sparsity.newton import ProximalNewton, is_smooth
from convexlin._solvers.general.sparsity.penalty import PenaltyRows
from convexlin._solvers.general.sparsity.restriction import restricted
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.loop import Route
from convexlin._solvers.reductions import ROUGHEST

Method: TypeAlias = Callable[[Problem, SolverLimits], Iterator[Proposal]]
_Solve: TypeAlias = Callable[[Numbers, Numbers, float, float], Proposal | None]
"""(set, start, share of the penalty, accuracy) ↦ a point with the other terms' multipliers."""

_FEW_VARIABLES, _FEW_ENTRIES = 400, 200_000
"""Up to here, the general routes are done before numba has been loaded."""
_WIDE = 3
"""The general routes gain from a set with this share of the variables, and no larger."""
_FIRST = 200  # columns
_IN_USE = 0.9  # the score from which a variable counts as being in use
_NEARLY = 0.1  # once no score outside the set exceeds 1 by more, the set is solved in full
_FEW_CONSTRAINTS = 10  # if more are broken at zero, a small set is unlikely to meet them
_ROOMS = 1 / 4, 1 / 100
"""Shares of the tolerance that the penalty gives up. The second is for terms that cancel."""
_SMALL = 1e-3  # of the largest entry: an interior point leaves its zeros far below that
_MOST_STEPS = 300  # of the general routes on one set


class WorkingSets:
    """``newton`` is None unless the other terms suit it. Its set is handed on if it stalls."""

    def __init__(
        self, problem: Problem, own: PenaltyRows, limits: SolverLimits, general: Method
    ) -> None:
        self.problem, self.own, self.limits, self._general = problem, own, limits, general
        A, b = problem.A.rows(own.rest), problem.b[own.rest]
        self._rest = Problem(own.terms, A, b, problem.c, problem.constant)
        self._sparse = own.penalty.level > 0
        """The variables that the penalty can keep at zero."""
        self._last: Proposal | None = None
        design = design_of(A) if all(map(is_smooth, own.terms)) else None
        self.newton = design and ProximalNewton(self._rest, design, limits)
        self._first = _FIRST * (len(design.rows) if design else 1)

    def routes(self, start: Proposal | None) -> list[Route]:
        solvers = {"coordinate": self._by_newton} if self.newton else {}
        if self._suits_general_routes():
            solvers["active_set"] = self._by_general_routes
        return [
            Route(name, "primal", partial(self._proposals, solve, start))
            for name, solve in solvers.items()
        ]

    def _suits_general_routes(self) -> bool:
        """The softmax has a route of its own."""
        terms, sparse = self._rest.terms, int(np.count_nonzero(self._sparse))
        narrow = sparse < _WIDE * max(len(self.own.rest), self.problem.n - sparse + _FIRST)
        if narrow or any(isinstance(term.function, LogSumExp) for term in terms):
            return False
        x = self.problem.completed(np.zeros(self.problem.n))
        z = self._rest.A.times(x) + self._rest.b.value
        broken = (np.count_nonzero(f.violation(z[rows], 0 * z[rows])) for f, rows, _ in terms)
        return bool(sum(broken) <= _FEW_CONSTRAINTS)

    def _proposals(self, solve: _Solve, start: Proposal | None) -> Iterator[Proposal]:
        penalty, tol, start = self.own.penalty, self.limits.tol, self._last or start
        x = np.zeros(self.problem.n) if start is None else np.nan_to_num(start.x)
        u = self._first_multipliers() if start is None else start.u[self.own.rest]
        scores = self._scores(self._negative_gradient(u))
        held = ~self._sparse | ((penalty.lengths(x) > 0) & (scores > _IN_USE))
        for room in (share * tol for share in _ROOMS):
            aim, finest, accuracy = 1 - room, room / 10, 1.0
            outside = np.max(scores, where=~held, initial=0.0) - aim
            while (
                grows := outside > finest or not (held & self._sparse).any()
            ) or accuracy > finest:
                if grows:
                    held = held | self._newcomers(scores, held, aim)
                accuracy = min(outside**2 / 100, ROUGHEST) if outside > _NEARLY else finest
                if (found := solve(held, x * held, aim, accuracy)) is None:
                    return
                x, v = found.x, self._negative_gradient(found.u)
                scores = self._scores(v)
                outside = np.max(scores, where=~held, initial=0.0) - aim
                u = self.own.multipliers(v, found.u, aim)
                self._last = Proposal(x, u)
                if not self.problem.c.size.any():  # then shrinking u gives every row room
                    steepest = np.max(scores, where=penalty.ridge == 0, initial=1.0)
                    u = u * ((1 - room / 2) / steepest)
                estimate = max(found.estimate, accuracy, outside) * tol / room
                yield Proposal(x, u, min(estimate, 1.0))

    def _first_multipliers(self) -> Numbers:
        z, u = self._rest.b.value, np.zeros(len(self._rest.b.value))
        for function, rows, weights in self._rest.terms:
            step = np.full(len(weights.value), 1e-3 * abs(z[rows]).mean() or 1.0)
            u[rows] = function.spread(weights.value) * function.envelope(z[rows], step).slope
        return u

    def _negative_gradient(self, u: Numbers) -> Numbers:
        return -self._rest.A.transposed_times(u) - self.problem.c.value

    def _scores(self, v: Numbers) -> Numbers:
        """Above 1 where v is no slope at zero, and v / score then is one."""
        penalty = self.own.penalty
        boxed = np.where(self._sparse, np.maximum(v / penalty.high, v / penalty.low), 0.0)
        rest = penalty.lengths(v - np.clip(v, penalty.low, penalty.high))
        return np.where(penalty.radius > 0, rest / penalty.radius, boxed)

    def _newcomers(self, scores: Numbers, held: Numbers, aim: float) -> Numbers:
        """The steepest, in whole groups. Those that are nearly steep enough save rounds."""
        waiting = np.flatnonzero(~held)
        wanted, in_use = np.count_nonzero(scores[waiting] > aim), np.sum(scores[held] > _IN_USE)
        count = min(2 * wanted + self._first // 4, max(in_use, self._first), len(waiting))
        group = self.own.penalty.group
        steepest = waiting[np.argpartition(-scores[waiting], count - 1)[:count]]
        return np.bincount(group[steepest], minlength=len(group))[group] > 0

    def _by_newton(self, held: Numbers, x: Numbers, aim: float, accuracy: float) -> Proposal | None:
        assert self.newton
        return self.newton.solve(held, x, self.own.penalty.scaled(aim), accuracy)

    def _by_general_routes(
        self, held: Numbers, x: Numbers, aim: float, accuracy: float
    ) -> Proposal | None:
        if 2 * np.count_nonzero(held) > len(held):
            return None
        small, rows = restricted(self.problem, self.own, held, aim)
        points = self._general(small, replace(self.limits, tol=accuracy))
        for found in islice(points, _MOST_STEPS):
            if found.estimate <= accuracy or self.limits.expired:
                x, u = np.zeros(len(held)), np.zeros(len(rows))
                x[held], u[rows] = found.x, found.u
                u = u[self.own.rest]
                return Proposal(self._with_zeros(x, u, accuracy), u, found.estimate)
        return None

    def _with_zeros(self, x: Numbers, u: Numbers, accuracy: float) -> Numbers:
        """An interior point has no zeros. They are set where the slope has more room than x has
        size, unless that could break a constraint, or costs more than a few times the accuracy."""
        rest, penalty = self._rest, self.own.penalty
        if any(term.function.indicator for term in rest.terms):
            return x
        room = 1 - self._scores(self._negative_gradient(u))
        lengths = penalty.lengths(x) * penalty.level
        zeroed = np.where(self._sparse & (lengths < room * _SMALL * lengths.max()), 0.0, x)

        def objective(x: Numbers) -> float:
            z = rest.A.times(x) + rest.b.value
            values = sum(w.value @ f.value(z[rows]) for f, rows, w in rest.terms)
            return float(values + rest.c.value @ x + penalty.rise(np.zeros(len(x)), x))

        before = objective(x)
        return zeroed if objective(zeroed) <= before + 10 * accuracy * abs(before) else x


@np.errstate(all="ignore")
def working_sets(problem: Problem, limits: SolverLimits, general: Method) -> WorkingSets | None:
    """None unless the problem is large, in this process, and has such a penalty."""
    data = [block.matrix.rows for block in problem.A.blocks]
    entries = problem.A.outer.value.nnz + sum(
        block.copies * block.matrix.rows.entries for block in problem.A.blocks
    )
    if problem.n <= _FEW_VARIABLES or entries <= _FEW_ENTRIES:
        return None
    if not all(rows.local and rows.place.is_host for rows in data):
        return None
    kinked = [t.rows for t in problem.terms if not (t.function.smooth or t.function.indicator)]
    lengths = np.diff(problem.A.outer.value.indptr)
    if sum(np.count_nonzero(lengths[rows] == 1) for rows in kinked) <= problem.n / 2:
        return None  # which is quicker to see than what follows
    own = PenaltyRows(problem)
    if not own.terms or np.count_nonzero(own.penalty.level) <= problem.n / 2:
        return None
    return WorkingSets(problem, own, limits, general)
