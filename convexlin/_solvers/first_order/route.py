"""The first-order route: which reductions surround the augmented Lagrangian, for which shape."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.backend import Array, indicator, read
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.arrays.sampling import scattered
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.first_order.kernel.admm import KernelAdmm
from convexlin._solvers.first_order.kernel.lagrangian import kernel_newton
from convexlin._solvers.first_order.kernel.systems import in_float32
from convexlin._solvers.first_order.lagrangian import AugmentedLagrangian
from convexlin._solvers.first_order.pdhg import PrimalDualHybridGradient
from convexlin._solvers.first_order.preconditioner import is_constant
from convexlin._solvers.kernel_time import in_time
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import ROUGHEST, good_enough
from convexlin._solvers.reductions.columns import on_useful_columns
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin._solvers.reductions.float32_search import float32_search
from convexlin._solvers.reductions.shift import centred_kernel, without_offsets
from convexlin._solvers.reductions.shrinking import count_active, shrinking
from convexlin._solvers.stationarity import is_sparse_l1
from convexlin.kernels.float32 import Float32Block

_LARGE = 2_000_000  # entries from which passes over X cost more than it does to reduce the problem
_WHOLE_KERNEL = 1500  # up to so many rows, all of K is held and no working set is chosen
_FREE_SHARE = 0.2  # of the support vectors; with fewer off their bounds, Newton beats ADMM
_LEAST_SHARE, _MOST_SHARE, _ROWS_PER_COLUMN = 1 / 16, 1 / 4, 12  # of a sample that gives a start
_FEWEST_OF_A_CLASS = 50  # a sample with fewer rows of one class says too little about the boundary
_FACTORED, _SETTLED = 600, 1e-2
"""Up to so many columns in use, counted at that gap, factorizations beat passes over sparse X."""
_ROW_COST = 30  # the vector operations on a row cost as much as this many of its entries
_SPARE_PER_COLUMN, _SPARE_ROWS = (4, 30), 2000
"""Shrinking keeps rows that may yet reach a kink: about so many, but within that range."""


def first_order(spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> Iterator[PrimalDual]:
    if spec.gram:
        return in_time(_kernel, spec, start, limits)
    if is_sparse_l1(spec) and not spec.loss.smooth and min(spec.rows.n, spec.rows.d) > _FACTORED:
        return _wide(spec, start, limits)
    return on_useful_columns(spec, start, _linear, limits, spec.rows.d)


def _wide(spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> Iterator[PrimalDual]:
    """Passes over the nonzeros tell how many columns are in use. Few go on to Newton steps."""
    shifted, restore = without_offsets(spec)
    method = PrimalDualHybridGradient(shifted, start if shifted is spec else None, limits)
    tried = False
    for point in map(restore, method.points()):
        yield point
        if not tried and point.estimate < _SETTLED and np.count_nonzero(point.w) <= _FACTORED:
            tried = True
            yield from on_useful_columns(spec, point, _linear, limits, spec.rows.d)


def solve_subproblem(
    spec: Spec, start: PrimalDual | None, limits: SolverLimits
) -> PrimalDual | None:
    return good_enough(first_order(spec, start, limits), limits)


def _kernel(spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> Iterator[PrimalDual]:
    assert spec.gram
    n, side, point = spec.rows.n, limits.square(0.5), start
    if spec.piecewise_linear and n > min(_WHOLE_KERNEL, side) and not spec.fixed:
        if (place := spec.rows.place).is_host or place.is_accelerator:
            most = limits.square(0.3) if place.is_host else side
            for point in float32_search(spec, start, _on_working_set, limits, most):
                yield point
                if point.estimate > ROUGHEST and _mostly_at_bounds(spec, point):
                    break
        rounds = Decomposition(spec, point, _on_working_set, limits)
        for point in rounds.points(side, patience=5):
            yield point
        # It stalls if too few rows fit. Steps on all rows are slower, but need no block of K.
    if n <= side and not _one_step_in_float32(spec):
        spec = replace(spec, gram=spec.gram.held())
    centred, restore = centred_kernel(spec) if spec.gram and spec.gram.conditional else (spec, None)
    points = kernel_newton(centred, point, limits)
    yield from map(restore, points) if restore else points


def _on_working_set(
    spec: Spec, start: PrimalDual, limits: SolverLimits, block: Float32Block | None = None
) -> PrimalDual | None:
    """By ADMM if the rows can be factored. What it leaves of a float64 block goes to Newton."""
    found, gram = None, spec.gram
    factorable = gram and not gram.conditional and spec.rows.n <= limits.square(0.15)
    if block or (factorable and not _mostly_at_bounds(spec, start)):
        found = good_enough(KernelAdmm(spec, start, limits, block).points(), limits)
        if block or limits.expired or (found and found.estimate <= limits.tol):
            return found
    near = found and found.estimate < ROUGHEST
    other = solve_subproblem(spec, found if near else start, limits)
    return other if other and not (found and found.estimate < other.estimate) else found


def _mostly_at_bounds(spec: Spec, point: PrimalDual) -> bool:
    """ADMM factors all the rows once. Newton factors the free ones, but some dozens of times."""
    assert point.u
    xp, u = spec.rows.place.xp, spec.rows.join(point.u)
    low, high = spec.loss.domain(spec.rows.whole.y)
    free = (u != 0) & (u > low) & (u < high)
    few, support = read(xp.sum(indicator(free)), xp.sum(indicator(u != 0)))
    return few < _FREE_SHARE * support


def _one_step_in_float32(spec: Spec) -> bool:
    """Least squares then needs K in float64 only once, and holding it would not pay."""
    assert spec.gram
    if not spec.loss.quadratic:
        return False
    rough = in_float32(spec.gram, spec.penalty.ridge / spec.rows.whole.c)
    return rough is not None and rough.narrow


def _linear(spec: Spec, start: PrimalDual | None, limits: SolverLimits) -> Iterator[PrimalDual]:
    rows = spec.rows
    large = rows.entries + _ROW_COST * rows.n > _LARGE
    if large and not (start or is_constant(spec)):
        start = _sampled_start(spec, limits)
    method = AugmentedLagrangian(spec, start, limits)
    may_shrink = large and spec.piecewise_linear and not rows.place.is_accelerator
    fewest, most = (factor * rows.d for factor in _SPARE_PER_COLUMN)
    spare, useful = max(fewest, min(most, _SPARE_ROWS)), rows.n / 3
    if spec.fixed:  # a set within a set starts nearer the answer, and costs less to try
        spare, useful = spare // 4, rows.n / 2
    for point in method.points():
        yield point
        if may_shrink and method.subproblem_solved and point.u:
            size = 2 * count_active(spec, method.loss.z, point.u) + spare
            if size < min(useful, rows.most_selected):
                may_shrink, largest = False, min(rows.n // 2, rows.most_selected)
                yield from shrinking(spec, point, solve_subproblem, size, largest, limits)


def _sampled_start(spec: Spec, limits: SolverLimits) -> PrimalDual | None:
    """A rough solution on a reweighted share of the rows."""
    rows = spec.rows
    most = rows.most_selected / rows.n
    share = max(min(_LEAST_SHARE, most), _ROWS_PER_COLUMN * rows.d / rows.n)
    if share > min(_MOST_SHARE, most) or spec.fixed or spec.loss.hard or spec.unpenalized:
        return None
    phase = float(limits.rng.random())

    def drawn(block: Block) -> Array:  # each block takes its own phase, or all would draw alike
        own = float(rows.place.xp.sum(block.X.take(slice(0, 1)).dense())) * math.sqrt(2)
        return scattered(block.y, phase + own % 1) < share

    sample, _ = rows.select(rows.map(drawn))
    if not 0.5 < sample.y.shape[0] / (share * rows.n) < 2:
        return None
    if spec.loss.classifies:
        rarer = (rows.n * share - abs(float(rows.place.xp.sum(sample.y)))) / 2
        if rarer < _FEWEST_OF_A_CLASS:
            return None
    smaller = replace(spec, rows=Rows(sample._replace(c=sample.c / share)))
    # The sample's own optimum is about d / rows away from the whole's: more accuracy is wasted.
    # A smooth loss gains one more digit for a step or two, and a kinked one for dozens.
    accuracy = (0.1 if spec.loss.smooth else 1.0) * (rows.d + 1) / (share * rows.n)
    rough = solve_subproblem(smaller, None, replace(limits, tol=accuracy, rough=True))
    if rough is None or not rough.estimate < 1:
        return None
    if not spec.piecewise_linear:
        return PrimalDual(rough.w, rough.b, None, rough.mu)

    def undecided(block: Block) -> Array:
        low, high = spec.loss.domain(block.y)
        return (low + high) / 2 + 0 * block.y

    # The smoothing is as wide as the sample's scores are uncertain.
    sigma = float(np.sqrt(share * rows.n / (rows.d + 1))) / (4 * spec.targets.spread)
    return PrimalDual(rough.w, rough.b, rows.map(undecided), rough.mu, sigma=sigma)
