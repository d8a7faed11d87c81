"""scikit-learn's multi-task models, certified. With Wⱼ the coefficients of feature j, they minimize

Σ s ‖f(x) - y‖² / (2 Σ s) + alpha (l1_ratio Σⱼ ‖Wⱼ‖ + ½ (1 - l1_ratio) ‖W‖²).
"""

from __future__ import annotations

from typing import Any, Self

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin.estimators import conventions
from convexlin.estimators.fitting import float32, multitask
from convexlin.estimators.least_squares import ElasticNet


class MultiTaskElasticNet(ElasticNet):
    """An elastic net whose targets all use the same features.

    This is the problem of `sklearn.linear_model.MultiTaskElasticNet`.

    >>> fit = MultiTaskElasticNet(alpha=2).fit([[-1], [1]], [[-3, -4], [3, 4]])
    >>> fit.coef_.round(9).ravel()
    array([1.2, 1.6])
    """

    _keeps_column = True
    intercept_: Any

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.copy_X, self.warm_start = copy_X, warm_start
        self.random_state, self.selection = random_state, selection

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        X, y, weights = super()._read(X, y, sample_weight)
        if y.ndim == 1:
            other = type(self).__name__.removeprefix("MultiTask")
            raise InputError(
                f"y has shape {y.shape}, but needs a column for each task. "
                f"For mono-task outputs, use {other}.",
                argument="y",
            )
        return X, y, weights

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        X, y, weights = self._read(X, y, sample_weight)
        return [multitask.problem(conventions.elastic_net(self, weights), X, y.T, weights)]

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray, start: Any = None) -> Self:
        recipe = conventions.elastic_net(self, weights)
        if not self.alpha * self.l1_ratio:  # nothing ties the targets together
            super()._fit(X, y, weights, start)
            self.n_iter_, self.dual_gap_ = int(np.max(self.n_iter_)), self.dual_gap_.sum()
            self.eps_ = self.tol * self.certificate_.upper
            return self
        start = start if start and start[0].shape == (y.shape[1], X.shape[1]) else None
        part = multitask.solve(recipe, X, y.T, weights, self._options(), start)
        if self._float32:
            (part,) = float32.rounded([recipe] * y.shape[1], X, y.T, weights, [part], joint=True)
        self.coef_, self.n_iter_ = part.w, part.iterations
        self.intercept_ = part.b if recipe.intercept else 0.0
        self.dual_gap_ = part.certificate.upper - part.certificate.lower
        self.eps_ = self.tol * part.certificate.upper
        self._record(multitask.describe(recipe), {"all targets": part})
        return self


class MultiTaskLasso(MultiTaskElasticNet):
    """A lasso whose targets all use the same features, as `sklearn.linear_model.MultiTaskLasso`.

    >>> MultiTaskLasso(alpha=1).fit([[-1], [1]], [[-3, -4], [3, 4]]).coef_.round(9).ravel()
    array([2.4, 3.2])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.copy_X, self.warm_start = copy_X, warm_start
        self.random_state, self.selection = random_state, selection
