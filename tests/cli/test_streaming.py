"""A folder of files gives the answers of the same rows in one file."""

import numpy as np
import pandas as pd
import pytest
from cli.cli_runs import run

pytest.importorskip("dask.array")


@pytest.fixture(autouse=True)
def _parts(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=90), "town": rng.choice(["a", "b"], 90)})
    table["price"] = 3 * table["size"] + rng.normal(size=90)
    table["label"] = rng.choice(["low", "mid", "top"], 90)
    table.to_csv("whole[1].csv", index=False)
    (folder / "parts").mkdir()
    table[:50].to_csv("parts/1.csv", index=False)
    table[50:].to_csv("parts/2.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "figure"),
    [("--positive mid --model logistic --standardize", "accuracy"), ("--target price", "rmse")],
)
def test_fit_and_predict(flags, figure):
    whole = run(f"fit whole[1].csv {flags} -o whole.model --json").json
    streamed = run(f"fit parts {flags} -o m --json").json
    assert streamed["objective"] == pytest.approx(whole["objective"], rel=2e-6)
    assert streamed["training"] == pytest.approx(whole["training"], rel=1e-3)

    one, many = (run(f"predict m {file} --json").json for file in ("whole[1].csv", "parts/*.csv"))
    assert many["predictions"] == pytest.approx(one["predictions"])
    assert many[figure] == pytest.approx(one[figure])
    assert (many["files"][50][-5:], many["rows"][50]) == ("2.csv", 2)


def test_verify_and_refusals():
    assert run("verify parts --positive mid --solver first_order --solver clarabel --json").json[
        "ok"
    ]
    for line, message in [("parts --positive mid --kernel rbf", "kernel"), ("parts/*.tsv", "tsv")]:
        result = run(f"verify {line}")
        assert result.status == 2
        assert message in result.err


def test_a_scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        flag = f"--scheduler {cluster.scheduler_address}"
        found = run(f"fit parts --target price -o m {flag} --json").json
        predicted = run(f"predict m parts {flag} --json").json
        assert cluster.scheduler.n_tasks > 0
    whole = run("fit whole[1].csv --target price -o m --json").json
    assert found["objective"] == pytest.approx(whole["objective"], rel=2e-6)
    assert predicted["rmse"] == pytest.approx(whole["training"]["rmse"], rel=1e-3)
