"""The budget in CVXPY. It moves the hinge from the objective into a constraint.

primal   minimize ½‖w‖²                subject to  y f ≥ 1 - ξ,  ξ ≥ 0,  sᵀξ ≤ B
dual     maximize Σ α - ½ αᵀQα - B t   subject to  0 ≤ α ≤ t s,  yᵀα = 0
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from convexlin._cvxpy.terms import Terms, named, scaled
from convexlin._models.soft_margin.formulation import sample_weights
from convexlin.losses import Hinge


@dataclass(frozen=True)
class BudgetedHinge(Hinge):
    """Stands in for the hinge while a problem is written out. Its numeric methods are not used."""

    budget: float

    def cvxpy_primal(self, z: Any, y: Any, c: Any) -> Terms:
        spent, rules = super().cvxpy_primal(z, y, sample_weights(c))
        return 0, [*rules, (spent <= named(self.budget, "B")).set_label("budget")]

    def cvxpy_dual(self, alpha: Any, y: Any, c: Any) -> Terms:
        t = cp.Variable(name="t")
        total, rules = super().cvxpy_dual(alpha, y, scaled(sample_weights(c), t))
        return total - named(self.budget, "B") * t, rules
