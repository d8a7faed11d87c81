"""scikit-learn's logistic regression that chooses C and l1_ratio by a score on the folds."""

from __future__ import annotations

import numbers
import warnings
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import brier_score_loss, check_scoring, log_loss, make_scorer
from sklearn.utils.metadata_routing import UNUSED

from convexlin._base.arrays import validate
from convexlin.estimators import conventions, one_vs_one
from convexlin.estimators.certificate import FitCertificate
from convexlin.estimators.cross_validation import CrossValidated, Fold, grid
from convexlin.estimators.deprecations import VERSION
from convexlin.estimators.fitting.part import NO_CONSTRAINTS, Part
from convexlin.estimators.inputs import checks_parameters, on_host, outside
from convexlin.estimators.logistic import LogisticRegression
from convexlin.estimators.recipe import Recipe

_CHANGING = {
    "l1_ratios": ((1, 10), "The default value for l1_ratios will change from None to (0.0,)"),
    "use_legacy_attributes": (
        (1, 10),
        "The default value of use_legacy_attributes will change from True to False",
    ),
    "scoring": (
        (1, 11),
        "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss'",
    ),
}
_LOSSES = {"neg_log_loss": log_loss, "neg_brier_score": brier_score_loss}
"""Scores that must be told the classes, since a fold may lack one."""


class LogisticRegressionCV(CrossValidated, LogisticRegression):
    """A `LogisticRegression` with the best ``C_`` and ``l1_ratio_``, as in `sklearn.linear_model`.

    A whole number of ``Cs`` is spread from 1e-4 to 1e4. "warn" stands for the default of the
    installed scikit-learn. With ``refit=False`` the coefficients are the mean of the folds' best,
    which minimizes nothing: ``certificate_`` says how far it is from the optimum at ``C_``.

    >>> X, y = np.arange(20.0)[:, None], np.arange(20) >= 10
    >>> options = {"scoring": "neg_log_loss", "use_legacy_attributes": False}
    >>> fit = LogisticRegressionCV(Cs=[1e-4, 1], **options).fit(X, y)
    >>> fit.C_, fit.certificate_.certified
    (1.0, True)
    """

    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": UNUSED}  # the scorer's
    C_: Any
    l1_ratio_: Any
    coefs_paths_: Any
    scores_: Any

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: Any = "warn",
        constraints: Any = (),
        device: Any = None,
    ) -> None:
        self.Cs, self.l1_ratios, self.penalty = Cs, l1_ratios, penalty
        self.cv, self.scoring, self.refit, self.n_jobs = cv, scoring, refit, n_jobs
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.class_weight, self.constraints, self.verbose = class_weight, constraints, verbose
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.dual, self.random_state = dual, random_state
        self.use_legacy_attributes = use_legacy_attributes

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Solve a path on each fold, and then all the rows at the best point."""
        X, codes, given, weights = self._read_classes(X, y, sample_weight)
        refit, y = validate.flag(self.refit, "refit"), self.classes_[codes]
        self.Cs_, ratios = self._grid()
        self._warn_of_defaults()
        self._warn_of_deprecated("l1_ratios")
        self._require_supported(conventions.logistic_regression(self, 1.0, ratios[0]))
        folds = self._folds(X, y, None if sample_weight is None else given, params)
        tasks = [(X, codes, weights, *each) for each in product(folds, ratios)]
        *found, reasons = zip(*self._each(self._on_fold, tasks), strict=True)
        self._warn_of([reason for each in reasons for reason in each])
        paths, scores, steps = (
            np.reshape(each, (len(folds), len(ratios), *each[0].shape)) for each in found
        )
        # Of equal scores the least C wins, and then the first ratio.
        table = (scores.mean(axis=0, keepdims=True) if refit else scores).swapaxes(1, 2)
        at_C, at_ratio = np.divmod(table.reshape(len(table), -1).argmax(axis=1), len(ratios))
        mean = paths[np.arange(len(folds)), at_ratio, at_C].mean(axis=0)
        C = float(self.Cs_[at_C].mean())
        ratio = None if ratios[0] is None else float(np.mean(ratios[at_ratio]))
        recipe, d = conventions.logistic_regression(self, C, ratio), X.shape[1]
        self._start = mean[:, :d], mean[:, d:].sum(axis=1)
        if refit:
            self._fit(recipe, X, codes, weights)
        else:
            self._keep_mean(recipe, X, codes, weights)
        self._keep_search(C, ratio, ratios, paths, scores, steps)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The score that chose ``C_``."""
        scoring = self._routed("score", on_host(sample_weight), params)[1]
        if (scorer := self._scorer()) is None:
            return super().score(X, y, **scoring)
        return scorer(self, X, on_host(y), **scoring)

    @property
    def _scoring(self) -> Any:
        if isinstance(self.scoring, str) and self.scoring == "warn":
            return None if VERSION < (1, 11) else "neg_log_loss"
        return self.scoring

    def _warn_of_defaults(self) -> None:
        """They follow the installed scikit-learn, so an upgrade of that changes the results."""
        for name, (version, message) in _CHANGING.items():
            value = getattr(self, name)
            if isinstance(value, str) and value == "warn" and version > VERSION:
                when = f" with scikit-learn {version[0]}.{version[1]}. Pass {name} to keep one."
                warnings.warn(message + when, FutureWarning, stacklevel=outside())

    def _scorer(self) -> Any:
        return None if self._scoring is None else check_scoring(self, self._scoring)

    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.Cs, numbers.Number):
            Cs = np.logspace(-4, 4, validate.count(self.Cs, "Cs"))
        else:
            Cs = grid(self.Cs, "Cs", closed="]")
        ratios = self.l1_ratios
        if isinstance(ratios, str) and ratios == "warn":
            ratios = None if VERSION < (1, 10) else 0.0
        if ratios is None and self.penalty != "elasticnet":
            return Cs, np.array([None])
        return Cs, grid(ratios, "l1_ratios", high=1.0, closed="[]")

    def _on_fold(
        self, X: Any, codes: np.ndarray, weights: np.ndarray, fold: Fold, ratio: float | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str | None]]:
        """For each C: the coefficients with the intercept last, the score, and the iterations."""
        rows, own, weights = X[fold.train], codes[fold.train], weights[fold.train]
        classes = len(self.classes_) * self._multinomial
        y = own if classes else np.where(own == 1, 1.0, -1.0)

        def alone(recipe: Recipe) -> Part:
            if classes:
                return self._fit_softmax(recipe, rows, own, weights, None)
            return self._fit_pair(recipe, rows, one_vs_one.ClassPair("", None, y), weights)

        if np.bincount(own, weights, len(self.classes_)).all():
            unit = conventions.logistic_regression(self, 1.0, ratio)
            parts = self._path(unit, 1 / self.Cs_, (rows, y, weights), alone, classes)
        else:
            parts = [alone(conventions.logistic_regression(self, C, ratio)) for C in self.Cs_]
        W = np.array([np.atleast_2d(part.w.T) for part in parts])
        b = np.array([np.atleast_1d(part.b) for part in parts])
        scores = self._scores_of(W, b, X[fold.test], codes[fold.test], fold.scoring)
        path = np.dstack([W, b]) if self.fit_intercept else W
        steps = np.array([part.iterations for part in parts], dtype=np.int32)
        return path, scores, steps, [part.shortfall for part in parts]

    def _scores_of(
        self, W: np.ndarray, b: np.ndarray, X: Any, codes: np.ndarray, scoring: dict[str, Any]
    ) -> np.ndarray:
        if self._scoring is None:
            Z = (X @ np.vstack(list(W)).T).reshape(len(codes), *b.shape) + b
            right = (Z.argmax(axis=2) if self._multinomial else Z[..., 0] > 0) == codes[:, None]
            weights = scoring.get("sample_weight", np.ones(len(codes)))
            return weights @ right / (weights.sum() or 1.0)
        scorer, fit = self._scorer(), LogisticRegression()
        if isinstance(self._scoring, str) and self._scoring in _LOSSES:
            known: dict[str, Any] = {"labels": self.classes_}
            if _LOSSES[self._scoring] is brier_score_loss and not self._multinomial:
                known["pos_label"] = self.classes_[1]
            options = {"greater_is_better": False, "response_method": "predict_proba"}
            scorer = make_scorer(_LOSSES[self._scoring], **options, **known)
        fit.classes_, scores = self.classes_, []
        for fit.C, fit.coef_, fit.intercept_ in zip(self.Cs_, W, b, strict=True):
            scores.append(scorer(fit, X, self.classes_[codes], **scoring))
        return np.array(scores)

    def _keep_mean(self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray) -> None:
        assert self._start
        (self.coef_, self.intercept_), self._start = self._start, None
        tol = self._options().tol
        if self._multinomial:
            found = recipe.multinomial(X, codes, weights).certify(
                self.coef_.T, self.intercept_, tol=tol
            )
        else:
            model = recipe.model(X, codes, weights, self._names)
            found = model.certify(*recipe.point(self.coef_[0], self.intercept_[0]), tol=tol)
        problem = recipe.describe(self._multinomial)
        self.certificate_ = FitCertificate.of(problem, {"all classes": found})
        self.constraints_ = NO_CONSTRAINTS  # a mean has no multipliers

    def _keep_search(
        self,
        C: float,
        ratio: float | None,
        ratios: np.ndarray,
        paths: np.ndarray,
        scores: np.ndarray,
        steps: np.ndarray,
    ) -> None:
        """The arrays come with the axes (fold, ratio, C), as in newer scikit-learn."""
        self.l1_ratios_, legacy = ratios, self.use_legacy_attributes
        legacy = VERSION < (1, 10) if isinstance(legacy, str) and legacy == "warn" else legacy
        if not validate.flag(legacy, "use_legacy_attributes"):
            self.C_, self.l1_ratio_ = C, float(self.penalty == "l1") if ratio is None else ratio
            self.coefs_paths_, self.scores_, self.n_iter_ = paths, scores, steps
            return
        paths, scores, steps = (
            each[:, 0] if ratio is None else each.swapaxes(1, 2) for each in (paths, scores, steps)
        )
        labels = self.classes_[-len(self.coef_) :]
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.array([ratio] * len(labels))
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(paths, -2, 0), strict=True))
        self.scores_, self.n_iter_ = {label: scores.copy() for label in labels}, steps[None]
