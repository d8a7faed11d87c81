"""scikit-learn's Poisson regression, certified."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import d2_tweedie_score

from convexlin.estimators import conventions
from convexlin.estimators.inputs import on_host
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor


class PoissonRegressor(ConvexRegressor):
    """minimize  Σ s deviance / (2 Σ s) + alpha (l1_ratio ‖w‖₁ + ½ (1 - l1_ratio) ‖w‖²).

    This is the problem of `sklearn.linear_model.PoissonRegressor`. The expected count is exp f(x).

    >>> PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7]).predict([[1]]).round(9)
    array([6.])
    """

    _sklearn_solvers = ("lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")
    _multi_output = False
    _follows_float32 = True
    _counts = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int | None = None,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        constraints: Any = (),
        device: Any = None,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.constraints, self.warm_start, self.verbose = constraints, warm_start, verbose
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that the fit explains."""
        weights = on_host(sample_weight)
        return float(d2_tweedie_score(on_host(y), self.predict(X), sample_weight=weights, power=1))

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.poisson(self, weights)]
