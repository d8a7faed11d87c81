"""Which budgets make sense, and the proof that one is too small: a larger `LeastHinge`."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._base.errors import InfeasibleError, InputError, NotSeparableError
from convexlin._base.messages import ErrorField, Message, Option
from convexlin._models.soft_margin.least_hinge import LeastHinge
from convexlin._problem.spec import Spec


class BudgetTooSmallError(InfeasibleError):
    """No classifier keeps to the budget, because every one spends at least ``least``.

    ``alpha`` is the proof, with one entry per row: 0 ≤ α ≤ s, yᵀα = 0, Σ αᵢ yᵢ xᵢ = 0 and
    Σ α = ``least``. Side constraints add their own multipliers to the last two sums. For a budget
    of 0, the error is also a `NotSeparableError`, with its ``point`` and ``weights``.

    >>> from convexlin._models.budgeted.model import budget_svm
    >>> try:
    ...     budget_svm([[0], [1], [3], [4]], [-1, 1, -1, 1], budget=2).solve()
    ... except BudgetTooSmallError as error:
    ...     round(error.least, 9), error.alpha.round(9)
    (3.0, array([0.5, 1. , 1. , 0.5]))
    """

    def __init__(self, message: str, *, least: float = 0.0, alpha: Any = None) -> None:
        super().__init__(message, conflict=("margin", "budget"))
        self.least = least
        self.alpha = alpha


class ZeroBudgetError(BudgetTooSmallError, NotSeparableError):
    """A budget of 0, which is the hard margin, on classes that overlap."""

    @staticmethod
    def of(error: NotSeparableError, s: np.ndarray) -> ZeroBudgetError:
        assert error.weights is not None
        alpha = error.weights / np.max(error.weights / s)
        message = "A budget of 0 is the hard margin. " + Message.of(error) + " Or raise the budget."
        both = ZeroBudgetError(message, least=float(alpha.sum()), alpha=alpha)
        both.point, both.weights, both.margin_bound = error.point, error.weights, error.margin_bound
        return both


def constant_cost(spec: Spec) -> float:
    """The least H with w = 0: twice the lighter class, or all the rows without an intercept."""
    total, negative, positive = spec.rows.sums(
        lambda block: [block.c, block.c * (1 - block.y), block.c * (1 + block.y)]
    )
    return min(negative, positive) if spec.intercept else total


def require_binding(spec: Spec, budget: float) -> None:
    zero_allowed = not (spec.polyhedron and spec.polyhedron.violation(np.zeros(spec.rows.d)).any())
    if zero_allowed and budget >= (cost := constant_cost(spec)):
        raise InputError(
            f"budget={budget:g} is so large that w = 0: a constant classifier spends only "
            f"{cost:g}, and it has no margin. Choose a budget below {cost:g}.",
            argument="budget",
        )


def require_enough(spec: Spec, budget: float, hinge: LeastHinge) -> None:
    if not hinge.lower > budget:
        return
    cost, tight = constant_cost(spec), hinge.upper <= hinge.lower * (1 + 1e-6)
    if spec.polyhedron:
        remedy = "Raise the budget, or loosen the constraints"
    elif hinge.lower >= cost * (1 - 1e-9):
        remedy = "A constant classifier spends no more, so no budget helps: try another kernel"
    else:
        remedy = f"Choose a budget {'between that and' if tight else 'nearer to'} {cost:g}"
    notes = Message(*(" This assumes that " + each + "." for each in hinge.assumptions))
    raise BudgetTooSmallError(
        Option("budget", budget, "{:.12g}") + " cannot be met: every classifier's total hinge loss "
        f"is at least {hinge.lower:.12g} (" + ErrorField("alpha") + " is the proof). "
        f"{remedy}." + notes,
        least=hinge.lower,
        alpha=hinge.alpha,
    )
