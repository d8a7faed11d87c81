"""`ConvexClassifier`: any margin loss with any penalty, for two classes or more."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from convexlin import losses
from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin._problem.batch import Start
from convexlin.estimators import conventions, one_vs_one
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import batch, degenerate, float32, models, smo
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.inputs import checks_parameters, classes_and_codes, dense, on_host
from convexlin.estimators.kernel_scores import kernel_scores
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Precomputed


class ConvexClassifier(ClassifierMixin, ConvexEstimator):
    """minimize  C Σ s loss(y f(x)) + penalty(w),  as a scikit-learn classifier.

    ``loss`` is "hinge", "squared_hinge", "logistic" or a `convexlin.losses.Loss`. ``penalty`` is
    "l2" (½‖w‖²), "l1" (‖w‖₁), None or a `convexlin.penalties.Penalty`. With more than two classes,
    the logistic loss without a kernel is multinomial, and the rest is one against one.

    A fit has ``certificate_``, and ``constraints_`` with the shadow prices. It has ``coef_`` if it
    is linear, and with a kernel ``support_``, ``support_vectors_`` and ``dual_coef_`` as in `SVC`.

    >>> fit = ConvexClassifier("hinge", C=10).fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> fit.coef_.round(6), fit.certificate_.certified
    (array([[1.]]), True)
    """

    _start: Start | None = None
    """While a fit lasts, its warm start."""

    def __init__(
        self,
        loss: Any = "hinge",
        penalty: Any = "l2",
        *,
        C: float = 1.0,
        kernel: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        constraints: Any = (),
        assume_psd: bool = False,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        device: Any = None,
    ) -> None:
        self.loss, self.penalty, self.C, self.kernel = loss, penalty, C, kernel
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.constraints, self.assume_psd = constraints, assume_psd
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve, and set ``certificate_``. A fit that is not certified warns."""
        self._start = self._warm_start()
        return self._fit(*self._read(X, y, sample_weight))

    def _read(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Recipe, Any, np.ndarray, np.ndarray]:
        """The recipe, the rows, their classes' positions, and their weights with the classes'."""
        X, codes, given, weights = self._read_classes(X, y, sample_weight)
        return self._recipe(X, given), X, codes, weights

    def _read_classes(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """The rows, their classes' positions, and their weights without and with the classes'."""
        X, y = self._training_data(X, y)
        self.classes_, codes = classes_and_codes(y)
        weights = given = self._weights(sample_weight, len(y))
        if len(self.classes_) < 2:
            raise InputError(
                f"y has only one class ({self.classes_.tolist()[0]!r}). Add rows of another class.",
                argument="y",
            )
        factors = self._class_weights(y, given)
        if self.class_weight is not None:
            weights = validate.weights(given * factors[codes], len(y))
        return X, codes, given, weights

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        recipe, X, codes, weights = self._read(X, y, sample_weight)
        self._require_supported(recipe)
        if self._multinomial:
            rows = weights > 0
            return [recipe.multinomial(X[rows], codes[rows], weights[rows]).primal()]
        split = one_vs_one.split(self.classes_, codes)
        return [recipe.model(X, p.signs, weights, self._names, p.rows).primal() for p in split]

    def _fit(self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray) -> Self:
        self._kernel = recipe.kernel if recipe.nonlinear else None
        if self._multinomial:
            parts = self._fit_multinomial(recipe, X, codes, weights)
        else:
            parts = self._fit_pairs(recipe, X, codes, weights)
        self._start = None
        self.n_iter_ = np.array([part.iterations for part in parts.values()], dtype=np.int32)
        self._keep_extras(list(parts.values()))
        scheme = "one against one: " if len(parts) > 1 else ""
        self._record(scheme + recipe.describe(self._multinomial), parts)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes the score f(x); with more, one column per class."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        return scores if self._multinomial else one_vs_one.votes(scores, len(self.classes_), True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`."""
        return float(super().score(X, on_host(y), on_host(sample_weight)))

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    @available_if(lambda self: self._probabilistic)
    def predict_proba(self, X: Any) -> np.ndarray:
        """One column of probabilities for each of ``classes_``."""
        scores = self._log_odds(self._scores(X))
        if self._multinomial:
            return softmax(scores, axis=1)
        if len(self.classes_) == 2:
            return expit(np.hstack([-scores, scores]))
        return one_vs_one.couple(expit(scores), len(self.classes_))

    @available_if(lambda self: self._probabilistic)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def _logistic(self) -> bool:
        return self.loss == "logistic" or type(self.loss) is losses.Logistic

    @property
    def _multinomial(self) -> bool:
        return self._logistic and getattr(self, "kernel", None) is None and len(self.classes_) > 2

    @property
    def _link(self) -> str | None:
        return "softmax" if self._multinomial else "logit" if self._logistic else None

    @property
    def _probabilistic(self) -> bool:
        return self._logistic

    def _log_odds(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def _recipe(self, X: Any, weights: np.ndarray) -> Recipe:
        return conventions.convex(self, True, self._names)

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return conventions.class_weights(self.class_weight, self.classes_, y, weights)

    def _keep_extras(self, parts: Sequence[Part]) -> None:
        """Attributes that only scikit-learn's estimator of the same name has."""

    def _scores(self, X: Any) -> np.ndarray:
        if self._kernel is None and self.__sklearn_is_fitted__():
            return self._linear_scores(X, dense(self.coef_))
        X = self._new_data(X)
        assert self._kernel
        beta = one_vs_one.unpack(dense(self.dual_coef_), self.n_support_)
        beta = beta.toarray() if len(self.classes_) < 20 else beta
        anchors = self.support_vectors_
        return kernel_scores(self._kernel, X, anchors, self.support_, beta) + self.intercept_

    def _require_supported(self, recipe: Recipe) -> None:
        if self._multinomial and (recipe.constraints or recipe.intercept_scaling):
            option = "constraints" if recipe.constraints else "solver"
            what = "A constrained fit" if recipe.constraints else "The 'liblinear' solver"
            raise InputError(
                f"{what} does not support multiclass classification. Only binary classification "
                f"is supported with {option}={getattr(self, option)!r}, "
                f"but y has {len(self.classes_)} classes, which makes the model multinomial. "
                f"Leave {option} out, or wrap the estimator in OneVsRestClassifier.",
                argument=option,
            )

    def _fit_multinomial(
        self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray
    ) -> dict[str, Part]:
        self._require_supported(recipe)
        part = self._fit_softmax(recipe, X, codes, weights, self._start)
        if self._float32:
            (part,) = float32.rounded([recipe], X, codes[None], weights, [part], len(part.b))
        self.coef_, self.intercept_ = np.ascontiguousarray(part.w.T), part.b
        return {"all classes": part}

    def _fit_softmax(
        self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray, start: Any
    ) -> Part:
        present = np.bincount(codes, weights, len(self.classes_)) > 0
        if recipe.intercept and not present.all():
            if present.sum() == 1:
                return degenerate.only_class(present, X.shape[1], self._options().tol)
            rows = present[codes]
            X, codes, weights = X[rows], np.cumsum(present)[codes[rows]] - 1, weights[rows]
            return degenerate.widened(self._solve_softmax(recipe, X, codes, weights), present, X)
        return self._solve_softmax(recipe, X, codes, weights, start, len(present))

    def _solve_softmax(
        self,
        recipe: Recipe,
        X: Any,
        codes: np.ndarray,
        weights: np.ndarray,
        start: Any = None,
        classes: int = 0,
    ) -> Part:
        classes, options = classes or int(codes.max()) + 1, self._options()
        (part,) = batch.fits([recipe], X, codes[None], weights, options, start, classes)
        if part is not None and not part.is_open:
            return part
        labels = self.classes_[codes] if classes == len(self.classes_) else codes
        fit = models.fit(recipe, lambda r: r.multinomial(X, labels, weights), X, weights, options)
        return fit.or_better(part)

    def _fit_pairs(
        self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray
    ) -> dict[str, Part]:
        precomputed, k = isinstance(recipe.kernel, Precomputed), len(self.classes_)
        if precomputed and X.shape[0] != X.shape[1]:
            raise InputError(
                f"X has shape {X.shape}, but a precomputed kernel is square. Pass k(X, X).",
                argument="X",
            )
        split = one_vs_one.split(self.classes_, codes)
        present = (np.bincount(codes, weights, k) > 0).tolist()
        tasks = {
            pair.name: Task(pair.signs, weights, pair.rows, (i, j))
            for pair, (i, j) in zip(split, combinations(range(k), 2), strict=True)
            if present[i] and present[j]
        }
        by_smo = smo.fits(recipe, X, [*tasks.values()], self._options(), codes)
        found = dict(zip(tasks, by_smo, strict=True))
        parts = {p.name: self._fit_pair(recipe, X, p, weights, found.get(p.name)) for p in split}
        if self._float32 and len(split) == 1:
            name, data = split[0].name, (X, split[0].signs[None], weights)
            (parts[name],) = float32.rounded([recipe], *data, [parts[name]])
        self.intercept_ = np.array([part.b for part in parts.values()])
        if not recipe.nonlinear:
            self.coef_ = np.array([part.w for part in parts.values()])
        if recipe.kernel is not None:
            betas = [part.beta for part in parts.values()]
            self.support_, self.dual_coef_ = one_vs_one.pack(split, betas, codes, k)
            self.n_support_ = np.bincount(codes[self.support_], minlength=k).astype(np.int32)
            self.support_vectors_ = np.empty((0, 0)) if precomputed else X[self.support_]
        return parts

    def _fit_pair(
        self,
        recipe: Recipe,
        X: Any,
        pair: one_vs_one.ClassPair,
        weights: np.ndarray,
        part: Part | None = None,
    ) -> Part:
        """``part`` is what a shortcut has made of the pair already."""
        if part is not None and not part.shortfall:
            return part
        signs, own, options = pair.of(pair.signs), pair.of(weights), self._options()
        if lone := degenerate.one_sided(recipe, signs, own, X.shape[1], options.tol):
            return lone
        if part is None and recipe.loss.smooth and not recipe.nonlinear:
            start = self._start if pair.rows is None else None
            (part,) = batch.fits([recipe], pair.of(X), signs[None], own, options, start)
        if part is not None and not part.is_open:
            return part
        data = (X, pair.signs, weights, self._names, pair.rows)
        fit = models.fit(recipe, lambda r: r.model(*data), X, weights, options, signs)
        return fit.or_better(part)
