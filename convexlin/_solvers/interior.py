"""A linear model with a piecewise linear-quadratic loss, handed to the interior point method.

Its steps cost more than those of the augmented Lagrangian, but their number hardly depends on the
data. So it takes over where that is slow: at a huge C, on unscaled columns, or at a degenerate
vertex. The loss, the penalty and each finite limit become `Piecewise` functions of rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions import piecewise
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._problem.operators import Operator
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.general.interior import InteriorPoint
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.scales import scales_of
from convexlin._solvers.limits import SolverLimits
from convexlin.losses import EpsilonInsensitive, Huber, Squared, SquaredHinge
from convexlin.losses.kinked import Kinked
from convexlin.penalties.norms import Norms

_MOST_WORK, _MOST_COLUMNS = 4e9, 1500  # for one step to take no more than some tenths of a second
_COPIES = 6  # of X, which centring and a step may hold at once


class _Part(NamedTuple):
    """Σ weights · function(rows x + offsets)."""

    function: Piecewise
    rows: Any
    offsets: np.ndarray
    weights: np.ndarray


def suits_interior_point(spec: Spec, limits: SolverLimits) -> bool:
    rows, kinds = spec.rows, Kinked | EpsilonInsensitive | Huber | Squared | SquaredHinge
    known = isinstance(spec.loss, kinds) and isinstance(spec.penalty, Norms)
    at_hand = rows.local and 8 * _COPIES * rows.entries <= limits.memory
    return (
        known
        and at_hand
        and not spec.gram
        and rows.d <= _MOST_COLUMNS
        and _work(spec) <= _MOST_WORK
    )


def _work(spec: Spec) -> float:
    return spec.rows.entries * spec.rows.longest_row + spec.rows.d**3 / 3


def interior_points(spec: Spec, limits: SolverLimits) -> Iterator[PrimalDual]:
    if not limits.affords(_COPIES * _work(spec)):
        return
    (X, y, c), d = spec.rows.whole, spec.rows.d
    origin, ones = (
        0 * spec.origin if X.is_sparse else spec.origin,
        np.ones((len(y), int(spec.intercept))),
    )
    A = Operator.of_matrix(
        sp.hstack([X.data, ones]) if X.is_sparse else np.hstack([X.data - origin, ones])
    )
    side, centre = y if spec.loss.classifies else np.ones(len(y)), spec.targets.centre
    losses = _loss_parts(spec, sp.diags_array(side) @ A.outer.value, side * (centre - y))
    coefficients = sp.eye_array(d, A.outer.value.shape[1], format="csr")
    limited, constraints = _constraint_parts(spec, coefficients)
    penalties = [
        _Part(function, coefficients, np.zeros(d), np.full(d, strength))
        for function, strength in [
            (piecewise.ABS, spec.penalty.kink),
            (piecewise.SQUARE, spec.penalty.ridge),
        ]
        if strength
    ]
    problem = _problem(A, [*losses, *constraints, *penalties])
    system = NewtonSystem(problem, limits)
    method = InteriorPoint(problem, system, scales_of(problem, system), limits)
    last = np.zeros(d), np.ones(d)
    for found in method.proposals():
        multipliers = iter([found.u[term.rows] for term in problem.terms])
        u, mu = side * sum(next(multipliers) for _ in losses) / c, None
        if spec.polyhedron:
            mu = np.zeros(len(spec.polyhedron.lower))
            for index in limited:
                mu[index] += next(multipliers)
        w, b = found.x[:d], centre + found.x[d:].sum() - origin @ found.x[:d]
        point = PrimalDual(w, b, spec.rows.split(u), mu, min(found.estimate, 1.0))
        if spec.penalty.kink:
            # Either w or its slope's room in the kink goes to 0: the one that falls faster (Tapia).
            room = 1 - np.abs(next(multipliers)) / spec.penalty.kink
            idle, last = w * (np.abs(w) * last[1] < room * last[0]), (np.abs(w), room)
            point = replace(point, w=w - idle, b=b + spec.origin @ idle)
        yield point


def _loss_parts(spec: Spec, rows: Any, offsets: np.ndarray) -> list[_Part]:
    """As functions of the residual, or of the margin less 1."""
    loss, c = spec.loss, spec.rows.whole.c
    if isinstance(loss, EpsilonInsensitive):
        return [
            _Part(Piecewise(0.0, 1.0), rows, offsets - loss.epsilon, c),
            _Part(Piecewise(-1.0, 0.0), rows, offsets + loss.epsilon, c),
        ]
    low, high = (np.ravel(end).item() for end in loss.domain(np.ones(1)))
    return [_Part(Piecewise(low, high, 0.0 if isinstance(loss, Kinked) else 0.5), rows, offsets, c)]


def _constraint_parts(spec: Spec, coefficients: Any) -> tuple[list[np.ndarray], list[_Part]]:
    """The parts, and for each its rows of the polyhedron."""
    if not (polyhedron := spec.polyhedron):
        return [], []
    rows = sp.vstack([coefficients, sp.csr_array(polyhedron.A) @ coefficients], "csr")
    equal, limited, parts = polyhedron.lower == polyhedron.upper, [], []
    for function, limit, chosen in [
        (piecewise.ZERO, polyhedron.upper, equal),
        (piecewise.NONPOSITIVE, polyhedron.upper, ~equal),
        (piecewise.NONNEGATIVE, polyhedron.lower, ~equal),
    ]:
        if (index := np.flatnonzero(chosen & np.isfinite(limit))).size:
            limited.append(index)
            parts.append(_Part(function, rows[index], -limit[index], np.ones(len(index))))
    return limited, parts


def _problem(A: Operator, parts: list[_Part]) -> Problem:
    ends = np.cumsum([len(part.offsets) for part in parts]).tolist()
    terms = tuple(
        Term(part.function, slice(end - len(part.offsets), end), Ball(part.weights))
        for part, end in zip(parts, ends, strict=True)
    )
    A = replace(A, outer=Ball(sp.vstack([part.rows for part in parts], "csr")))
    offsets = Ball(np.concatenate([part.offsets for part in parts]))
    return Problem(terms, A, offsets, Ball(np.zeros(A.shape[1])), Ball(np.zeros(1)))
