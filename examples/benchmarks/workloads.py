"""The benchmark's problems. Synthetic ones always run; real ones run where their data is found."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import convexlin as cl

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
Data = tuple[Any, np.ndarray]


class Workload(NamedTuple):
    """``peer`` names a scikit-learn estimator for the same problem, and its options."""

    data: Callable[[], Data]
    declare: Callable[[Any, np.ndarray], cl.Model]
    peer: tuple[str, dict[str, Any]] | None = None


def noisy_labels(score: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sign(score / score.std() + rng.normal(0, 0.4, len(score)))


def correlated(n: int, d: int) -> Data:
    """Features that share five factors."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 5)) @ rng.standard_normal((5, d))
    for start in range(0, n, 10_000):  # in pieces, so that making the data sets no memory peak
        X[start : start + 10_000] += rng.standard_normal(X[start : start + 10_000].shape)
    return X, noisy_labels(X @ rng.standard_normal(d), rng)


def sparse(n: int, d: int, per_row: int) -> Data:
    """Rows of unit length, with some features far more common than others, as words are."""
    rng = np.random.default_rng(0)
    columns = (d * rng.random(n * per_row) ** 3).astype(np.int32)
    pointers = np.arange(0, n * per_row + 1, per_row, dtype=np.int32)
    X = sp.csr_matrix((np.full(n * per_row, per_row**-0.5), columns, pointers), shape=(n, d))
    X.sum_duplicates()
    return X, noisy_labels(X @ rng.standard_normal(d), rng)


def wide(n: int, d: int) -> Data:
    """Fifty features matter."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    return X, X[:, :50] @ rng.standard_normal(50) + rng.standard_normal(n)


def waves(n: int) -> Data:
    """A curved boundary in ten dimensions."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 10))
    return X, noisy_labels(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2], rng)


def fashion(n: int = 60_000) -> Data:
    """Fashion-MNIST (Xiao, Rasul and Vollgraf): is the picture a shirt?"""
    pixels, kinds = (
        np.frombuffer(gzip.decompress((FASHION / f"train-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return pixels[16 : 16 + 784 * n].reshape(n, 784) / 255, 2.0 * (kinds[8 : 8 + n] == 6) - 1


def gaussian_svm(data: Callable[[], Data], gamma: float, *, peer: bool = True) -> Workload:
    kernel = cl.kernels.Gaussian(gamma=gamma)
    svc = ("svm.SVC", {"C": 10.0, "gamma": gamma, "cache_size": 2000})
    return Workload(data, lambda X, y: cl.kernel_svm(X, y, kernel, C=10.0), svc if peer else None)


def lasso(lam: float) -> Workload:
    peer = ("linear_model.Lasso", {"alpha": lam / 2000, "tol": 1e-8, "max_iter": 10**5})
    return Workload(lambda: wide(1000, 20_000), lambda X, y: cl.lasso(X, y, lam), peer)


NEWTON = ("linear_model.LogisticRegression", {"solver": "newton-cholesky"})
RIDGE = ("linear_model.Ridge", {})
DEFAULT = {
    "ridge": Workload(lambda: correlated(200_000, 200), cl.ridge, RIDGE),
    "logistic": Workload(lambda: correlated(1_000_000, 50), cl.logistic_regression, NEWTON),
    "svm": Workload(lambda: correlated(1_000_000, 50), cl.soft_margin_svm),
    "lasso": lasso(200.0),
    "lasso-weak": lasso(20.0),
    "logistic-sparse": Workload(
        lambda: sparse(100_000, 1_000_000, 50),
        cl.logistic_regression,
        ("linear_model.LogisticRegression", {"solver": "newton-cg", "tol": 1e-7}),
    ),
    "svm-sparse": Workload(lambda: sparse(100_000, 1_000_000, 50), cl.soft_margin_svm),
    "kernel-svm": gaussian_svm(lambda: waves(10_000), 0.2),
}
ON_REQUEST = {
    "logistic-tenth": Workload(lambda: correlated(100_000, 50), cl.logistic_regression),
    "svm-tenth": Workload(lambda: correlated(100_000, 50), cl.soft_margin_svm),
    "kernel-ridge-large": Workload(
        lambda: waves(50_000), lambda X, y: cl.kernel_ridge(X, y, cl.kernels.Gaussian(gamma=0.1))
    ),
}
if FASHION.is_dir():
    DEFAULT["ridge-fashion"] = Workload(fashion, cl.ridge, RIDGE)
    DEFAULT["logistic-fashion"] = Workload(fashion, cl.logistic_regression, NEWTON)
    DEFAULT["svm-fashion"] = Workload(fashion, lambda X, y: cl.soft_margin_svm(X, y, C=0.1))
    DEFAULT["kernel-svm-fashion"] = gaussian_svm(lambda: fashion(20_000), 0.01)
    ON_REQUEST["kernel-svm-fashion-all"] = gaussian_svm(fashion, 0.01, peer=False)
