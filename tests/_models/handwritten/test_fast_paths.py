"""A hand-written dual takes its model's route, and slack variables change no route."""

import cvxpy as cp
import numpy as np
import pytest
from _models.handwritten.spellings import APART, N, S, T, X, Y, mul, sq, total

from convexlin._models.general.wording import read
from convexlin._models.handwritten import register
from convexlin._models.handwritten.model import HandWritten
from convexlin._problem.reading import linear
from convexlin._solvers.general.presolve import Presolved
from convexlin._solvers.general.routes import Routes

register()
K = np.exp(-np.sum((X[:, None] - X) ** 2, axis=2) / 4)
Q = cp.psd_wrap(np.outer(Y, Y) * K)
YX = Y[:, None] * X


def most(objective, *constraints):
    return cp.Problem(cp.Maximize(objective), list(constraints))


def entropy(a, C):
    return total(cp.entr(a) + cp.entr(C - a))


def with_w(a, _):
    w = cp.Variable(3)
    return most(total(a) - sq(w) / 2, w == YX.T @ a, a >= 0, a <= 2, Y @ a == 0)


def with_attributes(*_):
    a = cp.Variable(N, bounds=[0, S])
    return cp.Problem(cp.Minimize(3 * sq(a @ YX) - 2 * total(a) + 5), [total(mul(a, Y)) == 0])


DUALS = {
    "svm": lambda a, _: most(total(a) - sq(X.T @ mul(Y, a)) / 2, a >= 0, a <= 2, Y @ a == 0),
    "svm with w": with_w,
    "svm with attributes": with_attributes,
    "svm, signed": lambda a, _: most(
        Y @ a - sq(X.T @ a) / 2, mul(Y, a) >= 0, mul(Y, a) <= 2, total(a) == 0
    ),
    "svm, no intercept": lambda a, _: most(total(a) - sq(YX.T @ a) / 2, a >= 0, a <= 2),
    "hard margin": lambda a, _: most(
        total(a) - sq(X.T @ mul(APART, a)) / 2, a >= 0, APART @ a == 0
    ),
    "squared hinge": lambda a, _: most(total(a) - sq(YX.T @ a) / 2 - sq(a) / 4, a >= 0, Y @ a == 0),
    "L1 svm": lambda a, _: most(total(a), cp.norm_inf(YX.T @ a) <= 1, a >= 0, a <= 2, Y @ a == 0),
    "logistic": lambda a, _: most(entropy(a, 2) - sq(YX.T @ a) / 2, Y @ a == 0),
    "logistic, scaled": lambda a, _: most(3 * entropy(a / 3, 1) - sq(YX.T @ a) / 2, Y @ a == 0),
    "ridge": lambda a, _: most(T @ a - sq(a) / 4 - sq(X.T @ a) / 8, total(a) == 0),
    "lasso": lambda a, _: most(-sq(a - T), cp.abs(X.T @ a) <= 3),
    "non-negative lasso": lambda a, _: most(-sq(a - T), X.T @ a <= 3, total(a) == 0),
    "elastic net": lambda a, _: most(T @ a - sq(a) - sq(cp.pos(cp.abs(X.T @ a) - 1))),
    "huber": lambda a, _: most(T @ a - sq(a) / 4 - sq(X.T @ a), cp.abs(a) <= 1, total(a) == 0),
    "quantile": lambda a, _: most(T @ a - sq(X.T @ a), a >= -0.3, a <= 0.7, total(a) == 0),
    "svr": lambda a, _: most(
        T @ a - 0.3 * cp.norm1(a) - sq(X.T @ a) / 2, cp.abs(a) <= 2, total(a) == 0
    ),
    "kernel svm": lambda a, _: most(total(a) - cp.quad_form(a, Q) / 2, a >= 0, a <= 9, a @ Y == 0),
    "kernel svm, labels outside": lambda a, _: most(
        total(a) - cp.quad_form(mul(Y, a), cp.psd_wrap(K)) / 2, a >= 0, a <= 9, a @ Y == 0
    ),
    "kernel ridge": lambda a, _: most(2 * T @ a - sq(a) - cp.quad_form(a, cp.psd_wrap(K))),
    "kernel svr, two vectors": lambda a, b: most(
        T @ (a - b) - 0.3 * total(a + b) - cp.quad_form(a - b, cp.psd_wrap(K)) / 2,
        *(a >= 0, a <= 2, b >= 0, b <= 2, total(a - b) == 0),
    ),
}


@pytest.fixture(params=["folded", "kept"])
def data_matrices(request, monkeypatch):
    """A small data matrix is folded into the sparse part, and a large one is kept as it is."""
    if request.param == "kept":
        monkeypatch.setattr(linear, "_SMALL_PRODUCT", 0)


@pytest.mark.usefixtures("data_matrices")
@pytest.mark.parametrize("name", DUALS)
def test_a_known_dual_needs_no_general_route(name, monkeypatch):
    mine, theirs = (DUALS[name](cp.Variable(N), cp.Variable(N)) for _ in range(2))
    for route in ("_interior", "_plain"):
        monkeypatch.setattr(Routes, route, lambda self: pytest.fail("a general route ran"))
    value = mine.solve(method="convexlin")
    assert value == pytest.approx(theirs.solve(solver="CLARABEL"), rel=1e-6)
    if name != "L1 svm":  # a linear program's multipliers need not be unique
        for a, b in zip(mine.constraints, theirs.constraints, strict=True):
            np.testing.assert_allclose(a.dual_value, b.dual_value, atol=2e-3)


@pytest.mark.parametrize(
    "problem",
    [
        lambda a: most(total(a) - sq(YX.T @ a), a >= 0, a <= 2, Y @ a == 1),
        lambda a: most(total(a) - sq(YX.T @ a), a >= 0.1, a <= 2, Y @ a == 0),
        lambda a: most(total(a) - sq(YX.T @ a - 1), a >= 0, a <= 2),
        lambda a: most(total(a) - cp.norm(YX.T @ a), a >= 0, a <= 2),
    ],
)
def test_a_near_miss_is_no_model_and_is_still_solved(problem):
    mine = problem(cp.Variable(N))
    assert HandWritten(mine).general.known is None
    expected = problem(cp.Variable(N)).solve(solver="CLARABEL")
    assert mine.solve(method="convexlin") == pytest.approx(expected, rel=1e-6)


def test_the_dual_of_a_hard_margin_on_overlapping_classes_is_unbounded():
    a = cp.Variable(N)
    problem = most(total(a) - sq(YX.T @ a) / 2, a >= 0, Y @ a == 0)
    assert problem.solve(method="convexlin") == np.inf
    assert problem.status == "unbounded"


def hinge(w, s):
    return total(cp.pos(1 - YX @ w)), []


def absolute(w, s):
    return cp.norm1(X @ w - T), []


def squares(w, s):
    return sq(X @ w - T), []


@pytest.mark.usefixtures("data_matrices")
@pytest.mark.parametrize(
    ("plain", "lifted"),
    [
        (hinge, lambda w, s: (total(s), [YX @ w >= 1 - s, s >= 0])),
        (hinge, lambda w, s: (-total(s), [YX @ w - 1 >= s, s <= 0])),
        (hinge, lambda w, s: (total(cp.pos(s)), [2 * s == 2 - 2 * YX @ w])),
        (absolute, lambda w, s: (total(s), [-s <= X @ w - T, X @ w - T <= s])),
        (squares, lambda w, s: (sq(s), [s + T == X @ w])),
        (squares, lambda w, s: (sq(s), [s >= cp.abs(X @ w - T)])),
    ],
)
def test_slacks_and_definitions_are_gone_before_any_solver_starts(plain, lifted):
    def declared(spelling):
        w = cp.Variable(3)
        loss, rules = spelling(w, cp.Variable(N))
        return cp.Problem(cp.Minimize(loss + 4 * cp.norm(w)), rules)

    mine, theirs = declared(lifted), declared(lifted)
    assert Presolved(read(mine).problem).problem.n == 3
    expected = declared(plain).solve(solver="CLARABEL")
    assert mine.solve(method="convexlin", tol=1e-9) == pytest.approx(expected, rel=1e-7)
    theirs.solve(solver="CLARABEL")
    for a, b in zip(mine.constraints, theirs.constraints, strict=True):
        np.testing.assert_allclose(a.dual_value, b.dual_value, atol=2e-3)
