"""Small data on which wrong duals differ from right ones. The smallest come first.

Symmetric, separable data hide a missing yᵀα = 0 or α ≤ C. So these are off-centre, mostly
unbalanced, and both separable and not. No two have the same n, which shows a sum taken for a mean,
and none has n = d, which shows XXᵀ taken for XᵀX. The intercept takes both signs, since one sign
alone hides either yᵀα ≥ 0 or yᵀα ≤ 0 in place of the equality.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

# C = 1 gives the simplest counterexample but hides C², 1/C and the like. At 0.1 the bound α ≤ C is
# active nearly everywhere, at 40 nearly nowhere. Read as an error budget, 3.5 is met by overlap.
PENALTIES = (1.0, 0.1, 3.5, 40.0)


def datasets() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    yield np.array([[0.0], [1], [3], [4]]), np.array([-1.0, -1, 1, 1])
    yield np.array([[0.0], [1], [2], [3], [5]]), np.array([1.0, -1, 1, -1, -1])
    yield np.array([[1.0, 1], [2, 1], [0, 2]]), np.array([-1.0, 1, -1])
    rng = np.random.default_rng(0)
    for n, d, positives, shift in [
        (7, 2, 2, 0.5),
        (9, 2, 6, 4.0),
        (12, 3, 5, -0.8),
        (6, 8, 2, 0.3),
    ]:
        y = np.where(np.arange(n) < positives, 1.0, -1.0)
        X = rng.normal(0.6, 0.7, size=(n, d))
        X[:, 0] += shift * y / 2
        order = rng.permutation(n)
        yield X[order].round(1), y[order]


def regressions() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The same rows with other targets, since ±1 hides whatever rests on y² = 1."""
    for X, y in datasets():
        yield X, y * (1 + np.arange(len(y)) % 3)
