"""Convex models of machine learning, declared in CVXPY and solved with a certificate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from convexlin import recognition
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

if TYPE_CHECKING:
    from convexlin import (
        constraints,
        estimators,
        kernels,
        losses,
        methods,
        penalties,
        plots,
        testing,
        textbook,
    )
    from convexlin.auditing import certify
    from convexlin.budgeted import budget_svm
    from convexlin.certificate.certificate import Certificate
    from convexlin.duality import check_dual, check_kkt, dualize, typeset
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
    from convexlin.multinomial import Multinomial
    from convexlin.paths import Path
    from convexlin.results.solution import Solution
    from convexlin.storage import load
    from convexlin.unsupervised import kernel_density, kernel_kmeans, kernel_pca
    from convexlin.verify import Report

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
    "tables",
    "testing",
    "textbook",
    "typeset",
]

recognition.register()

# Each part is imported when it is first used.
_MODULES = (
    "constraints",
    "estimators",
    "kernels",
    "losses",
    "methods",
    "penalties",
    "plots",
    "tables",
    "testing",
    "textbook",
)
_HOMES = {
    "auditing": ["certify"],
    "budgeted": ["budget_svm"],
    "certificate.certificate": ["Certificate"],
    "duality": ["check_dual", "check_kkt", "dualize", "typeset"],
    "model": ["Model"],
    "models": [
        "hard_margin_svm",
        "kernel_ridge",
        "kernel_svm",
        "lasso",
        "least_squares",
        "logistic_regression",
        "ridge",
        "soft_margin_svm",
    ],
    "multinomial": ["Multinomial"],
    "paths": ["Path"],
    "results.solution": ["Solution"],
    "storage": ["load"],
    "unsupervised": ["kernel_density", "kernel_kmeans", "kernel_pca"],
    "verify": ["Report"],
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"convexlin.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"convexlin.{home}"), name))
    raise AttributeError(f"module 'convexlin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
