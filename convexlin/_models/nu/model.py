"""minimize ½‖w‖² - ν n ρ + Σ sᵢ ξᵢ  subject to  yᵢ f(xᵢ) ≥ ρ - ξᵢ,  ξ ≥ 0,  where n = Σ s."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.lazy import is_dask
from convexlin._base.arrays.place import Place
from convexlin._base.errors import InputError
from convexlin._certificate.certificate import Certificate
from convexlin._certificate.nu import NuReferee
from convexlin._models.declaring import read_X
from convexlin._models.model import Model
from convexlin._models.named import KernelLike
from convexlin._models.nu import search, witness
from convexlin._models.nu.formulation import NuHinge, OneClassHinge
from convexlin._models.nu.judging import judge
from convexlin._models.nu.solution import NuSolution, attempt_of
from convexlin._models.soft_margin.least_hinge import least_hinge
from convexlin._models.solving import Attempt, Request
from convexlin._problem.nu import NuSpec
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.loop import Run
from convexlin.losses import Hinge, Quantile
from convexlin.penalties import L2


def nu_svm(
    X: Any,
    y: Any,
    nu: float = 0.5,
    kernel: KernelLike | None = None,
    *,
    sample_weight: Any = None,
    intercept: bool = True,
    assume_psd: bool = False,
) -> NuModel:
    """minimize ½‖w‖² - ν n ρ + Σ s ξ subject to m ≥ ρ - ξ and ξ ≥ 0, where n = Σ s.

    At most a share ``nu`` of the weight is inside the margin, and at least that share is on support
    vectors. A ``nu`` that is infeasible, or so small that w = 0, raises `InputError`.

    >>> nu_svm([[0], [1], [3], [4]], [0, 0, 1, 1], nu=1 / 4).solve().decision_function([[5]])
    array([3.])
    """
    options = {"sample_weight": sample_weight, "intercept": intercept, "assume_psd": assume_psd}
    return NuModel(X, y, nu, kernel, **options)


def one_class_svm(
    X: Any,
    nu: float = 0.5,
    kernel: KernelLike | None = None,
    *,
    sample_weight: Any = None,
    assume_psd: bool = False,
) -> OneClassModel:
    """minimize ½‖w‖² - ν n ρ + Σ s ξ subject to wᵀx ≥ ρ - ξ and ξ ≥ 0, where n = Σ s.

    The score is wᵀx - ρ. It is negative, and the prediction -1, for at most a share ``nu`` of the
    weight: the outliers.

    >>> one_class_svm([[1], [2], [3], [4]], nu=3 / 8).solve().predict([[1.5], [2.5]])
    array([-1,  1])
    """
    return OneClassModel(X, nu, kernel, sample_weight=sample_weight, assume_psd=assume_psd)


class NuModel(Model):
    """What `nu_svm` returns: a `Model` whose objective is negative, -½‖w‖² at the optimum.

    `certify` takes ``w`` and ``b`` either as `primal` has them, or divided by ρ as the solution and
    LIBSVM have them. It finds the best ρ for each reading, and judges the better one.

    >>> nu_svm([[0], [1], [3], [4]], [0, 0, 1, 1], nu=3 / 4).verify().status
    'verified'
    """

    solve: Callable[..., NuSolution]
    _LEAST = -math.inf
    _ONE_CLASS: ClassVar[bool] = False

    def __init__(
        self, X: Any, y: Any, nu: float, kernel: KernelLike | None = None, **options: Any
    ) -> None:
        _require_local(X)
        super().__init__(X, y, Hinge(), L2(0.5), kernel=kernel, **options)
        self._set_nu(nu)

    @property
    def nu(self) -> float:
        return self._nu

    @property
    def C(self) -> float:
        """NaN, since C is not declared but found: it is 1 / ``solution.rho``."""
        return math.nan

    def path(self, **options: Any) -> NoReturn:
        """There is no C or lam to vary, so this raises `InputError`."""
        raise InputError("This model has no C or lam to vary. Solve one for each nu.", argument="C")

    def _set_nu(self, nu: Any) -> None:
        self._nu = validate.number(nu, "nu", high=1.0, closed="]")
        plain = NuSpec(self._declaration.unchecked, 0.0)
        weight = math.fsum(plain.s.tolist())
        stated = OneClassHinge if self._ONE_CLASS else NuHinge
        self._hinge = stated(witness.feasible_nu(self._nu, weight, plain.s, plain.groups), weight)

    def _attempt_on(
        self, spec: Spec, request: Request, guide: PrimalDual | None = None
    ) -> Attempt[NuSolution]:
        """Each route searches by itself, so it takes no ``guide``."""
        run = self._run(spec, request)
        return attempt_of(self._declaration, self._problem(spec), run, self.nu, self._ONE_CLASS)

    def _certify(self, spec: Spec, point: PrimalDual, request: Request) -> Certificate:
        referee = self._referee(spec, request)
        return judge(referee, point, self._ONE_CLASS, lambda: self._run(spec, request.finer()))

    def _run(self, spec: Spec, request: Request) -> Run:
        referee = self._referee(spec, request)
        return request.follow(referee, search.routes(referee, request))

    def _problem(self, spec: Spec) -> NuSpec:
        return NuSpec(spec, self._hinge.nu * self._hinge.weight)

    def _referee(self, spec: Spec, request: Request) -> NuReferee:
        declared, problem = self._declaration, self._problem(spec)

        def require_margin() -> None:
            # A tested kernel's diagonal may have been raised, which would tell equal rows apart.
            hinge = least_hinge(declared.unchecked if spec.gram else spec, request.limits)
            hinge = hinge._replace(alpha=declared.expand(hinge.alpha))
            most = witness.largest_nu(problem.s, problem.groups)
            witness.require_margin(self.nu, self._hinge.weight, most, hinge, spec.intercept)

        return NuReferee(problem, request.limits.tol, require_margin)

    @property
    def _stated_loss(self) -> NuHinge:
        return self._hinge

    def _terms(self) -> list[str]:
        return [f"nu={self.nu:g}"]


class OneClassModel(NuModel):
    """What `one_class_svm` returns.

    In `certify`, ``b`` is -ρ, as it is in the solution. Without it, the best ρ is taken.

    >>> one_class_svm([[1], [2], [3], [4]], nu=3 / 8).certify([2.0], -4.0).certified
    True
    """

    _ONE_CLASS = True

    def __init__(self, X: Any, nu: float, kernel: KernelLike | None = None, **options: Any) -> None:
        _require_local(X)
        with Place.of(X).current():
            ones = np.ones(read_X(X)[0].shape[0])
        # A classifier's labels must be of two kinds, so the rows are read as a regression's.
        Model.__init__(self, X, ones, Quantile(), L2(0.5), 1.0, kernel, intercept=False, **options)
        spec = replace(self._declaration.unchecked, loss=Hinge())
        self._declaration = replace(self._declaration, unchecked=spec, classes=np.array([-1, 1]))
        self._set_nu(nu)

    @property
    def intercept(self) -> bool:
        """True, since the score has the constant -ρ."""
        return True


def _require_local(X: Any) -> None:
    if is_dask(X):
        raise InputError(
            "X is a Dask collection, but this model sorts the scores of all its rows in one "
            "process. Pass X.compute(), or a sample of the rows, if that fits in memory.",
            argument="X",
        )
