"""A quadratic function, which needs no slack:  u = w ∇f(z),  D = w ∇²f,  g = ∇f(z),  κ = 0."""

from __future__ import annotations

import numpy as np

from convexlin._problem.functions.base import Function, Numbers
from convexlin._solvers.general.interior.block import Linearized, Rows, Weighted


class Quadratics(Weighted):
    _dz: Numbers

    def __init__(self, f: Function, rows: Rows, w: Numbers) -> None:
        self._f, self._z, self._u, self.w = f, rows.z, rows.u, w
        self._hessian = f.envelope(0 * rows.z, 0 * w).hessian
        self._D = self._hessian.weighted(f.spread(w))

    def linearize(self) -> Linearized:
        if self.dw is not None:
            self._D = self._hessian.weighted(self._f.spread(self.w))
        self._u[:] = self._D.times(self._z)
        return Linearized(self._D, 0.0, 0.0)

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        shift[:], self._level_shifts = 0.0, 0 * self.w
        if second_order and self.dw is not None:
            shift += second_order * self._f.spread(self.dw / self.w) * self._dz
            self._level_shifts = second_order * self._f.value(self._dz)
            self._level_shifts -= (
                (self._hessian.times(self._z) * shift).reshape(len(self.w), -1).sum(axis=1)
            )

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        self._dz = dz
        return 0.0, 0.0

    def products_after(self, primal: float, dual: float) -> float:
        return 0.0

    def move(self, primal: float, dual: float) -> None:
        """It has no state but z."""

    def levels(self) -> Numbers:
        return self._f.value(self._z)

    def sensitivities(self) -> tuple[Numbers, Numbers]:
        return self._hessian.times(self._z), np.zeros(len(self.w))

    def level_shifts(self) -> Numbers:
        return self._level_shifts
