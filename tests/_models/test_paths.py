"""A path gives what separate solves give, point by point, for less work."""

import gc
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from own_parts import DeadZone, Expectile

import convexlin as cl
from convexlin import constraints, losses, penalties
from convexlin._models.paths import batched
from convexlin._models.paths.path import Path
from convexlin._solvers.conic import backends
from convexlin._solvers.paths import newton
from convexlin.kernels import Gaussian, Polynomial
from convexlin.kernels.gram import Gram

VALUES = np.geomspace(0.05, 20, 12)


def data(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) * rng.uniform(0.3, 3, d) + rng.standard_normal(d)
    t = X[:, :3] @ [1.0, -1.0, 0.5] + rng.standard_normal(n)
    return X, t, t > np.median(t)


X, T, Y = data(60, 4)
WEIGHTS = np.resize([1.0, 0.0, 2.5, 0.3], 60)
WIDE, TALL, MIDDLE = data(40, 500), data(12_000, 20), data(1500, 3)
MODELS = {
    "ridge": ("lam", lambda v: cl.ridge(X, T, v, sample_weight=WEIGHTS)),
    "lasso": ("lam", lambda v: cl.lasso(X, T, v, intercept=False)),
    "lasso_wide": ("lam", lambda v: cl.lasso(*WIDE[:2], v)),
    "lasso_sparse": ("lam", lambda v: cl.lasso(sp.csr_array(X * (X > 0)), T, v)),
    "lasso_twin_columns": ("lam", lambda v: cl.lasso(X[:, [0, 1, 1, 2, 0]], T, v)),
    "lasso_bounded": (
        "lam",
        lambda v: cl.lasso(X, T, v, constraints=constraints.Bounds(-0.5, 0.7)),
    ),
    "elastic_net": ("C", lambda v: cl.Model(X, T, losses.Huber(), penalties.ElasticNet(), v)),
    "logistic": ("C", lambda v: cl.logistic_regression(X, Y, v, sample_weight=WEIGHTS)),
    "logistic_tall": ("C", lambda v: cl.logistic_regression(*TALL[::2], v)),
    "logistic_l1_tall": ("lam", lambda v: cl.Model(*TALL[::2], losses.Logistic(), penalties.L1(v))),
    "svm": ("C", lambda v: cl.soft_margin_svm(X, Y, v, sample_weight=WEIGHTS)),
    "svm_lam": ("lam", lambda v: cl.soft_margin_svm(X, Y, lam=v, intercept=False)),
    "svm_twin_rows": ("C", lambda v: cl.soft_margin_svm(np.vstack([X, X]).round(), [*Y, *Y], v)),
    "svm_tall": ("C", lambda v: cl.soft_margin_svm(*TALL[::2], v)),
    "svm_constrained": (
        "C",
        lambda v: cl.soft_margin_svm(X, Y, v, constraints=constraints.SumTo(2)),
    ),
    "quantile": ("lam", lambda v: cl.Model(X, T, losses.Quantile(0.3), penalties.L2(v))),
    "own": ("C", lambda v: cl.Model(X, T, Expectile(), DeadZone(), v)),
    "kernel_svm": (
        "C",
        lambda v: cl.kernel_svm(X, Y, Gaussian(gamma=0.1), v, sample_weight=WEIGHTS),
    ),
    "kernel_svm_large": ("C", lambda v: cl.kernel_svm(*MIDDLE[::2], Gaussian(gamma=0.1), v)),
    "kernel_ridge": ("lam", lambda v: cl.kernel_ridge(X, T, Polynomial(2), v)),
    "kernel_tube": (
        "C",
        lambda v: cl.Model(
            X, T, losses.EpsilonInsensitive(), penalties.L2(), v, Gaussian(gamma=0.1)
        ),
    ),
}


def assert_agrees(path, declare, every=3):
    assert path.certified
    for value, solution in list(zip(path.values, path, strict=True))[::-every]:
        alone = declare(value).solve().certificate
        assert max(alone.lower, solution.certificate.lower) <= min(
            alone.upper, solution.certificate.upper
        )
        point = {"dual_coef": solution.dual_coef} if solution.w is None else {"w": solution.w}
        assert (
            declare(value).certify(b=solution.b, alpha=solution.alpha, tol=2e-6, **point).certified
        )


@pytest.mark.parametrize("name", MODELS)
def test_each_point_is_the_separate_solution(name):
    parameter, declare = MODELS[name]
    assert_agrees(declare(0.7).path(**{parameter: VALUES}), declare)


@pytest.mark.parametrize("solver", ["clarabel", "osqp", "first_order"])
@pytest.mark.parametrize("name", ["lasso", "svm", "kernel_svm"])
def test_a_named_solver_solves_every_point(name, solver):
    parameter, declare = MODELS[name]
    path = declare(1.0).path(**{parameter: VALUES[::3]}, solver=solver)
    assert {solution.solver for solution in path} == {solver}
    assert_agrees(path, declare)


@pytest.mark.parametrize("name", ["lasso_wide", "logistic", "logistic_tall", "svm", "kernel_svm"])
def test_a_point_takes_about_one_step(name):
    parameter, declare = MODELS[name]
    path = declare(1.0).path(**{parameter: np.geomspace(1, 10, 15)})
    quick = [s for s in path if s.solver in ("newton", "active_set") and len(s.history) <= 2]
    assert len(quick) >= 13


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Squared(), losses.SquaredHinge()])
def test_an_l1_path_has_each_point_judged_once(loss, monkeypatch):
    """A verdict too early sets off compensated arithmetic and a factorization of X."""
    monkeypatch.setattr(newton, "_COSTLY_PASS", 0)
    X, _, y = data(100, 600)
    path = cl.Model(X, 2.0 * y - 1, loss, penalties.L1()).path(lam=np.geomspace(20, 2, 15))
    assert [len(solution.history) for solution in path[1:]] == [1] * 14


def test_the_lasso_on_orthogonal_columns_is_soft_thresholding():
    Q, lam = np.linalg.qr(X)[0], [3.0, 100.0, 0.0, 3.0, 12.0]
    path = cl.lasso(Q, T, intercept=False).path(lam=lam)
    expected = [np.sign(T @ Q) * np.maximum(abs(T @ Q) - value / 2, 0) for value in lam]
    np.testing.assert_allclose(path.w, expected, rtol=1e-9)
    assert path.values.tolist() == lam


BATCHED = {
    "lasso": ("lam", lambda v: cl.lasso(*WIDE[:2], v, intercept=False)),
    "weighted": ("lam", lambda v: cl.lasso(*WIDE[:2], v, sample_weight=WEIGHTS[:40])),
    "net": ("C", lambda v: cl.Model(*WIDE[:2], losses.Squared(), penalties.ElasticNet(9, 2), v)),
}


@pytest.mark.parametrize("name", BATCHED)
def test_a_large_lasso_path_is_bounded_all_at_once(name, monkeypatch):
    monkeypatch.setattr(batched, "_FEW_ENTRIES", 0)
    parameter, declare = BATCHED[name]
    path = declare(0.7).path(**{parameter: np.geomspace(0.3, 900, 30)})
    assert {solution.solver for solution in path} == {"active_set"}
    assert_agrees(path, declare, every=10)
    assert all(s.certificate.lower <= s.objective <= s.certificate.upper for s in path)


def test_a_point_that_the_batch_leaves_open_is_solved_by_itself(monkeypatch):
    def spoiled(*arguments):
        points = lasso(*arguments)
        points.W[2] *= 1.01
        return points

    lasso, lam = batched.lasso, np.array([5.0, 3.0, 2.0, 1.0, 0.5, 0.0])
    monkeypatch.setattr(batched, "_FEW_ENTRIES", 0)
    monkeypatch.setattr(batched, "lasso", spoiled)
    Q = np.linalg.qr(X)[0]
    path = cl.lasso(Q, T, intercept=False).path(lam=lam)
    expected = np.sign(T @ Q) * np.maximum(abs(T @ Q) - lam[:, None] / 2, 0)
    np.testing.assert_allclose(path.w, expected, rtol=1e-9)
    assert [i for i, each in enumerate(path) if each.solver != "active_set"] == [2, 5]


def test_a_path_is_a_sequence_with_arrays_and_a_table():
    path = pickle.loads(pickle.dumps(cl.soft_margin_svm(X, Y).path(C=[10, 0.1, 1])))
    assert (path.w.shape, path.alpha.shape, path.b.shape) == ((3, 4), (3, 60), (3,))
    np.testing.assert_allclose(path.alpha.max(axis=1), [10, 0.1, 1])
    np.testing.assert_allclose(path.dual_coef @ X, path.w, atol=1e-9)
    assert path.objective.tolist() == [solution.objective for solution in path]
    assert (path.gap <= 1e-6).all()
    assert isinstance(path[1:], Path)
    assert path[1:][-1] is path[2]
    header, _, *rows = repr(path).splitlines()
    assert header.split()[:3] == ["C", "objective", "gap"]
    assert [row.split()[0] for row in rows] == ["10", "0.1", "1"]
    assert path._repr_html_().count("<tr>") == 4


def test_a_kernel_is_computed_once_and_not_kept(monkeypatch):
    kernel, against, entries = Gaussian(gamma=0.1), Gaussian.against, []

    def counted(self, B, precise=False):
        entries.append(60 * B.shape[0])
        return against(self, B, precise)

    model = cl.kernel_svm(X, Y, kernel)
    monkeypatch.setattr(Gaussian, "against", counted)
    path = model.path(C=VALUES)
    assert sum(entries) == 60 * 60
    assert path.w is None
    np.testing.assert_array_equal(
        path[3].predict(X), cl.kernel_svm(X, Y, kernel, VALUES[3]).solve().predict(X)
    )
    gc.collect()
    assert not any(type(item) is Gram and item._cache is not None for item in gc.get_objects())


def test_a_kept_gram_matrix_still_counts_its_rounding():
    gram = cl.kernel_svm(X, Y, Polynomial(3))._declaration.spec.gram
    kept, index = gram.cached(), np.array([5, 1, 40])
    np.testing.assert_array_equal(kept.rounding(False)[1], gram.rounding(False)[1])
    assert kept.rounding(False)[1].all()
    np.testing.assert_allclose(kept.matrix(index), gram.matrix(index), rtol=1e-13)


def test_max_iter_is_for_each_point(monkeypatch):
    expired, solve = [], backends.solve
    monkeypatch.setattr(backends, "solve", lambda *a: expired.append(a[-1].expired) or solve(*a))
    with pytest.warns(cl.NotCertifiedWarning, match="Raise max_iter") as caught:
        cl.lasso(X, T).path(lam=[9, 1], solver="clarabel", max_iter=1, strict=False)
    assert expired == [False, False]
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_a_point_that_falls_short_is_named():
    model, options = cl.soft_margin_svm(X, Y), {"solver": "first_order", "max_iter": 2}
    with pytest.raises(cl.NotCertifiedError, match=r"At C=3: .*max_iter"):
        model.path(C=[5, 3], **options)
    with pytest.warns(cl.NotCertifiedWarning, match="At C=[35]"):
        path = model.path(C=[5, 3], strict=False, **options)
    assert not path.certified
    assert "NO" in repr(path)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (cl.ridge(X, T), {}, "either C"),
        (cl.ridge(X, T), {"C": [1], "lam": [1]}, "either C"),
        (cl.ridge(X, T), {"lam": []}, "list of values"),
        (cl.ridge(X, T), {"lam": 2.0}, "list of values"),
        (cl.ridge(X, T), {"lam": [1, -1]}, "lam=-1"),
        (cl.ridge(X, T), {"C": [1, np.nan]}, "C=nan"),
        (cl.ridge(X, T), {"C": [0]}, "C=0"),
        (cl.ridge(X, T), {"C": [1], "tol": 2}, "tol=2"),
        (cl.ridge(X, T), {"C": [1], "solver": "best"}, "not known"),
        (cl.kernel_ridge(X, T, Polynomial(2)), {"lam": [0]}, "lam=0"),
        (cl.least_squares(X, T), {"C": [1]}, "Add a penalty"),
        (cl.hard_margin_svm(X, Y), {"C": [1]}, "soft_margin_svm"),
        (MODELS["elastic_net"][1](1), {"lam": [1]}, "no single lam"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(cl.InputError, match=message):
        model.path(**options)
