"""The proximal augmented Lagrangian method (Rockafellar, 1976).

Each nonsmooth term is replaced by its Moreau envelope about the multiplier estimate, with a penalty
parameter σ. The envelope's gradient is the next multiplier. The inner iteration minimizes the sum,
plus ε/2 ‖x - anchor‖², as `semismooth` and `multi_output` do.

The referee needs multipliers with room around them. Where those at the optimum have too little,
the method is run on a problem whose linear term is tilted towards interior multipliers u°:

    c ← (c + η Aᵀu°) / (1 - η)

Its multipliers u make (1 - η) u + η u° meet the original equation, inside every domain. That is
Jansson's perturbation for rigorous bounds in conic programming.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convexlin._certificate.upper import FEASIBILITY
from convexlin._problem.composite import Problem, Proposal, Term
from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._solvers.convergence import PenaltySchedule, StallDetector
from convexlin._solvers.first_order.steps import line_search
from convexlin._solvers.general.scales import Scales
from convexlin._solvers.limits import SolverLimits

_FIRST_PROXIMAL, _LEAST_PROXIMAL = 1e-3, 1e-13
"""ε, relative to the diagonal of Newton's matrix at the first penalty parameters."""
_LARGEST_PENALTY, _LAST_PENALTY = 1e6, 1e9
"""σ times an argument, over a multiplier, which is how much the multiplier's rounding grows. The
second is for when the subproblems are easy and the multipliers still converge slowly."""
_EASY = 3
"""Newton steps for one subproblem."""
_PATIENCE = 12
"""Multiplier updates without progress, after which the method gives up."""
_MOST_INNER_STEPS = 100
_KEPT_MOVES = 12
"""Of those that were longer than all before, as the moves are if the problem is unbounded."""
_GROWTH = {4: 10.0, 13: 4.0, math.inf: 2.0}
_TILT_AT = 1e-3
"""The estimated gap from which the multipliers' sizes are known well enough to choose u°."""


class _Smoothed(NamedTuple):
    """The terms at one z: proximal points, multipliers, and Hessians."""

    points: Numbers
    u: Numbers
    hessians: list[Hessian]


class ProximalLagrangian(ABC):
    """The outer iteration. A subclass takes the inner steps."""

    search_accuracy = 0.1
    """The share of its slope that a line search may leave."""

    def __init__(
        self,
        problem: Problem,
        scales: Scales,
        limits: SolverLimits,
        start: Proposal | None = None,
    ) -> None:
        self.problem, self.limits, self.scales = problem, limits, scales
        self.x = problem.completed(np.zeros(problem.n)) if start is None else start.x
        self.x = np.nan_to_num(self.x, posinf=0.0, neginf=0.0)
        self.multipliers = np.zeros(problem.A.shape[0]) if start is None else start.u
        """Those about which the terms are smoothed."""
        self.sigma = scales.curvatures * (1.0 if start is None else 100.0)
        self.anchor, self.c = self.x, problem.c.value
        self.proximal, self.last_moves = _FIRST_PROXIMAL, list[Numbers]()
        self._largest = _LARGEST_PENALTY
        self.eta, self.interior = 0.0, np.zeros(len(self.multipliers))
        self.nonsmooth = np.zeros(len(self.multipliers), dtype=bool)
        """The rows of the terms that are not smooth."""
        for function, rows, _ in problem.terms:
            self.nonsmooth[rows] = not function.smooth
        self._nonsmooth_part = problem.A.rows_alone(np.flatnonzero(self.nonsmooth))
        constrained = self._nonsmooth_part.column_squares(np.ones(self.nonsmooth.sum())) > 0
        self.projected = replace(
            problem,
            auxiliaries=tuple(a for a in problem.auxiliaries if not constrained[a.variables].any()),
        )
        """Auxiliary variables of smooth terms stay at their best (variable projection)."""
        self.z = problem.A.times(self.x) + problem.b.value
        self.state = self._smoothed(self.z)

    def _envelope(self, term: Term, z: Numbers) -> Envelope:
        """Of one term, without its weights, at the z of its own rows."""
        function, rows, weights = term
        if function.smooth:
            return function.envelope(z, np.zeros(len(weights.value)))
        step = function.steps(weights.value, self.sigma[rows])
        return function.envelope(z + self.multipliers[rows] / self.sigma[rows], step)

    def _smoothed(self, z: Numbers) -> _Smoothed:
        points, u, hessians = np.empty(len(z)), np.empty(len(z)), []
        for term in self.problem.terms:
            rows, found = term.rows, self._envelope(term, z[term.rows])
            w = self.problem.weights.value[rows]
            points[rows], u[rows] = found.point, w * found.slope
            hessians.append(found.hessian.weighted(w))
        return _Smoothed(points, u, hessians)

    def proposals(self, *, with_room: bool, until: float = 0.0) -> Iterator[Proposal]:
        """Go on from wherever the last call stopped, ``until`` that estimate or a stall."""
        self._tilt(0.0)
        stall, schedule = StallDetector(0.8), PenaltySchedule(_GROWTH)
        while not stall.stalled(_PATIENCE) and stall.best > until:
            solved = False
            while not solved and schedule.steps < _MOST_INNER_STEPS:
                proposal, solved = self._step(schedule.steps)
                if not math.isfinite(proposal.estimate):
                    return
                if with_room and not self.eta:  # its multipliers are not yet worth a referee
                    proposal = replace(proposal, estimate=max(proposal.estimate, _TILT_AT))
                yield proposal
                schedule.steps += 1
            if schedule.steps <= _EASY and proposal.estimate > max(stall.best / 2, self.limits.tol):
                self._largest = min(3 * self._largest, _LAST_PENALTY)
            stall.observe(proposal.estimate)
            if with_room and not self.eta and proposal.estimate <= _TILT_AT:
                self._tilt(self._affordable_tilt())
                stall = StallDetector(0.8)
            self._update(schedule.advance())

    @abstractmethod
    def _step(self, steps: int) -> tuple[Proposal, bool]:
        """This point as a proposal, and whether it ends the inner iteration. If not, step."""

    def _line_search(self, direction: Numbers, slope: float, ridge: Numbers) -> float:
        dz, tried = (
            self.problem.A.times(direction),
            dict[float, tuple[Numbers, Numbers, _Smoothed]](),
        )
        linear = float((self.c + ridge * (self.x - self.anchor)) @ direction)
        square = float(ridge @ direction**2)

        def along(t: float) -> list[float]:
            tried.clear()
            tried[t] = *_, state = self._moved(t, direction, dz)
            pairs = zip(state.hessians, self.problem.terms, strict=True)
            curvature = sum(dz[rows] @ hessian.times(dz[rows]) for hessian, (_, rows, _) in pairs)
            return [float(state.u @ dz) + linear + t * square, float(curvature) + square]

        t, _ = line_search(along, slope, self.search_accuracy)
        self.x, self.z, self.state = tried.get(t) or self._moved(t, direction, dz)
        return t

    def _moved(
        self, t: float, direction: Numbers, dz: Numbers
    ) -> tuple[Numbers, Numbers, _Smoothed]:
        x, z = self.x + t * direction, self.z + t * dz
        if self.projected.auxiliaries:
            x = self.projected.completed(x)
            z = self.problem.A.times(x) + self.problem.b.value
        return x, z, self._smoothed(z)

    def _size(self) -> float:
        return self.scales.size_of(self.problem, self.x, self.state.points)

    def _infeasibility(self) -> float:
        """The largest violation of a constraint, as a multiple of what the referee will allow."""
        problem, worst = self.problem, 0.0
        if not any(term.function.indicator for term in problem.terms):
            return worst
        terms = self._nonsmooth_sizes() + abs(problem.b.value)
        for function, rows, _ in problem.terms:
            if function.indicator:
                miss = abs(self.z[rows] - self.state.points[rows])
                worst = max(
                    worst, float(np.max(miss / (terms[rows] + 1e-9 * self.scales.arguments[rows])))
                )
        return worst / (FEASIBILITY / 4)

    def _nonsmooth_sizes(self) -> Numbers:
        """Of the terms in each nonsmooth row of A x."""
        sizes = np.zeros(len(self.z))
        if self.nonsmooth.any():
            squares = self._nonsmooth_part.row_squares(self._variable_sizes() ** 2)
            sizes[self.nonsmooth] = np.sqrt(squares)
        return sizes

    def _variable_sizes(self) -> Numbers:
        return self.problem.sizes(self.x)

    def _snaps(self, function: Function) -> bool:
        return isinstance(function, Piecewise) and not function.q

    def _snapped(self) -> Numbers:
        """x, exactly at each kink and bound on which the proximal point lies."""
        rows, variables, zeros = self.problem.single_rows
        kinked = np.zeros(len(self.z), dtype=bool)
        for function, span, _ in self.problem.terms:
            kinked[span] = self._snaps(function)
        on = kinked[rows] & (self.state.points[rows] == 0)
        x = self.x.copy()
        x[variables[on]] = zeros[on]
        return x

    def _update(self, growth: float) -> None:
        """Move the multipliers and the anchor, and raise σ for the terms that are still moving."""
        points, u, _ = self.state
        moves = [
            float(self.sigma[t.rows] @ (self.z - points)[t.rows] ** 2) for t in self.problem.terms
        ]
        sizes = self._nonsmooth_sizes() + abs(self.z)
        for move, (function, rows, _) in zip(moves, self.problem.terms, strict=True):
            if function.smooth or not move > 1e-4 * max(moves):
                continue
            sigma = self.sigma[rows]
            spent = np.median(sigma * sizes[rows]) / np.max(abs(u[rows]))
            self.sigma[rows] *= np.clip(self._largest / spent, 1.0, growth) if spent > 0 else growth
        self.sigma = self._limited(self.sigma)
        move = self.x - self.anchor
        if not self.last_moves or abs(move).max() > 1.5 * abs(self.last_moves[0]).max():
            self.last_moves = [move, *self.last_moves[:_KEPT_MOVES]]
        self.multipliers, self.anchor = u, self.x
        self.proximal = max(self.proximal / growth, _LEAST_PROXIMAL)
        self.z = self.problem.A.times(self.x) + self.problem.b.value
        self.state = self._smoothed(self.z)

    def _limited(self, sigma: Numbers) -> Numbers:
        """As large as the inner iteration can bear."""
        return sigma

    def _affordable_tilt(self) -> float:
        """Choose u°, and return the η at which mixing it in costs a quarter of the tolerance."""
        points, u, _ = self.state
        cost, self.interior = 0.0, self.problem.inner_multipliers(points, u)
        for function, rows, weights in self.problem.terms:
            near = function.near(points[rows])
            s = near.admissible(self.interior[rows] / self.problem.weights.value[rows])
            conjugate = weights.value @ near.conjugate_upper(s, np.zeros(len(s)))
            value = 0.0 if function.indicator else weights.value @ function.value(points[rows])
            gap = abs(value + conjugate - self.interior[rows] @ points[rows])
            if function.indicator:  # a limit that is far away must not use up the tolerance
                gaps = abs(self.interior[rows] * points[rows]) if function.width == 1 else gap
                shares = np.minimum(self._size() / (gaps + 1e-300), 1.0)
                self.interior[rows] *= shares
                gap = np.sum(shares * gaps)
            cost += gap
        return min(self.limits.tol * self._size() / (4 * cost), 1e-4) if cost > 0 else 1e-4

    def _tilt(self, eta: float) -> None:
        self.eta, problem = eta, self.problem
        self.c = (problem.c.value + eta * problem.A.transposed_times(self.interior)) / (1 - eta)
