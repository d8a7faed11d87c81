"""The data that a primal and a claimed dual are both built from."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from numbers import Integral, Real
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin.duality.marking.data.perturbations import SCALES, changed

_DRAWS = 12
# An iterator may never end.
_MOST_ITEMS = 100
# One below and one above, since a slip such as min(C, 1) shows on one side only.
NEARBY = (0.6, 3.0)


@dataclass(frozen=True, eq=False)
class Case:
    """The arguments of one call, and ``settings``: values of CVXPY parameters, by their ids.

    ``C`` goes with a pair (X, y), and is handed to a builder that has a place for it.
    """

    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)
    C: float | None = None
    settings: dict[int, np.ndarray] = field(default_factory=dict)

    def call(self, builder: Callable) -> Any:
        """The builder's result. It gets copies, which it may change."""
        args, keywords = self._arguments(builder)
        return builder(*map(_copied, args), **{k: _copied(v) for k, v in keywords.items()})

    def named(self, builder: Callable) -> dict[str, Any]:
        """The arguments by the names that the builder has for them."""
        names = [p.name for p in parameters_of(builder) if p.kind < p.VAR_POSITIONAL]
        args, keywords = self._arguments(builder)
        usual = (
            ["X", "y", "C"]
            if self.C is not None
            else [f"argument {k + 1}" for k in range(len(args))]
        )
        return dict(zip([*names, *usual[len(names) :]], args, strict=False)) | keywords

    def _arguments(self, builder: Callable) -> tuple[tuple[Any, ...], dict[str, Any]]:
        more, keywords = ((), {}) if self.C is None else constant_for(builder, self.C)
        return self.args + more, self.keywords | keywords

    @property
    def entries(self) -> list[Any]:
        """All the arguments, in a fixed order."""
        return [*self.args, *self.keywords.values(), self.C]

    def with_entries(self, entries: list[Any]) -> Case:
        """The same call with other arguments."""
        keywords = dict(zip(self.keywords, entries[len(self.args) : -1], strict=True))
        return replace(
            self, args=tuple(entries[: len(self.args)]), keywords=keywords, C=entries[-1]
        )


def _copied(value: Any) -> Any:
    return value if isinstance(value, cp.Expression) else copy.deepcopy(value)


def cases_of(data: Any, C: Any, usual: Iterable[float]) -> list[Case]:
    """One case for each item of ``data``. A pair (X, y) has one at each C, or ``usual`` value."""
    cases, constants = [], usual if C is None else _constants(C)
    for item in _items(data):
        if isinstance(item, Mapping):
            cases.append(Case(keywords=dict(item)))
        elif (pair := _pair(item)) is not None:
            cases += [Case(pair, C=value) for value in constants] or [Case(pair)]
        else:
            cases.append(Case(tuple(item)))
    if C is not None and any(case.C is None for case in cases):
        raise InputError(
            "C goes with pairs (X, y) of a matrix and a vector, and data holds something else. "
            "Put the constant among each case's arguments, and leave C out.",
            argument="C",
        )
    return cases


def _items(data: Any) -> list[Any]:
    if callable(data):
        rng = (np.random.default_rng(0),) if parameters_of(data) else ()
        first = data(*rng)
        is_many = isinstance(first, Iterator)
        data = first if is_many else [first, *(data(*rng) for _ in range(_DRAWS - 1))]
    if isinstance(data, Iterator):
        data = islice(data, _MOST_ITEMS)
    items = list(data) if isinstance(data, Iterable) else []
    if not items or not all(isinstance(item, tuple | list | Mapping) for item in items):
        raise InputError(
            "data must be a list of cases, or a function that draws one from a NumPy generator. "
            "A case is a tuple or a dictionary of the builders' arguments. For one data set, "
            "pass data=[(X, y)].",
            argument="data",
        )
    return items


def _pair(item: Any) -> tuple[np.ndarray, np.ndarray] | None:
    try:
        X, y = (np.array(entry, dtype=float) for entry in item)
    except (TypeError, ValueError):
        return None
    if X.ndim != 2 or y.shape != X.shape[:1]:
        return None
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise InputError("A pair (X, y) holds NaN or an infinity. Check it.", argument="data")
    return X, y


def _constants(C: Any) -> Iterable[float]:
    try:
        values = [float(c) for c in (C if np.iterable(C) else [C])]
    except (TypeError, ValueError):
        values = []
    if not values or isinstance(C, str) or not all(map(math.isfinite, values)):
        raise InputError(f"C is {C!r}. Give a finite number or a list of them.", argument="C")
    return values


def parameters_of(builder: Callable) -> list[inspect.Parameter]:
    """Those of its signature. A compiled function may have none, and takes what it is given."""
    try:
        return list(inspect.signature(builder).parameters.values())
    except ValueError:
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def constant_for(builder: Callable, C: float) -> tuple[tuple[float, ...], dict[str, float]]:
    """How C is passed: as the third argument, by name if that is the kernel, or not at all."""
    rest = parameters_of(builder)
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in rest[:3]):
        return (C,), {}
    rest = rest[2:]
    if rest and rest[0].kind < rest[0].KEYWORD_ONLY and rest[0].name != "kernel":
        return (C,), {}
    return (), next(({p.name: C} for p in rest if p.name in ("C", "lam")), {})


def needs_constant(builder: Callable) -> bool:
    """Whether it cannot be called with a pair (X, y) alone."""
    third = parameters_of(builder)[2:3]
    return any(
        p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in third
    )


def with_other_numbers(case: Case, cases: list[Case]) -> Iterator[Case]:
    """The case with other values for the numbers that are the same in all ``cases``.

    An integer other than 1 is taken for a size, which has to go on matching the arrays.
    """
    entries = case.entries
    fixed = [
        position
        for position, entry in enumerate(entries)
        if _is_weight(entry) and all(_holds(other, position, entry) for other in cases)
    ]
    rng = np.random.default_rng(0)
    for position in fixed:
        for scale in NEARBY:
            new = float(changed(entries[position], scale, rng))
            yield case.with_entries([*entries[:position], new, *entries[position + 1 :]])


def _is_weight(entry: Any) -> bool:
    if isinstance(entry, float | np.floating):
        return math.isfinite(entry)
    return _is_one(entry)


def _is_one(entry: Any) -> bool:
    return isinstance(entry, Real) and not isinstance(entry, bool) and entry == 1


def _holds(case: Case, position: int, number: float) -> bool:
    return any(isinstance(e, Real) and e == number for e in case.entries[position : position + 1])


def with_other_defaults(case: Case, primal: Callable, dual: Callable) -> Iterator[Case]:
    """The case with other values for an argument that both builders leave at a default of 1."""
    ours, theirs = (
        {p.name for p in parameters_of(f) if _is_one(p.default) and p.name not in case.named(f)}
        for f in (primal, dual)
    )
    for name in sorted(ours & theirs):
        for number in NEARBY:
            yield replace(case, keywords=case.keywords | {name: number})


def without_coincidences(case: Case, cases: list[Case]) -> Iterator[tuple[str, Case]]:
    """What all ``cases`` share that can hide a slip, each with a case that is free of it.

    The teacher may mean it, as with a mask or a number of classes, so such a case refutes nothing.
    """
    entries, rng = case.entries, np.random.default_rng(0)
    alike = [other.entries for other in cases if len(other.entries) == len(entries)]
    for k, entry in enumerate(entries):
        if all(isinstance(e[k], np.ndarray) and e[k].size and np.all(e[k] == 1) for e in alike):
            what, new = "an array of ones", rng.uniform(0.4, 0.8, entry.shape)
        elif all(isinstance(e[k], Integral) and e[k] == 2 for e in alike):
            what, new = "the integer 2", 3
        elif all(_is_repeated(e, k) for e in alike):
            what, new = "two equal numbers", entry + 1 if isinstance(entry, Integral) else entry / 2
        else:
            continue
        yield what, case.with_entries([*entries[:k], new, *entries[k + 1 :]])


def _is_repeated(entries: list[Any], position: int) -> bool:
    numbers = [e for e in entries if isinstance(e, Real) and not isinstance(e, bool)]
    return isinstance(entries[position], Real) and numbers.count(entries[position]) > 1


def with_other_arrays(case: Case) -> Iterator[Case]:
    """The case with one of its arrays changed, at each scale in turn."""
    rng, entries = np.random.default_rng(0), case.entries
    for scale in SCALES:
        for position, entry in enumerate(entries):
            if isinstance(entry, np.ndarray) and entry.dtype.kind in "fi" and entry.size:
                new = changed(entry, scale, rng)
                if not np.array_equal(new, entry):
                    yield case.with_entries([*entries[:position], new, *entries[position + 1 :]])
