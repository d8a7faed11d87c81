"""What a `Multinomial` declares: rows with numbered classes, a penalty and constraints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.arrays.backend import to_host
from convexlin._base.arrays.matrix import Dense
from convexlin._cvxpy.copies import with_new_variables
from convexlin._problem.spec import Spec
from convexlin.penalties.resolving import unpenalized

_FAR = 100.0
"""An offset of this many standard deviations is worth a copy of X."""


@dataclass(frozen=True, eq=False)
class SoftmaxSpec(Spec):
    """``loss`` is the two-class case of the ``k`` classes, and is not used.

    ``penalty`` takes the columns of W end to end. Each of ``constraints`` makes one CVXPY
    constraint of W and b.
    """

    k: int = 2
    constraints: tuple[Callable[[Any, Any], Any], ...] = ()

    def constraints_on(self, W: Any, b: Any) -> list[Any]:
        """``b`` is None without an intercept."""
        b = cp.Constant(np.zeros(self.k)) if b is None else b
        return with_new_variables([rule(W, b) for rule in self.constraints], W, b)

    @cached_property
    def free(self) -> np.ndarray:
        """Which features the penalty leaves alone."""
        return unpenalized(self.penalty, self.k * self.rows.d)[: self.rows.d]

    @cached_property
    def labels(self) -> np.ndarray:
        return to_host(self.rows.whole.y).astype(int)

    @cached_property
    def shift(self) -> np.ndarray:
        """The mean of each far-off column that can be centred without rounding, and 0 elsewhere.

        A difference of floats is exact if they are within a factor of two (Sterbenz).
        """
        X, mean, xp = self.rows.whole.X, self.origin, self.rows.place.xp
        far = np.flatnonzero(np.abs(mean) > _FAR * self.rows.columns.deviation(centred=True))
        shift = np.zeros(self.rows.d)
        if far.size and not X.is_sparse:
            centred = X.take(far, axis=1).data - self.rows.place.put(mean[far])
            exact = far[to_host(xp.max(abs(centred), axis=0)) < np.abs(mean[far]) / 4]
            shift[exact] = mean[exact]
        return shift

    @property
    def centred(self) -> SoftmaxSpec:
        """The same problem in X - `shift`, whose intercept is b + shift W."""
        return self._centred if self.shift.any() else self

    @cached_property
    def _centred(self) -> SoftmaxSpec:
        shift = self.rows.place.put(self.shift)
        rows = self.rows.transformed(lambda block: block._replace(X=Dense(block.X.data - shift)))

        def moved(rule: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
            return lambda W, b: rule(W, b - self.shift @ W)

        return replace(self, rows=rows, constraints=tuple(map(moved, self.constraints)))
