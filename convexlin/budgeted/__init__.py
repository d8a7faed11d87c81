"""The error-budget SVM, solved as a search over the soft margin's C."""

from convexlin.budgeted.model import BudgetModel, budget_svm
from convexlin.budgeted.solution import BudgetSolution
from convexlin.budgeted.witness import BudgetTooSmallError

__all__ = ["BudgetModel", "BudgetSolution", "BudgetTooSmallError", "budget_svm"]
