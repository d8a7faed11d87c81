"""What is handed in, as a CVXPY problem that can be compared."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin._cvxpy.conic import require_known
from convexlin._cvxpy.nodes import given_name, rename
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import dense, stored
from convexlin.duality.derive import Dual
from convexlin.duality.marking.data.built_in import PENALTIES, datasets
from convexlin.duality.marking.data.cases import Case
from convexlin.duality.marking.problems.tracebacks import with_its_line


def is_builder(given: Any) -> bool:
    """Whether it is a function that makes a problem, and not a problem or a model."""
    return callable(given) and not _is_model(given)


def _is_model(given: Any) -> bool:
    methods = (getattr(given, name, None) for name in ("primal", "dual"))
    return not isinstance(given, type) and all(map(callable, methods))


def problem_of(given: Any, role: str) -> Any:
    """The checked problem. The ``role`` is "primal" or "dual"."""
    if _is_model(given):
        given = getattr(given, role)()
    elif isinstance(given, Dual):
        given = given.problem
    if not isinstance(given, cp.Problem):
        raise InputError(
            f"The {role} is of type {type(given).__name__}. It must be a cvxpy.Problem or a model.",
            argument=role,
        )
    require_known(given, role)
    if given.is_mixed_integer():
        raise InputError(
            f"The {role} has integer or boolean variables. Duality needs continuous ones.",
            argument=role,
        )
    for leaf in (*given.parameters(), *given.constants()):
        if leaf.value is None:
            raise InputError(
                f"The parameter {leaf.name()} of the {role} has no value. Set one first.",
                argument=role,
            )
        if np.isnan(stored(leaf.value)).any():
            raise InputError(f"The {role} holds NaN. Check the data.", argument=role)
    return given


def built(builder: Callable, role: str, case: Case) -> Any:
    """The builder's problem for one case. Whatever goes wrong is an `InputError`."""
    data = case.named(builder)
    try:
        problem = problem_of(case.call(builder), role)
    except Exception as error:
        given = ", ".join(_described(*entry) for entry in data.items()) or "no arguments"
        reason = with_its_line(error, _users_file(builder))
        raise InputError(
            f"The {role} function failed on {given}, with {reason}", argument=role
        ) from error
    # CVXPY has just wrapped the copies, and the explanation should call them what the user does.
    arrays = {name: value for name, value in data.items() if isinstance(value, np.ndarray)}
    arrays |= {f"{name}ᵀ": value.T for name, value in arrays.items() if value.ndim == 2}
    for leaf in problem.constants():
        for name, value in arrays.items():
            if not given_name(leaf) and np.array_equal(leaf.value, value):
                rename(leaf, name)
    return problem


def _users_file(builder: Callable) -> str | None:
    builder = inspect.unwrap(getattr(builder, "func", builder))
    own = inspect.isfunction(builder) and not _is_ours(builder)
    return builder.__code__.co_filename if own else None


def _is_ours(function: Callable) -> bool:
    return Path(function.__code__.co_filename).is_relative_to(Path(__file__).parents[3])


def _described(name: str, value: Any) -> str:
    if getattr(value, "shape", ()):
        return f"{name} of shape {value.shape}"
    return f"{name} = {value:g}" if isinstance(value, int | float) else name


def is_regression(primal: Callable) -> bool:
    """Whether y is added to something, as a target is. A label multiplies."""
    X, y = next(datasets())
    try:
        problem = built(primal, "primal", Case((X, y), C=PENALTIES[0]))
    except InputError:  # the cases will report it
        return False
    sums = (n for n in walk([problem]) if op(n) is Op.ADD or isinstance(n, cp.Constraint))
    values = (dense(arg.value).ravel() for n in sums for arg in n.args if not arg.variables())
    return any(np.array_equal(value, sign * y) for value in values for sign in (1, -1))
