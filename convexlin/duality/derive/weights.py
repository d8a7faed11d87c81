"""What the conjugates need to know about a weight c, and ways to write sums with it."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap

from convexlin.duality.derive.forms import Form, Symbol
from convexlin.duality.derive.scale import ONE, Part, dense, reshaped


def is_positive(c: Form) -> bool:
    """Whether one can divide by c, now and after any change of parameters."""
    if c.symbols:
        return False
    expr = c.expr()
    return not expr.parameters() and bool(np.all(dense(expr.value) > 0))


def weighted(c: Form, body: Any) -> Part:
    """Σ c ∘ body, for a constant c of one sign."""
    scale = c.as_scale()
    if scale is None:
        sign, weights = (-ONE, -c) if c.factored()[0].number < 0 else (ONE, c)
        if weights.expr().is_nonpos():
            sign, weights = -sign, -weights
        scale, body = sign, cp.multiply(as_nonnegative(weights.expr()), body)
    return scale, cp.sum(body) if body.size > 1 else reshaped(body, ())


def as_nonnegative(weight: Any) -> Any:
    """DCP proved the sign in the primal, but its rules may not find it again in the dual."""
    return weight if weight.is_nonneg() else nonneg_wrap(weight)


def summed(node: Any, s: Form) -> Form:
    """s summed along the axes that ``node`` reduces."""
    if node.size == 1:
        return s.gather(node.shape)
    axis, shape = node.axis, node.shape
    return s.map("sum", ("axis", axis), shape, lambda e: reshaped(cp.sum(e, axis=axis), shape))


def natural(s: Symbol, arg: Any) -> Form:
    """±s for an even function. On Xw − y the sign is −, so that the dual reads yᵀs, as in books."""
    offsets = [a for a in arg.args if a.is_constant()] if isinstance(arg, AddExpression) else []
    flipped = arg.is_affine() and any(isinstance(offset, NegExpression) for offset in offsets)
    return -s.form if flipped else s.form
