"""A function of one number, whose slope s = u / w lies within [low, high]. Its central path is

    z = f*′(s) + p - n,     p (w high - u) = μ,     n (u - w low) = μ

with a slack p or n for each end that is finite, so that

    1 / D = f*″(s) / w + p / (w high - u) + n / (u - w low)

For a piecewise linear-quadratic f, this is the method of Aravkin, Burke and Pillonetto (2013). It
also suits a conjugate that curves like an entropy or a power towards an end, since the barrier of
that end keeps each step within the reach of Newton's method.
"""

from __future__ import annotations

import math

import numpy as np

from convexlin._problem.functions.base import Hessian, Numbers, Scalar
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._solvers.general.interior import pairs
from convexlin._solvers.general.interior.block import Linearized, Rows, Weighted

REGULARIZATION = 1e-10
"""Of both x and u, relative to their scales. It is a proximal term, and so moves no optimum."""
_FAR = 1e3
"""A limit that is so many sizes of its argument away stands for none, and starts weaker."""


class Intervals(Weighted):
    def __init__(self, f: Scalar, rows: Rows, w: Numbers) -> None:
        self._f, self._z, self._u, self.w = f, rows.z, rows.u, w
        self.is_linear = isinstance(f, Piecewise) and not f.q
        self._softness = REGULARIZATION / rows.curvatures * self.is_linear
        self._miss, self._D = np.empty((2, len(w)))
        self._u[:] = self._first_multipliers(rows)
        missed, margin = rows.z - self._curve()[0], rows.arguments
        if f.indicator:  # as in Mehrotra's start, all its slacks make room for the worst violation
            margin = margin * max(1.5 * np.max(f.violation(rows.z, 0 * rows.z) / margin), 1.0)
        self._ends = [
            (end, pairs.at_rest(sign, np.maximum(sign * missed, 0) + margin, abs(w * end - rows.u)))
            for sign, end in zip((-1.0, 1.0), f.slopes, strict=True)
            if math.isfinite(end)
        ]
        self.degree = len(self._ends) * len(w)

    def _first_multipliers(self, rows: Rows) -> Numbers:
        f, (low, high) = self._f, self._f.slopes
        margin = np.minimum(self.w * (high - low) / 2, rows.curvatures * rows.arguments)
        if math.isinf(high - low):
            margin /= np.maximum(abs(rows.z) / (_FAR * rows.arguments), 1.0)
        slope = rows.z / f.q if isinstance(f, Piecewise) and f.q else 0.0
        return np.clip(self.w * slope, self.w * low + margin, self.w * high - margin)

    def _curve(self) -> tuple[Numbers | float, Numbers | float]:
        """f*′, and its rate of change with u."""
        if self.is_linear:
            return 0.0, 0.0
        point, rate = self._f.conjugate_derivatives(self._u / self.w)
        return point, rate / self.w

    def linearize(self) -> Linearized:
        point, rate = self._curve()
        miss = np.subtract(self._z, point, out=self._miss)
        compliance = np.add(self._softness, rate, out=self._D)
        products = sum(pairs.linearize(each, miss, compliance) for _, each in self._ends)
        D = np.reciprocal(compliance, out=self._D)
        return Linearized(Hessian(D), products, pairs.absolute_product(self._u, miss))

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        shift[:] = self._miss
        for _, each in self._ends:
            pairs.aim(each, mu, second_order, shift)

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        primal = dual = 0.0
        for end, each in self._ends:
            losses = pairs.follow(each, du if self.dw is None else du - end * self.dw)
            primal, dual = max(primal, losses[0]), max(dual, losses[1])
        return primal, dual

    def products_after(self, primal: float, dual: float) -> float:
        return sum(pairs.products_after(each, primal, dual) for _, each in self._ends)

    def move(self, primal: float, dual: float) -> None:
        for _, each in self._ends:
            pairs.move(each, primal, dual)

    def levels(self) -> Numbers:
        s = self._u / self.w
        curved = s * self._curve()[0] - self._f.conjugate(s)[0]
        return curved + sum(each.sign * end * each.slack for end, each in self._ends)

    def sensitivities(self) -> tuple[Numbers, Numbers]:
        """The mean and the scatter of s and the ends, weighted by their parts of 1 / D."""
        parts = [(self._u / self.w, self._softness + self._curve()[1])]
        parts += [(end, each.slack / each.room) for end, each in self._ends]
        mean = self._D * sum(slope * part for slope, part in parts)
        return mean, sum(((slope - mean) ** 2 * part for slope, part in parts), 0 * mean)

    def level_shifts(self) -> Numbers:
        shifts = (each.sign * end * each.wanted / each.room for end, each in self._ends)
        return sum(shifts, np.zeros(len(self.w)))
