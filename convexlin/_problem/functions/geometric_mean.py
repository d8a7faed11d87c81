"""f(z) = -Π zᵢ^wᵢ on z ≥ 0, for weights w > 0 that add up to 1.

By the inequality of the means, f* is the indicator of s < 0 and Π (-sᵢ / wᵢ)^wᵢ ≥ 1. The proximal
point is that of -G Σ wᵢ log zᵢ, where G is its own geometric mean.

Rounding: both means are exp Σ wᵢ log vᵢ. As shares of Σ wᵢ |log vᵢ|, the weights' normalization and
the sum in pairs each cost (log₂ n + 20) EPS / 2, and a logarithm and its product 2 EPS. The errors
of v, with the weight in it, and of exp move the sum by less than (log₂ n + 32) EPS.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, by_group
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.piecewise import NONNEGATIVE
from convexlin._problem.functions.roots import increasing_root

_LEAST_LOG = 80.0
"""A mean this far below the entries, in logarithms, is as good as 0."""


class NegativeGeometricMean(Function):
    restricts = NONNEGATIVE

    def __init__(self, weights: Numbers) -> None:
        self.weights, self.width, self.root = weights, len(weights), 1 / float(weights.min())
        self._rounding = (math.log2(self.width) + 32) * EPS

    @property
    def kind(self) -> Any:
        return NegativeGeometricMean, self.weights.tobytes()

    def _groups(self, z: Numbers) -> Numbers:
        return z.reshape(-1, self.width)

    def _means(self, groups: Numbers) -> Numbers:
        return (groups * self.weights).sum(axis=1)

    def _least_log(self, groups: Numbers) -> Numbers:
        """At most the logarithm of each mean, which is -inf if an entry is not positive."""
        logs = np.log(np.maximum(groups, 0.0))
        return self._means(logs) - self._rounding * (1 + self._means(abs(logs)))

    def value(self, z: Numbers) -> Numbers:
        return -np.exp(self._means(np.log(np.maximum(self._groups(z), 0.0))))

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        curved = ~(self._least_log(-self._groups(z) / (step[:, None] * self.weights)) >= 0)

        def at(log_mean: Numbers) -> tuple[Numbers, Numbers]:
            """The point, and how much of its square the barrier's weight is."""
            barrier = (step * np.exp(log_mean))[:, None] * self.weights
            point = self._groups(NegativeLog().envelope(z, barrier.ravel()).point)
            return point, barrier / point / point

        def equation(log_mean: Numbers) -> tuple[Numbers, Numbers]:
            point, ratio = at(log_mean)
            miss = log_mean - self._means(logs := np.log(point))
            sure = abs(miss) > 4 * EPS * (1 + self._means(abs(logs)))
            return np.where(curved & sure, miss, 0.0), self._means(1 / (1 + ratio))

        # No entry exceeds max z + √(step G), so neither does G.
        high = np.log(2 * np.maximum(self._groups(z).max(axis=1), 0.0) + 2 * step)
        low = high - _LEAST_LOG
        start = np.clip(np.log(step * self.weights.min() - self.value(z)), low, high)
        log_mean = increasing_root(equation, low, high, start, 1 + abs(start))
        (point, ratio), mean, inside = at(log_mean), np.exp(log_mean), self.spread(curved)
        kept, steps = 1 / (1 + ratio), self.spread(step)
        slope = -mean[:, None] * self.weights / point
        along = slope * kept / np.sqrt(mean * self._means(kept))[:, None]
        owner = self.spread(np.arange(len(step)))
        factors = by_group(np.where(inside, along.ravel(), 0.0), owner, len(step))
        diagonal = np.where(inside, (ratio * kept).ravel(), 1.0) / steps
        return Envelope(
            np.where(inside, point.ravel(), 0.0),
            np.where(inside, slope.ravel(), z / steps),
            Hessian(diagonal, factors, -np.ones(len(step))),
        )

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        return -np.exp(self._least_log(self._groups(z - error)))

    def violation(self, z: Numbers, error: Numbers) -> Numbers:
        return np.maximum(error - z, 0.0)

    def understatement(self, z: Numbers, s: Numbers) -> Numbers:
        slopes = np.outer(-self.value(z), self.weights).ravel() / z
        return np.fmax(slopes / abs(s), 1.0)

    def _slack(self, s: Numbers) -> Numbers:
        """The slope is in the conjugate's domain if this is not negative."""
        return self._least_log(-self._groups(s) / self.weights)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        return np.where(self._slack(s + radius) >= 0, 0.0, math.inf)

    def admissible(self, s: Numbers) -> Numbers:
        peak = self._groups(abs(s)).max(axis=1)
        s = np.minimum(s, -self.spread(np.where(peak > 0, 1e-100 * peak, 1.0)))
        slack = self._slack(s)
        margin = 4 * self._rounding * (1 + abs(slack))
        return s * self.spread(np.exp(np.maximum(margin - slack, 0.0)))

    def room(self, s: Numbers) -> Numbers:
        """Each entry may shrink by the same share."""
        spare = np.maximum(self._slack(s) - 16 * self._rounding, 0.0)
        return abs(s) * self.spread(-np.expm1(-spare))

    def inner_slope(self, s: Numbers) -> Numbers:
        return 2 * self.admissible(s)

    def typical_curvature(self, size: Numbers) -> Numbers:
        return 1 / (size * self.width)

    def recession(self) -> Function:
        return self
