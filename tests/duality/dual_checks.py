"""What it means for a derived dual to be right, judged by solving the primal with CVXPY."""

import cvxpy as cp
import numpy as np
import pytest

from convexlin.duality import dualize


def optimal_value(problem):
    # CVXPY's form of sum_largest fails if its argument already has a value.
    for variable in problem.variables():
        variable.save_value(None)
    with np.errstate(all="ignore"):
        problem.solve(solver="CLARABEL", ignore_dpp=True)
    assert problem.status.startswith("optimal")
    return problem.solution.opt_val


def assert_strong_duality(primal, *, again=False, tol=1e-5):
    """Equal values, an optimal recovered point and, if asked, the same for the dual's dual."""
    dual = dualize(primal)
    assert type(dual.problem.objective) is not type(primal.objective)
    assert not {v.id for v in dual.problem.variables()} & {v.id for v in primal.variables()}
    optimum = pytest.approx(optimal_value(primal), rel=tol, abs=tol)
    value = dual.solve()
    assert value == optimum, (value, optimum)

    point = dual.recover()
    assert set(point) == set(primal.variables())
    # Solving near the point judges it without evaluating an atom at the edge of its domain.
    near = [cp.abs(x - value) <= 1e-3 for x, value in point.items()]
    assert optimal_value(cp.Problem(primal.objective, primal.constraints + near)) == optimum
    if again:
        assert dualize(dual.problem).solve() == optimum
    return dual


def named(value, name):
    return cp.Constant(np.asarray(value, dtype=float), name=name)
