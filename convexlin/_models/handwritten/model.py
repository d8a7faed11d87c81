"""Any problem that a user states in CVXPY, as a model with `solve`, `certify` and `verify`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np

from convexlin._base.errors import ConvexlinError, InputError
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.referee import Bounds
from convexlin._cvxpy.values import set_optimal_value, set_solution, set_value, solutions_kept
from convexlin._models.base import BaseModel
from convexlin._models.general.solving import SOLVERS, General
from convexlin._models.general.wording import read
from convexlin._models.handwritten.agreement import require_agreement
from convexlin._models.handwritten.known.route import KnownModel, recognized
from convexlin._models.handwritten.solution import ProblemSolution
from convexlin._models.results.base import BaseSolution
from convexlin._models.solving import Attempt, Request
from convexlin._models.verify import Report
from convexlin._problem.composite import Proposal
from convexlin._problem.spec import PrimalDual
from convexlin._solvers.general.routes import Routes
from convexlin._solvers.limits import Obstacle
from convexlin._solvers.loop import Route, Run
from convexlin._solvers.routes import CVXPY_SOLVERS, HOST_SOLVERS
from convexlin.duality import dualize

_LAST: WeakKeyDictionary[cp.Problem, tuple[Proposal, PrimalDual | None]] = WeakKeyDictionary()
"""Each problem's last answer, and its model's, from which a solve with other parameters starts."""
_KNOWN = "known model"
"""The route that stands for a named model's own, while a solve lasts."""
_ACCURACY = {
    "clarabel": {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-10, "tol_feas": 1e-10},
    "osqp": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iter": 100_000, "polishing": False},
}


class _WithFastPath(General):
    """If the problem is a ``known`` model or its dual, that model's solvers go first."""

    @cached_property
    def known(self) -> KnownModel | None:
        return recognized(self.reading, self.presolved)

    def _plan(self, routes: Routes, request: Request) -> list[Route]:
        if request.solver == "interior_point" or (known := self.known) is None:
            return routes.plan(request.solver)
        sets = routes.working_sets if request.solver == "auto" and known.is_constrained else None
        if sets and sets.routes(None):
            return routes.plan(request.solver)
        tuned = Route(_KNOWN, request.form, lambda: known.proposals(request))
        return [tuned] if request.solver in HOST_SOLVERS else [tuned, *routes.plan(request.solver)]


class HandWritten(BaseModel[BaseSolution]):
    """Solving leaves the problem as it is, until `write_back`."""

    _SOLVERS = (*SOLVERS, *HOST_SOLVERS)

    def __init__(self, problem: cp.Problem, *, warm_start: bool = True) -> None:
        if not isinstance(problem, cp.Problem):
            raise InputError(
                f"problem={problem!r} is not a cvxpy.Problem. For a model, call its own method.",
                argument="problem",
            )
        self.stated, self.reading = problem, read(problem)
        self.general, self._judged = _WithFastPath(self.reading), list[Bounds]()
        last = _LAST.get(problem) if warm_start else None
        self._start = last[0] if last else None
        if last and self.general.known:
            self.general.known.start = last[1]

    def certify(self, tol: float) -> Certificate:
        """Judge the values now in the variables."""
        values = {variable: variable.value for variable in self.stated.variables()}
        for variable, value in values.items():
            if value is None:
                raise InputError(
                    f"The variable {variable.name()} has no value to certify. Solve the problem "
                    "first, or set its value.",
                    argument="problem",
                )
        return self.general.certificate(self._on_trial(values, Request.of(tol=tol)))

    def write_back(self) -> None:
        """Put the last attempt's answer into the user's problem."""
        best, reading = self._judged[-1], self.reading
        status = cp.OPTIMAL if best.certificate.certified else cp.OPTIMAL_INACCURATE
        primal = {variable.id: value for variable, value in reading.values(best.primal.x).items()}
        dual = {constraint.id: value for constraint, value in reading.dual_values(best.u).items()}
        value, bounds = reading.sign * best.primal.objective, best.certificate
        with np.errstate(all="ignore"):  # CVXPY evaluates it, perhaps at the edge of a domain
            set_solution(self.stated, status, value, primal, dual)
        if not bounds.lower <= self.stated.value <= bounds.upper:  # by CVXPY's own rounding
            set_optimal_value(self.stated, value)

    def _attempt(self, request: Request) -> Attempt[BaseSolution]:
        if obstacle := self._unsupported(request):
            raise obstacle.refusal(request.solver)
        known = None if request.solver == "interior_point" else self.general.known
        if request.solver in CVXPY_SOLVERS and not (known and known.is_primal):
            return self._through_cvxpy(request)
        run = self.general.run(request, self._start)
        assert run.best
        assert run.route
        require_agreement(self.reading, run.best.primal.x)
        if run.certified:
            answer = Proposal(run.best.primal.x, run.best.u)
            _LAST[self.stated] = answer, known.start if known else None
        if run.route.solver != _KNOWN:
            return self._made(run.best, run, run.route.solver, run.route.form)
        made = self._made(run.best, run, request.solver, request.form)
        if not (known and known.made):
            return made
        tuned, ours = known.made.solution, made.solution
        if known.is_primal:
            solution: Any = replace(tuned, objective=ours.objective, certificate=ours.certificate)
        else:
            solution = replace(ours, solver=tuned.solver, form=tuned.form, history=tuned.history)
        return replace(made if tuned.certificate else known.made, solution=solution, stop=run.stop)

    def _verify(self, whole: Request, solvers: Sequence[str] | None) -> Report:
        def attempt(request: Request) -> Attempt[BaseSolution]:
            """CVXPY's solvers get the problem as it was written, even if it is a model."""
            as_written = request.solver in CVXPY_SOLVERS
            return self._through_cvxpy(request) if as_written else self._attempt(request)

        routes = self._each_route(whole, solvers, attempt, self._unsupported)
        return Report(repr(self), routes, None, None, self._LEAST)

    def _on_trial(self, values: dict[Any, Any], request: Request) -> Bounds:
        found = self.general.search(request, self._start).best
        assert found
        require_agreement(self.reading, found.primal.x)
        return self.general.on_trial(values, request)

    def _through_cvxpy(self, request: Request) -> Attempt[BaseSolution]:
        """The solver's point, on the problem or on its derived dual, with our multipliers."""
        solver, form = request.solver, "primal" if request.form == "auto" else request.form
        options: dict[str, Any] = dict(_ACCURACY[solver])
        if request.limits.max_iter:
            options["max_iter"] = request.limits.max_iter
        if math.isfinite(request.limits.seconds_left):
            options["time_limit"] = max(request.limits.seconds_left, 1e-3)
        variables, note = self.stated.variables(), ""
        with solutions_kept(self.stated), warnings.catch_warnings(action="ignore"):
            for variable in variables:  # each route starts afresh
                set_value(variable, None)
            try:
                if form == "dual":
                    dual = dualize(self.stated)
                    dual.solve(solver=solver.upper(), **options)
                    values = dual.recover()
                else:
                    cp.Problem(self.stated.objective, self.stated.constraints).solve(
                        solver.upper(), **options
                    )
                    values = {variable: variable.value for variable in variables}
            except (cp.SolverError, ConvexlinError):
                values = {}
        if any(values.get(variable) is None for variable in variables):
            values, note = {v: np.full(v.shape, np.nan) for v in variables}, "it found no point"
        limited = request.limits.expired
        bounds = self._on_trial(values, request)
        made = self._made(bounds, self.general.search(request), solver, form)
        return replace(made, stop="time_limit" if limited else "stalled", note=note)

    def _made(
        self, best: Bounds, run: Run[Bounds], solver: str, form: str
    ) -> Attempt[BaseSolution]:
        certificate = self.general.certificate(best)
        self._judged, objective = [best], self.reading.sign * best.primal.objective
        solution = ProblemSolution(objective, certificate, solver, form, tuple(run.monitor.history))
        remedy = "Rescale the data to sizes near 1, or raise tol."
        return Attempt(solution, run.stop, lambda: certificate.reason or remedy)

    def _unsupported(self, request: Request) -> Obstacle | None:
        if request.solver == "coordinate" and not (
            self.general.known or self.general.suits_coordinates(request)
        ):
            return Obstacle("it is none of the linear models, nor the dual of one")
        if request.solver == "osqp" and not self.stated.is_qp():
            return Obstacle("OSQP solves quadratic programs, and this is none")
        if request.solver == "interior_point":
            return self.general.obstacle_to_interior_point(request)
        return None

    def _verified_solvers(self) -> Sequence[str]:
        return "first_order", *CVXPY_SOLVERS

    def __repr__(self) -> str:
        entries = sum(variable.size for variable in self.stated.variables())
        return f"Problem({entries:,} unknowns, {len(self.stated.constraints):,} constraints)"


def verify(
    problem: cp.Problem,
    *,
    tol: float = 1e-6,
    device: Any = None,
    time_limit: float | None = None,
    solvers: Sequence[str] | None = None,
    progress: bool | None = None,
) -> Report:
    """Solve a CVXPY problem by every route, and compare them. It changes no value.

    Clarabel and OSQP solve the problem and its derived dual, beside the first-order route. One
    referee judges each point. The options are those of `Model.verify`.

    >>> x = cp.Variable(2)
    >>> report = verify(cp.Problem(cp.Minimize(cp.norm(x - [3, 4])), [cp.norm(x) <= 1]))
    >>> report.status, round(report.upper, 5)
    ('verified', 4.0)
    """
    return HandWritten(problem, warm_start=False).verify(
        tol=tol, device=device, time_limit=time_limit, solvers=solvers, progress=progress
    )
