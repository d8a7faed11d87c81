"""The CVXPY routes: a small problem is scaled, solved and polished; a large one is reduced."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from convexlin._base.arrays.place import HOST
from convexlin._certificate.basis import can_factor, factoring_work, factors_quickly
from convexlin._certificate.referee import Referee
from convexlin._problem import formulations
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.conic import backends
from convexlin._solvers.conic.polish import polish
from convexlin._solvers.conic.refine import refine
from convexlin._solvers.conic.scaling import margin_size, natural_size, scaled
from convexlin._solvers.first_order.route import solve_subproblem
from convexlin._solvers.limits import Obstacle, SolverLimits
from convexlin._solvers.reductions.columns import active_columns, has_idle_columns
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin._solvers.reductions.least_squares import quadratic_models
from convexlin._solvers.reductions.shrinking import count_active, shrinking

_DIRECT_ROWS, _DIRECT_ENTRIES, _DIRECT_KERNEL = 10_000, 500_000, 1500
"""Reducing is faster at any size, but leans on the first-order point. So a problem is solved whole
while that takes about three seconds: see examples/benchmarks/reductions.py."""
_LARGEST_KERNEL, _LARGEST_REDUCED_KERNEL, _LARGEST_SQUARE = 3000, 30_000, 2000
_COMPILING, _SCALAR = 5000, 5
"""Compiling an entry, and a term of a sparse factorization, take as long as so many dense terms."""
_SAME_SCALE = 0.03, 30  # an attempt within these factors of an earlier one would repeat it
_SEPARABLE_SCALES = 1e4, 1e8, 1e12  # of the objective, in units of the penalty of a unit margin


def reduction(spec: Spec, solver: str) -> str | None:
    """The reduction that this problem's size calls for."""
    rows = spec.rows
    if spec.gram:
        direct = rows.n <= (_DIRECT_KERNEL if spec.piecewise_linear else _LARGEST_KERNEL)
        return None if direct else "working set"
    if has_idle_columns(spec) and rows.entries > _DIRECT_ENTRIES / 10 and rows.d > rows.n:
        return "columns"
    # Exponential cones, and OSQP on many kinks, slow down or fail long before memory runs out.
    sturdy = solver == "clarabel" and not spec.loss.smooth
    most_rows = _DIRECT_ROWS if sturdy else _DIRECT_ROWS / 5
    small = rows.n <= most_rows and rows.entries <= _DIRECT_ENTRIES
    if small or rows.n <= 3 * rows.d:
        return None
    if spec.piecewise_linear:
        return "shrinking"
    return "quadratic" if spec.loss.smooth else None


def unsupported(spec: Spec, solver: str, limits: SolverLimits) -> Obstacle | None:
    """Why the route cannot run, or None."""
    if solver == "osqp" and not _is_quadratic_program(spec):
        return Obstacle(f"OSQP solves quadratic programs, and {spec.loss!r} makes none")
    rows, kind = spec.rows, reduction(spec, solver)
    if spec.gram and rows.n > _LARGEST_REDUCED_KERNEL:
        return Obstacle(
            f"a kernel on {rows.n:,} rows leaves it too small a share of the work", too_large=True
        )
    if spec.gram and kind and not spec.piecewise_linear:
        return Obstacle(
            f"all {rows.n:,} rows have multipliers, so no working set is small", too_large=True
        )
    side = min(rows.n, rows.d)
    factored = not spec.gram and kind != "columns"  # a kernel is small, or has a working set
    if factored and rows.entries > _DIRECT_ENTRIES / 10 and side > _LARGEST_SQUARE:
        return Obstacle(
            f"even reduced, it needs a {side:,} x {side:,} factorization", too_large=True
        )
    if not (kind or spec.gram) and rows.entries > max(limits.memory / 200, _DIRECT_ENTRIES):
        return Obstacle(
            f"its {rows.entries:,} entries have no reduction that fits in memory", too_large=True
        )
    return None


def conic(
    spec: Spec, solver: str, form: str, limits: SolverLimits, guide: PrimalDual | None = None
) -> Iterator[PrimalDual]:
    """``guide`` is a first-order point to reduce around; one is computed if it is needed."""
    method, kind = _ConicSolver(solver, form), reduction(spec, solver)
    dense = not spec.gram and (kind == "quadratic" or spec.unpenalized)
    if dense and not (factors_quickly(spec) or limits.affords(factoring_work(spec))):
        return
    points: Iterator[PrimalDual]
    if kind in ("shrinking", "working set"):
        guide = guide or solve_subproblem(spec, None, replace(limits, max_iter=None))
        points = _around(spec, guide, method, limits) if guide and guide.u else iter(())
    elif kind == "columns":
        points = active_columns(spec, None, method.solve_subproblem, limits)
    elif kind == "quadratic":
        points = quadratic_models(spec, method.solve_subproblem, limits)
    else:
        points = method.attempts(spec, limits)
    plain = spec.loss.quadratic and spec.unpenalized and not spec.polyhedron
    for point in points:
        yield refine(spec, point) if plain and can_factor(spec) and point.w is not None else point
    newton = kind is None and spec.loss.smooth and not spec.gram and spec.rows.d <= _LARGEST_SQUARE
    if newton and limits.affords(factoring_work(spec)):
        yield from quadratic_models(spec, method.solve_subproblem, limits)


def _around(
    spec: Spec, guide: PrimalDual, method: _ConicSolver, limits: SolverLimits
) -> Iterator[PrimalDual]:
    if spec.gram:
        return Decomposition(spec, guide, method.solve_subproblem, limits).points(_DIRECT_KERNEL)
    assert guide.u
    rows, z = spec.rows, spec.scores(guide.w, float(guide.b))
    count = count_active(spec, z, guide.u)
    largest = max(min(4 * _DIRECT_ENTRIES // rows.longest_row, 2 * _DIRECT_ROWS), 3 * rows.d)
    size = min(int(1.5 * count) + 300, largest)
    return shrinking(spec, guide, method.solve_subproblem, size, largest, limits)


def _is_quadratic_program(spec: Spec) -> bool:
    x = cp.Variable(1)
    parts = [spec.loss.cvxpy_primal(x, cp.Constant(np.ones(1)), 1.0), spec.penalty.cvxpy_primal(x)]
    return all(cp.Problem(cp.Minimize(objective), rules).is_qp() for objective, rules in parts)


@dataclass(frozen=True)
class _ConicSolver:
    solver: str
    form: str

    def solve_subproblem(
        self, spec: Spec, start: PrimalDual | None, limits: SolverLimits
    ) -> PrimalDual | None:
        """One answer to a reduced problem: the first that could be polished, or else the last."""
        answer = None
        for number, (raw, polished) in enumerate(self._answers(spec.to(HOST), limits)):
            answer = polished or raw or answer
            if polished or number:
                break
        return answer

    def attempts(self, spec: Spec, limits: SolverLimits) -> Iterator[PrimalDual]:
        for raw, polished in self._answers(spec, limits):
            # The empty point reports a failure, so that the loop can look for its cause.
            yield from [point for point in (polished, raw) if point] or [PrimalDual()]

    def _answers(
        self, spec: Spec, limits: SolverLimits
    ) -> Iterator[tuple[PrimalDual | None, PrimalDual | None]]:
        """No one scale suits every C, so later attempts take theirs from the earlier answers."""
        size = natural_size(spec)
        raw, polished = self._attempt(spec, size, math.inf, False, limits)
        yield raw, polished
        if limits.expired:
            return
        tried: list[float] = []
        for _ in range(4):
            if raw and not spec.fixed:
                size = _size_of(spec, raw, limits) or size
            if not any(_SAME_SCALE[0] < size / other < _SAME_SCALE[1] for other in tried):
                tried.append(size)
                raw, polished = self._attempt(spec, size, 1e9, True, limits)
                yield raw, polished
            if limits.expired:
                return
        if spec.loss.classifies and spec.loss.attains_minimum:  # it may be separable, or nearly
            # A hard margin's first attempt was at the margin's own size.
            for factor in _SEPARABLE_SCALES if spec.loss.hard else (1.0, *_SEPARABLE_SCALES):
                if not limits.expired and (spec.loss.hard or factor * margin_size(spec) < tried[0]):
                    yield self._attempt(spec, factor * margin_size(spec), 1e6, True, limits)

    def _attempt(
        self, spec: Spec, size: float, heaviest: float, careful: bool, limits: SolverLimits
    ) -> tuple[PrimalDual | None, PrimalDual | None]:
        if not limits.affords(_setup_work(spec)):
            return None, None
        inner, restore = scaled(spec, size, heaviest)
        build = formulations.dual if self.form == "dual" else formulations.primal
        problem, values = build(inner, for_solver=True)
        if not backends.solve(problem, self.solver, careful, limits):
            return None, None
        w, b, a, mu = values()
        (_, y, c), rows = inner.rows.whole, inner.rows
        if inner.gram and a is None:
            a = -c * inner.loss.derivative(inner.gram.times(w) + b, y)
        u = None if a is None or (inner.loss.smooth and not inner.gram) else rows.split(-a / c)
        point = PrimalDual(np.zeros(rows.d) if w is None else w, b, u, mu)
        polished = None if limits.expired else polish(inner, point)
        return restore(point), restore(polished) if polished else None


def _setup_work(spec: Spec) -> float:
    """What compiling and a first factorization may cost, neither of which can be interrupted."""
    rows = spec.rows
    side, entries = (rows.n, rows.n**2) if spec.gram else (min(rows.n, rows.d), rows.entries)
    return _COMPILING * entries + _SCALAR * (side**3 / 3 + entries * min(side, rows.longest_row))


def _size_of(spec: Spec, point: PrimalDual, limits: SolverLimits) -> float:
    """The objective per row at a point, or its lower bound if the point is infeasible."""
    bounds = Referee(spec, limits.tol).certify(replace(point, estimate=1.0)).certificate
    return (bounds.upper if math.isfinite(bounds.upper) else bounds.lower) / spec.rows.n
