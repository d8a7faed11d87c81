"""A solution comes back from its file whole."""

import dataclasses
import datetime as dt
import json
import math
import os
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import convexlin as cl
from convexlin._base.arrays.matrix import Matrix
from convexlin._models.budgeted.model import budget_svm
from convexlin._models.solution import load
from convexlin.kernels import Gaussian, Linear, Polynomial, Precomputed, Sigmoid

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
T = X @ [1.0, -2.0, 0.0] + 0.5 * rng.normal(size=40)
Y = np.where(T > 0, "yes", "no")
NEW = rng.normal(size=(7, 3))
WEIGHTS = rng.integers(0, 3, size=40)
WIDE = sp.random_array((40, 500_000), density=2e-5, rng=rng, format="csr")
LIMITS = [cl.constraints.NonNegative(), cl.constraints.SumTo(0.5)]

MODELS = {
    "least squares": lambda: cl.least_squares(X, T),
    "exact fit": lambda: cl.least_squares(X, X[:, 0], intercept=False),
    "lasso": lambda: cl.lasso(X, T, 20.0),
    "constrained": lambda: cl.ridge(X, T, constraints=LIMITS),
    "logistic": lambda: cl.logistic_regression(X, Y),
    "weighted": lambda: cl.soft_margin_svm(X, Y, sample_weight=WEIGHTS),
    "hard margin": lambda: cl.hard_margin_svm(X, Y, Gaussian(0.7)),
    "linear kernel": lambda: cl.kernel_svm(X, Y, Linear()),
    "polynomial": lambda: cl.kernel_svm(X, Y, Polynomial(2, 0.3, 2.0), sample_weight=WEIGHTS),
    "kernel ridge": lambda: cl.kernel_ridge(sp.csr_array(X * (X > 1)), T, Gaussian(2.0)),
    "no support": lambda: cl.Model(
        X, T, cl.losses.EpsilonInsensitive(99.0), cl.penalties.L2(1.0), kernel=Gaussian(1.0)
    ),
}


def assert_same(a, b):
    """Field by field, so that a field added to a solution fails here until it is saved."""
    if dataclasses.is_dataclass(a):
        assert type(a) is type(b)
        for field in dataclasses.fields(a):
            if field.name != "_multipliers":
                assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, Matrix):
        assert (a.is_sparse, a.shape) == (b.is_sparse, b.shape)
        assert (a.data != b.data).sum() == 0
    elif isinstance(a, tuple):
        assert type(a) is type(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        assert a == b


def round_trip(solution, folder, **options):
    solution.save(folder / "first")
    loaded = load(folder / "first", **options)
    assert_same(solution, loaded)
    for name in ("w", "b", "alpha", "dual_coef", "support", "classes", "feature_names"):
        assert_same(getattr(solution, name), getattr(loaded, name))
    assert_same(solution.kkt(), loaded.kkt())
    loaded.save(folder / "second")
    assert (folder / "first").read_bytes() == (folder / "second").read_bytes()
    assert sorted(os.listdir(folder)) == ["first", "second"]
    return loaded


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model(name, tmp_path):
    solution = MODELS[name]().solve()
    loaded = round_trip(solution, tmp_path)
    assert_same(solution.predict(NEW), loaded.predict(NEW))
    assert_same(solution.decision_function(NEW), loaded.decision_function(NEW))


def test_an_uncertified_solution_keeps_its_infinite_bound(tmp_path):
    model = cl.hard_margin_svm(X, X[:, 0] > 0)
    with pytest.warns(cl.NotCertifiedWarning):
        solution = model.solve("first_order", max_iter=1, strict=False)
    bounds = dataclasses.replace(solution.certificate, upper=math.inf, assumptions=("so it is",))
    loaded = round_trip(dataclasses.replace(solution, certificate=bounds), tmp_path)
    assert (loaded.certificate.gap, loaded.certificate.certified) == (math.inf, False)
    json.loads(zipfile.ZipFile(tmp_path / "first").read("header.json"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("kernel", "data"),
    [(Precomputed(), Gaussian(1.0)(X)), (Sigmoid(1.0, 0.1), np.eye(40)), (Gaussian(2.0), WIDE)],
)
def test_other_inputs(kernel, data, tmp_path):
    solution = cl.kernel_svm(data, Y, kernel).solve()
    loaded = round_trip(solution, tmp_path)
    assert_same(solution.decision_function(data), loaded.decision_function(data))
    assert (tmp_path / "first").stat().st_size < 12_000


def test_a_kernel_model_keeps_only_its_support_vectors(tmp_path):
    wide = np.random.default_rng(1).normal(size=(300, 2))
    solution = cl.kernel_svm(wide, wide[:, 0] > 0, Polynomial(2), C=100.0).solve()
    solution.save(tmp_path / "svm")
    with np.load(tmp_path / "svm") as arrays:
        np.testing.assert_array_equal(arrays["support_vectors"], wide[solution.support])
        assert len(arrays["rows/alpha"]) == len(solution.support) < 30


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([3, 200], dtype=np.uint8),
        np.array([-0.5, 0.1], dtype=np.float32),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-06-30"], dtype="datetime64[ns]"),
        np.array([1, 2], dtype="timedelta64[D]"),
        np.array(["Zürich", "東京"], dtype="T"),
        np.array(["inf", "nan?"], dtype=object),
        np.array([-(10**30), math.inf], dtype=object),
        np.array([Decimal("0.10"), Decimal("0.20")]),
        np.array([dt.date(2020, 1, 1), dt.date(2020, 1, 2)]),
    ],
    ids=lambda labels: repr(labels[1]),
)
def test_labels_keep_their_type(labels, tmp_path):
    y = labels[[0, 0, 1, 1]]
    loaded = round_trip(cl.hard_margin_svm([[0], [1], [3], [4]], y).solve(), tmp_path)
    assert_same(loaded.predict([[0], [4]]), labels)
    assert type(loaded.classes[1]) is type(labels[1])


@pytest.mark.parametrize(
    "names",
    [
        ["a", "ü\n", 7],
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
        pd.date_range("2020-01-01", periods=3),
    ],
)
def test_columns_are_still_matched_by_name(names, tmp_path):
    frame = pd.DataFrame(X, columns=names)
    solution = cl.ridge(frame, T).solve()
    loaded = round_trip(solution, tmp_path)
    np.testing.assert_allclose(loaded.predict(frame.iloc[:, ::-1]), solution.predict(X))


def test_metadata(tmp_path):
    solution = cl.ridge(X, T).solve()
    solution.metadata.update(format="mine", runs=[1, 0.1, None, {"ü": np.int64(3)}])
    assert round_trip(solution, tmp_path).metadata["runs"][3] == {"ü": 3}


def test_what_cannot_come_back_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "model").write_text("old")
    solution, loop = cl.ridge(X, T).solve(), []
    loop.append(loop)
    for value, message in [
        ([math.nan], r"metadata\['x'\]\[0\] is nan"),
        (np.ones(2), "tolist"),
        ({1: 2}, "key that is not text"),
        (loop, "contains itself"),
    ]:
        solution.metadata["x"] = value
        with pytest.raises(cl.InputError, match=message):
            solution.save(path)
    with pytest.raises(cl.InputError, match="class label Interval"):
        cl.soft_margin_svm(X, pd.cut(T, 2)).solve().save(path)
    assert [file.read_text(encoding="utf-8") for file in tmp_path.iterdir()] == ["old"]


def laplacian(A, B, width=2.0):
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2) / width)


class Doubled(Polynomial):
    def against(self, B, precise=False):
        evaluate = super().against(B, precise)
        return lambda A: 2 * evaluate(A)


@pytest.mark.parametrize(("kernel", "name"), [(laplacian, "laplacian"), (Doubled(2), "Doubled")])
def test_a_kernel_of_ones_own_must_be_passed_again(kernel, name, tmp_path):
    solution = cl.kernel_svm(X, Y, kernel).solve()
    loaded = round_trip(solution, tmp_path, kernel=kernel)
    assert_same(solution.decision_function(NEW), loaded.decision_function(NEW))
    for wrong, message in [
        (None, "holds no code"),
        (lambda A, B: laplacian(A, B, 2.01), "differs from the saved values"),
        (Polynomial(2), "differs from the saved values"),
        (lambda A, B: 1 / 0, "fails on the saved support vectors"),
    ]:
        with pytest.raises(cl.InputError, match=message) as caught:
            load(tmp_path / "first", kernel=wrong)
        assert name in str(caught.value)


def test_a_built_in_kernel_cannot_be_swapped(tmp_path):
    cl.kernel_svm(X, Y, Gaussian(1.0)).solve().save(tmp_path / "svm")
    with pytest.raises(cl.InputError, match="Leave kernel= out"):
        load(tmp_path / "svm", kernel=Gaussian(2.0))


# These files are kept for ever and never written again. The expected values are closed forms.
FORMAT_1 = Path(__file__).parent / "format1"


def test_format_1_linear():
    """The hard margin on x = 0, 1, 3, 4."""
    solution = load(FORMAT_1 / "hard_margin.model")
    np.testing.assert_allclose([*solution.w, solution.b, solution.objective], [1, -2, 0.5])
    np.testing.assert_allclose(solution.alpha, [0, 0.5, 0.5, 0])
    np.testing.assert_allclose(solution.dual_coef, [0, -0.5, 0.5, 0])
    assert solution.predict(pd.DataFrame({"x": [1.9, 2.1]})).tolist() == ["no", "yes"]
    assert solution.kkt().roles.tolist() == ["inactive", "on the kink", "on the kink", "inactive"]
    assert solution.certificate.lower <= 0.5 <= solution.certificate.upper
    assert (solution.feature_names, solution.metadata) == (("x",), {"note": "format 1"})


@pytest.mark.parametrize("name", ["xor", "xor_sparse", "xor_custom"])
def test_format_1_kernels(name):
    """Exclusive-or with (1 + xᵀz)², for which f(x) = x₁x₂. The sparse one has 8 empty columns."""
    kernel = (lambda A, B: (1 + A @ B.T) ** 2) if name == "xor_custom" else None
    solution = load(FORMAT_1 / f"{name}.model", kernel=kernel)
    rows = np.pad(NEW[:, :2], [(0, 0), (0, 8 * (name == "xor_sparse"))])
    np.testing.assert_allclose(solution.decision_function(rows), rows[:, 0] * rows[:, 1], atol=1e-9)
    np.testing.assert_allclose(solution.alpha, 1 / 8)


def test_format_1_constraints():
    """min (w - 2)² with w ≤ 1, where the objective falls by 2 for each unit of the bound."""
    (status,) = load(FORMAT_1 / "bounded.model").constraints
    assert status.binds
    np.testing.assert_allclose([*status.value, *status.shadow_price], [1, 2], rtol=1e-6)


def test_format_1_multinomial():
    """Unpenalized, so the probabilities are the classes' shares at x = 0 and at x = 1."""
    solution = load(FORMAT_1 / "multinomial.model")
    chances = solution.predict_proba(pd.DataFrame({"x": [0.0, 1.0]}))
    np.testing.assert_allclose(chances, np.array([[2, 1, 1], [1, 1, 2]]) / 4)
    assert solution.certificate.lower <= 12 * math.log(2) <= solution.certificate.upper
    assert (solution.classes.tolist(), solution.feature_names) == (["a", "b", "c"], ("x",))
    assert solution.metadata == {"note": "softmax"}
    assert [status.constraint for status in solution.constraints] == ["W[0, 0] = 0"]


def test_format_1_nu():
    """On x = 0, 1, 3, 4, so small a nu gives the hard margin."""
    solution = load(FORMAT_1 / "nu.model")
    np.testing.assert_allclose([*solution.w, solution.b, solution.objective], [1, -2, -0.5])
    np.testing.assert_allclose(solution.alpha, [0, 0.5, 0.5, 0])
    assert solution.metadata == pytest.approx({"nu": 0.25, "rho": 1})


def test_format_1_one_class():
    """On x = 1, 2, 3, 4, the multipliers sum to 1.5, and go to the rows nearest the origin."""
    solution = load(FORMAT_1 / "one_class.model")
    np.testing.assert_allclose([*solution.w, solution.b], [2, -4])
    np.testing.assert_allclose(solution.alpha, [1, 0.5, 0, 0])
    assert solution.predict([[1.5], [2.5]]).tolist() == [-1, 1]


def test_format_1_offset_and_a_constraint_in_cvxpy():
    """min 2 (w - 3)² with w ≤ 2. The offset of 1 comes out of the intercept."""
    solution = load(FORMAT_1 / "composed.model")
    np.testing.assert_allclose(solution.predict([[0], [1]], offset=1), [3, 5], rtol=1e-6)
    np.testing.assert_allclose(solution.constraints[0].shadow_price, [4], rtol=1e-6)


def test_format_1_estimators():
    """A Poisson regression of two levels' means, and exclusive-or as above."""
    counts, xor = (load(FORMAT_1 / f"{name}.model") for name in ("estimator", "estimator_xor"))
    np.testing.assert_allclose(counts.predict([[0], [1]]), [2, 6])
    assert counts.metadata["note"] == "counts"
    assert counts.metadata["problem"].startswith("Poisson regression")
    np.testing.assert_allclose(xor.decision_function([[2, 3], [-1, 2]]), [6, -2])
    assert counts.certificate.certified
    with pytest.raises(cl.InputError, match="saved from an estimator"):
        xor.kkt()


def test_a_budget_comes_back_in_the_metadata(tmp_path):
    solution = budget_svm([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=0.5).solve()
    solution.save(tmp_path / "svm")
    loaded = load(tmp_path / "svm")
    assert loaded.metadata == pytest.approx({"C": 0.375, "budget": 0.5, "spent": 0.5})
    assert_same(solution.kkt(), loaded.kkt())


def test_multipliers_on_a_cluster_are_gathered_only_if_few(tmp_path, monkeypatch):
    da = pytest.importorskip("dask.array")
    solution = cl.soft_margin_svm(da.from_array(X, (25, 3)), da.from_array(Y, 25)).solve()
    solution.save(tmp_path / "few")
    assert_same(np.asarray(solution.alpha), load(tmp_path / "few").alpha)
    assert np.asarray(solution.kkt().roles).tolist() == load(tmp_path / "few").kkt().roles.tolist()

    monkeypatch.setattr("convexlin._models.storage.multipliers.MOST_GATHERED", 39)
    solution.save(tmp_path / "many")
    load(tmp_path / "many").save(tmp_path / "again")
    loaded = load(tmp_path / "again")
    assert_same(solution.predict(NEW), loaded.predict(NEW))
    for name in ("alpha", "dual_coef", "support"):
        with pytest.raises(cl.InputError, match="40 rows of a Dask array"):
            getattr(loaded, name)


def test_the_reason_for_an_infinite_bound_is_kept(tmp_path):
    solution = cl.ridge([[0.0], [1.0]], [0.0, 1.0]).solve()
    bounds = cl.Certificate(0.0, np.inf, 1e-6, reason="The point is not finite.")
    dataclasses.replace(solution, certificate=bounds).save(tmp_path / "model")
    assert load(tmp_path / "model").certificate == bounds
