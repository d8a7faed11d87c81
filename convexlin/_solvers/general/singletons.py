"""The multipliers of rows that hold one variable alone, such as bounds and penalties.

They follow from the others', by  Aᵀu + c = 0.  Each row starts at its own slope, and what is left
of the equation goes to the rows for which it adds least to the gap.
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.composite import Problem, best_of_each
from convexlin._problem.functions.base import Numbers, Scalar
from convexlin._problem.functions.piecewise import Piecewise

_TINY_STEP = 1e-200
"""The envelope with this step is the function, and has a slope at the edge of the domain too."""
_ROUNDS = 3
"""A penalty and two bounds can share one variable's remainder."""


def slopes_at(function: Scalar, z: Numbers) -> tuple[Numbers, Numbers]:
    """A slope and the curvature at each z. At a kink, both are zero."""
    if isinstance(function, Piecewise) and not function.q:
        ends = np.nan_to_num(function.slopes, posinf=0.0, neginf=0.0)
        return np.select([z < 0, z > 0], list(ends)), np.zeros(len(z))
    found = function.envelope(z, np.full(len(z), _TINY_STEP))
    return found.slope, found.hessian.diagonal


@np.errstate(all="ignore")
def with_singleton_multipliers(problem: Problem, x: Numbers, u: Numbers, rows: Numbers) -> Numbers:
    """u with new entries for these rows, which are sorted and whose functions are scalar."""
    outer, w = problem.A.outer.value, problem.weights.value[rows]
    variables, entries = outer.indices[outer.indptr[rows]], outer.data[outer.indptr[rows]]
    z = entries * x[variables] + problem.b.value[rows]
    slope, low, high, curvature = np.zeros((4, len(rows)))
    for function, span, _ in problem.terms:
        at = slice(*np.searchsorted(rows, [span.start, span.stop]))
        if not isinstance(function, Scalar) or at.start == at.stop:
            continue
        low[at], high[at] = function.slopes
        slope[at], curvature[at] = slopes_at(function, z[at])
    u = u.copy()
    u[rows] = w * slope
    residual = problem.A.transposed_times(u) + problem.c.value
    for _ in range(min(np.bincount(variables).max(initial=0), _ROUNDS)):
        wanted = -residual[variables] / entries
        change = np.clip(u[rows] + wanted, w * low, w * high) - u[rows]
        cost = np.where(curvature > 0, wanted**2 / (2 * w * curvature), abs(wanted * z))
        best = best_of_each(variables, np.where(change != 0, -cost, -np.inf), problem.n)
        u[rows[best]] += change[best]
        residual[variables[best]] += change[best] * entries[best]
    return u
