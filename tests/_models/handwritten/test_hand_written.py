"""`problem.solve(method="convexlin")` answers as CVXPY does, or refuses."""

import cvxpy as cp
import numpy as np
import pytest
from _models.handwritten.spellings import (
    APART,
    SOLVED,
    Y01,
    D,
    N,
    S,
    T,
    X,
    Y,
    build,
    least,
    margin,
    sq,
    total,
)

import convexlin as cl
from convexlin._models.handwritten import register
from convexlin._models.handwritten.known import design

register()
TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
# An entry at zero is held there by two things at once, which share its multiplier in any way.
SHARED_MULTIPLIERS = {"slack_norm", "absolute_epigraph", "log_likelihood"}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", SOLVED)
def test_the_answer_is_cvxpys(name):
    mine, theirs = build(SOLVED[name]), build(SOLVED[name])
    value = mine.solve(method="convexlin")
    assert value == pytest.approx(
        theirs.solve(**TIGHT if theirs.constraints else {"solver": "CLARABEL"}), rel=1e-7
    )
    assert (mine.status, mine.value, mine.solution.opt_val) == (
        "optimal",
        value,
        pytest.approx(value),
    )
    solution = mine.solver_stats.extra_stats
    assert isinstance(solution, cl.Solution)  # by the model's own routes
    assert solution.certificate.certified
    assert solution.certificate.lower <= value <= solution.certificate.upper
    for a, b in zip(mine.variables(), theirs.variables(), strict=True):
        assert a.value.shape == b.value.shape
    report = cl.check_kkt(mine)
    assert report.ok, report
    for a, b in zip(mine.constraints, theirs.constraints, strict=True):
        assert np.shape(a.dual_value) == a.shape
        if name not in SHARED_MULTIPLIERS:
            np.testing.assert_allclose(a.dual_value, b.dual_value, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("solver", ["first_order", cp.OSQP])
@pytest.mark.parametrize("name", ["slack_constrained", "lasso_maximized", "hard_margin"])
def test_the_route_can_be_chosen(name, solver):
    problem = build(SOLVED[name])
    value = problem.solve(method="convexlin", solver=solver, tol=1e-8, warm_start=True)
    assert problem.solver_stats.extra_stats.solver == solver.lower()
    assert value == pytest.approx(build(SOLVED[name]).solve(**TIGHT), rel=1e-7)


def test_parameters_are_read_at_each_solve():
    w, lam = cp.Variable(D), cp.Parameter(nonneg=True, name="lam")
    problem = least(sq(X @ w - T) + lam * sq(w))
    with pytest.raises(cl.InputError, match="parameter lam: it has no value"):
        problem.solve(method="convexlin")
    for lam.value in (3.0, 0.0, 50.0):
        problem.solve(method="convexlin")
        expected = np.linalg.solve(X.T @ X + lam.value * np.eye(D), X.T @ T)
        np.testing.assert_allclose(w.value, expected, rtol=1e-9)


def test_parameters_may_change_the_number_of_constraints():
    w, normal, limit = cp.Variable(D), cp.Parameter(D), cp.Parameter()
    constraints = [normal @ w <= limit, cp.sum(w) <= 1]
    problem = cp.Problem(cp.Minimize(cp.sum(cp.huber(X @ w - T))), constraints)
    slanted, upright = np.arange(1.0, D + 1), np.eye(D)[0]
    for normal.value, limit.value in [(slanted, 0), (slanted, np.inf), (slanted, 0), (upright, 0)]:
        expected = cp.Problem(problem.objective, problem.constraints).solve(solver="CLARABEL")
        assert problem.solve(method="convexlin") == pytest.approx(expected, rel=2e-6)


def test_a_large_problem_is_never_canonicalized(monkeypatch):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((30_000, 5))
    labels = np.sign(data[:, 0] + rng.standard_normal(len(data)))
    w, b, xi = cp.Variable(5), cp.Variable(), cp.Variable(len(data))
    rule = cp.multiply(labels, data @ w + b) >= 1 - xi
    problem = least(sq(w) / 2 + total(xi), rule, xi >= 0)
    monkeypatch.setattr(
        cp.Problem, "get_problem_data", lambda *args, **options: pytest.fail("compiled")
    )
    value = problem.solve(method="convexlin")
    alpha = rule.dual_value
    dual = alpha.sum() - np.sum(((alpha * labels) @ data) ** 2) / 2
    assert dual == pytest.approx(value, rel=1e-6)
    assert abs(alpha @ labels) < 1e-8


@pytest.mark.parametrize("maximized", [False, True])
@pytest.mark.parametrize(
    ("spelling", "proof"),
    [
        (lambda w, b, xi: least(sq(w), margin(w, b) >= 1), cl.NotSeparableError),
        (lambda w, b, xi: least(sq(X @ w - T), w >= 0, total(w) == -1), cl.InfeasibleError),
        (lambda w, b, xi: least(sq(X @ w - T), w[0] == 1, w[0] == 2), cl.InfeasibleError),
        (lambda w, b, xi: least(sq(X @ w - T), 0 * w[0] >= 1), cl.InfeasibleError),
    ],
)
def test_infeasible_is_a_status(spelling, proof, maximized):
    problem = build(spelling)
    if maximized:
        problem = cp.Problem(cp.Maximize(-problem.objective.expr), problem.constraints)
    for variable in problem.variables():
        variable.value = np.ones(variable.shape)
    value = problem.solve(method="convexlin")
    assert isinstance(problem.solver_stats.extra_stats, proof)
    assert all(variable.value is None for variable in problem.variables())
    assert (problem.status, value) == ("infeasible", problem.solve(solver="CLARABEL"))


def test_an_infimum_that_is_not_attained_raises():
    problem = build(lambda w, b, xi: least(total(cp.logistic(-margin(w, b, APART)))))
    with pytest.raises(cl.NoMinimizerError):
        problem.solve(method="convexlin")


def test_an_uncertified_answer_says_so():
    problem, options = build(SOLVED["slack"]), {"solver": "first_order", "max_iter": 2}
    with pytest.raises(cl.NotCertifiedError):
        problem.solve(method="convexlin", **options)
    assert problem.status is None
    with pytest.warns(cl.NotCertifiedWarning):
        problem.solve(method="convexlin", strict=False, **options)
    assert problem.status == "optimal_inaccurate"


def fit(w, b):
    return sq(X @ w + b - T)


def svm(w, b, xi, *rules):
    return least(sq(w) + total(xi), margin(w, b) >= 1 - xi, *rules)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda w, b, xi: least(total(cp.exp(-margin(w, b))) + sq(w)),
        lambda w, b, xi: least(fit(w, b) - total(cp.log(w))),
        lambda w, b, xi: least(fit(w, b) + cp.norm_inf(w)),
        lambda w, b, xi: least(fit(w, b) + cp.norm(w)),
        lambda w, b, xi: least(fit(w, b) + cp.norm1(w) ** 2),
        lambda w, b, xi: least(fit(w, b) + 1e-9 * total(w)),
        lambda w, b, xi: least(fit(w, b) + cp.norm1(cp.diff(w))),
        lambda w, b, xi: least(fit(w, b) + cp.norm1(w - 1)),
        lambda w, b, xi: least(fit(w, b) + total(cp.pos(w))),
        lambda w, b, xi: least(fit(w, b) + cp.norm1(w[:2])),
        lambda w, b, xi: least(fit(w, b) + cp.norm1(w) + sq(w[:2])),
        lambda w, b, xi: least(fit(w, b) + cp.quad_form(w, X.T @ X)),
        lambda w, b, xi: least(fit(w, b), cp.norm1(w) <= 1),
        lambda w, b, xi: least(total(cp.pos(-margin(w, b))) + sq(w)),
        lambda w, b, xi: least(total(cp.pos(S - margin(w, b))) + sq(w)),
        lambda w, b, xi: least(total(cp.logistic(1 - margin(w, b)))),
        lambda w, b, xi: least(total(cp.logistic(X @ w)) - Y @ (X @ w)),
        lambda w, b, xi: least(total(cp.logistic(X @ w)) - Y01 @ X @ w),
        lambda w, b, xi: least(total(cp.logistic(X @ w + b)) - Y01 @ (X @ w)),
        lambda w, b, xi: least(total(cp.huber(cp.multiply(S, X @ w - T)))),
        lambda w, b, xi: svm(w, b, xi),
        lambda w, b, xi: svm(w, b, xi, xi >= 0, xi <= 2),
        lambda w, b, xi: svm(w, b, xi, xi >= 0, total(xi) <= 9),
        lambda w, b, xi: svm(w, b, xi, xi >= 0, b >= 1),
        lambda w, b, xi: least(sq(w) - total(xi), margin(w, b) >= 1 - xi, xi >= 0),
        lambda w, b, xi: least(total(w), w >= 0),
        lambda w, b, xi: least(fit(w, b) + total(w), w >= -1),
        lambda w, b, xi: least(fit(w, b) + total(w), w[1:] >= 0),
        lambda w, b, xi: least(fit(w, b) - total(w), w >= 0),
        lambda w, b, xi: least(sq(w), w >= 0),
    ],
)
def test_what_is_no_model_is_still_answered_as_clarabel_does(spelling):
    problem, reference = build(spelling), build(spelling)
    reference.solve(solver="CLARABEL")
    problem.solve(method="convexlin")
    assert problem.status == reference.status
    assert problem.value == pytest.approx(reference.value, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        (lambda w, b, xi: least(fit(w, b) - sq(w)), "DCP"),
        (lambda w, b, xi: cp.Problem(cp.Maximize(fit(w, b))), "DCP"),
        (lambda w, b, xi: least(total(cp.xexp(cp.abs(X @ w - T)))), "xexp"),
        (lambda w, b, xi: least(fit(w, b) + w @ w), "DCP"),
        (lambda w, b, xi: least(fit(w, b), cp.abs(w) >= 1), "constraint.*DCP"),
        (lambda w, b, xi: least(fit(w, b), cp.ExpCone(b, w[0], w[1])), "ExpCone"),
        (lambda w, b, xi: least(fit(cp.Variable(D, integer=True), b)), "integer"),
        (lambda w, b, xi: least(sq(X @ w - np.where(Y > 0, np.nan, T))), "NaN"),
        (lambda w, b, xi: least(sq(X @ w - 1j * T)), "complex"),
    ],
)
def test_anything_else_is_refused_by_name(spelling, message):
    problem = build(spelling)
    with pytest.raises(cl.InputError, match=message):
        problem.solve(method="convexlin")
    assert problem.status is None
    assert all(variable.value is None for variable in problem.variables())


def test_an_unknown_option_is_refused():
    with pytest.raises(cl.InputError, match=r"no option eps_abs=.*tol"):
        build(SOLVED["slack"]).solve(method="convexlin", eps_abs=1e-3)


def test_a_wrong_match_is_not_believed(monkeypatch):
    monkeypatch.setattr(design, "L2", lambda lam: cl.penalties.L2(2 * lam))
    problem = build(SOLVED["slack"])
    value = problem.solve(method="convexlin")
    assert not isinstance(problem.solver_stats.extra_stats, cl.Solution)
    assert value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-6)


def random_problem(seed, models_only):
    """Terms and constraints drawn at random, which need not make a model unless ``models_only``."""
    rng = np.random.default_rng(seed)

    def pick(*options, wild=()):
        options = options if models_only else (*options, *wild)
        return options[rng.integers(len(options))]

    def squared_pos(v):
        return cp.pos(v) ** 2

    w, b, xi = cp.Variable(D), cp.Variable(), cp.Variable(N)
    f = pick(1.0, -2.0) * (X @ w + pick(b, -3 * b, 0.0))
    residual, margin, scale = f - T, cp.multiply(Y, f), pick(1.0, 0.5, wild=[-0.5, S])
    atom, r = pick(
        *((atom, residual) for atom in (cp.square, cp.abs, cp.huber)),
        *((atom, 1 - margin) for atom in (cp.pos, squared_pos, cp.square)),
        (cp.logistic, -margin),
        wild=[(cp.pos, residual), (cp.logistic, residual), (cp.pos, margin), (cp.huber, margin)],
    )
    r = cp.multiply(scale, r)
    cost, tie = pick(
        (atom(r), []),
        (atom(xi), [xi == r]),
        (pick(xi, cp.square(xi)), [xi >= cp.multiply(scale, 1 - margin), xi >= 0]),
        (xi, [xi >= residual, xi >= -2 * residual]),
        wild=[(atom(r) - 0.3 * r, []), (atom(xi), [xi >= r]), (xi, [xi >= r, xi >= -2 * r - 1])],
    )
    penalty = pick(sq(w), sq(w) + cp.norm1(w), sq(cp.multiply([1, 2, 3], w)), wild=[sq(w) + b**2])
    rules = pick([], [w >= 0], [total(w) == 1], [cp.abs(w[0] - w[1]) <= 0.1], wild=[[b <= 0]])
    return least(total(cp.multiply(pick(1.0, S), cost)) + penalty, *tie, *rules)


def assert_as_clarabel(problem, seed):
    value = problem.value
    assert cl.check_kkt(problem).ok, seed
    assert value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-6, abs=1e-7), seed


@pytest.mark.parametrize("seed", range(60))
def test_random_models_are_all_solved(seed):
    problem = random_problem(seed, models_only=True)
    problem.solve(method="convexlin")
    assert isinstance(problem.solver_stats.extra_stats, cl.Solution)  # by the model's own routes
    assert_as_clarabel(problem, seed)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_are_all_solved(seed):
    problem = random_problem(seed, models_only=False)
    problem.solve(method="convexlin")
    value = problem.value
    assert value == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-6, abs=1e-7)
