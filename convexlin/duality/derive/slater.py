"""Whether strong duality holds, by Slater's condition (Boyd and Vandenberghe, §5.2.3).

It does if some x meets the affine constraints, and all others and the atoms' domains strictly.
Phase I (§11.4.1) looks for one,

    maximize s ≤ 1   subject to   gᵢ(x) + s · sizeᵢ ≤ 0,   and the affine constraints,

and the point that it finds is checked by evaluation.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import rebuilt
from convexlin._cvxpy.ops import CONES, EQUALITIES, INEQUALITIES, Op, is_opaque, name_of, op
from convexlin._cvxpy.problems import BalancedProblem, status_of_solve
from convexlin._cvxpy.tree import nonlinear_atoms, walk
from convexlin._cvxpy.values import dense, set_value, solutions_kept
from convexlin.duality.kkt import cones
from convexlin.duality.kkt.check import Conditions
from convexlin.duality.typesetting import Typesetter

# Relative to a constraint's terms. The room must be far more than the affine constraints are missed
# by, or it could have been bought with that error.
_LEAST_ROOM, _AFFINE_ERROR = 1e-5, 1e-7
_INFEASIBLE = "no feasible point was found"
# A direction into each cone, with one entry for each of its arguments.
_INWARDS = {
    Op.SOC: (1, 0),
    Op.RSOC: (1, 1, 0),
    Op.EXP_CONE: (-1, 1, 1),
    Op.POW_CONE_3D: (1, 1, 0),
    Op.POW_CONE_ND: (1, 0),
}


@dataclass(frozen=True, repr=False, eq=False)
class StrongDuality:
    """Whether the dual is sure to have the primal's value, and why. Printing it gives the words.

    ``reason`` is ``"slater"`` for a strictly feasible point, ``"affine"`` for a feasible problem
    with only affine constraints, or ``"not shown"``, which leaves open whether there is a gap.
    ``point`` is the feasible point that was found, by variable.

    >>> import cvxpy as cp
    >>> from convexlin import dualize
    >>> x = cp.Variable(name="x")
    >>> dualize(cp.Problem(cp.Minimize(x), [x**2 <= 1])).strong_duality.reason
    'slater'
    >>> dualize(cp.Problem(cp.Minimize(x), [x**2 <= 0])).strong_duality.shown
    False
    """

    reason: Literal["slater", "affine", "not shown"]
    explanation: str
    point: dict[cp.Variable, np.ndarray] | None = None

    @property
    def shown(self) -> bool:
        """Whether strong duality has been shown."""
        return self.reason != "not shown"

    def __bool__(self) -> bool:
        return self.shown

    def __repr__(self) -> str:
        return self.explanation


def strong_duality(primal: cp.Problem) -> StrongDuality:
    """Look for a Slater point at the parameters' present values. The primal is not changed."""
    if obstacle := _obstacle(primal):
        return _not_shown(obstacle)
    with solutions_kept(primal), np.errstate(all="ignore"):
        for variable in primal.variables():
            set_value(variable, np.zeros(variable.shape))
        conditions = Conditions(primal)
        stated = conditions.stated + conditions.implied
        curved = [c for c in stated if not _is_affine(c)]
        # DCP admits a convex argument, as in pos(x)³, only if its sign keeps it in the domain.
        domains = [c for c in conditions.domains if c.is_dcp()]
        strict = curved + [c for c in domains if op(c) not in EQUALITIES]
        weak = [c for c in stated if _is_affine(c)] + [c for c in domains if op(c) in EQUALITIES]
        fault: str | None = _INFEASIBLE
        for _ in _candidates(primal, weak, strict, conditions):
            if not (fault := _fault(primal, weak, strict)):
                break
        if fault:
            return _not_shown(fault)
        point = {variable: dense(variable.value) for variable in primal.variables()}
    if curved:
        why = "a strictly feasible point exists (Slater's condition)"
        return StrongDuality("slater", f"Strong duality holds: {why}.", point)
    why = "the constraints are affine, and can be met" if stated else "there are no constraints"
    inside = " inside the objective's domain" if stated and strict else ""
    return StrongDuality("affine", f"Strong duality holds: {why}{inside}.", point)


def _not_shown(why: str) -> StrongDuality:
    words = f"Strong duality is not shown: {why}. The dual's value is still a bound."
    return StrongDuality("not shown", words)


def _obstacle(primal: cp.Problem) -> str | None:
    for parameter in primal.parameters():
        if parameter.value is None:
            return f"the parameter {Typesetter([primal])(parameter)} has no value"
    sides = [primal.objective.expr, *(arg for c in primal.constraints for arg in c.args)]
    hidden = [atom for atom in nonlinear_atoms(sides) if is_opaque(atom)]
    hidden += [c for c in walk(primal.constraints) if _is_unknown_cone(c)]
    return f"{name_of(hidden[0])} holds constraints of its own" if hidden else None


def _is_unknown_cone(node: Any) -> bool:
    return isinstance(node, cp.Constraint) and op(node) not in cones.KNOWN


def _is_affine(constraint: Any) -> bool:
    if not constraint.variables():
        return True
    return op(constraint) not in CONES and constraint.expr.is_affine()


def _fault(primal: cp.Problem, weak: list[Any], strict: list[Any]) -> str | None:
    """Why the variables' values are no Slater point, if they are not."""
    at = Conditions(primal)
    if any(at.excess(constraint) > _AFFINE_ERROR for constraint in weak):
        return _INFEASIBLE
    for constraint in strict:
        if at.excess(_tightened(constraint, _LEAST_ROOM, at)) > 0:
            return f"{_INFEASIBLE} at which {Typesetter([primal])(constraint)} holds strictly"
    return None


def _candidates(
    primal: cp.Problem, weak: list[Any], strict: list[Any], at: Conditions
) -> Iterator[None]:
    """Put one point after another into the variables, which hold the origin at first."""
    room = cp.Variable()
    rules = [*weak, *(_tightened(c, room, at) for c in strict), room <= 1]
    yield
    if not _solved(cp.Maximize(room), rules):
        return
    yield
    # Where the room is the same along a ray, a solver drifts far out and loses its accuracy.
    length = sum(cp.sum_squares(variable) for variable in primal.variables())
    if (most := float(dense(room.value))) > 0 and _solved(
        cp.Minimize(length), [*rules, room >= most / 2]
    ):
        yield


def _solved(objective: Any, rules: list[Any]) -> bool:
    search = BalancedProblem(objective, rules)
    for variable in search.variables():
        set_value(variable, None)
    status = status_of_solve(search, solver=cp.CLARABEL, tol_feas=_AFFINE_ERROR / 1000)
    return status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)


def _tightened(constraint: Any, room: Any, at: Conditions) -> Any:
    """The constraint with ``room`` to spare, as a share of the size of its terms."""
    parts = cones.parts(constraint)
    sizes = [np.nan_to_num(at.scales.of(part), posinf=0.0) for part in parts]
    if op(constraint) in INEQUALITIES:
        return cp.NonNeg(parts[0] - room * np.where(sizes[0] > 0, sizes[0], 1.0))
    step = room * (max(size.max() for size in sizes) or 1.0)
    if op(constraint) is Op.PSD:
        identity = np.broadcast_to(np.eye(parts[0].shape[-1]), parts[0].shape)
        return cp.PSD(parts[0] - step * identity)
    moves = zip(parts, _INWARDS[op(constraint)], strict=True)
    return rebuilt(constraint, [part - sign * step for part, sign in moves])
