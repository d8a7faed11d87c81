"""f(z) = log(1 + Σ exp zₗ),  f*(s) = Σ sₗ log sₗ + s₀ log s₀  for s ≥ 0 and s₀ = 1 - Σ sₗ ≥ 0.

This is log_sum_exp with one entry subtracted from the others. That entry's probability s₀ is never
stored, so the probabilities sum to one exactly, and the conjugate's domain has an interior.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import wrightomega

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, by_group
from convexlin._problem.functions.roots import increasing_root

_FLOOR, _CEILING = -300.0, 300.0
"""Exponents stay between these, so that products of probabilities are positive and normal."""
_EVENLY = 0.01
"""The share of an inner slope that is spread evenly. More would cost a good fit's bound dearly."""


class LogSumExp(Function):
    smooth = True

    def __init__(self, width: int) -> None:
        self.width = width
        self._rounding = (width + 4) * EPS
        """Relative, of a group's sum of positive numbers."""

    def _sums(self, entries: Numbers) -> Numbers:
        """A product is much faster than a sum along a short axis."""
        return entries.reshape(-1, self.width) @ np.ones(self.width)

    def _odds(self, z: Numbers) -> tuple[Numbers, Numbers | float]:
        """exp(z - top), and each group's top ≥ 0."""
        top: Numbers | float = 0.0
        if not z.max(initial=0.0) <= _CEILING:
            top = z.reshape(-1, self.width).max(axis=1, initial=0.0)
            z = z - self.spread(top)
        odds = np.maximum(z, _FLOOR)
        return np.exp(odds, out=odds), top

    def value(self, z: Numbers) -> Numbers:
        odds, top = self._odds(z)
        return top + np.log1p(self._sums(odds) + np.expm1(-top))

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        if not step.any():
            slope, top = self._odds(z)
            slope /= self.spread(self._sums(slope) + np.exp(-top))
            return Envelope(z, slope, Covariance(slope, slope, np.ones(len(step))))
        steps, high = self.spread(step), self.value(z)
        shifted = z + np.log(steps)

        def slopes(level: Numbers) -> tuple[Numbers, Numbers, Numbers]:
            """s = exp(z - step s - level), which is Wright's ω; its rate of fall; and s₀."""
            moved = wrightomega(shifted - self.spread(level))
            return moved / steps, moved / steps / (1 + moved), np.exp(-level)

        def total_is_one(level: Numbers) -> tuple[Numbers, Numbers]:
            s, rates, rest = slopes(level)
            return -np.expm1(-level) - self._sums(s), rest + self._sums(rates)

        low = np.maximum(high - step, 0.0)
        level = increasing_root(total_is_one, low, high, low, high)
        slope, rates, rest = slopes(level)
        moved = steps * slope
        point = np.where(moved > 1, np.log(slope) + self.spread(level), z - moved)
        return Envelope(point, slope, Covariance(rates, rates, 1 / (rest + self._sums(rates))))

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        if error.any():
            z = z + (error + 2 * EPS * abs(z))
        return self.value(z) * (1 + FORMULA_ERROR + 2 * self._rounding)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        """Each term is convex in one number, and so peaks at an end of that number's interval."""
        low = high = s
        if radius.any():
            radius = radius + EPS * abs(s) * (radius > 0)
            low, high = s - radius, s + radius
        least, most = (
            self._sums(low) * (1 - self._rounding),
            self._sums(high) * (1 + self._rounding),
        )
        inside = (most <= 1) & (self._sums(1.0 * (low < 0)) == 0)
        terms = _x_log_x(low) if low is high else np.maximum(_x_log_x(low), _x_log_x(high))
        rests = ((1 - t) * np.log1p(-np.clip(t, 0.0, 1 - EPS / 2)) for t in (least, most))
        value = self._sums(terms) + np.maximum(*rests)  # no term is positive
        return np.where(inside, value * (1 - FORMULA_ERROR - self._rounding), math.inf)

    def conjugate_about(self, s: Numbers, radius: Numbers, z: Numbers) -> tuple[Numbers, Numbers]:
        """By the gradient log(s / s₀) - z, which vanishes at the optimum and is monotone."""
        if not (moving := radius > 0).any():
            return self.conjugate_upper(s, radius), abs(z)
        radius = radius + EPS * abs(s) * moving
        low, high = s - radius, s + radius
        least_rest = 1 - self._sums(high) * (1 + self._rounding)
        most_rest = 1 - self._sums(low) * (1 - self._rounding)
        rates = np.maximum(
            np.log(high / self.spread(least_rest)) - z, z - np.log(low / self.spread(most_rest))
        )
        rates = np.where(moving, rates + FORMULA_ERROR * (1 + abs(z) + abs(rates)), 0.0)
        finite = np.isfinite(self._sums(rates)) & (self._sums(1.0 * (low < 0)) == 0)
        values = np.where(finite & (least_rest >= 0), self.conjugate_upper(s, 0 * s), math.inf)
        return values, rates

    def admissible(self, s: Numbers) -> Numbers:
        s = np.maximum(s, 0.0)
        totals = self._sums(s) * (1 + 4 * self._rounding)
        return s / self.spread(np.maximum(totals, 1.0)) if (totals > 1).any() else s

    def room(self, s: Numbers) -> Numbers:
        rest = np.maximum(1 - self._sums(s) * (1 + 8 * self._rounding), 0.0)
        return np.minimum(s * (1 - 4 * EPS), self.spread(rest / self.width))

    def inner_slope(self, s: Numbers) -> Numbers:
        return (1 - _EVENLY) * self.admissible(s) + _EVENLY / (self.width + 1)

    def typical_curvature(self, size: Numbers) -> Numbers:
        return 1 / (np.maximum(size, 1.0) * (self.width + 1))

    def recession(self) -> Function:
        return _Largest(self.width)


class _Largest(LogSumExp):
    """max(0, z₁, z₂, ...). A rate of growth is evaluated and minimized, but never bounded below."""

    smooth = False

    def value(self, z: Numbers) -> Numbers:
        return z.reshape(-1, self.width).max(axis=1, initial=0.0)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        """The entries above a level are cut down to it, by ``step`` in all or else to 0."""
        sums = np.cumsum(-np.sort(-z.reshape(-1, self.width)), axis=1) - step[:, None]
        level = (sums / np.arange(1, self.width + 1)).max(axis=1, initial=0.0)
        point = np.minimum(z, self.spread(level))
        cut, steps = 1.0 * (point < z), self.spread(step)
        gains = (level > 0) / (np.maximum(self._sums(cut), 1.0) * step)
        return Envelope(point, (z - point) / steps, Covariance(cut / steps, cut, gains))


class Covariance(Hessian):
    """diag(diagonal) - gain rates ratesᵀ for each group. Few steps need its sparse factors."""

    _rates: Numbers
    _gains: Numbers

    def __init__(self, diagonal: Numbers, rates: Numbers, gains: Numbers) -> None:
        vars(self).update(diagonal=diagonal, signs=-np.ones(len(gains)), _rates=rates, _gains=gains)

    @property
    def _width(self) -> int:
        return len(self._rates) // len(self._gains)

    @property
    def means(self) -> Numbers:
        """Each group subtracts the outer product of its part of this."""
        means = np.repeat(np.sqrt(self._gains), self._width)
        means *= self._rates
        return means

    def form(self, v: Numbers) -> float:
        """vᵀ H v."""
        means = np.einsum("ij,ij->i", *(each.reshape(-1, self._width) for each in (self._rates, v)))
        return float(np.einsum("i,i,i", self.diagonal, v, v) - (self._gains * means) @ means)

    @cached_property
    def factors(self) -> Any:
        owner = np.repeat(np.arange(len(self._gains)), self._width)
        return by_group(self.means, owner, len(self._gains))

    def times(self, v: Numbers) -> Numbers:
        means = (self._rates * v).reshape(-1, self._width) @ np.ones(self._width)
        return self.diagonal * v - self._rates * np.repeat(self._gains * means, self._width)

    def weighted(self, weights: Numbers) -> Hessian:
        gains = self._gains * weights[:: self._width]
        return Covariance(weights * self.diagonal, self._rates, gains)


def _x_log_x(s: Numbers) -> Numbers:
    return s * np.log(np.clip(s, 1e-300, 1.0))
