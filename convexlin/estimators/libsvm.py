"""What `SVR` and `OneClassSVM` share: a single problem, with LIBSVM's fitted attributes."""

from __future__ import annotations

from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin.estimators import svm_conventions
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import models, smo
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.inputs import dense
from convexlin.estimators.kernel_scores import kernel_scores
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Precomputed


class LibsvmEstimator(ConvexEstimator):
    """A subclass reads its data and its recipe. The fitted attributes have LIBSVM's shapes."""

    _libsvm = True

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Recipe, Any, Task]:
        raise NotImplementedError

    def _task(self, X: Any, y: np.ndarray, sample_weight: Any) -> Task:
        weights = self._weights(sample_weight, len(y))
        self._gamma = svm_conventions.svc_gamma(self.gamma, X, weights)
        return Task(y, weights)

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        recipe, X, task = self._read(X, y, sample_weight)
        return [recipe.model(X, task.y, task.weights, self._names).primal()]

    def _fit(self, recipe: Recipe, X: Any, task: Task) -> Self:
        (part,) = smo.fits(recipe, X, [task], self._options())
        if part is None or part.shortfall:
            part = self._by_model(recipe, X, task).or_better(part)
        stored = type(X) if sp.issparse(X) else np.asarray
        self._kernel = recipe.kernel if recipe.nonlinear else None
        self.support_ = np.flatnonzero(part.beta).astype(np.int32)
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        precomputed = isinstance(recipe.kernel, Precomputed)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[self.support_]
        self.dual_coef_ = stored(part.beta[None, self.support_])
        if not recipe.nonlinear:
            self.coef_ = stored(part.w[None])
        self.intercept_, self.n_iter_ = np.array([part.b]), part.iterations
        self.shape_fit_, self.fit_status_ = X.shape, int(bool(part.shortfall))
        self._record(recipe.describe(), {"all rows": part})
        return self

    def _by_model(self, recipe: Recipe, X: Any, task: Task) -> Part:
        model = recipe.model(X, task.y, task.weights, self._names)
        return Part.of(recipe, *models.solve(model, self._options()))

    def _scores(self, X: Any) -> np.ndarray:
        X = self._new_data(X)
        if self._kernel is None:
            return np.asarray(X @ dense(self.coef_)[0] + self.intercept_[0])
        expansion = self.support_vectors_, self.support_, dense(self.dual_coef_)[0]
        return np.asarray(kernel_scores(self._kernel, X, *expansion) + self.intercept_[0])
