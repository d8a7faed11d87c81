"""The cone spanned by the signed rows sᵢ (xᵢ, 1), in which witnesses are searched for.

Projecting a vector onto it gives either weights under which the rows cancel, or a residual along
which no signed score falls.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from convexlin._base.arrays.backend import Array, indicator, to_host
from convexlin._base.arrays.rows import Block, Vector
from convexlin._base.arrays.sampling import least_rows, typical_row
from convexlin._certificate.basis import MAX_FACTORED
from convexlin._problem.spec import Spec
from convexlin.losses import Loss


def falling_side(loss: Loss, y: Array) -> Array:
    """The sign of the way in which a row's score can go without its loss rising; 0 for neither."""
    if loss.classifies:
        return y
    low, high = loss.domain(y)
    return indicator(high + 0 * y <= 0) - indicator(low + 0 * y >= 0)


def signed(loss: Loss, block: Block, scores: Array) -> Array:
    """Scores that are negative for the rows whose loss they would raise in the end."""
    side = falling_side(loss, block.y)
    return side * scores - indicator(side == 0) * abs(scores)


def projecting_work(spec: Spec) -> float:
    """About how many multiplications a projection costs, at the pace of a matrix product."""
    n, d, limits = spec.rows.n, spec.rows.d, 0
    if polyhedron := spec.polyhedron:
        limits = int(np.isfinite([polyhedron.lower, polyhedron.upper]).sum())
    if min(n, d) > MAX_FACTORED // 2 or limits * d > MAX_FACTORED**2:
        return np.inf
    return 30.0 * min(n + limits, d) * d * (min(n, max(2000, 4 * d)) + limits)


class Cone:
    """The signed rows in centred and scaled coordinates, and the side constraints beside them."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        middle, self.unit = typical_row(spec.rows)
        self.origin = middle * spec.intercept
        self.unit = self.unit + np.abs(middle - self.origin)
        self.normals, self.limits = np.zeros((0, spec.rows.d)), np.zeros(0)
        if polyhedron := spec.polyhedron:  # as normal @ w >= limit
            low = np.flatnonzero(np.isfinite(polyhedron.lower))
            high = np.flatnonzero(np.isfinite(polyhedron.upper))
            self.normals = np.vstack([polyhedron.rows(low), -polyhedron.rows(high)])
            self.limits = np.concatenate([polyhedron.lower[low], -polyhedron.upper[high]])

    def generators(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A row whose score must stay where it is counts with both signs."""
        ones, side = (
            np.full((len(y), 1), float(self.spec.intercept)),
            falling_side(self.spec.loss, y),
        )
        rows = np.hstack([(X - self.origin) / self.unit, ones])
        rows = np.vstack([np.where(side, side, 1.0)[:, None] * rows, -rows[side == 0]])
        return np.vstack([rows, np.pad(self.normals / self.unit, ((0, 0), (0, 1)))])

    def classifier(self, direction: np.ndarray) -> tuple[np.ndarray, float]:
        w = direction[:-1] / self.unit
        b = float(self.spec.intercept * (direction[-1] - self.origin @ w))
        return w, b if abs(b) > 1e-13 * (np.abs(self.origin) @ np.abs(w)) else 0.0

    def margins(self, direction: np.ndarray) -> Vector:
        z = self.spec.scores(*self.classifier(direction))
        return self.spec.rows.map(lambda block, scores: signed(self.spec.loss, block, scores), z)


class Projection(NamedTuple):
    mask: Vector
    X: np.ndarray
    y: np.ndarray
    G: np.ndarray
    weights: np.ndarray
    residual: np.ndarray


def project(cone: Cone, goal: np.ndarray, *, affine: bool) -> Projection:
    """Non-negative least squares over all rows, by adding the worst ones to a small set.

    With ``affine`` the generators carry the right-hand side of margin ≥ 1 as a last coordinate.
    """
    rows = cone.spec.rows
    batch = max(2000, 4 * rows.d)
    mask = least_rows(rows, rows.map(lambda block: 0 * block.y), batch)
    for _ in range(30):
        chosen, _ = rows.select(mask)
        X, y = to_host(chosen.X.dense()), to_host(chosen.y)
        G = cone.generators(X, y)
        if affine:
            G = np.column_stack([G, np.concatenate([np.ones(len(y)), cone.limits])])
        length = np.maximum(np.linalg.norm(G, axis=1), 1e-300)
        try:
            weights = nnls(G.T / length, goal, maxiter=30 * max(G.shape))[0]
            weights = np.where(weights > 1e-14 * weights.max(), weights, 0.0) / length
        except RuntimeError:
            weights = np.zeros(len(G))
        residual = weights @ G - goal
        if len(y) == rows.n or np.linalg.norm(residual) <= 1e-14 * np.linalg.norm(goal):
            break
        margins = cone.margins(residual[:-1] if affine else residual)
        needed = -float(residual[-1]) / 2 if affine else -1e-14 * float(np.abs(residual).sum())
        grown = rows.map(
            lambda _, old, worst, m, needed=needed: old | (worst & (m < needed)),
            mask,
            least_rows(rows, margins, batch),
            margins,
        )
        if rows.select(grown)[0].y.shape[0] == len(y):
            break
        mask, previous = grown, mask
    else:
        mask = previous
    return Projection(mask, X, y, G, weights, residual)
