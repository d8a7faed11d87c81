"""An estimator's file predicts as the estimator does, or is refused."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import convexlin as cl
from convexlin import estimators as E
from convexlin.cli import main
from convexlin.constraints import NonNegative

RNG = np.random.default_rng(3)
X, NEW = (pd.DataFrame(RNG.normal(size=(n, 3)), columns=list("abc")) for n in (40, 25))
SCORE = X.to_numpy() @ [1.0, -1.0, 0.3] + 0.5 * RNG.normal(size=40)
COUNTS, TWO = np.floor(np.exp(SCORE)), np.where(SCORE > 0.4, "yes", "no")
THREE = np.digitize(SCORE, [-0.5, 0.5])
EVERY = [getattr(E, name)() for name in E.__all__ if name != "FitCertificate"]
OTHERS = [
    E.SVC(kernel="linear", constraints=NonNegative("b")),
    E.SVC(kernel="poly", class_weight="balanced"),
    E.LogisticRegression(solver="liblinear"),
    E.KernelRidge(kernel="rbf"),
    E.LinearSVR(fit_intercept=False),
    E.ConvexClassifier("logistic", kernel=cl.kernels.Gaussian(1.0)),
    E.ConvexRegressor(cl.losses.Poisson(), kernel=cl.kernels.Gaussian(1.0)),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.model"


@pytest.mark.filterwarnings("ignore:The default value:FutureWarning")
@pytest.mark.parametrize("estimator", EVERY + OTHERS, ids=repr)
def test_the_file_predicts_alike(estimator, path):
    y = COUNTS if is_regressor(estimator) else TWO
    fit = clone(estimator).fit(X, y[:, None] if "MultiTask" in repr(estimator) else y)
    fit.save(path, {"data": "made up"})
    loaded = cl.load(path)
    shuffled = NEW[["c", "a", "b"]]
    if is_regressor(fit):
        assert_allclose(loaded.predict(shuffled), fit.predict(NEW).ravel(), atol=1e-12)
    else:
        assert loaded.predict(shuffled).tolist() == fit.predict(NEW).tolist()
        assert_allclose(loaded.decision_function(NEW), fit.decision_function(NEW), atol=1e-12)
    if hasattr(fit, "predict_proba"):
        assert_allclose(loaded.predict_proba(NEW), fit.predict_proba(NEW))
    ours, theirs = loaded.certificate, fit.certificate_
    assert (ours.lower, ours.upper, ours.certified) == (theirs.lower, theirs.upper, True)
    assert loaded.metadata == {"problem": theirs.problem, "data": "made up"}
    assert [each.binds for each in loaded.constraints] == [c.binds for c in fit.constraints_]


def test_a_multinomial_fit_in_float32(path):
    fit = E.LogisticRegression().fit(X.astype(np.float32), THREE)
    fit.save(path)
    assert_allclose(cl.load(path).predict_proba(NEW), fit.predict_proba(NEW))


@pytest.mark.parametrize("kind", [E.SVC, E.SVR])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_sparse_rows_and_gram_matrices(kind, kernel, path):
    rows, new = (each.to_numpy() for each in (X, NEW))
    if kernel == "precomputed":
        rows, new = rows @ rows.T, new @ rows.T
    else:
        rows, new = sp.csr_matrix(rows), sp.csr_matrix(new)
    fit = kind(kernel=kernel).fit(rows, THREE % 2)
    fit.save(path)
    assert_allclose(cl.load(path).predict(new), fit.predict(new), atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (E.SVC(), THREE),
        (E.RidgeClassifier(), THREE),
        (E.LinearSVC(multi_class="crammer_singer"), THREE),
        (E.Ridge(), np.c_[SCORE, COUNTS]),
        (E.MultiTaskLasso(), np.c_[SCORE, COUNTS]),
    ],
)
def test_several_scores_are_refused(estimator, y, path):
    with pytest.raises(NotFittedError):
        estimator.save(path)
    with pytest.raises(cl.InputError, match="skops"):
        estimator.fit(X, y).save(path)
    assert not path.exists()


def test_what_the_file_lacks_is_not_made_up(path):
    E.SVC().fit(X, TWO).save(path)
    cl.load(path).save(path)
    loaded = cl.load(path)
    for read in (loaded.kkt, lambda: loaded.alpha, lambda: loaded.dual_coef):
        with pytest.raises(cl.InputError, match="saved from an estimator"):
            read()


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("y", [TWO, THREE, np.array(["low", "middle", "top"])[THREE]])
def test_the_command_line_applies_it(y, named, path, tmp_path, capsys):
    rows = X if named else X.to_numpy()
    fit = E.LogisticRegression().fit(rows, y)
    fit.save(path)
    X.assign(**{"target": y} if named else {}).to_csv(tmp_path / "rows.csv", index=False)
    assert main(["predict", str(path), str(tmp_path / "rows.csv"), "--scores", "--json"]) == 0
    found, chances = json.loads(capsys.readouterr().out), fit.predict_proba(rows)
    assert found["predictions"] == fit.predict(rows).tolist()
    assert_allclose(found["probabilities"], chances[:, 1] if y is TWO else chances.max(axis=1))
    assert found.get("accuracy") == (pytest.approx(fit.score(rows, y)) if named else None)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (E.SVR(epsilon=0.25), "Σ s max(0, |f(x) - y| - 0.25) + 0.5 ‖w‖²"),
        (E.SVC(class_weight="balanced"), "s includes class_weight='balanced'"),
    ],
)
def test_the_problem_is_stated_in_full_and_as_certify_states_it(estimator, words):
    fit = estimator.fit(X, THREE % 2)
    assert words in fit.certificate_.problem
    assert fit.certificate_.problem == cl.certify(fit, X, THREE % 2).problem


def test_the_mean_of_the_folds_is_saved_too(path):
    options = {"l1_ratios": [0.0], "scoring": "accuracy", "use_legacy_attributes": False}
    fit = E.LogisticRegressionCV(Cs=[1.0], refit=False, **options).fit(X, TWO)
    fit.save(path)
    assert_allclose(cl.load(path).decision_function(NEW), fit.decision_function(NEW))


@pytest.mark.filterwarnings("ignore:The default value:FutureWarning")
@pytest.mark.parametrize("estimator", EVERY + OTHERS, ids=repr)
def test_a_pipeline_comes_back_through_skops(estimator):
    skops = pytest.importorskip("skops.io")
    y = COUNTS if is_regressor(estimator) else TWO
    y = y if estimator.__sklearn_tags__().target_tags.single_output else np.c_[y, SCORE]
    scaler = StandardScaler(with_mean=False).set_output(transform="pandas")
    fit = make_pipeline(scaler, clone(estimator)).fit(X, y)
    data = skops.dumps(fit)
    ours = [name for name in skops.get_untrusted_types(data=data) if name.startswith("convexlin.")]
    loaded = skops.loads(data, trusted=ours)
    assert (loaded.predict(NEW) == fit.predict(NEW)).all()
    assert loaded[-1].certificate_ == fit[-1].certificate_
    assert list(map(repr, loaded[-1].constraints_)) == list(map(repr, fit[-1].constraints_))
