"""One primal with its cases, against which any number of claimed duals are marked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from convexlin._base.errors import InputError, NotConvexError
from convexlin._cvxpy.values import solutions_kept, values_kept
from convexlin.duality.marking import parameters
from convexlin.duality.marking.data.cases import (
    Case,
    constant_for,
    with_other_arrays,
    with_other_defaults,
    with_other_numbers,
    without_coincidences,
)
from convexlin.duality.marking.equal_values import beyond_the_values
from convexlin.duality.marking.judge import Judge, undecided
from convexlin.duality.marking.other_data import ENOUGH
from convexlin.duality.marking.partial_credit import offset_of
from convexlin.duality.marking.problems.building import built, is_builder, problem_of
from convexlin.duality.marking.problems.reference import Reference
from convexlin.duality.marking.problems.solving import agree
from convexlin.duality.marking.result import DualCheck

# Beside the refuting case: enough that a second slip, hidden there by C = 1, shows.
_CREDIT_CASES = 2
# A right dual may fail on some data, as one that inverts XᵀX does where X is wide.
_MOST_SKIPPED = 1 / 3


class Exam:
    """A fixed problem is a builder without arguments. Each case's primal is solved once."""

    def __init__(self, primal: Any, cases: list[Case]) -> None:
        self.is_fixed, self.cases = not is_builder(primal), cases
        self.primal = problem_of(primal, "primal") if self.is_fixed else primal
        self._references: dict[Case, Reference] = {}

    def require_solvable(self) -> None:
        """Raise the primal's own faults, so that they are not laid to every submission."""
        errors = []
        for case in self.cases:
            try:
                primal = self._built(self.primal, "primal", case)
            except InputError as error:
                errors.append(error)
                continue
            with solutions_kept(primal):
                Reference(primal)
        if len(errors) > _MOST_SKIPPED * len(self.cases):
            raise errors[0]

    def mark(self, dual: Any) -> DualCheck:
        """The verdict on one claimed dual. `InputError` if it cannot be built on any case."""
        if is_builder(dual) == self.is_fixed:
            raise InputError(
                "One of primal and dual is a function and the other is not. Pass two functions "
                "with the same arguments, or two problems.",
                argument="dual" if self.is_fixed else "primal",
            )
        dual = problem_of(dual, "dual") if self.is_fixed else dual
        agreed: dict[Case, float] = {}
        skipped: list[str] = []
        errors: list[InputError] = []
        for case in self.cases:
            try:
                check, bound = self._by_value(case, dual)
            except InputError as error:
                errors.append(error)
                skipped.append(str(error))
                continue
            if check.counterexample:
                return replace(self._with_credit(check, case, dual), trials=len(agreed) + 1)
            if check.ok:
                agreed[case] = bound
            else:
                skipped += check.reasons
        if len(errors) == len(self.cases):
            raise errors[0]
        share = (
            "" if self.is_fixed else f"{len(skipped)} of {len(self.cases)} cases were left out. "
        )
        notes = [share + reason for reason in skipped[:1]]
        if len(skipped) > _MOST_SKIPPED * len(self.cases):
            return replace(undecided(notes[0]), trials=len(agreed))
        check = self._beyond_the_cases(agreed, dual)
        reasons = (*check.reasons, *notes) if check.ok else check.reasons
        return replace(check, reasons=reasons, trials=len(agreed))

    def _beyond_the_cases(self, agreed: dict[Case, float], dual: Any) -> DualCheck:
        """The values agree in every case. Look for what those cases may have hidden."""
        first = next((case for case in agreed if math.isfinite(agreed[case])), next(iter(agreed)))
        refutation, bounds = self._tried(self._neighbours(first, dual), dual)
        if refutation is not None:
            return refutation
        # Cases that made no difference are worth no more than one.
        moved = [c for c, b in agreed.items() if math.isfinite(b) and not agree(b, agreed[first])]
        if not self.is_fixed and (doubt := self._doubt([first, *moved], dual)):
            return undecided(doubt)
        reason = f"The optimal values agree in all {len(agreed)} cases that were compared."
        with self._judge(first, dual) as judge:
            twins = parameters.shared(judge.reference.primal, judge.claimed, by_name=self.is_fixed)
            check, sets_differ = beyond_the_values(judge, on_other_data=not moved)
        if sets_differ:
            refutation, rebuilt = self._tried(with_other_arrays(first), dual)
            if refutation is not None:
                return refutation
            # Builders know what their constants are made of, which a fixed problem does not tell.
            if sum(not agree(b, agreed[first]) for b in rebuilt) >= ENOUGH:
                return DualCheck("consistent", (reason,))
        if check.counterexample:
            return self._located(check, first)
        if moved:
            return DualCheck("consistent", (reason,))
        if not check.ok and not sets_differ and any(not agree(b, agreed[first]) for b in bounds):
            reason = f"The optimal values agree here and at {len(bounds)} other parameter values."
            check = DualCheck("consistent", (reason,))
        return _with_left_out(check, twins) if check.ok and self.is_fixed else check

    def _neighbours(self, case: Case, dual: Any) -> Iterator[Case]:
        """The case with other values of its parameters, and of numbers that no case varies."""
        with self._judge(case, dual) as judge:
            twins = parameters.shared(judge.reference.primal, judge.claimed, by_name=self.is_fixed)
        settings = (replace(case, settings=new) for new in parameters.other_settings(twins))
        others = with_other_numbers(case, self.cases)
        # A C that only one builder takes stands for a number that the other one has written out.
        free = case.C is None or all(any(constant_for(f, 1.0)) for f in (self.primal, dual))
        defaults = () if self.is_fixed else with_other_defaults(case, self.primal, dual)
        return chain(settings, (other for other in others if free or other.C == case.C), defaults)

    def _doubt(self, cases: list[Case], dual: Any) -> str | None:
        """Why the agreement in ``cases``, whose optima differ, may not be due to a right dual."""
        for what, case in without_coincidences(cases[0], self.cases):
            if self._tried([case], dual)[0] is not None:
                return (
                    f"The values agree, but every case has {what} among its arguments, and "
                    "without that they differ. Unless the exercise assumes it, give other data."
                )
        with self._judge(cases[-1], dual) as judge:
            if parameters.hide_a_slip(judge):
                return (
                    "The values agree, but each builder sets a parameter of the same name to 1, "
                    "and at another value they differ. Make it an argument of both."
                )
        for case in cases:
            with self._judge(case, dual) as judge:
                if len(cases) == 1 or not judge.holds_the_optimum():
                    return None
        return "The claimed dual holds the primal's optimum as a number, as if it had solved that."

    def _tried(self, cases: Iterable[Case], dual: Any) -> tuple[DualCheck | None, list[float]]:
        """A refutation on cases of our own making, or the optima that agreed.

        Such a case counts only if the primal accepts it and has an optimum there.
        """
        bounds = []
        for case in cases:
            try:
                check, bound = self._by_value(case, dual)
            except (InputError, NotConvexError):
                continue
            if math.isfinite(bound) and check.counterexample:
                return self._with_credit(check, case, dual), []
            if math.isfinite(bound) and check.ok:
                bounds.append(bound)
        return None, bounds

    def _by_value(self, case: Case, dual: Any) -> tuple[DualCheck, float]:
        with self._judge(case, dual) as judge:
            check = judge.by_value()
            return self._located(check, case, judge), judge.bound

    def _with_credit(self, check: DualCheck, case: Case, dual: Any) -> DualCheck:
        """Say what the refuted claim is off by, if its maximizers are right in several cases."""
        with self._judge(case, dual) as judge:
            offset, sign = offset_of(judge), judge.reference.sign
        if offset is None:
            return check
        kinds, count = offset.kinds, 0
        # Strides that share no factor with the number of values of C vary both the data and C.
        others = self.cases[::-1][1::5] or self.cases
        for other in chain(self._neighbours(case, dual), others):
            try:
                with self._judge(other, dual) as judge:
                    if other is case or not judge.reference.blocks:
                        continue
                    again = offset_of(judge)
            except (InputError, NotConvexError):
                continue
            if again is None:
                return check
            kinds, count = kinds | again.kinds, count + 1
            if count >= _CREDIT_CASES and other in others:
                break
        reasons = check.reasons
        if reason := offset.in_words(sign):
            reasons = (reasons[0], reason)
        return replace(check, reasons=reasons, off_by=tuple(sorted(kinds)))

    def _located(self, check: DualCheck, case: Case, judge: Judge | None = None) -> DualCheck:
        if check.counterexample is None:
            return check
        data = {} if self.is_fixed else case.named(self.primal)
        if judge:
            data |= {p.name(): p.value for p in judge.reference.primal.parameters()}
        X, y, C = (data.get(name) for name in ("X", "y", "C"))
        if case.C is not None:
            (X, y), C = case.args, case.C
        found = replace(check.counterexample, X=X, y=y, C=C, data=data)
        return replace(check, counterexample=found)

    @contextmanager
    def _judge(self, case: Case, dual: Any) -> Iterator[Judge]:
        """The two problems of a case. Their parameters and variables are restored afterwards."""
        reference = self._references.get(case)
        primal = reference.primal if reference else self._built(self.primal, "primal", case)
        claimed = self._built(dual, "dual", case)
        leaves = [*primal.parameters(), *claimed.parameters()]
        with solutions_kept(primal, claimed), values_kept(leaves):
            parameters.assign(leaves, case.settings)
            reference = reference or Reference(primal)
            if case in self.cases:
                self._references[case] = reference
            entries = [*case.entries, *(leaf.value for leaf in primal.parameters())]
            scalars = (e for e in entries if isinstance(e, float | np.ndarray) and np.ndim(e) == 0)
            yield Judge(reference, claimed, tuple(float(e) for e in scalars if e))

    def _built(self, given: Any, role: str, case: Case) -> Any:
        return given if self.is_fixed else built(given, role, case)


def _with_left_out(check: DualCheck, twins: dict[Any, list[Any]]) -> DualCheck:
    missing, hiding = parameters.left_out(twins)
    if hiding:
        return undecided(
            f"The values agree, but the claimed dual does not hold the parameter {hiding[0]}, "
            "whose value of 0 or 1 would hide a slip. Use the primal's parameter in the dual, or "
            "give it another value."
        )
    notes = [f"It does not hold {name}, so it was checked at one value of it." for name in missing]
    return replace(check, reasons=(*check.reasons, *notes))
