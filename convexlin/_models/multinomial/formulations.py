"""The multinomial primal and dual in CVXPY. Y is the one-hot matrix of the classes, shaped (n, k).

minimize  g(W) + Σ cᵢ (log Σₗ exp Zᵢₗ - Σₗ Yᵢₗ Zᵢₗ),   Z = X W + 1bᵀ
maximize  Σ cᵢ entropy(Pᵢ) - g*(Xᵀ diag(c) (Y - P))   subject to   P 1 = 1,   cᵀ(Y - P) = 0

With constraints, the dual is derived from the primal.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.terms import is_scalar, scaled, weighted_sum
from convexlin._cvxpy.values import set_value
from convexlin._models.multinomial.spec import SoftmaxSpec
from convexlin._problem.formulations import Formulation, Values, targets_and_weights
from convexlin.duality import dualize


def primal(spec: SoftmaxSpec) -> Formulation:
    X, Y, c = _constants(spec)
    W = cp.Variable((spec.rows.d, spec.k), name="W")
    b = cp.Variable((1, spec.k), name="b") if spec.intercept else None
    Z = X @ W if b is None else X @ W + np.ones((spec.rows.n, 1)) @ b
    loss = weighted_sum(c, cp.log_sum_exp(Z, axis=1) - cp.sum(cp.multiply(Y, Z), axis=1))
    penalty, rules = spec.penalty.cvxpy_primal(cp.vec(W, order="F"))
    objective = penalty + loss if isinstance(penalty, cp.Expression) else loss
    rules = [*rules, *spec.constraints_on(W, None if b is None else b[0])]

    def values() -> Values:
        intercept: Any = np.zeros(spec.k) if b is None else b.value.ravel()
        return Values(W.value, intercept, None, None)

    return Formulation(cp.Problem(cp.Minimize(objective), rules), values)


def dual(spec: SoftmaxSpec, *, for_solver: bool = False) -> Formulation:
    """With ``for_solver``, V gets a variable of its own, whose constraint carries W."""
    if spec.constraints:
        return _derived_dual(spec)
    X, Y, c = _constants(spec)
    # The entropy implies P >= 0, but a solver's -1e-12 would make CVXPY report the value -inf.
    P = cp.Variable((spec.rows.n, spec.k), name="P", nonneg=not for_solver)
    A = scaled(c if is_scalar(c) else c[:, None], Y - P)
    balance = (cp.sum(A, axis=0) == 0).set_label("intercept")
    constraints = [(cp.sum(P, axis=1) == 1).set_label("simplex")]
    if spec.intercept:
        constraints.append(balance)
    V, carrier = cp.vec(X.T @ A, order="F"), None
    if for_solver:
        V, formula = cp.Variable(V.shape, name="V"), V
        constraints.append(carrier := formula - V == 0)
    conjugate, rules = spec.penalty.cvxpy_dual(V)
    entropy = weighted_sum(c, cp.sum(cp.entr(P), axis=1))
    objective = entropy - conjugate if isinstance(conjugate, cp.Expression) else entropy

    def values() -> Values:
        b: Any = balance.dual_value if spec.intercept else np.zeros(spec.k)
        W = None if carrier is None else np.reshape(carrier.dual_value, (spec.k, spec.rows.d)).T
        return Values(W, b, None, None)

    return Formulation(cp.Problem(cp.Maximize(objective), [*constraints, *rules]), values)


def _derived_dual(spec: SoftmaxSpec) -> Formulation:
    stated = primal(spec)
    derived = dualize(stated.problem)

    def values() -> Values:
        for variable, value in derived.recover().items():
            set_value(variable, value)
        return stated.values()

    return Formulation(derived.problem, values)


def _constants(spec: SoftmaxSpec) -> tuple[Any, Any, Any]:
    Y = cp.Constant(1.0 * (spec.labels[:, None] == np.arange(spec.k)), name="Y")
    return cp.Constant(spec.rows.whole.X.data, name="X"), Y, targets_and_weights(spec)[1]
