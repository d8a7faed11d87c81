"""scikit-learn's linear support vector machines, whose intercept is penalized like the rest.

LIBLINEAR appends a column of ``intercept_scaling`` to X, and its coefficient is an entry of w.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import cvxpy as cp
import numpy as np

from convexlin._problem.batch import Start
from convexlin.estimators import conventions, one_vs_one, svm_conventions
from convexlin.estimators.classifier import ConvexClassifier
from convexlin.estimators.fitting import batch, crammer_singer, dual_descent, smo
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part, Task
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import ConvexRegressor
from convexlin.estimators.sparsify import SparseCoefficients


class LinearSVC(SparseCoefficients, ConvexClassifier):
    """minimize  ½‖w‖² + C Σ s max(0, 1 - y f(x))²,  as `sklearn.svm.LinearSVC` does.

    ``loss="hinge"`` drops the square, and ``penalty="l1"`` puts ‖w‖₁ in place of ½‖w‖². With more
    than two classes, each is fitted against the rest, unless ``multi_class="crammer_singer"``.

    >>> fit = LinearSVC(loss="hinge").fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> fit.coef_.round(6), fit.intercept_.round(6), fit.certificate_.certified
    (array([[0.666667]]), array([-1.]), True)
    """

    n_iter_: Any

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.penalty, self.loss, self.C, self.multi_class = penalty, loss, C, multi_class
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.class_weight, self.constraints = class_weight, constraints
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.dual, self.verbose, self.random_state = dual, verbose, random_state

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes the score f(x); with more, one column per class."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def _logistic(self) -> bool:
        return False

    def _recipe(self, X: Any, weights: np.ndarray) -> Recipe:
        return svm_conventions.linear_svc(self)

    def _class_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """They differ from one problem to the next, so they are applied by `_tasks`."""
        return np.ones(len(self.classes_))

    def _tasks(self, codes: np.ndarray, weights: np.ndarray) -> dict[str, Task]:
        return against_the_rest(self.classes_, codes, weights, self._weighted(codes, weights))

    def _weighted(self, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return weights
        factors = super()._class_weights(self.classes_[codes], weights)
        return conventions.row_weights(weights * factors[codes], len(codes))

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        recipe, X, codes, weights = self._read(X, y, sample_weight)
        if self.multi_class == "crammer_singer":
            return [crammer_singer.problem(recipe, X, codes, self._weighted(codes, weights))]
        tasks = self._tasks(codes, weights).values()
        return [recipe.model(X, task.y, task.weights, self._names).primal() for task in tasks]

    def _fit(self, recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray) -> Self:
        if self.multi_class == "crammer_singer":
            weighted = self._weighted(codes, weights)
            part = crammer_singer.solve(recipe, X, codes, weighted, self._options())
            W, b, parts = part.w, part.b, {"all classes": part}
            description = crammer_singer.describe(recipe)
        else:
            tasks = self._tasks(codes, weights)
            same_weights = self.class_weight is None
            found = _shortcut(recipe, X, [*tasks.values()], self._options(), same_weights)
            parts = {
                name: self._fit_pair(recipe, X, one_vs_one.ClassPair(name, None, y), s, part)
                for (name, (y, s, *_)), part in zip(tasks.items(), found, strict=True)
            }
            W = np.array([part.w for part in parts.values()])
            b = np.array([part.b for part in parts.values()])
            description = ("one against the rest: " if len(parts) > 1 else "") + recipe.describe()
        self.coef_, self.intercept_ = W, b if recipe.intercept_scaling else 0.0
        self.n_iter_ = max(part.iterations for part in parts.values())
        self._record(description, parts)
        return self


def against_the_rest(
    classes: np.ndarray, codes: np.ndarray, plain: np.ndarray, weighted: np.ndarray
) -> dict[str, Task]:
    """LIBLINEAR's problems. With three classes or more, a class's weight counts only in its own."""
    if len(classes) == 2:
        (pair,) = one_vs_one.split(classes, codes)
        return {pair.name: Task(pair.signs, weighted)}
    return {
        f"{label!r} against the rest": Task(
            np.where(codes == code, 1.0, -1.0), np.where(codes == code, weighted, plain)
        )
        for code, label in enumerate(classes.tolist())
    }


class LinearSVR(ConvexRegressor):
    """minimize  ½‖w‖² + C Σ s max(0, |f(x) - y| - epsilon),  as `sklearn.svm.LinearSVR` does.

    ``loss="squared_epsilon_insensitive"`` squares each term of the sum.

    >>> fit = LinearSVR(C=10).fit([[0], [1], [2]], [1, 3, 5])
    >>> fit.coef_.round(6), fit.intercept_.round(6), fit.certificate_.certified
    (array([2.]), array([1.]), True)
    """

    intercept_: Any
    _multi_output = False

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-6,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        constraints: Any = (),
        solver: str = "auto",
        device: Any = None,
    ) -> None:
        self.epsilon, self.C, self.loss, self.constraints = epsilon, C, loss, constraints
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.solver, self.tol, self.max_iter, self.device = solver, tol, max_iter, device
        self.dual, self.verbose, self.random_state = dual, verbose, random_state

    def _recipes(self, weights: np.ndarray, targets: int) -> list[Recipe]:
        return [svm_conventions.linear_svr(self)]

    def _shortcut(
        self,
        recipes: Sequence[Recipe],
        X: Any,
        Y: np.ndarray,
        weights: np.ndarray,
        start: Start | None,
    ) -> Sequence[Part | None]:
        return _shortcut(recipes[0], X, [Task(Y[0], weights)], self._options())

    def _keep_extras(self, X: Any, weights: np.ndarray, parts: Sequence[Part]) -> None:
        self.intercept_ = np.array([parts[0].b]) if self.fit_intercept else 0.0


def _shortcut(
    recipe: Recipe, X: Any, tasks: Sequence[Task], options: Options, same_weights: bool = True
) -> Sequence[Part | None]:
    """The tasks that can be fitted without a model. Only those of one weighting make a batch."""
    if any(found := dual_descent.fits(recipe, X, tasks, options)):
        return found
    if not recipe.loss.smooth:
        return smo.fits(recipe, X, tasks, options)
    if not same_weights:
        return [None] * len(tasks)
    Y = np.array([task.y for task in tasks])
    return batch.fits([recipe] * len(Y), X, Y, tasks[0].weights, options)
