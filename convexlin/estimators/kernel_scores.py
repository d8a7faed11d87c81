"""A fitted kernel estimator's scores on new rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.matrix import Matrix
from convexlin.kernels import Kernel, Precomputed
from convexlin.kernels.gram import blocks


def kernel_scores(kernel: Kernel, X: Any, anchors: Any, support: np.ndarray, beta: Any) -> Any:
    """k(X, anchors) βᵀ, a block at a time. ``support`` numbers the anchors among training rows."""
    if not len(support):
        return np.zeros((X.shape[0], *beta.shape[:-1]))
    rows = validate.matrix(X)
    held: Matrix = (
        kernel.anchors(rows, support)
        if isinstance(kernel, Precomputed)
        else validate.matrix(anchors)
    )
    return np.concatenate([block @ beta.T for _, block in blocks(kernel, rows, held)])
