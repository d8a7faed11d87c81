"""Solve a user's problem, and answer as CVXPY does."""

from __future__ import annotations

import inspect
import math
import time
from typing import Any

import cvxpy as cp

from convexlin._base.errors import InfeasibleError, InputError, NotSeparableError
from convexlin._certificate.general.witness import UnboundedError
from convexlin._cvxpy.values import set_solution, set_stats
from convexlin._models.handwritten.model import HandWritten
from convexlin._models.model import Model

_OF_THE_COMPILER = ("ignore_dpp", "enforce_dpp", "canon_backend")
"""CVXPY's options for building cones, which have no bearing on the answer."""


def solve(problem: cp.Problem, solver: str | None = None, **options: Any) -> float:
    """What ``problem.solve(method="convexlin", ...)`` runs."""
    started, warm_start = time.perf_counter(), options.pop("warm_start", True)
    options = _options(solver, options)
    sign = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    try:
        model = HandWritten(problem, warm_start=warm_start)
        read = time.perf_counter()
        solution = model.solve(**options)
        model.write_back()
    except (InfeasibleError, NotSeparableError, UnboundedError) as proof:
        if isinstance(proof, UnboundedError):
            set_solution(problem, cp.UNBOUNDED, -sign * math.inf, {}, {})
        else:
            set_solution(problem, cp.INFEASIBLE, sign * math.inf, {}, {})
        set_stats(problem, "convexlin", solve_time=time.perf_counter() - started, extra_stats=proof)
    else:
        set_stats(
            problem,
            "convexlin",
            solve_time=time.perf_counter() - read,
            setup_time=read - started,
            num_iters=solution.history[-1].iteration,
            extra_stats=solution,
        )
    return float(problem.value)


def _options(solver: Any, options: dict[str, Any]) -> dict[str, Any]:
    """CVXPY's spellings of options that `Model.solve` has too."""
    if options.pop("verbose", False):
        options.setdefault("progress", True)
    options = {name: value for name, value in options.items() if name not in _OF_THE_COMPILER}
    known = [*list(inspect.signature(Model.solve).parameters)[1:], "verbose", "warm_start"]
    if unknown := [name for name in options if name not in known]:
        name = unknown[0]
        raise InputError(
            f'method="convexlin" has no option {name}=. It takes {", ".join(known)}.', argument=name
        )
    solver = solver.lower() if isinstance(solver, str) else solver
    return {"solver": "auto" if solver is None else solver, **options}
