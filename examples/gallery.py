"""Draw every picture of docs/pictures.md. All data are synthetic.

python examples/gallery.py [FOLDER]     (by default docs/images)
"""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_circles, make_moons
from sklearn.neighbors import KNeighborsClassifier

import convexlin as cl
from convexlin import methods, plots

Pictures = Iterator[tuple[str, Any]]


def clouds(n: int, d: int, distance: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two normal clouds whose centres lie ``distance`` apart along the diagonal."""
    y = np.resize([-1, 1], n)
    noise = np.random.default_rng(seed).normal(size=(n, d))
    return noise + y[:, None] * distance / (2 * np.sqrt(d)), y


def pair(**options: Any) -> Any:
    return plt.subplots(1, 2, figsize=(10.5, 4.6), layout="constrained", **options)[1]


def classifiers() -> Pictures:
    X, y = clouds(80, 2, 3.4, seed=10)
    X = X * [1.5, 1.0]
    ax = plt.subplots(figsize=(7.6, 5.7), layout="constrained")[1]
    yield "margin", cl.soft_margin_svm(X, y, C=0.3).solve().plot(ax)

    left, right = pair()
    cl.logistic_regression(X, y).solve().plot(left)
    moons = make_moons(100, noise=0.2, random_state=0)
    yield "boundaries", cl.kernel_svm(*moons, cl.kernels.Gaussian(0.7), C=5).solve().plot(right)

    left, right = pair(subplot_kw={"projection": "3d"})
    cl.hard_margin_svm(*clouds(50, 3, 6, seed=1)).solve().plot(left)
    heights = X[:30] @ [0.6, -0.8] + np.random.default_rng(0).normal(size=30)
    yield "planes", cl.least_squares(X[:30], heights).solve().plot(right)

    left, right = pair()
    wide = cl.soft_margin_svm(*clouds(400, 12, 3, seed=2), C=0.1).solve()
    wide.plot(left)
    yield "scores", wide.plot(right, kind="multipliers")

    yield "effect_of_C", plots.plot_effect_of_C(X, y, [0.02, 0.3, 100])[0]
    yield "effect_of_budget", plots.plot_effect_of_budget(X, y, [3, 8, 20])[0]
    yield "effect_of_sigma", plots.plot_effect_of_sigma(*moons, [0.15, 0.7, 4], C=5)[0]

    left, right = pair()
    plots.plot_hulls(*clouds(30, 2, 5.5, seed=3), left)
    yield "hulls", plots.plot_hulls(*clouds(30, 2, 1.8, seed=3), right)

    left, right = pair()
    plots.plot_losses(ax=left)
    fits = {
        "SVM": cl.soft_margin_svm(X, y).solve(),
        "logistic": cl.logistic_regression(X, y).solve(),
        "3 neighbours": KNeighborsClassifier(3).fit(X, y),
    }
    yield "losses", plots.plot_classifiers(fits, X, y, right)


def regressions() -> Pictures:
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 7, size=(35, 1)), axis=0)
    wave = np.sin(x[:, 0]) + 0.25 * rng.normal(size=35)
    X = pd.DataFrame(rng.normal(size=(150, 9)), columns=[f"sensor {k}" for k in "ABCDEFGHI"])
    X["sensor C"] += 0.8 * X["sensor A"]
    y = X @ [3, -2, 0, 1, 0, 0, -0.5, 0, 0] + rng.normal(size=150)
    model = cl.lasso(X, y, lam=40)

    left, right = pair()
    cl.kernel_ridge(x, wave, cl.kernels.Gaussian(1.2), lam=0.1).solve().plot(left)
    yield "regression", model.solve().plot(right)

    left, right = pair()
    model.solve().plot(left, kind="coefficients")
    yield "path", plots.plot_path(model.path(lam=np.geomspace(3, 2000, 36)), right)


def solving() -> Pictures:
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 2.5, size=(40, 1))
    model = cl.least_squares(x, 1.5 * x[:, 0] - 1 + 0.5 * rng.normal(size=40))
    runs = [
        methods.gradient_descent(model, step=0.002, start=[1, 2], max_iter=200),
        methods.sgd(model, step=0.002, batch_size=2, start=[1, 2], max_iter=200),
    ]
    left, right = pair()
    plots.plot_descent(runs, left)
    yield "descent", plots.plot_convergence(runs, right)

    model = cl.soft_margin_svm(*clouds(400, 12, 2, seed=2), C=1)
    left, right = pair()
    plots.plot_bounds(model.solve("first_order"), left)
    yield "bounds", plots.plot_gaps(model.verify(), right)


def kernels() -> Pictures:
    rings = make_circles(60, noise=0.07, factor=0.4, random_state=1)
    x = np.array([[-3.0], [-2.4], [-1.9], [-1.0], [-0.4], [0.3], [0.9], [2.0], [2.7]])
    inner = np.where(np.abs(x[:, 0]) < 1.5, "inner", "outer")
    figure = plt.figure(figsize=(10.5, 4.6), layout="constrained")
    plots.plot_lift(x, inner, figure.add_subplot(1, 2, 1))
    yield "lift", plots.plot_lift(*rings, figure.add_subplot(1, 2, 2, projection="3d"))

    left, right = pair()
    plots.plot_landmarks(cl.hard_margin_svm(x, inner, cl.kernels.Gaussian(0.7)).solve(), left)
    moons = make_moons(60, noise=0.08, random_state=0)
    fit = cl.hard_margin_svm(*moons, cl.kernels.Gaussian(0.6)).solve()
    yield "landmarks", plots.plot_landmarks(fit, right)


def save(figure: Any, path: Path, dpi: int) -> None:
    """A palette of 256 colours makes the file much smaller."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=dpi)
    plt.close(figure)
    picture = Image.open(buffer).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


def pictures() -> Pictures:
    for group in (classifiers, regressions, solving, kernels):
        yield from group()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, ax in pictures():
        save(ax.figure, folder / f"{name}.png", dpi=130 if name == "margin" else 90)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images")
