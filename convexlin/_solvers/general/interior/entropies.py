"""f(z) = z log z. Its conjugate has no end, so the barrier is on a positive copy p of z:

u = w (log p + 1) - ν,      p ν = μ,      D = (w + ν) / p
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._problem.functions.entropy import NegativeEntropy
from convexlin._solvers.general.interior import pairs
from convexlin._solvers.general.interior.block import Linearized, Rows, Weighted


class Entropies(Weighted):
    """Here the step of the primal side is given, so p stands as the room and ν as the slack."""

    def __init__(self, f: NegativeEntropy, rows: Rows, w: Numbers) -> None:
        self._f, self._z, self._u, self.w, self.degree = f, rows.z, rows.u, w, len(w)
        self._p, self._nu = np.maximum(rows.z, 0.0) + rows.arguments, w.copy()
        self._pairs = pairs.at_rest(-1.0, self._nu, self._p)

    def linearize(self) -> Linearized:
        self._slope, self._miss = np.log(self._p) + 1, self._z - self._p
        self._u[:] = self.w * self._slope - self._nu
        hessian = Hessian((self.w + self._nu) / self._p)
        unmet = pairs.absolute_product(abs(self._u) + self.w, self._miss)
        return Linearized(hessian, float(self._p @ self._nu), unmet)

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        pairs.aim(self._pairs, mu, second_order, shift)
        self._pull = self._pairs.wanted / (self.w + self._nu)
        shift[:] = self._miss - self._pull

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        dual, primal = pairs.follow(self._pairs, dz + self._miss)
        return primal, dual

    def products_after(self, primal: float, dual: float) -> float:
        return pairs.products_after(self._pairs, dual, primal)

    def move(self, primal: float, dual: float) -> None:
        pairs.move(self._pairs, dual, primal)

    def levels(self) -> Numbers:
        return self._f.value(self._p)

    def sensitivities(self) -> tuple[Numbers, Numbers]:
        return self._slope, np.zeros(len(self.w))

    def level_shifts(self) -> Numbers:
        return self._slope * self._pull
