"""A declaration as a general problem, and the way between the two kinds of point.

minimize  Σ cᵢ ℓ(xᵢᵀw + b + oᵢ, yᵢ) + g(w)   subject to the side constraints on w and b

The penalty and the constraints are read from their CVXPY forms. X stays where it lies.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import to_host
from convexlin._base.arrays.rows import Vector
from convexlin._cvxpy.copies import other_variables
from convexlin._models.composed.auxiliary import auxiliary_values
from convexlin._models.composed.constraints import unreadable
from convexlin._models.composed.terms import loss_terms, penalty_terms
from convexlin._models.declaration import Declaration
from convexlin._problem.data import Data
from convexlin._problem.formulations import side_constraints
from convexlin._problem.functions.base import Numbers
from convexlin._problem.reading.reader import DataTerm, Reading
from convexlin._problem.reading.refusals import Unreadable


class Composition:
    """With ``fixed`` coefficients, it is the problem of their best intercept.

    ``stated`` are the CVXPY constraints of the declaration's, and ``gather`` makes the polyhedron's
    μ of the multipliers of the others.
    """

    def __init__(self, declaration: Declaration, fixed: Numbers | None = None) -> None:
        self.declaration, self.spec = declaration, declaration.spec
        spec, rows = self.spec, self.spec.rows
        self.y, self.c = (self.gathered(rows.map(part)) for part in (_targets, _weights))
        self.w = cp.Variable(rows.d, name="w") if fixed is None else cp.Constant(fixed)
        self.b = cp.Variable(name="b") if spec.intercept else None
        # A sum of constants alone, such as o - y, would be read as data, without its rounding.
        shift = cp.Constant(sp.csr_array((1, rows.d))) @ self.w if self.b is None else self.b
        if declaration.offset is not None:
            shift = shift + cp.Constant(declaration.kept_offset)
        self.stated = declaration.stated.on(self.w, self.b) if declaration.stated else []

        objective, others = 0, list[DataTerm]()
        data: Data | None = Data(rows)
        coefficients = self.w
        if fixed is None:
            objective, rules, others = penalty_terms(spec.penalty, self.w)
            limits, self.gather = side_constraints(spec, self.w)
            rules += [*limits, *self.stated]
        else:
            data, coefficients = None, cp.Constant(self.gathered(spec.scores(fixed, 0.0)))
            holds_b = declaration.stated and declaration.stated.has_b
            rules = [rule for rule in self.stated if holds_b and rule.variables()]
        self._losses = loss_terms(spec.loss, data, coefficients, shift, self.y, self.c, rows.place)
        try:
            stated = cp.Problem(cp.Minimize(objective), rules)
            self.reading = Reading(stated, [*self._losses, *others])
        except Unreadable as fault:
            raise unreadable(fault) from None

    def gathered(self, vector: Vector) -> Numbers:
        return np.asarray(to_host(self.spec.rows.join(vector)), dtype=float)

    def point(self, w: Numbers, b: float) -> Numbers:
        """x for these coefficients."""
        values: dict[Any, Any] = {self.w: w, self.b: b}
        if others := other_variables(self.stated, self.w, self.b):
            assert self.declaration.stated
            values.update(
                zip(others, auxiliary_values(self.declaration.stated.on, w, b), strict=True)
            )
        return self.reading.point(values)

    def coefficients(self, x: Numbers) -> tuple[Numbers, float]:
        values = self.reading.values(x)
        return values[self.w] + 0.0, 0.0 if self.b is None else float(values[self.b]) + 0.0

    def slopes(self, slopes: Numbers) -> Numbers:
        """The loss's slope at each row of X, from the slopes of the problem's rows."""
        total = np.zeros(len(self.y))
        for term, rows in zip(self._losses, self.reading.term_rows, strict=False):
            total += slopes[rows] if term.signs is None else term.signs * slopes[rows]
        return total

    def with_slopes(self, u: Numbers, slopes: Numbers) -> Numbers:
        """The problem's multipliers u, with those of the loss made of its ``slopes``."""
        u = u.copy()
        for term, rows in zip(self._losses, self.reading.term_rows, strict=False):
            own = slopes if term.signs is None else term.signs * slopes
            u[rows] = self.c * term.function.admissible(own)
        return u


def _targets(block: Any) -> Any:
    return block.y


def _weights(block: Any) -> Any:
    return block.c
