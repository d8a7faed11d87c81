"""Choosing rows where they are, without sorting them or drawing random numbers on a device."""

from __future__ import annotations

import math

import numpy as np

from convexlin.arrays.backend import Array, clip, indicator, namespace
from convexlin.arrays.rows import Block, Rows, Vector

_GOLDEN = (math.sqrt(5) - 1) / 2


def scattered(like: Array, phase: float = 0.0) -> Array:
    """Numbers spread evenly over [0, 1), in an order that shares no period with any data."""
    xp = namespace(like)
    position = xp.cumulative_sum(xp.ones_like(like)) * _GOLDEN + phase
    return position - xp.floor(position)


def least_rows(rows: Rows, key: Vector, count: int) -> Vector:
    """A mask of about ``count`` rows with the least ``key``; ties are broken evenly."""
    xp = rows.place.xp
    if count >= rows.n:
        return rows.map(lambda block: block.c > 0)
    stride = max(count // 1000, 1)
    wanted = count // stride + 1

    def least(*parts: Array) -> Array:
        values = xp.concat(parts)
        last = min(wanted, values.shape[0]) - 1
        return (np.partition(values, last) if xp is np else xp.sort(values))[: last + 1]

    (sample,) = rows.reduce(lambda _, values: [least(values[::stride])], key, combine=least)
    threshold = float(sample[-1])
    (ties,) = rows.sums(lambda _, values: [indicator(values[::stride] == threshold)], key)
    share = int(xp.count_nonzero(sample == threshold)) / max(ties, 1)
    if share >= 1:
        return rows.map(lambda _, values: values <= threshold, key)
    return rows.map(lambda _, v: (v < threshold) | ((v == threshold) & (scattered(v) < share)), key)


def weighted_sample(
    rows: Rows, weights: Vector, total: float, count: float, rng: np.random.Generator
) -> Block:
    """About ``count`` rows, drawn in proportion to ``weights`` and reweighted to stay unbiased."""
    phase, rate = float(rng.random()), count / total

    def draw(block: Block, h: Array) -> tuple[tuple[()], tuple[Array, Array]]:
        return (), (scattered(h, phase) < rate * h, clip(h, 1 / rate, math.inf))

    mask, new_weights = rows.sweep(draw, weights)[1]
    return rows.select(mask, weights=new_weights)[0]
