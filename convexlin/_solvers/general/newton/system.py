"""Newton's system of one problem, which is factored anew for each D."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.newton.factored import Factored
from convexlin._solvers.general.newton.preconditioner import Preconditioner
from convexlin._solvers.general.newton.structure import FEW_VARIABLES, Structure
from convexlin._solvers.limits import SolverLimits

_DEAR_PASS, _DRIFT = 10**6, 0.25
"""With so many entries of data, a dense factor serves alone, and lags by up to this share."""
_NONE, _NO_MATRIX = np.zeros(0, dtype=int), np.zeros((0, 0))


class NewtonSystem:
    """The matrix may have one more term, which is dense on the sorted variables ``given``."""

    def __init__(self, problem: Problem, limits: SolverLimits, given: Numbers = _NONE) -> None:
        self.problem, self.limits, self.given = problem, limits, given
        structure = Structure(problem, limits, given)
        self._preconditioner = Preconditioner(problem, structure, given)
        self.exact = not structure.approximated.any()
        """Whether the preconditioner is the matrix itself, for a diagonal D."""
        entries = sum(block.matrix.rows.entries for block in problem.A.blocks)
        self._passes_are_dear = bool(self.exact and entries > _DEAR_PASS)
        self._weights: dict[int, Numbers] = {}
        self.iterations = 0
        """Of conjugate gradients, for the last direction."""

    def factor(
        self,
        hessians: Sequence[Hessian],
        ridge: Numbers,
        dense: Numbers = _NO_MATRIX,
        *,
        roughly: bool = False,
    ) -> Factored:
        """With D given by a Hessian for each term. A line search needs it only ``roughly``."""
        diagonal = np.concatenate([np.zeros(0), *(hessian.diagonal for hessian in hessians)])
        alone = roughly and self._passes_are_dear and self._is_formed(hessians)
        weights = self._lagging(hessians, diagonal) if alone else diagonal
        inverse, long = self._preconditioner.factor(hessians, weights, ridge, dense)
        return Factored(self, hessians, diagonal, ridge, dense, inverse, long, iterates=not alone)

    def _is_formed(self, hessians: Sequence[Hessian]) -> bool:
        """Whether the preconditioner is a dense factor of the whole matrix."""
        return self.problem.n <= FEW_VARIABLES and all(
            h.is_diagonal or (h.product is h.matrix is None and isinstance(h.factors, np.ndarray))
            for h in hessians
        )

    def _lagging(self, hessians: Sequence[Hessian], diagonal: Numbers) -> Numbers:
        """A smooth term's weights are kept until one has drifted, and so is its Gram matrix."""
        weights = diagonal.copy()
        for hessian, (function, rows, _) in zip(hessians, self.problem.terms, strict=True):
            if function.smooth and hessian.is_diagonal:
                kept = self._weights.setdefault(rows.start, diagonal[rows])
                if (abs(diagonal[rows] - kept) <= _DRIFT * kept).all():
                    weights[rows] = kept
                self._weights[rows.start] = weights[rows]
        return weights
