"""Proofs that a composed model has no solution, in the terms in which it was declared."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from convexlin._base.errors import InfeasibleError, NoMinimizerError, NotSeparableError
from convexlin._base.messages import Remedy
from convexlin._certificate.witness import detect_no_solution
from convexlin._models.composed.reading import Composition
from convexlin._models.declaration import Declaration
from convexlin.penalties.norms import Norms
from convexlin.penalties.resolving import unpenalized


@contextmanager
def explained(composition: Composition) -> Iterator[None]:
    """Reword the general proof of infeasibility, which names constraints that were never seen."""
    try:
        yield
    except InfeasibleError as error:
        require_minimizer(composition.declaration)
        raise _conflict(composition, error) from None


def _conflict(composition: Composition, error: InfeasibleError) -> InfeasibleError:
    declaration, multipliers = composition.declaration, vars(error)["multipliers"]
    involved = {id(rule) for rule in error.conflict}
    pairs = zip(declaration.stated or (), composition.stated, strict=True)
    found: list[object] = [each for each, rule in pairs if id(rule) in involved]
    if system := declaration.system:
        mu = composition.gather(lambda rule: multipliers[rule] * (id(rule) in involved))
        assert mu is not None
        shares = zip(system.constraints, system.shares(mu), strict=True)
        found += [constraint for constraint, share in shares if share.any()]
    conflict = [each for each in declaration.constraints if any(each is other for other in found)]
    what = " together with ".join(map(repr, conflict))
    if composition.spec.loss.hard:
        within = f" within {what}" if conflict else ""
        message = f"No coefficients give every row a margin of 1{within}. Use "
        return InfeasibleError(
            message + Remedy("soft_margin_svm") + ", which allows violations.", conflict=conflict
        )
    return InfeasibleError(
        f"No coefficients satisfy {what or 'the constraints'}. "
        f"Loosen or remove {'it' if len(conflict) == 1 else 'one of them'}.",
        conflict=conflict,
    )


def require_minimizer(declaration: Declaration) -> None:
    """Raise if the classes overlap under a hard margin, or the loss falls for ever.

    No offset changes the second, and only the columns that nothing holds back are tried for it.
    """
    spec = declaration.spec
    if spec.loss.hard:
        if declaration.offset is None:
            try:
                detect_no_solution(replace(spec, penalty=Norms(), polyhedron=None))
            except NotSeparableError as error:
                error.weights = declaration.expand(error.weights)
                raise
        return
    if spec.loss.attains_minimum or declaration.stated:
        return
    free = np.flatnonzero(unpenalized(spec.penalty, spec.rows.d))
    if len(free) == spec.rows.d:
        detect_no_solution(replace(spec, penalty=Norms()))
        return
    if polyhedron := spec.polyhedron:
        limited = np.isfinite(polyhedron.lower) | np.isfinite(polyhedron.upper)
        free = free[~(limited[free] | polyhedron.A[:, free].any(axis=0))]
    columns = free if free.size else np.zeros(1, dtype=int)
    rows = spec.rows.transformed(lambda block: block._replace(X=block.X.take(columns, axis=1)))
    try:
        penalty = Norms() if free.size else Norms(l2=1.0)
        detect_no_solution(replace(spec, rows=rows, penalty=penalty, polyhedron=None))
    except NoMinimizerError as error:
        error.direction = np.bincount(columns, error.direction, spec.rows.d)
        raise
