"""A start, and the sizes of a problem's rows and multipliers, whatever units it is written in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.newton import NewtonSystem

_FIRM = 1e4
"""The weight of a constraint's row, where that of a term is 1."""


class Scales(NamedTuple):
    """The size of each row's argument, and of its multiplier divided by its argument."""

    x: Numbers
    arguments: Numbers
    curvatures: Numbers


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
    x = -system.factor(hessians, 1e-6 * norms**2).direction(A.transposed_times(weights * b), 1e-2)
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
