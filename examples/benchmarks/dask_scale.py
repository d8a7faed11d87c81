"""Certified fits on Parquet files larger than the workers' memory, and their cost beside NumPy.

    python examples/benchmarks/dask_scale.py FOLDER [--rows 10000000] [--peer PYTHON]

FOLDER is filled on the first run: 400 bytes a row. PYTHON is an interpreter that has dask-glm and
pyarrow, and need not have convexlin. The in-memory part needs about 1 kB of RAM for each row.
"""

import argparse
import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster, wait
from threadpoolctl import threadpool_limits

FEATURES = [f"x{j}" for j in range(50)]
BLOCK_ROWS, WORKERS = 125_000, 2
MODELS = ("logistic_regression", "soft_margin_svm")
PARTS = ("capped", "memory")


def write_data(folder: Path, rows: int) -> None:
    """Unit-variance features, neighbours correlated at 0.5, and labels about 15% noisy."""
    folder.mkdir(parents=True, exist_ok=True)
    d = len(FEATURES)
    mixing = np.linalg.cholesky(0.5 ** abs(np.subtract.outer(range(d), range(d))))
    w = np.random.default_rng(0).normal(size=d)
    w /= np.linalg.norm(w @ mixing)
    for number, start in enumerate(range(0, rows, BLOCK_ROWS)):
        rng, n = np.random.default_rng([1, number]), min(BLOCK_ROWS, rows - start)
        X = (mixing @ rng.normal(size=(d, n))).T
        y = (X @ w + 0.2 + 0.5 * rng.normal(size=n) > 0).astype(np.int8)
        table = pd.DataFrame(X, columns=FEATURES).assign(y=y)
        table.to_parquet(folder / f"part-{number:05}.parquet", use_dictionary=False)


def load(folder: Path, constant: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """All the rows in memory, perhaps with a column of ones."""
    paths = sorted(folder.glob("*.parquet"))
    y = np.concatenate([pd.read_parquet(path, columns=["y"])["y"] for path in paths])
    X = np.ones((len(y), len(FEATURES) + constant))
    for number, path in enumerate(paths):
        rows = slice(number * BLOCK_ROWS, (number + 1) * BLOCK_ROWS)
        X[rows, : len(FEATURES)] = pd.read_parquet(path, columns=FEATURES)
    return X, y


def in_blocks(array: np.ndarray) -> da.Array:
    """Views of an array as Dask's blocks, which `dask.array.from_array` would copy."""
    views = [array[start : start + BLOCK_ROWS] for start in range(0, len(array), BLOCK_ROWS)]
    name, rest = f"rows-{id(array)}", array.shape[1:]
    graph = {(name, number, 0)[: 1 + array.ndim]: view for number, view in enumerate(views)}
    return da.Array(graph, name, (tuple(map(len, views)), *((d,) for d in rest)), array.dtype)


def from_files(folder: Path, sizes: tuple[int, ...], columns: str | list[str]) -> da.Array:
    """One column or several as a Dask array, with a block for each file."""
    read = dask.delayed(lambda path: np.array(pd.read_parquet(path)[columns], float, order="C"))
    rest = () if isinstance(columns, str) else (len(columns),)
    pairs = zip(sorted(folder.glob("*.parquet")), sizes, strict=True)
    return da.concatenate([da.from_delayed(read(path), (n, *rest), float) for path, n in pairs])


@contextlib.contextmanager
def cluster(memory_limit: float) -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=WORKERS, memory_limit=memory_limit, **options) as workers,
        Client(workers) as client,
    ):
        client.run(exec, "import convexlin.distributed.intake")
        yield client


@contextlib.contextmanager
def traffic() -> Iterator[dict[str, int]]:
    """Count the round trips, the passes among them that read X again, and the bytes returned."""
    from convexlin.distributed.engine import Engine
    from convexlin.distributed.rows import DaskRows

    counts, run, sweep = {"trips": 0, "passes": 1, "bytes": 0}, Engine.run, DaskRows._run

    def counted_run(*arguments: Any) -> Any:
        values, handles = run(*arguments)
        counts["trips"] += 1
        counts["bytes"] += len(pickle.dumps(values))
        return values, handles

    def counted_sweep(rows: Any, program: Any, stored: Any, reads: bool, keeps: bool) -> Any:
        counts["passes"] += reads
        return sweep(rows, program, stored, reads, keeps)

    Engine.run, DaskRows._run = counted_run, counted_sweep
    try:
        yield counts
    finally:
        Engine.run, DaskRows._run = run, sweep


@contextlib.contextmanager
def peak_memory(client: Client) -> Iterator[list[int]]:
    """The most that the workers held together, and a failure if one was restarted."""
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            peak[0] = max(peak[0], sum(worker.memory_info().rss for worker in workers))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
    if not all(worker.is_running() for worker in workers):
        sys.exit("A worker exceeded its memory and was restarted.")


def fit(name: str, X: Any, y: Any) -> tuple[Any, float]:
    """The certificate, and the seconds that it took to check the data, solve and certify."""
    import convexlin

    make, start = getattr(convexlin, name), time.perf_counter()
    solution = make(X, y).solve(progress=False)
    return solution.certificate, time.perf_counter() - start


def describe(name: str, where: str, certificate: Any, seconds: float, more: str = "") -> None:
    figures = f"{seconds:6.1f} s  upper {certificate.upper:.9g}  gap {certificate.gap:.1e}"
    print(f"{name:20} {where:16} {figures}  {more}", flush=True)


def capped(folder: Path, memory: float) -> None:
    from convexlin.distributed import open_dataset

    with cluster(memory / WORKERS) as client:
        start, data = time.perf_counter(), open_dataset(folder)
        print(f"Opened and checked the files in {time.perf_counter() - start:.1f} s.", flush=True)
        for name in MODELS:
            with traffic() as counts, peak_memory(client) as peak:
                result = fit(name, data.X, data.y)
            more = (
                f"{counts['passes']} passes, {counts['trips']} round trips, "
                f"{counts['bytes'] / 1e6:.0f} MB to the client, peak {peak[0] / 1e9:.2f} GB"
            )
            describe(name, "Parquet, capped", *result, more)


def in_memory(folder: Path) -> float:
    """Returns the certified lower bound of the logistic regression."""
    X, y = load(folder)
    bounds, times = {}, {}
    for name in MODELS:
        bounds[name], times[name] = fit(name, X, y)
        describe(name, "NumPy", bounds[name], times[name])

    def compare(where: str, X: da.Array, y: da.Array) -> None:
        for name in MODELS:
            certificate, seconds = fit(name, X, y)
            describe(name, where, certificate, seconds, f"{seconds / times[name]:.2f} x NumPy")

    with threadpool_limits(1), dask.config.set(scheduler="threads", num_workers=WORKERS):
        compare("blocks, threads", in_blocks(X), in_blocks(y))
    del X
    with cluster(psutil.virtual_memory().total // WORKERS):
        X, y = dask.persist(
            *(from_files(folder, in_blocks(y).chunks[0], c) for c in (FEATURES, "y"))
        )
        wait([X, y])
        compare("blocks, cluster", X, y)
    return bounds["logistic_regression"].lower


def dask_glm(folder: Path, lower: float) -> None:
    """L-BFGS on the same objective, stopped at the first point within 1e-6 of the optimum.

    That favours it, since on its own it could not tell when it is there.
    """
    from dask_glm import algorithms
    from dask_glm.regularizers import L2

    class FreeIntercept(L2):
        def f(self, beta: np.ndarray) -> float:
            return (beta[:-1] ** 2).sum() / 2

        def gradient(self, beta: np.ndarray) -> np.ndarray:
            return np.append(beta[:-1], 0.0)

    X, y = map(in_blocks, load(folder, constant=True))
    gaps = []

    def watched(*arguments: Any) -> Any:
        value, gradient = dask.compute(*arguments)
        gaps.append(1 - lower / value)
        if gaps[-1] <= 1e-6:
            raise StopIteration
        return value, gradient

    algorithms.compute, start = watched, time.perf_counter()
    with (
        threadpool_limits(1),
        dask.config.set(num_workers=WORKERS),
        contextlib.suppress(StopIteration),
    ):
        algorithms.lbfgs(X, y, FreeIntercept(), max_iter=1000, tol=0, normalize=False)
    figures = f"{time.perf_counter() - start:6.1f} s  gap {min(gaps):.1e}  {len(gaps)} evaluations"
    print(f"{'dask-glm L-BFGS':20} {'blocks, threads':16} {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--memory", type=float, default=2e9, help="bytes, for all workers together")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has dask-glm")
    parser.add_argument("--lower", type=float, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder / f"{arguments.rows}-rows"
    if arguments.lower is not None:
        dask_glm(folder, arguments.lower)
        return
    if len(list(folder.glob("*.parquet"))) * BLOCK_ROWS < arguments.rows:
        write_data(folder, arguments.rows)
    if "capped" in arguments.parts:
        capped(folder, arguments.memory)
    if "memory" in arguments.parts:
        lower = in_memory(folder)
        if arguments.peer:
            subprocess.run([arguments.peer, *sys.argv, f"--lower={lower!r}"], check=True)


if __name__ == "__main__":
    main()
