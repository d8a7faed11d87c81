"""A gap of 1e-6 leaves three digits in w. Where Newton steps are cheap, a few give the rest."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from convexlin._certificate.levels import levels_of
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import StallDetector
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions.columns import has_idle_columns

FINEST = 1e-14  # the gap that the solver is told to reach
_DEFAULT_TOL = 1e-6  # whoever asks for less wants the time
_CHEAP_HESSIAN = 3e8  # multiplications, or some hundredths of a second
_KINKED_ENTRIES = 500_000  # a regression with kinks needs more steps, each on all the rows
_STEPS, _PATIENCE = 40, 4  # further steps at the most, and those that may fail to halve the gap
_SQUARED_ROUNDING = 1e-22  # where a gap that is quadratic in the error leaves eleven digits


def digits_are_cheap(spec: Spec, limits: SolverLimits) -> bool:
    rows = spec.rows
    if limits.tol > _DEFAULT_TOL or limits.max_iter or spec.gram:
        return False
    if not (spec.loss.smooth or (spec.loss.of_residual and rows.entries <= _KINKED_ENTRIES)):
        return False
    if not rows.local or has_idle_columns(spec):
        return False
    few = rows.n * rows.d * rows.longest_row + rows.d**3 / 3 <= _CHEAP_HESSIAN
    return few or (spec.unpenalized and levels_of(spec, limits) is not None)


def to_full_precision(points: Iterator[PrimalDual], limits: SolverLimits) -> Iterator[PrimalDual]:
    """``points``, but the first that is within ``tol`` gives way to the best of those after it."""
    for best in points:
        if best.estimate <= limits.tol:
            break
        yield best
    else:
        return
    first, stall = best, StallDetector(factor=0.5, best=best.estimate)
    for point in islice(points, _STEPS if best.estimate > _SQUARED_ROUNDING else 0):
        best = point if point.estimate <= best.estimate else best
        stall.observe(point.estimate)
        if best.estimate <= _SQUARED_ROUNDING or stall.stalled(_PATIENCE) or limits.expired:
            break
    yield best
    if best is not first:
        yield first
    yield from points
