"""f(z) = ‖z‖₂,  f* is the indicator of the unit ball."""

from __future__ import annotations

import math

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, by_group


class Norm(Function):
    def __init__(self, width: int) -> None:
        self.width = width
        self._rounding = (math.log2(width) + 16) * EPS
        """Relative, of `value`. NumPy adds the entries of a row in pairs."""

    def value(self, z: Numbers) -> Numbers:
        groups = abs(z).reshape(-1, self.width)
        peak = groups.max(axis=1, keepdims=True) + 1e-300  # squares could overflow or vanish
        return peak[:, 0] * np.sqrt(np.square(groups / peak).sum(axis=1))

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        length = self.value(z)
        curvature, outside = 1 / np.maximum(length, step), length > step
        slope = z * self.spread(curvature)
        point = z * self.spread(np.where(outside, 1 - step * curvature, 0.0))
        # Outside the ball the envelope is straight along z.
        along = slope * self.spread(outside * np.sqrt(curvature))
        factors = by_group(along, self.spread(np.arange(len(step))), len(step))
        return Envelope(point, slope, Hessian(self.spread(curvature), factors, -np.ones(len(step))))

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        return self.value(abs(z) + error) * (1 + self._rounding)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        return np.where(self.upper(s, radius) <= 1, 0.0, math.inf)

    def admissible(self, s: Numbers) -> Numbers:
        return s / self.spread(np.maximum(self.value(s) * (1 + 4 * self._rounding), 1.0))

    def room(self, s: Numbers) -> Numbers:
        left = np.maximum(1 - self.value(s) * (1 + 16 * self._rounding), 0.0)
        return self.spread(left / math.sqrt(self.width))

    def inner_slope(self, s: Numbers) -> Numbers:
        return np.zeros_like(s)

    def recession(self) -> Function:
        return self
