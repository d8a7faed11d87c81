"""A kernel model with kinks, by rounds on a float32 kernel and then iterative refinement."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.rows import Rows
from convexlin._problem.spec import FixedRows, PrimalDual, Spec
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions.decomposition import Decomposition
from convexlin.kernels.float32 import Float32Block, Float32Gram
from convexlin.losses.base import value_and_gap

_CACHE = 0.45  # of the memory; the caller's ``side`` divides the rest
_ROUGH_GAP, NEAR_GAP = 1e-4, 3e-3
"""Float32 usually reaches the first gap. In case it cannot, it gets one round from the second."""


def float32_search(
    spec: Spec,
    start: PrimalDual | None,
    solve: Callable[..., PrimalDual | None],
    limits: SolverLimits,
    side: int,
) -> Iterator[PrimalDual]:
    """Rounds on at most ``side`` rows, if there is such a kernel. ``solve`` is `Decomposition`'s.

    Only the last point claims to be accurate. A device's blocks are in float64, so it leaves that
    point to further rounds.
    """
    assert spec.gram
    if not (rough := Float32Gram.of(spec.gram, _CACHE * limits.memory, side)):
        return
    search, on_host = Decomposition(spec, start, solve, limits, rough), spec.rows.place.is_host
    point, near = None, False
    for point in search.points(side, patience=3):
        yield replace(point, estimate=max(point.estimate, 10 * limits.tol))
        if near or point.estimate <= max(_ROUGH_GAP if on_host else NEAR_GAP, limits.tol):
            break
        near = point.estimate <= NEAR_GAP
    if point and on_host:
        needed = _needed(spec, point, search.z)
        found = 0 < needed.sum() <= side and _refined(spec, rough, needed, point, limits, solve)
        if found:
            yield found


def _needed(spec: Spec, point: PrimalDual, z: np.ndarray) -> np.ndarray:
    """The support vectors, and the rows that may yet become one."""
    assert point.u
    u, y = spec.rows.join(point.u), spec.rows.whole.y
    near = np.asarray(spec.loss.kink_distance(z, y)) < 0.01 * spec.targets.spread
    return (u != 0) | (value_and_gap(spec.loss, z, y, u)[1] > 0) | near


def _refined(
    spec: Spec,
    rough: Float32Gram,
    needed: np.ndarray,
    point: PrimalDual,
    limits: SolverLimits,
    solve: Callable[..., PrimalDual | None],
) -> PrimalDual | None:
    """Iterative refinement: steps on the float32 block, from scores computed in float64.

    With all support vectors in the block, their scores are exact without a pass over K.
    """
    assert spec.gram
    assert point.u
    rows, index, mask = spec.rows, np.flatnonzero(needed), spec.rows.split(needed)
    chosen, (slopes,) = rows.select(mask, point.u)
    exact, block = spec.gram.restricted(index), rough.held(index)
    assert isinstance(block, Float32Block)
    reduced = replace(spec, rows=Rows(chosen, undivided=True), gram=None)
    found: PrimalDual | None = replace(point, u=[slopes])
    accuracy = max(point.estimate, _ROUGH_GAP, limits.tol)
    while found and found.u and accuracy > limits.tol / 2:
        beta = -chosen.c * found.u[0] / (2 * spec.penalty.ridge)
        error = exact.apply(beta[:, None])[:, 0] - block.times(beta)
        corrected = replace(reduced, fixed=FixedRows(0.0, 0.0, offset=error))
        accuracy = max(accuracy / 1000, limits.tol / 2)
        found = solve(corrected, found, replace(limits, tol=accuracy), block)
        if found and found.estimate > accuracy:
            break
    return replace(found, u=rows.scatter(mask, found.u[0], point.u)) if found and found.u else None
