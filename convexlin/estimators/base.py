"""What all the estimators share: reading data and options, and recording what was proved."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import EPS
from convexlin._models.solving import read_solver
from convexlin._problem.batch import Start
from convexlin._solvers.routes import SOLVERS
from convexlin.estimators import conventions, inputs, saving, svm_conventions
from convexlin.estimators.certificate import FitCertificate
from convexlin.estimators.fitting import batch, degenerate, models
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.inputs import dense
from convexlin.estimators.recipe import Recipe
from convexlin.kernels import Kernel, Precomputed


class ConvexEstimator(BaseEstimator):
    """A solution refers to its training data, so a fitted estimator copies from it and drops it."""

    _sklearn_solvers: ClassVar[tuple[str, ...]] = ()
    """scikit-learn's names for its algorithms, which all stand for "auto"."""
    _least_max_iter: ClassVar[int] = 1
    _max_iter_warning: ClassVar[str] = ""
    """How scikit-learn's warning begins at ``max_iter``, for the filters that users have set."""
    _follows_float32: ClassVar[bool] = False
    """Whether float32 data gives float32 coefficients."""
    _libsvm: ClassVar[bool] = False
    """Whether LIBSVM's ways with data hold: rows of any kind, and no use for a negative weight."""

    _float32 = False
    """Whether this fit is to end in float32."""
    _kernel: Kernel | None = None
    """The fitted kernel, if it is not linear."""
    _solved_by = "auto"
    """The route that found the fit, or its first part."""
    _refits = True
    """Whether reading data begins a new fit. Otherwise what the last one chose still holds."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        kernel = getattr(self, "kernel", None)
        tags.input_tags.pairwise = isinstance(kernel, Precomputed) or kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_") or hasattr(self, "coef_")  # which users may assign

    def problem(self, X: Any, y: Any, sample_weight: Any = None) -> cp.Problem:
        """The CVXPY problem that ``fit`` solves on this data, and ``certificate_`` is about.

        With several targets or pairs of classes, it is the sum of their independent problems.
        The estimator is not changed.
        """
        spare = copy.copy(self)
        spare._refits = False
        first, *others = spare._problems(X, y, sample_weight)
        return sum(others, first)

    def save(self, path: str | os.PathLike[str], metadata: Mapping[str, Any] | None = None) -> None:
        """Write the fit as a file without pickle, for `convexlin.load` and ``convexlin predict``.

        It takes two classes, one target or a multinomial model. The file has the fitted function,
        its certificate, and ``metadata``, which is plain JSON data. Its ``"problem"`` is the
        certificate's. The estimator's parameters, and a pipeline's other steps, are not in it.
        """
        if not hasattr(self, "certificate_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit, then save.")
        anchors, coefficients = None, getattr(self, "coef_", None)
        if self._kernel:
            rows, support, coefficients = self._expansion()
            anchors = rows, support
        solution = saving.solution_of(
            self,
            coefficients,
            self._names,
            link=self._link,
            solver=self._solved_by,
            kernel=self._kernel,
            anchors=anchors,
        )
        solution.metadata.update({"problem": self.certificate_.problem, **(metadata or {})})
        solution.save(path)

    @property
    def _link(self) -> str | None:
        """How scores become predictions: as `Loss.link` says, or by "softmax"."""
        return None

    def _expansion(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """A kernel model's rows, their numbers among the training rows, and their coefficients."""
        return self.support_vectors_, self.support_, self.dual_coef_

    def _problems(self, X: Any, y: Any, sample_weight: Any) -> list[cp.Problem]:
        """Each part's problem. It may overwrite the fitted attributes."""
        raise NotImplementedError

    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
        # A refit with another kernel or shape must not leave the last fit's attributes behind.
        fitted = [name for name in vars(self) if name.endswith("_") and name[0] != "_"]
        for name in fitted if self._refits else ():
            del self.__dict__[name]
        if self._follows_float32:
            self._float32 = inputs.is_float32(X)
        self.__dict__.pop("objects_", None)
        if self._libsvm and callable(self.kernel) and inputs.are_objects(X):
            self.objects_, X = copy.copy(X), self.kernel(X, X)
        return inputs.training_data(self, X, y, **checks)

    def _new_data(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if hasattr(self, "objects_"):
            X = self.kernel(X, self.objects_)
        return inputs.new_data(self, X)

    def _weights(self, sample_weight: Any, n: int) -> np.ndarray:
        read = svm_conventions.libsvm_weights if self._libsvm else conventions.row_weights
        return read(sample_weight, n)

    def _linear_scores(self, X: Any, coef: np.ndarray) -> np.ndarray:
        """They are summed in float64, even where both sides, and so the result, are float32."""
        scores = self._new_data(X) @ coef.T + self.intercept_
        narrow = coef.dtype == np.float32 and inputs.is_float32(X)
        return scores.astype(np.float32) if narrow else scores

    def _warm_start(self) -> Start | None:
        """The last fit's coefficients, a row for each score, and its intercepts, if asked for."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_")):
            return None
        W = np.atleast_2d(dense(self.coef_)).astype(np.float64)
        b = np.resize(np.asarray(getattr(self, "intercept_", 0.0), dtype=np.float64), len(W))
        return (W, b) if np.isfinite(W).all() and np.isfinite(b).all() else None

    @property
    def _names(self) -> tuple[Hashable, ...] | None:
        return tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _options(self) -> Options:
        solver = read_solver(self.solver, (*SOLVERS, *self._sklearn_solvers))
        tol = validate.number(self.tol, "tol", high=1.0, closed="[") or EPS
        max_iter = None
        if not (self.max_iter is None or self.max_iter == -1):
            max_iter = validate.count(self.max_iter, "max_iter", low=self._least_max_iter)
        solver = "auto" if solver in self._sklearn_solvers else solver
        return Options(tol, max_iter, solver, self.device, bool(getattr(self, "verbose", False)))

    def _fit_targets(
        self,
        recipes: Sequence[Recipe],
        X: Any,
        Y: np.ndarray,
        weights: np.ndarray,
        start: Start | None = None,
    ) -> list[Part]:
        """A regression for each row of ``Y``: together if they can be, and otherwise one by one."""
        found = zip(recipes, Y, self._shortcut(recipes, X, Y, weights, start), strict=True)
        return [
            part if part and not part.shortfall else self._fit_target(recipe, X, y, weights, part)
            for recipe, y, part in found
        ]

    def _shortcut(
        self,
        recipes: Sequence[Recipe],
        X: Any,
        Y: np.ndarray,
        weights: np.ndarray,
        start: Start | None,
    ) -> Sequence[Part | None]:
        """The targets that can be fitted without a model."""
        return batch.fits(recipes, X, Y, weights, self._options(), start)

    def _fit_target(
        self, recipe: Recipe, X: Any, y: np.ndarray, weights: np.ndarray, part: Part | None
    ) -> Part:
        """``part`` is what a shortcut has made of the target already."""
        options = self._options()
        part = part or degenerate.equal_counts(recipe, y, weights, X.shape[1], options.tol)
        if part is not None and not part.is_open:
            return part
        declare = partial(Recipe.model, X=X, y=y, weights=weights, names=self._names)
        return models.fit(recipe, declare, X, weights, options).or_better(part)

    def _record(self, problem: str, parts: Mapping[str, Part]) -> None:
        each = list(parts.values())
        reports = [part.constraints for part in each]
        self.constraints_ = reports[0] if len(each) == 1 else reports
        self._solved_by, problem = each[0].solver, problem + conventions.weighting(self)
        self.certificate_ = FitCertificate.of(problem, {k: p.certificate for k, p in parts.items()})
        if short := [(name, part) for name, part in parts.items() if part.shortfall]:
            name, part = short[0]
            where = ""
            if len(each) > 1:
                where = f" in {len(short)} of {len(each)} parts, first in {name}"
            self._warn(f"{type(self).__name__} is not certified{where}. {part.shortfall}")

    def _warn(self, message: str) -> None:
        opening = "" if self.max_iter is None else self._max_iter_warning
        warnings.warn(opening + message, ConvergenceWarning, stacklevel=inputs.outside())
