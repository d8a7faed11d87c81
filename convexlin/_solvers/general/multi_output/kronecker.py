"""The matrix  Σᵢ Hᵢ ⊗ zᵢzᵢᵀ,  for symmetric Hᵢ with a row for each output.

Its block (a, b) is the Gram matrix of the zᵢ with the weights Hᵢ[a, b]. Only the blocks with a ≤ b
are formed, in the order of ``np.triu_indices``.
"""

from __future__ import annotations

import numpy as np

from convexlin._problem.functions.base import Numbers


def assembled(grams: Numbers, places: Numbers) -> Numbers:
    """From its blocks. It has a row for each variable of ``places``, in increasing order."""
    (k, r), (first, second) = places.shape, np.triu_indices(len(places))
    matrix = np.empty((k, r, k, r))
    matrix[first, :, second], matrix[second, :, first] = grams, grams
    present = present_places(places)
    return matrix.reshape(k * r, -1)[np.ix_(present, present)]


def present_places(places: Numbers) -> Numbers:
    """The entries of ``places.ravel()`` that have a variable, in the order of the variables."""
    return np.argsort(places, axis=None)[np.count_nonzero(places < 0) :]


def grams_of(Z: Numbers, H: Numbers) -> Numbers:
    """Z diag(h) Zᵀ for each column h of H, by whichever way forms fewer products of entries."""
    r, count = len(Z), H.shape[1]
    if (H[-1] == H[0]).all() and (H[0] == H).all():  # as at the start, and for squares
        return np.multiply.outer(H[0], Z @ Z.T)
    if 2 * count < r:
        return np.array([_gram(Z, h) for h in H.T])
    grams = np.empty((r, r, count))
    for j in range(r):
        grams[j, j:] = grams[j:, j] = (Z[j:] * Z[j]) @ H
    return grams.transpose(2, 0, 1)


def _gram(Z: Numbers, h: Numbers) -> Numbers:
    """Weights of one sign, as a covariance's are, make it a symmetric product: half the work."""
    if h.min() < 0 < h.max():
        return (Z * h) @ Z.T
    scaled = Z * np.sqrt(abs(h))
    return np.sign(h.sum()) * (scaled @ scaled.T)
