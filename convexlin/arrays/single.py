"""Products with a float32 copy of X, for the iterations on an accelerator.

They read half the bytes. Only changes go through the copy, so its rounding shrinks with the steps.
"""

from __future__ import annotations

import math

from convexlin.arrays.backend import Array
from convexlin.arrays.rows import Rows

_SMALLEST = 2**20
"""With fewer entries, a product takes no longer than its launch."""


class Single:
    """It is false once its rounding has proved too coarse for the problem."""

    def __init__(self, rows: Rows) -> None:
        self.xp, self.exact = rows.place.xp, rows.whole.X
        self.copy = self.xp.astype(self.exact.data, self.xp.float32)
        self._anchor: tuple[Array, Array] | None = None
        self._at_anchor: float | None = None
        self._claimed, self._trusted = math.inf, True

    def __bool__(self) -> bool:
        return self._trusted

    @staticmethod
    def of(rows: Rows) -> Single | None:
        """None where it would not pay. A sparse product mostly reads indices, whatever its type."""
        if not rows.place.is_accelerator or rows.is_sparse or rows.entries < _SMALLEST:
            return None
        return Single(rows) if 4 * rows.entries < rows.place.free_memory() / 4 else None

    def times(self, dw: Array) -> Array:
        """X dw, for a step dw."""
        xp = self.xp
        return xp.astype(self.copy @ xp.astype(dw, xp.float32), xp.float64)

    def transposed_times(self, a: Array) -> Array:
        """Xᵀa. The first is computed in float64, and later ones from their difference to it."""
        xp = self.xp
        if self._anchor is None:
            self._anchor = a, self.exact.transposed_times(a)
            return self._anchor[1]
        first, product = self._anchor
        return product + xp.astype(xp.astype(a - first, xp.float32) @ self.copy, xp.float64)

    def is_stale(self, distance: float, stalled: bool) -> bool:
        """Whether the point must be evaluated afresh, given its ``distance`` from the optimum.

        That is whenever four digits seem to have been gained. If they then turn out not to be
        real, or none come, the copy is no longer trusted.
        """
        if self._at_anchor is None:
            self._at_anchor, self._trusted = distance, distance < 30 * self._claimed
        self._trusted = self._trusted and not stalled and 0 < distance < math.inf
        if self._trusted and distance > 1e-4 * self._at_anchor:
            return False
        self._anchor, self._at_anchor, self._claimed = None, None, distance
        return True
