"""A Newton step without its Hessian: conjugate gradients on (A D Aᵀ + ridge) s = -g.

The preconditioner is the Hessian's diagonal. If the columns are few, the Hessian of each score
alone replaces it, and is renewed whenever the products since have cost as much as that does.
See Nocedal and Wright, Numerical Optimization, section 7.1.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from convexlin._solvers.batch.smooth import Smooth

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
        step, residual = np.zeros(g.shape), -g
        direction, size, goal = np.zeros(g.shape), np.inf, None
        for _ in range(_PRODUCTS):
            guess = residual / diagonal
            if self.inverses is not None:
                half = self.inverses @ residual[:, :, None]
                guess = (half.swapaxes(1, 2) @ self.inverses)[:, 0]
            if len(guess) > 1:  # the softmax ignores what is added to every class
                guess -= guess.sum(axis=0) / len(guess)
            last, size = size, np.vdot(guess, residual)
            goal = forcing**2 * size if goal is None else goal
            if not size > goal:
                break
            direction = guess + size / last * direction
            change = loss.curved(direction.astype(A.dtype) @ A).astype(A.dtype, copy=False)
            product = change @ A.T + ridge * direction
            length = size / np.vdot(direction, product)
            if not 0 < length < np.inf:
                break
            step += length * direction
            residual -= length * product
            self.products += 1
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
