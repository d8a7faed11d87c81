"""Convex functions as they are written on paper, turned into the atoms that CVXPY knows them by.

    log Σᵢ wᵢ exp zᵢ = log_sum_exp(z + log w)       (k u) log u = −k entr(u)
    log(c + exp z) = log c + logistic(z − log c)    √q = ‖r‖  and  q/t = ‖r‖²/t,  where q = ‖r‖²

Each is an identity on the problem's feasible set, so no verdict rests on a guess.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import exponent
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import rewritten, summands, walk
from convexlin._cvxpy.values import dense, set_value, values_kept
from convexlin.duality.marking.problems.quadratic import as_square
from convexlin.duality.marking.problems.solving import ABSOLUTE, maximum


def with_idioms_read(problem: Any) -> Any:
    """The problem with each idiom that breaks CVXPY's rules replaced, from the outside in."""
    rules = [constraint for constraint in problem.constraints if constraint.is_dcp()]
    nodes = (n for n in walk([problem]) if isinstance(n, cp.Expression) and not n.is_dcp())
    new = {id(node): atom for node in nodes if (atom := _read(node, rules)) is not None}
    return with_idioms_read(rewritten(problem, new)) if new else problem


def _read(node: Any, rules: list[Any]) -> Any:
    if op(node) is Op.LOG:
        return _log_of_sum(node.args[0])
    if op(node) is Op.LOG1P:
        return _log_of_sum(1 + node.args[0])
    if op(node) is Op.POWER and exponent(node) == 0.5:
        sign, root = as_square(node.args[0])
        return cp.norm(root) if sign > 0 else None
    if op(node) is Op.DIVIDE:
        return _quotient(node.args[0], node.args[1], rules)
    if op(node) in (Op.MULTIPLY, Op.MATMUL):
        for first, second in (node.args, node.args[::-1]):
            if op(first) is Op.DIVIDE and first.size == 1 and first.args[0].is_constant():
                return _quotient(first.args[0] * second, first.args[1], rules)
            if op(first) is Op.LOG and (terms := _entropy(second, first.args[0])) is not None:
                if op(node) is Op.MULTIPLY:
                    return terms
                return cp.sum(terms) if terms.ndim == 1 else None
    return None


def _log_of_sum(total: Any) -> Any:
    if op(total) is Op.SUM:
        weights, z = _weighted_exp(total.args[0])
        return None if z is None else cp.log_sum_exp(z + weights, total.axis, total.keepdims)
    if op(total) is Op.MATMUL and all(arg.ndim == 1 for arg in total.args):
        return _log_of_sum(cp.sum(cp.multiply(*total.args)))
    terms = list(summands(total))
    if len(terms) == 2 and all(sign > 0 for sign, _ in terms):
        for (_, first), (_, second) in (terms, terms[::-1]):
            weights, z = _weighted_exp(second)
            if z is not None and _is_positive(first):
                level = np.log(dense(first.value))
                return level + cp.logistic(z + weights - level)
    return None


def _weighted_exp(node: Any) -> tuple[Any, Any]:
    """log w and z, if the node is w ∘ exp z."""
    if op(node) is Op.EXP:
        return 0.0, node.args[0]
    if op(node) is Op.MULTIPLY:
        for weight, power in (node.args, node.args[::-1]):
            if op(power) is Op.EXP and _is_positive(weight):
                return np.log(dense(weight.value)), power.args[0]
    return None, None


def _is_positive(node: Any) -> bool:
    return not node.variables() and bool(np.all(dense(node.value) > 0))


def _entropy(factor: Any, u: Any) -> Any:
    """factor ∘ log u, if the factor is a constant multiple of u."""
    if factor.shape != u.shape or not (factor.is_affine() and u.is_affine()):
        return None
    rng, variables, ratios = np.random.default_rng(0), (factor + u).variables(), []
    with values_kept(variables), np.errstate(all="ignore"):
        for _ in range(2):
            for variable in variables:
                set_value(variable, rng.normal(size=variable.shape))
            ratios.append(dense(factor.value) / dense(u.value))
    constant = np.isfinite(ratios).all() and np.allclose(ratios[0], ratios[1], rtol=1e-9, atol=0)
    return -cp.multiply(ratios[0], cp.entr(u)) if constant else None


def _quotient(q: Any, t: Any, rules: list[Any]) -> Any:
    """q/t, if q is a square and the constraints fix the sign of t."""
    if t.size > 1 or t.is_constant() or not t.is_affine():
        return None
    sign, root = as_square(q)
    if not q.variables() and q.size == 1:
        number = dense(q.value).item()
        sign, root = np.sign(number), cp.Constant(np.sqrt(abs(number)))
    for side in (1, -1) if sign else ():
        with values_kept(cp.Problem(cp.Maximize(t), rules).variables()):
            furthest = maximum(-side * t, rules)
        if furthest is not None and furthest <= ABSOLUTE:
            return sign * side * cp.quad_over_lin(root, side * t)
    return None
