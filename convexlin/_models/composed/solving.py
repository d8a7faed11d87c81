"""`Composed`: the `solve`, `certify` and `verify` of a model that is a general problem."""

from __future__ import annotations

import contextlib
import threading
import warnings
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.place import HOST
from convexlin._base.errors import InfeasibleError, NoMinimizerError, NotSeparableError
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.referee import Bounds, GeneralReferee
from convexlin._certificate.referee import Referee
from convexlin._models.composed import tuned, witness
from convexlin._models.composed.reading import Composition
from convexlin._models.composed.sharpening import sharpened
from convexlin._models.composed.solution import findings
from convexlin._models.declaration import Declaration
from convexlin._models.general.solving import General
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt, Request
from convexlin._problem import formulations
from convexlin._problem.admission import admit_place, is_built_in, own_parts
from convexlin._problem.composite import Proposal
from convexlin._problem.spec import PrimalDual
from convexlin._solvers import routes
from convexlin._solvers.conic import backends
from convexlin._solvers.limits import Obstacle
from convexlin._solvers.loop import Run
from convexlin._solvers.progress import Monitor
from convexlin._solvers.routes import CVXPY_SOLVERS

_SHARP, _FINER_STEPS = 1e-3, 60
"""So many steps are first spent on that share of tol, which makes it clear what is zero."""
_SMALL_ENTRIES, _FINEST = 30_000, 1e-11
"""A quadratic program of that size is asked for all the digits that rounding leaves."""
_TUNED, _TUNED_SHARE = ("auto", "first_order", "coordinate"), 0.1
"""The tuned routes get that share of tol, since the two referees' bounds differ a little."""
_CONIC_ENTRIES, _CONIC_SIDE = 2_000_000, 2000
"""The CVXPY routes take the problem whole, which beyond this costs minutes or gigabytes."""


class Composed:
    """``last`` is the answer of the latest solve, from which that of a nearby problem can start."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration, self.spec = declaration, declaration.spec
        self.composition = Composition(declaration)
        self.general = General(self.composition.reading, self.spec.rows.place)
        self.last: Proposal | None = None

    def unsupported(self, request: Request) -> Obstacle | None:
        solver, rows = request.solver, self.spec.rows
        if solver == "coordinate":
            if found := tuned.plain(self.composition, request.limits):
                return routes.unsupported(found.spec.to(HOST), solver, request.limits)
            if not self.general.suits_coordinates(request):
                return Obstacle("it takes a positive lam for each feature, and no constraints")
        if solver == "interior_point":
            return self.general.obstacle_to_interior_point(request)
        if solver == "osqp" and not formulations.is_quadratic(self.spec, self.declaration.extras()):
            return Obstacle("OSQP solves quadratic programs, and this is none")
        dense = rows.entries > _CONIC_ENTRIES / 40 and min(rows.n, rows.d) > _CONIC_SIDE
        if solver in CVXPY_SOLVERS and (dense or rows.entries + 20 * rows.n > _CONIC_ENTRIES):
            return Obstacle(f"its {rows.entries:,} entries have no reduction", too_large=True)
        return None

    def attempt(self, request: Request, start: Proposal | None = None) -> Attempt[Solution]:
        if obstacle := self.unsupported(request):
            raise obstacle.refusal(request.solver)
        conic = replace(request, solver="clarabel")
        if request.solver == "auto" and request.form != "auto" and not self.unsupported(conic):
            request = conic
        if request.solver in _TUNED and (made := self._through_tuned(request, start)):
            return made
        with witness.explained(self.composition):
            if request.solver in CVXPY_SOLVERS:
                return self._through_cvxpy(request)
            run = self._run(request, start)
        assert run.best
        assert run.route
        best = sharpened(replace(run.best, referee=self._referee(request)))
        return self._made(best, run.route.solver, run.route.form, run.monitor, run.stop)

    def certify(self, point: PrimalDual, request: Request) -> Certificate:
        """What is not given is taken from a finer solve."""
        with witness.explained(self.composition):
            best = self.general.search(request).best
        assert best
        best = replace(best, referee=self._referee(request))
        if point.u is not None:
            u = self.composition.with_slopes(best.u, self.composition.gathered(point.u))
            judged = best.referee.certify(Proposal(best.primal.x, u))
            best = replace(best, dual=judged.dual)
        if point.w is not None:
            w = np.asarray(HOST.put(point.w))
            b = self._intercept(w, best, request) if point.b is None else point.b
            x = self.composition.point(w, b)
            best = best.referee.on_trial(x, best)
        return self._certificate(best)

    def _run(self, request: Request, start: Proposal | None) -> Run[Bounds]:
        if finer := self._finer(request, start):
            run = self.general.run(finer, start)
            assert run.best
            if replace(run.best, referee=self._referee(request)).certificate.certified:
                return run
        return self.general.run(request, start)

    def _finer(self, request: Request, start: Proposal | None) -> Request | None:
        """What ``solver="auto"`` tries first, where a few more steps give many more digits."""
        limits, rows = request.limits, self.spec.rows
        if request.solver != "auto" or limits.max_iter is not None:
            return None
        small = rows.entries <= _SMALL_ENTRIES and rows.local
        if not small and self.general.suits_coordinates(request):  # whose zeros are exact
            return None
        interior = (small or start is None) and self.general.suits_interior_point(request)
        tol = _FINEST if small and interior else max(_SHARP * limits.tol, _FINEST)
        if not (small or interior) or tol >= limits.tol:
            return None
        limits = replace(limits, tol=tol, max_iter=_FINER_STEPS, cut_short=threading.Event())
        return replace(request, solver="interior_point" if interior else "auto", limits=limits)

    def _through_tuned(self, request: Request, start: Proposal | None) -> Attempt[Solution] | None:
        """None if those routes do not apply, or end with an open gap where others could go on."""
        if (found := tuned.plain(self.composition, request.limits)) is None:
            return None
        spec, guide = found.spec.to(request.place(self.spec.rows.place)), None
        admit_place(spec.loss, spec.rows)
        if start is not None and len(start.x) == self.general.problem.n:
            w, b = self.composition.coefficients(start.x)
            guide = PrimalDual(w / found.unit, b)
        limits = replace(request.limits, tol=request.limits.tol * _TUNED_SHARE)
        plan = routes.plan(spec, request.solver, request.form, limits, guide)
        try:
            run = replace(request, limits=limits).follow(Referee(spec, limits.tol), plan)
        except (NoMinimizerError, NotSeparableError):  # their evidence is in the other units
            witness.require_minimizer(self.declaration)
            return None
        assert run.best
        assert run.route
        point = run.best.point
        assert point.u
        slopes = spec.rows.fetch(point.u)
        w, room = found.unit * point.w, _SHARP * request.limits.tol
        proposal = tuned.lifted(self.composition, w, point.b, slopes, room)
        best = self._referee(request).certify(proposal)
        stop = run.stop if run.stop in ("max_iter", "time_limit") else "stalled"
        if not best.certificate.certified and stop == "stalled" and request.solver != "coordinate":
            return None
        run.monitor.record(self._certificate(best))
        return self._made(best, run.route.solver, run.route.form, run.monitor, stop)

    def _through_cvxpy(self, request: Request) -> Attempt[Solution]:
        """The solver's own point, on the primal or the dual, with the multipliers of a search."""
        solver, form = request.solver, "primal" if request.form == "auto" else request.form
        declaration, limits = self.declaration, request.limits
        search = replace(request, limits=replace(limits, max_iter=None))
        known = self.general.search(search).best
        assert known
        best, note = None, ""
        with self.spec.rows.place.current():
            spec = self.spec.to(HOST)
        formulate = formulations.primal if form == "primal" else formulations.dual
        with Monitor(limits, request.progress) as monitor:
            for careful in (False, True):
                problem, values = formulate(spec, declaration.extras(), for_solver=form == "dual")
                with warnings.catch_warnings(action="ignore"):
                    solved = backends.solve(problem, solver, careful, limits)
                w, b = values()[:2] if solved else (np.zeros(spec.rows.d), 0.0)
                x = self.composition.point(w, b)
                found = self._referee(request).on_trial(
                    np.clip(x, *self.general.problem.bounds), known
                )
                if best is None or (solved and found.upper <= best.upper):
                    best, note = found, "" if solved else "it found no point"
                monitor.iterations += 1
                monitor.record(self._certificate(best))
                if best.certificate.certified or limits.expired or limits.cut_short.is_set():
                    break
        assert best
        stop = "time_limit" if limits.expired else "stalled"
        stop = "max_iter" if limits.cut_short.is_set() else stop
        return self._made(sharpened(best), solver, form, monitor, stop).noting(note)

    def _intercept(self, w: np.ndarray, known: Bounds, request: Request) -> float:
        """The best one for w, or else the ``known`` one, at which w may miss only by rounding."""
        if not self.spec.intercept:
            return 0.0
        alone = Composition(self.declaration, fixed=w)
        with contextlib.suppress(InfeasibleError):
            best = General(alone.reading).search(request).best
            assert best
            return float(alone.reading.values(best.primal.x)[alone.b])
        return self.composition.coefficients(known.primal.x)[1]

    def _made(
        self, best: Bounds, solver: str, form: str, monitor: Monitor, stop: str
    ) -> Attempt[Solution]:
        if (stop == "stalled" and not best.certificate.certified) or not best.dual.bound > 0:
            witness.require_minimizer(self.declaration)
        self.last = Proposal(best.primal.x, best.u)
        certificate = self._certificate(best)
        training, report = findings(self.composition, best, certificate)
        history, predictor = tuple(monitor.history), training.predictor()
        solution = Solution(
            best.primal.objective, certificate, solver, form, history, report, predictor, training
        )
        return Attempt(solution, stop, lambda: self._advice(certificate), training=training)

    def _certificate(self, best: Bounds) -> Certificate:
        """Losses and penalties are not negative, so 0 is always a lower bound."""
        found = self.general.certificate(best)
        return found if found.lower >= 0 or found.upper < 0 else replace(found, lower=0.0)

    def _advice(self, certificate: Certificate) -> str:
        advice = certificate.reason or (
            "Rescale X and y to a spread near 1, bring C or lam nearer to 1, or raise tol."
        )
        if own_parts(self.spec.penalty) or not is_built_in(self.spec.loss):
            advice += " A wrong conjugate leaves the gap open: see convexlin.testing.check_loss."
        return advice

    def _referee(self, request: Request) -> GeneralReferee:
        return GeneralReferee(self.general.problem, request.limits.tol)
