"""`BaseModel`: the options of `solve` and `verify`, for every kind of problem."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic

from convexlin._base.arrays.place import HOST, Place
from convexlin._models.solving import Attempt, Request, S, raise_if_uncertified
from convexlin._models.verify import Report, RouteResult, chosen, each_route
from convexlin._solvers.limits import Obstacle
from convexlin._solvers.progress import Step


class BaseModel(ABC, Generic[S]):
    """A subclass names its ``_SOLVERS`` and makes one `_attempt`. The other hooks are optional.

    Its `certify`, if it has one, takes its own kind of point, and works within `_working`.
    """

    _SOLVERS: ClassVar[tuple[str, ...]]
    _LEAST: ClassVar[float] = -math.inf
    """A lower bound on the optimum that is known without solving."""
    _OPEN: ClassVar[str] = "fell short"
    """What `verify` calls a route that ends with an open gap before any limit."""
    _REPORT: ClassVar[type[Report]] = Report

    def solve(
        self,
        solver: str = "auto",
        *,
        form: str = "auto",
        tol: float = 1e-6,
        device: Any = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        memory: float | str | None = None,
        seed: int | None = 0,
        progress: bool | Callable[[Step], Any] | None = None,
        strict: bool = True,
    ) -> S:
        """Solve to a certified relative duality gap of ``tol``, or raise.

        Args:
            solver: "clarabel" or "osqp" (through CVXPY), "first_order", "coordinate",
                "interior_point" or "auto". The other methods that a solution may report, such as
                "newton", are those that "auto" chooses, and their names mean "auto".
            form: "primal" or "dual", for the CVXPY solvers.
            device: "cuda", or a device of an array library. By default, where ``X`` is.
            max_iter: The most iterations; for a CVXPY solver, of that solver.
            time_limit: Seconds, checked between iterations.
            memory: Bytes, or text such as "500 MB", for kernel blocks and preconditioners.
            seed: Seeds the rows that are sampled. The same seed gives the same answer.
            progress: Whether to show a bar, or a function to call with each step of the history.
                By default, long solves show one in a terminal or a notebook.
            strict: If False, a gap above ``tol`` warns in place of raising `NotCertifiedError`.
        """
        options = form, tol, device, max_iter, time_limit, memory, seed, progress, strict
        request = Request.of(solver, *options, known=self._SOLVERS)
        with self._working(request):
            return raise_if_uncertified(self._attempt(request), request.strict)

    def verify(
        self,
        *,
        tol: float = 1e-6,
        device: Any = None,
        time_limit: float | None = None,
        solvers: Sequence[str] | None = None,
        progress: bool | None = None,
    ) -> Report:
        """Solve by every route, judge each alone, and compare them. ``time_limit`` is for all.

        A route that falls short is reported. Only a proof that there is no solution raises.
        """
        whole = Request.of(tol=tol, device=device, time_limit=time_limit, progress=progress)
        with self._home.current():
            return self._verify(whole, solvers)

    @abstractmethod
    def _attempt(self, request: Request) -> Attempt[S]:
        """One solve, certified or not. Only a proof that there is no solution raises."""

    @property
    def _home(self) -> Place:
        """Where the user keeps the data."""
        return HOST

    def _unsupported(self, request: Request) -> Obstacle | None:
        """For `verify`: why a solver cannot take the problem."""
        return None

    def _verified_solvers(self) -> Sequence[str]:
        return self._SOLVERS

    def _verify(self, whole: Request, solvers: Sequence[str] | None) -> Report:
        routes = self._each_route(whole, solvers, self._attempt, self._unsupported)
        return self._REPORT(repr(self), routes, None, None, self._LEAST)

    def _each_route(
        self,
        whole: Request,
        solvers: Sequence[str] | None,
        attempt: Callable[[Request], Attempt[S]],
        unsupported: Callable[[Request], Obstacle | None],
    ) -> tuple[RouteResult, ...]:
        def placed(request: Request) -> Attempt[S]:
            with self._working(request):
                return attempt(request)

        names = chosen(self._verified_solvers() if solvers is None else solvers, self._SOLVERS)
        return each_route(names, whole, placed, unsupported, self._OPEN)

    @contextmanager
    def _working(self, request: Request) -> Iterator[None]:
        """Make the solver's device current, or for a solver on the host, that of the data.

        With data on one GPU and the solver on another, what touches the data re-enters `_home`.
        """
        with self._home.current(), request.place(self._home).current():
            yield


def best_effort(model: BaseModel[S], solver: str, **options: Any) -> tuple[S, str | None]:
    """As ``model.solve``, but the reason for an open gap is returned beside the solution."""
    request = Request.of(solver, **options, known=model._SOLVERS)
    with model._working(request):
        made = model._attempt(request)
        return made.solution, made.shortfall
