"""The inner iteration of the augmented Lagrangian by Newton's method (Li, Sun and Toh, 2018)."""

from __future__ import annotations

import math

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.composite import Problem, Proposal
from convexlin._solvers.general.damping import KinkDamping
from convexlin._solvers.general.lagrangian import ProximalLagrangian
from convexlin._solvers.general.newton import NewtonSystem
from convexlin._solvers.general.scales import Scales
from convexlin._solvers.limits import SolverLimits

_INNER_ACCURACY = 1e-2
"""The inner iteration ends when its decrement is this share of the multipliers' squared move."""


class SemismoothNewton(ProximalLagrangian):
    def __init__(
        self,
        problem: Problem,
        system: NewtonSystem,
        scales: Scales,
        limits: SolverLimits,
        start: Proposal | None = None,
    ) -> None:
        super().__init__(problem, scales, limits, start)
        self._damping = KinkDamping(problem, scales)
        self.system, diagonal = system, problem.A.column_squares(scales.curvatures)
        self.metric = np.where(diagonal > 0, diagonal, diagonal.max(initial=0.0) or 1.0)
        for auxiliary in self.projected.auxiliaries:
            self.metric[auxiliary.variables] *= EPS

    def _step(self, steps: int) -> tuple[Proposal, bool]:
        problem, (points, u, hessians) = self.problem, self.state
        ridge, moved = self.proximal * self.metric, self.x - self.anchor
        residual = problem.A.transposed_times(u) + self.c
        gradient = residual + ridge * moved
        size = self._size()
        drift = float(self.sigma @ (self.z - points) ** 2 + ridge @ moved**2)
        accuracy = 1e-2 if self.system.iterations > 5 else 1e-6
        hessians = self._damping.applied(hessians, points, self.sigma)
        factored = self.system.factor(hessians, ridge, roughly=True)
        direction = -factored.direction(gradient, accuracy)
        decrement = -float(gradient @ direction)
        gap = abs(u) @ abs(self.z - points) + abs(residual) @ problem.sizes(self.x) + abs(decrement)
        estimate = max(gap / size, self.limits.tol * self._infeasibility())
        mixed = (1 - self.eta) * u + self.eta * self.interior
        proposal = Proposal(
            self._snapped(), mixed, estimate if np.isfinite(self.x).all() else math.nan
        )
        if decrement <= 1e-26 * size or (steps and decrement <= _INNER_ACCURACY * drift):
            return proposal, True
        before = self.x
        self._damping.observe(self._line_search(direction, -decrement, ridge))
        return proposal, bool((abs(self.x - before) <= EPS * abs(before)).all())
