"""The duals of the SVM, max Σᵢ αᵢ − ½αᵀQα with Qᵢⱼ = yᵢ yⱼ k(xᵢ, xⱼ).

Each has the value of its primal, and the multiplier of yᵀα = 0 is an optimal intercept b.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin.textbook.inputs import class_data, kernel_data, per_row, weight


def hard_margin_dual(X: Any, y: Any) -> cp.Problem:
    """The dual of `hard_margin`, with w = Xᵀ(y ∘ α). It is unbounded if the classes overlap.

        maximize    Σᵢ αᵢ − ½‖Xᵀ(y ∘ α)‖²
        subject to  α ≥ 0,  yᵀα = 0

    >>> problem = hard_margin_dual([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.5000
    """
    X, y = class_data(X, y)
    alpha = per_row(y, "alpha")
    objective = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
    return cp.Problem(cp.Maximize(objective), [alpha >= 0, (y @ alpha == 0).set_label("intercept")])


def soft_margin_dual(X: Any, y: Any, C: float = 1.0) -> cp.Problem:
    """The dual of `soft_margin`, with w = Xᵀ(y ∘ α).

        maximize    Σᵢ αᵢ − ½‖Xᵀ(y ∘ α)‖²
        subject to  0 ≤ α ≤ C,  yᵀα = 0

    >>> problem = soft_margin_dual([[0], [1], [3], [4]], [-1, -1, 1, 1], C=1 / 4)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.3750
    """
    X, y = class_data(X, y)
    alpha = per_row(y, "alpha")
    objective = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
    constraints = [alpha >= 0, alpha <= weight(C, "C"), (y @ alpha == 0).set_label("intercept")]
    return cp.Problem(cp.Maximize(objective), constraints)


def soft_margin_unhalved_dual(X: Any, y: Any, c: float = 1.0) -> cp.Problem:
    """The dual of `soft_margin_unhalved`, with w = ½Xᵀ(y ∘ α). Note the quarter.

        maximize    Σᵢ αᵢ − ¼‖Xᵀ(y ∘ α)‖²
        subject to  0 ≤ α ≤ c,  yᵀα = 0

    >>> problem = soft_margin_unhalved_dual([[0], [1], [3], [4]], [-1, -1, 1, 1], c=3 / 4)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.9375
    """
    X, y = class_data(X, y)
    alpha = per_row(y, "alpha")
    objective = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 4
    constraints = [alpha >= 0, alpha <= weight(c, "c"), (y @ alpha == 0).set_label("intercept")]
    return cp.Problem(cp.Maximize(objective), constraints)


def error_budget_dual(X: Any, y: Any, budget: float) -> cp.Problem:
    """The dual of `error_budget`: `soft_margin_dual` with the bound C turned into a variable t.

        maximize    Σᵢ αᵢ − ½‖Xᵀ(y ∘ α)‖² − B t
        subject to  0 ≤ α ≤ t,  yᵀα = 0

    >>> problem = error_budget_dual([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=1)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.1250
    """
    X, y = class_data(X, y)
    alpha = per_row(y, "alpha")
    t, B = cp.Variable(name="t"), weight(budget, "budget", zero=True, symbol="B")
    objective = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2 - B * t
    constraints = [alpha >= 0, alpha <= t, (y @ alpha == 0).set_label("intercept")]
    return cp.Problem(cp.Maximize(objective), constraints)


def kernel_dual(K: Any, y: Any, C: float = 1.0) -> cp.Problem:
    """The kernel SVM, from the Gram matrix K. The score is f(x) = Σᵢ αᵢ yᵢ k(xᵢ, x) + b.

        maximize    Σᵢ αᵢ − ½αᵀQα
        subject to  0 ≤ α ≤ C,  yᵀα = 0

    ``C=np.inf`` is the hard margin.

    >>> problem = kernel_dual([[1, 0], [0, 1]], [-1, 1], C=1 / 2)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.7500
    """
    Q, y = kernel_data(K, y)
    alpha = per_row(y, "alpha")
    objective = cp.sum(alpha) - cp.quad_form(alpha, cp.psd_wrap(Q)) / 2
    cap = [] if np.array_equal(C, np.inf) else [alpha <= weight(C, "C")]
    return cp.Problem(
        cp.Maximize(objective), [alpha >= 0, *cap, (y @ alpha == 0).set_label("intercept")]
    )
