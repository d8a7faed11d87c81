"""The loops of `sweeps`.

X is (data, indices, pointers) as in CSR, without indices if it is dense. ``terms`` has a row for
each of its rows, side by side in memory: p, low, high, D, ‖x‖² and β.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled

_REVISITS = 4  # of the rows that moved, after each sweep over all rows


@compiled
def _score(data: Array, indices: Array, start: int, stop: int, w: Array) -> float:
    row, z = data[start:stop], 0.0
    if len(indices):
        columns = indices[start:stop]
        for k in range(len(row)):
            z += row[k] * w[np.uint32(columns[k])]
    else:
        for k in range(len(row)):
            z += row[k] * w[k]
    return z


@compiled
def epoch(
    data: Array,
    indices: Array,
    pointers: Array,
    terms: Array,
    epsilon: float,
    w: Array,
    order: Array,
) -> None:
    """One sweep in this ``order``, which is overwritten, and a few over the rows that moved."""
    count, state = len(order), np.uint64(order[0])
    for _ in range(1 + _REVISITS):
        moved = 0
        for position in range(count):
            i = order[position]
            start, stop, row = pointers[i], pointers[i + 1], terms[i]
            target = row[0] - _score(data, indices, start, stop, w) + row[4] * row[5]
            target -= min(max(target, -epsilon), epsilon)
            new = min(max(target / (row[3] + row[4] + 1e-300), row[1]), row[2])
            change, values = new - row[5], data[start:stop]
            if change == 0:
                continue
            row[5] = new
            if len(indices):
                columns = indices[start:stop]
                for k in range(len(values)):
                    w[np.uint32(columns[k])] += change * values[k]
            else:
                for k in range(len(values)):
                    w[k] += change * values[k]
            # The rows that moved are shuffled as they are gathered, by Knuth's generator.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            place = np.int64(((state >> np.uint64(32)) * np.uint64(moved + 1)) >> np.uint64(32))
            order[moved], order[place] = order[place], i
            moved += 1
        count = moved


@compiled
def relative_gap(
    data: Array, indices: Array, pointers: Array, terms: Array, epsilon: float, w: Array
) -> float:
    gap = primal = 0.0
    for i in range(len(terms)):
        row = terms[i]
        r, beta = row[0] - _score(data, indices, pointers[i], pointers[i + 1], w), row[5]
        excess = r - min(max(r, -epsilon), epsilon)
        best = min(max(excess / (row[3] + 1e-300), row[1]), row[2])
        loss = best * (excess - row[3] * best / 2)
        primal += loss
        gap += loss - beta * (r - row[3] * beta / 2) + epsilon * abs(beta)
    for value in w:
        primal += value * value / 2
    return gap / (primal + 1e-300)
