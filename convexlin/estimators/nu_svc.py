"""scikit-learn's ν-SVM, certified: one problem for each pair of classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from convexlin._models.nu.witness import NuTooLargeError, NuTooSmallError, largest_nu
from convexlin.estimators import one_vs_one, svm_conventions
from convexlin.estimators.fitting import degenerate
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.recipe import NuRecipe, Recipe
from convexlin.estimators.svm import PairwiseSVM


class NuSVC(PairwiseSVM):
    """minimize  ½‖w‖² - ν ρ Σ s + Σ s max(0, ρ - y f(x)),  as `sklearn.svm.NuSVC` does.

    The fitted score is f / ρ. As in LIBSVM, ``class_weight`` changes nothing. A ``nu`` that is
    infeasible for some pair of classes raises `InputError`. One so small that its w is 0 warns.

    >>> fit = NuSVC(nu=0.25, kernel="linear").fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> fit.coef_.round(6), fit.certificate_.certified
    (array([[1.]]), True)
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.nu, self.kernel, self.degree, self.gamma, self.coef0 = nu, kernel, degree, gamma, coef0
        self.class_weight = class_weight
        self.probability, self.random_state = probability, random_state
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.shrinking, self.cache_size, self.verbose = shrinking, cache_size, verbose

    def _convention(self, gamma: float) -> Recipe:
        return svm_conventions.nu_svc(self, gamma)

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.ones_like(super()._class_weights(y, weights))

    def _fit_pair(
        self,
        recipe: Recipe,
        X: Any,
        pair: one_vs_one.ClassPair,
        weights: np.ndarray,
        part: Part | None = None,
    ) -> Part:
        if part is not None and not part.shortfall:
            return part
        signs, own = pair.of(pair.signs), pair.of(weights)
        if not (own @ (signs > 0) > 0 and own @ (signs < 0) > 0):
            raise NuTooLargeError(
                f"The specified nu is infeasible for {pair.name}, as is any: one class has no "
                "weight to hold its half of the multipliers. Give each class some weight, or "
                "use SVC.",
                most=0.0,
            )
        try:
            return super()._fit_pair(recipe, X, pair, weights, part)
        except NuTooSmallError as error:
            model = recipe.model(X, pair.signs, weights, None, pair.rows)
            return degenerate.without_margin(recipe, model, error, signs, self.tol)

    def _for_folds(self, recipe: Recipe, folds: Sequence[Task]) -> Recipe:
        """A fold may hold less of the lighter class than all the rows do."""
        most = min(largest_nu(fold.weights, [fold.y > 0, fold.y < 0]) for fold in folds)
        return replace(cast(NuRecipe, recipe), nu=min(self.nu, most))
