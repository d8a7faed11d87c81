"""f(z) = ‖z‖ₚ for 1 < p < ∞.  f* is the indicator of ‖s‖_q ≤ 1, with q = p / (p - 1).

Outside that ball, the proximal point is ρ y with ‖y‖ₚ = 1 and  ρ yᵢ + step yᵢᵖ⁻¹ = |zᵢ|.

Rounding, as a share of a norm of n entries: scaling them, the two powers and the last product cost
4 EPS, and the sum in pairs (log₂ n + 16) EPS / 2. The logarithm of a norm changes by at most log n
times the change in 1 / p. That is off by 2 EPS at most, and the outer exponent by EPS / 2 more.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import expit

from convexlin._base.arrays.backend import EPS
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, by_group
from convexlin._problem.functions.power import TINY, log_shrunk
from convexlin._problem.functions.roots import increasing_root


class PNorm(Function):
    def __init__(self, width: int, p: float) -> None:
        self.width, self.p, self.q = width, p, p / (p - 1)
        self._rounding = (3 * math.log2(width) + 16) * EPS

    @property
    def kind(self) -> Any:
        return PNorm, self.width, self.p

    def _norm(self, z: Numbers, p: float) -> Numbers:
        groups = abs(z).reshape(-1, self.width)
        peak = groups.max(axis=1, keepdims=True)
        return peak[:, 0] * ((groups / np.where(peak > 0, peak, 1.0)) ** p).sum(axis=1) ** (1 / p)

    def _sums(self, z: Numbers) -> Numbers:
        return z.reshape(-1, self.width).sum(axis=1)

    def value(self, z: Numbers) -> Numbers:
        return self._norm(z, self.p)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        p, dual, steps = self.p, self._norm(z, self.q), self.spread(step)
        outside, log_z = dual > step, np.log(abs(z) + TINY)

        def at(log_rho: Numbers) -> tuple[Numbers, Numbers]:
            """log y, and the logit of the share of a move of z that the slope takes up."""
            log_a = self.spread(np.log(step) - log_rho)
            t = log_shrunk(p, log_z - self.spread(log_rho), log_a)
            return t, math.log(p - 1) + log_a + (p - 2) * t

        def equation(log_rho: Numbers) -> tuple[Numbers, Numbers]:
            t, logit = at(log_rho)
            peak = t.reshape(-1, self.width).max(axis=1)
            shares = np.exp(p * (t - self.spread(peak)))
            miss = -peak - np.log(total := self._sums(shares)) / p
            miss = np.where(outside & (abs(miss) > self._rounding), miss, 0.0)
            return miss, self._sums(shares * expit(-logit)) / total

        # The point's q-norm is at least ‖z‖_q - step, and two norms differ by a factor below n.
        high = np.log(self.value(z) + TINY)
        start = high + np.log1p(-np.where(outside, step / (dual + TINY), 0.0))
        low = start - 2 * math.log(self.width) - 1
        log_rho = increasing_root(equation, low, high + 1, start, 1 + abs(start))
        (t, logit), out = at(log_rho), self.spread(outside)
        y = np.where(out, np.sign(z) * np.exp(t), 0.0)
        slope = np.where(out, np.sign(z) * np.exp((p - 1) * t), z / steps)
        curvature = np.where(out, expit(logit), 1.0) / steps
        along = curvature * y / self.spread(np.sqrt(self._sums(curvature * y * y)) + TINY)
        factors = by_group(along, self.spread(np.arange(len(step))), len(step))
        hessian = Hessian(curvature, factors, -np.ones(len(step)))
        return Envelope(y * self.spread(np.exp(log_rho)), slope, hessian)

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        return self.value(abs(z) + error) * (1 + self._rounding)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        inside = self._norm(abs(s) + radius, self.q) * (1 + self._rounding) <= 1
        return np.where(inside, 0.0, math.inf)

    def admissible(self, s: Numbers) -> Numbers:
        return s / self.spread(np.maximum(self._norm(s, self.q) * (1 + 4 * self._rounding), 1.0))

    def room(self, s: Numbers) -> Numbers:
        left = np.maximum(1 - self._norm(s, self.q) * (1 + 16 * self._rounding), 0.0)
        return self.spread(left / self.width ** (1 / self.q))

    def inner_slope(self, s: Numbers) -> Numbers:
        return np.zeros_like(s)

    def typical_curvature(self, size: Numbers) -> Numbers:
        return 1 / (size * self.width ** (1 / self.q))

    def recession(self) -> Function:
        return self
