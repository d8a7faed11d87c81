"""A term of low rank, added to a matrix that is already factored, by Woodbury's identity."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.newton.factors import Solver, dense_solver

Inverse: TypeAlias = Callable[[Numbers, Numbers], tuple[Numbers, Numbers]]
"""(g, y) ↦ (d, y - U d) with H d = g + UᵀM y. Here y may be for the first rows of U alone."""


class LowRank(NamedTuple):
    """The term UᵀM U, where U is diag(scales) Gᵀ, and G may be sparse.

        M = L diag(signs) Lᵀ,      L = [I  F]
                                       [0  I]

    So each of the last rows stands for itself plus a combination, in ``F``, of the first ones,
    whose signs are 1. Forming those sums would add rows that rounding makes dependent.
    """

    G: Any
    scales: Numbers
    signs: Numbers
    F: Numbers

    def added_to(self, base: Solver) -> Inverse:
        """Of the sum of this term and the matrix that ``base`` solves with."""
        G, scales, signs, F = self
        if not len(signs):
            return lambda g, y: (base(g), y)
        capacitance, k = base.form(G), len(F)
        capacitance *= scales
        capacitance *= scales[:, None]
        capacitance[np.diag_indices(len(signs))] += signs
        capacitance[:k, k:] -= F
        capacitance[k:, :k] -= F.T
        capacitance[k:, k:] += F.T @ F
        small = dense_solver(capacitance) if (signs > 0).all() else _indefinite_solver(capacitance)

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            v = small(np.pad(y, (0, len(signs) - len(y))) - scales * (base(g) @ G))
            return base(g + G @ (scales * v)), (v[:k] - F @ v[k:])[: len(y)]

        return inverse

    def added_to_dense(self, matrix: Numbers) -> Inverse:
        """The same for a dense matrix, to which the term is simply added."""
        U = (self.G.toarray() if sp.issparse(self.G) else self.G).T * self.scales[:, None]
        F, k = self.F, len(self.F)
        U[k:] += F.T @ U[:k]
        solve = dense_solver(matrix + (U.T * self.signs) @ U if len(U) else matrix)

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            d = solve(g + (self.signs * np.append(y, y @ F)) @ U if len(y) else g)
            return d, y - U[: len(y)] @ d

        return inverse


def _indefinite_solver(matrix: Numbers) -> Callable[[Numbers], Numbers]:
    scale = 1 / np.sqrt(np.maximum(abs(matrix.diagonal()), 1.0))
    factor = scipy.linalg.lu_factor(matrix * scale * scale[:, None], check_finite=False)
    return lambda v: scale * scipy.linalg.lu_solve(factor, scale * v, check_finite=False)
