"""A flat vector that is linear in its sources: variables, products with data, and convex atoms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin._problem.ball import Ball, assembled, diagonal, stacked
from convexlin._problem.data import Data
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.operators import Copies, Operator


@dataclass(frozen=True, eq=False)
class Source:
    size: int


@dataclass(frozen=True, eq=False)
class Variables(Source):
    """A run of x."""

    start: int


@dataclass(frozen=True, eq=False)
class Product(Source):
    """A data matrix times each of the vectors that lie end to end in ``argument``."""

    matrix: Data
    argument: Expression


@dataclass(frozen=True, eq=False)
class Call(Source):
    """A function of each group of an affine ``argument``."""

    function: Function
    argument: Expression


@dataclass(frozen=True, eq=False)
class Maximum(Source):
    """For each entry, the largest of the convex ``pieces`` that it owns.

    ``spelled`` is the same with a `Call` in its place, where there is one for it. The pieces may
    then never be needed, so ``listed`` makes them.
    """

    listed: Callable[[], Expression]
    owner: Numbers
    spelled: Callable[[], Expression] | None = None

    @cached_property
    def pieces(self) -> Expression:
        return self.listed()


@dataclass(frozen=True, eq=False)
class Expression:
    """A scalar also keeps the weights and the vectors whose ``sums`` went into it.

    They show which loss a linear term belongs to, as the labels of a cross-entropy do.
    """

    offset: Ball
    parts: dict[Source, Ball] = field(default_factory=dict)
    sums: tuple[tuple[Any, Expression], ...] = ()

    @staticmethod
    def of(source: Source) -> Expression:
        return Expression(
            Ball(np.zeros(source.size)), {source: diagonal(Ball(np.ones(source.size)))}
        )

    @staticmethod
    def constant(values: Numbers) -> Expression:
        return Expression(Ball(values))

    @property
    def size(self) -> int:
        return len(self.offset.value)

    @property
    def is_affine(self) -> bool:
        return all(isinstance(source, Variables | Product) for source in self.parts)

    def only(self, kinds: type | tuple[type, ...]) -> Expression:
        """The share of some kinds of source, without the offset."""
        parts = {source: M for source, M in self.parts.items() if isinstance(source, kinds)}
        return Expression(Ball(np.zeros(self.size)), parts)

    def without(self, kinds: type | tuple[type, ...]) -> Expression:
        parts = {source: M for source, M in self.parts.items() if not isinstance(source, kinds)}
        return Expression(self.offset, parts, self.sums)

    def mapped(self, matrix: Ball) -> Expression:
        parts, sums = {source: matrix @ M for source, M in self.parts.items()}, self.sums
        if matrix.value.shape == (1, 1):
            sums = tuple((matrix.value.sum() * weights, vector) for weights, vector in sums)
        elif matrix.value.shape[0] == 1 and (vector := self.only((Variables, Product))).parts:
            sums = ((matrix.value, vector),)
        else:
            sums = ()
        return Expression(matrix @ self.offset, parts, sums)

    def linear_at(self, x: Numbers) -> Numbers:
        """Of an affine expression, without its offset."""
        value = np.zeros(self.size)
        for source, M in self.parts.items():
            if isinstance(source, Variables):
                value += M.value @ x[source.start : source.start + source.size]
            elif isinstance(source, Product):
                vectors = source.argument.linear_at(x).reshape(-1, source.matrix.shape[1])
                value += M.value @ source.matrix.times(vectors).ravel()
        return value

    def scaled(self, factors: Ball | Numbers | float) -> Expression:
        if not isinstance(factors, Ball):
            factors = Ball(factors + np.zeros(self.size))
        return self.mapped(diagonal(factors))

    def summed(self, owner: Numbers, size: int) -> Expression:
        """The sum of the entries that each of ``size`` results owns."""
        kind = sp.get_index_dtype(maxval=max(size, self.size))
        columns = np.ones(self.size), owner.astype(kind), np.arange(self.size + 1, dtype=kind)
        return self.mapped(Ball(sp.csc_array(columns, (size, self.size)).tocsr()))

    def __getitem__(self, index: Numbers) -> Expression:
        parts = {source: M[index] for source, M in self.parts.items()}
        used = {s: M for s, M in parts.items() if M.value.nnz or M.radius.nnz}
        return Expression(self.offset[index], used)

    def __neg__(self) -> Expression:
        sums = tuple((-weights, vector) for weights, vector in self.sums)
        return Expression(-self.offset, {source: -M for source, M in self.parts.items()}, sums)

    def __add__(self, other: Expression) -> Expression:
        return total([self, other])

    def __sub__(self, other: Expression) -> Expression:
        return total([self, -other])


def total(summands: Sequence[Expression]) -> Expression:
    offset, parts = summands[0].offset, dict(summands[0].parts)
    for summand in summands[1:]:
        offset = offset + summand.offset
        for source, M in summand.parts.items():
            parts[source] = parts[source] + M if source in parts else M
    return Expression(offset, parts, tuple(each for summand in summands for each in summand.sums))


def joined(expressions: Sequence[Expression]) -> Expression:
    """End to end."""
    if len(expressions) == 1:
        return expressions[0]
    pieces: dict[Source, list[tuple[int, int, Ball]]] = {}
    size = 0
    for expression in expressions:
        for source, M in expression.parts.items():
            pieces.setdefault(source, []).append((size, 0, M))
        size += expression.size
    parts = {source: assembled(found, (size, source.size)) for source, found in pieces.items()}
    return Expression(stacked([expression.offset for expression in expressions]), parts)


def as_operator(expressions: Sequence[Expression], n: int) -> Operator:
    """The linear parts of affine expressions in n variables, one below the other."""
    products = list(
        dict.fromkeys(s for e in expressions for s in e.parts if isinstance(s, Product))
    )
    columns: dict[Source, int] = {}
    width = n
    for product in products:
        columns[product], width = width, width + product.size

    def matrix(stack: Sequence[Expression], width: int) -> Ball:
        pieces, height = [], 0
        for expression in stack:
            for source, M in expression.parts.items():
                start = source.start if isinstance(source, Variables) else columns[source]
                pieces.append((height, start, M))
            height += expression.size
        return assembled(pieces, (height, width))

    blocks = tuple(Copies(p.matrix, p.size // p.matrix.shape[0]) for p in products)
    return Operator(matrix(expressions, width), matrix([p.argument for p in products], n), blocks)


def pieces_of(expression: Expression) -> tuple[Expression, Numbers]:
    """Each entry as the maximum of the pieces that it owns, with its one `Maximum` opened up."""
    atoms = expression.only((Call, Maximum)).parts
    if not any(isinstance(source, Maximum) for source in atoms):
        return expression, np.arange(expression.size)
    counts = sum(np.diff(M.size.indptr) for M in atoms.values())
    rest, closed = expression.without((Call, Maximum)), np.ones(expression.size, dtype=bool)
    found, owners = [], []
    for source, M in atoms.items():
        if not isinstance(source, Maximum):
            continue
        rows = np.flatnonzero((counts == 1) & (np.diff(M.value.indptr) == 1))
        first = M.value.indptr[rows]
        rows, first = rows[M.value.data[first] > 0], first[M.value.data[first] > 0]
        if not rows.size:
            continue
        closed[rows], members = False, np.arange(len(source.owner))
        owned = sp.csr_array((np.ones(len(members)), (source.owner, members)))[
            M.value.indices[first]
        ]
        owner = np.repeat(rows, np.diff(owned.indptr))
        factors = (M @ Ball(np.ones(source.size)))[owner]
        found.append(source.pieces[owned.indices].scaled(factors) + rest[owner])
        owners.append(owner)
    if closed.any():
        found.append(expression[np.flatnonzero(closed)])
        owners.append(np.flatnonzero(closed))
    return joined(found), np.concatenate(owners)
