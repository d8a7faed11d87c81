"""The general referee, with what is particular to softmax: a choice among equal points, and the
proof that separated classes leave no minimizer.

Adding one number to all the intercepts changes nothing, and neither does adding one to an
unpenalized row of W. So the last class's may be held at zero for the lower bound.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.backend import to_host
from convexlin._base.arrays.matrix import as_matrix
from convexlin._base.arrays.place import HOST
from convexlin._base.arrays.rows import Block, Rows
from convexlin._base.clock import Clock
from convexlin._base.errors import NoMinimizerError
from convexlin._base.messages import ErrorField
from convexlin._certificate import recovery, witness
from convexlin._certificate.basis import basis_of, can_factor
from convexlin._certificate.general.frozen import frozen_bound
from convexlin._certificate.general.lower import LowerBound, lower_bound
from convexlin._certificate.general.referee import Bounds, GeneralReferee
from convexlin._certificate.general.upper import evaluate
from convexlin._certificate.referee import Referee
from convexlin._certificate.upper import FEASIBILITY
from convexlin._models.multinomial.reading import SoftmaxReading
from convexlin._models.multinomial.spec import SoftmaxSpec
from convexlin._problem.composite import Problem, Proposal
from convexlin._problem.functions.base import Numbers
from convexlin._problem.spec import Spec
from convexlin.penalties.norms import Norms

_SEARCHED_ENTRIES = 5e7
"""The largest matrix of class differences that is formed to look for a separation."""


@dataclass(frozen=True, eq=False)
class _Held(Problem):
    """A problem with some of its variables held at zero."""

    held: Numbers = field(kw_only=True)

    @cached_property
    def bounds(self) -> tuple[Numbers, Numbers]:
        lower, upper = super().bounds
        lower[self.held] = upper[self.held] = 0.0
        return lower, upper


class SoftmaxReferee(GeneralReferee):
    """``reading`` is of the centred copy of what was ``declared``."""

    def __init__(
        self, declared: SoftmaxSpec, reading: SoftmaxReading, tol: float, clock: Clock | None = None
    ) -> None:
        self.declared, alone = declared, replace(declared, penalty=Norms())
        self.detects_quickly = Referee(alone, tol).detects_quickly
        spec, p, self.reading = reading.spec, reading.problem, reading
        free = np.zeros(len(reading.places), dtype=bool)
        free[: spec.rows.d], free[spec.rows.d :] = spec.free, True
        for variable, rows in (
            (reading.W, slice(spec.rows.d)),
            (reading.b, slice(spec.rows.d, None)),
        ):
            if any(variable is v for rule in reading.constraints for v in rule.variables()):
                free[rows] = False
        self._free = reading.places[free]
        """The rows of W and b to which any number may be added."""
        parts = {each.name: getattr(p, each.name) for each in fields(p)}
        super().__init__(_Held(**parts, held=self._free[:, -1]), tol, clock=clock)

    def certify(self, point: Proposal, *, thorough: bool = False) -> Bounds:
        """The point is judged with its last class at zero, and handed on with sums of zero."""
        x = self._shortest(np.nan_to_num(point.x, posinf=0.0, neginf=0.0))
        # On a common grid, these differences are exact.
        grid = np.spacing(4 * abs(x[self._free]).max(axis=1, keepdims=True, initial=1e-290))
        steps = np.round(x[self._free] / grid)
        x[self._free] = grid * (steps - steps[:, -1:])
        found = self._bounds(replace(point, x=x), thorough)
        x = found.primal.x.copy()
        x[self._free] = grid * (steps - np.round(steps.mean(axis=1, keepdims=True)))
        return replace(found, primal=found.primal._replace(x=x))

    @np.errstate(all="ignore")
    def _bounds(self, point: Proposal, thorough: bool) -> Bounds:
        """From a sample's corrections, unless a point that should be certified needs all rows'."""
        problem, u = self.problem, np.nan_to_num(point.u, posinf=0.0, neginf=0.0)
        primal = evaluate(problem, problem.completed(np.clip(point.x, *problem.bounds)))
        loss = next(t for t in problem.terms if t.rows.stop == self.reading.term_rows[0].stop)
        enough = self._sought(point, primal, primal.at_most * (1 - self.tol), thorough)
        dual: LowerBound | None = LowerBound(0.0, u, u)
        if u.any():
            dual = frozen_bound(problem, loss, primal, u, enough, self.clock)
        if dual is None or (dual.bound == -math.inf and thorough):
            dual = lower_bound(problem, primal, u, enough, self.clock)
        dual = dual._replace(bound=max(dual.bound, 0.0))  # no term is negative
        upper = primal.bound(u, FEASIBILITY)
        return Bounds(self, primal, upper if dual.bound <= upper else math.inf, dual, u, 0.0)

    def detect_no_solution(self) -> None:
        detect_separation(self.declared, self.clock)

    def _shortest(self, x: Numbers) -> Numbers:
        """Of the points that have the same probabilities."""
        spec, (W, b) = self.reading.spec, self.reading.coefficients(x)
        if spec.constraints or not spec.penalty.quadratic:
            return x
        W -= W.mean(axis=1, keepdims=True)
        if spec.unpenalized and can_factor(spec) and (basis := basis_of(spec)).deficient:
            for each in range(spec.k):
                W[:, each], b[each] = recovery.minimum_norm(spec, basis, W[:, each], b[each])
        return self.reading.with_coefficients(x, W, b)


def detect_separation(spec: SoftmaxSpec, clock: Clock) -> None:
    """Raise if some direction raises no margin and lowers one."""
    k = spec.k
    entries = 2 * (k - 1) * (spec.rows.entries + spec.rows.n)
    if not spec.free.any() or spec.constraints or entries > _SEARCHED_ENTRIES:
        return
    X, y = (
        spec.centred.rows.whole.X.to(HOST).take(free := np.flatnonzero(spec.free), axis=1),
        spec.labels,
    )
    design = sp.hstack([sp.csr_array(X.data), np.ones((len(y), int(spec.intercept)))], "csr")
    row, other = np.nonzero(np.arange(k) != y[:, None])
    signs = np.eye(k)[y[row]] - np.eye(k)[other]
    G = sp.hstack([sp.diags_array(s) @ design[row] for s in signs.T[:-1]], "csr")
    ones = np.ones(len(row))
    try:
        witness.detect_no_solution(
            Spec(Rows(Block(as_matrix(G), ones, ones)), spec.loss, Norms(), False), clock
        )
    except NoMinimizerError as error:
        found = np.pad(np.reshape(to_host(error.direction), (k - 1, -1)), ((0, 1), (0, 0)))
        direction = np.zeros((spec.rows.d, k))
        direction[free] = found[:, : len(free)].T
        raise NoMinimizerError(
            "Some classes are separated: along " + ErrorField("direction") + " the loss of "
            "some rows falls for ever and that of no row rises, so the unpenalized loss has no "
            "minimizer. Add a penalty, for example L2(0.5).",
            direction=direction,
            intercept=found[:, -1] * spec.intercept - spec.shift @ direction,
        ) from None
