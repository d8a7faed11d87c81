"""Which of the true dual's multipliers a claimed variable stands for.

A variable may be a multiplier times a number (α/C, −ν) and times a vector of the primal (y ∘ α),
or be shifted by a number or such a vector (C − α, y − u). The two optima suggest the pairing and
its numbers, which prove nothing until they have been probed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.values import dense
from convexlin.duality.marking.problems.maximization import Maximization
from convexlin.duality.marking.problems.reference import Block, flat

_ZERO = 1e-5
_OPTIONS, _MATCHINGS = 3, 9
# A factor and a shift fit any two entries, so only a close fit of more than that suggests them.
_SHIFT_ENTRIES, _SHIFT_MISFIT = 4, 1e-4


@dataclass(frozen=True, eq=False)
class Pairing:
    """variable = factor ∘ block + shift. If both are zero at the optimum, it is ``guessed``."""

    variable: Any
    block: Block
    factor: np.ndarray
    misfit: float
    guessed: bool = False
    shift: np.ndarray | None = None

    @property
    def claimed(self) -> Any:
        """The claimed variable in the units of the block."""
        moved = flat(self.variable) if self.shift is None else flat(self.variable) - self.shift
        return cp.multiply(1 / self.factor, moved)


def variables_of(pairs: list[Pairing]) -> set[Any]:
    """The true dual's variables that the pairs speak of."""
    return {variable for pair in pairs for variable in pair.block.expr.variables()}


def patterns(primal: Any, size: int) -> list[np.ndarray]:
    """Ones, and the primal's vectors by which a multiplier might be scaled."""
    found = {b"": np.ones(size)}
    for leaf in (*primal.constants(), *primal.parameters()):
        if leaf.size == size > 1 and np.ptp(value := dense(leaf.value).ravel("F")) and value.all():
            found |= {vector.tobytes(): vector for vector in (value, 1 / value)}
    return list(found.values())


def options(variable: Any, value: np.ndarray, blocks: list[Block], primal: Any) -> list[Pairing]:
    """What one variable might be, the likeliest first."""
    value, pairs = value.ravel("F"), []
    size, shapes = abs(value).sum(), patterns(primal, variable.size)
    for block in (block for block in blocks if block.value.size == value.size):
        smaller, larger = sorted([size, abs(block.value).sum()])
        if smaller < _ZERO:
            signs = (1, -1) if larger < 100 * _ZERO else ()
            pairs += [Pairing(variable, block, sign * shapes[0], 0.0, True) for sign in signs]
            continue
        for pattern in shapes:
            # Where the optimum is not unique its sum often still is, and otherwise 1 is likeliest.
            image = pattern * block.value
            ratio = size / abs(image).sum()
            for number in [1.0] if abs(ratio - 1) < 1e-4 else [ratio, 1.0]:
                factor = np.copysign(number, value @ image) * pattern
                misfit = abs(value - factor * block.value).sum() / size
                pairs.append(Pairing(variable, block, factor, float(misfit)))
    if all(pair.misfit > 10 * _SHIFT_MISFIT for pair in pairs) and value.size >= _SHIFT_ENTRIES:
        alike = (block for block in blocks if block.value.size == value.size and size > _ZERO)
        pairs += [pair for block in alike for pair in _shifted(variable, value, block, shapes)]

    def rank(pair: Pairing) -> tuple[float, float, bool]:
        stretch = abs(np.log(abs(pair.factor))).max()
        return round(pair.misfit, 2), round(stretch, 3), pair.block.derived

    return sorted((pair for pair in pairs if pair.misfit < 1), key=rank)[:_OPTIONS]


def _shifted(
    variable: Any, value: np.ndarray, block: Block, shapes: list[np.ndarray]
) -> Iterator[Pairing]:
    for pattern in shapes:
        basis = np.column_stack([block.value, pattern])
        (number, amount), _, rank, _ = np.linalg.lstsq(basis, value, rcond=_ZERO)
        misfit = float(abs(basis @ [number, amount] - value).sum() / abs(value).sum())
        if rank == 2 and misfit < _SHIFT_MISFIT and abs(number) > _ZERO:
            yield Pairing(variable, block, number * shapes[0], misfit, shift=amount * pattern)


def matchings(claim: Maximization, choices: dict[Any, list[Pairing]]) -> Iterator[list[Pairing]]:
    """Pairings of the variables in the claimed objective, and then of any others."""
    priced = [choices[v] for v in claim.gain.variables()]
    loose: list[list[Any]] = [[*pairs, None] for pairs in choices.values()]
    seen = set()
    for family in (priced, loose):
        distinct = (
            chosen
            for combination in islice(product(*family), 10_000)
            if (chosen := [pair for pair in combination if pair])
            and len({pair.block for pair in chosen}) == len(chosen)
        )
        for chosen in islice(distinct, _MATCHINGS):
            if frozenset(chosen) not in seen:
                seen.add(frozenset(chosen))
                yield chosen
