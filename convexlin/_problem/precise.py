"""A problem whose products are taken in compensated arithmetic, which has about 32 digits.

It is for data whose terms cancel, as those of a time stamp and an intercept do.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from convexlin._base.arrays import compensated
from convexlin._base.arrays.backend import EPS
from convexlin._base.arrays.matrix import Matrix, Sparse
from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Numbers
from convexlin._problem.operators import Operator

_MOST_ENTRIES = 10**8
"""A compensated product costs some thirty plain ones."""


class _Wide(NamedTuple):
    """high + low, to within ``error``."""

    high: Numbers
    low: Numbers
    error: Numbers

    def at(self, span: slice) -> _Wide:
        return _Wide(self.high[span], self.low[span], self.error[span])

    def plus(self, other: _Wide) -> _Wide:
        high, low = compensated.add(self[:2], other[:2])
        lost = 2 * EPS * (abs(self.low) + abs(other.low) + abs(low))
        return _Wide(high, low, self.error + other.error + lost)

    def rounded(self) -> Ball:
        value = self.high + self.low
        return Ball(value, (self.error + EPS * abs(value) * (self.low != 0)) * (1 + 1e-9))


class PreciseOperator(Operator):
    def wide_times(self, x: Numbers) -> _Wide:
        parts = [_Wide(x, 0 * x, 0 * x)]
        arguments = _sparse_times(self.inner, parts[0])
        for (M, _), source, _ in self.spans():
            for start in range(source.start, source.stop, M.shape[1]):
                parts.append(_times(M.rows.whole.X, arguments.at(slice(start, start + M.shape[1]))))
        return _sparse_times(self.outer, _joined(parts))

    def transposed_times_with_error(self, u: Ball) -> Ball:
        v = _sparse_times(self.outer.T, _Wide(u.value, 0 * u.value, u.radius))
        parts = [v.at(slice(0))]
        for (M, _), _, target in self.spans():
            for start in range(target.start, target.stop, M.shape[0]):
                share = v.at(slice(start, start + M.shape[0]))
                parts.append(_times(M.rows.whole.X, share, transposed=True))
        return (
            v.at(slice(self.shape[1])).plus(_sparse_times(self.inner.T, _joined(parts))).rounded()
        )

    def transposed_times(self, u: Numbers) -> Numbers:
        if u.ndim > 1:  # only the search for flat directions has several, and it checks them
            return super().transposed_times(u)
        return self.transposed_times_with_error(Ball(u)).value


class PreciseProblem(Problem):
    A: PreciseOperator

    def arguments(self, x: Numbers) -> tuple[Numbers, Numbers]:
        z = (
            self.A.wide_times(x)
            .plus(_Wide(self.b.value, 0 * self.b.value, self.b.radius))
            .rounded()
        )
        return z.value, z.radius


def precise(problem: Problem) -> PreciseProblem | None:
    """None if its data is too large, or not in this process's memory."""
    A, data = problem.A, [block.matrix.rows for block in problem.A.blocks]
    if A.entries > _MOST_ENTRIES or not all(rows.local and rows.place.is_host for rows in data):
        return None
    parts: Any = {field.name: getattr(problem, field.name) for field in fields(problem)}
    return PreciseProblem(**parts | {"A": PreciseOperator(A.outer, A.inner, A.blocks)})


def _joined(parts: list[_Wide]) -> _Wide:
    return _Wide(*map(np.concatenate, zip(*parts, strict=True)))


def _sparse_times(M: Ball, v: _Wide) -> _Wide:
    high, low, error = _times(Sparse(M.value), v)
    picks = (np.diff(M.value.indptr) == 1) & (abs(M.value).sum(axis=1) == 1)
    for ours, theirs in ((high, M.value @ v.high), (low, M.value @ v.low)):
        ours[picks] = theirs[picks]  # a bound on a variable can be met exactly
    error[picks] = (abs(M.value) @ v.error)[picks]
    return _Wide(high, low, error + M.radius @ (abs(v.high) + abs(v.low) + v.error))


def _times(M: Matrix, v: _Wide, *, transposed: bool = False) -> _Wide:
    terms = M.shape[0] if transposed else M.longest_row
    doubt = v.error + compensated.error_factor(terms) * abs(v.high) + (terms + 4) * EPS * abs(v.low)
    if transposed:
        high, low = compensated.transposed_times(M, v[:2])
        error = abs(M).transposed_times(doubt)
    else:
        high, low = compensated.times(M, v.high)
        low, error = low + M.times(v.low), abs(M).times(doubt)
    high, low = compensated.two_sum(high, low)
    return _Wide(high, low, error * (1 + 1e-6))
