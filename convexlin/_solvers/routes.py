"""The table of solvers, and the choice that ``solver="auto"`` makes from it."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import islice

from convexlin._certificate.levels import levels_of
from convexlin._certificate.occupied import Occupied, occupied
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.conic import route as conic
from convexlin._solvers.coordinate import route as coordinate
from convexlin._solvers.first_order.route import first_order
from convexlin._solvers.full_precision import FINEST, digits_are_cheap, to_full_precision
from convexlin._solvers.interior import interior_points, suits_interior_point
from convexlin._solvers.limits import Obstacle, SolverLimits
from convexlin._solvers.loop import Route
from convexlin._solvers.reductions.sharp import with_sharp_loss_as_kink
from convexlin._solvers.stationarity import is_sparse_l1

CVXPY_SOLVERS = ("clarabel", "osqp")
HOST_SOLVERS = (*CVXPY_SOLVERS, "coordinate")
SOLVERS = (*HOST_SOLVERS, "first_order", "interior_point")
FORMS = ("primal", "dual")

_SMALL_ENTRIES, _SMALL_ROWS, _SMALL_KERNEL = 30_000, 2000, 300
"""Up to here Clarabel goes first, since its polished answer has all its digits."""
_COMPILED_SIDE, _COMPILED_ENTRIES = 1000, 200_000  # from which the coordinate route goes first
_FACTORED_COLUMNS = 200  # up to here, one factorization costs about as much as a few passes
_HEAD_START = 160  # first-order iterations, which cost about as much as an interior point solve


def route(
    spec: Spec, solver: str, form: str, limits: SolverLimits, guide: PrimalDual | None = None
) -> Route:
    """One named route. ``guide`` is a point to start from, or to reduce around."""
    if solver == "first_order":
        sharp = with_sharp_loss_as_kink(spec)
        return Route(solver, "primal-dual", lambda: first_order(sharp, guide, limits))
    if solver == "interior_point":
        return Route(solver, "primal-dual", lambda: interior_points(spec, limits))
    if solver == "coordinate":
        form = "primal" if spec.loss.smooth else "dual"
        return Route(solver, form, lambda: coordinate.coordinate(spec, guide, limits))
    if form == "auto":
        form = "dual" if spec.gram else "primal"
    return Route(solver, form, lambda: conic.conic(spec, solver, form, limits, guide))


def unsupported(spec: Spec, solver: str, limits: SolverLimits) -> Obstacle | None:
    """Why the solver cannot take the problem, or None."""
    spec = part.spec if (part := occupied(spec)) else spec
    if solver in CVXPY_SOLVERS:
        return conic.unsupported(spec, solver, limits)
    if solver == "interior_point" and not suits_interior_point(spec, limits):
        return Obstacle("it is no linear model's quadratic program that can be factored in memory")
    if solver == "interior_point" and not spec.rows.place.is_host:
        return Obstacle("it works on NumPy's and SciPy's arrays")
    return coordinate.unsupported(spec) if solver == "coordinate" else None


def plan(
    spec: Spec, solver: str, form: str, limits: SolverLimits, start: PrimalDual | None = None
) -> list[Route]:
    """The routes to try, in order."""
    if part := occupied(spec):
        start = start and part.restricted(start)
        return [widened(each, part) for each in plan(part.spec, solver, form, limits, start)]
    if solver != "auto":
        if found := unsupported(spec, solver, limits):
            raise found.refusal(solver)
        return [route(spec, solver, form, limits, start)]
    iterative = [route(spec, "first_order", form, limits, start)]
    if not spec.rows.place.is_host:
        return iterative
    if start is None and digits_are_cheap(spec, limits):
        fine = route(spec, "first_order", form, replace(limits, tol=min(limits.tol, FINEST)))
        iterative = [fine._replace(points=lambda: to_full_precision(fine.points(), limits))]
    if suits_interior_point(spec, limits):
        iterative = _with_interior_point(iterative[0], spec, limits)
    if _repays_compiling(spec) and not unsupported(spec, "coordinate", limits):
        iterative.insert(0, route(spec, "coordinate", form, limits, start))
    if unsupported(spec, "clarabel", limits):
        return iterative
    forms = [form]
    if form == "auto":
        forms = ["dual", "primal"] if spec.gram else ["primal", "dual"]
    declared = [route(spec, "clarabel", each, limits) for each in forms]
    if form != "auto" or (start is None and _suits_cvxpy(spec, limits)):
        return [*declared, *iterative]
    return [*iterative, declared[0]]


def _with_interior_point(usual: Route, spec: Spec, limits: SolverLimits) -> list[Route]:
    """``usual`` for a while, then the interior point method, and then the rest of ``usual``."""
    points = cache(usual.points)
    return [
        usual._replace(points=lambda: islice(points(), _HEAD_START)),
        route(spec, "interior_point", "auto", limits),
        usual._replace(points=points),
    ]


def widened(narrow: Route, part: Occupied) -> Route:
    """A route on the occupied columns, as one on all of them."""
    return narrow._replace(points=lambda: map(part.extended, narrow.points()))


def _suits_cvxpy(spec: Spec, limits: SolverLimits) -> bool:
    rows = spec.rows
    if spec.gram:
        return rows.n <= _SMALL_KERNEL
    if (spec.unpenalized and levels_of(spec, limits)) or (
        is_sparse_l1(spec) and _repays_compiling(spec)
    ):
        return False  # it would fill in what the other routes keep sparse
    # One factorization gives least squares all its digits, which no gap can ask for. With few
    # columns it also replaces the many passes of an L1 term or a constraint, or any on a cluster.
    iterates = bool(spec.polyhedron) or not (spec.penalty.quadratic and rows.local)
    factored = spec.loss.quadratic and (
        (rows.d <= _FACTORED_COLUMNS and iterates) or (spec.unpenalized and not spec.polyhedron)
    )
    return factored or (rows.n <= _SMALL_ROWS and rows.entries <= _SMALL_ENTRIES)


def _repays_compiling(spec: Spec) -> bool:
    """Loading numba takes about half a second, and a full preconditioner wins on few columns."""
    rows = spec.rows
    if spec.gram:
        return rows.n > _COMPILED_SIDE
    if is_sparse_l1(spec):  # but not on a sharp loss, whose flat rows defeat Newton steps
        wide = rows.d > _COMPILED_SIDE and rows.n > _FACTORED_COLUMNS
        return wide and with_sharp_loss_as_kink(spec) is spec
    return rows.d > _COMPILED_SIDE and rows.entries > _COMPILED_ENTRIES
