"""`Model.certify`: the bounds that a point from anywhere earns."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import Any

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.arrays.lazy import is_dask
from convexlin._base.arrays.rows import Rows, Vector
from convexlin._base.errors import InputError, NoMinimizerError, NotSeparableError
from convexlin._certificate.certificate import Certificate, with_lower_of
from convexlin._certificate.convexity import with_convexity
from convexlin._certificate.referee import Referee
from convexlin._models.declaration import Declaration
from convexlin._models.solving import Request
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.routes import plan


def certify(spec: Spec, point: PrimalDual, request: Request) -> Certificate:
    bounds = _bounds(spec, point, request)
    # A point that falls short of a hard margin is bounded by way of another one.
    return bounds if point.w is None or spec.loss.hard else with_convexity(spec, bounds)


def _bounds(spec: Spec, point: PrimalDual, request: Request) -> Certificate:
    referee = Referee(spec, request.limits.tol, keep_multipliers=point.u is not None)
    bounds = referee.certify(point, thorough=True, as_given=point.w is not None).certificate
    needs_search = (
        point.u is None or spec.polyhedron or (point.w is None and not spec.penalty.ridge)
    )
    if bounds.certified or not needs_search or not math.isfinite(bounds.upper):
        return bounds
    # Multipliers guessed from an inexact point are poor. Better ones show how far it really is.
    finer = request.finer()
    with contextlib.suppress(NoMinimizerError, NotSeparableError):
        routes = plan(spec, "auto", "auto", finer.limits)
        found = finer.follow(Referee(spec, finer.limits.tol), routes).best
        assert found
        if point.w is not None:
            return with_lower_bound(bounds, found.certificate)
        # The multipliers are on trial, so the search supplies only the rest.
        bounds = replace(bounds, upper=min(bounds.upper, found.certificate.upper))
        if spec.polyhedron:
            priced = referee.certify(replace(found.point, u=point.u), thorough=True)
            return with_lower_bound(bounds, priced.certificate)
    return bounds


def with_lower_bound(bounds: Certificate, found: Certificate) -> Certificate:
    """``bounds`` with the lower bound of a search, if that is better."""
    if not bounds.lower < found.lower <= bounds.upper:
        return bounds
    return with_lower_of(bounds, found)


def read_point(
    declaration: Declaration, spec: Spec, intercept: bool, w: Any, b: Any, alpha: Any, beta: Any
) -> PrimalDual:
    """The arguments of `Model.certify`, checked, for the rows of ``spec``."""
    rows = spec.rows
    if (w is None and alpha is None and beta is None) or not (w is None or beta is None):
        raise InputError(
            "certify needs one point: pass w= and b=, or dual_coef= and b=, or alpha=.",
            argument="w",
        )
    if w is not None and spec.gram:
        raise InputError(
            "A model with a nonlinear kernel has no w. Pass alpha=, or dual_coef= and b=.",
            argument="w",
        )
    if w is not None:
        w = validate.vector(_squeezed(w), "w", rows.d, "column of X")
    if beta is not None:
        beta = declaration.per_row(_squeezed(beta), "dual_coef")
        w = declaration.compress(beta)
        if not spec.gram:
            every = declaration.rows
            (w,) = every.reduce(lambda k, part: [k.X.transposed_times(part)], _split(every, beta))
        elif (declaration.expand(w) != beta).any():
            raise InputError(
                "dual_coef is not zero on a row whose sample_weight is. Such rows are left out of "
                "the model, so set those entries to zero.",
                argument="dual_coef",
            )
    if b is not None:
        b = float(validate.vector(to_host(b).reshape(-1), "b", 1, "model")[0])
        if b and not intercept:
            raise InputError(
                f"b={b:g}, but this model has intercept=False. Leave b out.", argument="b"
            )
    u = None
    if alpha is not None:
        values = declaration.compress(declaration.per_row(_squeezed(alpha), "alpha"))
        parts, signed = _split(rows, values), spec.loss.classifies
        u = rows.map(lambda k, part: -part * (k.y if signed else 1.0) / k.c, parts)
    return PrimalDual(w, b, u)


def _split(rows: Rows, values: Array) -> Vector:
    return rows.split(values if is_dask(values) else rows.place.put(values))


def _squeezed(values: Any) -> Any:
    """scikit-learn keeps a binary classifier's coefficients in a matrix of one row."""
    one_row = getattr(values, "ndim", 0) == 2 and not is_dask(values) and values.shape[0] == 1
    return values[0, :] if one_row else values
