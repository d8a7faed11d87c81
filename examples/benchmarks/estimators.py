"""Small fits of the estimators beside scikit-learn's, each at its own default tolerance.

    python examples/benchmarks/estimators.py

The tables are scikit-learn's own, standardized. A fit's gap is measured by convexlin's referee.
"""

from __future__ import annotations

import warnings
from typing import Any

from sklearn import datasets, kernel_ridge, linear_model, svm
from sklearn.preprocessing import scale
from timing import timed

import convexlin as cl
from convexlin import estimators
from convexlin._base.display import Table

RUNS = 15
FITS: list[tuple[type, dict[str, Any], str]] = [
    (linear_model.Ridge, {}, "diabetes"),
    (linear_model.Lasso, {}, "diabetes"),
    (linear_model.LassoCV, {}, "diabetes"),
    (linear_model.QuantileRegressor, {"alpha": 0.01}, "diabetes"),
    (kernel_ridge.KernelRidge, {"kernel": "rbf"}, "diabetes"),
    (svm.SVR, {}, "diabetes"),
    (linear_model.LogisticRegression, {}, "breast_cancer"),
    (linear_model.LogisticRegression, {}, "digits"),
    (svm.LinearSVC, {}, "breast_cancer"),
    (svm.SVC, {}, "breast_cancer"),
    (svm.SVC, {}, "digits"),
]


def measure(theirs: type, options: dict[str, Any], table: str) -> list[str | None]:
    X, y = getattr(datasets, f"load_{table}")(return_X_y=True)
    X, ours = scale(X), getattr(estimators, theirs.__name__)
    mine, peer = (timed(lambda k=k: k(**options).fit(X, y), RUNS) for k in (ours, theirs))
    return [
        repr(theirs(**options)),
        f"{table}, {X.shape[0]:,} x {X.shape[1]}",
        f"{1e3 * mine.seconds:.1f}",
        mine.spread,
        f"{mine.result.certificate_.gap:.0e}",
        f"{1e3 * peer.seconds:.1f}",
        f"{cl.certify(peer.result, X, y).gap:.0e}",
    ]


def main() -> None:
    warnings.simplefilter("ignore")  # scikit-learn's, about its iterations and future defaults
    rows = [measure(*fit) for fit in FITS]
    print(Table(["fit", "table", "ms", "median", "gap", "peer ms", "peer gap"], rows))


if __name__ == "__main__":
    main()
