"""Between a problem and a solver: the matrices on the way in, the unpacking on the way out."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
import osqp
import scipy.sparse as sp
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones


class Compiled:
    """A problem in a solver's standard form, with the objective  ½xᵀPx + qᵀx."""

    def __init__(self, problem: cp.Problem, solver: str, **options: Any) -> None:
        self._problem = problem
        self._data, self._chain, self._inverse = problem.get_problem_data(
            solver, solver_opts={}, **options
        )
        self.q = self._data["q" if solver == cp.OSQP else "c"]
        self.P = self._data.get("P", sp.csc_array((self.q.size, self.q.size)))
        self.A, self.b = self._data["A"], self._data["b"]

    def is_finite(self) -> bool:
        """Whether the matrices are free of infinities and NaN."""
        return bool(np.isfinite(self.P.data).all() and np.isfinite(self.A.data).all())

    def _unpack(self, result: Any) -> None:
        solution = self._chain.invert(result, self._inverse)
        for variable in self._problem.variables():
            variable.save_value(solution.primal_vars[variable.id])
        for constraint in self._problem.constraints:
            constraint.save_dual_value(solution.dual_vars[constraint.id])


class ForClarabel(Compiled):
    """The constraints are  b − Ax ∈ ``cones``.  Options go to ``get_problem_data``."""

    def __init__(self, problem: cp.Problem, **options: Any) -> None:
        super().__init__(problem, cp.CLARABEL, **options)
        self.cones = dims_to_solver_cones(self._data["dims"])
        self.has_exponential_cone = bool(self._data["dims"].exp)

    def same_as(self, other: ForClarabel) -> bool:
        """Whether the solver would be handed the very same numbers."""
        pairs = [(self.P, other.P), (self.q, other.q), (self.A, other.A), (self.b, other.b)]
        return vars(self._data["dims"]) == vars(other._data["dims"]) and all(
            a.shape == b.shape and not (a != b).sum() for a, b in pairs
        )

    def unpack(self, result: Any) -> None:
        """Fill in the problem's values from Clarabel's result, whatever its status."""
        solved = SimpleNamespace(
            x=np.array(result.x), z=np.array(result.z), status="Solved", obj_val=0.0,
            solve_time=result.solve_time, iterations=result.iterations,
        )  # fmt: skip
        self._unpack(solved)


class ForOSQP(Compiled):
    """The constraints are  ``lower`` ≤ Ax ≤ b."""

    def __init__(self, problem: cp.Problem) -> None:
        super().__init__(problem, cp.OSQP)
        F, G = self._data["F"], self._data["G"]
        self.lower = np.concatenate([self.b, np.full(len(G), -np.inf)])
        self.A, self.b = sp.csc_matrix(sp.vstack([self.A, F])), np.concatenate([self.b, G])
        self.P = sp.csc_matrix(self.P)

    def unpack(self, result: Any) -> None:
        """Fill in the problem's values from OSQP's result, whatever its status."""
        result.info.status_val = int(osqp.SolverStatus.OSQP_SOLVED)
        self._unpack(result)
