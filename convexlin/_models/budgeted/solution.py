"""The answer to a budget, which is also the answer to the soft margin at the C that was found."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from convexlin._base.messages import STANDARDIZE
from convexlin._certificate.referee import Verdict
from convexlin._certificate.upper import FEASIBILITY
from convexlin._models.budgeted.search import BudgetSearch
from convexlin._models.results.kkt import Condition, Optimality
from convexlin._models.results.prices import constraint_report
from convexlin._models.results.training import Training
from convexlin._models.soft_margin.fits import soft_margin
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt


@dataclass(frozen=True, eq=False, repr=False)
class BudgetSolution(Solution):
    """A `Solution` that also tells what it ``spent`` of its ``budget``, and the equivalent ``C``.

    ``C`` is the budget's multiplier: the soft margin with that C has the same w. Where a whole
    interval of C does, it is some point of the interval. All three are also in ``metadata``, so
    that a saved solution keeps them.

    >>> from convexlin._models.budgeted.model import budget_svm
    >>> solution = budget_svm([[0], [1], [3], [4]], [-1, -1, 1, 1], budget=2.5).solve()
    >>> round(1 / solution.C, 6), round(solution.spent, 6)
    (24.0, 2.5)
    """

    C: float = field(kw_only=True)
    budget: float = field(kw_only=True)
    spent: float = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Solution: {self._summary()}, equivalent to C = {self.C:.6g}>"


@dataclass(frozen=True, eq=False)
class _Training(Training):
    budget_conditions: tuple[Condition, ...]

    def kkt(self) -> Optimality:
        soft = super().kkt()
        return replace(soft, conditions=soft.conditions + self.budget_conditions)


def attempt_of(search: BudgetSearch) -> Attempt[BudgetSolution]:
    declaration = search.declaration
    fit, dual, certificate, budget = search.fit, search.dual, search.certificate, search.budget
    point, left = replace(dual.verdict.point, w=fit.w, b=fit.b), budget - fit.spent
    conditions = (
        Condition("budget", max(-left, 0.0) / (budget or 1.0), FEASIBILITY),
        Condition("budget slackness", dual.C * abs(left) / (fit.objective or 1), certificate.tol),
    )
    verdict = Verdict(point, fit.objective, certificate)
    training = _Training(declaration, soft_margin(search.spec, dual.C), verdict, conditions)
    kept: Training = training
    if search.spec is not declaration.spec:
        with declaration.rows.place.current():
            home = soft_margin(declaration.spec, dual.C)
        kept = training.on(home)
    figures = {"C": dual.C, "budget": budget, "spent": fit.spent}
    solution = BudgetSolution(
        fit.objective,
        certificate,
        dual.route.solver,
        dual.route.form,
        tuple(search.monitor.history),
        constraint_report(declaration.system, point.w, point.mu),
        training.predictor(),
        kept,
        dict(figures),
        **figures,
    )
    return Attempt(solution, search.stop, lambda: _advice(solution), f"C = {dual.C:.6g}", training)


def _advice(solution: BudgetSolution) -> str:
    if math.isfinite(solution.certificate.upper):
        return STANDARDIZE + ", raise tol, or choose a budget further from the ends of its range."
    return (
        f"The least that a classifier spent is {solution.spent:.9g}, so the budget may be too "
        "small, though that is not proved. Raise it, or rescale X."
    )
