"""The two passes over X that each step makes, with all the outputs at once."""

from __future__ import annotations

import numpy as np

from convexlin._base.arrays import threads
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Numbers
from convexlin._solvers.general.multi_output import loops

_FEWEST_ENTRIES, _SHORTEST_ROW, _MOST_OUTPUTS = 2 * 10**6, 16, 32
"""Outside these, BLAS does as well as the compiled loops."""
_WIDE, _FAR = 16, 30.0
"""For float32: columns for each output, and a column's norm as a multiple of its spread."""
_RUNS = 16
"""Of rows, whatever the number of cores, so that sums are rounded alike."""


def float32_copy(data: Data, outputs: int, memory: float) -> Numbers | None:
    """X in float32, for the early steps. None unless the passes are most of a step, and the
    columns' sizes and offsets leave it some digits."""
    rows = data.rows
    if not _is_thin(data, outputs) or rows.d < _WIDE * outputs or 4 * rows.entries > memory:
        return None
    used = rows.columns.norm > 0
    norms, spreads = rows.columns.norm[used], rows.columns.spread[used]
    if not ((norms > 1e-8) & (norms < np.minimum(_FAR * spreads, 1e8))).all():
        return None
    X, single = data.array, np.empty(data.shape, np.float32)
    threads.each(lambda run: np.copyto(single[run], X[run]), _runs(len(X)))
    return single


def times(data: Data, V: Numbers, single: Numbers | None = None) -> Numbers:
    """V Xᵀ, as a new array in the order of C."""
    if not _is_thin(data, len(V)):
        return np.ascontiguousarray(data.times(V))
    X, (V, unit) = (data.array, (V, 1.0)) if single is None else (single, _rounded(V))
    V, out = np.ascontiguousarray(V), np.empty((len(V), len(X)))
    threads.each(lambda run: loops.times(X[run], V, out[:, run]), _runs(len(X)))
    return out if unit == 1 else np.multiply(out, unit, out=out)


def transposed_times(data: Data, U: Numbers, single: Numbers | None = None) -> Numbers:
    """U X."""
    if not _is_thin(data, len(U)):
        return data.transposed_times(U)
    X, (U, unit) = (data.array, (U, 1.0)) if single is None else (single, _rounded(U))
    sums = threads.each(lambda run: loops.transposed_times(X[run], U[:, run]), _runs(len(X)))
    return unit * np.sum(sums, axis=0, dtype=float)


def _rounded(V: Numbers) -> tuple[Numbers, float]:
    """In float32, and in units that keep its products from being subnormal, which is slow."""
    unit = float(max(V.max(), -V.min())) or 1.0
    return (V / unit + 1e-25).astype(np.float32), unit


def _runs(n: int) -> list[slice]:
    return [slice(n * i // _RUNS, n * (i + 1) // _RUNS) for i in range(_RUNS)]


def _is_thin(data: Data, outputs: int) -> bool:
    rows = data.rows
    if not (rows.local and rows.place.is_host) or rows.is_sparse:
        return False
    suits = rows.entries >= _FEWEST_ENTRIES and rows.d >= _SHORTEST_ROW and outputs <= _MOST_OUTPUTS
    return suits and data.array.flags.c_contiguous
