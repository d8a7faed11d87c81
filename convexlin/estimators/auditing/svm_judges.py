"""The judges of the SVM family."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.errors import InputError
from convexlin._models.multinomial.model import require_weighted_classes
from convexlin.estimators import FitCertificate, conventions, one_vs_one, svm_conventions
from convexlin.estimators.auditing import judges
from convexlin.estimators.auditing.judges import AuditData
from convexlin.estimators.base import ConvexEstimator
from convexlin.estimators.fitting import crammer_singer
from convexlin.estimators.inputs import dense
from convexlin.estimators.recipe import Recipe


def svc(estimator: Any, data: AuditData) -> FitCertificate:
    codes, recipe = judges.codes_of(estimator, data), _recipe(svm_conventions.svc, estimator, data)
    data = data._replace(weights=data.weights * estimator.class_weight_[codes])
    return _pairwise(estimator, data, codes, recipe, conventions.weighting(estimator))


def nu_svc(estimator: Any, data: AuditData) -> FitCertificate:
    """LIBSVM does not use the class weights here."""
    recipe = _recipe(svm_conventions.nu_svc, estimator, data)
    return _pairwise(estimator, data, judges.codes_of(estimator, data), recipe, "")


def svr(estimator: Any, data: AuditData) -> FitCertificate:
    return _one_problem(estimator, data, _recipe(svm_conventions.svr, estimator, data))


def one_class_svm(estimator: Any, data: AuditData) -> FitCertificate:
    return _one_problem(estimator, data, _recipe(svm_conventions.one_class_svm, estimator, data))


def linear_svc(estimator: Any, data: AuditData) -> FitCertificate:
    recipe = svm_conventions.linear_svc(estimator)
    if estimator.multi_class == "ovr":
        return judges.linear_classifier(estimator, data, recipe, False)
    classes, codes = estimator.classes_, judges.codes_of(estimator, data)
    stated = estimator.class_weight
    factors = conventions.class_weights(stated, classes, classes[codes], data.weights)
    weights, point = data.weights * factors[codes], (dense(estimator.coef_), estimator.intercept_)
    found = crammer_singer.certify(recipe, data.X, codes, weights, point, data.tol)
    words = crammer_singer.describe(recipe) + conventions.weighting(estimator)
    return FitCertificate.of(words, {"all classes": found})


def linear_svr(estimator: Any, data: AuditData) -> FitCertificate:
    recipe = svm_conventions.linear_svr(estimator)
    return judges.regression([recipe], np.atleast_2d(estimator.coef_), estimator.intercept_, data)


def _recipe(convention: Callable[[Any, float], Recipe], estimator: Any, data: AuditData) -> Recipe:
    """For gamma="scale", scikit-learn takes the variance without the weights, and we with them."""
    spread = data.weights if isinstance(estimator, ConvexEstimator) else np.ones(data.X.shape[0])
    return convention(estimator, svm_conventions.svc_gamma(estimator.gamma, data.X, spread))


def _pairwise(
    estimator: Any, data: AuditData, codes: np.ndarray, recipe: Recipe, note: str
) -> FitCertificate:
    require_weighted_classes(estimator.classes_, codes, data.weights)
    split = one_vs_one.split(estimator.classes_, codes)
    if recipe.nonlinear:
        support = _support(estimator, data, codes)
        beta = one_vs_one.unpack(dense(estimator.dual_coef_), estimator.n_support_)
        beta = sp.csr_array(
            (beta.data, support[beta.indices], beta.indptr), (len(split), len(codes))
        )
        points = [pair.of(beta[[number]].toarray()[0]) for number, pair in enumerate(split)]
    else:
        points = list(dense(estimator.coef_))
    parts = {
        pair.name: data._replace(y=pair.signs).judge(recipe, point, b, pair.rows)
        for pair, point, b in zip(split, points, estimator.intercept_, strict=True)
    }
    scheme = "one against one: " if len(split) > 1 else ""
    return FitCertificate.of(scheme + recipe.describe() + note, parts)


def _one_problem(estimator: Any, data: AuditData, recipe: Recipe) -> FitCertificate:
    if recipe.nonlinear:
        point = np.zeros(data.X.shape[0])
        point[_support(estimator, data, None)] = dense(estimator.dual_coef_)[0]
    else:
        point = dense(estimator.coef_)[0]
    found = data.judge(recipe, point, estimator.intercept_[0])
    return FitCertificate.of(recipe.describe(), {"all rows": found})


def _support(estimator: Any, data: AuditData, codes: np.ndarray | None) -> np.ndarray:
    """The support vectors' rows. LIBSVM numbers them after dropping the rows that weigh nothing."""
    index, vectors = estimator.support_, estimator.support_vectors_
    if codes is None:
        codes, owners = np.zeros(data.X.shape[0]), np.zeros(len(index))
    else:
        owners = np.repeat(np.arange(len(estimator.classes_)), estimator.n_support_)
    for rows in (np.arange(len(codes)), np.flatnonzero(data.weights)):
        if index.max(initial=-1) >= len(rows) or not np.array_equal(codes[rows[index]], owners):
            continue
        if data.weights[rows[index]].all() and (
            not vectors.shape[0] or judges.same_rows(vectors, data.X[rows[index]])
        ):
            return rows[index]
    raise InputError(
        f"The estimator's support vectors are not these rows of X and y. {judges.SAME_DATA}",
        argument="X",
    )
