"""The compiled loops of `feature_sign` and `block_descent`."""

from __future__ import annotations

import numpy as np

from convexlin._base.compiling import compiled


@compiled
def sweeps(
    G: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    l1: np.ndarray,
    ridge: float,
    noise: np.ndarray,
    positive: bool,
    most: int,
) -> None:
    """Cyclic coordinate descent, keeping v = q - G w, until no slope is above its ``noise``."""
    for _ in range(most):
        moved = False
        for j in range(len(w)):
            curvature = G[j, j] + ridge
            if not curvature > 0:
                continue
            target = v[j] + G[j, j] * w[j]
            new = max(target - l1[j], 0.0) / curvature
            if target < -l1[j] and not positive:
                new = (target + l1[j]) / curvature
            step = new - w[j]
            if abs(step) * curvature > noise[j] / 2 or (new == 0 and step != 0):
                moved, w[j], row = True, new, G[j]
                for i in range(len(w)):
                    v[i] -= step * row[i]
        if not moved:
            return


@compiled
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _entry(hessian: tuple[np.ndarray, ...], factored: bool, k: int, j: int, i: int) -> float:
    M, weights, L = hessian
    first, second, h = M[k % len(M), j], M[k % len(M), i], weights[k % len(weights)]
    total = 0.0 if factored else h[0] * first[i]
    for row in range(len(h) if factored else 0):
        total += first[row] * h[row] * second[row]
    return total - _dot(L[k % len(L), j], L[k % len(L), i])


@compiled
def diagonals(
    hessian: tuple[np.ndarray, ...], factored: bool, places: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian's, and one above each group's block: Gershgorin's, for unit columns."""
    task, column, starts = places
    own = np.empty(len(task))
    for p in range(len(task)):
        own[p] = max(_entry(hessian, factored, task[p], column[p], column[p]), 0.0)
    above = own.copy()
    for g in range(len(starts) - 1):
        for p in range(starts[g], starts[g + 1]):
            for q in range(p + 1, starts[g + 1]):
                if task[q] != task[p]:
                    break
                if own[p] > 0 and own[q] > 0:
                    size = abs(_entry(hessian, factored, task[p], column[p], column[q]))
                    above[p] += size * np.sqrt(own[p] / own[q])
                    above[q] += size * np.sqrt(own[q] / own[p])
    return own, above


@compiled
def _shrunk_length(target: np.ndarray, curvature: np.ndarray, radius: float) -> float:
    """The t with ‖target / (curvature t + radius)‖ = 1, by Newton's method on its reciprocal."""
    t = 0.0
    for _ in range(50):
        squares = rate = 0.0
        for i in range(len(target)):
            inverse = 1 / (curvature[i] * t + radius)
            squares += (target[i] * inverse) ** 2
            rate += (target[i] * inverse) ** 2 * inverse * curvature[i]
        if not (squares > 1 and rate > 0):
            break
        step = squares * (np.sqrt(squares) - 1) / rate
        t += step
        if step < 1e-8 * t:
            break
    return t


@compiled
def block_sweeps(
    hessian: tuple[np.ndarray, ...],
    factored: bool,
    V: np.ndarray,
    W: np.ndarray,
    places: tuple[np.ndarray, ...],
    table: np.ndarray,
    count: int,
) -> None:
    """Cyclic descent on one group at a time, from W, where the quadratic's gradient is -V.

    ``places`` are the tasks and columns of the entries, group by group, and where each group
    starts. ``table`` has rows for their low, high, radius, ridge, and majorant plus ridge.
    """
    (M, weights, L), (task, column, starts) = hessian, places
    low, high, radius, ridge, curvature = table[0], table[1], table[2], table[3], table[4]
    target = np.zeros(len(task))
    R, T = np.zeros((len(W), M.shape[2])), np.zeros((len(W), L.shape[2]))  # the move, times M and L
    for _ in range(count):
        for g in range(len(starts) - 1):
            first, last = starts[g], starts[g + 1]
            for p in range(first, last):
                k, j = task[p], column[p]
                wanted = V[k, j] + (curvature[p] - ridge[p]) * W[k, j]
                wanted -= _dot(M[0, j], R[k]) if factored else R[k, j]
                wanted += _dot(L[k % len(L), j], T[k]) if T.size else 0.0
                target[p] = wanted - min(max(wanted, low[p]), high[p])
            t = 1.0
            if radius[first] > 0:
                t = _shrunk_length(target[first:last], curvature[first:last], radius[first])
            for p in range(first, last):
                k, j = task[p], column[p]
                new = target[p] * t / (curvature[p] * t + radius[p]) if curvature[p] > 0 else 0.0
                step = new - W[k, j]
                if step == 0:
                    continue
                W[k, j] = new
                moved, row, h = R[k], M[k % len(M), j], weights[k % len(weights)]
                if factored:
                    for i in range(len(row)):
                        moved[i] += step * h[i] * row[i]
                else:
                    scaled = step * h[0]
                    for i in range(len(row)):
                        moved[i] += scaled * row[i]
                for i in range(T.shape[1]):
                    T[k, i] += step * L[k % len(L), j, i]
