"""Both bounds on  V = min ½‖w‖²  subject to  H(w, b) = Σ sᵢ max(0, 1 - yᵢ f(xᵢ)) ≤ B.

Below: if D bounds the soft margin's optimum at any C, then D - C B ≤ V.
Above: ½‖w‖² of any fit whose H, rounding included, is at most B. H is convex, so a fit that
overspends and one that underspends have a mixture that spends B.

Every `Spec` here is the soft margin with C = 1, so that its weights c are the user's s.
"""

from __future__ import annotations

from convexlin._base.arrays.backend import EPS
from convexlin._certificate import recovery
from convexlin._models.soft_margin.fits import MeasuredFit, measure
from convexlin._problem.spec import Spec


def lower_bound(soft_lower: float, C: float, budget: float) -> float:
    """D - C B. The weights C s were rounded, so the multipliers may pass C s by one rounding."""
    return max((soft_lower - C * budget * (1 + 4 * EPS)) * (1 - 2 * EPS), 0.0)


def mixture(spec: Spec, budget: float, over: MeasuredFit, under: MeasuredFit) -> MeasuredFit:
    """The fit nearest to ``over``, on the way to ``under``, that keeps to the budget."""
    reserve, span = 16 * EPS * budget, over.spent_at_most - under.spent_at_most
    while (share := (over.spent_at_most - budget + reserve) / span) < 1:
        w, b = over.w + share * (under.w - over.w), over.b + share * (under.b - over.b)
        fit = measure(
            spec, recovery.feasible_coefficients(spec.polyhedron, w) if spec.polyhedron else w, b
        )
        if fit.spent_at_most <= budget:
            return fit
        reserve = 8 * max(reserve, fit.spent_at_most - budget)
    return under


def stretched(spec: Spec, fit: MeasuredFit) -> MeasuredFit:
    """A fit that all but separates the classes, lengthened until it spends nothing."""
    place = spec.rows.place
    (lightest,) = spec.rows.reduce(lambda block: [float(place.xp.min(block.c))], combine=min)
    # No margin is further below 1 than a quarter of this.
    shortfall = 4 * fit.spent_at_most / lightest
    if not shortfall < 1e-3:
        return fit
    return measure(spec, (1 + shortfall) * fit.w, (1 + shortfall) * fit.b)
