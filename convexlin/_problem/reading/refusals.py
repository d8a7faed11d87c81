"""What a problem must satisfy to be read, and the error for a part that does not."""

from __future__ import annotations

from typing import Any, Literal

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import dense
from convexlin._problem.functions.base import Numbers

Cause = Literal["atom", "integer", "convexity", "data"]
_PRODUCTS = (Op.MATMUL, Op.MULTIPLY, Op.DIVIDE, Op.KRON, Op.CONVOLVE, Op.QUAD_FORM)


class Unreadable(Exception):
    """``node`` is a term, a constraint or a variable, and ``reason`` says what is wrong with it.

    The ``cause`` is "atom" if another convex solver may take it.
    """

    def __init__(self, node: Any, reason: str, cause: Cause = "atom") -> None:
        super().__init__(reason)
        self.node, self.reason, self.cause = node, reason, cause


def require_convex(stated: cp.Problem) -> None:
    for node in walk([stated]):
        if op(node) is Op.LEAF:
            _require_real(node)
    for part in (stated.objective, *stated.constraints):
        if not part.is_dcp():
            # The smallest term that breaks the rules is the most useful to name.
            broken = [node for node in walk(part.args) if not node.is_dcp()]
            innermost = (n for n in broken if all(arg.is_dcp() for arg in n.args))
            node = next(innermost, part if isinstance(part, cp.Constraint) else part.args[0])
            raise Unreadable(node, "CVXPY's rules (DCP) do not show it to be convex", "convexity")


def _require_real(leaf: Any) -> None:
    """A variable must range over real numbers, and a parameter must hold the ones it declares."""
    if isinstance(leaf, cp.Parameter) and leaf.value is None:
        raise Unreadable(leaf, "it has no value", "data")
    if leaf.is_complex():
        raise Unreadable(leaf, "it is complex")
    if isinstance(leaf, cp.Parameter):
        values = _stored(leaf)  # CVXPY lets a value miss its declared sign by a little
        if (leaf.is_nonneg() and (values < 0).any()) or (leaf.is_nonpos() and (values > 0).any()):
            raise Unreadable(leaf, "its value has the sign that its declaration excludes", "data")
    if isinstance(leaf, cp.Variable) and (leaf.attributes["integer"] or leaf.attributes["boolean"]):
        reason = "it is restricted to integers, so the problem is not convex"
        raise Unreadable(leaf, reason, "integer")


def constant_values(node: Any) -> Numbers:
    """Of a term without variables, row by row. They may be infinite."""
    values = dense(node.value).ravel()
    if np.isnan(values).any():
        raise Unreadable(node, f"it is NaN at position {np.argmax(np.isnan(values))}", "data")
    return values


def require_finite_factors(node: Any) -> None:
    for arg in node.args if op(node) in _PRODUCTS else ():
        if arg.variables():
            continue
        values = np.atleast_1d(_stored(arg))
        if op(node) is Op.DIVIDE and not values.all():
            raise Unreadable(node, "it divides by zero", "data")
        if not np.isfinite(values).all():
            where = tuple(map(int, np.argwhere(~np.isfinite(values))[0]))
            position = "" if sp.issparse(arg.value) else f" at position {where}"
            reason = f"it is {values[where]}{position}, and multiplies a variable"
            raise Unreadable(arg, reason, "data")


def require_finite_offsets(stated: cp.Problem, offsets: Numbers) -> None:
    """Of the finished problem, from which the infinite bounds have been dropped."""
    if np.isfinite(offsets).all():
        return
    terms = (node for node in walk([stated]) if isinstance(node, cp.Expression))
    infinite = [node for node in terms if not node.variables() and np.isinf(_stored(node)).any()]
    if holder := sorted(infinite, key=lambda node: op(node) is not Op.LEAF):
        raise Unreadable(holder[0], "it is infinite, which only a bound may be", "data")
    reason = "the constants in it or in a constraint overflow when they are combined"
    raise Unreadable(stated.objective.args[0], reason, "data")


def _stored(node: Any) -> Numbers:
    value = node.value
    return value.data if sp.issparse(value) else np.asarray(value)
