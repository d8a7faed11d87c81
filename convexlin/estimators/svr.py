"""scikit-learn's support vector regression, certified."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from convexlin.estimators import svm_conventions
from convexlin.estimators.fitting.part import Task
from convexlin.estimators.inputs import checks_parameters, on_host
from convexlin.estimators.libsvm import LibsvmEstimator
from convexlin.estimators.recipe import Recipe


class SVR(RegressorMixin, LibsvmEstimator):
    """minimize  ½‖w‖² + C Σ s max(0, |f(x) - y| - epsilon),  as `sklearn.svm.SVR` does.

    ``constraints`` need ``kernel="linear"``.

    >>> fit = SVR(kernel="linear", C=10, epsilon=0.25).fit([[0], [1], [2]], [0, 1, 2])
    >>> fit.coef_.round(6), fit.support_.tolist(), fit.certificate_.certified
    (array([[0.75]]), [0, 2], True)
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.C, self.epsilon, self.constraints = C, epsilon, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and set ``certificate_``. A fit that is not certified warns."""
        return self._fit(*self._read(X, y, sample_weight))

    def predict(self, X: Any) -> np.ndarray:
        """f(x)."""
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict`."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Recipe, Any, Task]:
        X, y = self._training_data(X, y, y_numeric=True)
        task = self._task(X, y.astype(np.float64), sample_weight)
        return svm_conventions.svr(self, self._gamma), X, task
