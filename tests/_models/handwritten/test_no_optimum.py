"""Proofs of infeasibility and of unboundedness come early, and only where they are true."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin._certificate.general.witness import falls_for_ever
from convexlin._models.handwritten import register
from convexlin._problem.reading.reader import Reading

register()
RNG = np.random.default_rng(0)
a, b, t, x = cp.Variable(), cp.Variable(), cp.Variable(), cp.Variable(300)
S = cp.Variable((4, 4), symmetric=True)
X, SIGNAL, FEW = RNG.normal(size=(20, 300)), RNG.normal(size=300), RNG.normal(size=(2, 4))


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


@pytest.mark.parametrize(
    "problem",
    [
        least(cp.sum_squares(x - SIGNAL), cp.abs(cp.diff(x)) <= 1e-3, x[0] == 0, x[-1] == 5),
        least(cp.sum_squares(x - SIGNAL), cp.tv(x) <= 1, x[0] == 0, x[-1] == 5),
        least(cp.sum_squares(X @ x - 1) + cp.norm1(x), x >= 0, cp.sum(x) <= -1),
        least(cp.norm1(x), X @ x == 1, cp.norm1(x) <= 0.1),
        least(cp.norm1(x), cp.sum(x) >= 301, cp.abs(x) <= 1),
    ],
)
def test_a_solvers_own_multipliers_prove_a_conflict(problem, monkeypatch):
    monkeypatch.setattr("convexlin._models.general.diagnosis.Routes", None)
    assert problem.solve(method="convexlin") == np.inf
    assert set(problem.solver_stats.extra_stats.conflict) == set(problem.constraints)


@pytest.mark.parametrize(
    "problem",
    [
        least(-cp.log_det(S)),
        least(-cp.log_det(S), S[0, 0] <= 1),
        least(-cp.log_det(S) + cp.trace(FEW.T @ FEW @ S)),
        least(-cp.log(a) - cp.log(b), a <= 1),
        least(-cp.sqrt(a) + cp.square(b)),
        least(-S[1, 1], S >> 0, S[0, 0] == 1),
    ],
)
def test_a_slow_fall_and_a_singular_ray_are_proved(problem):
    assert problem.solve(method="convexlin") == -np.inf


@pytest.mark.parametrize(
    ("problem", "direction"),
    [
        (least(-a, 1e-20 * a + b <= 0, b >= -1, a <= t), {a: 1, b: 0, t: 1}),
        (least(-b, cp.norm(cp.hstack([a, b])) <= t, t <= a), {a: 1, b: 1e-8, t: 1}),
        (least(-cp.log(a) + 1e-20 * t, a <= t), {a: 1, t: 1}),
        (least(-cp.log(a) + cp.abs(a - t), a <= 1), {a: 0, t: 1}),
        (least(-cp.log(a) - t + b, a <= 1, t <= b), {a: 0, b: 1, t: 1}),
        (least(cp.inv_pos(a)), {a: 1}),
        (
            least(t / 2 - cp.log(t) - 1e8 * b, cp.norm(cp.hstack([a, b])) <= t, t <= a),
            {a: 1, b: 1e-8, t: 1},
        ),
        (  # the matrix is definite, in units that differ
            least(
                cp.trace(np.array([[1e8, 0.75], [0.75, 1e-8]]) @ S[:2, :2]) - cp.log_det(S[:2, :2])
            ),
            {S: np.pad([[0, -2e-8 / 3], [-2e-8 / 3, 1]], (0, 2))},
        ),
    ],
)
def test_a_bounded_problem_has_no_ray(problem, direction):
    reading = Reading(problem)
    assert not falls_for_ever(reading.problem, reading.point(direction))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("atom", [lambda z: -cp.log(z), cp.inv_pos])
def test_a_ray_needs_a_start_with_a_finite_objective(atom):
    problem = least(atom(a) - b, a <= 0)
    problem.solve(method="convexlin", strict=False)
    assert problem.status == cp.OPTIMAL_INACCURATE
