"""The classic forms, each one short function of plain CVXPY beside its formula.

A form takes arrays and returns an unsolved `cvxpy.Problem`, whose ``var_dict`` holds ``w``, ``b``,
``xi``, ``alpha`` or ``M``. Class labels are −1 and +1. Nothing here shares code with the models,
so each is a check on the other.
"""

from convexlin.textbook.budgets import C_from_budget, budget_from_C, budget_range
from convexlin.textbook.comparison import Comparison, FormResult, compare_forms
from convexlin.textbook.conversions import Conventions, convert, gamma_from_sigma, sigma_from_gamma
from convexlin.textbook.hard_margin_forms import hard_margin, hard_margin_unhalved, max_margin
from convexlin.textbook.logistic import (
    cross_entropy,
    logistic_dual,
    logistic_loss,
    logistic_regression,
)
from convexlin.textbook.regression import lasso, least_squares, mean_squared_error, ridge
from convexlin.textbook.soft_margin_forms import (
    error_budget,
    hinge_ridge,
    max_margin_budget,
    mean_hinge_ridge,
    soft_margin,
    soft_margin_unhalved,
)
from convexlin.textbook.svm_duals import (
    error_budget_dual,
    hard_margin_dual,
    kernel_dual,
    soft_margin_dual,
    soft_margin_unhalved_dual,
)

__all__ = [
    "C_from_budget",
    "Comparison",
    "Conventions",
    "FormResult",
    "budget_from_C",
    "budget_range",
    "compare_forms",
    "convert",
    "cross_entropy",
    "error_budget",
    "error_budget_dual",
    "gamma_from_sigma",
    "hard_margin",
    "hard_margin_dual",
    "hard_margin_unhalved",
    "hinge_ridge",
    "kernel_dual",
    "lasso",
    "least_squares",
    "logistic_dual",
    "logistic_loss",
    "logistic_regression",
    "max_margin",
    "max_margin_budget",
    "mean_hinge_ridge",
    "mean_squared_error",
    "ridge",
    "sigma_from_gamma",
    "soft_margin",
    "soft_margin_dual",
    "soft_margin_unhalved",
    "soft_margin_unhalved_dual",
]
