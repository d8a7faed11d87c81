"""The model as a general problem, with the margins mᵢₗ = Zᵢₗ - Zᵢ,yᵢ of each row's wrong classes:

minimize  Σ cᵢ log(1 + Σₗ exp mᵢₗ) + g(W)
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import to_host
from convexlin._cvxpy.copies import other_variables
from convexlin._models.composed.auxiliary import auxiliary_values
from convexlin._models.composed.terms import penalty_terms
from convexlin._models.multinomial.spec import SoftmaxSpec
from convexlin._problem.ball import Ball
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Numbers
from convexlin._problem.functions.log_sum_exp import LogSumExp
from convexlin._problem.reading.builder import RowSpan
from convexlin._problem.reading.expression import Expression
from convexlin._problem.reading.linear import data_times, numbered
from convexlin._problem.reading.reader import DataTerm, Reading


class SoftmaxReading(Reading):
    """``places`` has the entries of x that are W's, and in a last row those that are b's."""

    def __init__(self, spec: SoftmaxSpec) -> None:
        self.spec, d, k = spec, spec.rows.d, spec.k
        self.W = cp.Variable((d, k), name="W")
        self.b = cp.Variable(k, name="b") if spec.intercept else None
        penalty, rules, others = penalty_terms(spec.penalty, cp.vec(self.W, order="F"))
        self.constraints = spec.constraints_on(self.W, self.b)
        self.auxiliary = other_variables(self.constraints, self.W, self.b)
        shift = cp.Constant(np.zeros(k)) if self.b is None else self.b
        weights = to_host(spec.rows.whole.c)
        loss = DataTerm(Data(spec.rows), self.W, shift, LogSumExp(k - 1), weights)
        super().__init__(
            cp.Problem(cp.Minimize(penalty), [*rules, *self.constraints]), [loss, *others]
        )
        found = self.values(np.arange(self.problem.n, dtype=float))
        self.places = np.vstack([found[v] for v in (self.W, self.b) if v is not None]).astype(int)

    def coefficients(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """W and b."""
        table, d = x[self.places], self.spec.rows.d
        return table[:d], table[d] if self.spec.intercept else np.zeros(self.spec.k)

    def with_coefficients(self, x: Numbers, W: Numbers, b: Numbers) -> Numbers:
        x = x.copy()
        x[self.places] = np.vstack([W, b])[: len(self.places)]
        return x

    def point_of(self, W: Numbers, b: Numbers, auxiliary: list[Numbers] | None = None) -> Numbers:
        """Without the values of the constraints' ``auxiliary`` variables, some are searched for."""
        if auxiliary is None:
            auxiliary = auxiliary_values(self.spec.constraints_on, W, b) if self.auxiliary else []
        values = dict(zip(self.auxiliary, auxiliary, strict=True))
        return self.point({self.W: W, self.b: b, **values})

    def _add(self, term: DataTerm) -> RowSpan:
        """The data term takes the margins in place of the scores."""
        if term.data is None:
            return super()._add(term)
        (n, d), k, own = term.data.shape, self.spec.k, self.spec.labels
        by_class = self._read(self.W)[numbered((d, k)).T.ravel()]
        wrong = np.arange(k - 1) + (np.arange(k - 1) >= own[:, None])
        pairs = np.stack([wrong, np.broadcast_to(own[:, None], wrong.shape)], axis=2)

        def differences(columns: Numbers, width: int) -> Ball:
            signs, starts = np.tile([1.0, -1.0], wrong.size), np.arange(0, pairs.size + 1, 2)
            return Ball(sp.csr_array((signs, columns.ravel(), starts), (wrong.size, width)))

        (product,) = data_times(term.data, by_class, self._builder).parts
        parts = {product: differences(n * pairs + np.arange(n)[:, None, None], n * k)}
        parts |= {source: differences(pairs, k) for source in self._read(term.shift).parts}
        margins = Expression(Ball(np.zeros(wrong.size)), parts)
        return self._builder.add(term.function, margins, Ball(term.weights))
