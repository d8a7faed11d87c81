"""Bad Dask input is refused with our own error, which names the block."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import convexlin as cl
from convexlin.distributed import BlockError, intake, rows


def blocks(values):
    return da.from_array(values, chunks=(25, -1)[: values.ndim])


@pytest.mark.parametrize("argument", ["X", "y", "sample_weight"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_bad_value_is_located(argument, value, sample):
    X, z, _ = sample(100)
    given = {"X": X, "y": z, "sample_weight": np.ones(100)}
    given[argument][(57, 2)[: given[argument].ndim]] = given[argument][90] = value
    with pytest.raises(cl.InputError, match=r"at row 57.* row 7 of block 2") as caught:
        cl.ridge(**{name: blocks(values) for name, values in given.items()})
    assert (caught.value.argument, caught.value.row) == (argument, 57)
    assert caught.value.column == (2 if argument == "X" else None)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (np.ones(100), None, "1 distinct label"),
        (np.arange(100) // 34, None, r"3 distinct labels \(0, 1, 2\)"),
        (np.arange(100) // 50, np.arange(100) < 50, "Class 1 has sample_weight 0"),
        (np.arange(100) // 50, np.zeros(100), "zero for every row"),
        (np.arange(100) // 50, 60.0 - np.arange(100), "-1 at row 61.* row 11 of block 2"),
        (np.arange(99) // 50, None, "99 values.* 100"),
        (np.ones((100, 2)), None, "one value per row"),
    ],
)
def test_labels_and_weights_are_judged_over_all_blocks(y, weights, message, sample):
    with pytest.raises(cl.InputError, match=message):
        cl.soft_margin_svm(blocks(sample(100)[0]), blocks(y), sample_weight=weights)


def test_missing_labels_and_text_in_a_dataframe():
    table = pd.DataFrame({"a": [0.0, 1, 2, 3], "word": list("pqrs"), "y": ["u", "v", None, "u"]})
    frame = dd.from_pandas(table, npartitions=2)
    with pytest.raises(cl.InputError, match=r"row 2: every row needs a label.* block 1"):
        cl.soft_margin_svm(frame[["a"]], frame.y)
    with pytest.raises(cl.InputError, match=r"'p' at row 0, column 'word'"):
        cl.ridge(frame[["a", "word"]], frame.a)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (da.ones(4), "For one feature"),
        (da.ones((0, 2)), "at least one row"),
        (da.ones((4, 0)), "at least one"),
        (da.ones((4, 2))[:, da.ones(2) > 0], "compute_chunk_sizes"),
        (da.ones((4, 2), dtype=complex), "complex"),
        (da.ones((4, 2)).map_blocks(lambda block: block[:, :1]), "same columns.* block 0"),
    ],
)
def test_wrong_shapes(X, message):
    with pytest.raises(cl.InputError, match=message):
        cl.ridge(X, np.arange(4))


@pytest.mark.parametrize("kernel", [cl.kernels.Gaussian(sigma=1), cl.kernels.Precomputed()])
def test_a_kernel_is_refused_before_anything_is_read(kernel):
    X = da.ones((4, 4)).map_blocks(lambda _: 1 / 0, meta=np.ones((0, 0)))
    with pytest.raises(cl.InputError, match="pairs every row with every other"):
        cl.kernel_svm(X, [0, 0, 1, 1], kernel)


def test_a_readable_problem_is_gathered_only_if_small(sample, monkeypatch):
    X, z, _ = sample(100)
    assert cl.ridge(blocks(X), z).primal().solve() == pytest.approx(
        cl.ridge(X, z).solve().objective
    )
    monkeypatch.setattr(rows, "MOST_GATHERED", 500)
    with pytest.raises(cl.InputError, match="not gathered"):
        cl.ridge(blocks(X), z).dual()


@pytest.mark.parametrize("argument", ["X", "y"])
@pytest.mark.parametrize("number", range(4))
def test_a_block_that_cannot_be_read_is_named(argument, number, sample):
    def damaged(block, block_id):
        if block_id[0] == number:
            raise OSError("bad disk")
        return block

    X, z, _ = sample(100)
    given = {"X": blocks(X), "y": blocks(z)}
    given[argument] = given[argument].map_blocks(damaged, dtype=float)
    with pytest.raises(cl.InputError, match=f"Block {number} of {argument} .*OSError: bad disk"):
        cl.ridge(**given)


def test_data_that_changes_between_passes_earns_no_certificate(sample, monkeypatch):
    monkeypatch.setattr(intake, "HELD_SHARE", 0.0)
    X, z, _ = sample(100)
    order = [slice(None)]
    lazy = blocks(X).map_blocks(lambda block: block[order[0]], dtype=float, name="shuffled")
    model = cl.ridge(lazy, z)
    order[0] = slice(None, None, -1)
    with pytest.raises(cl.InputError, match=r"Block \d of X is not what it was"):
        model.solve()


def test_a_failing_loss_names_the_block(sample):
    class Fragile(cl.losses.Squared):
        def value(self, z, y):
            if len(z) == 7:
                raise ArithmeticError("seven")
            return super().value(z, y)

    X, z, _ = sample(57)
    with pytest.raises(BlockError, match=r"block 2 failed \(ArithmeticError: seven"):
        cl.Model(blocks(X), z, Fragile()).solve("first_order")


def test_bad_rows_to_predict_are_located(sample):
    X, z, _ = sample(100)
    found = cl.ridge(X, z).solve()
    with pytest.raises(cl.InputError, match="has 5 columns"):
        found.predict(blocks(X[:, :5]))
    X[57, 1] = np.nan
    with pytest.raises(cl.InputError, match=r"row 57, column 1.* row 7 of block 2"):
        found.predict(blocks(X)).compute()


@pytest.mark.parametrize("wrap", [np.asarray, blocks])
def test_an_objective_that_would_underflow_is_refused(wrap, sample):
    X, z, _ = sample(100)
    with pytest.raises(cl.InputError, match="Rescale y"):
        cl.least_squares(wrap(X), z * 1e-170)
    with pytest.raises(cl.InputError, match="Rescale the weights"):
        cl.soft_margin_svm(wrap(X), z > 0, C=1e-100, sample_weight=np.full(100, 1e-250))
