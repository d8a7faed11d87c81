"""The direct routes: that they are taken, agree with CVXPY's, share work, and give way."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import clone, linear_model
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning

import convexlin as cl
from convexlin.estimators import (
    SVC,
    ElasticNet,
    KernelRidge,
    Lasso,
    LinearRegression,
    LogisticRegression,
    MultiTaskLasso,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
)


def table(n, d, kind, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    Z = X[:, :3] @ rng.normal(size=(3, 3)) + rng.normal(size=(n, 3))
    counts = rng.poisson(np.exp(np.tanh(Z[:, 0])))
    y = {"real": Z[:, 0], "many": Z, "two": Z[:, 0] > 0, "three": Z.argmax(1), "counts": counts}
    return X * rng.uniform(0.3, 3, d) + rng.normal(size=d), y[kind]


@pytest.fixture
def no_models(monkeypatch):
    """Fails a fit that leaves the direct routes."""
    monkeypatch.setattr("convexlin.estimators.fitting.models.best_effort", None)


FITS = [
    (Ridge([0.1, 1, 30]), "many"),
    (Lasso(0.02), "many"),
    (Lasso(0.02, positive=True), "real"),
    (ElasticNet(0.05, fit_intercept=False), "real"),
    (ElasticNet(0.05, l1_ratio=0.1, positive=True), "many"),
    (MultiTaskLasso(0.1), "many"),
    (QuantileRegressor(alpha=0.01, quantile=0.8), "real"),
    (PoissonRegressor(alpha=0.1, l1_ratio=0.5), "counts"),
    (KernelRidge([0.1, 1, 1], kernel="rbf"), "many"),
    (LogisticRegression(), "two"),
    (LogisticRegression(l1_ratio=1, solver="liblinear"), "two"),
    (LogisticRegression(), "three"),
    (LogisticRegression(l1_ratio=0.7), "three"),
]


@pytest.mark.parametrize("shape", [(40, 5), (30, 110), (150, 70)], ids=str)
@pytest.mark.parametrize(("estimator", "kind"), FITS, ids=repr)
def test_the_optimum_is_clarabels(estimator, kind, shape, no_models):
    X, y = table(*shape, kind)
    weights = np.random.default_rng(1).integers(0, 3, len(y))
    bounds = clone(estimator).fit(X, y, weights).certificate_
    assert bounds.certified
    if X.size < 5000:
        optimum = estimator.problem(X, y, weights).solve("CLARABEL")
        assert optimum == pytest.approx(bounds.upper, rel=2e-6)


@pytest.mark.parametrize(("n", "d", "kind"), [(1500, 40, "three"), (300, 500, "two")])
def test_conjugate_gradients_reach_the_ordinary_referees_optimum(n, d, kind, no_models):
    X, y = table(n, d, kind)
    fit = LogisticRegression(C=3).fit(X, y)
    assert cl.certify(fit, X, y).certified


@pytest.mark.parametrize("shape", [(50, 8), (8, 50)], ids=str)
def test_a_penalty_for_each_of_many_targets(shape, no_models):
    rng = np.random.default_rng(2)
    X, Y, alphas = (
        rng.normal(size=shape),
        rng.normal(size=(shape[0], 40)),
        np.geomspace(1e-3, 9, 40),
    )
    fit = Ridge(alphas).fit(X, Y)
    assert len(fit.certificate_.parts) == 40
    assert_allclose(fit.coef_, linear_model.Ridge(alphas, solver="svd").fit(X, Y).coef_, atol=1e-10)


@pytest.mark.parametrize("degree", [3, 6, 10])
def test_least_squares_keeps_its_digits_or_gives_way(degree):
    X = np.linspace(0, 1, 40)[:, None] ** np.arange(1, degree + 1)
    Q = np.linalg.qr(np.column_stack([np.ones(40), X, np.cos(np.arange(40) ** 2)]))[0]
    fit = LinearRegression().fit(X, X.sum(axis=1) + 1e-6 * Q[:, -1])
    assert fit.certificate_.certified
    assert_allclose(fit.coef_, 1, atol=10.0 ** (degree - 15))


def test_twin_columns_share_their_coefficient():
    X, y = table(30, 3, "real")
    twins = LinearRegression().fit(X[:, [0, 0, 1]], y).coef_
    assert twins[0] == pytest.approx(twins[1])
    assert twins[0] == pytest.approx(LinearRegression().fit(X[:, :2], y).coef_[0] / 2)


def test_positive_coefficients_have_their_prices():
    X, y = table(40, 6, "real")
    (direct,), (other,) = (
        Lasso(0.01, positive=True, solver=solver).fit(X, y).constraints_
        for solver in ("auto", "clarabel")
    )
    assert direct.shadow_price.max() > 0.01
    assert_allclose(direct.shadow_price, other.shadow_price, atol=1e-7)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (Lasso(0.001), "many"),
        (MultiTaskLasso(0.001), "many"),
        (PoissonRegressor(alpha=0.01), "counts"),
        (LogisticRegression(), "two"),
        (LogisticRegression(), "three"),
    ],
    ids=repr,
)
def test_a_warm_start_saves_the_steps(estimator, kind):
    X, y = table(40, 20, kind)
    fit = clone(estimator).set_params(warm_start=True).fit(X, y)
    cold, coef = np.max(fit.n_iter_), fit.coef_
    assert np.max(fit.fit(X, y).n_iter_) <= 1 < cold
    assert_allclose(fit.coef_, coef, atol=1e-8)
    assert fit.fit(X[:, :4], y).certificate_.certified  # a start of another shape is dropped


def test_steps_add_up_over_warm_starts():
    X, y = table(60, 4, "three")
    fit = LogisticRegression(max_iter=0, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        uppers = [fit.fit(X, y).certificate_.upper]
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        uppers += [fit.set_params(max_iter=1).fit(X, y).certificate_.upper for _ in range(3)]
    assert uppers[0] == pytest.approx(60 * np.log(3))
    assert (np.diff(uppers) < 0).all()


def test_a_tolerance_below_rounding_warns_at_once(no_models):
    with pytest.warns(ConvergenceWarning, match="rounding of float64"):
        fit = Lasso(0.1, tol=0).fit(*table(40, 5, "real"))
    assert fit.certificate_.gap < 1e-10


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_magnitudes_are_left_to_the_ordinary_checks(scale):
    X, y = table(20, 3, "real")
    with pytest.raises(cl.InputError, match="Rescale"):
        Ridge().fit(X * scale, y)


def test_the_input_is_not_changed():
    X, y = table(30, 4, "many")
    X.flags.writeable = y.flags.writeable = False
    for estimator in (Ridge(), Lasso(0.1), MultiTaskLasso(0.1), KernelRidge(kernel="rbf")):
        dense = clone(estimator).fit(X, y).predict(X)
        assert_allclose(clone(estimator).fit(sp.csr_array(X), y).predict(X), dense, atol=1e-8)


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC(gamma=0.1)], ids=repr)
@pytest.mark.parametrize("left", [[0, 2], [1]], ids=str)
def test_a_class_without_weight_is_never_predicted(estimator, left):
    X, y = table(60, 3, "three")
    fit = clone(estimator).fit(X, y, np.isin(y, left))
    assert fit.certificate_.certified
    assert set(fit.predict(10 * X)) <= set(left)
    if len(left) == 2:  # the softmax of two classes has twice the C of their logistic regression
        pair = clone(estimator).set_params(C=1 if isinstance(estimator, SVC) else 2)
        assert (pair.fit(X[y != 1], y[y != 1]).predict(X) == fit.predict(X)).all()


def test_bags_that_miss_a_class():
    X, y = table(60, 3, "two")
    y = np.append([2, 2], y[2:])
    ours, theirs = (
        BaggingClassifier(each, n_estimators=12, random_state=0).fit(X, y).predict_proba(X)
        for each in (LogisticRegression(), linear_model.LogisticRegression(tol=1e-8))
    )
    assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("options", [{"alpha": "1"}, {"selection": "best"}, {"tol": -1}])
def test_a_bad_parameter_raises_scikit_learns_type(options):
    data = table(10, 3, "real")
    with pytest.raises(ValueError, match="parameter of Lasso") as theirs:
        linear_model.Lasso(**options).fit(*data)
    with pytest.raises(theirs.type) as ours:
        Lasso(**options).fit(*data)
    error = pickle.loads(pickle.dumps(ours.value))
    assert isinstance(error, cl.InputError)
    assert [error.argument] == list(options)


def test_an_ignored_parameter_warns():
    with pytest.warns(UserWarning, match="will ignore the C") as caught:
        LogisticRegression(None, C=3).fit(*table(60, 3, "two"))
    assert caught[0].filename == __file__


def test_sparse_coefficients_predict_the_same():
    X, y = table(60, 5, "three")
    fit = LogisticRegression(l1_ratio=1, C=0.1).fit(X, y)
    scores = fit.decision_function(X)
    assert fit.sparsify().coef_.nnz < 15
    assert_allclose(fit.decision_function(X), scores)
    assert isinstance(fit.densify().coef_, np.ndarray)
