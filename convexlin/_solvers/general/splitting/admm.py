"""ADMM, as the Douglas-Rachford iteration on the rows that are split off (Lions and Mercier, 1979):

    p = prox(v),    z = A x + b for the x that is best for the target 2p - v,    v ← v + z - p

The multipliers σ (v - p) are slopes at p. Those that are proposed, σ (v - p) + σ (z - p), meet the
dual's equation instead, since a spectral term has too many rows for the referee to correct.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count
from typing import TypeGuard

import numpy as np

from convexlin._certificate.upper import FEASIBILITY
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.nuclear import Nuclear
from convexlin._problem.functions.spectral import Spectral
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.general.multi_output.absorption import has_linear_term
from convexlin._solvers.general.scales import scales_at
from convexlin._solvers.general.splitting.anderson import Anderson
from convexlin._solvers.general.splitting.halves import Halves
from convexlin._solvers.general.splitting.thresholding import Thresholding
from convexlin._solvers.limits import SolverLimits

_LEAST_WIDTH = 100
"""With fewer entries, Newton's method is exact and takes no longer."""
_MEMORY, _RELAXATION = 6, 1.5
_FIRST_REVIEW, _LARGEST_CHANGE = 3, 30.0
"""σ is reviewed after so many steps and then less often, and changed by at most this factor."""
_WORTH_A_RESTART, _WORTH_FACTORING = 1.5, 4.0
"""The least such factor, without and with a matrix to factor again."""
_PATIENCE = 60
"""Steps in which the residual must halve. Newton's method takes over from a slower iteration."""
_MARGIN = 1 / 8
"""The share of the tolerance that is spent on room inside a nuclear norm's ball."""


def suits_splitting(problem: Problem) -> bool:
    """Whether the multipliers can be had inside each spectral term's domain.

    A log determinant's is open. Those of a nuclear norm are scaled, which a linear term forbids.
    Those of a semidefinite cone are clipped, if each variable has another row to make up for it.
    """
    functions = [term.function for term in problem.terms]
    if max((f.width for f in functions if f.needs_room), default=0) < _LEAST_WIDTH:
        return False
    if problem.auxiliaries or any(f.dense for f in functions):
        return False
    roomy = np.zeros(problem.A.shape[0], dtype=bool)
    for function, rows, _ in problem.terms:
        roomy[rows] = function.smooth or _is_log_det(function)
    single, variables, _ = problem.single_rows
    scalable = not has_linear_term(problem)
    covered = bool(np.bincount(variables[roomy[single]], minlength=problem.n).all())
    return all(
        scalable if isinstance(f, Nuclear) else isinstance(f, Spectral) and covered
        for f in functions
        if f.needs_room and not _is_log_det(f)
    )


def _is_log_det(function: Function) -> TypeGuard[Spectral]:
    return isinstance(function, Spectral) and isinstance(function.g, NegativeLog)


class Splitting:
    def __init__(self, problem: Problem, limits: SolverLimits, start: Proposal | None) -> None:
        self.problem, self.limits, self.start = problem, limits, start
        self.halves = halves = Halves(problem, limits)
        self._thresholds = {
            at.start: Thresholding(f) for f, at, _ in halves.parts if isinstance(f, Nuclear)
        }
        self._squares = halves.A.column_squares(np.ones(len(halves.b)))
        alone = len(halves.parts) == 1 and not halves.has_kinks
        self._follows = halves.entrywise and alone and bool(self._squares.all())
        """Whether x is read off the proximal point, which gives it a low rank exactly."""
        self._per_drift = 1.0
        """The gap of the log determinants, as a multiple of Σ σ (z - p)², when last computed."""
        self._objective = 0.0
        """Its size then."""

    def proposals(self) -> Iterator[Proposal]:
        halves, start = self.halves, self.start
        if not halves.solvable:
            return
        sigma = self._first_penalties()
        v = halves.b.copy()
        if start is not None:
            v += halves.A.times(start.x) + start.u[halves.rows] / sigma
        anderson, stall = Anderson(_MEMORY, len(v)), StallDetector(0.5)
        halves.penalize(sigma)
        anderson.restart(sigma)
        review, marked = 0, None
        least = _WORTH_A_RESTART if halves.entrywise else _WORTH_FACTORING
        for steps in count():
            p = self._proximal(v, sigma)
            slopes = v - p
            x, u = halves.minimum(p - slopes)
            residual = halves.A.times(x) + halves.b - p
            slopes *= sigma
            moves = sigma * residual
            u[halves.rows] = slopes + moves
            drift = float(moves @ residual)
            if not math.isfinite(drift):
                return
            yield self._proposal(x, u, p, residual, moves)
            stall.observe(math.sqrt(drift))
            if stall.stalled(_PATIENCE):
                return
            if steps == review:
                wanted = self._balanced(sigma, p, slopes, marked) if marked else sigma
                review, marked = steps + max(_FIRST_REVIEW, steps // 2), (p, slopes)
                if np.max(abs(np.log(wanted / sigma))) > math.log(least):
                    v, sigma = p + residual + slopes / wanted, wanted
                    halves.penalize(sigma)
                    anderson.restart(sigma)
                    continue
            v = anderson.next(v, _RELAXATION * residual)

    def _proximal(self, v: Numbers, sigma: Numbers) -> Numbers:
        p = np.empty(len(v))
        for function, at, weights in self.halves.parts:
            if isinstance(function, Nuclear):
                p[at] = self._thresholds[at.start](v[at], weights[0] / sigma[at.start])
            elif isinstance(function, Spectral):  # log det D Z D - log det Z is constant
                roots = np.sqrt(sigma[at])
                p[at] = function.proximal(roots * v[at], weights) / roots
            else:
                p[at] = function.envelope(v[at], function.steps(weights, sigma[at])).point
        return p

    def _first_penalties(self) -> Numbers:
        """From the size that the offsets give x, or for a log determinant the linear term."""
        problem, halves = self.problem, self.halves
        A, b = problem.A, problem.b.value
        norms = np.sqrt(A.column_squares(np.ones(len(b))))
        size = float(np.linalg.norm(b)) / math.sqrt(problem.n) or 1.0
        sizes = size / np.where(norms > 0, norms, 1.0)
        sigma = scales_at(problem, np.zeros(problem.n), sizes).curvatures[halves.rows]
        costs, changes = halves.A.times(problem.c.value / (self._squares + TINY)), []
        others = np.ones(len(sigma), dtype=bool)
        for function, at, weights in halves.parts:
            if _is_log_det(function):
                diagonal = costs[at][function.scale == 1]
                if diagonal.min() > 0:
                    found = _congruent(function, diagonal**2 / weights[0])
                    changes.append(np.median(found / sigma[at]))
                    sigma[at], others[at] = found, False
        sigma[others] *= np.median(changes) if changes else 1.0
        return sigma

    def _balanced(
        self, sigma: Numbers, p: Numbers, u: Numbers, before: tuple[Numbers, Numbers]
    ) -> Numbers:
        """Most of the way to the σ at which points and multipliers have moved equally far.

        That is the primal weight of Applegate and others (2021).
        """
        shaped = sigma.copy()
        for function, at, _ in self.halves.parts:
            if _is_log_det(function):
                on = function.scale == 1
                ratios = abs(u[at][on] / p[at][on]) / sigma[at][on] + TINY
                shaped[at] *= _congruent(function, ratios / np.exp(np.mean(np.log(ratios))))
        primal, dual = shaped @ (p - before[0]) ** 2, (u - before[1]) ** 2 @ (1 / shaped)
        factor = ((dual + TINY) / (primal + TINY)) ** (1 / 3)
        return shaped * np.clip(factor, 1 / _LARGEST_CHANGE, _LARGEST_CHANGE)

    def _proposal(
        self, x: Numbers, u: Numbers, p: Numbers, residual: Numbers, moves: Numbers
    ) -> Proposal:
        halves, tol = self.halves, self.limits.tol
        gap = excess = infeasibility = curved = 0.0
        if self._follows:
            x = halves.A.transposed_times(p - halves.b) / self._squares
        for function, at, weights in halves.parts:
            drift = float(moves[at] @ residual[at])
            if isinstance(function, Nuclear):
                excess = max(excess, float(np.linalg.norm(moves[at])) / weights[0])
                miss = math.sqrt(function.shape[0]) * float(np.linalg.norm(residual[at]))
                gap += drift if self._follows else weights[0] * miss
            elif _is_log_det(function):
                curved += drift
            elif function.smooth:
                gap += drift
            else:
                gap += drift + float(abs(u[halves.rows[at]]) @ abs(residual[at]))
            if function.indicator:
                terms = abs(halves.b[at]) + math.sqrt(np.mean(p * p)) + TINY
                infeasibility = max(infeasibility, float(np.max(abs(residual[at]) / terms)))
        # For norms and squares, the multipliers give the objective without a spectrum.
        guess = abs(u[halves.rows] @ p) + abs(u @ self.problem.b.value) / 2
        size = self._objective or float(guess) + TINY
        if curved and gap + self._per_drift * curved <= tol * size:
            self._per_drift = min(self._fenchel_gap(x, u) / curved, 1e3 * self._per_drift)
            size = self._objective or size
        estimate = (gap + self._per_drift * curved) / size + excess
        if self._thresholds:
            u *= (1 - _MARGIN * min(tol, 1.0)) / (1 + excess)
        estimate /= 1 - 2 * _MARGIN
        return Proposal(x, u, max(estimate, 4 * tol * infeasibility / FEASIBILITY))

    def _fenchel_gap(self, x: Numbers, u: Numbers) -> float:
        """Of the log determinants."""
        problem, gap = self.problem, 0.0
        z = problem.A.times(x) + problem.b.value
        objective = float(problem.c.value @ x + problem.constant.value[0])
        for function, rows, weights in problem.terms:
            value = 0.0 if function.indicator else float(weights.value @ function.value(z[rows]))
            objective += value
            if _is_log_det(function):
                s = u[rows] / weights.value
                conjugate = weights.value @ function.conjugate_upper(s, 0 * s)
                gap += abs(value + conjugate - u[rows] @ z[rows])
        if not math.isfinite(gap):
            return math.inf
        self._objective = abs(objective)
        return gap


def _congruent(function: Spectral, diagonal: Numbers) -> Numbers:
    """The weights √(dᵢ dⱼ) of a symmetric matrix's entries."""
    roots = np.sqrt(diagonal)
    return roots[function.triangle[0]] * roots[function.triangle[1]]
