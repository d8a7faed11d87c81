"""`Model.path`: the checks, the order of the points, and one certified solve for each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.rows import Rows
from convexlin._base.errors import InputError
from convexlin._base.messages import Option
from convexlin._models import solving
from convexlin._models.declaration import Declaration
from convexlin._models.declaring import read_C
from convexlin._models.paths.batched import batch_attempt, batch_verdicts
from convexlin._models.paths.path import Path
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt, Request
from convexlin._problem.spec import Spec
from convexlin._solvers.paths.continuation import Continuation
from convexlin.kernels import Kernel, Precomputed
from convexlin.losses import Loss
from convexlin.penalties import L1, L2, Fused, Group, Penalty


def trace(
    parameter: str,
    values: np.ndarray,
    solve: Callable[[list[float]], Iterator[Attempt[Any]]],
    request: Request,
) -> Path:
    """``solve`` is given the distinct values in order, and makes an attempt for each in turn."""
    # The most penalized end is the easiest, and the sparsest.
    order = sorted(set(values.tolist()), reverse=parameter == "lam")
    solutions = {}
    for value, made in zip(order, solve(order), strict=True):
        prefix = "At " + Option(parameter, value, "{:g}") + ": "
        solutions[value] = solving.raise_if_uncertified(
            made, request.strict, prefix=prefix, stacklevel=4
        )
        request.limits.cut_short.clear()  # max_iter is for each point
    return Path(parameter, values, tuple(solutions[value] for value in values.tolist()))


def attempts(
    declaration: Declaration, C: float, parameter: str, request: Request, order: list[float]
) -> Iterator[Attempt[Solution]]:
    """Those of a `Model`. ``C`` is the declared one, which the rows' weights hold."""
    solve = _composed_attempts if declaration.composed else _attempts
    return solve(declaration, C, parameter, order, request)


def _composed_attempts(
    declaration: Declaration, C: float, parameter: str, order: list[float], request: Request
) -> Iterator[Attempt[Solution]]:
    from convexlin._models.composed.solving import Composed  # which most need not wait for

    start = None
    for value in order:
        with declaration.rows.place.current():
            composed = Composed(_changed(declaration, C, declaration.spec, parameter, value)[0])
        yield composed.attempt(request, start)
        start = composed.last


def _attempts(
    declaration: Declaration, C: float, parameter: str, order: list[float], request: Request
) -> Iterator[Attempt[Solution]]:
    limits = request.limits
    base = declaration.placed(request.place(declaration.rows.place))
    gram = base.gram
    fits = base.rows.place.is_host and base.rows.n <= limits.square(0.5)
    if gram and fits and not isinstance(gram.kernel, Precomputed):
        gram = gram.cached()

    continuation = Continuation(request.solver, request.form, limits)
    verdicts = batch_verdicts(base, C, parameter, order, request)
    for value, verdict in zip(order, verdicts, strict=True):
        declared, spec = _changed(declaration, C, base, parameter, value)
        working, home = replace(spec, gram=gram), spec
        if base is not declaration.spec:
            home = _changed(declaration, C, declaration.spec, parameter, value)[1]
        weight = value
        if parameter == "lam":
            weight = 1 / value if value else math.inf
        if verdict:
            made = batch_attempt(declared, home, verdict, request)
        else:
            routes = continuation.routes(working, weight, value if parameter == "C" else 1.0)
            made = solving.attempt(declared, working, routes, request, home)
        assert made.training
        continuation.record(weight, made.training.verdict.point)
        yield made


def path_values(
    C: Any, lam: Any, title: str, loss: Loss, penalty: Penalty | None, kernel: Kernel | None
) -> tuple[str, np.ndarray]:
    """Which of the two varies, and its checked values. ``title`` names the model."""
    if (C is None) == (lam is None):
        raise InputError("A path varies one thing: pass either C=[...] or lam=[...].", argument="C")
    name, given = ("C", C) if lam is None else ("lam", lam)
    if loss.hard or penalty is None:
        remedy = "Use soft_margin_svm" if loss.hard else "Add a penalty, such as L2(0.5)"
        raise InputError(
            f"{name} weighs a loss against a penalty, so it does not change the solution of "
            f"{title}. {remedy}.",
            argument=name,
        )
    # A subclass may be another function.
    single = type(penalty) in (L1, L2, Group, Fused) and np.isscalar(getattr(penalty, "lam", None))
    if name == "lam" and not single:
        raise InputError(
            f"The penalty {penalty!r} has no single lam. Pass C=[1 / lam, ...], which "
            "weighs the loss against the whole penalty.",
            argument="lam",
        )
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else []
    if not listed:
        raise validate.refusal(
            name,
            given,
            f"is not a list of values. Pass some, such as {name}=np.geomspace(0.01, 100, 50).",
        )
    if name == "C":
        return name, np.array([read_C(value) for value in listed])
    closed = "]" if kernel else "[]"
    return name, np.array([validate.number(v, name, high=1e100, closed=closed) for v in listed])


def with_lam(penalty: Penalty, lam: float) -> Penalty:
    if isinstance(penalty, Group):
        return Group(lam, penalty.groups)
    if isinstance(penalty, Fused):
        return Fused(lam, penalty.features)
    return L1(lam) if isinstance(penalty, L1) else L2(lam)


def with_C(rows: Rows, declared: float, C: float) -> Rows:
    """Rows whose weights hold the ``declared`` C, at another."""
    with rows.place.current():
        changed = rows.transformed(lambda block: block._replace(c=block.c / declared * C))
        changed.columns = rows.columns
    return changed


def _changed(
    declaration: Declaration, C: float, spec: Spec, parameter: str, value: float
) -> tuple[Declaration, Spec]:
    """The checked problem at one value, with no new pass over X."""
    unchecked = declaration.unchecked
    if parameter == "lam":
        penalty = with_lam(spec.penalty, value)
        declaration = replace(declaration, unchecked=replace(unchecked, penalty=penalty))
        return declaration, replace(spec, penalty=penalty)

    weighed = cache(lambda rows: with_C(rows, C, value))  # the three sets of rows are usually one
    with spec.rows.place.current():
        validate.check_columns(weighed(spec.rows), declaration.names)
    unchecked = replace(unchecked, rows=weighed(unchecked.rows))
    declaration = replace(declaration, rows=weighed(declaration.rows), unchecked=unchecked)
    return declaration, replace(spec, rows=weighed(spec.rows))
