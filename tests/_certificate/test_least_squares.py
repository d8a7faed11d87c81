"""The correction of many variables together, against the least-norm solution that NumPy finds."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from convexlin._base.clock import Clock
from convexlin._certificate.general import least_squares
from convexlin._certificate.general.flat import RANK
from convexlin._certificate.general.frozen import frozen_bound, tall_term
from convexlin._certificate.general.upper import evaluate
from convexlin._problem.ball import Ball
from convexlin._problem.operators import Operator
from convexlin._problem.reading.reader import Reading

ROWS, WIDTH = 90, 30


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(least_squares, "MANY_VARIABLES", 10)
    monkeypatch.setattr(least_squares, "_RUN_ENTRIES", 1000)


def matrix(rng, condition):
    left, right = (np.linalg.qr(rng.normal(size=(m, WIDTH)))[0] for m in (ROWS, WIDTH))
    return left * np.geomspace(1, 1 / condition, WIDTH) @ right * 10 ** rng.uniform(-3, 3, WIDTH)


@pytest.mark.parametrize("condition", [1, 1e3, 1e5, 1e7])  # the last two are beyond a Gram matrix
def test_the_radius_holds_the_least_correction(condition):
    rng = np.random.default_rng(0)
    A, rooms = matrix(rng, condition), rng.uniform(0.1, 1, ROWS)
    found = least_squares.LeastSquares(Operator.of_matrix(A), rooms, np.arange(WIDTH))
    assert not found.flat.nnz
    basis = np.linalg.svd(rooms[:, None] * A / np.linalg.norm(A, axis=0), full_matrices=False)[0]
    for direction in basis.T[[0, -1]]:  # the second is the hardest to reach
        least = rooms * direction
        assert_allclose(found.change(-least @ A), least, atol=1e-5)
        assert (found.radius(Ball(-least @ A)) >= abs(least)).all()


def test_only_a_column_that_is_exactly_redundant_is_taken_for_it():
    rng, rooms, variables = np.random.default_rng(1), np.ones(ROWS), np.arange(WIDTH)
    A = matrix(rng, 10)
    A[:, 0] = A[:, 1] * (1 + 1e-7 * rng.normal(size=ROWS))
    assert not least_squares.LeastSquares(Operator.of_matrix(A), rooms, variables).flat.nnz
    A[:, 0] = A[:, 1]
    found = least_squares.LeastSquares(Operator.of_matrix(A), rooms, variables)
    assert found.flat.shape[1] == 1
    with pytest.raises(least_squares.NoRoom):
        found.radius(Ball(np.eye(WIDTH)[0]))


def test_a_tall_hand_written_problem_is_bounded_from_a_sample():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(20_000, 3))
    y = np.sign(X @ [1, -1, 0.5] + rng.logistic(size=len(X)))
    best = LogisticRegression(C=1e30, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    best = best.fit(X, y).coef_[0]
    least, w = np.logaddexp(0, -y * (X @ best)).sum(), cp.Variable(3)
    problem = Reading(cp.Problem(cp.Minimize(cp.sum(cp.logistic(cp.multiply(-y, X @ w)))))).problem
    for miss, gap in (0.0, 1e-9), (1e-4, 1e-4):
        primal = evaluate(problem, best + miss)
        u = 1 / (1 + np.exp(-primal.z))
        with np.errstate(all="ignore"):
            found = frozen_bound(problem, tall_term(problem), primal, u, least)
        assert least * (1 - gap) <= found.bound <= least


@pytest.mark.parametrize("width", [WIDTH, 5])  # by a Gram matrix, and by QR
def test_many_redundant_columns_are_checked_together(width, monkeypatch):
    monkeypatch.setattr(least_squares, "MANY_VARIABLES", 100)
    rng, checks, check = np.random.default_rng(3), [], least_squares.are_flat
    monkeypatch.setattr(least_squares, "are_flat", lambda *a: checks.append(1) or check(*a))
    A = np.tile(rng.normal(size=(ROWS, width)), 12)
    rooms, variables = np.ones(ROWS), np.arange(A.shape[1])
    found = least_squares.LeastSquares(Operator.of_matrix(A), rooms, variables)
    assert np.linalg.matrix_rank(found.flat.toarray()) == 11 * width
    assert_allclose(A @ found.flat, 0, atol=1e-13)
    assert len(checks) <= 6


def test_a_factorization_is_left_out_once_the_time_is_up():
    A, clock = Operator.of_matrix(sp.eye_array(4000)), Clock(deadline=0.0)
    with pytest.raises(least_squares.NoRoom):
        least_squares.LeastSquares(A, np.ones(4000), np.arange(4000), clock)
    assert clock.refused.is_set()


def softmax(X, y, classes):
    scores = X @ cp.Variable((X.shape[1], classes))
    own = cp.multiply(np.eye(classes)[y], scores)
    return cp.Problem(cp.Minimize(cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(own)))


def test_a_gram_matrix_is_summed_over_each_pair_of_classes():
    rng, classes = np.random.default_rng(4), 6
    A = Reading(
        softmax(rng.normal(size=(500, 8)), rng.integers(classes, size=500), classes)
    ).problem.A
    assert len(A.alike_rows()) == classes * (classes - 1) / 2
    rooms, variables = rng.uniform(0.1, 1, A.shape[0]), np.arange(8, 8 * classes)
    B = rooms[:, None] * A.dense_columns(variables)
    least = rooms * (B @ rng.normal(size=len(variables)))
    found = least_squares.LeastSquares(A, rooms, variables)
    assert_allclose(found.change(-A.transposed_times(least)), least, atol=1e-9)


@pytest.mark.parametrize("exactly", [True, False])
def test_a_sample_may_assume_a_direction_flat_only_if_all_rows_are(exactly):
    """The second column differs from the first in one row, whose slope is too small to draw it."""
    rng, w = np.random.default_rng(5), cp.Variable(2)
    y, X = np.sign(rng.normal(size=20_000) + 0.5), np.ones((20_000, 2))
    X[0], y[0] = (200, 200 if exactly else 201), 1
    share = np.mean(y[1:] > 0)
    least = -19_999 * (share * np.log(share) + (1 - share) * np.log1p(-share))
    problem = Reading(cp.Problem(cp.Minimize(cp.sum(cp.logistic(cp.multiply(-y, X @ w)))))).problem
    primal = evaluate(problem, np.array([np.log(share / (1 - share)), 0.0]))
    with np.errstate(all="ignore"):
        found = frozen_bound(problem, tall_term(problem), primal, expit(primal.z), least)
    if exactly:
        assert found.assumptions == (RANK,)
        assert least * (1 - 1e-9) <= found.bound <= least
    else:
        assert found is None
