"""The answer to a problem that was written in CVXPY."""

from convexlin._models.results.base import BaseSolution


class ProblemSolution(BaseSolution):
    """What ``problem.solver_stats.extra_stats`` holds. The values are in the problem's variables.

    ``objective`` and ``certificate`` are in the units of the problem's own objective. ``solver``
    and ``form`` name the route, and ``history`` holds the bounds each time they were checked. A
    problem that is a named model gets that model's `Solution`, which has these and more.

    >>> import cvxpy as cp
    >>> x = cp.Variable(2)
    >>> problem = cp.Problem(cp.Maximize(cp.sum(x)), [cp.norm(x) <= 2**0.5])
    >>> round(problem.solve(method="convexlin"), 4)
    2.0
    >>> problem.solver_stats.extra_stats.certificate.certified
    True
    """
