"""``problem.solve(method="convexlin")``: a problem in plain CVXPY, solved and certified.

`model` reads it as a general problem, and `agreement` checks that reading against CVXPY's own
values. `known` finds the fast path of a named model. `method` writes the answer back.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp

__all__ = ["register"]


def register() -> None:
    """Teach CVXPY ``method="convexlin"``. Importing convexlin does this.

    It takes the options of `Model.solve`, and raises `InputError` for a term it cannot read.

    >>> register()
    >>> w = cp.Variable()
    >>> problem = cp.Problem(cp.Minimize(cp.sum_squares(w - [1, 3])), [w <= 1.5])
    >>> round(problem.solve(method="convexlin"), 9)
    2.5
    >>> problem.solver_stats.extra_stats.certificate.certified
    True
    """
    cp.Problem.register_solve("convexlin", _solve)


def _solve(problem: cp.Problem, *args: Any, **options: Any) -> float:
    from convexlin._models.handwritten.method import solve

    return solve(problem, *args, **options)
