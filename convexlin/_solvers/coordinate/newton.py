"""A smooth loss with an L1 term on sparse data, by proximal Newton steps that never form XᵀX.

Each step minimizes, over the columns in use and those about to be, and within any bounds,

    aᵀX s + ½ Σ hᵢ (xᵢᵀs)² + l1 ‖w + s‖₁ + l2 ‖w + s‖²

with a and h the rows' weighted slopes and curvatures. The intercept is minimized out, which centres
the columns without filling them in. Coordinate descent finds the signs, as in Yuan, Ho and Lin,
JMLR 13 (2012), 1999-2030, and conjugate gradients speed it up where they hold.

Its working set may be far too large for the Gram matrix that `general.sparsity.newton` needs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import TINY, StallDetector, first_intercept
from convexlin._solvers.coordinate import loops
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic.conjugate_gradients import conjugate_gradients
from convexlin._solvers.stationarity import Stationarity

_PATIENCE = 30  # steps that may fail to narrow the gap or lower the objective
_NEWCOMERS = 4000  # a step takes in as many columns as are in use, and at least so many
_FORCING = 0.1  # a step ends once it has cut the violation of optimality to this share
_SWEEPS, _ROUNDS = 12, 12  # in a round of a step, and the most rounds
_CG_STEPS = 30  # more in each round, since a restart forgets what ill-conditioning needs
_RELAXATION = 1.4  # overshooting each coordinate's minimum saves a third of the sweeps
_LONG = 64  # entries, from which a column is worth a jump in memory
_HALVINGS = 40  # of a step
_FIRST_DAMPING, _LEAST_DAMPING = 1e-2, 1e-10  # the curvature of a flat row, over the mean row's


def proximal_newton(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits
) -> Iterator[PrimalDual]:
    (X, y, c), loss, optimality = spec.rows.whole, spec.loss, Stationarity(spec)
    columns = _Columns(X.data)
    w = np.clip(start.w if start else np.zeros(spec.rows.d), optimality.lower, optimality.upper)
    b = float(start.b) if start else first_intercept(spec)
    z, damping, stall, gained = X.times(w) + b, _FIRST_DAMPING, StallDetector(), False
    unit = spec.rows.columns.deviation(spec.intercept) + TINY

    def expanded(scores: np.ndarray, used: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        values, slopes, curvatures = loss.expansion(scores, y)
        return float(c @ values + spec.penalty.value(used).sum()), c * slopes, c * curvatures

    value, a, h = expanded(z, w)
    while not stall.stalled(_PATIENCE):
        gradient = X.transposed_times(a)
        miss, mu, estimate = optimality.at(w, gradient, a.sum(), value)
        yield PrimalDual(w, b, None, mu, min(estimate, 1.0))
        stall.observe(estimate, gained=gained)

        index = _working_set(w, miss / unit)
        mean_curvature = h.sum() / c.sum() or np.abs(a).sum() / c.sum() / spec.targets.spread
        h = np.maximum(h, damping * (mean_curvature or 1.0) * c)
        model = _Model(spec, columns, index, w[index], gradient[index], a.sum(), h, optimality)
        model.minimize(_FORCING * miss.max(), limits)
        dz, db = model.change()
        for step in 0.5 ** np.arange(_HALVINGS):
            trial = model.w if step == 1 else model.start + step * (model.w - model.start)
            new, a, h = expanded(z + step * dz, trial)
            if new <= value * (1 + FORMULA_ERROR):
                break
        else:
            return
        damping = max(damping / 4, _LEAST_DAMPING) if step == 1 else min(damping * 4 / step, 1.0)
        w, b, z = np.zeros(len(w)), b + step * db, z + step * dz
        w[index], value, gained = trial, new, new < value * (1 - limits.tol)


def _working_set(w: np.ndarray, urgency: np.ndarray) -> np.ndarray:
    """The columns in use, and the most urgent of those that should be."""
    held = w != 0
    wanted = np.flatnonzero((urgency > 0) & ~held)
    if len(wanted) > (most := max(int(np.count_nonzero(held)), _NEWCOMERS)):
        wanted = wanted[np.argpartition(-urgency[wanted], most)[:most]]
    held[wanted] = True
    return np.flatnonzero(held)


class _Columns:
    """X by columns, and the room in which each step keeps its own."""

    def __init__(self, X: Any) -> None:
        columns = X.tocsc()
        self.given = columns.data, columns.indices, columns.indptr
        self.held = tuple(map(np.zeros_like, self.given))


class _Model:
    """The problem of one step, on the columns ``index``, which are held with the factors √h.

    ``gradient`` and ``total`` are Xᵀa and 1ᵀa at ``w``, and ``r`` is the columns' sum by the step.
    """

    def __init__(
        self,
        spec: Spec,
        columns: _Columns,
        index: np.ndarray,
        w: np.ndarray,
        gradient: np.ndarray,
        total: float,
        h: np.ndarray,
        optimality: Stationarity,
    ) -> None:
        self.penalty, self.matrix = spec.penalty, columns.held
        self.start, self.w, self.root, self.r = w, w.copy(), np.sqrt(h), np.zeros(len(h))
        self.lower, self.upper = optimality.lower[index], optimality.upper[index]
        self.moment, squares = loops.weighted_columns(columns.given, index, self.root, self.matrix)
        self.weight = h.sum() if spec.intercept else math.inf
        self.mean, self.shift = self.moment / self.weight, -total / self.weight
        self.gradient = gradient - self.mean * total
        self.diagonal = np.maximum(squares - self.moment * self.mean, EPS * squares) + TINY

    def change(self) -> tuple[np.ndarray, float]:
        """What the step adds to the scores, and to the intercept."""
        db = float(self.shift - self.mean @ (self.w - self.start))
        return self.r / self.root + db, db

    @property
    def _total(self) -> float:
        return float(self.moment @ (self.w - self.start))

    def minimize(self, accuracy: float, limits: SolverLimits) -> None:
        """Long columns are the correlated ones, and are shuffled. The others stream from memory."""
        table = np.column_stack(
            [self.moment, self.mean, self.diagonal, self.gradient, self.lower, self.upper]
        )
        l1, l2 = float(self.penalty.kink), float(self.penalty.ridge)
        is_long = np.diff(self.matrix[2][: len(self.w) + 1]) >= _LONG
        short, order = np.flatnonzero(~is_long), np.argsort(is_long, kind="stable")
        for number in range(1, _ROUNDS + 1):
            for _ in range(_SWEEPS):
                limits.rng.shuffle(order[len(short) :])
                state = self.r, self._total, self.w
                miss = loops.column_sweep(self.matrix, order, table, *state, l1, l2, _RELAXATION)
                if miss <= accuracy or limits.expired:
                    return
            self._descend_on_face(number * _CG_STEPS)

    def _descend_on_face(self, steps: int) -> None:
        """Go towards the minimum with the signs held, stopping each coefficient where it must."""
        free = np.flatnonzero((self.w != 0) & (self.w > self.lower) & (self.w < self.upper))
        w, mean, moment = self.w[free], self.mean[free], self.moment[free]
        ridge = 2 * self.penalty.ridge
        products = partial(loops.products, self.matrix, free)
        combination = partial(loops.combination, self.matrix, free, n=len(self.r))
        gradient = self.gradient[free] + products(self.r) - mean * self._total
        diagonal = self.diagonal[free] + ridge

        def hessian(v: np.ndarray) -> np.ndarray:
            return products(combination(v)) - mean * (moment @ v) + ridge * v

        descent = -gradient - self.penalty.slope(w, 0.0)
        direction, _ = conjugate_gradients(
            hessian, lambda v: v / diagonal, descent, _FORCING, steps
        )
        lower = np.maximum(self.lower[free], np.where(w > 0, 0.0, -np.inf))
        upper = np.minimum(self.upper[free], np.where(w < 0, 0.0, np.inf))
        # Dependent columns give a very long direction, which is good only up to the first stop.
        stops = np.where(direction < 0, lower - w, upper - w) / direction
        first = np.min(stops, where=direction != 0, initial=1.0) * (1 + 4 * EPS)
        lengths = 0.5 ** np.arange(_HALVINGS)
        for length in [*lengths[lengths > first], first]:
            new = np.clip(w + length * direction, lower, upper)
            step = new - w
            dr, middle = combination(step), self.penalty.slope((w + new) / 2, 0.0)
            centred = dr - (mean @ step) * self.root
            if (gradient + middle) @ step + centred @ centred / 2 < 0:
                self.w[free] = new
                self.r += dr
                return
