"""The verdict on one pair of problems whose optimal values agree, which alone proves little."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import cvxpy as cp

from convexlin._cvxpy.tree import replaced
from convexlin.duality.marking import diagnosis
from convexlin.duality.marking.judge import Judge, undecided
from convexlin.duality.marking.other_data import follows_the_data, where_it_matters
from convexlin.duality.marking.pointwise.comparison import compared
from convexlin.duality.marking.pointwise.matching import Pairing
from convexlin.duality.marking.pointwise.probing import Mismatch
from convexlin.duality.marking.problems.maximization import Maximization, identical
from convexlin.duality.marking.result import Counterexample, DualCheck, shown

_REMEDY = "Try other data, or pass two functions that build the problems from the data."


def beyond_the_values(judge: Judge, *, on_other_data: bool) -> tuple[DualCheck, bool]:
    """The verdict, and whether the two feasible sets were seen to differ."""
    if not math.isfinite(judge.bound):
        return undecided(
            "The primal has no optimum. The claimed dual agrees, but so would many wrong ones. "
            "Try data on which the primal can be solved."
        ), False
    if identical(judge.reference.true, judge.claim):
        return _consistent("It is the same problem as the derived dual."), False
    reading, findings = compared(judge.reference, judge.claim) or (None, None)
    if findings and not findings.mismatch:
        return _consistent(
            "The optimal values agree, and so do the feasible sets and the objectives at "
            f"{findings.probes} points away from the optimum."
        ), False
    if reading and findings and findings.mismatch:
        unsettled = undecided(
            "The optimal values agree, but the feasible sets differ, and it could not be told "
            f"whether that matters. {_REMEDY}"
        )
        check = _by_difference(judge, reading.pairs, findings.mismatch) if on_other_data else None
        return unsettled if check is None else check, True
    if (stacked := _as_one_vector(judge.claimed)) is not None:
        again = Judge(judge.reference, stacked, judge.numbers)
        return beyond_the_values(again, on_other_data=on_other_data)
    if on_other_data and (count := follows_the_data(judge)):
        return _moves_along(count), False
    return undecided(
        "The optimal values agree, which proves little, and the claimed dual could not be "
        f"compared with the true one point by point. {_REMEDY}"
    ), False


def _as_one_vector(claimed: Any) -> Any:
    """The claim with its scalars, such as u, v and w, as one vector, if it has several."""
    scalars = sorted((v for v in claimed.variables() if not v.shape), key=lambda v: v.id)
    if len(scalars) < 2:
        return None
    vector = cp.Variable(len(scalars))
    new = {id(scalar): vector[k] for k, scalar in enumerate(scalars)}
    side = Maximization.of(claimed)
    rules = [*side.constraints, *(rule for scalar in scalars for rule in scalar.domain)]
    return cp.Problem(cp.Maximize(replaced(side.gain, new)), [replaced(c, new) for c in rules])


def _by_difference(judge: Judge, pairs: list[Pairing], mismatch: Mismatch) -> DualCheck | None:
    search = where_it_matters(judge, pairs, mismatch)
    if search.counterexample:
        return _refuted(judge, pairs, mismatch, search.counterexample)
    if search.harmless:
        return _consistent(
            "The optimal values and the objectives agree. The feasible sets differ, but on no data "
            "that was tried does that move the optimum."
        )
    count = follows_the_data(judge) if search.reached else 0
    return _moves_along(count) if count else None


def _refuted(
    judge: Judge, pairs: list[Pairing], mismatch: Mismatch, elsewhere: Counterexample
) -> DualCheck:
    program, true = judge.reference.program, judge.reference.true
    reasons, broken, point = diagnosis.of_sets(program, true, judge.claim, pairs, mismatch)
    name, new = next(iter((elsewhere.data or {}).items()))
    others = ", and others of its shape too," if len(elsewhere.data or {}) > 1 else ""
    reasons.append(
        f"That matters: with {name} changed to {shown(new)}{others} the primal's optimum is "
        f"{shown(elsewhere.primal_value)}, and the claimed constraints give "
        f"{shown(elsewhere.dual_value)}."
    )
    found = replace(judge.counterexample(judge.bound, point, broken), elsewhere=elsewhere)
    return DualCheck("refuted", tuple(reasons), found)


def _moves_along(count: int) -> DualCheck:
    return _consistent(f"The optimal values agree here, and after {count} changes of the data.")


def _consistent(reason: str) -> DualCheck:
    return DualCheck("consistent", (reason,))
