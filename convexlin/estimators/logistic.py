"""scikit-learn's logistic regression, certified: binary, or multinomial for more classes."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from convexlin.estimators import conventions, deprecations, inputs
from convexlin.estimators.classifier import ConvexClassifier
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.sparsify import SparseCoefficients


class LogisticRegression(SparseCoefficients, ConvexClassifier):
    """minimize  C Σ s log-loss + alpha (l1_ratio ‖w‖₁ + ½ (1 - l1_ratio) ‖w‖²).

    This is the problem of `sklearn.linear_model.LogisticRegression`. Its ``solver`` names are
    accepted and mean "auto", except that "liblinear" also penalizes the intercept, as it does
    there. Set ``alpha`` or ``C``, not both: alpha = 1 / C gives the same fit. ``alpha=0``,
    ``C=np.inf`` or ``penalty=None`` leaves the loss alone.

    >>> fit = LogisticRegression(C=15 / 22 * np.log(2)).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> fit.predict_proba([[0]]).round(6)
    array([[0.8, 0.2]])
    """

    _sklearn_solvers = (
        "lbfgs",
        "liblinear",
        "newton-cd",
        "newton-cd-gram",
        "newton-cg",
        "newton-cholesky",
        "sag",
        "saga",
    )
    _least_max_iter = 0
    _follows_float32 = True

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        constraints: Any = (),
        device: Any = None,
    ) -> None:
        self.penalty, self.alpha, self.C, self.l1_ratio = penalty, alpha, C, l1_ratio
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.class_weight, self.constraints, self.verbose = class_weight, constraints, verbose
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.dual, self.random_state = dual, random_state
        self.warm_start, self.n_jobs = warm_start, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self.constraints and self.solver != "liblinear"
        return tags

    def _warn_of_ignored(self) -> None:
        """The older ``penalty`` overrules other parameters."""
        penalty, ratio, ignored = self.penalty, self.l1_ratio, []
        stated = ratio or (ratio == 0 and deprecations.VERSION >= (1, 8))  # earlier, None was unset
        if penalty in ("l1", "l2") and stated and ratio != (penalty == "l1"):
            ignored.append(
                f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}. The l1_ratio "
                f"parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty})."
            )
        if penalty is None and (ratio or self.C not in (1, np.inf) or self.alpha not in (0, 1)):
            ignored.append("Setting penalty=None will ignore the C, alpha and l1_ratio parameters.")
        for message in ignored:
            warnings.warn(message, UserWarning, stacklevel=inputs.outside())

    def _warn_of_deprecated(self, name: str) -> None:
        """``name`` is that of the parameter with the share of L1."""
        if self.penalty != "deprecated":
            deprecations.warn((1, 8), "'penalty' was deprecated", f"set {name} instead")
        elif getattr(self, name) is None:
            deprecations.warn((1, 8), f"'{name}=None' was deprecated", "use 0 for the L2 penalty")

    def _keep_extras(self, parts: Sequence[Part]) -> None:
        self.solver_ = parts[0].solver

    @property
    def _logistic(self) -> bool:
        return True

    def _recipe(self, X: Any, weights: np.ndarray) -> Recipe:
        recipe = conventions.logistic_regression(self)
        if not hasattr(self, "Cs"):
            self._warn_of_deprecated("l1_ratio")
            if self.n_jobs is not None:
                deprecations.warn((1, 8), "'n_jobs' has no effect, and is deprecated", "omit it")
            self._warn_of_ignored()
        return recipe
