"""Least squares without its intercept: A = √c (X - mean) and t = √c (y - centre)."""

from __future__ import annotations

import math

import numpy as np

from convexlin._problem.batch import Batch

_HARMLESS_OFFSET = 0.9
"""While the mean makes up less than this share of a column's squares, it costs one digit."""


class Centred:
    """A is ``scale (rows - shift)``, so that X is copied only for weights or a large offset."""

    def __init__(self, batch: Batch) -> None:
        X, c, (lightest, heaviest) = batch.X, batch.c, batch.weight_range
        self.n, self.d = X.shape
        share = c * (batch.intercept / batch.weight)
        self.mean, self.centre = share @ X if batch.intercept else np.zeros(self.d), batch.Y @ share
        self.rows, self.shift, self.scale = X, self.mean, math.sqrt(heaviest)
        self.T = batch.Y - self.centre[:, None]
        offset = (self.n * self.mean**2 > _HARMLESS_OFFSET * batch.norms**2).any()
        if offset:  # the rounding of a mean must not make a feature of a constant
            self.mean = np.where((X[0] == X).all(axis=0), X[0], self.mean)
        if lightest < heaviest or offset:
            self.rows, self.shift = X - self.mean, np.zeros(self.d)
        if lightest < heaviest:
            root = np.sqrt(c / heaviest)
            self.rows *= root[:, None]
            self.T *= root
        if self.scale != 1:
            self.T *= self.scale

    def times(self, W: np.ndarray) -> np.ndarray:
        return self.scale * (W @ self.rows.T - (W @ self.shift)[..., None])

    def transposed_times(self, R: np.ndarray) -> np.ndarray:
        R = self.scale * R
        V = R @ self.rows
        if self.shift.any():
            V -= R.sum(axis=-1)[..., None] * self.shift
        return V

    def columns(self, index: np.ndarray | slice) -> np.ndarray:
        """Those columns of A, as rows."""
        return self.scale * (self.rows.T[index] - self.shift[index, None])

    def gram(self) -> np.ndarray:
        G = self.rows.T @ self.rows
        G -= np.multiply.outer(self.n * self.shift, self.shift)
        G *= self.scale**2
        return G

    def intercepts(self, W: np.ndarray) -> np.ndarray:
        return self.centre - W @ self.mean
