"""f(z) = max over low ≤ s ≤ high of  s z - q s²/2,  so f*(s) = q s²/2 on [low, high].

These are the piecewise linear-quadratic functions with one kink or one parabola (Rockafellar and
Wets, Variational Analysis, 11.18). With q = 0, an infinite end makes f a constraint.

    |z|  [-1, 1]        max(z, 0)  [0, 1]       z ≤ 0  [0, ∞)        z = 0  (-∞, ∞)
    z²   q = ½          max(z, 0)² q = ½, [0, ∞)                     huber(z, M)  q = ½, [-2M, 2M]
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, Scalar


class Piecewise(Scalar):
    """``low`` ≤ 0 ≤ ``high``."""

    def __init__(self, low: float = -math.inf, high: float = math.inf, q: float = 0.0) -> None:
        self.low, self.high, self.q = low, high, q
        self.slopes, self.smooth = (low, high), q > 0
        if not q:
            self.domain = (
                0.0 if math.isinf(low) else -math.inf,
                0.0 if math.isinf(high) else math.inf,
            )
            self.indicator = all(end == 0 or math.isinf(end) for end in self.slopes)

    @property
    def kind(self) -> Any:
        return Piecewise, self.low, self.high, self.q

    def value(self, z: Numbers) -> Numbers:
        if self.q:
            s = np.clip(z / self.q, self.low, self.high)
            return s * (z - self.q / 2 * s)
        low, high = (end if math.isfinite(end) else 0.0 for end in self.slopes)
        return np.maximum(low * z, high * z)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        curvature = 1 / (self.q + step)
        wanted = z * curvature
        slope = np.clip(wanted, self.low, self.high)
        curved = slope == wanted
        point = np.where(curved, self.q * slope, z - step * slope)
        return Envelope(point, slope, Hessian(curvature * curved))

    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        value = self.q / 2 * s * s
        return value, value

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, float]:
        return self.q * s, self.q

    def typical_curvature(self, size: Numbers) -> Numbers:
        steepest = max(-self.low, self.high)
        return np.minimum(steepest / size, 1 / self.q if self.q else math.inf)

    def recession(self) -> Function:
        return Piecewise(self.low, self.high)


ABS, POSITIVE_PART = Piecewise(-1.0, 1.0), Piecewise(0.0, 1.0)
SQUARE, SQUARED_POSITIVE_PART = Piecewise(q=0.5), Piecewise(low=0.0, q=0.5)
ZERO, NONPOSITIVE, NONNEGATIVE = Piecewise(), Piecewise(low=0.0), Piecewise(high=0.0)
