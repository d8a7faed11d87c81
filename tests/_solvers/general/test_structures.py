"""Methods that a problem's structure selects, against Clarabel, SciPy and dense algebra."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import isotonic_regression

import convexlin as cl
from convexlin._certificate.general.correction import Correction
from convexlin._problem.operators import Operator
from convexlin._solvers.general import near_rows
from convexlin._solvers.general.newton.factors import BandedRows, sparse_solver


def solved(problem):
    """Our solution, once its bounds are seen to hold Clarabel's optimum."""
    best = problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    problem.solve(method="convexlin")
    solution, slack = problem.solver_stats.extra_stats, 1e-8 * abs(best)
    assert solution.certificate.certified
    assert solution.certificate.lower - slack <= best <= solution.certificate.upper + slack
    return solution


@pytest.mark.parametrize("width", [0, 1, 2, 7])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_band_solves_as_the_dense_matrix_does(width, shuffled):
    rng, n = np.random.default_rng(width), 90
    S = sp.diags_array(
        list(rng.normal(size=(width + 1, n - width))),
        offsets=range(width + 1),
        shape=(n - width, n),
    ).tocsr()
    S = S[:, rng.permutation(n)] if shuffled else S
    weights, ridge, G = rng.random(n - width), 0.1 + rng.random(n), rng.normal(size=(n, 4))
    normal = S.T @ sp.diags_array(weights) @ S
    expected = np.linalg.solve(normal.toarray() + np.diag(ridge), G)
    solvers = [sparse_solver(normal.tocsr(), ridge)]
    if not shuffled:
        solvers.append(BandedRows.of(S, np.ones(n - width, dtype=bool)).solver(weights, ridge))
    for solver in solvers:
        np.testing.assert_allclose(solver(G), expected, atol=1e-11)
        np.testing.assert_allclose(solver(G[:, 1]), expected[:, 1], atol=1e-11)
        np.testing.assert_allclose(solver.form(G), G.T @ expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_a_chain_is_solved_exactly(seed):
    rng, n = np.random.default_rng(seed), 60
    x, y = cp.Variable(n), 10.0 ** rng.integers(-2, 3) * rng.normal(size=n).cumsum()
    steps = rng.choice([-2.0, 1.0]) * cp.diff(x) + seed % 2 * rng.normal(size=n - 1)
    cost = rng.uniform(0.1, 3, n) @ cp.square(x - y) + rng.normal(size=n) @ x
    cost += rng.uniform(0, 5, 20) @ cp.abs(steps[:20]) + 3 * cp.sum(cp.pos(steps[20:35]))
    limits = [steps[36:48] <= 0, steps[48:52] == 0, steps[52:] >= 0]
    solution = solved(cp.Problem(cp.Minimize(cost), limits))
    assert solution.solver == "direct"
    assert solution.certificate.gap < 1e-10


def test_isotonic_regression_is_scipys():
    rng, n = np.random.default_rng(0), 20_000
    x, y = cp.Variable(n), 1e6 + np.linspace(0, 3, n) + rng.normal(size=n)
    cp.Problem(cp.Minimize(cp.sum_squares(x - y)), [x[1:] >= x[:-1]]).solve(method="convexlin")
    np.testing.assert_allclose(x.value, isotonic_regression(y).x, rtol=1e-13)


@pytest.mark.parametrize(
    "penalty",
    [
        lambda x: cp.norm1(x[2:] - x[:-2]),
        lambda x: cp.norm1(x[1:] - 0.5 * x[:-1]),
        lambda x: cp.tv(x) + cp.sum(cp.pos(cp.diff(x) - 1)),
    ],
)
def test_other_pairs_are_no_chain(penalty):
    x, y = cp.Variable(40), np.random.default_rng(0).normal(size=40)
    assert solved(cp.Problem(cp.Minimize(cp.sum_squares(x - y) + penalty(x)))).solver != "direct"


def test_a_chain_is_corrected_in_few_rounds():
    """Taking its two ends each time would need time and memory quadratic in its length."""
    n = 4000
    rows = sp.eye_array(n, format="csr") - sp.eye_array(n, k=1, format="csr")
    every, A = np.ones(n, dtype=bool), Operator.of_matrix(rows)
    correction = Correction(A, np.ones(n), every, every, 0.0)
    assert len(correction._rounds) < n / 10
    residual = np.random.default_rng(0).normal(size=n)
    np.testing.assert_allclose(rows.T @ correction.change(residual), -residual, atol=1e-9)


TALL = {
    "minimax": lambda X, y, w, t: (cp.norm_inf(X @ w - y), []),
    "worst share": lambda X, y, w, t: (cp.sum_largest(cp.abs(X @ w - y), 300), []),
    "envelope": lambda X, y, w, t: (cp.sum(X @ w + t - y), [X @ w + t >= y]),
    "both": lambda X, y, w, t: (cp.norm1(X @ w + t - y), [X @ w <= 1.5]),
    "budget": lambda X, y, w, t: (cp.norm1(X @ w - y), [cp.norm1(w) <= 0.4]),
    "margin": lambda X, y, w, t: (
        cp.sum(cp.pos(1 + cp.norm(w) / 10 - cp.multiply(np.sign(y), X @ w))) + cp.sum_squares(w),
        [],
    ),
}


@pytest.mark.parametrize("kind", TALL)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_tall_problem_is_solved_on_few_rows(kind, form, monkeypatch):
    rng, n, heights = np.random.default_rng(1), 4000, []
    X = rng.normal(size=(n, 6))
    X[:, 5] = rng.random(n) < 0.004  # a rare level
    y = X @ rng.normal(size=6) / 2 + rng.standard_t(3, n)
    original = near_rows.NewtonSystem
    monkeypatch.setattr(near_rows, "_LEAST_DRAWN", 400)
    monkeypatch.setattr(
        near_rows, "NewtonSystem", lambda p, s: heights.append(p.A.shape[0]) or original(p, s)
    )
    monkeypatch.setattr("convexlin._solvers.general.routes.NewtonSystem", None)
    cost, limits = TALL[kind](form(X), y, cp.Variable(6), cp.Variable())
    monkeypatch.setattr("convexlin._models.handwritten.model.recognized", lambda *_: None)
    solved(cp.Problem(cp.Minimize(cost), limits))
    assert 0 < max(heights) < n


def test_a_tall_problem_without_an_optimum_says_so(monkeypatch):
    monkeypatch.setattr(near_rows, "_LEAST_DRAWN", 100)
    X, w, t = np.random.default_rng(2).normal(size=(2000, 3)), cp.Variable(3), cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.norm1(w) + t), [X @ w >= 1 + t, t >= 0])
    assert problem.solve(method="convexlin") == np.inf
    problem = cp.Problem(cp.Maximize(w[0]), [abs(X) @ w <= 1])
    assert problem.solve(method="convexlin") == np.inf
    assert problem.status == cp.UNBOUNDED
    assert isinstance(problem.solver_stats.extra_stats, cl.ConvexlinError)


@pytest.mark.parametrize(("order", "loss"), [(2, cp.square), (3, cp.square), (2, cp.huber)])
def test_a_strongly_smoothed_trend_is_certified(order, loss):
    n, rng = 3000, np.random.default_rng(order)
    x, y = cp.Variable(n), np.sin(np.arange(n) / 80) + rng.normal(0, 0.5, n)
    solved(cp.Problem(cp.Minimize(cp.sum(loss(x - y)) + 300 * cp.norm1(cp.diff(x, order)))))


def test_a_wide_fit_on_the_simplex_is_left_to_the_general_routes():
    rng, w = np.random.default_rng(3), cp.Variable(1500, nonneg=True)
    misfit = cp.sum_squares(rng.normal(size=(20, 1500)) @ w - 3 * rng.normal(size=20))
    assert solved(cp.Problem(cp.Minimize(misfit), [cp.sum(w) == 1])).solver == "interior_point"
