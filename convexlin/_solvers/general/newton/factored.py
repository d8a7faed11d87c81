"""Solving with Newton's matrix H = AᵀDA + diag(ε), once its preconditioner is factored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.newton.woodbury import Inverse
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic.conjugate_gradients import conjugate_gradients

_MOST_ITERATIONS = 1000


class _System(Protocol):
    problem: Problem
    limits: SolverLimits
    given: Numbers
    iterations: int


@dataclass(frozen=True)
class Factored:
    """D is a Hessian for each term, and ``diagonal`` has their diagonals end to end.

    ``dense`` is added on the system's given variables. ``inverse`` is the preconditioner, which
    adds the rows ``long`` by Woodbury's identity. Unless it ``iterates``, that stands for H⁻¹.
    """

    system: _System
    hessians: Sequence[Hessian]
    diagonal: Numbers
    ridge: Numbers
    dense: Numbers
    inverse: Inverse
    long: Numbers
    iterates: bool = True

    def _weighted(self, z: Numbers) -> Numbers:
        """D z."""
        result = self.diagonal * z
        for hessian, (_, rows, _) in zip(self.hessians, self.system.problem.terms, strict=True):
            if not hessian.is_diagonal:
                result[rows] = hessian.times(z[rows])
        return result

    def _weighted_with(self, z: Numbers, on_long_rows: Numbers | float) -> Numbers:
        """D z, for a z with other entries on the long rows."""
        if self.long.size:
            z = z.copy()
            z[self.long] = on_long_rows
        return self._weighted(z)

    def _times(self, d: Numbers) -> Numbers:
        A, given = self.system.problem.A, self.system.given
        image = A.transposed_times(self._weighted(A.times(d))) + self.ridge * d
        image[given] += self.dense @ d[given]
        return image

    def _conditioned(self, g: Numbers) -> Numbers:
        return self.inverse(g, np.zeros(0))[0]

    def direction(self, g: Numbers, accuracy: float) -> Numbers:
        """H⁻¹g, by conjugate gradients."""
        system = self.system
        if not self.iterates:
            system.iterations = 0
            return self._conditioned(g)
        d, system.iterations = conjugate_gradients(
            self._times, self._conditioned, g, accuracy, _MOST_ITERATIONS, system.limits
        )
        return d

    def step(
        self, residual: Numbers, shift: Numbers, rounds: int
    ) -> tuple[Numbers, Numbers, Numbers]:
        """(dx, dz, du) with dz = A dx, du = D (dz + shift) and Aᵀdu + ε dx = -residual.

        D may be huge, so du is refined by itself, and for a long row is never formed that way.
        """
        long, A = self.long, self.system.problem.A
        roots = np.sqrt(self.diagonal[long])
        pushed, shift = self._weighted_with(shift, 0.0), shift[long]
        step, g = list[Numbers](), residual + A.transposed_times(pushed)
        for left in reversed(range(rounds)):
            d, v = self.inverse(g, roots * shift)
            dx = -d
            dz = A.times(dx)
            du = self._weighted_with(dz, v / roots)
            if step:
                for total, part in zip(step, (dx, dz, du), strict=True):
                    total += part
            else:
                du += pushed
                step = [dx, dz, du]
            if left:
                g = residual = residual + A.transposed_times(du) + self.ridge * dx
                shift = dz[long] + shift - v / roots
        return step[0], step[1], step[2]
