"""Scalar constraints written in a loop, stacked so that they get one vector of multipliers.

Rows  aᵢᵀx ≤ bᵢ  become  Ax ≤ b,  and rows  ‖x − aᵢ‖ ≤ tᵢ  become a norm of a matrix's rows.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.balancing import NO_BOUND
from convexlin._cvxpy.build import equality
from convexlin._cvxpy.compiled import ForClarabel
from convexlin._cvxpy.nodes import exponent, given_name
from convexlin._cvxpy.ops import Op, is_affine_atom, op
from convexlin._cvxpy.tree import replaced, walk
from convexlin._cvxpy.values import dense, stored, uniform_value
from convexlin.duality.derive.pooling import centred
from convexlin.duality.derive.scale import ONE, Part, Scale, added, reshaped

_SHORTEST_LOOP = 3
_LARGEST_DENSE = 10_000
_NORMS = {Op.NORM1: 1, Op.NORM_INF: np.inf}


def stacked(problem: Any) -> dict[Any, list[Any]]:
    """The problem's constraints, in order. A new one, made from a loop, maps to the loop's rows."""
    loops: dict[Hashable, list[Any]] = {}
    for constraint in dict.fromkeys(problem.constraints):
        key = _pattern(constraint) if _is_row(constraint) else id(constraint)
        loops.setdefault(key, []).append(constraint)
    result: dict[Any, list[Any]] = {}
    for rows in loops.values():
        if len(rows) >= _SHORTEST_LOOP:
            result[_stack(rows)] = rows
        else:
            result |= {row: [] for row in rows}
    return result


def _is_row(constraint: Any) -> bool:
    if op(constraint) not in (Op.EQUALITY, Op.INEQUALITY) or constraint.shape or constraint.label:
        return False
    variables, constants = constraint.variables(), constraint.constants()
    affine = constraint.args[1:] if _distance(constraint.args[0]) else constraint.args
    return (
        {variable.ndim for variable in variables} in ({1}, {0, 1})
        and all(np.all(abs(stored(leaf.value)) < NO_BOUND) for leaf in constants)
        and not constraint.parameters()
        and not any(given_name(leaf) for leaf in constants if leaf.size == 1)
        and all(op(node) is Op.LEAF or is_affine_atom(node) for node in walk(affine))
    )


class _Distance(NamedTuple):
    """‖x − centre‖ₚ, or its square."""

    x: Any
    centre: Any
    p: float
    squared: bool


def _distance(expr: Any) -> _Distance | None:
    squared = op(expr) is Op.POWER and exponent(expr) == 2
    norm = expr.args[0] if squared else expr
    if op(norm) is Op.QUAD_OVER_LIN and not squared:
        if norm.args[1].variables() or Scale.of(norm.args[1]) != ONE:
            return None
        p, squared = 2.0, True
    elif op(norm) in _NORMS or (op(norm) is Op.PNORM and exponent(norm) == 2):
        p = _NORMS.get(op(norm), 2)
    else:
        return None
    found = centred(norm.args[0]) if norm.args[0].ndim == 1 else None
    return found and _Distance(*found, p, squared)


def _pattern(node: Any) -> Hashable:
    """The tree without its numbers and indices."""
    if isinstance(node, cp.Variable):
        return node.id
    return type(node), *(_pattern(arg) for arg in node.args)


def _stack(rows: list[Any]) -> Any:
    distances = [found for row in rows if (found := _distance(row.args[0]))]
    if distances:
        parts, offset = _affine([row.args[1] for row in rows])
        parts += [(ONE, cp.Constant(-offset))] if offset.any() else []
        return _distances(distances) <= added(parts)
    parts, right = _affine([row.expr for row in rows])
    left = cp.promote(added(parts), (len(rows),))
    if op(rows[0]) is Op.EQUALITY:
        return equality(left, right)
    if all(scale.number < 0 for scale, _ in parts):
        return cp.promote(added((-scale, body) for scale, body in parts), left.shape) >= -right
    return left <= right


def _distances(rows: list[_Distance]) -> Any:
    x, centre, p, squared = rows[0]
    centres = np.array([dense(row.centre.value) for row in rows])
    named = (a for a in centre.constants() if np.array_equal(dense(a.value), centres))
    matrix = next(named, cp.Constant(centres))
    norms = cp.norm(matrix - reshaped(x, (1, x.size)), p, axis=1)
    return cp.square(norms) if squared else norms


def _affine(exprs: list[Any]) -> tuple[list[Part], np.ndarray]:
    """Scalars as  Σ parts − b.  CVXPY's own reduction to a matrix gives their coefficients."""
    variables = exprs[0].variables()
    if not variables:
        return [], -np.array([dense(expr.value).item() for expr in exprs])
    total = sum(variable.size for variable in variables)
    # A plain stand-in keeps the variables' attributes out of the matrix, and their order known.
    point, starts = cp.Variable(total), np.cumsum([0, *(variable.size for variable in variables)])
    spans = [slice(*ends) for ends in pairwise(starts.tolist())]
    stand_ins = {
        id(variable): reshaped(point[span], variable.shape)
        for variable, span in zip(variables, spans, strict=True)
    }
    equations = [cp.Zero(replaced(expr, stand_ins)) for expr in exprs]
    compiled = ForClarabel(cp.Problem(cp.Minimize(0), equations))
    matrix = sp.csc_array(compiled.A)
    parts = [_product(matrix[:, span], x) for x, span in zip(variables, spans, strict=True)]
    return parts, compiled.b


def _product(matrix: Any, variable: Any) -> Part:
    """matrix @ variable. The sign is taken out, since most loops are written with ≥."""
    rows, columns = matrix.shape
    if variable.ndim == 0:
        column = dense(matrix).ravel()
        number = uniform_value(column)
        return (Scale(number), variable) if number else (-ONE, cp.multiply(-column, variable))
    number = uniform_value(matrix.diagonal())
    if rows == columns and number and matrix.count_nonzero() == rows:
        return Scale(number), variable
    full = 2 * matrix.nnz > rows * columns or rows * columns <= _LARGEST_DENSE
    return -ONE, cp.Constant(dense(-matrix) if full else -matrix) @ variable
