"""The general referee's findings as a model's `Solution`: multipliers, conditions and prices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._certificate.certificate import Certificate
from convexlin._certificate.general.referee import Bounds
from convexlin._certificate.referee import Verdict
from convexlin._cvxpy.nodes import as_norms
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.values import dense, set_value, values_kept
from convexlin._models.composed.reading import Composition
from convexlin._models.results.kkt import Condition
from convexlin._models.results.prices import (
    ConstraintReport,
    ConstraintStatus,
    constraint_report,
    status_of,
)
from convexlin._models.results.training import Training
from convexlin._problem.functions.base import Numbers
from convexlin._problem.reading.reader import Reading
from convexlin._problem.spec import PrimalDual


@dataclass(frozen=True, eq=False)
class ComposedTraining(Training):
    """The conditions are worked out at once, so that the general problem need not be kept."""

    found: tuple[Condition, ...]

    def conditions(self) -> tuple[Condition, ...]:
        return self.found


def findings(
    composition: Composition, best: Bounds, certificate: Certificate
) -> tuple[ComposedTraining, ConstraintReport]:
    declaration, rows = composition.declaration, composition.spec.rows
    (w, b), slopes = composition.coefficients(best.primal.x), best.dual.slopes
    weights = composition.reading.problem.weights.value
    if not (best.dual.bound > 0 or certificate.certified):  # they are no better than the solver's
        slopes = best.u / weights
    multipliers = composition.reading.dual_values(weights * slopes)
    mu = composition.gather(multipliers.__getitem__)
    with rows.place.current():
        u = rows.split(rows.place.put(composition.slopes(slopes)))
    verdict = Verdict(PrimalDual(w, b, u, mu), best.primal.objective, certificate)
    conditions = _conditions(composition, best, slopes)
    objects = iter(constraint_report(declaration.system, w, mu))
    pairs = zip(declaration.stated or (), composition.stated, strict=True)
    found = statuses(composition.reading, best.primal.x, pairs, multipliers, np.append(w, b))
    stated = dict(zip(declaration.stated or (), found, strict=True))
    report = [stated[each] if each in stated else next(objects) for each in declaration.constraints]
    training = ComposedTraining(declaration, composition.spec, verdict, conditions)
    return training, ConstraintReport(report)


@np.errstate(all="ignore")
def _conditions(composition: Composition, best: Bounds, slopes: Numbers) -> tuple[Condition, ...]:
    """Stationarity is Aᵀu = 0, and slackness is the sum of f(z) + f*(s) - sᵀz over the terms."""
    problem, z, tol = composition.reading.problem, best.primal.z, best.referee.tol
    u, norms = problem.weights.value * slopes, problem.column_norms
    forces = np.linalg.norm(u * np.sqrt(problem.A.row_squares(1 / norms**2)))
    residual = abs(problem.A.transposed_times(u) + problem.c.value) / (norms * (forces or 1.0))
    outside = slack = 0.0
    for function, rows, weights in problem.terms:
        f, zero = function.near(z[rows]), np.zeros(rows.stop - rows.start)
        s = f.admissible(slopes[rows])
        outside = max(outside, np.max(abs(s - slopes[rows])) / (np.max(abs(slopes[rows])) or 1.0))
        values = 0.0 if f.indicator else f.upper(z[rows], zero)
        products = (s * z[rows]).reshape(-1, f.width).sum(axis=1)
        slack += float(weights.value @ abs(values + f.conjugate_upper(s, zero) - products))
    if best.certificate.exact_fit:  # then u = 0 is optimal, and the rest is rounding
        residual, slack = 0 * residual, 0.0
    # A gap of tol leaves gradients of about its square root.
    found = [Condition("stationarity", float(residual.max()), 2 * tol**0.5)]
    if composition.b is not None:
        found.append(Condition("intercept balance", composition.coefficients(residual)[1], tol))
    return (
        *found,
        Condition("primal feasibility", float(best.primal.excess.max()), best.allowance),
        Condition("dual feasibility", float(outside), 1e-12),
        Condition("complementary slackness", slack / (best.primal.objective or 1.0), tol),
    )


def statuses(
    reading: Reading,
    x: Numbers,
    constraints: Iterable[tuple[Any, Any]],
    multipliers: Mapping[Any, Numbers],
    coefficients: Numbers,
) -> list[ConstraintStatus]:
    """At x, of each pair of a stated constraint and its CVXPY constraint in the ``reading``."""
    with values_kept(reading.variables):
        for variable, value in reading.values(x).items():
            set_value(variable, value)
        return [
            _status(repr(stated), rule, multipliers[rule], coefficients)
            for stated, rule in constraints
        ]


@np.errstate(all="ignore")
def _status(text: str, rule: Any, multipliers: Numbers, point: Numbers) -> ConstraintStatus:
    """The value is the side with the variables, or if both have some, the left less the right."""
    if op(rule) is Op.SOC:
        rule, multipliers = as_norms(rule), multipliers[:, 0]
    left, right = (*rule.args, cp.Constant(0.0))[:2]
    one, other = (np.broadcast_to(dense(side.value), rule.shape).ravel() for side in (left, right))
    flipped = bool(right.variables()) and not left.variables()
    value = other if flipped else one - other if right.variables() else one
    price, equal = np.ravel(multipliers), op(rule) in (Op.EQUALITY, Op.ZERO)
    slack = 0 * value if equal else one if op(rule) is Op.NONNEG else other - one
    size = np.nan_to_num([one, other], posinf=0.0, neginf=0.0)
    if op(rule) is Op.PSD:
        slack = np.linalg.eigvalsh(dense(left.value)).min() + 0 * value
    price = -price if equal and flipped else price
    return status_of(text, value + 0.0, slack, abs(size).max(axis=0), price, point)
