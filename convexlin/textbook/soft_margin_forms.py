"""One soft-margin classifier in six conventions. The standard one is min ½‖w‖² + C Σᵢ ξᵢ."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.textbook.inputs import class_data, per_row, unknowns, weight


def soft_margin(X: Any, y: Any, C: float = 1.0) -> cp.Problem:
    """The standard form with slacks, as LIBSVM and scikit-learn's ``SVC`` solve it.

        minimize    ½‖w‖² + C Σᵢ ξᵢ
        subject to  yᵢ(wᵀxᵢ + b) ≥ 1 − ξᵢ,  ξᵢ ≥ 0

    >>> problem = soft_margin([[0], [1], [3], [4]], [-1, -1, 1, 1], C=1 / 4)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.3750
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    xi = per_row(y, "xi")
    constraints = [
        (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("margin"),
        (xi >= 0).set_label("slack"),
    ]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + weight(C, "C") * cp.sum(xi)), constraints)


def soft_margin_unhalved(X: Any, y: Any, c: float = 1.0) -> cp.Problem:
    """`soft_margin` with C = c/2, and twice its value.

        minimize    ‖w‖² + c Σᵢ ξᵢ
        subject to  yᵢ(wᵀxᵢ + b) ≥ 1 − ξᵢ,  ξᵢ ≥ 0

    >>> problem = soft_margin_unhalved([[0], [1], [3], [4]], [-1, -1, 1, 1], c=3 / 4)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.9375
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    xi = per_row(y, "xi")
    constraints = [
        (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("margin"),
        (xi >= 0).set_label("slack"),
    ]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) + weight(c, "c") * cp.sum(xi)), constraints)


def hinge_ridge(X: Any, y: Any, lam: float = 1.0) -> cp.Problem:
    """Loss plus penalty: `soft_margin` with C = 1/(2λ), its slacks eliminated.

        minimize  Σᵢ max(0, 1 − yᵢ(wᵀxᵢ + b)) + λ‖w‖²

    >>> problem = hinge_ridge([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=4 / 3)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.2500
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(hinge + weight(lam, "lam") * cp.sum_squares(w)))


def mean_hinge_ridge(X: Any, y: Any, lam: float = 1.0) -> cp.Problem:
    """Mean loss plus penalty: `soft_margin` with C = 1/(2nλ).

        minimize  (1/n) Σᵢ max(0, 1 − yᵢ(wᵀxᵢ + b)) + λ‖w‖²

    >>> problem = mean_hinge_ridge([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=1 / 3)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.3125
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    n = weight(X.shape[0], "n")
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(hinge / n + weight(lam, "lam") * cp.sum_squares(w)))


def error_budget(X: Any, y: Any, budget: float) -> cp.Problem:
    """A budget B for the slacks. Its multiplier is a C that gives `soft_margin` the same w.

        minimize    ½‖w‖²
        subject to  yᵢ(wᵀxᵢ + b) ≥ 1 − ξᵢ,  ξᵢ ≥ 0,  Σᵢ ξᵢ ≤ B

    It is infeasible below the first number of `budget_range`, and gives w = 0 from the second.

    >>> problem = error_budget([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=1)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.1250
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    xi = per_row(y, "xi")
    constraints = [
        (cp.multiply(y, X @ w + b) >= 1 - xi).set_label("margin"),
        (xi >= 0).set_label("slack"),
        (cp.sum(xi) <= weight(budget, "budget", zero=True, symbol="B")).set_label("budget"),
    ]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), constraints)


def max_margin_budget(X: Any, y: Any, budget: float) -> cp.Problem:
    """The budget as "maximize M". Dividing w, b and ξ by M gives those of `error_budget`.

        maximize    M
        subject to  yᵢ(wᵀxᵢ + b) ≥ M − ξᵢ,  ξᵢ ≥ 0,  Σᵢ ξᵢ ≤ B M,  ‖w‖ ≤ 1

    The usual M(1 − εᵢ) multiplies two unknowns, so ξᵢ stands for M εᵢ. Too small a budget gives
    M = 0, and too large a one is unbounded.

    >>> problem = max_margin_budget([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=1 / 2)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.3333
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    xi, M = per_row(y, "xi"), cp.Variable(name="M")
    constraints = [
        (cp.multiply(y, X @ w + b) >= M - xi).set_label("margin"),
        (xi >= 0).set_label("slack"),
        (cp.sum(xi) <= weight(budget, "budget", zero=True, symbol="B") * M).set_label("budget"),
        (cp.norm(w) <= 1).set_label("length"),
    ]
    return cp.Problem(cp.Maximize(M), constraints)
