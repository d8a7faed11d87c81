"""`Model.path`: the checks, the order of the points, and one certified solve for each."""

from __future__ import annotations

import inspect
import math
import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from convexlin import solving
from convexlin.arrays import validate
from convexlin.arrays.rows import Rows
from convexlin.declaration import Declaration
from convexlin.errors import InputError, NotCertifiedError, NotCertifiedWarning
from convexlin.kernels import Precomputed
from convexlin.model import Model
from convexlin.paths.continuation import Continuation
from convexlin.paths.held import KeptGram
from convexlin.paths.path import Path
from convexlin.penalties import L1, L2
from convexlin.results.training import Training
from convexlin.solvers.routes import FORMS, SOLVERS
from convexlin.spec import Spec


def solve_path(model: Model, C: Any = None, lam: Any = None, **options: Any) -> Path:
    """Solve  C Σ s loss + penalty  for each ``C``, or for each ``lam`` of an L1 or L2 penalty.

    ``options`` are those of `Model.solve`. ``time_limit`` is for the whole path.

    >>> import convexlin as cl
    >>> solve_path(cl.ridge([[0], [1], [3], [4]], [-1, -1, 1, 1]), lam=[2, 10]).w.round(9)
    array([[0.5],
           [0.3]])
    """
    parameter, values = _values(model, C, lam)
    given = _options(model, options)
    solver = validate.choice(given["solver"], "solver", ("auto", *SOLVERS))
    form = validate.choice(given["form"], "form", ("auto", *FORMS))
    strict = validate.flag(given["strict"], "strict")
    budget = solving.make_budget(
        *map(given.get, ("tol", "max_iter", "time_limit", "memory", "seed"))
    )
    declaration = model._declaration
    base = solving.placed(declaration, solver, given["device"])
    gram = base.gram
    fits = base.rows.place.is_host and base.rows.n <= budget.square(0.5)
    if gram and fits and not isinstance(gram.kernel, Precomputed):
        gram = KeptGram.of_gram(gram)

    continuation, solutions = Continuation(solver, form, budget), {}
    # The most penalized end is the easiest, and the sparsest.
    for value in sorted(set(values.tolist()), reverse=parameter == "lam"):
        declared, spec = _changed(model, declaration, base, parameter, value)
        working = replace(spec, gram=gram)
        weight = value if parameter == "C" else 1 / value if value else math.inf
        routes = continuation.routes(working, weight, value if parameter == "C" else 1.0)
        solution, run = solving.run(declared, working, routes, budget, given["progress"])
        assert run.best
        continuation.record(weight, run.best.point)
        # The solutions outlive the path, and should not keep the Gram matrix alive.
        solution = replace(solution, _multipliers=Training(declared, spec, run.best))
        solutions[value] = solution
        if not solution.certificate.certified:
            message = f"At {parameter}={value:g}: {solving.shortfall(solution, run)}"
            if strict:
                raise NotCertifiedError(
                    f"{message} strict=False keeps such points.", solution=solution
                )
            warnings.warn(message, NotCertifiedWarning, stacklevel=3)
    return Path(parameter, values, tuple(solutions[value] for value in values.tolist()))


def _values(model: Model, C: Any, lam: Any) -> tuple[str, np.ndarray]:
    if (C is None) == (lam is None):
        raise InputError("A path varies one thing: pass either C=[...] or lam=[...].", argument="C")
    name, given = ("C", C) if lam is None else ("lam", lam)
    if model.loss.hard or model.penalty is None:
        remedy = "Use soft_margin_svm" if model.loss.hard else "Add a penalty, such as L2(0.5)"
        raise InputError(
            f"{name} weighs a loss against a penalty, so it does not change the solution of "
            f"{model!r}. {remedy}.",
            argument=name,
        )
    if name == "lam" and not isinstance(model.penalty, L1 | L2):
        raise InputError(
            f"The penalty {model.penalty!r} has no single lam. Pass C=[1 / lam, ...], which "
            "weighs the loss against the whole penalty.",
            argument="lam",
        )
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else []
    if not listed:
        raise InputError(
            f"{name}={given!r} is not a list of values. Pass some, such as "
            f"{name}=np.geomspace(0.01, 100, 50).",
            argument=name,
        )
    low, closed = (1e-100, "[]") if name == "C" else (0.0, "]" if model.kernel else "[]")
    return name, np.array(
        [validate.number(v, name, low=low, high=1e100, closed=closed) for v in listed]
    )


def _options(model: Model, options: dict[str, Any]) -> dict[str, Any]:
    known = {name: p.default for name, p in inspect.signature(model.solve).parameters.items()}
    for name in options.keys() - known.keys():
        raise InputError(f"path has no option {name}=. It takes {', '.join(known)}.", argument=name)
    return known | options


def _changed(
    model: Model, declaration: Declaration, spec: Spec, parameter: str, value: float
) -> tuple[Declaration, Spec]:
    """The checked problem at one value, with no new pass over X."""
    unchecked, C = declaration.unchecked, model.C
    if parameter == "lam":
        penalty = (L1 if isinstance(model.penalty, L1) else L2)(value)
        declaration = replace(declaration, unchecked=replace(unchecked, penalty=penalty))
        return declaration, replace(spec, penalty=penalty)

    @cache  # the three sets of rows are usually one
    def weighed(rows: Rows) -> Rows:
        changed = rows.transformed(lambda block: block._replace(c=block.c / C * value))
        changed.columns = rows.columns
        return changed

    validate.check_columns(weighed(spec.rows), declaration.names)
    unchecked = replace(unchecked, rows=weighed(unchecked.rows))
    declaration = replace(declaration, rows=weighed(declaration.rows), unchecked=unchecked)
    return declaration, replace(spec, rows=weighed(spec.rows))
