import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from duality.test_dualize_atoms import ATOMS, A, P, convex_total, variables

from convexlin import textbook
from convexlin._base.errors import InputError, NotConvexError
from convexlin.duality.kkt import check_kkt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 5))
TARGET = X @ [2, 0, 0, -1, 0] + 0.3 * rng.normal(size=30)
LABELS = np.sign(TARGET + rng.normal(size=30))


def solved(problem):
    problem.solve(solver="CLARABEL", ignore_dpp=True)
    return problem


def failed(report):
    return {condition.kind for condition in report.failures}


def assert_tells_right_from_wrong(problem, shift=0.05):
    report = check_kkt(problem)
    assert report.ok, report
    for variable in problem.variables():
        best = variable.value
        variable.save_value(best + shift * abs(best).max())
        assert abs(best).max() < 1e-7 or not check_kkt(problem).ok, variable
        variable.save_value(best)


# CVXPY solves a quadrature in place of the quantum entropies, so it misses their optimum.
@pytest.mark.parametrize("name", [name for name in ATOMS if "quantum" not in name])
def test_every_atom_as_an_active_constraint(name):
    x, M, S = variables()
    total = convex_total(ATOMS[name](x, M, S))
    centres = {x: np.array([1, 2, 1.5]), M: A, S: P}
    distance = sum(cp.sum_squares(v - centres.get(v, 1)) for v in total.variables())
    level = solved(cp.Problem(cp.Minimize(total + distance))).solution.opt_val - distance.value
    # The minimizer of the sum solves this problem too, with the multiplier 1.
    bound = total <= level
    problem = cp.Problem(cp.Minimize(distance), [bound])
    report = check_kkt(problem, multipliers={bound: 1.0})
    assert report.ok, report
    assert failed(check_kkt(problem, multipliers={bound: 1.5})) == {"stationarity"}


@pytest.mark.parametrize(
    "form",
    ["soft_margin", "hinge_ridge", "soft_margin_dual", "logistic_regression", "logistic_dual"],
)
def test_classifiers(form):
    assert_tells_right_from_wrong(solved(getattr(textbook, form)(X, LABELS, 0.5)))


@pytest.mark.parametrize("size", [1e-9, 1e-4, 1, 1e4, 1e9])
@pytest.mark.parametrize("height", [1e-9, 1, 1e9])
def test_kinks_and_bounds_at_any_scale(size, height):
    # Soft thresholding of (3, 0.5, -2, -4) by 1, with a floor at -2 that holds the last entry.
    x = cp.Variable(4)
    floor = x >= -2 * size
    fit = cp.sum_squares(x - size * np.array([3, 0.5, -2, -4])) / 2
    problem = cp.Problem(cp.Minimize(height * (fit + size * cp.norm1(x))), [floor])
    best, price = np.array([2, 1e-10, -1, -2]), np.array([0, 0, 0, 1.0])

    def verdict(point, multiplier):
        x.value = size * point
        return failed(check_kkt(problem, multipliers={floor: height * size * multiplier}))

    assert not verdict(best, price)
    assert verdict(best + np.array([0, 0.002, 0, 0]), price) == {"stationarity"}
    assert verdict(best + np.array([0.002, 0, 0, 0]), price) == {"stationarity"}
    assert verdict(best, 1.01 * price) == {"stationarity"}
    assert "stationarity" in verdict(0 * best, 0 * price)
    assert verdict(np.array([2, 0, -1, -3]), 0 * price) == {"primal feasibility"}
    assert verdict(np.array([2, 0, -1, -1.5]), 1.5 * price) == {"complementary slackness"}
    assert "dual feasibility" in verdict(best, price - [0.1, 0, 0, 0])


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_hard_margin_and_its_dual_in_any_units(size):
    features, y = size * np.array([[0.0], [1], [3], [4]]), np.array([-1, -1, 1, 1])
    alpha = np.array([0, 0.5, 0.5, 0]) / size**2
    primal = textbook.hard_margin(features, y)
    dual = textbook.hard_margin_dual(features, y)
    for stretch in (1, 1.01):  # A stretched answer is feasible and stationary, but leaves slack.
        primal.var_dict["w"].value, primal.var_dict["b"].value = [stretch / size], -2 * stretch
        report = check_kkt(primal, multipliers={primal.constraints[0]: stretch * alpha})
        assert failed(report) == ({"complementary slackness"} if stretch > 1 else set())
        dual.var_dict["alpha"].value = stretch * alpha
        prices = [stretch * np.array([2, 1, 1, 2]) - 1, -2 * stretch]
        report = check_kkt(dual, multipliers=dict(zip(dual.constraints, prices, strict=True)))
        assert failed(report) == ({"complementary slackness"} if stretch > 1 else set())


@pytest.mark.parametrize(("size", "C"), [(1, 1), (1e4, 1), (1, 1e8)])
def test_a_needlessly_narrow_margin_is_wrong_however_small_the_objective(size, C):
    data = size * np.array([[0.0], [1], [3], [4]]), [-1, -1, 1, 1]
    for stretch in (1, 1.5):
        alpha = stretch * np.array([0, 0.5, 0.5, 0]) / size**2
        slack, hinge = textbook.soft_margin(*data, C), textbook.hinge_ridge(*data, 0.5 / C)
        slack.var_dict["xi"].value = np.zeros(4)
        for problem, prices in (slack, [alpha, C - alpha]), (hinge, []):
            problem.var_dict["w"].value = [stretch / size]
            problem.var_dict["b"].value = -2 * stretch
            multipliers = dict(zip(problem.constraints, prices, strict=True))
            assert check_kkt(problem, multipliers=multipliers).ok == (stretch == 1)


def test_a_solver_that_says_optimal_is_not_believed():
    problem = solved(textbook.lasso(X, 1e-6 * TARGET, 1e-5))
    exact = solved(textbook.lasso(X, TARGET, 10))
    assert problem.status == "optimal"
    assert abs(1e6 * problem.var_dict["w"].value - exact.var_dict["w"].value).max() > 1e-3
    assert not check_kkt(problem).ok
    for name in "wb":
        problem.var_dict[name].value = 1e-6 * exact.var_dict[name].value
    assert check_kkt(problem).ok


def cone_problems():
    x, t, S = cp.Variable(3), cp.Variable(), cp.Variable((3, 3), symmetric=True)
    M, v = cp.Variable((2, 3)), cp.Variable(2)
    a, near = np.array([1.0, 2, 3]), cp.sum_squares(M - A)
    return {
        "soc": (t + cp.sum_squares(x), [cp.SOC(t, x - a)]),
        "soc rows": (cp.sum(v) + near, [cp.SOC(v, M, axis=1)]),
        "soc columns": (cp.sum(x) + near, [cp.SOC(x, M)]),
        "psd": (cp.trace(P @ S), [S >> 0, cp.trace(S) == 1]),
        "exp": (cp.sum(M[0]) - a @ x + near, [cp.ExpCone(x, np.ones(3), M[0])]),
        "power": (cp.sum_squares(x - [1, 1, 3]), [cp.PowCone3D(x[0], x[1], x[2], 0.3)]),
        "powers": (near - cp.sum(x), [cp.PowCone3D(M[0], M[1], x, [0.2, 0.5, 0.7])]),
        "power nd": (cp.sum_squares(x) - t, [cp.PowConeND(x, t, a / 6)]),
        "signs": (cp.sum_squares(x + a), [cp.NonNeg(x[0] - 1), cp.Zero(x[1] - 1), x[2] == 2]),
        "ball": (a @ x, [cp.norm(x) <= 2]),
        "ellipsoid": (a @ x, [cp.quad_form(x, P) <= 2]),
        "infinite": (cp.sum_squares(x - a), [x <= np.array([np.inf, 1, np.inf])]),
        "sparse": (cp.norm1(x) + cp.sum_squares(x), [sp.csr_array(A) @ x == [1, 2]]),
    }


@pytest.mark.parametrize("name", cone_problems())
def test_each_kind_of_constraint(name):
    objective, constraints = cone_problems()[name]
    problem = solved(cp.Problem(cp.Minimize(objective), constraints))
    assert_tells_right_from_wrong(problem)
    first = constraints[0]
    for factor in (1.2, -1):
        value = first.dual_value
        wrong = [factor * v for v in value] if isinstance(value, list) else factor * value
        assert not check_kkt(problem, multipliers={first: wrong}).ok
    for constraint in constraints:
        for dual in constraint.dual_variables:
            dual.value = None
    assert_tells_right_from_wrong(problem)


@pytest.mark.parametrize(
    "attribute",
    [
        {"nonneg": True},
        {"nonpos": True},
        {"bounds": [-0.5, 1]},
        {"bounds": [None, cp.Parameter(value=0.5)]},
        {"bounds": [np.where(np.eye(3), -np.inf, 0), None]},
        {"symmetric": True},
        {"PSD": True},
        {"NSD": True},
        {"diag": True},
        {"sparsity": ([0, 1], [1, 2])},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Reading from a sparse:RuntimeWarning")
def test_attributes_are_constraints(attribute):
    Z, goal = cp.Variable((3, 3), **attribute), np.array([[1, 2, -1], [0, -3, 4], [2, 1, 0.4]])
    problem = solved(cp.Problem(cp.Maximize(-cp.sum_squares(Z - goal))))
    assert check_kkt(problem).ok
    Z.save_value(Z.value * 0.9)
    assert "stationarity" in failed(check_kkt(problem))


@pytest.mark.parametrize("loss", [cp.sum_squares, cp.norm1, cp.norm2, cp.norm_inf])
@pytest.mark.parametrize("noise", [0, 1])
def test_fits_with_and_without_residual(loss, noise):
    w = cp.Variable(5)
    target = TARGET if noise else X @ [2, 0, 0, -1, 0]
    assert_tells_right_from_wrong(solved(cp.Problem(cp.Minimize(loss(X @ w - target)))))


def test_optimum_at_the_origin():
    x = cp.Variable(3)
    problem = solved(cp.Problem(cp.Minimize(cp.norm(x) + cp.sum(x) / 2), [x <= 1]))
    assert check_kkt(problem).ok
    x.value = np.full(3, -1e-3)
    assert not check_kkt(problem).ok


def test_huge_constants_and_multipliers_hide_nothing():
    x = cp.Variable(2)
    twins = [x[0] == 1, 2 * x[0] == 2]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - 3) + 1e12), twins)
    x.value = np.array([1, 3.0])
    assert check_kkt(problem, multipliers={twins[0]: 4 - 2e7, twins[1]: 1e7}).ok
    assert not check_kkt(problem, multipliers={twins[0]: -2e7, twins[1]: 1e7}).ok
    x.value = np.array([1, 3.01])
    assert not check_kkt(problem).ok


CONSTANTS = {
    "added": lambda r, k: cp.sum_squares(r) + k,
    "a parameter": lambda r, k: cp.norm1(r) - cp.Parameter(value=k),
    "scaled": lambda r, k: 2 * (cp.norm1(r) + k) / 3,
    "in each row": lambda r, k: cp.mean(cp.square(r) + k),
    "in a product": lambda r, k: np.array([1.0, 2]) @ (cp.abs(r) + k),
    "stacked": lambda r, k: cp.sum(cp.hstack([cp.sum_squares(r), k])),
    "in a maximum": lambda r, k: cp.max(cp.abs(r) + k + np.array([-3, 0])) + cp.norm1(r),
    "in rows' maxima": lambda r, k: cp.sum(cp.max(cp.vstack([r, -r]).T + k, axis=1)),
    "in a positive part": lambda r, k: cp.pos(cp.sum_squares(r) + k),
    "in a minimum": lambda r, k: -cp.minimum(-cp.norm1(r) - k, 1),
    "in a soft maximum": lambda r, k: cp.log_sum_exp(cp.hstack([r, -r]) + k),
    "a residual that no variable enters": lambda r, k: cp.sum_squares(cp.hstack([r, k])),
    "an outlier": lambda r, k: cp.norm1(cp.hstack([r, r, r[1] + k])),
    "two outliers": lambda r, k: cp.sum(cp.huber(cp.hstack([r, r, r[1] + k, r[1] - k]))),
}


@pytest.mark.parametrize("constant", [1e6, 1e18])
@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_hides_nothing_wherever_it_stands(name, constant):
    x = cp.Variable(2)
    objective, cap = CONSTANTS[name](x - 3, constant), x[0] <= 1
    problem = cp.Problem(cp.Minimize(objective), [cap])
    for point, right in [([1, 3], True), ([1, 3.2], False), ([0.9, 3], False)]:
        x.value = np.array(point, dtype=float)
        assert check_kkt(problem).ok == right, point


def test_a_constant_hides_no_slack_beside_a_multiplier():
    x = cp.Variable(value=0.5)
    problem = cp.Problem(cp.Maximize(-(cp.square(x - 3) + 1e12) / 2), [x <= 1])
    report = check_kkt(problem, multipliers={problem.constraints[0]: 2.5})
    assert failed(report) == {"complementary slackness"}


def test_domains():
    x = cp.Variable(2, name="x")
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(x)) - 60 * x[0]))
    x.value = np.array([-1e-11, np.exp(-1)])
    assert check_kkt(problem).ok
    x.value = np.array([-0.1, np.exp(-1)])
    assert "x ≥ 0 (domain)" in [c.subject for c in check_kkt(problem).failures]


def test_nothing_is_changed_and_labels_stay_text():
    problem = solved(textbook.soft_margin(X, LABELS))
    problem.constraints[0].set_label("<script>")
    before = [v.value.copy() for v in problem.variables()], problem.constraints[0].dual_value.copy()
    report = check_kkt(problem)
    np.testing.assert_equal(
        before, ([v.value for v in problem.variables()], problem.constraints[0].dual_value)
    )
    assert "<script>" in str(report)
    assert "<script>" not in report._repr_html_()
    assert len(report.conditions) == 7


def test_refusals():
    x = cp.Variable(name="x")
    problem = cp.Problem(cp.Minimize(x), [x >= 0])
    with pytest.raises(InputError, match="x has no finite value"):
        check_kkt(problem)
    x.value = 0
    with pytest.raises(InputError, match="shape"):
        check_kkt(problem, multipliers={problem.constraints[0]: [1, 2]})
    with pytest.raises(InputError, match="constraints of this problem"):
        check_kkt(problem, multipliers={x >= 0: 1})
    with pytest.raises(InputError, match="tol"):
        check_kkt(problem, tol=0)
    with pytest.raises(NotConvexError, match="DCP"):
        check_kkt(cp.Problem(cp.Maximize(x**2)))
    with pytest.raises(NotConvexError, match="discrete"):
        check_kkt(cp.Problem(cp.Minimize(cp.Variable(integer=True))))


def test_objective_that_is_a_matrix_of_one_entry():
    s = cp.Variable((1, 1))
    assert_tells_right_from_wrong(solved(cp.Problem(cp.Minimize(cp.square(s - 2)), [s <= 1])))


@pytest.mark.parametrize("offset", [1e4, 1.7e9])
@pytest.mark.parametrize("where", ["targets", "features"])
@pytest.mark.parametrize(
    "loss", [cp.sum_squares, cp.norm1, cp.norm2, cp.norm_inf, lambda r: cp.sum(cp.huber(r))]
)
def test_large_offset_hides_no_bad_fit(loss, where, offset):
    w, b = cp.Variable(5), cp.Variable()
    solved(cp.Problem(cp.Minimize(loss(X @ w + b - TARGET) + cp.norm1(w))))
    best, intercept = w.value, b.value
    column, rise = (offset * np.eye(5)[0], 0) if where == "features" else (np.zeros(5), offset)
    residuals = (X + column) @ w + b - (TARGET + rise)
    problem = cp.Problem(cp.Minimize(loss(residuals) + cp.norm1(w)))
    for slopes, shift, right in [(best, 0, True), (best, 1, False), (best + 0.3, 0, False)]:
        w.value, b.value = slopes, intercept + shift + rise - column @ slopes
        assert check_kkt(problem, tol=1e-4).ok == right, (slopes, shift)


def test_large_offset_hides_no_broken_constraint():
    start, wish = cp.Variable(2), 1.7e9 + np.array([0.0, 10])
    problem = cp.Problem(cp.Minimize(cp.sum_squares(start - wish)), [start[1] >= start[0] + 30])
    start.value = wish + np.array([-10, 10])
    assert check_kkt(problem).ok
    start.value = wish + np.array([-5, 5])
    assert not check_kkt(problem).ok
    start.value = wish
    assert failed(check_kkt(problem, multipliers={problem.constraints[0]: 0})) == {
        "primal feasibility"
    }


@pytest.mark.parametrize("loss", [cp.sum_squares, cp.norm1, cp.norm2])
def test_exact_fit_in_large_units_passes_with_rounding(loss):
    w, right = cp.Variable(5), 1e9 * np.array([2.0, 1, 3, -1, 1])
    problem = cp.Problem(cp.Minimize(loss(X @ w - X @ right)))
    w.value = right * (1 + 1e-15 * np.array([1, -1, 1, 1, -1]))
    assert check_kkt(problem).ok
    w.value = right + 1
    assert not check_kkt(problem).ok


def test_multipliers_of_attributes():
    x, z = cp.Variable(2, bounds=[0, 1], value=[0, 1]), cp.Variable(nonneg=True, value=0)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - [-1, 3]) + 5 * z))
    assert check_kkt(problem, multipliers={x: ([2, 0], [0, 4]), z: 5}).ok
    assert check_kkt(problem, multipliers={x <= 1: [0, 4]}).ok
    assert failed(check_kkt(problem, multipliers={z: 4})) == {"stationarity"}
    wrong = check_kkt(problem, multipliers={x: ([3, 0], [1, 4])})
    assert failed(wrong) == {"complementary slackness"}
    with pytest.raises(InputError, match="tuple with a multiplier for each"):
        check_kkt(problem, multipliers={x: [2, 0]})
    with pytest.raises(InputError, match="constraints of this problem"):
        check_kkt(problem, multipliers={x <= 2: [0, 4]})
