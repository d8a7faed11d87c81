"""scikit-learn's kernel ridge regression, certified: (K + alpha S⁻¹) β = y, with no intercept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.linalg import lsqr

from convexlin.estimators import conventions
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor
from convexlin.kernels import Precomputed


class KernelRidge(ConvexRegressor):
    """minimize Σ s r² + alpha ‖w‖² in a kernel's feature space, as in `sklearn.kernel_ridge`.

    Every training row is a term of f(x) = Σ βᵢ k(xᵢ, x), so the rows are kept, as ``X_fit_``.
    ``constraints`` need the linear kernel, with which there is also a ``coef_``.

    >>> KernelRidge(alpha=1).fit([[1], [2]], [2, 4]).predict([[3]]).round(9)
    array([5.])
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        constraints: Any = (),
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.alpha, self.kernel, self.gamma = alpha, kernel, gamma
        self.degree, self.coef0, self.kernel_params = degree, coef0, kernel_params
        self.constraints = constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return conventions.kernel_ridge(self, self.n_features_in_, targets)

    def _keep_support(self, X: Any, beta: np.ndarray) -> None:
        self.dual_coef_ = beta.T
        self.X_fit_ = np.empty((0, 0)) if isinstance(self._kernel, Precomputed) else X.copy()

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        """Without a penalty the multipliers are no expansion of w, so the shortest is found."""
        free = np.resize(np.equal(self.alpha, 0), len(parts))
        for i in np.flatnonzero(free).tolist():
            beta = lsqr(X.T, parts[i].w, atol=1e-14, btol=1e-14, conlim=1e14, iter_lim=10**4)[0]
            self.dual_coef_[(slice(None), i)[: self.dual_coef_.ndim]] = beta

    def _expansion(self) -> tuple[Any, np.ndarray, np.ndarray]:
        return self.X_fit_, np.arange(len(self.dual_coef_)), self.dual_coef_.T
