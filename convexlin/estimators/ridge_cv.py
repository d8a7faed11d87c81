"""scikit-learn's ridge regression that chooses alpha, by leaving one row out or on folds."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring, r2_score

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin.estimators import conventions
from convexlin.estimators.cross_validation import CrossValidated, Fold, grid
from convexlin.estimators.fitting import leave_one_out
from convexlin.estimators.inputs import checks_parameters
from convexlin.estimators.least_squares import Ridge
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor


class RidgeCV(CrossValidated, ConvexRegressor):
    """A `Ridge` with the best ``alpha_``, as `sklearn.linear_model.RidgeCV`.

    Without ``cv`` each row is left out in turn, by a closed form, and the default score is the
    negative mean squared error. On folds it is R². ``gcv_mode`` changes nothing.

    >>> RidgeCV().fit([[0], [1], [2], [3]], [0, 1, 2, 3]).alpha_
    0.1
    """

    _keeps_column = False
    _follows_float32 = True

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.alphas, self.fit_intercept, self.scoring, self.cv = alphas, fit_intercept, scoring, cv
        self.store_cv_results, self.alpha_per_target = store_cv_results, alpha_per_target
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.gcv_mode = gcv_mode

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Score every alpha, and then solve all the rows at the best."""
        X, y, weights = self._read(X, y, sample_weight)
        validate.choice(self.gcv_mode or "auto", "gcv_mode", ("auto", "svd", "eigen"))
        for name in ("store_cv_results", "alpha_per_target"):
            if validate.flag(getattr(self, name), name) and self.cv is not None:
                raise InputError(
                    f"cv!=None and {name}=True are incompatible. Leave one out.", argument=name
                )
        alphas = grid(self.alphas, "alphas", closed="" if self.cv is None else "[")
        given = None if sample_weight is None else weights
        if self.cv is None:
            scores = self._left_out(X, y, weights, alphas, self._routed("fit", given, params)[1])
        else:
            tasks = [(X, y, weights, alphas, fold) for fold in self._folds(X, y, given, params)]
            found = self._each(self._on_fold, tasks)
            self._warn_of([reason for _, reasons in found for reason in reasons])
            scores = np.mean([each for each, _ in found], axis=0)
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=-1)
        self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores, axis=-1)
        if scores.ndim == 1:
            self.alpha_, self.best_score_ = float(self.alpha_), float(self.best_score_)
        return self._fit(X, y, weights)

    def _scorer(self) -> Any:
        return None if self.scoring is None else check_scoring(self, self.scoring)

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return conventions.ridge(self, targets)

    def _left_out(
        self, X: Any, y: np.ndarray, weights: np.ndarray, alphas: np.ndarray, scoring: Any
    ) -> np.ndarray:
        """A score for each alpha, or a row of them for each target."""
        Y, scorer = y.reshape(len(y), -1), self._scorer()
        if np.count_nonzero(weights) < 2:
            raise InputError(
                "X has 1 sample with any weight, so none can be left out. Add rows.", argument="X"
            )
        intercept = validate.flag(self.fit_intercept, "fit_intercept")
        errors = leave_one_out.residuals(X, Y, weights, alphas, intercept)
        each = self.alpha_per_target and Y.shape[1] > 1
        if scorer is None:
            results = errors**2
            scores = -results.mean(axis=0 if each else (0, 1))
        else:
            root = np.sqrt(np.where(weights > 0, weights, 1.0))
            results = Y[:, :, None] - errors / root[:, None, None]
            tables = results.swapaxes(0, 1) if each else [results.reshape(*y.shape, -1)]
            scores = np.array(
                [
                    [scorer(_Given(), table[..., i], truth, **scoring) for i in range(len(alphas))]
                    for table, truth in zip(tables, Y.T if each else [y], strict=True)
                ]
            )[slice(None) if each else 0]
        if self.store_cv_results:
            self.cv_results_ = results.reshape(*y.shape, -1)
        return scores

    def _on_fold(
        self, X: Any, y: np.ndarray, weights: np.ndarray, alphas: np.ndarray, fold: Fold
    ) -> tuple[np.ndarray, list[str | None]]:
        Y, scorer, (train, test, scoring) = y.reshape(len(y), -1), self._scorer(), fold
        recipes = conventions.ridge(self, len(alphas) * Y.shape[1], np.repeat(alphas, Y.shape[1]))
        parts = self._fit_targets(
            recipes, X[train], np.tile(Y[train], len(alphas)).T, weights[train]
        )
        W, b = np.array([part.w for part in parts]), np.array([part.b for part in parts])
        if scorer is None:
            truth, predicted = np.tile(Y[test], len(alphas)), X[test] @ W.T + b
            each = r2_score(truth, predicted, multioutput="raw_values", **scoring)
            scores = np.broadcast_to(each, len(parts)).reshape(len(alphas), -1).mean(axis=1)
        else:
            scores = np.empty(len(alphas))
            for i, alpha in enumerate(alphas):
                own = i if Y.shape[1] == 1 else slice(i * Y.shape[1], (i + 1) * Y.shape[1])
                fit = Ridge(alpha, fit_intercept=self.fit_intercept)
                fit.coef_, fit.intercept_ = W[own], b[own]
                scores[i] = scorer(fit, X[test], y[test], **scoring)
        return scores, [part.shortfall for part in parts]


class _Given(RegressorMixin, BaseEstimator):
    """Hands a scorer the predictions that it is passed in place of X."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions
