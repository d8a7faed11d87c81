"""The squared loss with an L1 term or w ≥ 0. Halved, it is the problem of `feature_sign`, with

    G = AᵀA,   q = Aᵀt,   l1 / 2   and   ridge = l2.

All the problems share one working set of columns. Along a path each starts from the last, and only
every so often does one of them pass over all the columns.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.clock import Clock
from convexlin._problem.batch import Batch, Points, Start
from convexlin._solvers.batch.centred import Centred
from convexlin._solvers.batch.gram import MOST_COLUMNS, PartialGram
from convexlin._solvers.quadratic import feature_sign

_MANY_PROBLEMS = 10
"""From here on, most columns of a tall table will be needed by one problem or another."""
_STEPS = 500
_AHEAD = 32
"""So many later points of a path are tried with the signs of the last."""
_STRIDE = 0.5
"""The working set of a path is renewed before l1 has fallen to this share."""


def lasso(
    batch: Batch, start: Start | None, max_iter: int | None, clock: Clock | None = None
) -> Points | None:
    """None if the working set grows too large, or the time runs out."""
    A, k = Centred(batch), len(batch)
    Q, path = A.transposed_times(A.T), len(batch.Y) == 1
    many = k >= _MANY_PROBLEMS
    steep = 2 * np.count_nonzero(2 * np.abs(Q[-1]) > batch.l1[-1]) > A.d
    whole = A.d <= feature_sign.FEW or ((many or steep) and A.d <= min(A.n, MOST_COLUMNS))
    known = PartialGram(A, whole, clock)
    W = np.zeros((k, A.d)) if start is None else start[0].copy()
    W = np.maximum(W, 0.0) if batch.positive else W
    steps, settled, i = np.ones(k, dtype=int), np.ones(k, dtype=bool), 0
    most = min(max_iter or _STEPS, _STEPS)
    if path and many and not known.whole:
        return _in_strides(known, batch, Q[0], W, most)
    while i < k:
        if path and i:
            W[i] = W[i - 1]
        target = i % len(Q)
        found = _solve(known, batch, i, A.T[target], Q[target], W[i], most)
        if found is None:
            return None
        steps[i], settled[i] = found
        i += 1
        if path and i < k and A.d <= feature_sign.FEW:
            ahead = _same_signs(known.G, Q[0], W[i - 1], batch, slice(i, i + _AHEAD))
            W[i : i + len(ahead)] = ahead
            i += len(ahead)
    # Only a warm start that was the minimum already has taken no step.
    return Points(W, A.intercepts(W), np.maximum(steps, start is None), settled)


def _in_strides(
    known: PartialGram, batch: Batch, q: np.ndarray, W: np.ndarray, most: int
) -> Points | None:
    """The point at the end of a stride finds the columns for those before it.

    One product then shows which points have missed a column.
    """
    A, k, l1 = known.A, len(batch), batch.l1 / 2
    steps, settled = np.ones(k, dtype=int), np.ones(k, dtype=bool)
    first = 0
    while first < k:
        near = np.append(l1[first + 1 :] >= _STRIDE * l1[first], False)
        last = first + int(near.argmin())
        W[last] = W[max(first - 1, 0)]
        if (found := _solve(known, batch, last, A.T[0], q, W[last], most)) is None:
            return None
        steps[last], settled[last] = found
        index = known.index
        for i in range(first, last if index.size else first):
            start = W[max(i - 1, 0), index]
            terms = (q[index], np.full(len(index), l1[i]), batch.l2[i], start, batch.positive)
            W[i, index], steps[i], settled[i] = feature_sign.minimize(known.G, *terms, most)
        first = last + 1
    V = A.transposed_times(A.T[0] - W[:, known.index] @ known.columns)
    V[:, known.index] = 0.0
    steepest = V.max(axis=1) if batch.positive else np.maximum(V.max(axis=1), -V.min(axis=1))
    for i in np.flatnonzero(steepest > l1).tolist():
        if (found := _solve(known, batch, i, A.T[0], q, W[i], most)) is None:
            return None
        steps[i], settled[i] = steps[i] + found[0], found[1]
    return Points(W, A.intercepts(W), np.maximum(steps, 1), settled)


def _solve(
    known: PartialGram, batch: Batch, i: int, t: np.ndarray, q: np.ndarray, w: np.ndarray, most: int
) -> tuple[int, bool] | None:
    """Bring ``w`` to the minimum of problem i. Returns the steps taken, and whether they did."""
    l1, taken, settled = batch.l1[i] / 2, 0, True
    known.hold(w != 0)
    rough = not (known.whole or w.any())  # until the working set has stopped growing
    while known.affordable:
        index = known.index
        terms = (q[index], np.full(len(index), l1), batch.l2[i], w[index], batch.positive)
        if guessed := rough and len(index) > feature_sign.FEW:
            w[index] = feature_sign.approach(known.G, *terms)
        elif index.size:
            w[index], steps, settled = feature_sign.minimize(known.G, *terms, most - taken)
            taken += steps
        if settled and not known.whole:
            v = known.A.transposed_times(t - w[index] @ known.columns) if w.any() else q
            excess = (v if batch.positive else np.abs(v)) - l1 - feature_sign.noise_of(q, l1)
            if known.admit(excess, int(np.count_nonzero(w))):
                continue
        if not guessed:
            return taken, settled
        rough = False
    return None


def _same_signs(
    G: np.ndarray, q: np.ndarray, w: np.ndarray, batch: Batch, run: slice
) -> np.ndarray:
    """The minima of the problems in ``run``, for as long as they have the signs of ``w``."""
    l1, l2, free = batch.l1[run, None] / 2, batch.l2[run, None], w.nonzero()[0]
    held, W = np.sign(w[free]), np.zeros((len(l1), len(w)))
    H, right = G[free][:, free], q[free] - l1 * held
    try:
        if l2.any():
            each = H + l2[:, :, None] * np.eye(len(free))
            W[:, free] = np.linalg.solve(each, right[..., None])[..., 0]
        else:
            W[:, free] = np.linalg.solve(H, right.T).T
    except np.linalg.LinAlgError:
        return W[:0]
    V = q - W @ G - l2 * W
    miss = np.where(w == 0, (V if batch.positive else np.abs(V)) - l1, abs(V - l1 * np.sign(W)))
    stationary = (miss <= 10 * feature_sign.noise_of(q, l1)).all(axis=1)
    good = stationary & (W[:, free] * held > 0).all(axis=1)
    return W if good.all() else W[: good.argmin()]
