"""scikit-learn's support vector classifier, certified: one problem for each pair of classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin.estimators import conventions, deprecations, one_vs_one, svm_conventions
from convexlin.estimators.classifier import ConvexClassifier
from convexlin.estimators.fitting import batch, smo
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.kernel_scores import kernel_scores
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Precomputed
from convexlin.losses import Logistic
from convexlin.penalties import L2

_FOLDS = 5
_CALIBRATE = "use CalibratedClassifierCV with ensemble=False"
_SIGMOID = Recipe(Logistic(), L2(0.5), 1e6)


class NotCalibratedError(InputError, NotFittedError):
    """``probability`` was set after the fit."""


class PairwiseSVM(ConvexClassifier):
    """What `SVC` and `NuSVC` share. Each states its own `_convention`."""

    _libsvm = True

    @property
    def probA_(self) -> np.ndarray:
        """The slopes of Platt's sigmoids. LIBSVM's are for the first class of each pair."""
        return -self._sigmoids("probA_")[:, 0]

    @property
    def probB_(self) -> np.ndarray:
        """Their shifts."""
        return self._sigmoids("probB_")[:, 1] * (1 if len(self.classes_) == 2 else -1)

    def _sigmoids(self, name: str) -> np.ndarray:
        found = self._calibration.reshape(-1, 2)
        deprecations.warn((1, 9), f"Attribute `{name}` was deprecated", _CALIBRATE)
        return found

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes f(x). With more, a column per class ("ovr") or per pair ("ovo")."""
        if self.decision_function_shape == "ovo" and len(getattr(self, "classes_", ())) > 2:
            return self._scores(X)
        return super().decision_function(X)

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins most pairs. A tie goes to the first, unless ``break_ties``."""
        if len(getattr(self, "classes_", ())) <= 2:
            return super().predict(X)
        wins = one_vs_one.votes(self._scores(X), len(self.classes_), self.break_ties)
        return self.classes_[wins.argmax(axis=1)]

    @property
    def _logistic(self) -> bool:
        return False

    @property
    def _probabilistic(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _log_odds(self, scores: np.ndarray) -> np.ndarray:
        if not len(self._calibration):
            raise NotCalibratedError(
                "predict_proba is not available when fitted with probability=False. Fit it again.",
                argument="probability",
            )
        return scores * self._calibration[:, 0] + self._calibration[:, 1]

    def _recipe(self, X: Any, weights: np.ndarray) -> Recipe:
        validate.choice(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        if self._probabilistic:
            deprecations.warn((1, 9), "The `probability` parameter was deprecated", _CALIBRATE)
        self._gamma = svm_conventions.svc_gamma(self.gamma, X, weights)
        return self._convention(self._gamma)

    def _convention(self, gamma: float) -> Recipe:
        raise NotImplementedError

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Unlike the linear models, scikit-learn's SVC balances the counts and not the weights."""
        self.class_weight_ = conventions.class_weights(self.class_weight, self.classes_, y, None)
        return self.class_weight_

    def _fit_pairs(
        self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray
    ) -> dict[str, Part]:
        parts = super()._fit_pairs(recipe, X, codes, weights)
        self.shape_fit_ = X.shape
        self.fit_status_ = int(any(part.shortfall for part in parts.values()))
        if sp.issparse(X):  # code written for scikit-learn calls toarray() on these
            self.dual_coef_ = type(X)(self.dual_coef_)
            if not recipe.nonlinear:
                self.coef_ = type(X)(self.coef_)
        split = one_vs_one.split(self.classes_, codes) if self._probabilistic else []
        self._calibration = np.array([self._calibrate(recipe, X, p, weights) for p in split])
        return parts

    def _calibrate(
        self, recipe: Recipe, X: Any, pair: one_vs_one.ClassPair, weights: np.ndarray
    ) -> tuple[float, float]:
        """Platt's sigmoid, fitted to scores that come from cross-validation."""
        rows = pair.of(np.arange(len(weights)))
        rows = check_random_state(self.random_state).permutation(rows[weights[rows] > 0])
        rows = rows[np.argsort(pair.signs[rows], kind="stable")]
        if not len(rows):
            return 0.0, 0.0
        signs, s = pair.signs[rows], weights[rows]
        scores = self._held_out_scores(recipe, X, pair._replace(rows=rows), weights)
        # Platt's targets stop short of 0 and 1, so the fit exists even if the scores separate.
        positive, s = signs > 0, s / s.mean()
        target = np.where(positive, 1 - 1 / (s @ positive + 2), 1 / (s @ ~positive + 2))
        data = np.tile(scores, 2)[:, None], np.repeat([1.0, -1.0], len(rows))
        s = np.concatenate([s * target, s * (1 - target)])
        (fit,) = batch.fits([_SIGMOID], data[0], data[1][None], s, Options(tol=1e-6))
        found: Any = fit or _SIGMOID.model(*data, s).solve(progress=False)
        return float(found.w[0]), float(found.b)

    def _held_out_scores(
        self, recipe: Recipe, X: Any, pair: one_vs_one.ClassPair, weights: np.ndarray
    ) -> np.ndarray:
        """Each row's score in the fit of the other folds. All the fits share one kernel."""
        rows, signs = pair.of(np.arange(len(weights))), pair.of(pair.signs)
        fold, scores, tasks = np.arange(len(rows)) % _FOLDS, np.zeros(len(rows)), []
        for held in (fold == number for number in range(min(_FOLDS, len(rows)))):
            if len(seen := np.unique(signs[~held])) == 2:
                tasks.append(Task(signs, weights[rows] * ~held, None, (0, 1)))
            else:
                scores[held] = seen.sum()
        recipe = self._for_folds(recipe, tasks) if tasks else recipe
        own = X[rows][:, rows] if isinstance(recipe.kernel, Precomputed) else X[rows]
        found = smo.fits(recipe, own, tasks, self._options(), (signs > 0).astype(np.intp))
        for task, part in zip(tasks, found, strict=True):
            held, others = task.weights == 0, weights.copy()
            others[rows] = task.weights
            part = self._fit_pair(recipe, X, pair, others, part)
            if self._kernel is None:
                scores[held] = own[held] @ part.w + part.b
            else:
                used = np.flatnonzero(part.beta)
                terms = (own[used], used, part.beta[used])
                scores[held] = kernel_scores(self._kernel, own[held], *terms) + part.b
        return scores

    def _for_folds(self, recipe: Recipe, folds: Sequence[Task]) -> Recipe:
        return recipe


class SVC(PairwiseSVM):
    """minimize  ½‖w‖² + C Σ s max(0, 1 - y f(x)),  as `sklearn.svm.SVC` does.

    ``constraints`` need ``kernel="linear"``, and hold for each row of ``coef_``. ``shrinking`` and
    ``cache_size`` are accepted, and change nothing.

    >>> fit = SVC(kernel="linear").fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> fit.support_.tolist(), fit.dual_coef_.round(6), fit.certificate_.certified
    ([1, 2], array([[-0.5,  0.5]]), True)
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.class_weight, self.constraints = class_weight, constraints
        self.probability, self.random_state = probability, random_state
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose

    def _convention(self, gamma: float) -> Recipe:
        return svm_conventions.svc(self, gamma)
