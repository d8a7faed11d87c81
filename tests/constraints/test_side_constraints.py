"""Side constraints: what they mean, what they cost, and what is said when they conflict."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import convexlin as cl
from convexlin.constraints import Bounds, CovarianceBound, Increasing, Linear, NonNegative, SumTo

RNG = np.random.default_rng(2)
X = RNG.standard_normal((60, 4)) * [1.0, 10.0, 0.1, 1.0]
FRAME = pd.DataFrame(X, columns=["age", "income", "debt", "group"])
TARGETS = X @ [1.0, -0.2, 8.0, -1.5] + RNG.standard_normal(60)
LABELS = np.sign(TARGETS + RNG.standard_normal(60))
CENTRED = X[:, 3] - X[:, 3].mean()
SOLVERS = ["auto", "osqp", "first_order"]

# By name, by position, and in plain CVXPY.
KINDS = [
    (
        Bounds(-0.1, 0.3, ["age", "income"]),
        Bounds(-0.1, 0.3, [0, 1]),
        lambda w: [w[:2] >= -0.1, w[:2] <= 0.3],
    ),
    (NonNegative("group"), NonNegative([-1]), lambda w: [w[3] >= 0]),
    (
        Increasing(["debt", "age", "group"]),
        Increasing([2, 0, 3]),
        lambda w: [w[2] <= w[0], w[0] <= w[3]],
    ),
    (SumTo(1, ["age", "debt"]), SumTo(1, [0, 2]), lambda w: [w[0] + w[2] == 1]),
    (
        CovarianceBound("group", 0.05),
        CovarianceBound(X[:, 3], 0.05),
        lambda w: [cp.abs(CENTRED @ (X @ w)) / 60 <= 0.05],
    ),
    (
        Linear(pd.DataFrame({"group": [1.0], "age": [-2.0]}), lower=0),
        Linear([[-2, 0, 0, 1]], lower=0),
        lambda w: [w[3] >= 2 * w[0]],
    ),
]


@pytest.mark.parametrize(("named", "placed", "rules"), KINDS)
def test_names_and_positions_mean_the_formula(named, placed, rules):
    w, b = cp.Variable(4), cp.Variable()
    objective = cp.sum_squares(X @ w + b - TARGETS) + cp.sum_squares(w)
    cp.Problem(cp.Minimize(objective), rules(w)).solve(solver="CLARABEL")
    for data, constraint in [(FRAME, named), (X, placed)]:
        solution = cl.ridge(data, TARGETS, constraints=constraint).solve()
        np.testing.assert_allclose(solution.w, w.value, atol=1e-6)
        assert solution.constraints[0].binds


@pytest.mark.parametrize("constraint", [each for kind in KINDS for each in kind[:2]])
def test_constraints_pickle_and_clone(constraint):
    for copy in (pickle.loads(pickle.dumps(constraint)), clone([constraint], safe=False)[0]):
        assert copy is not constraint
        assert copy == constraint
        assert hash(copy) == hash(constraint)
    assert constraint != Bounds(7, 8)


def test_a_constrained_model_pickles():
    model = cl.lasso(FRAME, TARGETS, constraints=[kind[0] for kind in KINDS[:2]])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).solve().w, model.solve().w)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("declare", [cl.least_squares, cl.lasso, cl.soft_margin_svm])
def test_bounds_hold_exactly(declare, solver):
    lower, upper = np.array([0.1, -1 / 70, 0.3, -0.1]), np.array([1 / 3, 0.7, 0.3, 0.1])
    w = declare(X, LABELS, constraints=[Bounds(lower, upper), SumTo(0.55)]).solve(solver).w
    assert (lower <= w).all()
    assert (w <= upper).all()
    assert w.sum() == pytest.approx(0.55, rel=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("declare", [cl.ridge, cl.lasso, cl.soft_margin_svm])
@pytest.mark.parametrize(
    "loosened",
    [
        lambda t: Bounds(upper=0.1 + t, features=[0]),
        lambda t: Bounds(lower=0.02 - t, features=[1]),
        lambda t: SumTo(-2 + t),
        lambda t: SumTo(30 + t),
        lambda t: CovarianceBound(3, 0.05 + t),
        lambda t: Linear([[-20, 0, 0, 10]], lower=1 - t),
    ],
)
def test_shadow_prices_are_rates_of_the_optimum(loosened, declare, solver):
    def solve(t, *args, **options):
        return declare(X, LABELS, constraints=[Bounds(-99, 99), loosened(t)]).solve(
            *args, **options
        )

    idle, status = solve(0, solver, tol=1e-9).constraints
    rate = (solve(-1e-5).objective - solve(1e-5).objective) / 2e-5
    assert status.binds
    assert status.shadow_price[0] == pytest.approx(rate, rel=1e-3)
    assert not idle.binds
    assert not idle.shadow_price.any()


def test_a_bound_stated_twice_is_priced_once():
    twice = [Bounds(upper=0.5, features=[0]), *[Bounds(upper=0.1, features=[0])] * 2]
    report = cl.ridge(X, TARGETS, constraints=twice).solve().constraints
    (alone,) = cl.ridge(X, TARGETS, constraints=twice[1]).solve().constraints
    prices = [status.shadow_price[0] for status in report]
    assert prices == pytest.approx([0, alone.shadow_price[0], 0])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "conflict",
    [
        [Bounds(1, 0, ["age"])],
        [NonNegative(["age"]), Bounds(upper=-1, features=["age"])],
        [NonNegative(["age", "debt"]), SumTo(-1, ["age", "debt"])],
        [Bounds(1, 2, ["age"]), Increasing(["age", "debt"]), Bounds(upper=0.9, features=["debt"])],
        [SumTo(1, ["age", "debt"]), Linear([[2, 0, 2, 0]], 3, 4)],
    ],
)
def test_a_conflict_names_its_members_and_no_others(conflict, solver):
    bystanders = [Bounds(-5, 5, ["income"]), Increasing(["income", "group"])]
    model = cl.ridge(FRAME, TARGETS, constraints=[bystanders[0], *conflict, bystanders[1]])
    with pytest.raises(cl.InfeasibleError) as caught:
        model.solve(solver)
    assert list(caught.value.conflict) == conflict
    assert all(repr(constraint) in str(caught.value) for constraint in conflict)


def test_constraints_that_meet_in_one_point_are_no_conflict():
    solution = cl.ridge(X, TARGETS, constraints=[Bounds(upper=0.25), SumTo(1)]).solve()
    np.testing.assert_allclose(solution.w, 0.25, rtol=1e-9)


@pytest.mark.parametrize(
    ("data", "constraint", "message"),
    [
        (FRAME, NonNegative(["height"]), "'height'.*'age'"),
        (X, NonNegative(["age"]), "no column names"),
        (X, NonNegative([4]), "position from 0 to 3"),
        (FRAME, Increasing(["age", 0]), "twice"),
        (X, Bounds([0, 1]), "one per feature"),
        (X, Linear([[1, 2]], 0), "2 columns"),
        (X, CovarianceBound([1, 2], 0), "one value per row"),
        (X, cp.Variable(4) >= 0, "not a constraint of convexlin"),
    ],
)
def test_a_constraint_that_does_not_fit_is_refused(data, constraint, message):
    with pytest.raises(cl.InputError, match=message):
        cl.ridge(data, TARGETS, constraints=[constraint])


@pytest.mark.parametrize("keyed", [dict, pd.Series])
@pytest.mark.parametrize("features", [None, ["age", "group", "debt"]])
def test_values_with_names_are_matched_by_name(keyed, features):
    limits, row = keyed({"debt": 2.0, "age": 0.5}), keyed({"group": 1.0, "age": -1.0})
    by_name = [Bounds(upper=limits, features=features), Linear(row, lower=0, features=features)]
    by_position = [Bounds(upper=[0.5, None, 2, None]), Linear([-1, 0, 0, 1], lower=0)]
    for named, placed in zip(by_name, by_position, strict=True):
        found = cl.ridge(FRAME, TARGETS, constraints=[named]).solve()
        assert found.constraints[0].binds
        assert np.allclose(found.w, cl.ridge(X, TARGETS, constraints=[placed]).solve().w)


def test_a_frame_keeps_its_names_beside_features():
    A = pd.DataFrame({"debt": [1.0], "age": [-2.0]})
    assert Linear(A, 0, features=["age", "debt"]) == Linear([1, -2], 0, features=["debt", "age"])


def test_what_could_mean_two_things_is_refused():
    with pytest.raises(cl.InputError, match="needs an order"):
        Increasing({"age", "debt"})
    with pytest.raises(cl.InputError, match="'debt', which features= does not list"):
        Bounds({"debt": 0}, features=["age"])
    with pytest.raises(cl.InputError, match="another column has it as its name"):
        cl.ridge(pd.DataFrame(X, columns=[1, 2, 3, 4]), TARGETS, constraints=[NonNegative(2)])
    assert cl.ridge(pd.DataFrame(X), TARGETS, constraints=[NonNegative(1)]).solve().w[1] == 0


@pytest.mark.parametrize("make", [cl.soft_margin_svm, cl.logistic_regression, cl.ridge])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_order_route_ends_exactly_on_a_bound_that_binds(make, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 4))
    y = np.sign(X @ [1, -1, -1, 1] + rng.normal(size=500))
    w = make(X, y, constraints=[cl.constraints.NonNegative()]).solve("first_order").w
    assert np.sign(w).tolist() == [1, 0, 0, 1]
