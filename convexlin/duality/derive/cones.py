"""Multipliers of constraints, and the fallback of an atom to cones.

    f ≤ g   adds  +⟨λ, f − g⟩,  λ ≥ 0          f = g   adds  +⟨ν, f − g⟩
    e ∈ K   adds  −⟨z, e⟩,  z in the dual cone

These are the signs of CVXPY's ``dual_value``.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin._cvxpy.balancing import NO_BOUND
from convexlin._cvxpy.conic import approximation, conic_form
from convexlin._cvxpy.ops import CONES, EQUALITIES, INEQUALITIES, Op, name_of, op
from convexlin._cvxpy.values import dense
from convexlin.duality.derive.forms import Form, Symbol
from convexlin.duality.derive.lagrangian import nonnegative, semidefinite, zero
from convexlin.duality.derive.sweep import Sweep


def constrain(sweep: Sweep, constraint: Any, *, visible: bool = False) -> None:
    """Give a constraint its multipliers. It is ``visible`` if the user wrote it."""
    if constraint in sweep.found.multipliers:
        return
    symbols = _multipliers(constraint, sweep)
    if visible:
        sweep.found.multipliers[constraint] = symbols
    for symbol in symbols:
        symbol.label, symbol.auxiliary = constraint.label, not visible


def to_cones(sweep: Sweep, node: Any, c: Form) -> None:
    """Replace one atom by CVXPY's conic form of it. Its arguments keep their own rules."""
    if op(node) is Op.PARTIAL_OPTIMIZE:
        value, constraints = node.args[0].objective.expr, node.args[0].constraints
    elif op(node) is Op.INDICATOR:
        value, constraints = cp.Constant(0.0), node.args
    else:
        args = [arg if arg.is_affine() else cp.Variable(arg.shape) for arg in node.args]
        form = conic_form(node, args)
        if form is None:
            raise InputError(
                f"CVXPY has no conic form of the atom {name_of(node)}, so it has no dual "
                "here. Write it with other atoms.",
                argument="problem",
            )
        sweep.found.fallbacks.append(node)
        value, constraints = form
        constraints += [
            arg <= bound if arg.is_convex() else arg >= bound
            for arg, bound in zip(node.args, args, strict=True)
            if bound is not arg
        ]
    sweep.push(value, c.gather(value.shape))
    for constraint in constraints:
        constrain(sweep, constraint)


def _multipliers(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    if op(constraint) in EQUALITIES:
        return _equality(constraint, sweep)
    if op(constraint) in INEQUALITIES:
        return _inequality(constraint, sweep)
    if op(constraint) is Op.PSD:
        return _semidefinite(constraint, sweep)
    if op(constraint) in CONES:
        return _cone(constraint, sweep)
    parts = approximation(constraint)
    if parts is None:
        raise InputError(
            f"A constraint of type {type(constraint).__name__} is not a convex cone whose dual is "
            "known. Write it with other constraints, or dualize a convex relaxation of it.",
            argument="problem",
        )
    sweep.found.fallbacks.append(constraint)
    for part in parts:
        constrain(sweep, part)
    return ()


def _equality(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    nu = sweep.symbol(constraint.expr.shape, "equality")
    sweep.push(constraint.expr, nu.form)
    return (nu,)


def _inequality(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    expr = constraint.expr
    lam = sweep.symbol(expr.shape, "inequality")
    sweep.require(nonnegative, lam.form, owner=lam)
    if op(constraint) is Op.INEQUALITY:
        (low, no_low), (high, no_high) = map(_finite, constraint.args, (-1, 1))
        absent = np.broadcast_to(no_low | no_high, expr.shape)
        if absent.any():
            expr = low - high
            sweep.require(zero, _where(absent, lam.form))
    sweep.push(expr, -lam.form if op(constraint) is Op.NONNEG else lam.form)
    return (lam,)


def _where(mask: np.ndarray, form: Form) -> Form:
    if mask.ndim == 1 and not mask.all():
        return form.entries(np.flatnonzero(mask))
    return form.multiply(cp.Constant(1.0 * mask))


def _finite(bound: Any, side: int) -> tuple[Any, np.ndarray]:
    """A lower (−1) or upper (1) bound with zeros for its absent entries, and where those are."""
    if bound.is_constant() and not bound.parameters() and not bound.variables():
        value = dense(bound.value)
        if (absent := side * value >= NO_BOUND).any():
            return cp.Constant(np.where(absent, 0.0, value)), absent
    return bound, np.array(False)


def _semidefinite(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    z = sweep.symbol(constraint.expr.shape, "semidefinite", symmetric=True)
    sweep.require(semidefinite, z.form, owner=z)
    sweep.push(constraint.expr, -z.form)
    return (z,)


def _cone(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    symbols = tuple(sweep.symbol(arg.shape, "cone") for arg in constraint.args)
    sweep.require(
        lambda *forms: _dual_cone(constraint, *(form.expr() for form in forms)),
        *(z.form for z in symbols),
    )
    for arg, z in zip(constraint.args, symbols, strict=True):
        sweep.push(arg, -z.form)
    return symbols


def _dual_cone(cone: Any, *z: Any) -> Any:
    if op(cone) is Op.SOC:
        return cp.SOC(z[0], z[1], cone.axis)
    if op(cone) is Op.RSOC:
        return cp.RSOC(*z, cone.axis)
    if op(cone) is Op.EXP_CONE:
        return cp.ExpCone(-z[1], -z[0], np.e * z[2])
    if op(cone) is Op.POW_CONE_ND:
        return cp.PowConeND(z[0] / cone.alpha, z[1], cone.alpha, cone.axis)
    alpha = cone.alpha if z[0].shape else cone.alpha[0]
    return cp.PowCone3D(z[0] / alpha, z[1] / (1 - alpha), z[2], alpha)
