"""No allowance for rounding turns a wrong answer into a certified one."""

import cvxpy as cp
import numpy as np
import pytest
from cases import rational_least_squares
from scipy.optimize import minimize
from scipy.special import logsumexp

import convexlin as cl
from convexlin._certificate.general.referee import GeneralReferee
from convexlin._models.handwritten import register
from convexlin._problem.composite import Proposal
from convexlin._problem.reading.reader import Reading

register()
x, y, z, v = (
    cp.Variable(shape, name=name) for shape, name in zip([(), (), (), 3], "xyzv", strict=True)
)


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


@pytest.mark.parametrize(
    "problem",
    [
        least(z + x**2 + y**2, x + y >= 1, x + y <= 0.999, z >= 1e7),
        least(z, x + y >= 1, x + y <= 0.9, z >= 1e10),
        least(0, x + y == 1, x + y == 2, z + x == 1e12),
        least(x, x - y >= 1, y - x >= 1, x >= 1.7e9),
        least(3, cp.Constant(1) <= 0),
    ],
)
def test_a_large_variable_excuses_no_conflict(problem):
    problem.solve(method="convexlin")
    assert problem.status == "infeasible"


@pytest.mark.parametrize(
    ("problem", "point"),
    [
        (least(z**2 + 1, x + y <= 1, x >= 0, y >= 0, v == 1e9), {x: 30, y: 30, z: 0, v: [1e9] * 3}),
        (least(z**2 + 1, x - y == 0), {x: 1e12, y: 1e12 + 50, z: 0}),
        (least(x + 1 + cp.square(z - 1e7), x >= 0), {x: -1, z: 1e7}),
        (least(x**2 + y**2, x + y >= 1, z >= 0), {x: 0, y: 0, z: 1e15}),
    ],
)
def test_nor_a_point_that_breaks_a_constraint(problem, point):
    for variable, value in point.items():
        variable.value = value
    bounds = cl.certify(problem)
    assert bounds.upper == np.inf
    assert "breaks the constraint" in bounds.reason


@pytest.mark.parametrize(("large", "optimum", "at"), [(1e14, 1, 30), (1e9, 1e-4, 4e-4)])
def test_a_large_constant_excuses_no_other_term(large, optimum, at):
    problem = least(cp.abs(x - large) + cp.abs(y) + cp.abs(y - optimum) + cp.abs(z + large))
    x.value, y.value, z.value = large, at, -large
    assert not cl.certify(problem).certified


@pytest.mark.parametrize(
    "problem",
    [
        least(-x, x - y <= 1, y - (1 - 1e-13) * x <= 0),
        least(cp.square(x - y) + cp.square(x - (1 + 1e-13) * y) - x),
    ],
)
def test_a_distant_optimum_is_not_called_unbounded(problem):
    with pytest.raises(cl.NotCertifiedError):
        problem.solve(method="convexlin")


@pytest.mark.parametrize("Q", [[[0, 5e-9], [5e-9, 0]], [[1, 0], [0, -5e-11]]])
def test_a_small_negative_curvature_is_no_rounding(Q):
    with pytest.raises(cl.NotConvexError):
        least(cp.quad_form(v[:2], cp.psd_wrap(np.array(Q))), cp.abs(v) <= 1e6).solve(
            method="convexlin"
        )


def test_nor_is_a_small_negative_weight():
    weight = cp.Parameter(nonneg=True, value=-1e-11, name="weight")
    with pytest.raises(cl.InputError, match=r"parameter weight.*sign"):
        least(weight * x**2 + 1, cp.abs(x) <= 1e6).solve(method="convexlin")


def test_the_value_lies_within_its_bounds():
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(v))), [cp.sum(v) == 1, v @ [1.0, -2, 3] >= 1])
    problem.solve(method="convexlin")
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= problem.value <= bounds.upper


def test_a_divergence_from_an_empty_cell_leaves_it_empty():
    problem = least(cp.sum(cp.rel_entr(v, np.array([0, 0.4, 0.6]))), cp.sum(v) == 1, v[1] >= 0.5)
    expected = 0.5 * np.log(0.5 / 0.4) + 0.5 * np.log(0.5 / 0.6)
    assert problem.solve(method="convexlin") == pytest.approx(expected, rel=1e-6)
    assert v.value[0] == 0


def test_a_distant_term_that_costs_nothing_excuses_nothing():
    x.value = 0.21
    assert not cl.certify(least(x**2 + 10 * cp.pos(0.2 - x) + 10 * cp.pos(x - 2e9))).certified


def test_a_problem_may_have_no_variable():
    assert least(3).solve(method="convexlin") == 3


def test_an_optimum_that_is_only_approached_names_its_variable():
    with pytest.raises(cl.NotCertifiedError, match="bound the variable x"):
        least(cp.exp(x)).solve(method="convexlin")


LAPLACIAN = np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1.0]])


@pytest.mark.parametrize(
    ("problem", "optimum"),
    [
        (least(cp.quad_form(v, LAPLACIAN) + v[0], cp.sum(v) == 0), -5 / 36),
        (least(cp.quad_form(v, LAPLACIAN), v[0] == 1, v[2] == 0), 0.5),
        (least(cp.quad_form(v, LAPLACIAN) + v[0] - v[2]), -0.5),
        (least(cp.sum_squares(v - 1), cp.norm1(v[:2]) <= 0), 2),
        (least(cp.sum_squares(v - 1), cp.norm(v[:2]) <= 0), 2),
    ],
)
def test_a_singular_form_and_a_budget_of_zero_certify(problem, optimum):
    assert problem.solve(method="convexlin") == pytest.approx(optimum, rel=1e-6)
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= optimum <= bounds.upper


def ill_conditioned():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(60, 3)), rng.normal(size=60)
    yield np.column_stack([1.7e9 + np.arange(60), X[:, 1:]]), targets
    yield np.column_stack([X[:, 0] + 1e-8 * X[:, 1], X[:, ::2]]), targets
    yield np.vander(np.linspace(0, 10, 60), 9)[:, :-1], targets


@pytest.mark.parametrize(("X", "targets"), list(ill_conditioned()))
def test_terms_that_cancel_still_certify(X, targets):
    problem = least(cp.sum_squares(X @ cp.Variable(X.shape[1]) + x - targets))
    problem.solve(method="convexlin")
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= rational_least_squares(X, targets)[1] <= bounds.upper
    assert bounds.lower <= problem.value <= bounds.upper


def test_an_exact_fit_to_a_constant_certifies():
    A = np.random.default_rng(0).normal(size=(3, 3))
    assert least(cp.sum_squares(A @ v - 1)).solve(method="convexlin") < 1e-26


@pytest.mark.parametrize("limit", [1e9, 1e15])
def test_a_distant_limit_changes_nothing(limit):
    cost = cp.norm(v - [3, 4, 0]) + cp.norm(v[:2] - x) / 2
    expected = least(cost + cp.norm(v) / 3).solve("CLARABEL")
    problem = least(cost + cp.norm(v) / 3, cp.norm1(v) <= limit)
    assert problem.solve(method="convexlin") == pytest.approx(expected, rel=1e-6)


def test_moments_of_standardized_data_can_be_matched():
    """Their means are rounding error, and smaller than the bound on that of a long sum."""
    X = np.random.default_rng(0).exponential(size=(4000, 8))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    chosen, p = X[:3000] + 0.1, cp.Variable(3000)
    rules = [cp.sum(p) == 1, chosen.T @ p == X.mean(axis=0)]
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), rules)
    dual = minimize(lambda v: logsumexp(chosen @ v), np.zeros(8))
    assert problem.solve(method="convexlin") == pytest.approx(dual.fun, rel=1e-6)


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
@pytest.mark.parametrize("through_variables", [False, True])
def test_roots_at_any_depth_gain_nothing_from_a_miss(depth, through_variables):
    """x + y = 1 and y ≥ 1 leave only x = 0. The referee is given x = 1e-15, and no multipliers."""
    t, root, limits = cp.Variable(depth + 1), x, [x + y == 1, y >= 1]
    values = {x: 1e-15, y: 1.0, t: 1e-15 ** (0.5 ** np.arange(depth + 1))}
    for _ in range(depth):
        root = cp.sqrt(root)
    if through_variables:
        root, limits = t[-1], [*limits, t[0] == x, t[1:] <= cp.sqrt(t[:-1])]
    reading = Reading(least(1 - root, *limits))
    point = Proposal(reading.point(values), np.zeros(reading.problem.A.shape[0]))
    assert GeneralReferee(reading.problem, 1e-6).certify(point).upper >= 1


def test_a_root_that_is_nearly_zero_at_the_optimum_still_certifies():
    weights, shares = np.geomspace(1, 1e-7, 30), cp.Variable(30)
    problem = cp.Problem(cp.Maximize(weights @ cp.sqrt(shares)), [cp.sum(shares) == 1])
    assert problem.solve(method="convexlin") == pytest.approx(np.linalg.norm(weights), rel=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "limit", [x + cp.exp(cp.Constant(800.0)) <= 0, 1e200 * (1e200 * (x + 1)) == y]
)
def test_a_constant_that_overflows_is_refused(limit):
    with pytest.raises(cl.InputError, match=r"infinite|overflow"):
        least(x**2, limit).solve(method="convexlin")
