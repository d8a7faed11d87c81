"""The right answer: a primal's optimum, its derived dual, and the optimal multipliers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import NotConvexError
from convexlin._cvxpy.values import dense
from convexlin.duality.derive.assembly import dual_program
from convexlin.duality.derive.program import DualProgram
from convexlin.duality.derive.scale import reshaped
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.quadratic import with_checked_matrices
from convexlin.duality.marking.problems.solving import agree


@dataclass(frozen=True, eq=False)
class Block:
    """Some multipliers of the true dual as a vector, and their optimal ``value``.

    They are ``derived`` if they are no variable of that dual, but follow from its variables.
    """

    expr: Any
    value: np.ndarray
    derived: bool


class Reference:
    """What is known of one primal, whoever claims its dual.

    ``bound`` is its optimum as a minimization, which a claimed gain must reach, or NaN.
    """

    def __init__(self, primal: Any) -> None:
        self.primal, indefinite = with_checked_matrices(primal)
        if indefinite:
            raise NotConvexError(
                "The primal has a quadratic form whose matrix is indefinite, so it has no dual "
                "with the same value. Check the matrix or the kernel."
            )
        if not self.primal.is_dcp():
            dual_program(self.primal)  # raises, and says why
        self.sign = 1.0 if isinstance(primal.objective, cp.Minimize) else -1.0
        gain = Maximization.of(self.primal).optimum()
        self.bound = math.nan if gain is None else -gain

    @cached_property
    def program(self) -> DualProgram:
        return dual_program(self.primal)

    @cached_property
    def true(self) -> Maximization:
        return Maximization.of(self.program.problem)

    def has_no_gap(self) -> bool:
        """Whether the derived dual reaches the bound. Its variables are left at the optimum."""
        exact = self.true.optimum()
        return exact is not None and agree(exact, self.bound)

    @cached_property
    def blocks(self) -> list[Block]:
        """The optimal multipliers. There are none if the derived dual does not reach the bound."""
        solved = math.isfinite(self.bound) and self.has_no_gap()
        return _blocks_of(self.program) if solved else []


def flat(expr: Any) -> Any:
    return reshaped(expr, (expr.size,))


def _blocks_of(program: DualProgram) -> list[Block]:
    """What a claimed variable might stand for, read from the solved true dual."""
    found = program.found
    exprs = [(flat(program.value_of(s)), s in program.values) for s in found.symbols]
    # Scalar constraints may have a variable each, or one vector between them, in either dual.
    alike: dict[Any, list[Any]] = {}
    rows = {row for loop in found.loops.values() for row in loop}
    for constraint, (multiplier, *_) in ((c, z) for c, z in program.multipliers().items() if z):
        if constraint.size == 1:
            family = type(constraint), frozenset(v.id for v in constraint.variables())
            alike.setdefault(family, []).append(flat(multiplier))
            if constraint in rows:
                exprs.append((flat(multiplier), True))
    exprs += [(cp.hstack(members), True) for members in alike.values() if len(members) > 1]
    # The two sides of a band are often merged, as α − α* in support vector regression.
    kept = program.problem.variables()
    if len(kept) <= 4:
        exprs += [(flat(a - b), True) for a, b in combinations(kept, 2) if a.shape == b.shape]
    return [Block(e, dense(e.value), derived) for e, derived in exprs if e.value is not None]
