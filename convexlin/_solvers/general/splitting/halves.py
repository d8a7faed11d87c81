"""A problem in two halves: the rows that are split off, and the rest, which is minimized over x.

The rest is the linear term and the squares. If no row holds two variables, it falls apart into one
problem for each variable, and one kink or limit of each is then solved exactly too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Function, Hessian, Numbers
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._problem.functions.spectral import Spectral
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.singletons import slopes_at
from convexlin._solvers.limits import SolverLimits

_PROXIMAL = 1e-12
"""The share of a variable's curvature that keeps dependent columns from drifting."""


class Part(NamedTuple):
    """Rows of one term that are split off, and their place among all of those."""

    function: Function
    at: slice
    weights: Numbers


class _Kinks(NamedTuple):
    """f(a x + b) for some variables. It may be stated in several ``rows``, whose weights add up."""

    function: Piecewise
    variables: Numbers
    a: Numbers
    b: Numbers
    weights: Numbers
    rows: Numbers
    owners: Numbers
    shares: Numbers


class Halves:
    def __init__(self, problem: Problem, limits: SolverLimits) -> None:
        self.problem, A, b, w = problem, problem.A, problem.b.value, problem.weights.value
        lengths = np.diff(A.outer.value.indptr)
        self.entrywise = not A.blocks and lengths.max() <= 1
        self._system = None if self.entrywise else NewtonSystem(problem, limits)
        self.solvable = self._system is None or self._system.exact
        self._curvatures, self._constant = np.zeros((2, len(b)))
        """Of the squares; and the multipliers of the rows that hold no variable."""
        split, kinked = np.ones(len(b), dtype=bool), []
        for function, rows, _ in problem.terms:
            if isinstance(function, Spectral) and function.indicator:
                split[rows] = not _is_implied(problem, function, rows)
            if not isinstance(function, Piecewise):
                continue
            empty = rows.start + np.flatnonzero(lengths[rows] == 0)
            if not function.indicator:
                self._constant[empty] = w[empty] * slopes_at(function, b[empty])[0]
            split[empty] = False
            if function.q and function.slopes == (-np.inf, np.inf):
                self._curvatures[rows], split[rows] = w[rows] / function.q * split[rows], False
            elif self.entrywise:
                kinked.append((function, rows.start + np.flatnonzero(split[rows])))
        self._kinks = self._exact_kinks(kinked, split) if kinked else []
        self.rows, self._squares = np.flatnonzero(split), np.flatnonzero(self._curvatures)
        self.A, self.b = A.rows_alone(self.rows), b[self.rows]
        self.parts = list[Part]()
        for function, rows, _ in problem.terms:
            at = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]).tolist())
            if at.stop > at.start:
                self.parts.append(Part(function, at, w[self.rows[at][:: function.width]]))
        self._linear = problem.c.value + A.transposed_times(self._curvatures * b)
        self._fitted, self._x = A.rows_alone(self._squares), np.zeros(problem.n)
        self.has_kinks = bool(self._kinks)

    def _exact_kinks(self, kinked: list[tuple[Piecewise, Numbers]], split: Numbers) -> list[_Kinks]:
        """They are taken out of ``split``. A variable must keep a row that curves its problem."""
        problem, outer, found = self.problem, self.problem.A.outer.value, []
        curving = np.ones(len(split))
        for _, rows in kinked:
            curving[rows] = 0.0
        free = problem.A.column_squares(curving) > 0
        for function, rows in sorted(kinked, key=lambda each: not each[0].indicator):
            rows = rows[free[outer.indices[outer.indptr[rows]]]]
            first = outer.indptr[rows]
            variables, a, b = outer.indices[first], outer.data[first], problem.b.value[rows]
            chosen = np.full(problem.n, -1)
            chosen[variables] = np.arange(len(rows))
            same = (a == a[chosen[variables]]) & (b == b[chosen[variables]])
            owners = (np.cumsum(chosen >= 0) - 1)[variables[same]]
            rows, chosen, w = rows[same], chosen[chosen >= 0], problem.weights.value[rows[same]]
            if rows.size:
                total = np.bincount(owners, w)
                found.append(
                    _Kinks(
                        function, variables[chosen], a[chosen], b[chosen], total, rows, owners, w
                    )
                )
            free[variables], split[rows] = False, False
        return found

    def penalize(self, sigma: Numbers) -> None:
        """Set the penalty parameter of each row that is split off."""
        self._sigma, curvatures = sigma, self._curvatures.copy()
        curvatures[self.rows] = sigma
        diagonal = self.problem.A.column_squares(curvatures)
        self._diagonal = np.where(diagonal > 0, diagonal, diagonal.max())
        if self._system:
            hessians = [Hessian(curvatures[term.rows]) for term in self.problem.terms]
            self._factored = self._system.factor(hessians, _PROXIMAL * self._diagonal)

    def minimum(self, target: Numbers) -> tuple[Numbers, Numbers]:
        """The x that minimizes the rest plus  Σ σ (A x + b - target)² / 2,  and its multipliers.

        Those of the rows that are split off are left at zero.
        """
        gradient = self._linear + self.A.transposed_times(self._sigma * (self.b - target))
        u, squares, A = self._constant.copy(), self._squares, self.problem.A
        if self._system:  # as a step from the last, so that the solver's errors fade
            z = A.times(self._x)
            weighted = self._curvatures * z
            weighted[self.rows] = self._sigma * z[self.rows]
            step = self._factored.direction(gradient + A.transposed_times(weighted), 1e-4)
            x = self._x = self._x - step
        else:
            x = gradient / -self._diagonal
        for function, variables, a, b, weights, rows, owners, shares in self._kinks:
            steps = weights * a * a / self._diagonal[variables]
            point, slope, _ = function.envelope(a * x[variables] + b, steps)
            x[variables], u[rows] = (point - b) / a, shares * slope[owners]
        if squares.size:
            residuals = self._fitted.times(x) + self.problem.b.value[squares]
            u[squares] = self._curvatures[squares] * residuals
        return x, u


def _is_implied(problem: Problem, cone: Spectral, rows: slice) -> bool:
    """Whether another spectral term of the same matrix is finite only inside this cone."""
    outer, b = problem.A.outer.value, problem.b.value
    return any(
        isinstance(f.restricts, Spectral)
        and (f.restricts.g, f.width) == (cone.g, cone.width)
        and np.array_equal(b[other], b[rows])
        and not (outer[other] != outer[rows]).nnz
        for f, other, _ in problem.terms
    )
