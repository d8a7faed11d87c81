"""f(z) = zᵖ on z ≥ 0, or -zᵖ for 0 < p < 1.  With q = p / (p - 1), and r = |s / p|:

    p > 1       f*(s) = (p - 1) r^q   on s ≥ 0
    0 < p < 1   f*(s) = (1 - p) r^q   on s < 0
    p < 0       f*(s) = (p - 1) r^q   on s ≤ 0

Rounding: `value` is one call of pow. In the conjugate, r is off by EPS / 2 and q by EPS, which move
r^q by |q| EPS / 2 and |q log r| EPS of itself. An r that may have underflowed is taken as 0, which
raises the conjugate unless p > 1, where r^q has underflowed too.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, Scalar
from convexlin._problem.functions.piecewise import NONNEGATIVE, NONPOSITIVE, ZERO
from convexlin._problem.functions.roots import increasing_root

TINY = 1e-300
Below = Literal["infinite", "zero", "mirrored"]


class Power(Scalar):
    """For p > 1 it may go on ``below`` 0, as max(z, 0)ᵖ or as |z|ᵖ. p is neither 0 nor 1."""

    def __init__(self, p: float, below: Below = "infinite") -> None:
        self.p, self.below, self.sign = p, below, -1.0 if 0 < p < 1 else 1.0
        self.root = 1 / p if 0 < p < 1 else 1.0
        if below == "infinite":
            self.domain, self.restricts = (0.0, math.inf), NONNEGATIVE
        self.slopes = (0.0 if below == "zero" else -math.inf, 0.0 if p < 1 else math.inf)
        self.smooth = below != "infinite" and p >= 2  # a lower power has infinite curvature at 0

    @property
    def kind(self) -> Any:
        return Power, self.p, self.below

    def _base(self, z: Numbers) -> Numbers:
        return abs(z if self.below == "mirrored" else np.maximum(z, 0.0))

    def value(self, z: Numbers) -> Numbers:
        return self.sign * self._base(z) ** self.p

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        p, side = self.p, np.sign(z) if self.below == "mirrored" else 1.0
        if not step.any():
            base = self._base(z)
            curvature = p * (p - 1) * base ** (p - 2) * (base > 0)
            return Envelope(z, side * p * base ** (p - 1), Hessian(curvature))
        log_a = np.log(abs(p) * step)
        t = log_shrunk(p, np.log(abs(z) + TINY), log_a) if p > 1 else _log_raised(p, z, log_a)
        point, slope = side * np.exp(t), side * self.sign * p * np.exp((p - 1) * t)
        curvature = expit(math.log(abs(p - 1)) + log_a + (p - 2) * t) / step
        if p > 1 and self.below != "mirrored":
            wall, inside = (self.below == "infinite") / step, z > 0
            point = np.where(inside, point, z * (self.below == "zero"))
            slope, curvature = np.where(inside, slope, z * wall), np.where(inside, curvature, wall)
        return Envelope(point, slope, Hessian(curvature))

    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        p, q = self.p, self.p / (self.p - 1)
        r = self._base(s / (self.sign * p))
        value = self.sign * (p - 1) * np.where(r < TINY, 0.0, r) ** q
        return value, abs(value) * (1 + abs(q) * (1 + abs(np.log(r + TINY))))

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, Numbers]:
        point = np.sign(s * self.sign * self.p) * abs(s / self.p) ** (1 / (self.p - 1))
        return point, point / ((self.p - 1) * s)

    def understatement(self, z: Numbers, s: Numbers) -> Numbers:
        return np.where(z > 0, np.fmax(self.p * z ** (self.p - 1) / abs(s), 1.0), 1.0)

    def admissible(self, s: Numbers) -> Numbers:
        if self.sign < 0:  # the conjugate is infinite at 0, and overflows near it
            return np.minimum(s, -(1e-100 ** (1 - self.p)))
        return super().admissible(s)

    def inner_slope(self, s: Numbers) -> Numbers:
        """A root's slopes are all inside, and one of them at the domain's edge may be vast."""
        return np.where((s < 0) & (self.sign < 0), s, super().inner_slope(s))

    def typical_curvature(self, size: Numbers) -> Numbers:
        return abs(self.p) * size ** (self.p - 2)

    def recession(self) -> Function:
        return NONNEGATIVE if self.p < 1 else NONPOSITIVE if self.below == "zero" else ZERO


def log_shrunk(p: float, log_z: Numbers, log_a: Numbers) -> Numbers:
    """log y, where  y + a yᵖ⁻¹ = z  and p > 1. The larger term is between z / 2 and z."""

    def equation(t: Numbers) -> tuple[Numbers, Numbers]:
        pull = log_a + (p - 1) * t
        return np.logaddexp(t, pull) - log_z, 1 + (p - 2) * expit(pull - t)

    return _root_near(equation, np.minimum(log_z, (log_z - log_a) / (p - 1)), p, log_a)


def _log_raised(p: float, z: Numbers, log_a: Numbers) -> Numbers:
    """log y, where  y + max(-z, 0) = a yᵖ⁻¹ + max(z, 0)  and p < 1."""
    log_z = np.log(abs(z) + TINY)
    left, right = np.where(z < 0, log_z, -math.inf), np.where(z < 0, -math.inf, log_z)

    def equation(t: Numbers) -> tuple[Numbers, Numbers]:
        push = log_a + (p - 1) * t
        miss = np.logaddexp(t, left) - np.logaddexp(push, right)
        return miss, expit(t - left) + (1 - p) * expit(push - right)

    start = np.clip(log_a / (2 - p), right, (log_a - left) / (1 - p))
    return _root_near(equation, start, p, log_a)


def _root_near(equation: Any, start: Numbers, p: float, log_a: Numbers) -> Numbers:
    """``start`` solves the equation without the smaller term of each side."""
    reach = 2 / min(abs(p - 1), 1.0)
    size = reach * (1 + abs(log_a)) + reach * max(abs(p), 1.0) * abs(start)
    t = increasing_root(equation, start - reach, start + reach, start, size)
    miss, rate = equation(t)
    return t - miss / rate
