"""``check_dual``: one fixed pair of problems, or two builders tried on many data sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.duality.derive import Dual
from convexlin.duality.derive.scale import stored
from convexlin.duality.marking.datasets import PENALTIES, datasets
from convexlin.duality.marking.judge import Judge, undecided
from convexlin.duality.marking.result import DualCheck
from convexlin.duality.marking.values import agree
from convexlin.duality.state import solutions_kept
from convexlin.duality.typesetting.names import given_name
from convexlin.errors import InputError


def check_dual(
    primal: Any,
    dual: Any,
    *,
    data: Iterable[tuple[Any, Any]] | None = None,
    C: float | Iterable[float] | None = None,
) -> DualCheck:
    """Whether ``dual`` is the Lagrange dual of ``primal``: consistent, refuted or inconclusive.

    Pass two functions ``(X, y, C)`` that return a CVXPY problem or a model. The optimal values
    are then compared on small data sets with labels ±1, chosen to tell duals apart. ``data``, a
    list of pairs ``(X, y)``, and ``C`` replace the built-in ones. Or pass two problems or models.
    Equal values then prove little, so the dual is also compared with the true one point by point.

    Names, rescaled multipliers and the negated, minimizing form are all accepted. "Consistent" is
    evidence and no proof. "Refuted" comes with a counterexample. The problems keep their values.

    >>> import cvxpy as cp
    >>> def svm(X, y, C):
    ...     w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    ...     hinge = cp.pos(1 - cp.multiply(y, X @ w + b))
    ...     return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(hinge)))
    >>> def homework(X, y, C):
    ...     a = cp.Variable(len(y), name="a")
    ...     gain = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(y, a)) / 2
    ...     return cp.Problem(cp.Maximize(gain), [a >= 0, a <= C])
    >>> check = check_dual(svm, homework)
    >>> check.verdict, check.counterexample.broken
    ('refuted', ('yᵀα = 0',))
    """
    builders = [callable(given) and not _is_model(given) for given in (primal, dual)]
    if all(builders):
        return _check_builders(primal, dual, _cases(data, C))
    if any(builders):
        raise InputError(
            "One of primal and dual is a function and the other is not. Pass two functions of "
            "(X, y, C), or two problems.",
            argument="primal" if builders[0] else "dual",
        )
    if data is not None or C is not None:
        raise InputError(
            "data and C are handed to builder functions, but two fixed problems were given. "
            "Pass two functions of (X, y, C), or leave these out.",
            argument="C" if data is None else "data",
        )
    problems = _problem(primal, "primal"), _problem(dual, "dual")
    with solutions_kept(*problems):
        judge = Judge(*problems)
        check = judge.by_value()
        return judge.by_points() if check.ok else check


def _check_builders(primal: Callable, dual: Callable, cases: list[tuple]) -> DualCheck:
    agreed: list[Judge] = []
    skipped: list[str] = []
    errors: list[InputError] = []
    for X, y, C in cases:
        try:
            problems = _built(primal, "primal", X, y, C), _built(dual, "dual", X, y, C)
        except InputError as error:
            errors.append(error)
            skipped.append(str(error))
            continue
        with solutions_kept(*problems):
            judge = Judge(*problems, C)
            check = judge.by_value()
        if check.counterexample:
            evidence = replace(check.counterexample, X=X, y=y, C=C)
            return replace(check, counterexample=evidence, trials=len(agreed) + 1)
        if check.ok:
            agreed.append(judge)
        else:
            skipped += check.reasons
    if len(errors) == len(cases):
        raise errors[0]

    trials = len(agreed)
    notes = [f"{len(skipped)} of {len(cases)} cases were left out. {skipped[0]}"] if skipped else []
    if len(skipped) > len(cases) / 3:
        return replace(undecided(notes[0]), trials=trials)
    solved = [judge for judge in agreed if math.isfinite(judge.bound)] or agreed
    if all(agree(judge.bound, solved[0].bound) for judge in solved):
        # The cases made no difference, so they are worth no more than one.
        with solutions_kept(solved[0].program.primal, solved[0].claim.problem):
            return replace(solved[0].by_points(), trials=trials)
    reason = f"The optimal values agree in all {trials} cases that were compared."
    return DualCheck("consistent", (reason, *notes), trials=trials)


def _cases(data: Any, C: Any) -> list[tuple[np.ndarray, np.ndarray, float]]:
    try:
        given = datasets() if data is None else data
        pairs = [(np.array(X, dtype=float), np.array(y, dtype=float)) for X, y in given]
    except (TypeError, ValueError):
        pairs = []
    valid = (
        X.ndim == 2 and y.shape == X.shape[:1] and np.isfinite(X).all() and np.isfinite(y).all()
        for X, y in pairs
    )
    if not pairs or not all(valid):
        raise InputError(
            "data must be a list of pairs (X, y) of finite numbers, with X a dense matrix and one "
            "entry of y for each row. For one data set, pass data=[(X, y)].",
            argument="data",
        )
    try:
        values = PENALTIES if C is None else [float(c) for c in (C if np.iterable(C) else [C])]
    except (TypeError, ValueError):
        values = []
    if not values or isinstance(C, str) or not all(map(math.isfinite, values)):
        raise InputError(f"C is {C!r}. Give a finite number or a list of them.", argument="C")
    return [(X, y, value) for (X, y), value in product(pairs, values)]


def _built(builder: Callable, role: str, X: np.ndarray, y: np.ndarray, C: float) -> Any:
    try:
        problem = _problem(builder(X.copy(), y.copy(), C), role)
    except Exception as error:
        raise InputError(
            f"The {role} function failed on X of shape {X.shape}, y of shape {y.shape} and "
            f"C = {C:g}, with {type(error).__name__}: {error}",
            argument=role,
        ) from error
    # CVXPY has just wrapped these copies, and the explanation should call them what the user does.
    for leaf in problem.constants():
        for name, value in (("Xᵀ", X.T), ("y", y), ("X", X)):
            if not given_name(leaf) and np.array_equal(leaf.value, value):
                leaf._name = name
    return problem


def _is_model(given: Any) -> bool:
    methods = (getattr(given, name, None) for name in ("primal", "dual"))
    return not isinstance(given, type) and all(map(callable, methods))


def _problem(given: Any, role: str) -> Any:
    if _is_model(given):
        given = getattr(given, role)()
    elif isinstance(given, Dual):
        given = given.problem
    if not isinstance(given, cp.Problem):
        raise InputError(
            f"The {role} is of type {type(given).__name__}. It must be a cvxpy.Problem or a model.",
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
