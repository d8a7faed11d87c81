"""Reductions and coordinate methods, each on about the least data that calls for it."""

import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from cases import changed, problem, value
from scipy.spatial.distance import cdist
from sklearn import linear_model, svm

import convexlin as cl
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.arrays.sampling import least_rows
from convexlin._models.model import declaration_of
from convexlin._problem.spec import Spec
from convexlin._solvers.first_order import route
from convexlin._solvers.first_order.kernel.admm import KernelAdmm
from convexlin._solvers.first_order.lagrangian import AugmentedLagrangian
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import good_enough
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin.constraints import NonNegative
from convexlin.kernels.float32 import Float32Gram
from convexlin.kernels.float32_loops import exponentiate
from convexlin.kernels.gram import Gram
from convexlin.losses import Quantile
from convexlin.penalties import L1, L2


@pytest.fixture
def compiled(monkeypatch):
    """The length of the longest variable in each problem that is handed to a solver."""
    sizes, original = [], cp.Problem.get_problem_data

    def spy(self, *args, **options):
        sizes.append(max(variable.size for variable in self.variables()))
        return original(self, *args, **options)

    monkeypatch.setattr(cp.Problem, "get_problem_data", spy)
    return sizes


def check(case, solution, rival):
    """The objective is as stated, and a rival's point lies within the gap and above the bound."""
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-10)
    assert solution.certificate.lower <= value(case, rival) <= solution.objective * (1 + 1e-4)
    assert solution.objective <= value(case, rival) * (1 + 1e-6)


def fitted(estimator, case):
    estimator.fit(case.X, case.y)
    rival = SimpleNamespace(w=None, b=np.ravel(estimator.intercept_)[0])
    if "kernel" in case.options:
        rival.dual_coef = np.zeros(len(case.y))
        rival.dual_coef[estimator.support_] = estimator.dual_coef_[0]
    else:
        rival.w = np.ravel(estimator.coef_)
    return rival


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize(
    ("name", "solver", "n"),
    [
        ("soft_margin_svm", "clarabel", 10_001),
        ("soft_margin_svm", "osqp", 2001),
        ("hard_margin_svm", "clarabel", 10_001),
    ],
)
def test_a_band_of_rows_stands_for_all(compiled, name, solver, n, form):
    case = problem(name, n=n)
    solution = case.model().solve(solver, form=form)
    assert 0 < max(compiled) < n / 2
    check(case, solution, case.model().solve("first_order"))


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("least_squares", linear_model.LinearRegression()),
        ("ridge", linear_model.Ridge(alpha=2)),
        ("lasso", linear_model.Lasso(alpha=12 / 4002, tol=1e-12)),
        ("logistic_regression", linear_model.LogisticRegression(C=2, tol=1e-10)),
    ],
)
def test_a_smooth_loss_becomes_problems_of_one_row_per_feature(compiled, name, estimator, form):
    case = problem(name, n=2001)
    solution = case.model().solve("clarabel", form=form)
    assert 0 < max(compiled) <= 4
    check(case, solution, fitted(estimator, case))


@pytest.mark.parametrize("solver", ["clarabel", "first_order", "coordinate"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_a_wide_lasso_is_solved_on_the_columns_in_use(compiled, solver, store):
    case = problem("lasso", n=60, d=900, lam=30.0)
    solution = changed(case, store(case.X)).model().solve(solver)
    assert max(compiled, default=0) < 450
    rival = fitted(linear_model.Lasso(alpha=30 / 120, tol=1e-12, max_iter=10**5), case)
    check(case, solution, rival)
    assert np.flatnonzero(solution.w).tolist() == np.flatnonzero(rival.w).tolist()


@pytest.mark.parametrize("solver", ["clarabel", "first_order", "coordinate"])
def test_a_kernel_is_solved_on_a_working_set(compiled, solver):
    case = problem("kernel_svm", n=1501, d=2)
    case = changed(case, y=np.sign(np.sin(2 * case.X[:, 0]) - case.X[:, 1]))
    solution = case.model().solve(solver)
    assert max(compiled, default=0) < 1000
    check(case, solution, fitted(svm.SVC(C=2, gamma=0.3, tol=1e-6), case))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", ["lasso", "soft_margin_svm", "kernel_svm"])
def test_coordinate_methods_take_weights_and_sparse_rows(name, intercept):
    weights = np.arange(80) % 4 / 2
    case = problem(name, n=80, d=20, density=0.3, sample_weight=weights, intercept=intercept)
    solution = changed(case, sp.csr_array(case.X)).model().solve("coordinate")
    assert solution.solver == "coordinate"
    check(case, solution, case.model().solve("clarabel"))


def test_coordinate_methods_solve_a_kernel_hard_margin():
    case = problem("hard_margin_svm", kernel=cl.kernels.Gaussian(1.0))
    check(case, case.model().solve("coordinate"), case.model().solve("clarabel"))


def test_the_compiled_exponential_loses_no_more_than_its_argument_has():
    x = np.append(np.linspace(-70, 1, 100_001), [-1e30, 0]).astype(np.float32)
    wanted, found = np.exp(np.maximum(x, -60), dtype=np.float64), x.copy()
    exponentiate(found)
    assert (abs(found / wanted - 1) <= np.finfo(np.float32).eps * (1 - np.clip(x, -60, 0))).all()
    assert found[-1] == 1


@pytest.mark.parametrize("d", [5, 40, 140])
@pytest.mark.parametrize("cached", [0, 150, 700])
def test_the_float32_kernel_is_right_however_much_of_it_is_cached(d, cached):
    rng = np.random.default_rng(d)
    X, kernel = rng.normal(size=(700, d)) + 1e4, cl.kernels.Gaussian(gamma=1 / d)
    K = np.exp(-cdist(X, X, "sqeuclidean") / d)
    rough = Float32Gram.of(Gram.of(kernel, Dense(X)), 4 * 700 * (d + 2 + cached), side=560)
    for share in (0.0, 0.3, 0.9):
        beta = rng.normal(size=700) * (rng.random(700) < share)
        assert rough.keep(np.flatnonzero(beta)) == (not share or (d > 32 and cached == 700))
        assert rough.times(beta) == pytest.approx(K @ beta, abs=1e-4)
        for rows in (np.arange(0, 700, 2), np.arange(3, 700, 50)):
            assert rough.times(1e50 * beta, rows) / 1e50 == pytest.approx(K[rows] @ beta, abs=1e-4)
        index = np.flatnonzero(rng.random(700) < 0.8)
        block = rough.held(index).X.data
        assert np.abs(block - K[np.ix_(index, index)]).max() < 1e-5


@pytest.mark.parametrize("memory", [0, 1e7, 1e9])
def test_half_of_the_float32_kernel_gives_its_products(memory):
    rng = np.random.default_rng(0)
    X, kernel = rng.normal(size=(2100, 3)), cl.kernels.Gaussian(gamma=0.5)
    times = Float32Gram.of(Gram.of(kernel, Dense(X))).multiplier(memory)
    v = rng.normal(size=2100)
    assert times(v) == pytest.approx(np.exp(-cdist(X, X, "sqeuclidean") / 2) @ v, abs=1e-4)


def test_scores_that_were_passed_over_catch_up_before_they_can_be_wrong():
    case = problem("kernel_svm", n=2100, d=2, C=10.0)
    case = changed(case, y=np.sign(np.sin(2 * case.X[:, 0]) - case.X[:, 1]))
    spec, limits = declaration_of(case.model()).spec, SolverLimits(1e-6)
    solve = lambda *part: good_enough(KernelAdmm(*part).points(), part[2])  # noqa: E731
    search = Decomposition(spec, None, solve, limits, Float32Gram.of(spec.gram))
    point = next(point for point in search.points(1000) if point.estimate < 1e-3)
    z = spec.gram.matrix() @ (-10 * spec.rows.join(point.u)) + point.b
    stale = abs(search.z - z) > 1e-3
    assert stale.sum() > 200
    assert (case.y * z)[stale].min() > 1


@pytest.mark.parametrize("solver", ["coordinate", "first_order"])
@pytest.mark.parametrize(("d", "tol"), [(3, 1e-6), (40, 1e-10)])
def test_steps_on_a_float32_kernel_are_refined_to_the_tolerance(d, tol, solver):
    case = problem("kernel_svm", n=2100, d=d, kernel=cl.kernels.Gaussian(gamma=1 / d))
    solution = case.model().solve(solver, tol=tol)
    assert len(solution.history) == 1
    check(case, solution, fitted(svm.SVC(C=2, gamma=1 / d, tol=1e-6), case))


def test_no_problem_holds_the_float32_kernel_that_its_solver_searches_with(monkeypatch):
    specs, blocks, init, held = [], [], Spec.__init__, Float32Gram.held
    monkeypatch.setattr(Spec, "__init__", lambda s, *a, **k: specs.append(s) or init(s, *a, **k))
    monkeypatch.setattr(Float32Gram, "held", lambda *args: blocks.append(1) or held(*args))
    problem("kernel_svm", n=2100).model().solve("coordinate")
    assert blocks
    kinds = {(type(spec.gram), spec.gram.X.data.dtype) for spec in specs if spec.gram}
    assert kinds == {(Gram, np.dtype(np.float64))}


def test_a_cached_gram_matrix_forgets_its_entries_when_its_rows_change():
    X, beta = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30.0)
    cached = Gram.of(cl.kernels.Gaussian(gamma=1.0), Dense(X)).cached()
    for gram, rows in ((cached, X), (replace(cached, X=Dense(2 * X)), 2 * X)):
        assert gram.times(beta) == pytest.approx(np.exp(-cdist(rows, rows, "sqeuclidean")) @ beta)


@pytest.mark.parametrize("tol", [1e-6, 1e-11])
@pytest.mark.parametrize("weights", [np.ones(30_000), np.arange(30_000) % 3 + 0.5])
def test_a_large_ridge_problem_takes_as_many_steps_as_its_tolerance_needs(tol, weights):
    case = problem("ridge", n=30_000, d=150, lam=500.0, sample_weight=weights)
    solution = case.model().solve(tol=tol)
    rival = linear_model.Ridge(alpha=500).fit(case.X, case.y, weights)
    check(case, solution, SimpleNamespace(w=rival.coef_, b=rival.intercept_))
    assert solution.history[-1].iteration <= (1 if tol > 1e-9 else 5)


@pytest.mark.parametrize("error", [0.0, 0.1, np.nan])
def test_the_last_step_is_left_to_the_referee_and_may_be_wrong(monkeypatch, error):
    case, leaps, propose = (
        problem("logistic_regression", n=40_000, d=100),
        [],
        AugmentedLagrangian._proposal,
    )

    def spoiled(self, direction, estimate):
        point = propose(self, direction + error, estimate)
        leaps.append(point.estimate != estimate)
        return point

    monkeypatch.setattr(AugmentedLagrangian, "_proposal", spoiled)
    solution = case.model().solve("first_order")
    rival = linear_model.LogisticRegression(C=2, solver="newton-cholesky", tol=1e-10)
    check(case, solution, fitted(rival, case))
    assert (sum(leaps), leaps[-1]) == (1, error == 0)


def test_a_working_set_is_shrunk_again_from_within(monkeypatch):
    case, depths, shrink = problem("soft_margin_svm", n=12_000, d=210, C=0.1), [], route.shrinking

    def spy(spec, *args):
        depths.append(spec.fixed is not None)
        return shrink(spec, *args)

    monkeypatch.setattr(route, "shrinking", spy)
    monkeypatch.setattr(route, "_LARGE", 100_000)
    solution = case.model().solve("first_order")
    assert depths[:2] == [False, True]
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-10)
    assert solution.certificate.certified


@pytest.mark.parametrize("constraints", [None, NonNegative()])
def test_shrinking_resumes_the_penalty_and_constraints_with_the_loss(monkeypatch, constraints):
    steps, step = [], AugmentedLagrangian._step
    monkeypatch.setattr(AugmentedLagrangian, "_step", lambda *args: steps.append(1) or step(*args))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 210)) + rng.normal(size=(20_000, 1))
    y = X @ rng.normal(size=210) / 10 + rng.normal(size=20_000)
    model = cl.Model(X, y, Quantile(0.7), L1(5.0), constraints=constraints)
    assert model.solve("first_order").certificate.certified
    assert len(steps) < 160


@pytest.mark.parametrize("period", [2, 3, 4, 6, 12])
def test_rows_that_come_in_turns_do_not_mislead_the_choice_of_a_set(period):
    n, count = 60_000, 12_000
    rows = Rows(Block(Dense(np.zeros((n, 1))), np.zeros(n), np.ones(n)))
    key = np.random.default_rng(0).random(n) - (np.arange(n) % period == 1)
    chosen = rows.join(least_rows(rows, rows.split(key), count))
    assert chosen.sum() == pytest.approx(count, rel=0.1)
    assert key[chosen].max() < key[~chosen].min()


def test_a_kernel_machine_whose_scores_overflow_float32_is_solved_in_float64():
    X, y = problem("ridge", n=2100).X, problem("ridge", n=2100).y
    small, large = (
        cl.Model(X, y * s, Quantile(0.8), L2(1 / s), kernel=cl.kernels.Gaussian(1.0)).solve()
        for s in (1.0, 1e40)
    )
    assert large.objective == pytest.approx(1e40 * small.objective, rel=2e-6)


def test_a_set_on_which_SMO_stalls_is_finished_by_Newton():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2050, 2))
    y = np.sign(np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(size=2050))
    case = problem("kernel_svm", C=1000.0, kernel=cl.kernels.Gaussian(gamma=1.0), intercept=False)
    case = changed(case, X, y)
    solution = case.model().solve("coordinate")
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-8)


def peak_bytes(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["soft_margin_svm", "logistic_regression"])
def test_tall_data_needs_at_most_one_more_copy(name):
    case = problem(name, n=110_000, d=40)
    solution, peak = peak_bytes(lambda: case.model().solve("first_order"))
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-10)
    assert peak < case.X.nbytes + 30 * case.y.nbytes


@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic_regression", "soft_margin_svm"])
def test_sparse_data_is_never_made_dense(name):
    rng, n, d = np.random.default_rng(0), 2000, 20_000
    X = sp.random_array((n, d), density=5 / d, rng=rng, format="csr")
    case = changed(problem(name), X, rng.choice([-1.0, 1.0], n))
    solution, peak = peak_bytes(lambda: case.model().solve("first_order", tol=1e-4))
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-10)
    assert peak < 8 * n * d / 4


@pytest.mark.parametrize("name", ["kernel_svm", "kernel_ridge"])
def test_a_kernel_larger_than_the_memory_is_never_formed(name):
    case = problem(name, n=2500, d=2)
    solution, peak = peak_bytes(lambda: case.model().solve("first_order", tol=1e-3, memory="20 MB"))
    assert solution.objective == pytest.approx(value(case, solution), rel=1e-10)
    assert peak < 8 * 2500**2


@pytest.mark.parametrize("intercept", [True, False])
def test_a_working_set_converges_on_noisy_classes_at_a_large_C(intercept):
    case = problem("kernel_svm", n=1600, C=100.0, intercept=intercept)
    check(case, case.model().solve("first_order"), case.model().solve("coordinate"))
