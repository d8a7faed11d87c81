"""`Model.verify`: every route on one problem, each judged alone, in one table."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convexlin import solving
from convexlin.arrays import validate
from convexlin.arrays.backend import HOST, to_host
from convexlin.arrays.rows import Block, Rows, Vector
from convexlin.declaration import Declaration
from convexlin.display import Table
from convexlin.errors import InputError
from convexlin.results.solution import Solution
from convexlin.solvers.conic import reduction
from convexlin.solvers.routes import CVXPY_SOLVERS, FORMS, HOST_SOLVERS, SOLVERS, obstacle, route
from convexlin.spec import Point, Spec

_DEFAULT_SOLVERS = ("first_order", *CVXPY_SOLVERS)
_PATIENCE = 10.0
"""Once a CVXPY route has certified, a later one gets this many seconds, or thrice the longest."""
_NOTES = {
    "band": "reduced to a band around the first-order point",
    "working set": "reduced to a working set around the first-order point",
    "columns": "reduced to the columns in use",
    "quadratic": "reduced to QPs of one row per feature",
}


@dataclass(frozen=True)
class RouteResult:
    """One line of the report. ``objective`` and ``gap`` are None for a route that did not run.

    ``status`` is "certified", "fell short", "not applicable", "too large" or "out of time".
    """

    solver: str
    form: str
    status: str
    note: str = ""
    seconds: float = 0.0
    solution: Solution | None = field(default=None, repr=False)

    @property
    def certified(self) -> bool:
        return self.status == "certified"

    @property
    def objective(self) -> float | None:
        return None if self.solution is None else self.solution.objective

    @property
    def gap(self) -> float | None:
        return None if self.solution is None else self.solution.certificate.gap


@dataclass(frozen=True, repr=False)
class Report:
    """The routes side by side.

    ``status`` is "verified" when a CVXPY route and the first-order route both certify, "partial"
    when only one kind does, "contradicted" when two routes' bounds exclude each other, and
    otherwise "failed". ``score_difference`` is the most that two certified routes' scores differ
    on a training row, and ``label_differences`` counts the rows that they label differently.
    The coordinate route is of neither kind, so alone it earns "partial".

    >>> import convexlin as cl
    >>> report = cl.hard_margin_svm([[0], [1], [3], [4]], [0, 0, 1, 1]).verify()
    >>> report.status, round(report.upper, 6)
    ('verified', 0.5)
    """

    title: str
    routes: tuple[RouteResult, ...]
    score_difference: float | None
    label_differences: int | None

    @property
    def _solutions(self) -> list[Solution]:
        return [result.solution for result in self.routes if result.solution]

    @property
    def lower(self) -> float:
        """The best lower bound of any route."""
        return max((s.certificate.lower for s in self._solutions), default=0.0)

    @property
    def upper(self) -> float:
        """The best upper bound of any route."""
        return min((s.certificate.upper for s in self._solutions), default=math.inf)

    @property
    def solution(self) -> Solution | None:
        """The solution with the smallest gap."""
        order = lambda s: (not s.certificate.certified, s.certificate.gap)  # noqa: E731
        return min(self._solutions, key=order, default=None)

    @property
    def status(self) -> str:
        if self.lower > self.upper:
            return "contradicted"
        solvers = {result.solver for result in self.routes if result.certified}
        if "first_order" in solvers and solvers & set(CVXPY_SOLVERS):
            return "verified"
        return "partial" if solvers else "failed"

    @property
    def ok(self) -> bool:
        return self.status == "verified"

    def table(self) -> Table:
        rows = []
        for result in self.routes:
            figures: list[str | None] = [None] * 3
            if result.solution:
                gap = "0" if result.solution.certificate.exact_fit else f"{result.gap:.1e}"
                figures = [f"{result.objective:.10g}", gap, f"{result.seconds:.3f}"]
            remark = ": ".join(filter(None, [result.status, result.note]))
            rows.append((result.solver, result.form, *figures, remark))
        header = ("solver", "form", "objective", "gap", "seconds", "result")
        return Table(header, rows, self.title, self._notes())

    def _notes(self) -> list[str]:
        notes = []
        if best := self.solution:
            meet = (
                "meet" if best.certificate.certified and self.lower <= self.upper else "do not meet"
            )
            notes.append(
                f"Primal and dual {meet}: {self.lower:.12g} <= optimum <= {self.upper:.12g}."
            )
            notes += [f"Assumes that {assumption}." for assumption in best.certificate.assumptions]
        if self.score_difference is not None:
            labels = self.label_differences
            suffix = "" if labels is None else f", and their labels on {labels:,} of the rows"
            notes.append(
                f"The routes' scores differ by at most {self.score_difference:.1e}{suffix}."
            )
        return [*notes, f"Status: {self.status}."]

    def __repr__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def verify(
    declaration: Declaration,
    title: str,
    tol: float,
    device: Any,
    time_limit: float | None,
    solvers: Sequence[str] | None,
    progress: Any,
) -> Report:
    whole = solving.make_budget(tol, time_limit=time_limit)
    iterative = solving.placed(declaration, "first_order", device)
    host = declaration.spec.to(HOST)
    wanted = [(s, f) for s in _chosen(solvers) for f in (FORMS if s in CVXPY_SOLVERS else ["auto"])]
    results: list[RouteResult] = []
    scores: list[Vector] = []
    guide = None
    for position, (solver, form) in enumerate(wanted):
        declared = solver in CVXPY_SOLVERS
        spec, start = host if solver in HOST_SOLVERS else iterative, time.perf_counter()
        seconds = whole.seconds_left / min(len(wanted) - position, 2)
        if time_limit is None and any(r.certified for r in results if r.solver in CVXPY_SOLVERS):
            seconds = max(_PATIENCE, 3 * max(r.seconds for r in results if r.certified))
        budget = solving.make_budget(tol, time_limit=max(seconds, 0.0))
        way = route(spec, solver, form, budget, guide if declared else None)
        skipped = obstacle(spec, solver, budget)
        if skipped or (whole.expired and results):
            results.append(RouteResult(solver, way.form, *(skipped or ("out of time", ""))))
            continue
        solution, state = solving.run(declaration, spec, [way], budget, progress)
        assert state.best
        seconds, point = time.perf_counter() - start, state.best.point
        notes = [_NOTES.get(reduction(spec, solver) or "", "")] if declared else []
        notes += ["stopped at its time limit"] * (state.stop == "time_limit")
        status = "certified" if state.certified else "fell short"
        note = "; ".join(filter(None, notes))
        results.append(RouteResult(solver, way.form, status, note, seconds, solution))
        if state.certified:
            scores.append(host.rows.receive(spec.scores(point.w, point.b), spec.rows))
        if solver == "first_order":
            guide = _moved(point, spec.rows, host.rows)
    return Report(title, tuple(results), *_differences(host, scores))


def _chosen(solvers: Sequence[str] | None) -> list[str]:
    """The first-order route goes first, since large problems are reduced around its point."""
    if solvers is None:
        return list(_DEFAULT_SOLVERS)
    names = [solvers] if isinstance(solvers, str) or not np.iterable(solvers) else solvers
    chosen = dict.fromkeys(validate.choice(name, "solvers", SOLVERS) for name in names)
    if not chosen:
        raise InputError(f"solvers is empty: choose some of {SOLVERS}.", argument="solvers")
    return sorted(chosen, key=lambda name: name != "first_order")


def _moved(point: Point, source: Rows, destination: Rows) -> Point:
    u: Vector | None = point.u and destination.receive(point.u, source)
    return replace(point, w=to_host(point.w), u=u)


def _differences(spec: Spec, scores: list[Vector]) -> tuple[float | None, int | None]:
    if len(scores) < 2:
        return None, None

    def spread(_: Block, *parts: np.ndarray) -> list[list[Any]]:
        low, high = np.min(parts, axis=0), np.max(parts, axis=0)
        return [[float(np.max(high - low))], [int(np.sum((low <= 0) & (high > 0)))]]

    widths, counts = spec.rows.reduce(spread, *scores)
    return max(widths), sum(counts) if spec.loss.classifies else None
