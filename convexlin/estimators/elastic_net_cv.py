"""scikit-learn's lasso and elastic net that choose alpha by the folds' mean squared error."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin.estimators import conventions
from convexlin.estimators.cross_validation import CrossValidated, Fold, grid
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.inputs import checks_parameters
from convexlin.estimators.least_squares import NOT_CONVERGED
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor

_LEAST_ALPHA = 1e-15
"""scikit-learn's grid, where no feature is correlated with y."""


class ElasticNetCV(CrossValidated, ConvexRegressor):
    """An `ElasticNet` with the best ``alpha_`` and ``l1_ratio_``, as in `sklearn.linear_model`.

    A whole number of ``alphas`` is spread from the least that zeroes every coefficient down to
    ``eps`` times that.

    >>> X, y = np.arange(20.0)[:, None], np.arange(20.0)
    >>> fit = ElasticNetCV(alphas=[0.1, 10], l1_ratio=[0.5, 1]).fit(X, y)
    >>> float(fit.alpha_), fit.mse_path_.shape
    (0.1, (2, 2, 5))
    """

    _multi_output = False
    _max_iter_warning = NOT_CONVERGED
    _follows_float32 = True

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-6,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.l1_ratio, self.eps, self.alphas, self.cv = l1_ratio, eps, alphas, cv
        self.fit_intercept, self.positive, self.constraints = fit_intercept, positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.precompute, self.copy_X, self.verbose = precompute, copy_X, verbose
        self.n_jobs, self.random_state, self.selection = n_jobs, random_state, selection

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Solve a path on each fold, and then all the rows at the best point."""
        X, y, weights = self._read(X, y, sample_weight)
        ratios = grid(getattr(self, "l1_ratio", 1.0), "l1_ratio", high=1.0, closed="[]")
        alphas = self._alphas(X, y, weights, ratios)
        folds = self._folds(X, y, None if sample_weight is None else weights, params)

        def errors(i: int, fold: Fold) -> tuple[np.ndarray, list[str | None]]:
            data = X[fold.train], y[fold.train], weights[fold.train]
            unit = conventions.elastic_net(self, data[2], 1.0, ratios[i])

            def alone(recipe: Recipe) -> Part:
                return self._fit_targets([recipe], data[0], data[1][None], data[2])[0]

            parts = self._path(unit, alphas[i], data, alone)
            R = X[fold.test] @ np.array([part.w for part in parts]).T
            R += np.array([part.b for part in parts]) - y[fold.test, None]
            held = weights[fold.test]
            return held @ R**2 / (held.sum() or 1.0), [part.shortfall for part in parts]

        found = self._each(errors, product(range(len(ratios)), folds))
        self._warn_of([reason for _, reasons in found for reason in reasons])
        mse = np.reshape([each for each, _ in found], (len(ratios), len(folds), -1))
        best = np.unravel_index(mse.mean(axis=1).argmin(), alphas.shape)
        self.mse_path_, self.alpha_ = np.squeeze(mse.swapaxes(1, 2)), alphas[best]
        self.alphas_ = alphas if len(ratios) > 1 and np.ndim(self.alphas) == 0 else alphas[0]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[best[0]]
        return self._fit(X, y, weights)

    def _alphas(self, X: Any, y: np.ndarray, weights: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """A falling row for each ratio."""
        eps = validate.number(self.eps, "eps")
        if not isinstance(self.alphas, numbers.Number):
            return np.tile(np.sort(grid(self.alphas, "alphas", closed="["))[::-1], (len(ratios), 1))
        count, share = validate.count(self.alphas, "alphas"), weights / weights.sum()
        if not ratios.all():
            raise InputError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a "
                "grid by providing your estimator with the appropriate `alphas=` argument.",
                argument="l1_ratio",
            )
        a = share * (y - (share @ y if self.fit_intercept else 0.0))
        slopes = a @ X - (a.sum() * (share @ X) if self.fit_intercept else 0.0)
        first = (slopes.max() if self.positive else np.abs(slopes).max()) / ratios[:, None]
        return np.where(first > _LEAST_ALPHA, first * np.geomspace(1, eps, count), _LEAST_ALPHA)

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [conventions.elastic_net(self, weights)]

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        self.dual_gap_ = parts[0].certificate.upper - parts[0].certificate.lower


class LassoCV(ElasticNetCV):
    """A `Lasso` with the best ``alpha_``, as `sklearn.linear_model.LassoCV`.

    >>> float(LassoCV(alphas=[0.1, 10]).fit(np.arange(20.0)[:, None], np.arange(20.0)).alpha_)
    0.1
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-6,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.eps, self.alphas, self.cv = eps, alphas, cv
        self.fit_intercept, self.positive, self.constraints = fit_intercept, positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.precompute, self.copy_X, self.verbose = precompute, copy_X, verbose
        self.n_jobs, self.random_state, self.selection = n_jobs, random_state, selection
