"""What small jobs cost: a 200 x 10 solve, the import, and prediction.

python examples/benchmarks/overheads.py
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from typing import Any

from sklearn import linear_model, svm
from timing import timed
from workloads import correlated, waves

import convexlin as cl
from convexlin import textbook
from convexlin._base.display import Table


def line(name: str, ours: Callable[[], Any], theirs: Callable[[], Any], repeat: int) -> list[str]:
    first, second = (1e3 * timed(work, repeat).seconds for work in (ours, theirs))
    return [name, f"{first:.1f}", f"{second:.1f}", f"{first / second:.2f}"]


def main() -> None:
    X, y = correlated(200, 10)
    rows = [
        line(
            f"{model.__name__}, against plain CVXPY",
            lambda model=model: model(X, y).solve(),
            lambda form=form: form(X, y).solve(solver="CLARABEL"),
            30,
        )
        for model, form in [
            (cl.least_squares, textbook.least_squares),
            (cl.logistic_regression, textbook.logistic_regression),
            (cl.soft_margin_svm, textbook.soft_margin),
        ]
    ]
    tall, labels = correlated(500_000, 50)
    curved, sides = waves(5000)
    kernel_model = cl.kernel_svm(curved, sides, cl.kernels.Gaussian(gamma=0.2))
    for name, data, ours, theirs in [
        (
            "linear",
            tall,
            cl.logistic_regression(tall[:5000], labels[:5000]).solve(),
            linear_model.LogisticRegression().fit(tall[:5000], labels[:5000]),
        ),
        ("Gaussian", curved, kernel_model.solve(), svm.SVC(gamma=0.2).fit(curved, sides)),
    ]:
        predictions = (lambda fit=fit, data=data: fit.predict(data) for fit in (ours, theirs))
        rows.append(line(f"{name} prediction, against scikit-learn", *predictions, 5))
    print(Table(["job", "convexlin ms", "other ms", "ratio"], rows))

    code = "import time, cvxpy; t = time.time(); import convexlin; print(time.time() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))
    print(f"import convexlin adds {seconds:.3f} s to import cvxpy")


if __name__ == "__main__":
    main()
