"""The rows of a problem that make up a `BlockPenalty`, and their multipliers.

Each holds one variable and no constant: an absolute value or a sign constraint, a square, or an
entry of a Euclidean norm that overlaps no other.
"""

from __future__ import annotations

import math

import numpy as np

from convexlin._problem.composite import Problem, Term, best_of_each
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._solvers.quadratic.block_descent import BlockPenalty


class PenaltyRows:
    """``rest`` are the other rows, and ``terms`` their terms, which count only those rows."""

    def __init__(self, problem: Problem) -> None:
        (m, n), outer = problem.A.shape, problem.A.outer.value
        rows, variables, zeros = problem.single_rows
        rows, variables = rows[zeros == 0], variables[zeros == 0]
        variable, entry = np.full(m, -1), np.zeros(m)
        variable[rows], entry[rows] = variables, outer.data[outer.indptr[rows]]
        # In the units of each row's variable: its range of slopes, its radius and its ridge.
        ends, (radius, ridge), group = np.zeros((2, m)), np.zeros((2, m)), np.arange(n)
        grouped = np.zeros(n, dtype=bool)
        for function, span, weights in problem.terms:
            at, a = variable[span], entry[span]
            if isinstance(function, Piecewise) and not function.q:
                slopes = np.outer(function.slopes, weights.value * a)
                ends[:, span] = np.where(at >= 0, [slopes.min(axis=0), slopes.max(axis=0)], 0.0)
            elif isinstance(function, Piecewise) and function.slopes == (-math.inf, math.inf):
                ridge[span] = weights.value * a * a / function.q
            elif isinstance(function, Norm):
                at, a = at.reshape(-1, function.width), abs(a).reshape(-1, function.width)
                own = ((at >= 0) & (a == a[:, :1])).all(axis=1)
                own &= (np.bincount(at[own].ravel(), minlength=n) + grouped == 1)[at].all(axis=1)
                grouped[at[own]], group[at[own]] = True, at[own, :1]
                radius[span] = function.spread(own * weights.value * a[:, 0])
        own = (ends[0] < ends[1]) | (radius > 0) | (ridge > 0)
        self.rows, self.rest, self._height = np.flatnonzero(own), np.flatnonzero(~own), m
        self.variables, self._entries = variable[own], entry[own]
        self._ends, self._radius, self._ridge = ends[:, own], radius[own], ridge[own]
        parts = (*self._ends, self._radius, self._ridge)
        low, high, radii, ridges = (np.bincount(self.variables, each, n) + 0.0 for each in parts)
        self.penalty = BlockPenalty(low, high, radii, ridges, group)
        self.terms = terms_on(problem, ~own)

    def multipliers(self, v: Numbers, rest: Numbers, aim: float) -> Numbers:
        """u, with ``rest`` on the other rows, and these rows' sums of Aᵀu equal to v.

        They stay within the share ``aim`` of their domains, as far as v lets them.
        """
        penalty, at, n = self.penalty, self.variables, len(v)
        boxed, round_part = penalty.scaled(aim).projected(v)
        left = v - boxed - round_part
        curved, grouped = penalty.ridge > 0, penalty.radius > 0
        ends = np.where(boxed[at] > 0, self._ends[1], self._ends[0])
        finite = np.nan_to_num(ends, posinf=0.0, neginf=0.0)
        total = np.bincount(at, finite, n)[at]
        slopes = finite * np.minimum(boxed[at] / np.where(total == 0, 1.0, total), aim)
        boxed += np.where(curved | grouped, 0.0, left) - np.bincount(at, slopes, n)
        widest = best_of_each(at, abs(ends) + self._ends[1] - self._ends[0], n)
        slopes[widest] += boxed[at[widest]]
        slopes += (self._radius > 0) * (round_part + left * ~curved)[at]
        slopes += self._ridge * (left / np.where(curved, penalty.ridge, 1.0))[at]
        u = np.empty(self._height)
        u[self.rows], u[self.rest] = slopes / self._entries, rest
        return u


def terms_on(problem: Problem, kept: Numbers) -> tuple[Term, ...]:
    """The terms of the rows that are ``kept``, which are whole groups."""
    terms, start = [], 0
    for function, rows, weights in problem.terms:
        if count := int(np.count_nonzero(kept[rows])):
            groups = kept[rows][:: function.width]
            terms.append(Term(function, slice(start, start + count), weights[groups]))
            start += count
    return tuple(terms)
