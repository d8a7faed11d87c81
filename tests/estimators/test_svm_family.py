"""The SVM estimators against their namesakes, their own CVXPY problems, and `certify`."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import convexlin as cl
from convexlin import estimators
from convexlin.estimators.fitting import smo

RNG = np.random.default_rng(3)
X = RNG.normal(size=(301, 4)) + 1
T = X[:, 0] - X[:, 1] + 0.5 * RNG.normal(size=301)
TWO, THREE = np.where(T > 0, "yes", "no"), np.digitize(T, [-0.6, 0.7])
WEIGHTS = RNG.uniform(0.5, 2, size=301)
POLY = {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": 0.3}
CASES = [
    ("SVC", {"gamma": 0.3, "C": 5}, THREE),
    ("SVC", {"kernel": "linear", "class_weight": {"yes": 3}}, TWO),
    ("NuSVC", {"gamma": 0.3, "class_weight": {0: 3}}, THREE),
    ("NuSVC", {"kernel": "linear", "nu": 0.45}, TWO),
    ("NuSVC", POLY, TWO),
    ("SVR", {"gamma": 0.3, "C": 3, "epsilon": 0.3}, T),
    ("SVR", {"kernel": "linear"}, T),
    ("OneClassSVM", {"gamma": 0.3, "nu": 0.2}, None),
    ("OneClassSVM", {"kernel": "linear"}, None),
    ("LinearSVC", {}, THREE),
    ("LinearSVC", {"loss": "hinge", "class_weight": {0: 3}, "intercept_scaling": 2}, THREE),
    ("LinearSVC", {"class_weight": "balanced", "penalty": "l1", "C": 0.1}, THREE),
    ("LinearSVC", {"loss": "hinge", "fit_intercept": False}, TWO),
    ("LinearSVR", {"epsilon": 0.2}, T),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive", "epsilon": 0.4}, T),
]
NAMES = sorted({name for name, *_ in CASES})


def tight(name, options):
    more = {"max_iter": 10**6, "random_state": 0} if "Linear" in name else {}
    return getattr(svm, name)(**options, **more, tol=1e-8)


def scores(fit, data):
    return getattr(fit, "decision_function", fit.predict)(data)


def dense(values):
    return values.toarray() if sp.issparse(values) else values


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("name", "options", "y"), CASES)
def test_has_the_fit_and_the_attributes_of_its_namesake(name, options, y, layout):
    ours = getattr(estimators, name)(**options).fit(layout(X), y, sample_weight=WEIGHTS)
    theirs = tight(name, options).fit(layout(X), y, sample_weight=WEIGHTS)
    assert ours.certificate_.certified
    expected = scores(theirs, layout(X))
    np.testing.assert_allclose(scores(ours, X), expected, atol=2e-4 * np.abs(expected).max())
    for key in [
        "coef_",
        "intercept_",
        "dual_coef_",
        "support_",
        "n_support_",
        "offset_",
        "shape_fit_",
    ]:
        assert hasattr(ours, key) == hasattr(theirs, key)
        if hasattr(theirs, key):
            found, wanted = dense(getattr(ours, key)), dense(getattr(theirs, key))
            close = 2e-3 * np.abs(wanted).max() if np.asarray(wanted).dtype == float else 0
            np.testing.assert_allclose(found, wanted, atol=close, strict=True)
    assert type(ours.n_iter_) is type(theirs.n_iter_)


@pytest.mark.parametrize(("name", "options", "y"), CASES)
def test_the_certificate_and_the_audit_are_for_the_stated_problem(name, options, y):
    data, y, weights = X[:80], None if y is None else y[:80], WEIGHTS[:80] * (np.arange(80) != 7)
    ours = getattr(estimators, name)(**options).fit(data, y, sample_weight=weights)
    optimum = ours.problem(data, y, weights).solve("CLARABEL")
    assert ours.certificate_.upper == pytest.approx(optimum, rel=1e-6)
    theirs = tight(name, options).fit(data, y, sample_weight=weights)
    for fit in (ours, theirs):
        audit = cl.certify(fit, data, y, weights, tol=1e-4)
        assert audit.certified
        assert audit.lower <= ours.certificate_.upper
        assert ours.certificate_.lower <= audit.upper
    theirs.intercept_ = theirs.intercept_ + 3.0 * getattr(theirs, "fit_intercept", True)
    if getattr(theirs, "fit_intercept", True):
        assert not cl.certify(theirs, data, y, weights, tol=1e-4).certified


@pytest.mark.parametrize("name", NAMES)
def test_takes_every_parameter_of_its_namesake_with_its_default(name):
    ours = inspect.signature(getattr(estimators, name)).parameters
    for key, theirs in inspect.signature(getattr(svm, name)).parameters.items():
        assert ours[key].kind == theirs.kind
        assert key in ("tol", "max_iter", "probability") or ours[key].default == theirs.default


@pytest.mark.parametrize("y", [TWO[:60], THREE[:60]])
def test_crammer_singer(y):
    options = {"multi_class": "crammer_singer", "C": 0.5, "class_weight": "balanced"}
    ours = estimators.LinearSVC(**options).fit(X[:60], y)
    theirs = tight("LinearSVC", options).fit(X[:60], y)
    assert ours.certificate_.certified
    np.testing.assert_allclose(scores(ours, X), scores(theirs, X), atol=2e-2)
    assert cl.certify(theirs, X[:60], y, tol=1e-4).certified


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "OneClassSVM"])
def test_every_way_to_the_same_kernel_gives_the_same_fit(name, monkeypatch):
    y, kernel = T if name == "SVR" else THREE, cl.kernels.Gaussian(gamma=0.3)
    base = getattr(estimators, name)(gamma=0.3)
    expected = scores(base.fit(X, y), X)
    ways = [({"kernel": "precomputed"}, kernel(X)), ({"kernel": kernel.__call__}, X)]
    ways.append(({}, X + 1e7))
    for options, data in ways:
        fit = clone(base).set_params(**options).fit(data, y)
        assert fit.certificate_.certified
        np.testing.assert_allclose(scores(fit, data), expected, atol=1e-4)
    monkeypatch.setattr(smo, "_MEMORY", 8 * 40 * len(X))  # too few rows for the support vectors
    np.testing.assert_allclose(scores(clone(base).fit(X, y), X), expected, atol=5e-3)


def test_rows_on_the_boundary_are_no_outliers():
    fit = make_pipeline(StandardScaler(), estimators.OneClassSVM(nu=0.1)).fit(X)
    at_the_bound = fit[-1].support_[fit[-1].dual_coef_[0] == 1]
    assert np.flatnonzero(fit.predict(X) < 0).tolist() == at_the_bound.tolist()
    assert cl.certify(fit, X).certified


def test_a_nu_without_a_margin_warns_and_an_infeasible_one_raises():
    line, y = [[0], [1], [3], [4]], [0, 1, 0, 1]
    with pytest.warns(ConvergenceWarning, match=r"w = 0, as it is for every nu up to 0\.75"):
        fit = estimators.NuSVC(kernel="linear").fit(line, y)
    assert not fit.certificate_.certified
    assert not fit.coef_.any()
    assert fit.certificate_.lower <= 0 <= fit.certificate_.upper
    with pytest.warns(ConvergenceWarning, match="w = 0"):
        estimators.OneClassSVM(kernel="linear").fit([[-1], [0], [1]])
    with pytest.raises(ValueError, match="infeasible"):
        estimators.NuSVC(nu=0.6).fit(line, [0, 0, 0, 1])
    with pytest.raises(ValueError, match="infeasible"):
        estimators.NuSVC().fit(line, y, sample_weight=[1, 0, 1, 0])


def test_probabilities_at_the_largest_nu():
    y = np.arange(33) % 3 == 0
    fit = estimators.NuSVC(nu=2 / 3, probability=True, random_state=0).fit(X[:33] + y[:, None], y)
    libsvm = 1 / (1 + np.exp(-fit.probA_ * fit.decision_function(X) + fit.probB_))
    np.testing.assert_allclose(fit.predict_proba(X)[:, 0], libsvm)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "LinearSVR"])
def test_a_fit_that_is_cut_short_warns(name):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit = getattr(estimators, name)(max_iter=1, solver="auto").fit(
            np.tile(X, (4, 1)) + RNG.normal(size=(1204, 4)), np.tile(T > 0, 4)
        )
    assert np.all(fit.n_iter_ == 1)


def test_liblinear_has_no_l1_hinge():
    with pytest.raises(ValueError, match="ConvexClassifier"):
        estimators.LinearSVC("l1", "hinge").fit(X, TWO)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("LinearSVC", "hinge"),
        ("LinearSVC", "squared_hinge"),
        ("LinearSVR", "epsilon_insensitive"),
        ("LinearSVR", "squared_epsilon_insensitive"),
    ],
)
def test_sparse_rows_get_liblinears_fit_from_sweeps_alone(name, loss, monkeypatch):
    rng = np.random.default_rng(0)
    data = sp.random_array((300, 600), density=0.02, format="csr", rng=rng)
    y, weights = data @ rng.normal(size=600), WEIGHTS[:300] * (np.arange(300) % 9 > 0)
    options = {"loss": loss, "C": 0.5} | ({"epsilon": 0.1} if name == "LinearSVR" else {})
    y = y if name == "LinearSVR" else np.digitize(y, [-0.7, 0.7])
    monkeypatch.setattr(cl.Model, "_attempt", None)
    monkeypatch.setattr(smo, "fits", None)
    ours = getattr(estimators, name)(**options).fit(data, y, sample_weight=weights)
    theirs = tight(name, options).fit(data, y, sample_weight=weights)
    assert ours.certificate_.certified
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
