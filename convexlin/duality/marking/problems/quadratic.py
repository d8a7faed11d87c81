"""Quadratic terms as students write them, in a form whose curvature CVXPY can see.

CVXPY rejects many valid Gram matrices, ``psd_wrap`` accepts invalid ones, and a product such as
``0.5 * a @ Q @ a`` or Σᵢⱼ aᵢaⱼQᵢⱼ is never DCP. A polynomial p of degree 2 is read from its values:

    p(x) = p(0) + gᵀx + xᵀHx,    2Hᵢⱼ = p(eᵢ + eⱼ) − p(eᵢ) − p(eⱼ) + p(0)
"""

from __future__ import annotations

import math
from itertools import combinations_with_replacement
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.build import added_up
from convexlin._cvxpy.nodes import free_entries
from convexlin._cvxpy.ops import Op, is_affine_atom, op
from convexlin._cvxpy.tree import rewritten, summands, walk
from convexlin._cvxpy.values import dense, set_value, symmetrized, values_kept
from convexlin.duality.kkt.tree import is_quadratic, number

_MOST_UNKNOWNS = 100
# An eigenvalue below this share of the largest has no sign.
_ROUNDING = 1e-9


def with_products_gathered(problem: Any) -> Any:
    """The problem with the terms of degree 2 as one quadratic form, wherever it is not yet DCP."""
    parts = [problem.objective, *(c for c in problem.constraints if op(c) is Op.INEQUALITY)]
    sides = [side for part in parts if not part.is_dcp() for side in part.args]
    return rewritten(problem, {id(side): _gathered(side) for side in sides if side.size == 1})


def _gathered(expr: Any) -> Any:
    terms = [term if sign > 0 else -term for sign, term in summands(expr)]
    products = [term for term in terms if _degree(term) == 2]
    read = (
        _coefficients(added_up(products) if len(products) > 1 else products[0])
        if products
        else None
    )
    if read is None:
        return expr
    x, H, g, origin = read
    return sum((term for term in terms if _degree(term) != 2), cp.quad_form(x, H) + g @ x + origin)


def as_square(expr: Any) -> tuple[int, Any]:
    """±1 and an affine r, if the expression is ±‖r‖². Otherwise 0 and None."""
    read = _coefficients(expr) if expr.size == 1 and _degree(expr) == 2 else None
    if read is None:
        return 0, None
    x, H, g, origin = read
    spectrum, axes = np.linalg.eigh(np.block([[H, g[:, None] / 2], [g / 2, origin]]))
    clear = abs(spectrum) > _ROUNDING * abs(spectrum).max()
    signs = np.unique(np.sign(spectrum[clear]))
    if len(signs) != 1:
        return 0, None
    root = (axes[:, clear] * np.sqrt(abs(spectrum[clear]))).T
    return int(signs[0]), root[:, :-1] @ x + root[:, -1]


def _degree(node: Any) -> float:
    """The degree as a polynomial, or ∞."""
    if not node.variables():
        return 0
    if isinstance(node, cp.Variable):
        return math.inf if node.attributes["diag"] or free_entries(node) is not None else 1
    if not is_affine_atom(node):
        return 2 if is_quadratic(node) and op(node) is not Op.HUBER else math.inf
    degrees = [_degree(arg) for arg in node.args]
    if op(node) is Op.DIVIDE:
        return math.inf if degrees[1] else degrees[0]
    # Other bilinear atoms, such as kron, are affine by DCP rules only if one factor is constant.
    linear = node.is_atom_convex() and node.is_atom_concave()
    if op(node) in (Op.MATMUL, Op.MULTIPLY):
        return sum(degrees)
    return max(degrees) if linear else math.inf


def _coefficients(polynomial: Any) -> tuple[Any, np.ndarray, np.ndarray, float] | None:
    """x, H, g and p(0)."""
    variables = polynomial.variables()
    ends = np.cumsum([variable.size for variable in variables])
    if ends[-1] > _MOST_UNKNOWNS:
        return None

    def at(x: np.ndarray) -> float:
        for variable, part in zip(variables, np.split(x, ends[:-1]), strict=True):
            set_value(variable, part.reshape(variable.shape, order="F"))
        return number(polynomial)

    unit, H = np.eye(ends[-1]), np.zeros((ends[-1], ends[-1]))
    with values_kept(variables):
        origin, axes = at(0 * unit[0]), np.array([at(e) for e in unit])
        for i, j in combinations_with_replacement(range(len(unit)), 2):
            H[i, j] = H[j, i] = (at(unit[i] + unit[j]) - axes[i] - axes[j] + origin) / 2
    x = cp.hstack([cp.vec(variable, order="F") for variable in variables])
    return x, H, axes - origin - np.diag(H), origin


def with_checked_matrices(problem: Any) -> tuple[Any, bool]:
    """The problem with the signs of its quadratic forms settled, and whether one is indefinite."""
    wrapped, indefinite = {}, False
    for form in (node for node in walk([problem]) if op(node) is Op.QUAD_FORM):
        x, matrix = form.args
        value = dense(matrix.value)
        spectrum = np.linalg.eigvalsh(symmetrized(value))
        rounding = _ROUNDING * abs(spectrum).max()
        if spectrum[0] >= -rounding:
            wrapped[id(form)] = cp.quad_form(x, cp.psd_wrap(matrix))
        elif spectrum[-1] <= rounding:
            wrapped[id(form)] = -cp.quad_form(x, cp.psd_wrap(-matrix))
        else:
            indefinite = True
    return rewritten(problem, wrapped), indefinite
