"""The search for the C whose soft margin spends the budget.

H(C), the total hinge loss at the optimum for C, is continuous, piecewise linear and never rises.
So the root of H(C) = B is bracketed and then interpolated. Every trial adds to both bounds, and
nothing rests on the search itself being right.
"""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import brentq

from convexlin._base.arrays.backend import EPS, to_host
from convexlin._base.errors import NotSeparableError
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.referee import Referee, Verdict
from convexlin._certificate.upper import FEASIBILITY
from convexlin._models.budgeted import bounds, witness
from convexlin._models.declaration import Declaration
from convexlin._models.soft_margin.fits import MeasuredFit, is_small, measure, soft_margin
from convexlin._models.soft_margin.least_hinge import LeastHinge, least_hinge
from convexlin._models.soft_margin.trials import (
    FINEST,
    MOST_FAILURES,
    ROUGHEST,
    STRIDE,
    nearest_start,
    needed_gap,
    typical_square,
)
from convexlin._models.solving import Request
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.loop import Route, Run
from convexlin._solvers.progress import Monitor
from convexlin._solvers.routes import plan
from convexlin.losses import HardMargin

_MOST_TRIALS = 80
_POLISHING_TRIALS = 3
"""A gap of tol pins C only to its square root, so a small problem goes on for this many trials."""


@dataclass(frozen=True)
class Trial:
    """The soft margin at ``C``, and the ``lower`` bound that it gives the budget form."""

    C: float
    verdict: Verdict
    fit: MeasuredFit
    lower: float
    route: Route


class _Finished(Exception):
    """Leaves the root finder, which cannot know of gaps and limits."""


@dataclass
class BudgetSearch:
    """After `run`, ``fit`` is the best classifier and ``dual`` the trial with the best bound."""

    declaration: Declaration
    spec: Spec
    budget: float
    request: Request
    stop: str = "stalled"
    _trials: dict[float, Trial] = field(default_factory=dict)
    _feasible: MeasuredFit | None = None
    _least: LeastHinge | None = None
    _failures: int = 0

    def __post_init__(self) -> None:
        self.limits = self.request.limits
        self.monitor = Monitor(self.limits, self.request.progress)

    def run(self) -> BudgetSearch:
        witness.require_binding(self.spec, self.budget)
        with self.monitor, contextlib.suppress(_Finished):
            if self.budget == 0:
                self._hard_margin()
            else:
                brentq(self._overspend, *self._bracket(), xtol=1e-300, rtol=4 * EPS, disp=False)
        if self.budget and not self._feasible and self.stop == "stalled":
            self._detect_no_solution()
        return self

    @property
    def dual(self) -> Trial:
        return max(self._trials.values(), key=lambda t: (t.lower, -abs(t.fit.spent - self.budget)))

    @property
    def fit(self) -> MeasuredFit:
        nearest = min(self._trials.values(), key=lambda trial: trial.fit.spent_at_most)
        return self._feasible or self._at_the_least() or nearest.fit

    @property
    def certificate(self) -> Certificate:
        dual, upper = self.dual, math.inf
        notes = dual.verdict.certificate.assumptions
        if self._feasible:
            upper = self._feasible.objective_at_most
        elif fit := self._at_the_least():
            upper = max(fit.objective_at_most, dual.lower)
            notes += (
                f"the budget, the least possible, need hold only to a relative {FEASIBILITY:g}",
            )
        return Certificate(
            dual.lower if dual.lower <= upper else 0.0, upper, self.limits.tol, notes
        )

    def _at_the_least(self) -> MeasuredFit | None:
        """With the least possible budget, nothing spends less and rounding decides what fits."""
        if not (self._least and self._least.lower >= self.budget * (1 - FEASIBILITY)):
            return None
        charged = [
            replace(t.fit, objective_at_most=t.fit.objective_at_most + 2 * t.C * excess)
            for t in self._trials.values()
            if (excess := t.fit.spent_at_most - self.budget) <= FEASIBILITY * self.budget
        ]
        return min(charged, key=lambda fit: fit.objective_at_most, default=None)

    def _bracket(self) -> tuple[float, float]:
        spec = self.spec
        C = math.sqrt(spec.rows.n) / (spec.targets.weight * typical_square(spec))
        too_small = self._overspend(C) > 0
        while True:
            previous, C = C, C * STRIDE if too_small else C / STRIDE
            if (self._overspend(C) > 0) != too_small:
                return previous, C
            before, after = (self._overspend(each) for each in (previous, C))
            if too_small and not self._least and 4 * (before - after) < after + 1e-9 * self.budget:
                self._detect_no_solution()  # H has levelled off above the budget
                self._record(self._trials[C])

    def _detect_no_solution(self) -> None:
        """Look, once, for a proof that the budget is too small."""
        if self._least is None:
            # A tested kernel's diagonal may have been raised, which would tell equal rows apart.
            plain = self.declaration.unchecked if self.spec.gram else self.spec
            self._least = least_hinge(plain, self.limits)
            witness.require_enough(self.spec, self.budget, self._least)

    def _overspend(self, C: float) -> float:
        if C not in self._trials:
            self._trials[C] = self._trial(C)
            self._improve(self._trials[C].fit)
            self._record(self._trials[C])
        return min(self._trials[C].fit.spent_at_most, 1e300) - self.budget

    def _trial(self, C: float) -> Trial:
        """Solve accurately enough to know on which side of the budget C is, or else to finish."""
        soft, tol = soft_margin(self.spec, C), max(min(self.limits.tol, ROUGHEST), FINEST)
        start = nearest_start({t.C: t.verdict.point for t in self._trials.values()}, C)
        verdict = None
        while True:
            found, route = self._solve(soft, tol, start)
            verdict = verdict.joined(found) if verdict else found
            start, known = verdict.point, verdict.certificate
            fit = measure(self.spec, start.w, start.b)
            miss = C * abs(fit.spent - self.budget)
            needed = needed_gap(miss, 2 * fit.objective, self.limits.tol / 4) / known.upper
            if known.gap <= needed or not found.certificate.certified or tol == FINEST:
                break
            tol = max(min(needed, tol) / 2, FINEST)
        self._failures += not known.gap <= needed
        return Trial(C, verdict, fit, bounds.lower_bound(known.lower, C, self.budget), route)

    def _solve(self, spec: Spec, tol: float, start: PrimalDual | None) -> tuple[Verdict, Route]:
        limits = replace(self.limits, tol=tol)
        if limits.max_iter:
            limits = replace(limits, max_iter=max(limits.max_iter - self.monitor.iterations, 1))
        if self.request.solver != "first_order" and is_small(spec):
            start = None  # "auto" then stays with CVXPY, whose answers are polished
        elif start:
            start = replace(start, estimate=0.0)
        run = Run(Referee(spec, tol), Monitor(limits))
        verdict = run.follow(plan(spec, self.request.solver, self.request.form, limits, start))
        self.monitor.iterations += run.monitor.iterations
        self.stop = self.monitor.limit_reached or "stalled"
        assert run.route
        return verdict, run.route

    def _improve(self, latest: MeasuredFit) -> None:
        fits = [trial.fit for trial in self._trials.values()]
        over = [fit for fit in fits if fit.spent_at_most > self.budget]
        under = [fit for fit in fits if not fit.spent_at_most > self.budget]
        candidates = [latest if under else bounds.stretched(self.spec, latest)]
        if over and under:
            ends = min(over, key=_spending), max(under, key=_spending)
            candidates.append(bounds.mixture(self.spec, self.budget, *ends))
        if self._feasible:
            candidates.append(self._feasible)
        feasible = [fit for fit in candidates if fit.spent_at_most <= self.budget]
        self._feasible = min(feasible, key=lambda fit: fit.objective_at_most, default=None)

    def _record(self, trial: Trial) -> None:
        known = self.certificate
        self.monitor.record(known)
        self.monitor.show(trial.route.solver, known.gap)
        spare = _POLISHING_TRIALS if is_small(self.spec) and known.gap > 1e-12 else 0
        done = sum(step.gap <= known.tol for step in self.monitor.history) > spare
        hopeless = self._failures >= MOST_FAILURES or len(self._trials) >= _MOST_TRIALS
        if done or hopeless or self.stop != "stalled":
            raise _Finished

    def _hard_margin(self) -> None:
        """One solve. Every C from the largest α / s onwards has the same answer."""
        rows, s = self.spec.rows, to_host(self.spec.rows.whole.c)
        unweighted = rows.transformed(lambda block: block._replace(c=1 + 0 * block.c))
        hard = replace(self.spec, rows=unweighted, loss=HardMargin())
        try:
            verdict, route = self._solve(hard, self.limits.tol, None)
        except NotSeparableError as error:
            raise witness.ZeroBudgetError.of(error, s) from None
        point, known = verdict.point, verdict.certificate
        assert point.u
        slopes = rows.fetch(point.u) / s
        C = float(np.abs(slopes).max()) or 1.0
        point = replace(point, u=rows.split(rows.place.put(slopes / C)))
        fit = measure(self.spec, point.w, point.b)
        if math.isfinite(known.upper):
            fit = self._feasible = MeasuredFit(
                point.w, point.b, verdict.objective, known.upper, 0.0, 0.0
            )
        self._trials[C] = Trial(C, replace(verdict, point=point), fit, known.lower, route)
        self._record(self._trials[C])


def _spending(fit: MeasuredFit) -> float:
    return fit.spent_at_most
