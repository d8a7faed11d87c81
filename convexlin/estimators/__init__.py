"""scikit-learn estimators whose fits are certified, and whose coefficients can be constrained."""

from convexlin.estimators.certificate import FitCertificate
from convexlin.estimators.classifier import ConvexClassifier
from convexlin.estimators.kernel_ridge import KernelRidge
from convexlin.estimators.least_squares import ElasticNet, Lasso, LinearRegression, Ridge
from convexlin.estimators.logistic import LogisticRegression
from convexlin.estimators.regressor import ConvexRegressor
from convexlin.estimators.svm import SVC

__all__ = [
    "SVC",
    "ConvexClassifier",
    "ConvexRegressor",
    "ElasticNet",
    "FitCertificate",
    "KernelRidge",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
]
