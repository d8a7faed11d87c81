"""Reads the objective, the constraints and the variables' attributes, and maps answers back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.nodes import free_entries, is_symmetric
from convexlin._cvxpy.ops import Op, class_of, op
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import dense
from convexlin._problem.ball import Ball
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.norm import Norm
from convexlin._problem.functions.piecewise import NONNEGATIVE, ZERO
from convexlin._problem.functions.spectral import Spectral
from convexlin._problem.reading.atoms import RULES
from convexlin._problem.reading.atoms.eigenvalues import triangle
from convexlin._problem.reading.builder import Builder, Multipliers, RowSpan
from convexlin._problem.reading.expression import Expression, Variables
from convexlin._problem.reading.linear import affine_atom, broadcast, data_times, numbered
from convexlin._problem.reading.refusals import (
    Unreadable,
    constant_values,
    require_convex,
    require_finite_factors,
    require_finite_offsets,
)

_MOST_ENTRIES = 10**9
_JOINS = (Op.HSTACK, Op.VSTACK, Op.CONCATENATE)


class DataTerm(NamedTuple):
    """Σᵢ weightsᵢ function(zᵢ) with z = data @ coefficients + shift, for data outside CVXPY.

    ``coefficients`` and ``shift`` are affine CVXPY expressions. With d x K coefficients z is n x K,
    and is flattened row by row. The ``weights`` are positive, with one for each group of entries.
    ``data`` None is the identity, and ``signs`` multiply the entries of z.
    """

    data: Data | None
    coefficients: Any
    shift: Any
    function: Function
    weights: Numbers
    signs: Numbers | None = None


class Reading:
    """A `Problem` that minimizes ``sign`` times a user's objective, plus ``terms``.

    ``term_rows`` are the rows of the problem that each of those became.
    """

    def __init__(self, stated: cp.Problem, terms: Sequence[DataTerm] = ()) -> None:
        self.stated, self.terms = stated, terms
        parts = [stated, *(part for term in terms for part in (term.coefficients, term.shift))]
        self.variables = list(dict.fromkeys(v for part in parts for v in part.variables()))
        self.sign = -1.0 if isinstance(stated.objective, cp.Maximize) else 1.0
        require_convex(stated)
        self._builder, self._known = _builder_for(stated), dict[int, Expression]()
        self._entries: dict[Any, tuple[Variables, Any]] = {}
        """For each variable, its run of x, and the matrix that makes its entries of those."""
        self._duals: dict[Any, Callable[[Numbers], Numbers]] = {}
        self._products: dict[tuple[Data | None, int], Expression] = {}
        self._owners: list[tuple[RowSpan, Any]] = []
        with np.errstate(all="ignore"):
            for variable in self.variables:
                self._declare(variable)
            if not self._builder.n:  # the solvers need something to work on
                self._builder.add(ZERO, Expression.of(self._builder.variables(1)))
            linear = self._builder.minimize(self._objective())
            for constraint in stated.constraints:
                self._constrain(constraint)
            added = [self._add(term) for term in terms]
            self.problem = self._builder.problem(linear)
        self.term_rows, self.sums = [rows.span for rows in added], linear.sums
        require_finite_offsets(stated, self.problem.b.value)

    def parts(self) -> Numbers:
        """For each row, the number of the atom or constraint that it came from."""
        return self._builder.parts()

    def point(self, values: dict[Any, Any]) -> Numbers:
        """x for these values of the user's variables, with the auxiliary ones still zero."""
        x = np.zeros(self.problem.n)
        for variable, (run, entries) in self._entries.items():
            total = dense(values[variable]).ravel() @ entries
            x[run.start : run.start + run.size] = total / entries.sum(axis=0)
        return x

    def values(self, x: Numbers) -> dict[Any, Numbers]:
        return {
            variable: (entries @ x[run.start : run.start + run.size]).reshape(variable.shape)
            for variable, (run, entries) in self._entries.items()
        }

    def dual_values(self, u: Numbers) -> dict[Any, Numbers]:
        """Each constraint's multipliers, in CVXPY's shapes and signs.

        Those of second-order cones have a row for each cone, as CVXPY takes them from a solver.
        """
        found = {c: dual(u) for c, dual in self._duals.items()}
        return {c: y if op(c) is Op.SOC else y.reshape(c.shape)[()] for c, y in found.items()}

    def variable_at(self, column: int) -> Any:
        """The user's variable that an entry of x belongs to, or None for an auxiliary one."""
        for variable, (run, _) in self._entries.items():
            if run.start <= column < run.start + run.size:
                return variable
        return None

    def source_of(self, row: int) -> Any:
        """The constraint, or the variable with an attribute, that a row comes from, if any."""
        for rows, source in self._owners:
            if rows.span.start <= row < rows.span.stop:
                return source
        return None

    def largest_of(self, per_row: Numbers) -> dict[Any, float]:
        """The largest number among the rows of each `source_of`."""
        found: dict[Any, float] = {}
        for rows, source in self._owners:
            found[source] = max(found.get(source, 0.0), per_row[rows.span].max(initial=0.0))
        return found

    def _objective(self) -> Expression:
        """As it is minimized."""
        objective = self._read(goal := self.stated.objective.args[0])
        if not np.isfinite(objective.offset.value).all():
            raise Unreadable(goal, "it has a constant term that is not finite", "data")
        return objective if self.sign > 0 else -objective

    def _add(self, term: DataTerm) -> RowSpan:
        W = term.coefficients
        n, d = term.data.shape if term.data else (W.shape[0], W.shape[0])
        if (key := (term.data, id(W))) not in self._products:  # terms that share one take one pass
            z = self._read(W)
            if term.data:
                z = data_times(term.data, z[numbered((d, W.size // d)).T.ravel()], self._builder)
                z = z[numbered((W.size // d, n)).T.ravel()]
            self._products[key] = z
        shift = broadcast(self._read(term.shift), term.shift.shape, (n, *W.shape[1:]))
        z = self._products[key] + shift
        z = z if term.signs is None else z.scaled(term.signs)
        return self._builder.add(term.function, z, Ball(term.weights))

    def _read(self, node: Any) -> Expression:
        if id(node) not in self._known:
            self._known[id(node)] = self._translated(node)
        return self._known[id(node)]

    def _translated(self, node: Any) -> Expression:
        if node.size > _MOST_ENTRIES:
            raise Unreadable(
                node, f"it has shape {node.shape}; was a column added to a flat vector?", "data"
            )
        if not node.variables():
            return Expression.constant(constant_values(node))
        of_nothing = not any(arg.size for arg in node.args if arg.variables())
        if not node.size or (of_nothing and op(node) not in _JOINS):  # as a sum or a norm of it
            return Expression.constant(np.zeros(node.size))
        if (expression := affine_atom(node, self._read, self._builder)) is None:
            rule = RULES.get(op(node))
            expression = rule(node, self._read, self._builder) if rule else None
        if expression is None:
            raise Unreadable(node, f"this use of {class_of(node)} is not among the supported atoms")
        require_finite_factors(node)
        return expression

    def _declare(self, variable: Any) -> None:
        """Give it a run of x, and the constraints that its attributes state."""
        attributes, shape = variable.attributes, variable.shape
        places, columns = _entries_of(variable)
        run = self._builder.variables(int(columns.max(initial=-1)) + 1)
        entries = sp.csr_array((np.ones(len(places)), (places, columns)), (variable.size, run.size))
        self._entries[variable] = run, entries
        self._known[id(variable)] = whole = Expression(
            Ball(np.zeros(variable.size)), {run: Ball(entries)}
        )

        x, limits = Expression.of(run), []
        if attributes["nonneg"] or attributes["pos"]:
            limits.append(-x)
        if attributes["nonpos"] or attributes["neg"]:
            limits.append(x)
        for sign, bound in zip((-1.0, 1.0), attributes["bounds"] or (), strict=False):
            if bound is not None:
                values = dense(bound.value if isinstance(bound, cp.Expression) else bound)
                limit = Expression.constant(np.broadcast_to(values, shape).ravel())
                limits.append((whole - limit)[places].scaled(sign))
        for limit in limits:
            self._owners += [(share.rows, variable) for share in self._builder.nonpositive(limit)]
        if attributes["PSD"] or attributes["NSD"]:
            self._semidefinite(whole if attributes["PSD"] else -whole, shape[-1], variable)

    def _constrain(self, constraint: Any) -> None:
        kind = op(constraint)
        if kind is Op.PSD:
            self._duals[constraint] = self._semidefinite(
                self._read(constraint.args[0]), constraint.shape[-1], constraint
            )
            return
        if kind is Op.SOC:
            self._duals[constraint] = self._second_order(constraint)
            return
        if kind is Op.FINITE_SET:
            raise Unreadable(constraint, "a finite set is not convex", "integer")
        if kind not in (Op.EQUALITY, Op.ZERO, Op.INEQUALITY, Op.NONPOS, Op.NONNEG):
            raise Unreadable(
                constraint, f"{class_of(constraint)} is not among the supported constraints"
            )
        left, *right = (
            broadcast(self._read(a), a.shape, constraint.shape) for a in constraint.args
        )
        excess = left - right[0] if right else -left if kind is Op.NONNEG else left
        if kind in (Op.EQUALITY, Op.ZERO):
            rows = self._builder.add(ZERO, self._builder.affine(excess))
            shares = [Multipliers(rows, np.arange(excess.size))]
        else:
            shares = self._builder.nonpositive(excess)
        self._owners += [(share.rows, constraint) for share in shares]

        def dual(u: Numbers) -> Numbers:
            parts = (s.sign * np.bincount(s.owner, u[s.rows.span], excess.size) for s in shares)
            return sum(parts, np.zeros(excess.size))

        self._duals[constraint] = dual

    def _second_order(self, cones: Any) -> Callable[[Numbers], Numbers]:
        """Add the cones, and return the way from u to their dual values."""
        t, X = cones.args
        entries = numbered(X.shape)
        vectors = self._read(X)[(entries.T if cones.axis == 0 else entries).ravel()]
        rows, limits = self._builder.at_most(Norm(X.size // t.size), vectors, self._read(t))
        self._owners += [(rows, cones), (limits, cones)]
        return lambda u: -np.column_stack([u[limits.span], u[rows.span].reshape(t.size, -1)])

    def _semidefinite(
        self, matrices: Expression, side: int, source: Any
    ) -> Callable[[Numbers], Numbers]:
        cones = []
        for entries in numbered((matrices.size // side**2, side**2)):
            cone = Spectral(NONNEGATIVE, side)
            cones.append((cone, self._builder.add(cone, triangle(cone, matrices[entries]))))
            self._owners.append((cones[-1][1], source))
        return lambda u: -np.stack([cone.matrix(u[rows.span]) for cone, rows in cones])


def _builder_for(stated: cp.Problem) -> Builder:
    nodes = list(walk([stated]))
    sides = {node.args[0].size for node in nodes if op(node) is Op.QUAD_FORM}
    softmaxes = [node for node in nodes if op(node) is Op.LOG_SUM_EXP]
    return Builder(sides, {id(node) for node in walk(softmaxes)})


def _entries_of(variable: Any) -> tuple[Numbers, Numbers]:
    """The places of the entries that may be other than 0, and which unknown each of them is."""
    attributes, index = variable.attributes, numbered(variable.shape)
    if attributes["diag"]:
        places = index.diagonal()
    elif (free := free_entries(variable)) is not None:
        places = index[tuple(free)]
    elif is_symmetric(variable):
        pairs = np.minimum(index, np.swapaxes(index, -1, -2)).ravel()
        return index.ravel(), np.unique(pairs, return_inverse=True)[1]
    else:
        places = index.ravel()
    return places, np.arange(len(places))
