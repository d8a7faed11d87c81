"""Functions of the eigenvalues of a symmetric matrix.

lambda_max(Z) = min over s of  s  with  s I - Z ⪰ 0
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import EPS
from convexlin._cvxpy.ops import Op
from convexlin._problem.ball import Ball, rounded
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.logarithm import NegativeLog
from convexlin._problem.functions.piecewise import (
    NONNEGATIVE,
    ZERO,
)
from convexlin._problem.functions.power import Power
from convexlin._problem.functions.spectral import Spectral, spectrum_error
from convexlin._problem.reading.atoms.rules import REWRITES, reads
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression, Variables
from convexlin._problem.reading.linear import Read, numbered

_SYMMETRIC = 1e-12
"""Coefficients that differ by this share of their variable's largest are equal but for rounding."""


@reads(Op.LOG_DET)
def _log_det(node: Any, read: Read, builder: Builder) -> Expression:
    function = Spectral(NegativeLog(), node.args[0].shape[0])
    return -builder.call(function, triangle(function, read(node.args[0])))


@reads(Op.TR_INV)
def _trace_of_inverse(node: Any, read: Read, builder: Builder) -> Expression:
    function = Spectral(Power(-1.0), node.args[0].shape[0])
    return builder.call(function, triangle(function, read(node.args[0])))


@reads(Op.LAMBDA_MAX)
def _largest_eigenvalue(node: Any, read: Read, builder: Builder) -> Expression | None:
    """CVXPY evaluates the lower triangle, and constrains the upper one to equal it."""
    (arg,) = node.args
    if arg.ndim != 2:
        return None
    cone, entries, matrix = Spectral(NONNEGATIVE, arg.shape[0]), numbered(arg.shape), read(arg)
    above = np.triu_indices(cone.side, 1)
    skew = matrix[entries[above]] - matrix[entries.T[above]]
    if (uneven := _beyond_rounding(skew, matrix)).size:
        builder.add(ZERO, skew[uneven])
    z = triangle(cone, matrix[np.maximum(entries, entries.T).ravel()])
    diagonal = (cone.scale == 1).astype(float)

    def best(values: Numbers, error: Numbers) -> Numbers:
        largest = np.linalg.eigvalsh(cone.matrix(values))[-1:]
        sizes = abs(values) + abs(largest) * diagonal
        return largest + 3 * spectrum_error(cone.side, sizes, error + 4 * EPS * sizes)

    level = builder.auxiliary(1, z, best)
    builder.add(cone, level.mapped(Ball(sp.csr_array(diagonal[:, None]))) - z)
    return level


def _beyond_rounding(skew: Expression, matrix: Expression) -> Numbers:
    """The entries of ``skew`` that are more than the rounding of a symmetric matrix."""
    found = abs(skew.offset.value) > _SYMMETRIC * abs(matrix.offset.value).max()
    for source, M in skew.parts.items():
        entries = M.value.tocoo()
        largest = matrix.parts[source].size.max(axis=0).toarray().ravel()
        least = _SYMMETRIC * largest[entries.col] if isinstance(source, Variables) else 0.0
        found[entries.row[abs(entries.data) > least]] = True
    return np.flatnonzero(found)


def triangle(function: Spectral, matrix: Expression) -> Expression:
    """The argument of a spectral function, from the symmetric part of a matrix."""
    entries = numbered((function.side, function.side))
    both = matrix[entries[function.triangle]] + matrix[entries.T[function.triangle]]
    return both.scaled(rounded(function.scale / 2))


REWRITES[Op.LAMBDA_SUM_LARGEST] = (
    "Put k * s + cp.trace(Z) in its place, with Z >> 0 and Z >> X - s * I"
)
