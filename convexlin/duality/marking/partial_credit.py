"""Partial credit: a claimed objective that is  k·g + c  with k > 0, where g is the true dual's.

On the same feasible set it has the same maximizers. Two points give k and c, and the probes then
compare (claim − c)/k with g.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import islice

from convexlin.duality.marking.judge import Judge
from convexlin.duality.marking.pointwise.comparison import readings
from convexlin.duality.marking.pointwise.matching import Pairing
from convexlin.duality.marking.pointwise.probing import gains_aside, probe
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.solving import agree, maximum

# The factor is read from two differences of values, each good to about 1e-4.
_ACCURACY = 3e-3
_MISFIT, _MOST_READINGS = 0.05, 3


@dataclass(frozen=True)
class Offset:
    """The claimed gain is ``factor`` times the true one plus ``constant``, perhaps ``turned``."""

    factor: float = 1.0
    constant: float = 0.0
    turned: bool = False

    @property
    def kinds(self) -> set[str]:
        found = {"constant": self.constant != 0, "factor": self.factor != 1, "sign": self.turned}
        return {kind for kind, present in found.items() if present}

    def in_words(self, sign: float) -> str | None:
        """None if only the direction is wrong. ``sign`` is −1 for a primal that maximizes."""
        if self.factor == 1 and self.constant == 0:
            return None
        scaled = f"{self.factor:.4g} times " if self.factor != 1 else ""
        shifted = f" plus {sign * self.constant:.4g}" if self.constant != 0 else ""
        turned = " Its direction is also wrong." if self.turned else ""
        return (
            f"It has the right maximizers: its objective is {scaled}the true one{shifted}.{turned}"
        )


def offset_of(judge: Judge) -> Offset | None:
    """None if the claim was not seen to have the true dual's maximizers."""
    for turned in (False, True) if math.isfinite(judge.bound) else ():
        claim = judge.turned if turned else judge.claim
        value = claim.optimum() if claim.convex else None
        if value is None or not math.isfinite(value):
            continue
        for reading in islice(readings(judge.reference, claim), _MOST_READINGS):
            pairs = reading.pairs
            fits = (pair.misfit < _MISFIT and _is_own_scale(judge, claim, pair) for pair in pairs)
            if all(fits) and (line := _line(judge, claim, value, pairs)):
                return Offset(*line, turned)
    return None


def _line(
    judge: Judge, claim: Maximization, value: float, pairs: list[Pairing]
) -> tuple[float, float] | None:
    true, bound = judge.reference.true, judge.bound
    gains = gains_aside(true, claim, pairs, bound)
    if gains is None or not (factor := (value - gains[1]) / (bound - gains[0])) > 0:
        return None
    if agree(factor, 1, _ACCURACY):
        factor, constant = 1.0, 0.0 if agree(value, bound) else value - bound
    elif agree(factor * bound, value, _ACCURACY) and not agree(bound, 0):
        factor, constant = value / bound, 0.0
    else:
        constant = value - factor * bound
    mended = Maximization((claim.gain - constant) / factor, claim.constraints, convex=True)
    found = probe(true, mended, pairs, bound)
    same = found and found.complete and found.confirmed >= 2 and not found.mismatch
    return (factor, constant) if same else None


def _is_own_scale(judge: Judge, claim: Maximization, pair: Pairing) -> bool:
    """Whether the writer chose the variable's scale, as in α/C.

    A forgotten ½ also gives a multiple of the true objective, but at half the maximizer. Only a
    customary number or a constraint that fixes the scale tells the two apart.
    """
    numbers = [n for n in (1.0, pair.variable.size, *judge.numbers) if n not in (2, 0.5)]
    scale = float(abs(pair.factor).max())
    if any(agree(scale, n, _ACCURACY) or agree(scale * n, 1, _ACCURACY) for n in numbers):
        return True
    direction = pair.block.value / (pair.block.value @ pair.block.value + 1e-300)
    reach = maximum(direction @ pair.claimed, claim.region)
    return reach is not None and math.isfinite(reach)
