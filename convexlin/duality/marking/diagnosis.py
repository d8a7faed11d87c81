"""Why a refuted dual is wrong, in terms of the true dual. Nothing here decides a verdict.

A diagnosis is some sentences, and the conditions of the true dual that are broken.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import largest_violation
from convexlin._cvxpy.values import dense, set_value
from convexlin.duality.derive.derivation import Page
from convexlin.duality.derive.program import DualProgram
from convexlin.duality.marking.pointwise.matching import Pairing, patterns
from convexlin.duality.marking.pointwise.probing import Mismatch
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.reference import flat
from convexlin.duality.marking.problems.solving import agree, maximum
from convexlin.duality.marking.result import shown

Point = dict[Any, np.ndarray]


def of_values(
    program: DualProgram,
    true: Maximization,
    claim: Maximization,
    point: Point,
    scales: tuple[float, ...],
) -> tuple[list[str], tuple[str, ...]]:
    """Read the claimed ``point`` as multipliers. The true dual must hold its optimum, if any."""
    optimum, unused, partners = true.point(), claim.variables, {}
    for variable in true.variables:
        partner = next((other for other in unused if other.size == variable.size), None)
        if partner is None:
            lines = Page(program, "text").write(program.problem).splitlines()
            return ["Its variables do not have the sizes of the true dual's, which is:", *lines], ()
        partners[variable] = partner
        unused = [other for other in unused if other is not partner]
    if not partners:
        return [], ()

    factors = _factors(program, true, claim, partners, optimum, scales)
    known = factors is not None
    factors = factors or dict.fromkeys(partners, 1.0)
    write = Page(program, "text").write
    names = [
        (claim.write(partners[v]), f"{'' if np.all(k == 1) else 'a multiple of '}{write(v)}")
        for v, k in list(factors.items())[:4]
    ]
    reading = ", ".join(f"{theirs} as {ours}" for theirs, ours in names if theirs != ours)
    lead = f"Reading {reading}, the" if reading else "The"
    sentences: list[str] = []
    broken: dict[str, str] = {}
    if point:
        _assign({v: point[partners[v]].ravel("F") / k for v, k in factors.items()})
        broken = _broken(program, true)
        sentences += [f"{lead} claimed point breaks {why}." for why in broken.values()]
        _assign(point)
        if not known and (values := _unequal_values(program, true, claim)):
            sentences.append(f"{lead} objectives differ at this point: {values}.")
    if optimum and not (known or unused or sentences):
        _assign(optimum | {partners[v]: optimum[v].ravel("F") for v in partners})
        if values := _unequal_values(program, true, claim):
            sentences.append(f"{lead} objectives differ at the true solution: {values}.")
    if optimum and known and not unused:
        _assign({partners[v]: optimum[v].ravel("F") * k for v, k in factors.items()})
        sentences += [
            f"The claimed constraint {claim.write(constraint)} cuts off the true solution."
            for constraint, _ in _violated(claim)
        ]
    return sentences, tuple(broken)


def of_sets(
    program: DualProgram,
    true: Maximization,
    claim: Maximization,
    pairs: list[Pairing],
    mismatch: Mismatch,
) -> tuple[list[str], tuple[str, ...], Point]:
    """Name the constraints that part the two sets at the mismatch, and give the claimed point."""
    ours = cp.hstack([pair.block.expr for pair in pairs])
    theirs = cp.hstack([pair.claimed for pair in pairs])
    if mismatch.claimed_only:
        maximum(-cp.sum_squares(ours - mismatch.multipliers), [])
        paired = set(true.variables) <= set(ours.variables())
        broken = _broken(program, true) if paired else {}
        opening = "The optimal values agree here, but the claimed dual allows this point"
        reasons = [f"{opening}, which breaks {why}." for why in broken.values()]
        reasons = reasons or [f"{opening}, and the true dual does not."]
        return reasons, tuple(broken), mismatch.point
    maximum(-cp.sum_squares(theirs - mismatch.multipliers), [])
    point = {pair.variable: dense(pair.variable.value) for pair in pairs}
    paired = len(point) == len(claim.variables)
    culprits = [claim.write(c) for c, _ in _violated(claim)] if paired else []
    reason = "The optimal values agree here, but the true dual allows this point, and the claimed "
    reason += f"constraint {culprits[0]} does not." if culprits else "dual does not."
    return [reason], (), point


def _unequal_values(program: DualProgram, true: Maximization, claim: Maximization) -> str | None:
    """The two objectives at the current values, in words, unless they agree."""
    ours, theirs = true.value(), claim.value()
    if not math.isfinite(ours) or agree(ours, theirs, 1e-4):
        return None
    sign = 1 if isinstance(program.primal.objective, cp.Minimize) else -1
    ours, theirs = (0.0 if agree(gain, 0) else sign * gain for gain in (ours, theirs))
    formula = Page(program, "text").write(program.problem.objective.expr)
    return (
        f"the claimed one gives {shown(theirs)}, and the true one, {formula}, gives {shown(ours)}"
    )


def _factors(
    program: DualProgram,
    true: Maximization,
    claim: Maximization,
    partners: dict,
    optimum: Point,
    scales: tuple[float, ...],
) -> dict[Any, Any] | None:
    """A customary rescaling under which the two objectives are the same function."""
    if not optimum or not set(claim.gain.variables()) <= set(partners.values()):
        return None
    main = max(partners, key=lambda variable: variable.size)
    numbers = [1.0, 2.0, 0.5, main.size, 1 / main.size, *scales, *(1 / k for k in scales)]
    for pattern in patterns(program.primal, main.size):
        for number in (*numbers, *(-number for number in numbers)):
            factors = dict.fromkeys(partners, number) | {main: number * pattern}
            for shrink in (1.0, 0.6):
                _assign({v: shrink * optimum[v] for v in partners})
                _assign({partners[v]: flat(v).value * k for v, k in factors.items()})
                if not agree(true.value(), claim.value(), 1e-4):
                    break
            else:
                return factors
    return None


def _assign(values: Point) -> None:
    for variable, value in values.items():
        set_value(variable, np.reshape(value, variable.shape, order="F"))


def _violated(side: Maximization) -> Iterator[tuple[Any, float]]:
    size = max((abs(value).max(initial=0) for value in side.point().values()), default=0)
    bounds = [c for variable in side.variables for c in variable.domain]
    for constraint in side.constraints + bounds:
        with np.errstate(all="ignore"):
            excess = largest_violation(constraint)
        if excess > 1e-4 * size + 1e-7:
            yield constraint, excess


def _broken(program: DualProgram, true: Maximization) -> dict[str, str]:
    """The first few conditions of the true dual that the current values break, and why."""
    write, origins = Page(program, "text").write, program.origins()
    found = {}
    for constraint, excess in list(_violated(true))[:4]:
        source = f" (stationarity in {write(origins[constraint])})" if constraint in origins else ""
        found[write(constraint)] = f"{write(constraint)}{source} by {excess:.4g}"
    return found
