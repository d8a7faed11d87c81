"""An idiom is replaced only by a function with the same values."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin.duality.marking.problems.maximization import Maximization

x, t = cp.Variable(3, value=[0.2, 0.5, 0.7]), cp.Variable(value=0.8)
w, Q = np.array([1.0, 2, 3]), np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    "cost",
    [
        cp.log(cp.sum(cp.exp(x))),
        cp.log(w @ cp.exp(-x)),
        cp.sum(cp.log(2 + 3 * cp.exp(x))),
        cp.sum(cp.log1p(cp.exp(x))),
        x @ cp.log(x / w),
        cp.sum(cp.multiply(2 - 2 * x, cp.log(1 - x))),
        cp.sqrt(x @ Q @ x + 1),
        cp.quad_form(x - w, Q) / (4 * t),
        1 / (4 * t) * cp.sum_squares(x),
        -3 / (-t),
    ],
)
def test_an_idiom_becomes_convex_and_keeps_its_value(cost):
    problem = cp.Problem(cp.Minimize(cost), [t >= 0])
    side = Maximization.of(problem)
    assert side.convex
    assert not problem.is_dcp()
    assert -side.value() == pytest.approx(cost.value)


@pytest.mark.parametrize(
    "cost",
    [cp.sum_squares(x) / t, x @ cp.log(x + 1), cp.sqrt(x @ x - 1), cp.log(-w @ cp.exp(x) + 9)],
)
def test_a_look_alike_is_left_alone(cost):
    assert not Maximization.of(cp.Problem(cp.Minimize(cost))).convex
