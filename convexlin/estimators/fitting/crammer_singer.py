"""The multiclass SVM of Crammer and Singer (2001), declared in CVXPY. With a score for each class:

minimize  ½‖W‖² + C Σ sᵢ maxₖ (fₖ(xᵢ) + [k ≠ yᵢ] - f_yᵢ(xᵢ))
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin._certificate.certificate import Certificate
from convexlin._models.handwritten.model import HandWritten
from convexlin._problem.batch import Start
from convexlin.estimators.fitting import models
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Recipe


def problem(recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray) -> cp.Problem:
    """Its only variable is W, with a column for each class and a last row for the constant."""
    if recipe.constraints:
        raise InputError(
            'multi_class="crammer_singer" takes no constraints. Use multi_class="ovr".',
            argument="constraints",
        )
    own = np.eye(codes.max() + 1)[codes[weights > 0]]
    X, c = recipe.design(X[weights > 0]), recipe.C * weights[weights > 0]
    W = cp.Variable((X.shape[1], own.shape[1]), name="W")
    Z = cp.Constant(X, name="X") @ W
    losses = cp.max(Z + (1 - own), axis=1) - cp.sum(cp.multiply(own, Z), axis=1)
    return cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + c @ losses))


def solve(recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray, options: Options) -> Part:
    """With a row of w for each class. Two classes have only the difference of their scores."""
    stated = problem(recipe, X, codes, weights)
    solution, shortfall = models.solve_in_place(stated, options)
    W = np.asarray(stated.var_dict["W"].value)
    W = W.T if W.shape[1] > 2 else W.T[1:] - W.T[:1]
    w, b = recipe.coefficients(W, np.zeros(len(W)))
    return Part.at(w.copy(), b, solution, shortfall)


def certify(
    recipe: Recipe, X: Any, codes: np.ndarray, weights: np.ndarray, point: Start, tol: float
) -> Certificate:
    """The bounds of coefficients from anywhere."""
    stated = problem(recipe, X, codes, weights)
    stated.var_dict["W"].value = _variable(recipe, *point)
    return HandWritten(stated).certify(tol)


def _variable(recipe: Recipe, coef: np.ndarray, intercept: Any) -> np.ndarray:
    """The W of a fit. At the optimum, the scores of two classes are opposite."""
    W = (
        np.column_stack([coef, intercept / recipe.intercept_scaling])
        if recipe.intercept_scaling
        else coef
    )
    return W.T if len(W) > 1 else np.vstack([-W, W]).T / 2


def describe(recipe: Recipe) -> str:
    loss = f"{recipe.C:g} Σ s maxₖ (fₖ(x) + [k ≠ y] - f_y(x))"
    intercept = "penalized intercepts" if recipe.intercept_scaling else "no intercept"
    return f"Crammer-Singer SVM, minimize {loss} + 0.5 ‖W‖², with {intercept}"
