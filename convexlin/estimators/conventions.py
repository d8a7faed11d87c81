"""What scikit-learn's parameters mean. Each function reads its estimator of that name, or ours."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from convexlin import kernels
from convexlin._base.arrays import validate
from convexlin._base.errors import InputError
from convexlin.constraints import Constraint, NonNegative
from convexlin.constraints.base import Features
from convexlin.constraints.system import listed
from convexlin.estimators.recipe import Recipe
from convexlin.kernels.base import as_kernel
from convexlin.losses import Hinge, Logistic, Loss, Poisson, Quantile, Squared, SquaredHinge
from convexlin.penalties import L1, L2, ElasticNet, Penalty
from convexlin.penalties.resolving import resolved

_MARGIN_LOSSES: dict[str, Loss] = {
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "logistic": Logistic(),
}
_RESIDUAL_LOSSES: dict[str, Loss] = {"squared": Squared()}
_PENALTIES = {"l2": L2(0.5), "l1": L1(1.0)}


def row_weights(sample_weight: Any, n: int) -> np.ndarray:
    """One weight per row, from None, a number or a vector."""
    return validate.weights(
        np.full(n, sample_weight) if np.isscalar(sample_weight) else sample_weight, n
    )


def class_weights(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """One factor per class. "balanced" gives every class the same total of ``weights``."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, dict):
        return compute_class_weight(class_weight, classes=classes, y=y)
    validate.choice(class_weight, "class_weight", ("balanced",))
    totals = np.bincount(np.searchsorted(classes, y), weights, len(classes))
    return totals.mean() / np.where(totals > 0, totals, math.inf)


def convex(estimator: Any, classifies: bool, names: tuple[Hashable, ...] | None) -> Recipe:
    """`ConvexClassifier` or `ConvexRegressor`, once it has read X, whose columns have ``names``."""
    loss, penalty = estimator.loss, estimator.penalty
    if not isinstance(loss, Loss):
        known = _MARGIN_LOSSES if classifies else _RESIDUAL_LOSSES
        loss = known[validate.choice(loss, "loss", tuple(known))]
    if loss.classifies != classifies:
        other = "ConvexClassifier" if loss.classifies else "ConvexRegressor"
        raise InputError(
            f"loss={loss!r} does not suit {type(estimator).__name__}. Use {other}.", argument="loss"
        )
    if not (penalty is None or isinstance(penalty, Penalty)):
        penalty = _PENALTIES[validate.choice(penalty, "penalty", tuple(_PENALTIES))]
    if penalty is not None:
        penalty = resolved(penalty, Features(estimator.n_features_in_, names, np.zeros_like))
    return Recipe(
        loss,
        penalty,
        validate.number(estimator.C, "C"),
        None if estimator.kernel is None else as_kernel(estimator.kernel),
        _intercept(estimator),
        constraints_of(estimator),
        assume_psd=estimator.assume_psd,
    )


def logistic_regression(estimator: Any, C: Any = None, l1_ratio: Any = None) -> Recipe:
    """``C`` weighs the summed loss, or else ``alpha`` the penalty, so that alpha = 1 / C.

    The older ``penalty`` overrules ``l1_ratio`` where it is given. The arguments, if there are
    any, are a point of a grid that stands in for the estimator's own.
    """
    if C is None and hasattr(estimator, "Cs"):
        C, l1_ratio = (np.ravel(_chosen(estimator, name))[0] for name in ("C", "l1_ratio"))
    elif C is None:
        C, l1_ratio = _parameter(estimator, "C", 1.0), estimator.l1_ratio
    kind, ratio = getattr(estimator, "penalty", "deprecated"), l1_ratio
    if kind is not None:
        validate.choice(kind, "penalty", ("l1", "l2", "elasticnet", "deprecated"))
        ratio = {"l1": 1.0, "l2": 0.0, "deprecated": ratio or 0.0}.get(kind, ratio)
    C = validate.number(C, "C", closed="]")
    alpha = validate.number(_parameter(estimator, "alpha", 1.0), "alpha", closed="[")
    if C != 1 and alpha != 1:
        raise InputError(
            f"C={C:g} and alpha={alpha:g} both set the penalty's strength, as alpha = 1 / C. "
            "Pass one of them.",
            argument="alpha",
        )
    penalty = _mixed(alpha, ratio) if kind is not None and alpha and math.inf > C else None
    return Recipe(
        Logistic(),
        penalty,
        C if penalty else 1.0,
        intercept=_intercept(estimator),
        constraints=constraints_of(estimator),
        intercept_scaling=intercept_scaling_of(estimator)
        if estimator.solver == "liblinear"
        else None,
    )


def linear_regression(estimator: Any) -> Recipe:
    return Recipe(Squared(), None, 1.0, None, _intercept(estimator), constraints_of(estimator))


def ridge(estimator: Any, targets: int, alpha: Any = None) -> list[Recipe]:
    rest = (1.0, None, _intercept(estimator), constraints_of(estimator))
    alphas = _alphas(_chosen(estimator, "alpha") if alpha is None else alpha, targets, closed="[")
    made = {
        alpha: Recipe(Squared(), L2(alpha), *rest, name="ridge regression") for alpha in {*alphas}
    }
    return [made[alpha] for alpha in alphas]


def elastic_net(
    estimator: Any, weights: np.ndarray, alpha: Any = None, l1_ratio: Any = None
) -> Recipe:
    """The squares are averaged and halved, so only the ratios of the weights matter."""
    if alpha is None:
        alpha = _chosen(estimator, "alpha")
        l1_ratio = _chosen(estimator, "l1_ratio") if hasattr(estimator, "l1_ratio") else 1.0
    return Recipe(
        Squared(),
        _mixed(validate.number(alpha, "alpha", closed="["), l1_ratio),
        0.5 / float(weights.sum()),
        intercept=_intercept(estimator),
        constraints=constraints_of(estimator),
        name="lasso" if l1_ratio == 1 else "elastic net",
    )


def quantile(estimator: Any, weights: np.ndarray) -> Recipe:
    """The pinball loss is averaged."""
    return Recipe(
        Quantile(validate.number(estimator.quantile, "quantile", high=1.0)),
        L1(validate.number(estimator.alpha, "alpha", closed="[")),
        1 / float(weights.sum()),
        intercept=_intercept(estimator),
        constraints=constraints_of(estimator),
    )


def poisson(estimator: Any, weights: np.ndarray) -> Recipe:
    """Half the deviance is averaged, and the penalty is that of `elastic_net`."""
    alpha = validate.number(estimator.alpha, "alpha", closed="[")
    return Recipe(
        Poisson(),
        _mixed(alpha, _parameter(estimator, "l1_ratio", 0.0)),
        1 / float(weights.sum()),
        intercept=_intercept(estimator),
        constraints=constraints_of(estimator),
    )


def signed_targets(y: Any, class_weight: Any, weights: np.ndarray) -> tuple[Any, Any, np.ndarray]:
    """A ridge classifier's binarizer, its targets of ±1, and the weights with the classes'."""
    binarizer = LabelBinarizer(neg_label=-1)
    Y = binarizer.fit_transform(y)
    if class_weight:
        if not isinstance(class_weight, dict):
            validate.choice(class_weight, "class_weight", ("balanced",))
        weights = validate.weights(weights * compute_sample_weight(class_weight, y), len(weights))
    return binarizer, Y, weights


def kernel_ridge(estimator: Any, n_features: int, targets: int) -> list[Recipe]:
    kernel, gamma = estimator.kernel, estimator.gamma
    if callable(kernel):  # here, unlike in SVC, a function takes two rows and not two matrices
        kernel = partial(pairwise_kernels, metric=kernel, **(estimator.kernel_params or {}))
    else:
        name = validate.choice(kernel, "kernel", (*kernel_metrics(), "precomputed"))
        default = 1.0 if name == "chi2" else 1 / n_features
        gamma = default if gamma is None else validate.number(gamma, "gamma", closed="[")
        kernel = named_kernel(name, gamma, estimator.degree, estimator.coef0)
    rest = (1.0, as_kernel(kernel), False, constraints_of(estimator))
    return [
        Recipe(Squared(), L2(alpha), *rest, name="kernel ridge regression", assume_psd=True)
        for alpha in _alphas(
            estimator.alpha, targets, closed="[" if estimator.kernel == "linear" else ""
        )
    ]


def _chosen(estimator: Any, name: str) -> Any:
    """A parameter, or the value that cross-validation chose for it."""
    if not hasattr(estimator, "cv"):
        return getattr(estimator, name)
    check_is_fitted(estimator, f"{name}_")
    return getattr(estimator, f"{name}_")


def _parameter(estimator: Any, name: str, default: float) -> Any:
    """A parameter that some versions of scikit-learn lack, or leave at "deprecated"."""
    value = getattr(estimator, name, default)
    return default if isinstance(value, str) and value == "deprecated" else value


def _mixed(alpha: float, l1_ratio: Any) -> ElasticNet:
    """alpha (l1_ratio ‖w‖₁ + ½ (1 - l1_ratio) ‖w‖²)."""
    ratio = validate.number(l1_ratio, "l1_ratio", high=1.0, closed="[]")
    return ElasticNet(alpha * ratio, alpha * (1 - ratio) / 2)


def named_kernel(name: str, gamma: float, degree: Any, coef0: Any) -> Any:
    degree = validate.number(degree, "degree", closed="[")
    if name in ("linear", "precomputed"):
        return kernels.Linear() if name == "linear" else kernels.Precomputed()
    if name == "rbf" and gamma:
        return kernels.Gaussian(gamma=gamma)
    if name == "sigmoid" and gamma:
        return kernels.Sigmoid(gamma, coef0)
    if name in ("poly", "polynomial") and gamma and degree and degree.is_integer():
        return kernels.Polynomial(int(degree), gamma, coef0)
    options = {"gamma": gamma, "degree": degree, "coef0": coef0}
    return partial(pairwise_kernels, metric=name, filter_params=True, **options)


def _alphas(alpha: Any, targets: int, closed: str) -> list[float]:
    values = [validate.number(a, "alpha", closed=closed) for a in np.ravel(alpha).tolist()]
    if len(values) not in (1, targets):
        raise InputError(
            f"Number of targets and number of penalties do not correspond: {len(values)} != "
            f"{targets}. Pass one alpha, or one for each target.",
            argument="alpha",
        )
    return values * (targets // len(values))


def _intercept(estimator: Any) -> bool:
    return validate.flag(estimator.fit_intercept, "fit_intercept")


def intercept_scaling_of(estimator: Any) -> float | None:
    """LIBLINEAR has no intercept of its own: it appends a column, and penalizes it."""
    scaling = _parameter(estimator, "intercept_scaling", 1.0)
    return validate.number(scaling, "intercept_scaling") if _intercept(estimator) else None


def constraints_of(estimator: Any) -> tuple[Constraint, ...]:
    positive = validate.flag(getattr(estimator, "positive", False), "positive")
    stated = listed(getattr(estimator, "constraints", None), functions=True)
    return (*stated, NonNegative()) if positive else stated


def weighting(estimator: Any) -> str:
    """What a problem's description says of the classes' weights."""
    weights = getattr(estimator, "class_weight", None)
    return "" if weights is None else f"; s includes class_weight={weights!r}"
