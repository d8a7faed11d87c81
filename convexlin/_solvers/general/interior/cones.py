"""Euclidean norms. Each group has a pair of points in the second-order cone:

    s = (τ, z),      y = (w, -u),      s ∘ y = (ν μ, 0)

with the Jordan product s ∘ y = (sᵀy, s₀ y₁ + y₀ s₁). Nesterov and Todd's scaling W, for which
W⁻¹s = W y, makes Newton's equation ds + W² dy = r. It is η times the hyperbolic rotation that takes
(1, 0) to a point v, and eliminating dτ leaves a multiple of the identity less a term of rank one:

    D = (I - 2 v₁v₁ᵀ / N) / η²,      g = 2 v₀ v₁ / N,      κ = η² / N,      N = 1 + 2 ‖v₁‖²

The weight ν of a cone's barrier grows with its width. With ν = 1, one wide cone among thousands of
pairs is pressed against its curved boundary, along which only short steps are possible.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from convexlin._problem.functions.base import Hessian, Numbers, by_group
from convexlin._problem.functions.norm import Norm
from convexlin._solvers.general.interior.block import Linearized, Rows, Weighted


class _Points(NamedTuple):
    """One for each cone: its first entry, and the others as a column."""

    head: Numbers
    tail: Numbers

    def dot(self, other: _Points) -> Numbers:
        return self.head * other.head + _dots(self.tail, other.tail)

    def plus(self, factor: Numbers | float, other: _Points) -> _Points:
        return _Points(self.head + factor * other.head, self.tail + factor * other.tail)

    def over(self, divisor: Numbers) -> _Points:
        return _Points(self.head / divisor, self.tail / divisor)

    def reflected(self) -> _Points:
        return _Points(self.head, -self.tail)

    def size(self) -> Numbers:
        """The root of the determinant, which is 0 on the cone's boundary."""
        length = np.sqrt(_dots(self.tail, self.tail))
        return np.sqrt((self.head - length) * (self.head + length))

    def rotate(self, other: _Points) -> _Points:
        """By the hyperbolic rotation that takes (1, 0) to this point, whose size is 1."""
        along = _dots(self.tail, other.tail)
        tail = other.tail + (other.head + along / (1 + self.head)) * self.tail
        return _Points(self.head * other.head + along, tail)

    def times(self, other: _Points) -> _Points:
        """The Jordan product."""
        return _Points(self.dot(other), self.head * other.tail + other.head * self.tail)

    def divide(self, product: _Points) -> _Points:
        """The x with self ∘ x = product, for a point of size 1."""
        head = self.reflected().dot(product)
        return _Points(head, (product.tail - head * self.tail) / self.head)

    def loss(self, step: _Points) -> float:
        """1 / the length of the step that takes a point of size 1 to the boundary."""
        head, tail = self.reflected().rotate(step)
        return float(np.max(np.sqrt(_dots(tail, tail)) - head, initial=0.0))


class Cones(Weighted):
    _ds: _Points
    _dy: _Points

    def __init__(self, f: Norm, rows: Rows, w: Numbers) -> None:
        self._f, self._z, self._u, self.w, self._count = f, rows.z, rows.u, w, len(w)
        self._nu = max(f.width / 2, 1.0)
        self.degree = self._nu * len(w)
        self._u[:] = 0.0
        self._tau = f.value(rows.z) + math.sqrt(f.width) * rows.arguments[:: f.width]
        self._owner = f.spread(np.arange(len(w)))

    def _columns(self, entries: Numbers) -> Numbers:
        """Laid out so that NumPy's inner loops are the long ones."""
        columns = entries.reshape(-1, self._f.width).T
        return np.ascontiguousarray(columns) if self._count > self._f.width else columns

    def linearize(self) -> Linearized:
        s = self._s = _Points(self._tau, self._columns(self._z))
        y = self._y = _Points(self.w, -self._columns(self._u))
        self._s_size, self._y_size = s.size(), y.size()
        self._unit_s, self._unit_y = s.over(self._s_size), y.over(self._y_size)
        between = np.sqrt(2 + 2 * self._unit_s.dot(self._unit_y))
        v = self._v = self._unit_s.plus(1.0, self._unit_y.reflected()).over(between)
        eta_squared, N = self._s_size / self._y_size, 1 + 2 * _dots(v.tail, v.tail)
        self._g, self._kappa = 2 * v.head / N * v.tail, eta_squared / N
        along = (np.sqrt(2 / (N * eta_squared)) * v.tail).T.ravel()
        factors = by_group(along, self._owner, self._count)
        hessian = Hessian(self._f.spread(1 / eta_squared), factors, -np.ones(self._count))
        is_inside = np.isfinite(self._kappa).all()  # rounding may have left a point on the boundary
        return Linearized(hessian, float(np.sum(s.dot(y))) if is_inside else math.nan, 0.0)

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        """r = ν μ y⁻¹ - s, less the second-order term."""
        r = self._unit_y.reflected().over(self._y_size)
        r = _Points(-self._s.head, -self._s.tail).plus(self._nu * mu, r)
        if second_order:
            v = self._v
            product = v.reflected().rotate(self._ds).times(v.rotate(self._dy))
            r = r.plus(
                -second_order / self._y_size, v.rotate(v.rotate(self._unit_y).divide(product))
            )
        self._r = r
        shift[:] = -r.tail.T.ravel()

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        dz, dw = self._columns(dz), np.zeros(self._count) if self.dw is None else self.dw
        d_tau = _dots(self._g, dz - self._r.tail) - self._kappa * dw + self._r.head
        self._ds, self._dy = _Points(d_tau, dz), _Points(dw, -self._columns(du))
        return (
            self._unit_s.loss(self._ds.over(self._s_size)),
            self._unit_y.loss(self._dy.over(self._y_size)),
        )

    def products_after(self, primal: float, dual: float) -> float:
        return float(np.sum(self._s.plus(primal, self._ds).dot(self._y.plus(dual, self._dy))))

    def move(self, primal: float, dual: float) -> None:
        self._tau = self._tau + primal * self._ds.head

    def levels(self) -> Numbers:
        return self._tau

    def sensitivities(self) -> tuple[Numbers, Numbers]:
        return self._g.T.ravel(), self._kappa

    def level_shifts(self) -> Numbers:
        return self._r.head


def _dots(a: Numbers, b: Numbers) -> Numbers:
    return np.einsum("ij,ij->j", a, b)
