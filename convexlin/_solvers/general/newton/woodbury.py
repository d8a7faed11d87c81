"""A term of low rank, added to a matrix that is already factored, by Woodbury's identity."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.newton.factors import BandSolver, BorderedSolver, Solve, Solver

Inverse: TypeAlias = Callable[[Numbers, Numbers], tuple[Numbers, Numbers]]
"""(g, y) ↦ (d, y - U d) with H d = g + UᵀM y. Here y may be for the first rows of U alone."""


class LowRank(NamedTuple):
    """The term UᵀM U, where U is diag(scales) Gᵀ, and G may be sparse.

        M = L diag(signs) Lᵀ,      L = [I  F]
                                       [0  I]

    So each of the last rows stands for itself plus a combination, in ``F``, of the first ones,
    whose signs are 1. Forming those sums would add rows that rounding makes dependent.

    The first ``disjoint`` rows share no variable. If there are any, G is sparse, M is the identity,
    and the term must be added to a diagonal matrix.
    """

    G: Any
    scales: Numbers
    signs: Numbers
    F: Numbers
    disjoint: int

    def added_to(self, base: Solver) -> Inverse:
        """Of the sum of this term and the matrix that ``base`` solves with."""
        G, scales, signs, F, disjoint = self
        if not len(signs):
            return lambda g, y: (base(g), y)
        small = self._sparse_capacitance(base) if disjoint else self._capacitance(base)
        k = len(F)

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            v = small(np.pad(y, (0, len(signs) - len(y))) - scales * (base(g) @ G))
            return base(g + G @ (scales * v)), (v[:k] - F @ v[k:])[: len(y)]

        return inverse

    def _capacitance(self, base: Solver) -> Solve:
        """Solves with M⁻¹ + U base(Uᵀ)."""
        G, scales, signs, F, _ = self
        matrix, k = base.form(G), len(F)
        matrix *= scales
        matrix *= scales[:, None]
        add_diagonal(matrix, signs)
        matrix[:k, k:] -= F
        matrix[k:, :k] -= F.T
        matrix[k:, k:] += F.T @ F
        return positive_solver(matrix) if (signs > 0).all() else _indefinite_solver(matrix)

    def _sparse_capacitance(self, base: Solver) -> Solve:
        """The same. The disjoint rows' block is diagonal, and is eliminated first."""
        G, scales, _, _, k = self
        inverses = base(np.ones(G.shape[0]))
        inside = BandSolver(1 + (scales**2 * (inverses @ G.power(2)))[:k, None])
        if k == len(scales):
            return inside
        others = sp.diags_array(inverses) @ G[:, k:]
        columns = (G.T @ others).toarray() * scales[k:] * scales[:, None]
        corner = add_diagonal(columns[k:], 1.0)
        return BorderedSolver(inside, columns[:k], corner, slice(k), slice(k, None))

    def added_to_dense(self, matrix: Numbers) -> Inverse:
        """The same for a dense matrix, to which the term is simply added."""
        U = (self.G.toarray() if sp.issparse(self.G) else self.G).T * self.scales[:, None]
        F, k = self.F, len(self.F)
        U[k:] += F.T @ U[:k]
        solve = positive_solver(matrix + (U.T * self.signs) @ U if len(U) else matrix)

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            d = solve(g + (self.signs * np.append(y, y @ F)) @ U if len(y) else g)
            return d, y - U[: len(y)] @ d

        return inverse


def _indefinite_solver(matrix: Numbers) -> Solve:
    scale = 1 / np.sqrt(np.maximum(abs(matrix.diagonal()), 1.0))
    factor = scipy.linalg.lu_factor(matrix * scale * scale[:, None], check_finite=False)
    return lambda v: scale * scipy.linalg.lu_solve(factor, scale * v, check_finite=False)
