"""One of a fit's independent problems, before and after: a target, a pair of classes, or all."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from convexlin._base.messages import Option
from convexlin._certificate.certificate import Certificate, with_lower_of
from convexlin._models.results.prices import ConstraintReport
from convexlin.estimators.recipe import Recipe

NO_CONSTRAINTS = ConstraintReport()


class Task(NamedTuple):
    """One problem, on the ``rows`` of two ``classes`` or on all. The vectors cover all rows."""

    y: np.ndarray
    weights: np.ndarray
    rows: np.ndarray | None = None
    classes: tuple[int, int] | None = None


class Part(NamedTuple):
    """What an estimator keeps of a solved problem. Unlike a solution, it holds no training data.

    ``beta`` has one entry per row, in a kernel model. ``shortfall`` says why the part is not
    certified, if it is not.
    """

    w: Any
    b: Any
    beta: Any
    iterations: int
    solver: str
    certificate: Certificate
    shortfall: str | None = None
    constraints: ConstraintReport = NO_CONSTRAINTS
    final: bool = False
    """The shortfall is one that no other route would make up."""

    @property
    def is_open(self) -> bool:
        return bool(self.shortfall) and not self.final

    @staticmethod
    def at(w: Any, b: Any, solution: Any, shortfall: str | None) -> Part:
        """These coefficients, with the record of the solve that found them."""
        iterations = max(solution.history[-1].iteration, 1)
        return Part(w, b, None, iterations, solution.solver, solution.certificate, shortfall)

    @staticmethod
    def of(
        recipe: Recipe, solution: Any, shortfall: str | None = None, signs: np.ndarray | float = 1.0
    ) -> Part:
        """From the solution of the recipe's model. ``signs`` are a classifier's labels."""
        beta = None if recipe.kernel is None else solution.dual_coef
        if recipe.kernel is not None and beta is None:  # constraints add their own term to w
            beta = signs * solution.alpha / (2 * getattr(recipe.penalty, "ridge", 0.0) or 1.0)
        part = Part.at(*recipe.coefficients(solution.w, solution.b), solution, shortfall)
        return part._replace(beta=beta, constraints=solution.constraints)

    def or_better(self, shortcut: Part | None) -> Part:
        """If this is not certified, the point of a shortcut that was cut short, if lower."""
        if shortcut is None or not self.shortfall:
            return self
        bounds = shortcut.certificate
        if not self.certificate.lower <= bounds.upper < self.certificate.upper:
            return self
        if bounds.lower < self.certificate.lower:
            bounds = with_lower_of(bounds, self.certificate)
        if bounds.certified:
            return shortcut._replace(certificate=bounds, shortfall=None)
        return shortcut._replace(certificate=bounds) if shortcut.shortfall else self


def at_the_limit(certificate: Certificate) -> str:
    """The shortfall of a shortcut that ``max_iter`` stopped."""
    gap, tol = f"The gap is {certificate.gap:.1e}", Option("tol", certificate.tol, "{:g}")
    return f"{gap}, short of " + tol + ", at the max_iter. Raise " + Option("max_iter") + "."
