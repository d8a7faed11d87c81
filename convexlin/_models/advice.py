"""Why a solve stalled, from the evidence that it left, as something that the user can change."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.sampling import typical_row
from convexlin._base.messages import ColumnLabel, Option, solver_option
from convexlin._certificate.basis import (
    MAX_FACTORED,
    basis_of,
    basis_with,
    can_factor,
    column_units,
)
from convexlin._certificate.certificate import rounded_up
from convexlin._certificate.levels import levels_of
from convexlin._certificate.occupied import occupied
from convexlin._certificate.referee import Referee
from convexlin._models.kernel_advice import kernel_cause
from convexlin._problem.admission import is_built_in
from convexlin._problem.spec import Spec
from convexlin._solvers.loop import Run
from convexlin._solvers.routes import plan

_FINEST_TOL, _ROUNDED_GAP = 1e-10, 1e-8  # the rounding of a long sum, and the most that it explains
_USEFUL_GAP = 1e-2  # a fit with a wider gap is not worth offering
_FAR_OUT, _UNEVEN, _DEPENDENT = 1e5, 1e6, 1e6
"""An outlier or offset, a ratio of spreads, and a condition number that take half of the digits."""
_PERFECT = 1e-12  # of the loss without features: residuals that have lost six digits


def advice(referee: Referee, run: Run[Any]) -> str:
    spec, gap = referee.spec, run.best.certificate.gap if run.best else 1.0
    accept = ""
    if gap < _USEFUL_GAP:
        accept = " " + Option("tol", rounded_up(2 * gap), "{:g}") + " accepts a fit like this one."
    other = solver_option("auto") + " tries several routes. " if run.routes_tried == 1 else ""
    if spec.gram and len(plan(spec, "auto", "auto", run.monitor.limits)) == 1:
        other = ""  # it has no other route for this problem
    if run.floored:
        other = "The allowance for rounding holds it open: raise tol above it, or treat the cause. "
    elif referee.tol < _FINEST_TOL and gap < _ROUNDED_GAP:
        return "That is near the rounding of float64; raise tol." + accept
    if not (is_built_in(spec.loss) and is_built_in(spec.penalty)):
        other += "A wrong conjugate leaves the gap open: see convexlin.testing.check_loss. "
    return other + _cause(referee, run) + accept


def _cause(referee: Referee, run: Run[Any]) -> str:
    spec = referee.spec
    if spec.gram and run.best:
        return kernel_cause(spec, run.best, run.monitor.limits)
    solved = part.spec if (part := occupied(spec)) else spec
    if spec.unpenalized and not (can_factor(solved) or levels_of(solved)):
        return (
            f"Without a penalty the bound needs a factorization of X, which is limited to "
            f"{MAX_FACTORED:,} rows, or columns beside the levels of one category. "
            "Add a small L2 penalty."
        )
    if column := _extreme_column(spec):
        return column
    if spec.unpenalized:
        return _without_penalty(solved, run)
    if run.best and run.best.point.estimate > referee.tol and not run.floored:
        return (
            "The solver stopped making progress, as it can when the penalty is tiny beside the "
            "loss. Lower C or raise lam, and rescale X and y to a spread near 1."
        )
    return (
        "The penalty and the loss differ in size by more than float64 resolves. "
        "Rescale X and y to a spread near 1, and bring C or lam nearer to 1."
    )


def _extreme_column(spec: Spec) -> str | None:
    spread = spec.rows.columns.deviation(centred=True)
    excess = spread / typical_row(spec.rows)[1]
    if excess.max() > _FAR_OUT:
        return (
            "Column " + ColumnLabel(int(np.argmax(excess))) + " has a value at least "
            f"{excess.max():.0e} times as far out as its typical ones. Remove that row, or the "
            "fill value if it is one."
        )
    if not (varying := np.flatnonzero(spread > 0)).size:
        return None
    offsets = np.abs(spec.rows.columns.mean[varying]) / spread[varying]
    wide, narrow = varying[np.argmax(spread[varying])], varying[np.argmin(spread[varying])]
    if offsets.max() > _FAR_OUT:
        farthest = ColumnLabel(int(varying[np.argmax(offsets)]))
        return (
            "Column " + farthest + f" has a mean {offsets.max():.0e} times "
            "its spread, which uses up the digits of float64. Centre that column."
        )
    if not spec.unpenalized and spread[wide] > _UNEVEN * spread[narrow]:
        return (
            "Column " + ColumnLabel(int(wide)) + " varies "
            f"{spread[wide] / spread[narrow]:.0e} times as much as "
            "column " + ColumnLabel(int(narrow)) + ". Rescale the columns to similar sizes."
        )
    return None


def _without_penalty(spec: Spec, run: Run[Any]) -> str:
    condition = 1.0 if levels_of(spec) else basis_of(spec).condition
    if spec.polyhedron and len(A := spec.polyhedron.A):  # it may be all that tells columns apart
        length = np.linalg.norm(A / column_units(spec), axis=1, keepdims=True)
        stacked = basis_with(spec, A / np.where(length, length, 1.0))
        condition = max(condition, stacked.condition if stacked.trusted else 1 / EPS)
    if condition >= _DEPENDENT:
        return (
            f"The columns are nearly dependent (condition number {condition:.0e}). "
            "Drop or rescale redundant columns, or add a small penalty."
        )
    centre = spec.targets.centre
    (blank,) = spec.rows.sums(lambda k: [k.c * spec.loss.value(centre + 0 * k.y, k.y)])
    if run.best and run.best.objective < _PERFECT * blank:
        return (
            "The fit is so nearly perfect that the loss is of the size of its rounding. "
            "Add a small penalty."
        )
    if not spec.loss.attains_minimum:
        return (
            "A minimizer could be proved neither to exist nor not to: the classes may be all but "
            "separated, or a group of rows may have almost no events. Add a small L2 penalty."
        )
    return (
        "Without a penalty, the bound needs the rows at which the loss bends to determine every "
        "coefficient, and they do not. Add a small L2 penalty."
    )
