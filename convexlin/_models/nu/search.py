"""The routes of a ν problem: any route of the soft margin, inside a search for ρ.

For a fixed ρ, the problem is ρ² times the soft margin with C = 1 / ρ, whose multipliers are α / ρ
(Chang and Lin, 2001). Their sum Σ α is continuous and piecewise linear in ρ, and never falls. So
the root of Σ α = T is bracketed and then interpolated. Nothing rests on the search being right.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._certificate.nu import NuReferee
from convexlin._certificate.referee import Referee, Verdict
from convexlin._models.soft_margin.fits import is_small, soft_margin
from convexlin._models.soft_margin.trials import (
    FINEST,
    MOST_FAILURES,
    ROUGHEST,
    STRIDE,
    nearest_start,
    needed_gap,
    typical_square,
)
from convexlin._models.solving import Request
from convexlin._problem.boxes import Boxes
from convexlin._problem.nu import NuSpec
from convexlin._problem.spec import PrimalDual
from convexlin._solvers.boxes.route import smo
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.loop import Route, Run
from convexlin._solvers.progress import Monitor
from convexlin._solvers.routes import plan, route
from convexlin.kernels.stored import StoredRows

_MOST_TRIALS = 60
_THIN = 1e-5
"""Of a kernel's typical entry. Below this ρ, a trial that fails has run out of float64's digits."""
_EXACT = 1e-10
"""A gap of tol pins ρ only to its square root, so a small problem goes on to this miss in Σ α."""


def routes(referee: NuReferee, request: Request) -> list[Route]:
    """One search for each route that the soft margin would try."""
    inner = plan(referee.spec, request.solver, request.form, request.limits)
    search = partial(_points, referee, request.limits, _Outlook())
    return [each._replace(points=partial(search, each)) for each in inner]


@dataclass
class _Outlook:
    """Once one route has met a margin that is too thin, the others need not look for it."""

    hopeless: bool = False


@dataclass(frozen=True)
class _Trial:
    """The soft margin at ``rho``, whose Σ α is off by a share ``miss`` of T."""

    rho: float
    verdict: Verdict
    miss: float
    accurate: bool

    def point(self) -> PrimalDual:
        found = self.verdict.point
        return PrimalDual(self.rho * found.w, None, found.u, estimate=self.miss**2 + EPS**2)


def _points(
    referee: NuReferee, limits: SolverLimits, outlook: _Outlook, inner: Route
) -> Iterator[PrimalDual]:
    if outlook.hopeless:
        return
    spec, small = referee.spec, is_small(referee.spec)
    if inner.solver == "coordinate" and (point := _by_smo(referee.problem, limits)):
        yield point
    size = typical_square(spec)
    rho, tol = referee.problem.total * size / math.sqrt(spec.rows.n), limits.tol / 8
    trials: list[_Trial] = []
    while True:
        trials.append(trial := _trial(referee, inner, rho, tol, trials, limits))
        too_wide = spec.gram is not None and trial.miss > 0 and rho < _THIN * size
        outlook.hopeless = too_wide and (not trial.accurate or rho * limits.tol < EPS * size)
        rho = _next_rho(trials)
        failures = sum(not each.accurate for each in trials)
        last = limits.expired or failures >= MOST_FAILURES or len(trials) >= _MOST_TRIALS
        repeated = any(math.isclose(rho, each.rho, rel_tol=4 * EPS) for each in trials)
        if _levelled_off(trials):
            referee.certify(trial.point())
            referee.detect_no_solution()
        if last or repeated or outlook.hopeless:
            yield min(trials, key=lambda each: abs(each.miss)).point()
            return
        if not small or abs(trial.miss) <= _EXACT or len(trials) >= (limits.max_iter or math.inf):
            yield trial.point()
            if trial.miss**2 <= limits.tol:  # the referee wants more
                tol /= 10


def _by_smo(problem: NuSpec, limits: SolverLimits) -> PrimalDual | None:
    """Where the kernel's rows fit in memory, SMO keeps the sums itself, and needs no search."""
    spec, order = problem.spec, np.concatenate(problem.groups)
    if spec.gram is None or len(order) > limits.square(0.25) or limits.expired:
        return None
    if not spec.intercept and problem.y.min() < 0:  # then Σ α is no sum of the signed β
        return None
    ends, split = (problem.y * problem.s)[order], len(problem.groups[0])
    totals = problem.share * np.array([[1.0, -1.0][: len(problem.groups)]])
    box = 0 * ends, np.minimum(ends, 0.0), np.maximum(ends, 0.0)
    boxes = Boxes(np.array([[0, split, split, len(order)]]), *box, 0.0, totals)
    gram = spec.gram.restricted(order)
    found = smo(boxes, StoredRows(gram.kernel, gram.X, limits.memory), limits.tol, limits.max_iter)
    if found is None:
        return None
    u = np.empty(len(order))
    u[order] = -found.beta / problem.s[order]
    return PrimalDual(u=spec.rows.split(u), estimate=EPS)


def _trial(
    referee: NuReferee,
    inner: Route,
    rho: float,
    tol: float,
    earlier: list[_Trial],
    limits: SolverLimits,
) -> _Trial:
    """Solve accurately enough to know on which side of the root ρ is, or else to finish."""
    problem, soft = referee.problem, soft_margin(referee.spec, 1 / rho)
    start = nearest_start({each.rho: each.verdict.point for each in earlier}, rho)
    gap = max(min(limits.tol, ROUGHEST) if is_small(soft) else ROUGHEST, FINEST)
    while True:
        own, guide = replace(limits, tol=gap), start and replace(start, estimate=0.0)
        run = Run(Referee(soft, gap), Monitor(own))
        verdict = run.follow([route(soft, inner.solver, inner.form, own, guide)])
        if run.stop == "max_iter":
            limits.cut_short.set()
        start, known = verdict.point, verdict.certificate
        assert start.u
        total = float(problem.s @ np.abs(soft.rows.fetch(start.u)))
        miss, square = abs(total - problem.total) / rho, 2 * abs(total / rho - known.lower)
        needed = needed_gap(miss, square, tol) / known.upper
        if known.gap <= needed or not known.certified or gap == FINEST:
            return _Trial(rho, verdict, total / problem.total - 1, known.gap <= needed)
        gap = max(min(needed, gap) / 2, FINEST)


def _next_rho(trials: list[_Trial]) -> float:
    """The secant of the last two trials, kept within the bracket, or within a stride of its end."""
    below = max((each.rho for each in trials if each.miss < 0), default=0.0)
    above = min((each.rho for each in trials if each.miss >= 0), default=math.inf)
    last, secant = trials[-1], math.nan
    if len(trials) > 1 and (rise := last.miss - trials[-2].miss):
        secant = last.rho - last.miss * (last.rho - trials[-2].rho) / rise
    if below and above < math.inf:
        # Secants creep along a flat piece, so one that has not halved the miss gives way.
        gaining = len(trials) < 3 or abs(last.miss) < abs(trials[-3].miss) / 2
        return secant if gaining and below < secant < above else math.sqrt(below * above)
    if len(trials) == 1:  # as if Σ α grew like the square root of ρ
        secant = last.rho / max(1 + last.miss, EPS) ** 2
    stride = STRIDE**2 if _levelled_off(trials) else STRIDE
    low, high = (below, below * stride) if below else (above / stride, above)
    return secant if low < secant <= high else high if below else low


def _levelled_off(trials: list[_Trial]) -> bool:
    """Whether Σ α seems to stay above T however small ρ gets."""
    if len(trials) < 2 or any(each.miss < -_EXACT for each in trials):
        return False
    before, after = trials[-2:]
    return after.rho < before.rho / 2 and 4 * (before.miss - after.miss) < after.miss + _EXACT
