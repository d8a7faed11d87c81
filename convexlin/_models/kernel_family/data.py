"""The rows and the kernel of a problem without targets, checked, and the way to new rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.arrays.matrix import Dense, Matrix
from convexlin._base.arrays.place import HOST, Place, follows_input
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.errors import InputError, NotConvexError
from convexlin._base.messages import ErrorField
from convexlin._models.declaring import read_X
from convexlin._models.results.predictor import Predictor
from convexlin.kernels import Kernel, Linear
from convexlin.kernels.definite import checked
from convexlin.kernels.gram import Gram


def indefinite(direction: Any, curvature: Any) -> NotConvexError:
    return NotConvexError(
        f"The kernel is not positive semidefinite on these rows: v'Kv = {curvature:.3g} for the "
        "unit vector v in " + ErrorField("direction") + ". So it has no feature space in which to "
        "measure variances and distances. Use a valid kernel, such as Gaussian or Polynomial.",
        direction=direction,
        curvature=curvature,
    )


@dataclass(frozen=True, eq=False)
class Expansion:
    """x ↦ Σᵢ Aᵢⱼ k(xᵢ, x) - offsetⱼ, for each column j of A."""

    predictor: Predictor
    offset: np.ndarray

    @follows_input
    def __call__(self, X: Any) -> Array:
        scores = self.predictor.scores(X)
        place = Place.of(scores)
        shaped = place.xp.reshape(scores, (scores.shape[0], len(self.offset)))  # even if empty
        return shaped - place.put(self.offset)


@dataclass(frozen=True, eq=False)
class KernelData:
    X: Matrix
    names: tuple[Hashable, ...] | None
    kernel: Kernel
    assume_psd: bool = False

    @staticmethod
    def of(X: Any, kernel: Kernel, assume_psd: Any = False) -> KernelData:
        with Place.of(X).current():
            matrix, names = read_X(X, kernel)
            ones = matrix.place.full(matrix.shape[0], 1.0)
            validate.check_columns(Rows(Block(matrix, ones, ones)), names)
        return KernelData(matrix, names, kernel, validate.flag(assume_psd, "assume_psd"))

    def at_most_rows(self, value: Any, name: str) -> int:
        """A count of components or clusters."""
        count, n = validate.count(value, name), self.X.shape[0]
        if count > n:
            raise InputError(
                f"{name}={count} is more than the {n:,} rows of X. Pass at most {n:,}.",
                argument=name,
            )
        return count

    def unchecked(self) -> Gram:
        gram = Gram.of(self.kernel, self.X)
        if isinstance(self.kernel, Linear) and not gram.X.is_sparse:
            # Kc is the same from any origin, and a distant one would use up the digits. The
            # subtraction rounds each entry once, which the kernel's own allowance has room for.
            gram = Gram.of(self.kernel, Dense(gram.X.data - gram.X.place.put(self._mean)))
        return gram

    @cached_property
    def gram(self) -> Gram:
        """K, known to be positive semidefinite once it is centred."""
        try:
            return checked(self.unchecked(), intercept=True, assume_psd=self.assume_psd)
        except NotConvexError as error:
            raise indefinite(error.direction, error.curvature) from None

    @cached_property
    def _mean(self) -> np.ndarray:
        n = self.X.shape[0]
        with self.X.place.current():
            return to_host(self.X.transposed_times(self.X.place.full(n, 1 / n)))

    def sums(self, A: np.ndarray) -> Predictor:
        """x ↦ Σᵢ Aᵢ k(xᵢ, x)."""
        with self.X.place.current():
            X = Gram.of(self.kernel, self.X).X
            anchors = self.kernel.anchors(X, np.arange(len(A))).to(HOST)
        return Predictor(A, 0.0, X.shape[1], self.names, None, False, self.kernel, anchors)

    def centred_sums(self, A: np.ndarray, means: np.ndarray) -> Expansion:
        """x ↦ Σᵢ Aᵢ ⟨φ(xᵢ) - μ, φ(x) - μ⟩, where μ is the mean of the φ(xᵢ)."""
        A = A - A.mean(axis=0)
        if not isinstance(self.kernel, Linear):
            return Expansion(self.sums(A), means @ A)
        w = self.gram.X.to(HOST).data.T @ A
        return Expansion(Predictor(w, 0.0, len(w), self.names, None, False), self._mean @ w)
