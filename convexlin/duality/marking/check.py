"""``check_dual``: one fixed pair of problems, or two builders tried on many cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from convexlin._base.errors import InputError
from convexlin.duality.marking.data.built_in import PENALTIES, datasets, regressions
from convexlin.duality.marking.data.cases import (
    Case,
    cases_of,
    constant_for,
    needs_constant,
    parameters_of,
)
from convexlin.duality.marking.exam import Exam
from convexlin.duality.marking.problems.building import is_builder, is_regression
from convexlin.duality.marking.result import DualCheck


def check_dual(
    primal: Any,
    dual: Any,
    *,
    data: Iterable[Any] | Callable[..., Any] | None = None,
    C: float | Iterable[float] | None = None,
) -> DualCheck:
    """Whether ``dual`` is the Lagrange dual of ``primal``: consistent, refuted or inconclusive.

    Pass two functions that build a CVXPY problem or a model from the same arguments. ``data`` is a
    list of cases, each a tuple or a dictionary of arguments, or a function that draws one case from
    a NumPy generator. Functions of ``(X, y, C)`` or ``(X, y)`` need no ``data``: small sets that
    tell duals apart are built in. A pair ``(X, y)`` is tried at each value of ``C``. Or pass two
    problems or models. Equal values prove little, so parameters are varied too, and the dual is
    compared with the true one point by point.

    Other variables and the negated, minimizing form are accepted. "Consistent" is evidence and no
    proof. "Refuted" comes with data on which the values differ. The problems keep their values.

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
    takes_C = is_builder(dual) and needs_constant(dual)
    return Exam(primal, cases_for(primal, data, C, takes_C=takes_C)).mark(dual)


def cases_for(primal: Any, data: Any, C: Any, *, takes_C: bool = False) -> list[Case]:
    """The cases to mark on. ``takes_C`` says that the dual needs a constant, as the primal may."""
    if not is_builder(primal):
        if data is not None or C is not None:
            raise InputError(
                "data and C are handed to builder functions, but the primal is one of two fixed "
                "problems. Pass two functions, or leave these out.",
                argument="C" if data is None else "data",
            )
        return [Case()]
    if data is None and not parameters_of(primal):
        data = [()]
    elif data is None:
        data = regressions() if is_regression(primal) else datasets()
    has_C = takes_C or any(constant_for(primal, 1.0))
    return cases_of(data, C, PENALTIES if has_C else ())
