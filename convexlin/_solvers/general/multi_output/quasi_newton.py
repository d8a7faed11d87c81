"""The proximal augmented Lagrangian method with quasi-Newton steps, of two passes over X each."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._problem.composite import Proposal
from convexlin._problem.functions.base import Function, Hessian, Numbers
from convexlin._problem.functions.log_sum_exp import Covariance
from convexlin._solvers.convergence import TINY, StallDetector
from convexlin._solvers.first_order.steps import line_search
from convexlin._solvers.general.lagrangian import ProximalLagrangian
from convexlin._solvers.general.multi_output.block_diagonal import BlockDiagonal
from convexlin._solvers.general.multi_output.dual_point import DualPoint, Iterate
from convexlin._solvers.general.multi_output.layout import Layout
from convexlin._solvers.general.multi_output.products import float32_copy
from convexlin._solvers.general.multi_output.whole_matrix import WholeMatrix
from convexlin._solvers.general.scales import Scales, scales_at
from convexlin._solvers.limits import SolverLimits

_PROXIMAL = 1e-11
"""The share of a column's curvature that keeps dependent columns from drifting."""
_FIRST_DAMPING, _SHORT_STEP = 1e-2, 0.3
"""Relative to σ. Away from its kinks a penalty is flat, and a short step says one was hit."""
_FAR_OFF, _STEPS_PER_REPEAT = 3.0, 20
"""A proposal at this multiple of the tolerance may be repeated, once for so many steps so far."""
_ROUNDING, _PATIENCE = 1e-13, 10
"""A step that gains less of the objective is no progress, and so many of them end a subproblem."""
_LONGEST_STEP, _CLOSE = 4.0, 0.2
"""Of a line search's first trial. One that leaves this share of the slope needs no curvature."""
_CHANGED = 0.15
"""The share by which the curvature must have changed to be worth a new matrix."""
_SINGLE_REACH, _SINGLE_STEPS = 1e-8, 50
"""Float32 serves down to this decrement, as a share of the objective, and for so many steps."""
_TAKEOVER = 2
"""The whole matrix takes over when the blocks have taken so many times its cost in steps."""


class QuasiNewton(ProximalLagrangian):
    search_accuracy = 0.3

    def __init__(self, layout: Layout, limits: SolverLimits, start: Proposal | None = None) -> None:
        self.layout = layout
        self._sizes = self._unit_sizes()
        self._whole = whole = WholeMatrix(layout, limits)
        self.matrix = whole if whole.affordable else BlockDiagonal(layout, limits)
        super().__init__(layout.problem, self._scales(), limits, start)
        self._dual_point, self._stall = DualPoint(layout, limits.tol), StallDetector(0.5)
        self._age, self._steps, self._damping = math.inf, 0, _FIRST_DAMPING
        self._objective, self._gained = self._size(), 0.0
        """It is computed again when the steps have gained a tenth of it."""
        self._built_on = np.zeros(0)
        """The scores' curvature when the matrix was last built."""
        self._last: tuple[Any, Numbers, Numbers] | None = None
        """A state, with its Aᵀu and the scores' part of that."""
        self._recent: tuple[Proposal, float, int] | None = None
        """The last proposal, its decrement, and the steps before it."""
        self._single = None
        """X in float32, until the point is near the optimum."""
        if self.nonsmooth.any():
            self.sigma = self._limited(self.sigma)
            self.state = self._smoothed(self.z)
        elif start is None:
            self._single = float32_copy(layout.data, layout.outputs, limits.memory / 10)

    def _scales(self) -> Scales:
        layout, (m, n) = self.layout, self.layout.problem.A.shape
        function, rows, weights = layout.problem.terms[layout.term]
        offsets = layout.problem.b.value[rows].reshape(-1, function.width)
        size = 1 + float(np.sqrt(np.mean(offsets**2)))
        arguments, curvatures = np.full(m, size), np.zeros(m)
        curvatures[rows] = function.spread(
            weights.value * function.typical_curvature(np.full(1, size))
        )
        rest = scales_at(layout.rest, np.zeros(n), self._sizes, size**2 * curvatures.sum())
        arguments[layout.other_rows], curvatures[layout.other_rows] = rest[1:]
        return Scales(rest.x, arguments, curvatures)

    def _unit_sizes(self) -> Numbers:
        """Each coefficient moves the scores by about 1, and other variables are in proportion."""
        layout = self.layout
        table = np.broadcast_to(1 / layout.units, layout.places.shape)
        if np.count_nonzero(layout.places >= 0) == layout.problem.n:
            return layout.vector(table, np.zeros(layout.problem.n))
        norms = layout.problem.column_norms
        return layout.vector(table, np.median(table * layout.table(norms, 1.0)) / norms)

    def _residual(self) -> tuple[Numbers, Numbers]:
        """Aᵀu + c, and the part of Aᵀu that comes from the scores."""
        if self._last is None or self._last[0] is not self.state:
            u, layout = self.state.u, self.layout
            scores = layout.transposed_times(u[layout.rows], self._single)
            total = scores + layout.rest.A.transposed_times(u[layout.other_rows])
            self._last = self.state, total, scores
        return self._last[1] + self.c, self._last[2]

    def _step(self, steps: int) -> tuple[Proposal, bool]:
        self._review_precision()
        (points, _, hessians), other = self.state, self.layout.other_rows
        ridge = _PROXIMAL * self._data_curvature()
        residual, from_scores = self._residual()
        gradient = residual + ridge * (self.x - self.anchor)
        self._review_matrix(ridge)
        direction = self.matrix.direction(gradient, hessians, ridge)
        decrement = -float(gradient @ direction)
        drift = float(self.sigma[other] @ (self.z[other] - points[other]) ** 2)
        is_enough = steps and decrement <= self.matrix.inner_accuracy * drift
        if is_enough or not decrement > 1e-26 * self._objective:
            return self._proposal(decrement), True
        proposal, before = self._again_or_new(decrement), self.x
        self._line_search(direction, -decrement, ridge)
        step, (after, now_from_scores) = self.x - before, self._residual()
        self.matrix.observe(step, now_from_scores - from_scores, after - residual + ridge * step)
        self._record(-float(gradient @ step), decrement)
        return proposal, self._stall.stalled(_PATIENCE) or not (abs(step) > EPS * abs(before)).any()

    def _record(self, gain: float, decrement: float) -> None:
        """After a step. To first order it had this ``gain``, and a full one the ``decrement``."""
        self._stall.observe(decrement, gained=gain > _ROUNDING * self._objective)
        self._gained += gain
        if not self._gained < 0.1 * self._objective:
            self._objective, self._gained = self._size(), 0.0
        is_short = gain < _SHORT_STEP * decrement
        self._damping = min(4 * self._damping, 1.0) if is_short else self._damping / 2
        self._age, self._steps = self._age + 1, self._steps + 1

    def _review_matrix(self, ridge: Numbers) -> None:
        whole, layout, hessians = self._whole, self.layout, self.state.hessians
        if self.matrix is not whole and whole.fits and self._steps >= _TAKEOVER * whole.cost:
            self.matrix, self._age = whole, math.inf
        if self._is_outdated():
            sigma = self.nonsmooth[layout.other_rows] * self.sigma[layout.other_rows]
            damping = layout.rest.A.column_squares(self._damping * sigma)
            self.matrix.rebuild(hessians, ridge + damping, self._steps)
            self._age, self._built_on = 0, hessians[layout.term].diagonal

    def _review_precision(self) -> None:
        if self._single is None or self._recent is None:
            return
        (proposal, decrement, _), rows = self._recent, self.layout.rows
        near = decrement < _SINGLE_REACH * self._objective
        if near or proposal.estimate < _FAR_OFF * self.limits.tol or self._steps > _SINGLE_STEPS:
            self._single = None
            self.z[rows] = self.layout.times(self.x) + self.problem.b.value[rows]
            self.state = self._smoothed(self.z)

    def _is_outdated(self) -> bool:
        """Whether the matrix has repaid its cost, and the curvature is no longer what it was."""
        if self._age < min(self.matrix.cost, 2 + self._steps / 3):
            return False
        holds_kinks = self.matrix is not self._whole and self.nonsmooth.any()
        if math.isinf(self._age) or self.matrix.cost < 1 or holds_kinks:
            return True
        now = self.state.hessians[self.layout.term].diagonal
        changed = abs(now - self._built_on).sum() > _CHANGED * now.sum()
        return bool(changed) or self._age >= 4 * self.matrix.cost + _PATIENCE

    def _line_search(self, direction: Numbers, slope: float, ridge: Numbers) -> float:
        """The scores cost a pass for each trial, so the first is at the minimum of a model, in
        which their term is a parabola and the kinks are exact."""
        if self.projected.auxiliaries:
            return super()._line_search(direction, slope, ridge)
        layout, dz = self.layout, np.empty(len(self.z))
        dz[layout.rows] = scores = layout.times(direction, self._single)
        dz[layout.other_rows] = layout.rest.A.times(direction)
        linear = float((self.c + ridge * (self.x - self.anchor)) @ direction)
        square, others = float(ridge @ direction**2), layout.others(self.problem.terms)
        scores_slope = float(self.state.u[layout.rows] @ scores)
        scores_curvature = _form(self.state.hessians[layout.term], scores)

        def modelled(t: float) -> list[float]:
            second = square + scores_curvature
            first = linear + scores_slope + t * second
            for term in others:
                move, w = dz[term.rows], self.problem.weights.value[term.rows]
                found = self._envelope(term, self.z[term.rows] + t * move)
                first += float((w * move) @ found.slope)
                second += float((w * move) @ found.hessian.times(move))
            return [first, second]

        unit = line_search(modelled, slope, self.search_accuracy / 3)[0] or 1.0
        unit, tried = min(unit, _LONGEST_STEP), dict[float, Any]()

        def along(t: float) -> list[float]:
            tried.clear()
            tried[t] = _, _, (_, u, hessians) = self._moved(unit * t, direction, dz)
            first = float(u @ dz) + linear + unit * t * square
            pairs = zip(layout.others(hessians), others, strict=True)
            second = square + sum(_form(hessian, dz[term.rows]) for hessian, term in pairs)
            is_close = abs(first) <= _CLOSE * abs(slope)
            second += scores_curvature if is_close else _form(hessians[layout.term], scores)
            return [first, unit * second]

        t, _ = line_search(along, slope, self.search_accuracy)
        self.x, self.z, self.state = tried.get(t) or self._moved(unit * t, direction, dz)
        return unit * t

    def _data_curvature(self) -> Numbers:
        """About that which the scores' term gives each variable."""
        return self._objective / self.layout.outputs / self._sizes**2 + TINY

    def _again_or_new(self, decrement: float) -> Proposal:
        """With kinks a proposal costs much of a step, so one that is still far off is repeated."""
        if self._recent and self.nonsmooth.any():
            proposal, then, steps = self._recent
            expected = proposal.estimate * math.sqrt(min(decrement / then, 1.0))
            repeats = self._steps - steps
            if expected > _FAR_OFF * self.limits.tol and repeats < self._steps // _STEPS_PER_REPEAT:
                return proposal
        return self._proposal(decrement)

    def _proposal(self, decrement: float) -> Proposal:
        x, excess, (points, u, hessians) = self._snapped(), abs(decrement), self.state
        if (moves := x - self.x).any():
            excess += float(self._data_curvature() @ moves**2)
            x = x - self.layout.on_intercepts(moves)
        residual, from_scores = self._residual()
        u, gap = self._dual_point(
            Iterate(
                self.z,
                points,
                u,
                hessians[self.layout.term],
                residual,
                from_scores,
                self._variable_sizes(),
                self._objective,
                excess,
                self.eta,
                self.interior,
            )
        )
        estimate = max(gap / self._objective, self.limits.tol * self._infeasibility())
        proposal = Proposal(x, u, estimate if np.isfinite(x).all() else math.nan)
        self._recent = proposal, abs(decrement) + TINY, self._steps
        return proposal

    def _snaps(self, function: Function) -> bool:
        """Whole groups too, since the gap that is estimated allows for the move."""
        return not function.smooth and (super()._snaps(function) or not function.indicator)

    def _variable_sizes(self) -> Numbers:
        return np.maximum(abs(self.x), np.mean(abs(self.x) / self._sizes) * self._sizes)

    def _at_proximal_points(self) -> Numbers:
        """x, moved to where the kinked terms' rows of one variable would have it."""
        (rows, variables, _), outer = self.problem.single_rows, self.problem.A.outer.value
        rows, variables = rows[self.nonsmooth[rows]], variables[self.nonsmooth[rows]]
        moves = np.zeros(len(self.x))
        moves[variables] = (self.state.points[rows] - self.z[rows]) / outer.data[outer.indptr[rows]]
        return self.x + moves - self.layout.on_intercepts(moves)

    def _update(self, growth: float) -> None:
        if math.isfinite(self.matrix.largest_penalty):  # with a small σ, x lags far behind
            self.x = self._at_proximal_points()
        super()._update(growth)
        self._stall, self._objective = StallDetector(0.5), self._size()
        if self.matrix.restart():
            self._age = math.inf

    def _limited(self, sigma: Numbers) -> Numbers:
        if self.nonsmooth.any() and math.isfinite(self.matrix.largest_penalty):
            curvatures = 1 / self.layout.rest.A.row_squares(1 / self._data_curvature())
            other = self.layout.other_rows
            sigma[other] = np.minimum(sigma[other], self.matrix.largest_penalty * curvatures)
        return sigma


def _form(hessian: Hessian, v: Numbers) -> float:
    return hessian.form(v) if isinstance(hessian, Covariance) else float(v @ hessian.times(v))
