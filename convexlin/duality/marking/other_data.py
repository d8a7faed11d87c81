"""Two fixed problems, tried on other data than they were written with.

Different feasible sets refute nothing. A multiplier that was optimized out leaves a smaller set,
and a constraint that holds at every optimum may be left out. So a difference counts only once there
is data on which it moves the optimal value.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import NotConvexError
from convexlin.duality.marking.data.perturbations import (
    Change,
    arrays_of,
    changes_of,
    entries_in,
    groups_of,
    unchanged,
)
from convexlin.duality.marking.fixed_constraints import as_written
from convexlin.duality.marking.judge import Judge
from convexlin.duality.marking.pointwise.matching import Pairing, variables_of
from convexlin.duality.marking.pointwise.probing import Mismatch
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.reference import Reference
from convexlin.duality.marking.problems.solving import agree, maximum
from convexlin.duality.marking.result import Counterexample

# Changed data is worse scaled than the given data, and a pairing's factor is good to about 1e-5.
_SAME, _APART = 2e-4, 1e-3
# Fewer agreements than this are no evidence.
ENOUGH = 4
_MOST_GROUPS = 4


@dataclass(frozen=True)
class Search:
    """A ``counterexample``, or else what the search for one covered.

    The optima ``reached`` as far as the difference, which is ``harmless`` if all data was changed.
    """

    counterexample: Counterexample | None
    reached: bool = False
    harmless: bool = False


def follows_the_data(judge: Judge) -> int:
    """On how many changes of the primal's largest data both optima move together, or else 0."""
    groups = groups_of(judge.reference.primal)
    largest = (group for group in groups if entries_in(group) == entries_in(groups[0]))
    return next((count for group in largest if (count := _agreements(judge, group))), 0)


def _agreements(judge: Judge, group: list[Any]) -> int:
    if not unchanged(group).found_in([judge.claimed]):
        return 0
    count = 0
    for change in changes_of(group):
        bound = _bound(judge, change)
        value = _optimum(change(judge.claimed)) if math.isfinite(bound) else None
        if value is not None:
            if not agree(value, bound, _SAME):
                return 0
            count += not agree(bound, judge.bound, _APART)
    return count if count >= ENOUGH else 0


def where_it_matters(judge: Judge, pairs: list[Pairing], mismatch: Mismatch) -> Search:
    """Look for data on which the true objective has another optimum over the claimed set.

    The claimed objective was seen to be the true one, and is not used, because what it holds may
    have been computed beforehand, as a kernel matrix is.
    """
    true, claim = judge.reference.true, judge.claim
    exact = cp.hstack([pair.block.expr for pair in pairs])
    paired = variables_of(pairs)
    # What the claim has optimized out keeps its true constraints.
    kept = [c for c in true.constraints if not set(c.variables()) <= paired]
    rules = [*claim.region, *kept, exact == cp.hstack([pair.claimed for pair in pairs])]
    mixed = cp.Problem(cp.Maximize(true.gain), rules)
    here = _optimum(mixed)
    linked = here is not None and agree(here, judge.bound, _SAME)
    # If the claimed numbers may follow the data, a loss must show without them too.
    surely = cp.Problem(mixed.objective, [*as_written(judge, pairs), *true.constraints, rules[-1]])
    doubted = False
    count, furthest = 0, max(abs(pair.block.value).max() for pair in pairs)
    groups = groups_of(judge.reference.primal)[:_MOST_GROUPS]
    movable = [group for group in groups if linked and _can_change(judge, group, pairs)]
    for change in (c for rung in zip(*map(changes_of, movable), strict=True) for c in rung):
        bound = _bound(judge, change)
        witness = _optimum(change(true.problem)) if math.isfinite(bound) else None
        if witness is None or not agree(witness, bound):
            continue
        size, value = abs(exact.value).max(), _optimum(change(mixed))
        if value is None:
            continue
        if agree(value, bound, _APART):
            count, furthest = count + 1, max(furthest, size)
        elif value < bound and not _falls_short(change(surely), bound):
            doubted = True
        elif _is_confirmed(judge, change, mixed, bound):
            sign = judge.reference.sign
            return Search(Counterexample(sign * bound, sign * value, data=change.named))
    reached = not doubted and bool(abs(mismatch.multipliers).max() <= 10 * furthest)
    return Search(None, reached, reached and count >= ENOUGH and movable == groups and not kept)


def _falls_short(problem: Any, bound: float) -> bool:
    value = _optimum(problem)
    return value is not None and value < bound and not agree(value, bound, _APART)


def _is_confirmed(judge: Judge, change: Change, mixed: Any, bound: float) -> bool:
    """Neither a second solver nor the claim as it was written may find the values equal."""
    second = Maximization.of(change(mixed)).optimum(second_opinion=True)
    values = second, _optimum(change(judge.claimed))
    return not any(value is not None and agree(value, bound, _APART) for value in values)


def _can_change(judge: Judge, group: list[Any], pairs: list[Pairing]) -> bool:
    """Whether it is known what the claimed set becomes when these arrays change."""
    reference, region = judge.reference, judge.claim.region
    # A pairing that holds data of its own would not change with it.
    if any(np.ptp(abs(pair.factor)) or pair.shift is not None for pair in pairs):
        return False
    if not unchanged(group).found_in(reference.true.constraints):
        return True
    everything = unchanged(arrays_of([reference.primal]))
    known = all(everything.of_array(leaf.value) is not None for leaf in arrays_of(region))
    return known and bool(unchanged(group).found_in(region))


def _bound(judge: Judge, change: Change) -> float:
    try:
        return Reference(change(judge.reference.primal)).bound
    except NotConvexError:  # as when a Gram matrix was changed entry by entry
        return math.nan


def _optimum(problem: Any) -> float | None:
    side = Maximization.of(problem)
    return maximum(side.gain, side.constraints) if side.convex else None
