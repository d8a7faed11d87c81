"""A model's constraints as one polyhedron, with the way back to name a price or a conflict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from convexlin._base.arrays.backend import EPS
from convexlin._base.errors import InfeasibleError, InputError
from convexlin._problem.polyhedron import Polyhedron
from convexlin.constraints.base import Constraint, Features, Limits

_MOST_ENTRIES = 10**8
"""Of the dense rows among which a conflict is sought."""


@dataclass(frozen=True, eq=False)
class System:
    """``rows[k]`` are the polyhedron's rows that ``constraints[k]`` limits, by ``limits[k]``."""

    constraints: tuple[Constraint, ...]
    limits: tuple[Limits, ...]
    rows: tuple[np.ndarray, ...]
    polyhedron: Polyhedron

    @staticmethod
    def of(constraints: Sequence[Constraint], features: Features) -> System:
        d = features.count
        limits = tuple(constraint.limits(features) for constraint in constraints)
        A = np.vstack([np.zeros((0, d)), *(each.A for each in limits if each.A.ndim == 2)])
        lower, upper = np.full(d + len(A), -np.inf), np.full(d + len(A), np.inf)
        rows, start = [], d
        for each in limits:
            index = each.A
            if each.A.ndim == 2:
                index, start = start + np.arange(len(each.A)), start + len(each.A)
            lower[index] = np.maximum(lower[index], each.lower)
            upper[index] = np.minimum(upper[index], each.upper)
            rows.append(index)
        return System(tuple(constraints), limits, tuple(rows), Polyhedron(A, lower, upper))

    def shares(self, mu: np.ndarray) -> list[np.ndarray]:
        """Each constraint's part of μ. A bound that several state goes to the first tightest."""
        left, shares = mu.copy(), []
        for index, own in zip(self.rows, self.limits, strict=True):
            pressed = np.where(left[index] > 0, own.upper, own.lower)
            shares.append(np.where(pressed == self.polyhedron.limit(left)[index], left[index], 0.0))
            left[index] -= shares[-1]
        return shares

    def require_feasible(self) -> None:
        """Raise if a non-negative mix of the limits reads 0 ≥ 1 (Farkas' lemma)."""
        P, d = self.polyhedron, self.polyhedron.d
        farkas = np.zeros((2, len(P.lower)))
        if (crossed := P.lower > P.upper).any():
            farkas[:, np.argmax(crossed)] = 1.0
            self._refuse(farkas)
        if not P.violation(np.clip(0.0, P.lower[:d], P.upper[:d])).any():
            return
        involved = np.concatenate([P.A.any(axis=0), np.ones(len(P.A), dtype=bool)])
        part = Polyhedron(P.A[:, involved[:d]], P.lower[involved], P.upper[involved])
        if (weights := _contradiction(part)) is not None:
            farkas[:, involved] = weights
            self._refuse(farkas)

    def _refuse(self, farkas: np.ndarray) -> None:
        shares = zip(self.constraints, self.shares(-farkas[0]), self.shares(farkas[1]), strict=True)
        conflict = [constraint for constraint, low, high in shares if low.any() or high.any()]
        raise InfeasibleError(
            f"No coefficients satisfy {' together with '.join(map(repr, conflict))}. "
            f"Loosen or remove {'one of them' if len(conflict) > 1 else 'it'}.",
            conflict=conflict,
        )


def _contradiction(P: Polyhedron) -> np.ndarray | None:
    """Weights on the lower limits and on the upper ones, under which the rows G w ≥ h cancel."""
    finite = np.isfinite([P.lower, P.upper])
    low, high = map(np.flatnonzero, finite)
    h = np.concatenate([P.lower[low], -P.upper[high]])
    if len(h) * len(P.lower) > _MOST_ENTRIES:
        return None
    G = np.vstack([P.rows(low), -P.rows(high)])
    scaled = G / np.abs(P.A).max(axis=0)
    length = np.where(scaled.any(axis=1), np.linalg.norm(scaled, axis=1), np.abs(h) + 1e-300)
    generators = np.column_stack([scaled, h / np.abs(h / length).max()]) / length[:, None]
    goal = np.eye(1, generators.shape[1], generators.shape[1] - 1)[0]
    weights = nnls(generators.T, goal, maxiter=30 * max(generators.shape))[0]
    weights = np.where(weights > 1e-12 * weights.max(), weights, 0.0) / length
    allowance = 16 * (len(h) + 4) * EPS
    cancels = (np.abs(weights @ G) <= allowance * (weights @ np.abs(G))).all()
    if not (cancels and weights @ h > allowance * (weights @ np.abs(h))):
        return None
    both = np.zeros(finite.shape)
    both[finite] = weights
    return both


def listed(constraints: Any, *, functions: bool = False) -> tuple[Any, ...]:
    """A user's ``constraints=`` as a tuple. With ``functions``, those of w and b are let in."""
    if constraints is None:
        return ()
    items = tuple(constraints) if isinstance(constraints, list | tuple) else (constraints,)
    for item in items:
        stating = functions and callable(item) and not isinstance(item, type)
        if not (isinstance(item, Constraint) or stating):
            other = ", or a function such as lambda w, b: [w >= 0]" if functions else ""
            raise InputError(
                f"constraints holds {item!r}, which is not a constraint of convexlin. Use one "
                "from convexlin.constraints, such as NonNegative() or Linear(A, lower, upper)"
                f"{other}.",
                argument="constraints",
            )
    return items
