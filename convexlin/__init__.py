"""Convex models of machine learning, declared in CVXPY and solved with a certificate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from convexlin import constraints, kernels, losses, penalties, recognition
from convexlin.certificate.certificate import Certificate
from convexlin.errors import (
    ConvexlinError,
    InfeasibleError,
    InputError,
    MissingExtraError,
    NoMinimizerError,
    NotCertifiedError,
    NotCertifiedWarning,
    NotConvexError,
    NotSeparableError,
)
from convexlin.model import Model
from convexlin.models import (
    hard_margin_svm,
    kernel_ridge,
    kernel_svm,
    lasso,
    least_squares,
    logistic_regression,
    ridge,
    soft_margin_svm,
)
from convexlin.results.solution import Solution
from convexlin.verify import Report

if TYPE_CHECKING:
    from convexlin import estimators, methods, plots, testing, textbook
    from convexlin.auditing import certify
    from convexlin.budgeted import budget_svm
    from convexlin.duality import check_dual, check_kkt, dualize, typeset
    from convexlin.multinomial import Multinomial
    from convexlin.paths import Path
    from convexlin.storage import load
    from convexlin.unsupervised import kernel_density, kernel_kmeans, kernel_pca

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "ConvexlinError",
    "InfeasibleError",
    "InputError",
    "MissingExtraError",
    "Model",
    "Multinomial",
    "NoMinimizerError",
    "NotCertifiedError",
    "NotCertifiedWarning",
    "NotConvexError",
    "NotSeparableError",
    "Path",
    "Report",
    "Solution",
    "budget_svm",
    "certify",
    "check_dual",
    "check_kkt",
    "constraints",
    "dualize",
    "estimators",
    "hard_margin_svm",
    "kernel_density",
    "kernel_kmeans",
    "kernel_pca",
    "kernel_ridge",
    "kernel_svm",
    "kernels",
    "lasso",
    "least_squares",
    "load",
    "logistic_regression",
    "losses",
    "methods",
    "penalties",
    "plots",
    "ridge",
    "soft_margin_svm",
    "testing",
    "textbook",
    "typeset",
]

recognition.register()

# What a plain solve does not need is imported when it is first used.
_LAZY_MODULES = ("estimators", "methods", "plots", "testing", "textbook")
_LAZY_NAMES = {
    "Multinomial": "multinomial",
    "Path": "paths",
    "budget_svm": "budgeted",
    "certify": "auditing",
    "check_dual": "duality",
    "check_kkt": "duality",
    "dualize": "duality",
    "kernel_density": "unsupervised",
    "kernel_kmeans": "unsupervised",
    "kernel_pca": "unsupervised",
    "load": "storage",
    "typeset": "duality",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"convexlin.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(f"convexlin.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'convexlin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
