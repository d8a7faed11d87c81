"""Absolute values, maxima and minima, and the sum of the k largest entries.

sum_largest(z, k) = min over s of  k s + Σ max(zᵢ - s, 0)    (Rockafellar and Uryasev, 2000)
"""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._cvxpy.ops import Op, op
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.piecewise import (
    ABS,
    POSITIVE_PART,
)
from convexlin._problem.reading.atoms.rules import REWRITES, reads
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression, Maximum, joined, pieces_of
from convexlin._problem.reading.linear import Read, broadcast, owners


def largest(expression: Expression, owner: Numbers, size: int) -> Expression:
    """The maximum of the entries that each of ``size`` results owns."""
    pieces, entry = pieces_of(expression)
    if pieces.size == size:
        return pieces[np.argsort(owner[entry])]
    return Expression.of(Maximum(size, lambda: pieces, owner[entry]))


def _absolute(z: Expression, builder: Builder) -> Expression:
    z = builder.affine(z)
    owner = np.tile(np.arange(z.size), 2)
    return Expression.of(
        Maximum(z.size, lambda: joined([z, -z]), owner, lambda: builder.call(ABS, z))
    )


def magnitudes(arg: Any, read: Read, builder: Builder) -> Expression:
    """|arg|. By CVXPY's rules, one that is not affine has a known sign."""
    z = read(arg)
    if z.is_affine:
        return _absolute(z, builder)
    return z if arg.is_nonneg() else -z


@reads(Op.ABS)
def _abs(node: Any, read: Read, builder: Builder) -> Expression:
    return magnitudes(node.args[0], read, builder)


@reads(Op.MAXIMUM, Op.MINIMUM, Op.MAX, Op.MIN)
def _extreme(node: Any, read: Read, builder: Builder) -> Expression:
    if op(node) in (Op.MAX, Op.MIN):
        pieces, owner = read(node.args[0]), owners(node)
    else:
        pieces = joined([broadcast(read(arg), arg.shape, node.shape) for arg in node.args])
        owner = np.tile(np.arange(node.size), len(node.args))
    if op(node) in (Op.MAX, Op.MAXIMUM):
        return largest(pieces, owner, node.size)
    return -largest(-pieces, owner, node.size)


@reads(Op.SUM_LARGEST)
def _sum_largest(node: Any, read: Read, builder: Builder) -> Expression:
    (arg,), k = node.args, float(node.k)
    z, owner = read(arg), owners(node)
    if k >= arg.size // node.size:
        return z.summed(owner, node.size)
    if k == 1:
        return largest(z, owner, node.size)
    if op(arg) is Op.ABS and read(arg.args[0]).is_affine:  # the largest |z| are those of z and -z
        z, entry = pieces_of(z)
        owner = owner[entry]
    z = builder.affine(z[np.argsort(owner, kind="stable")])
    width, owner = z.size // node.size, np.sort(owner)
    place = width - int(np.ceil(k))

    def best(values: Numbers, _: Numbers) -> Numbers:
        return np.partition(values.reshape(-1, width), place, axis=1)[:, place]

    level = builder.auxiliary(node.size, z, best)
    return level.scaled(k) + builder.call(POSITIVE_PART, z - level[owner]).summed(owner, node.size)


REWRITES[Op.CUMMAX] = "Put a variable t in its place, with t >= x and cp.diff(t) >= 0"
REWRITES[Op.DOTSORT] = "Write it as a weighted sum of cp.sum_largest(x, k)"
