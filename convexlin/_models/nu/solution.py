"""The answer to a ν problem, in LIBSVM's scale.

For two classes that is f / ρ, whose margins are at ±1: the soft margin's answer for C = 1 / ρ.
For one class it is wᵀx - ρ, which is negative for an outlier.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.messages import STANDARDIZE, Option
from convexlin._certificate.referee import Verdict
from convexlin._models.declaration import Declaration
from convexlin._models.results.kkt import Condition, Optimality
from convexlin._models.results.prices import ConstraintReport
from convexlin._models.results.training import Training
from convexlin._models.soft_margin.fits import soft_margin
from convexlin._models.solution import Solution
from convexlin._models.solving import Attempt
from convexlin._problem.nu import NuPoint, NuSpec
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.loop import Run
from convexlin.losses import Hinge


@dataclass(frozen=True, eq=False, repr=False)
class NuSolution(Solution):
    """A `Solution` that also has ``nu``, and ``rho``, the variable of ``model.primal()``.

    With two classes, ``w``, ``b`` and ``dual_coef`` are divided by ``rho``, as LIBSVM's are, so
    the soft margin with C = 1 / ``rho`` has the same ones. With one class, ``b`` is -``rho``. Both
    numbers are also in ``metadata``, so that a saved solution keeps them.

    >>> from convexlin._models.nu.model import nu_svm
    >>> solution = nu_svm([[0], [1], [3], [4]], [-1, -1, 1, 1], nu=1 / 4).solve()
    >>> solution.w.round(9), round(solution.rho, 9), solution.alpha.round(9)
    (array([1.]), 1.0, array([0. , 0.5, 0.5, 0. ]))
    """

    nu: float = field(kw_only=True)
    rho: float = field(kw_only=True)

    def __repr__(self) -> str:
        return f"<Solution: {self._summary()}, rho = {self.rho:.6g}>"


class Outside(Hinge):
    """max(0, -z): the slack of a row in a one-class solution, whose score includes -ρ."""

    def value(self, z: Array, y: Array) -> Array:
        return super().value(z + y, y)

    def derivative(self, z: Array, y: Array) -> Array:
        return super().derivative(z + y, y)

    def conjugate(self, u: Array, y: Array) -> Array:
        return 0 * u

    def prox(self, z: Array, y: Array, step: float) -> Array:
        return super().prox(z + y, y, step) - y

    def smoothed(self, z: Array, y: Array, u: Array, sigma: float) -> tuple[Array, Array]:
        return super().smoothed(z + y, y, u, sigma)

    def kink_distance(self, z: Array, y: Array) -> Array:
        return abs(z)


@dataclass(frozen=True, eq=False)
class _Training(Training):
    """Its problem is in units of ``scale``, in which the multipliers should sum to ``total``."""

    scale: float
    total: float

    @cached_property
    def alpha(self) -> np.ndarray:
        rows, u = self.spec.rows, self.verdict.point.u
        assert u
        with rows.place.current():
            alpha = rows.fetch(rows.map(lambda block, slopes: block.c * abs(slopes), u))
        return self.declaration.expand(self.scale * alpha)

    def kkt(self) -> Optimality:
        soft, miss = super().kkt(), abs(float(self.alpha.sum()) / self.total - 1)
        balance = Condition("margin balance", miss, self.verdict.certificate.tol)
        return replace(soft, conditions=(*soft.conditions, balance))


def attempt_of(
    declaration: Declaration, problem: NuSpec, run: Run, nu: float, one_class: bool
) -> Attempt[NuSolution]:
    verdict = run.best
    assert verdict
    assert run.route
    point = verdict.point
    assert isinstance(point, NuPoint)
    assert point.rho is not None
    scale = point.rho if point.rho > 0 and not one_class else 1.0  # far from the optimum, ρ ≤ 0

    def stated(spec: Spec) -> Spec:
        if one_class:
            return replace(spec, loss=Outside())
        return soft_margin(spec, 1 / scale)

    scaled = PrimalDual(point.w / scale, -point.rho if one_class else point.b / scale, point.u)
    size = Verdict(scaled, abs(verdict.objective) / scale**2, verdict.certificate)
    training = _Training(declaration, stated(problem.spec), size, scale, problem.total)
    with declaration.rows.place.current():
        home = stated(declaration.spec)
    figures = {"nu": nu, "rho": point.rho}
    solution = NuSolution(
        verdict.objective,
        verdict.certificate,
        run.route.solver,
        run.route.form,
        tuple(run.monitor.history),
        ConstraintReport(),
        training.predictor(),
        training.on(home),
        dict(figures),
        **figures,
    )
    return Attempt(solution, run.stop, lambda: _advice(solution), training=training)


def _advice(solution: NuSolution) -> str:
    bounds = solution.certificate
    if bounds.tol < 1e-10 and bounds.gap < 1e-8:
        return "That is near the rounding of float64; raise tol."
    return (
        f"The margin is very thin: ‖w‖ is at most {(-2 * bounds.lower) ** 0.5:.1e}, and "
        + ("is not 0. " if bounds.upper < 0 else "may be 0. ")
        + STANDARDIZE
        + ", or raise "
        + Option("nu")
        + "."
    )
