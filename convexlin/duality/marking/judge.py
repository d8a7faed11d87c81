"""One primal and one claimed dual: their optimal values, and the evidence if those differ."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import given_name
from convexlin._cvxpy.values import dense
from convexlin.duality.marking import diagnosis
from convexlin.duality.marking.problems.maximization import Maximization, better_point
from convexlin.duality.marking.problems.reference import Reference
from convexlin.duality.marking.problems.solving import agree
from convexlin.duality.marking.result import Counterexample, DualCheck

# A small optimum that is a difference of large terms, as in ‖y‖² − ‖y − u‖², has their error.
_CANCELLATION = 1e-7


def undecided(reason: str) -> DualCheck:
    """An inconclusive verdict."""
    return DualCheck("inconclusive", (reason,), trials=0)


class Judge:
    """``numbers`` are those by which a multiplier is often scaled, such as C."""

    def __init__(self, reference: Reference, claimed: Any, numbers: tuple[float, ...] = ()) -> None:
        self.reference, self.claimed, self.numbers = reference, claimed, numbers
        self.claim, self.bound = Maximization.of(claimed), reference.bound
        self.negated = type(claimed.objective) is type(reference.primal.objective)

    def by_value(self) -> DualCheck:
        """Refuted only if the difference is confirmed, and the derived dual has no gap."""
        reference, claim, bound = self.reference, self.claim, self.bound
        if math.isnan(bound):
            return undecided("The solver failed on the primal. Try better scaled data.")
        if claim.convex:
            value = claim.optimum()
        else:
            value = better_point(claim, bound) if math.isfinite(bound) else None
        if value is None:
            return undecided(
                "The solver failed on the claimed dual. Its constraints may allow only points "
                "where the objective is infinite, as log 0 is. Otherwise, try better scaled data."
                if claim.convex
                else "The claimed dual is not convex by CVXPY's rules (DCP), so it cannot be "
                "solved. Check the sign of each term, and whether to maximize or minimize. If "
                "those are right, write each product of variables with sum_squares or quad_form."
            )
        if agree(value, bound):
            return DualCheck("consistent", ())
        if value == math.inf and math.isfinite(bound):
            better_point(claim, bound)
        point = claim.point()
        if not (self._is_confirmed(value) and reference.has_no_gap()):
            return undecided(
                "The values differ, but so do those of solves that should agree. The problem is "
                "badly scaled or has a duality gap."
            )
        sentences, broken = diagnosis.of_values(
            reference.program, reference.true, claim, point, self.numbers
        )
        if self._right_if_turned():
            word = "maximize" if self.negated == (reference.sign > 0) else "minimize"
            sentences, broken = [f"The direction is wrong: {word} it, and the value is right."], ()
        elif self.negated and agree(-value, bound):
            primal = "It has the primal's direction and value, so it may be the primal itself."
            sentences, broken = [primal], ()
        if self.negated:
            sentences.append(
                f"Both problems {'minimize' if reference.sign > 0 else 'maximize'}, so the claim "
                "was read as the negated dual, and its value is shown with the opposite sign."
            )
        found = self.counterexample(value, point, broken)
        return DualCheck("refuted", (self._headline(value), *sentences), found)

    def _is_confirmed(self, value: float) -> bool:
        """Whether the claim's value differs from the bound by more than a solver's word."""
        claim, bound = self.claim, self.bound
        if abs(value - bound) <= _CANCELLATION * claim.size_of_terms():
            return False
        if not claim.convex:
            return True
        beaten = claim.beats(bound)
        if value == math.inf and math.isfinite(bound):
            return beaten
        other = claim.optimum(second_opinion=True)
        if other is None:
            return beaten
        # The two solvers must be nearer to each other than either is to the primal.
        apart = min(abs(value - bound), abs(other - bound))
        return not agree(other, bound) and (other == value or abs(other - value) < apart)

    def holds_the_optimum(self) -> bool:
        """Whether the bound is among the claim's numbers, and not among the primal's."""
        claimed, given = (
            any(agree(abs(dense(c.value).item()), abs(self.bound)) for c in leaves if c.size == 1)
            for leaves in (self.claimed.constants(), self.reference.primal.constants())
        )
        return claimed and not given

    @cached_property
    def turned(self) -> Maximization:
        """The claim with the other direction, minimize for maximize."""
        return Maximization.of(cp.Problem(cp.Minimize(self.claim.gain), self.claim.constraints))

    def _right_if_turned(self) -> bool:
        value = self.turned.optimum() if self.turned.convex and math.isfinite(self.bound) else None
        return value is not None and agree(value, self.bound)

    def _headline(self, value: float) -> str:
        if not self.claim.convex:
            return "The claimed dual is not convex, and this feasible point breaks weak duality."
        if value == math.inf:
            return "The claimed dual is unbounded, although the primal is feasible."
        if value == -math.inf:
            return "The claimed dual is infeasible, and the true dual is not."
        if self.bound == math.inf:
            return (
                "The primal is infeasible and the true dual unbounded, but the claimed one is not."
            )
        if value > self.bound:
            return "The claimed optimum lies beyond the primal's, which breaks weak duality."
        return "The claimed optimum falls short of the primal's, which the true dual reaches."

    def counterexample(
        self, value: float, point: diagnosis.Point, broken: tuple[str, ...]
    ) -> Counterexample:
        """The claimed gain and a point, in the primal's sign and the claim's names."""
        named: dict[str, np.ndarray] = {}
        for number, (variable, array) in enumerate(point.items(), 1):
            name = given_name(variable) or self.claim.write(variable)
            named[f"{name} ({number})" if name in named else name] = array
        sign = self.reference.sign
        return Counterexample(sign * self.bound, sign * value, named, broken)
