"""Problems that are none of the named models: solved, certified and verified from one core."""

import pickle
from collections import Counter
from fractions import Fraction
from unittest import mock

import array_api_strict as strict
import cvxpy as cp
import numpy as np
import pytest
import random_problems
from cases import rational, rational_least_squares

import convexlin as cl
from convexlin._base.arrays.place import Place
from convexlin._certificate.general import correction, lower
from convexlin._certificate.general.referee import GeneralReferee
from convexlin._models.general.solving import General
from convexlin._models.general.wording import read
from convexlin._models.handwritten.agreement import require_agreement
from convexlin._models.solving import Request
from convexlin._problem import data
from convexlin._problem.composite import Proposal
from convexlin._problem.functions.piecewise import POSITIVE_PART
from convexlin._problem.reading import linear
from convexlin._problem.reading.reader import Reading

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 5))
Y = X @ [1.0, -2.0, 0.0, 0.0, 0.5] + 0.5 * RNG.normal(size=30)
LABELS = np.sign(Y + RNG.normal(size=30))
TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def svm_dual():
    alpha = cp.Variable(30)
    gain = cp.sum(alpha) - cp.sum_squares(X.T @ cp.multiply(LABELS, alpha)) / 2
    return cp.Problem(cp.Maximize(gain), [alpha >= 0, alpha <= 1, LABELS @ alpha == 0])


def kernel_dual():
    alpha, K = cp.Variable(30), cl.kernels.Gaussian(gamma=0.2)(X)
    gain = cp.sum(alpha) - cp.quad_form(cp.multiply(LABELS, alpha), cp.psd_wrap(K)) / 2
    return cp.Problem(cp.Maximize(gain), [alpha >= 0, alpha <= 2, alpha @ LABELS == 0])


def softmax():
    W, b, classes = (
        cp.Variable((5, 3)),
        cp.Variable(3),
        np.eye(3)[np.digitize(Y, [-1, 1]) * (np.arange(30) % 4 > 0)],
    )
    Z = X @ W + b
    loss = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(classes, Z))
    return cp.Problem(cp.Minimize(loss + cp.sum(cp.abs(W))))


def norm_ball():
    w = cp.Variable(5)
    return cp.Problem(
        cp.Minimize(cp.sum_squares(X @ w - Y)), [cp.norm1(w) <= 2, cp.norm(w[:2]) <= 1.2]
    )


def maximum_entropy():
    p = cp.Variable(30)
    return cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [cp.sum(p) == 1, X.T @ p >= 0.2])


def multinomial_with_an_empty_cell():
    p = cp.Variable(4)
    return cp.Problem(
        cp.Maximize(np.array([3.0, 0, 1, 2]) @ cp.log(p + 0.1)), [cp.sum(p) == 1, p[1] >= -0.05]
    )


def max_cut():
    Z = cp.Variable((5, 5), symmetric=True)
    return cp.Problem(cp.Minimize(cp.trace((X[:5] + X[:5].T) @ Z)), [Z >> 0, cp.diag(Z) == 1])


def graphical_lasso():
    T = cp.Variable((5, 5), PSD=True)
    likelihood = cp.log_det(T) - cp.trace(np.cov(X.T) @ T)
    return cp.Problem(cp.Maximize(likelihood - 0.1 * cp.sum(cp.abs(T))))


def completion():
    Z, seen = cp.Variable((6, 5)), X[6:12] > -0.3
    return cp.Problem(cp.Minimize(cp.normNuc(Z)), [Z[seen] == X[:6][seen]])


def enclosing_ball():
    centre, radius = cp.Variable(5), cp.Variable()
    return cp.Problem(cp.Minimize(radius), [cp.norm(centre - row) <= radius for row in X])


def risk_limit():
    x = cp.Variable(5, bounds=[0, 0.6])
    return cp.Problem(cp.Maximize(X[0] @ x), [cp.sum(x) == 1, cp.cvar(-X @ x, 0.8) <= 0.9])


def chebyshev():
    w = cp.Variable(5)
    return cp.Problem(cp.Minimize(cp.norm_inf(X @ w - Y)))


def image():
    U = cp.Variable((6, 5), nonneg=True)
    return cp.Problem(cp.Minimize(cp.sum_squares(U - X[:6]) + 0.3 * cp.tv(U)))


def structured_variables():
    D, S = cp.Variable((3, 3), diag=True), cp.Variable((3, 3), sparsity=([0, 2], [1, 0]))
    return cp.Problem(cp.Minimize(cp.norm(D + S - X[:3, :3], "fro") + cp.max(cp.abs(D))))


PROBLEMS = [
    svm_dual,
    kernel_dual,
    softmax,
    norm_ball,
    maximum_entropy,
    multinomial_with_an_empty_cell,
]
PROBLEMS += [max_cut, graphical_lasso, completion, enclosing_ball, risk_limit, chebyshev, image]
PROBLEMS += [structured_variables]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dense", [False, True], ids=["sparse", "dense blocks"])
@pytest.mark.parametrize("solver", ["auto", "first_order"])
@pytest.mark.parametrize("build", PROBLEMS)
def test_value_and_multipliers_are_clarabels_and_no_cone_is_built(
    build, solver, dense, monkeypatch
):
    reference, problem = build(), build()
    reference.solve("CLARABEL", **TIGHT)
    if dense:
        monkeypatch.setattr(linear, "_SMALL_PRODUCT", 0)
        monkeypatch.setattr(data, "_CHEAP_PASS", 0)
    if solver == "first_order":
        monkeypatch.setattr(cp.Problem, "get_problem_data", mock.Mock(side_effect=AssertionError))
    problem.solve(method="convexlin", solver=solver, tol=1e-8)
    bounds = problem.solver_stats.extra_stats.certificate
    assert problem.status == "optimal"
    assert problem.value == pytest.approx(reference.value, rel=3e-8)
    assert bounds.lower - 1e-8 <= reference.value <= bounds.upper + 1e-8
    for ours, theirs in zip(problem.constraints, reference.constraints, strict=True):
        assert ours.dual_value == pytest.approx(theirs.dual_value, abs=2e-3)
        assert np.max(ours.violation()) <= 1e-8


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("build", PROBLEMS)
def test_another_solvers_answer_is_certified_and_left_alone(build):
    problem = build()
    problem.solve("CLARABEL")
    before = pickle.dumps(
        [v.value for v in problem.variables()] + [c.dual_value for c in problem.constraints]
    )
    bounds = cl.certify(problem)
    assert bounds.certified, bounds
    assert bounds.lower - 1e-7 <= problem.value <= bounds.upper + 1e-7
    assert cl.verify(problem, solvers=["first_order", "clarabel"]).ok
    assert (
        pickle.dumps(
            [v.value for v in problem.variables()] + [c.dual_value for c in problem.constraints]
        )
        == before
    )


@pytest.mark.filterwarnings("ignore:Reading from a sparse")
@pytest.mark.parametrize("build", PROBLEMS)
def test_the_products_with_the_data_run_on_the_device(build, monkeypatch):
    monkeypatch.setattr(linear, "_SMALL_PRODUCT", 0)
    places, put = set(), Place.put
    monkeypatch.setattr(Place, "put", lambda self, *args: places.add(self) or put(self, *args))
    problem, elsewhere = build(), strict.Device("device1")
    value = problem.solve(method="convexlin", solver="first_order", device=elsewhere)
    assert value == pytest.approx(build().solve("CLARABEL"), rel=2e-6)
    if Reading(problem).problem.A.blocks:
        assert elsewhere in {place.device for place in places}


def test_verify_tries_both_solvers_on_both_forms():
    report = cl.verify(svm_dual())
    routes = [(route.solver, route.form, route.status) for route in report.routes]
    assert routes == [("first_order", "primal-dual", "certified")] + [
        (solver, form, "certified")
        for solver in ("clarabel", "osqp")
        for form in ("primal", "dual")
    ]
    assert report.upper == pytest.approx(cl.soft_margin_svm(X, LABELS).solve().objective, rel=1e-6)


def test_a_sweep_of_random_sums_finds_no_false_bound():
    cases = [
        (seed, seed % 2 == 1, "auto" if seed % 4 < 2 else "first_order") for seed in range(20, 60)
    ]
    outcomes = Counter(random_problems.judge(*case) for case in cases)
    assert outcomes.keys() <= {"certified", "declined", "no reference"}
    assert outcomes["certified"] >= 38


def bounds_at(problem, x, u):
    return GeneralReferee(Reading(problem).problem, 1e-6).certify(Proposal(x, u)).certificate


@pytest.mark.parametrize("gap", [1.0, 1e-6, 1e-10, 1e-13, 1e-14])
def test_a_small_residual_on_nearly_equal_columns_gives_no_false_bound(gap):
    """The multipliers of a fit on one column leave a residual of ``gap`` in the other."""
    t, hidden = X[:, 0], X[:, 1]
    A, y = np.column_stack([t, t + gap * hidden]), 5 * hidden + 0.1 * X[:, 2]
    v, w = np.linalg.lstsq(np.column_stack([t, np.ones(30)]), y)[0], cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(np.column_stack([A, np.ones(30)]) @ w - y)))
    bounds = bounds_at(problem, np.array([v[0], 0, v[1]]), 2 * (v[0] * t + v[1] - y))
    assert bounds.lower <= rational_least_squares(A, y)[1] <= bounds.upper


def solve_exactly(A, b):
    """Some solution of A x = b in rationals, for an A of full row rank."""
    M = np.column_stack([A @ A.T, b])
    for j in range(len(M)):
        pivot = M[j] / M[j, j]
        M = M - np.outer(M[:, j], pivot)
        M[j] = pivot
    return A.T @ M[:, -1]


@pytest.mark.parametrize("noise", [0.0, 1e-9, 1e-4])
@pytest.mark.parametrize("seed", range(4))
def test_the_lower_bound_replays_in_exact_arithmetic(seed, noise):
    """Within the recorded radii there are multipliers that meet the dual's equation exactly."""
    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(8, 3)) * [1, 1e5, 1e-5], rng.normal(size=8)
    w = cp.Variable(3)
    stated = cp.Problem(cp.Minimize(cp.sum(cp.huber(A @ w - y, 0.5)) + 0.25 * w[0]))
    stated.solve(method="convexlin")
    u = np.clip(2 * (A @ w.value - y), -1, 1) * (1 - noise * rng.random(8))
    found = GeneralReferee(Reading(stated).problem, 1e-6).certify(Proposal(w.value, u)).dual
    s, radius, exact = rational(found.slopes), rational(found.radius), rational(A)
    residual = exact.T @ s + [Fraction(1, 4), 0, 0]
    change = radius * solve_exactly((exact * radius[:, None]).T, -residual)
    assert (abs(change) <= radius).all()
    assert (abs(s + change) <= 1).all()
    assert (exact.T @ (s + change) == [Fraction(-1, 4), 0, 0]).all()
    value = -rational(y) @ (s + change) - (s + change) @ (s + change) / 4
    assert stated.value - 1e-2 <= found.bound <= value


def chain(rng):
    v = cp.Variable(9)
    return cp.Problem(cp.Minimize(cp.norm1(v[::4] - rng.normal(size=3)) + cp.tv(v) / 4))


def partly_penalized(rng):
    v = cp.Variable(5)
    fit = cp.sum_squares(rng.normal(size=(7, 5)) * [1, 1e4, 1, 1e-4, 1] @ v - rng.normal(size=7))
    return cp.Problem(cp.Minimize(fit + 2 * cp.norm1(v[2:])))


def boxed(rng):
    v, A = cp.Variable(6), rng.normal(size=(3, 6))
    return cp.Problem(
        cp.Minimize(cp.sum(cp.huber(A @ v - 3)) - v[0]), [cp.abs(v) <= 1, v[0] == v[1]]
    )


def with_slacks(rng):
    v, s = cp.Variable(2), cp.Variable(6)
    rules = [rng.normal(size=(6, 2)) @ v >= 1 - s, s >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(v) + cp.sum(s)), rules)


@pytest.mark.parametrize("build", [chain, partly_penalized, boxed, with_slacks])
@pytest.mark.parametrize("seed", range(3))
def test_every_repair_replays_in_exact_arithmetic(build, seed, monkeypatch):
    """Absorbing, eliminating and charging a box, which small problems would otherwise skip."""
    monkeypatch.setattr(lower, "_FEW_VARIABLES", 0)
    monkeypatch.setattr(correction, "_FEW_LEFT", 0)
    general = General(Reading(build(np.random.default_rng(seed))))
    problem, best = general.problem, general.run(Request.of()).best
    assert best.certificate.certified
    A, c = rational(problem.A.dense_rows()), rational(problem.c.value)
    u = rational(problem.weights.value) * rational(best.dual.slopes)
    radius, (least, most) = rational(best.dual.radius), problem.bounds
    free = np.isinf(most - least)
    if free.any():
        u += radius * within_unit_box((A * radius[:, None]).T[free], -(u @ A + c)[free])
    residual = u @ A + c
    assert not residual[free].any()
    value = rational(problem.b.value) @ u + rational(problem.constant.value)[0]
    value += np.minimum(*(residual[~free] * rational(end[~free]) for end in (least, most))).sum()
    for f, rows, weights in problem.terms:
        s = u[rows] / rational(weights.value)
        assert all(f.low <= each <= f.high for each in s)
        value -= Fraction(f.q) / 2 * rational(weights.value) @ (s * s)
    assert best.dual.bound <= value


def within_unit_box(A, b):
    """An exact solution of A t = b with |t| ≤ 1: a linear program's, corrected in rationals."""
    unit = abs(A).max(axis=1)
    A, b = (A[unit > 0] / unit[unit > 0, None]), b[unit > 0] / unit[unit > 0]
    t = cp.Variable(A.shape[1])
    cp.Problem(cp.Minimize(cp.norm_inf(t)), [A.astype(float) @ t == b.astype(float)]).solve("HIGHS")
    exact = rational(t.value) + solve_exactly(A, b - A @ rational(t.value))
    assert (abs(exact) <= 1).all()
    return exact


@pytest.mark.parametrize("loss", ["Hinge", "Logistic", "Squared"])
@pytest.mark.parametrize("solver", ["auto", "first_order"])
def test_a_kernel_models_primal_certifies_though_its_matrix_is_singular(loss, solver):
    points = np.random.default_rng(0).normal(size=(120, 2))
    labels = np.sign(points[:, 0] * points[:, 1] + 0.2)
    K = np.exp(-np.sum((points[:, None] - points) ** 2, axis=2) / 8)
    beta, b = cp.Variable(120), cp.Variable()
    margins = cp.multiply(labels, K @ beta + b)
    atoms = {"Hinge": cp.pos(1 - margins), "Logistic": cp.logistic(-margins)}
    cost = cp.sum(atoms.get(loss, cp.square(1 - margins)))
    problem = cp.Problem(cp.Minimize(cost + cp.quad_form(beta, cp.psd_wrap(K)) / 2))
    problem.solve(method="convexlin", solver=solver)
    parts = getattr(cl.losses, loss)(), cl.penalties.L2(0.5)
    optimum = cl.Model(K, labels, *parts, kernel=cl.kernels.Precomputed()).solve(tol=1e-9).objective
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= optimum * (1 + 1e-9)
    assert problem.value == pytest.approx(optimum, rel=1e-6)


def test_cancellation_in_cvxpys_own_value_is_no_misreading():
    first, second, noise = np.random.default_rng(1).normal(size=(3, 500))
    design, y = np.c_[1e5 * first, 2e5 * first, second / 1e5], first + 3 * second + 0.1 * noise
    w, b = cp.Variable(3), cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.sum_squares(design @ w + b - y)), [cp.sum(w) == 1])
    problem.solve(method="convexlin")
    best = np.linalg.lstsq(np.c_[first, second, np.ones(500)], y)[1][0]
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= best <= bounds.upper


@pytest.mark.filterwarnings("ignore::convexlin.NotCertifiedWarning")
@pytest.mark.parametrize("weight", [1.0, 0.3, 70.0])
def test_constants_that_cancel_are_no_misreading(weight):
    rng = np.random.default_rng(0)
    design, signs = rng.normal(size=(40, 3)), rng.choice([-1.0, 1.0], 40)
    w, z = cp.Variable(3), cp.Variable(40)
    r = 0.5 * (1 - cp.multiply(signs, design @ w))
    goal = cp.Minimize(cp.sum(cp.abs(z)) + cp.sum_squares(w) + 1)
    problem = cp.Problem(goal, [z >= -r, z >= weight * 2 * r - weight])
    problem.solve(method="convexlin")
    assert problem.value == pytest.approx(1.0, rel=1e-6)  # at w = z = 0


def test_a_constant_that_is_only_rounding_leaves_its_row_a_scale():
    x, z = cp.Variable(3), cp.Variable(3)
    goal = cp.Minimize(cp.norm1(z) + 2 * cp.norm1(x) + 1)
    problem = cp.Problem(goal, [z >= x + 0.1 + 0.2 - 0.3])
    assert problem.solve(method="convexlin") == pytest.approx(1.0, rel=1e-9)


def test_only_a_real_misreading_shows_at_a_far_point_inside_a_norm():
    x, limit = cp.Variable(3), cp.Parameter(value=0.3)
    rule = cp.norm(np.array([[1, 1, -2], [0.1, 0.2, -0.3]]) @ x) <= limit
    reading = read(cp.Problem(cp.Minimize(cp.sum_squares(x)), [rule]))
    require_agreement(reading, np.array([1e12 + 1, 1e12, 1e12]))
    limit.value = 0.31
    with pytest.raises(cl.InputError, match="convexlin reads the constraint"):
        require_agreement(reading, np.array([1.0, 0.0, 0.0]))


def test_dependent_columns_are_a_stated_assumption():
    levels = np.eye(3)[np.arange(30) % 3]
    w, b = cp.Variable(3), cp.Variable()
    problem = cp.Problem(cp.Minimize(cp.norm(levels @ w + b - Y) + cp.norm1(levels @ w + b)))
    problem.solve(method="convexlin")
    assert "flat" in " ".join(problem.solver_stats.extra_stats.certificate.assumptions)
    assert problem.value == pytest.approx(np.linalg.norm(Y), rel=1e-6)


x = cp.Variable(5, name="x")


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (cp.norm(X @ x - X @ np.arange(5.0)) + cp.pos(-x[0] - 1), []),
        (cp.norm_inf(X @ x - X @ np.arange(5.0)), []),
        (cp.norm(x) + cp.norm1(X @ x), []),
        (cp.sum_squares(x - 1) + cp.norm(x - 1), []),
        (cp.exp(x[0]) - x[0] - 1 + cp.norm(x[1:]), []),
        (cp.Constant(0), [cp.norm(x - 3) <= 1, cp.sum(x) == 14]),
    ],
)
def test_an_optimum_of_zero_is_certified(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    assert abs(problem.solve(method="convexlin")) <= 1e-9
    assert problem.status == "optimal"


def test_a_large_offset_does_not_excuse_a_poor_point():
    problem = cp.Problem(
        cp.Minimize(cp.norm(X @ x + cp.Variable(value=1e9) - (1e9 + Y)) + cp.norm(x))
    )
    x.value = np.zeros(5)
    assert not cl.certify(problem).certified


@pytest.mark.parametrize(
    "conflict",
    [
        [cp.norm(x) <= 1, cp.sum(x) >= 3],
        [X[:3] @ x >= 1, X[:3].sum(axis=0) @ x <= 2],
        [cp.sum(cp.exp(x)) <= 1, x >= -1],
        [x[0] + x[1] == 1, x[0] + x[1] == 2],
    ],
)
def test_an_infeasible_problem_has_cvxpys_status_and_a_witness(conflict):
    idle = x[4] <= 100
    problem = cp.Problem(cp.Maximize(-cp.norm(x - 1) - cp.max(x)), [idle, *conflict])
    assert problem.solve(method="convexlin") == -np.inf
    assert problem.status == "infeasible"
    assert x.value is None
    assert [c.id for c in problem.solver_stats.extra_stats.conflict] == [c.id for c in conflict]


def test_farkass_multipliers_add_the_constraints_up_to_a_contradiction():
    A, b = np.vstack([-X[:3], X[:3].sum(axis=0)]), np.array([-1, -1, -1, 2.0])
    problem = cp.Problem(cp.Minimize(cp.norm(x) + cp.max(x)), [A @ x <= b])
    problem.solve(method="convexlin")
    u = problem.solver_stats.extra_stats.multipliers[problem.constraints[0]]
    assert u / u[0] == pytest.approx(np.ones(4))
    assert u[0] > 0


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (cp.sum(x), [x[0] >= 0]),
        (cp.norm(x) - 2 * x[0], []),
        (cp.sum_squares(x[1:]) + x[0], [cp.sum(x) <= 1]),
        (cp.log_sum_exp(x) - 2 * x[0], []),
        (cp.quad_form(x[:2], np.ones((2, 2))) + x[0], []),
    ],
)
def test_an_unbounded_problem_has_cvxpys_status_and_a_direction(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    assert problem.solve(method="convexlin") == -np.inf
    assert problem.status == "unbounded"
    x.value = 1e4 * problem.solver_stats.extra_stats.direction[x]
    assert objective.value < -100
    assert all(np.max(constraint.violation()) < 1e-6 for constraint in constraints)


def test_where_nothing_bounds_a_variable_it_is_named_and_no_value_changes():
    free = cp.Variable(name="free", value=7.0)
    x.value = np.ones(5)
    with pytest.raises(cl.NotCertifiedError, match="variable free"):
        cp.Problem(cp.Minimize(cp.norm(x) - cp.log(cp.log(free)))).solve(method="convexlin")
    assert (free.value, x.value.tolist()) == (7, [1] * 5)


def test_a_broken_constraint_is_named():
    problem = cp.Problem(cp.Minimize(cp.norm(x - 1)), [x[0] >= -5, cp.norm1(x) <= 1])
    x.value = np.ones(5)
    bounds = cl.certify(problem)
    assert (bounds.certified, bounds.upper) == (False, np.inf)
    assert "‖x‖₁ ≤ 1 by 4" in str(bounds)
    assert bounds.lower == pytest.approx(0.8 * 5**0.5, rel=1e-6)


@pytest.mark.parametrize("none", [np.inf, 1e20, 1e30])
@pytest.mark.parametrize("solver", ["auto", "first_order"])
def test_a_bound_that_stands_for_none_changes_nothing(none, solver):
    upper = np.array([none, 0.5, none, none, none])
    problem = cp.Problem(
        cp.Minimize(cp.norm_inf(x - 1) + cp.sum_squares(x - 1)), [x <= upper, x >= -none]
    )
    assert problem.solve(method="convexlin", solver=solver) == pytest.approx(0.75, rel=1e-6)


def test_a_new_parameter_starts_from_the_last_answer():
    weight = cp.Parameter(nonneg=True, value=1.0)
    problem = cp.Problem(cp.Minimize(cp.norm(X @ x - Y) + weight * cp.norm1(x)))
    problem.solve(method="convexlin")
    weight.value, steps = 1.02, []
    for warm_start in (True, False):
        value = problem.solve(method="convexlin", solver="first_order", warm_start=warm_start)
        steps.append(problem.solver_stats.num_iters)
        assert value == pytest.approx(cp.Problem(problem.objective).solve("CLARABEL"), rel=1e-6)
    assert steps[0] < steps[1]


@pytest.mark.parametrize(
    ("objective", "constraints", "message"),
    [
        (-cp.pnorm(x, 0.5), [], "‖x‖.*CLARABEL"),
        (cp.norm(x), [cp.cummax(x) <= 1], "cummax.*CLARABEL"),
        (cp.sum(x) + cp.Variable(integer=True, name="k"), [], "variable k.*HIGHS"),
        (cp.norm(x) + x[0] * x[1], [], r"term x₀x₁.*DCP"),
        (cp.norm(x), [cp.norm(x) >= 1], "constraint.*DCP"),
        (cp.norm(x) + cp.max(x - [0, np.nan, 0, 0, 0]), [], "NaN at position 1"),
        (cp.norm(x) + cp.max(np.diag([1, np.inf, 1, 1, 1]) @ x), [], r"inf at position \(1, 1\)"),
        (cp.max(x) + cp.norm(x - [0, np.inf, 0, 0, 0]), [], "infinite"),
        (cp.max(x) + cp.norm(x - cp.Parameter(5, name="p")), [], "p: it has no value"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_remedy(objective, constraints, message):
    with pytest.raises(cl.InputError, match=message):
        cp.Problem(cp.Minimize(objective), constraints).solve(method="convexlin")


def test_an_indefinite_matrix_behind_psd_wrap_is_found():
    Q = np.eye(5) - 0.3
    with pytest.raises(cl.NotConvexError) as caught:
        cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(Q))), [cp.norm(x) <= 1]).solve(
            method="convexlin"
        )
    assert caught.value.curvature == pytest.approx(-0.5)


def test_a_misreading_is_caught_by_the_users_own_expressions(monkeypatch):
    monkeypatch.setattr("convexlin._problem.reading.atoms.maxima.ABS", POSITIVE_PART)
    with pytest.raises(cl.InputError, match="CVXPY gives"):
        cp.Problem(cp.Minimize(cp.norm(x - Y[:5]) + 0.1 * cp.norm1(x))).solve(method="convexlin")


@pytest.mark.filterwarnings("ignore")
def test_an_atom_with_a_weight_of_zero_keeps_its_domain():
    p = cp.Variable(3)
    problem = cp.Problem(cp.Maximize(np.array([3.0, 0, 1]) @ cp.log(p)), [cp.sum(p) == 1])
    problem.solve(method="convexlin")
    assert p.value == pytest.approx([0.75, 0, 0.25], abs=1e-4)


def test_an_unbounded_problem_is_caught_as_one_without_a_minimizer():
    x = cp.Variable(name="x")
    with pytest.raises(cl.NoMinimizerError) as proof:
        cl.verify(cp.Problem(cp.Minimize(x), [x <= 1]))
    assert proof.value.direction[x] < 0
