"""The referee of a general problem. It bounds the optimum from a proposal and the data."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._base.clock import Clock
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.frozen import frozen_bound, tall_term
from convexlin._certificate.general.least_squares import MANY_VARIABLES
from convexlin._certificate.general.lower import LowerBound, lower_bound
from convexlin._certificate.general.singular import Relaxation, in_range, representer
from convexlin._certificate.general.upper import LARGEST_ALLOWANCE, Primal, evaluate
from convexlin._certificate.upper import FEASIBILITY
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.precise import precise

_NEARLY = 10
"""A gap of so many tolerances is left for the solver to close."""
_CANCELLED = 1e-12
"""An objective that is this share of its terms, or of its data's spread, has no digits left."""
_LARGE_TERMS = 1e-9
"""The most, as a share of the data's spread, that the rounding of a row's own terms excuses."""


@dataclass(frozen=True)
class Bounds:
    """A point and multipliers, with the bounds that they give the minimum.

    ``upper`` is infinite if the point misses a constraint by more than the ``allowance``.
    """

    referee: GeneralReferee
    primal: Primal
    upper: float
    dual: LowerBound
    u: Numbers
    atol: float
    allowance: float = FEASIBILITY

    def joined(self, other: Bounds) -> Bounds:
        """The better point of the two, with the better multipliers."""
        if other.certificate.certified:
            return other
        primal = self if self.upper < other.upper else other
        dual = self if self.dual.bound > other.dual.bound else other
        if dual.dual.bound > primal.upper:  # the point has gained from its allowance
            return dual
        return replace(primal, dual=dual.dual, u=dual.u)

    @cached_property
    def certificate(self) -> Certificate:
        """In the terms of the user's objective, which may be the negative of this one."""
        terms, tol = self.referee.problem.terms, self.referee.tol
        notes = [
            *(note for term in terms for note in term.function.assumptions),
            *self.dual.assumptions,
        ]
        lower = self.dual.bound
        if self.primal.violation.any() and math.isfinite(self.upper):
            text = f"constraints need hold only to a relative {self.allowance:g}"
            notes.append(Assumption(text, Assumed.FEASIBILITY))
            lower = min(lower, self.primal.at_least)
        lower, upper = sorted(self.referee.sign * bound + 0.0 for bound in (lower, self.upper))
        found = Certificate(
            lower, upper, tol, tuple(dict.fromkeys(notes)), -math.inf, atol=self.atol
        )
        if not found.exact_fit:
            return found
        text = f"a gap below {self.atol:.1e}, the rounding of the objective's terms, is closed"
        return replace(found, assumptions=(*found.assumptions, Assumption(text, Assumed.EXACT_FIT)))


class GeneralReferee:
    """The user's objective is ``sign`` times the problem's.

    A factorization is left out if the ``clock`` has no time for it.
    """

    is_cheap = detects_quickly = False
    is_small = True

    def __init__(
        self, problem: Problem, tol: float, sign: float = 1.0, clock: Clock | None = None
    ) -> None:
        self.problem, self.tol, self.sign, self.clock = problem, tol, sign, clock or Clock()

    @np.errstate(all="ignore")
    def certify(self, point: Proposal, *, thorough: bool = False) -> Bounds:
        problem, u = self.problem, np.nan_to_num(point.u, posinf=0.0, neginf=0.0)
        x = np.nan_to_num(point.x, posinf=0.0, neginf=0.0)
        x = problem.completed(np.clip(x, *problem.bounds))
        problem, primal = self._evaluated(x, carefully=point.estimate <= self.tol or thorough)
        allowed, charge = self.tol * abs(primal.at_most), primal.charge(u)
        enough = primal.at_most - max(allowed / 2, 0.9 * allowed - charge)
        if kernel := self._representer:
            dual = kernel.lower_bound(primal, u, enough, self.clock)
        else:
            sought = self._sought(point, primal, enough, thorough)
            dual = self._sampled_first(problem, primal, u, sought, enough)
            # With no bound at all, a long sum's rounding may have used up the multipliers' room.
            finished = point.estimate <= self.tol / (100 if dual.bound > -math.inf else 1)
            if finished and dual.bound < enough and problem is self.problem and self._precise:
                primal = evaluate(problem := self._precise, x)
                dual = lower_bound(problem, primal, u, enough, self.clock)
            if not dual.bound >= enough and (relaxed := self._in_range):
                other = relaxed.lower_bound(primal, u, enough, self.clock)
                dual = max(dual, other, key=lambda each: each.bound)
        if not dual.bound >= enough and not problem.c.size.any():
            # Without a linear term, multipliers of zero meet the equation exactly.
            plain = lower_bound(problem, primal, 0 * u, -math.inf, self.clock)
            dual = plain._replace(unbounded=dual.unbounded) if plain.bound > dual.bound else dual
        upper = primal.bound(0 * u if problem.is_constant else u, FEASIBILITY)
        if dual.bound > upper:  # the point has gained more from its allowance than it was charged
            upper = math.inf
        closed = upper - dual.bound <= self.tol / 2 * abs(upper) < math.inf
        return Bounds(self, primal, upper, dual, u, 0.0 if closed else self._atol(primal, u))

    @np.errstate(all="ignore")
    def on_trial(self, x: Numbers, known: Bounds) -> Bounds:
        """The bounds for the user's own x, which is not improved. ``known`` has the multipliers.

        Solvers stop slightly outside their constraints, so the allowance follows ``tol``. Beyond
        the usual one, only a feasible point can show that the charge for it is enough.
        """
        _, primal = self._evaluated(self.problem.completed(x), known.primal.x, carefully=True)
        primal = primal._replace(grounded=None)  # the known point shows what a root may gain
        allowance = max(min(self.tol, LARGEST_ALLOWANCE), FEASIBILITY)
        upper = primal.bound(0 * known.u if self.problem.is_constant else known.u, allowance)
        if primal.violation.any():
            upper = max(upper, known.upper)
        upper = max(upper, known.dual.bound)
        return replace(known, referee=self, primal=primal, upper=upper, allowance=allowance)

    def _sampled_first(
        self, problem: Problem, primal: Primal, u: Numbers, sought: float, enough: float
    ) -> LowerBound:
        """From a sample of a tall term's rows if that is ``enough``, and else from all of them."""
        if term := tall_term(problem):
            quick = frozen_bound(problem, term, primal, u, sought, self.clock)
            if quick and quick.bound >= enough:
                return quick
        return lower_bound(problem, primal, u, sought, self.clock)

    def _evaluated(
        self, x: Numbers, optimum: Numbers | None = None, *, carefully: bool
    ) -> tuple[Problem, Primal]:
        """In compensated arithmetic, if rounding takes much of the tolerance or the allowance."""
        primal = evaluate(self.problem, x, optimum)
        rounding = primal.at_most - primal.objective
        missed = ~(primal.excess <= FEASIBILITY)
        in_doubt = missed.any() and (primal.violation <= 2 * primal.error)[missed].all()
        matters = in_doubt or rounding > self.tol / 10 * abs(primal.at_most)
        if carefully and matters and self._precise:
            return self._precise, evaluate(self._precise, x, optimum)
        return self.problem, primal

    @cached_property
    def _precise(self) -> Problem | None:
        return precise(self.problem)

    def _sought(self, point: Proposal, primal: Primal, enough: float, thorough: bool) -> float:
        """The bound that ends the search. While a solver runs, its steps cost less than correcting
        many variables does."""
        if thorough or not point.estimate or self.problem.n <= MANY_VARIABLES:
            return enough
        if point.estimate > self.tol:
            return -sys.float_info.max
        return primal.at_most - _NEARLY * self.tol * abs(primal.at_most)

    def origin(self) -> Proposal:
        return Proposal(np.zeros(self.problem.n), np.zeros(self.problem.A.shape[0]))

    def cannot_resolve(self, verdict: Bounds) -> bool:
        return False

    def detect_no_solution(self) -> None:
        """A proof needs a solve of its own, so the caller seeks one once the routes have ended."""

    @cached_property
    def _representer(self) -> Relaxation | None:
        return representer(self.problem)

    @cached_property
    def _in_range(self) -> Relaxation | None:
        return in_range(self.problem)

    @cached_property
    def _natural_size(self) -> float:
        """Of the objective's terms at the origin or, if they vanish there, a unit away from it."""
        problem = self.problem
        for x in (np.zeros(problem.n), 1 / problem.column_norms):
            if 0 < (size := evaluate(problem, problem.completed(x)).size) < math.inf:
                return size
        return 0.0

    def _atol(self, primal: Primal, u: Numbers) -> float:
        """What rounding can cost: in the sum of the terms, and in each row's offset."""
        atol, priced = _CANCELLED * primal.size, 0.0
        rounding = FORMULA_ERROR * self.problem.A.magnitude(abs(primal.x))
        for function, rows, weights in self.problem.terms:
            b = self.problem.b.value[rows]
            spread = np.minimum(np.median(abs(b - np.median(b))), abs(b))
            noise = 8 * EPS * abs(b) + np.minimum(_CANCELLED * spread, 2 * abs(primal.z[rows]))
            noise += np.minimum(_LARGE_TERMS * spread + _CANCELLED / 10 * abs(b), rounding[rows])
            if function.indicator:
                priced += float(abs(u[rows]) @ noise)
            elif not function.restricts:
                points = 0 * b, primal.z[rows]  # a row far from its kink may not rise at all
                rises = [function.upper(z, noise) - function.upper(z, 0 * b) for z in points]
                atol += float(weights.value @ np.minimum(*rises))
        atol += min(priced, _CANCELLED * self._natural_size) + (4 * EPS) ** 2 * self._natural_size
        return atol if math.isfinite(atol) else 0.0
