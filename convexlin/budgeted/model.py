"""minimize ½‖w‖²  subject to  yᵢ f(xᵢ) ≥ 1 - ξᵢ,  ξ ≥ 0,  Σ sᵢ ξᵢ ≤ budget."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn, Unpack

from convexlin import judging, solving
from convexlin.arrays import validate
from convexlin.budgeted.formulation import BudgetedHinge
from convexlin.budgeted.judging import judge
from convexlin.budgeted.search import Search
from convexlin.budgeted.solution import BudgetSolution, solution_of
from convexlin.budgeted.witness import BudgetTooSmallError, ZeroBudgetError
from convexlin.certificate.certificate import Certificate
from convexlin.errors import InputError, NotCertifiedError, NotCertifiedWarning
from convexlin.losses import Hinge
from convexlin.model import Model
from convexlin.models import KernelLike, Options
from convexlin.penalties import L2
from convexlin.solvers.budget import Budget
from convexlin.solvers.conic import reduction
from convexlin.solvers.progress import Progress, Step
from convexlin.solvers.routes import CVXPY_SOLVERS, FORMS, HOST_SOLVERS, SOLVERS, obstacle
from convexlin.spec import Spec
from convexlin.verify import _NOTES, Report, RouteResult, _chosen, _differences


def budget_svm(
    X: Any, y: Any, budget: float, kernel: KernelLike | None = None, **options: Unpack[Options]
) -> BudgetModel:
    """minimize ½‖w‖² subject to m ≥ 1 - ξ, ξ ≥ 0 and Σ s ξ ≤ ``budget``. 0 is the hard margin.

    Solving raises `InfeasibleError`, with a proof, for a budget that no classifier can keep to,
    and `InputError` for one so large that w = 0. The solution's ``C`` is the equivalent penalty.

    >>> solution = budget_svm([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=1 / 2).solve()
    >>> solution.w.round(9), round(solution.C, 9)
    (array([0.75]), 0.375)
    """
    return BudgetModel(X, y, budget, kernel, **options)


class BudgetModel(Model):
    """What `budget_svm` returns: a `Model` that is solved by a search over the soft margin's C.

    ``max_iter`` and ``time_limit`` are for the whole search, and ``history`` has a step for each C.

    >>> BudgetModel([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=1).verify().status
    'verified'
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        budget: float,
        kernel: KernelLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._budget = validate.number(budget, "budget", closed="[")
        super().__init__(X, y, Hinge(), L2(0.5), kernel=kernel, **options)

    @property
    def budget(self) -> float:
        return self._budget

    @property
    def C(self) -> float:
        """NaN, since C is not declared but found. The solution has it."""
        return math.nan

    def solve(
        self,
        solver: str = "auto",
        *,
        form: str = "auto",
        tol: float = 1e-6,
        device: Any = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        memory: float | str | None = None,
        seed: int | None = 0,
        progress: bool | Callable[[Step], Any] | None = None,
        strict: bool = True,
    ) -> BudgetSolution:
        """As `Model.solve`. The gap is relative to ½‖w‖², and the solution keeps to the budget."""
        solver = validate.choice(solver, "solver", ("auto", *SOLVERS))
        form, strict = (
            validate.choice(form, "form", ("auto", *FORMS)),
            validate.flag(strict, "strict"),
        )
        limits = solving.make_budget(tol, max_iter, time_limit, memory, seed)
        search = self._search(solver, form, device, limits, progress)
        solution = solution_of(search)
        if solution.certificate.certified:
            return solution
        if strict:
            suffix = " The best point is this error's `solution`; strict=False returns it instead."
            raise NotCertifiedError(_shortfall(search) + suffix, solution=solution)
        warnings.warn(_shortfall(search), NotCertifiedWarning, stacklevel=2)
        return solution

    def certify(
        self,
        w: Any = None,
        b: Any = None,
        *,
        alpha: Any = None,
        dual_coef: Any = None,
        tol: float = 1e-6,
    ) -> Certificate:
        """As `Model.certify`. A point that plainly overspends has an infinite upper bound."""
        limits, spec = solving.make_budget(tol), solving.placed(self._declaration, "auto", None)
        point = judging._point(self._declaration, spec, w, b, alpha, dual_coef)
        finer = replace(limits, tol=max(limits.tol / 100, 1e-10))
        return judge(self._search("auto", "auto", None, finer, False), point, limits.tol)

    def verify(
        self,
        *,
        tol: float = 1e-6,
        device: Any = None,
        time_limit: float | None = None,
        solvers: Sequence[str] | None = None,
        progress: bool | None = None,
    ) -> Report:
        """As `Model.verify`, with a whole search of its own for each route."""
        whole, scores = solving.make_budget(tol, time_limit=time_limit), []
        results: list[RouteResult] = []
        host = solving.placed(self._declaration, "clarabel", None)
        wanted = [
            (s, f) for s in _chosen(solvers) for f in (FORMS if s in CVXPY_SOLVERS else ["auto"])
        ]
        for position, (solver, form) in enumerate(wanted):
            declared, start = solver in CVXPY_SOLVERS, time.perf_counter()
            seconds = whole.seconds_left / min(len(wanted) - position, 2)
            if time_limit is None and any(r.certified and r.form in FORMS for r in results):
                seconds = max(10.0, 3 * max(r.seconds for r in results if r.certified))
            limits = solving.make_budget(tol, time_limit=max(seconds, 0.0))
            skipped = obstacle(host, solver, limits)
            if skipped or (whole.expired and results):
                results.append(RouteResult(solver, form, *(skipped or ("out of time", ""))))
                continue
            search = self._search(
                solver, form, None if solver in HOST_SOLVERS else device, limits, progress
            )
            found, seconds = solution_of(search), time.perf_counter() - start
            notes = [
                f"C = {found.C:.6g}",
                _NOTES.get((declared and reduction(host, solver)) or "", ""),
            ]
            notes += ["stopped at its time limit"] * (search.stop == "time_limit")
            status = "certified" if found.certificate.certified else "fell short"
            note = "; ".join(filter(None, notes))
            results.append(RouteResult(solver, found.form, status, note, seconds, found))
            if found.certificate.certified:
                z = search.spec.scores(search.fit.w, found.b)
                scores.append(host.rows.receive(z, search.spec.rows))
        return Report(repr(self), tuple(results), *_differences(host, scores))

    def path(self, **options: Any) -> NoReturn:
        """A budget has no C or lam to vary, so this raises `InputError`."""
        raise InputError(
            "A budget model has no C or lam to vary. Use soft_margin_svm(X, y).path(C=...), which "
            "passes through the same classifiers, or solve one budget_svm for each budget.",
            argument="C",
        )

    def _search(self, solver: str, form: str, device: Any, limits: Budget, progress: Any) -> Search:
        spec, shown = (
            solving.placed(self._declaration, solver, device),
            Progress(progress, limits.tol),
        )
        try:
            return Search(self._declaration, spec, self.budget, solver, form, limits, shown).run()
        except BudgetTooSmallError as error:
            error.alpha = self._declaration.expand(error.alpha)
            if isinstance(error, ZeroBudgetError) and error.weights is not None:
                error.weights = self._declaration.expand(error.weights)
            raise

    def _readable(self) -> Spec:
        return replace(super()._readable(), loss=BudgetedHinge(self.budget))

    def __repr__(self) -> str:
        parts = [f"{self.n_samples:,} x {self.n_features:,}", f"budget={self.budget:g}"]
        parts += [f"kernel={self.kernel!r}"] * (self.kernel is not None)
        parts += ["intercept=False"] * (not self.intercept)
        parts += [f"constraints={list(self.constraints)!r}"] * bool(self.constraints)
        return f"BudgetModel({', '.join(parts)})"


def _shortfall(search: Search) -> str:
    known = search.certificate
    reached = f"The gap is {known.gap:.1e}, short of tol={known.tol:g}"
    remedy = "Standardize X, raise tol, or choose a budget further from the ends of its range."
    if not math.isfinite(known.upper):
        reached = f"No classifier was found that spends less than {search.fit.spent:.9g}"
        remedy = "The budget may be too small, though that is not proved. Raise it, or rescale X."
    if search.stop != "stalled":
        return f"{reached}, at the {search.stop}. Raise {search.stop}."
    return f"{reached}, and the search over C can do no better. {remedy}"
