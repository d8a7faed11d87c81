"""Functions whose epigraph is a second-order cone. Each group has a pair of points in it:

    s = L(τ, z),      y = L⁻ᵀ(w, -u),      s ∘ y = (ν μ, 0)

Nesterov and Todd's scaling W, for which W⁻¹s = W y, makes Newton's equation ds + W² dy = r. It is η
times the hyperbolic rotation that takes (1, 0) to a point v. Eliminating dτ then leaves a D that is
diagonal but for a term of rank one or two in each group.

The weight ν of a cone's barrier grows with its width. With ν = 1, one wide cone among thousands of
pairs is pressed against its curved boundary, along which only short steps are possible.
"""

from __future__ import annotations

import math
from abc import abstractmethod

import numpy as np

from convexlin._problem.functions.base import Function, Hessian, Numbers, by_group
from convexlin._solvers.general.interior.block import Linearized, Rows, Weighted
from convexlin._solvers.general.interior.jordan import Points, dots


class Cones(Weighted):
    """A subclass gives L and the start. Each group's z and u are a column.

    s is made from z + ``_offset``, which is in f's domain. The offset shrinks with each step.
    """

    _tau: Numbers
    _offset: Numbers | float = 0.0
    _ds: Points
    _dy: Points

    def __init__(self, f: Function, rows: Rows, w: Numbers) -> None:
        self._f, self._z, self._u, self.w = f, rows.z, rows.u, w
        self._nu = max(f.width / 2, 1.0)
        self.degree = self._nu * len(w)

    @abstractmethod
    def _primal(self, tau: Numbers, z: Numbers) -> Points:
        """L(τ, z)."""

    @abstractmethod
    def _unmixed(self, s: Points) -> tuple[Numbers, Numbers]:
        """L⁻¹s."""

    @abstractmethod
    def _dual(self, w: Numbers, u: Numbers) -> Points:
        """L⁻ᵀ(w, -u)."""

    @abstractmethod
    def _eliminated(self, v: Points, eta_squared: Numbers) -> tuple[Hessian, Numbers, Numbers]:
        """D, g and κ."""

    def _columns(self, entries: Numbers) -> Numbers:
        """Laid out so that NumPy's inner loops are the long ones."""
        columns = entries.reshape(-1, self._f.width).T
        return np.ascontiguousarray(columns) if len(self.w) > self._f.width else columns

    def _factors(self, columns: Numbers) -> Numbers:
        groups = len(self.w)
        return by_group(columns.T.ravel(), self._f.spread(np.arange(groups)), groups)

    def linearize(self) -> Linearized:
        u = self._columns(self._u)
        s = self._s = self._primal(self._tau, self._columns(self._z) + self._offset)
        y = self._y = self._dual(self.w, u)
        self._s_size, self._y_size = s.size(), y.size()
        self._unit_s, self._unit_y = s.over(self._s_size), y.over(self._y_size)
        between = np.sqrt(2 + 2 * self._unit_s.dot(self._unit_y))
        self._v = self._unit_s.plus(1.0, self._unit_y.reflected()).over(between)
        hessian, self._g, self._kappa = self._eliminated(self._v, self._s_size / self._y_size)
        is_inside = np.isfinite(self._kappa).all()  # rounding may have left a point on the boundary
        products = float(np.sum(s.dot(y))) if is_inside else math.nan
        return Linearized(hessian, products, float(np.sum(abs(u * self._offset))))

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        """r = ν μ y⁻¹ - s, less the second-order term."""
        r, v = Points(-self._s.head, -self._s.tail), self._v
        r = r.plus(self._nu * mu / self._y_size, self._unit_y.reflected())
        if second_order:
            product = v.reflected().rotate(self._ds).times(v.rotate(self._dy))
            quotient = v.rotate(self._unit_y).divide(product)
            r = r.plus(-second_order / self._y_size, v.rotate(quotient))
        self._level_shifts, wanted = self._unmixed(r)
        self._shift = -wanted - self._offset
        shift[:] = self._shift.T.ravel()

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        dz, dw = self._columns(dz), 0 * self.w if self.dw is None else self.dw
        self._d_tau = dots(self._g, dz + self._shift) - self._kappa * dw + self._level_shifts
        self._ds = self._primal(self._d_tau, dz - self._offset)
        self._dy = self._dual(dw, self._columns(du))
        return (
            self._unit_s.loss(self._ds.over(self._s_size)),
            self._unit_y.loss(self._dy.over(self._y_size)),
        )

    def products_after(self, primal: float, dual: float) -> float:
        return float(np.sum(self._s.plus(primal, self._ds).dot(self._y.plus(dual, self._dy))))

    def move(self, primal: float, dual: float) -> None:
        self._tau, self._offset = self._tau + primal * self._d_tau, (1 - primal) * self._offset

    def levels(self) -> Numbers:
        return self._tau

    def sensitivities(self) -> tuple[Numbers, Numbers]:
        return self._g.T.ravel(), self._kappa

    def level_shifts(self) -> Numbers:
        return self._level_shifts


class Norms(Cones):
    """‖z‖ ≤ τ, so L is the identity. With N = 1 + 2 ‖v₁‖²:

    D = (I - 2 v₁v₁ᵀ / N) / η²,      g = 2 v₀ v₁ / N,      κ = η² / N
    """

    def __init__(self, f: Function, rows: Rows, w: Numbers) -> None:
        super().__init__(f, rows, w)
        self._u[:] = 0.0
        self._tau = f.value(rows.z) + f.typical_value(rows.arguments[:: f.width])

    def _primal(self, tau: Numbers, z: Numbers) -> Points:
        return Points(tau, z)

    def _unmixed(self, s: Points) -> tuple[Numbers, Numbers]:
        return s

    def _dual(self, w: Numbers, u: Numbers) -> Points:
        return Points(w, -u)

    def _eliminated(self, v: Points, eta_squared: Numbers) -> tuple[Hessian, Numbers, Numbers]:
        N = 1 + 2 * dots(v.tail, v.tail)
        factors = self._factors(np.sqrt(2 / (N * eta_squared)) * v.tail)
        hessian = Hessian(self._f.spread(1 / eta_squared), factors, -np.ones(len(N)))
        return hessian, 2 * v.head / N * v.tail, eta_squared / N
