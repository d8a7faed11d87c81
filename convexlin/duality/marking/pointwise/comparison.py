"""Equal optimal values: whether the two duals are also the same function on the same set."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from convexlin.duality.marking.pointwise.matching import Pairing, matchings, options, variables_of
from convexlin.duality.marking.pointwise.probing import Findings, probe
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.reference import Reference


@dataclass(frozen=True)
class Reading:
    """Claimed variables read as multipliers. It is ``firm`` if none was guessed or left unknown."""

    pairs: list[Pairing]
    firm: bool


def readings(reference: Reference, claim: Maximization) -> Iterator[Reading]:
    """The ways to read the claim that the two optima suggest, the likeliest first."""
    if not reference.blocks or claim.optimum() is None:
        return
    true, seen = reference.true, set()
    choices = {
        variable: options(variable, value, reference.blocks, reference.primal)
        for variable, value in claim.point().items()
    }
    for pairs in matchings(claim, choices) if choices else ():
        free = [pair for pair in pairs if not pair.block.derived]
        paired, used = {pair.variable for pair in pairs}, {pair.block for pair in pairs}
        # One of the two objectives must depend on the paired variables alone.
        needed = set(true.gain.variables())
        if not (set(claim.gain.variables()) <= paired or (needed and needed <= variables_of(free))):
            continue
        firm = not any(pair.guessed for pair in pairs) and all(
            any(pair.misfit < 0.01 and pair.block not in used for pair in candidates)
            for variable, candidates in choices.items()
            if variable not in paired
        )
        # A variable that the others determine, such as w, would only add its factor's error.
        probed = free if free and set(true.variables) <= variables_of(free) else pairs
        if (key := (frozenset(probed), firm)) not in seen:
            seen.add(key)
            yield Reading(probed, firm)


def compared(reference: Reference, claim: Maximization) -> tuple[Reading, Findings] | None:
    """A reading under which the duals are the same, or else one where only their sets differ."""
    differing = None
    for reading in readings(reference, claim):
        found = probe(reference.true, claim, reading.pairs, reference.bound)
        if found and not found.mismatch:
            return (reading, found) if found.complete else None
        if found and found.only_sets_differ and reading.firm:
            differing = differing or (reading, found)
    return differing
