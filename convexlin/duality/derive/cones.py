"""Multipliers of constraints, and the fallback of an atom to cones.

    f ≤ g   adds  +⟨λ, f − g⟩,  λ ≥ 0          f = g   adds  +⟨ν, f − g⟩
    e ∈ K   adds  −⟨z, e⟩,  z in the dual cone

These are the signs of CVXPY's ``dual_value``.
"""

from __future__ import annotations

from functools import singledispatch
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from cvxpy.reductions.cone2cone.approx import ApproxCone2Cone
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from convexlin.duality.derive.forms import Form, Symbol
from convexlin.duality.derive.lagrangian import nonnegative, semidefinite, zero
from convexlin.duality.kkt.tree import dense
from convexlin.errors import InputError

if TYPE_CHECKING:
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
    if isinstance(node, PartialProblem):
        value, constraints = node.args[0].objective.expr, node.args[0].constraints
    elif isinstance(node, indicator):
        value, constraints = cp.Constant(0.0), node.args
    else:
        method = next((CANON_METHODS[k] for k in type(node).__mro__ if k in CANON_METHODS), None)
        if method is None:
            raise InputError(
                f"CVXPY has no conic form of the atom {type(node).__name__}, so it has no dual "
                "here. Write it with other atoms.",
                argument="problem",
            )
        sweep.found.fallbacks.append(node)
        args = [arg if arg.is_affine() else cp.Variable(arg.shape) for arg in node.args]
        value, constraints = method(node, args)
        constraints = list(constraints) + [
            arg <= bound if arg.is_convex() else arg >= bound
            for arg, bound in zip(node.args, args, strict=True)
            if bound is not arg
        ]
    value = cp.Expression.cast_to_const(value)
    sweep.push(value, c.gather(value.shape))
    for constraint in constraints:
        constrain(sweep, constraint)


@singledispatch
def _multipliers(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    method = ApproxCone2Cone.CANON_METHODS.get(type(constraint))
    if method is None:
        raise InputError(
            f"A constraint of type {type(constraint).__name__} is not a convex cone, so there "
            "is no dual with the same value. Dualize a convex relaxation of it.",
            argument="problem",
        )
    sweep.found.fallbacks.append(constraint)
    first, rest = method(constraint, constraint.args)
    for part in (first, *rest):
        constrain(sweep, part)
    return ()


@_multipliers.register(Equality)
@_multipliers.register(cp.Zero)
def _equality(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    nu = sweep.symbol(constraint.expr.shape, "equality")
    sweep.push(constraint.expr, nu.form)
    return (nu,)


@_multipliers.register(Inequality)
@_multipliers.register(cp.NonNeg)
@_multipliers.register(cp.NonPos)
def _inequality(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    expr = constraint.expr
    lam = sweep.symbol(expr.shape, "inequality")
    sweep.require(nonnegative, lam.form, owner=lam)
    if isinstance(constraint, Inequality):
        (low, no_low), (high, no_high) = map(_finite, constraint.args, (-np.inf, np.inf))
        absent = np.broadcast_to(no_low | no_high, expr.shape)
        if absent.any():
            expr = low - high
            sweep.require(zero, lam.form.multiply(cp.Constant(1.0 * absent)))
    sweep.push(expr, -lam.form if isinstance(constraint, cp.NonNeg) else lam.form)
    return (lam,)


def _finite(bound: Any, infinity: float) -> tuple[Any, np.ndarray]:
    """A bound with zeros for its infinite entries, and where those are."""
    if bound.is_constant() and not bound.parameters() and not bound.variables():
        value = dense(bound.value)
        if (absent := value == infinity).any():
            return cp.Constant(np.where(absent, 0.0, value)), absent
    return bound, np.array(False)


@_multipliers.register(cp.PSD)
def _semidefinite(constraint: Any, sweep: Sweep) -> tuple[Symbol, ...]:
    z = sweep.symbol(constraint.expr.shape, "semidefinite", symmetric=True)
    sweep.require(semidefinite, z.form, owner=z)
    sweep.push(constraint.expr, -z.form)
    return (z,)


@_multipliers.register(cp.SOC)
@_multipliers.register(cp.ExpCone)
@_multipliers.register(cp.PowCone3D)
@_multipliers.register(cp.PowConeND)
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
    if isinstance(cone, cp.SOC):
        return cp.SOC(z[0], z[1], cone.axis)
    if isinstance(cone, cp.ExpCone):
        return cp.ExpCone(-z[1], -z[0], np.e * z[2])
    if isinstance(cone, cp.PowConeND):
        return cp.PowConeND(z[0] / cone.alpha, z[1], cone.alpha, cone.axis)
    alpha = cone.alpha if z[0].shape else cone.alpha[0]
    return cp.PowCone3D(z[0] / alpha, z[1] / (1 - alpha), z[2], alpha)
