"""`ConvexRegressor`: any loss of the residual with any penalty, for one target or several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from convexlin.estimators import conventions
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import float32
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.inputs import checks_parameters, dense, on_host
from convexlin.estimators.kernel_scores import kernel_scores
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Precomputed


class ConvexRegressor(MultiOutputMixin, RegressorMixin, ConvexEstimator):
    """minimize  C Σ s loss(f(x) - y) + penalty(w),  as a scikit-learn regressor.

    ``loss`` is "squared" or a `convexlin.losses.Loss`, such as ``Huber(1.0)``. ``penalty`` is "l2"
    (½‖w‖²), "l1" (‖w‖₁), None or a `convexlin.penalties.Penalty`. Each column of y is fitted alone.

    A fit has ``certificate_``, and ``constraints_`` with the shadow prices. It has ``coef_`` if it
    is linear, and with a kernel ``support_``, ``support_vectors_`` and ``dual_coef_``.

    >>> from convexlin.losses import Quantile
    >>> median = ConvexRegressor(Quantile(0.5), penalty=None)
    >>> median.fit([[0], [1], [2], [3], [4]], [0, 1, 2, 3, 40]).coef_.round(6)
    array([1.])
    """

    _keeps_column: ClassVar[bool] = True
    """Whether a y of shape (n, 1) gives two-dimensional results. scikit-learn's classes differ."""
    _multi_output: ClassVar[bool] = True
    """Whether y may have several columns."""
    _counts = False
    """Whether the fitted scores are logarithms of counts."""

    def __init__(
        self,
        loss: Any = "squared",
        penalty: Any = "l2",
        *,
        C: float = 1.0,
        kernel: Any = None,
        fit_intercept: bool = True,
        constraints: Any = (),
        assume_psd: bool = False,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.loss, self.penalty, self.C, self.kernel = loss, penalty, C, kernel
        self.fit_intercept = fit_intercept
        self.constraints, self.assume_psd = constraints, assume_psd
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._multi_output
        return tags

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and set ``certificate_``. A fit that is not certified warns."""
        start = self._warm_start()
        return self._fit(*self._read(X, y, sample_weight), start)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        X, y = self._training_data(X, y, multi_output=self._multi_output, y_numeric=True)
        return X, dense(y), conventions.row_weights(sample_weight, X.shape[0])

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        X, y, weights = self._read(X, y, sample_weight)
        targets = y.reshape(len(y), -1).T
        each = zip(self._recipes(weights, len(targets)), targets, strict=True)
        return [recipe.model(X, target, weights, self._names).primal() for recipe, target in each]

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray, start: Any = None) -> Self:
        targets = y.reshape(len(y), -1).T
        recipes = self._recipes(weights, len(targets))
        parts = self._fit_targets(recipes, X, targets, weights, start)
        if self._float32:
            parts = float32.rounded(recipes, X, targets, weights, parts)
        flat = y.ndim == 1 or (len(parts) == 1 and not self._keeps_column)
        pick = 0 if flat else slice(None)
        self._kernel = recipes[0].kernel if recipes[0].nonlinear else None
        self._counts = recipes[0].loss.link == "log"
        several = y.ndim == 2 and recipes[0].intercept
        self.intercept_ = np.array([part.b for part in parts])[slice(None) if several else 0]
        self.n_iter_ = [part.iterations for part in parts][pick]
        if self._kernel is None:
            self.coef_ = np.array([part.w for part in parts])[pick]
        if recipes[0].kernel is not None:
            self._keep_support(X, np.array([part.beta for part in parts])[pick])
        self._keep_extras(X, weights, parts)
        self._record(describe_targets(recipes), name_targets(parts))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict`."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def predict(self, X: Any) -> np.ndarray:
        """f(x), or exp f(x) with the Poisson loss. It has a column per target if y had columns."""
        if self._kernel is None and self.__sklearn_is_fitted__():
            scores = self._linear_scores(X, dense(self.coef_))
        else:
            X = self._new_data(X)
            assert self._kernel
            scores = kernel_scores(self._kernel, X, *self._expansion()) + self.intercept_
        # Scorers compare predictions with y, so they have to be counts and not their logarithms.
        return np.exp(scores) if self._counts else scores

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.convex(self, False, self._names)] * targets

    def _keep_support(self, X: Any, beta: np.ndarray) -> None:
        self.support_ = np.flatnonzero(np.atleast_2d(beta).any(axis=0))
        self.dual_coef_ = beta[..., self.support_]
        precomputed = isinstance(self._kernel, Precomputed)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[self.support_]

    @property
    def _link(self) -> str | None:
        return "log" if self._counts else None

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        """Set the fitted attributes that only one of scikit-learn's classes has."""


def describe_targets(recipes: Sequence[Recipe]) -> str:
    distinct = {id(recipe): recipe for recipe in recipes}.values()
    problems = "; or ".join(dict.fromkeys(recipe.describe() for recipe in distinct))
    return f"for each target: {problems}" if len(recipes) > 1 else problems


def name_targets(parts: Sequence[Any]) -> dict[str, Any]:
    return {f"target {number}": part for number, part in enumerate(parts)}
