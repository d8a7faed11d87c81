"""Small data sets whose answers are known in closed form."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin import textbook as tb

X = np.array([[0.0], [1], [3], [4]])
SEPARABLE, OVERLAPPING, NESTED = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1]])
XOR, XOR_LABELS = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([1, 1, -1, -1])
LOG2 = np.log(2)


def near(expected):
    return pytest.approx(expected, abs=2e-5)


def solve(problem):
    """The value, each variable by its name, and each multiplier by its constraint's label."""
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-11)
    found = {"value": problem.solve(solver="CLARABEL", **tight)}
    found |= {constraint.label: constraint.dual_value for constraint in problem.constraints}
    return found | {name: variable.value for name, variable in problem.var_dict.items()}


def separable_path(C):
    """w, the interval of b, alpha, the budget and the value."""
    if C <= 1 / 12:
        return 6 * C, (-1, 1 - 24 * C), [C] * 4, 4 - 36 * C, 4 * C - 18 * C**2
    if C <= 1 / 4:
        return 1 / 2, (-1, -1), [1 / 8 - C / 2, C, C, 1 / 8 - C / 2], 1, 1 / 8 + C
    if C <= 1 / 2:
        ends = max(-1 - 2 * C, 1 - 8 * C), min(-1, 1 - 6 * C)
        return 2 * C, ends, [0, C, C, 0], 2 - 4 * C, 2 * C - 2 * C**2
    return 1, (-2, -2), [0, 1 / 2, 1 / 2, 0], 0, 1 / 2


def overlapping_path(C):
    if C <= 1 / 4:
        return 2 * C, (-1, 1 - 8 * C), [C] * 4, 4 - 4 * C, 4 * C - 2 * C**2
    return 1 / 2, (-1, -1), [1 / 8 + C / 2, C, C, 1 / 8 + C / 2], 3, 1 / 8 + 3 * C


@pytest.mark.parametrize("C", [1 / 24, 1 / 6, 0.3, 3 / 8, 1, 10])
@pytest.mark.parametrize(
    ("y", "path"), [(SEPARABLE, separable_path), (OVERLAPPING, overlapping_path)]
)
def test_the_path_in_C(y, path, C):
    w, (low, high), alpha, budget, value = path(C)
    primal = solve(tb.soft_margin(X, y, C))
    assert (primal["w"][0], primal["value"], primal["xi"].sum()) == near((w, value, budget))
    assert primal["margin"] == near(alpha)
    assert low - 1e-6 <= primal["b"] <= high + 1e-6
    for dual in map(solve, (tb.soft_margin_dual(X, y, C), tb.kernel_dual(X @ X.T, y, C))):
        assert [*dual["alpha"], dual["value"]] == near([*alpha, value])
        assert low - 1e-6 <= dual["intercept"] <= high + 1e-6
    comparison = tb.compare_forms(X, y, C)
    assert comparison.ok
    assert [form.w[0] for form in comparison.forms] == near([w] * 9)
    assert (*comparison.intercepts, tb.budget_from_C(X, y, C)) == near((low, high, budget))
    assert path(tb.C_from_budget(X, y, budget))[0] == near(w)


def test_hard_margins():
    for form, value in (tb.hard_margin, 1 / 2), (tb.hard_margin_unhalved, 1), (tb.max_margin, 1):
        found = solve(form(X, SEPARABLE))
        assert (found["w"][0], found["b"], found["value"]) == near((1, -2, value))
    dual = solve(tb.hard_margin_dual(X, SEPARABLE))
    assert [*dual["alpha"], dual["intercept"]] == near([0, 1 / 2, 1 / 2, 0, -2])


@pytest.mark.parametrize(
    ("form", "parameter", "value"),
    [
        (tb.soft_margin, 3 / 8, 15 / 32),
        (tb.soft_margin_unhalved, 3 / 4, 15 / 16),
        (tb.hinge_ridge, 4 / 3, 5 / 4),
        (tb.mean_hinge_ridge, 1 / 3, 5 / 16),
        (tb.error_budget, 1 / 2, 9 / 32),
        (tb.max_margin_budget, 1 / 2, 4 / 3),
    ],
)
def test_one_solution_in_every_convention(form, parameter, value):
    found = solve(form(X, SEPARABLE, parameter))
    M = found.get("M", 1)
    assert (found["w"][0] / M, found["value"]) == near((3 / 4, value))
    assert -7 / 4 <= found["b"] / M <= -5 / 4
    listed = {f.name: f.value for f in tb.compare_forms(X, SEPARABLE, 3 / 8).forms}
    assert listed[form.__name__] == near(value)


def test_the_multiplier_of_the_budget_is_C():
    assert solve(tb.error_budget(X, SEPARABLE, 1 / 2))["budget"] == near(3 / 8)
    dual = solve(tb.error_budget_dual(X, SEPARABLE, 1 / 2))
    assert (dual["t"], dual["value"]) == near((3 / 8, 9 / 32))
    assert 1 / 12 <= tb.C_from_budget(X, SEPARABLE, 1) <= 1 / 4
    assert solve(tb.error_budget(X, SEPARABLE, 5))["w"] == near([0])


def test_slip_of_the_look_alike_dual():
    a, signed = cp.Variable(4, name="a"), SEPARABLE * X[:, 0]
    rules = [a >= 0, a <= 3 / 4, SEPARABLE @ a == 0]
    wrong = solve(cp.Problem(cp.Minimize(cp.square(signed @ a) - cp.sum(a)), rules))
    assert [*wrong["a"], signed @ wrong["a"], wrong["value"]] == near(
        [0, 0.25, 0.25, 0, 0.5, -0.25]
    )
    right = solve(tb.soft_margin_unhalved_dual(X, SEPARABLE, 3 / 4))
    assert (signed @ right["alpha"] / 2, right["value"]) == near((3 / 4, 15 / 16))


@pytest.mark.parametrize(("budget", "wrong", "right"), [(1 / 2, 1 / 2, 3 / 4), (5 / 2, 1, 1 / 4)])
def test_slip_of_taking_lambda_for_one_over_the_budget(budget, wrong, right):
    assert solve(tb.hinge_ridge(X, SEPARABLE, 1 / budget))["w"] == near([wrong])
    lam = tb.convert(C=tb.C_from_budget(X, SEPARABLE, budget)).lam
    assert lam == near({1 / 2: 4 / 3, 5 / 2: 12}[budget])
    assert solve(tb.hinge_ridge(X, SEPARABLE, lam))["w"] == near([right])


def test_slips_with_the_intercept():
    dual = tb.soft_margin_dual(X, SEPARABLE)
    found = solve(cp.Problem(dual.objective, dual.constraints[:2]))
    assert (X[:, 0] @ (SEPARABLE * found["alpha"]), found["value"]) == near((1 / 3, 43 / 18))
    primal = tb.soft_margin(X, SEPARABLE)
    found = solve(primal + cp.Problem(cp.Minimize(primal.var_dict["b"] ** 2 / 2)))
    assert (found["w"][0], found["b"], found["value"]) == near((2 / 3, -1, 25 / 18))

    primal = tb.hard_margin([[1, 1], [3, 1]], [-1, 1])
    found = solve(primal)
    assert [*found["w"], found["b"]] == near([1, 0, -2])
    found = solve(primal + cp.Problem(cp.Minimize(primal.var_dict["b"] ** 2 / 2)))
    assert [*found["w"], found["b"]] == near([1, -1, -1])


@pytest.mark.parametrize(("step", "value"), [(-1 / 20, 557 / 800), (1 / 20, 1277 / 800)])
def test_slip_in_the_sign_of_a_gradient_step(step, value):
    problem = tb.mean_squared_error(X, SEPARABLE)
    for variable in problem.variables():
        variable.value = np.zeros(variable.shape)
    assert problem.objective.value == 1
    for variable, slope in problem.objective.expr.grad.items():
        variable.value = np.reshape(step * slope, variable.shape)
    assert problem.objective.value == near(value)


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_data_on_which_every_C_gives_a_constant(C):
    outlier = solve(tb.soft_margin([*X, [-20]], [*SEPARABLE, 1], C))
    assert (outlier["w"][0], outlier["b"]) == near((0, 1))
    nested = solve(tb.soft_margin(X, NESTED, C))
    assert (nested["w"][0], nested["value"]) == near((0, 4 * C))
    comparison = tb.compare_forms(X, NESTED, C)
    assert comparison.ok
    assert comparison.intercepts == near((-1, 1))
    assert "budget forms do not apply" in str(comparison)


def test_smooth_models():
    C = 15 / 22 * LOG2
    value = LOG2**2 / 2 + 2 * C * np.log(15 / 8)
    for problem, expected in [
        (tb.mean_squared_error(X, SEPARABLE), (3 / 5, -6 / 5, 1 / 10)),
        (tb.least_squares(X, SEPARABLE), (3 / 5, -6 / 5, 4 / 10)),
        (tb.ridge(X, SEPARABLE, 2), (1 / 2, -1, 1)),
        (tb.logistic_regression(X, SEPARABLE, C), (LOG2, -2 * LOG2, value)),
    ]:
        found = solve(problem)
        assert (found["w"][0], found["b"], found["value"]) == near(expected)
    assert 1 / (1 + np.exp(-X @ found["w"] - found["b"])) == near([1 / 5, 1 / 3, 2 / 3, 4 / 5])
    dual = solve(tb.logistic_dual(X, SEPARABLE, C))
    assert dual["alpha"] == near(C / np.array([5, 3, 3, 5]))
    assert (dual["value"], dual["intercept"]) == near((value, -2 * LOG2))


def test_overlapping_classes():
    for y, least in (SEPARABLE, 0), (OVERLAPPING, 3), (NESTED, 4):
        assert tb.budget_range(X, y) == near((least, 4))
    assert solve(tb.hard_margin(X, OVERLAPPING))["value"] == np.inf
    assert solve(tb.hard_margin_dual(X, OVERLAPPING))["value"] == np.inf
    assert solve(tb.error_budget(X, OVERLAPPING, 2.9))["value"] == np.inf
    assert solve(tb.max_margin_budget(X, OVERLAPPING, 2.9))["value"] == near(0)
    w = np.log(np.roots([1, 0, -1, -2]).real.max())
    for problem in tb.logistic_loss(X, OVERLAPPING), tb.cross_entropy(X, OVERLAPPING > 0):
        found = solve(problem)
        assert (found["w"][0], found["b"]) == near((w, -2 * w))


def test_nested_classes_with_a_quadratic_kernel():
    problem, grid = tb.kernel_dual((1 + X @ X.T) ** 2, NESTED, C=np.inf), np.arange(-2, 6)
    found = solve(problem)
    score = (found["alpha"] * NESTED) @ (1 + X * grid) ** 2 + found["intercept"]
    assert [*score, found["value"]] == near([*(2 * grid**2 - 8 * grid + 3) / 3, 2])
    for s in 0, 0.4, 1:
        problem.var_dict["alpha"].value = np.array([11 / 6 - s, 2 - 2 * s, 2 * s, 1 / 6 + s])
        assert problem.objective.value == near(2)
        assert all(constraint.value() for constraint in problem.constraints)


def test_exclusive_or():
    gamma = tb.gamma_from_sigma(np.sqrt(2 / LOG2))
    gaussian = np.exp(-gamma * ((XOR[:, None] - XOR) ** 2).sum(axis=2))
    for K, C, alpha, reach, value in [
        (gaussian, np.inf, 4, 1e-6, 8),
        (gaussian, 1, 1, 3 / 4, 7 / 2),
        ((1 + XOR @ XOR.T) ** 2, np.inf, 1 / 8, 1e-6, 1 / 4),
    ]:
        found = solve(tb.kernel_dual(K, XOR_LABELS, C))
        assert [*found["alpha"], found["value"]] == near([alpha] * 4 + [value])
        assert abs(found["intercept"]) <= reach
    assert (found["alpha"] * XOR_LABELS) @ (1 + XOR @ [2, -3]) ** 2 == near(2 * -3)
