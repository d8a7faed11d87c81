"""Time from arrays to a certified solution, beside scikit-learn if asked.

    python examples/benchmarks/speed.py [WORKLOAD ...] [--peers] [--memory] [--plot gaps.png]

Fashion-MNIST is used if Debian's package dataset-fashion-mnist is installed, or if the variable
FASHION_MNIST names a folder with its files. A peer's gap is measured by convexlin's referee.
"""

from __future__ import annotations

import argparse
from importlib import import_module
from typing import Any

import numpy as np
from timing import peak_megabytes, timed
from workloads import DEFAULT, ON_REQUEST, Workload

import convexlin as cl
from convexlin._base.display import Table


def peer_figures(workload: Workload, X: Any, y: np.ndarray) -> tuple[float, float]:
    assert workload.peer
    path, options = workload.peer
    module, name = path.split(".")
    kind = getattr(import_module(f"sklearn.{module}"), name)
    fit = timed(lambda: kind(**options).fit(X, y))
    return fit.seconds, cl.certify(fit.result, X, y).gap


def draw(runs: dict[str, tuple[cl.Solution, tuple[float, float] | None]], path: str) -> None:
    import matplotlib.pyplot as plt

    _, ax = plt.subplots(figsize=(9, 5), layout="constrained")
    for index, (name, (solution, peer)) in enumerate(runs.items()):
        steps = solution.history
        style = ("o-", "s--")[index // 10]
        (line,) = ax.loglog([s.seconds for s in steps], [s.gap for s in steps], style, label=name)
        if peer:
            ax.plot(*peer, "x", color=line.get_color(), markersize=9)
    ax.set(xlabel="seconds", ylabel="certified gap", title="Gap against time (x: scikit-learn)")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    plt.savefig(path, dpi=100)


def main() -> None:
    known = DEFAULT | ON_REQUEST
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=f"some of {', '.join(known)}")
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--device", help='for example "cuda"')
    parser.add_argument("--peers", action="store_true", help="time scikit-learn too")
    parser.add_argument("--memory", action="store_true", help="measure peak memory too")
    parser.add_argument("--plot", metavar="FILE", help="draw the gap against time")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(known):
        parser.error(f"unknown workload {unknown.pop()!r}: choose from {', '.join(known)}")

    rows, runs = [], {}
    for name in arguments.workloads or DEFAULT:
        workload = known[name]
        X, y = workload.data()

        def solve(w: Workload = workload, X: Any = X, y: Any = y, **more: Any) -> cl.Solution:
            return w.declare(X, y).solve(arguments.solver, device=arguments.device, **more)

        ours = timed(solve)
        peer = peer_figures(workload, X, y) if arguments.peers and workload.peer else None
        if arguments.plot:  # with a listener, the bounds are also checked along the way
            runs[name] = solve(progress=lambda step: None), peer
        rows.append(
            [
                name,
                f"{X.shape[0]:,} x {X.shape[1]:,}",
                ours.result.solver,
                f"{ours.seconds:.2f}",
                ours.spread,
                f"{ours.result.certificate.gap:.0e}",
                f"{peak_megabytes(solve):.0f}" if arguments.memory else None,
                *((f"{peer[0]:.2f}", f"{peer[1]:.0e}") if peer else (None, None)),
            ]
        )
    header = ["workload", "size", "solver", "seconds", "median", "gap", "MB", "peer s", "peer gap"]
    print(Table(header, rows))
    if arguments.plot:
        draw(runs, arguments.plot)


if __name__ == "__main__":
    try:
        main()
    except cl.ConvexlinError as error:
        raise SystemExit(str(error)) from error
