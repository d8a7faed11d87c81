"""The Gram matrix of the columns that a sparse fit has needed so far. It only grows."""

from __future__ import annotations

import numpy as np

from convexlin._base.clock import Clock
from convexlin._solvers.batch.centred import Centred
from convexlin._solvers.quadratic.feature_sign import FEW

MOST_COLUMNS = 2500
"""Beyond this working set, the routes that need no Gram matrix are faster."""


class PartialGram:
    """``G`` is AᵀA on the columns ``index``. Unless it is ``whole``, they are held as rows too."""

    def __init__(self, A: Centred, whole: bool, clock: Clock | None = None) -> None:
        self.A, self.whole, self._clock = A, whole, clock
        self.index = np.arange(A.d if whole else 0)
        self.G = A.gram() if whole else np.zeros((0, 0))
        self.columns = np.zeros((0, A.n))

    @property
    def affordable(self) -> bool:
        in_time = self._clock is None or self._clock.seconds_left > 0
        return in_time and len(self.index) <= MOST_COLUMNS

    def hold(self, used: np.ndarray) -> None:
        """Take in the columns that a start has in use."""
        if not self.whole:
            used = used.copy()
            used[self.index] = False
            if used.any():
                self._add(used.nonzero()[0])

    def admit(self, excess: np.ndarray, in_use: int) -> bool:
        """Take in the columns whose slopes exceed the penalty's the most, if any do.

        Those that are nearly steep enough come along, which saves most of the last rounds.
        """
        excess[self.index] = -np.inf
        if not (wanted := int(np.count_nonzero(excess > 0))):
            return False
        room = max(in_use, FEW - len(self.index), 8)
        count = min(2 * wanted + 8, room, len(excess) - len(self.index))
        self._add(np.argpartition(-excess, count - 1)[:count])
        return True

    def _add(self, index: np.ndarray) -> None:
        new, known = self.A.columns(index), len(self.index)
        self.index, self.columns = np.append(self.index, index), np.vstack([self.columns, new])
        G = np.empty((len(self.index),) * 2)
        G[:known, :known], G[known:] = self.G, new @ self.columns.T
        G[:known, known:] = G[known:, :known].T
        self.G = G
