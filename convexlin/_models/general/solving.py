"""`General`: the routes and the referee of one problem, with their findings in the user's terms."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from convexlin._base.arrays.place import HOST, Place
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.referee import Bounds, GeneralReferee
from convexlin._models.general.diagnosis import Diagnosis, drifting
from convexlin._models.general.wording import named
from convexlin._models.solving import Request
from convexlin._problem.composite import Proposal
from convexlin._problem.reading.reader import Reading
from convexlin._solvers.general.interior import is_quadratic_program
from convexlin._solvers.general.presolve import Presolved
from convexlin._solvers.general.routes import Routes
from convexlin._solvers.limits import Obstacle
from convexlin._solvers.loop import Route, Run

SOLVERS = ("first_order", "interior_point")
_FEW_STEPS = 50
"""A search may always take so many for its last digits."""
_FAR = 1e30
"""So far along a ray, the constant terms of the eliminated variables no longer count."""


class _Restoring(GeneralReferee):
    """Takes the points of the presolved problem, and judges them on the one that was written."""

    def __init__(self, reading: Reading, request: Request, presolved: Presolved) -> None:
        super().__init__(reading.problem, request.limits.tol, reading.sign, request.limits)
        self._presolved, self.diagnosis = presolved, Diagnosis(reading, request)

    def certify(self, point: Proposal, *, thorough: bool = False) -> Bounds:
        found = super().certify(self._presolved.restored(point), thorough=thorough)
        self.diagnosis.observe(found)
        return found

    def origin(self) -> Proposal:
        return self._presolved.reduced(super().origin())


class General:
    """The referee works at ``home``, where the data is, and the solvers where a request says."""

    def __init__(self, reading: Reading, home: Place = HOST) -> None:
        self.reading, self.problem, self.home = reading, reading.problem, home
        self.presolved = Presolved(self.problem)
        self._drifting: Any = None
        self._searches: dict[float, Run[Bounds]] = {}

    def run(self, request: Request, start: Proposal | None = None) -> Run[Bounds]:
        """Follow the routes, and raise whatever proof turns up that there is no optimum."""
        presolved = self.presolved
        if start is not None:
            fits = (len(start.u), len(start.x)) == self.problem.A.shape
            start = presolved.reduced(start) if fits else None
        routes = Routes(presolved.problem, request.limits, start, request.place(self.home))
        referee = _Restoring(self.reading, request, presolved)
        run = request.follow(referee, self._plan(routes, request))
        assert run.best
        if run.stop == "stalled" and not request.limits.expired:
            moves = [presolved.point(_FAR * move) / _FAR for move in routes.last_moves()]
            referee.diagnosis.conclude(run.best, moves)
            self._drifting = drifting(self.reading, moves)
        return run

    def _plan(self, routes: Routes, request: Request) -> list[Route]:
        return routes.plan(request.solver)

    def search(self, request: Request, start: Proposal | None = None) -> Run[Bounds]:
        """A finer solve, whose multipliers show how far another solver's point really is."""
        tol = request.limits.tol
        if tol not in self._searches:
            request = replace(request, solver="auto", device=None, progress=False)
            run = self.run(replace(request, limits=replace(request.limits, tol=tol / 2)), start)
            self._searches[tol] = self._refined(run, request.finer())
        return self._searches[tol]

    def _refined(self, run: Run[Bounds], finer: Request) -> Run[Bounds]:
        """More digits, if as many steps again reach them. They may be beyond float64."""
        best = run.best
        assert best
        if not run.certified or best.certificate.gap <= finer.limits.tol:
            return run
        steps = max(run.monitor.iterations, _FEW_STEPS)
        limits = replace(finer.limits, max_iter=steps, cut_short=threading.Event())
        further = self.run(replace(finer, limits=limits), Proposal(best.primal.x, best.u))
        return further if further.certified else run

    def on_trial(
        self, values: dict[Any, Any], request: Request, start: Proposal | None = None
    ) -> Bounds:
        """The bounds for these values of the variables, which are not improved."""
        known = self.search(request, start).best
        assert known
        referee = GeneralReferee(self.problem, request.limits.tol, self.reading.sign)
        return referee.on_trial(self.reading.point(values), known)

    def obstacle_to_interior_point(self, request: Request) -> Obstacle | None:
        return Routes(self.presolved.problem, request.limits).obstacle_to_interior_point()

    def suits_interior_point(self, request: Request) -> bool:
        """Whether it is a quadratic program, of which that method gives nearly all the digits."""
        is_quadratic = is_quadratic_program(self.presolved.problem)
        return is_quadratic and not self.obstacle_to_interior_point(request)

    def suits_coordinates(self, request: Request) -> bool:
        sets = Routes(self.presolved.problem, request.limits).working_sets
        return bool(sets and sets.newton)

    def certificate(self, best: Bounds) -> Certificate:
        """With the reason for an infinite bound."""
        reason, primal = "", best.primal
        loose: Any = best.dual.unbounded
        if not np.isfinite(primal.x).all():
            reason = "The point is not finite."
        elif not (primal.excess <= best.allowance).all():
            row = int(np.argmax(primal.excess))
            source = self.reading.source_of(row)
            what = "the domain of an atom" if source is None else named(source, attribute=True)
            reason = f"The point breaks {what} by {primal.violation[row]:.2g}."
        elif primal.grounded and best.upper == np.inf:
            reason = (
                "The constraints may hold a root such as sqrt or geo_mean at 0, where the least "
                "miss of one gains much. Leave out the entries that must be 0."
            )
        elif not best.certificate.certified and (loose is not None or self._drifting is not None):
            variable = self.reading.variable_at(loose) if self._drifting is None else self._drifting
            what = "the argument of an atom" if variable is None else named(variable)
            reason = (
                f"Nothing was shown to bound {what}: the objective may be flat in it, or improve "
                "for ever. Add a small penalty on it, or bounds."
            )
        return replace(best.certificate, reason=reason)
