"""All the parts of `Boxes` on one store of kernel rows, which grows by their worst violators."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from convexlin._problem.boxes import Boxes, BoxPoints
from convexlin._solvers.boxes import rounds
from convexlin._solvers.boxes.sweeps import sweeps
from convexlin.kernels import Linear
from convexlin.kernels.stored import StoredRows

_WHOLE_KERNEL = 250  # up to so many rows, all of K costs less than choosing among them
_FIRST_ROWS, _GROWTH = 32, 0.4  # the rows that are added at once: at least, and of those stored
_MOST_ROUNDS, _EPOCHS = 2000, 8
_GOLDEN = (math.sqrt(5) - 1) / 2


def smo(boxes: Boxes, stored: StoredRows, tol: float, max_iter: int | None) -> BoxPoints | None:
    """None if the support vectors' rows do not fit in the store."""
    n, count, groups = len(stored.slots), *boxes.totals.shape
    edges, K, slots = boxes.starts.tolist(), stored.values, stored.slots
    batch = int(_FIRST_ROWS * count**0.35)
    # The very worst violators sit side by side, so a scattered factor has a say.
    scatter = 0.5 + np.arange(n) * _GOLDEN % 1
    state = np.stack([boxes.p, 0 * boxes.p, boxes.low, boxes.high])
    parts = [state[:, start:stop].copy() for start, stop in pairwise(edges)]
    rows = [boxes.rows[start:stop] for start, stop in pairwise(edges)]
    if not groups and type(stored.kernel) is Linear and len(boxes.p) == n * count:
        _sweep(boxes, stored, parts, tol, min(max_iter or _EPOCHS, _EPOCHS))
    else:
        wanted = np.arange(n) if n <= _WHOLE_KERNEL else _largest(scatter, batch)
        if len(wanted) > stored.room:
            return None
        stored.add(wanted)
    if boxes.totals.any() and not _fill(boxes, stored, parts, rows):
        return None

    levels, memory = np.zeros((count, 2)), np.zeros((count, rounds.FINISHED + 1))
    memory[:, rounds.LEAST_GAP] = np.inf
    space = np.empty(min(max(map(len, rows)), rounds.LARGEST_SET) ** 2)
    limits, left = (tol / 4, max_iter or _MOST_ROUNDS), list(range(count))
    while left:
        urgency = np.zeros(n)
        for k in left:
            problem = rows[k], parts[k], boxes.p[edges[k] : edges[k + 1]], boxes.epsilon, groups
            progress = levels[k], memory[k], *limits, urgency, space
            rounds.advance(K, slots, boxes.runs[k], *problem, *progress)
        left = np.flatnonzero(memory[:, rounds.FINISHED] == 0).tolist()
        if not (left and urgency.any()):
            break
        if not stored.room:
            return None
        size = min(max(batch, int(_GROWTH * stored.count)), stored.room)
        stored.add(_largest(urgency * scatter, size))
    beta = np.concatenate([part[1] for part in parts])
    return BoxPoints(beta, levels, np.maximum(memory[:, rounds.ROUNDS], 1).astype(int))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest positive values."""
    index = values.nonzero()[0]
    return index if len(index) <= count else index[np.argpartition(-values[index], count)[:count]]


def _sweep(
    boxes: Boxes, stored: StoredRows, parts: list[np.ndarray], tol: float, epochs: int
) -> None:
    """A start by coordinate descent. Rows that it leaves at their bounds need no kernel rows."""
    for part in parts:
        found = sweeps(
            stored.X, (part[0], part[2], part[3], 0 * part[0]), boxes.epsilon, tol, epochs
        )
        part[0] -= stored.X.times(found.w)
        part[1] = found.beta


def _fill(
    boxes: Boxes, stored: StoredRows, parts: list[np.ndarray], rows: list[np.ndarray]
) -> bool:
    """A start with the groups' sums, on the rows that a stored sample gives the least margins."""
    K, slots, used = stored.values, stored.slots, np.zeros(len(stored.slots), dtype=bool)
    for run, totals, part, own in zip(boxes.runs, boxes.totals, parts, rows, strict=True):
        split = run[1] - run[0]
        groups = [slice(split), slice(split, None)] if len(totals) == 2 else [slice(None)]
        ends, sample, f = part[2] + part[3], slots[own] >= 0, part[0].copy()
        for group in groups:
            part[1, group] = sample[group] * ends[group] / (abs(ends[group] @ sample[group]) or 1)
        rounds.restart(K, slots, run, own, part[1], f)
        for group, total in zip(groups, totals, strict=True):
            order = np.argsort(-total * f[group])
            room = np.abs(ends[group][order])
            before = np.cumsum(room) - room
            part[1, group][order] = np.sign(total) * np.clip(abs(total) - before, 0.0, room)
        used[own[part[1] != 0]] = True
    missing = np.flatnonzero(used & (slots < 0))
    if len(missing) > stored.room:
        return False
    stored.add(missing)
    for run, part, own in zip(boxes.runs, parts, rows, strict=True):
        rounds.restart(K, slots, run, own, part[1], part[0])
    return True
