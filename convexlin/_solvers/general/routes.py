"""The routes of a general problem, and the order in which ``solver="auto"`` tries them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from convexlin._base.arrays.place import Place
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.chain import exact_points, is_signal
from convexlin._solvers.general.interior import InteriorPoint, is_quadratic_program
from convexlin._solvers.general.lagrangian import ProximalLagrangian, SemismoothNewton
from convexlin._solvers.general.multi_output.layout import Layout, layout_of
from convexlin._solvers.general.multi_output.levels import system_of
from convexlin._solvers.general.multi_output.quasi_newton import QuasiNewton
from convexlin._solvers.general.near_rows import NearRows, is_tall
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.scales import Scales, scales_of
from convexlin._solvers.general.sparsity.working_sets import WorkingSets, working_sets
from convexlin._solvers.general.splitting.admm import Splitting, suits_splitting
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.loop import Route

_WARM_STEPS = 30
"""A warm start gets so many Newton steps before the interior point method, which cannot use one."""


class Routes:
    """They share what is worked out once. ``start`` is the answer to a nearby problem."""

    def __init__(
        self,
        problem: Problem,
        limits: SolverLimits,
        start: Proposal | None = None,
        place: Place | None = None,
    ) -> None:
        self._given, self.limits, self.start, self._place = problem, limits, start, place

    @cached_property
    def problem(self) -> Problem:
        return self._given if self._place is None else self._given.to(self._place)

    @cached_property
    def _system(self) -> NewtonSystem:
        return system_of(self.problem, self.limits)

    @cached_property
    def _scales(self) -> Scales:
        return scales_of(self.problem, self._system)

    @cached_property
    def _layout(self) -> Layout | None:
        return layout_of(self.problem)

    @cached_property
    def _lagrangian(self) -> ProximalLagrangian:
        if self._layout:
            return QuasiNewton(self._layout, self.limits, self.start)
        return SemismoothNewton(self.problem, self._system, self._scales, self.limits, self.start)

    @np.errstate(all="ignore")
    def suits_interior_point(self) -> bool:
        return is_quadratic_program(self.problem) and self._system.exact

    @cached_property
    def working_sets(self) -> WorkingSets | None:
        return working_sets(self.problem, self.limits, _on_all_variables)

    def plan(self, solver: str) -> list[Route]:
        if solver == "coordinate" and (sets := self.working_sets):
            return [route for route in sets.routes(self.start) if route.solver == solver]
        sets = self.working_sets if solver == "auto" and not is_signal(self._given) else None
        return [*(sets.routes(self.start) if sets else ()), *self.on_all_variables(solver)]

    def on_all_variables(self, solver: str) -> list[Route]:
        routes = self._on_all_rows(solver)
        if solver == "auto" and is_signal(self._given):
            return [Route("direct", "primal", lambda: exact_points(self._given)), *routes]
        if solver != "auto" or not is_tall(self._given):
            return routes
        method = "interior_point" if is_quadratic_program(self._given) else "first_order"
        return [Route(method, "primal-dual", self._near_rows), *routes]

    def _on_all_rows(self, solver: str) -> list[Route]:
        interior = Route("interior_point", "primal-dual", self._interior)
        if solver == "interior_point":
            return [interior]
        # The multipliers at the optimum usually have room enough, but a spectral term's never do.
        stages = [self._plain, self._with_room, self._to_the_end]
        if any(term.function.needs_room for term in self._given.terms):
            stages[0:1] = [self._split] if suits_splitting(self._given) else []
        first_order = [Route("first_order", "primal-dual", stage) for stage in stages]
        if solver != "auto" or not is_quadratic_program(self._given):
            return first_order
        if self.start is None:
            return [interior, *first_order]
        warm = first_order[0]._replace(points=lambda: islice(self._plain(), _WARM_STEPS))
        return [warm, interior, *first_order]

    def last_moves(self) -> list[Numbers]:
        """Where the first-order route has been heading: a ray, if the problem is unbounded."""
        return self._lagrangian.last_moves if "_lagrangian" in vars(self) else []

    def _near_rows(self) -> Iterator[Proposal]:
        return NearRows(self.problem, self.limits, self.start).proposals()

    def _interior(self) -> Iterator[Proposal]:
        if not self.suits_interior_point():
            return iter(())
        return InteriorPoint(self.problem, self._system, self._scales, self.limits).proposals()

    def _plain(self) -> Iterator[Proposal]:
        if self._layout and self._layout.needs_room:
            return iter(())
        return self._lagrangian.proposals(with_room=False, until=self.limits.tol / 100)

    def _split(self) -> Iterator[Proposal]:
        return Splitting(self.problem, self.limits, self.start).proposals()

    def _with_room(self) -> Iterator[Proposal]:
        return self._lagrangian.proposals(with_room=True)

    def _to_the_end(self) -> Iterator[Proposal]:
        return self._lagrangian.proposals(with_room=False)


def _on_all_variables(problem: Problem, limits: SolverLimits) -> Iterator[Proposal]:
    for route in Routes(problem, limits).on_all_variables("auto"):
        yield from route.points()
