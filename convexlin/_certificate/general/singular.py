"""Lower bounds beside a form zᵀQz whose matrix is singular, and whose slope has no room.

With g = Q z the form is gᵀQ⁺g. Its conjugate sᵀQs / 4 is finite everywhere, so there is room in
terms of g. In a kernel model's primal, z = β appears otherwise only as K β, and g takes its place
as the variable. Letting g be any vector can only lower the optimum.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.assumptions import Assumed, Assumption
from convexlin._base.clock import Clock
from convexlin._certificate.general.lower import LowerBound, lower_bound
from convexlin._certificate.general.upper import Primal
from convexlin._problem.ball import Ball
from convexlin._problem.composite import Problem, Term
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.quadratic_form import QuadraticForm
from convexlin._problem.operators import Operator

_MOST_ENTRIES = 10**7
_SYMMETRIC = Assumption(
    "a matrix that is symmetric to rounding is exactly so",
    Assumed.SEMIDEFINITE_KERNEL,
)


class _Inverse(QuadraticForm):
    """gᵀK⁺g, of which only what a lower bound needs is known."""

    def __init__(self, form: QuadraticForm) -> None:
        vars(self).update(vars(form))

    def near(self, z: Numbers) -> Function:
        return self

    def slope_error(self, s: Numbers) -> float:
        return 0.0

    def conjugate_upper(self, s: Numbers, radius: Numbers) -> Numbers:
        return self.upper(s, radius) / 4

    def admissible(self, s: Numbers) -> Numbers:
        return s

    def room(self, s: Numbers) -> Numbers:
        return np.full(self.width, math.inf)


class Relaxation(NamedTuple):
    """``problem`` has gᵀQ⁺g for each of the ``forms``, and g in the place of the ``variables``."""

    problem: Problem
    forms: Sequence[Term]
    assumptions: tuple[Assumption, ...]
    variables: Numbers | None = None

    def lower_bound(self, primal: Primal, u: Numbers, enough: float, clock: Clock) -> LowerBound:
        x, u = primal.x.copy(), u.copy()
        for form, rows, weights in self.forms:
            assert isinstance(form, QuadraticForm)
            u[rows] = 2 * weights.value[0] * primal.z[rows]
            if self.variables is not None:
                x[self.variables] = form.Q @ primal.z[rows]
        z, error = self.problem.arguments(x)
        found = lower_bound(self.problem, primal._replace(x=x, z=z, error=error), u, enough, clock)
        return found._replace(assumptions=(*found.assumptions, *self.assumptions))


def in_range(problem: Problem) -> Relaxation | None:
    """With the rows of each singular form multiplied by its matrix."""
    forms, terms, factors, notes = [], [], [], list[Assumption]()
    for term in problem.terms:
        form, rows, _ = term
        if isinstance(form, QuadraticForm) and form.is_singular and form.entries <= _MOST_ENTRIES:
            forms.append(term)
            terms.append(term._replace(function=_Inverse(form)))
            factors.append(sp.csr_array(form.Q))
            notes += [] if form.is_symmetric else [_SYMMETRIC]
        else:
            terms.append(term)
            factors.append(sp.eye_array(rows.stop - rows.start))
    if not forms:
        return None
    Q = Ball(sp.csr_array(sp.block_diag(factors, "csr")))
    A = replace(problem.A, outer=Q @ problem.A.outer)
    return Relaxation(
        replace(problem, terms=tuple(terms), A=A, b=Q @ problem.b), forms, tuple(notes)
    )


def representer(problem: Problem) -> Relaxation | None:
    """For one form, of variables that appear otherwise only in products with its matrix."""
    forms = [term for term in problem.terms if isinstance(term.function, QuadraticForm)]
    if len(forms) != 1:
        return None
    (form, rows, _), A, n = forms[0], problem.A, problem.n
    assert isinstance(form, QuadraticForm)
    variables = _selected(A.outer[rows])
    if variables is None or variables.max() >= n or problem.b.size[rows].any():
        return None
    if A.outer.size[:, variables].nnz > form.width or problem.c.size[variables].any():
        return None
    columns, kept = np.arange(A.outer.value.shape[1]), np.ones(A.inner.value.shape[0], dtype=bool)
    blocks, width, notes = [], n, list[Assumption]()
    for block, source, target in A.spans():
        if not A.inner.size[source][:, variables].nnz:
            blocks.append(block)
            columns[target] = width + np.arange(target.stop - target.start)
            width += target.stop - target.start
        elif np.array_equal(_selected(A.inner[source]), variables) and form.is_of(block.matrix):
            columns[target], kept[source] = variables, False
            exact = np.array_equal(block.matrix.take(np.arange(form.width)), form.Q)
            notes += [] if exact else [_SYMMETRIC]
        else:
            return None
    if kept.all():
        return None
    entries = np.ones(len(columns)), columns, np.arange(len(columns) + 1)
    outer = A.outer @ Ball(sp.csr_array(entries, (len(columns), width)))
    terms = tuple(
        t._replace(function=_Inverse(form)) if t is forms[0] else t for t in problem.terms
    )
    relaxed = replace(problem, terms=terms, A=Operator(outer, A.inner[kept], tuple(blocks)))
    return Relaxation(relaxed, forms, tuple(notes), variables)


def _selected(M: Ball) -> Any:
    """The different entries that a matrix picks, exactly, or None if it does anything else."""
    picks = (np.diff(M.value.indptr) == 1).all() and (M.value.data == 1).all()
    if not picks or M.radius.count_nonzero() or np.bincount(M.value.indices).max() > 1:
        return None
    return M.value.indices
