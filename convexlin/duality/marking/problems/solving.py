"""One small solve, and when two optimal values count as equal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cvxpy as cp

from convexlin._cvxpy.problems import GuardedProblem, status_of_solve
from convexlin._cvxpy.values import set_value

# This leaves room for the 1e-6·I that is often added to a Gram matrix. Slips cost 1% or more.
RELATIVE, ABSOLUTE = 5e-5, 1e-7
_ATTEMPTS: tuple[dict[str, Any], ...] = (
    {"solver": cp.CLARABEL, "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11},
    {"solver": cp.CLARABEL},
    {"solver": cp.CLARABEL, "max_step_fraction": 0.9},
)
SECOND_OPINION = tuple({"solver": cp.SCS, "eps": eps, "max_iters": 20_000} for eps in (1e-8, 1e-6))
_LIMITS = {cp.UNBOUNDED: math.inf, cp.INFEASIBLE: -math.inf}


def maximum(
    gain: Any, constraints: list[Any], attempts: Sequence[dict] = _ATTEMPTS
) -> float | None:
    """The greatest gain: ∞ if unbounded, −∞ if infeasible, and None if the solver cannot tell."""
    problem = GuardedProblem(cp.Maximize(gain), constraints)
    for options in attempts:
        for variable in problem.variables():
            set_value(variable, None)
        status = status_of_solve(problem, warm_start=False, **options)
        if status == cp.OPTIMAL:
            return float(problem.value)
        if status in _LIMITS:
            return _LIMITS[status]
    return None


def agree(first: float, second: float, relative: float = RELATIVE) -> bool:
    """Whether two values differ by no more than a solver's error."""
    return math.isclose(first, second, rel_tol=relative, abs_tol=ABSOLUTE)
