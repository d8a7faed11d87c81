"""SMO on a working set (Platt, 1998), with second-order selection (Fan, Chen and Lin, 2005).

f = p - K β is the slope of the dual without its ε‖β‖₁. Raising βₖ gains f + rise per unit, and
lowering it loses f + fall; each is infinite where the box forbids the move. A group is optimal when
no gain exceeds a loss. The set's own block of K is gathered a row at a time, when first needed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled

MOST_ROWS = 1 << 12
"""Of a working set. A position takes the last 12 bits of a float."""
_LEAST = -(1 << 63)


@compiled
def _ranked(value: float, index: int) -> Any:
    """A float and its position in one integer, so that the search for a maximum vectorizes."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & ~_LEAST)) & ~(MOST_ROWS - 1)) | index


@compiled
def offsets(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """rise and fall."""
    rise = -np.inf if beta >= high else -epsilon if beta >= 0 else epsilon
    return rise, np.inf if beta <= low else epsilon if beta <= 0 else -epsilon


@compiled
def _extremes(f: Array, rise: Array, fall: Array) -> tuple[int, int]:
    """The best row to raise, and the best to lower."""
    first = second = _LEAST
    for k in range(len(f)):
        first = max(first, _ranked(f[k] + rise[k], k))
        second = max(second, _ranked(-f[k] - fall[k], k))
    return first & (MOST_ROWS - 1), second & (MOST_ROWS - 1)


@compiled
def _partner(top: float, own: float, row: Array, diagonal: Array, f: Array, fall: Array) -> int:
    """The row whose fall, against a rise that gains ``top``, improves the dual most."""
    best: Any = 0
    for k in range(len(f)):
        lead = top - f[k] - fall[k]
        gain = lead * lead / abs(own + diagonal[k] - 2 * row[k]) if lead > 0 else 0.0
        best = max(best, (np.float64(gain).view(np.int64) & ~(MOST_ROWS - 1)) | k)
    return best & (MOST_ROWS - 1)


@compiled
def _gathered(block: Array, known: Array, i: int, K: Array, slots: Array, rows: Array) -> Array:
    target = block[i]
    if not known[i]:
        source, known[i] = K[slots[rows[i]]], True
        for k in range(len(rows)):
            target[k] = source[np.uint64(rows[k])]
    return target


@compiled
def _moved(beta: float, step: float, end: float) -> float:
    """beta + step, which lands on ``end`` exactly if it gets there."""
    return end if abs(step) >= abs(end - beta) else beta + step


@compiled
def smo_steps(
    K: Array,
    slots: Array,
    rows: Array,
    state: Array,
    edges: Array,
    epsilon: float,
    groups: int,
    violation: float,
    most: int,
    space: Array,
) -> int:
    """Step until no violation is above ``violation``. Returns the number of steps.

    ``state`` has the rows f, β, low and high. Group g is ``edges[g]:edges[g + 1]`` of the set.
    """
    f, beta, low, high, size = state[0], state[1], state[2], state[3], len(rows)
    block, known = space[: size * size].reshape(size, size), np.zeros(size, np.bool_)
    rise, fall, diagonal = np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        rise[k], fall[k] = offsets(beta[k], low[k], high[k], epsilon)
        diagonal[k] = K[slots[rows[k]], rows[k]]
    for count in range(most):
        i, j, start, stop, worst = -1, -1, 0, 0, violation
        for g in range(max(groups, 1)):
            a, b = edges[g], edges[g + 1]
            if a < b:
                up, down = _extremes(f[a:b], rise[a:b], fall[a:b])
                gain, loss = f[a + up] + rise[a + up], f[a + down] + fall[a + down]
                if (gain - loss if groups else max(gain, -loss)) > worst:
                    worst = gain - loss if groups else max(gain, -loss)
                    i, j, start, stop = a + up, a + down, a, b
        if i < 0:
            return count
        top = f[i] + rise[i]
        ceiling = 0.0 if epsilon > 0 and beta[i] < 0 else high[i]
        if groups:
            first = _gathered(block, known, i, K, slots, rows)
            own = diagonal[i] * (1 + 1e-12) + 1e-300
            run = slice(start, stop)
            j = start + _partner(top, own, first[run], diagonal[run], f[run], fall[run])
            second = _gathered(block, known, j, K, slots, rows)
            floor = 0.0 if epsilon > 0 and beta[j] > 0 else low[j]
            curvature = abs(diagonal[i] + diagonal[j] - 2 * first[j])
            step = (top - f[j] - fall[j]) / max(curvature, abs(own - diagonal[i]))
            step = min(step, ceiling - beta[i], beta[j] - floor)
            if not step > 0:
                return count
            beta[i], beta[j] = _moved(beta[i], step, ceiling), _moved(beta[j], -step, floor)
            for k in range(size):
                f[k] -= step * (first[k] - second[k])
        else:  # no sum is to be kept, so one row moves alone
            if top < worst:
                i, top = j, f[j] + fall[j]
                ceiling = 0.0 if epsilon > 0 and beta[i] > 0 else low[i]
            first, old = _gathered(block, known, i, K, slots, rows), beta[i]
            beta[i] = _moved(old, top / (diagonal[i] + 1e-300), ceiling)
            step = beta[i] - old
            for k in range(size):
                f[k] -= step * first[k]
        rise[i], fall[i] = offsets(beta[i], low[i], high[i], epsilon)
        rise[j], fall[j] = offsets(beta[j], low[j], high[j], epsilon)
    return most
