"""A real cluster of two worker processes, on the loopback interface."""

import os
import pickle
import signal
import socket

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cli.cli_runs import run
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin

import convexlin as cl
from convexlin.distributed import ClusterError, engine
from convexlin.distributed.rows import DaskRows

N, BLOCKS = 24_000, 4


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **options) as found:
        yield found


@pytest.fixture
def client(cluster):
    with Client(cluster) as found:
        found.wait_for_workers(2, timeout=60)
        yield found


@pytest.fixture(scope="module")
def table(sample):
    X, z, labels = sample(N)
    return pd.DataFrame(X, columns=list("abcdef")).assign(z=z, y=labels)


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("parts")
    dd.from_pandas(table, npartitions=BLOCKS).to_parquet(
        path, write_index=False, compute_kwargs={"scheduler": "sync"}
    )
    return path


def test_parquet_matches_memory(client, folder, table, residence, same_optimum):
    frame, features = dd.read_parquet(folder), list("abcdef")
    for make, target in [(cl.logistic_regression, "y"), (cl.ridge, "z")]:
        found = make(frame[features], frame[target]).solve()
        same_optimum(found, make(table[features], table[target]).solve())
    residuals = table.z - found.predict(frame).compute()
    np.testing.assert_allclose(found.alpha.compute(), 2 * residuals, atol=1e-6)


def test_verify_on_persisted_blocks(client, sample, same_optimum):
    X, _, y = sample(N)
    s = np.arange(N) % 3
    lazy = dask.persist(*(da.from_array(a, chunks=(N // BLOCKS, -1)[: a.ndim]) for a in (X, y, s)))
    report = cl.logistic_regression(*lazy[:2], C=0.01, sample_weight=lazy[2]).verify(
        solvers=["first_order", "clarabel"]
    )
    assert report.status == "verified"
    same_optimum(report.solution, cl.logistic_regression(X, y, C=0.01, sample_weight=s).solve())
    np.testing.assert_allclose(
        report.solution.dual_coef.compute() @ X, report.solution.w, atol=1e-9
    )


def test_iterations_send_equal_graphs_and_return_little(client, cluster, folder, monkeypatch):
    tasks, returned, run_graph = [], [], engine.Engine.run

    class Counter(SchedulerPlugin):
        def update_graph(self, scheduler, **graph):
            tasks.append(len(graph["tasks"]))

    def measured(*arguments):
        values, handles = run_graph(*arguments)
        returned.append(len(pickle.dumps(values)))
        return values, handles

    frame = dd.read_parquet(folder)
    model = cl.logistic_regression(frame[list("abcdef")], frame.y)
    cluster.scheduler.add_plugin(Counter(), name="counter")
    monkeypatch.setattr(engine.Engine, "run", measured)
    model.solve("first_order")
    cluster.scheduler.remove_plugin("counter")
    assert len(tasks) > 10
    assert max(tasks) <= 6 * BLOCKS
    assert max(returned) < BLOCKS * (8 * 7**2 + 600) < N


def test_errors_name_the_block(client, sample):
    def damaged(block, block_id):
        if block_id[0] == 2:
            raise OSError("bad disk")
        return block

    X, z, _ = sample(100)
    with pytest.raises(cl.InputError, match=r"Block 2 of X .*OSError: bad disk"):
        cl.ridge(da.from_array(X, chunks=(25, -1)).map_blocks(damaged, dtype=float), z)
    X[80, 3] = np.nan
    with pytest.raises(cl.InputError, match="row 5 of block 3") as caught:
        cl.ridge(da.from_array(X, chunks=(25, -1)), z)
    assert (caught.value.row, caught.value.column) == (80, 3)


def test_a_closed_client_is_explained(cluster):
    with Client(cluster):
        model = cl.ridge(da.eye(4, chunks=2), np.arange(4))
    with pytest.raises(ClusterError, match="is closed"):
        model.solve()


def test_the_command_line_on_a_scheduler(cluster, folder, table, tmp_path):
    flags = f"--ignore z --model logistic-regression --scheduler {cluster.scheduler_address}"
    before = cluster.scheduler.n_tasks
    result = run(f"fit {folder} {flags} --json -o {tmp_path}/model")
    assert result.status == 0
    assert cluster.scheduler.n_tasks > before + 50
    expected = cl.logistic_regression(table[list("abcdef")], table.y).solve()
    assert result.json["objective"] == pytest.approx(expected.objective, rel=2e-6)
    assert cl.load(tmp_path / "model").certificate.certified


def test_a_scheduler_that_does_not_answer(folder, monkeypatch):
    monkeypatch.setattr(engine, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = run(f"verify {folder} --scheduler tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert result.status == 2
    assert "no Dask scheduler answers" in result.err


def test_a_worker_killed_in_mid_solve(client, folder, table, same_optimum, monkeypatch):
    frame, features = dd.read_parquet(folder), list("abcdef")
    model = cl.soft_margin_svm(frame[features], frame.y, C=0.001)
    sweeps, killed, sweep = [], [], DaskRows.sweep

    def sabotaged(*arguments, **options):
        sweeps.append(sweep(*arguments, **options))
        if len(sweeps) >= 12 and not killed and sweeps[-1][1]:
            (holder, *_), *_ = client.who_has(sweeps[-1][1][0][0].handles).values()
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return sweeps[-1]

    monkeypatch.setattr(DaskRows, "sweep", sabotaged)
    found = model.solve("first_order")
    assert killed
    assert killed[0] not in client.run(os.getpid).values()
    same_optimum(found, cl.soft_margin_svm(table[features], table.y, C=0.001).solve())
