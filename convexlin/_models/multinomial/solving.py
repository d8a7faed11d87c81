"""One solve of a multinomial model by the general core, with its findings as W and b."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from convexlin._base.assumptions import Assumed, kind_of
from convexlin._base.errors import NoMinimizerError
from convexlin._certificate.basis import basis_of, can_factor
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.referee import Bounds, GeneralReferee
from convexlin._models.composed.solution import statuses
from convexlin._models.general.diagnosis import Diagnosis
from convexlin._models.general.solving import General
from convexlin._models.multinomial import conic
from convexlin._models.multinomial.reading import SoftmaxReading
from convexlin._models.multinomial.referee import SoftmaxReferee
from convexlin._models.multinomial.spec import SoftmaxSpec
from convexlin._models.results.prices import ConstraintReport
from convexlin._models.solving import Request
from convexlin._problem.composite import Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.routes import Routes
from convexlin._solvers.loop import Route, Run

_SMALL_CONES, _SMALL_ENTRIES, _ALL_DIGITS = 1000, 10_000, 1e-12
"""Up to this size a few more steps cost nothing, and "auto" takes them to this estimated gap."""
_POLISHING_STEPS, _FINE_STEPS = 30, 90


class Softmax:
    """The solvers and the lower bound work on ``spec.centred``."""

    def __init__(self, spec: SoftmaxSpec) -> None:
        self.spec, self.reading = spec, SoftmaxReading(spec.centred)
        self.problem = self.reading.problem

    def run(self, request: Request, start: Proposal | None = None) -> Run[Bounds]:
        place, limits = self.spec.rows.place, request.limits
        cones, entries = conic.size(self.spec)
        form = "primal" if request.form == "auto" else request.form
        declared = Route("clarabel", form, partial(self._conic, form, request))
        small = request.solver == "auto" and cones <= _SMALL_CONES and entries <= _SMALL_ENTRIES
        if start is not None and (len(start.u), len(start.x)) != self.problem.A.shape:
            start = None
        routes = Routes(self.problem, limits, start)
        plan = [declared] if request.solver == "clarabel" else routes.plan("first_order")
        if small and place.is_host:
            plan = [
                plan[0]._replace(points=partial(self._to_all_digits, request, start)),
                *plan,
                declared,
            ]
        run = request.follow(self._referee(request), plan)
        assert run.best
        if run.stop == "stalled" and self.spec.constraints:
            Diagnosis(self.reading, request).conclude(run.best, routes.last_moves())
        return run

    def answer(self, best: Bounds) -> tuple[Numbers, Numbers, Bounds]:
        """W and b for the declared columns, and their bounds."""
        W, b = self.reading.coefficients(best.primal.x)
        if not self.spec.shift.any():
            return W, b, best
        b = b - self.spec.shift @ W
        b = b if self.spec.constraints else b - b.mean()
        values = self.reading.values(best.primal.x)
        return W, b, self.judged(W, b, best, [values[v] for v in self.reading.auxiliary])

    def judge(self, W: Numbers, b: Numbers, request: Request) -> Certificate:
        """A finer solve's multipliers show how far a point from elsewhere really is."""
        referee = self._referee(request)
        try:
            known = self.run(request.finer()).best
        except NoMinimizerError:
            known = referee.certify(referee.origin())
        assert known
        return self.certificate(self.judged(W, b, replace(known, referee=referee)))

    def judged(
        self, W: Numbers, b: Numbers, known: Bounds, auxiliary: list[Numbers] | None = None
    ) -> Bounds:
        """The bounds for exactly this point, with the multipliers that are ``known``."""
        reading = self._declared if self.spec.shift.any() else self.reading
        x = reading.point_of(W, b, auxiliary)
        return GeneralReferee(reading.problem, known.referee.tol).on_trial(x, known)

    def certificate(self, best: Bounds) -> Certificate:
        """A rank that is assumed is usually that of X."""
        found, spec = best.certificate, self.spec.centred
        if spec.constraints and found.upper == np.inf:  # with the constraint that is broken
            found = General(self.reading).certificate(best)
        notes = found.assumptions
        if spec.unpenalized and Assumed.RANK in map(kind_of, notes) and can_factor(spec):
            of_X = None if spec.constraints else basis_of(spec).assumptions(spec.intercept)
            notes = of_X or notes
        return replace(found, floor=0.0, assumptions=notes)

    def prices(self, best: Bounds) -> ConstraintReport:
        reading, slopes = self.reading, best.dual.slopes
        u = self.problem.weights.value * slopes if best.dual.bound > 0 else best.u
        multipliers, x = reading.dual_values(u), best.primal.x
        pairs = zip(self.spec.constraints, reading.constraints, strict=True)
        return ConstraintReport(statuses(reading, x, pairs, multipliers, x[reading.places]))

    @cached_property
    def _declared(self) -> SoftmaxReading:
        return SoftmaxReading(self.spec)

    def _referee(self, request: Request) -> SoftmaxReferee:
        return SoftmaxReferee(self.spec, self.reading, request.limits.tol, request.limits)

    def _conic(self, form: str, request: Request) -> Iterator[Proposal]:
        """An interior-point method leaves about five digits in W, and no exact zeros."""
        limits, problem = request.limits, self.problem
        if (found := conic.solve(self.spec.centred, form, limits)) is None:
            return
        x = problem.completed(self.reading.point_of(*found))
        start = Proposal(x, np.zeros(problem.A.shape[0]))
        if self.spec.constraints:  # their multipliers do not follow from the point
            known = self.run(replace(request, solver="first_order", progress=False)).best
            assert known
            start = Proposal(x, known.u)
        steps = min(limits.max_iter or _POLISHING_STEPS, _POLISHING_STEPS)
        polished = islice(self._to_all_digits(request, start), steps)
        yield replace(min(polished, key=lambda point: point.estimate, default=start), estimate=0.0)

    def _to_all_digits(self, request: Request, start: Proposal | None) -> Iterator[Proposal]:
        """Points of a finer solve, with larger estimates so that the referee is called later.

        Their multipliers get the room at the kinks that the coarser tolerance affords.
        """
        tol = request.limits.tol
        finer = replace(request.limits, tol=min(tol, _ALL_DIGITS))
        scale = 1.0 if self.spec.penalty.quadratic else 1 - tol / 100
        points = Routes(self.problem, finer, start).plan("first_order")[0].points()
        for point in islice(points, _FINE_STEPS):
            yield Proposal(point.x, scale * point.u, point.estimate * tol / finer.tol)
