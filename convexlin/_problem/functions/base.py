"""What a function of a general problem must say about itself.

A function f is closed and convex, and takes ``width`` numbers. Its methods take any count of such
groups, laid end to end in one vector. The solvers need `envelope` alone, and nothing in it is
trusted. The referee needs `upper` and `conjugate_upper`, which must never be too small.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR
from convexlin._base.arrays.place import HOST, Place
from convexlin._base.assumptions import Assumption

Numbers: TypeAlias = np.ndarray

_SMALL = 10_000
"""Up to so many entries, a dense matrix is quicker to make than a sparse one."""


@dataclass(frozen=True)
class Hessian:
    """The symmetric matrix  diag(diagonal) + factors diag(signs) factorsᵀ + matrix.

    ``factors`` is sparse unless it is small. Where the matrix is only known by its ``product`` with
    a vector, the diagonal is an estimate of it.
    """

    diagonal: Numbers
    factors: Any = None
    signs: Any = None
    matrix: Any = None
    product: Callable[[Numbers], Numbers] | None = None

    @property
    def is_diagonal(self) -> bool:
        return self.factors is self.matrix is self.product is None

    def times(self, v: Numbers) -> Numbers:
        if self.product:
            return self.product(v)
        result = self.diagonal * v
        if self.factors is not None:
            result += self.factors @ (self.signs * (self.factors.T @ v))
        if self.matrix is not None:
            result += self.matrix @ v
        return result

    def weighted(self, weights: Numbers) -> Hessian:
        """That of the function times ``weights``: one for each entry, and equal within a group."""
        factors, matrix, product = self.factors, self.matrix, self.product
        if isinstance(factors, np.ndarray):
            factors = factors * np.sqrt(weights)[:, None]
        elif factors is not None:
            factors = factors.multiply(np.sqrt(weights)[:, None]).tocsr()
        if matrix is not None and weights[0] != 1:
            matrix = weights[0] * matrix
        scaled = None if product is None else lambda v: weights * product(v)
        return Hessian(weights * self.diagonal, factors, self.signs, matrix, scaled)


def by_group(values: Numbers, owner: Numbers, groups: int) -> Any:
    """A Hessian's factors: a column for each group, with the ``values`` that it owns."""
    if len(values) * groups <= _SMALL:
        return values[:, None] * (owner[:, None] == np.arange(groups))
    matrix = sp.csr_array(
        (values, owner, np.arange(len(values) + 1)), (len(values), groups), copy=True
    )
    matrix.eliminate_zeros()
    return matrix


def side_by_side(left: Any, right: Any) -> Any:
    """Two sets of a Hessian's factors as one, with zeros below the right ones."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        below = np.zeros((len(left) - len(right), right.shape[1]))
        return np.hstack([left, np.vstack([right, below])])
    right = sp.csr_array(right, copy=True)
    right.resize(left.shape[0], right.shape[1])
    return sp.hstack([sp.csr_array(left), right], "csr")


class Envelope(NamedTuple):
    """The proximal point p, and the Moreau envelope's gradient (a slope of f at p) and Hessian."""

    point: Numbers
    slope: Numbers
    hessian: Hessian


class Function(ABC):
    width: int = 1
    smooth: bool = False
    """It is finite and differentiable everywhere, so `envelope` may be given a step of 0."""
    indicator: bool = False
    """It is 0 on its domain."""
    needs_room: bool = False
    """Its optimal slopes leave no room, and it has too many for other terms to make up for that."""
    dense: bool = False
    """Its Hessian is a dense matrix."""
    restricts: Function | None = None
    """The indicator of the closure of its domain, unless it is one itself or finite everywhere."""
    root: float = 1.0
    """From the edge of its domain, it may fall like this root of the distance."""
    assumptions: tuple[Assumption, ...] = ()
    """What its bounds take for granted."""
    place: Place = HOST
    """Where `envelope` does its matrix algebra, if it has any."""

    @abstractmethod
    def value(self, z: Numbers) -> Numbers:
        """f of each group, for z in the domain."""

    @abstractmethod
    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        """Of min over p of f(p) + ‖p - z‖² / (2 step), with a step for each group."""

    @abstractmethod
    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        """At least f of each group, for all points of the domain within ``error`` of z."""

    @abstractmethod
    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        """At least f* of each group, for all slopes within ``radius`` of s. It may be infinite."""

    @abstractmethod
    def admissible(self, s: Numbers) -> Numbers:
        """A slope near s at which `conjugate_upper` is finite."""

    @abstractmethod
    def room(self, s: Numbers) -> Numbers:
        """How far all the entries of a slope can move at once, with f* staying finite."""

    @abstractmethod
    def inner_slope(self, s: Numbers) -> Numbers:
        """A slope of about the size of s that is well inside the domain of f*."""

    @abstractmethod
    def recession(self) -> Function:
        """d ↦ lim f(z + t d) / t, the rate at which f grows along a ray."""

    def to(self, place: Place) -> Function:
        """For a solver on a device. Arguments and results stay on the host."""
        moved = copy.copy(self)
        moved.place = place
        return moved

    def violation(self, z: Numbers, error: Numbers) -> Numbers:
        """How far each entry of a point within ``error`` of z may have to move into the domain."""
        return np.zeros_like(z)

    def understatement(self, z: Numbers, s: Numbers) -> Numbers:
        """For a `root`: by what factor each entry's slope at z is steeper than s, or else 1."""
        return np.ones(len(z))

    def conjugate_about(self, s: Numbers, radius: Numbers, z: Numbers) -> tuple[Numbers, Numbers]:
        """Values and rates with f*(s + δ) - δᵀz ≤ value + ratesᵀ|δ|, for δ within ``radius``."""
        return self.conjugate_upper(s, radius), abs(z)

    def near(self, z: Numbers) -> Function:
        """A function at or below this one whose conjugate can be bounded for the slopes near z."""
        return self

    def slope_error(self, s: Numbers) -> Numbers | float:
        """How far from s the slope may be for which `conjugate_upper` holds."""
        return 0.0

    def typical_curvature(self, size: Numbers) -> Numbers:
        """A slope's size divided by the argument's, for groups whose entries are about ``size``."""
        return 1 / (size * math.sqrt(self.width))

    def typical_value(self, size: Numbers) -> Numbers:
        """How much f varies over such groups."""
        return self.width * self.typical_curvature(size) * size**2

    def steps(self, weights: Numbers, sigma: Numbers) -> Numbers:
        """For `envelope`, from each group's weight and each entry's penalty parameter."""
        return weights / sigma[:: self.width]

    def evened(self, sizes: Numbers) -> Numbers:
        """The root mean square within each group."""
        if self.width == 1:
            return abs(sizes)
        return self.spread(np.sqrt(np.mean(sizes.reshape(-1, self.width) ** 2, axis=1)))

    @property
    def kind(self) -> Any:
        """Terms whose functions are of one kind can be merged."""
        return type(self), self.width

    def spread(self, per_group: Numbers) -> Numbers:
        """A number for each group, as one for each entry."""
        return per_group if self.width == 1 else np.repeat(per_group, self.width)


class Scalar(Function):
    """A function of one number. Being convex, it and its conjugate peak at an interval's ends."""

    domain: tuple[Any, Any] = (-math.inf, math.inf)
    slopes: tuple[Any, Any] = (-math.inf, math.inf)
    """The closure of the domain of f*."""

    @abstractmethod
    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        """f*(s) for s within `slopes`, and the size of the terms that were added up for it."""

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, Numbers | float]:
        """The first two, inside `slopes`. Only the interior point method's functions need them."""
        raise NotImplementedError

    def upper(self, z: Numbers, error: Numbers) -> Numbers:
        error = error + EPS * abs(z) * (error > 0)  # the ends are rounded too
        worst = np.maximum(*(self.value(np.clip(z + e, *self.domain)) for e in (-error, error)))
        return worst + FORMULA_ERROR * abs(worst)

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        low, high = self.slopes
        radius = radius + EPS * abs(s) * (radius > 0)
        ends = [self.conjugate(np.clip(s + r, low, high)) for r in (-radius, radius)]
        worst = np.maximum(*(value + FORMULA_ERROR * size for value, size in ends))
        return np.where(radius <= Scalar.room(self, s), worst, math.inf)

    def admissible(self, s: Numbers) -> Numbers:
        return np.clip(s, *self.slopes)

    def room(self, s: Numbers) -> Numbers:
        return np.minimum(s - self.slopes[0], self.slopes[1] - s) * (1 - 2 * EPS)

    def inner_slope(self, s: Numbers) -> Numbers:
        low, high = (np.broadcast_to(end, s.shape) for end in self.slopes)
        margin = np.minimum((high - low) / 2, np.sqrt(np.mean(s * s)) or 1.0)
        return np.clip(s, low + margin, high - margin)

    def violation(self, z: Numbers, error: Numbers) -> Numbers:
        low, high = self.domain
        return np.maximum(np.maximum(low - z, z - high) + error, 0.0)
