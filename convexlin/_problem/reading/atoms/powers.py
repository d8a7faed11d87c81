"""Powers and roots, Huber's function, quadratic forms and geometric means."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.nodes import exact_exponent, exponent, mean_weights, takes_negatives
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.values import dense
from convexlin._problem.ball import Ball, rounded
from convexlin._problem.functions.geometric_mean import NegativeGeometricMean
from convexlin._problem.functions.piecewise import (
    NONPOSITIVE,
    Piecewise,
)
from convexlin._problem.functions.power import Power
from convexlin._problem.functions.quadratic_form import QuadraticForm
from convexlin._problem.functions.quadratic_over_linear import QuadraticOverLinear
from convexlin._problem.reading.atoms.rules import REWRITES, grouped, reads
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression, joined
from convexlin._problem.reading.linear import Read, broadcast, constant, numbered, owners


def _squares(arg: Any, read: Read, builder: Builder, limit: float = np.inf) -> Expression:
    """Each entry's square, which goes on as a straight line beyond ``limit``."""
    if op(arg) is Op.ABS:
        return _squares(arg.args[0], read, builder, limit)
    if op(arg) is Op.PNORM and exact_exponent(arg) == 2 and limit == np.inf:
        return _squares(arg.args[0], read, builder).summed(owners(arg), arg.size)
    if op(arg) is Op.NEGATE:
        return _squares(arg.args[0], read, builder, limit)
    if (z := _one_side(arg, read)) is not None:
        return builder.call(Piecewise(0.0, 2 * limit, 0.5), z)
    return builder.call(Piecewise(-2 * limit, 2 * limit, 0.5), read(arg))


def _one_side(arg: Any, read: Read) -> Expression | None:
    """The z with |arg| = max(z, 0), if it is written as a maximum or a minimum with 0."""
    if op(arg) in (Op.MAXIMUM, Op.MINIMUM) and len(arg.args) == 2:
        for zero, other in (arg.args, arg.args[::-1]):
            if not (zero.variables() or constant(zero, read).any()):
                z = broadcast(read(other), other.shape, arg.shape)
                return z if op(arg) is Op.MAXIMUM else -z
    return None


def _powers(arg: Any, p: float, read: Read, builder: Builder) -> Expression:
    """|arg|ᵖ for p > 1."""
    if op(arg) in (Op.ABS, Op.NEGATE):
        return _powers(arg.args[0], p, read, builder)
    if op(arg) is Op.PNORM and float(exponent(arg)) == p:
        return _powers(arg.args[0], p, read, builder).summed(owners(arg), arg.size)
    if (z := _one_side(arg, read)) is not None:
        return builder.call(Power(p, "zero"), z)
    return builder.call(Power(p, "mirrored"), read(arg))


@reads(Op.POWER)
def _power(node: Any, read: Read, builder: Builder) -> Expression | None:
    (arg,), p = node.args, exact_exponent(node)
    if p == 0:
        return Expression.constant(np.ones(node.size))
    if p == 1:
        return read(arg)
    if exponent(node) in (0, 1):  # CVXPY has rounded it, and takes the term for an affine one
        return None
    if p < 1:
        function = Power(p)
        return builder.call(function, read(arg)).scaled(function.sign)
    signed = takes_negatives(node)
    if (arg.is_nonneg() and arg.is_convex()) or (
        signed and (arg.is_affine() or (arg.is_nonpos() and arg.is_concave()))
    ):
        return _squares(arg, read, builder) if p == 2 else _powers(arg, p, read, builder)
    # Where a convex argument is negative, CVXPY solves one function and evaluates another.
    return builder.call(Power(p), read(arg)) if arg.is_affine() else None


@reads(Op.HUBER)
def _huber(node: Any, read: Read, builder: Builder) -> Expression | None:
    if node.M.variables():
        return None
    if not (limit := float(constant(node.M, read)[0])):
        return Expression.constant(np.zeros(node.size))
    return _squares(node.args[0], read, builder, limit)


@reads(Op.QUAD_OVER_LIN)
def _sum_of_squares(node: Any, read: Read, builder: Builder) -> Expression | None:
    arg, divisor = node.args
    if divisor.variables():
        t, z = builder.affine(read(divisor)), builder.affine(grouped(node, read(arg)))
        builder.add(NONPOSITIVE, -t)
        groups = np.column_stack([numbered((node.size, z.size // node.size)), [z.size] * node.size])
        return builder.call(QuadraticOverLinear(groups.shape[1]), joined([z, t])[groups.ravel()])
    if not (below := constant(divisor, read)[0]) > 0:
        return None
    sums = _squares(arg, read, builder).summed(owners(node), node.size)
    return sums if below == 1 else sums.scaled(rounded(np.full(node.size, 1 / below)))


@reads(Op.QUAD_FORM)
def _quadratic_form(node: Any, read: Read, builder: Builder) -> Expression | None:
    arg, matrix = node.args
    if not arg.variables():
        z = Ball(constant(arg, read))
        row, column = np.divmod(np.arange(matrix.size), arg.size)
        weighed = read(matrix).scaled(z[row]).scaled(z[column])
        return weighed.summed(np.zeros(matrix.size, dtype=int), 1)
    Q: Any = sp.csr_array(matrix.value) if sp.issparse(matrix.value) else dense(matrix.value)
    Q = Q.reshape(arg.size, arg.size)
    diagonal, sign = Q.diagonal(), 1.0 if node.is_convex() else -1.0
    nonzeros = Q.count_nonzero() if sp.issparse(Q) else np.count_nonzero(Q)
    if nonzeros == np.count_nonzero(diagonal) and (sign * diagonal >= 0).all():
        return _squares(arg, read, builder).mapped(Ball(sp.csr_array(diagonal[None, :])))
    return builder.call(QuadraticForm(Q if sign > 0 else -Q), read(arg)).scaled(sign)


@reads(Op.GEO_MEAN)
def _geometric_mean(node: Any, read: Read, builder: Builder) -> Expression:
    """CVXPY matches the weights to the entries column by column."""
    (arg,), weights = node.args, mean_weights(node)
    axes = np.arange(arg.ndim) if node.axis is None else np.atleast_1d(node.axis) % arg.ndim
    entries = np.moveaxis(numbered(arg.shape), tuple(axes[::-1]), range(-len(axes), 0))
    z = read(arg)[entries.reshape(node.size, -1)[:, weights > 0].ravel()]
    if z.size == node.size:  # CVXPY gives the mean of one entry no domain
        return z
    return -builder.call(NegativeGeometricMean(weights[weights > 0]), z)


REWRITES[Op.POWER] = (
    "Write a convex base as cp.pos(base), and give a p near 0 or 1 with approx=False"
)
REWRITES[Op.QUAD_OVER_LIN] = "Make its denominator positive"
REWRITES[Op.MATRIX_FRAC] = (
    "Put a 1 x 1 variable t in its place, with cp.bmat([[P, x], [x.T, t]]) >> 0"
)
