"""Multipliers of a penalty that leave no residual in Aᵀu + c = 0, and what they add to the gap.

A term with a row for each of some variables, as a penalty has, cancels the other terms' gradient
there as far as its conjugate's domain allows. If that is not all of it and there is no linear term,
every multiplier is scaled down until it is. This is the usual dual point of the lasso.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Numbers, Scalar
from convexlin._solvers.convergence import TINY

_WIDEST_MARGIN = 1e-4
"""Of the room that scaling leaves for the rounding errors of the referee's sums."""


class _Penalty(NamedTuple):
    term: Term
    variables: Numbers
    entries: Numbers


class Absorbed(NamedTuple):
    """``u`` already holds the ``scale``, which the multipliers of other problems' rows need too."""

    u: Numbers
    scale: float
    gap: float


def has_linear_term(problem: Problem) -> bool:
    """One that is more than the rounding of terms that cancel."""
    return bool((abs(problem.c.value) > problem.c.radius).any())


class Absorption:
    def __init__(self, problem: Problem) -> None:
        self.problem, self._penalties = problem, list[_Penalty]()
        rows, variables, _ = problem.single_rows
        outer = problem.A.outer.value
        for term in sorted(problem.terms, key=lambda term: term.function.smooth):
            at = slice(*np.searchsorted(rows, [term.rows.start, term.rows.stop]))
            whole = at.stop - at.start == term.rows.stop - term.rows.start
            if whole and np.bincount(variables[at]).max() == 1 and not term.function.needs_room:
                self._penalties.append(
                    _Penalty(term, variables[at], outer.data[outer.indptr[term.rows]])
                )
        self.held = np.zeros(problem.n, dtype=bool)
        """The variables that have such a row."""
        self.rows = np.zeros(problem.A.shape[0], dtype=bool)
        for penalty in self._penalties:
            self.held[penalty.variables] = self.rows[penalty.term.rows] = True

    def __call__(
        self, u: Numbers, points: Numbers, residual: Numbers, error: Numbers, spare: float
    ) -> Absorbed | None:
        """None if a residual is left. It may yet change by ``error``, for which room is made.

        ``spare`` is what more room may add to the gap. At 0, nothing is scaled.
        """
        gradient = residual.copy()
        for term, variables, entries in self._penalties:
            gradient[variables] -= entries * u[term.rows]
        found, left = self._shared(u, points, gradient + np.sign(gradient) * error)
        sizes, scale = abs(gradient) + error, 1.0
        if (stuck := self.held & (abs(left) > 1e-14 * sizes)).any():
            scale = 1 - float(np.max(abs(left[stuck]) / sizes[stuck]))
            scale -= min(spare / (abs(found @ points) + TINY), _WIDEST_MARGIN)
            if not (spare and scale > 0):
                return None
        found, gap = self._shared(scale * u, points, scale * gradient)[0], 0.0
        for (function, rows, weights), *_ in self._penalties:
            w = self.problem.weights.value[rows]
            s = function.admissible(found[rows] / w)
            if isinstance(function, Scalar):
                conjugates = function.conjugate(s)[0]
            else:
                conjugates = function.conjugate_upper(s, np.zeros(len(s)))
            values = weights.value @ (function.value(points[rows]) + conjugates)
            gap += abs(float(values - found[rows] @ points[rows]))
        return Absorbed(found, scale, gap)

    def overload(self, u: Numbers, residuals: Numbers) -> float:
        """The largest of these residuals, as a multiple of the room that u leaves for it."""
        rooms = np.full(self.problem.n, TINY)
        for (function, rows, _), variables, entries in self._penalties:
            w = self.problem.weights.value[rows]
            rooms[variables] += abs(entries) * w * np.maximum(function.room(u[rows] / w), 0.0)
        return float(
            np.max((residuals / rooms)[self.held], initial=0.0, where=rooms[self.held] > TINY)
        )

    def _shared(self, u: Numbers, points: Numbers, gradient: Numbers) -> tuple[Numbers, Numbers]:
        """The multipliers, kinks first, and the residual that is left.

        Beside a smooth term, a kink takes only what that leaves, and only if the point is on it.
        """
        u, smooth, backed = u.copy(), np.zeros(len(gradient)), np.zeros(len(gradient), dtype=bool)
        for (function, rows, _), variables, entries in self._penalties:
            if function.smooth:
                smooth[variables] += entries * u[rows]
                backed[variables] = True
        for (function, rows, _), variables, entries in self._penalties:
            w, wanted = self.problem.weights.value[rows], gradient[variables] / -entries
            if not function.smooth and backed.any():
                away = backed[variables] & (function.evened(points[rows]) != 0)
                wanted = np.where(away, u[rows], wanted - smooth[variables] / entries)
            u[rows] = w * function.admissible(wanted / w)
            gradient[variables] += entries * u[rows]
        return u, gradient
