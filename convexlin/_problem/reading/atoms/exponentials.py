"""Exponentials, logarithms and entropies.

    log_sum_exp(z) = min over s of  s + Σ exp(zᵢ - s) - 1

Many or short sums of exponentials are instead  zₖ + log(1 + Σ exp(zᵢ - zₖ)),  for the last entry k.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import logsumexp, xlogy

from convexlin._cvxpy.ops import Op, op
from convexlin._problem.ball import rounded
from convexlin._problem.functions.base import Scalar
from convexlin._problem.functions.entropy import NegativeEntropy
from convexlin._problem.functions.exponential import Exponential
from convexlin._problem.functions.log_sum_exp import LogSumExp
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.piecewise import (
    NONPOSITIVE,
)
from convexlin._problem.functions.relative_entropy import RelativeEntropy
from convexlin._problem.functions.softplus import Softplus
from convexlin._problem.reading.atoms.rules import REWRITES, grouped, reads
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression, joined
from convexlin._problem.reading.linear import Read, broadcast, numbered, owners

_SHORT_SUM = 32
"""A few sums that are longer get a variable each: any one entry leaves the others little room."""


_ENTRYWISE: dict[Op, tuple[Scalar, float]] = {
    Op.EXP: (Exponential(), 1.0),
    Op.LOGISTIC: (Softplus(), 1.0),
    Op.LOG: (NegativeLog(), -1.0),
    Op.LOG1P: (NegativeLog(), -1.0),
    Op.ENTR: (NegativeEntropy(), -1.0),
}


@reads(*_ENTRYWISE)
def _entrywise(node: Any, read: Read, builder: Builder) -> Expression:
    (function, sign), z = _ENTRYWISE[op(node)], read(node.args[0])
    if op(node) is Op.LOG1P:
        z = z + Expression.constant(np.ones(z.size))
    return builder.call(function, z).scaled(sign)


@reads(Op.LOG_SUM_EXP)
def _log_sum_exp(node: Any, read: Read, builder: Builder) -> Expression:
    z, owner = builder.affine(grouped(node, read(node.args[0]))), np.sort(owners(node))
    if z.size == 2 * node.size:
        pair = sorted((z[np.arange(k, z.size, 2)] for k in (0, 1)), key=lambda e: len(e.parts))
        return pair[0] + builder.call(Softplus(), pair[1] - pair[0])
    width = z.size // node.size
    if width == 1:
        return z
    if width <= max(node.size, _SHORT_SUM):
        entries = numbered((node.size, width))
        last = entries[:, -1]
        differences = z[entries[:, :-1].ravel()] - z[np.repeat(last, width - 1)]
        return z[last] + builder.call(LogSumExp(width - 1), differences)
    level = builder.auxiliary(
        node.size, z, lambda v, _: logsumexp(v.reshape(node.size, -1), axis=1)
    )
    sums = builder.call(Exponential(), z - level[owner]).summed(owner, node.size)
    return level + sums - Expression.constant(np.ones(node.size))


@reads(Op.REL_ENTR, Op.KL_DIV)
def _relative_entropy(node: Any, read: Read, builder: Builder) -> Expression:
    x, y = (broadcast(read(arg), arg.shape, node.shape) for arg in node.args)
    p, q = x.offset.value, y.offset.value
    if not y.parts and (q >= 0).all() and y.offset.error is None:
        builder.add(NONPOSITIVE, x[np.flatnonzero(q == 0)])  # x log(x / 0) is finite only at 0
        value = builder.call(NegativeEntropy(), x) - x.scaled(rounded(np.log(q + (q == 0)), 4))
    elif not x.parts and (p >= 0).all() and x.offset.error is None:
        # By CVXPY's rules y is affine in kl_div, and may be concave in rel_entr.
        value = builder.call(NegativeLog(), y).scaled(p) + Expression(rounded(xlogy(p, p), 4))
    else:
        pairs = joined([x, y])[numbered((2, node.size)).T.ravel()]
        value = builder.call(RelativeEntropy(), pairs)
    return value - x + y if op(node) is Op.KL_DIV else value


REWRITES[Op.XEXP] = "Put a variable t in its place, with cp.square(x) + cp.rel_entr(x, t) <= 0"
