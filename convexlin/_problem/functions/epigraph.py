"""The indicator of  Σ aₖ f(zₖ) ≤ tᵣ,  where each group k counts towards one row r, with aₖ > 0.

Its argument is (z, t). Its conjugate, at (u, -λ) with λ ≥ 0, is Σ aₖ λᵣ f*(uₖ / (aₖ λᵣ)). The
projection is p = prox(z) with the step aₖ λᵣ, where λᵣ is the root of Σ aₖ f(pₖ) = tᵣ + λᵣ (Beck,
First-Order Methods in Optimization, 6.36).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.place import Place
from convexlin._problem.functions.base import (
    Envelope,
    Function,
    Hessian,
    Numbers,
    by_group,
    side_by_side,
)
from convexlin._problem.functions.roots import increasing_root

_FIRMNESS = 3.0
"""A projection moves t less than z, by this factor, since t is most often a constant."""
_LEAST_STEP, _LARGEST_LOG = 1e-13, 120.0
"""The range of the search: a λ as a share of z, below which rounding decides, and log λ."""


class Epigraph(Function):
    indicator = True

    def __init__(self, f: Function, weights: Numbers, owner: Numbers, rows: int) -> None:
        self.f, self.weights, self.owner, self.rows = f, weights, owner, rows
        self.assumptions, self.needs_room, self.root = f.assumptions, f.needs_room, f.root
        self.split = len(weights) * f.width
        """Where t starts in the argument."""
        self.width = self.split + rows
        self._entry_owner = f.spread(owner)
        self._rounding = (np.bincount(owner, minlength=rows) + 8) * EPS
        self._last = np.zeros(rows)
        """log λ of the last projection, where the next one starts its search."""

    @property
    def kind(self) -> Any:
        return Epigraph, self.f.kind

    def to(self, place: Place) -> Function:
        return Epigraph(self.f.to(place), self.weights, self.owner, self.rows)

    def total(self, per_group: Numbers) -> Numbers:
        return np.bincount(self.owner, self.weights * per_group, self.rows)

    def total_upper(self, z: Numbers, error: Numbers) -> Numbers:
        """At least Σ aₖ f(zₖ) of each row. The weights may be a few roundings off."""
        values = self.f.upper(z, error)
        return self.total(values) + self._rounding * self.total(abs(values))

    def with_sums(self, z: Numbers, terms: Numbers) -> Numbers:
        """The sizes of the entries' terms, with each sum's rate of change added to that of t."""
        k, share = self.split, 1e-9
        rises = self.f.upper(z[:k], share * terms[:k]) - self.f.upper(z[:k], 0 * terms[:k])
        rates = np.nan_to_num(self.total(rises) / share, posinf=0.0)
        return np.concatenate([terms[:k], terms[k:] + rates])

    def value(self, z: Numbers) -> Numbers:
        return np.zeros(1)

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        return np.zeros(1)

    def violation(self, z: Numbers, error: Numbers) -> Numbers:
        k = self.split
        excess = self.total_upper(z[:k], error[:k]) - z[k:] + error[k:]
        return np.concatenate([self.f.violation(z[:k], error[:k]), np.maximum(excess, 0.0)])

    def evened(self, sizes: Numbers) -> Numbers:
        """Within each row. The size of t is how much the row's sum changes with that of z."""
        k, counts = self.split, np.bincount(self._entry_owner, minlength=self.rows)
        z = np.sqrt(np.bincount(self._entry_owner, sizes[:k] ** 2, self.rows) / counts)
        rises = self.weights * self.f.typical_curvature(z[self.owner]) * z[self.owner] ** 2
        t = np.sqrt(self.f.width * np.bincount(self.owner, rises**2, self.rows))
        return np.concatenate([z[self._entry_owner], t / _FIRMNESS])

    def steps(self, weights: Numbers, sigma: Numbers) -> Numbers:
        """Each row has a step for its z and another for its t, since their units differ."""
        return 1 / sigma

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        step, first = np.broadcast_to(step, z.shape), np.zeros(self.rows, dtype=int)
        first[self._entry_owner] = np.arange(self.split)
        row_step = step[first]
        soft = step[self.split :] / row_step
        f, (z, t), zero = self.f, np.split(z, [self.split]), np.zeros(self.split)
        weights = f.spread(self.weights)
        outside = np.bincount(self._entry_owner, f.violation(z, zero), self.rows) > 0
        active = outside | ~(self.total(f.value(z)) <= t)

        def at(lam: Numbers) -> tuple[Envelope, Numbers, Numbers]:
            """The proximal point, how it moves with λ, and how fast Σ a f(p) - λ falls."""
            steps = self.weights * lam[self.owner]
            inner = f.envelope(z, steps)
            moves = weights * (inner.slope - f.spread(steps) * inner.hessian.times(inner.slope))
            rate = np.bincount(self._entry_owner, weights * inner.slope * moves, self.rows)
            return inner, moves, soft + np.maximum(rate, 0.0)

        def equation(log_lam: Numbers) -> tuple[Numbers, Numbers]:
            lam = np.exp(log_lam)
            inner, _, rate = at(lam)
            values = np.nan_to_num(f.value(inner.point), nan=math.inf, posinf=math.inf)
            miss = t + soft * lam - self.total(values)
            size = abs(t) + soft * lam + self.total(abs(values))
            miss = np.where(active & ~(abs(miss) < 4 * EPS * size), miss, 0.0)
            # Newton's step for λ itself, which is exact where f is piecewise linear.
            jump = -np.log1p(-miss / (rate * lam))
            # Beside the edge of f's domain the rate is rounding error, and only bisection is safe.
            usable = np.isfinite(jump) & (abs(miss) < np.maximum(1e6 * abs(jump), 1e-10) * size)
            return miss, np.where(usable, np.where(jump == 0, rate * lam, miss / jump), 0.0)

        sizes = np.zeros(self.rows)
        np.maximum.at(sizes, self._entry_owner, abs(z) / weights)
        least = np.log(_LEAST_STEP * np.where(sizes > 0, sizes, np.where(t, abs(t), 1.0)))
        low, high = least, np.maximum(_LARGEST_LOG, least + 1)
        start = np.clip(self._last, low, high)
        self._last = increasing_root(equation, low, high, start, np.maximum(abs(start), 1))
        lam = np.exp(self._last)
        inner, moves, rate = at(lam)
        lam = lam * active
        share = weights * lam[self._entry_owner]
        point = np.concatenate([np.where(share > 0, inner.point, z), t + soft * lam])
        slope = np.concatenate([share / step[: self.split] * inner.slope, -lam / row_step])
        gain = (active & (self._last > least + 1e-9)) / (rate * row_step)
        hessian = self.hessian(inner.hessian.weighted(share / step[: self.split]), moves, gain)
        return Envelope(point, slope, hessian)

    def hessian(self, inner: Hessian, moves: Numbers, gain: Numbers) -> Hessian:
        """``inner``, plus gain v vᵀ with v = (moves, -1) for each row, from the change in its λ."""
        k, rows = self.split, self.rows
        owner = np.concatenate([self._entry_owner, np.arange(rows)])
        normal = np.concatenate([moves, -np.ones(rows)]) * np.sqrt(gain)[owner]
        factors, signs = by_group(normal, owner, rows), np.ones(rows)
        diagonal = np.concatenate([inner.diagonal, np.zeros(rows)])
        if inner.factors is not None:
            factors, signs = side_by_side(factors, inner.factors), np.append(signs, inner.signs)
        if inner.product is None:
            matrix = None
            if inner.matrix is not None:
                matrix = sp.block_diag([inner.matrix, sp.csr_array((rows, rows))], "csr")
            return Hessian(diagonal, factors, signs, matrix)

        def product(v: Numbers) -> Numbers:
            return np.append(inner.times(v[:k]), np.zeros(rows)) + factors @ (factors.T @ v)

        return Hessian(diagonal + normal**2, product=product)

    def _parts(self, s: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """λ, the aₖ λᵣ of each entry, and the inner slopes."""
        lam = -s[self.split :]
        share = self.f.spread(self.weights * lam[self.owner])
        return lam, share, np.where(share > 0, s[: self.split] / share, 0.0)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        (lam, share, slopes), k = self._parts(s), self.split
        drift = np.where(radius[k:] > 0, radius[k:] / lam, 0.0)  # relative, of λ
        idle = share == 0
        if not ((lam >= 0) & (drift < 0.5)).all() or s[:k][idle].any() or radius[:k][idle].any():
            return np.full(1, math.inf)
        each = drift[self._entry_owner]
        reach = (radius[:k] / share + abs(slopes) * (each + 4 * EPS)) / (1 - each)
        values = self.f.conjugate_upper(slopes, np.where(idle, 0.0, reach))
        values = np.where(lam[self.owner] > 0, values, 0.0)
        rows = self.total(values) + (drift + 2 * self._rounding) * self.total(abs(values))
        return np.full(1, lam @ rows + self.rows * EPS * (lam @ abs(rows)))

    def understatement(self, z: Numbers, s: Numbers) -> Numbers:
        _, share, slopes = self._parts(s)
        inner = np.where(share > 0, self.f.understatement(z[: self.split], slopes), 1.0)
        return np.append(inner, np.ones(self.rows))

    def admissible(self, s: Numbers) -> Numbers:
        s = np.concatenate([s[: self.split], np.minimum(s[self.split :], 0.0)])
        _, share, slopes = self._parts(s)
        slopes = self.f.admissible(slopes)
        # Dividing by the share again will round, and must not leave the domain.
        slopes = slopes + 64 * EPS * (self.f.inner_slope(slopes) - slopes) * (slopes != 0)
        return np.concatenate([share * slopes, s[self.split :]])

    def room(self, s: Numbers) -> Numbers:
        lam, share, slopes = self._parts(s)
        room = np.maximum(self.f.room(slopes) - 256 * EPS * abs(slopes), 0.0) / 4
        relative = np.full(self.rows, 0.25)
        np.minimum.at(relative, self._entry_owner, np.where(slopes != 0, room / abs(slopes), 1.0))
        return np.concatenate([np.where(share > 0, share * room, 0.0), lam * relative])

    def inner_slope(self, s: Numbers) -> Numbers:
        lam, _, slopes = self._parts(s)
        lam = np.maximum(lam, np.sqrt(np.mean(lam * lam)) or 1.0)
        share = self.f.spread(self.weights * lam[self.owner])
        return np.concatenate([share * self.f.inner_slope(slopes), -lam])

    def near(self, z: Numbers) -> Function:
        f = self.f.near(z[: self.split])
        return self if f is self.f else Epigraph(f, self.weights, self.owner, self.rows)

    def slope_error(self, s: Numbers) -> Numbers:
        _, share, slopes = self._parts(s)
        return np.concatenate([2 * share * self.f.slope_error(slopes), np.zeros(self.rows)])

    def recession(self) -> Function:
        return Epigraph(self.f.recession(), self.weights, self.owner, self.rows)
