"""The routes of a general problem, and the order in which ``solver="auto"`` tries them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from convexlin._base.arrays.place import Place
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._solvers.general.chain import exact_points, is_chain
from convexlin._solvers.general.interior import InteriorPoint, has_blocks, is_quadratic_program
from convexlin._solvers.general.lagrangian import ProximalLagrangian
from convexlin._solvers.general.multi_output.layout import Layout, layout_of
from convexlin._solvers.general.multi_output.levels import system_of
from convexlin._solvers.general.multi_output.quasi_newton import QuasiNewton
from convexlin._solvers.general.near_rows import NearRows, is_tall, method_of
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.scales import Scales, scales_of
from convexlin._solvers.general.semismooth import SemismoothNewton
from convexlin._solvers.general.sparsity.working_sets import WorkingSets, working_sets
from convexlin._solvers.general.splitting.admm import Splitting, suits_splitting
from convexlin._solvers.limits import Obstacle, SolverLimits
from convexlin._solvers.loop import Route

_WARM_STEPS, _SMOOTH_STEPS = 30, 60
"""Newton steps before the interior point method: from a warm start, and for a smooth loss."""
_FEW_KINKS, _TALL = 4, 10
"""Rows for each variable."""
_WIDEST_BAND, _MOST_BAND_WORK = 1 / 8, 2e10
"""As a share of the variables, and in multiplications for one factor."""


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
    def obstacle_to_interior_point(self) -> Obstacle | None:
        if not has_blocks(self._given):
            return Obstacle(
                "it takes only piecewise linear and quadratic terms, Euclidean norms, "
                "quad_over_lin, logistic, exp, log, entr and powers below 1"
            )
        return None if self._system.exact else Obstacle("its matrix is too large to factor")

    @cached_property
    def working_sets(self) -> WorkingSets | None:
        return working_sets(self.problem, self.limits, _on_all_variables)

    def plan(self, solver: str) -> list[Route]:
        if solver == "coordinate" and (sets := self.working_sets):
            return [route for route in sets.routes(self.start) if route.solver == solver]
        sets = self.working_sets if solver == "auto" and not _is_banded(self._given) else None
        return [*(sets.routes(self.start) if sets else ()), *self.on_all_variables(solver)]

    def on_all_variables(self, solver: str) -> list[Route]:
        interior = Route("interior_point", "primal-dual", self._interior)
        if solver != "auto":
            return [interior] if solver == "interior_point" else self._first_order()
        routes = self._first_order()
        if has_blocks(self._given):
            routes = [*self._head_start(), interior, *routes]
        if is_chain(self._given):
            return [Route("direct", "primal", lambda: exact_points(self._given)), *routes]
        if is_tall(self._given):
            return [Route(method_of(self._given), "primal-dual", self._near_rows), *routes]
        return routes

    def _first_order(self) -> list[Route]:
        # The multipliers at the optimum usually have room enough, but a spectral term's never do.
        stages = [self._plain, self._with_room, self._to_the_end]
        if any(term.function.needs_room for term in self._given.terms):
            stages[0:1] = [self._split] if suits_splitting(self._given) else []
        return [Route("first_order", "primal-dual", stage) for stage in stages]

    def _head_start(self) -> list[Route]:
        """The first-order stages that are likely to finish sooner than the interior point method.

        That takes twenty or thirty steps whatever the problem, and cannot use a warm start. The
        stages share a number of steps, and are resumed if it fails too.
        """
        if _is_mostly_smooth(self._given):
            stages, steps = self._first_order()[:2], iter(range(_SMOOTH_STEPS))
        elif self.start is not None and is_quadratic_program(self._given):
            stages, steps = self._first_order()[:1], iter(range(_WARM_STEPS))
        else:
            return []

        def limited(stage: Route) -> Iterator[Proposal]:
            if self._layout or self.obstacle_to_interior_point():
                return stage.points()  # these steps are cheap, or nothing can take over
            return (point for _, point in zip(steps, stage.points(), strict=False))

        return [stage._replace(points=partial(limited, stage)) for stage in stages]

    def last_moves(self) -> list[Numbers]:
        """Where the first-order route has been heading: a ray, if the problem is unbounded."""
        return self._lagrangian.last_moves if "_lagrangian" in vars(self) else []

    def _near_rows(self) -> Iterator[Proposal]:
        return NearRows(self.problem, self.limits, self.start).proposals()

    def _interior(self) -> Iterator[Proposal]:
        if self.obstacle_to_interior_point():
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


def _is_banded(problem: Problem) -> bool:
    """Whether each row joins neighbours only, as differences and convolutions do.

    Their columns are too alike for coordinate descent, and Newton's matrix is cheap as it is.
    """
    outer = problem.A.outer.value
    if problem.A.blocks or not outer.nnz:
        return False
    starts = outer.indptr[:-1][np.diff(outer.indptr) > 0]
    spans = np.maximum.reduceat(outer.indices, starts) - np.minimum.reduceat(outer.indices, starts)
    width = float(spans.max())
    return 0 < width <= _WIDEST_BAND * problem.n and problem.n * width**2 <= _MOST_BAND_WORK


def _is_mostly_smooth(problem: Problem) -> bool:
    """Whether it is a smooth loss with no more kinks than a penalty and bounds would have.

    Newton's method then has few kinks to find. Curved ones slow it down, unless the loss is tall.
    """
    if is_quadratic_program(problem):
        return False
    nonsmooth = [term for term in problem.terms if not term.function.smooth]
    kinks = sum(term.rows.stop - term.rows.start for term in nonsmooth)
    are_flat = all(isinstance(term.function, Piecewise) for term in nonsmooth)
    is_tall_loss = problem.A.shape[0] - kinks >= _TALL * problem.n
    return kinks <= _FEW_KINKS * problem.n and (are_flat or is_tall_loss)


def _on_all_variables(problem: Problem, limits: SolverLimits) -> Iterator[Proposal]:
    for route in Routes(problem, limits).on_all_variables("auto"):
        yield from route.points()
