"""`Model`: one declaration of a loss, a penalty and perhaps a kernel or side constraints."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import cvxpy as cp
import numpy as np

from convexlin._base.arrays.place import HOST, Place
from convexlin._base.errors import InputError
from convexlin._certificate.certificate import Certificate
from convexlin._models import drawing, formulas, judging, solving
from convexlin._models.base import BaseModel
from convexlin._models.comparing import ComposedComparison, RouteComparison
from convexlin._models.declaration import Declaration
from convexlin._models.declaring import declare
from convexlin._models.paths.path import Path
from convexlin._models.paths.tracing import attempts, path_values, trace
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt, Request
from convexlin._models.verify import Report
from convexlin._problem import formulations
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.progress import Step
from convexlin._solvers.routes import CVXPY_SOLVERS, SOLVERS, plan
from convexlin.constraints import Constraint
from convexlin.kernels import Kernel
from convexlin.losses import Loss
from convexlin.penalties import Penalty

if TYPE_CHECKING:
    from convexlin._models.composed.solving import Composed

Stating: TypeAlias = Constraint | Callable[[Any, Any], Any]
Constraints: TypeAlias = Sequence[Stating] | Stating

_LARGEST_DECLARED_KERNEL = 10_000
_LARGEST_DECLARED_DESIGN = 10**8


class Model(BaseModel[Solution]):
    """minimize  C Σ sᵢ loss(f(xᵢ), yᵢ) + penalty(w),  with f(x) = wᵀx + b and weights s.

    ``X`` is an array, a SciPy sparse matrix, a DataFrame, a PyTorch or CuPy array, or a Dask
    collection. It is never changed. Above 32 MB it is not copied either, so leave it as it is
    while the model is in use.
    A classifier's ``y`` holds any two labels; the larger in sorted order is the positive class.
    The intercept b is never penalized. ``offset`` has a number for each row, which is added to its
    score. ``constraints`` are those of `convexlin.constraints`, or functions of w and b that return
    CVXPY constraints. A ``kernel`` needs the L2 penalty, and takes no constraints or offset; where
    those rule it out, ``Linear()`` means no kernel. One that is not positive semidefinite by
    construction is tested, or beyond 5,000 rows needs ``assume_psd=True``.

    >>> import convexlin as cl
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0]], [0.0, 1.0, 2.0, 3.0, 40.0]
    >>> Model(X, y, loss=cl.losses.Quantile(0.5)).solve().w.round(6)
    array([1.])
    """

    _SOLVERS = SOLVERS
    _LEAST = 0.0

    def __init__(
        self,
        X: Any,
        y: Any,
        loss: Loss,
        penalty: Penalty | None = None,
        C: float = 1.0,
        kernel: Kernel | Callable[[Any, Any], Any] | None = None,
        *,
        sample_weight: Any = None,
        intercept: bool = True,
        constraints: Constraints = (),
        assume_psd: bool = False,
        offset: Any = None,
    ) -> None:
        with Place.of(X).current():
            options = sample_weight, intercept, constraints, assume_psd, offset
            self._declaration = declare(X, y, loss, penalty, C, kernel, *options)
        self._penalty, self._C = penalty, float(C)

    @property
    def loss(self) -> Loss:
        return self._declaration.unchecked.loss

    @property
    def penalty(self) -> Penalty | None:
        return self._penalty

    @property
    def C(self) -> float:
        return self._C

    @property
    def kernel(self) -> Kernel | None:
        return self._declaration.kernel

    @property
    def intercept(self) -> bool:
        return self._declaration.unchecked.intercept

    @property
    def constraints(self) -> tuple[Any, ...]:
        """In the order given. In place of a function are the constraints that it stated."""
        return self._declaration.constraints

    @property
    def offset(self) -> np.ndarray | None:
        """None if it is zero."""
        offset = self._declaration.offset
        return None if offset is None else offset.copy()

    @property
    def n_samples(self) -> int:
        return self._declaration.rows.n

    @property
    def n_features(self) -> int:
        return self._declaration.rows.d

    def primal(self) -> cp.Problem:
        """A new CVXPY problem in the variables ``w`` (``beta`` with a kernel), ``b`` and ``xi``."""
        return formulations.primal(self._readable(), self._extras()).problem

    def dual(self) -> cp.Problem:
        """A new CVXPY problem in the variable ``alpha``, whose maximum is the primal's minimum."""
        return formulations.dual(self._readable(), self._extras()).problem

    def certify(
        self,
        w: Any = None,
        b: Any = None,
        *,
        alpha: Any = None,
        dual_coef: Any = None,
        tol: float = 1e-6,
    ) -> Certificate:
        """Judge a point from anywhere: ``w`` (or ``dual_coef``) and ``b``, or ``alpha``, or both.

        ``upper`` bounds the given point's objective, and is infinite if ``w`` breaks a constraint.
        Without ``b``, the best intercept is taken. Without ``alpha``, multipliers are searched for,
        which can take as long as a solve. The gap is then the point's distance from the optimum.

        ``alpha`` is the variable of `dual`, and is first made feasible. A classifier's is not
        negative: the signed coefficients of the rows are ``dual_coef``.
        """
        request = Request.of(tol=tol)
        with self._working(request):
            declaration = self._declaration
            spec = declaration.spec if declaration.composed else self._placed(request)
            point = judging.read_point(declaration, spec, self.intercept, w, b, alpha, dual_coef)
            if declaration.composed:
                return self._composed().certify(point, request)
            return self._certify(spec, point, request)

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
        """Solve for each value of ``C``, or of the ``lam`` of a penalty that has a single one.

        Each solve starts from the ones before, and has its own certificate. The options are those
        of `solve`; ``time_limit`` is for the whole path.
        """
        options = form, tol, device, max_iter, time_limit, memory, seed, progress, strict
        request = Request.of(solver, *options, known=self._SOLVERS)
        parameter, values = path_values(C, lam, repr(self), self.loss, self.penalty, self.kernel)
        solve = partial(attempts, self._declaration, self.C, parameter, request)
        with self._working(request):
            return trace(parameter, values, solve, request)

    def report(self, path: str | os.PathLike[str], **options: Any) -> Report:
        """Verify the model, and write the formulas, tables and pictures as one HTML page."""
        return drawing.write_report(self, path, **options)

    def _repr_latex_(self) -> str:
        return formulas.latex(formulas_of(self))

    @property
    def _stated_loss(self) -> Loss:
        """The loss as it is written out in CVXPY."""
        return self.loss

    @property
    def _home(self) -> Place:
        return self._declaration.rows.place

    def _placed(self, request: Request) -> Spec:
        return self._declaration.placed(request.place(self._home))

    def _attempt(self, request: Request) -> Attempt[Solution]:
        if self._declaration.composed:
            return self._composed().attempt(request)
        return self._attempt_on(self._placed(request), request)

    def _composed(self) -> Composed:
        from convexlin._models.composed.solving import Composed  # which most need not wait for

        with self._home.current():
            return Composed(self._declaration)

    def _extras(self) -> formulations.Extras:
        return formulations.Extras(self._declaration.offset, self._declaration.stated)

    def _attempt_on(
        self, spec: Spec, request: Request, guide: PrimalDual | None = None
    ) -> Attempt[Solution]:
        """One solve of the placed problem. A large one may be reduced around ``guide``."""
        routes = plan(spec, request.solver, request.form, request.limits, guide)
        return solving.attempt(self._declaration, spec, routes, request, self._declaration.spec)

    def _certify(self, spec: Spec, point: PrimalDual, request: Request) -> Certificate:
        return judging.certify(spec, point, request)

    def _verified_solvers(self) -> Sequence[str]:
        return "first_order", *CVXPY_SOLVERS

    def _verify(self, whole: Request, solvers: Sequence[str] | None) -> Report:
        shared: RouteComparison | ComposedComparison
        if self._declaration.composed:
            shared = ComposedComparison(self._composed())
        else:
            iterative = self._placed(replace(whole, solver="first_order"))
            shared = RouteComparison(iterative, self._declaration.placed(HOST), self._attempt_on)
        routes = self._each_route(whole, solvers, shared.attempt, shared.unsupported)
        return Report(repr(self), routes, *shared.differences(), self._LEAST)

    def _readable(self) -> Spec:
        n, entries = self.n_samples, self._declaration.rows.entries
        if n > _LARGEST_DECLARED_KERNEL if self.kernel else entries > _LARGEST_DECLARED_DESIGN:
            what = f"the {n:,} x {n:,} kernel matrix" if self.kernel else "X"
            raise InputError(
                f"As a CVXPY problem this model holds several copies of {what}, "
                f"{8e-9 * (n * n if self.kernel else entries):,.1f} GB each. Use "
                'solve(solver="first_order"), which never forms them, or declare it on fewer rows.',
                argument="X",
            )
        with self._home.current():
            return replace(self._declaration.readable().to(HOST), loss=self._stated_loss)

    def _terms(self) -> list[str]:
        """The objective's share of the repr."""
        terms = [f"loss={self.loss!r}"]
        if self.penalty is not None:
            terms.append(f"penalty={self.penalty!r}")
        if self.C != 1 or (self.loss.classifies and not self.loss.hard):
            terms.append(f"C={self.C:g}")
        return terms

    def __repr__(self) -> str:
        parts = [f"{self.n_samples:,} x {self.n_features:,}", *self._terms()]
        if self.kernel is not None:
            parts.append(f"kernel={self.kernel!r}")
        if not self.intercept:
            parts.append("intercept=False")
        if self._declaration.offset is not None:
            parts.append(f"offset=<array ({self.n_samples},)>")
        if self.constraints:
            parts.append(f"constraints={list(self.constraints)!r}")
        return f"{type(self).__name__}({', '.join(parts)})"


def declaration_of(model: Model) -> Declaration:
    return model._declaration


def formulas_of(model: Model) -> dict[str, list[formulas.FormulaRow]]:
    with model._home.current():
        return formulas.problems(model._declaration, model._stated_loss, model.C)
