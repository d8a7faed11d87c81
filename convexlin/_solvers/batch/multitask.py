"""Several targets that choose their features together. With a row of W for each, and halved:

    minimize  ½ tr(W (G + l2 I) Wᵀ) - tr(Q Wᵀ) + (l1 / 2) Σ ‖Wⱼ‖

by block coordinate descent on a working set.
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.batch import Batch, Points, Start
from convexlin._solvers.batch.centred import Centred
from convexlin._solvers.batch.gram import MOST_COLUMNS, PartialGram
from convexlin._solvers.quadratic import feature_sign
from convexlin._solvers.quadratic.block_descent import BlockPenalty, Curvature, descend

_ROUNDS = 5000


def multitask(batch: Batch, start: Start | None, max_iter: int | None) -> Points | None:
    A, k, l1 = Centred(batch), len(batch), batch.l1[0] / 2
    Q, known = A.transposed_times(A.T), PartialGram(A, A.d <= feature_sign.FEW)
    W = np.zeros((k, A.d)) if start is None else start[0].copy()
    noise, taken, settled = 10 * feature_sign.noise_of(np.linalg.norm(Q, axis=0), l1), 0, True
    known.hold(np.abs(W).max(axis=0) > 0)
    while len(index := known.index) <= MOST_COLUMNS:
        if index.size:
            part, ones = W.take(index, axis=1), np.ones(k * len(index))
            features = np.tile(np.arange(len(index)), k)
            penalty = BlockPenalty(0 * ones, 0 * ones, l1 * ones, batch.l2[0] * ones, features)
            V, left = Q.take(index, axis=1) - part @ known.G, min(max_iter or _ROUNDS, _ROUNDS)
            H = Curvature(known.G[None], np.ones((1, 1)), np.zeros((1, len(index), 0)))
            W[:, index], steps, settled = descend(
                H, V, part, penalty, noise[index][features], left - taken
            )
            taken += steps
        if not known.whole and settled:
            V = A.transposed_times(A.T - W[:, index] @ known.columns)
            if known.admit(np.linalg.norm(V, axis=0) - l1 - noise, int(W.any(axis=0).sum())):
                continue
        return Points(W, A.intercepts(W), np.full(k, max(taken, 1)), np.full(k, settled))
    return None
