"""Time ``problem.solve(method="convexlin")`` on problems written in plain CVXPY.

python examples/benchmarks/hand_written.py [NAME ...] [--peers SECONDS] [--memory] [--times 10]
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import cvxpy as cp
from problems import SIZES
from timing import peak_megabytes, timed

from convexlin._base.display import Table

_CLOSE = 1e-3
"""A peer's answer counts if it is within this share of the certified optimum."""


def solve_with(solver: str, build: Callable[[int], cp.Problem], n: int, pipe: Connection) -> None:
    problem = build(n)
    pipe.send("built")
    start = time.perf_counter()
    try:
        value = problem.solve(solver)
    except cp.SolverError:
        value = math.inf
    pipe.send((time.perf_counter() - start, value))


def best_peer(build: Callable[[int], cp.Problem], n: int, optimum: float, limit: float) -> str:
    """Each runs at CVXPY's defaults in a process of its own, until it is behind the best so far."""
    found = f"over {limit:g}"
    for solver in ["CLARABEL", "SCS", "OSQP"][: 2 + build(100).is_qp()]:
        ours, theirs = multiprocessing.Pipe()
        spawn = multiprocessing.get_context("spawn")
        (process := spawn.Process(target=solve_with, args=(solver, build, n, theirs))).start()
        ours.recv()
        if ours.poll(limit):
            seconds, value = ours.recv()
            if abs(value - optimum) <= _CLOSE * abs(optimum):
                found, limit = f"{seconds:.1f} ({solver})", seconds
        process.kill()
    return found


def main() -> None:
    known = {build.__name__: build for build in SIZES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(known)}")
    parser.add_argument("--peers", type=float, metavar="SECONDS", help="CVXPY's solvers, so long")
    parser.add_argument("--memory", action="store_true", help="measure peak memory too")
    parser.add_argument("--times", type=int, default=1, help="multiply each size")
    parser.add_argument("--device", help='for example "cuda"')
    arguments, rows = parser.parse_args(), []
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown problem {unknown.pop()!r}: choose from {', '.join(known)}")
    for name in arguments.names or known:
        build = known[name]
        problem = build(n := SIZES[build] * arguments.times)

        def solve(problem: cp.Problem = problem) -> float:
            return problem.solve(method="convexlin", warm_start=False, device=arguments.device)

        ours = timed(solve)
        megabytes = f"{peak_megabytes(solve):.0f}" if arguments.memory else None
        peer = best_peer(build, n, ours.result, arguments.peers) if arguments.peers else None
        solution = problem.solver_stats.extra_stats
        gap = f"{solution.certificate.gap:.0e}"
        times = f"{ours.seconds:.2f}", ours.spread
        rows.append([name, f"{n:,}", solution.solver, *times, gap, megabytes, peer])
    print(Table(["problem", "n", "solver", "seconds", "median", "gap", "MB", "best peer, s"], rows))


if __name__ == "__main__":
    main()
