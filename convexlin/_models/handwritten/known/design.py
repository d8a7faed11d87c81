"""From a `LinearForm` to a `Model`: which loss it has, and which variable is the intercept.

Each row r of the loss becomes a score z = xᵀw + b by a factor k of its own:

    r = k (z - y)  for a loss of the residual,      r = constant + k z  for a loss of the margin

The factors make the intercept's column all ones. A penalty that differs by coefficient is made
uniform by the units of w.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

import convexlin.losses as losses
from convexlin._models.handwritten.known.constraints import find_constraints, prices_of
from convexlin._models.handwritten.known.form import Answer, LinearForm, RowLoss, require
from convexlin._models.handwritten.known.matrices import matrix_of
from convexlin._models.model import Model
from convexlin._models.solution import Solution
from convexlin._problem.composite import Problem
from convexlin._problem.functions.base import Numbers
from convexlin._problem.parallel import same
from convexlin._solvers.general.newton.factors import fills
from convexlin.kernels import Precomputed
from convexlin.penalties import L1, L2, ElasticNet, Penalty

_LARGE_SIDE, _SHORT_ROW = 1000, 8
"""A larger sparse X is left to the general routes' sparse factors if it has no penalty, or if its
rows are short and form a chain or a grid."""


def is_chain(problem: Problem) -> bool:
    """Whether that holds for all the problem's rows, which is quicker to see than any match."""
    outer = problem.A.outer.value
    lengths = np.diff(outer.indptr)
    large = min(problem.n, int(np.count_nonzero(lengths > 1))) > _LARGE_SIDE
    plain = not problem.A.blocks and all(term.function.width == 1 for term in problem.terms)
    return large and plain and int(lengths.max()) <= _SHORT_ROW and not fills(outer)


class _Checked(Precomputed):
    """The matrix of a quad_form, which was tested when it was read."""

    definite = True


class _Scored(NamedTuple):
    """A loss, and each row's target, factor k and weight."""

    loss: losses.Loss
    y: Numbers
    k: Numbers
    weights: Numbers


class Design:
    """The ``model`` that a form is, and the way from its solution back to the form's."""

    def __init__(self, form: LinearForm) -> None:
        self._form, rows = form, form.loss
        self._origin, self._turned = np.arange(len(rows.b)), np.zeros(len(rows.b), dtype=bool)
        if rows.shape == "softplus":  # a label between 0 and 1 counts once for each class
            require((rows.low <= 0) & (rows.high >= 0))
            rising, falling = np.flatnonzero(rows.high), np.flatnonzero(rows.low)
            order = np.argsort(both := np.concatenate([rising, falling]), kind="stable")
            self._origin, self._turned = both[order], order >= len(rising)
            rows = rows if len(both) == len(rows.b) else rows.take(self._origin)
        elif rows.shape == "piecewise":
            self._turned = rows.high == 0
        self._rows, self._b_unit = rows, 1.0
        self._intercept: int | None = None
        if rows.shape == "exp":
            scored = self._counts(rows)
        elif rows.shape == "softplus" or ((rows.low == 0) | self._turned).all():
            scored = self._margins(rows)
        else:
            scored = self._residuals(rows)
        self._k, self._signs = scored.k, scored.y if scored.loss.classifies else 1.0
        self.model = self._declared(scored)

    def _declared(self, scored: _Scored) -> Model:
        form, (loss, y, k, weights) = self._form, scored
        self._others = np.flatnonzero(np.arange(len(form.l1)) != self._intercept)
        penalty, self._units = self._penalty()
        # Without a penalty, a model's referee makes its constraints' rows dense.
        require(penalty or not len(form.h) or len(self._others) <= _LARGE_SIDE)
        X = matrix_of(self._rows.A, 1 / k, self._others, 1 / self._units)
        if sp.issparse(X) and min(X.shape) > _LARGE_SIDE and form.kernel is None:
            require(penalty and (np.diff(X.indptr).max() > _SHORT_ROW or fills(X)))
        G = matrix_of(form.G, np.ones(len(form.h)), self._others, 1 / self._units)
        self._constraints = find_constraints(G, form.h, form.equal)
        if form.kernel is not None:
            require(X.shape == form.kernel.shape and type(penalty) is L2 and not len(form.h))
            self._diagonal = X.diagonal()
            require(sp.csr_array(X).count_nonzero() == np.count_nonzero(self._diagonal) == len(y))
            X = form.kernel * self._diagonal * self._diagonal[:, None]
        return Model(
            X,
            y,
            loss,
            penalty,
            float(weights.max()),
            None if form.kernel is None else _Checked(),
            sample_weight=weights / weights.max(),
            intercept=self._intercept is not None,
            constraints=[each.constraint for each in self._constraints],
        )

    def _counts(self, rows: RowLoss) -> _Scored:
        """q exp(z + b) + low z is q exp(b) times the Poisson loss of a count, plus a constant."""
        weights, k = rows.q * np.exp(rows.b), np.ones(len(rows.b))
        require(
            (rows.low <= 0).all() and rows.low.any() and np.isfinite(weights + 1 / weights).all()
        )
        if (column := self._find_intercept(k, even=True)) is not None:
            self._b_unit = column[0]
            require(same(column, column[0]))
        return _Scored(losses.Poisson(), -rows.low / weights, k, weights)

    def _margins(self, rows: RowLoss) -> _Scored:
        sign, steepest = (
            np.where(self._turned, -1.0, 1.0),
            np.where(self._turned, -rows.low, rows.high),
        )
        size = sign * rows.b - rows.width
        loss: losses.Loss
        if rows.shape == "softplus":
            require(rows.b == 0)
            loss, size, weights = losses.Logistic(), np.ones(len(size)), steepest
        elif not np.isinf(steepest).any():
            require(rows.q == 0)
            loss, weights = losses.Hinge(), steepest * size
        elif rows.q.all():
            loss, weights = losses.SquaredHinge(), size**2 / (2 * rows.q)
        else:
            require(rows.q == 0)
            loss, weights = losses.HardMargin(), np.ones(len(size))
        require((size > 0).all() and np.isinf(steepest).any() == np.isinf(steepest).all())
        if (column := self._find_intercept(-sign / size, even=True)) is not None:
            y, self._b_unit = np.sign(column), abs(column[0])
        else:  # any labels will do, and those that the user multiplied by save a copy of X
            y = np.where(sign * self._row_factors() > 0, -1.0, 1.0)
            y[0] *= -1 if (y == y[0]).all() else 1
        return _Scored(loss, y, -sign * y * size, weights)

    def _residuals(self, rows: RowLoss) -> _Scored:
        k = self._find_intercept(np.ones(len(rows.b)), even=False)
        k = self._row_factors() if k is None else k
        y, low, high = -rows.b / k, *np.sort([k * rows.low, k * rows.high], axis=0)
        require((low < 0) & (high > 0))
        if rows.q.any():
            require(rows.q.all() and not rows.width.any())
            weights = k**2 / (2 * rows.q)
            if np.isinf(low).all() and np.isinf(high).all():
                return _Scored(losses.Squared(), y, k, weights)
            require(same(high, -low))
            return _Scored(losses.Huber(_common(high / (2 * weights))), y, k, weights)
        if rows.width.any():  # it is a difference of two constants that hold the targets
            require(same(high, -low))
            epsilon = _common(rows.width / abs(k), abs(y).max())
            return _Scored(losses.EpsilonInsensitive(epsilon), y, k, high)
        return _Scored(losses.Quantile(_common(-low / (high - low))), y, k, high - low)

    def _row_factors(self) -> Numbers:
        """What each row of a data matrix was multiplied by, or 1."""
        through_data = self._rows.A.outer.value[:, len(self._form.l1) :]
        if (np.diff(through_data.indptr) != 1).any():
            return np.ones(len(self._rows.b))
        return through_data.data

    def _find_intercept(self, factors: Numbers, even: bool) -> Numbers | None:
        """Its column times the factors: nowhere zero and, if ``even``, the same but for sign."""
        form, A, n = self._form, self._rows.A, len(self._form.l1)
        free = np.flatnonzero(form.l1 + form.l2 == 0)
        required = len(free) < n
        require(len(free) <= 1 or not required)
        if not required:  # any even column can serve, and none has to
            head = abs(matrix_of(A.rows(slice(20)), factors[:20], free, np.ones(n)))
            head = head.toarray() if sp.issparse(head) else head
            free = free[(head == head[0]).all(axis=0) & (head[0] > 0) & (n > 1)][::-1][:3]
        for entry in free.tolist():
            unit = np.eye(1, n, entry)[0]
            column = factors * A.times(unit)
            fits = column.all() and (not even or same(abs(column), abs(column[0])))
            if fits and not self._is_limited(unit):
                self._intercept = entry
                return column
            require(not required)
        return None

    def _is_limited(self, unit: Numbers) -> bool:
        """Whether a constraint holds a variable by more than the rounding of terms that cancel."""
        G = self._form.G
        if not (held := abs(G.times(unit))).any():
            return False
        squares = self._rows.A.column_squares(np.ones(len(self._rows.b)))
        lengths = np.sqrt(G.row_squares(1 / np.where(squares > 0, squares, 1.0)))
        return not same(held / np.sqrt(squares @ unit), 0.0, lengths / 1000)

    def _penalty(self) -> tuple[Penalty | None, Numbers]:
        """The uniform penalty on units ∘ w, and those units."""
        l1, l2 = self._form.l1[self._others], self._form.l2[self._others]
        require(len(l1))
        if not (l1.any() or l2.any()):
            return None, np.ones(len(l1))
        top = np.argmax(l1 if l1.any() else l2)
        units = l1 / l1[top] if l1.any() else np.sqrt(l2 / l2[top])
        require(units.all() and same(l2, l2[top] * units**2))
        if l1.any() and l2.any():
            return ElasticNet(l1[top], l2[top]), units
        return L1(l1[top]) if l1.any() else L2(l2[top]), units

    def answer(self, solution: Solution) -> Answer:
        form = self._form
        x = np.full(len(form.l1), solution.b / self._b_unit)
        if form.kernel is None:
            x[self._others] = solution.w / self._units
        else:
            x[self._others] = form.kernel @ (self._diagonal * solution.dual_coef)
        slopes = np.bincount(
            self._origin, -solution.alpha * self._signs / self._k, len(form.loss.b)
        )
        return Answer(x, slopes, prices_of(self._constraints, solution.constraints, len(form.h)))


def _common(values: Numbers, size: float = 0.0) -> float:
    require(same(values, values[0], size))
    return float(np.median(values))
