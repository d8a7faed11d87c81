"""The primal's solution from the dual's, checked against the primal before it is believed.

A feasible point whose objective equals the dual's value is optimal, by weak duality. That holds
only if the dual's point is feasible too, which a solver's status does not show on tiny data.
A solver's tolerances are absolute too, so a value near 0 can be all error. A point that agrees with
such a value within that error must show by itself that no step improves it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.errors import InputError
from convexlin._cvxpy.balancing import NO_BOUND
from convexlin._cvxpy.conic import is_quadrature
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.problems import GuardedProblem
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import dense, set_multipliers, set_value, solutions_kept, values_kept
from convexlin.duality.derive.program import DualProgram
from convexlin.duality.kkt import tree
from convexlin.duality.kkt.check import Conditions
from convexlin.duality.kkt.scales import Scales
from convexlin.duality.kkt.stationarity import stationarity
from convexlin.duality.typesetting import Typesetter

Point = dict[Any, np.ndarray]

# Relative to the terms of a constraint or the objective. SCS and OSQP stop at 1e-4 or 1e-5.
_TOLERANCE = 1e-3
# The dual's point is not the answer. It is looked at only to tell a bound from a meaningless value.
_DUAL_TOLERANCE = 5e-2
# What a solver's value may be off by: SCS and OSQP stop at an absolute 1e-5, and terms that cancel
# leave some ten times Clarabel's relative 1e-8.
_ABSOLUTE_ERROR, _RELATIVE_ERROR = 1e-5, 1e-7
# A solver's point on small data is rough, but a wrong one has a residual near 1.
_STATIONARITY_TOLERANCE = 1e-2
# Relative moves of the point that are within a solver's error.
_NUDGES = (1e-4, -1e-4, 2e-4, -2e-4)
_SOLVED = (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)


def recover(program: DualProgram, options: Mapping[str, Any]) -> Point:
    """Store the solution in the primal and return its point, or raise and change nothing."""
    primal, dual = program.primal, program.problem
    if not primal.variables():
        return {}
    _require_solved(dual.status)
    point, multipliers = program.primal_point(), _multipliers(program)
    if point is None or _fault(primal, point, dual):
        # A kink, such as that of a norm ball, hides a variable, and a singular quadratic leaves
        # it open. The dual before simplification has each one as the multiplier of an equation.
        full = DualProgram(primal, program.found, {})
        with solutions_kept(dual):
            full.problem.solve(**options)
            _require_solved(full.problem.status)
            point = full.primal_point()
            assert point is not None
            fault = _fault(primal, point, full.problem)
            if fault and _is_optimal_within_error(primal, point, full.problem):
                fault = None
            retried = _multipliers(full)
        if fault:
            raise InputError(
                f"The point read from the dual does not solve the primal: {fault}. Either the "
                "solver was not accurate enough, or the primal has no minimizer or no strictly "
                "feasible point. Rescale the data, give recover() another solver or tighter "
                "tolerances, or solve the primal itself. Its variables were left as they were."
            )
        if _fault(primal, point, dual):
            # The first solve was too rough, or parameters have changed since.
            multipliers = retried
    for variable, value in point.items():
        is_diagonal = variable.attributes["diag"]
        set_value(variable, sp.diags_array(np.diag(value)) if is_diagonal else value)
    for constraint, values in multipliers.items():
        set_multipliers(constraint, values)
    return point


def _require_solved(status: str | None) -> None:
    if status is None:
        raise InputError("The dual has not been solved yet. Call solve() first.")
    if status not in _SOLVED:
        raise InputError(
            f"No primal point can be read from a dual whose status is {status}. "
            "An unbounded dual means an infeasible primal, and an infeasible dual means a "
            "primal without a minimizer. Otherwise, try another solver."
        )


def _multipliers(program: DualProgram) -> dict[Any, list[Any]]:
    multipliers = program.multipliers(attributes=True)
    found = {c: [expr.value for expr in exprs] for c, exprs in multipliers.items()}
    for constraint, values in found.items():
        if op(constraint) is Op.INEQUALITY:
            # Beside an absent bound, even 1e-20 would break complementary slackness.
            sides = zip((-1, 1), constraint.args, strict=True)
            absent = [k * dense(arg.value) >= NO_BOUND for k, arg in sides if arg.is_constant()]
            values[0] = values[0] * ~np.any(np.broadcast_arrays(False, *absent), axis=0)
    return found


def _fault(primal: cp.Problem, point: Point, dual: cp.Problem) -> str | None:
    """What shows that ``point`` and the solved ``dual`` are no optimal pair, if anything does."""
    if not _is_finite(point):
        return "it is not finite"
    optimum = dual.value
    with _conditions_at(primal, point) as conditions:
        if any(map(is_quadrature, walk([primal]))):
            return _fault_nearby(primal, point, optimum, conditions.scales)
        if broken := _broken(primal, conditions, _TOLERANCE):
            return f"it breaks {broken}"
        objective = primal.objective.expr
        found = tree.number(objective)
        if not _reaches(objective, found, dual, point, conditions.scales):
            return f"its objective is {found:.7g}, and the dual's value is {optimum:.7g}"
        if broken := _broken(dual, Conditions(dual), _DUAL_TOLERANCE):
            return f"the dual's own point breaks {broken}"
    return None


def _is_optimal_within_error(primal: cp.Problem, point: Point, dual: cp.Problem) -> bool:
    """Whether only a solver's error parts the two values, and the point needs no dual's support.

    That error can exceed all that the objective does on small data, so agreement alone would let
    any point through. The test of stationarity does not depend on the data's units.
    """
    if not _is_finite(point):
        return False
    with _conditions_at(primal, point) as conditions:
        terms = max(_terms(conditions), _terms(Conditions(dual)))
        found = tree.number(primal.objective.expr)
        gap = abs(found - dual.value)
        if not gap <= _ABSOLUTE_ERROR + _RELATIVE_ERROR * terms < np.inf:
            return False
        if _broken(primal, conditions, _TOLERANCE):
            return False
        if (
            conditions.objective.is_nonneg()
            and abs(found) <= _TOLERANCE * conditions.scales.objective
        ):
            return True  # Its sign is a bound that no solver had a hand in.
        limits = conditions.stated + conditions.implied
        residual, _ = stationarity(conditions.objective, [], limits, conditions.scales)
    return residual <= _STATIONARITY_TOLERANCE


def _is_finite(point: Point) -> bool:
    return all(np.isfinite(value).all() for value in point.values())


@contextmanager
def _conditions_at(primal: cp.Problem, point: Point) -> Iterator[Conditions]:
    with values_kept(point), np.errstate(all="ignore"):
        for variable, value in point.items():
            set_value(variable, value)
        yield Conditions(primal)


def _broken(problem: cp.Problem, conditions: Conditions, tolerance: float) -> str | None:
    for constraint in conditions.all:
        if (excess := conditions.excess(constraint)) > tolerance:
            return f"{Typesetter([problem])(constraint)} by {excess:.2g} of the size of its terms"
    return None


def _fault_nearby(primal: cp.Problem, point: Point, optimum: float, scales: Scales) -> str | None:
    """The dual is that of the primal as solvers see it, which only a solver can evaluate."""
    near = [cp.abs(x - value) <= _NUDGES[0] * scales.of(x) for x, value in point.items()]
    problem = GuardedProblem(primal.objective, primal.constraints + near)
    with solutions_kept(primal):
        found = problem.solve(solver=cp.CLARABEL)
    if abs(found - optimum) <= _TOLERANCE * scales.objective:
        return None
    return f"the best objective near it is {found:.7g}, and the dual's value is {optimum:.7g}"


def _reaches(objective: Any, found: float, dual: cp.Problem, point: Point, scales: Scales) -> bool:
    """Whether the objective has the dual's value at the point, up to a solver's error."""
    optimum, allowance = dual.value, _TOLERANCE * scales.objective
    if np.isfinite(found) and abs(found - optimum) <= allowance < np.inf:
        return True
    # At an exact fit the value is all error, and at the edge of a domain it is noise. What the
    # value does nearby then says how closely it can be known.
    values, sizes = [found], {variable: scales.of(variable) for variable in point}
    for nudge in _NUDGES:
        for variable, value in point.items():
            set_value(variable, value + nudge * sizes[variable])
        values.append(tree.number(objective))
    least, second = np.sort(abs(np.array(values) - optimum))[:2]
    # Beside a pole the value swings without limit, which must not excuse every gap.
    swing = min(second - least, _ABSOLUTE_ERROR + _TOLERANCE * _terms(Conditions(dual)))
    return bool(np.isfinite(second) and least <= _TOLERANCE * abs(optimum) + swing)


def _terms(conditions: Conditions) -> float:
    """What the objective would be if nothing in it cancelled."""
    return conditions.scales.of(conditions.objective).item()
