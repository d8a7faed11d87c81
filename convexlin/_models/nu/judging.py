"""`NuModel.certify`: the bounds that a point from anywhere earns."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.backend import to_host
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.nu import NuReferee
from convexlin._certificate.recovery import best_intercept
from convexlin._models.judging import with_lower_bound
from convexlin._models.soft_margin.fits import measure
from convexlin._problem.nu import NuPoint
from convexlin._problem.spec import PrimalDual
from convexlin._solvers.loop import Run


def judge(
    referee: NuReferee, point: PrimalDual, one_class: bool, search: Callable[[], Run]
) -> Certificate:
    """What ``point`` holds is on trial. If that is one side only, ``search`` supplies the other."""
    if point.w is None:
        bounds = referee.certify(point, thorough=True).certificate
    else:
        readings = [_one_class(point)] if one_class else _two_classes(referee, point)
        verdicts = (referee.certify(each, thorough=True, as_given=True) for each in readings)
        bounds = min((each.certificate for each in verdicts), key=lambda each: each.upper)
    if bounds.certified or not (point.w is None or point.u is None):
        return bounds
    found = search().best
    assert found
    if point.w is None:
        return replace(bounds, upper=min(bounds.upper, found.certificate.upper))
    return with_lower_bound(bounds, found.certificate)


def _one_class(point: PrimalDual) -> NuPoint:
    return NuPoint(point.w, 0.0, point.u, rho=None if point.b is None else -point.b)


def _two_classes(referee: NuReferee, point: PrimalDual) -> list[NuPoint]:
    """The point as the primal's own variables, and as those divided by ρ."""
    spec, b = referee.spec, point.b
    own = NuPoint(point.w, b, point.u)
    w = spec.rows.place.put(point.w) if spec.gram else to_host(point.w)
    if b is None:
        b = best_intercept(spec, w) if spec.intercept else 0.0
    # P(ρ w, ρ b, ρ) = ρ² ½‖w‖² - ρ (T - H), where H is the total hinge loss of (w, b).
    fit = measure(spec, w, b)
    with np.errstate(all="ignore"):
        rho = float(np.divide(referee.problem.total - fit.spent, 2 * fit.objective))
    return [own, NuPoint(rho * w, rho * b, point.u, rho=rho)] if 0 < rho < math.inf else [own]
