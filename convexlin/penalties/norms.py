"""g(w) = l1 |w| + l2 w², and its special cases.

g*(v) = max(0, |v| - l1)² / (4 l2); for l2 = 0 that is the constraint |v| ≤ l1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.arrays.backend import Array, clip, namespace, positive_part
from convexlin._cvxpy.terms import Terms, is_scalar, joined, named, squares_over, weighted_squares
from convexlin.penalties.base import Penalty
from convexlin.penalties.strengths import EqualByValue, by_feature, comparable, shown


@dataclass(frozen=True, eq=False, repr=False)
class Norms(EqualByValue, Penalty):
    """The whole family. ``l1`` and ``l2`` are numbers, or have one entry per coefficient."""

    l1: Any = 0.0
    l2: Any = 0.0

    @cached_property
    def _has(self) -> tuple[bool, bool]:
        return bool(np.any(self.l1)), bool(np.any(self.l2))

    @cached_property
    def _partly_ridged(self) -> bool:
        return self._has[1] and not np.all(self.l2)

    def __add__(self, other: Penalty) -> Penalty:
        both: tuple[Any, Any] = self, other
        if all(is_norms(part) and np.isscalar(part.l1) and np.isscalar(part.l2) for part in both):
            return ElasticNet(sum(part.l1 for part in both), sum(part.l2 for part in both))
        return super().__add__(other)

    def _key(self) -> tuple[Any, Any]:
        return comparable(self.l1), comparable(self.l2)

    @property
    def radius(self) -> Any:
        if self._partly_ridged:
            return np.where(self.l2 > 0, math.inf, self.l1)
        return math.inf if self._has[1] else self.l1

    @property
    def ridge(self) -> Any:
        return self.l2

    @property
    def kink(self) -> Any:
        return self.l1

    @property
    def quadratic(self) -> bool:
        return not self._has[0]

    def value(self, w: Array) -> Array:
        return (self.l1 + self.l2 * abs(w)) * abs(w)

    def conjugate(self, v: Array) -> Array:
        if not self._has[1]:
            return namespace(v).zeros_like(v)
        l2 = np.where(self.l2 > 0, self.l2, math.inf) if self._partly_ridged else self.l2
        return (positive_part(abs(v) - self.l1) / (2 * l2**0.5)) ** 2  # v² could underflow

    def prox(self, w: Array, step: Array | float) -> Array:
        return (w - clip(w, -step * self.l1, step * self.l1)) / (1 + 2 * step * self.l2)

    def smoothed(self, w: Array, v: Array, sigma: Array) -> tuple[Array, Array, Array]:
        wanted = v + sigma * w
        held = clip(wanted, -self.l1, self.l1)
        point = (wanted - held) / (sigma + 2 * self.l2)
        away = 2 * self.l2 * sigma / (sigma + 2 * self.l2)
        curvature = namespace(w).where(abs(wanted) < self.l1, sigma, away)
        return point, held + 2 * self.l2 * point, curvature

    def rescaled(self, unit: Array, factor: float) -> Penalty:
        return Norms(factor * unit * self.l1, factor * unit * unit * self.l2)

    def cvxpy_primal(self, w: Any) -> Terms:
        l1, l2 = self._constants()
        parts = []
        if self._has[0]:
            parts.append(l1 * cp.norm1(w) if is_scalar(l1) else l1 @ cp.abs(w))
        if self._has[1]:
            parts.append(weighted_squares(l2, w))
        return sum(parts[1:], parts[0]) if parts else 0, []

    def cvxpy_dual(self, v: Any) -> Terms:
        if self._partly_ridged:
            l1, sets = self.l1 + 0 * self.l2, map(np.flatnonzero, (self.l2 > 0, self.l2 == 0))
            return joined(Norms(l1[some], self.l2[some]).cvxpy_dual(v[some]) for some in sets)
        l1, l2 = self._constants()
        if self._has[1]:
            excess = cp.pos(cp.abs(v) - l1) if self._has[0] else v
            return squares_over(excess, l2, 4.0), []
        if not self._has[0]:
            return 0, [(v == 0).set_label("stationarity")]
        size = cp.norm_inf(v) if is_scalar(l1) else cp.abs(v)
        return 0, [(size <= l1).set_label("stationarity")]

    def _constants(self) -> tuple[Any, Any]:
        """The standard form's ½ stays a number; other coefficients print as λ."""
        names = ("lambda_1", "lambda_2") if all(self._has) else ("lambda", "lambda")
        standard = np.ndim(self.l2) == 0 and self.l2 == 0.5
        return named(self.l1, names[0]), 0.5 if standard else named(self.l2, names[1])

    def __repr__(self) -> str:
        l1, l2 = shown(self.l1), shown(self.l2)
        return f"ElasticNet(l1={l1}, l2={l2})" if any(self._has) else "None"


class L2(Norms):
    """The penalty ``lam`` ‖w‖². The standard form's ½‖w‖² is ``L2(0.5)``.

    ``lam`` may have a value for each feature, as in `L1`.

    >>> L2(2.0).value(np.array([3.0]))
    array([18.])
    """

    def __init__(self, lam: Any = 1.0, *, default: float | None = None) -> None:
        super().__init__(l2=by_feature(lam, "lam", default))

    @property
    def lam(self) -> Any:
        return self.l2

    def __repr__(self) -> str:
        return f"L2(lam={shown(self.lam)})"


class L1(Norms):
    """The penalty ``lam`` ‖w‖₁, which sets coefficients to exactly zero.

    ``lam`` may have a value for each feature: a list, or by name a dictionary or a Series, with
    ``default`` for the features that it leaves out. Zero leaves a coefficient unpenalized.

    >>> L1(2.0).prox(np.array([1.0, 3.0]), 1.0)
    array([0., 1.])
    >>> L1({"age": 0}, default=2)
    L1(lam={'age': 0.0, others: 2.0})
    """

    def __init__(self, lam: Any = 1.0, *, default: float | None = None) -> None:
        super().__init__(l1=by_feature(lam, "lam", default))

    @property
    def lam(self) -> Any:
        return self.l1

    def __repr__(self) -> str:
        return f"L1(lam={shown(self.lam)})"


class ElasticNet(Norms):
    """The penalty ``l1`` ‖w‖₁ + ``l2`` ‖w‖². Either may have a value for each feature, as in `L1`.

    >>> ElasticNet(1.0, 2.0).value(np.array([-3.0]))
    array([21.])
    """

    def __init__(self, l1: Any = 1.0, l2: Any = 1.0, *, default: float | None = None) -> None:
        super().__init__(by_feature(l1, "l1", default), by_feature(l2, "l2", default))


def is_norms(penalty: Penalty) -> bool:
    """A user's subclass may be another function."""
    return type(penalty) in (Norms, L1, L2, ElasticNet)
