"""The multipliers that a quasi-Newton iterate proposes, and the gap that the referee should find.

A call of the referee costs several steps, so the multipliers leave it little to correct, and the
estimate follows its own reasoning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._solvers.general.multi_output.absorption import Absorption, has_linear_term
from convexlin._solvers.general.multi_output.layout import Layout

_NEAR = 1e-4
"""From further away than this share of the objective, multipliers give no useful bound."""
_CORRECTING_ROWS = 300
"""A variable without a row of its own is corrected by a sample, at the price of about so many."""


class Iterate(NamedTuple):
    """Of a `ProximalLagrangian`, whose tilt is ``eta`` towards the multipliers ``interior``."""

    z: Numbers
    points: Numbers
    u: Numbers
    hessian: Hessian
    """Of the scores' term."""
    residual: Numbers
    """Aᵀu + c, of which the scores' rows give the part ``from_scores``."""
    from_scores: Numbers
    sizes: Numbers
    objective: float
    excess: float
    """About how far the objective is above the optimum."""
    eta: float
    interior: Numbers


class DualPoint:
    def __init__(self, layout: Layout, tol: float) -> None:
        self._layout, self._tol, self._absorption = layout, tol, Absorption(layout.rest)
        self._may_scale = not has_linear_term(layout.problem)

    def __call__(self, at: Iterate) -> tuple[Numbers, float]:
        """The multipliers and the gap."""
        if at.excess <= _NEAR * at.objective:
            u, gap = self._absorbed(at)
            if gap <= self._tol * at.objective and self._layout.intercept:
                u, gap = self._absorbed(self._balanced(at))
        else:
            u, gap = np.zeros(len(at.u)) if self._may_scale else at.u, at.excess
        return (1 - at.eta) * u + at.eta * at.interior if at.eta else u, gap

    def _balanced(self, at: Iterate) -> Iterate:
        """With multipliers that leave the intercepts no residual."""
        layout, u, others = self._layout, at.u.copy(), at.residual - at.from_scores
        u[layout.rows] = layout.balanced(u[layout.rows], at.hessian, layout.table(others)[:, -1])
        from_scores = layout.transposed_times(u[layout.rows])
        return at._replace(u=u, residual=others + from_scores, from_scores=from_scores)

    def _centred(self, residual: Numbers) -> tuple[Numbers, Numbers]:
        """What the referee will have once it has removed the intercepts', and the error of that."""
        layout, error = self._layout, np.zeros(len(residual))
        if not layout.intercept:
            return residual, error
        table = layout.table(residual)
        table[:, :-1] -= np.outer(table[:, -1], layout.origin)
        error = layout.vector(np.outer(abs(table[:, -1]), layout.units), error)
        return layout.vector(table, residual), error

    def _absorbed(self, at: Iterate) -> tuple[Numbers, float]:
        layout, other, absorption = self._layout, self._layout.other_rows, self._absorption
        own, points, allowed = at.u[other], at.points[other], self._tol * at.objective
        (centred, error), misses = self._centred(at.residual), abs(at.z[other] - points)
        spare = allowed / 8 if self._may_scale else 0.0
        found = None if at.eta else absorption(own, points, centred, error, spare)
        if found is None:
            first_order = abs(at.residual) @ at.sizes + abs(own) @ misses
            if at.eta:  # the residual has to fit in the little room that the tilt has made
                mixed = (1 - at.eta) * own + at.eta * at.interior[other]
                overload = absorption.overload(mixed, abs(centred) + error)
                first_order = max(first_order, 2 * overload * allowed)
            return at.u, at.excess + float(first_order)
        gap = found.gap + abs(own) @ (misses * ~absorption.rows)
        gap += (1 - found.scale) ** 2 * at.objective
        if np.count_nonzero(~absorption.held) > layout.outputs * layout.intercept:
            gap += at.excess * max(len(at.u) / _CORRECTING_ROWS, 1.0)
        u = found.scale * at.u
        u[other] = found.u
        return u, max(float(gap), at.excess)
