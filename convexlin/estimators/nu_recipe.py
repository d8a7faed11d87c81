"""A ν problem without its data:  minimize  ½‖w‖² - ν n ρ + Σ s max(0, ρ - y f(x))."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convexlin._models.model import Model
from convexlin._models.nu.model import nu_svm, one_class_svm
from convexlin._models.nu.witness import NuTooSmallError
from convexlin._models.results.prices import ConstraintReport
from convexlin.estimators.parts import KeptFit
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Precomputed
from convexlin.kernels.base import Function


@dataclass(frozen=True)
class NuRecipe(Recipe):
    """Of the other fields, only the kernel and ``assume_psd`` count. One class has no labels."""

    nu: float = field(kw_only=True)
    one_class: bool = field(kw_only=True)

    def model(
        self,
        X: Any,
        y: np.ndarray,
        weights: np.ndarray,
        names: Sequence[Hashable] | None = None,
        rows: np.ndarray | None = None,
    ) -> Model:
        if rows is not None:
            X, y, weights = X[rows], y[rows], weights[rows]
            X = X[:, rows] if isinstance(self.kernel, Precomputed) else X
        options: dict[str, Any] = {"sample_weight": weights, "assume_psd": self.assume_psd}
        options["kernel"] = self.kernel if self.nonlinear else None
        if self.one_class:
            return one_class_svm(X, self.nu, **options)
        return nu_svm(X, y, self.nu, **options)

    def without_margin(
        self, error: NuTooSmallError, model: Model, signs: np.ndarray, tol: float
    ) -> KeptFit:
        """The fit w = 0, which scikit-learn returns too. It has no relative gap to certify."""
        w, beta = None if self.nonlinear else np.zeros(model.n_features), signs * error.alpha
        point = {"dual_coef": beta} if w is None else {"w": w}
        bounds = model.certify(**point, b=0.0, alpha=error.alpha, tol=tol)
        reason = f"The optimum is w = 0, as it is for every nu up to {error.least:.6g}, so every "
        reason += "score is 0. Raise nu, or use another kernel."
        return KeptFit(w, 0.0, beta, 1, "direct", ConstraintReport(), bounds, reason)

    def describe(self, multinomial: bool = False) -> str:
        name, margin = ("one-class SVM", "f(x)") if self.one_class else ("nu-SVM", "y f(x)")
        objective = f"Σ s max(0, ρ - {margin}) - {self.nu:g} ρ Σ s + 0.5 ‖w‖²"
        facts = ["no intercept" if self.one_class else "a free intercept"]
        if self.nonlinear:
            own = isinstance(self.kernel, Function)
            facts.insert(0, "a kernel function" if own else f"the kernel {self.kernel!r}")
        return f"{name}, minimize {objective}, with {' and '.join(facts)}"
