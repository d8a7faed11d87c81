"""A Newton step without its Hessian: conjugate gradients on (A D Aᵀ + ridge) s = -g.

The preconditioner is the Hessian's diagonal. If the columns are few, the Hessian of each score
alone replaces it, and is renewed whenever the products since have cost as much as that does.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from convexlin._solvers.batch.smooth import Smooth
from convexlin._solvers.quadratic.conjugate_gradients import conjugate_gradients

_BLOCK_COLUMNS = 400
_COLUMNS_PER_PRODUCT = 4  # the blocks cost one product with the Hessian for every so many columns
_PRODUCTS = 250
_CURVED = 0.03
"""Rows below this share of a score's mean curvature are left out of its block."""


class TruncatedNewton:
    def __init__(self, A: np.ndarray) -> None:
        self.A, self.products = A, 0
        self.inverses: np.ndarray | None = None
        """Of the blocks' Cholesky factors."""

    def step(self, loss: Smooth, ridge: np.ndarray, g: np.ndarray, forcing: float) -> np.ndarray:
        """A step that leaves ``forcing`` of the gradient, in the preconditioner's norm."""
        A, curvature = self.A, loss.diagonal
        if len(A) <= min(_BLOCK_COLUMNS, A.shape[1], _COLUMNS_PER_PRODUCT * self.products):
            self.inverses, self.products = self._blocks(curvature, ridge), 0
        diagonal = self._squares * curvature.mean(axis=1)[:, None] + ridge + 1e-300

        def conditioned(residual: np.ndarray) -> np.ndarray:
            if self.inverses is None:
                guess = residual / diagonal
            else:
                half = self.inverses @ residual[:, :, None]
                guess = (half.swapaxes(1, 2) @ self.inverses)[:, 0]
            if len(guess) > 1:  # the softmax ignores what is added to every class
                guess -= guess.sum(axis=0) / len(guess)
            return guess

        def times(d: np.ndarray) -> np.ndarray:
            change = loss.curved(d.astype(A.dtype) @ A).astype(A.dtype, copy=False)
            return change @ A.T + ridge * d

        step, products = conjugate_gradients(times, conditioned, -g, forcing, _PRODUCTS)
        self.products += products
        return step

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.A, self.A)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.A.T)

    def _blocks(self, curvature: np.ndarray, ridge: np.ndarray) -> np.ndarray:
        inverses = np.empty((len(curvature), len(self.A), len(self.A)))
        curved = curvature >= _CURVED * curvature.mean(axis=1, keepdims=True)
        for inverse, weights, kept in zip(inverses, curvature, curved, strict=True):
            B = self._rows.compress(kept, axis=0)
            B *= np.sqrt(weights[kept]).astype(B.dtype)[:, None]
            H = (B.T @ B).astype(np.float64, copy=False)
            H.flat[:: len(H) + 1] += ridge + 1e-5 * H.diagonal() + 1e-100
            L, failed = lapack.dpotrf(H.T, lower=True)
            inverse[:] = np.diag(H.diagonal() ** -0.5) if failed else lapack.dtrtri(L, lower=1)[0]
        return inverses
