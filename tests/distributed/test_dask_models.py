"""Models on Dask collections, in this process, against the same models in memory."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import convexlin as cl
from convexlin.distributed import program
from convexlin.distributed.rows import DaskRows

pytestmark = pytest.mark.usefixtures("one_thread")

RULES = [cl.constraints.NonNegative([0, 1]), cl.constraints.CovarianceBound(2, 0.05)]


def uneven(values, columns=None):
    """Blocks of very different sizes, two of them empty."""
    n = len(values)
    rows = (0, n // 3, 1, 0, n // 2, n - n // 3 - 1 - n // 2)
    return da.from_array(values, chunks=(rows, columns or -1)[: values.ndim])


def counted(X, blocks):
    """X, and a list that grows by one whenever a block of it is read."""
    reads = []
    array = da.from_array(X, chunks=(len(X) // blocks, -1))
    return array.map_blocks(lambda b: reads.append(1) or b, meta=X[:0], name="counted"), reads


@pytest.mark.parametrize(
    ("make", "classifies"),
    [
        (cl.least_squares, False),
        (cl.ridge, False),
        (lambda X, y, **more: cl.lasso(X, y, lam=300, **more), False),
        (lambda X, y, **more: cl.ridge(X, y, constraints=RULES, **more), False),
        (lambda X, y, **more: cl.Model(X, y, cl.losses.Quantile(0.3), **more), False),
        (cl.logistic_regression, True),
        (lambda X, y, **more: cl.logistic_regression(X, y, C=np.inf, **more), True),
        (cl.soft_margin_svm, True),
        (lambda X, y, **more: cl.soft_margin_svm(X, y, constraints=RULES, **more), True),
    ],
)
def test_weighted_uneven_blocks_reach_the_optimum(
    make, classifies, residence, sample, same_optimum
):
    # Small problems go to CVXPY whole, and large ones through sweeps and reductions.
    n = 200 if residence == "held" else 7000
    X, z, labels = sample(n)
    y, s = labels if classifies else z, np.random.default_rng(1).integers(0, 3, n)
    s[: n // 3] = 0  # a whole block without weight
    lazy = uneven(X, (2, 4)), da.from_array(y, chunks=n // 7)
    found = make(*lazy, sample_weight=da.from_array(s, chunks=n // 2)).solve()
    same_optimum(found, make(X, y, sample_weight=s).solve())
    assert found.kkt().ok
    alpha = found.alpha.compute()
    assert alpha.shape == (n,)
    assert not alpha[s == 0].any()


def test_least_squares_has_the_digits_of_a_qr_factorization():
    rng = np.random.default_rng(0)
    X = np.vander(rng.uniform(1, 2, 8000), 7)[:, :-1]
    y = X.sum(axis=1) + 1e-6 * rng.normal(size=len(X))
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
    found = cl.least_squares(da.from_array(X, chunks=(200, -1)), y).solve()
    np.testing.assert_allclose([*found.w, found.b], expected, rtol=1e-7)


@pytest.mark.parametrize("make", [cl.logistic_regression, lambda X, y: cl.lasso(X, y, lam=40)])
def test_sparse_blocks_beside_a_dense_one(make, residence, same_optimum):
    rng = np.random.default_rng(0)
    X = sp.random_array((3000, 450), density=0.02, format="csr", rng=rng)
    y = np.sign(X @ rng.normal(size=450) + 0.3 * rng.normal(size=3000))
    kinds = [sp.csr_matrix, sp.coo_array, lambda block: block.toarray()]
    blocks = [
        da.from_delayed(dask.delayed(kind)(X[i * 1000 : i * 1000 + 1000]), (1000, 450), float)
        for i, kind in enumerate(kinds)
    ]
    found = make(da.concatenate(blocks), y).solve()
    same_optimum(found, make(X, y).solve())
    np.testing.assert_allclose(
        found.decision_function(da.concatenate(blocks)), X @ found.w + found.b
    )


def test_far_off_float32_columns_in_blocks_of_unknown_size(residence, sample, same_optimum):
    X, _, y = sample(9000)
    X = (X + 1e4).astype(np.float32)
    keep = np.arange(9000) % 3 > 0
    keep[:1500] = False
    mask = da.from_array(keep, chunks=1500)
    lazy = da.from_array(X, chunks=(1500, -1))[mask], da.from_array(y, chunks=1500)[mask]
    assert np.isnan(lazy[0].shape[0])
    same_optimum(cl.soft_margin_svm(*lazy).solve(), cl.soft_margin_svm(X[keep], y[keep]).solve())


def test_dataframes_keep_their_names(residence, sample, same_optimum):
    X, _, y = sample(5000, 3)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame[frame.a > -1], table[table.a > -1]
    rule = cl.constraints.Bounds(-0.1, 0.1, ["b"])
    found = cl.logistic_regression(frame[["a", "b", "c"]], frame.y, constraints=rule).solve()
    reference = cl.logistic_regression(table[["a", "b", "c"]], table.y, constraints=rule).solve()
    same_optimum(found, reference)
    assert found.feature_names == ("a", "b", "c")
    assert found.classes.tolist() == ["no", "yes"]
    shuffled = frame[["y", "c", "b", "a"]]
    assert (found.predict(shuffled).compute() == found.predict(table)).all()
    with pytest.raises(cl.InputError, match="lacks the column 'c'"):
        found.predict(frame[["a", "b"]])


def test_hard_margin_and_its_witness(sample, same_optimum):
    X, _, overlapping = sample(600, 3)
    y = np.sign(X[:, 0])
    apart = X + 0.2 * np.outer(y, [1, 0, 0])
    same_optimum(cl.hard_margin_svm(uneven(apart), y).solve(), cl.hard_margin_svm(apart, y).solve())
    with pytest.raises(cl.NoMinimizerError):
        cl.logistic_regression(uneven(apart), y, C=np.inf).solve()
    with pytest.raises(cl.NotSeparableError) as caught:
        cl.hard_margin_svm(uneven(X), overlapping).solve()
    weights = caught.value.weights.compute()
    for label in ("no", "yes"):
        np.testing.assert_allclose(
            weights * (overlapping == label) @ X, caught.value.point, atol=1e-9
        )


@pytest.mark.parametrize("make", [cl.logistic_regression, cl.soft_margin_svm, cl.least_squares])
def test_verify_gathers_only_reduced_problems(make, sample, monkeypatch):
    X, _, labels = sample(16_000)
    gathered, select = [], DaskRows.select

    def watched(*arguments, **options):
        chosen = select(*arguments, **options)
        gathered.append(len(chosen[0].y))
        return chosen

    monkeypatch.setattr(DaskRows, "select", watched)
    monkeypatch.delattr(DaskRows, "whole")
    monkeypatch.setattr(DaskRows, "join", None)
    report = make(uneven(X), 1.0 * (labels == "yes")).verify()
    assert report.status == "verified"
    assert report.score_difference < 0.05
    assert max(gathered, default=0) <= len(X) / 8


def test_results_stay_lazy_and_mean_what_they_do_in_memory(sample, tmp_path):
    X, _, y = sample(4000)
    s = np.arange(len(X)) % 4
    model = cl.soft_margin_svm(uneven(X), y, C=0.1, sample_weight=s)
    found = model.solve()
    lazy = found.alpha, found.dual_coef, found.support, found.kkt().roles
    assert all(isinstance(array, da.Array) for array in lazy)
    alpha, beta, support, roles = dask.compute(*lazy)
    np.testing.assert_allclose(beta @ X, found.w, atol=1e-10)
    assert (support == np.flatnonzero(alpha)).all()
    assert ((roles == "inactive") == (alpha == 0)).all()
    in_memory = cl.soft_margin_svm(X, y, C=0.1, sample_weight=s)
    assert in_memory.certify(found.w, found.b, alpha=alpha).certified
    assert model.certify(found.w, found.b, alpha=found.alpha.rechunk(5000)).certified
    assert model.certify(dual_coef=found.dual_coef, b=found.b, alpha=alpha).certified
    assert not model.certify(1.05 * found.w, found.b).certified
    found.save(tmp_path / "model")
    np.testing.assert_array_equal(cl.load(tmp_path / "model").alpha, alpha)


def test_predictions_read_nothing_until_computed(sample):
    X, _, y = sample(400)
    found = cl.logistic_regression(X, y).solve()
    lazy, reads = counted(X, 4)
    methods = found.predict, found.decision_function, found.predict_proba
    results = [method(lazy) for method in methods]
    assert not reads
    assert [result.shape for result in results] == [(400,), (400,), (400, 2)]
    assert (results[0].compute() == found.predict(X)).all()
    for result, method in zip(results[1:], methods[1:], strict=True):
        np.testing.assert_allclose(result.compute(), method(X))


def test_only_sweeps_that_need_x_read_it(residence, sample):
    X, _, y = sample(8000)
    lazy, reads = counted(X, 4)
    rows = cl.logistic_regression(lazy, y)._declaration.rows
    assert len(reads) == (4 if residence == "held" else 8)
    reads.clear()
    scores = rows.map(lambda block: block.X.times(np.ones(6)))
    doubled = rows.map(lambda _, z: 2 * z, scores)
    assert not reads
    for vector, factor in [(doubled, 2), (scores, 1)]:
        assert rows.sums(lambda _, z: [z], vector) == pytest.approx([factor * X.sum()])
    assert len(reads) == (0 if residence == "held" else 4)


def test_a_wrong_forecast_is_repaired(residence, sample):
    X, z, _ = sample(100)
    rows = cl.ridge(uneven(X), z)._declaration.rows

    def sometimes(block):
        return [block.X.dense().sum() if block.y[0] != 1 else 0.0]

    assert program.rehearse(lambda block: (sometimes(block), ()), []) == []
    assert rows.reduce(sometimes) == pytest.approx([X.sum()])


def test_a_map_reads_its_closure_when_it_is_called(sample):
    X, z, _ = sample(100)
    rows, factor = cl.ridge(uneven(X), z)._declaration.rows, np.array(2.0)
    doubled = rows.map(lambda block: factor * block.y)
    factor += 1
    np.testing.assert_array_equal(rows.fetch(doubled), 2 * z)


def test_many_blocks_are_merged_in_order(sample):
    X, z, _ = sample(1100)
    rows = cl.ridge(da.from_array(X, chunks=(11, -1)), z)._declaration.rows
    np.testing.assert_array_equal(rows.join(rows.map(lambda block: block.y)), z)


def test_dask_is_not_imported_for_data_in_memory():
    code = (
        "import sys, convexlin as cl; cl.ridge([[0], [1]], [0, 1]).solve().predict([[2]]);"
        "sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
