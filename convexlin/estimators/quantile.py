"""scikit-learn's quantile regression, certified."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin.estimators import conventions
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor


class QuantileRegressor(ConvexRegressor):
    """minimize  Σ s pinball(y - f(x)) / Σ s + alpha ‖w‖₁.

    This is the problem of `sklearn.linear_model.QuantileRegressor`. Its ``solver`` names mean
    "auto", and ``solver_options`` changes nothing.

    >>> QuantileRegressor(alpha=0).fit([[0], [1], [2], [3], [4]], [0, 1, 2, 3, 40]).coef_.round(9)
    array([1.])
    """

    _sklearn_solvers = ("highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex")
    _multi_output = False

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        solver_options: dict[str, Any] | None = None,
        constraints: Any = (),
        tol: float = 1e-6,
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.quantile, self.alpha, self.fit_intercept = quantile, alpha, fit_intercept
        self.constraints, self.solver_options = constraints, solver_options
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.quantile(self, weights)]
