"""The search for a proof that a stated problem is infeasible or unbounded."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from convexlin._base.errors import InfeasibleError
from convexlin._base.messages import ErrorField
from convexlin._certificate.general.referee import Bounds
from convexlin._certificate.general.upper import Primal, evaluate
from convexlin._certificate.general.witness import (
    MINOR,
    UnboundedError,
    falls_for_ever,
    farkas_multipliers,
    feasibility_problem,
    forces,
    never_rises,
    recession_problem,
)
from convexlin._certificate.upper import FEASIBILITY
from convexlin._models.general.wording import named
from convexlin._models.solving import Request
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.reading.reader import Reading
from convexlin._solvers.general.routes import Routes

_RAY_STEPS = 100
"""Of each route, in the search for a ray."""
_NOISE = 1e-10
"""Relative to the largest entry of a ray."""
_NAMED = 4
"""The most constraints of a conflict that its message lists."""


class Diagnosis:
    """Its methods raise whatever proof they find."""

    def __init__(self, reading: Reading, request: Request) -> None:
        self.reading, self.problem, self.limits = reading, reading.problem, request.limits
        self._previous = np.zeros(self.problem.n)

    @np.errstate(all="ignore")
    def observe(self, found: Bounds) -> None:
        """While a solver runs. Without a feasible point its multipliers grow along Farkas's, and
        without a lower limit its points move along a ray, so either may be a proof already."""
        primal, move = found.primal, found.primal.x - self._previous
        self._previous = primal.x
        if found.upper == math.inf and primal.charge(found.u) > primal.size:
            constraints, rows = self._constraints
            self._try_multipliers(evaluate(constraints, primal.x), found.u[rows])
        if found.dual.bound == -math.inf:
            self._try_rays(primal, [move])

    @np.errstate(all="ignore")
    def conclude(self, best: Bounds, moves: list[Numbers]) -> None:
        """Once the solvers have stalled, by solves of its own. ``moves`` are their longest."""
        if self._is_feasible(best.primal) and best.dual.bound == -math.inf:
            self._try_rays(best.primal, chain(moves, self._steepest_rays()))

    @cached_property
    def _constraints(self) -> tuple[Problem, Numbers]:
        return feasibility_problem(self.problem)

    def _is_feasible(self, primal: Primal) -> bool:
        """A solver's point may lie so far out that the allowance would excuse anything."""
        return not primal.violation.any() or self._feasible_point is not None

    @cached_property
    def _feasible_point(self) -> Numbers | None:
        """From a solve of the constraints alone, which may also prove that there is none."""
        constraints, _ = self._constraints
        route = Routes(constraints, self.limits).plan("first_order")[-1]
        origin = Proposal(np.zeros(constraints.n), np.zeros(constraints.A.shape[0]))
        for point in chain([origin], route.points()):
            x = constraints.completed(np.clip(np.nan_to_num(point.x), *constraints.bounds))
            primal = evaluate(constraints, x)
            if primal.bound(0 * point.u, FEASIBILITY) < math.inf:
                return x
            if self.limits.expired:
                break
            self._try_multipliers(primal, point.u)
        return None

    def _try_multipliers(self, primal: Primal, u: Numbers) -> None:
        constraints, rows = self._constraints
        if (proof := farkas_multipliers(constraints, primal, u, self.limits)) is not None:
            raise _conflict(self.reading, np.bincount(rows, proof, self.problem.A.shape[0]))

    def _try_rays(self, primal: Primal, moves: Iterable[Numbers]) -> None:
        for move in moves:
            direction = _unit(self.problem, move)
            if falls_for_ever(self.problem, direction) and self._starts_ray(primal, direction):
                ray = self.reading.values(direction)
                raise UnboundedError(
                    "The problem is unbounded: its objective improves for ever along "
                    + ErrorField("direction")
                    + f", which moves {named(_fastest(ray))} most. Add a constraint or a penalty.",
                    direction=ray,
                )

    def _starts_ray(self, primal: Primal, direction: Numbers) -> bool:
        """A feasible point may have an infinite objective, on the edge of an atom's domain."""
        if not self._is_feasible(primal):
            return False
        if primal.at_most < math.inf:
            return True
        x = self._feasible_point
        return x is not None and evaluate(self.problem, x + direction).at_most < math.inf

    def _steepest_rays(self) -> Iterator[Numbers]:
        """A ray that must run exactly along a face is missed by a solver's moves."""
        for route in Routes(recession_problem(self.problem), self.limits).plan("auto"):
            for point in islice(route.points(), _RAY_STEPS):
                if self.limits.expired:
                    return
                yield point.x


def _unit(problem: Problem, move: Numbers) -> Numbers:
    """With a largest entry of 1, and without the entries that are only a solver's noise."""
    sizes = abs(move) * problem.column_norms
    return np.where(sizes > _NOISE * sizes.max(), move, 0.0) / (abs(move).max() or 1.0)


def drifting(reading: Reading, moves: list[Numbers]) -> Any:
    """The variable that moves most along a ray on which the objective never rises, or None."""
    for move in moves:
        direction = _unit(reading.problem, move)
        if direction.any() and never_rises(reading.problem, direction):
            return _fastest(reading.values(direction))
    return None


def _fastest(ray: dict[Any, Numbers]) -> Any:
    return max(ray, key=lambda variable: abs(ray[variable]).max(initial=0.0))


def _conflict(reading: Reading, u: Numbers) -> InfeasibleError:
    sizes = reading.largest_of(weights := forces(reading.problem, u))
    conflict = [source for source, size in sizes.items() if size > MINOR * weights.max()]
    listed = [named(source, attribute=True) for source in conflict[:_NAMED]]
    listed += ["others"] if len(conflict) > _NAMED else []
    what = " and ".join(listed) or "the domains of its atoms"
    error = InfeasibleError(
        f"The problem is infeasible: no point meets {what}. Loosen or drop one of them.",
        conflict=conflict,
    )
    vars(error)["multipliers"] = reading.dual_values(u)
    return error
