"""The columns of a `Design` that a working set holds, and their Hessian for the rows' curvatures.

A sweep over s columns of n rows costs 2 n s from the columns themselves, and s² from their Gram
matrix, which costs n s² whenever the curvatures change.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.sparsity.design import Design
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic.block_descent import Curvature

_MOST_KEPT, _MOST_REMADE = 5000, 1000
"""Columns of a Gram matrix that serves every step, and of a dense one that serves few."""
_SAME_WEIGHTS = 0.05  # rows whose curvatures have changed by less keep their Gram matrix


class Columns:
    """``B`` has the columns ``index`` as its rows. They only grow in number."""

    def __init__(self, design: Design, limits: SolverLimits) -> None:
        self.design, self.limits, self._sparse = design, limits, sp.issparse(design.X)
        self.index, self.lengths = np.zeros(0, dtype=int), np.zeros(0)
        self.B: Any = design.columns(self.index)
        self.unchanged = False
        """The last two curvatures were the same, as a square's are."""
        self._G, self._weights, self._last = np.zeros((1, 0, 0)), np.zeros((1, 0)), np.zeros(0)

    def hold(self, wanted: Numbers) -> bool:
        """Take in more columns, unless there is no room for them."""
        new = np.setdiff1d(np.flatnonzero(wanted), self.index)
        size, n = len(self.index) + len(new), self.design.rows.shape[1]
        if self._sparse and not self._has_room(size, len(self.design.rows)):
            return False
        if not self._sparse and 24 * size * n > self.limits.memory:
            return False
        if new.size:
            more, self.index = self.design.columns(new), np.append(self.index, new)
            squares = more.power(2).sum(axis=1) if self._sparse else np.vecdot(more, more)
            self.lengths = np.append(self.lengths, np.sqrt(squares))
            if self._sparse:
                self.B = sp.vstack([self.B, more], "csr")
            else:
                self.B = np.concatenate([self.B, more], out=np.empty((size, n)))
        return True

    def curvature(self, weights: Numbers) -> Curvature:
        """``weights`` has a row for each task, or one for all."""
        (size, n), none = self.B.shape, np.zeros((1, len(self.index), 0))
        self.unchanged, self._last = np.array_equal(weights, self._last), weights
        ratios = weights / self._weights if weights.shape == self._weights.shape else None
        kept = ratios is not None and np.ptp(ratios) <= _SAME_WEIGHTS * ratios.min()
        repays = size <= n and (kept or size <= _MOST_REMADE) and self._has_room(size, len(weights))
        if not (repays or self._sparse):
            return Curvature(self.B[None], weights, none, factored=True)
        if not kept:
            self._G, self._weights = np.zeros((len(weights), 0, 0)), weights
        if (known := self._G.shape[1]) < size:
            G = np.empty((len(weights), size, size))
            G[:, :known, :known] = self._G
            for H, h in zip(G, self._weights, strict=True):
                H[known:] = self._products(known, h)
                H[:known, known:] = H[known:, :known].T
            self._G = G
        return Curvature(self._G, np.full((1, 1), np.max(weights / self._weights)), none)

    def _products(self, known: int, h: Numbers) -> Numbers:
        """The rows of the Gram matrix after the first ``known``."""
        B = self.B
        if self._sparse:
            return (B[known:] @ sp.diags_array(h) @ B.T).toarray()
        if not known and np.ptp(h):
            B = B * np.sqrt(h)
            return B @ B.T
        return (B[known:] * h) @ B.T if np.ptp(h) else h[0] * (B[known:] @ B.T)

    def _has_room(self, size: int, tasks: int) -> bool:
        return size <= min(_MOST_KEPT, self.limits.square(0.3 / tasks))
