"""Two duals compared as functions of the same multipliers, away from their optimum.

Two closed convex sets are equal exactly when every point is equally far from both. So each probe
measures its distance to the two feasible sets, and then compares the two objectives at a point that
the true dual allows. Variables outside the pairing are optimized away.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.values import dense, stored
from convexlin.duality.marking.pointwise.matching import Pairing
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.solving import agree, maximum

# A factor read from two optima is good to about 1e-5, which sets all three.
_DISTANCE, _BOX, _VALUE = 2e-4, 1e-4, 2e-3
# A factor may be off by _VALUE and pass. Sets that differ by not much more prove nothing.
_CLEAR = 5 * _VALUE


@dataclass(frozen=True)
class Mismatch:
    """A point that only one dual allows, in the variables of both.

    It is ``clear`` if no error in the pairing's factors could account for it.
    """

    claimed_only: bool
    multipliers: np.ndarray
    point: dict[Any, np.ndarray]
    clear: bool


@dataclass(frozen=True)
class Findings:
    """``confirmed`` counts the points, other than the optimum, where the objectives are equal."""

    probes: int
    confirmed: int
    complete: bool
    mismatch: Mismatch | None

    @property
    def only_sets_differ(self) -> bool:
        """Whether the objectives are the same and the sets clearly are not."""
        return self.mismatch is not None and self.mismatch.clear and self.confirmed >= 2


def probe(
    true: Maximization, claim: Maximization, pairs: list[Pairing], optimum: float
) -> Findings | None:
    """None if the objectives are not seen to agree under the pairing."""
    exact, claimed, centre, unit = _stacked(pairs)
    probes = confirmed = failed = 0
    mismatch: Mismatch | None = None
    extent = abs(centre).max()
    for direction, level in _directions(len(centre), _largest(true, claim) / unit.min()):
        if mismatch and probes >= 4 and not confirmed:
            return None
        reach = level * unit
        target = centre + reach * direction
        theirs = _distance(claim, claimed, target, reach)
        their_point, their_values = claimed.value, claim.point()
        ours = _distance(true, exact, target, reach)
        if ours is None or theirs is None:
            failed += 1
            continue
        probes, our_point = probes + 1, dense(exact.value)
        extent = max(extent, abs(our_point).max())
        if not (mismatch and mismatch.clear) and abs(ours - theirs) > _DISTANCE:
            inside = theirs < ours
            point = their_point if inside else our_point
            # A solver can stop short of the nearest point, so the other set must exclude this one.
            other = (true, exact) if inside else (claim, claimed)
            if not _near(*other, point, _BOX * (unit + abs(point))):
                clear = _near(*other, point, _BOX * unit + _CLEAR * abs(point)) is False
                mismatch = Mismatch(inside, point, their_values, clear)

        # A claimed set that is too thin, as with = for ≥, holds only points of its own.
        for middle in ((our_point + centre) / 2, (their_point + centre) / 2):
            gains = _gains(true, claim, pairs, middle)
            if gains[0] is None or gains[1] is None or not math.isfinite(gains[0]):
                break
            if gains[1] > -math.inf:
                if abs(gains[0] - gains[1]) > _VALUE * (abs(gains[0]) + abs(optimum)) + 1e-7:
                    return None
                confirmed += bool(np.any(abs(middle - centre) > 1e-2 * unit))
                break
    # Nothing can be told of a set that is smaller than the solver's accuracy.
    return Findings(probes, confirmed, bool(3 * failed <= probes and extent > 1e-4), mismatch)


def gains_aside(
    true: Maximization, claim: Maximization, pairs: list[Pairing], optimum: float
) -> tuple[float, float] | None:
    """The true and the claimed gain at a point that both allow, well below the optimum."""
    exact, _, centre, unit = _stacked(pairs)
    for direction, level in _directions(len(centre), 0.0):
        if _distance(true, exact, centre + level * unit * direction, level * unit) is not None:
            ours, theirs = _gains(true, claim, pairs, (dense(exact.value) + centre) / 2)
            if ours is None or theirs is None or not math.isfinite(ours + theirs):
                return None
            if not agree(ours, optimum, 0.02):
                return ours, theirs
    return None


def _stacked(pairs: list[Pairing]) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """The true multipliers, the claimed ones, their optimal values and their units, as vectors."""
    exact = cp.hstack([pair.block.expr for pair in pairs])
    claimed = cp.hstack([pair.claimed for pair in pairs])
    centre = np.concatenate([pair.block.value for pair in pairs])
    unit = np.concatenate([np.full(p.block.value.size, _unit(p.block.value)) for p in pairs])
    return exact, claimed, centre, unit


def _gains(
    true: Maximization, claim: Maximization, pairs: list[Pairing], point: np.ndarray
) -> list[float | None]:
    exact, claimed, centre, unit = _stacked(pairs)
    width = _BOX * np.maximum(unit, abs(point - centre))
    return [
        maximum(side.gain, [*side.constraints, cp.abs(expr - point) <= width])
        for side, expr in ((true, exact), (claim, claimed))
    ]


def _directions(size: int, farthest: float) -> Iterator[tuple[np.ndarray, float]]:
    """Opposite pairs, so that both bounds of every entry are tried, from near to far."""
    rng = np.random.default_rng(0)
    levels = [1.0, 3.0, 30.0]
    while levels[-1] < 10 * farthest and levels[-1] < 1e12:
        levels.append(30 * levels[-1])
    for level in levels:
        direction = rng.choice([-1, 1], size) * rng.uniform(0.5, 1.5, size)
        yield from ((direction, level), (-direction, level))
    # The sum of the multipliers is the likeliest thing to be bounded, and random signs miss it.
    yield from ((np.ones(size), 10.0), (-np.ones(size), 10.0))


def _distance(side: Maximization, expr: Any, target: np.ndarray, reach: np.ndarray) -> float | None:
    scale = max(reach.min(), 1.0)  # the solver would take tiny coefficients for zero
    found = maximum(-cp.norm((expr - target) / (reach / scale)), side.region)
    return -found / scale if found is not None and math.isfinite(found) else None


def _near(side: Maximization, expr: Any, point: np.ndarray, width: np.ndarray) -> bool | None:
    """Whether the side allows some value within ``width`` of ``point``. None if that is unknown."""
    found = maximum(0, [*side.region, cp.abs(expr - point) <= width])
    return None if found is None else found > -math.inf


def _unit(value: np.ndarray) -> float:
    largest = float(abs(value).max())
    return largest if largest > 1e-6 else 1.0


def _largest(*sides: Maximization) -> float:
    """The largest number in the constraints, beyond which no bound is expected."""
    leaves = [
        leaf
        for side in sides
        for constraint in side.region
        for leaf in (*constraint.constants(), *constraint.parameters())
    ]
    sizes = [float(abs(stored(leaf.value) + 0.0).max(initial=0)) for leaf in leaves if leaf.size]
    return max((size for size in sizes if math.isfinite(size)), default=1.0)
