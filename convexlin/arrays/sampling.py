"""Choosing rows where they are, without sorting them or drawing random numbers on a device."""

from __future__ import annotations

import math

import numpy as np

from convexlin.arrays.backend import Array, clip, namespace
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
    (parts,) = rows.reduce(lambda _, values: [[values[::stride]]], key)
    sample = xp.concat(parts)
    position = min(count // stride, sample.shape[0] - 1)
    ordered = np.partition(sample, position) if xp is np else xp.sort(sample)
    threshold = float(ordered[position])
    below, ties = (int(xp.count_nonzero(m)) for m in (sample < threshold, sample == threshold))
    share = (position + 1 - below) / max(ties, 1)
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
