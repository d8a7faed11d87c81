"""The dual as a CVXPY problem, and the primal point that a solution of it implies.

A primal variable is the multiplier of its own stationarity equation. Where that equation was solved
for a slack, it is the multiplier of the resulting inequality. Where it was solved for the variable
of a quadratic, it follows from the gradient, as in w = Xᵀ(y ∘ α).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import free_entries, is_symmetric
from convexlin._cvxpy.problems import DualProblem
from convexlin._cvxpy.tree import replaced
from convexlin._cvxpy.values import dense, symmetrized
from convexlin.duality.derive.adjoints import symmetric_part
from convexlin.duality.derive.eliminate import Blocks, Solved, Substitution
from convexlin.duality.derive.forms import Form, Symbol
from convexlin.duality.derive.lagrangian import (
    ClosedForm,
    Lagrangian,
    is_vacuous,
    orientation,
    zero,
)
from convexlin.duality.derive.scale import added


class DualProgram:
    """The dual of ``primal``, with the ``solved`` equations and ``closed`` forms substituted."""

    def __init__(
        self, primal: Any, found: Lagrangian, solved: Solved, closed: Sequence[ClosedForm] = ()
    ) -> None:
        self.primal, self.found, self.solved, self.closed = primal, found, solved, closed
        self.values = {s: value for step in solved.values() for s, value in step.values.items()}
        self.best = {form.symbol: form.value() for form in closed if form.symbol and form.value}
        self._best = {id(symbol.variable): value for symbol, value in self.best.items()}
        dropped = {piece for form in closed for piece in form.dropped}
        kept = (piece for piece in found.conditions if piece not in dropped)
        conditions = [(piece.owner, self.optimized(piece(self.values))) for piece in kept]
        conditions = [(owner, c) for owner, c in conditions if not is_vacuous(c)]
        self.domains = dict(conditions)
        self.forms = {
            key: form.substitute(self.values)
            for key in found.equations
            if (form := self._unsolved(key)) is not None
        }
        equations = {key: zero(form) for key, form in self.forms.items()}
        self.equations = {key: c for key, c in equations.items() if not is_vacuous(c)}

        parts = found.objective(self.values, closed)
        if isinstance(primal.objective, cp.Minimize):
            objective = cp.Maximize(self.optimized(added(parts)))
        else:
            objective = cp.Minimize(self.optimized(added((-scale, body) for scale, body in parts)))
        constraints = [*(c for _, c in conditions), *self.equations.values()]
        self.problem = DualProblem(objective, constraints)
        if norms := [best for best in self.best.values() if best.is_nonneg() and best.is_convex()]:
            self.problem.signed = replaced(objective, {id(norm): cp.pos(norm) for norm in norms})

    def optimized(self, expr: Any) -> Any:
        """With its best value in the place of each variable that has a closed form."""
        return replaced(expr, self._best) if self._best else expr

    def _unsolved(self, key: int) -> Form | None:
        step = self.solved.get(key)
        if step is None:
            return self.equation(key)
        return step.rest if isinstance(step, Blocks) else None

    def equation(self, key: int) -> Form:
        form = self.found.equations[key]
        return symmetric_part(form) if is_symmetric(self.found.variables[key]) else form

    def value_of(self, symbol: Symbol) -> Any:
        """A symbol as an expression in the variables that remain."""
        form = symbol.form.substitute(self.values)
        return self.optimized((symmetric_part(form) if symbol.symmetric else form).expr())

    def multipliers(self, *, attributes: bool = False) -> dict[Any, tuple[Any, ...]]:
        """Those of the primal's constraints, and on request of its variables' attributes."""
        found = self.found
        exprs = {c: tuple(map(self.value_of, symbols)) for c, symbols in found.multipliers.items()}
        for stack, rows in found.loops.items():
            exprs |= {row: (exprs[stack][0][k],) for k, row in enumerate(rows)}
        implied = (
            [c for constraints in found.attributes.values() for c in constraints]
            if attributes
            else []
        )
        return {c: exprs[c] for c in (*self.primal.constraints, *implied)}

    def origins(self) -> dict[Any, Any]:
        """For each constraint that stems from stationarity, the primal variable behind it."""
        constraints = self.equations | {
            key: self.domains[step.symbol]
            for key, step in self.solved.items()
            if isinstance(step, Substitution) and step.symbol in self.domains
        }
        return {constraint: self.found.variables[key] for key, constraint in constraints.items()}

    def primal_point(self) -> dict[Any, np.ndarray] | None:
        """The primal variables' values, once ``problem`` is solved. None if one is hidden."""
        point = {variable: self._read(variable) for variable in self.primal.variables()}
        if any(value is None for value in point.values()):
            return None
        return {x: _unpacked(x, value) for x, value in point.items()}

    def _read(self, x: Any) -> np.ndarray | None:
        if x.id not in self.solved:
            form, constraint = self.forms.get(x.id, Form(x.shape)), self.equations.get(x.id)
            if constraint is None:
                return None if self.solved else np.zeros(form.shape)
            if self.solved and not constraint.variables():
                return None
            return -orientation(form) * _multiplier(constraint)
        step = self.solved[x.id]
        if isinstance(step, Blocks):
            return None
        if step.kind == "slack" and step.symbol in self.domains:
            return -_multiplier(self.domains[step.symbol]) / step.pivot.expr().value
        if step.kind == "gradient" and self.found.equations[x.id].shape == x.shape:
            return self._from_gradient(x, step)
        return None

    def _from_gradient(self, x: Any, step: Substitution) -> np.ndarray:
        """The quadratic's argument is k·x + offset, and the equation says what it equals."""
        gradient = self.found.gradients[step.symbol]
        target = dense(self.optimized((step.value * gradient.factor).expr()).value)
        argument = gradient.argument
        origin = {id(other): cp.Constant(np.zeros(other.shape)) for other in argument.variables()}
        offset, shifted = (
            dense(replaced(argument, origin | moved).value)
            for moved in ({}, {id(x): cp.Constant(np.ones(x.shape))})
        )
        return (target - offset) / (shifted - offset)


def _multiplier(constraint: Any) -> np.ndarray:
    value = constraint.dual_value
    return np.zeros(constraint.shape) if value is None else np.reshape(value, constraint.shape)


def _unpacked(x: Any, value: Any) -> np.ndarray:
    """The full array, from the entries that the variable's structure leaves free."""
    if x.attributes["diag"]:
        return np.diag(value)
    if free_entries(x) is not None:
        full = np.zeros(x.shape)
        full[free_entries(x)] = value
        return full
    value = np.reshape(value, x.shape)
    return symmetrized(value) if is_symmetric(x) else value
