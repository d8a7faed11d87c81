"""Proximal Newton steps for a smooth loss, with one Hessian shared along a path.

Each step makes one pass over the data for the gradient g, and then minimizes exactly

    gᵀs + ½ sᵀH s + l1 ‖w + s‖₁ + l2 ‖w + s‖²

over the columns in use and those about to be. H is computed again only when the steps shrink
slowly or other columns are needed. For the squared loss it is exact, and so is one step.
See Lee, Sun and Saunders, SIAM Journal on Optimization 24 (2014), 1420-1443.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.rows import Block
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.convergence import TINY
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.quadratic import feature_sign
from convexlin._solvers.stationarity import is_sparse_l1
from convexlin.penalties.norms import Norms

_FEW_COLUMNS = 200  # up to so many, a Hessian costs about as much as a few gradients
_CHEAP_HESSIAN = 1e9  # multiplications, up to which a wider one is still computed
_COSTLY_PASS = 10**6  # with fewer entries, one step too many costs less than one verdict too early
_STEPS = 10  # a start that needs more is better left to the other routes
_SLOW_RATE = 1e-2  # a step that gains more than this share of the one before calls for a new H
_MOST_COLUMNS = 2000  # beyond them, the factorizations of one step cost more than a whole solve
_SPARE_COLUMNS = 50  # H takes in so many more than it needs, so that it serves several points
_GATHERED = 30  # gathering a column of a dense X costs as much as multiplying by so many
_NO_GAIN = 1e-26  # of the objective: the square of a step at the rounding level of w
_SIGN_CHANGES = 200  # rounds of the active-set method, which only cycling would exceed


class Newton:
    """``H`` is the Hessian on ``columns`` per unit of C, about the rows' weighted ``mean``."""

    def __init__(self, limits: SolverLimits) -> None:
        self.limits = limits
        self.stale, self.rate = True, 1.0
        """``rate`` is the ratio of the last two steps' gains."""
        self.columns = np.zeros(0, dtype=int)
        self.H, self.mean, self.weight = np.zeros((0, 0)), np.zeros(0), 0.0

    @staticmethod
    def applies(spec: Spec) -> bool:
        plain = not (spec.gram or spec.polyhedron or spec.unpenalized)
        return plain and spec.loss.smooth and isinstance(spec.penalty, Norms)

    def points(self, spec: Spec, C: float, start: PrimalDual) -> Iterator[PrimalDual]:
        """Steps from a nearby ``start``. They end as soon as they stop paying."""
        w, b, l1, l2 = start.w, float(start.b), spec.penalty.kink, spec.penalty.ridge
        if not self._affordable(spec, int(np.count_nonzero(w)) if l1 else len(w)):
            return
        last, self.rate = math.inf, max(self.rate, _SLOW_RATE**2)
        for _ in range(_STEPS):
            gradient, total, value = _slopes(spec, w, b)
            centred = gradient - total * spec.origin
            needed = (w != 0) | (np.abs(centred) >= l1)
            missing = np.count_nonzero(needed) > np.count_nonzero(needed[self.columns])
            if (missing or self.stale) and not self._measure(spec, C, w, b, centred):
                return
            index, total = self.columns, total if spec.intercept else 0.0
            g = gradient[index] - total * self.mean
            new = np.zeros(len(w))
            new[index] = _minimize(C * self.H, g, w[index], l1, l2)
            step = (new - w)[index]
            shift = -total / (C * self.weight)
            gain = C * (step @ self.H @ step) + 2 * l2 * (step @ step) - total * shift
            if not (math.isfinite(gain) and (missing or gain < last)):
                self.stale = True
                return
            w, b = new, b + shift - self.mean @ step
            # What the gradient cost the bound before the step.
            miss = np.abs(C * self.H @ step + 2 * l2 * step)
            lost = miss @ miss / (4 * l2) if l2 else miss.max(initial=0.0) * np.abs(w).sum()
            if math.isfinite(last) and not missing:
                self.rate = gain / last
                self.stale = self.rate > _SLOW_RATE and not spec.loss.quadratic
            left = self._share_left(spec) * max(lost, gain) / value
            if left <= self.limits.tol or self.limits.expired:
                yield PrimalDual(w, b, estimate=left)
            if gain <= _NO_GAIN * value:
                return
            last = gain

    def _share_left(self, spec: Spec) -> float:
        """Of what the gradient cost the bound, the share that is expected after a step.

        An L1 term's bound loses in proportion to the gradient, which any column outside H may
        raise. Only the next pass can tell, and that costs far less than a verdict too early.
        """
        if spec.loss.quadratic and len(self.columns) == spec.rows.d:
            return 0.0
        if spec.penalty.kink or spec.rows.entries <= _COSTLY_PASS:
            return 1.0
        return min(10 * self.rate, 1.0)

    def _affordable(self, spec: Spec, size: int) -> bool:
        most = (
            _FEW_COLUMNS
            if is_sparse_l1(spec) and spec.rows.d > _MOST_COLUMNS / 2
            else _MOST_COLUMNS
        )
        if size > min(self.limits.square(0.2), most):
            return False
        return (
            spec.loss.quadratic or size <= _FEW_COLUMNS or spec.rows.n * size**2 <= _CHEAP_HESSIAN
        )

    def _measure(self, spec: Spec, C: float, w: np.ndarray, b: float, slope: np.ndarray) -> bool:
        """Compute H on the columns in use and the steepest others, if that is affordable."""
        rows, l1, used = spec.rows, spec.penalty.kink, np.count_nonzero(w)
        wanted = np.count_nonzero((w != 0) | (np.abs(slope) >= l1))
        size = rows.d
        if l1 and rows.d > _FEW_COLUMNS:
            size = min(int(1.5 * min(wanted, 2 * used + _SPARE_COLUMNS)) + _SPARE_COLUMNS, rows.d)
        if not self._affordable(spec, size):
            return False
        index = np.sort(np.argpartition(np.where(w == 0, -np.abs(slope), -np.inf), size - 1)[:size])
        origin = np.zeros(size) if rows.is_sparse else spec.origin[index]

        def moments(block: Block) -> list[Array]:
            X = block.X if size == rows.d else block.X.take(index, axis=1)
            h = block.c / C * spec.loss.curvature(X.times(w[index]) + b, block.y)
            X = X if rows.is_sparse else Dense(X.data - origin)
            return [X.gram(h), X.transposed_times(h), h.sum()]

        H, first, weight = rows.reduce(moments)
        if not weight > 0:
            return False
        offset = first / weight if spec.intercept else np.zeros(size)
        self.columns, self.mean, self.weight = index, origin + offset, float(weight)
        self.H, self.stale = H - weight * np.outer(offset, offset), False
        return True


def _slopes(spec: Spec, w: np.ndarray, b: float) -> tuple[np.ndarray, float, float]:
    """The loss's gradient in w and in b, and the objective."""
    used = np.flatnonzero(w)
    sparse = _GATHERED * len(used) < len(w) and not spec.rows.is_sparse

    def sums(block: Block) -> list[Array]:
        z = (block.X.take(used, axis=1).times(w[used]) if sparse else block.X.times(w)) + b
        a = block.c * spec.loss.derivative(z, block.y)
        return [block.X.transposed_times(a), a.sum(), block.c @ spec.loss.value(z, block.y)]

    gradient, total, value = spec.rows.reduce(sums)
    return gradient, float(total), float(value + spec.penalty.value(w).sum()) or TINY


def _minimize(H: np.ndarray, g: np.ndarray, start: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """The step's end. H is overwritten."""
    if not l1:
        return start - positive_solver(add_diagonal(H, 2 * l2))(g + 2 * l2 * start)
    q, kinks = H @ start - g, np.full(len(g), l1)
    return feature_sign.minimize(H, q, kinks, 2 * l2, start, False, _SIGN_CHANGES)[0]
