"""A large lasso path as one `Batch`, whose points share their passes over X.

The point at the weight C is that of the penalty times C₀/C, where C₀ is the declared weight, and
its objective is C/C₀ times that one's. The rows' weights and the penalty are each rounded twice on
the way. No term is negative, so that changes any objective by less than 4 EPS of itself, and each
bound is moved out by twice that.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._certificate.batch.referee import bounds
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.convexity import with_convexity
from convexlin._certificate.referee import Verdict
from convexlin._models.declaration import Declaration
from convexlin._models.results.prices import ConstraintReport
from convexlin._models.results.training import Training
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt, Request
from convexlin._problem.admission import is_built_in
from convexlin._problem.batch import UNDERFLOW, Batch, Points
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.batch.lasso import lasso
from convexlin._solvers.progress import Monitor
from convexlin.penalties.norms import is_norms

_FEW_ENTRIES, _FEW_POINTS = 10**6, 4
"""Up to here, a pass for each point costs less than loading numba does."""


def batch_verdicts(
    spec: Spec, C: float, parameter: str, order: list[float], request: Request
) -> list[Verdict | None]:
    """One for each point that the batch has certified."""
    verdicts: list[Verdict | None] = [None] * len(order)
    if not _suits(spec, len(order), request):
        return verdicts
    (X, y, c), values, penalty = spec.rows.whole, np.array(order), spec.penalty
    factors = values / C if parameter == "C" else np.ones(len(order))
    l1 = penalty.kink / factors if parameter == "C" else values[values > 0]
    l2 = penalty.ridge / factors[: len(l1)]  # a lam of 0 comes last, and is left out
    batch = Batch(X.data, y[None], c, spec.loss, l1, l2, spec.intercept)
    vars(batch)["norms"] = spec.rows.columns.norm * (1 + 1e-6) + UNDERFLOW
    with np.errstate(all="ignore"):
        sizes = np.concatenate([factors, l1, l2[l2 != 0]])
        normal = batch.in_range and sizes.min() > 1e-60 and sizes.max() < 1e60
        if not normal or (points := lasso(batch, None, None, request.limits)) is None:
            return verdicts
    lower, upper = bounds(batch, points)
    objectives, slopes = _objectives(batch, points)
    for i, factor in enumerate(factors[: len(l1)].tolist()):
        least, most = factor * lower[i] * (1 - 8 * EPS), factor * upper[i] * (1 + 8 * EPS)
        if certificate := Certificate(float(least), float(most), request.limits.tol):
            point = PrimalDual(points.W[i].copy(), float(points.b[i]), spec.rows.split(slopes[i]))
            verdicts[i] = Verdict(point, factor * float(objectives[i]), certificate)
    return verdicts


def batch_attempt(
    declaration: Declaration, spec: Spec, verdict: Verdict, request: Request
) -> Attempt[Solution]:
    training, monitor = Training(declaration, spec, verdict), Monitor(request.limits)
    monitor.iterations = 1
    monitor.record(verdict.certificate)
    found = verdict.objective, with_convexity(spec, verdict.certificate), "active_set", "primal"
    parts = tuple(monitor.history), ConstraintReport(), training.predictor(), training
    return Attempt(Solution(*found, *parts), "certified", str, training=training)


def _suits(spec: Spec, count: int, request: Request) -> bool:
    """The batch takes no counted steps, shows none, and may need a centred copy of X."""
    rows, limits = spec.rows, request.limits
    free = request.solver == request.form == "auto" and not (limits.max_iter or request.progress)
    dense = rows.local and rows.place.is_host and not (rows.is_sparse or spec.gram)
    squares = spec.loss.quadratic and is_built_in(spec.loss) and not spec.polyhedron
    sparse = is_norms(spec.penalty) and bool(spec.penalty.kink)
    large = _FEW_ENTRIES < rows.entries < limits.memory / 8 and count > _FEW_POINTS
    return free and dense and squares and sparse and large


def _objectives(batch: Batch, points: Points) -> tuple[np.ndarray, np.ndarray]:
    """And the slopes of the rows."""
    used = np.flatnonzero(points.W.any(axis=0))
    W = points.W[:, used]
    R = W @ batch.X[:, used].T + points.b[:, None] - batch.Y
    penalties = batch.l1 * np.abs(W).sum(axis=1) + batch.l2 * np.vecdot(W, W)
    return R * R @ batch.c + penalties, 2 * R
