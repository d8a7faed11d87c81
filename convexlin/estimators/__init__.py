"""scikit-learn estimators whose fits are certified, and whose coefficients can be constrained."""

from convexlin.estimators.certificate import FitCertificate
from convexlin.estimators.classifier import ConvexClassifier
from convexlin.estimators.elastic_net_cv import ElasticNetCV, LassoCV
from convexlin.estimators.kernel_ridge import KernelRidge
from convexlin.estimators.least_squares import ElasticNet, Lasso, LinearRegression, Ridge
from convexlin.estimators.linear_svm import LinearSVC, LinearSVR
from convexlin.estimators.logistic import LogisticRegression
from convexlin.estimators.logistic_cv import LogisticRegressionCV
from convexlin.estimators.multitask import MultiTaskElasticNet, MultiTaskLasso
from convexlin.estimators.nu_svc import NuSVC
from convexlin.estimators.one_class_svm import OneClassSVM
from convexlin.estimators.poisson import PoissonRegressor
from convexlin.estimators.quantile import QuantileRegressor
from convexlin.estimators.regressor import ConvexRegressor
from convexlin.estimators.ridge_classifier import RidgeClassifier
from convexlin.estimators.ridge_cv import RidgeCV
from convexlin.estimators.svm import SVC
from convexlin.estimators.svr import SVR

__all__ = [
    "SVC",
    "SVR",
    "ConvexClassifier",
    "ConvexRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "FitCertificate",
    "KernelRidge",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskLasso",
    "NuSVC",
    "OneClassSVM",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
]
