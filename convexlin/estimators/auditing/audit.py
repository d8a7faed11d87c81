"""`certify`: find the estimator inside its wrappers, check the data, and call its judge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn import kernel_ridge, linear_model, svm
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from convexlin import estimators
from convexlin._base.arrays import validate
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._base.errors import InputError
from convexlin._models.handwritten.model import HandWritten
from convexlin.estimators import FitCertificate, conventions, svm_conventions
from convexlin.estimators.auditing import judges, svm_judges

_JUDGES: dict[str, Callable[[Any, judges.AuditData], FitCertificate]] = {
    "SVC": svm_judges.svc,
    "NuSVC": svm_judges.nu_svc,
    "SVR": svm_judges.svr,
    "OneClassSVM": svm_judges.one_class_svm,
    "LinearSVC": svm_judges.linear_svc,
    "LinearSVR": svm_judges.linear_svr,
    "LogisticRegression": judges.logistic_regression,
    "LogisticRegressionCV": judges.logistic_regression,
    "LinearRegression": judges.linear_regression,
    "Ridge": judges.ridge,
    "RidgeCV": judges.ridge,
    "RidgeClassifier": judges.ridge_classifier,
    "Lasso": judges.elastic_net,
    "LassoCV": judges.elastic_net,
    "ElasticNet": judges.elastic_net,
    "ElasticNetCV": judges.elastic_net,
    "MultiTaskLasso": judges.multitask_elastic_net,
    "MultiTaskElasticNet": judges.multitask_elastic_net,
    "QuantileRegressor": judges.quantile,
    "PoissonRegressor": judges.poisson,
    "KernelRidge": judges.kernel_ridge,
}
_ONE_CLASS = svm.OneClassSVM, estimators.OneClassSVM
_TRANSFORMED = Assumption(
    "the pipeline's transformers give X the values that they gave it during the fit",
    Assumed.SAME_TRANSFORM,
)


def certify(
    estimator: Any, X: Any = None, y: Any = None, sample_weight: Any = None, *, tol: float = 1e-6
) -> Any:
    """Bound how far a CVXPY problem's values, or a fitted estimator, are from the optimum.

    ``certify(problem)`` gives a `Certificate` for the values now in the variables, whichever solver
    put them there, in the units of the problem's objective. It changes no value. If the point
    breaks a constraint, it is not certified, and the certificate's ``reason`` names it.

    Otherwise ``estimator`` is one that `convexlin.estimators` has a class for, scikit-learn's or
    ours: alone, at the end of a Pipeline, or refitted by a search. Pass the ``X``, ``y`` and
    ``sample_weight`` that it was fitted on; a OneClassSVM needs no ``y``.

    The result's ``problem`` states what the estimator's parameters make it minimize. ``upper``
    is the fit's objective there, ``lower`` a bound on the optimum, and ``gap`` their relative
    difference. Finding ``lower`` can take as long as a fit. The estimator is not changed.

    >>> X, y = [[0], [1], [3], [4]], [-1, -1, 1, 1]
    >>> certificate = certify(linear_model.Ridge(alpha=2).fit(X, y), X, y)
    >>> certificate.certified, certificate.problem
    (True, 'ridge regression, minimize Σ s (f(x) - y)² + 2 ‖w‖², with a free intercept')
    """
    given = [part is not None for part in (X, y)]
    if isinstance(estimator, cp.Problem):
        if any(given) or sample_weight is not None:
            raise InputError(
                "A CVXPY problem holds its own data: call certify(problem, tol=...).", argument="X"
            )
        return HandWritten(estimator).certify(tol)
    if X is not None and y is None and _has_no_targets(estimator):
        y = np.ones(X.shape[0] if hasattr(X, "shape") else len(X))
    if X is None or y is None:
        raise InputError(
            "certify needs the X and y that the estimator was fitted on.", argument="X"
        )
    if hasattr(estimator, "best_estimator_"):
        return certify(estimator.best_estimator_, X, y, sample_weight, tol=tol)
    if isinstance(estimator, Pipeline):
        _require_fitted(estimator)
        if len(estimator) == 1:
            return certify(estimator[0], X, y, sample_weight, tol=tol)
        found = certify(estimator[-1], estimator[:-1].transform(X), y, sample_weight, tol=tol)
        return replace(found, assumptions=tuple(dict.fromkeys([*found.assumptions, _TRANSFORMED])))
    judge = _judge(estimator)
    _require_fitted(estimator)
    if hasattr(estimator, "objects_"):
        X = estimator.kernel(X, X)
    names = validate.column_names(X)
    options = {"accept_sparse": "csr", "dtype": np.float64, "multi_output": True}
    try:
        X, y = validate_data(estimator, X, y, reset=False, **options)
    except ValueError as error:
        raise InputError(f"X and y do not suit this estimator. {error}", argument="X") from error
    is_libsvm = hasattr(estimator, "shape_fit_")
    read = svm_conventions.libsvm_weights if is_libsvm else conventions.row_weights
    weights = read(sample_weight, X.shape[0])
    return judge(estimator, judges.AuditData(X, y, weights, names, tol))


def _has_no_targets(estimator: Any) -> bool:
    last = getattr(estimator, "best_estimator_", estimator)
    return isinstance(last[-1] if isinstance(last, Pipeline) else last, _ONE_CLASS)


def _judge(estimator: Any) -> Callable[[Any, judges.AuditData], FitCertificate]:
    """That of the nearest known class. A subclass with a ``fit`` of its own may solve anything."""
    homes = (svm, linear_model, kernel_ridge, estimators)
    lineage: Any = type(estimator).__mro__
    for kind in lineage:
        known = any(getattr(home, kind.__name__, None) is kind for home in homes)
        if known and kind.__name__ in _JUDGES and type(estimator).fit is kind.fit:
            return _JUDGES[kind.__name__]
    if type(estimator) in (estimators.ConvexClassifier, estimators.ConvexRegressor):
        raise InputError(
            f"A {type(estimator).__name__} is certified when it is fitted. Read its certificate_.",
            argument="estimator",
        )
    raise InputError(
        f"certify does not know what problem a {type(estimator).__name__} solves. Pass a fitted "
        f"{', '.join(_JUDGES)}, or a Pipeline that ends in one; or state the problem as a "
        "convexlin.Model and use its certify method.",
        argument="estimator",
    )


def _require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise InputError(
            f"This {type(estimator).__name__} is not fitted, so there is nothing to certify. "
            "Call its fit method first.",
            argument="estimator",
        ) from error
