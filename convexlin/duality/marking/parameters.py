"""CVXPY parameters that a primal and a claimed dual share, and other values for them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.errors import NotConvexError
from convexlin._cvxpy.nodes import given_name
from convexlin._cvxpy.values import set_value, values_kept
from convexlin.duality.marking.data.cases import NEARBY
from convexlin.duality.marking.data.perturbations import changed
from convexlin.duality.marking.judge import Judge
from convexlin.duality.marking.problems.reference import Reference

# The far scales make bounds such as α ≤ C active and inactive.
_SCALES = (*NEARBY, 0.01, 50.0)


def shared(primal: Any, claimed: Any, *, by_name: bool) -> dict[Any, list[Any]]:
    """For each parameter of the primal, those of the claim that stand for it."""

    def same(ours: Any, theirs: Any) -> bool:
        named = by_name and given_name(ours) and given_name(ours) == given_name(theirs)
        return ours.id == theirs.id or bool(named and np.array_equal(ours.value, theirs.value))

    ours = [p for p in primal.parameters() if not sp.issparse(p.value)]
    return {p: [q for q in claimed.parameters() if same(p, q)] for p in ours}


def other_settings(twins: dict[Any, list[Any]]) -> Iterator[dict[int, np.ndarray]]:
    """Values for the shared parameters, with one of them changed each time."""
    rng = np.random.default_rng(0)
    for scale in _SCALES:
        for ours, theirs in twins.items():
            new = changed(ours.value, scale, rng)
            new = ours.project(-new if ours.is_nonpos() and not np.any(ours.value) else new)
            allowed = all(np.allclose(twin.project(new), new) for twin in theirs)
            if theirs and allowed and not np.array_equal(new, ours.value):
                yield {parameter.id: new for parameter in (ours, *theirs)}


def assign(leaves: list[Any], settings: dict[int, np.ndarray]) -> None:
    """Give the parameters the values that ``settings`` has for them."""
    for leaf in leaves:
        if leaf.id in settings:
            set_value(leaf, settings[leaf.id])


def hide_a_slip(judge: Judge) -> bool:
    """Whether the values part once a parameter at 1, which both have by name, is changed."""
    primal, claimed = judge.reference.primal, judge.claimed
    twins = shared(primal, claimed, by_name=True)
    leaves = [*primal.parameters(), *claimed.parameters()]
    for settings in other_settings({p: twins[p] for p in twins if np.all(p.value == 1)}):
        with values_kept(leaves), suppress(NotConvexError):
            assign(leaves, settings)
            moved = Judge(Reference(primal), claimed)
            if math.isfinite(moved.bound) and moved.by_value().counterexample:
                return True
    return False


def left_out(twins: dict[Any, list[Any]]) -> tuple[list[str], list[str]]:
    """The names of the parameters that the claim lacks, and of those whose value hides a slip."""
    missing = [p for p, theirs in twins.items() if not theirs]
    hiding = [p for p in missing if np.all(p.value == 1) or not np.any(p.value)]
    return [p.name() for p in missing], [p.name() for p in hiding]
