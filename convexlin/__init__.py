"""Convex models of machine learning, declared in CVXPY and solved with a certificate."""

from convexlin import constraints, kernels, losses, penalties, textbook
from convexlin.certificate.certificate import Certificate
from convexlin.duality import check_dual, check_kkt, dualize, typeset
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

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "ConvexlinError",
    "InfeasibleError",
    "InputError",
    "MissingExtraError",
    "Model",
    "NoMinimizerError",
    "NotCertifiedError",
    "NotCertifiedWarning",
    "NotConvexError",
    "NotSeparableError",
    "Report",
    "Solution",
    "check_dual",
    "check_kkt",
    "constraints",
    "dualize",
    "hard_margin_svm",
    "kernel_ridge",
    "kernel_svm",
    "kernels",
    "lasso",
    "least_squares",
    "logistic_regression",
    "losses",
    "penalties",
    "ridge",
    "soft_margin_svm",
    "textbook",
    "typeset",
]
