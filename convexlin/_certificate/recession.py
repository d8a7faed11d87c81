"""The proof that a loss has no minimizer: a direction of recession.

A loss that never attains its least value falls for ever as a row's score goes to one side sᵢ: that
of its label, or down for a count of 0. Other rows have no such side, and sᵢ = 0. If the scores z of
a direction have sᵢ zᵢ ≥ 0 in every row and > 0 in some, and zᵢ = 0 where sᵢ = 0, then every fit
is improved along it (Albert and Anderson, Biometrika 71, 1984).
"""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, milp

from convexlin._base.arrays.backend import FORMULA_ERROR, Array, indicator, to_host
from convexlin._base.arrays.rows import Block
from convexlin._base.clock import Clock
from convexlin._base.errors import NoMinimizerError
from convexlin._base.messages import ErrorField, Option
from convexlin._certificate.cone import Cone, falling_side, project, projecting_work, signed
from convexlin._problem.spec import Spec

_FEW_COLUMNS = 300  # with more, a dense projection takes seconds, and is tried last
_LONGEST_SEARCH = 30.0  # seconds for a linear program, which Ctrl-C cannot interrupt
_MOST_ENTRIES, _SETUP = 5 * 10**6, 5e-7  # in a linear program, and seconds to set up each
_NOISE = 1e-13  # the share of a direction's largest term below which a term is taken to be absent


def detect_recession(spec: Spec, clock: Clock) -> None:
    """Raise if a direction is found. With a penalty, only the intercept is free to take one."""
    rows, loss = spec.rows, spec.loss
    sides = rows.map(lambda block: falling_side(loss, block.y))
    total, falling = rows.sums(lambda _, side: [side, abs(side)], sides)
    if spec.intercept and abs(total) == rows.n:
        _raise_for_intercept(spec, math.copysign(1.0, total))
    if spec.gram or not (spec.unpenalized and falling):
        return
    wide = rows.d > _FEW_COLUMNS
    if wide or not loss.classifies:  # of few columns, a classifier's first try is all its rows
        _one_sided_columns(spec)
    if wide and rows.is_sparse and rows.local and not spec.polyhedron:
        _linear_program(spec, clock)
    elif math.isfinite(work := projecting_work(spec)) and clock.affords(work):
        _projections(spec)


def _raise_for_intercept(spec: Spec, side: float) -> None:
    message = (
        "Every y is 0, so the loss falls for ever as the intercept does. "
        "Include rows with a positive count."
        if spec.loss.link == "log"
        else "The loss of every row falls for ever as the intercept moves one way. "
        "Include rows with other values of y."
    )
    raise NoMinimizerError(message, direction=np.zeros(spec.rows.d), intercept=side)


def _one_sided_columns(spec: Spec) -> None:
    """The usual cause, found in one pass: a level whose rows all fall to the same side."""
    rows = spec.rows

    def sums(block: Block) -> list[Array]:
        side = falling_side(spec.loss, block.y)
        return [block.X.transposed_times(side), abs(block.X).transposed_times(1 + 0 * side)]

    total, mass = map(to_host, rows.reduce(sums))
    one_sided = (np.abs(total) >= (1 - _NOISE) * mass) & (mass > 0)
    w = one_sided * total / np.where(mass > 0, mass * rows.columns.reach, 1.0)
    if polyhedron := spec.polyhedron:
        free = np.isinf(np.where(w > 0, polyhedron.upper[: rows.d], polyhedron.lower[: rows.d]))
        w = w * (free & ~polyhedron.A.any(axis=0))
    _raise_if_falling(spec, w, 0.0)


def _linear_program(spec: Spec, clock: Clock) -> None:
    """Maximize Σ sᵢ zᵢ with each term between 0 and 1, keeping X sparse."""
    (X, y, _), reach = spec.rows.whole, spec.rows.columns.reach
    if X.entries > _MOST_ENTRIES or clock.seconds_left <= 0 or not clock.has(_SETUP * X.entries):
        return
    side, unit = falling_side(spec.loss, to_host(y)), np.where(reach > 0, reach, np.inf)
    A = sp.hstack([X.data / unit, np.full((len(side), 1), float(spec.intercept))], "csr")
    found = milp(
        -side @ A,
        constraints=LinearConstraint(A, np.minimum(side, 0.0), np.maximum(side, 0.0)),
        bounds=Bounds(-np.inf, np.inf),
        options={"time_limit": min(clock.seconds_left, _LONGEST_SEARCH)},
    )
    if found.x is not None and found.fun < -0.5:
        direction = np.where(np.abs(found.x) > _NOISE * np.abs(found.x).max(), found.x, 0.0)
        _raise_if_falling(spec, direction[:-1] / unit, float(direction[-1] * spec.intercept))


def _projections(spec: Spec) -> None:
    """A minimizer exists exactly if the signed rows cancel with weights that are all positive."""
    rows, cone, xp = spec.rows, Cone(spec), spec.rows.place.xp

    def sums(block: Block) -> list[Array]:
        side = falling_side(spec.loss, block.y)
        return [block.X.transposed_times(side), xp.sum(side)]

    v, s = map(to_host, rows.reduce(sums))
    total = np.append((v - cone.origin * s) / cone.unit, s * spec.intercept)
    if spec.loss.classifies and not spec.polyhedron:
        strict = project(cone, np.eye(1, rows.d + 2, rows.d + 1)[0], affine=True).residual[:-1]
        _try(cone, strict)
    found = project(cone, -total, affine=False)
    direction = found.residual
    if not np.linalg.norm(direction) > 1e-9 * np.linalg.norm(total):
        return
    # Rows that the direction leaves on the boundary must be there to rounding, not nearly.
    length = np.linalg.norm(found.G, axis=1) * np.linalg.norm(direction)
    boundary = found.G[found.G @ direction < 1e-9 * length]
    for _ in range(2):
        direction = direction - np.linalg.lstsq(boundary, boundary @ direction, rcond=1e-13)[0]
    if np.linalg.norm(direction) > 1e-3 * np.linalg.norm(found.residual):
        _try(cone, direction)


def _try(cone: Cone, direction: np.ndarray) -> None:
    if direction.any():
        direction = direction / np.abs(direction).max()
        w, b = cone.classifier(np.where(np.abs(direction) > _NOISE, direction, 0.0))
        rounding = (len(w) + 2) * FORMULA_ERROR * (np.abs(cone.normals) @ np.abs(w))
        if (cone.normals @ w >= -rounding).all():
            _raise_if_falling(cone.spec, w, b)


def _raise_if_falling(spec: Spec, w: np.ndarray, b: float) -> None:
    """The check, for a direction that the side constraints allow."""
    rows = spec.rows
    size, factor = rows.place.put(np.abs(w)), (rows.longest_row + 2) * FORMULA_ERROR

    def counts(block: Block, scores: Array) -> list[Array]:
        # Typical scores are near 1 here, and rounding may excuse only a small part of that.
        margins = signed(spec.loss, block, scores)
        rounding = factor * (abs(block.X).times(size) + abs(b))
        wrong = ~(margins >= -rounding) | (margins < -1e-7)
        return [indicator(wrong), indicator(margins > 100 * rounding + 1e-9)]

    wrong, right = rows.sums(counts, spec.scores(w, b))
    if wrong or not right:
        return
    kind = "completely" if right == rows.n else f"on at least {right:,.0f} of {rows.n:,} rows"
    remedy: Option | str
    if spec.loss.classifies:
        cause, remedy = f"The classes are separated {kind}", Option("C", 1.0)
    else:
        which = "a count of 0" if spec.loss.link == "log" else "a loss that has no least value"
        cause = (
            f"The features single out at least {right:,.0f} of {rows.n:,} rows, all with {which}"
        )
        remedy = "L2(0.5)"
    raise NoMinimizerError(
        f"{cause}: along " + ErrorField("direction") + " the loss of those rows falls for ever and "
        "that of no row rises, so the unpenalized loss has no minimizer. "
        "Add a penalty, for example " + remedy + ".",
        direction=w,
        intercept=b,
    )
