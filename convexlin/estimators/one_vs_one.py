"""One against one, in LIBSVM's layout: a problem for each pair of classes i < j.

With three or more classes, a pair's score is positive for i. With two, it is positive for j.
Support vectors are grouped by class. Row j - 1 of ``dual_coef`` holds the coefficients that the
vectors of class i have against j, and row i those that the vectors of j have against i.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp


class ClassPair(NamedTuple):
    """``rows`` is None for all rows. ``signs`` has an entry for every row, in the pair or not."""

    name: str
    rows: np.ndarray | None
    signs: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        return values if self.rows is None else values[self.rows]


def split(classes: np.ndarray, codes: np.ndarray) -> list[ClassPair]:
    labels, binary = classes.tolist(), len(classes) == 2
    return [
        ClassPair(
            f"{labels[i]!r} against {labels[j]!r}",
            None if binary else np.flatnonzero((codes == i) | (codes == j)),
            np.where(codes == (j if binary else i), np.int8(1), np.int8(-1)),
        )
        for i, j in combinations(range(len(classes)), 2)
    ]


def pack(
    pairs: Sequence[ClassPair], betas: Sequence[np.ndarray], codes: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The support rows and ``dual_coef``, from each pair's coefficients on its own rows."""
    table = np.zeros((k - 1, len(codes)))
    for (i, j), pair, beta in zip(combinations(range(k), 2), pairs, betas, strict=True):
        rows = pair.of(np.arange(len(codes)))
        table[np.where(codes[rows] == i, j - 1, i), rows] = beta
    support = np.flatnonzero(table.any(axis=0))
    support = support[np.argsort(codes[support], kind="stable")]
    return support.astype(np.int32), table[:, support]


def unpack(dual_coef: np.ndarray, n_support: np.ndarray) -> Any:
    """A sparse matrix with a row for each pair and a column for each support vector."""
    k = len(n_support)
    number = np.zeros((k, k), dtype=np.intp)
    number[np.triu_indices(k, 1)] = np.arange(k * (k - 1) // 2)
    owner = np.repeat(np.arange(k), n_support)
    row, column = np.nonzero(dual_coef)
    pair = (number + number.T)[owner[column], row + (row >= owner[column])]
    shape = (k * (k - 1) // 2, len(owner))
    return sp.csr_array((dual_coef[row, column], (pair, column)), shape)


def votes(scores: np.ndarray, k: int, break_ties: bool) -> np.ndarray:
    """Each class's wins. To break ties, its total score is squeezed into (-⅓, ⅓) and added."""
    first, second = (np.eye(k)[index] for index in np.triu_indices(k, 1))
    wins = (scores > 0) @ first + (scores <= 0) @ second
    total = scores @ (first - second)
    return wins + total / (3 * (np.abs(total) + 1)) if break_ties else wins


def couple(chances: np.ndarray, k: int) -> np.ndarray:
    """The p with Σ p = 1 that minimizes Σ (rⱼᵢ pᵢ - rᵢⱼ pⱼ)², where rᵢⱼ is P(i | i or j).

    This is the second method of Wu, Lin and Weng, which LIBSVM uses.
    """
    i, j = np.triu_indices(k, 1)
    r = np.zeros((len(chances), k, k))
    r[:, i, j] = np.clip(chances, 1e-7, 1 - 1e-7)
    r[:, j, i] = 1 - r[:, i, j]
    Q = (r**2).sum(axis=1)[:, None] * np.eye(k) - r * r.swapaxes(1, 2)
    # Adding 11ᵀ changes nothing on Σ p = 1, and makes Q definite.
    p = np.maximum(np.linalg.solve(Q + 1, np.ones(k)), 1e-300)
    return p / p.sum(axis=1, keepdims=True)
