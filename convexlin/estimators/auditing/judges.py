"""For each estimator: the problems that it solved, and its answer to each as a point to judge."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin._certificate.certificate import Certificate
from convexlin.estimators import FitCertificate, conventions
from convexlin.estimators.fitting import multitask
from convexlin.estimators.inputs import dense
from convexlin.estimators.linear_svm import against_the_rest
from convexlin.estimators.recipe import Recipe
from convexlin.estimators.regressor import describe_targets, name_targets
from convexlin.estimators.ridge_classifier import name_classes

SAME_DATA = "Pass the X, y and sample_weight that the estimator was fitted on, in the same order."


class AuditData(NamedTuple):
    X: Any
    y: np.ndarray
    weights: np.ndarray
    names: Sequence[Hashable] | None
    tol: float

    def judge(self, recipe: Recipe, point: np.ndarray, b: float, rows: Any = None) -> Certificate:
        """``point`` is w, or with a nonlinear kernel the coefficients of the rows."""
        model = recipe.model(self.X, self.y, self.weights, self.names, rows)
        point, b = recipe.point(point, b)
        if recipe.nonlinear:
            return model.certify(dual_coef=point, b=b, tol=self.tol)
        return model.certify(point, b, tol=self.tol)


def logistic_regression(estimator: Any, data: AuditData) -> FitCertificate:
    multinomial = len(estimator.classes_) > 2 and estimator.solver != "liblinear"
    _require_scheme(estimator, ("auto", "deprecated", "multinomial" if multinomial else "ovr"))
    recipe = conventions.logistic_regression(estimator)
    return linear_classifier(estimator, data, recipe, multinomial)


def linear_regression(estimator: Any, data: AuditData) -> FitCertificate:
    coef = np.atleast_2d(estimator.coef_)
    recipes = [conventions.linear_regression(estimator)] * len(coef)
    return regression(recipes, coef, estimator.intercept_, data)


def ridge(estimator: Any, data: AuditData) -> FitCertificate:
    coef = np.atleast_2d(estimator.coef_)
    return regression(conventions.ridge(estimator, len(coef)), coef, estimator.intercept_, data)


def elastic_net(estimator: Any, data: AuditData) -> FitCertificate:
    coef = np.atleast_2d(estimator.coef_)
    recipes = [conventions.elastic_net(estimator, data.weights)] * len(coef)
    return regression(recipes, coef, estimator.intercept_, data)


def ridge_classifier(estimator: Any, data: AuditData) -> FitCertificate:
    y = data.y.ravel() if data.y.shape[1:] == (1,) else data.y
    binarizer, Y, weights = conventions.signed_targets(y, estimator.class_weight, data.weights)
    _require_classes(binarizer.classes_, estimator)
    found = ridge(estimator, data._replace(y=Y, weights=weights))
    parts = name_classes(estimator.classes_, list(found.parts.values()))
    return FitCertificate.of(found.problem + conventions.weighting(estimator), parts)


def multitask_elastic_net(estimator: Any, data: AuditData) -> FitCertificate:
    recipe, coef = conventions.elastic_net(estimator, data.weights), estimator.coef_
    point = coef, np.broadcast_to(estimator.intercept_, len(coef))
    found = multitask.certify(
        recipe, data.X, _targets(data, len(coef)), data.weights, point, data.tol
    )
    return FitCertificate.of(multitask.describe(recipe), {"all targets": found})


def quantile(estimator: Any, data: AuditData) -> FitCertificate:
    recipe = conventions.quantile(estimator, data.weights)
    return regression([recipe], np.atleast_2d(estimator.coef_), estimator.intercept_, data)


def poisson(estimator: Any, data: AuditData) -> FitCertificate:
    recipe = conventions.poisson(estimator, data.weights)
    return regression([recipe], np.atleast_2d(estimator.coef_), estimator.intercept_, data)


def kernel_ridge(estimator: Any, data: AuditData) -> FitCertificate:
    beta = np.atleast_2d(np.asarray(estimator.dual_coef_, dtype=np.float64).T)
    recipes = conventions.kernel_ridge(estimator, data.X.shape[1], len(beta))
    if not recipes[0].nonlinear:
        w = estimator.coef_ if hasattr(estimator, "coef_") else beta @ estimator.X_fit_
        return regression(recipes, np.atleast_2d(w), 0.0, data)
    if estimator.kernel != "precomputed" and not same_rows(estimator.X_fit_, data.X):
        raise InputError(f"X differs from the estimator's X_fit_. {SAME_DATA}", argument="X")
    return regression(recipes, beta, 0.0, data)


def _targets(data: AuditData, count: int) -> np.ndarray:
    targets = dense(data.y).reshape(data.X.shape[0], -1).T
    if len(targets) != count:
        raise InputError(
            f"y has {len(targets)} target(s), but the estimator has {count}. {SAME_DATA}",
            argument="y",
        )
    return targets


def regression(
    recipes: Sequence[Recipe], points: np.ndarray, intercept: Any, data: AuditData
) -> FitCertificate:
    targets = _targets(data, len(points))
    each = zip(recipes, targets, points, np.broadcast_to(intercept, len(points)), strict=True)
    parts = [data._replace(y=y).judge(recipe, point, b) for recipe, y, point, b in each]
    return FitCertificate.of(describe_targets(recipes), name_targets(parts))


def linear_classifier(
    estimator: Any, data: AuditData, recipe: Recipe, multinomial: bool
) -> FitCertificate:
    classes, codes, coef = estimator.classes_, codes_of(estimator, data), dense(estimator.coef_)
    factors = conventions.class_weights(
        estimator.class_weight, classes, classes[codes], data.weights
    )
    weights = data.weights * factors[codes]
    intercepts = np.broadcast_to(estimator.intercept_, len(coef))
    problem = recipe.describe(multinomial) + conventions.weighting(estimator)
    if multinomial:
        model = recipe.multinomial(data.X, codes, weights)
        found = model.certify(coef.T, intercepts, tol=data.tol)
        return FitCertificate.of(problem, {"all classes": found})
    tasks = against_the_rest(classes, codes, data.weights, weights)
    parts = {
        name: data._replace(y=task.y, weights=task.weights).judge(recipe, w, b)
        for (name, task), w, b in zip(tasks.items(), coef, intercepts, strict=True)
    }
    return FitCertificate.of(("one against the rest: " if len(parts) > 1 else "") + problem, parts)


def codes_of(estimator: Any, data: AuditData) -> np.ndarray:
    found, codes = np.unique(validate.flat(data.y, "y", data.X.shape[0]), return_inverse=True)
    _require_classes(found, estimator)
    return codes


def _require_classes(found: np.ndarray, estimator: Any) -> None:
    if found.tolist() != estimator.classes_.tolist():
        raise InputError(
            f"y has the classes {found[:10].tolist()}, but the estimator was fitted on "
            f"{estimator.classes_[:10].tolist()}. {SAME_DATA}",
            argument="y",
        )


def same_rows(A: Any, B: Any) -> bool:
    """Equal to the rounding of a transformer, whose fit_transform and transform may differ."""
    return A.shape == B.shape and bool(abs(A - B).max() <= 1e-12 * abs(B).max())


def _require_scheme(estimator: Any, known: Sequence[str]) -> None:
    if (scheme := getattr(estimator, "multi_class", known[0])) not in known:
        raise InputError(
            f"multi_class={scheme!r} is a problem that certify does not judge. "
            "Fit the estimator with multi_class left at its default.",
            argument="estimator",
        )
