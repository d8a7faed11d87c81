"""Problems in plain CVXPY. Each is built for a size n, and listed with the size that is timed."""

from __future__ import annotations

from collections.abc import Callable

import cvxpy as cp
import numpy as np
from workloads import correlated, wide


def slack_svm(n: int) -> cp.Problem:
    X, y = correlated(n, 50)
    w, b, xi = cp.Variable(50), cp.Variable(), cp.Variable(n)
    constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, xi >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), constraints)


def svm_dual(n: int) -> cp.Problem:
    (X, y), alpha = correlated(n, 50), cp.Variable(n, bounds=[0, 1])
    gain = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
    return cp.Problem(cp.Maximize(gain), [y @ alpha == 0])


def group_logistic(n: int) -> cp.Problem:
    (X, y), w, b = correlated(n, 50), cp.Variable(50), cp.Variable()
    loss = cp.mean(cp.logistic(-cp.multiply(y, X @ w + b)))
    groups = sum(cp.norm(w[j : j + 5]) for j in range(0, 50, 5))
    return cp.Problem(cp.Minimize(loss + 0.02 * groups))


def minimax_fit(n: int) -> cp.Problem:
    (X, _), w = correlated(n, 50), cp.Variable(49)
    return cp.Problem(cp.Minimize(cp.norm_inf(X[:, 1:] @ w - X[:, 0])))


def expected_shortfall(n: int) -> cp.Problem:
    """The portfolio whose worst twentieth of n scenarios loses least."""
    returns, x = correlated(n, 30)[0] / 100 + np.linspace(0, 0.004, 30), cp.Variable(30)
    worst = cp.sum_largest(-returns @ x, n // 20)
    return cp.Problem(cp.Minimize(worst), [cp.sum(x) == 1, x >= 0])


def square_root_lasso(n: int) -> cp.Problem:
    (X, y), w = wide(500, n), cp.Variable(n)
    return cp.Problem(cp.Minimize(cp.norm(X @ w - y) + 2.5 * cp.norm1(w)))


def total_variation(n: int) -> cp.Problem:
    rng, x = np.random.default_rng(0), cp.Variable(n)
    y = np.repeat(rng.standard_normal(n // 50), 50) + rng.standard_normal(n)
    return cp.Problem(cp.Minimize(cp.sum_squares(x - y) + 10 * cp.tv(x)))


def trend_filter(n: int) -> cp.Problem:
    x, y = cp.Variable(n), np.sin(np.arange(n) / 80) + np.random.default_rng(0).normal(0, 0.5, n)
    return cp.Problem(cp.Minimize(cp.sum_squares(x - y) + 100 * cp.norm1(cp.diff(x, 2))))


def image_denoising(n: int) -> cp.Problem:
    """Of a square picture with about n pixels."""
    rng, side = np.random.default_rng(0), round(n**0.5 / 10)
    Y = np.kron(rng.random((10, 10)), np.ones((side, side)))
    Y, U = Y + rng.normal(0, 0.2, Y.shape), cp.Variable(Y.shape)
    return cp.Problem(cp.Minimize(cp.sum_squares(U - Y) + 0.3 * cp.tv(U)))


def sparse_inverse_covariance(n: int) -> cp.Problem:
    S, T = np.corrcoef(correlated(3 * n, n)[0].T), cp.Variable((n, n), symmetric=True)
    fit = cp.log_det(T) - cp.sum(cp.multiply(S, T))
    return cp.Problem(cp.Maximize(fit - 0.1 * cp.sum(cp.abs(T))))


SIZES: dict[Callable[[int], cp.Problem], int] = {
    slack_svm: 50_000,
    svm_dual: 50_000,
    group_logistic: 50_000,
    minimax_fit: 50_000,
    expected_shortfall: 50_000,
    square_root_lasso: 4_000,
    total_variation: 200_000,
    trend_filter: 100_000,
    image_denoising: 10_000,
    sparse_inverse_covariance: 100,
}
