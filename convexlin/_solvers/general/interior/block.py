"""What the interior point method asks of a term w f(z), whose multipliers are u.

A block keeps slacks, each with a partner on the dual side. On the central path, each such pair has
the product μ. With its slacks eliminated, the block's part of Newton's step is

    du = D (dz + shift)

In a constraint, the weight w is a multiplier and moves too. Then the block also has a *level* τ for
each group, which is f(z) at the end of the path, and by symmetry

    du = D (dz + shift) + g dw,        dτ = gᵀ(dz + shift) - κ dw + level shift
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from convexlin._problem.functions.base import Hessian, Numbers


class Rows(NamedTuple):
    """A term's views of z and u, which the method moves in place, and its part of the `Scales`."""

    z: Numbers
    u: Numbers
    arguments: Numbers
    curvatures: Numbers


class Linearized(NamedTuple):
    """D, the sum of the products, and what the equations that do not hold yet add to the gap."""

    hessian: Hessian
    products: float
    unmet: float


class Block(ABC):
    """A new block sets its multipliers to their start. A step calls its methods in this order."""

    degree: float = 0
    """On the central path, its products add up to this times μ."""
    is_linear: bool = False
    """Its equations are those of a linear program."""

    @abstractmethod
    def linearize(self) -> Linearized: ...

    @abstractmethod
    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        """Write the shift for products of μ, with that share of the last step's second order."""

    @abstractmethod
    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        """Work out the slacks' steps. Returns 1 / the primal and the dual length that reach the
        boundary."""

    @abstractmethod
    def products_after(self, primal: float, dual: float) -> float:
        """Their sum, after a step of these lengths."""

    @abstractmethod
    def move(self, primal: float, dual: float) -> None: ...


class Weighted(Block):
    """A block that can stand in a constraint, which sets ``w``, and ``dw`` before `follow`."""

    w: Numbers
    dw: Numbers | None = None

    @abstractmethod
    def levels(self) -> Numbers:
        """τ."""

    @abstractmethod
    def sensitivities(self) -> tuple[Numbers, Numbers]:
        """g and κ."""

    @abstractmethod
    def level_shifts(self) -> Numbers:
        """Of the last `aim`."""
