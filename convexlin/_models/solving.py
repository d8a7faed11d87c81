"""One solve. Every kind of model checks its options as a `Request`, makes an `Attempt`, and has
`raise_if_uncertified` return the solution or say why it falls short."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.place import HOST, Place, find_place
from convexlin._base.errors import (
    InputError,
    NotCertifiedError,
    NotCertifiedWarning,
    NotSeparableError,
)
from convexlin._base.messages import (
    DEVICE,
    ErrorField,
    Option,
    Remedy,
    solver_option,
)
from convexlin._certificate.convexity import with_convexity
from convexlin._certificate.referee import Referee
from convexlin._models.advice import advice
from convexlin._models.declaration import Declaration
from convexlin._models.results.base import BaseSolution
from convexlin._models.results.prices import constraint_report
from convexlin._models.results.training import Training
from convexlin._models.solution import Solution
from convexlin._problem.spec import Spec
from convexlin._solvers.limits import DEFAULT_MEMORY, SolverLimits
from convexlin._solvers.loop import Certifier, Route, Run, V
from convexlin._solvers.progress import Monitor
from convexlin._solvers.routes import FORMS, HOST_SOLVERS, SOLVERS

SHORTCUTS = ("active_set", "cholesky", "direct", "newton")
"""Methods that "auto" takes where a problem allows it. Each is reported under its own name, and as
an argument that name means "auto", so that whatever a solution reports can be passed back."""


def read_solver(solver: Any, known: Sequence[str]) -> str:
    """One of the ``known`` solvers, or "auto"."""
    if isinstance(solver, str) and solver in SHORTCUTS:
        return "auto"
    return validate.choice(solver, "solver", ("auto", *known))


def read_form(form: Any, solver: str) -> str:
    """One of `FORMS`, or "auto". Only the CVXPY solvers have a choice, but all report a form."""
    if isinstance(form, str) and form == "primal-dual":
        return "auto"
    form = validate.choice(form, "form", ("auto", *FORMS))
    return "auto" if solver in SHORTCUTS else form


@dataclass(frozen=True)
class Request:
    """The checked options of a solve. The clock of ``limits`` is already running."""

    solver: str
    form: str
    limits: SolverLimits
    device: Any
    progress: Any
    strict: bool

    @staticmethod
    def of(
        solver: Any = "auto",
        form: Any = "auto",
        tol: Any = 1e-6,
        device: Any = None,
        max_iter: Any = None,
        time_limit: Any = None,
        memory: Any = None,
        seed: Any = 0,
        progress: Any = False,
        strict: Any = True,
        *,
        known: Sequence[str] = SOLVERS,
    ) -> Request:
        """From the arguments of `Model.solve`, in their order. ``known`` are the solvers."""
        solver, form = read_solver(solver, known), read_form(form, solver)
        time_limit = math.inf if time_limit is None else time_limit
        limits = SolverLimits(
            validate.number(tol, "tol", high=1.0),
            None if max_iter is None else validate.count(max_iter, "max_iter"),
            DEFAULT_MEMORY if memory is None else validate.byte_count(memory, "memory"),
            np.random.default_rng(None if seed is None else validate.count(seed, "seed", low=0)),
            deadline=time.perf_counter() + validate.number(time_limit, "time_limit", closed="[]"),
        )
        return Request(solver, form, limits, device, progress, validate.flag(strict, "strict"))

    def place(self, home: Place) -> Place:
        """Where the solver will work on data that is now at ``home``."""
        solver, device, place = self.solver, self.device, find_place(self.device, home)
        if solver in HOST_SOLVERS and device is not None and place.is_accelerator:
            raise InputError(
                Option("solver", solver) + " runs on the CPU, "
                "not on " + Option("device", device) + ". "
                "Use " + solver_option("first_order") + ", or leave " + DEVICE + " out.",
                argument="device",
            )
        shares_memory = device is None and place.is_cpu
        return HOST if solver in HOST_SOLVERS or (solver == "auto" and shares_memory) else place

    def finer(self) -> Request:
        """For the search that supplies the other bound when a point is judged to this ``tol``."""
        return replace(self, limits=replace(self.limits, tol=max(self.limits.tol / 100, 1e-10)))

    def follow(self, referee: Certifier[V], routes: list[Route]) -> Run[V]:
        run = Run(referee, Monitor(self.limits, self.progress))
        run.follow(routes)
        return run


S = TypeVar("S", bound=BaseSolution, covariant=True)


@dataclass(frozen=True)
class Attempt(Generic[S]):
    """A solution, certified or not.

    If it is not, ``stop`` is "max_iter", "time_limit" or "stalled", and ``advice`` finds the
    remedy for a stall. ``note`` is for its line in a `Report`.
    """

    solution: S
    stop: str
    advice: Callable[[], str]
    note: str = ""
    training: Training | None = None

    def noting(self, note: str) -> Attempt[S]:
        return replace(self, note="; ".join(filter(None, [self.note, note])))

    @cached_property
    def shortfall(self) -> str | None:
        """Why the solution is not certified, and the remedy. None if it is."""
        bounds, solver = self.solution.certificate, self.solution.solver
        if bounds.certified:
            return None
        gap, tol = f"The gap is {bounds.gap:.1e}", Option("tol", bounds.tol, "{:g}")
        limited = f"{gap}, short of " + tol + Remedy("limit", f", at the {self.stop}")
        stalled: str = f"{gap}, and {solver} cannot bring it to " + tol
        if not math.isfinite(bounds.gap):
            limited = "No feasible point was known" + Remedy("limit", f" at the {self.stop}")
            stalled = f"No feasible point was found by {solver}"
        if not math.isfinite(bounds.gap) and bounds.reason:  # either bound may be the missing one
            limited = "The gap was infinite" + Remedy("limit", f" at the {self.stop}")
            stalled = f"The gap is infinite, and {solver} cannot close it"
        if self.stop == "stalled":
            return stalled + ". " + self.advice()
        return limited + ". Raise " + Option(self.stop) + "."


def attempt(
    declaration: Declaration, spec: Spec, routes: list[Route], request: Request, home: Spec
) -> Attempt[Solution]:
    """Follow the routes. Only a proof that there is no solution raises.

    The solution refers to ``home``, the problem where the user keeps it. ``spec`` may be a copy on
    a device, or hold a kernel matrix, and must not outlive the solve.
    """
    referee = Referee(spec, request.limits.tol, clock=request.limits)
    try:
        run = request.follow(referee, routes)
    except NotSeparableError as error:
        error.weights = declaration.expand(error.weights)
        raise
    verdict = run.best
    assert verdict
    assert run.route
    training = Training(declaration, spec, verdict)
    solution = Solution(
        verdict.objective,
        with_convexity(spec, verdict.certificate),
        run.route.solver,
        run.route.form,
        tuple(run.monitor.history),
        constraint_report(declaration.system, verdict.point.w, verdict.point.mu),
        training.predictor(),
        training.on(home),
    )
    return Attempt(solution, run.stop, lambda: advice(referee, run), training=training)


def raise_if_uncertified(
    made: Attempt[S], strict: bool, *, prefix: str = "", stacklevel: int = 3
) -> S:
    """The solution. If it is not certified, raise or warn."""
    if made.shortfall:
        message = prefix + made.shortfall
        if strict:
            best = f" The best point is {ErrorField('solution')}; strict=False returns it instead."
            raise NotCertifiedError(message + Remedy("best point", best), solution=made.solution)
        warnings.warn(message, NotCertifiedWarning, stacklevel=stacklevel)
    return made.solution
