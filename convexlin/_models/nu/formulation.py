"""The margin ρ in CVXPY. With n the total weight:

primal   minimize ½‖w‖² + sᵀξ - ν n ρ   subject to  y f ≥ ρ - ξ,  ξ ≥ 0
dual     maximize -½ αᵀQα               subject to  0 ≤ α ≤ s,  Σ α = ν n,  yᵀα = 0
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from convexlin._cvxpy.terms import Terms, named, weighted_sum
from convexlin._models.soft_margin.formulation import sample_weights
from convexlin.losses import Hinge


@dataclass(frozen=True)
class NuHinge(Hinge):
    """Stands in for the hinge while a problem is written out. Its numeric methods are not used."""

    nu: float
    weight: float

    def cvxpy_primal(self, z: Any, y: Any, c: Any) -> Terms:
        xi, rho = cp.Variable(z.shape, name="xi"), cp.Variable(name="rho")
        margin = (cp.multiply(y, z) if self.classifies else z) >= rho - xi
        rules = [margin.set_label("margin"), (xi >= 0).set_label("slack")]
        return weighted_sum(sample_weights(c), xi) - self._total() * rho, rules

    def cvxpy_dual(self, alpha: Any, y: Any, c: Any) -> Terms:
        total = (cp.sum(alpha) == self._total()).set_label("total")
        return 0, [alpha >= 0, alpha <= sample_weights(c), total]

    def _total(self) -> Any:
        return named(self.nu, "nu") * named(self.weight, "n")


class OneClassHinge(NuHinge):
    """The same without labels."""

    classifies = False
