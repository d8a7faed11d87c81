"""A part of a user's problem by name, and the error for one that cannot be read."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin._base.errors import InputError
from convexlin._cvxpy.ops import Op, op
from convexlin._problem.reading.atoms import REWRITES
from convexlin._problem.reading.reader import Reading
from convexlin._problem.reading.refusals import Unreadable
from convexlin.duality import typeset

_LONGEST = 200
_BY_A_MEAN = "Write it as cp.abs(z) <= cp.geo_mean(x, weights)"
_REWRITES = REWRITES | {
    Op.PERSPECTIVE: "Write a square's with cp.quad_over_lin, and a logarithm's with cp.rel_entr",
    Op.INDICATOR: "List its constraints with the problem's",
    Op.PARTIAL_OPTIMIZE: "Put its objective in its place, and its constraints with the problem's",
    Op.RSOC: "Write RSOC(t, u, x) as cp.quad_over_lin(x, u) <= 2 * t",
    Op.EXP_CONE: "Write ExpCone(x, y, z) as x + cp.rel_entr(y, z) <= 0",
    Op.POW_CONE_3D: _BY_A_MEAN,
    Op.POW_CONE_ND: _BY_A_MEAN,
    Op.LEAF: "Write its real and imaginary parts apart",
}
"""With those for constraints and for what is no plain atom. A refused leaf is complex."""


def named(source: Any, *, attribute: bool = False) -> str:
    """With ``attribute``, a variable stands for what its own attributes require."""
    if isinstance(source, cp.Variable):
        return f"the {'attributes of the ' if attribute else ''}variable {source.name()}"
    if isinstance(source, cp.Parameter):
        return f"the parameter {source.name()}"
    kind = (
        "constraint"
        if isinstance(source, cp.Constraint)
        else "term"
        if source.variables()
        else "constant"
    )
    text = " ".join(typeset(source).split())
    return f"the {kind} {text if len(text) <= _LONGEST else text[:_LONGEST] + '...'}"


def read(problem: cp.Problem) -> Reading:
    try:
        return Reading(problem)
    except Unreadable as fault:
        raise InputError(
            f"convexlin cannot take {named(fault.node)}: {fault.reason}. "
            + _remedy(problem, fault),
            argument="problem",
        ) from None


def rewrite(fault: Unreadable) -> str:
    """What to do about an atom or a constraint that is not read, as the start of a sentence."""
    return _REWRITES.get(op(fault.node), "Rewrite it")


def _remedy(problem: cp.Problem, fault: Unreadable) -> str:
    cause = fault.cause
    if cause == "data":
        return "Give it finite values, of the shape and the sign that were meant."
    if cause == "integer":
        solver = "HIGHS" if _is_linear(problem) else "SCIP"
        return f'CVXPY solves it with problem.solve(solver="{solver}"), without a certificate.'
    if cause == "atom":
        otherwise = 'use problem.solve(solver="CLARABEL"), which gives no certificate'
        return f"{rewrite(fault)}; or {otherwise}."
    if problem.is_dgp() or problem.is_dqcp():
        return f"CVXPY solves it with problem.solve({'gp' if problem.is_dgp() else 'qcp'}=True)."
    return "No convex solver of CVXPY's takes it either: rewrite it by those rules."


def _is_linear(problem: cp.Problem) -> bool:
    """Apart from the choices among finitely many values."""
    others = [each for each in problem.constraints if op(each) is not Op.FINITE_SET]
    return bool(cp.Problem(problem.objective, others).is_lp())
