"""A kernel model with one kink, by SMO on working sets: searched in float32, finished in float64.

In terms of β = a / (2λ), the dual is: minimize ½ βᵀKβ - yᵀβ within a box, with Σβ fixed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexlin.arrays.rows import Rows
from convexlin.losses.base import value_and_gap
from convexlin.solvers.budget import Budget
from convexlin.solvers.coordinate.rough import RoughGram
from convexlin.solvers.reductions import good_enough
from convexlin.solvers.reductions.working_set import working_set
from convexlin.spec import Point, Spec

_ROUGH_GAP = 3e-3
_PATIENCE = 200
"""Sweeps' worth of steps, without halving the gap, after which SMO is not the right method."""


def kernel_coordinates(spec: Spec, budget: Budget, start: Point | None) -> Iterator[Point]:
    assert spec.gram
    point = start
    if spec.rows.n <= min(2000, budget.square(0.5)):
        yield from _steps(replace(spec, gram=spec.gram.held()), start, budget)
        return
    if rough := RoughGram.of_gram(spec.gram, 0.5 * budget.memory):
        search = replace(spec, gram=rough)
        for point in working_set(search, start, _settle, budget.square(0.6), budget, patience=3):
            yield replace(point, estimate=max(point.estimate, 10 * budget.tol))
            if point.estimate <= _ROUGH_GAP:
                break
        if point and point.u:
            scores = search.scores(
                -spec.rows.whole.c * spec.rows.join(point.u) / (2 * spec.penalty.ridge), point.b
            )
            del search, rough  # the cache makes way for the float64 block
            if finished := _finish(spec, point, scores, budget):
                yield (point := finished)
    yield from working_set(spec, point, _settle, budget.square(0.7), budget, patience=3)


def _finish(spec: Spec, point: Point, scores: list[np.ndarray], budget: Budget) -> Point | None:
    """With all support vectors in one block, their scores are exact without a pass over K."""
    assert spec.gram
    assert point.u
    rows, u = spec.rows, spec.rows.join(point.u)
    z, y = rows.join(scores), rows.whole.y
    needed = (
        (u != 0)
        | (value_and_gap(spec.loss, z, y, u)[1] > 0)
        | (np.abs(z - y) < 0.02 * spec.targets.spread)
    )
    if needed.sum() > budget.square(0.8):
        return None
    mask = rows.split(needed)
    chosen, (slopes,) = rows.select(mask, point.u)
    gram = spec.gram.restricted(np.flatnonzero(needed), hold=True)
    reduced = replace(spec, rows=Rows(chosen, undivided=True), gram=gram)
    found = _settle(reduced, replace(point, u=[slopes]), replace(budget, tol=budget.tol / 2))
    return replace(found, u=rows.scatter(mask, found.u[0], point.u)) if found and found.u else None


def _settle(spec: Spec, start: Point | None, budget: Budget) -> Point | None:
    return good_enough(_steps(spec, start, budget), budget)


def _steps(spec: Spec, start: Point | None, budget: Budget) -> Iterator[Point]:
    from convexlin.solvers.coordinate import loops

    assert spec.gram
    rows, fold, K, lam = spec.rows, spec.fold, spec.gram.X.data, spec.penalty.ridge
    _, y, c = rows.whole
    per_slope = -c / (2 * lam)
    high, low = (per_slope * end for end in spec.loss.domain(y))
    beta = np.clip(per_slope * rows.join(start.u), low, high) if start and start.u else 0 * y
    goal = y - fold.offset if fold else y
    f, diagonal = goal - spec.gram.times(beta), np.diag(K).copy()
    advance = loops.pair_steps if spec.intercept else loops.single_steps
    K, record, waited, moving = np.ascontiguousarray(K), math.inf, 0, True
    while moving and waited < 4 * _PATIENCE:
        moving = advance(K, diagonal, f, beta, low, high, rows.n // 4 + 50)
        b = _intercept(f, beta, low, high) if spec.intercept else 0.0
        u = beta / per_slope
        values, gaps = value_and_gap(spec.loss, y - f + b, y, u)
        value = (
            c @ values + lam * (beta @ (goal - f)) + (fold.value - fold.b_tilt * b if fold else 0)
        )
        estimate = float(c @ gaps) / (abs(value) or 1e-300)
        if spec.loss.hard:
            estimate += 2 * max(float(np.max(y * (f - b))), 0.0)
        yield Point(None, b, rows.split(u), None, estimate)
        record, waited = (estimate, 0) if estimate < record / 2 else (record, waited + 1)


def _intercept(f: np.ndarray, beta: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """f is the b that would put each row on its kink."""
    if (free := (beta > low) & (beta < high)).any():
        return float(f[free].mean())
    ends = [
        pick(f[rows]) for pick, rows in ((np.max, beta < high), (np.min, beta > low)) if rows.any()
    ]
    return float(np.mean(ends))
