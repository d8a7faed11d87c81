"""Newton's matrix, with its part  Σ Hᵢ ⊗ xᵢxᵢᵀ  summed over a sample of the rows.

That part is then kept up to date by BFGS, and the other terms' Hessians are exact at every step: a
structured secant method (Dennis, Martínez and Tapia, 1989).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from convexlin._base.arrays.linalg import positive_solver
from convexlin._base.arrays.sampling import drawing
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.convergence import TINY
from convexlin._solvers.general.multi_output.kronecker import assembled, grams_of
from convexlin._solvers.general.multi_output.layout import Layout
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.limits import SolverLimits

_FREE_WORK = 3e8
"""Multiplications that are not worth saving by sampling."""
_ROWS_PER_UNKNOWN = 10
_MOST_STEPS, _MOST_SMOOTH_STEPS = 60, 10
"""It is used from the start if it costs no more gradient steps, with kinks and without."""
_OVERHEAD = 2
"""Gradient steps that drawing a sample costs."""
_RUN_ENTRIES = 2**20


class WholeMatrix:
    """``cost`` is that of `rebuild`, in gradient steps."""

    largest_penalty, inner_accuracy = math.inf, 1e-2

    def __init__(self, layout: Layout, limits: SolverLimits) -> None:
        self.layout, self.limits = layout, limits
        rows, k, size = layout.data.rows, layout.outputs, layout.places.size
        self._wanted = max(_ROWS_PER_UNKNOWN * size, _FREE_WORK / (size**2 + 300 * k * k))
        step = 4 * k * rows.entries * (4 if rows.is_sparse else 1) + 1500 * k * rows.n + 1e7
        work = min(rows.n, self._wanted) * (size**2 + 300 * k * k) + size**3 / 2
        self.cost = work / step + (_OVERHEAD if rows.n > 1.5 * self._wanted else 0)
        self.fits = size <= limits.square(0.1)
        smooth = all(term.function.smooth for term in layout.problem.terms)
        most = _MOST_SMOOTH_STEPS if smooth else _MOST_STEPS
        self.affordable = self.fits and (self.cost <= most or work <= 10 * _FREE_WORK)
        self._variables = np.sort(layout.places[layout.places >= 0])
        self._system: NewtonSystem | None = None

    def rebuild(self, hessians: Sequence[Hessian], _: Numbers, __: int) -> None:
        layout, hessian = self.layout, hessians[self.layout.term]
        (k, r), n = layout.places.shape, layout.data.shape[0]
        sample, weights = np.arange(n), np.ones(n)
        if sampled := n > 1.5 * self._wanted:
            h = layout.weights(hessian) + TINY
            mask, drawn = drawing(self._wanted / h.sum(), self.limits.rng)(h)
            sample, weights = np.flatnonzero(mask), (drawn / h)[mask]
        first, second = np.triu_indices(k)
        grams, total = np.zeros((len(first), r, r)), np.zeros(len(first))
        count = len(sample) * max(k * k, r) // _RUN_ENTRIES + 1
        runs, shares = np.array_split(sample, count), np.array_split(weights, count)
        for run, share, H in zip(runs, shares, layout.blocks(hessian, runs), strict=True):
            H = H.reshape(len(run), -1).take(k * first + second, axis=1)
            Z = np.ones((r, len(run)))
            Z[: len(layout.origin)] = (layout.data.take(run) - layout.origin).T
            grams += grams_of(Z * np.sqrt(share), H)
            total += share @ H
        if sampled:  # a sample misses rare features, so an average row stands in for the others
            grams += np.multiply.outer(total / self._wanted, np.diag(layout.units**2))
        if layout.intercept:  # back from the centred columns
            back = np.eye(r)
            back[-1, :-1] = layout.origin
            grams = back.T @ grams @ back
        self._matrix = assembled(grams, layout.places)

    def direction(self, gradient: Numbers, hessians: Sequence[Hessian], ridge: Numbers) -> Numbers:
        rest, others, variables = self.layout.rest, self.layout.others(hessians), self._variables
        own_rows = len(variables) == rest.n and len(rest.single_rows[0]) == rest.A.shape[0]
        if own_rows and all(h.is_diagonal for h in others):
            diagonal = np.concatenate([np.zeros(0), *(h.diagonal for h in others)])
            matrix = self._matrix + np.diag(rest.A.column_squares(diagonal) + ridge)
            return -positive_solver(matrix)(gradient)
        self._system = self._system or NewtonSystem(rest, self.limits, variables)
        return -self._system.factor(others, ridge, self._matrix).direction(gradient, 1e-4)

    def observe(self, step: Numbers, change: Numbers, _: Numbers) -> None:
        """``change`` is that of the scores' part of the gradient."""
        s, y = step[self._variables], change[self._variables]
        expected = self._matrix @ s
        # Along a direction in which the term is flat, both curvatures are rounding error.
        if min(s @ y, s @ expected) > 1e-12 * (s * s) @ self._matrix.diagonal():
            pair = np.array([y / math.sqrt(s @ y), expected / math.sqrt(s @ expected)])
            self._matrix += (pair.T * [1.0, -1.0]) @ pair

    def restart(self) -> bool:
        """Take note that the multipliers have moved, and say whether to rebuild."""
        return False
