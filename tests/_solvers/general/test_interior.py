"""The interior point method on norms, epigraphs and smooth terms, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin._solvers.general import routes

RNG = np.random.default_rng(0)
SIDE = 12
IMAGE = np.kron(RNG.random((3, 3)), np.ones((4, 4))) + 0.1 * RNG.normal(size=(SIDE, SIDE))
POINTS, WIDE = RNG.normal(size=(120, 40)), RNG.normal(size=(30, 330))
X = POINTS[:, :5]
SIGNS = np.sign(X @ [1, -1, 0.5, 0, 0] + RNG.normal(size=len(X)))


def denoising(U):
    return cp.sum_squares(U - IMAGE) + 0.3 * cp.tv(U), []


def inpainting(U):
    known = np.random.default_rng(1).random(IMAGE.shape) < 0.5
    return cp.tv(U), [cp.multiply(known, U) == known * IMAGE]


def variation_within_a_ball(U):
    return cp.tv(U), [cp.norm(U - IMAGE, "fro") <= 1]


def limited_variation(U):
    return cp.sum(cp.abs(U - IMAGE)), [cp.tv(U) <= 10]


def photon_counts(U):
    return cp.sum(U - cp.multiply(abs(IMAGE), cp.log(U))) + 0.2 * cp.tv(U), []


def entropy_and_variation(U):
    return cp.sum(cp.kl_div(U, abs(IMAGE))) + 0.2 * cp.tv(U), []


def enclosing_ball(centre):
    return cp.max(cp.norm(POINTS - centre, axis=1)), []


def enclosing_ball_by_squares(centre):
    return cp.max(cp.sum(cp.square(POINTS - centre), axis=1)), []


def geometric_median(centre):
    return cp.sum(cp.norm(POINTS - centre, axis=1)), []


def square_root_lasso_that_interpolates(w):
    return cp.norm(WIDE @ w - SIGNS[:30]) + 0.05 * cp.norm1(w), []


def basis_pursuit_denoising(w):
    return cp.norm1(w), [cp.norm(WIDE @ w - SIGNS[:30]) <= 0.5]


def largest_logistic_losses(w):
    return cp.sum_largest(cp.logistic(-cp.multiply(SIGNS, X @ w)), 100) + cp.norm(w), []


def limited_losses(w):
    huber, exponential = cp.huber(X @ w - SIGNS, 0.5), cp.exp(X @ w)
    return -cp.sum(w), [cp.sum(huber) <= 80, cp.sum(exponential) <= 150, cp.norm1(w) <= 1]


def concomitant_lasso(w):
    spread = cp.Variable()
    return cp.quad_over_lin(X @ w - SIGNS, spread) + spread + cp.norm1(w), []


def limited_risk_and_entropy(w):
    limits = [cp.quad_form(w, X.T @ X) <= 30, cp.sum(cp.entr(w)) >= 1.5, cp.sum(w) == 1]
    return -np.arange(5) @ cp.sqrt(w), limits


SHAPES = {
    IMAGE.shape: [
        denoising,
        inpainting,
        variation_within_a_ball,
        limited_variation,
        photon_counts,
        entropy_and_variation,
    ],
    (1, 40): [enclosing_ball, enclosing_ball_by_squares, geometric_median],
    (330,): [square_root_lasso_that_interpolates, basis_pursuit_denoising],
    (5,): [largest_logistic_losses, limited_losses, concomitant_lasso, limited_risk_and_entropy],
}
CASES = [pytest.param(f, shape, id=f.__name__) for shape, each in SHAPES.items() for f in each]


def solved(objective, constraints, **options):
    """Our solution, once its bounds are seen to hold Clarabel's optimum."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    best = problem.solve("CLARABEL", canon_backend=cp.SCIPY_CANON_BACKEND)
    problem.solve(method="convexlin", **options)
    solution, slack = problem.solver_stats.extra_stats, 1e-7 * abs(best)
    assert solution.certificate.lower - slack <= best <= solution.certificate.upper + slack
    return solution


@pytest.mark.parametrize(("write", "shape"), CASES)
def test_auto_certifies_it_in_few_interior_point_steps(write, shape):
    assert solved(*write(cp.Variable(shape)), max_iter=45).solver == "interior_point"


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_the_units_of_a_ball_do_not_matter(unit):
    centre, radius = cp.Variable((1, 2)), cp.Variable()
    corners = unit * np.array([[0, 0], [6, 0], [0, 8], [1, 1], [3, 2]])
    problem = cp.Problem(cp.Minimize(radius), [cp.norm(corners - centre, axis=1) <= radius])
    assert problem.solve(method="convexlin", solver="interior_point") == pytest.approx(5 * unit)


@pytest.mark.parametrize("in_constraint", [False, True])
def test_a_quadratic_over_linear_may_end_at_its_origin(in_constraint):
    """With the best t it is 2 ‖x‖, whose kink holds x at 0."""
    x, t, level = cp.Variable(5), cp.Variable(), cp.Variable()
    ratio, rest = cp.quad_over_lin(x, t), t + cp.sum_squares(X[:5] @ x - 0.01)
    problem = cp.Problem(cp.Minimize(ratio + rest))
    if in_constraint:
        problem = cp.Problem(cp.Minimize(level + rest), [ratio <= level])
    assert problem.solve(method="convexlin") == pytest.approx(5e-4, rel=2e-6)


def test_an_optimum_of_zero_at_the_apex_of_a_cone_is_exact():
    x, t = cp.Variable(4), cp.Variable()
    assert cp.Problem(cp.Minimize(cp.quad_over_lin(x, t) + t)).solve(method="convexlin") == 0


def test_it_takes_over_when_newtons_method_is_slow_on_a_smooth_loss(monkeypatch):
    w = cp.Variable(5)
    cost = cp.sum(cp.logistic(-cp.multiply(SIGNS, X @ w))) + 3 * cp.norm(w)
    assert solved(cost, []).solver == "first_order"
    monkeypatch.setattr(routes, "_SMOOTH_STEPS", 2)
    assert solved(cost, [], warm_start=False).solver == "interior_point"


def test_a_refusal_says_what_it_takes():
    problem = cp.Problem(cp.Minimize(cp.normNuc(cp.Variable((3, 3)) - 1)))
    with pytest.raises(cl.InputError, match="Euclidean norms"):
        problem.solve(method="convexlin", solver="interior_point")


def test_a_sum_whose_rounding_exceeds_the_multipliers_room_is_taken_precisely():
    points = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
    points[:2] = [[2, 0, 0], [-2, 0, 0]]
    centre = cp.Variable((1, 3))
    problem = cp.Problem(cp.Minimize(cp.max(cp.norm(points - centre, axis=1))))
    problem.solve(method="convexlin", solver="interior_point", tol=1e-9)
    assert problem.value == pytest.approx(2.0, rel=1e-9)


def test_a_long_chain_of_states_leaves_no_more_residual_than_its_cones_have_room_for():
    steps, h = 500, 0.04
    place, speed, thrust = (cp.Variable((steps + k, 3)) for k in (1, 1, 0))
    rules = [
        speed[1:] == speed[:-1] + h * (thrust - np.array([[0, 0, 1]])),
        place[1:] == place[:-1] + h * speed[:-1],
        *(place[0] == [50, 50, 100], speed[0] == [-10, 0, -10], place[-1] == 0, speed[-1] == 0),
        cp.norm(thrust, axis=1) <= 3,
        place[:-2, 2] >= 0.3 * cp.norm(place[:-2, :2], axis=1),
    ]
    problem = cp.Problem(cp.Minimize(h * cp.sum(cp.norm(thrust, axis=1))), rules)
    ours = problem.solve(method="convexlin", solver="interior_point")
    assert ours == pytest.approx(problem.solve("CLARABEL"), rel=2e-6)
