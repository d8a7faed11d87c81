"""float32 coefficients for float32 data, as scikit-learn's linear models give.

The problem is solved in float64. Rounding then moves the point, so its objective is bounded afresh:
a certificate is always about the coefficients that the user is given.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._certificate.batch.referee import upper_bounds
from convexlin._problem.batch import Batch, Points
from convexlin.constraints import NonNegative
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe


def rounded(
    recipes: Sequence[Recipe],
    X: Any,
    Y: np.ndarray,
    weights: np.ndarray,
    parts: list[Part],
    classes: int = 0,
    joint: bool = False,
) -> list[Part]:
    """``parts`` in float32, or as they are if that would cost a certificate or break a constraint.

    There is a recipe for each row of ``Y``, and a part too unless they are ``joint``.
    """
    recipe = recipes[0]
    if recipe.intercept_scaling or any(
        type(each) is not NonNegative for each in recipe.constraints
    ):
        return parts
    if not weights.all():
        X, Y, weights = X[weights > 0], Y[:, weights > 0], weights[weights > 0]
    if sp.issparse(X) and not X.has_canonical_format:
        X = X.tocoo().tocsr()
    l1, l2 = np.array([each.strengths for each in recipes]).T
    Y = np.ascontiguousarray(Y, dtype=np.intp if classes else np.float64)
    batch = Batch(X, Y, recipe.C * weights, recipe.loss, l1, l2, recipe.intercept, False, classes)
    with np.errstate(all="ignore"):
        if not batch.in_range:
            return parts
        W = np.array([part.w for part in parts], dtype=np.float32)
        b = np.array([part.b for part in parts], dtype=np.float32)
    rows, levels = (W[0], b[0]) if joint else (W.swapaxes(1, -1), b)
    unused = np.zeros(len(batch))
    points = Points(rows.astype(np.float64), levels.astype(np.float64), unused, unused)
    uppers = upper_bounds(replace(batch, joint=joint), points)[: len(parts)].tolist()
    found = []
    for part, w, level, upper in zip(parts, W, b, uppers, strict=True):
        bounds = replace(part.certificate, upper=upper)
        if part.certificate.certified and not bounds.gap <= bounds.tol:
            return parts
        found.append(part._replace(w=w, b=level, certificate=bounds))
    return found
