"""Values and magnitudes of CVXPY expressions, recomputed from their leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.nodes import applied, domain, exact_exponent, exponent
from convexlin._cvxpy.ops import Op, is_affine_atom, is_opaque, op
from convexlin._cvxpy.tree import summands
from convexlin._cvxpy.values import dense, values_kept

# Atoms with f(s u) = s f(u) for s > 0, where u is all of their arguments.
_SUBLINEAR = {
    *(Op.ABS, Op.MAXIMUM, Op.MINIMUM, Op.MAX, Op.MIN, Op.CUMMAX, Op.SUM_LARGEST, Op.GEO_MEAN),
    *(Op.NORM1, Op.NORM_INF, Op.PNORM, Op.NORM_NUC, Op.SIGMA_MAX),
    *(Op.LAMBDA_MAX, Op.LAMBDA_SUM_LARGEST),
}
_DEGREES = {
    Op.QUAD_OVER_LIN: [2.0, -1.0],
    Op.MATRIX_FRAC: [2.0, -1.0],
    Op.QUAD_FORM: [2.0, 1.0],
    Op.DOTSORT: [1.0, 1.0],
    Op.TR_INV: [-1.0],
}


def is_quadratic(node: Any) -> bool:
    """Whether the node is a square, quadratic form or Huber function of an affine expression."""
    smooth = op(node) in (Op.QUAD_FORM, Op.QUAD_OVER_LIN, Op.HUBER) or (
        op(node) is Op.POWER and exponent(node) == 2
    )
    return smooth and node.args[0].is_affine() and all(a.is_constant() for a in node.args[1:])


def degrees(node: Any) -> list[float] | None:
    """The degree of homogeneity in each argument. None for a sublinear atom or any other."""
    if op(node) is Op.POWER:
        return [exact_exponent(node) if exponent(node) is None else float(exponent(node))]
    return _DEGREES.get(op(node))


def is_sublinear(node: Any) -> bool:
    return op(node) in _SUBLINEAR


def terms(expr: Any) -> list[Any]:
    """The summands of ``expr`` that hold variables, without their signs."""
    return [term for _, term in summands(expr) if term.variables()]


def value(node: Any, zero: bool = False) -> Any:
    """The value of ``node``, at the origin if ``zero``.

    A solver may leave the argument of an entropy at −1e-11. Such an argument counts as 0 here,
    and how far it strayed is judged with the other constraints.
    """
    if isinstance(node, cp.Variable):
        return np.zeros(node.shape) if zero else dense(node.value)
    if op(node) is Op.LEAF or not node.variables():
        return node.value
    if is_opaque(node):
        with values_kept(node.variables()):
            return node.value
    values = [value(arg, zero) for arg in node.args]
    if not is_affine_atom(node):
        floored = {id(c.args[1]) for c in domain(node) if op(c) is Op.INEQUALITY}
        values = [
            np.maximum(dense(entry), 1e-300) if id(arg) in floored else dense(entry)
            for arg, entry in zip(node.args, values, strict=True)
        ]
    try:
        return _shaped(node, applied(node, values))
    except np.linalg.LinAlgError:  # xᵀP⁻¹x at a singular P
        return np.full(node.shape, np.inf)


def number(objective: Any) -> float:
    """The `value` of an expression with one entry."""
    return dense(value(objective)).item()


def magnitude(node: Any, size: Callable[[Any], np.ndarray], deep: bool = True) -> Any:
    """What ``node`` would be if nothing in it cancelled, as |A||x| + |b| is for Ax + b.

    ``size`` gives each variable's magnitude. Unless ``deep``, a nonlinear atom counts as its value.
    """
    if isinstance(node, cp.Variable):
        return size(node)
    if not node.variables():
        entries = abs(node.value)
        return entries if sp.issparse(entries) else np.where(np.isinf(entries), 0.0, entries)
    if not is_affine_atom(node) and (not deep or is_opaque(node)):
        return np.nan_to_num(abs(dense(value(node))), posinf=0.0)
    sizes = [magnitude(arg, size, deep) for arg in node.args]
    if is_affine_atom(node):
        return abs(_shaped(node, applied(node, sizes)))
    if _grows_from_zero(node):
        return np.nan_to_num(_at_sizes(node, sizes))
    actual = magnitude(node, size, deep=False)
    if op(node) is Op.QUAD_OVER_LIN:
        # At an exact fit the value is 0, and says nothing of the numerator's terms.
        return np.maximum(actual, np.nan_to_num(_at_sizes(node, sizes), posinf=0.0))
    # A logarithm that happens to be 0 is still a thing of size 1.
    return actual if degrees(node) else actual + 1.0


def _grows_from_zero(node: Any) -> bool:
    """Whether the atom vanishes with its arguments, so that their sizes give its own."""
    if is_sublinear(node) or op(node) is Op.HUBER:
        return True
    powers = degrees(node)
    if powers is None:
        return False
    return all(p > 0 or arg.is_constant() for p, arg in zip(powers, node.args, strict=True))


def _at_sizes(node: Any, sizes: list[Any]) -> np.ndarray:
    return abs(dense(_shaped(node, applied(node, [dense(size) for size in sizes]))))


def quadratic_slope(node: Any, at: np.ndarray | None = None) -> np.ndarray:
    """The derivative of a quadratic atom in each entry of its argument; its size, given ``at``."""
    u = dense(value(node.args[0])) if at is None else at
    if op(node) is Op.QUAD_FORM:
        matrix = node.args[1].value if at is None else abs(node.args[1].value)
        return np.reshape((matrix + matrix.T) @ u.ravel(), u.shape)
    if op(node) is Op.HUBER:
        return 2 * np.clip(u, -node.M.value, node.M.value)
    return 2 * u / (node.args[1].value if op(node) is Op.QUAD_OVER_LIN else 1)


def _shaped(node: Any, result: Any) -> Any:
    return result if sp.issparse(result) else np.reshape(result, node.shape, order="F")
