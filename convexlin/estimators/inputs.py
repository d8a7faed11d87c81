"""scikit-learn's checks of data and parameters, with its types of exception.

Its own checks cost more than a small fit, so they are skipped for arrays that plainly pass them.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _param_validation
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from convexlin._base.arrays import labels, validate
from convexlin._base.arrays.backend import is_foreign, to_host
from convexlin._base.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

_FLAGS = ("copy_X", "warm_start")
_CHOICES = {"selection": ("cyclic", "random")}


class InvalidParameterError(InputError, _param_validation.InvalidParameterError):
    """An `InputError` in an estimator's parameter. As in scikit-learn, it is a `TypeError` too."""


def checks_parameters(fit: Method) -> Method:
    """For a ``fit``: test the parameters that it does not read, and retype the errors of all."""

    @wraps(fit)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            for name in _FLAGS:
                validate.flag(getattr(self, name, False), name)
            for name, options in _CHOICES.items():
                validate.choice(getattr(self, name, options[0]), name, options)
            return fit(self, *args, **kwargs)
        except InputError as error:
            if type(error) is not InputError or error.argument not in self.get_params(deep=False):
                raise
            raise InvalidParameterError(error.args[0], argument=error.argument) from None

    return cast(Method, checked)


def outside() -> int:
    """The ``stacklevel`` at which a warning of the caller names the line that called ``fit``."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level


def training_data(estimator: Any, X: Any, y: Any, **checks: Any) -> tuple[Any, np.ndarray]:
    """Float64 rows, dense or CSR, and their targets. It sets ``n_features_in_`` and the names."""
    dimensions = (1, 2) if checks.get("multi_output") else (1,)
    if _plain(X, (2,), "f") and _plain(y, dimensions, "fiu") and len(X) == len(y):
        estimator.n_features_in_ = X.shape[1]
        return X.astype(np.float64, copy=False), y
    X, y = on_host(X), on_host(y)
    return validate_data(estimator, X, y, accept_sparse="csr", dtype=np.float64, **checks)


def new_data(estimator: Any, X: Any) -> Any:
    unnamed = not hasattr(estimator, "feature_names_in_")
    if unnamed and _plain(X, (2,), "f") and X.shape[1] == getattr(estimator, "n_features_in_", 0):
        return X.astype(np.float64, copy=False)
    return validate_data(estimator, on_host(X), accept_sparse="csr", dtype=np.float64, reset=False)


def is_float32(X: Any) -> bool:
    """Whether scikit-learn would take ``X`` as float32."""
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        kinds = set(X.dtypes)
        plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
        return bool(kinds and plain and np.result_type(*kinds) == np.float32)
    return isinstance(kind := getattr(X, "dtype", None), np.dtype) and kind == np.float32


def are_objects(X: Any) -> bool:
    """Whether the rows are such as texts or graphs, which only a kernel function can compare."""
    if sp.issparse(X) or is_foreign(X):
        return False
    try:
        np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError):
        return hasattr(X, "__len__")
    return False


def classes_and_codes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's position among them."""
    whole = y.dtype.kind in "iub"
    if not whole:
        check_classification_targets(y)
    classes = labels.read_classes(y, len(y))[1]
    if whole and 2 * len(classes) > len(y):  # it warns that this looks like a regression
        check_classification_targets(y)
    return classes, np.searchsorted(classes, y)


def _plain(values: Any, dimensions: tuple[int, ...], kinds: str) -> bool:
    if not (type(values) is np.ndarray and values.ndim in dimensions and values.size):
        return False
    if values.dtype.kind not in kinds or values.itemsize > 8:
        return False
    if values.dtype.kind != "f":
        return True
    flat = values.ravel("K")
    return bool(np.vdot(flat, flat) < np.inf)


def on_host(values: Any) -> Any:
    """scikit-learn's checks cannot read an array that is on a GPU."""
    return to_host(values) if is_foreign(values) else values


def dense(values: Any) -> np.ndarray:
    return values.toarray() if sp.issparse(values) else np.asarray(values)
