"""Norms of vectors and of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._cvxpy.nodes import exponent
from convexlin._cvxpy.ops import Op, op
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.nuclear import Nuclear
from convexlin._problem.functions.operator_norm import OperatorNorm
from convexlin._problem.functions.p_norm import PNorm
from convexlin._problem.reading.atoms.maxima import largest, magnitudes
from convexlin._problem.reading.atoms.rules import REWRITES, grouped, reads
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression
from convexlin._problem.reading.linear import Read, numbered, owners


@reads(Op.NORM1, Op.NORM_INF, Op.PNORM)
def _norm(node: Any, read: Read, builder: Builder) -> Expression | None:
    (arg,) = node.args
    p = {Op.NORM1: 1.0, Op.NORM_INF: np.inf}.get(op(node)) or float(exponent(node))
    if p == 1 or (arg.size == node.size and p >= 1):
        return magnitudes(arg, read, builder).summed(owners(node), node.size)
    if p == np.inf:
        return largest(magnitudes(arg, read, builder), owners(node), node.size)
    if p < 1:
        return None
    width = arg.size // node.size
    return builder.call(Norm(width) if p == 2 else PNorm(width, p), grouped(node, read(arg)))


@reads(Op.NORM_NUC, Op.SIGMA_MAX)
def _matrix_norm(node: Any, read: Read, builder: Builder) -> Expression | None:
    (arg,) = node.args
    if arg.ndim != 2:
        return None
    z = read(arg) if arg.shape[0] <= arg.shape[1] else read(arg)[numbered(arg.shape).T.ravel()]
    norm = Nuclear if op(node) is Op.NORM_NUC else OperatorNorm
    return builder.call(norm(*sorted(arg.shape)), z)


REWRITES[Op.PNORM] = "For p < 1, as in a harmonic mean, optimize or bound cp.sum(cp.power(x, p))"
