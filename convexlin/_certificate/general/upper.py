"""The upper bound: optimum ≤ P(x) for a feasible x, with every rounding error counted against x.

No float64 vector meets a general equality exactly. So a constraint may be missed by a stated share
of its terms. For the optimal multipliers u, the optimum is at most P(x) + |u|ᵀviolation, and the
point is charged twice that, at the multipliers that were found.

Constraints that hold a root at 0 have no optimal multipliers. A miss δ then gains δ^(1/k), which no
multiple of δ covers. So a root whose argument is no larger than the miss could make it is judged as
if that were 0. The constraint around it may then be missed by more, and the test is repeated, which
follows roots of roots to any depth. Every other root is smooth over the reach of the miss. If it is
steeper there than its multiplier says, the charge grows by that factor.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR
from convexlin._problem.ball import summed
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.epigraph import Epigraph

_FAR = 1e4
"""A point this much further out than the data asks earns no larger allowance by its size."""
_OF_OTHERS = 1e-3
"""A variable at zero counts as at least this share of the average variable, related or not."""
_OF_OFFSET, _ROUNDING = 1e-2, 1e-13
"""However large a constraint's terms, it may miss only this share of its constant, or theirs."""
_LEVERAGE = 10.0
"""A relative miss may move one variable by so many times that share of all the variables' sum."""
LARGEST_ALLOWANCE = 1e-6
"""No caller lets a larger relative miss pass."""


class Primal(NamedTuple):
    """A point, its arguments z = A x + b with their error, and its objective.

    ``at_most`` leaves out the ``violation``. ``excess`` is each row's, as a share of its terms.
    ``size`` is the sum of the magnitudes of the objective's terms. ``grounded`` is the same point
    without what its roots may have gained from the violation, if they may have gained anything.
    """

    x: Numbers
    z: Numbers
    error: Numbers
    objective: float
    at_most: float
    size: float
    violation: Numbers
    excess: Numbers
    terms: tuple[Term, ...]
    grounded: Primal | None = None

    @property
    def at_least(self) -> float:
        """Of the objective at this point, which may be below the optimum if it is infeasible."""
        return 2 * self.objective - self.at_most - 4 * FORMULA_ERROR * self.size

    def bound(self, u: Numbers, allowance: float) -> float:
        if self.grounded:
            return self.grounded.bound(u, allowance)
        if not (self.excess <= allowance).all() or math.isnan(self.at_most):
            return math.inf
        return self.at_most + self.charge(u)

    def charge(self, u: Numbers) -> float:
        if not (priced := float(abs(u) @ self.violation)):
            return 0.0
        steeper = [
            float(np.max(f.understatement(self.z[rows], u[rows] / f.spread(weights.value))))
            for f, rows, weights in self.terms
            if f.root > 1
        ]
        return 2 * max(steeper, default=1.0) * priced


def evaluate(problem: Problem, x: Numbers, optimum: Numbers | None = None) -> Primal:
    """A known ``optimum`` shows how large the variables have any need to be."""
    z, error = problem.arguments(x)
    primal = grounded = _evaluated(problem, x, z, error, optimum)
    while (owed := _owed_to_miss(problem, grounded)).any():
        z, error = np.where(owed, 0.0, (z, error))
        grounded = _evaluated(problem, x, z, error, optimum)
    return primal if grounded is primal else primal._replace(grounded=grounded)


def _evaluated(
    problem: Problem, x: Numbers, z: Numbers, error: Numbers, optimum: Numbers | None
) -> Primal:
    objective, doubt = linear_part(problem, x)
    at_most, size, violation = objective + doubt, abs(objective), np.zeros(len(z))
    for function, rows, weights in problem.terms:
        violation[rows] = function.violation(z[rows], error[rows])
        if function.indicator:
            continue
        values = function.upper(z[rows], error[rows])
        finite = np.isfinite(values).all()
        total, doubt = summed(weights.value * values) if finite else (math.inf, 0.0)
        at_most += total + doubt + float((weights.radius + 2 * EPS * weights.value) @ abs(values))
        objective += float(np.sum(weights.value * function.upper(z[rows], 0 * error[rows])))
        size += float(weights.value @ abs(values))
    at_most += len(problem.terms) * EPS * size
    excess = violation
    if violation.any():
        sizes = np.clip(_FAR * problem.reach, abs(x) / _FAR, abs(x))
        if optimum is not None:
            needed = _FAR * np.maximum(problem.sizes(optimum), 1.0)
            sizes = np.minimum(sizes, np.maximum(needed, abs(x) / _FAR**2))
        excess = _excess(problem, sizes, z, violation)
    return Primal(x, z, error, objective, at_most, size, violation, excess, problem.terms)


def _owed_to_miss(problem: Problem, primal: Primal) -> Numbers:
    """The arguments of roots that are positive, but perhaps only because a constraint is missed."""
    roots = np.zeros(len(primal.z), dtype=bool)
    for function, rows, _ in problem.terms:
        if function.root > 1:
            roots[rows][: function.split if isinstance(function, Epigraph) else None] = True
    if not (roots.any() and 0 < (miss := primal.excess.max()) <= LARGEST_ALLOWANCE):
        return np.zeros_like(roots)
    move = _LEVERAGE * miss * (abs(primal.x) @ problem.column_norms)
    return roots & (primal.z > 0) & (primal.z <= move * problem.row_norms)


def _excess(problem: Problem, sizes: Numbers, z: Numbers, violation: Numbers) -> Numbers:
    """A row without a constant has no scale of its own where its variables are zero."""
    b, missed = abs(problem.b.value), violation > 0
    offsets = b if problem.offsets is None else problem.offsets
    terms = problem.A.magnitude(sizes) + offsets
    if (scaleless := missed & (offsets == 0)).any():
        floored = problem.A.magnitude(np.maximum(sizes, _floors(problem, sizes))) + offsets
        for function, rows, _ in problem.terms:
            if isinstance(function, Epigraph) and scaleless[rows].any():
                floored[rows] = function.with_sums(z[rows], floored[rows])
        terms[scaleless] = floored[scaleless]
    gross = (offsets > 0) & (violation > np.maximum(_OF_OFFSET * offsets, _ROUNDING * terms))
    return np.where(missed, violation / np.where(gross, np.minimum(offsets, terms), terms), 0.0)


def _floors(problem: Problem, sizes: Numbers) -> Numbers:
    """The size of a variable's other entries, or what the constants of its own rows ask of it."""
    A, units = problem.A, problem.column_norms
    average, own = np.mean(sizes * units) / units, np.zeros(problem.n)
    for run in problem.runs or [slice(0, problem.n)]:
        if run.stop > run.start:
            own[run] = np.mean(sizes[run] * units[run]) / units[run]
    squares = A.column_squares(np.ones(A.shape[0]))
    asked = np.sqrt(A.column_squares(problem.b.value**2)) / np.where(squares > 0, squares, 1.0)
    return np.clip(np.maximum(own, asked), _OF_OTHERS * average, average)


def linear_part(problem: Problem, x: Numbers) -> tuple[float, float]:
    """cᵀx + constant, and a bound on its error."""
    c, constant = problem.c, problem.constant
    value, doubt = summed(c.value * x)
    value += float(constant.value[0])
    doubt += float((c.radius + EPS * abs(c.value)) @ abs(x) + constant.radius[0])
    return value, doubt + EPS * abs(value)
