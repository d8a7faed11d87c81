"""One part, solved in rounds on the rows whose kernel rows are stored.

A round takes the rows that could be in a violating pair (shrinking: Joachims, 1999), lowers their
violation by SMO and perhaps by Newton steps, and then brings f = p - K β up to date on all rows.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled
from convexlin._solvers.boxes.newton import newton_steps
from convexlin._solvers.boxes.steps import offsets, smo_steps

LARGEST_SET = 3000
ROUNDS, CREDIT, LEAST_GAP, WAITED, SPARE, FINISHED = range(6)
"""What a part remembers between calls. Its credit is the work of SMO that Newton may match."""
_PROGRESS = 0.05  # the share of the violation that a round leaves
_OUTSIDE = 0.5  # below this share of the violation outside, it is time for more kernel rows
_NEAR, _EXACT = 3e-3, 1e-12  # the gaps from which Newton steps finish, and at which they have
_CHEAP_NEWTON = 6e5  # multiplications, about 0.2 ms
_SPARE_ROUNDS, _PATIENCE = 3, 40


@compiled
def _update(K: Array, slot: int, step: float, run: Array, f: Array) -> None:
    """f after βᵢ has risen by ``step``, where K[slot] is row i."""
    split = run[1] - run[0]
    for source, target in (
        (K[slot, run[0] : run[1]], f[:split]),
        (K[slot, run[2] : run[3]], f[split:]),
    ):
        for k in range(len(source)):
            target[k] -= step * source[k]


@compiled
def restart(K: Array, slots: Array, run: Array, rows: Array, beta: Array, f: Array) -> None:
    """f after β has gone from zero to ``beta``."""
    for k in range(len(rows)):
        if beta[k] != 0:
            _update(K, slots[rows[k]], beta[k], run, f)


@compiled
def _survey(
    slots: Array, rows: Array, part: Array, split: int, epsilon: float, groups: int, levels: Array
) -> Array:
    """Set the levels. For each group: the most gain and least loss of stored rows, then of all."""
    ends, free = np.empty((2, 4)), np.zeros((2, 2))
    for g in range(2):
        ends[g, 0], ends[g, 1], ends[g, 2], ends[g, 3] = -np.inf, np.inf, -np.inf, np.inf
    for k in range(len(rows)):
        g = 1 if k >= split else 0
        rise, fall = offsets(part[1, k], part[2, k], part[3, k], epsilon)
        gain, loss = part[0, k] + rise, part[0, k] + fall
        ends[g, 2], ends[g, 3] = max(ends[g, 2], gain), min(ends[g, 3], loss)
        if slots[rows[k]] >= 0:
            ends[g, 0], ends[g, 1] = max(ends[g, 0], gain), min(ends[g, 1], loss)
        if rise == fall:
            free[g, 0], free[g, 1] = free[g, 0] + 1, free[g, 1] + gain
    for g in range(groups):  # without a free row, the midpoint of the interval, or its finite end
        top, bottom = ends[g, 2], ends[g, 3]
        middle = bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2
        levels[g] = free[g, 1] / free[g, 0] if free[g, 0] else middle
    return ends


@compiled
def _gap(part: Array, p: Array, split: int, epsilon: float, levels: Array) -> float:
    """The duality gap, relative to the objective."""
    gap = dual = 0.0
    for k in range(len(p)):
        f, beta = part[0, k], part[1, k]
        r = f - levels[1 if k >= split else 0]
        loss = max(0.0, part[3, k] * (r - epsilon), part[2, k] * (r + epsilon))
        gap += loss - beta * r + epsilon * abs(beta)
        dual += beta * (p[k] + f) / 2 - epsilon * abs(beta)
    return gap / (abs(dual) + 1e-300)


@compiled
def _chosen(
    slots: Array, rows: Array, part: Array, split: int, epsilon: float, groups: int, ends: Array
) -> Array:
    index, count = np.empty(len(rows), np.int64), 0
    for k in range(len(rows)):
        g = 1 if k >= split else 0
        top, bottom = ends[g, 0], ends[g, 1]
        if not groups:
            top = max(top, -bottom)
            bottom = -top
        rise, fall = offsets(part[1, k], part[2, k], part[3, k], epsilon)
        if slots[rows[k]] >= 0 and (part[0, k] + rise >= bottom or part[0, k] + fall <= top):
            index[count], count = k, count + 1
    return index[:count]


@compiled
def _taken(part: Array, rows: Array, index: Array) -> tuple[Array, Array]:
    state, own = np.empty((4, len(index))), np.empty(len(index), np.int64)
    for k in range(len(index)):
        own[k] = rows[index[k]]
        for field in range(4):
            state[field, k] = part[field, index[k]]
    return state, own


@compiled
def _put(
    K: Array, slots: Array, run: Array, part: Array, index: Array, own: Array, beta: Array
) -> None:
    for k in range(len(index)):
        if beta[k] != part[1, index[k]]:
            _update(K, slots[own[k]], beta[k] - part[1, index[k]], run, part[0])
            part[1, index[k]] = beta[k]


@compiled
def _request(
    slots: Array, rows: Array, part: Array, split: int, epsilon: float, ends: Array, levels: Array,
    urgency: Array,
) -> None:  # fmt: skip
    """Rate the violators that are not stored, each against the worst that pulls its way."""
    for k in range(len(rows)):
        if slots[rows[k]] < 0:
            g = 1 if k >= split else 0
            rise, fall = offsets(part[1, k], part[2, k], part[3, k], epsilon)
            r, own = part[0, k] - levels[g], urgency[rows[k]]
            if r + rise > 0:
                own = max(own, (r + rise) / (ends[g, 2] - levels[g]))
            if r + fall < 0:
                own = max(own, (r + fall) / (ends[g, 3] - levels[g]))
            urgency[rows[k]] = own


@compiled
def advance(
    K: Array,
    slots: Array,
    run: Array,
    rows: Array,
    part: Array,
    p: Array,
    epsilon: float,
    groups: int,
    levels: Array,
    memory: Array,
    tol: float,
    most: int,
    urgency: Array,
    space: Array,
) -> None:
    """Go on until the part is finished, or has asked for more rows by their ``urgency``.

    ``part`` has the rows f, β, low and high. ``most`` limits the rounds of all calls together.
    """
    split, fresh = run[1] - run[0] if groups == 2 else len(rows), True
    while True:
        ends = _survey(slots, rows, part, split, epsilon, groups, levels)
        gap, inside, anywhere = _gap(part, p, split, epsilon, levels), 0.0, 0.0
        for g in range(max(groups, 1)):
            e = ends[g]
            inside = max(inside, e[0] - e[1] if groups else max(e[0], -e[1]))
            anywhere = max(anywhere, e[2] - e[3] if groups else max(e[2], -e[3]))
        free = 0
        for k in range(len(rows)):
            free += part[2, k] < part[1, k] < part[3, k] and (epsilon == 0 or part[1, k] != 0)
        cheap = free**3 / 6 + 10 * free**2 <= _CHEAP_NEWTON
        if gap < memory[LEAST_GAP] * 0.9:
            memory[LEAST_GAP], memory[WAITED] = gap, 0
        exact = gap <= _EXACT or not cheap or memory[SPARE] >= _SPARE_ROUNDS
        given_up = memory[ROUNDS] >= most or memory[WAITED] >= _PATIENCE
        if (gap <= tol and exact) or given_up or not 0 < anywhere < np.inf:
            memory[FINISHED] = 1
            return
        if inside <= _OUTSIDE * anywhere and not (fresh and inside > 0):
            _request(slots, rows, part, split, epsilon, ends, levels, urgency)
            memory[WAITED] = 0
            return

        index = _chosen(slots, rows, part, split, epsilon, groups, ends)
        stride = (len(index) - 1) // LARGEST_SET + 1
        index = index[int(memory[ROUNDS]) % stride :: stride].copy()
        state, own = _taken(part, rows, index)
        edges, size = np.zeros(3, np.int64), len(index)
        for k in range(size):
            edges[1] += index[k] < split
            state[0, k] -= levels[1 if index[k] >= split else 0]
        edges[2], budget = size, 4 * size + 20
        steps = smo_steps(
            K, slots, own, state, edges, epsilon, groups, _PROGRESS * inside, budget, space
        )
        _put(K, slots, run, part, index, own, state[1])
        memory[ROUNDS], memory[WAITED], fresh = memory[ROUNDS] + 1, memory[WAITED] + 1, False
        memory[SPARE] += gap <= tol
        memory[CREDIT] += 4.0 * steps * (size + 40)

        count = 0
        for k in range(size):
            if state[2, k] < state[1, k] < state[3, k] and (epsilon == 0 or state[1, k] != 0):
                index[count], count = index[k], count + 1
        cost, near = count**3 / 6 + 10 * count**2, gap * _PROGRESS <= _NEAR
        if (near or steps == budget) and 0 < cost <= memory[CREDIT] + near * _CHEAP_NEWTON:
            index, memory[CREDIT] = index[:count], 0.0
            state, own = _taken(part, rows, index)
            group = np.zeros(count, np.int64)
            for k in range(count):
                group[k] = index[k] >= split
            newton_steps(K, slots, own, state, group, epsilon, groups)
            _put(K, slots, run, part, index, own, state[1])
