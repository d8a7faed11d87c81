"""Newton's system and the scales that it gives, against dense algebra and Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Hessian
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.piecewise import NONPOSITIVE
from convexlin._problem.operators import Operator
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.newton.structure import Structure
from convexlin._solvers.limits import SolverLimits

NONE = np.zeros(0, dtype=int)


def problem_of(limits, normed=None):
    """Each row of the first matrix is a limit, and those of the second are one norm's."""
    m = limits.shape[0]
    terms, A = [Term(NONPOSITIVE, slice(0, m), Ball(np.ones(m)))], limits
    if normed is not None:
        A = sp.vstack([limits, normed])
        terms.append(Term(Norm(normed.shape[0]), slice(m, A.shape[0]), Ball(np.ones(1))))
    b, c = (Ball(np.zeros(side)) for side in A.shape)
    return Problem(tuple(terms), Operator.of_matrix(sp.csr_array(A)), b, c, Ball(np.zeros(1)))


def margins(height, width):
    """The row sums of a matrix variable, and its column sums."""
    return (
        sp.kron(np.ones((1, width)), sp.eye_array(height), "csr"),
        sp.kron(sp.eye_array(width), np.ones((1, height)), "csr"),
    )


ROWS, COLUMNS = margins(40, 15)
EYE, SHARED = sp.eye_array(600), sp.hstack([sp.vstack(margins(120, 6)), np.ones((126, 1))])
SUMS = {
    "rows": (sp.vstack([EYE, ROWS]), None, 40, 40),
    "both": (sp.vstack([COLUMNS, EYE, ROWS]), None, 55, 40),
    "a norm of sums": (sp.vstack([EYE, ROWS]), margins(120, 5)[1], None, None),
    "a norm of all": (sp.vstack([ROWS, COLUMNS]), EYE, 55, 0),
    "a shared variable": (sp.vstack([SHARED, sp.eye_array(721)]), None, None, 0),
}


@pytest.mark.parametrize("name", SUMS)
def test_sums_of_a_matrix_variable_are_solved_in_one_step(name):
    rng, (*matrices, long, disjoint) = np.random.default_rng(0), SUMS[name]
    problem, limits = problem_of(*matrices), SolverLimits(1e-6)
    structure, A = Structure(problem, limits, NONE), problem.A.dense_rows()
    assert long in (None, structure.long.sum())
    assert disjoint in (None, structure.disjoint.sum())
    first, *others = problem.terms
    hessians = [Hessian(rng.random(first.rows.stop) * (rng.random(first.rows.stop) < 0.8))]
    hessians += [f.envelope(rng.normal(size=f.width), np.ones(1) / 9).hessian for f, *_ in others]
    pairs = zip(hessians, problem.terms, strict=True)
    DA = np.vstack([np.array([h.times(v) for v in A[rows].T]).T for h, (_, rows, _) in pairs])
    g, ridge = rng.normal(size=problem.n), np.full(problem.n, 0.1)
    d, _ = NewtonSystem(problem, limits).factor(hessians, ridge).inverse(g, np.zeros(0))
    np.testing.assert_allclose(d, np.linalg.solve(A.T @ DA + np.diag(ridge), g), atol=1e-9)


def test_thousands_of_long_sums_are_not_approximated():
    assert NewtonSystem(problem_of(sp.vstack(margins(3200, 101))), SolverLimits(1e-6)).exact


def test_overlapping_windows_stay_a_band():
    windows = sp.diags_array([1.0] * 30, offsets=range(30), shape=(3970, 4000)).tocsr()[::5]
    assert not Structure(problem_of(windows), SolverLimits(1e-6), NONE).long.any()


COSTS = np.array([1, -2, 0.5, 3])
NESTED = {
    "exponentials": lambda x, v: (cp.exp(cp.sum(cp.exp(x)) / 10 - 1), [cp.norm(x) <= 5]),
    "entropy": lambda x, v: (cp.square(cp.pos(cp.sum_squares(x) - 1)) - cp.sum(cp.entr(x)), []),
    "two units": lambda x, v: (COSTS @ v, [cp.sum_squares(x) + cp.sum(cp.exp(v) - v) <= 20]),
    "a scaled ball": lambda x, v: (cp.norm1(x) / 9, [cp.norm(1e6 * cp.cumsum(x)) <= 5e6]),
}


@pytest.mark.parametrize("name", NESTED)
def test_the_units_of_a_variable_do_not_matter(name):
    def in_units(unit):
        x = unit * cp.Variable(4)
        cost, limits = NESTED[name](x, cp.Variable(4))
        return cp.Problem(cp.Minimize(cost + COSTS @ x), limits)

    optimum = in_units(1.0).solve("CLARABEL")
    for unit in 1e-4, 1.0, 1e4:
        found = in_units(unit).solve(method="convexlin", solver="first_order", max_iter=100)
        assert found == pytest.approx(optimum, rel=2e-6)
