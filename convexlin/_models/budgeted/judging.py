"""`BudgetModel.certify`: the bounds that a point from anywhere earns."""

from __future__ import annotations

import math
from dataclasses import replace

from convexlin._base.arrays.backend import to_host
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.recovery import best_intercept
from convexlin._certificate.referee import Referee
from convexlin._models.budgeted import bounds
from convexlin._models.budgeted.search import BudgetSearch
from convexlin._models.soft_margin.fits import measure, soft_margin
from convexlin._problem.spec import PrimalDual

_OVERSPEND = 1e-6
"""The most overspending that is charged for, relative to the budget plus one row's weight."""


def judge(search: BudgetSearch, point: PrimalDual, tol: float) -> Certificate:
    """What ``point`` holds is on trial. The finished ``search`` supplies the other side."""
    known = replace(search.certificate, tol=tol)
    if point.u is not None:
        known = replace(known, lower=_dual_value(search, point))
    return known if point.w is None else _with_primal_value(search, point, known)


def _dual_value(search: BudgetSearch, point: PrimalDual) -> float:
    """The dual objective at α, with t as small as α allows."""
    assert point.u
    rows = search.spec.rows
    (t,) = rows.reduce(lambda k, u: [float(rows.place.xp.max(-k.y * u))], point.u, combine=max)
    if not t > 0:
        return 0.0
    scaled = PrimalDual(u=rows.map(lambda _, u: u / t, point.u), mu=search.dual.verdict.point.mu)
    referee = Referee(soft_margin(search.spec, t), 1e-15, keep_multipliers=True)
    verdict = referee.certify(scaled, thorough=True)
    return bounds.lower_bound(verdict.certificate.lower, t, search.budget)


def _with_primal_value(search: BudgetSearch, point: PrimalDual, known: Certificate) -> Certificate:
    spec, budget, b = search.spec, search.budget, point.b
    w = spec.rows.place.put(point.w) if spec.gram else to_host(point.w)
    if b is None:
        b = best_intercept(spec, w) if spec.intercept else 0.0
    fit = measure(spec, w, b)
    excess = fit.spent_at_most - budget
    if excess <= 0:
        return replace(known, upper=fit.objective_at_most)
    if excess > _OVERSPEND * (budget + spec.targets.weight / spec.rows.n):
        return replace(known, upper=math.inf)
    # Solvers stop slightly outside. At twice the budget's price, that can only lose.
    charged = max(fit.objective_at_most + 2 * search.dual.C * excess, known.upper)
    note = f"the point may overspend the budget by {excess:.1e}, for which it is charged"
    assumptions = (*known.assumptions, Assumption(note, Assumed.FEASIBILITY))
    return replace(known, upper=charged, assumptions=assumptions)
