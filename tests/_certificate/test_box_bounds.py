"""The bounds of `Boxes` and the stored kernel rows, replayed in exact arithmetic."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

from convexlin._base.arrays.matrix import Dense
from convexlin._certificate.boxes.bounds import bounds
from convexlin._problem.boxes import Boxes
from convexlin._solvers.boxes.route import smo
from convexlin.kernels import Gaussian, Linear, Polynomial
from convexlin.kernels.stored import StoredRows

exact = np.frompyfunc(Fraction, 1, 1)
N, HALF = 10, 5


def exact_kernel(kernel, X):
    products = exact(X) @ exact(X).T
    if isinstance(kernel, Polynomial):
        return (Fraction(kernel.gamma) * products + Fraction(kernel.coef0)) ** kernel.degree
    if isinstance(kernel, Linear):
        return products
    norms = products.diagonal()
    with localcontext(prec=60):
        exp = lambda t: Fraction((Decimal(t.numerator) / t.denominator).exp())  # noqa: E731
        exponents = -Fraction(kernel.gamma) * (norms[:, None] + norms - 2 * products)
        return np.frompyfunc(exp, 1, 1)(exponents)


def problem(kind, rng):
    runs, y = np.array([[0, HALF, HALF, N]]), np.repeat([1.0, -1.0], HALF)
    c = rng.uniform(1, 2, N) * 10.0 ** rng.integers(-2, 3)
    low, high = np.minimum(c * y, 0), np.maximum(c * y, 0)
    return {
        "classes": Boxes(runs, y, low, high, 0.0, np.zeros((1, 1))),
        "no intercept": Boxes(runs, y, low, high, 0.0, np.zeros((1, 0))),
        "tube": Boxes(runs, rng.normal(size=N) + 1e4, -c, c, 0.3, np.zeros((1, 1))),
        "one class": Boxes(runs, 0 * y, 0 * c, c, 0.0, np.array([[2.7 * c[0]]])),
        "nu": Boxes(runs, 0 * y, low, high, 0.0, np.array([[2.3, -2.3]]) * c[0]),
    }[kind]


def exact_values(boxes, K, X, points, W):
    """P at the point, and D at the nearby β that has the groups' sums exactly."""
    p, low, high, beta = map(exact, (boxes.p, boxes.low, boxes.high, points.beta))
    totals, epsilon = exact(boxes.totals[0]), Fraction(boxes.epsilon)
    groups = np.split(np.arange(N), len(totals)) if len(totals) else []
    scores, norm = K @ beta, beta @ K @ beta
    if W is not None:
        scores, norm = exact(X) @ exact(W[0]), exact(W[0]) @ exact(W[0])
    primal, r = norm / 2, p - scores
    for group, level, total in zip(groups, exact(points.levels[0]), totals, strict=False):
        primal, r[group] = primal + level * total, r[group] - level
        missing = total - beta[group].sum()
        room = ((high if missing > 0 else low) - beta)[group]
        beta[group] += room * missing / room.sum()
    primal += np.maximum(np.maximum(high * (r - epsilon), low * (r + epsilon)), 0).sum()
    return primal, p @ beta - epsilon * abs(beta).sum() - beta @ K @ beta / 2


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(3, 0.5), Gaussian(gamma=0.4)])
@pytest.mark.parametrize("kind", ["classes", "no intercept", "tube", "one class", "nu"])
def test_no_bound_is_false(kind, kernel):
    closed = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(N, 3)) + np.repeat([2.5, 1.0], HALF)[:, None] + 30 * (seed == 3)
        boxes, stored = problem(kind, rng), StoredRows(kernel, Dense(X), 1e6)
        K, best = exact_kernel(kernel, X), smo(boxes, stored, 1e-9, None)
        for noise in (0.0, 1e-14, 1e-7, 0.1):
            beta = np.clip(best.beta * (1 + noise * rng.normal(size=N)), boxes.low, boxes.high)
            points = best._replace(beta=beta)
            (lower,), (upper,), W = bounds(boxes, stored, points)
            primal, dual = exact_values(boxes, K, X, points, W)
            assert primal <= Fraction(upper)
            assert lower == -np.inf or Fraction(lower) <= dual
            closed += not noise and upper - lower <= 1e-6 * abs(upper)
        assert bounds(boxes, stored, best._replace(beta=3 * boxes.high)).lower == -np.inf
    assert closed >= 3


@pytest.mark.parametrize("gamma", [1e-9, 1e-3, 0.3, 30.0])
def test_stored_gaussian_rows_are_within_their_stated_rounding(gamma):
    X, kernel = np.random.default_rng(0).normal(size=(24, 2)) * 2 + 1e3, Gaussian(gamma=gamma)
    stored = StoredRows(kernel, Dense(X), 1e6)
    stored.add(np.arange(24))
    relative, scale = stored.rounding()
    error = abs(exact(stored.values) - exact_kernel(kernel, X))
    assert (error <= exact(relative * stored.values + np.outer(scale, scale))).all()
    assert relative < 1e-10
