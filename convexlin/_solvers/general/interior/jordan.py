"""The algebra of the second-order cone  s₀ ≥ ‖s₁‖,  for many points at once.

The Jordan product is  s ∘ y = (sᵀy, s₀ y₁ + y₀ s₁),  and its unit is (1, 0).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._problem.functions.base import Numbers


class Points(NamedTuple):
    """One for each cone: its first entry, and the others as a column."""

    head: Numbers
    tail: Numbers

    def dot(self, other: Points) -> Numbers:
        return self.head * other.head + dots(self.tail, other.tail)

    def plus(self, factor: Numbers | float, other: Points) -> Points:
        return Points(self.head + factor * other.head, self.tail + factor * other.tail)

    def over(self, divisor: Numbers) -> Points:
        return Points(self.head / divisor, self.tail / divisor)

    def reflected(self) -> Points:
        return Points(self.head, -self.tail)

    def size(self) -> Numbers:
        """The root of the determinant, which is 0 on the cone's boundary."""
        length = np.sqrt(dots(self.tail, self.tail))
        return np.sqrt((self.head - length) * (self.head + length))

    def rotate(self, other: Points) -> Points:
        """By the hyperbolic rotation that takes (1, 0) to this point, whose size is 1."""
        along = dots(self.tail, other.tail)
        tail = other.tail + (other.head + along / (1 + self.head)) * self.tail
        return Points(self.head * other.head + along, tail)

    def times(self, other: Points) -> Points:
        """The Jordan product."""
        return Points(self.dot(other), self.head * other.tail + other.head * self.tail)

    def divide(self, product: Points) -> Points:
        """The x with self ∘ x = product, for a point of size 1."""
        head = self.reflected().dot(product)
        return Points(head, (product.tail - head * self.tail) / self.head)

    def loss(self, step: Points) -> float:
        """1 / the length of the step that takes a point of size 1 to the boundary."""
        head, tail = self.reflected().rotate(step)
        return float(np.max(np.sqrt(dots(tail, tail)) - head, initial=0.0))


def dots(a: Numbers, b: Numbers) -> Numbers:
    """Of each column."""
    return np.einsum("ij,ij->j", a, b)
