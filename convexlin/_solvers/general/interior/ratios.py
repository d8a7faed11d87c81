"""f(x, t) = ‖x‖² / t ≤ τ, as a rotated cone. The constant c gives τ / c the size of t:

    L(τ, x, t) = (τ / c + t,  2 x / √c,  τ / c - t)

With α = v₀ less the last entry of v, and p = √c / α times its entries for x:

    D = 4 ‖dx - p dt‖² / (c η²) + 2 dt² / (α η)²,      g = (2 p, -‖p‖²),      κ = (c η / α)² / 2
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.functions.base import Function, Hessian, Numbers, side_by_side
from convexlin._solvers.general.interior.block import Rows
from convexlin._solvers.general.interior.cones import Cones
from convexlin._solvers.general.interior.jordan import Points, dots


class Ratios(Cones):
    def __init__(self, f: Function, rows: Rows, w: Numbers) -> None:
        super().__init__(f, rows, w)
        z, size = self._columns(rows.z), rows.arguments[:: f.width]
        t = np.maximum(z[-1], 0.0) + size
        self._offset = np.vstack([0 * z[:-1], t - z[-1]])
        self._tau = (2 * dots(z[:-1], z[:-1]) + f.width * size**2) / t
        self._c = self._tau / t
        self._u[:] = np.vstack([0 * z[:-1], -w * self._c]).T.ravel()

    def _primal(self, tau: Numbers, z: Numbers) -> Points:
        x, t, level = z[:-1], z[-1], tau / self._c
        return Points(level + t, np.vstack([2 / np.sqrt(self._c) * x, level - t]))

    def _unmixed(self, s: Points) -> tuple[Numbers, Numbers]:
        z = np.vstack([np.sqrt(self._c) * s.tail[:-1], s.head - s.tail[-1]]) / 2
        return self._c * (s.head + s.tail[-1]) / 2, z

    def _dual(self, w: Numbers, u: Numbers) -> Points:
        tail = np.vstack([-np.sqrt(self._c) * u[:-1], self._c * w + u[-1]])
        return Points((self._c * w - u[-1]) / 2, tail / 2)

    def _eliminated(self, v: Points, eta_squared: Numbers) -> tuple[Hessian, Numbers, Numbers]:
        """D's cross term is a difference of two squares."""
        c, alpha = self._c, v.head - v.tail[-1]
        p = np.sqrt(c) / alpha * v.tail[:-1]
        of_x, squares = 4 / (c * eta_squared), dots(p, p)
        of_t = of_x * squares + 2 / (alpha**2 * eta_squared)
        along_x, along_t = of_x / np.sqrt(2 * of_t) * p, np.sqrt(of_t / 2)
        factors = [self._factors(np.vstack([sign * along_x, along_t])) for sign in (-1, 1)]
        diagonal = np.vstack([np.broadcast_to(of_x, p.shape), of_t]).T.ravel()
        hessian = Hessian(diagonal, side_by_side(*factors), np.repeat([1.0, -1.0], len(c)))
        return hessian, np.vstack([2 * p, -squares]), (c / alpha) ** 2 * eta_squared / 2
