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
"""(g, y) ↦ (d, y - U d) with H d = g + Uᵀy. Here y may be for the first rows of U alone."""


class LowRank(NamedTuple):
    """The term Uᵀ diag(signs) U, where U is diag(scales) Gᵀ. G may be sparse."""

    G: Any
    scales: Numbers
    signs: Numbers

    def added_to(self, base: Solver) -> Inverse:
        """Of the sum of this term and the matrix that ``base`` solves with."""
        G, scales, signs = self
        if not len(signs):
            return lambda g, y: (base(g), y)
        capacitance = base.form(G)
        capacitance *= scales
        capacitance *= scales[:, None]
        capacitance[np.diag_indices(len(signs))] += signs
        if (signs > 0).all():
            small = dense_solver(capacitance)
        else:
            factor = scipy.linalg.lu_factor(capacitance, check_finite=False)
            small = lambda v: scipy.linalg.lu_solve(factor, v, check_finite=False)  # noqa: E731

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            v = small(np.pad(y, (0, len(signs) - len(y))) - scales * (base(g) @ G))
            return base(g + G @ (scales * v)), v[: len(y)]

        return inverse

    def added_to_dense(self, matrix: Numbers) -> Inverse:
        """The same for a dense matrix, to which the term is simply added."""
        U = (self.G.toarray() if sp.issparse(self.G) else self.G).T * self.scales[:, None]
        solve = dense_solver(matrix + (U.T * self.signs) @ U if len(U) else matrix)

        def inverse(g: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
            d = solve(g + y @ U[: len(y)])
            return d, y - U[: len(y)] @ d

        return inverse
