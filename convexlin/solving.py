"""One solve, from checked options to a `Solution` or the reason why there is none."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any

import numpy as np

from convexlin.arrays import validate
from convexlin.arrays.backend import HOST, find_place, to_host
from convexlin.arrays.sampling import typical_row
from convexlin.certificate.basis import MAX_FACTORED, can_factor
from convexlin.certificate.referee import Referee
from convexlin.declaration import Declaration
from convexlin.errors import (
    InputError,
    NotCertifiedError,
    NotCertifiedWarning,
    NotConvexError,
    NotSeparableError,
)
from convexlin.results.prices import constraint_report
from convexlin.results.solution import Solution
from convexlin.results.training import Training
from convexlin.solvers.budget import DEFAULT_MEMORY, Budget
from convexlin.solvers.loop import Route, Run
from convexlin.solvers.progress import Progress
from convexlin.solvers.routes import HOST_SOLVERS
from convexlin.spec import Spec


def make_budget(
    tol: Any, max_iter: Any = None, time_limit: Any = None, memory: Any = None, seed: Any = 0
) -> Budget:
    seconds = (
        math.inf if time_limit is None else validate.number(time_limit, "time_limit", closed="[]")
    )
    return Budget(
        validate.number(tol, "tol", high=1.0),
        None if max_iter is None else validate.count(max_iter, "max_iter"),
        time.perf_counter() + seconds,
        DEFAULT_MEMORY if memory is None else validate.byte_count(memory, "memory"),
        np.random.default_rng(None if seed is None else validate.count(seed, "seed", low=0)),
    )


def placed(declaration: Declaration, solver: str, device: Any) -> Spec:
    """The problem where ``solver`` will work on it."""
    place = find_place(device, declaration.rows.place)
    if solver in HOST_SOLVERS and device is not None and place.is_accelerator:
        raise InputError(
            f"solver={solver!r} runs on the CPU, not on device={device!r}. "
            'Use solver="first_order", or leave device= out.',
            argument="device",
        )
    shares_memory = device is None and str(place.device) == "cpu"
    on_host = solver in HOST_SOLVERS or (solver == "auto" and shares_memory)
    try:
        return declaration.spec.to(HOST if on_host else place)
    except NotConvexError as error:
        error.direction = declaration.expand(to_host(error.direction))
        raise


def run(
    declaration: Declaration, spec: Spec, routes: list[Route], budget: Budget, progress: Any
) -> tuple[Solution, Run]:
    """Follow the routes. The solution may be uncertified; only a proof that none exists raises."""
    state = Run(Referee(spec, budget.tol), budget, Progress(progress, budget.tol))
    try:
        verdict = state.follow(routes)
    except NotSeparableError as error:
        error.weights = declaration.expand(error.weights)
        raise
    assert state.route
    training = Training(declaration, spec, verdict)
    solution = Solution(
        verdict.objective,
        verdict.certificate,
        state.route.solver,
        state.route.form,
        tuple(state.history),
        constraint_report(declaration.system, verdict.point.w, verdict.point.mu),
        training.predictor(),
        training,
    )
    return solution, state


def insist(solution: Solution, state: Run, strict: bool) -> Solution:
    """Raise or warn if the solution is not certified."""
    if solution.certificate.certified:
        return solution
    message = shortfall(solution, state)
    if strict:
        suffix = " The best point is this error's `solution`; strict=False returns it instead."
        raise NotCertifiedError(message + suffix, solution=solution)
    warnings.warn(message, NotCertifiedWarning, stacklevel=3)
    return solution


def shortfall(solution: Solution, state: Run) -> str:
    bounds = solution.certificate
    reached = (
        f"The gap is {bounds.gap:.1e}"
        if math.isfinite(bounds.gap)
        else "No feasible point was found"
    )
    if state.stop != "stalled":
        return f"{reached}, short of tol={bounds.tol:g}, at the {state.stop}. Raise {state.stop}."
    advice = _advice(state)
    return f"{reached}, and {solution.solver} cannot bring it to tol={bounds.tol:g}. {advice}"


def _advice(state: Run) -> str:
    """The likeliest cause of a stall, as something that the user can change."""
    referee, spec = state.referee, state.referee.spec
    other = 'solver="auto" tries several routes. ' if len(state.tried) == 1 else ""
    if referee.tol < 1e-10:
        return "That is near the rounding of float64; raise tol."
    if not all(type(p).__module__.startswith("convexlin.") for p in (spec.loss, spec.penalty)):
        other += "A wrong conjugate leaves the gap open: see convexlin.testing.check_loss. "
    if spec.gram:
        return (
            f"{other}The answer depends on the last digits of the kernel matrix. Standardize X, "
            "and lower C (or raise lam), the degree or the kernel's width."
        )
    if spec.unpenalized and not can_factor(spec):
        return (
            f"Without a penalty the bound needs a factorization of X, which is limited to "
            f"{MAX_FACTORED:,} rows or columns. Add a small L2 penalty."
        )
    spread = spec.rows.columns.deviation(centred=True)
    excess = spread / typical_row(spec.rows)[1]
    if excess.max() > 1e5:
        return (
            f"{other}Column {int(np.argmax(excess))} has a value at least {excess.max():.0e} times "
            "as far out as its typical ones. Remove that row, or the fill value if it is one."
        )
    varying = np.flatnonzero(spread > 0)
    if varying.size:
        offsets = np.abs(spec.rows.columns.mean[varying]) / spread[varying]
        wide, narrow = varying[np.argmax(spread[varying])], varying[np.argmin(spread[varying])]
        if offsets.max() > 1e5:
            return (
                f"{other}Column {varying[np.argmax(offsets)]} has a mean {offsets.max():.0e} times "
                "its spread, which uses up the digits of float64. Centre that column."
            )
        if not spec.unpenalized and spread[wide] > 1e6 * spread[narrow]:
            return (
                f"{other}Column {wide} varies {spread[wide] / spread[narrow]:.0e} times as much as "
                f"column {narrow}. Rescale the columns to similar sizes."
            )
    if spec.unpenalized and referee.basis.condition < 1e6:
        return (
            f"{other}The fit is so nearly perfect, or the classes so nearly separated, that the "
            "loss is of the size of its rounding. Add a small penalty, or raise tol."
        )
    if spec.unpenalized:
        return (
            f"{other}The columns are nearly dependent (condition number "
            f"{referee.basis.condition:.0e}). Drop or rescale "
            "redundant columns, or add a small penalty."
        )
    return (
        f"{other}The penalty and the loss differ in size by more than float64 resolves. "
        "Rescale X and y to a spread near 1, and bring C or lam nearer to 1."
    )
