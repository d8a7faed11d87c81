"""What all the estimators share: reading data, solving, and recording what was proved."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from convexlin import losses, penalties
from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.matrix import Matrix
from convexlin._base.errors import InfeasibleError, InputError, NoMinimizerError
from convexlin._certificate.certificate import Certificate
from convexlin._models.base import best_effort
from convexlin._models.solving import read_solver
from convexlin._problem.batch import Start
from convexlin._solvers.routes import SOLVERS
from convexlin.constraints.base import Features
from convexlin.constraints.system import listed
from convexlin.estimators import boxes, conventions, direct, inputs, saving, single, weightless
from convexlin.estimators.certificate import FitCertificate
from convexlin.estimators.inputs import dense
from convexlin.estimators.parts import Fit, KeptFit
from convexlin.estimators.recipe import Placed, Recipe
from convexlin.kernels import Kernel, Precomputed
from convexlin.kernels.base import as_kernel
from convexlin.kernels.gram import blocks
from convexlin.penalties.resolving import resolved

_PENALTIES = {"l2": penalties.L2(0.5), "l1": penalties.L1(1.0)}


class ConvexEstimator(BaseEstimator):
    """A solution refers to its training data, so a fitted estimator copies from it and drops it."""

    _losses: ClassVar[Mapping[str, losses.Loss]] = {}
    _their_solvers: ClassVar[tuple[str, ...]] = ()
    """scikit-learn's names for its algorithms, which all stand for "auto"."""
    _least_max_iter: ClassVar[int] = 1
    _cut_short: ClassVar[str] = ""
    """How scikit-learn's warning begins at ``max_iter``, for the filters that users have set."""
    _follows_float32: ClassVar[bool] = False
    """Whether float32 data gives float32 coefficients."""
    _libsvm: ClassVar[bool] = False
    """Whether LIBSVM's ways with data hold: rows of any kind, and no use for a negative weight."""

    _single = False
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
            self._single = inputs.is_single(X)
        self.__dict__.pop("objects_", None)
        if self._libsvm and callable(self.kernel) and inputs.are_objects(X):
            self.objects_, X = copy.copy(X), self.kernel(X, X)
        return inputs.training_data(self, X, y, **checks)

    def _new_data(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return inputs.new_data(
            self, self.kernel(X, self.objects_) if hasattr(self, "objects_") else X
        )

    def _weights(self, sample_weight: Any, n: int) -> np.ndarray:
        read = conventions.libsvm_weights if self._libsvm else conventions.row_weights
        return read(sample_weight, n)

    def _as_given(self, recipes: Sequence[Recipe], *fit: Any, **kind: Any) -> list[KeptFit]:
        """The parts in the precision of the data. The arguments are those of `single.rounded`."""
        return single.rounded(recipes, *fit, **kind) if self._single else fit[-1]

    def _linear_scores(self, X: Any, coef: np.ndarray) -> np.ndarray:
        """They are summed in float64, even where both sides, and so the result, are float32."""
        scores = self._new_data(X) @ coef.T + self.intercept_
        narrow = coef.dtype == np.float32 and inputs.is_single(X)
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

    def _stated_recipe(self, classifies: bool) -> Recipe:
        """The problem of `ConvexClassifier` or `ConvexRegressor`."""
        loss, penalty = self.loss, self.penalty
        if not isinstance(loss, losses.Loss):
            loss = self._losses[validate.choice(loss, "loss", tuple(self._losses))]
        if loss.classifies != classifies:
            other = "ConvexClassifier" if loss.classifies else "ConvexRegressor"
            raise InputError(
                f"loss={loss!r} does not suit {type(self).__name__}. Use {other}.", argument="loss"
            )
        if not (penalty is None or isinstance(penalty, penalties.Penalty)):
            penalty = _PENALTIES[validate.choice(penalty, "penalty", tuple(_PENALTIES))]
        if penalty is not None:
            penalty = resolved(penalty, Features(self.n_features_in_, self._names, np.zeros_like))
        return Recipe(
            loss,
            penalty,
            validate.number(self.C, "C"),
            None if self.kernel is None else as_kernel(self.kernel),
            validate.flag(self.fit_intercept, "fit_intercept"),
            listed(self.constraints, functions=True),
            assume_psd=self.assume_psd,
        )

    def _options(self) -> tuple[str, direct.Limits]:
        """The solver, in our words, and its limits."""
        solver = read_solver(self.solver, (*SOLVERS, *self._their_solvers))
        unlimited = self.max_iter is None or self.max_iter == -1
        limits = direct.Limits(
            validate.number(self.tol, "tol", high=1.0, closed="[") or EPS,
            None
            if unlimited
            else validate.count(self.max_iter, "max_iter", low=self._least_max_iter),
        )
        return "auto" if solver in self._their_solvers else solver, limits

    def _direct(
        self,
        recipes: Sequence[Recipe],
        X: Any,
        Y: np.ndarray,
        weights: np.ndarray,
        start: Start | None = None,
        classes: int = 0,
    ) -> Sequence[KeptFit | None]:
        """`direct.fits`, unless the user has chosen a solver or a device."""
        solver, limits = self._options()
        if solver != "auto" or self.device is not None:
            return [None] * len(recipes)
        if start and start[0].shape != (classes or len(recipes), X.shape[1]):
            start = None
        if start and classes:
            start = start[0][None], start[1][None]
        return direct.fits(recipes, X, Y, weights, limits, start, classes)

    def _by_smo(
        self, recipe: Recipe, X: Any, tasks: Sequence[boxes.Task], codes: np.ndarray | None = None
    ) -> Sequence[KeptFit | None]:
        """`boxes.fits`, unless the user has chosen a solver or a device."""
        solver, limits = self._options()
        if solver != "auto" or self.device is not None:
            return [None] * len(tasks)
        return boxes.fits(recipe, X, tasks, limits, codes)

    def _fit_targets(
        self,
        recipes: Sequence[Recipe],
        X: Any,
        Y: np.ndarray,
        weights: np.ndarray,
        start: Start | None = None,
    ) -> list[KeptFit]:
        """A regression for each row of ``Y``: together if they can be, and otherwise one by one."""
        parts = []
        for i, part in enumerate(self._direct(recipes, X, Y, weights, start)):
            if part is not None and not part.shortfall:
                parts.append(part)
                continue
            tol = self._options()[1].tol
            part = part or weightless.equal_counts(recipes[i], Y[i], weights, X.shape[1], tol)
            if part is None or part.is_open:
                declare = partial(Recipe.model, X=X, y=Y[i], weights=weights, names=self._names)
                fit = self._attempt(declare, recipes[i], X, weights)
                part = KeptFit.of(fit, recipes[i]).or_better(part)
            parts.append(part)
        return parts

    def _attempt(
        self, declare: Callable[[Recipe], Any], recipe: Recipe, X: Any, weights: np.ndarray
    ) -> Fit:
        """Where no fit is the best, scikit-learn still returns one; so do we, and warn."""
        try:
            return self._solve(declare(recipe))
        except NoMinimizerError:
            squares = validate.matrix(X).column_squares(weights) / X.shape[0]
            size = float(np.median(squares[squares > 0])) if squares.any() else 1.0
            tiny = penalties.L2(1e-8 * recipe.C * size)
            penalty = tiny if recipe.penalty is None else recipe.penalty + tiny
            fit = self._solve(declare(replace(recipe, penalty=penalty)))
        cause = "The classes are" if recipe.loss.classifies else "Some counts of zero are"
        reason = (
            f"{cause} separated, so the unpenalized loss has no minimizer. A tiny L2 "
            "penalty has kept the coefficients finite. Add a penalty, such as the default one."
        )
        return Fit(
            fit.solution, Certificate(0.0, fit.certificate.upper, fit.certificate.tol), reason
        )

    def _solve(self, model: Any) -> Fit:
        solver, limits = self._options()
        progress = bool(getattr(self, "verbose", False))
        try:
            solution, shortfall = best_effort(
                model, solver, **limits._asdict(), device=self.device, progress=progress
            )
        except InfeasibleError as error:
            error.conflict = tuple(c.stated if isinstance(c, Placed) else c for c in error.conflict)
            raise
        return Fit(solution, solution.certificate, shortfall)

    def _record(self, problem: str, parts: Mapping[str, KeptFit]) -> None:
        each = list(parts.values())
        reports = [part.constraints for part in each]
        self.constraints_ = reports[0] if len(each) == 1 else reports
        self._solved_by, problem = each[0].solver, problem + conventions.weighting(self)
        self.certificate_ = FitCertificate.of(problem, {k: p.certificate for k, p in parts.items()})
        if short := [(name, part) for name, part in parts.items() if part.shortfall]:
            name, part = short[0]
            where = (
                f" in {len(short)} of {len(each)} parts, first in {name}" if len(each) > 1 else ""
            )
            message = f"{type(self).__name__} is not certified{where}. {part.shortfall}"
            self._warn(message)

    def _warn(self, message: str) -> None:
        opening = "" if self.max_iter is None else self._cut_short
        warnings.warn(opening + message, ConvergenceWarning, stacklevel=inputs.outside())


def kernel_scores(kernel: Kernel, X: Any, anchors: Any, support: np.ndarray, beta: Any) -> Any:
    """k(X, anchors) βᵀ, a block at a time. ``support`` numbers the anchors among training rows."""
    if not len(support):
        return np.zeros((X.shape[0], *beta.shape[:-1]))
    rows = validate.matrix(X)
    held: Matrix = (
        kernel.anchors(rows, support)
        if isinstance(kernel, Precomputed)
        else validate.matrix(anchors)
    )
    return np.concatenate([block @ beta.T for _, block in blocks(kernel, rows, held)])
