"""Whatever a solution reports as its solver and its form can be passed back."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone

import convexlin as cl
from convexlin import estimators

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 4))
y = X @ [1.0, -2.0, 0.0, 0.5] + rng.standard_normal(60)
GRID = [0.5, 1.0, 2.0]


def route_of(solution):
    return {"solver": solution.solver, "form": solution.form}


@pytest.mark.parametrize(
    ("model", "name"), [(cl.lasso(X, y), "newton"), (cl.soft_margin_svm(X, y > 0), "active_set")]
)
def test_a_paths_own_methods(model, name):
    point = model.path(C=GRID)[1]
    assert point.solver == name
    assert model.path(C=GRID, **route_of(point))[1].solver == name
    assert model.solve(**route_of(point)).objective == pytest.approx(point.objective)


def test_the_form_of_the_first_order_route():
    first = cl.ridge(X, y).solve("first_order")
    assert route_of(cl.ridge(X, y).solve(**route_of(first))) == route_of(first)


def total_variation():
    x = cp.Variable(len(y))
    return cp.sum_squares(x - y) + cp.tv(x)


WIDE = rng.standard_normal((300, 800))
TARGET = WIDE[:, :4].sum(axis=1) + rng.standard_normal(300)


def group_lasso():
    w = cp.Variable(800)
    groups = cp.sum(cp.norm(cp.reshape(w, (200, 4), order="C"), axis=1))
    return cp.sum_squares(WIDE @ w - TARGET) + 200 * groups


@pytest.mark.parametrize(
    ("objective", "name"), [(total_variation, "direct"), (group_lasso, "coordinate")]
)
def test_a_problem_in_cvxpy(objective, name):
    options = {}
    for _ in range(2):
        problem = cp.Problem(cp.Minimize(objective()))
        problem.solve(method="convexlin", **options)
        options = route_of(problem.solver_stats.extra_stats)
        assert (problem.status, options["solver"]) == ("optimal", name)


def test_a_model_with_groups():
    groups = np.arange(800).reshape(200, 4).tolist()
    model = cl.Model(WIDE, TARGET, cl.losses.Squared(), cl.penalties.Group(200.0, groups))
    first = model.solve()
    assert first.solver == model.solve(**route_of(first)).solver == "coordinate"


@pytest.mark.parametrize(
    ("estimator", "target", "weights"),
    [
        (estimators.Ridge(), y, None),
        (estimators.Ridge(positive=True), y, None),
        (estimators.LogisticRegression(), y > 0, None),
        (estimators.LogisticRegression(), y > 0, 1.0 * (y > 0)),
        (estimators.LogisticRegression(), np.arange(60) % 3, None),
        (estimators.KernelRidge(kernel="rbf"), y, None),
        (estimators.QuantileRegressor(alpha=0.01), y, None),
        (estimators.SVC(), y > 0, None),
    ],
)
def test_an_estimator(estimator, target, weights, tmp_path):
    estimator.fit(X, target, weights).save(tmp_path / "model")
    solver = cl.load(tmp_path / "model").solver
    assert getattr(estimator, "solver_", solver) == solver
    assert clone(estimator).set_params(solver=solver).fit(X, target, weights).certificate_


def test_an_unknown_name_is_still_refused():
    with pytest.raises(cl.InputError, match="choose from 'auto', 'clarabel'"):
        cl.ridge(X, y).solve("simplex")
