"""A tall problem with kinks, solved on the few thousand rows that are near theirs.

A piecewise linear row that is far from its kink keeps its slope s, and is part of the linear term
(Portnoy and Koenker, 1997). While the point is still rough, that is wrong for many rows. So a row
is drawn with a probability p that falls with its distance from the kink, and counts as

    s z + (f(z) - s z) / p

whose mean is f(z), and which has no variance unless the row crosses its kink. Each round leaves
about 2 √(variables / rows drawn) of the error. Once only rows with p = 1 cross, it is exact.
Constraints are gathered: each round adds the nearest, and the worst broken ones (Clarkson, 1995).
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.threads import calm_blas
from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem, Proposal, Term
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.piecewise import ZERO, Piecewise
from convexlin._problem.operators import Copies, Operator
from convexlin._solvers.general.interior import InteriorPoint, has_blocks
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.scales import Scales, scales_at, scales_of
from convexlin._solvers.general.semismooth import SemismoothNewton
from convexlin._solvers.limits import SolverLimits

_LEAST_DRAWN, _DRAWN_PER_VARIABLE = 3000, 60
_LEAST_SAVING, _LAST_SAVING = 6, 3
"""Rows for each one that is drawn: at first, and once rounds that failed have drawn more."""
_EVENLY, _GATHERED = 0.15, 6
"""A share of the count is drawn whatever the distance. One in so many is added as constraints."""
_ROUGH = 1e-4
"""The gap at which a round's point is tried on all the rows."""
_MOST_STEPS = 150
_FEW_VARIABLES = 300
"""Up to here, the rows drawn from all the data matrices are made one dense matrix."""


class _Draw(NamedTuple):
    """The ``rows`` of a round's problem. ``slopes`` are held, and ``shares`` are each row's p."""

    rows: Numbers
    slopes: Numbers
    shares: Numbers


def is_tall(problem: Problem) -> bool:
    kinked = int(np.count_nonzero(_kinked_rows(problem)))
    return kinked >= _LEAST_SAVING * max(_first_count(problem), problem.A.shape[0] - kinked)


def method_of(problem: Problem) -> str:
    """The solver that each round is given to."""
    return "interior_point" if has_blocks(problem) else "first_order"


def _first_count(problem: Problem) -> int:
    return max(_LEAST_DRAWN, _DRAWN_PER_VARIABLE * problem.n)


def _kinked_rows(problem: Problem) -> Numbers:
    """Of the terms that have more rows than a penalty or the variables' bounds would."""
    kinked = np.zeros(problem.A.shape[0], dtype=bool)
    for f, rows, _ in problem.terms:
        if isinstance(f, Piecewise) and not f.q and f.kind != ZERO.kind:
            kinked[rows] = rows.stop - rows.start > 4 * problem.n
    if kinked.any() and len(single := problem.single_rows[0]) <= 4 * problem.n:
        kinked[single] = False
    return kinked


class NearRows:
    def __init__(self, problem: Problem, limits: SolverLimits, start: Proposal | None) -> None:
        self.problem, self.limits, self.start = problem, limits, start
        self._kinked, m = _kinked_rows(problem), problem.A.shape[0]
        self._low, self._high = np.full(m, -np.inf), np.full(m, np.inf)
        self._limit, self._gathered = np.zeros((2, m), dtype=bool)
        for f, rows, _ in problem.terms:
            if isinstance(f, Piecewise):
                self._low[rows], self._high[rows], self._limit[rows] = f.low, f.high, f.indicator
        self._lengths = problem.row_norms + 1e-300

    def proposals(self) -> Iterator[Proposal]:
        problem, count, before = self.problem, _first_count(self.problem), np.inf
        z = None if self.start is None else self._arguments(self.start.x)
        while _LAST_SAVING * count <= problem.A.shape[0]:
            was_blind = z is None
            found = yield from self._round(self._drawn(z, count))
            if found is None:
                count, z, self.start, before = 2 * count, None, None, np.inf
                continue
            z, crossed = found
            if not crossed:
                return
            if not was_blind:
                count, before = count * (1 + (crossed > before / 2)), crossed

    def _arguments(self, x: Numbers) -> Numbers:
        return self.problem.A.times(x) + self.problem.b.value

    def _drawn(self, z: Numbers | None, count: int) -> _Draw:
        """Without a point, by the rows' lengths, so that rare variables are seen."""
        rng, limits = self.limits.rng, self._kinked & self._limit
        costs, shares = np.flatnonzero(self._kinked & ~self._limit), 1.0 * ~self._kinked
        slopes = np.zeros(len(shares))
        if z is None:
            for rows in (costs, np.flatnonzero(limits)):
                shares[rows] = _shares(self._lengths[rows] ** 2, count, rng)
        else:
            distances = abs(z) / self._lengths
            sides = np.where(z > 0, self._high, self._low)
            slopes[costs] = sides[costs]
            near = _shares(1 / (distances[costs] ** 2 + 1e-300), count, rng)
            shares[costs] = np.maximum(near, _EVENLY * count / max(len(costs), count))
            broken, some = np.flatnonzero(limits & np.isinf(sides)), count // _GATHERED
            self._gathered[_least(np.flatnonzero(limits), distances, some)] = True
            self._gathered[_least(broken, -distances, some)] = True
            shares[self._gathered] = 1.0
        return _Draw(np.flatnonzero(rng.random(len(shares)) < shares), slopes, shares)

    def _round(self, draw: _Draw) -> Generator[Proposal, None, tuple[Numbers, int] | None]:
        """Returns the new arguments and how many rows spoil them, or None if it found no point."""
        small, held = self._smaller(draw)
        tol, result = self.limits.tol, None
        for point in islice(_calmly(self._points(small, draw, held)), _MOST_STEPS):
            due = point.estimate <= (tol if result else max(tol, _ROUGH))
            if not (due or self.limits.expired):
                continue
            u, new = held.copy(), self._arguments(point.x)
            u[draw.rows] += point.u
            w = self.problem.weights.value
            whole = np.clip(u, w * self._low, w * self._high)
            crossed = (abs(u - whole) > 1e-9 * w) & (draw.shares < 1)
            slopes = np.where(new > 0, self._high, self._low)
            crossed |= (slopes != draw.slopes) & (draw.shares < 1) & (new != 0)
            crossed[draw.rows] &= ~self._limit[draw.rows]
            self.start, result = Proposal(point.x, whole), (new, int(np.count_nonzero(crossed)))
            yield Proposal(point.x, whole, 1.0 if result[1] else point.estimate)
            if result[1]:
                break
        return result

    def _smaller(self, draw: _Draw) -> tuple[Problem, Numbers]:
        """And the multipliers that went into its linear term."""
        problem, (rows, slopes, shares) = self.problem, draw
        weights = problem.weights.value[rows] / np.where(self._limit[rows], 1.0, shares[rows])
        held = problem.weights.value * slopes
        held[rows] -= weights * slopes[rows]
        terms = []
        for function, span, _ in problem.terms:
            at = slice(*np.searchsorted(rows, [span.start, span.stop]).tolist())
            if at.stop > at.start:
                terms.append(Term(function, at, Ball(weights[at][:: function.width])))
        small = Problem(
            tuple(terms),
            _compact(problem.A.rows(rows)),
            Ball(problem.b.value[rows]),
            Ball(problem.c.value + problem.A.transposed_times(held)),
            Ball(problem.constant.value + held @ problem.b.value),
            tuple(each for each in problem.auxiliaries if each.A.shape[0] <= len(rows)),
        )
        return small, held

    def _points(self, small: Problem, draw: _Draw, held: Numbers) -> Iterator[Proposal]:
        system, start = NewtonSystem(small, self.limits), self.start
        if start is None or not start.x.any():
            scales, start = scales_of(small, system), None
        else:
            scales = scales_at(small, start.x, self.problem.sizes(start.x))
            start = replace(start, u=(start.u - held)[draw.rows])
        if method_of(small) == "first_order":
            method = SemismoothNewton(small, system, scales, self.limits, start)
            plain = method.proposals(with_room=False, until=self.limits.tol / 100)
            return chain(plain, method.proposals(with_room=True))
        if start is not None:  # the rows that were drawn have far less to go than their sizes
            z = abs(small.A.times(start.x) + small.b.value) / scales.arguments
            narrow = np.clip(3 * np.median(z), 1e-4, 1.0)
            scales = Scales(start.x, narrow * scales.arguments, scales.curvatures / narrow)
        return InteriorPoint(small, system, scales, self.limits).proposals()


def _calmly(points: Iterator[Proposal]) -> Iterator[Proposal]:
    """Products this small lose more by waking BLAS's threads than they gain."""
    while True:
        with calm_blas():
            point = next(points, None)
        if point is None:
            return
        yield point


def _least(rows: Numbers, keys: Numbers, count: int) -> Numbers:
    return rows if len(rows) <= count else rows[np.argpartition(keys[rows], count)[:count]]


def _shares(nearness: Numbers, count: int, rng: np.random.Generator) -> Numbers:
    """min(r nearness, 1), which adds up to about ``count``. A sample decides r."""
    if len(nearness) <= count:
        return np.ones(len(nearness))
    sample = np.sort(nearness[rng.integers(len(nearness), size=min(len(nearness), 20_000))])
    below = np.cumsum(sample)
    totals = below / sample + np.arange(len(sample))[::-1]  # with r = 1 / sample[k]
    wanted = count * len(sample) / len(nearness)
    k = max(int(np.count_nonzero(totals >= wanted)) - 1, 0)
    return np.minimum(nearness * ((wanted - (len(sample) - 1 - k)) / below[k]), 1.0)


def _compact(A: Operator) -> Operator:
    """The same map, with no data but that of its own rows."""
    n, outer = A.shape[1], A.outer.value
    through = np.diff(outer[:, n:].indptr) > 0
    if n > _FEW_VARIABLES or not through.any():
        return A.on_used_data()
    data = Data.of(A.rows(through).dense_rows())
    own = sp.diags_array(1.0 * ~through) @ outer[:, :n]
    picks = sp.eye_array(len(through), format="csc")[:, through]
    joined = sp.hstack([own, picks], "csr")
    joined.eliminate_zeros()
    return Operator(Ball(joined), Ball(sp.eye_array(n, format="csr")), (Copies(data),))
