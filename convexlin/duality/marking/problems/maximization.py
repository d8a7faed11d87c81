"""Optimal values. Every problem is read as a maximization of a ``gain``.

For a primal that minimizes f, the dual's best gain must be min f. That holds as well for the
negated, minimizing form of the dual, and with −f for a primal that maximizes.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.compiled import ForClarabel
from convexlin._cvxpy.nodes import largest_violation
from convexlin._cvxpy.tree import rewritten, summands, zeroth_powers
from convexlin._cvxpy.values import dense
from convexlin.duality.marking.problems.idioms import with_idioms_read
from convexlin.duality.marking.problems.quadratic import (
    with_checked_matrices,
    with_products_gathered,
)
from convexlin.duality.marking.problems.solving import SECOND_OPINION, agree, maximum
from convexlin.duality.typesetting import Typesetter

# What a solve to 1e-8 leaves of a constraint, as a share of the point's largest entry.
_FEASIBLE = 1e-7


@dataclass(frozen=True)
class Maximization:
    """One problem. It is not ``convex`` if no solver's answer for it could be trusted."""

    gain: Any
    constraints: list[Any]
    convex: bool

    @classmethod
    def of(cls, problem: Any) -> Maximization:
        problem = rewritten(problem, zeroth_powers([problem]))
        if not (settled := with_checked_matrices(problem))[0].is_dcp():
            settled = with_checked_matrices(with_products_gathered(with_idioms_read(problem)))
        problem, indefinite = settled
        expr = problem.objective.expr
        gain = expr if isinstance(problem.objective, cp.Maximize) else -expr
        return cls(gain, problem.constraints, not indefinite and problem.is_dcp())

    @cached_property
    def problem(self) -> Any:
        return cp.Problem(cp.Maximize(self.gain), self.constraints)

    @property
    def variables(self) -> list[Any]:
        return self.problem.variables()

    @cached_property
    def write(self) -> Typesetter:
        return Typesetter([self.problem])

    @cached_property
    def region(self) -> list[Any]:
        """The constraints, and those that the gain implies, such as 0 ≤ u ≤ 1 for an entropy."""
        return self.constraints + [c for c in self.gain.domain if c.variables() and c.is_dcp()]

    def optimum(self, *, second_opinion: bool = False) -> float | None:
        """The greatest gain: ∞ if unbounded, −∞ if infeasible, and None if that is unknown."""
        if second_opinion:  # SCS raises an error on a problem without any constraint
            return maximum(self.gain, self.constraints or [cp.Variable() == 0], SECOND_OPINION)
        found = maximum(self.gain, self.constraints)
        # A huge objective can make a solver report that there is no feasible point.
        return None if found == -math.inf and maximum(0, self.region) == 0 else found

    def beats(self, bound: float) -> bool:
        """Whether evaluating at the current values shows a feasible point above ``bound``."""
        point, gain = self.point(), self.value()
        if len(point) < len(self.variables) or not gain > bound or agree(gain, bound):
            return False
        size = max((abs(value).max(initial=0) for value in point.values()), default=0)
        rules = [*self.constraints, *(c for variable in point for c in variable.domain)]
        with np.errstate(all="ignore"):
            return all(largest_violation(rule) <= _FEASIBLE * size for rule in rules)

    def value(self) -> float:
        """The gain at the current values of the variables."""
        with np.errstate(all="ignore"):
            value = self.gain.value
        return math.nan if value is None else float(np.squeeze(value))

    def size_of_terms(self) -> float:
        """The largest term of the gain at the current values, or 0 if there are none."""
        with np.errstate(all="ignore"):
            values = [term.value for _, term in summands(self.gain)]
        sizes = (float(abs(dense(value)).max()) for value in values if value is not None)
        return max(filter(math.isfinite, sizes), default=0.0)

    def point(self) -> dict[Any, np.ndarray]:
        """The current values of the variables."""
        return {v: dense(v.value) for v in self.variables if v.value is not None}


def identical(first: Maximization, second: Maximization) -> bool:
    """Whether a solver would be handed the very same numbers for both."""
    with warnings.catch_warnings(action="ignore"):
        one, other = (ForClarabel(side.problem, ignore_dpp=True) for side in (first, second))
    return one.same_as(other)


def better_point(claim: Maximization, bound: float) -> float | None:
    """The gain of a feasible point that beats ``bound``. The variables are left at that point."""
    target = bound + max(1.0, abs(bound))
    variables = claim.variables
    if claim.convex:
        size = sum(cp.sum_squares(v) for v in variables)
        found = maximum(-size, [*claim.constraints, claim.gain >= target])
        return claim.value() if found is not None and claim.beats(bound) else None
    if not all(constraint.is_dcp() for constraint in claim.constraints):
        return None
    rng = np.random.default_rng(0)
    for reach in (0.1, 1.0, 1.0, 10.0, 10.0, 100.0):
        distance = sum(cp.sum_squares(v / reach - rng.normal(1, size=v.shape)) for v in variables)
        found = maximum(-distance, claim.region)
        if found is not None and math.isfinite(found):
            gain = claim.value()
            if math.isfinite(gain) and gain > bound and not agree(gain, bound, 1e-3):
                return gain
    return None
