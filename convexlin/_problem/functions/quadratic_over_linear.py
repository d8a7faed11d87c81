"""f(x, t) = ‖x‖² / t on t > 0, and f(0, 0) = 0.  f* is the indicator of ‖a‖² / 4 + b ≤ 0.

The proximal point is (x τ / (τ + 2 step), τ), where  τ - t = step ‖x‖² / (τ + 2 step)².

Rounding: a squared length is taken from `Norm.upper`, which scales before it squares. The two
products or quotients after it, and moving t or b to the worse end, cost EPS / 2 each.

A point with t ≤ 0 is moved to the origin: `upper` is 0, and `violation` is the whole of that move.
It has no `restricts`, which would have to leave x free. Whoever uses it adds the constraint t ≥ 0.
"""

from __future__ import annotations

import math

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, by_group
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.roots import increasing_root

_UNDERFLOW = 1e-300


class QuadraticOverLinear(Function):
    """t is the last of the ``width`` entries."""

    def __init__(self, width: int) -> None:
        self.width, self._norm = width, Norm(width - 1)

    def _split(self, z: Numbers) -> tuple[Numbers, Numbers]:
        groups = z.reshape(-1, self.width)
        return groups[:, :-1].ravel(), groups[:, -1]

    def _joined(self, x: Numbers, t: Numbers) -> Numbers:
        return np.column_stack([x.reshape(len(t), -1), t]).ravel()

    def value(self, z: Numbers) -> Numbers:
        x, t = self._split(z)
        return _ratio(self._norm.value(x), t)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        (x, t), each = self._split(z), self._norm.spread
        pull = step * self._norm.value(x) ** 2
        curved = t + pull / (2 * step) ** 2 > 0

        def equation(tau: Numbers) -> tuple[Numbers, Numbers]:
            rise = pull / (tau + 2 * step) ** 2
            miss = tau - t - rise
            miss = np.where(curved & (abs(miss) > 4 * EPS * (tau + abs(t))), miss, 0.0)
            return miss, 1 + 2 * rise / (tau + 2 * step)

        # The equation is concave, so Newton's steps rise to the root from any point below it.
        low = np.maximum(t, 0.0)
        high = low + np.minimum(np.cbrt(pull), pull / (low + 2 * step) ** 2)
        start = np.maximum(low, np.sqrt(pull / (high - t + _UNDERFLOW)) - 2 * step).clip(max=high)
        tau = curved * increasing_root(equation, low, 2 * high, start, start + EPS * high)
        span = tau + 2 * step
        a = 2 * x / each(span)
        squares = self._norm.value(a) ** 2
        slope = self._joined(a, np.where(curved, -squares / 4, t / step))
        gain = curved / np.sqrt(step * (1 + step * squares / (2 * span)))
        along = self._joined(a * each(gain * step / span), gain)
        factors = by_group(along, self.spread(np.arange(len(step))), len(step))
        hessian = Hessian(self._joined(each(2 / span), 1 / step), factors, -np.ones(len(step)))
        return Envelope(self._joined(a * each(tau / 2), tau), slope, hessian)

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        (x, t), (x_error, t_error) = self._split(z), self._split(error)
        return np.where(
            t <= 0, 0.0, _ratio(self._norm.upper(x, x_error), t - t_error) * (1 + 4 * EPS)
        )

    def violation(self, z: Numbers, error: Numbers) -> Numbers:
        (x, t), (x_error, t_error) = self._split(z), self._split(error)
        to_origin = np.where(self._norm.spread(t <= 0), abs(x) + x_error, 0.0)
        return self._joined(to_origin, np.maximum(t_error - t, 0.0))

    def _least(self, a: Numbers, radius: Numbers) -> Numbers:
        """At least ‖a‖² / 4."""
        length = self._norm.upper(a, radius)
        return length * length / 4 * (1 + 4 * EPS) + _UNDERFLOW * (length > 0)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        (a, b), (a_radius, b_radius) = self._split(s), self._split(radius)
        return np.where(self._least(a, a_radius) <= -(b + b_radius), 0.0, math.inf)

    def admissible(self, s: Numbers) -> Numbers:
        a, b = self._split(s)
        return self._joined(a, np.minimum(b, -self._least(a, 0 * a) * (1 + 64 * EPS)))

    def room(self, s: Numbers) -> Numbers:
        """Half of the slack goes to b, and half to a."""
        a, b = self._split(s)
        least = self._least(a, 0 * a)
        slack = np.maximum(-b - least * (1 + 1e-12), 0.0) / 2
        growth = 2 * slack / (np.sqrt(least + slack) + np.sqrt(least) + _UNDERFLOW)
        return self._joined(self._norm.spread(growth / math.sqrt(self.width - 1)), slack)

    def inner_slope(self, s: Numbers) -> Numbers:
        a, b = self._split(s)
        return self._joined(np.zeros_like(a), -np.maximum(abs(b), np.mean(abs(b)) or 1.0))

    def recession(self) -> Function:
        return self


def _ratio(length: Numbers, t: Numbers) -> Numbers:
    return np.where(length == 0, 0.0, np.where(t > 0, length / t * length, math.inf))
