"""The quasi-Newton route: which problems take it, and that both its matrices find the optimum."""

from itertools import islice

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import convexlin as cl
from convexlin._models.general.solving import General
from convexlin._models.multinomial.solving import Softmax
from convexlin._models.solving import Request
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Hessian
from convexlin._problem.reading.reader import Reading
from convexlin._solvers.general.multi_output import products, whole_matrix
from convexlin._solvers.general.multi_output.absorption import has_linear_term
from convexlin._solvers.general.multi_output.block_diagonal import BlockDiagonal
from convexlin._solvers.general.multi_output.layout import layout_of
from convexlin._solvers.general.multi_output.levels import LevelSystem, system_of
from convexlin._solvers.general.multi_output.quasi_newton import QuasiNewton
from convexlin._solvers.limits import SolverLimits

RNG = np.random.default_rng(0)
N, D, K = 200, 30, 4
X = RNG.normal(size=(N, D)) + 1
Y = (X @ RNG.normal(size=(D, K)) / 4 + RNG.gumbel(size=(N, K))).argmax(axis=1)
ONE_HOT = np.eye(K)[Y]


def by_rows(W, b):
    Z = X @ W + np.ones((N, 1)) @ b[None]
    return cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(ONE_HOT, Z))


def by_columns(W, b):
    Z = W.T @ X.T + b[:, None] @ np.ones((1, N))
    return N * cp.mean(cp.log_sum_exp(Z, axis=0) - Z[Y, np.arange(N)])


def by_sums(W, b):
    Z = X @ W + np.ones((N, 1)) @ b[None]
    fitted = cp.sum(cp.multiply(X.T @ ONE_HOT, W)) + ONE_HOT.sum(axis=0) @ b
    return cp.sum(cp.log_sum_exp(Z, axis=1)) - fitted


def lasso(spelling):
    W, b = cp.Variable((D, K)), cp.Variable(K)
    return cp.Problem(cp.Minimize(spelling(W, b) + 3 * cp.sum(cp.abs(W))))


@pytest.fixture(scope="module")
def optimum():
    return lasso(by_rows).solve("CLARABEL")


@pytest.mark.parametrize("memory", [None, 1e6])  # the second has no room for the whole matrix
@pytest.mark.parametrize("spelling", [by_rows, by_columns, by_sums])
def test_each_spelling_of_softmax_takes_this_route_to_the_optimum(spelling, memory, optimum):
    layout = layout_of(Reading(lasso(spelling)).problem)
    assert (layout.places.shape, layout.intercept) == ((K, D + 1), True)
    assert has_linear_term(layout.problem) == (spelling is by_sums)
    assert lasso(spelling).solve(method="convexlin", memory=memory) == pytest.approx(optimum, 1e-6)


def test_the_blocks_are_the_covariances_of_the_classes():
    layout = layout_of(Reading(lasso(by_rows)).problem)
    problem, x = layout.problem, RNG.normal(size=(D + 1) * K) / 3
    z, table = problem.A.times(x)[layout.rows], layout.table(x)
    hessian = problem.terms[layout.term].function.envelope(z, np.zeros(N)).hessian
    p = softmax(X @ table[:, :D].T + table[:, D], axis=1)
    (blocks,) = layout.blocks(hessian, [np.arange(5, 50)])
    assert_allclose(blocks, [np.diag(row) - np.outer(row, row) for row in p[5:50]], atol=1e-14)
    assert_allclose(layout.curvatures(hessian), (p * (1 - p)).T, atol=1e-14)


@pytest.mark.parametrize("outputs", [2, 5])
def test_the_compiled_products_are_those_of_the_operator(outputs, monkeypatch):
    monkeypatch.setattr(products, "_FEWEST_ENTRIES", 0)
    data, V, U = Data.of(X[:-5]), RNG.normal(size=(outputs, D)), RNG.normal(size=(outputs, N - 5))
    assert_allclose(products.times(data, V), V @ X[:-5].T, atol=1e-12)
    assert_allclose(products.transposed_times(data, U), U @ X[:-5], atol=1e-12)
    layout = layout_of(Reading(lasso(by_columns)).problem)
    A, x = layout.problem.A.rows(layout.rows), RNG.normal(size=layout.problem.n)
    assert_allclose(z := layout.times(x), A.times(x), atol=1e-12)
    assert_allclose(layout.transposed_times(z), A.transposed_times(z), atol=1e-9)


def test_steps_in_float32_end_at_the_same_digits(monkeypatch):
    expected = cl.Multinomial(X, Y).solve("first_order", tol=1e-11)
    monkeypatch.setattr(products, "_FEWEST_ENTRIES", 0)
    monkeypatch.setattr(products, "_WIDE", 1)
    assert products.float32_copy(Data.of(X), K, 1e6).dtype == np.float32
    assert products.float32_copy(Data.of(X + 1e4), K, 1e6) is None
    assert_allclose(cl.Multinomial(X, Y).solve("first_order", tol=1e-11).w, expected.w, atol=1e-5)


def test_the_whole_matrix_takes_over_from_blocks_that_are_slow(monkeypatch):
    for name in ("_FREE_WORK", "_MOST_SMOOTH_STEPS"):
        monkeypatch.setattr(whole_matrix, name, 0)
    layout = layout_of(Softmax(cl.Multinomial(X, Y, C=100)._spec).problem)
    method = QuasiNewton(layout, SolverLimits(1e-9))
    assert isinstance(method.matrix, BlockDiagonal)
    *_, last = islice(method.proposals(with_room=False, until=1e-9), 40)
    assert isinstance(method.matrix, whole_matrix.WholeMatrix)
    table = layout.table(last.x)
    slopes = softmax(X @ table[:, :D].T + table[:, D], axis=1) - ONE_HOT
    assert_allclose(100 * slopes.T @ X, -table[:, :D], atol=1e-3)


def test_rows_that_hold_more_than_scores_take_newtons_method():
    W, t = cp.Variable((D, K)), cp.Variable()
    Z = X @ W + t * np.roll(ONE_HOT, 1, axis=0)
    loss = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(ONE_HOT, Z))
    problem = cp.Problem(cp.Minimize(loss + cp.sum_squares(W)))
    assert layout_of(Reading(problem).problem) is None
    assert problem.solve(method="convexlin") == pytest.approx(problem.solve("CLARABEL"), 1e-6)


def test_many_ridge_regressions_of_one_matrix_take_it_too():
    data, targets = RNG.normal(size=(150, 110)), RNG.normal(size=(150, 30))
    W = cp.Variable((110, 30))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(data @ W - targets) + 2 * cp.sum_squares(W)))
    reading = Reading(problem)
    assert layout_of(reading.problem).outputs == 30
    best = np.linalg.solve(data.T @ data + 2 * np.eye(110), data.T @ targets)
    found = General(reading).run(Request.of("first_order", tol=1e-10)).best
    assert_allclose(reading.values(found.primal.x)[W], best, atol=1e-4)


def test_a_tall_model_is_bounded_from_a_sample_of_its_rows():
    data = RNG.normal(size=(6000, 3))
    labels = (data @ RNG.normal(size=(3, 3)) + RNG.gumbel(size=(6000, 3))).argmax(axis=1)
    design = np.column_stack([data, np.ones(6000)])

    def loss(x):
        Z = design @ x.reshape(4, 3)
        gradient = design.T @ (softmax(Z, axis=1) - np.eye(3)[labels])
        return np.sum(logsumexp(Z, axis=1) - Z[np.arange(6000), labels]), gradient.ravel()

    least = minimize(loss, np.zeros(12), jac=True, tol=1e-12).fun
    bounds = cl.Multinomial(data, labels, None).solve(tol=1e-9).certificate
    assert bounds.lower <= least <= bounds.upper * (1 + 1e-10)
    assert not bounds.assumptions


@pytest.mark.parametrize("stored", [sp.csc_array, sp.coo_matrix, np.asarray])
def test_a_softmax_of_sparse_data_takes_this_route(stored):
    rng = np.random.default_rng(1)
    data = rng.integers(1, 4, (1500, 100)) * (rng.random((1500, 100)) < 0.04)
    own = np.eye(K)[(data @ rng.normal(size=(100, K)) + rng.gumbel(size=(1500, K))).argmax(axis=1)]

    def loss(x):
        Z = data @ x.reshape(100, K)
        gradient = (data.T @ (softmax(Z, axis=1) - own)).ravel() + 2 * x
        return np.sum(logsumexp(Z, axis=1)) - np.sum(own * Z) + x @ x, gradient

    W = cp.Variable((100, K))
    Z = stored(data) @ W
    objective = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(own, Z)) + cp.sum_squares(W)
    problem = cp.Problem(cp.Minimize(objective))
    assert layout_of(Reading(problem).problem).data.rows.is_sparse
    least = minimize(loss, np.zeros(W.size), jac=True, method="L-BFGS-B", tol=1e-13).fun
    assert problem.solve(method="convexlin") == pytest.approx(least, 1e-6)


def hinge(kind):
    W, b, slack = cp.Variable((D, K)), cp.Variable((1, K)), cp.Variable((N, 1))
    Z = X @ W if kind == "plain" else X @ W + np.ones((N, 1)) @ b
    own = cp.sum(cp.multiply(ONE_HOT, Z), axis=1, keepdims=True)
    margins, penalty = Z - own + 1 - ONE_HOT, cp.sum_squares(W) + cp.sum_squares(b)
    if kind == "slack":
        return cp.Problem(cp.Minimize(cp.sum_squares(slack) + penalty), [margins <= slack])
    loss = cp.pos(margins) if kind == "sum" else cp.max(margins, axis=1)
    return cp.Problem(cp.Minimize(cp.sum(loss) + penalty))


@pytest.mark.parametrize("memory", [2e9, 2e6])  # the second keeps no products of columns
@pytest.mark.parametrize("kind", ["plain", "intercept", "slack", "sum"])
def test_eliminating_the_levels_solves_newtons_system(kind, memory):
    problem = Reading(hinge(kind)).problem
    system, A = system_of(problem, SolverLimits(1e-6, memory=memory)), problem.A.dense_rows()
    assert isinstance(system, LevelSystem)
    weights, g = RNG.random(len(A)), RNG.normal(size=problem.n)
    hessians = [Hessian(weights[term.rows]) for term in problem.terms]
    dx, _, _ = system.factor(hessians, np.full(problem.n, 0.1)).step(g, np.zeros(len(A)), 1)
    assert_allclose((A.T * weights) @ A @ dx + 0.1 * dx, -g, atol=1e-8)


@pytest.mark.parametrize("kind", ["plain", "intercept", "slack", "sum"])
def test_multiclass_hinges_reach_the_optimum(kind):
    assert hinge(kind).solve(method="convexlin") == pytest.approx(
        hinge(kind).solve("CLARABEL"), 1e-6
    )


@pytest.mark.parametrize("limit", [0.05, 0.3, 5.0])
@pytest.mark.parametrize("penalty", [cl.penalties.L2(0.5), cl.penalties.ElasticNet(1.0, 0.5)])
def test_a_bound_away_from_zero_shares_the_gradient_with_the_penalty(limit, penalty):
    model = cl.Multinomial(X[:, :4], Y, penalty=penalty, constraints=lambda W, b: [limit >= W])
    assert model.solve().objective == pytest.approx(model.primal().solve("CLARABEL"), rel=2e-6)
