"""Which coordinate method fits which problem."""

from __future__ import annotations

from collections.abc import Iterator

from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.coordinate.dual import dual_coordinates
from convexlin._solvers.coordinate.kernel import kernel_coordinates
from convexlin._solvers.coordinate.lasso import lasso_coordinates
from convexlin._solvers.coordinate.newton import proximal_newton
from convexlin._solvers.kernel_time import in_time
from convexlin._solvers.limits import Obstacle, SolverLimits
from convexlin._solvers.reductions.columns import on_useful_columns
from convexlin._solvers.reductions.shift import without_offsets
from convexlin._solvers.stationarity import is_sparse_l1
from convexlin.losses import EpsilonInsensitive
from convexlin.losses.kinked import Kinked
from convexlin.penalties.norms import Norms


def unsupported(spec: Spec) -> Obstacle | None:
    """Why no coordinate method covers the problem, or None."""
    penalty, one_kink = spec.penalty, isinstance(spec.loss, Kinked)
    lasso = spec.loss.quadratic and isinstance(penalty, Norms) and penalty.kink
    dual = one_kink and not spec.loss.hard and penalty.quadratic and penalty.ridge
    kinks = one_kink or isinstance(spec.loss, EpsilonInsensitive)
    fits = kinks if spec.gram else lasso or (dual and spec.rows.is_sparse)
    if (fits and not spec.polyhedron and spec.rows.local) or (
        spec.loss.smooth and is_sparse_l1(spec)
    ):
        return None
    return Obstacle(
        "coordinate methods cover the lasso and the elastic net (on sparse data with any smooth "
        "loss, and with bounds), the hinge and quantile losses with a kernel or with L2 on sparse "
        "data, and the epsilon-insensitive loss with a kernel, in memory and without other side "
        "constraints"
    )


def coordinate(spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> Iterator[PrimalDual]:
    if spec.gram:
        return in_time(kernel_coordinates, spec, start, limits)
    if is_sparse_l1(spec):
        shifted, restore = without_offsets(spec)
        return map(restore, proximal_newton(shifted, start if shifted is spec else None, limits))
    if spec.penalty.kink:
        return on_useful_columns(spec, start, lasso_coordinates, limits, limits.square(0.25))
    return dual_coordinates(spec, start, limits)
