"""Logistic regression: the probability of class +1 is g(Xw + b), with g(s) = 1/(1 + exp(−s))."""

from __future__ import annotations

from typing import Any

import cvxpy as cp

from convexlin.textbook.inputs import class_data, per_row, unknowns, weight


def logistic_regression(X: Any, y: Any, C: float = 1.0) -> cp.Problem:
    """Logistic regression with the L2 penalty, for labels ±1.

        minimize  ½‖w‖² + C Σᵢ log(1 + exp(−yᵢ(wᵀxᵢ + b)))

    >>> problem = logistic_regression([[0], [1], [3], [4]], [-1, -1, 1, 1], C=0.4726)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.8344
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    loss = cp.sum(cp.logistic(-cp.multiply(y, X @ w + b)))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + weight(C, "C") * loss))


def logistic_loss(X: Any, y: Any) -> cp.Problem:
    """Maximum likelihood, for labels ±1.

        minimize  Σᵢ log(1 + exp(−yᵢ(wᵀxᵢ + b)))

    Separable data have no minimizer, though a solver will stop somewhere and say "optimal".

    >>> problem = logistic_loss([[0], [1], [3], [4]], [-1, 1, -1, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    2.5678
    """
    X, y = class_data(X, y)
    w, b = unknowns(X)
    return cp.Problem(cp.Minimize(cp.sum(cp.logistic(-cp.multiply(y, X @ w + b)))))


def cross_entropy(X: Any, t: Any) -> cp.Problem:
    """`logistic_loss` for labels t = (y + 1)/2, which are 0 and 1. With f = Xw + b:

        minimize  −Σᵢ (tᵢ log g(fᵢ) + (1 − tᵢ) log(1 − g(fᵢ)))  =  Σᵢ log(1 + exp(fᵢ)) − tᵀf

    >>> problem = cross_entropy([[0], [1], [3], [4]], [0, 1, 0, 1])
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    2.5678
    """
    X, t = class_data(X, t, "Xt", low=0)
    w, b = unknowns(X)
    return cp.Problem(cp.Minimize(cp.sum(cp.logistic(X @ w + b)) - t @ (X @ w + b)))


def logistic_dual(X: Any, y: Any, C: float = 1.0) -> cp.Problem:
    """The dual of `logistic_regression`. With the entropy h(p) = −p log p − (1 − p) log(1 − p):

        maximize    C Σᵢ h(αᵢ/C) − ½‖Xᵀ(y ∘ α)‖²
        subject to  yᵀα = 0

    The domain of h keeps α in [0, C]. The constraint's multiplier is b, and w = Xᵀ(y ∘ α).

    >>> problem = logistic_dual([[0], [1], [3], [4]], [-1, -1, 1, 1], C=0.4726)
    >>> print(f"{problem.solve(solver='CLARABEL'):.4f}")
    0.8344
    """
    X, y = class_data(X, y)
    C = weight(C, "C")
    alpha = per_row(y, "alpha")
    entropy = cp.sum(cp.entr(alpha / C) + cp.entr(1 - alpha / C))
    objective = C * entropy - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
    return cp.Problem(cp.Maximize(objective), [(y @ alpha == 0).set_label("intercept")])
