"""An objective without its constants, which move no minimizer but would hide every residual.

Residuals are relative to the objective's size, and 10¹⁸ + f(x) has lost the digits of f(x) too. So
each node is split as  expression + offset,  by identities that hold near the point:

    A(u + k) = Au + Ak                 for sums, means, stacks and products with constants
    max(u + k) = max(u) + k            and so for min and log_sum_exp
    |u + k| = |u + c| + k − c          if k and c are both far above |u|, as at an outlier
    ‖(u, k)‖² = ‖u‖² + k²

The KKT conditions are local, so they are the same for the expression that is left.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import applied, rebuilt
from convexlin._cvxpy.ops import Op, is_affine_atom, op
from convexlin._cvxpy.values import dense
from convexlin.duality.kkt import tree

# In units of all else in an atom's argument: an offset beyond _FAR is a constant, and a kink that
# is moved to _NEAR is still well clear of the point.
_FAR, _NEAR = 1000, 10
# The constant arguments of other affine atoms are coefficients.
_ADDITIVE = {Op.ADD, Op.HSTACK, Op.VSTACK, Op.CONCATENATE}


class _Split(NamedTuple):
    expr: Any
    offset: np.ndarray


def without_constants(objective: Any) -> Any:
    """An expression that differs from ``objective`` by a constant near its variables' values."""
    return _split(objective, 0.0).expr


def _split(node: Any, least: float) -> _Split:
    """Constants up to ``least`` stay in the expression."""
    whole = _Split(node, np.zeros(node.shape))
    if not node.variables():
        value = dense(node.value)
        offset = np.where(np.isfinite(value) & (abs(value) > least), value, 0.0)
        return _Split(cp.Constant(value - offset), offset) if offset.any() else whole
    if is_affine_atom(node):
        return _split_affine(node, least) or whole
    rule = _RULES.get(op(node))
    return (rule and _split_atom(node, rule)) or whole


def _split_affine(node: Any, least: float) -> _Split | None:
    args = [
        _split(arg, least) if arg.variables() or op(node) in _ADDITIVE else _Split(arg, arg.value)
        for arg in node.args
    ]
    if all(new.expr is old for new, old in zip(args, node.args, strict=True)):
        return None
    offset = _value_at(node, [arg.offset for arg in args])
    return _Split(rebuilt(node, [arg.expr for arg in args]), offset)


def _split_atom(node: Any, rule: _Rule) -> _Split | None:
    # Small constants say where a kink is, and would lose their digits in one sum with a huge one.
    args = [_split(arg, 0.0 if rule is _without_fixed_entries else _FAR) for arg in node.args]
    old, new = [arg.offset for arg in args], rule(node, args)
    if all(np.all(before == after) for before, after in zip(old, new, strict=True)):
        return None
    atom = rebuilt(node, [arg.expr + offset for arg, offset in zip(args, new, strict=True)])
    # The copy of a norm forgets keepdims.
    atom = atom if atom.shape == node.shape else cp.reshape(atom, node.shape, order="F")
    return _Split(atom, _value_at(node, old) - _value_at(node, new))


def _levelled(node: Any, args: list[_Split]) -> list[np.ndarray]:
    """A maximum's offsets, measured from the largest, and with the hopeless ones brought nearer."""
    sign = -1 if op(node) in (Op.MIN, Op.MINIMUM) else 1
    offsets = sign * np.array(np.broadcast_arrays(*(arg.offset for arg in args)))
    sizes = np.array(np.broadcast_arrays(*(_size(arg) for arg in args)))
    rivals = (0,) if len(args) > 1 else _reduced_axes(node)
    top, far = offsets.max(rivals, keepdims=True), _FAR * sizes.max(rivals, keepdims=True)
    level = np.where(abs(top) > far, top, 0.0)
    return list(sign * np.maximum(offsets - level, top - level - far))


def _reduced_axes(node: Any) -> tuple[int, ...] | None:
    """Counted from the end, so that they also hold for a stack of arguments."""
    ndim = node.args[0].ndim
    return None if node.axis is None else tuple(np.atleast_1d(node.axis) % ndim - ndim)


def _pulled_in(node: Any, args: list[_Split]) -> list[np.ndarray]:
    """The offsets of an atom that is affine far from 0 on either side."""
    (arg,) = args
    if not node.args[0].is_affine():
        return [arg.offset]
    size = _size(arg) + (node.M.value if op(node) is Op.HUBER else 0)
    return [np.where(abs(arg.offset) > _FAR * size, np.sign(arg.offset) * _NEAR * size, arg.offset)]


def _without_fixed_entries(node: Any, args: list[_Split]) -> list[np.ndarray]:
    """The offsets of squares, of which those that no variable enters are dropped."""
    offsets = [arg.offset for arg in args]
    if tree.is_quadratic(node):
        offsets[0] = np.where(_moves(args[0].expr), offsets[0], 0.0)
    return offsets


def _size(arg: _Split) -> np.ndarray:
    """All but a common offset: the variables' terms, the spread of the offsets, and at least 1."""
    terms = dense(tree.magnitude(arg.expr, lambda variable: abs(dense(variable.value))))
    offsets = arg.offset[_moves(arg.expr)]
    # Where most offsets are large and differ, they are data in large units.
    spread = np.median(abs(offsets - np.median(offsets))) if offsets.size else 0.0
    return 1 + terms + spread


def _moves(expr: Any) -> np.ndarray:
    return dense(tree.magnitude(expr, lambda variable: np.ones(variable.shape))) != 0


def _value_at(node: Any, values: list[Any]) -> np.ndarray:
    return dense(applied(node, values)).reshape(node.shape, order="F")


_Rule = Callable[[Any, list[_Split]], list[np.ndarray]]
_RULES: dict[Op, _Rule] = {
    **dict.fromkeys((Op.MAX, Op.MIN, Op.MAXIMUM, Op.MINIMUM, Op.LOG_SUM_EXP), _levelled),
    **dict.fromkeys((Op.ABS, Op.NORM1, Op.HUBER), _pulled_in),
    **dict.fromkeys((Op.POWER, Op.QUAD_OVER_LIN), _without_fixed_entries),
}
