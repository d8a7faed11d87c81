"""Powers, means, matrix norms and cones in each position, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin._certificate.general.referee import GeneralReferee
from convexlin._models.handwritten.model import HandWritten
from convexlin._models.solving import Request
from convexlin._problem.composite import Proposal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
A, TARGET = RNG.normal(size=(9, 6)), 2 * RNG.normal(size=6)
INSIDE = np.array([1.0, 0.9, 0.8, 1.1, 0.7, 1.2])
TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def matrix(x, shape=(2, 3)):
    return cp.reshape(x, shape, order="C")


ATOMS = {
    "sqrt": lambda x: -cp.sum(cp.sqrt(x)),
    "inv_pos": lambda x: cp.sum(cp.inv_pos(x)),
    "cube": lambda x: cp.sum(x**3),
    "fourth power": lambda x: cp.sum((A @ x) ** 4) / 50,
    "power of abs": lambda x: cp.sum(cp.abs(A @ x) ** 1.5),
    "power of neg": lambda x: cp.sum(cp.neg(x - 1) ** 2.5),
    "p-norms": lambda x: cp.norm(A @ x, 1.5) + cp.norm(x, 3),
    "quad_over_lin": lambda x: cp.quad_over_lin(x[:4] - 1, x[4] + x[5]),
    "geo_mean": lambda x: -cp.geo_mean(x, [1, 2, 0, 1, 3, 1]),
    "sigma_max": lambda x: cp.sigma_max(matrix(x, (3, 2))),
    "lambda_min": lambda x: -cp.lambda_min(A[:4] @ cp.diag(x) @ A[:4].T),
    "tr_inv": lambda x: cp.tr_inv(A[:3] @ cp.diag(x) @ A[:3].T),
}
POSITIONS = {
    "objective": lambda f, rest, level: (f + rest, []),
    "constraint": lambda f, rest, level: (rest, [f <= level]),
    "nested": lambda f, rest, level: (cp.square(cp.pos(f - level + 1)) + rest, []),
}


def built(atom, position):
    x = cp.Variable(6, value=INSIDE)
    f = atom(x)
    objective, constraints = POSITIONS[position](f, cp.sum_squares(x - TARGET), f.value)
    return cp.Problem(cp.Minimize(objective), constraints)


def require_enclosure(problem):
    """At the answer, and at points and multipliers that are ever further from it."""
    optimum, rng = problem.solve("CLARABEL", **TIGHT), np.random.default_rng(1)
    slack, stated = 2e-8 * abs(optimum), HandWritten(problem)
    best = stated.general.run(Request.of(tol=1e-6)).best
    assert best.certificate.certified
    referee = GeneralReferee(stated.reading.problem, 1e-6, stated.reading.sign)
    for noise in (0.0, 1e-8, 1e-5, 1e-2, 1.0):
        x, u = (v * (1 + noise * rng.normal(size=len(v))) for v in (best.primal.x, best.u))
        bounds = referee.certify(Proposal(x, u)).certificate
        assert bounds.lower - slack <= optimum <= bounds.upper + slack


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("name", ATOMS)
def test_the_bounds_enclose_the_optimum(name, position):
    require_enclosure(built(ATOMS[name], position))


SPELLINGS = {
    "sixth power, on x ≥ 0": lambda x: cp.sum(x**6),
    "sixth power, on the line": lambda x: cp.sum(cp.power(x, 6, approx=False)),
    "fourth power of a float": lambda x: cp.sum(x**4.0),
    "cube at its domain's edge": lambda x: cp.sum((A @ x + 1) ** 3),
    "inv_pos near its edge, nested": lambda x: cp.max(cp.inv_pos(A @ x + 1)) / 100,
    "quad_over_lin at the origin": lambda x: cp.quad_over_lin(x[:2], x[2]) + 30 * x[2],
    "cubed norm": lambda x: cp.norm(x) ** 3 + cp.norm(x, 3) ** 3,
    "root of a concave term": lambda x: -cp.sum(cp.sqrt(cp.minimum(x, 1))),
    "an unused root keeps its domain": lambda x: -cp.sqrt(x)[0],
    "over a concave term": lambda x: cp.quad_over_lin(x[1:], cp.sqrt(x[0])),
    "quad_over_lin by rows": lambda x: [1, 3] @ cp.quad_over_lin(matrix(x), x[0] + 1, axis=1),
    "geo_mean of a matrix": lambda x: -cp.geo_mean(matrix(x), [1, 2, 3, 4, 5, 1]),
    "geo_mean by columns": lambda x: -INSIDE[:3] @ cp.geo_mean(matrix(x), [1, 3], axis=0),
    "geo_mean of one": lambda x: -cp.geo_mean(x[:1]),
    "inv_prod": lambda x: cp.inv_prod(x[:3]),
    "lambda_max makes it symmetric": lambda x: cp.lambda_max(matrix(x[:4], (2, 2))),
    "symmetric to rounding": lambda x: cp.lambda_max(x[0] * (A[:3] * TARGET @ A[:3].T) / 9),
    "sigma_max of a row": lambda x: cp.sigma_max(matrix(x, (1, 6))),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_means_what_it_does_to_cvxpy(name):
    x = cp.Variable(6)
    problem = cp.Problem(cp.Minimize(SPELLINGS[name](x) + cp.sum_squares(x - TARGET)))
    problem.solve("CLARABEL", **TIGHT)
    optimum = problem.solution.opt_val
    assert problem.solve(method="convexlin") == pytest.approx(optimum, rel=2e-6)


def test_the_largest_eigenvalue_of_a_variable_that_is_not_declared_symmetric():
    Z = cp.Variable((3, 3))
    problem = cp.Problem(cp.Minimize(cp.lambda_max(Z)), [cp.trace(Z) == 3, Z[0, 1] == 1])
    assert problem.solve(method="convexlin") == pytest.approx(5 / 3, rel=1e-6)


@pytest.mark.parametrize(
    "cone",
    [
        lambda x: cp.SOC(x[0] + 1, A @ x),
        lambda x: cp.SOC(x[:3] / 2 + 1, matrix(x)),
        lambda x: cp.SOC(cp.Constant([1.0, 9.0]), matrix(x), axis=1),
        lambda x: cp.SOC(x[0], x[1] + 3),
    ],
)
def test_a_second_order_cone_has_cvxpys_multipliers(cone):
    x = cp.Variable(6)
    problem = cp.Problem(cp.Maximize(-cp.sum_squares(x - TARGET)), [cone(x)])
    require_enclosure(problem)
    theirs = problem.constraints[0].dual_value
    problem.solve(method="convexlin", tol=1e-9)
    for ours, expected in zip(problem.constraints[0].dual_value, theirs, strict=True):
        assert np.shape(ours) == np.shape(expected)
        assert ours == pytest.approx(expected, abs=1e-3)


def test_a_model_takes_a_cone_as_it_takes_a_norm():
    cone, norm = (
        cl.Model(A, A @ TARGET, cl.losses.Squared(), constraints=rule).solve()
        for rule in (lambda w, b: [cp.SOC(cp.Constant(1), w)], lambda w, b: [cp.norm(w) <= 1])
    )
    assert cone.objective == pytest.approx(norm.objective, rel=2e-6)
    assert str(cone.constraints).split()[-2:] == str(norm.constraints).split()[-2:]


x, t = cp.Variable(6, name="x"), cp.Variable(name="t")


@pytest.mark.parametrize(
    ("objective", "constraints", "status"),
    [
        (-cp.sum(cp.sqrt(x)), [x[0] <= -1], "infeasible"),
        (cp.quad_over_lin(x, t), [t <= -1], "infeasible"),
        (t, [cp.SOC(t, x), x[0] >= 2, t <= 1], "infeasible"),
        (cp.sum(x) / 7 - cp.geo_mean(x), [], "unbounded"),
        (cp.norm(x, 3) - x[0] - x[1], [], "unbounded"),
    ],
)
def test_no_optimum_is_proved(objective, constraints, status):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(method="convexlin")
    assert problem.status == status


@pytest.mark.parametrize(
    ("objective", "constraints", "remedy"),
    [
        (-cp.harmonic_mean(x), [], r"cp.power\(x, p\)"),
        ((cp.norm(x) - 1) ** 3, [], r"cp.pos\("),
        (t**1.0001, [], "approx=False"),
        (cp.matrix_frac(x, cp.diag(x)), [], "cp.bmat"),
        (t, [cp.ExpCone(x[0], x[1], t)], "cp.rel_entr"),
        (t, [cp.FiniteSet(t, [1, 2])], "HIGHS"),
        (cp.abs(t - 1j), [], "real and imaginary"),
    ],
)
def test_a_refusal_says_what_to_write(objective, constraints, remedy):
    with pytest.raises(cl.InputError, match=remedy):
        cp.Problem(cp.Minimize(objective), constraints).solve(method="convexlin")


def test_options_of_cvxpys_compiler_change_nothing():
    problem = cp.Problem(cp.Minimize(cp.inv_pos(t) + t))
    value = problem.solve(method="convexlin", ignore_dpp=True, canon_backend="SCIPY")
    assert value == pytest.approx(2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("root", ["power", "geo_mean"])
def test_a_root_that_constraints_hold_at_zero_gains_nothing_from_their_rounding(root):
    x, target = cp.Variable(4), np.array([1, 2, 3, 0.5])
    if root == "power":
        goal = 1e-5 * cp.power(x[0] + x[1] - 1, 0.1) - cp.sum_squares(x - target) / 100
        problem, optimum = cp.Problem(cp.Maximize(goal + 1), [x[0] + x[1] == 1]), 0.98
    else:
        limits = [cp.sum(x) == 1, x[1] + x[2] + x[3] >= 1]
        problem, optimum = cp.Problem(cp.Maximize(1e-3 * cp.geo_mean(x) + 1), limits), 1.0
    problem.solve(method="convexlin", strict=False, max_iter=200)
    bounds = problem.solver_stats.extra_stats.certificate
    assert bounds.lower <= optimum <= bounds.upper
