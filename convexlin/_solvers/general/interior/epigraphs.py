"""Constraints  Σ aₖ f(zₖ) ≤ t,  each with a multiplier λ and a slack σ:

    Σ aₖ τₖ + σ = t,      σ λ = μ

The groups are an inner block with the weights aₖ λ and the levels τₖ. Eliminating dλ adds to its D,
for each constraint, the term of rank one

    v vᵀ / (Σ aₖ² κₖ + σ / λ),      v = (a g, -1)
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._solvers.general.interior import pairs
from convexlin._solvers.general.interior.block import Block, Linearized, Rows, Weighted

_AMPLE = 10.0
"""Multipliers that start too large cost a step or two. Too small, they jam the method."""


class Epigraphs(Block):
    """The multiplier of t is -λ."""

    def __init__(
        self, graph: Epigraph, rows: Rows, block_of: Callable[[Function, Rows, Numbers], Weighted]
    ) -> None:
        self._graph, f, k = graph, graph.f, graph.split
        self._t, arguments = rows.z[k:], rows.arguments[:k]
        curvatures = f.typical_curvature(arguments[:: f.width])
        sizes = graph.total(f.typical_value(arguments[:: f.width]))
        spare = np.nan_to_num(self._t - graph.total(f.value(rows.z[:k])), posinf=0.0, neginf=0.0)
        force = (rows.curvatures * rows.arguments)[k:] * graph.width / graph.rows
        lam = _AMPLE * force / np.maximum(spare / sizes, 1.0)
        rows.u[k:], w = -lam, self._weighted(lam)
        inner_rows = Rows(rows.z[:k], rows.u[:k], arguments, f.spread(w * curvatures))
        self._inner = block_of(f, inner_rows, w)
        spare = self._t - graph.total(self._inner.levels())
        margin = sizes * max(1.5 * np.max(-spare / sizes), 1.0)
        self._limits = pairs.at_rest(1.0, np.maximum(spare, 0.0) + margin, lam)
        self.degree = self._inner.degree + graph.rows

    def _weighted(self, per_constraint: Numbers) -> Numbers:
        return self._graph.weights * per_constraint[self._graph.owner]

    def linearize(self) -> Linearized:
        graph, inner = self._graph, self._inner.linearize()
        g, kappa = self._inner.sensitivities()
        self._miss = self._t - graph.total(self._inner.levels())
        compliance = graph.total(graph.weights * kappa)
        products = pairs.linearize(self._limits, self._miss, compliance)
        hessian = graph.hessian(inner.hessian, graph.f.spread(graph.weights) * g, 1 / compliance)
        unmet = pairs.absolute_product(self._limits.room, self._miss)
        return Linearized(hessian, inner.products + products, inner.unmet + unmet)

    def aim(self, mu: float, second_order: float, shift: Numbers) -> None:
        k = self._graph.split
        self._inner.aim(mu, second_order, shift[:k])
        shift[k:] = self._miss - self._graph.total(self._inner.level_shifts())
        pairs.aim(self._limits, mu, second_order, shift[k:])

    def follow(self, dz: Numbers, du: Numbers) -> tuple[float, float]:
        k = self._graph.split
        own = pairs.follow(self._limits, du[k:])
        self._inner.dw = self._weighted(self._limits.room_step)
        inner = self._inner.follow(dz[:k], du[:k])
        return max(own[0], inner[0]), max(own[1], inner[1])

    def products_after(self, primal: float, dual: float) -> float:
        own = pairs.products_after(self._limits, primal, dual)
        return own + self._inner.products_after(primal, dual)

    def move(self, primal: float, dual: float) -> None:
        pairs.move(self._limits, primal, dual)
        self._inner.move(primal, dual)
        self._inner.w = self._weighted(self._limits.room)
