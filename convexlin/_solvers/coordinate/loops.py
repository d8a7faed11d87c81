"""The loops that cannot be vectorized.

Each call does a bounded amount of work, so that limits and Ctrl-C are noticed between calls.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled

_INDEX_BITS = (1 << 20) - 1


@compiled
def _ranked(value: float, index: int) -> Any:
    """A float and its position in one integer that orders positive floats, and vectorizes."""
    return (np.float64(value).view(np.int64) & ~_INDEX_BITS) | index


@compiled
def _relaxation(n: int) -> float:
    """It saves a third of the steps among many coupled rows. Few rows are solved exactly."""
    return 1.5 if n > 500 else 1.0


@compiled
def pair_steps(
    K: Array, diagonal: Array, f: Array, beta: Array, low: Array, high: Array, steps: int
) -> bool:
    """Sequential minimal optimization with second-order selection (Fan, Chen and Lin, 2005).

    Lowers ½ βᵀKβ - pᵀβ within [low, high], keeping Σβ. ``f`` is p - Kβ. False once optimal.
    """
    n = len(f)
    can_rise, can_fall = beta < high, beta > low
    level = np.inf
    for k in range(n):
        if can_fall[k]:
            level = min(level, f[k])
    best = 0
    for k in range(n):
        best = max(best, _ranked(f[k] - level, k) if can_rise[k] else 0)
    for _ in range(steps):
        if best <= _INDEX_BITS:
            return False
        i = best & _INDEX_BITS
        first, top, own, best = K[i], f[i], np.float64(diagonal[i]) * (1 + 1e-12) + 1e-300, 0
        for k in range(n):
            lead = max(top - f[k], 0.0) if can_fall[k] else 0.0
            best = max(best, _ranked(lead * lead / abs(own + diagonal[k] - 2.0 * first[k]), k))
        if best <= _INDEX_BITS:
            return True  # the level was stale; the next call finds it anew
        j = best & _INDEX_BITS
        second = K[j]
        wanted = _relaxation(n) * (top - f[j]) / abs(own + diagonal[j] - 2.0 * first[j])
        level = f[j] - (top - f[j])
        step = min(wanted, high[i] - beta[i], beta[j] - low[j])
        beta[i] = high[i] if step == high[i] - beta[i] else beta[i] + step
        beta[j] = low[j] if step == beta[j] - low[j] else beta[j] - step
        for k in (i, j):
            can_rise[k], can_fall[k] = beta[k] < high[k], beta[k] > low[k]
        best = 0
        for k in range(n):
            f[k] -= step * (np.float64(first[k]) - np.float64(second[k]))
            best = max(best, _ranked(f[k] - level, k) if can_rise[k] else 0)
        if best <= _INDEX_BITS:
            return True
    return True


@compiled
def single_steps(
    K: Array, diagonal: Array, f: Array, beta: Array, low: Array, high: Array, steps: int
) -> bool:
    """The same without an intercept, and so without a sum to keep: greedy coordinate descent."""
    for _ in range(steps):
        best = 0
        for k in range(len(f)):
            change = min(max(f[k] / (diagonal[k] + 1e-300), low[k] - beta[k]), high[k] - beta[k])
            best = max(best, _ranked(abs(change * f[k]), k))
        if best <= _INDEX_BITS:
            return False
        i = best & _INDEX_BITS
        new = min(
            max(beta[i] + _relaxation(len(f)) * f[i] / (diagonal[i] + 1e-300), low[i]), high[i]
        )
        row, change, beta[i] = K[i], new - beta[i], new
        for k in range(len(f)):
            f[k] -= change * row[k]
    return True


@compiled
def dual_sweep(
    matrix: tuple[Array, Array, Array],
    order: Array,
    rows: Array,
    w: Array,
    b: float,
    sigma: float,
) -> float:
    """One pass of dual coordinate descent on sparse rows (Hsieh and others, 2008). Returns b.

    ``rows`` has the columns y, low, high, 1 / (‖x‖² + σ) and β, side by side in memory.
    b moves as the coefficient of a constant column of height √σ, with σ the penalty parameter.
    """
    data, indices, pointers = matrix
    for i in order:
        start, stop, z = pointers[i], pointers[i + 1], b
        for k in range(start, stop):
            z += data[k] * w[np.uint32(indices[k])]
        new = min(max(rows[i, 4] + (rows[i, 0] - z) * rows[i, 3], rows[i, 1]), rows[i, 2])
        change = new - rows[i, 4]
        if change != 0:
            rows[i, 4] = new
            b += sigma * change
            for k in range(start, stop):
                w[np.uint32(indices[k])] += change * data[k]
    return b


@compiled
def weighted_columns(
    matrix: tuple[Array, Array, Array], index: Array, root: Array, out: tuple[Array, Array, Array]
) -> tuple[Array, Array]:
    """Copy the sparse columns ``index`` to ``out``, with each row times its ``root`` of h.

    Returns xᵀh and (x∘x)ᵀh for each.
    """
    (data, indices, pointers), (values, rows, starts) = matrix, out
    moments, squares = np.empty(len(index)), np.empty(len(index))
    for j in range(len(index)):
        start, at = np.uint64(pointers[index[j]]), np.uint64(starts[j])
        count, moment, square = np.uint64(pointers[index[j] + 1]) - start, 0.0, 0.0
        for k in range(count):
            i = np.uint32(indices[start + k])
            value = data[start + k] * root[i]
            values[at + k], rows[at + k] = value, i
            moment, square = moment + value * root[i], square + value * value
        starts[j + 1], moments[j], squares[j] = at + count, moment, square
    return moments, squares


@compiled
def _product(matrix: tuple[Array, Array, Array], j: int, r: Array) -> float:
    data, indices, pointers = matrix
    total = 0.0
    for k in range(np.uint64(pointers[j]), np.uint64(pointers[j + 1])):
        total += data[k] * r[np.uint32(indices[k])]
    return total


@compiled
def _add(matrix: tuple[Array, Array, Array], j: int, factor: float, r: Array) -> None:
    data, indices, pointers = matrix
    for k in range(np.uint64(pointers[j]), np.uint64(pointers[j + 1])):
        r[np.uint32(indices[k])] += factor * data[k]


@compiled
def products(matrix: tuple[Array, Array, Array], index: Array, r: Array) -> Array:
    """Of r with the sparse columns ``index``."""
    result = np.empty(len(index))
    for j in range(len(index)):
        result[j] = _product(matrix, index[j], r)
    return result


@compiled
def combination(matrix: tuple[Array, Array, Array], index: Array, v: Array, n: int) -> Array:
    """The sum of the sparse columns ``index``, times v."""
    result = np.zeros(n)
    for j in range(len(index)):
        if v[j] != 0:
            _add(matrix, index[j], v[j], result)
    return result


@compiled
def column_sweep(
    matrix: tuple[Array, Array, Array],
    order: Array,
    table: Array,
    r: Array,
    total: float,
    w: Array,
    l1: float,
    l2: float,
    relaxation: float,
) -> float:
    """One pass of coordinate descent on `weighted_columns`. Returns the largest violation it met.

    ``r`` is their sum times the step so far, and ``total`` that of their xᵀh. ``table`` has, for
    each column, xᵀh, the mean that it is centred by, its curvature, its first slope and its bounds.
    """
    worst = 0.0
    for j in order:
        moment, mean, curvature = table[j, 0], table[j, 1], table[j, 2]
        target = curvature * w[j] - (table[j, 3] + _product(matrix, j, r) - mean * total)
        new = (target - min(max(target, -l1), l1)) / (curvature + 2 * l2)
        further = w[j] + relaxation * (new - w[j])
        if further * new > 0 and w[j] * new > 0:
            new = further
        new = min(max(new, table[j, 4]), table[j, 5])
        change = new - w[j]
        if change != 0:
            w[j], total = new, total + change * moment
            worst = max(worst, abs(change) * (curvature + 2 * l2))
            _add(matrix, j, change, r)
    return worst
