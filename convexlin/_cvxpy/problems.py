"""Subclasses of ``cvxpy.Problem`` that mend what misleads in a solve. Each extends the last."""

from __future__ import annotations

import warnings
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.errors import InputError
from convexlin._cvxpy.balancing import NO_BOUND, Answer, ConicData, solve_in_any_units
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import stored


class GuardedProblem(cp.Problem):
    """A CVXPY problem whose value is the solver's own, and that will not divide by zero.

    CVXPY evaluates the objective again at the solver's point. If that lies 1e-11 outside the domain
    of an entropy, or has a denominator near zero, the result is −∞ or noise.
    """

    def get_problem_data(self, *args: Any, **options: Any) -> Any:
        # CVXPY would drop a term that is divided by zero, and return a wrong value in silence.
        nodes = walk([self]) if self.parameters() else ()
        for divisor in (node.args[1] for node in nodes if op(node) is Op.DIVIDE):
            if divisor.value is not None and not np.all(divisor.value):
                names = ", ".join(parameter.name() for parameter in divisor.parameters())
                raise InputError(
                    f"The problem divides by {names}, which is now zero. If it is a derived dual, "
                    "call dualize again: with a weight of zero the dual takes another form."
                )
        return super().get_problem_data(*args, **options)

    def unpack(self, solution: Any) -> None:
        with np.errstate(all="ignore"):
            super().unpack(solution)
        if solution.status in cp.settings.SOLUTION_PRESENT and solution.opt_val is not None:
            self._value = solution.opt_val


class BalancedProblem(GuardedProblem):
    """A problem that Clarabel, its default solver, solves in any units.

    Clarabel's tolerances are absolute below 1, and its own scaling stops at a factor of 10⁴. So on
    data in millions it can call a solvable problem infeasible. Here its answer is measured, and if
    that is poor, the problem is solved again in the units of ``balancing``. With any other solver,
    it is solved as CVXPY would solve it.
    """

    def solve(self, *args: Any, **options: Any) -> Any:
        settings = dict(options)
        solver = args[0] if args else settings.pop("solver", None if options else cp.CLARABEL)
        ignore_dpp, verbose = settings.pop("ignore_dpp", False), settings.pop("verbose", False)
        is_plain = len(args) < 2 and not settings.pop("warm_start", False) and not verbose
        known = all(hasattr(clarabel.DefaultSettings.default(), key) for key in settings)
        if not (str(solver).upper() == cp.CLARABEL and is_plain and known and self.variables()):
            return super().solve(*args, **options)
        data, chain, inverse = self.get_problem_data(
            cp.CLARABEL, ignore_dpp=ignore_dpp, solver_opts=settings
        )

        def run(conic: ConicData) -> Answer:
            numbers = {"P": conic.P, "c": conic.q, "A": conic.A, "b": conic.b}
            result = chain.solve_via_data(self, data | numbers, False, False, dict(settings))
            x, s, z = (np.array(vector) for vector in (result.x, result.s, result.z))
            return Answer(
                str(result.status), x, s, z, result.obj_val, result.iterations, result.solve_time
            )

        answer = solve_in_any_units(_conic_data(data), run)
        self.unpack_results(answer, chain, inverse)
        return self.value


def _conic_data(data: dict[str, Any]) -> ConicData:
    dims, size = data["dims"], data["c"].size
    widths = [1] * (dims.zero + dims.nonneg) + list(dims.soc)
    starts = np.cumsum([0, *widths], dtype=int)[:-1]
    apexes = starts[np.array(widths) > 2]
    widths += [side * (side + 1) // 2 for side in dims.psd]
    widths += [3] * (dims.exp + len(dims.p3d)) + [len(weights) + 1 for weights in dims.pnd]
    return ConicData(
        P=sp.csc_array(data.get("P", (size, size))),
        q=data["c"],
        A=sp.csc_array(data["A"]),
        b=data["b"],
        cone=np.repeat(np.arange(len(widths)), np.array(widths, dtype=int)),
        inequalities=slice(dims.zero, dims.zero + dims.nonneg),
        apexes=apexes,
    )


class DualProblem(BalancedProblem):
    """A derived dual, where a term t‖s‖ forces s = 0 once the parameter t is an absent bound.

    The solve sees that only in a variable that is stated to be nonnegative, as in ``signed``.
    """

    signed: Any = None

    def get_problem_data(self, *args: Any, **options: Any) -> Any:
        values = (p.value for p in self.parameters() if p.value is not None)
        if self.signed is not None and any(np.any(stored(v) >= NO_BOUND) for v in values):
            return BalancedProblem(self.signed, self.constraints).get_problem_data(*args, **options)
        return super().get_problem_data(*args, **options)


def status_of_solve(problem: cp.Problem, **options: Any) -> str | None:
    """Solve once for our own use, without warnings. None if the solver fails."""
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.solve(ignore_dpp=True, **options)
    except cp.SolverError:
        return None
    return problem.status
