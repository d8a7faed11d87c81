"""Which constraints of a fixed dual would stay as they are on other data.

A number may have been computed from the data, as in λ = ‖c‖/2, and being round does not tell: that
one is 2.5 for c = (3, 4). Such a constraint can narrow the feasible set and still be right.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.tree import replaced
from convexlin._cvxpy.values import dense, stored
from convexlin.duality.marking.data.perturbations import arrays_of, unchanged
from convexlin.duality.marking.judge import Judge
from convexlin.duality.marking.pointwise.matching import Pairing
from convexlin.duality.marking.pointwise.probing import probe
from convexlin.duality.marking.problems.maximization import Maximization


def as_written(judge: Judge, pairs: list[Pairing]) -> list[Any]:
    """Those with no number but 0 and the primal's arrays, or all if one bound is a usual slip."""
    own = unchanged(arrays_of([judge.reference.primal]))

    def is_known(leaf: Any) -> bool:
        if not np.any(stored(leaf.value)):
            return True
        return leaf.size > 1 and own.of_array(dense(leaf.value)) is not None

    region, true = judge.claim.region, judge.reference.true
    for mended in _with_a_true_bound(judge):
        found = probe(true, mended, pairs, judge.bound)
        if found and found.complete and not found.mismatch:
            return region
    return [rule for rule in region if all(map(is_known, rule.constants()))]


def _with_a_true_bound(judge: Judge) -> Iterator[Maximization]:
    """The claim with the true dual's C in the place of a C/2, C/n, 1/C, C² or √C."""
    claim = judge.claim
    missing = _numbers(judge.reference.true.constraints) - _numbers(claim.constraints) - {0.0}
    for rule in claim.constraints:
        for bound in sorted(missing):
            slips = (bound / 2, bound / rule.size, 1 / bound, bound**2, math.sqrt(bound))
            for leaf in rule.constants():
                if any(math.isclose(_number(leaf), slip) for slip in slips):
                    new = {id(leaf): cp.Constant(np.sign(dense(leaf.value)) * bound)}
                    rules = [replaced(c, new) if c is rule else c for c in claim.constraints]
                    yield Maximization(claim.gain, rules, claim.convex)


def _numbers(rules: list[Any]) -> set[float]:
    return {_number(leaf) for rule in rules for leaf in (*rule.constants(), *rule.parameters())}


def _number(leaf: Any) -> float:
    """The size of a number, or of one that is repeated. It is 0 for any other array."""
    entries = np.unique(dense(leaf.value))
    return abs(float(entries[0])) if len(entries) == 1 else 0.0
