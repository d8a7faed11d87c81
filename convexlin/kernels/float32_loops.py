"""The float32 kernel's compiled loops."""

import math

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled

_EXP_SERIES = tuple(np.float32(1 / math.factorial(k)) for k in range(7, -1, -1))


@compiled
def exponentiate(values: Array) -> None:
    """exp of a float32 vector, in place. Without AVX-512, NumPy's takes five times as long.

    Exponents stop at -60, since subnormal results would slow down every later product.
    """
    for k in range(len(values)):
        x = min(max(values[k], np.float32(-60)), np.float32(1))
        twos = np.rint(x * np.float32(1 / math.log(2)))
        rest, series = x - twos * np.float32(math.log(2)), np.float32(0)
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        bits = np.float32(series).view(np.int32) + (np.int32(twos) << 23)
        values[k] = np.int32(bits).view(np.float32)


@compiled
def gather(source: Array, slots: Array, rows: Array, out: Array) -> None:
    """out[rows] = source[slots[rows]][:, slots], without the copies in between."""
    for i in rows:
        row, target = source[slots[i]], out[i]
        for j in range(len(slots)):
            target[j] = row[np.uint64(slots[j])]


@compiled
def scatter(values: Array, rows: Array, columns: Array, K: Array) -> None:
    """Put ``values`` in these rows and the first of these columns of K, and in their mirror."""
    width = values.shape[1]
    for start in range(0, width, 16):  # so few rows stay in cache while they are written across
        for i in range(len(rows)):
            row = np.uint64(rows[i])
            for j in range(start, min(start + 16, width)):
                column = np.uint64(columns[j])
                K[row, column] = K[column, row] = values[i, j]
