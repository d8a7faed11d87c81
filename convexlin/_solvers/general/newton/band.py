"""A banded matrix as L D Lᵀ, in compiled loops. LAPACK's own make a BLAS call for every row.

``band[j, k]`` is the entry k places below the diagonal in column j. The factor has 1/D in place of
the diagonal.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.compiling import compiled
from convexlin._problem.functions.base import Numbers


@compiled
def add_rows(
    band: Numbers, starts: Numbers, columns: Numbers, values: Numbers, weights: Numbers
) -> None:
    """Add SᵀWS, for a CSR matrix S with sorted columns. Rows without weight may be of any width."""
    for i in range(len(weights)):
        if weights[i] != 0:
            for a in range(starts[i], starts[i + 1]):
                j, weighted = columns[a], weights[i] * values[a]
                for b in range(a, starts[i + 1]):
                    band[j, columns[b] - j] += weighted * values[b]


@compiled
def factor(band: Numbers, shift: float, factored: Numbers) -> bool:
    """Of the matrix with its diagonal times 1 + ``shift``. False if a pivot is not positive."""
    n, width = band.shape
    for j in range(n):
        factored[j, 0] = band[j, 0] * (1 + shift)
        for k in range(1, width):
            factored[j, k] = band[j, k]
    for j in range(n):
        if not factored[j, 0] > 0:
            return False
        inverse = factored[j, 0] = 1 / factored[j, 0]
        reach = min(width, n - j)
        for a in range(1, reach):
            ratio = factored[j, a] * inverse
            for b in range(a, reach):
                factored[j + a, b - a] -= ratio * factored[j, b]
            factored[j, a] = ratio
    return True


@compiled
def solve(factored: Numbers, g: Numbers) -> Numbers:
    n, width = factored.shape
    d = np.empty(n)
    for j in range(n):
        total = g[j]
        for k in range(min(width - 1, j), 0, -1):
            total -= factored[j - k, k] * d[j - k]
        d[j] = total
    for j in range(n - 1, -1, -1):
        total = d[j] * factored[j, 0]
        for k in range(min(width, n - j) - 1, 0, -1):
            total -= factored[j, k] * d[j + k]
        d[j] = total
    return d


@compiled
def forward(factored: Numbers, G: Numbers, first: int, recent: Numbers, out: Numbers) -> None:
    """Rows of D^(-1/2) L⁻¹G, from row ``first``. ``recent`` is a ring of the last ones of L⁻¹G."""
    width = factored.shape[1]
    for i in range(len(out)):
        j = first + i
        row = recent[j % width]
        for c in range(len(row)):
            row[c] = G[j, c]
        for k in range(1, min(width, j + 1)):
            ratio, earlier = factored[j - k, k], recent[(j - k) % width]
            for c in range(len(row)):
                row[c] -= ratio * earlier[c]
        root = np.sqrt(factored[j, 0])
        for c in range(len(row)):
            out[i, c] = root * row[c]


@compiled
def backward(factored: Numbers, Y: Numbers) -> None:
    """Y becomes L⁻ᵀ D^(-1/2) Y."""
    n, width = factored.shape
    for j in range(n - 1, -1, -1):
        row, root = Y[j], np.sqrt(factored[j, 0])
        for c in range(len(row)):
            row[c] *= root
        for k in range(1, min(width, n - j)):
            ratio, later = factored[j, k], Y[j + k]
            for c in range(len(row)):
                row[c] -= ratio * later[c]
