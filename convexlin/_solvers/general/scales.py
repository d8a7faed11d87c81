"""A start, and the sizes of a problem's rows and multipliers, whatever units it is written in."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._solvers.general.newton import NewtonSystem

_FIRM = 1e4
"""The weight of a constraint's row, where that of a term is 1."""


class Scales(NamedTuple):
    """The size of each row's argument, and of its multiplier divided by its argument."""

    x: Numbers
    arguments: Numbers
    curvatures: Numbers

    @property
    def objective(self) -> float:
        return float(self.curvatures @ self.arguments**2)

    def size_of(self, problem: Problem, x: Numbers, z: Numbers) -> float:
        """|objective| with these arguments, or the rounding of its terms if they cancel."""
        parts = [float(problem.c.value @ x + problem.constant.value[0])]
        parts += [float(w.value @ f.value(z[r])) for f, r, w in problem.terms if not f.indicator]
        parts = [part for part in parts if math.isfinite(part)]  # z may be outside a domain
        return max(abs(sum(parts)), 1e-7 * sum(map(abs, parts)), 1e-16 * self.objective) or 1.0


def scales_of(problem: Problem, system: NewtonSystem) -> Scales:
    """From the point that brings all the rows nearest to zero, by least squares."""
    A, b, units = problem.A, problem.b.value, _units(problem)
    norms = problem.column_norms * units
    lengths = np.sqrt(A.row_squares(1 / norms**2))
    weights = np.where(lengths > 0, 1 / lengths**2, 0.0)
    for function, rows, _ in problem.terms:  # an inequality that holds at 0 says nothing of x
        if function.indicator and function.width == 1:
            weights[rows] *= (function.violation(b[rows], 0 * b[rows]) > 0) | (b[rows] == 0)
        if function.indicator:  # many terms that are least at 0 must not outvote a constraint
            weights[rows] *= np.where(b[rows] != 0, _FIRM, 1.0)
    hessians = [Hessian(weights[term.rows]) for term in problem.terms]
    factored = system.factor(hessians, 1e-6 * norms**2)
    x = -factored.direction(A.transposed_times(weights * b), 1e-2)
    if (short := _shortfalls(problem, x)).any():
        x = x + factored.direction(A.transposed_times(weights * short), 1e-2)
    if not (average := np.mean(abs(x) * norms)):  # then from the limits, unless they stand for none
        distances = (abs(b) / np.where(lengths > 0, lengths, 1.0))[b != 0]
        average = min(np.median(distances), max(np.median(units), 1.0)) if b.any() else 1.0
    return scales_at(problem, x, np.maximum(abs(x), average / norms))


def _units(problem: Problem) -> Numbers:
    """How far each variable moves the functions' arguments, if its size is 1 / its column norm.

    Those norms are of rows of unit length, so they cannot compare variables that share no row.
    A linear constraint does not count here, since its row can be scaled at will.
    """
    A, norms = problem.A, problem.column_norms
    squares = A.row_squares(1 / norms**2)
    counted = squares > 0
    for function, rows, _ in problem.terms:
        counted[rows] &= function.width > 1 or not function.indicator
    shares = A.column_squares(counted / np.where(counted, squares, 1.0))
    if not (held := shares > 0).any():
        return np.ones(problem.n)
    lengths = np.sqrt(A.column_squares(1.0 * counted)[held] / shares[held])
    units = np.full(problem.n, np.median(lengths))
    units[held] = lengths
    return units


def _shortfalls(problem: Problem, x: Numbers) -> Numbers:
    """How far the limit of each epigraph is below its sum, of which no term counts as vast."""
    short = np.zeros(problem.A.shape[0])
    for graph, rows, _ in problem.terms:
        if isinstance(graph, Epigraph):
            z, t = np.split(problem.A.rows(rows).times(x) + problem.b.value[rows], [graph.split])
            usual = graph.f.typical_value(graph.f.evened(z)[:: graph.f.width])
            sums = graph.total(np.nan_to_num(np.minimum(graph.f.value(z), usual), posinf=0.0))
            short[rows.start + graph.split : rows.stop] = np.maximum(sums - t, 0.0)
    return short


def scales_at(problem: Problem, x: Numbers, sizes: Numbers, other_terms: float = 0.0) -> Scales:
    """For variables of these ``sizes``, and an objective that may have ``other_terms``."""
    A, b = problem.A, problem.b.value
    arguments = np.sqrt(A.row_squares(sizes**2))
    arguments = arguments + np.minimum(abs(A.times(x) + b), 1e3 * arguments)
    arguments = np.where(arguments > 0, arguments, np.where(b != 0, abs(b), 1.0))

    curvatures, objective = np.zeros(len(b)), other_terms + float(abs(problem.c.value) @ sizes)
    for function, rows, w in problem.terms:
        arguments[rows] = function.evened(arguments[rows])
        if function.indicator:
            continue
        size = arguments[rows][:: function.width]
        curvatures[rows] = function.spread(w.value * function.typical_curvature(size))
        objective += float(curvatures[rows] @ arguments[rows] ** 2)
    for function, rows, _ in problem.terms:
        if function.indicator:
            curvatures[rows] = (objective or 1.0) / (rows.stop - rows.start) / arguments[rows] ** 2
    return Scales(x, arguments, curvatures)
