"""k(x, z) = exp(-γ‖x - z‖²) = exp(-‖x - z‖² / (2σ²)).

Expanding the square gives a block as one matrix product, but loses about d γ‖x‖² roundings. So the
rows are centred first, and rows that are still too far apart are subtracted one by one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import EPS, Array, clip, namespace
from convexlin._base.arrays.compensated import Pair, add, two_sum
from convexlin._base.arrays.matrix import Dense, Matrix, cross, row_squares
from convexlin._base.errors import InputError
from convexlin._base.messages import Option
from convexlin.kernels import doubled
from convexlin.kernels.base import Evaluator, Kernel
from convexlin.kernels.doubled import Doubled, Split
from convexlin.kernels.exponential import FLOOR, exponentiate

EXP_ROUNDINGS = 20
"""`exponential.py` is off by at most (EXP_ROUNDINGS + |x|) EPS, in whatever order it sums."""
_TOLERATED = 1e-10
"""The relative error above which the expansion gives way to differences."""
_SUBTRACTING = 2 * EPS
"""A row's share of the relative error, where differences are taken."""


@dataclass(frozen=True, init=False)
class Gaussian(Kernel):
    """The Gaussian (RBF) kernel exp(-‖x - z‖² / (2 sigma²)), or exp(-gamma ‖x - z‖²).

    >>> Gaussian(sigma=0.5)
    Gaussian(gamma=2.0)
    """

    gamma: float

    nonnegative = True
    strictly_definite = True

    def __init__(self, sigma: float | None = None, *, gamma: float | None = None) -> None:
        if (sigma is None) == (gamma is None):
            raise InputError(
                "Gaussian got " + Option("sigma", sigma) + " and " + Option("gamma", gamma) + ". "
                "Give exactly one of them; they are related by gamma = 1 / (2 sigma²).",
                argument="sigma",
            )
        if sigma is not None:
            gamma = 0.5 / validate.number(sigma, "sigma", low=1e-150, high=1e150) ** 2
        object.__setattr__(self, "gamma", validate.number(gamma, "gamma"))

    @property
    def sigma(self) -> float:
        return math.sqrt(0.5 / self.gamma)

    @property
    def definite(self) -> bool:
        return True

    def against(self, B: Matrix, precise: bool = False) -> Evaluator:
        if B.is_sparse:
            norms = row_squares(B)
            return lambda A: _exp(self.gamma, row_squares(A)[:, None] + norms - 2 * cross(A, B))
        if precise:
            return lambda A: _exp(self.gamma, _distances(A.dense(), B.data))
        return expanded(self, B)

    def rounding(self, X: Matrix, precise: bool) -> tuple[float, Array]:
        xp, (n, d) = X.place.xp, X.shape
        if X.is_sparse:
            lost = _lost(self.gamma, X, float(xp.max(row_squares(X))))
            return math.expm1(min(lost, 700.0)), X.place.full(n, 1e-100 if lost < 1 else 1.0)
        subtracted = X.place.full(n, math.sqrt((d + 8) * EPS / 4))  # since t exp(-t) < 1/2
        if precise:
            return 4 * EPS, subtracted
        centre = xp.mean(X.data, axis=0)
        radius = max(float(xp.max(_centred(part.data, centre)[1])) for _, part in X.pieces())
        return min(_lost(self.gamma, X, 4 * radius), _TOLERATED), subtracted

    def row_rounding(self, X: Matrix, anchors: Array) -> Array | None:
        if X.is_sparse or type(self) is not Gaussian:  # a subclass may compute other values
            return None
        xp = X.place.xp
        centre = xp.mean(X.take(anchors).data, axis=0)  # as in `against`
        norms = xp.concat([_centred(part.data, centre)[1][:, 0] for _, part in X.pieces()])
        return clip(_lost(self.gamma, X, norms) / 2, 0.0, _TOLERATED)

    def doubled(self, X: Matrix) -> Doubled | None:
        if X.is_sparse or type(self) is not Gaussian:
            return None
        xp = X.place.xp
        rows = Split.of(*two_sum(X.data, -xp.mean(X.data, axis=0)))
        # The squared distance is off by at most error (‖x‖ + ‖z‖)².
        relative = 2 * rows.error * self.gamma * rows.norm**2 + doubled.EXP_ERROR / 2
        if not (xp.mean(relative) < _SUBTRACTING and xp.max(relative) < _TOLERATED):
            return None
        high, low = rows.squares()

        def values(dots: Pair, run: slice, columns: Array) -> Pair:
            own = high[run][:, None], low[run][:, None]
            norms = add(own, (xp.take(high, columns), xp.take(low, columns)))
            distances = two_sum(*add(norms, (-2 * dots[0], -2 * dots[1])))
            return doubled.exponential(doubled.scaled(-self.gamma, distances))

        floor = X.place.full(X.shape[0], math.sqrt(doubled.EXP_FLOOR))
        return Doubled(rows, values, relative, floor)


def expanded(kernel: Gaussian, B: Matrix, compiled: bool = False) -> Evaluator:
    """k(·, B) for dense rows. If ``compiled``, the error grows by `EXP_ROUNDINGS`."""
    xp, gamma = B.place.xp, kernel.gamma
    centre = xp.mean(B.data, axis=0)
    right, right_norms = _centred(B.data, centre)
    right = xp.concat([right, -xp.ones_like(right_norms) / 2, -right_norms / 2], axis=1)
    right *= 2 * gamma
    right_radius = xp.max(right_norms)

    def evaluate(A: Matrix) -> Array:
        left, norms = _centred(A.dense(), centre)
        radius = float(xp.maximum(xp.max(norms), right_radius))
        if _lost(gamma, B, radius) > _TOLERATED:
            return _exp(gamma, _distances(A.dense(), B.data))
        exponent = xp.concat([left, norms, xp.ones_like(norms)], axis=1) @ right.T
        if compiled:
            exponentiate(exponent.reshape(-1, copy=False))
            return exponent
        if 4 * gamma * radius > FLOOR:
            exponent = clip(exponent, -FLOOR, 0.0)
        return np.exp(exponent, out=exponent) if xp is np else xp.exp(exponent)

    return evaluate


def _lost(gamma: float, X: Matrix, squared_radius: Array) -> Array:
    """A bound on the exponent's error, where the mean of ‖x‖² and ‖z‖² is ``squared_radius``.

    In roundings of γ (‖x‖² + ‖z‖²), each EPS / 2: centring costs 4, the norms d, scaling 2, the
    product of d + 2 terms twice that many, and the compiled exponential 4 beside its own.
    """
    return (3 * (X.longest_row + 6) * gamma * squared_radius + 4) * EPS


def _exp(gamma: float, distances: Array) -> Array:
    return namespace(distances).exp(clip(-gamma * distances, -FLOOR, 0.0))


def _centred(rows: Array, centre: Array) -> tuple[Array, Array]:
    centred = Dense(rows - centre)
    return centred.data, row_squares(centred)[:, None]


def _distances(A: Array, B: Array) -> Array:
    if isinstance(A, np.ndarray):
        from scipy.spatial.distance import cdist

        return cdist(A, B, "sqeuclidean")
    return sum((A[:, j : j + 1] - B[:, j]) ** 2 for j in range(A.shape[1]))
