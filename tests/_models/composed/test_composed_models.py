"""Offsets, stated constraints and uneven penalties, against problems that are written by hand."""

from fractions import Fraction

import array_api_strict as strict
import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import xlogy
from sklearn import linear_model

import convexlin as cl
from convexlin import losses
from convexlin._models.general.solving import General
from convexlin._models.model import declaration_of
from convexlin.constraints import Bounds, NonNegative
from convexlin.penalties import L1, L2, ElasticNet, Fused, Group

RNG = np.random.default_rng(0)
N, D = 50, 6
X = RNG.normal(size=(N, D))
TRUTH = X @ [1, 1, 0, 0, -1, 0.5]
Y = TRUTH + RNG.normal(size=N)
COUNTS = RNG.poisson(np.exp(TRUTH / 2))
OFFSET = 0.3 * RNG.normal(size=N)
WEIGHTS = RNG.integers(0, 3, N).astype(float)
LAM = np.array([0, 0, 19, 19, 3, 3.0])
PAIRS = [[0, 1], [2, 3], [4, 5]]

LOSSES = {
    losses.Squared(): (Y, lambda z, y: cp.square(z - y)),
    losses.Huber(0.5): (Y, lambda z, y: cp.huber(z - y, 0.5)),
    losses.Quantile(0.3): (Y, lambda z, y: 0.3 * cp.pos(y - z) + 0.7 * cp.pos(z - y)),
    losses.EpsilonInsensitive(0.2): (Y, lambda z, y: cp.pos(cp.abs(z - y) - 0.2)),
    losses.Poisson(): (COUNTS, lambda z, y: cp.exp(z) - cp.multiply(y, z) - y + xlogy(y, y)),
    losses.Logistic(): (np.sign(Y), lambda z, y: cp.logistic(-cp.multiply(y, z))),
    losses.Hinge(): (np.sign(Y), lambda z, y: cp.pos(1 - cp.multiply(y, z))),
    losses.SquaredHinge(): (np.sign(Y), lambda z, y: cp.pos(1 - cp.multiply(y, z)) ** 2),
}
PENALTIES = [
    (L1(LAM), lambda w: LAM @ cp.abs(w)),
    (ElasticNet(LAM, LAM[::-1]), lambda w: LAM @ cp.abs(w) + LAM[::-1] @ cp.square(w)),
    (Group(8, PAIRS[1:]), lambda w: 8 * (cp.norm(w[2:4]) + cp.norm(w[4:]))),
    (
        Group([1, 2, 3, 4, 5], [[j, j + 1] for j in range(5)]) + L2(0.1),
        lambda w: sum((j + 1) * cp.norm(w[j : j + 2]) for j in range(5)) + cp.sum_squares(w) / 10,
    ),
    (Fused(4) + L1(2), lambda w: 4 * cp.tv(w) + 2 * cp.norm1(w)),
]
RULES = [
    lambda w, b: [],
    lambda w, b: [cp.sum(w) + b == 1, w[0] <= w[1] / 2],
    lambda w, b: [cp.norm(w[1:]) <= 0.5, b >= 0.2],
]


def by_hand(loss, y, penalty, rules=RULES[0], offset=0.0, weights=1.0, intercept=True):
    w, b = cp.Variable(D), cp.Variable() if intercept else cp.Constant(0.0)
    fit = cp.sum(cp.multiply(weights, loss(X @ w + b + offset, y)))
    value = cp.Problem(cp.Minimize(fit + penalty(w)), rules(w, b)).solve("CLARABEL")
    return value, w.value, b.value


def holds(certificate, optimum):
    return certificate.lower <= optimum * (1 + 1e-7) and optimum * (1 - 1e-7) <= certificate.upper


@pytest.mark.parametrize("case", range(24))
def test_every_loss_with_every_kind_of_part(case):
    loss, (y, written) = list(LOSSES.items())[case % 8]
    (penalty, g), rules = PENALTIES[case % 5], RULES[case % 3]
    offset, weights = OFFSET * (case % 7 < 4), WEIGHTS if case // 8 == 1 else np.ones(N)
    intercept = case % 6 != 1
    optimum, w, b = by_hand(written, y, g, rules, offset, 2 * weights, intercept)
    options = {"offset": offset, "sample_weight": weights, "intercept": intercept}
    model = cl.Model(X, y, loss, penalty, 2, constraints=rules, **options)

    solution = model.solve()
    assert holds(solution.certificate, optimum)
    assert solution.kkt().ok
    assert model.primal().solve("CLARABEL") == pytest.approx(optimum, rel=1e-6)
    dual = model.dual()
    assert dual.solve("CLARABEL") == pytest.approx(optimum, rel=1e-6)
    if loss.smooth:
        assert solution.alpha == pytest.approx(dual.var_dict["alpha"].value, abs=5e-3)
    assert not solution.alpha[weights == 0].any()
    for wrong in [{"w": w + 0.1, "b": b}, {"alpha": solution.alpha * RNG.uniform(0.2, 1, N)}]:
        found = model.certify(**wrong)
        assert holds(found, optimum)
        assert not found.certified


@pytest.mark.parametrize("solver", ["first_order", "interior_point", "clarabel", "osqp"])
def test_each_solver(solver):
    model = cl.Model(X, Y, losses.Squared(), Fused(4) + L1(2), offset=OFFSET, constraints=RULES[1])
    optimum = by_hand(LOSSES[losses.Squared()][1], Y, PENALTIES[4][1], RULES[1], OFFSET)[0]
    for form in ("primal", "dual") if solver in ("clarabel", "osqp") else ["auto"]:
        solution = model.solve(solver, form=form)
        assert solution.solver == solver
        assert holds(solution.certificate, optimum)


def test_verify_lists_what_cannot_apply():
    model = cl.Model(X, Y > 0, losses.Hinge(), Group(3, PAIRS), offset=OFFSET)
    report = model.verify()
    assert report.ok
    assert report.label_differences == 0
    assert {r.status for r in report.routes if r.solver == "osqp"} == {"not applicable"}
    for solver in ("osqp", "coordinate"):
        with pytest.raises(cl.InputError) as caught:
            model.solve(solver)
        assert caught.value.argument == "solver"


@pytest.mark.parametrize("solver", ["auto", "first_order", "clarabel"])
def test_orthonormal_columns_give_thresholding_with_exact_zeros_and_ties(solver):
    v = np.array([3.0, -4.0, 0.3, 0.4, 2.0, 2.2])

    def fit(penalty):
        model = cl.Model(np.eye(6), v, losses.Squared(), penalty, 0.5, intercept=False)
        return model.solve(solver, tol=1e-8).w

    lasso, group = fit(L1([0, 1, 1, 0.1, 3, 1])), fit(Group(1, PAIRS[:2]))
    fused = fit(Fused(0.5, features=[4, 5]) + Fused(1, features=[0, 1]))
    assert lasso == pytest.approx([3, -3, 0, 0.3, 0, 1.2], abs=1e-4)
    assert group == pytest.approx([2.4, -3.2, 0, 0, 2, 2.2], abs=1e-4)
    assert fused == pytest.approx([2, -3, 0.3, 0.4, 2.1, 2.1], abs=1e-4)
    assert lasso[2] == lasso[4] == group[2] == group[3] == fused[4] - fused[5] == 0


def test_ridge_with_a_value_for_each_feature_and_an_offset_has_a_closed_form():
    A = np.column_stack([X, np.ones(N)])
    right = np.linalg.solve(A.T @ A + np.diag([*LAM, 0]), A.T @ (Y - OFFSET))
    solution = cl.ridge(X, Y, LAM, offset=OFFSET).solve()
    assert [*solution.w, solution.b] == pytest.approx(right, abs=1e-7)
    assert solution.alpha == pytest.approx(2 * (Y - solution.predict(X, offset=OFFSET)), abs=1e-6)
    assert solution.dual_coef is None
    plain = cl.ridge(X, Y, 2, offset=OFFSET).solve()
    assert X.T @ plain.dual_coef == pytest.approx(plain.w)


def test_the_adaptive_lasso_is_scikit_learns_on_scaled_columns():
    right = linear_model.Lasso(1 / (2 * N), tol=1e-13).fit(X / (LAM + 1), Y).coef_ / (LAM + 1)
    w = cl.lasso(X, Y, LAM + 1).solve().w
    assert w == pytest.approx(right, abs=1e-6)
    assert (w == 0).tolist() == (right == 0).tolist()


@pytest.mark.parametrize("solver", ["auto", "first_order", "coordinate"])
def test_positive_values_and_a_shift_of_y_take_the_tuned_routes(solver, monkeypatch):
    monkeypatch.setattr(General, "run", None)
    sizes, options = (LAM + 1) / 4, {"sample_weight": WEIGHTS}
    lasso = cl.lasso(X, Y, 4 * sizes, offset=OFFSET, **options)
    svm = cl.soft_margin_svm(sp.csr_array(X), Y > 0, lam=sizes, **options)
    for model, g, offset in [
        (lasso, lambda w: 4 * sizes @ cp.abs(w), OFFSET),
        (svm, lambda w: sizes @ cp.square(w), 0),
    ]:
        y, written = LOSSES[model.loss]
        solution = model.path(C=[0.5, 1], solver=solver)[1]
        assert holds(solution.certificate, by_hand(written, y, g, RULES[0], offset, WEIGHTS)[0])
        assert solution.kkt().ok


def test_many_groups_of_several_sizes_are_each_thresholded():
    groups, v = np.split(np.arange(78), np.cumsum(range(1, 12))), np.cos(np.arange(78.0))
    lam = np.linspace(3, 1, 12)
    right = [v[g] * max(1 - t / np.linalg.norm(v[g]), 0) for g, t in zip(groups, lam, strict=True)]
    model = cl.Model(np.eye(78), v, losses.Squared(), Group(lam, groups), 0.5, intercept=False)
    w = model.solve().w
    assert w == pytest.approx(np.concatenate(right), abs=1e-5)
    assert (w == 0).tolist() == (np.concatenate(right) == 0).tolist()


def test_an_exposure_as_offset_is_scikit_learns_weighted_rate():
    exposure = np.exp(OFFSET)
    peer = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    peer.fit(X, COUNTS / exposure, sample_weight=exposure)
    solution = cl.Model(X, COUNTS, losses.Poisson(), offset=OFFSET).solve()
    assert solution.predict(X) == pytest.approx(peer.predict(X), rel=1e-5)
    assert solution.predict(X, offset=OFFSET) == pytest.approx(exposure * peer.predict(X), rel=1e-5)


def test_a_classifiers_predictions_take_the_offset():
    solution = cl.logistic_regression(X, np.where(Y > 0, "yes", "no"), offset=OFFSET).solve()
    z = X @ solution.w + solution.b + 9 * OFFSET
    assert solution.decision_function(X, offset=9 * OFFSET) == pytest.approx(z)
    assert solution.predict_proba(X, offset=9 * OFFSET)[:, 1] == pytest.approx(1 / (1 + np.exp(-z)))
    assert solution.predict(X, offset=9 * OFFSET).tolist() == np.where(z > 0, "yes", "no").tolist()
    assert set(solution.predict(X, offset=99)) == {"yes"}


def test_a_hard_margin_with_an_offset():
    model = cl.hard_margin_svm([[0], [1], [3], [4]], [0, 0, 1, 1], offset=[0, -0.5, 0.5, 0])
    solution = model.solve()
    assert [*solution.w, solution.b] == pytest.approx([0.5, -1], abs=1e-5)
    assert model.dual().solve("CLARABEL") == pytest.approx(0.125, abs=1e-6)


def test_the_rows_roles_are_those_of_the_tuned_routes():
    plain, shifted = (cl.soft_margin_svm(X, Y > 0, offset=o).solve() for o in (None, 3.0))
    assert shifted.b == pytest.approx(plain.b - 3, abs=1e-6)
    assert shifted.support.tolist() == plain.support.tolist()
    assert shifted.kkt().roles.tolist() == plain.kkt().roles.tolist()


def test_features_go_by_name():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    named = L1({"b": 0, "a": 0}, default=5) + L2(pd.Series(LAM, list("abcdef"))[::-1])
    named += Group({"p": 1, "q": 7}, {"q": ["f", "e"], "p": ["a", "f"]}) + Fused(3, ["d", "a"])
    placed = ElasticNet(5.0 * (LAM > 0), LAM) + Group([7, 1], [[4, 5], [0, -1]]) + Fused(3, [0, 3])
    first, second = (cl.Model(frame, Y, losses.Squared(), p).solve() for p in (named, placed))
    assert first.w == pytest.approx(second.w, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": L1([2.0] * D)},
        {"penalty": L1(1) + L2(2) + L1(3)},
        {"offset": np.zeros(N)},
        {"constraints": lambda w, b: []},
    ],
)
def test_what_changes_nothing_stays_on_the_tuned_routes(options):
    assert not declaration_of(cl.Model(X, Y, losses.Squared(), **options)).composed


def test_sparse_data_and_devices_give_the_same_optimum():
    options = {"offset": OFFSET, "sample_weight": WEIGHTS, "constraints": NonNegative([4])}
    parts = np.sign(Y), losses.Logistic(), Group(2, PAIRS)
    right, device = cl.Model(X, *parts, **options).solve(), strict.Device("device1")
    for data, where in [
        (sp.csr_array(X), None),
        (X, device),
        (strict.asarray(X, device=device), None),
    ]:
        model = cl.Model(data, *parts, **options)
        found = model.solve("first_order", device=where)
        assert holds(found.certificate, right.objective)
        assert found.alpha == pytest.approx(right.alpha, abs=1e-2)
        assert model.certify(right.w).certified
    assert model.verify().ok


def test_certify_finds_the_best_intercept_within_the_constraints():
    w = np.full(D, 0.1)
    best = np.mean(Y - OFFSET - X @ w)
    for rules, b in [((), best), (lambda w, b: b >= best + 1 + w[0], best + 1.1)]:
        value = np.sum((X @ w + b + OFFSET - Y) ** 2) + LAM @ w
        model = cl.lasso(X, Y, LAM, offset=OFFSET, constraints=rules)
        assert model.certify(w).upper == pytest.approx(value, rel=1e-7)
    assert model.certify(w, best).upper == np.inf
    solution = model.solve()
    assert model.certify(solution.w, solution.b, alpha=solution.alpha).certified


def test_paths():
    squares, values = LOSSES[losses.Squared()][1], [3.0, 300.0, 0.0, 30.0]
    model = cl.Model(X, Y, losses.Squared(), Group(1, PAIRS), offset=OFFSET)
    for lam, solution in zip(values, model.path(lam=values), strict=True):
        g = lambda w, lam=lam: lam * sum(cp.norm(w[pair]) for pair in PAIRS)  # noqa: E731
        assert holds(solution.certificate, by_hand(squares, Y, g, offset=OFFSET)[0])
    model = cl.lasso(X, Y, LAM, constraints=RULES[1], sample_weight=WEIGHTS)
    for C, solution in zip([1, 0.1], model.path(C=[1, 0.1]), strict=True):
        optimum = by_hand(squares, Y, PENALTIES[0][1], RULES[1], weights=C * WEIGHTS)[0]
        assert holds(solution.certificate, optimum)
    with pytest.raises(cl.InputError, match="no single lam"):
        model.path(lam=[1, 2])


def test_a_limit_gives_an_honest_gap():
    model = cl.Model(X, np.sign(Y), losses.Hinge(), PENALTIES[2][0])
    with pytest.raises(cl.NotCertifiedError, match="max_iter") as caught:
        model.solve(max_iter=2)
    optimum = by_hand(LOSSES[losses.Hinge()][1], np.sign(Y), PENALTIES[2][1])[0]
    assert holds(caught.value.solution.certificate, optimum)
    assert not caught.value.solution.kkt().ok


def test_no_solution_is_proved():
    separated = X[:, 0] + X[:, 1] > 0
    with pytest.raises(cl.NoMinimizerError) as caught:
        cl.Model(X, separated, losses.Logistic(), L1(LAM), offset=OFFSET).solve()
    scores = X @ caught.value.direction + caught.value.intercept
    assert ((scores > 0) == separated).all()
    assert LAM @ abs(caught.value.direction) == 0
    with pytest.raises(cl.NotSeparableError) as overlap:
        cl.Model(X, COUNTS % 2, losses.HardMargin(), Group(1, PAIRS)).solve()
    assert overlap.value.weights @ (X * (COUNTS % 2 - 0.5)[:, None]) == pytest.approx(0 * LAM)


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"penalty": L1([1, 2])}, "lam"),
        ({"penalty": ElasticNet(1, [1, 2])}, "l2"),
        ({"penalty": L1({0: 1})}, "lam"),
        ({"penalty": L1({"age": 1}, default=0)}, "penalty"),
        ({"penalty": Group(1, [[0, 6]])}, "penalty"),
        ({"penalty": Group(1, [[5, -1]])}, "penalty"),
        ({"penalty": Fused([1, 2])}, "lam"),
        ({"penalty": L2(LAM), "kernel": cl.kernels.Gaussian(1)}, "penalty"),
        ({"penalty": L2(1), "kernel": cl.kernels.Gaussian(1), "offset": OFFSET}, "offset"),
        (
            {"penalty": L2(1), "kernel": cl.kernels.Gaussian(1), "constraints": RULES[1]},
            "constraints",
        ),
        ({"offset": OFFSET[1:]}, "offset"),
        ({"offset": np.where(Y > 0, np.nan, 0)}, "offset"),
        ({"offset": "exposure"}, "offset"),
    ],
)
def test_bad_declarations_are_named(options, argument):
    with pytest.raises(cl.InputError) as caught:
        cl.Model(X, Y, losses.Squared(), **options)
    assert caught.value.argument == argument


def test_what_needs_a_plain_model_refuses_these():
    for attempt in [
        lambda: cl.budget_svm(X, Y > 0, 30, constraints=RULES[2]),
        lambda: cl.methods.gradient_descent(cl.ridge(X, Y, offset=OFFSET), step=0.001),
        lambda: cl.ridge(X, Y, constraints=Bounds(0)).solve().predict(X, offset=[1, 2]),
    ]:
        with pytest.raises(cl.InputError):
            attempt()


def test_a_series_with_numbers_for_an_index_is_never_read_in_another_order():
    pd = pytest.importorskip("pandas")
    y = np.array([4.0, 5.0, 6.0])

    def fit(columns, lam):
        frame = pd.DataFrame(np.eye(3), columns=columns)
        return cl.lasso(frame, y, lam=pd.Series(lam), intercept=False).solve().w

    shrunk = pytest.approx(y - [1, 2, 3], abs=1e-6)
    assert fit([0, 1, 2], {2: 6, 0: 2, 1: 4}) == shrunk
    assert fit([2020, 1, 0], {0: 6, 2020: 2, 1: 4}) == shrunk
    assert fit(list("abc"), [2, 4, 6]) == shrunk
    with pytest.raises(cl.InputError) as caught:
        fit(list("abc"), {2: 6, 0: 2, 1: 4})
    assert caught.value.argument == "lam"
    groups = cl.penalties.Group(pd.Series({7: 1.0, 3: 2.0}), {3: [0], 7: [1, 2]})
    assert groups.lam.tolist() == [2, 1]


@pytest.mark.parametrize("offset", [0.1, 0.2, 0.3, 0.7])
def test_the_rounding_of_offset_less_target_is_counted(offset):
    # Near 0 the loss is max(0, offset - w), so the optimum has w = offset.
    loss, penalty = cl.losses.EpsilonInsensitive(1e9), cl.penalties.L2(1.0)
    model = cl.Model([[1.0]], [1e9], loss, penalty, 10, intercept=False, offset=-offset)
    bounds = model.certify([offset])
    assert bounds.lower <= offset**2 <= bounds.upper
    assert bounds.gap < 1e-3


@pytest.mark.parametrize("epsilon", [0.1, 0.2, 0.3, 0.7])
def test_the_rounding_of_target_less_epsilon_is_counted(epsilon):
    loss, penalty = cl.losses.EpsilonInsensitive(epsilon), cl.penalties.Group(0.5, [[0]])
    model = cl.Model([[1.0]], [2.0**30], loss, penalty, intercept=False)
    bounds = model.solve().certificate
    assert bounds.lower <= (2**30 - Fraction(epsilon)) / 2 <= bounds.upper
