"""How far the Lagrangian L(·, μ) is from stationary at x, with kinks and with inexact x.

    residual = max { L(x) − L(x + r ∘ d) : ‖d‖₁ ≤ 1 } / V,        r = V/G

V is the size of the objective, and G that of the terms of each partial derivative. Where L is
affine this is maxⱼ |∂L/∂xⱼ| / Gⱼ. In general, by duality, it is the least maxⱼ |gⱼ|/Gⱼ + ε/V over
all ε-subgradients g. So no threshold decides whether 1e-9 "is" the kink of an absolute value.

The objective's quadratic atoms enter by their exact gradient, which keeps the test of first order.
Constraints without multipliers, such as a variable's attributes, restrict the step instead.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.build import nonneg_wrap, nonpos_wrap
from convexlin._cvxpy.nodes import exponent, free_entries, is_symmetric, rebuilt
from convexlin._cvxpy.ops import EQUALITIES, INEQUALITIES, Op, is_affine_atom, is_opaque, op
from convexlin._cvxpy.tree import zeroth_powers
from convexlin._cvxpy.values import dense, stored, values_kept
from convexlin.duality.kkt import cones, tree
from convexlin.duality.kkt.scales import Scales

Weighted = Sequence[tuple[Any, np.ndarray]]


def stationarity(
    objective: Any, weighted: Weighted, hard: Sequence[Any], scales: Scales
) -> tuple[float, Any]:
    """The residual of L = objective − Σ ⟨weight, expression⟩, and the variable that moves most.

    It is NaN if the search for a step fails.
    """
    roots = [objective, *(expr for expr, _ in weighted), *hard]
    variables = list({v.id: v for root in roots for v in root.variables()}.values())
    if not variables:
        return 0.0, None
    radii = scales.radii([(objective, np.ones(objective.shape)), *weighted])
    model = _Model(variables, radii, scales)
    lagrangian = model.moved(objective, linearize=True)
    for expr, weight in weighted:
        lagrangian = lagrangian - cp.sum(cp.multiply(weight, model.moved(expr)))
    for constraint in hard:
        model.restrict(constraint)
    here = tree.number(objective)
    here -= sum(float(np.sum(weight * _finite(tree.value(expr)))) for expr, weight in weighted)
    length = sum(cp.sum(cp.abs(step)) for step in model.steps.values())
    search = cp.Problem(
        cp.Minimize((lagrangian - here) / scales.objective), [length <= 1, *model.constraints]
    )
    with values_kept(variables):
        least = _least(search)
    if np.isnan(least):
        return np.nan, None
    # The step 0 gives 0 at any feasible x, so a value above 0 is a fault as well.
    return abs(least), max(variables, key=lambda v: abs(model.steps[v.id].value).sum())


def _least(search: cp.Problem) -> float:
    for accuracy, fraction in ((1e-10, 0.99), (1e-8, 0.8)):
        options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy)
        options |= dict.fromkeys(("reduced_tol_gap_abs", "reduced_tol_gap_rel"), 1e-7)
        options |= {"reduced_tol_feas": 1e-7, "max_step_fraction": fraction}
        try:
            with warnings.catch_warnings(action="ignore"):
                search.solve(solver="CLARABEL", warm_start=False, **options)
        except BaseException as error:
            # A panic inside Clarabel derives from BaseException, and its class cannot be imported.
            if isinstance(error, cp.SolverError) or type(error).__name__ == "PanicException":
                continue
            raise
        if search.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            # The larger fall counts, be it the solver's or the one recomputed at its step.
            return float(np.fmin(tree.value(search.objective.expr), search.solution.opt_val).item())
    return np.nan


class _Model:
    """The problem's expressions at x + r ∘ d, over fresh variables d and scaled to order 1."""

    def __init__(self, variables: list[Any], radii: dict[int, np.ndarray], scales: Scales) -> None:
        self.scales = scales
        self.steps: dict[int, Any] = {}
        self.constraints: list[Any] = []
        self._points = {v.id: self._point(v, radii[v.id]) for v in variables}

    def moved(self, node: Any, linearize: bool = False, summand: bool = True) -> Any:
        if isinstance(node, cp.Variable):
            return self._points[node.id]
        if not node.variables():
            # An infinite bound has the multiplier 0, and 0 · ∞ must not spoil the sum.
            if summand and not np.isfinite(stored(node.value)).all():
                return cp.Constant(_finite(node.value))
            return cp.Constant(node.value) if node.parameters() else node
        if op(node) is Op.POWER and exponent(node) == 0:
            return zeroth_powers([node])[id(node)]
        if is_opaque(node):
            # Such a node cannot be rebuilt on other arguments, so its own variables are tied.
            self.constraints += [v == self._points[v.id] for v in node.variables()]
            return node
        if is_affine_atom(node):
            return rebuilt(node, [self.moved(arg, linearize, summand) for arg in node.args])
        if linearize and tree.is_quadratic(node):
            change = self.moved(node.args[0]) - dense(tree.value(node.args[0]))
            return tree.value(node) + _like(node, cp.multiply(tree.quadratic_slope(node), change))
        atom = self._normalized(node, [self.moved(arg, summand=False) for arg in node.args])
        # The copy of a norm forgets keepdims.
        return atom if atom.shape == node.shape else cp.reshape(atom, node.shape, order="F")

    def restrict(self, constraint: Any) -> None:
        if op(constraint) in EQUALITIES | INEQUALITIES:
            (part,) = cones.parts(constraint)
            sizes, slack = self.scales.of(part), dense(tree.value(part))
            scaled = cp.multiply(1 / np.where(sizes > 0, sizes, 1), self.moved(part))
            equal = op(constraint) in EQUALITIES
            scaled = scaled if np.isfinite(slack).all() else cp.multiply(np.isfinite(slack), scaled)
            self.constraints.append(scaled == 0 if equal else scaled >= 0)
            return
        size = max(self.scales.of(arg).max() for arg in constraint.args) or 1.0
        self.constraints.append(
            rebuilt(constraint, [self.moved(a) / size for a in constraint.args])
        )

    def _point(self, variable: Any, radius: np.ndarray) -> Any:
        attributes, x = variable.attributes, dense(variable.value)
        symmetric = variable.ndim >= 2 and is_symmetric(variable)
        step = self.steps[variable.id] = cp.Variable(variable.shape, symmetric=symmetric)
        if symmetric:
            radius = np.minimum(radius, np.swapaxes(radius, -1, -2))
        if attributes["diag"]:
            radius = radius * np.eye(len(x))
        if free_entries(variable) is not None:
            free = np.zeros(variable.shape)
            free[free_entries(variable)] = 1
            radius = radius * free
        point = x + cp.multiply(radius, step)
        # The rules of DCP may have relied on what the attributes promise.
        if symmetric or attributes["diag"]:
            point = cp.symmetric_wrap(point) if variable.ndim == 2 else point
        if variable.is_nonneg():
            return nonneg_wrap(point)
        return nonpos_wrap(point) if variable.is_nonpos() else point

    def _normalized(self, node: Any, args: list[Any]) -> Any:
        """f(u) as sᵖ f(u/s), since a solver's tolerances suit numbers near 1."""
        sizes = [float(self.scales.of(arg).max()) or 1.0 for arg in node.args]
        if tree.is_sublinear(node):
            return max(sizes) * rebuilt(node, [arg / max(sizes) for arg in args])
        powers = tree.degrees(node)
        if powers is None:
            return rebuilt(node, args)
        scaled = [arg / size for arg, size in zip(args, sizes, strict=True)]
        if op(node) is Op.QUAD_FORM:
            sign = 1 if node.is_convex() else -1
            matrix = cp.psd_wrap(cp.Constant(sign * node.args[1].value / sizes[1]))
            return sign * sizes[0] ** 2 * sizes[1] * cp.quad_form(scaled[0], matrix)
        return float(np.prod(np.power(sizes, powers))) * rebuilt(node, scaled)


def _finite(values: Any) -> np.ndarray:
    return np.nan_to_num(dense(values), posinf=0.0, neginf=0.0)


def _like(node: Any, entries: Any) -> Any:
    """``entries``, summed as the quadratic atom sums its own."""
    if entries.shape == node.shape:
        return entries
    return cp.reshape(cp.sum(entries, axis=getattr(node, "axis", None)), node.shape, order="F")
