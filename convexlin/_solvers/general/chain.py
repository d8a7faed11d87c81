"""Squares of single variables and a kink in each difference of neighbours, in linear time.

    minimize  Σⱼ qⱼ (xⱼ - yⱼ)² / 2 + Σⱼ gⱼ(xⱼ₊₁ - xⱼ),      gⱼ with slopes lowⱼ and highⱼ

Total variation and isotonic regression are of this form. Dynamic programming (Johnson, 2013) keeps
the derivative of the best cost up to xⱼ. It is piecewise linear, and each gⱼ clips it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin._base.compiling import compiled
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.piecewise import SQUARE, Piecewise


def is_chain(problem: Problem) -> bool:
    """Whether the rows have the lengths of that form. `exact_points` checks the rest."""
    lengths, n = np.diff(problem.A.outer.value.indptr), problem.n
    if problem.A.blocks or len(problem.terms) < 2 or not problem.rows_of(SQUARE).sum() >= n:
        return False
    return all(
        (lengths[rows] == 1).all()
        if f.kind == SQUARE.kind
        else isinstance(f, Piecewise) and not f.q and (lengths[rows] == 2).all()
        for f, rows, _ in problem.terms
    )


def exact_points(problem: Problem) -> Iterator[Proposal]:
    """The optimum, or nothing if the problem is not of that form."""
    outer, b, n = problem.A.outer.value, problem.b.value, problem.n
    outer.sort_indices()
    q, qy = np.zeros(n), -problem.c.value
    low, high, gaps = np.zeros((3, n))
    links, taken = [], np.zeros(n, dtype=int)
    for f, rows, weights in problem.terms:
        entries = slice(outer.indptr[rows.start], outer.indptr[rows.stop])
        columns, a, w = outer.indices[entries], outer.data[entries], weights.value
        assert isinstance(f, Piecewise)
        if f.q:
            q += np.bincount(columns, 2 * w * a * a, n)
            qy = qy - np.bincount(columns, 2 * w * a * b[rows], n)
            continue
        j, size = columns[::2], a[1::2]
        if (columns[1::2] != j + 1).any() or (a[::2] != -size).any() or not size.all():
            return
        ends = w * size * f.low, w * size * f.high
        low[j], high[j], gaps[j] = np.minimum(*ends), np.maximum(*ends), -b[rows] / size
        taken += np.bincount(j, minlength=n)
        links.append((rows, j, size))
    if taken.max() > 1 or not q.all():
        return
    shift = np.cumulative_sum(gaps[:-1], include_initial=True)
    shift += (qy.sum() - q @ shift) / q.sum()  # sums of a centred signal keep their digits
    x, slopes = _best_signal(q, qy - q * shift, low, high)
    x += shift
    u = 2 * problem.weights.value * (problem.A.times(x) + b)
    for rows, j, size in links:
        u[rows] = slopes[j] / size
    yield Proposal(x, u)


@compiled
def _best_signal(q: Numbers, qy: Numbers, low: Numbers, high: Numbers) -> tuple[Numbers, Numbers]:
    """x, and each gⱼ's slope. The last gⱼ is zero.

    The derivative is a x + b with ``left`` before its first knot and ``right`` after its last. A
    deque holds each knot with the changes of a and b across it.
    """
    n = len(q)
    knots, first, last = np.empty((2 * n + 2, 3)), n + 1, n + 1
    x, upper = np.empty(n), np.empty(n)
    left_a = left_b = right_a = right_b = 0.0
    for j in range(n):
        left_a, left_b = left_a + q[j], left_b - qy[j]
        right_a, right_b = right_a + q[j], right_b - qy[j]
        x[j], upper[j] = -np.inf, np.inf
        while first < last and left_a * knots[first, 0] + left_b < low[j]:
            left_a, left_b, first = left_a + knots[first, 1], left_b + knots[first, 2], first + 1
        while first < last and right_a * knots[last - 1, 0] + right_b > high[j]:
            last -= 1
            right_a, right_b = right_a - knots[last, 1], right_b - knots[last, 2]
        if low[j] > -np.inf:
            first, x[j] = first - 1, (low[j] - left_b) / left_a
            knots[first, 0], knots[first, 1], knots[first, 2] = x[j], left_a, left_b - low[j]
            left_a, left_b = 0.0, low[j]
        if high[j] < np.inf:
            upper[j] = (high[j] - right_b) / right_a
            knots[last, 0], knots[last, 1], knots[last, 2] = upper[j], -right_a, high[j] - right_b
            right_a, right_b, last = 0.0, high[j], last + 1
    for j in range(n - 2, -1, -1):
        x[j] = min(max(x[j + 1], x[j]), upper[j])
    slopes, slope = upper, 0.0
    for j in range(n - 1):
        slope = min(max(slope + q[j] * x[j] - qy[j], low[j]), high[j])
        if x[j + 1] != x[j]:
            slope = high[j] if x[j + 1] > x[j] else low[j]
        slopes[j] = slope
    return x, slopes
