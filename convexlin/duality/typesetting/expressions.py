"""The arithmetic of a CVXPY tree: leaves, sums, products, broadcasting and summation signs.

A one-dimensional array is a column. So ``x @ y`` is xᵀy and ``x @ A`` is Aᵀx.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.nodes import broadcast_source, given_name, is_matrix_transpose, settings
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.values import is_identity, uniform_value
from convexlin.duality.typesetting.escaping import plain_text
from convexlin.duality.typesetting.lines import has_lines, is_by_line
from convexlin.duality.typesetting.names import Inverse, Names
from convexlin.duality.typesetting.notation import Formula, Level, Notation

_ARITHMETIC = {Op.ADD, Op.NEGATE, Op.MULTIPLY, Op.DIVIDE}
_INDICES = "ijklmn"


class Writer:
    """Writes expressions. Under a summation sign, ``at`` holds the indices of the entry.

    ``atom(writer, node, at)`` writes the nodes that are not arithmetic.
    """

    def __init__(
        self,
        notation: Notation,
        names: Names,
        atom: Callable[..., Formula],
        with_ones: Iterable[Any] = (),
    ) -> None:
        self.notation, self.names, self._atom = notation, names, atom
        self._with_ones = {variable.id for variable in with_ones}
        self._depth = 0

    def __call__(self, expr: Any, at: str = "", hint: str = "") -> Formula:
        n, expr = self.notation, bare(expr)
        name, at = op(expr), at if expr.size > 1 else ""
        if len(at) == 2 and (line := _repeated_line(expr)):
            return self(line[0], at[line[1]])
        if at and is_by_line(expr):
            return self._atom(self, expr, at)
        if (
            name is Op.ADD
            and at
            and any(op(a) is Op.MATMUL and not _repeated_line(a) for a in expr.args)
        ):
            return n.lowered(self(expr), at)
        if name in _ARITHMETIC:
            return self._arithmetic(expr, at)
        if (scalar := _repeated(expr)) is not None:
            value = self(scalar)
            return value if at or value.code == "0" else n.product(value, self._ones(expr.shape))
        if op(expr) is Op.LEAF:
            formula = self._leaf(expr, hint)
        elif name is Op.MATMUL:
            formula = self._matrix_product(*expr.args)
        elif name is Op.SUM:
            formula = self._total(expr)
        elif name is Op.BROADCAST_TO:
            formula = self._broadcast(expr.args[0], expr.shape)
        else:
            return self._atom(self, expr, at)
        return n.lowered(formula, at) if at else formula

    @contextmanager
    def indices(self, count: int) -> Iterator[str]:
        """Letters that no enclosing sum uses. There are fewer than ``count`` if they run out."""
        at = _INDICES[self._depth : self._depth + count]
        self._depth += len(at)
        try:
            yield at
        finally:
            self._depth -= len(at)

    def summed(self, body: Formula, at: str) -> Formula:
        """Σ over the indices ``at``."""
        n = self.notation
        sign = n.lowered(Formula(n.pick("Σ", r"\sum")), at)
        code = f"{sign} {n.at_least(Level.QUOTIENT, body.opposite or body)}"
        total = Formula(code, Level.OPEN, " ")
        return n.negative(total) if body.opposite else total

    def settings(self, node: Any) -> list[str]:
        """All that sets apart a node for which there is no notation, beside its arguments."""
        items = settings(node)
        if all(item is None or (isinstance(item, tuple) and not item) for item in items):
            return []
        return [self._setting(item) for item in items]

    def _setting(self, item: Any) -> str:
        if isinstance(item, cp.Expression):
            return self(item).code
        if isinstance(item, np.ndarray | Real) and np.issubdtype(np.asarray(item).dtype, np.number):
            return self(cp.Constant(item)).code
        return plain_text(self.notation, repr(item))

    def operands(self, args: Sequence[Any], at: str = "") -> list[Formula]:
        """Operands that meet entry by entry. A repeated scalar is written once, as in Xw + b."""
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
        shown = _collapsed(args)
        formulas = []
        for arg in shown:
            if arg.size == 1 or arg.shape == shape:
                formulas.append(self(arg, at))
            else:
                spread = self._broadcast(arg, shape)
                formulas.append(self.notation.lowered(spread, at) if at else spread)
        return formulas

    def equated(self, sides: Sequence[Any]) -> list[Formula]:
        """The sides of an equation. Beside variables that are written with 𝟏, it is  S𝟏 = 𝟏."""
        shape = np.broadcast_shapes(*(side.shape for side in sides))
        if len(shape) == 1 and any(map(self._needs_ones, sides)):
            return [self(cp.promote(side, shape)) for side in sides]
        return self.operands(sides)

    def row(self, expr: Any) -> Formula:
        """The transpose of ``expr``, without transposing anything twice."""
        expr = bare(expr)
        if is_matrix_transpose(expr):
            return self(expr.args[0])
        if op(expr) is Op.MATMUL and [arg.ndim for arg in expr.args] == [1, 2]:
            return self.notation.product(self.row(expr.args[0]), self.factor(expr.args[1]))
        formula = self(expr)
        mark = self.notation.transposed(Formula("")).code
        if op(expr) is Op.LEAF and formula.level == Level.RAISED and formula.code.endswith(mark):
            return Formula(formula.code.removesuffix(mark), Level.LOWERED, formula.joint)
        return formula if expr.size == 1 else self.notation.transposed(formula)

    def factor(self, expr: Any, hint: str = "") -> Formula:
        """``expr`` as a later factor of a matrix product, where a scaling needs brackets."""
        formula = self(expr, hint=hint)
        if op(bare(expr)) is Op.MATMUL:
            return formula
        return self.notation.at_least(Level.RAISED, formula)

    def _leaf(self, leaf: Any, hint: str) -> Formula:
        if isinstance(leaf, Inverse):
            return self.notation.raised(self(leaf.matrix, hint="PQ"), self.notation.number(-1).code)
        if isinstance(leaf, cp.Constant) and not given_name(leaf):
            if leaf.size == 1:
                return self.notation.number(uniform_value(leaf.value))
            if is_identity(leaf.value):
                return Formula("I")
        return self.names(leaf, hint)

    def _ones(self, shape: tuple[int, ...]) -> Formula:
        n = self.notation
        ones = Formula(n.pick("𝟏", r"\mathbf{1}"))
        if len(shape) != 2 or shape[1] == 1:
            return ones
        return n.transposed(ones) if shape[0] == 1 else n.product(ones, n.transposed(ones))

    def _broadcast(self, expr: Any, shape: tuple[int, ...]) -> Formula:
        n, ones = self.notation, self._ones(())
        if expr.shape == shape:
            return self(expr)
        if len(shape) == 2 and expr.shape in (shape[1:], (1, shape[1])):
            return n.product(ones, self.row(expr) if expr.ndim == 1 else self.factor(expr))
        if len(shape) == 2 and expr.shape == (shape[0], 1):
            return n.product(self(expr), n.transposed(ones))
        return n.call("broadcast", self(expr), n.shape(shape))

    def _arithmetic(self, expr: Any, at: str) -> Formula:
        n, name = self.notation, op(expr)
        parts = self.operands(expr.args, at)
        if name is Op.ADD:
            for position, arg in enumerate(() if at else expr.args):
                if (scalar := _repeated(arg)) is not None and self._needs_ones(scalar):
                    parts[position] = self(arg)
            if at and all(part.opposite for part in parts):
                return n.negative(n.sum(map(n.negative, parts)))
            return n.sum(parts)
        if name is Op.NEGATE:
            return n.negative(parts[0])
        (first, second), (left, right) = _collapsed(expr.args), parts
        if name is Op.DIVIDE:
            if right.code == "2" and not at:
                return n.product(n.number(0.5), left)
            by_number = second.size == 1 and second.is_constant()
            is_sum = (left.opposite or left).level == Level.OPEN
            if (n.latex or is_sum) and by_number and not at and left.level < Level.CLOSED:
                return n.product(n.quotient(Formula("1"), right), left)
            return n.quotient(left, right)
        if not at and first.size > 1 and second.size > 1:
            return n.entrywise(left, right, ("∘", r"\circ"))
        if _rank(second) < _rank(first) and not (at and has_lines(second)):
            left, right = right, left
        # (aᵀx)b without its brackets would be a product of mismatched shapes.
        if expr.size > 1 and not at and n.pick("ᵀ", r"\top") in left.code:
            left = n.at_least(Level.RAISED, left)
        return n.product(left, right)

    def _needs_ones(self, expr: Any) -> bool:
        return any(variable.id in self._with_ones for variable in expr.variables())

    def _matrix_product(self, left: Any, right: Any) -> Formula:
        n = self.notation
        if left.ndim == right.ndim == 1 and (has_lines(left) or has_lines(right)):
            return self._total(cp.sum(cp.multiply(left, right)))
        if op(right) is Op.NEGATE:
            return n.negative(self._matrix_product(left, right.args[0]))
        if left.ndim == 1 and right.ndim == 2:
            return n.product(self.row(right), self.factor(left))
        return n.product(self.row(left) if left.ndim == 1 else self(left), self.factor(right))

    def _total(self, expr: Any) -> Formula:
        n, inner = self.notation, expr.args[0]
        if inner.size == 1:
            return self(inner)
        if expr.size > 1 and inner.ndim == 2 and expr.axis in (0, 1):
            ones = self._ones(())
            if expr.axis == 1:
                return n.product(self(inner), ones)
            if expr.keepdims:
                return n.product(n.transposed(ones), self.factor(inner))
            return n.product(self.row(inner), ones)
        if expr.size == 1 and op(inner) is Op.MULTIPLY and inner.ndim == 2:
            left, right = inner.args
            # This is how CVXPY stores the trace of a product.
            if is_matrix_transpose(right) and left.shape == right.shape:
                return n.call("tr", n.product(self(left), self.factor(right.args[0])))
        with self.indices(inner.ndim) as at:
            if expr.size == 1 and len(at) == inner.ndim:
                return self.summed(self(inner, at), at)
        return self._atom(self, expr, "")


def bare(expr: Any) -> Any:
    """``expr`` without the wrappers that change nothing a reader could see."""
    while True:
        name = op(expr)
        inner: Any = expr.args[0] if expr.args else None
        if not (
            name is Op.WRAP
            or (name in (Op.CONJ, Op.REAL) and inner.is_real())
            or (name in (Op.RESHAPE, Op.PROMOTE) and (expr.size == 1 or expr.shape == inner.shape))
        ):
            return expr
        expr = inner


def _repeated_line(expr: Any) -> tuple[Any, int] | None:
    """The vector that fills each column (0) or each row (1) of a matrix, or None."""
    source = broadcast_source(expr)
    if source is None or expr.ndim != 2:
        return None
    axis = int(source.shape[-1:] == expr.shape[1:])
    vector = source.args[0] if op(source) is Op.RESHAPE else source
    return (vector, axis) if vector.shape == (expr.shape[axis],) else None


def _repeated(expr: Any) -> Any:
    """The scalar that fills the array ``expr``, or None."""
    expr = bare(expr)
    if expr.size == 1:
        return None
    if op(expr) in (Op.PROMOTE, Op.BROADCAST_TO) and expr.args[0].size == 1:
        return expr.args[0]
    if op(expr) is Op.NEGATE and (scalar := _repeated(expr.args[0])) is not None:
        return -scalar
    if isinstance(expr, cp.Constant) and not given_name(expr):
        value = uniform_value(expr.value)
        return None if value is None else cp.Constant(value)
    return None


def _collapsed(args: Sequence[Any]) -> list[Any]:
    """Repeated scalars as scalars, provided that some operand still shows the shape."""
    shown = [arg if (scalar := _repeated(arg)) is None else scalar for arg in args]
    if all(arg.size == 1 for arg in shown):
        widest = max(range(len(args)), key=lambda position: args[position].size)
        shown[widest] = args[widest]
    return shown


def _rank(factor: Any) -> tuple[bool, bool, bool]:
    """Numbers are written first, then other constants, then scalars, then arrays."""
    number = isinstance(factor, cp.Constant) and not given_name(factor)
    return factor.size > 1, not factor.is_constant(), not (number and factor.size == 1)
