"""Sparse penalties on wide data: working sets reach Clarabel's optimum, with exact zeros."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import convexlin as cl
from convexlin._problem.reading import linear
from convexlin._solvers.general import routes
from convexlin._solvers.general.sparsity import working_sets
from convexlin._solvers.general.sparsity.newton import ProximalNewton

N, D = 24, 120
RNG = np.random.default_rng(0)
X = RNG.standard_normal((N, D))
X[:, 1:] += 0.7 * X[:, :-1]
Y = X[:, :6] @ RNG.standard_normal((6, 3)) + RNG.standard_normal((N, 3)) + 1
T, SIGNS, COUNTS = Y[:, 0], np.sign(Y), RNG.poisson(np.exp(Y[:, 0] / 4))
UNSCALED, SPARSE = X * RNG.lognormal(0, 1, D) + 20, sp.csr_array(X * (X > 0.5))


@pytest.fixture(autouse=True)
def small_sets(monkeypatch):
    for name, value in {"_FEW_VARIABLES": 0, "_FEW_ENTRIES": 0, "_FIRST": 8}.items():
        monkeypatch.setattr(working_sets, name, value)
    monkeypatch.setattr(linear, "_SMALL_PRODUCT", 0)  # so that X stays a matrix of data


def groups(w):
    return cp.sum(cp.norm(cp.reshape(w, (-1, 4), order="C"), 2, axis=1))


def squares(w, b, X=X):
    return cp.sum_squares(X @ w + b - T)


ONE_TASK = {
    "groups": lambda w, b: (squares(w, b) + 8 * groups(w),),
    "more in use than rows": lambda w, b: (squares(w, b) + 0.3 * groups(w),),
    "unscaled": lambda w, b: (squares(w, b, UNSCALED) + 20 * groups(w),),
    "sparse data": lambda w, b: (squares(w, b, SPARSE) + 5 * groups(w),),
    "uneven groups": lambda w, b: (
        squares(w, b) + 9 * cp.norm(w[:3]) + 30 * cp.norm(2 * w[3:50]) + 20 * cp.norm(w[50:]),
    ),
    "all at once": lambda w, b: (
        squares(w, b) + 4 * groups(w) + 3 * cp.norm1(w) + cp.sum_squares(w),
        [w >= 0],
    ),
    "signs under L1": lambda w, b: (cp.norm(X @ w + b - T) + 2 * cp.norm1(w), [w <= 0]),
    "covariates": lambda w, b: (squares(w, b) + 12 * cp.norm1(w[3:]),),
    "dependent covariates": lambda w, b: (
        squares(w, b, np.column_stack([np.ones(N), X[:, 1:]])) + 12 * cp.norm1(w[2:]),
    ),
    "nothing in use": lambda w, b: (squares(w, b) + 1e4 * groups(w),),
    "root": lambda w, b: (cp.norm(X @ w + b - T) + 2 * cp.norm1(w),),
    "huber": lambda w, b: (cp.sum(cp.huber(X @ w + b - T, 0.3)) + 3 * groups(w),),
    "logistic": lambda w, b: (
        cp.sum(cp.logistic(-cp.multiply(SIGNS[:, 0], X @ w + b))) + 2 * groups(w),
    ),
    "counts": lambda w, b: (cp.sum(cp.exp(X @ w + b)) - COUNTS @ (X @ w + b) + 6 * groups(w),),
}
NOT_SMOOTH = {
    "deviations": lambda w, b: (cp.norm1(X @ w + b - T) + 17 * groups(w),),
    "zero sum": lambda w, b: (squares(w, b) + 25 * cp.norm1(w), [cp.sum(w) == 0]),
    "overlap": lambda w, b: (squares(w, b) + 20 * cp.norm1(w) + cp.norm(w[:4]) + cp.norm(w[2:6]),),
}
TASKS = {
    "squares": lambda Z, W: cp.sum_squares(Z - Y) + 20 * cp.sum(cp.norm(W, 2, axis=1)),
    "root": lambda Z, W: cp.norm(Z - Y, "fro") + 2.5 * cp.sum(cp.norm(W, 2, axis=1)),
    "labels": lambda Z, W: cp.sum(cp.logistic(-cp.multiply(SIGNS, Z))) + 2 * cp.sum(cp.abs(W)),
}


def solved(objective, constraints=()):
    """The solver's name and the largest variable's value, once Clarabel has agreed."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    optimum = problem.solve(cp.CLARABEL)
    problem.solve(method="convexlin", warm_start=False)
    solution = problem.solver_stats.extra_stats
    assert solution.certificate.lower <= optimum + 1e-7 * abs(optimum)
    assert problem.objective.value == pytest.approx(optimum, rel=2e-6)
    return solution.solver, max(problem.variables(), key=lambda each: each.size).value


@pytest.mark.parametrize("name", ONE_TASK)
def test_a_smooth_loss_is_solved_by_coordinates(name):
    solver, w = solved(*ONE_TASK[name](cp.Variable(D), cp.Variable()))
    assert solver == "coordinate"
    assert (w == 0).sum() > D / 4


@pytest.mark.parametrize("name", TASKS)
def test_so_are_several_tasks(name):
    W, b = cp.Variable((D, 3)), cp.Variable((1, 3))
    solver, value = solved(TASKS[name](X @ W + np.ones((N, 1)) @ b, W))
    assert solver == "coordinate"
    assert 0 < value.any(axis=1).sum() < D / 2


@pytest.mark.parametrize("name", NOT_SMOOTH)
def test_the_general_routes_solve_the_sets_of_other_problems(name):
    solver, w = solved(*NOT_SMOOTH[name](cp.Variable(D), cp.Variable()))
    assert solver == "active_set"
    assert (w == 0).sum() >= D / 2


def test_a_residual_of_zero_is_left_to_the_other_routes():
    w = cp.Variable(D)
    solved(cp.norm(X @ w - T) + 0.3 * cp.norm1(w))
    assert np.linalg.norm(X @ w.value - T) < 1e-4


def test_newtons_steps_end_before_the_residual_is_zero(monkeypatch):
    original, lengths, w = ProximalNewton._expansion, [], cp.Variable(D)
    monkeypatch.setattr(
        ProximalNewton, "_expansion", lambda s, z: lengths.append(z @ z) or original(s, z)
    )
    solved(cp.norm(X @ w - T) + 0.3 * cp.norm1(w))
    assert min(lengths) > 1e-8 * T @ T


def test_an_interpolating_fit_uses_as_many_columns_as_it_has_rows():
    data, w = np.random.default_rng(1).standard_normal((N, 1000)), cp.Variable(1000)
    _, value = solved(cp.norm(data @ w - T) + cp.norm1(w))
    assert np.count_nonzero(value) == N


def test_orthogonal_groups_are_shrunk_towards_zero(monkeypatch):
    monkeypatch.setattr(routes.Routes, "_plain", None)
    Q, y = np.linalg.qr(RNG.standard_normal((D + 5, D)))[0], RNG.standard_normal(D + 5)
    penalty = cl.penalties.Group(1.0, np.arange(D).reshape(-1, 4).tolist())
    path = cl.Model(Q, y, cl.losses.Squared(), penalty, intercept=False).path(lam=[5, 4, 3])
    fits = (y @ Q).reshape(-1, 4)
    for lam, w in zip(path.values, path.w, strict=True):
        share = np.maximum(1 - lam / 2 / np.linalg.norm(fits, axis=1, keepdims=True), 0)
        np.testing.assert_allclose(w, (share * fits).ravel(), atol=2e-6)
        assert ((w == 0) == (share * fits == 0).ravel()).all()


def test_a_point_at_a_limit_has_both_bounds():
    penalty = cl.penalties.Group(3.0, np.arange(D).reshape(-1, 4).tolist())
    model = cl.Model(X, T, cl.losses.Squared(), penalty)
    with pytest.warns(cl.NotCertifiedWarning, match="max_iter"):
        early = model.solve(max_iter=1, strict=False).certificate
    assert 0 < early.lower < model.primal().solve(cp.CLARABEL) < early.upper
