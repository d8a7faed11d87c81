"""`KnownModel`: a solve by the tuned routes, and what it proposes for the general problem."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.place import HOST, Place
from convexlin._base.errors import InfeasibleError, InputError, NoMinimizerError, NotSeparableError
from convexlin._models import solving
from convexlin._models.handwritten.known.design import Design, is_chain
from convexlin._models.handwritten.known.dual import DualMatch
from convexlin._models.handwritten.known.form import NoMatch
from convexlin._models.handwritten.known.primal import PrimalMatch
from convexlin._models.model import declaration_of
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt, Request
from convexlin._problem.composite import Proposal
from convexlin._problem.reading.reader import Reading
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.general.presolve import Presolved
from convexlin._solvers.routes import plan

_MODEL_SHARE, _SHRINK_SHARE = 0.8, 0.1
"""Of the tolerance: the model's own gap, and the cost of giving its multipliers room."""
_FEW_VARIABLES = 200
"""Up to here, the referee finds room quickly even if the multipliers are left as they are."""


class KnownModel:
    """``made`` is the model's last solve, and the next one begins at ``start``."""

    def __init__(self, match: PrimalMatch | DualMatch) -> None:
        self._match, self._design = match, Design(match.form)
        self.is_primal = isinstance(match, PrimalMatch)
        self.made: Attempt[Solution] | None = None
        self.start: PrimalDual | None = None

    @property
    def is_constrained(self) -> bool:
        """By more than bounds, which keeps the model's own routes from using working sets."""
        polyhedron = declaration_of(self._design.model).unchecked.polyhedron
        return bool(polyhedron and len(polyhedron.A))

    def proposals(self, request: Request) -> Iterator[Proposal]:
        try:
            self.made = made = self._attempt(request)
        except (InfeasibleError, NotSeparableError, NoMinimizerError) as proof:
            if self.is_primal and not isinstance(proof, InfeasibleError):
                raise
            return  # the general routes find what that means in the user's own terms
        assert made.training
        self.start = made.training.verdict.point
        answer, shrinks = self._design.answer(made.solution), [1.0]
        if self.is_primal:
            shrinks.insert(len(answer.x) <= _FEW_VARIABLES, 1 - _SHRINK_SHARE * request.limits.tol)
        if made.stop == "max_iter":
            request.limits.cut_short.set()
        for shrink in shrinks:
            yield self._match.proposal(answer, shrink)

    def _attempt(self, request: Request) -> Attempt[Solution]:
        declaration, start = declaration_of(self._design.model), self.start
        limits = replace(request.limits, tol=_MODEL_SHARE * request.limits.tol)
        spec = declaration.placed(request.place(HOST))
        if start is not None and not _fits(start, spec):
            start = None
        routes = plan(spec, request.solver, request.form, limits, start)
        request = replace(request, limits=limits)
        return solving.attempt(declaration, spec, routes, request, declaration.spec)


@np.errstate(all="ignore")
def recognized(reading: Reading, presolved: Presolved) -> KnownModel | None:
    if is_chain(presolved.problem):
        return None
    matches: list[Callable[[], PrimalMatch | DualMatch]] = [
        lambda: PrimalMatch(presolved, reading.parts(), reading.sums),
        lambda: DualMatch(presolved.problem),
    ]
    for match in matches:
        try:
            return KnownModel(match())
        except (NoMatch, InputError):  # a model has limits that the general problem has not
            continue
    return None


def _fits(start: PrimalDual, spec: Spec) -> bool:
    """A parameter can drop rows or constraints, and a start does not move between devices."""
    assert start.u
    rows = spec.rows
    if not rows.place.is_host or Place.of(start.u[0]) != HOST:
        return False
    if spec.polyhedron and start.mu is not None and len(start.mu) != len(spec.polyhedron.lower):
        return False
    same_rows = list(map(len, start.u)) == list(map(len, rows.split(rows.whole.c)))
    return same_rows and len(start.w) == (rows.n if spec.gram else rows.d)
