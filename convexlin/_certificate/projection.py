"""The lower bound when Xᵀa must hit its target exactly, as it must without a penalty.

No float64 vector does that, and a small residual ρ proves nothing on an ill-conditioned design.
So the bound is for a + δ, where δ is the least correction that removes ρ exactly, measured in
units of each row's room hᵢ within the domain of ℓ*. It obeys |δᵢ| ≤ ε hᵢ with

    ε = ‖Tᵀρ‖ / σ_min(diag(h) X T)

for any basis T; `levels.py` has one that stays sparse. Each row is then charged the worse end of
its interval. For a loss without a minimum, such as the logistic, this also proves that a minimizer
exists: the corrected multipliers are positive on rows of full rank, which no direction of
separation allows.

A binding side constraint is one more row. Of very many bounds, though, those that press hardest
absorb the residual of their own column j, which then leaves T. The correction is δ = h y with
‖y‖ ≤ ε, so it moves that multiplier by at most ε max h times the column's length.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS, Array, clip, indicator
from convexlin._base.arrays.factor import gram_matrix
from convexlin._base.arrays.rows import Block, Rows, Vector
from convexlin._base.assumptions import Assumption
from convexlin._certificate import lower
from convexlin._certificate.basis import (
    Basis,
    basis_of,
    basis_with,
    basis_without,
    column_units,
    factors_quickly,
    transformed,
)
from convexlin._certificate.levels import Levels, SparseGram, levels_of
from convexlin._certificate.upper import Scores, summing_error
from convexlin._problem.spec import Spec

# Both only choose the dual point that is tried, and the bound is checked whatever they are.
_NEGLIGIBLE = 1e-7
"""A multiplier below this share of the largest counts as none."""
_SHRINK = 1e-8
"""The share by which slopes leave the edge of their domain: far below the usual tolerance."""
_MOST_STACKED = 200
"""So many binding bounds are dense rows below X. They are those with the smallest multipliers."""


class Binding(NamedTuple):
    """The side constraints that take part in the correction.

    Row k of the ``rows`` is stacked below X, times ``scale``. The bounds of the ``absorbing``
    columns take whatever residual is left in them.
    """

    rows: np.ndarray = np.zeros(0, dtype=int)
    scale: np.ndarray = np.zeros(0)
    absorbing: np.ndarray = np.zeros(0, dtype=int)


def support_bound(
    spec: Spec, w: np.ndarray, scores: Scores, given: lower.DualBound, precise: bool
) -> lower.DualBound | None:
    """The same bound from the rows with a multiplier alone; the others only add to the loss.

    Those rows have no room, so a direction that only they see would defeat `projected_bound`.
    """
    rows = spec.rows
    (largest,) = rows.reduce(lambda _, u: [float(rows.place.xp.max(abs(u)))], given.u, combine=max)
    mask = rows.map(lambda _, u: abs(u) > _NEGLIGIBLE * largest, given.u)
    (count,) = rows.sums(lambda _, kept: [indicator(kept)], mask)
    if not (spec.loss.attains_minimum and 0 < count < rows.n and count <= rows.most_selected):
        return None
    chosen, parts = rows.select(mask, given.u, *scores)
    support = replace(spec, rows=Rows(chosen))
    dense = factors_quickly(support) or not levels_of(spec)
    if not (levels_of(support) or (dense and basis_of(support).trusted)):
        return None
    u, *part = map(support.rows.split, parts)
    found = projected_bound(support, w, Scores(*part), given._replace(u=u), precise)
    notes = [Assumption(f"on the rows with a multiplier, {a}", a.kind) for a in found.assumptions]
    return found._replace(
        u=rows.scatter(mask, support.rows.join(found.u), rows.map(lambda block: 0 * block.y)),
        assumptions=tuple(notes),
    )


def projected_bound(
    spec: Spec, w: np.ndarray, scores: Scores, given: lower.DualBound, precise: bool
) -> lower.DualBound:
    u, mu = given.u, given.mu
    basis, binding = levels_of(spec) or basis_of(spec), Binding()
    if spec.polyhedron:
        mu = np.zeros(len(spec.polyhedron.lower)) if mu is None else mu
        basis, binding = _with_constraints(spec, mu)
        if not basis.trusted:
            return lower.DualBound(-math.inf, u, mu)
    # The target is the penalty's slope. Only zero is sure to be within reach of a deficient design.
    near = lower.residual(spec, u, mu, precise).v if spec.penalty.kink else 0.0
    goal = np.zeros(len(w)) if basis.deficient else spec.penalty.slope(w, near)
    # At a degenerate vertex too few rows have room. Shrinking all slopes a little gives them some.
    for shrink in (0.0, _SHRINK) if _has_straight_pieces(spec) else (0.0,):
        u = spec.rows.map(lambda _, slopes, keep=1 - shrink: keep * slopes, u)
        correction = _Correction(spec, basis, binding, u, mu, shrink or 1.0)
        tame = isinstance(basis, Basis) and basis.condition < 1e3
        one_is_enough = spec.loss.quadratic and tame and not precise
        for _ in range(1 if one_is_enough else 2):
            u, mu = correction.apply(u, mu, lower.residual(spec, u, mu, precise), goal)
        found = lower.residual(spec, u, mu, precise)
        if binding.absorbing.size:
            mu, found = _absorbed(binding.absorbing, mu, found, goal)
        bound = correction.bound(w, scores, u, mu, found, goal)
        if bound > -math.inf:
            break
    mu = spec.polyhedron.admissible(mu) if spec.polyhedron else mu
    return lower.DualBound(bound, u, mu, basis.assumptions(spec.intercept))


def _with_constraints(spec: Spec, mu: np.ndarray) -> tuple[Basis, Binding]:
    polyhedron, unit = spec.polyhedron, column_units(spec)
    assert polyhedron
    pressure = np.where(polyhedron.lower == polyhedron.upper, math.inf, np.abs(mu))
    bounds = np.flatnonzero(pressure[: polyhedron.d])
    absorbing = bounds[np.argsort(pressure[bounds] / unit[bounds])[_MOST_STACKED:]]
    index = np.setdiff1d(np.flatnonzero(pressure), absorbing)
    extra = polyhedron.rows(index)
    length = np.linalg.norm(extra / unit, axis=1)
    binding = Binding(index, 1 / np.where(length > 0, length, 1.0), absorbing)
    extra *= binding.scale[:, None]
    if absorbing.size:
        return basis_without(spec, absorbing, extra), binding
    return basis_with(spec, extra) if index.size else basis_of(spec), binding


def _absorbed(
    columns: np.ndarray, mu: np.ndarray, found: lower.Residual, goal: np.ndarray
) -> tuple[np.ndarray, lower.Residual]:
    """μ with the residual of these columns added to their bounds', and what is then left."""
    mu, v, error = mu.copy(), found.v.copy(), found.v_error.copy()
    mu[columns] += (v - goal)[columns]
    error[columns] += EPS * (np.abs(v - goal)[columns] + np.abs(mu[columns]))
    v[columns] = goal[columns]
    return mu, found._replace(v=v, v_error=error)


def _has_straight_pieces(spec: Spec) -> bool:
    """Whether slopes other than 0 can lie on the edge of their domain, as Huber's do."""
    loss, ends = spec.loss, np.hstack(spec.loss.domain(np.ones(1)))
    return not loss.smooth or (loss.attains_minimum and bool(np.isfinite(ends).all()))


class _DenseGram:
    """The Gram matrix of diag(h) X T, and of the binding constraints' rows with their rooms."""

    def __init__(
        self, spec: Spec, basis: Basis, room: Vector, extra: np.ndarray, most: float
    ) -> None:
        self.spec, self.T = spec, basis.T
        gram = gram_matrix(spec.rows, lambda k, h: transformed(spec, k, basis.T) * h[:, None], room)
        if extra.size:
            B, first = basis.extra @ basis.T * extra[:, None], int(spec.intercept)
            gram[first:, first:] += B.T @ B
        self.values, self.vectors = np.linalg.eigh(gram)
        size = np.abs(basis.T).T @ (lower.spread(spec) + np.linalg.norm(basis.extra, axis=0))
        product_error = most * (spec.rows.d + 4) * EPS * (float(np.linalg.norm(size)) + 1)
        gram_error = (summing_error(spec) + len(gram) * EPS) * float(np.trace(gram))
        least = self.values[0] - gram_error if self.values.size else math.inf
        self.least_singular_value = math.sqrt(max(least, 0.0)) - product_error

    def step(self, found: lower.Residual, goal: np.ndarray) -> tuple[np.ndarray, float]:
        """The (w, b) whose scores, times h², take the residual away."""
        spec = self.spec
        usable = self.values > 1e-14 * self.values.max(initial=0.0)
        Q = self.vectors[:, usable]
        step = Q @ (self._coordinates(found.v - goal, found.s, self.T) @ Q / self.values[usable])
        if not spec.intercept:
            return self.T @ step, 0.0
        dw = self.T @ step[1:]
        return dw, float(step[0] / math.sqrt(spec.rows.n) - spec.origin @ dw)

    def reach(self, found: lower.Residual, goal: np.ndarray) -> float:
        """ε: the exact correction moves no multiplier by more than this share of its room."""
        if not self.least_singular_value > 0:
            return math.inf
        rho = found.v - goal
        error = found.v_error + (len(rho) + 2) * EPS * np.abs(rho)
        size = np.abs(self._coordinates(rho, found.s, self.T))
        size += self._coordinates(error, found.s_error, np.abs(self.T))
        return lower.ROUND_UP * float(np.linalg.norm(size)) / self.least_singular_value

    def _coordinates(self, v: np.ndarray, s: float, T: np.ndarray) -> np.ndarray:
        if self.spec.intercept:
            return np.append(s / math.sqrt(self.spec.rows.n), T.T @ v)
        return T.T @ v


class _Correction:
    """The rooms h, the Gram matrix that they weight, and the correction that follows from both."""

    def __init__(
        self,
        spec: Spec,
        basis: Basis | Levels,
        binding: Binding,
        u: Vector,
        mu: Array,
        share: float,
    ) -> None:
        self.spec, self.binding = spec, binding
        rows, xp = spec.rows, spec.rows.place.xp
        # Where the domain leaves more, a row gets the room that least squares would give it.
        (squares,) = rows.sums(lambda block, slopes: [block.c * slopes**2], u)
        level = share * math.sqrt(squares / rows.n)

        def room(block: Block, slopes: Array) -> Array:
            return xp.minimum(block.c * self._distance(block, slopes), level * xp.sqrt(block.c))

        self.room, self.constraint_room = rows.map(room, u), np.zeros(0)
        self.gram: _DenseGram | SparseGram
        if isinstance(basis, Levels):
            self.gram = SparseGram(spec, basis, rows.join(self.room))
            return
        (most,) = rows.reduce(lambda _, h: [float(xp.max(h))], self.room, combine=max)
        if binding.rows.size:
            most, self.constraint_rows = most or 1.0, basis.extra
            distance = np.maximum(self._constraint_distance(mu)[binding.rows], 0.0)
            self.constraint_room = np.minimum(distance / binding.scale, most)
        self.most_room = most
        self.gram = _DenseGram(spec, basis, self.room, self.constraint_room, most)

    def _distance(self, block: Block, u: Array) -> Array:
        low, high = self.spec.loss.domain(block.y)
        return self.spec.rows.place.xp.minimum(u - low, high - u)

    def _constraint_distance(self, mu: np.ndarray) -> np.ndarray:
        """How far each multiplier is from changing sides, or -1 on a side without a limit."""
        polyhedron = self.spec.polyhedron
        assert polyhedron
        distance = np.where(polyhedron.admissible(mu) == mu, np.abs(mu), -1.0)
        return np.where(polyhedron.lower == polyhedron.upper, math.inf, distance)

    def _constraint_reach(self, epsilon: float, found: lower.Residual, count: int) -> np.ndarray:
        """The most that the exact correction moves each of their multipliers."""
        reach, (rows, scale, absorbing) = np.zeros(count), self.binding
        reach[rows] = epsilon * self.constraint_room * scale
        lengths = lower.spread(self.spec) + np.linalg.norm(self.constraint_rows, axis=0)
        moves = found.v_error + epsilon * self.most_room * lengths
        reach[absorbing] = lower.ROUND_UP * moves[absorbing]
        return reach

    def apply(
        self, u: Vector, mu: Array, found: lower.Residual, goal: np.ndarray
    ) -> tuple[Vector, Array]:
        """Most of the correction, carried out. This step needs no trust: `bound` checks it."""
        spec, (dw, db) = self.spec, self.gram.step(found, goal)
        direction = spec.rows.place.put(dw)

        def corrected(block: Block, slopes: Array, h: Array) -> Array:
            change = h / block.c * h * (block.X.times(direction) + db)
            return clip(slopes + change, *spec.loss.domain(block.y))

        if self.binding.rows.size:
            assert spec.polyhedron
            mu = mu.copy()
            change = self.constraint_room**2 * (self.constraint_rows @ dw)
            mu[self.binding.rows] += self.binding.scale * change
            mu = spec.polyhedron.admissible(mu)
        return spec.rows.map(corrected, u, self.room), mu

    def bound(
        self,
        w: np.ndarray,
        scores: Scores,
        u: Vector,
        mu: Array,
        found: lower.Residual,
        goal: np.ndarray,
    ) -> float:
        spec, xp = self.spec, self.spec.rows.place.xp
        if not math.isfinite(epsilon := self.gram.reach(found, goal)):
            return -math.inf

        def totals(block: Block, slopes: Array, h: Array, z: Array, z_error: Array) -> list[Array]:
            reach = epsilon * h / block.c + EPS * abs(slopes) * indicator(h > 0)
            outside = 2 * reach > self._distance(block, slopes)
            ends = [
                lower.tangents(spec, block, clip(end, *spec.loss.domain(block.y)), z, z_error)
                for end in (slopes - reach, slopes + reach)
            ]
            value, terms = xp.minimum(ends[0][0], ends[1][0]), xp.maximum(ends[0][1], ends[1][1])
            return [block.c * value, block.c * terms, indicator(outside)]

        value, terms, outside = spec.rows.sums(totals, u, self.room, *scores)
        doubt: Array = 0.0
        if self.binding.rows.size:
            doubt = self._constraint_reach(epsilon, found, len(mu))
            outside += np.sum(2 * doubt > self._constraint_distance(mu))
        if outside:
            return -math.inf
        value += lower.penalty_part(spec, w, goal, 0.0) + lower.constraint_part(spec, w, mu, doubt)
        return value - summing_error(spec) * terms
