"""Which batches have a direct route, and which one."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._problem.admission import is_built_in
from convexlin._problem.batch import Batch, Points, Start
from convexlin._solvers.batch.lasso import lasso
from convexlin._solvers.batch.multitask import multitask
from convexlin._solvers.batch.newton import newton
from convexlin._solvers.batch.quantile import quantile
from convexlin._solvers.batch.ridge import ridge
from convexlin.losses import Loss, Quantile

_MOST_ENTRIES = 10**7
"""Beyond this, the other routes' bookkeeping is repaid, and they make no copy of X."""
_SMALL_SPARSE, _NEARLY_DENSE = 500_000, 10
"""A sparse X is made dense up to so many cells, or with an entry in one of so many."""
_MOST_FACTORED = 2e10  # multiplications of one Gram matrix
_MOST_REFACTORED = 2e9  # the same, where every step needs one


def suits(X: Any, loss: Loss, positive: bool = False) -> bool:
    """Whether a batch on this X is worth making."""
    n, d = X.shape
    if n * d > _MOST_ENTRIES or not is_built_in(loss):
        return False
    if sp.issparse(X) and n * d > max(_SMALL_SPARSE, _NEARLY_DENSE * X.nnz):
        return False
    if type(loss) is Quantile:
        return not positive and (n + d) * d * d <= _MOST_REFACTORED
    return loss.quadratic or (loss.smooth and not positive)


def propose(
    batch: Batch, start: Start | None, tol: float, max_iter: int | None
) -> tuple[str, Points | None]:
    """The route's name and its points, which are None if it gives up."""
    (n, d), loss = batch.X.shape, batch.loss
    if max_iter == 0:
        scores = (len(batch), batch.classes) if batch.classes else (len(batch),)
        W, b = start or (np.zeros((*scores, d)), np.zeros(scores))
        return "newton", Points(W, b, np.zeros(len(batch), int), np.zeros(len(batch), bool))
    with np.errstate(all="ignore"):
        if type(loss) is Quantile:
            return "interior_point", None if batch.l2.any() else quantile(batch, max_iter)
        if not loss.quadratic:
            return "newton", newton(batch, start, tol, max_iter)
        if batch.joint:
            return "coordinate", multitask(batch, start, max_iter)
        if batch.positive and batch.unpenalized.all() and d > n:  # no bound of a batch covers it
            return "active_set", None
        if batch.positive or batch.l1.any():
            return "active_set", lasso(batch, start, max_iter)
        affordable = n * d * min(n, d) <= _MOST_FACTORED * len(batch)
        return "cholesky", ridge(batch) if affordable else None
