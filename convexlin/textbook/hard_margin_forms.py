"""The widest band between two classes: each margin plane lies M = 1/‖w‖ from the boundary."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.textbook.inputs import class_data, unknowns


def hard_margin(X: Any, y: Any) -> cp.Problem:
    """The hard-margin SVM. It is infeasible unless a hyperplane separates the classes.

        minimize    ½‖w‖²
        subject to  yᵢ(wᵀxᵢ + b) ≥ 1

    >>> problem = hard_margin([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.5000
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    margin = (cp.multiply(y, X @ w + b) >= 1).set_label("margin")
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margin])


def hard_margin_unhalved(X: Any, y: Any) -> cp.Problem:
    """`hard_margin` without the half: the same w, and twice the value and multipliers.

        minimize    ‖w‖²
        subject to  yᵢ(wᵀxᵢ + b) ≥ 1

    Where the weights are called θ, this is min ‖θ‖². The norm leaves out the intercept.

    >>> problem = hard_margin_unhalved([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.0000
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    margin = (cp.multiply(y, X @ w + b) >= 1).set_label("margin")
    return cp.Problem(cp.Minimize(cp.sum_squares(w)), [margin])


def max_margin(X: Any, y: Any) -> cp.Problem:
    """The margin M itself. Dividing w and b by M gives those of `hard_margin`.

        maximize    M
        subject to  yᵢ(wᵀxᵢ + b) ≥ M,  ‖w‖ ≤ 1

    ‖w‖ = 1 is not convex, but the inequality is tight whenever M > 0. Classes that overlap
    give M = 0.

    >>> problem = max_margin([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.0000
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    M = cp.Variable(name="M")
    margin = (cp.multiply(y, X @ w + b) >= M).set_label("margin")
    return cp.Problem(cp.Maximize(M), [margin, (cp.norm(w) <= 1).set_label("length")])
