"""Finds the scores X W + 1bᵀ in a problem: one data matrix, with coefficients for several outputs.

The rows that hold them are O vec(scores) + offset for a sparse O, such as the differences between
classes. With Hessian D there, Newton's matrix has the part  Σᵢ Hᵢ ⊗ xᵢxᵢᵀ,  where Hᵢ is the block
of OᵀDO that belongs to row i of X.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.linalg import positive_solver
from convexlin._problem.composite import Problem, Term
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Hessian, Numbers, Scalar
from convexlin._problem.functions.log_sum_exp import Covariance, LogSumExp
from convexlin._problem.operators import Copies, Operator
from convexlin._solvers.general.multi_output import loops, products
from convexlin._solvers.general.multi_output.absorption import has_linear_term

_MANY_COEFFICIENTS = 3000
"""Up to here, Newton's method is exact and fast, unless a function couples the outputs."""
_DAMPING = 1e-10
"""Of the intercepts, a common shift of which may change nothing."""
_SAME = 1e-9
"""Sums of random numbers that agree to this share of their spread are sums of the same numbers."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Term number ``term`` of ``problem`` has the rows that hold the scores, and no others.

    ``places`` has a row for each output: the variables of its coefficients and, with ``intercept``,
    that of its intercept. One that the problem fixes has the place -1.
    """

    problem: Problem
    term: int
    data: Data
    outer: Any
    places: Numbers
    intercept: bool

    @property
    def outputs(self) -> int:
        return len(self.places)

    @property
    def rows(self) -> slice:
        return self.problem.terms[self.term].rows

    @property
    def needs_room(self) -> bool:
        """Beside a linear term, no scaling makes room at the kinks, and the scores have little."""
        smooth = all(term.function.smooth for term in self.problem.terms)
        return has_linear_term(self.problem) and not smooth

    @cached_property
    def other_rows(self) -> Numbers:
        return np.r_[: self.rows.start, self.rows.stop : self.problem.A.shape[0]]

    @cached_property
    def rest(self) -> Problem:
        """The other terms alone."""
        problem, terms, start = self.problem, [], 0
        for term in self.others(problem.terms):
            size = term.rows.stop - term.rows.start
            terms.append(term._replace(rows=slice(start, start + size)))
            start += size
        A = problem.A.rows_alone(self.other_rows)
        return replace(problem, terms=tuple(terms), A=A, b=problem.b[self.other_rows])

    def others(self, per_term: Any) -> list[Any]:
        return [*per_term[: self.term], *per_term[self.term + 1 :]]

    @cached_property
    def origin(self) -> Numbers:
        """The point about which X may be centred."""
        return self.data.rows.columns.mean * self.intercept

    @cached_property
    def units(self) -> Numbers:
        """The variation of each column, or 1 if it has none, as an intercept's."""
        columns = self.data.rows.columns
        deviation = columns.deviation(self.intercept)
        units = np.where(deviation > 1e-14 * columns.deviation(False), deviation, 1.0)
        return np.append(units, np.ones(int(self.intercept)))

    @cached_property
    def ignores_common_shift(self) -> bool:
        """Whether one vector can be added to the coefficients of all the outputs at no cost."""
        shift = np.random.default_rng(0).integers(2**20, size=self.data.shape[0])
        is_complete = bool(self.places.min() >= 0)
        return is_complete and not (self.outer @ np.tile(shift, self.outputs)).any()

    def table(self, x: Numbers, absent: float = 0.0) -> Numbers:
        """Entries of x, shaped like ``places``."""
        return np.append(x, absent)[self.places]

    def vector(self, table: Numbers, elsewhere: Numbers) -> Numbers:
        x = np.append(elsewhere, 0.0)
        x[self.places] = table
        return x[:-1]

    def times(self, x: Numbers, single: Numbers | None = None) -> Numbers:
        """The rows of A x that hold the scores. ``single`` is a float32 X to use."""
        table, d = self.table(x), self.data.shape[1]
        scores = products.times(self.data, table[:, :d], single)
        if self.intercept:
            scores += table[:, d:]
        return self.outer @ scores.ravel()

    def transposed_times(self, u: Numbers, single: Numbers | None = None) -> Numbers:
        """Their part of Aᵀu, from their multipliers."""
        U = (u @ self.outer).reshape(self.outputs, -1)
        table = products.transposed_times(self.data, U, single)
        if self.intercept:
            table = np.column_stack([table, U.sum(axis=1)])
        return self.vector(table, np.zeros(self.problem.n))

    def on_intercepts(self, x: Numbers) -> Numbers:
        """What the coefficients in x add to the scores at the `origin`, as intercepts."""
        table = np.zeros(self.places.shape)
        if self.intercept:
            table[:, -1] = self.table(x)[:, :-1] @ self.origin
        return self.vector(table, np.zeros(len(x)))

    def weights(self, hessian: Hessian) -> Numbers:
        """About the size of each Hᵢ."""
        return self._diagonals(hessian).sum(axis=0)

    def curvatures(self, hessian: Hessian) -> Numbers:
        """The diagonal of each Hᵢ, with a row for each output."""
        h = self._diagonals(hessian)
        return np.maximum(h - self._means(hessian) ** 2, 1e-15 * h)

    def blocks(self, hessian: Hessian, runs: list[Numbers]) -> Iterator[Numbers]:
        """Hᵢ for each run of rows i."""
        k, n, means, outer = self.outputs, self.data.shape[0], self._means(hessian), self.outer
        width = self.problem.terms[self.term].function.width
        for run in runs:
            places = np.full(n, -1)
            places[run] = np.arange(len(run))
            groups = np.flatnonzero(places[self._owners] >= 0)
            rows = (width * groups[:, None] + np.arange(width)).ravel()
            own = np.ascontiguousarray(means[:, run].T)
            H = np.einsum("ij,ik->ijk", own, -own, out=np.empty((len(run), k, k)))
            entries = outer.data, outer.indices, outer.indptr
            at = places[self._owners[groups]].repeat(width)
            loops.add_blocks(H, at, rows, hessian.diagonal, entries, n)
            yield H

    def balanced(self, u: Numbers, hessian: Hessian, c: Numbers) -> Numbers:
        """The scores' multipliers after Newton's step in the intercepts alone, which removes their
        residual. ``c`` is what the other terms add to it."""
        present, k, n = self.places[:, -1] >= 0, self.outputs, self.data.shape[0]
        outer, means = self.outer, self._means(hessian)
        spread, rows = np.zeros((1, k, k)), np.arange(len(u))
        entries = outer.data, outer.indices, outer.indptr
        loops.add_blocks(spread, np.zeros_like(rows), rows, hessian.diagonal, entries, n)
        residual = (u @ outer).reshape(k, n).sum(axis=1) + c
        matrix = spread[0] - means @ means.T + _DAMPING * np.diag(spread[0].diagonal())
        step = np.zeros(k)
        step[present] = positive_solver(matrix[np.ix_(present, present)])(residual[present])
        return u - hessian.times(outer @ step.repeat(n))

    def _means(self, hessian: Hessian) -> Numbers:
        """The vector whose outer product each Hᵢ subtracts, as a covariance does."""
        if not isinstance(hessian, Covariance):
            return np.zeros((self.outputs, self.data.shape[0]))
        return (hessian.means @ self.outer).reshape(self.outputs, -1)

    def _diagonals(self, hessian: Hessian) -> Numbers:
        outer = self.outer
        squared = sp.csr_array((outer.data**2, outer.indices, outer.indptr), outer.shape)
        return (hessian.diagonal @ squared).reshape(self.outputs, -1)

    @cached_property
    def _owners(self) -> Numbers:
        """The row of X whose scores each group holds."""
        starts = self.outer.indptr[: -1 : self.problem.terms[self.term].function.width]
        return self.outer.indices[np.minimum(starts, self.outer.nnz - 1)] % self.data.shape[0]


def layout_of(problem: Problem) -> Layout | None:
    """None unless the largest block has several outputs, and a smooth term of its scores alone."""
    A, outer = problem.A, problem.A.outer.value
    if not A.blocks:
        return None
    (data, outputs), source, target = max(
        A.spans(), key=lambda span: span[0].copies * span[0].matrix.rows.entries
    )
    inner, scores = A.inner.value[source], outer[:, target]
    used = np.flatnonzero(np.diff(scores.indptr))
    if outputs == 1 or not used.size:
        return None
    rows = slice(int(used[0]), int(used[-1]) + 1)
    index = next(i for i, term in enumerate(problem.terms) if rows.start < term.rows.stop)
    function, span, _ = problem.terms[index]
    if function.width > 1 or scores.nnz > len(used):
        suits = rows.stop - rows.start == function.width * data.shape[0]
    else:
        suits = inner.nnz > _MANY_COEFFICIENTS
    if not (suits and function.smooth and isinstance(function, Scalar | LogSumExp)):
        return None
    if rows.stop > span.stop or np.any(
        (np.r_[rows.start, rows.stop] - span.start) % function.width
    ):
        return None
    scores = scores if len(used) == A.shape[0] else scores[rows]
    places = places_of(A, rows, Copies(data, outputs), source, target)
    if places is None or not _keeps_rows_apart(scores, function.width, data.shape[0]):
        return None
    index += rows.start > span.start
    has_intercept = places.shape[1] > data.shape[1]
    return Layout(_split(problem, rows), index, data, scores, places, has_intercept)


def places_of(
    A: Operator, rows: slice, block: Copies, source: slice, target: slice
) -> Numbers | None:
    """As in a `Layout`. None if these rows hold more than the block's scores."""
    inner, outputs = A.inner.value[source], block.copies
    if not _selects(inner):
        return None
    places = np.full(inner.shape[0], -1)
    places[np.diff(inner.indptr) > 0] = inner.indices
    places, intercepts = places.reshape(outputs, -1), _intercepts(A, rows, target, outputs)
    if intercepts is None or np.isin(intercepts[intercepts >= 0], places).any():
        return None
    return np.column_stack([places, intercepts]) if (intercepts >= 0).any() else places


def _selects(inner: Any) -> bool:
    """Whether each coefficient is a variable of its own, or fixed."""
    once = np.diff(inner.indptr).max() == 1 and np.bincount(inner.indices).max() == 1
    return bool(once and (inner.data == 1).all())


def _keeps_rows_apart(scores: Any, width: int, height: int) -> bool:
    """Whether no group holds the scores of two rows of X."""
    starts, owners = scores.indptr[::width], scores.indices % height
    first = owners[np.minimum(starts[:-1], len(owners) - 1)]
    return bool((owners == np.repeat(first, np.diff(starts))).all())


def _intercepts(A: Operator, rows: slice, target: slice, outputs: int) -> Numbers | None:
    """The variable whose column is the sum of each output's. None if the rows hold more."""
    probe = np.zeros(A.shape[0])
    probe[rows] = np.random.default_rng(0).random(rows.stop - rows.start) - 0.5
    sums = probe @ A.outer.value
    wanted = sums[target].reshape(outputs, -1).sum(axis=1)
    sums[target] = 0.0
    held = np.flatnonzero(sums)
    if len(held) > outputs or held.max(initial=0) >= A.shape[1]:
        return None
    matches = abs(sums[held, None] - wanted) <= _SAME * np.linalg.norm(wanted)
    if not (matches.sum(axis=1) == 1).all() or (matches.sum(axis=0) > 1).any():
        return None
    places = np.full(outputs, -1)
    places[matches.argmax(axis=1)] = held
    return places


def _split(problem: Problem, rows: slice) -> Problem:
    """The same problem, in which these rows are a term of their own."""
    terms = []
    for function, span, weights in problem.terms:
        cuts = np.unique(
            np.clip([span.start, rows.start, rows.stop, span.stop], span.start, span.stop)
        )
        for start, stop in pairwise(cuts.tolist()):
            groups = slice(*((end - span.start) // function.width for end in (start, stop)))
            terms.append(Term(function, slice(start, stop), weights[groups]))
    return problem if len(terms) == len(problem.terms) else replace(problem, terms=tuple(terms))
