"""Affine functions of the dual's variables:  Σₖ scaleₖ · mapsₖ(baseₖ).

A base is a dual variable, a constant array, or None for an array of ones. Terms are kept apart, so
that a variable can be solved for and substituted. They become CVXPY expressions only at the end,
when common maps are factored out again: Xᵀa − Xᵀb is written Xᵀ(a − b).
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from convexlin._cvxpy.values import is_identity
from convexlin.duality.derive.scale import ONE, Known, Part, Scale, added, reshaped, scattered

Shape = tuple[int, ...]
Role = Literal["inequality", "equality", "cone", "semidefinite", "conjugate", "metric"]

_LONGEST_LIST = 12


@dataclass(eq=False)
class Symbol:
    """A variable of the dual. It gets its name and CVXPY ``variable`` once the dual is known."""

    shape: Shape
    role: Role
    label: str | None = None
    symmetric: bool = False
    entrywise: bool = False  # its domain limits each entry, and not only its symmetric part
    auxiliary: bool = False
    variable: Any = None

    @property
    def form(self) -> Form:
        return Form(self.shape, (Summand(ONE, (), self),))


@dataclass(frozen=True)
class Map:
    """A linear map, identified by its ``name``, its ``data`` and its two shapes.

    One that places its argument among zeros can ``pick`` it out again.
    """

    name: str
    data: Hashable
    source: Shape
    target: Shape
    apply: Callable[[Any], Any] = field(compare=False)
    pick: Callable[[Any], Any] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Summand:
    scale: Scale
    maps: tuple[Map, ...]
    base: Symbol | Known | None

    @property
    def last(self) -> str | None:
        return self.maps[-1].name if self.maps else None

    @property
    def inner(self) -> Summand:
        return replace(self, maps=self.maps[:-1])

    def _is_symmetric(self) -> bool:
        """Whether the term is plainly a symmetric matrix, as S, Diag(ν) and νI are."""
        if not self.maps:
            return getattr(self.base, "symmetric", False)
        if self.last == "multiply" and self.inner.last == "spread":
            return getattr(self.maps[-1].data, "symmetric", False)
        return self.last == "Diag" and self.maps[-1].data == 0

    def through(self, step: Map) -> Summand:
        """The term after one more map, with the shortcuts that a person would take."""
        if self.base is None and not self.maps:
            if step.name in ("spread", "broadcast", "reshape", "transpose"):
                return self
            if step.name == "sum":
                return Summand(self.scale * Scale(prod(step.source) / prod(step.target)), (), None)
            if step.name == "multiply":
                assert isinstance(step.data, Known)
                return Summand(self.scale, (), step.data)
        if step.name == "transpose" and self._is_symmetric():
            return self
        if self.maps:
            before = self.maps[-1]
            pair = before.name, step.name
            if pair in (("transpose", "transpose"), ("solve", "left")) and before.data == step.data:
                return self.inner
            if pair == ("multiply", "sum") and step.target == ():
                assert isinstance(before.data, Known)
                return self.inner.through(_dot(before.data, before.source))
            if pair == ("reshape", "reshape") and before.data == step.data:
                same = before.source == step.target
                return (
                    self.inner if same else self.inner.through(replace(step, source=before.source))
                )
            if pair == ("reshape", "dot") and len(before.source) == 1:
                assert isinstance(step.data, Known)
                flat = reshaped(step.data.expr, before.source, str(before.data))
                return self.inner.through(
                    _dot(Known((step.data, before.data), flat), before.source)
                )
            if pair == ("spread", "dot") and len(step.source) == 1:
                assert isinstance(step.data, Known)
                total = cp.sum(step.data.expr)
                return self.inner.through(Map("total", step.data, (), (), lambda e: e * total))
            if before.name == "spread" and step.name in ("broadcast", "reshape", "transpose"):
                return self.inner.through(_spread(step.target))
            if pair == ("spread", "sum") and step.target == ():
                return replace(self.inner, scale=self.scale * Scale(prod(step.source)))
        return replace(self, maps=(*self.maps, step))


@dataclass(frozen=True)
class Form:
    shape: Shape
    terms: tuple[Summand, ...] = ()

    @classmethod
    def ones(cls, shape: Shape = ()) -> Form:
        return cls(shape, (Summand(ONE, (), None),))

    @classmethod
    def total(cls, shape: Shape, terms: Iterable[Summand]) -> Form:
        """The sum of ``terms``, with like terms combined."""
        numbers: dict[Summand, float] = {}
        for term in terms:
            like = replace(term, scale=Scale(1.0, term.scale.factors))
            numbers[like] = numbers.get(like, 0.0) + term.scale.number
        kept = (replace(t, scale=Scale(n, t.scale.factors)) for t, n in numbers.items() if n)
        return cls(shape, tuple(kept))

    def __add__(self, other: Form) -> Form:
        assert self.shape == other.shape
        return Form.total(self.shape, self.terms + other.terms)

    def __neg__(self) -> Form:
        return self * -ONE

    def __sub__(self, other: Form) -> Form:
        return self + -other

    def __mul__(self, scale: Scale) -> Form:
        return Form.total(self.shape, (replace(t, scale=t.scale * scale) for t in self.terms))

    @property
    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(t.base for t in self.terms if isinstance(t.base, Symbol)))

    def substitute(self, values: Mapping[Symbol, Form]) -> Form:
        terms: list[Summand] = []
        for term in self.terms:
            if isinstance(term.base, Symbol) and term.base in values:
                form = values[term.base] * term.scale
                for step in term.maps:
                    form = form.through(step)
                terms += form.terms
            else:
                terms.append(term)
        return Form.total(self.shape, terms)

    def through(self, step: Map) -> Form:
        return Form(step.target, tuple(term.through(step) for term in self.terms))

    def map(self, name: str, data: Hashable, target: Shape, apply: Callable[[Any], Any]) -> Form:
        return self.through(Map(name, data, self.shape, target, apply))

    def reshape(self, shape: Shape, order: str = "F") -> Form:
        if shape == self.shape:
            return self
        return self.map("reshape", order, shape, lambda e: reshaped(e, shape, order))

    def spread(self, shape: Shape) -> Form:
        """Broadcast to ``shape``."""
        if prod(shape) == prod(self.shape):
            return self.reshape(shape)
        if prod(self.shape) == 1:
            return self.reshape(()).through(_spread(shape))
        zeros = np.zeros(shape)
        return self.map("broadcast", None, shape, lambda e: cp.Expression.broadcast(e, zeros)[0])

    def gather(self, shape: Shape) -> Form:
        """Sum down to ``shape``, which is the adjoint of broadcasting from it."""
        if prod(shape) == prod(self.shape):
            return self.reshape(shape)
        if prod(shape) == 1:
            return self.map("sum", None, (), cp.sum).reshape(shape)
        padded = (1,) * (len(self.shape) - len(shape)) + shape
        axes = tuple(k for k, size in enumerate(padded) if size != self.shape[k])
        axis = axes[0] if len(axes) == 1 else axes
        return self.map("sum", axes, shape, lambda e: reshaped(cp.sum(e, axis=axis), shape))

    def multiply(self, constant: Any) -> Form:
        """The entrywise product with a constant of the same shape, or with a scalar."""
        if scale := Scale.of(constant):
            return self * scale
        data = Known.of(constant)
        return self.map("multiply", data, self.shape, lambda e: cp.multiply(data.expr, e))

    def left(self, matrix: Known) -> Form:
        shape = (matrix.expr.shape[0], *self.shape[1:])
        return self.map("left", matrix, shape, lambda e: matrix.expr @ e)

    def dot(self, constant: Any) -> Form:
        """The inner product with a constant of the same shape."""
        return self.multiply(constant).gather(())

    def entries(self, positions: np.ndarray) -> Form:
        """Some entries of a vector, as one index or a slice where they are adjacent."""
        first, count = int(positions[0]), len(positions)
        key: Any = slice(first, first + count) if positions[-1] - first + 1 == count else positions
        key, shape = (first, ()) if count == 1 else (key, (count,))
        return self.map("block", positions.tobytes(), shape, lambda e: e[key])

    def uniform(self) -> Form | None:
        """The scalar that fills this array, or None if its entries may differ."""
        if prod(self.shape) == 1:
            return self.reshape(())
        if all(t.last == "spread" or (t.base is None and not t.maps) for t in self.terms):
            return Form((), tuple(term.inner for term in self.terms))
        return None

    def before(self, name: str) -> tuple[Map, Form] | None:
        """The map called ``name`` in which all terms end, and the form that it is applied to."""
        if len({term.maps[-1:] for term in self.terms}) != 1 or self.terms[0].last != name:
            return None
        step = self.terms[0].maps[-1]
        return step, Form(step.source, tuple(term.inner for term in self.terms))

    def as_scale(self) -> Scale | None:
        scalar = None if self.symbols else self.uniform()
        return Scale.of(scalar.expr()) if scalar else None

    def factored(self) -> tuple[Scale, Form]:
        """The scale that all terms share, and what remains."""
        scale = _shared(self.terms)
        return scale, self * (ONE / scale)

    def parts(self) -> list[Part]:
        groups: dict[Hashable, list[Summand]] = {}
        for term in self.terms:
            key: Hashable = term.maps[-1] if term.maps else term
            if term.last == "entry":  # two lists: one of variables, and one of constants
                key = isinstance(term.base, Symbol)
            groups.setdefault(key, []).append(term)
        parts: list[Part] = []
        for first, *rest in groups.values():
            if first.last == "entry":
                parts.append(_listed(Form(self.shape, (first, *rest))))
            elif first.maps:
                step = first.maps[-1]
                scale, inner = Form(step.source, tuple(t.inner for t in (first, *rest))).factored()
                body = step.apply(inner.expr())
                assert body.shape == step.target, step
                parts.append((scale, body))
            elif isinstance(first.base, Symbol):
                parts += [(term.scale, first.base.variable) for term in (first, *rest)]
            else:
                body = None if first.base is None else first.base.expr
                parts += [(term.scale, body) for term in (first, *rest)]
        return parts

    def expr(self) -> Any:
        return cp.promote(added(self.parts()), self.shape)

    def short(self) -> Any:
        """As ``expr``, but a scalar if all entries are equal, for places where CVXPY broadcasts."""
        return (self.uniform() or self).expr()


def _shared(terms: tuple[Summand, ...]) -> Scale:
    sizes = {abs(term.scale) for term in terms}
    scale = sizes.pop() if len(sizes) == 1 else ONE
    return -scale if terms and all(term.scale.number < 0 for term in terms) else scale


def _listed(form: Form) -> Part:
    """Terms that each fill one entry of a vector, written entry by entry: (α + μ, α, 3μ)."""
    scale, form = form.factored()
    terms: dict[Any, list[Summand]] = {}
    for term in form.terms:
        terms.setdefault(term.maps[-1].data, []).append(term.inner)
    entries = {position: Form((), tuple(found)) for position, found in terms.items()}
    if len(entries) == form.shape[0] and len(set(entries.values())) == 1:
        return scale, entries[0].spread(form.shape).expr()
    if form.shape[0] <= _LONGEST_LIST:
        entries = {position: entries.get(position, Form(())) for position in range(form.shape[0])}
    values = cp.hstack([entry.expr() for entry in entries.values()])
    return scale, scattered(values, np.array(list(entries)), form.shape)


def _spread(shape: Shape) -> Map:
    return Map("spread", None, (), shape, lambda e: cp.promote(e, shape))


def _dot(data: Known, shape: Shape) -> Map:
    def apply(expr: Any) -> Any:
        if isinstance(data.expr, cp.Constant) and is_identity(data.expr.value):
            return cp.Trace(expr)
        return data.expr @ expr if len(shape) == 1 else cp.sum(cp.multiply(data.expr, expr))

    return Map("dot", data, shape, (), apply)
