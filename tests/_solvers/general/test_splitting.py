"""The splitting route: which problems take it, and that it certifies their optimum by itself."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

from convexlin._problem.functions.nuclear import Nuclear
from convexlin._problem.reading.reader import Reading
from convexlin._solvers.general.routes import Routes
from convexlin._solvers.general.splitting.admm import suits_splitting
from convexlin._solvers.general.splitting.anderson import Anderson
from convexlin._solvers.general.splitting.thresholding import Thresholding

RNG = np.random.default_rng(0)
N = 14
LOW = RNG.normal(size=(N, 2)) @ RNG.normal(size=(2, 10))
M, SEEN = LOW + RNG.normal(0, 0.2, LOW.shape), RNG.random(LOW.shape) < 0.7
X = RNG.normal(size=(40, N))
S = np.cov((X + 0.7 * np.roll(X, 1, axis=1)).T)
OFF = 1 - np.eye(N)


def low_rank(loss, rules=lambda Z: []):
    Z = cp.Variable(M.shape)
    return cp.Problem(cp.Minimize(loss(Z) + 1.5 * cp.normNuc(Z)), rules(Z))


def precision(penalty, rules=lambda T: [], covariance=S, **kind):
    T = cp.Variable((N, N), **(kind or {"symmetric": True}))
    return cp.Problem(cp.Maximize(cp.log_det(T) - cp.trace(covariance @ T) - penalty(T)), rules(T))


def correlation():
    T = cp.Variable((N, N), PSD=True)
    return cp.Problem(cp.Minimize(cp.sum_squares(T - X[:N] - X[:N].T)), [cp.diag(T) == 1])


def misfit(Z):
    return cp.sum_squares(cp.multiply(SEEN, Z - M))


PROBLEMS = {
    "completion": lambda: low_rank(misfit),
    "exact completion": lambda: low_rank(lambda Z: 0, lambda Z: [Z[SEEN] == M[SEEN]]),
    "bounded completion": lambda: low_rank(misfit, lambda Z: [Z >= -1, Z <= 1]),
    "Huber": lambda: low_rank(lambda Z: cp.sum(cp.huber(cp.multiply(SEEN, Z) - M, 0.5))),
    "one bit": lambda: low_rank(lambda Z: 3 * cp.sum(cp.logistic(cp.multiply(np.sign(M), Z)))),
    "robust PCA": lambda: low_rank(lambda Z: 0.5 * cp.sum(cp.abs(Z - LOW - 5 * ~SEEN))),
    "regression": lambda: low_rank(lambda Z: cp.sum_squares(X @ Z - X @ M) / 40),
    "graphical lasso": lambda: precision(lambda T: 0.1 * cp.sum(cp.abs(T))),
    "declared definite": lambda: precision(lambda T: cp.sum(cp.abs(T)) / 9, PSD=True),
    "off the diagonal": lambda: precision(lambda T: 0.1 * cp.sum(cp.abs(cp.multiply(OFF, T)))),
    "known zeros": lambda: precision(lambda T: 0, lambda T: [T[abs(S) < 0.2] == 0]),
    "nearest correlation": correlation,
}


@pytest.fixture
def alone(monkeypatch):
    for stage in ("_with_room", "_to_the_end"):
        monkeypatch.setattr(Routes, stage, lambda _: pytest.fail("splitting did not certify"))


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_brackets_the_optimum(name, alone):
    best = PROBLEMS[name]().solve("SCS", eps=1e-10)
    problem = PROBLEMS[name]()
    problem.solve(method="convexlin")
    bounds, slack = problem.solver_stats.extra_stats.certificate, 1e-8 * abs(best)
    assert bounds.certified
    assert bounds.lower - slack <= best <= bounds.upper + slack


def test_the_units_of_the_columns_do_not_slow_a_log_determinant(alone):
    units = np.geomspace(1e-2, 1e2, N)
    U = np.outer(units, units)
    problem = precision(lambda T: cp.sum(cp.abs(cp.multiply(U / 10, T))), covariance=S * U)
    best = PROBLEMS["graphical lasso"]().solve("SCS", eps=1e-10)
    assert problem.solve(method="convexlin", max_iter=30) == pytest.approx(best, rel=2e-6)


def test_answers_have_exact_zeros_and_a_low_rank():
    sparse, low = PROBLEMS["graphical lasso"](), PROBLEMS["completion"]()
    for problem in (sparse, low):
        problem.solve(method="convexlin")
    assert np.mean(sparse.variables()[0].value == 0) > 0.2
    assert np.linalg.matrix_rank(low.variables()[0].value, 1e-10) < 6


def test_multipliers_that_cannot_be_made_admissible_are_left_to_newtons_method():
    T = cp.Variable((N, N), PSD=True)
    cut = cp.Problem(cp.Minimize(cp.trace(S @ T)), [cp.diag(T) == 1])
    for problem in (cut, low_rank(lambda Z: misfit(Z) + cp.sum(Z))):
        assert not suits_splitting(Reading(problem).problem)


def test_an_unbounded_likelihood_is_proved_so():
    problem = precision(lambda T: 0, covariance=np.cov(X[:5].T))
    problem.solve(method="convexlin", max_iter=150)
    assert problem.status == cp.UNBOUNDED


@pytest.mark.parametrize("largest", [30.0, 1e7])
def test_thresholding_follows_a_matrix_whose_rank_rises(largest):
    U, V = (np.linalg.qr(RNG.normal(size=(side, 60)))[0] for side in (60, 70))
    values, threshold = np.r_[largest, 20, np.linspace(0.9, 0, 58)], Thresholding(Nuclear(60, 70))
    for step in range(30):
        values[40] = 5.0 * (step > 3)  # in a direction that is not being followed
        found = threshold(((U * values) @ V.T).ravel(), 1.0)
    assert_allclose(found, ((U * np.maximum(values - 1, 0)) @ V.T).ravel(), atol=1e-7)


def test_anderson_solves_a_linear_iteration_in_as_many_steps_as_it_has_rates():
    rates, v, anderson = np.repeat([0.5, 0.1, 0.02], 4), np.zeros(12), Anderson(6, 12)
    for _ in range(6):
        v = anderson.next(v, 1 - rates * v)
    assert_allclose(v, 1 / rates, rtol=1e-6)


@pytest.mark.parametrize("library", ["torch", "array_api_strict"])
def test_it_runs_on_a_device(library, alone):
    device = pytest.importorskip(library).zeros(1).device
    wide = RNG.normal(size=(40, 2)) @ RNG.normal(size=(2, 40))
    Z, values = cp.Variable((40, 40)), np.linalg.svd(wide, compute_uv=False)
    denoising = cp.Problem(cp.Minimize(cp.sum_squares(Z - wide) / 2 + cp.normNuc(Z)))
    assert denoising.solve(method="convexlin", device=device) == pytest.approx(
        values[:2].sum() - 1, rel=1e-6
    )
    assert precision(lambda T: 0).solve(method="convexlin", device=device) == pytest.approx(
        -np.linalg.slogdet(S)[1] - N, rel=1e-6
    )


def test_a_slope_just_outside_the_spectral_ball_is_never_admitted():
    """The rows of a Hadamard matrix of order 64 are orthogonal, and have length 8."""
    function, unit = Nuclear(20, 64), hadamard(64)[:20].ravel() / 8
    for scale in (1 + 2.0**-52, 1 - 1e-11, 1e-200, 1e200):
        inside = function.conjugate_upper(scale * unit, 0 * unit)[0] == 0
        assert inside == (scale < 1)
    assert function.conjugate_upper((1 - 1e-11) * unit, 1e-10 * abs(unit))[0] == np.inf
