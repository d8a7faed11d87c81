"""The augmented Lagrangian method of linear models in a kernel's feature space, by Newton steps.

The gradient in that space is r = 2λβ + c u. It is preconditioned by the curved rows B alone: the
others' coefficients follow directly, and theirs solve (K_BB + diag(2λ/h)) dβ_B + db = rhs, which is
the job of `systems.py`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from convexlin._base.arrays.backend import EPS, Array, clip, indicator, read
from convexlin._problem.spec import FixedRows, PrimalDual, Spec
from convexlin._solvers.convergence import (
    LARGEST_SIGMA,
    TINY,
    PenaltySchedule,
    StallDetector,
    first_intercept,
)
from convexlin._solvers.first_order.kernel.interior import KernelInteriorPoint, pieces_of
from convexlin._solvers.first_order.kernel.systems import KernelSystems, Unknowns
from convexlin._solvers.first_order.steps import line_search
from convexlin._solvers.first_order.terms import first_sigma, slope_and_curvature
from convexlin._solvers.limits import SolverLimits
from convexlin.losses.base import value_and_gap

_GROWTH = {3: 10.0, math.inf: 3.0}
_SMOOTH_PATIENCE, _KINKED_PATIENCE = 5, 60  # Newton steps gain at once unless kinks are crossed
_SEARCH = 0.1  # the share of its slope that a line search may leave
_UNSEEN = 1e-14  # a decrement below this share of the objective is too small for a line search
_FLAT = 1e-12  # a curvature or an imbalance below this share of the largest counts as none
_GAIN = 1e-6  # a fall of the objective by this share is progress
_FORCING = 0.01  # the squared error of a Newton step, as a share of its squared length
_MOST_STEPS, _MOST_WORK = 40, 1500  # the work in products with K; about an interior point's cost
_NEAR = 1e-4  # from this gap on, the active rows are known and Newton's steps end sooner


def kernel_newton(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits, *, hard: bool = False
) -> Iterator[PrimalDual]:
    """The augmented Lagrangian, interrupted by the interior point once it has cost as much.

    A problem that is known to be ``hard`` begins with the interior point.
    """
    assert spec.gram
    systems, pieces = KernelSystems(spec.gram, limits), pieces_of(spec)
    newton = KernelLagrangian(spec, start, limits, systems).points()
    if pieces:
        # A smooth loss finds its active rows in few steps, each cheaper than the one before.
        most_work = math.inf if spec.loss.smooth else _MOST_WORK * spec.rows.n**2
        for step, point in enumerate(() if hard else newton):
            yield point
            if (step >= _MOST_STEPS or systems.work > most_work) and not point.estimate < _NEAR:
                break
        yield from KernelInteriorPoint(spec, pieces, systems).points()
    yield from newton


class KernelLagrangian:
    """The iterate is β with K β, and b. Its scores are ``z``; a unit step adds ``dz`` to them."""

    def __init__(
        self, spec: Spec, start: PrimalDual | None, limits: SolverLimits, systems: KernelSystems
    ) -> None:
        assert spec.gram
        self.systems = systems
        self.spec, self.limits, self.gram, self.lam = spec, limits, spec.gram, spec.penalty.ridge
        self.xp, (_, self.y, self.c) = spec.rows.place.xp, spec.rows.whole
        self.fixed = spec.fixed or FixedRows(0.0, 0.0, offset=0.0)
        self.multiplier = spec.rows.join(start.u) if start and start.u else 0 * self.y
        self.sigma = start.sigma if start and start.sigma else first_sigma(spec, self.gram.typical)
        self.beta = -self.c * self.multiplier / (2 * self.lam)
        self.b = float(start.b) if start else first_intercept(spec)
        self.K_beta = self.z = self.dz = self.gram.times(self.beta)
        self.schedule, self.stall = PenaltySchedule(_GROWTH), StallDetector()

    def points(self) -> Iterator[PrimalDual]:
        loss, c, lam, xp, schedule = self.spec.loss, self.c, self.lam, self.xp, self.schedule
        least = math.inf
        while not self.stall.stalled(_SMOOTH_PATIENCE if loss.smooth else _KINKED_PATIENCE):
            self.z = self.K_beta + self.fixed.offset + self.b
            u, h = slope_and_curvature(loss, self.z, self.y, self.multiplier, self.sigma)
            objective = self._objective()
            d_beta, db = self._direction(u, c * h, objective)
            K_d = self.gram.times(d_beta)
            self.dz = K_d + db
            # Along the step, the slope of all but the loss is linear + t square.
            linear, square, slope, infeasibility, steepest, db, value, *at_full_step = read(
                2 * lam * (self.beta @ K_d) - self.fixed.b_linear * db,
                2 * lam * (d_beta @ K_d),
                (c * u) @ self.dz,
                c @ (u - self.multiplier) ** 2 / self.sigma,
                xp.max(abs(u)),
                db + 0 * self.z[0],
                objective,
                *self._loss_derivatives(1.0),  # the line search starts there, and saves a wait
            )
            slope += linear
            if not math.isfinite(slope):
                return
            # Only a full step leaves the straight rows' coefficients exactly at their slopes.
            slopes = xp.where(h > 0, -2 * lam * (self.beta + d_beta) / c, u)
            point, size = self._proposal(slopes, self.beta + d_beta, self.K_beta + K_d, self.b + db)
            yield point

            # Far from the optimum, a smooth loss's steps are short and only its value falls.
            fell, least = loss.smooth and value < least - _GAIN * abs(value), min(least, value)
            size = abs(value) if loss.smooth else size
            error = min(point.estimate, (infeasibility + abs(slope)) / (size or TINY))
            self.stall.observe(error, gained=fell)
            solved = schedule.steps and -slope <= schedule.inexactness * infeasibility
            if solved and not loss.smooth:
                largest = max(self.sigma, LARGEST_SIGMA * steepest / self.spec.targets.spread)
                self.multiplier, self.sigma = u, min(self.sigma * schedule.advance(), largest)
                continue
            t = 1.0  # the full step also clears what K cannot see, which a line search is blind to
            if -slope > _UNSEEN * size:
                t = self._step_length(slope, linear, square, at_full_step)
            self.beta, self.K_beta = self.beta + t * d_beta, self.K_beta + t * K_d
            self.b += t * db
            schedule.steps += 1

    def _objective(self) -> Array:
        spec, fixed = self.spec, self.fixed
        losses = 0 * self.z if spec.loss.hard else spec.loss.value(self.z, self.y)
        penalty = self.lam * (self.beta @ self.K_beta)
        return self.c @ losses + penalty - fixed.b_linear * self.b + fixed.value

    def _loss_derivatives(self, t: float) -> tuple[Array, Array]:
        z = self.z + t * self.dz
        u, h = slope_and_curvature(self.spec.loss, z, self.y, self.multiplier, self.sigma)
        return (self.c * u) @ self.dz, (self.c * h) @ self.dz**2

    def _step_length(self, slope: float, linear: float, square: float, full: list[float]) -> float:
        def derivatives(t: float) -> list[float]:
            first, second = full if t == 1 else read(*self._loss_derivatives(t))
            return [first + linear + t * square, second + square]

        return line_search(derivatives, slope, _SEARCH)[0]

    def _proposal(self, u: Array, beta: Array, K_beta: Array, b: float) -> tuple[PrimalDual, float]:
        """The point with the slopes ``u`` made feasible, and the size of its objective."""
        spec, fixed, c = self.spec, self.fixed, self.c
        u = clip(u, *spec.loss.domain(self.y))
        change = -c * u / (2 * self.lam) - beta
        change = change * indicator(abs(change) > 8 * EPS * abs(beta))
        beta, K_beta = beta + change, K_beta + self.gram.times(change)
        values, gaps = value_and_gap(spec.loss, K_beta + b + fixed.offset, self.y, u)
        value, gap, imbalance = read(
            c @ values + self.lam * (beta @ K_beta) - fixed.b_linear * b + fixed.value,
            c @ gaps,
            abs(self.xp.sum(c * u) - fixed.b_linear) * float(spec.intercept),
        )
        size = abs(value) or TINY
        estimate = (gap + imbalance * spec.targets.spread) / size
        return PrimalDual(None, b, spec.rows.split(u), None, estimate, self.sigma), size

    def _direction(self, u: Array, h: Array, objective: Array) -> tuple[Array, Array]:
        """Newton's step for β and b, from the rows' slopes and weighted curvatures."""
        xp, c, lam, intercept = self.xp, self.c, self.lam, self.spec.intercept
        gradient, b_gradient = 2 * lam * self.beta + c * u, xp.sum(c * u) - self.fixed.b_linear
        curved = h > _FLAT * xp.max(h)
        index = xp.nonzero(curved)[0]
        d_beta = -gradient * indicator(~curved) / (2 * lam)
        if index.shape[0] == 0:  # b has no curvature: it moves alone, as far as the search finds
            if intercept and abs(b_gradient) > _FLAT * (c @ abs(u)):
                return 0 * d_beta, -xp.sign(b_gradient)
            return d_beta, 0.0
        h, loss = xp.take(h, index), self.spec.loss
        diagonal, wanted = 2 * lam / h, -xp.take(gradient, index) / h
        right = wanted - xp.take(self.gram.times(d_beta), index)
        total, z = None, xp.take(self.z, index)
        if intercept:  # the step must leave 1ᵀβ where the intercept's condition wants it
            total = (b_gradient - xp.sum(gradient)) / (2 * lam) - xp.sum(d_beta)

        def error(found: Unknowns) -> Array:
            """Σ h residual² / 2 is the gap that an inexact step leaves in the quadratic model."""
            dz = wanted - diagonal * found.x - found.residual
            length = h @ dz**2
            allowed = 0.0 if loss.quadratic else _FORCING * length
            if loss.smooth:
                # The objective after the step, in a form that does not cancel.
                beta = xp.take(self.beta, index) + found.x
                reached = lam * (diagonal @ beta**2 + abs(beta @ (z + dz)))
                allowed = allowed + 0.1 * self.limits.tol * xp.minimum(abs(objective), reached)
            return h @ found.residual**2 / (allowed + TINY)

        self.systems.prepare(curved, index, diagonal)
        step, db = self.systems.solve(right, total, error)
        return self.systems.spread(step, d_beta), db
