"""Mehrotra's predictor and corrector, over the blocks of a problem."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from convexlin._certificate.upper import FEASIBILITY
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.general.interior.block import Rows, Weighted
from convexlin._solvers.general.interior.intervals import REGULARIZATION
from convexlin._solvers.general.interior.pairs import absolute_product
from convexlin._solvers.general.interior.terms import block_of, has_asymptotes, is_quadratic_program
from convexlin._solvers.general.newton import Factored, NewtonSystem
from convexlin._solvers.general.scales import Scales
from convexlin._solvers.limits import SolverLimits

_TO_BOUNDARY = 0.995
_SHORT_STEP, _RAISE, _MOST_RAISES = 0.15, 10.0, 8
"""A short step shows that μ fell while the optimum was still far away, so μ is raised again."""
_REFINE_WITHIN = 1e3
"""Further than so many tolerances from the end, the next step corrects this one's rounding."""
_PROGRESS, _PATIENCE = 0.995, 10
"""The method has stalled once the gap has kept this share of itself for so many steps."""
_BEYOND = 1e-4
"""If the referee has not agreed at this share of the tolerance, more digits will not help."""
_VANISHED = 1e-15
"""An objective at this share of its scale is 0 or, along an asymptote, has no minimizer."""


class _Step(NamedTuple):
    """``losses`` are 1 / the primal and the dual length at which it reaches the boundary."""

    x: Numbers
    z: Numbers
    u: Numbers
    losses: tuple[float, float]


class InteriorPoint:
    def __init__(
        self, problem: Problem, system: NewtonSystem, scales: Scales, limits: SolverLimits
    ) -> None:
        self._problem, self._system, self._scales, self._tol = problem, system, scales, limits.tol
        self._x, self._z = scales.x, problem.A.times(scales.x) + problem.b.value
        self._u, self._shift = np.zeros((2, len(self._z)))
        whole = Rows(self._z, self._u, scales.arguments, scales.curvatures)
        self._blocks = [
            (block_of(term, Rows(*(each[term.rows] for each in whole))), term.rows)
            for term in problem.terms
        ]
        self._degree = sum(block.degree for block, _ in self._blocks)
        self._is_linear = all(block.is_linear for block, _ in self._blocks)
        self._is_quadratic = is_quadratic_program(problem)
        self._ridge = REGULARIZATION * problem.A.column_squares(scales.curvatures) + TINY
        self._size = scales.objective
        self._raises = _MOST_RAISES

    def proposals(self) -> Iterator[Proposal]:
        problem, stall, least = self._problem, StallDetector(_PROGRESS), math.inf
        while not stall.stalled(_PATIENCE):
            parts = [block.linearize() for block, _ in self._blocks]
            residual = problem.A.transposed_times(self._u) + problem.c.value
            sizes = problem.sizes(self._x)
            products = sum(part.products for part in parts)
            unmet = sum(part.unmet for part in parts) + absolute_product(residual, sizes)
            self._size = self._scales.size_of(problem, self._x, self._z)
            estimate = self._estimate(products + unmet + self._above_levels(), sizes)
            if not math.isfinite(estimate):
                return
            yield Proposal(self._x, self._u.copy(), estimate)
            has_vanished = max(self._size, products) < _VANISHED * self._scales.objective
            if estimate < _BEYOND * self._tol or (has_vanished and has_asymptotes(problem)):
                if has_vanished:  # no interior point is near enough to an optimum of 0 at the apex
                    yield Proposal(0 * self._x, self._u.copy(), 1.0)
                return
            # On the way to a distant optimum the residuals weigh ever more, and only μ falls.
            stall.observe(products + unmet, gained=self._tol * self._size < products < 0.9 * least)
            least = min(least, products)
            raises = self._raises
            refined = unmet > products or estimate < _REFINE_WITHIN * self._tol
            rounds = 1 + refined + self._is_ending(products)
            self._advance([part.hessian for part in parts], products, residual, rounds)
            if self._raises < raises:
                stall = StallDetector(_PROGRESS)

    def _above_levels(self) -> float:
        """Until the equations hold, a steep function may be far above its level."""
        total = 0.0
        for (block, rows), (f, _, _) in zip(self._blocks, self._problem.terms, strict=True):
            if isinstance(block, Weighted) and not isinstance(f, Piecewise):
                above = np.nan_to_num(f.value(self._z[rows]) - block.levels(), posinf=0.0)
                total += float(block.w @ np.maximum(above, 0.0))
        return total

    def _estimate(self, gap: float, sizes: Numbers) -> float:
        """The relative gap or, once that is small, how far the constraints are from holding."""
        problem, z, estimate = self._problem, self._z, gap / self._size
        if estimate > self._tol or not any(term.function.indicator for term in problem.terms):
            return estimate
        terms = np.sqrt(problem.A.row_squares(sizes**2)) + abs(problem.b.value)
        terms += 1e-9 * self._scales.arguments
        worst = max(
            float(np.max(f.violation(z[rows], 0 * z[rows]) / terms[rows]))
            for f, rows, _ in problem.terms
        )
        return max(estimate, self._tol * worst / (FEASIBILITY / 4))

    def _advance(
        self, hessians: list[Hessian], products: float, residual: Numbers, rounds: int
    ) -> None:
        """A predictor towards μ = 0, and a corrector to the μ that it shows to be within reach."""
        factored, count = self._system.factor(hessians, self._ridge), self._degree
        step = self._step(factored, residual, 0.0, 0.0, 1 if count else 3)
        primal, dual = self._lengths(step, 1.0)
        if count:
            reached = sum(block.products_after(primal, dual) for block, _ in self._blocks)
            mu = products * min(reached / products, 1.0) ** 3 if products else 0.0
            # A smaller μ than the tolerance needs would only leave the multipliers less room.
            mu = max(mu, min(self._tol * self._size / 10, products / 4))
            # The second-order term counts as far as the predictor got, and further on curved paths.
            share = min(primal, dual) ** (1 if self._is_quadratic else 1 / 3)
            step = self._step(factored, residual, mu / count, share, rounds)
            primal, dual = self._lengths(step, _TO_BOUNDARY)
            if max(primal, dual) < _SHORT_STEP and self._raises:
                self._raises -= 1
                step = self._step(factored, residual, _RAISE * products / count, 0.0, 1)
                primal, dual = self._lengths(step, _TO_BOUNDARY)
        self._loosen_ridge(step.x, products)
        self._x = self._x + primal * step.x
        self._z += np.multiply(step.z, primal, out=self._shift)
        self._u += np.multiply(step.u, dual, out=self._shift)
        for block, _ in self._blocks:
            block.move(primal, dual)

    def _is_ending(self, products: float) -> bool:
        """Whether the next steps decide what residual a curved problem leaves to the referee."""
        return not self._is_quadratic and 0 < products < _REFINE_WITHIN * self._tol * self._size

    def _loosen_ridge(self, dx: Numbers, products: float) -> None:
        """If it holds x back by a notable share of the gap, the optimum is beyond the scales.

        Near the end it must also leave each variable less residual than a cone will have room
        for, which is about one product's share of the last gap.
        """
        held_back, gap = (
            abs(self._ridge * dx) * self._problem.sizes(self._x),
            self._tol * self._size,
        )
        crowds = self._is_ending(products) and held_back.max() * self._degree > gap / 100
        if crowds or held_back.sum() > max(products, gap) / 10:
            self._ridge = self._ridge / 100 + TINY

    def _step(
        self, factored: Factored, residual: Numbers, mu: float, second_order: float, rounds: int
    ) -> _Step:
        """Newton's step towards products of μ."""
        for block, rows in self._blocks:
            block.aim(mu, second_order, self._shift[rows])
        if factored.long.size and not all(hessian.is_diagonal for hessian in factored.hessians):
            rounds += 2  # a cone follows dz, which Woodbury's identity gets less accurately than du
        dx, dz, du = factored.step(residual, self._shift, rounds)
        losses = [(0.0, 0.0), *(block.follow(dz[rows], du[rows]) for block, rows in self._blocks)]
        primal, dual = map(max, zip(*losses, strict=True))
        return _Step(dx, dz, du, (primal, dual))

    def _lengths(self, step: _Step, share: float) -> tuple[float, float]:
        """A linear program may take different lengths in x and in u."""
        primal, dual = (share / max(loss, share) for loss in step.losses)
        if not self._is_linear:
            primal = dual = min(primal, dual)
        return primal, dual
