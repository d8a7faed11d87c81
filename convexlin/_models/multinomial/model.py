"""`Multinomial`: logistic regression for any number of classes, declared, solved and judged."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import cvxpy as cp
import numpy as np

from convexlin._base.arrays import labels, validate
from convexlin._base.arrays.place import HOST, Place
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.errors import InputError
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.least_squares import MOST_VARIABLES
from convexlin._certificate.general.referee import Bounds
from convexlin._certificate.referee import Referee
from convexlin._models import drawing
from convexlin._models.advice import advice
from convexlin._models.base import BaseModel
from convexlin._models.composed.constraints import state
from convexlin._models.declaring import read_C, read_X
from convexlin._models.formulas import FormulaRow, latex, lines_of
from convexlin._models.multinomial import conic, formulations
from convexlin._models.multinomial.penalty import on_every_class
from convexlin._models.multinomial.solution import MultinomialSolution
from convexlin._models.multinomial.solving import Softmax
from convexlin._models.multinomial.spec import SoftmaxSpec
from convexlin._models.paths.path import Path
from convexlin._models.paths.tracing import path_values, trace, with_C, with_lam
from convexlin._models.solving import Attempt, Request
from convexlin._models.storage.multinomial import predictors_of
from convexlin._models.verify import Report
from convexlin._problem import admission
from convexlin._problem.composite import Proposal
from convexlin._solvers.limits import Obstacle
from convexlin._solvers.loop import Run
from convexlin._solvers.progress import Step
from convexlin.constraints.base import Features
from convexlin.losses import Logistic
from convexlin.penalties import L2, Penalty
from convexlin.penalties.norms import Norms
from convexlin.penalties.resolving import resolved

_STANDARD = L2(0.5)


class Multinomial(BaseModel[MultinomialSolution]):
    """minimize  C Σ sᵢ (log Σₗ exp zᵢₗ - zᵢ,yᵢ) + penalty(W),  with scores Z = X W + b.

    W has a column for each class, and the penalty covers every entry: by default it is ½‖W‖², and
    None leaves it out. A feature's strength holds for all classes, and a `Group` holds its
    features' whole rows of W. ``constraints`` is a function such as ``lambda W, b: [W >= 0]``, or
    a list of them. ``X`` and the other arguments are as for `convexlin.Model`.

    >>> model = Multinomial([[0], [1], [2]], ["low", "middle", "top"], C=10)
    >>> solution = model.solve()
    >>> solution.predict([[0.9], [5]]).tolist(), solution.certificate.certified
    (['middle', 'top'], True)
    >>> bool(abs(model.dual().solve("CLARABEL") - solution.objective) < 1e-5)
    True
    """

    _SOLVERS = ("clarabel", "first_order")
    _LEAST = 0.0
    _C: float | None = None
    _penalty: Penalty | None = None
    """As they were declared. A pickle of an earlier release has neither."""

    def __init__(
        self,
        X: Any,
        y: Any,
        penalty: Penalty | None = _STANDARD,
        C: float = 1.0,
        *,
        sample_weight: Any = None,
        intercept: bool = True,
        constraints: Any = (),
    ) -> None:
        if not (penalty is None or isinstance(penalty, Penalty)):
            raise validate.refusal(
                "penalty",
                penalty,
                "is not a penalty. Pass an instance, such as "
                "convexlin.penalties.L2(0.5), or None. To set C, name it: C=...",
            )
        with Place.of(X).current():
            C, (matrix, self._names) = read_C(C), read_X(X)
            weights = validate.weights(sample_weight, matrix.shape[0])
            values, self._classes = labels.read_classes(y, len(weights))
            codes = np.searchsorted(self._classes, values)
            require_weighted_classes(self._classes, codes, weights)
            rows = Rows(Block(matrix, matrix.place.put(codes), matrix.place.put(C * weights)))
            validate.check_columns(rows, self._names)
            if not (C * weights).all():
                rows = Rows(rows.whole.take(np.flatnonzero(C * weights)))
        d, k, intercept = rows.d, len(self._classes), validate.flag(intercept, "intercept")
        declared = resolved(penalty or Norms(), Features(d, self._names, np.zeros_like))
        whole = on_every_class(declared, d, k)
        for part in admission.own_parts(whole):
            admission.admit_penalty(part, d * k)
        stated = tuple(
            c for each in _functions(constraints) for c in state(each, (d, k), intercept)
        )
        self._spec = SoftmaxSpec(rows, Logistic(), whole, intercept, k=k, constraints=stated)
        self._C, self._penalty = C, declared

    def primal(self) -> cp.Problem:
        """A new CVXPY problem in the variables ``W`` and ``b``."""
        return formulations.primal(self._placed(HOST)).problem

    def dual(self) -> cp.Problem:
        """A new CVXPY problem in ``P``, the class probabilities of the rows that have a weight."""
        return formulations.dual(self._placed(HOST)).problem

    def certify(self, w: Any, b: Any = None, *, tol: float = 1e-6) -> Certificate:
        """Judge coefficients from anywhere, shaped (features, classes), and ``b`` (by default 0).

        ``upper`` bounds the point's objective. Finding ``lower`` can take as long as a solve.
        """
        spec, request = self._spec, Request.of(tol=tol)
        matrix = validate.matrix(w, "w").to(HOST)
        validate.check_entries(matrix, "w")
        if matrix.shape != (spec.rows.d, spec.k):
            raise InputError(
                f"w has shape {matrix.shape}, but needs a row per feature and a column per class: "
                f"{(spec.rows.d, spec.k)}. For scikit-learn's coef_, pass its transpose.",
                argument="w",
            )
        b = np.zeros(spec.k) if b is None else validate.vector(b, "b", spec.k, "class")
        if b.any() and not spec.intercept:
            raise InputError(
                "b is not zero, but this model has intercept=False. Leave b out.", argument="b"
            )
        with self._working(request):
            return Softmax(self._placed(request.place(self._home))).judge(
                matrix.dense(), b, request
            )

    def path(
        self,
        *,
        C: Sequence[float] | None = None,
        lam: Sequence[float] | None = None,
        solver: str = "auto",
        form: str = "auto",
        tol: float = 1e-6,
        device: Any = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        memory: float | str | None = None,
        seed: int | None = 0,
        progress: bool | Callable[[Step], Any] | None = None,
        strict: bool = True,
    ) -> Path:
        """Solve for each value of ``C`` or of the penalty's ``lam``, as `Model.path` does.

        The path's ``w`` is shaped (values, features, classes).
        """
        options = form, tol, device, max_iter, time_limit, memory, seed, progress, strict
        request = Request.of(solver, *options, known=self._SOLVERS)
        declared = self._penalty or self._spec.penalty
        penalty = None if declared == Norms() else declared
        parameter, values = path_values(C, lam, repr(self), self._spec.loss, penalty, None)
        with self._working(request):
            return trace(parameter, values, partial(self._along, parameter, request), request)

    def report(self, path: str | os.PathLike[str], **options: Any) -> Report:
        """Verify the model, and write the formulas and tables as one HTML page."""
        return drawing.write_report(self, path, **options)

    def _repr_latex_(self) -> str | None:
        """Writing the problems out copies X, so a large model shows its repr."""
        return None if conic.obstacle(self._spec) else latex(formulas_of(self))

    def _along(
        self, parameter: str, request: Request, order: list[float]
    ) -> Iterator[Attempt[MultinomialSolution]]:
        start = None
        for value in order:
            made, best = self._attempt_on(self._changed(parameter, value), request, start)
            yield made
            start = Proposal(best.primal.x, best.u)

    def _changed(self, name: str, value: float) -> SoftmaxSpec:
        spec = self._spec
        if name == "lam":
            penalty = with_lam(self._penalty or spec.penalty, value)
            return replace(spec, penalty=on_every_class(penalty, spec.rows.d, spec.k))
        if (C := self._C) is None:
            raise InputError(
                "This model was pickled without its C. Declare it again, or pass lam=.",
                argument="C",
            )
        rows = with_C(spec.rows, C, value)
        with self._home.current():
            validate.check_columns(rows, self._names)
        return replace(spec, rows=rows)

    @property
    def _home(self) -> Place:
        return self._spec.rows.place

    def _unsupported(self, request: Request) -> Obstacle | None:
        return conic.obstacle(self._spec) if request.solver == "clarabel" else None

    def _attempt(self, request: Request) -> Attempt[MultinomialSolution]:
        return self._attempt_on(self._spec, request)[0]

    def _attempt_on(
        self, spec: SoftmaxSpec, request: Request, start: Proposal | None = None
    ) -> tuple[Attempt[MultinomialSolution], Bounds]:
        if obstacle := self._unsupported(request):
            raise obstacle.refusal(request.solver)
        fit = Softmax(spec := self._placed(request.place(self._home), spec))
        run = fit.run(request, start)
        assert run.best
        assert run.route
        W, b, bounds = fit.answer(run.best)
        solution = MultinomialSolution(
            bounds.primal.objective,
            fit.certificate(bounds),
            run.route.solver,
            run.route.form,
            tuple(run.monitor.history),
            self._classes,
            predictors_of(W, b, self._names),
            fit.prices(run.best),
        )
        stop = "stalled" if run.stop == "certified" else run.stop
        return Attempt(solution, stop, lambda: _advice(spec, solution, run)), run.best

    def _placed(self, place: Place, spec: SoftmaxSpec | None = None) -> SoftmaxSpec:
        with self._home.current():
            return cast(SoftmaxSpec, (spec or self._spec).to(place))

    def __repr__(self) -> str:
        spec, penalty = self._spec, self._penalty or self._spec.penalty
        shown = f"{spec.rows.n:,} x {spec.rows.d:,}, {spec.k} classes, penalty={penalty!r}"
        limits = f", constraints={list(spec.constraints)!r}" if spec.constraints else ""
        return f"Multinomial({shown}{limits})"


def labels_of(model: Multinomial) -> tuple[np.ndarray, tuple[Hashable, ...] | None]:
    """The classes, and the features' names."""
    return model._classes, model._names


def formulas_of(model: Multinomial) -> dict[str, list[FormulaRow]]:
    """A dual is not derived for a model that is too large for Clarabel."""
    spec, found = model._spec, {"Primal": model.primal()}
    if not (spec.constraints and conic.obstacle(spec)):
        found["Dual"] = model.dual()
    return {name: lines_of(problem, spec.rows.n, spec.rows.n) for name, problem in found.items()}


def _functions(constraints: Any) -> list[Any]:
    given = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    if constraints is not None and not all(map(callable, given)):
        raise validate.refusal(
            "constraints",
            constraints,
            "is not a function of W and b, or a list of them. Write it in CVXPY, as in "
            "lambda W, b: [W >= 0].",
        )
    return [] if constraints is None else given


def require_weighted_classes(classes: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
    """Raise unless there are two classes or more, each with some weight."""
    if len(classes) < 2:
        raise InputError(
            f"y has only one class ({classes.tolist()[0]!r}). Add rows of another class.",
            argument="y",
        )
    if (unweighted := classes[np.bincount(codes, weights, len(classes)) == 0]).size:
        raise InputError(
            f"The class {unweighted.tolist()[0]!r} has no positive weight in any row. "
            "Give each class some weight, or drop that class's rows.",
            argument="sample_weight",
        )


def _advice(spec: SoftmaxSpec, solution: MultinomialSolution, run: Run[Any]) -> str:
    unknowns = (spec.k - 1) * (spec.rows.d + spec.intercept)
    if spec.unpenalized and unknowns > MOST_VARIABLES:
        return (
            f"Without a penalty the bound needs a factorization, which is limited to "
            f"{MOST_VARIABLES:,} unknowns; this model has {unknowns:,}. Add a small penalty."
        )
    if spec.constraints and solution.certificate.reason:
        return solution.certificate.reason
    if not (admission.own_parts(spec.penalty) or admission.is_built_in(spec.penalty)):
        spec = replace(spec, penalty=_STANDARD)  # so that no conjugate of the user's is blamed
    return advice(Referee(spec, solution.certificate.tol), replace(run, best=None))
