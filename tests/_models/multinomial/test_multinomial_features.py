"""Constraints, composed penalties, paths, files and pages of the multinomial model."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import convexlin as cl
from convexlin.penalties import L1, L2, Fused, Group

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)) + 1
Y = (X @ RNG.normal(size=(4, 3)) + RNG.gumbel(size=(60, 3))).argmax(axis=1)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def by_hand(penalty, constraints=lambda W, b: [], data=X):
    W, b = cp.Variable((4, 3)), cp.Variable(3)
    Z = data @ W + np.ones((60, 1)) @ b[None]
    loss = cp.sum(cp.log_sum_exp(Z, axis=1)) - cp.sum(cp.multiply(np.eye(3)[Y], Z))
    problem = cp.Problem(cp.Minimize(loss + penalty(W)), constraints(W, b))
    problem.solve("CLARABEL")
    return problem


def ridge(W):
    return cp.sum_squares(W) / 2


CONSTRAINTS = {
    "signs": lambda W, b: [W >= 0],
    "reference class": lambda W, b: [W[:, 0] == 0, b[0] == 0],
    "ordered intercepts": lambda W, b: [cp.diff(b) >= 1],
    "ball": lambda W, b: [cp.norm(W, "fro") <= 0.5, cp.sum(W[0]) == 0.2],
    "rank": lambda W, b: [cp.normNuc(W) <= 1],
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_a_constrained_fit_has_the_optimum_of_the_hand_written_problem(name):
    expected = by_hand(ridge, CONSTRAINTS[name])
    solution = cl.Multinomial(X, Y, constraints=CONSTRAINTS[name]).solve("first_order")
    assert solution.objective == pytest.approx(expected.value, rel=2e-6)
    assert solution.certificate.lower <= expected.value * (1 + 1e-8)
    assert solution.objective > 1.0001 * by_hand(ridge).value
    assert solution.constraints[0].binds


def test_every_route_and_the_dual_agree_under_constraints():
    model = cl.Multinomial(X, Y, L1(1.0), constraints=CONSTRAINTS["ordered intercepts"])
    expected = by_hand(lambda W: cp.sum(cp.abs(W)), CONSTRAINTS["ordered intercepts"])
    report = pickle.loads(pickle.dumps(model)).verify()
    assert [route.status for route in report.routes] == 3 * ["certified"]
    assert model.dual().solve("CLARABEL") == pytest.approx(expected.value, rel=1e-6)
    prices = report.solution.constraints[0].shadow_price
    assert_allclose(prices, expected.constraints[0].dual_value, rtol=1e-2, atol=1e-3)


def test_a_constraint_holds_the_intercept_of_the_columns_as_given():
    far, rule = X + 1024 * np.eye(4)[0], lambda W, b: [b[0] - b[1] == 3]
    solution = cl.Multinomial(far, Y, constraints=rule).solve()
    assert solution.b[0] - solution.b[1] == pytest.approx(3, abs=1e-5)
    assert solution.objective == pytest.approx(by_hand(ridge, rule, far).value, rel=1e-5)


def test_a_point_that_breaks_a_constraint_is_not_certified():
    free = cl.Multinomial(X, Y).solve()
    found = cl.Multinomial(X, Y, constraints=CONSTRAINTS["signs"]).certify(free.w, free.b)
    assert found.upper == np.inf
    assert "breaks" in found.reason


def test_conflicting_constraints_are_proved_infeasible():
    with pytest.raises(cl.InfeasibleError):
        cl.Multinomial(X, Y, constraints=lambda W, b: [W >= 1, cp.sum(W) <= 2]).solve()


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (cl.constraints.NonNegative(), "not a function of W and b"),
        (lambda W, b: [W[7] >= 0], r"W of shape \(4, 3\)"),
        (lambda W, b: [True], "not a CVXPY constraint"),
        (lambda W, b: [cp.square(W) >= 1], "convex"),
    ],
)
def test_bad_constraints_are_refused(constraints, message):
    with pytest.raises(cl.InputError, match=message):
        cl.Multinomial(X, Y, constraints=constraints)


@pytest.mark.parametrize(
    ("penalty", "spelled"),
    [
        (L1({"a": 0}, default=2), lambda W: 2 * cp.sum(cp.abs(W[1:]))),
        (L2([0, 1, 2, 3]), lambda W: np.arange(4) @ cp.sum(cp.square(W), axis=1)),
        (
            Group(6, [["a", "b"], ["c"], ["d"]]),
            lambda W: 6 * (cp.norm(W[:2], "fro") + cp.norm(W[2]) + cp.norm(W[3])),
        ),
        (Fused(2) + L2(0.5), lambda W: 2 * cp.sum(cp.abs(W[1:] - W[:-1])) + ridge(W)),
    ],
)
def test_a_penalty_on_features_holds_for_every_class(penalty, spelled):
    model, expected = cl.Multinomial(FRAME, Y, penalty), by_hand(spelled).value
    assert model.solve("first_order").objective == pytest.approx(expected, rel=1e-6)
    assert model.solve().objective == pytest.approx(expected, rel=1e-6)
    assert model.dual().solve("CLARABEL") == pytest.approx(expected, rel=1e-6)


def test_a_group_leaves_the_model_exactly():
    noise = np.column_stack([X, np.random.default_rng(1).normal(size=60) / 100])
    W = cl.Multinomial(noise, Y, Group(2, [[0, 1, 2, 3], [4]])).solve().w
    assert W[:4].all()
    assert not W[4].any()


def test_a_stall_is_explained():
    with pytest.raises(cl.NotCertifiedError, match=r"raise tol|Rescale"):
        cl.Multinomial(X, Y).solve("first_order", tol=1e-15)


def test_a_penalty_of_the_users_own_is_solved_by_its_prox():
    own = type("Own", (L1,), {})(2.0)
    expected = by_hand(lambda W: 2 * cp.sum(cp.abs(W))).value
    assert cl.Multinomial(X, Y, own).solve().objective == pytest.approx(expected, rel=1e-6)


def test_an_unpenalized_feature_that_separates_leaves_no_minimizer():
    data = np.column_stack([X, Y == 2])
    with pytest.raises(cl.NoMinimizerError) as caught:
        cl.Multinomial(data, Y, L2([1, 1, 1, 1, 0])).solve()
    assert not caught.value.direction[:4].any()
    assert caught.value.direction[4].argmax() == 2


def test_a_path_has_the_separate_solutions_in_the_order_given():
    path = cl.Multinomial(X, Y, L1(1.0), C=2).path(lam=[3, 1000, 0.5])
    assert path.w.shape == (3, 4, 3)
    assert not path.w[1].any()
    for lam, objective in zip(path.values, path.objective, strict=True):
        expected = 2 * by_hand(lambda W, lam=lam: lam / 2 * cp.sum(cp.abs(W))).value
        assert objective == pytest.approx(expected, rel=1e-6)
    (solution,) = cl.Multinomial(X, Y, C=2).path(C=[5])
    assert solution.objective == pytest.approx(5 * by_hand(lambda W: ridge(W) / 5).value, rel=1e-6)
    with pytest.raises(cl.InputError, match="Add a penalty"):
        cl.Multinomial(X, Y, None).path(C=[1])


@pytest.mark.parametrize("labels", [np.array([3, 1, 2]), np.array(["x", "y", "z"], dtype=object)])
def test_a_saved_solution_predicts_the_same(labels, tmp_path):
    solution = cl.Multinomial(FRAME, labels[Y], constraints=CONSTRAINTS["signs"]).solve()
    solution.metadata["note"] = 1
    solution.save(tmp_path / "softmax.model")
    loaded = cl.load(tmp_path / "softmax.model")
    assert_array_equal(loaded.predict_proba(FRAME[list("dcba")]), solution.predict_proba(FRAME))
    assert_array_equal(loaded.predict(FRAME), solution.predict(FRAME))
    assert_array_equal(loaded.constraints[0].shadow_price, solution.constraints[0].shadow_price)
    assert (loaded.certificate, loaded.metadata) == (solution.certificate, {"note": 1})


def test_a_report_shows_each_class_and_keeps_labels_as_text(tmp_path):
    pytest.importorskip("ziamath")
    labels, page = np.array(["<b>", "mid", "top"])[Y], tmp_path / "softmax.html"
    assert cl.Multinomial(FRAME, labels, constraints=CONSTRAINTS["signs"]).report(page).ok
    text = page.read_text()
    assert "&lt;b&gt;" in text
    assert "<b>" not in text
    assert "shadow price" in text
    with pytest.raises(cl.NoMinimizerError):
        cl.Multinomial(np.eye(3), [0, 1, 2], None).report(page)
    assert "The evidence" in page.read_text()


@pytest.mark.parametrize("shift", [0, 1000])
def test_auxiliary_variables_in_constraints(shift):
    def rules(W, b):
        T = cp.Variable(W.shape)
        return [W <= T, -T <= W, cp.sum(T) <= 1]

    optimum = by_hand(ridge, lambda W, b: [cp.sum(cp.abs(W)) <= 1]).value
    model = pickle.loads(pickle.dumps(cl.Multinomial(X + shift, Y, constraints=rules)))
    solution = model.solve()
    assert solution.objective == pytest.approx(optimum, rel=1e-6)
    assert model.solve("clarabel", form="dual").objective == pytest.approx(optimum, rel=1e-6)
    assert model.certify(solution.w, solution.b).certified
    assert model.certify(1.01 * solution.w, solution.b).upper == np.inf


def test_a_notebook_shows_both_problems():
    primal, dual = cl.Multinomial(X, Y)._repr_latex_().split("Dual")
    assert r"W \in \mathbb{R}^{4 \times 3}" in primal
    assert r"P \in \mathbb{R}" in dual


def test_a_stall_does_not_blame_the_conjugate_of_a_built_in_penalty():
    with pytest.raises(cl.NotCertifiedError) as caught:
        cl.Multinomial(X[:15], Y[:15], L2([1, 2, 3, 4])).solve("clarabel", tol=1e-15)
    assert "check_loss" not in str(caught.value)


def test_a_path_has_no_multipliers():
    path = cl.Multinomial([[0.0], [1.0], [2.0]], [0, 1, 2]).path(C=[1.0, 2.0])
    assert (path.alpha, path.dual_coef) == (None, None)
