"""scikit-learn's linear regressions, certified. With residuals r and weights s they minimize

    LinearRegression   Σ s r²
    Ridge              Σ s r² + alpha ‖w‖²
    ElasticNet         Σ s r² / (2 Σ s) + alpha l1_ratio ‖w‖₁ + ½ alpha (1 - l1_ratio) ‖w‖²

Parameters that only tune scikit-learn's algorithms are accepted, and change nothing.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import metadata_routing

from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.factor import triangular_factor
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.errors import InputError
from convexlin.estimators import conventions
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.inputs import checks_parameters, dense, outside
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor

RIDGE_SOLVERS = ("svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
NOT_CONVERGED = "Objective did not converge. You might want to increase the number of iterations. "
_GRAM = 1e-3
"""The relative error allowed in a user's Gram matrix, which may have been summed in float32."""


class LinearRegression(ConvexRegressor):
    """minimize Σ s r², as `sklearn.linear_model.LinearRegression` does.

    >>> from convexlin.constraints import SumTo
    >>> blend = LinearRegression(fit_intercept=False, constraints=[SumTo(1)])
    >>> blend.fit([[1, 0], [0, 1]], [2, 1.5]).coef_.round(6)
    array([0.75, 0.25])
    """

    _follows_float32 = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        constraints: Any = (),
        solver: str = "auto",
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.fit_intercept, self.positive, self.constraints = fit_intercept, positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.copy_X, self.n_jobs = copy_X, n_jobs

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.linear_regression(self)] * targets

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        if sp.issparse(X):
            return
        origin = weights @ X / weights.sum() if self.fit_intercept else 0.0
        rows = Rows(Block(Dense(X), weights, weights))
        R = triangular_factor(rows, lambda k: (k.X.data - origin) * np.sqrt(k.c)[:, None])
        self.singular_ = np.linalg.svd(R, compute_uv=False)[: min(X.shape)]
        self.rank_ = int(np.sum(self.singular_ > max(X.shape) * EPS * self.singular_[0]))


class Ridge(ConvexRegressor):
    """minimize Σ s r² + alpha ‖w‖², as `sklearn.linear_model.Ridge` does.

    >>> Ridge(alpha=2).fit([[0], [1], [3], [4]], [-1, -1, 1, 1]).coef_.round(9)
    array([0.5])
    """

    _sklearn_solvers = RIDGE_SOLVERS
    _follows_float32 = True
    _keeps_column = False

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        constraints: Any = (),
        device: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.positive, self.constraints = positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.copy_X, self.random_state = copy_X, random_state

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return conventions.ridge(self, targets)

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        self.solver_ = parts[0].solver


class ElasticNet(ConvexRegressor):
    """minimize Σ s r² / (2 Σ s) + alpha (l1_ratio ‖w‖₁ + ½ (1 - l1_ratio) ‖w‖²).

    This is the problem of `sklearn.linear_model.ElasticNet`.

    >>> ElasticNet(alpha=1, l1_ratio=0.5).fit([[0], [1], [3], [4]], [-1, -1, 1, 1]).coef_.round(6)
    array([0.333333])
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": metadata_routing.UNUSED}
    _max_iter_warning = NOT_CONVERGED
    _follows_float32 = True
    _keeps_column = False

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = None,
        copy_X: bool = True,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.positive, self.constraints = positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.precompute, self.copy_X, self.warm_start = precompute, copy_X, warm_start
        self.random_state, self.selection = random_state, selection

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Solve, and set ``certificate_``. The input is checked whatever ``check_input`` says."""
        start = self._warm_start()
        X, y, weights = self._read(X, y, sample_weight)
        if hasattr(getattr(self, "precompute", None), "__array__"):
            self._check_gram(X, weights)
        return self._fit(X, y, weights, start)

    def _check_gram(self, X: Any, weights: np.ndarray) -> None:
        """It is never used, but one that does not belong to X shows that the data is mixed up."""
        share, d = weights / weights.sum(), X.shape[1]
        if self.fit_intercept and not np.allclose(share @ X, 0):
            message = "Gram matrix was provided but X was centered to fit intercept: recomputing "
            warnings.warn(message + "Gram matrix.", UserWarning, stacklevel=outside())
            return
        gram, column = np.asarray(self.precompute), dense(X[:, [d // 2]])[:, 0]
        expected = (len(share) * share * column) @ X
        if gram.shape != (d, d) or abs(gram[d // 2] - expected).max() > _GRAM * abs(expected).max():
            raise InputError(
                "The Gram matrix in precompute did not pass validation: it is not XᵀX, with the "
                "weights scaled to a mean of 1. Pass that, or precompute=False.",
                argument="precompute",
            )

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix."""
        return sp.csr_matrix(np.atleast_2d(self.coef_))

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.elastic_net(self, weights)] * targets

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        gaps = np.array([part.certificate.upper - part.certificate.lower for part in parts])
        self.dual_gap_ = gaps[0] if len(parts) == 1 else gaps


class Lasso(ElasticNet):
    """minimize Σ s r² / (2 Σ s) + alpha ‖w‖₁, as `sklearn.linear_model.Lasso` does.

    >>> Lasso(alpha=0.25).fit([[0], [1], [3], [4]], [-1, -1, 1, 1]).coef_.round(9)
    array([0.5])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept
        self.positive, self.constraints = positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.precompute, self.copy_X, self.warm_start = precompute, copy_X, warm_start
        self.random_state, self.selection = random_state, selection
