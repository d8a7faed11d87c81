"""Least squares, min ‖Xw + b − y‖², and its penalized forms. b is never penalized."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.textbook.inputs import regression_data, unknowns, weight


def least_squares(X: Any, y: Any) -> cp.Problem:
    """The sum of squared residuals.

        minimize  ‖Xw + b − y‖²

    >>> problem = least_squares([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.4000
    """
    X, y = regression_data(X, y)
    w, b = unknowns(X)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y)))


def mean_squared_error(X: Any, y: Any) -> cp.Problem:
    """The same fit as `least_squares`, with the value divided by n.

        minimize  ‖Xw + b − y‖² / n

    >>> problem = mean_squared_error([[0], [1], [3], [4]], [-1, -1, 1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.1000
    """
    X, y = regression_data(X, y)
    w, b = unknowns(X)
    n = weight(X.shape[0], "n")
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) / n))


def ridge(X: Any, y: Any, lam: float = 1.0) -> cp.Problem:
    """Ridge regression. ``lam`` is the ``alpha`` of scikit-learn's ``Ridge``.

        minimize  ‖Xw + b − y‖² + λ‖w‖²

    >>> problem = ridge([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=2)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.0000
    """
    X, y = regression_data(X, y)
    w, b = unknowns(X)
    penalty = weight(lam, "lam", zero=True) * cp.sum_squares(w)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) + penalty))


def lasso(X: Any, y: Any, lam: float = 1.0) -> cp.Problem:
    """The lasso. ``lam`` is 2n times the ``alpha`` of scikit-learn's ``Lasso``.

        minimize  ‖Xw + b − y‖² + λ‖w‖₁

    >>> problem = lasso([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=2)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    1.5000
    """
    X, y = regression_data(X, y)
    w, b = unknowns(X)
    penalty = weight(lam, "lam", zero=True) * cp.norm1(w)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y) + penalty))
