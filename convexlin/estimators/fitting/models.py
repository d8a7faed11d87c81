"""A problem solved as a model, which takes any data, solver and device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.errors import InfeasibleError, NoMinimizerError
from convexlin._certificate.certificate import Certificate
from convexlin._models.base import best_effort
from convexlin._models.handwritten.model import HandWritten
from convexlin.estimators.fitting.options import Options
from convexlin.estimators.fitting.part import Part
from convexlin.estimators.recipe import Placed, Recipe
from convexlin.penalties import L2

_TINY = 1e-8
"""Of C times a typical squared entry of X: an L2 penalty that only keeps the fit finite."""


def fit(
    recipe: Recipe,
    declare: Callable[[Recipe], Any],
    X: Any,
    weights: np.ndarray,
    options: Options,
    signs: np.ndarray | float = 1.0,
) -> Part:
    """Solve ``declare(recipe)``. Where no fit is the best, scikit-learn returns one; so do we."""
    try:
        return Part.of(recipe, *solve(declare(recipe), options), signs)
    except NoMinimizerError:
        solution, _ = solve(declare(_with_tiny_penalty(recipe, X, weights)), options)
    cause = "The classes are" if recipe.loss.classifies else "Some counts of zero are"
    shortfall = (
        f"{cause} separated, so the unpenalized loss has no minimizer. A tiny L2 "
        "penalty has kept the coefficients finite. Add a penalty, such as the default one."
    )
    bounds = Certificate(0.0, solution.certificate.upper, solution.certificate.tol)
    return Part.of(recipe, solution, shortfall, signs)._replace(certificate=bounds)


def solve(model: Any, options: Options) -> tuple[Any, str | None]:
    """The solution, and its shortfall if it is not certified."""
    try:
        return best_effort(model, **options._asdict())
    except InfeasibleError as error:
        error.conflict = tuple(c.stated if isinstance(c, Placed) else c for c in error.conflict)
        raise


def solve_in_place(problem: cp.Problem, options: Options) -> tuple[Any, str | None]:
    """The same for a CVXPY problem, whose variables get the values."""
    model = HandWritten(problem)
    found = solve(model, options)
    model.write_back()
    return found


def _with_tiny_penalty(recipe: Recipe, X: Any, weights: np.ndarray) -> Recipe:
    squares = validate.matrix(X).column_squares(weights) / X.shape[0]
    size = float(np.median(squares[squares > 0])) if squares.any() else 1.0
    tiny = L2(_TINY * recipe.C * size)
    return replace(recipe, penalty=tiny if recipe.penalty is None else recipe.penalty + tiny)
