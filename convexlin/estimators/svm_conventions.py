"""What the parameters of the SVM family mean. Each function reads scikit-learn's class, or ours."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin.estimators.conventions import (
    constraints_of,
    intercept_scaling_of,
    named_kernel,
    row_weights,
)
from convexlin.estimators.inputs import outside
from convexlin.estimators.recipe import NuRecipe, Recipe
from convexlin.kernels import Kernel
from convexlin.kernels.base import as_kernel
from convexlin.losses import (
    EpsilonInsensitive,
    HardMargin,
    Hinge,
    Loss,
    SquaredEpsilonInsensitive,
    SquaredHinge,
)
from convexlin.penalties import L1, L2, Penalty

_ROWS_AT_ONCE = 1024
_SVC_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
_TUBES = {
    "epsilon_insensitive": EpsilonInsensitive,
    "squared_epsilon_insensitive": SquaredEpsilonInsensitive,
}
_LIBLINEAR = {
    ("l2", "hinge"): (True,),
    ("l2", "squared_hinge"): (True, False),
    ("l1", "squared_hinge"): (False,),
    ("l2", "epsilon_insensitive"): (True,),
    ("l2", "squared_epsilon_insensitive"): (True, False),
}
"""The problems that LIBLINEAR has, with the values of ``dual`` that it takes for each."""


def libsvm_weights(sample_weight: Any, n: int) -> np.ndarray:
    """LIBSVM leaves out a row of negative weight. So do we, with a warning."""
    if sample_weight is None or np.isscalar(sample_weight):
        return row_weights(sample_weight, n)
    weights = validate.vector(sample_weight, "sample_weight", n)
    if negative := np.count_nonzero(weights < 0):
        if weights.max() <= 0:
            raise InputError(
                "Invalid input - all samples have zero or negative weights. Give some row a "
                "positive sample_weight.",
                argument="sample_weight",
            )
        message = f"sample_weight is negative in {negative} of {n} rows, which are left out."
        warnings.warn(message, UserWarning, stacklevel=outside())
    return validate.weights(np.maximum(weights, 0.0), n)


@np.errstate(over="ignore", invalid="ignore")  # the model refuses such data, and names the entry
def svc_gamma(gamma: Any, X: Any, weights: np.ndarray) -> float:
    """The number that ``gamma`` stands for. "scale" is 1 / (d · the variance of all entries)."""
    d = X.shape[1]
    if not isinstance(gamma, str):
        return validate.number(gamma, "gamma", closed="[")
    if validate.choice(gamma, "gamma", ("scale", "auto")) == "auto":
        return 1 / d
    share = weights / (weights.sum() * d)
    mean = float((X.T @ share).sum())
    if sp.issparse(X):
        variance = float((X.multiply(X).T @ share).sum()) - mean * mean
    else:
        runs = (slice(i, i + _ROWS_AT_ONCE) for i in range(0, len(X), _ROWS_AT_ONCE))
        variance = sum(float(share[run] @ np.vecdot(Z := X[run] - mean, Z)) for run in runs)
    return 1 / (d * variance) if math.inf > variance > 1e-28 * mean * mean else 1.0


def svm_kernel(estimator: Any, gamma: float) -> Kernel:
    kernel = "precomputed" if hasattr(estimator, "objects_") else estimator.kernel
    if not callable(kernel):
        name = validate.choice(kernel, "kernel", _SVC_KERNELS)
        kernel = named_kernel(name, gamma, estimator.degree, estimator.coef0)
    return as_kernel(kernel)


def svc(estimator: Any, gamma: float) -> Recipe:
    kernel = svm_kernel(estimator, gamma)
    C = validate.number(estimator.C, "C", closed="]")
    loss, C = (Hinge(), C) if math.inf > C else (HardMargin(), 1.0)
    return Recipe(loss, L2(0.5), C, kernel, True, constraints_of(estimator), assume_psd=True)


def nu_svc(estimator: Any, gamma: float) -> NuRecipe:
    return _nu_recipe(estimator, gamma, one_class=False)


def one_class_svm(estimator: Any, gamma: float) -> NuRecipe:
    return _nu_recipe(estimator, gamma, one_class=True)


def svr(estimator: Any, gamma: float) -> Recipe:
    loss, C = EpsilonInsensitive(estimator.epsilon), validate.number(estimator.C, "C")
    kernel, constraints = svm_kernel(estimator, gamma), constraints_of(estimator)
    return Recipe(loss, L2(0.5), C, kernel, True, constraints, assume_psd=True)


def linear_svc(estimator: Any) -> Recipe:
    loss = validate.choice(estimator.loss, "loss", ("hinge", "squared_hinge"))
    penalty = validate.choice(estimator.penalty, "penalty", ("l1", "l2"))
    scheme = validate.choice(estimator.multi_class, "multi_class", ("ovr", "crammer_singer"))
    if scheme == "crammer_singer":  # which has its own loss and penalty
        return _liblinear(estimator, Hinge(), L2(0.5))
    _require_known(estimator, penalty, "ConvexClassifier")
    parts = Hinge() if loss == "hinge" else SquaredHinge(), L1(1.0) if penalty == "l1" else L2(0.5)
    return _liblinear(estimator, *parts)


def linear_svr(estimator: Any) -> Recipe:
    loss = _TUBES[validate.choice(estimator.loss, "loss", tuple(_TUBES))](estimator.epsilon)
    _require_known(estimator, "l2", "ConvexRegressor")
    return _liblinear(estimator, loss, L2(0.5))


def _nu_recipe(estimator: Any, gamma: float, one_class: bool) -> NuRecipe:
    nu = validate.number(estimator.nu, "nu", high=1.0, closed="]")
    kernel = svm_kernel(estimator, gamma)
    return NuRecipe(Hinge(), L2(0.5), 1.0, kernel, assume_psd=True, nu=nu, one_class=one_class)


def _liblinear(estimator: Any, loss: Loss, penalty: Penalty) -> Recipe:
    C, scaling = validate.number(estimator.C, "C"), intercept_scaling_of(estimator)
    return Recipe(loss, penalty, C, None, scaling is not None, constraints_of(estimator), scaling)


def _require_known(estimator: Any, penalty: str, general: str) -> None:
    loss, dual = estimator.loss, estimator.dual
    wanted = (True, False) if dual == "auto" else (validate.flag(dual, "dual"),)
    if not set(wanted) & set(known := _LIBLINEAR.get((penalty, loss), ())):
        raise InputError(
            f"Unsupported set of arguments: LIBLINEAR has no solver for penalty={penalty!r} and "
            f"loss={loss!r} with dual={dual!r}. "
            + ('Pass dual="auto".' if known else f"{general} takes any loss with any penalty."),
            argument="dual" if known else "penalty",
        )
