"""The lower bound, by weak duality. For slopes s with Aᵀ(w s) + c = 0, and the z of any x:

    D = Σ wₖ (sₖᵀzₖ - fₖ*(sₖ)) + cᵀx + constant

The terms in x cancel, so this is the dual objective, and near the optimum each sum is close to its
part of the primal. No float64 slopes meet the equation, and a small residual proves nothing. So the
bound is for s + δ, which is never formed: `correction` proves that a δ exists which removes the
residual exactly, and how large each of its entries can be. Each group is charged the worst of them.

A variable with a lower and an upper bound needs no correction. Its residual rⱼ is charged instead,
times the furthest that xⱼ can move.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.clock import Clock
from convexlin._certificate.general.correction import Correction
from convexlin._certificate.general.flat import RANK
from convexlin._certificate.general.least_squares import NoRoom
from convexlin._certificate.general.upper import Primal, linear_part
from convexlin._problem.ball import Ball, summed
from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.operators import Operator
from convexlin._problem.precise import PreciseProblem

_FEW_VARIABLES = 200
"""Up to here, correcting all the variables together costs no more than eliminating some."""
_WIDEST_BOX = 1e4
"""Bounds that are further away than this many sizes of a variable are not worth charging for."""
_SOME_ROOM = 1e-4
"""The share of the room in its column that a pivot must have, when the choice is careful."""
_PHANTOM_ROOM = 1e-13
"""Relative room that only comes from the rounding of a slope at the end of its domain."""


class LowerBound(NamedTuple):
    """A lower bound, and the evidence for it.

    Multipliers within ``radius`` of w ``slopes`` meet the dual's equation exactly. If that was not
    proved, ``bound`` is -inf, and ``unbounded`` is a variable for which it failed.
    """

    bound: float
    slopes: Numbers
    radius: Numbers
    assumptions: tuple[str, ...] = ()
    unbounded: int | None = None


def lower_bound(
    problem: Problem,
    primal: Primal,
    u: Numbers,
    enough: float,
    clock: Clock | None = None,
    left_out: Operator | None = None,
) -> LowerBound:
    """The best bound near the multipliers u. The search stops at one that is ``enough``.

    If the problem stands for a larger one, a direction is flat only if the rows ``left_out`` are.
    """
    functions = [f.near(primal.z[rows]) for f, rows, _ in problem.terms]
    slopes = _each(problem, functions, "admissible", u / problem.weights.value)
    rooms, travel = _rooms(problem, functions, slopes), _travel(problem, primal.x)
    best = LowerBound(-math.inf, slopes, np.zeros(len(u)))
    few = problem.n <= _FEW_VARIABLES
    for threshold in (math.inf, _SOME_ROOM, 0.0) if few else (0.0, _SOME_ROOM):
        try:
            correction = Correction(
                problem.A, rooms, slopes != 0, np.isinf(travel), threshold, clock
            )
            if left_out and not correction.is_flat_for(left_out):
                break
            found = _corrected(problem, functions, primal, slopes, correction, travel)
        except NoRoom as failure:
            found = best._replace(unbounded=failure.variable)
        best = found if not found.bound < best.bound else best
        if best.bound >= enough:
            break
    return best


def _travel(problem: Problem, x: Numbers) -> Numbers:
    """The furthest that each variable can move within its bounds, or inf if that is too far."""
    lower, upper = problem.bounds
    travel = np.maximum(x - lower, upper - x) + 1e-9 * (abs(lower) + abs(upper))
    return np.where(travel <= _WIDEST_BOX * problem.sizes(x), travel, math.inf)


def _each(problem: Problem, functions: list[Function], method: str, s: Numbers) -> Numbers:
    result = np.zeros(len(s))
    for function, term in zip(functions, problem.terms, strict=True):
        result[term.rows] = getattr(function, method)(s[term.rows])
    return result


def _rooms(problem: Problem, functions: list[Function], slopes: Numbers) -> Numbers:
    """How far each multiplier may move. These only steer the correction, which is then checked."""
    w, room = problem.weights.value, _each(problem, functions, "room", slopes)
    room = np.where(room > _PHANTOM_ROOM * abs(slopes), w * room, 0.0)
    # Where the domain leaves more, a row gets about as much as its term's multipliers have.
    lengths = problem.row_norms
    forces = abs(w * slopes) * lengths
    levels = [math.sqrt(np.mean(forces[term.rows] ** 2)) for term in problem.terms]
    least = 1e-4 * max(levels, default=0.0) or 1.0
    for level, term in zip(levels, problem.terms, strict=True):
        room[term.rows] = np.minimum(room[term.rows], max(level, least) / lengths[term.rows])
    return np.where(lengths > 0, room, 0.0)


def _residual(problem: Problem, functions: list[Function], slopes: Numbers) -> tuple[Ball, Numbers]:
    """Of u = w s. For precision, a row with room takes the rounding of that product as a move of
    its multiplier, and these moves are returned."""
    w = problem.weights
    u = w.value * slopes
    error = (w.radius + EPS * w.value * (w.value != 1)) * abs(slopes)
    moves = np.zeros(len(u))
    if isinstance(problem, PreciseProblem):
        roomy = w.value * _each(problem, functions, "room", slopes) > 1e3 * error
        moves, error = error * roomy, error * ~roomy
    error += w.size * _each(problem, functions, "slope_error", slopes)
    return problem.A.transposed_times_with_error(Ball(u, error)) + problem.c, moves


def _corrected(
    problem: Problem,
    functions: list[Function],
    primal: Primal,
    slopes: Numbers,
    correction: Correction,
    travel: Numbers,
) -> LowerBound:
    w = problem.weights
    for _ in range(2):  # most of the correction is carried out, which needs no trust
        change = correction.change(problem.A.transposed_times(w.value * slopes) + problem.c.value)
        slopes = slopes + change / w.value
    residual, moves = _residual(problem, functions, slopes)
    radius = correction.radius(residual) + moves
    reach = radius / np.maximum(w.value - w.radius, 0.0) * (1 + 4 * EPS)
    reach[radius == 0] = 0.0
    value, doubt = linear_part(problem, primal.x)
    if (boxed := np.isfinite(travel)).any():
        left = residual.size + problem.A.transposed_magnitude(radius)
        doubt += float(left[boxed] @ travel[boxed]) * (1 + 1e-6)
    parts, size = [value], abs(value)
    for function, (_, rows, weights) in zip(functions, problem.terms, strict=True):
        s, z, error = slopes[rows], primal.z[rows], primal.error[rows]
        conjugates, rates = function.conjugate_about(s, reach[rows], z)
        if not np.isfinite(conjugates).all():
            outside = np.flatnonzero(function.spread(~np.isfinite(conjugates)))
            raise NoRoom(correction.suspect(rows.start + outside))
        slack = abs(s) + function.slope_error(s) + reach[rows]
        products, each = w.value[rows] * s * z, w.size[rows]
        for total, rounding in (summed(products), summed(-weights.value * conjugates)):
            parts.append(total)
            doubt += rounding
        moved = function.slope_error(s) * abs(z) + reach[rows] * rates
        doubt += float(each @ (moved + slack * error)) * (1 + 1e-9)
        doubt += float(w.radius[rows] @ abs(s * z) + weights.radius @ abs(conjugates))
        size += float(np.sum(abs(products)) + weights.value @ abs(conjugates))
    bound = math.fsum(parts) - doubt - 4 * EPS * size
    assumptions = (RANK,) if correction.assumes_flat else ()
    return LowerBound(bound if bound < math.inf else -math.inf, slopes, radius, assumptions)
