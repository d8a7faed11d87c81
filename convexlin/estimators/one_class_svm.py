"""scikit-learn's one-class SVM, certified."""

from __future__ import annotations

from typing import Any, Self

import cvxpy as cp
import numpy as np
from sklearn.base import OutlierMixin

from convexlin._models.nu.witness import NuTooSmallError
from convexlin.estimators import svm_conventions
from convexlin.estimators.fitting import degenerate
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.inputs import checks_parameters
from convexlin.estimators.libsvm import LibsvmEstimator
from convexlin.estimators.recipe import Recipe


class OneClassSVM(OutlierMixin, LibsvmEstimator):
    """minimize  ½‖w‖² - ν ρ Σ s + Σ s max(0, ρ - wᵀx),  as `sklearn.svm.OneClassSVM` does.

    ``offset_`` is ρ. Where the optimum is w = 0, as for centred columns under a linear kernel,
    every score is 0: the fit warns, and is not certified.

    >>> fit = OneClassSVM(kernel="linear", nu=0.375).fit([[1], [2], [3], [4]])
    >>> fit.offset_.round(6), fit.predict([[1.5], [2.5]]), fit.certificate_.certified
    (array([4.]), array([-1,  1]), True)
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.nu, self.kernel, self.degree, self.gamma, self.coef0 = nu, kernel, degree, gamma, coef0
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose

    @checks_parameters
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve, and set ``certificate_``. A fit that is not certified warns. ``y`` is ignored."""
        self._fit(*self._read(X, y, sample_weight))
        self.offset_ = -self.intercept_
        return self

    def problem(self, X: Any, y: Any = None, sample_weight: Any = None) -> cp.Problem:
        """The CVXPY problem that ``fit`` solves on this data. ``y`` is ignored."""
        return super().problem(X, y, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        """wᵀx - ρ, which is negative for an outlier."""
        return self._scores(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """wᵀx."""
        return np.asarray(self._scores(X) + self.offset_)

    def predict(self, X: Any) -> np.ndarray:
        """-1 for an outlier, and otherwise 1."""
        return np.where(self._scores(X) < 0, -1, 1).astype(np.intp)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Recipe, Any, Task]:
        X = self._training_data(X, "no_validation")  # without targets, it returns the rows alone
        task = self._task(X, np.ones(X.shape[0]), sample_weight)
        return svm_conventions.one_class_svm(self, self._gamma), X, task

    def _by_model(self, recipe: Recipe, X: Any, task: Task) -> Part:
        try:
            return super()._by_model(recipe, X, task)
        except NuTooSmallError as error:
            model = recipe.model(X, task.y, task.weights)
            return degenerate.without_margin(recipe, model, error, task.y, self.tol)
