"""scikit-learn's ridge classifier, certified: a ridge regression of -1 and +1 for each class."""

from __future__ import annotations

from typing import Any, Self

import cvxpy as cp
import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from convexlin.estimators import conventions
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import float32
from convexlin.estimators.inputs import checks_parameters, dense, on_host
from convexlin.estimators.least_squares import RIDGE_SOLVERS
from convexlin.estimators.regressor import describe_targets


class RidgeClassifier(ClassifierMixin, ConvexEstimator):
    """minimize Σ s (f(x) - y)² + alpha ‖w‖², as `sklearn.linear_model.RidgeClassifier` does.

    With more than two classes, or several labels for each row, each is set against the rest.

    >>> RidgeClassifier(alpha=2).fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]).coef_.round(9)
    array([0.5])
    """

    _sklearn_solvers = RIDGE_SOLVERS
    _follows_float32 = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        constraints: Any = (),
        device: Any = None,
    ) -> None:
        self.alpha, self.fit_intercept, self.class_weight = alpha, fit_intercept, class_weight
        self.positive, self.constraints = positive, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.copy_X, self.random_state = copy_X, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and set ``certificate_``. A fit that is not certified warns."""
        X, Y, weights = self._read(X, y, sample_weight)
        recipes = conventions.ridge(self, len(Y))
        parts = self._fit_targets(recipes, X, Y, weights)
        if self._float32:
            parts = float32.rounded(recipes, X, Y, weights, parts)
        self.coef_ = np.array([part.w for part in parts])[0 if len(Y) == 1 else slice(None)]
        self.intercept_ = np.array([part.b for part in parts]) if self.fit_intercept else 0.0
        self.n_iter_ = np.array([part.iterations for part in parts], dtype=np.int32)
        self.solver_ = parts[0].solver
        self._record(describe_targets(recipes), name_classes(self.classes_, parts))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes the score f(x); with more, one column per class."""
        check_is_fitted(self)
        scores = self._linear_scores(X, np.atleast_2d(self.coef_))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score, or every label whose score is positive."""
        scores = self.decision_function(X)
        if self._binarizer.y_type_.startswith("multilabel"):
            return self._binarizer.inverse_transform(np.where(scores > 0, 1, -1))
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        X, y = self._training_data(X, y, multi_output=True)
        y = column_or_1d(dense(y), warn=True) if y.shape[1:] == (1,) else y
        weights = conventions.row_weights(sample_weight, X.shape[0])
        self._binarizer, Y, weights = conventions.signed_targets(y, self.class_weight, weights)
        self.classes_ = self._binarizer.classes_
        return X, Y.T, weights

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        X, Y, weights = self._read(X, y, sample_weight)
        each = zip(conventions.ridge(self, len(Y)), Y, strict=True)
        return [recipe.model(X, target, weights, self._names).primal() for recipe, target in each]


def name_classes(classes: np.ndarray, parts: Any) -> dict[str, Any]:
    labels = classes.tolist()[-len(parts) :]
    return {f"{label!r} against the rest": part for label, part in zip(labels, parts, strict=True)}
