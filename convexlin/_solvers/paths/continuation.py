"""From the points solved so far to a prediction of the next, and the routes that correct it.

The solution depends only on t, the weight of the loss against the penalty. It is piecewise linear
in 1/t for the lasso and in t for the SVM, and smooth in log t for a smooth loss.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.backend import to_host
from convexlin._base.arrays.rows import Block, Rows
from convexlin._certificate.occupied import occupied
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.conic.polish import polish
from convexlin._solvers.coordinate.route import coordinate
from convexlin._solvers.first_order.route import solve_subproblem
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.loop import Route
from convexlin._solvers.paths.newton import Newton
from convexlin._solvers.paths.pivots import OFF_BOUND, can_pivot, pivoted
from convexlin._solvers.reductions import good_enough
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin._solvers.reductions.shrinking import count_active, shrinking
from convexlin._solvers.routes import CVXPY_SOLVERS, plan, widened
from convexlin.penalties import L2

_DEGREE = 3  # of the polynomials that extrapolate the path
_SIGMA_DROP = 300.0
"""A new point starts with a penalty parameter this much below the one that the last ended with."""


class Continuation:
    """What one point of a path hands on to the next."""

    def __init__(self, solver: str, form: str, limits: SolverLimits) -> None:
        self.solver, self.form, self.limits = solver, form, limits
        self._newton = Newton(limits)
        self._last: PrimalDual | None = None
        self._trail: list[tuple[float, np.ndarray]] = []
        self._sigma = 0.0

    def record(self, t: float, point: PrimalDual) -> None:
        self._last, self._sigma = point, point.sigma or self._sigma
        self._trail = [*self._trail[-_DEGREE - 1 :], (t, np.append(to_host(point.w), point.b))]

    def routes(self, spec: Spec, t: float, C: float) -> list[Route]:
        """The quick routes that suit the problem, and then those of any solve."""
        solver, limits, rows = self.solver, self.limits, spec.rows
        cold = plan(spec, solver, self.form, limits)
        if self._last is None or spec.unpenalized:
            return cold
        with np.errstate(all="ignore"):
            start = self._predict(spec, t)
        warm = plan(spec, solver, self.form, limits, start)
        if solver in CVXPY_SOLVERS or self.form != "auto":
            return warm
        quick = []
        if rows.local and rows.place.is_host and not (limits.max_iter or limits.expired):
            small = cold[0].solver in CVXPY_SOLVERS
            if part := occupied(spec):
                begin = part.restricted(start)
                narrow = self._quick(part.spec, C, begin, warm[0], small)
                quick = [widened(route, part) for route in narrow]
            else:
                quick = self._quick(spec, C, start, warm[0], small)
        # A start can mislead. Whatever a separate solve would certify, the path must too.
        return [*quick, *(route for route in warm if route.solver not in CVXPY_SOLVERS), *cold]

    def _quick(
        self, spec: Spec, C: float, start: PrimalDual, usual: Route, small: bool
    ) -> list[Route]:
        """A ``small`` problem is one that a separate solve would polish to working precision."""
        auto, routes = self.solver == "auto", []
        if auto and Newton.applies(spec) and (spec.loss.quadratic or not small):
            return [Route("newton", "primal", lambda: self._newton.points(spec, C, start))]
        if auto and can_pivot(spec):
            routes.append(Route("active_set", "dual", lambda: pivoted(spec, start)))
        elif small:
            routes.append(Route("newton", "primal-dual", lambda: _polished(spec, start)))
        if small:
            routes.append(usual._replace(points=lambda: self._solved_and_polished(spec, start)))
        elif usual.solver == "first_order" and spec.piecewise_linear and not spec.gram:
            routes.append(usual._replace(points=lambda: self._shrunk(spec, start)))
        elif usual.solver == "coordinate" and spec.gram:
            routes.append(usual._replace(points=lambda: self._near_margin(spec, start)))
        return routes

    def _predict(self, spec: Spec, t: float) -> PrimalDual:
        assert self._last
        last = replace(self._last, estimate=0.0, sigma=self._sigma / _SIGMA_DROP)
        if spec.gram:
            return last
        last = replace(last, u=None) if spec.loss.smooth else last
        if len(self._trail) < 3 or math.isinf(t):
            return last
        *earlier, (latest, known) = self._trail
        unit = np.append(spec.rows.columns.deviation(spec.intercept), 1.0)
        # Take the polynomial that would have predicted the latest point best.
        choices = [(k, power) for k in range(1, len(earlier) + 1) for power in (-1, 0, 1)]
        count, power = min(
            choices,
            key=lambda c: np.linalg.norm(unit * (_through(earlier[-c[0] :], c[1], latest) - known)),
        )
        guess = _through(self._trail[-count:], power, t)
        steps = math.log(t / latest), math.log(latest / earlier[-1][0])
        if steps[0] > 3 * steps[1] or not np.isfinite(guess).all():
            return last
        w = np.where(guess * known > 0, guess, 0.0) if spec.penalty.kink else guess
        return replace(last, w=w[:-1], b=float(guess[-1]))

    def _solved_and_polished(self, spec: Spec, start: PrimalDual) -> Iterator[PrimalDual]:
        if found := solve_subproblem(spec, start, replace(self.limits, tol=self.limits.tol / 3)):
            self._sigma = found.sigma
            yield from _polished(spec, found)
            yield found

    def _near_margin(self, spec: Spec, start: PrimalDual) -> Iterator[PrimalDual]:
        """Most support vectors stay at their bounds, so a small working set is enough."""

        def solve(part: Spec, begin: PrimalDual | None, limits: SolverLimits) -> PrimalDual | None:
            limits = replace(limits, tol=min(limits.tol, self.limits.tol / 2))
            return good_enough(coordinate(part, begin, limits), limits)

        assert start.u
        u, (low, high) = spec.rows.join(start.u), spec.loss.domain(spec.rows.whole.y)
        free = int(np.count_nonzero(np.minimum(u - low, high - u) > OFF_BOUND))
        if (size := 2 * free + 300) < min(self.limits.square(0.4), spec.rows.n / 3):
            yield from Decomposition(spec, start, solve, self.limits).points(size, patience=3)

    def _shrunk(self, spec: Spec, start: PrimalDual) -> Iterator[PrimalDual]:
        """Rows far from a kink keep their slopes from one point to the next."""
        rows, z = spec.rows, spec.scores(start.w, float(start.b))
        assert start.u
        moved = count_active(spec, z, start.u)
        if (size := 2 * moved + 4 * rows.d + 200) < min(rows.n / 3, rows.most_selected):
            most = min(rows.n // 2, rows.most_selected)
            yield from shrinking(spec, start, solve_subproblem, size, most, self.limits)


def _through(trail: list[tuple[float, np.ndarray]], power: int, t: float) -> np.ndarray:
    """At t, the polynomial in t to the ``power`` (in log t, for 0) through the trail's points."""
    x = np.array([(known / t) ** power - 1 if power else math.log(known / t) for known, _ in trail])
    factors = x / (x - x[:, None])
    np.fill_diagonal(factors, 1.0)
    return factors.prod(axis=1) @ np.array([point for _, point in trail])


def _polished(spec: Spec, start: PrimalDual) -> Iterator[PrimalDual]:
    """The exact solution, if the start is near enough to tell which pieces it lies on."""
    if spec.gram:  # the polish takes the penalty to be ½‖w‖², which leaves the slopes as they are
        X, y, c = spec.rows.whole
        rows = Rows(Block(X, y, c / (2 * spec.penalty.ridge)), undivided=True)
        spec = replace(spec, rows=rows, penalty=L2(0.5), gram=spec.gram.held())
    if spec.polyhedron and start.mu is None:
        start = replace(start, mu=np.zeros(len(spec.polyhedron.lower)))
    if point := polish(spec, start):
        yield point
