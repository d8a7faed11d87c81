"""A problem without its data:  minimize  C Σ s loss(f(x), y) + penalty(w),  f(x) = wᵀx + b.

An estimator's parameters become a `Recipe`. Fitting solves its models, and auditing judges them.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexlin import losses
from convexlin._models.model import Model, Stating
from convexlin._models.multinomial.model import Multinomial
from convexlin._models.nu.model import nu_svm, one_class_svm
from convexlin.constraints.base import Constraint, Features, Limits
from convexlin.kernels import Kernel, Linear, Precomputed
from convexlin.kernels.base import Function
from convexlin.penalties import L1, L2, ElasticNet, Penalty
from convexlin.penalties.norms import Norms
from convexlin.penalties.resolving import is_uniform

# A name and a formula, into which the loss is formatted.
_LOSSES = {
    losses.Squared: ("least squares", "(f(x) - y)²"),
    losses.Poisson: ("Poisson regression", "(exp f(x) - y f(x) - y + y log y)"),
    losses.Quantile: ("quantile regression at {0.tau:g}", "pinball(y - f(x))"),
    losses.Huber: ("Huber regression at {0.delta:g}", "huber(f(x) - y)"),
    losses.EpsilonInsensitive: ("support vector regression", "max(0, |f(x) - y| - {0.epsilon:g})"),
    losses.SquaredEpsilonInsensitive: (
        "support vector regression with the squared loss",
        "max(0, |f(x) - y| - {0.epsilon:g})²",
    ),
    losses.Logistic: ("logistic regression", "log(1 + exp(-y f(x)))"),
    losses.Hinge: ("SVM with the hinge loss", "max(0, 1 - y f(x))"),
    losses.SquaredHinge: ("SVM with the squared hinge loss", "max(0, 1 - y f(x))²"),
    losses.HardMargin: ("hard-margin SVM", "indicator(y f(x) ≥ 1)"),
}
_OTHER = ("{0.__class__.__name__} loss", "{0!r}")
_MULTINOMIAL = ("multinomial logistic regression", "(log Σₖ exp fₖ(x) - f_y(x))")


@dataclass(frozen=True)
class Recipe:
    """The arguments of a `Model` other than its data.

    With ``intercept_scaling``, X gains a column of that value, as in LIBLINEAR. The intercept is
    then that column's share of the score, and is penalized like the rest.
    """

    loss: losses.Loss
    penalty: Penalty | None
    C: float = 1.0
    kernel: Kernel | None = None
    intercept: bool = True
    constraints: tuple[Stating, ...] = ()
    intercept_scaling: float | None = None
    name: str | None = None
    assume_psd: bool = False

    @property
    def nonlinear(self) -> bool:
        return not (self.kernel is None or isinstance(self.kernel, Linear))

    @property
    def free_intercept(self) -> bool:
        return self.intercept and not self.intercept_scaling

    @property
    def strengths(self) -> tuple[float, float] | None:
        """(l1, l2), if the penalty is those two numbers and nothing else."""
        penalty: Any = self.penalty
        if penalty is None:
            return 0.0, 0.0
        if type(penalty) not in (L1, L2, ElasticNet):
            return None
        plain = isinstance(penalty.l1, float) and isinstance(penalty.l2, float)
        return (penalty.l1, penalty.l2) if plain else None

    def with_strengths(self, l1: float, l2: float) -> Recipe:
        return replace(self, penalty=ElasticNet(l1, l2))

    def design(self, X: Any) -> Any:
        """X as its `model` has it."""
        if not self.intercept_scaling:
            return X
        column = np.full((X.shape[0], 1), self.intercept_scaling)
        if sp.issparse(X):
            return sp.hstack([X, sp.csr_array(column)], "csr")
        return np.hstack([X, column])

    def coefficients(self, w: Any, b: Any) -> tuple[Any, Any]:
        """The inverse of `point`, for one fit or for a row of ``w`` from each of several."""
        if not self.intercept_scaling:
            return w, b
        return w[..., :-1], self.intercept_scaling * w[..., -1]

    def point(self, w: np.ndarray, b: float) -> tuple[np.ndarray, float]:
        """An estimator's coefficients and intercept, as its `model` has them."""
        return (np.append(w, b / self.intercept_scaling), 0.0) if self.intercept_scaling else (w, b)

    def model(
        self,
        X: Any,
        y: np.ndarray,
        weights: np.ndarray,
        names: Sequence[Hashable] | None = None,
        rows: np.ndarray | None = None,
    ) -> Model:
        """The problem on some ``rows`` of the data, or on all of them."""
        placed = [
            Placed(each, X.shape, names, rows) if isinstance(each, Constraint) else self._on(each)
            for each in self.constraints
        ]
        if rows is not None:
            X, y, weights = X[rows], y[rows], weights[rows]
            X = X[:, rows] if isinstance(self.kernel, Precomputed) else X
        return self._declared(self.design(X), y, weights, placed)

    def _declared(self, X: Any, y: np.ndarray, weights: np.ndarray, constraints: Any) -> Model:
        return Model(
            X,
            y,
            self.loss,
            self.penalty,
            self.C,
            self.kernel if self.nonlinear else None,
            sample_weight=weights,
            intercept=self.free_intercept,
            constraints=constraints,
            assume_psd=self.assume_psd,
        )

    def _on(self, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """A function of the estimator's coefficients and intercept, as one of its model's."""
        if not self.intercept_scaling:
            return function
        return lambda w, _: function(w[:-1], self.intercept_scaling * w[-1])

    def multinomial(self, X: Any, y: np.ndarray, weights: np.ndarray) -> Multinomial:
        return Multinomial(
            X, y, self.penalty, self.C, sample_weight=weights, intercept=self.intercept
        )

    def describe(self, multinomial: bool = False) -> str:
        words = _MULTINOMIAL if multinomial else _LOSSES.get(type(self.loss), _OTHER)
        name, loss = (each.format(self.loss) for each in words)
        terms = [_times(self.C, f"Σ s {loss}"), *self._penalty_terms()]
        facts = [f"{self.name or name}, minimize {' + '.join(terms)}", *self._kernel_words()]
        if self.intercept_scaling:
            facts.append(f"a penalized intercept (b / {self.intercept_scaling:g} is an entry of w)")
        else:
            facts.append("a free intercept" if self.intercept else "no intercept")
        limits = f", subject to {' and '.join(map(_worded, self.constraints))}"
        return f"{facts[0]}, with {' and '.join(facts[1:])}{limits if self.constraints else ''}"

    def _kernel_words(self) -> list[str]:
        if isinstance(self.kernel, Function):
            return ["a kernel function"]
        return [f"the kernel {self.kernel!r}"] if self.nonlinear else []

    def _penalty_terms(self) -> list[str]:
        if not (isinstance(self.penalty, Norms) and is_uniform(self.penalty)):
            return [] if self.penalty is None else [repr(self.penalty)]
        terms = ((self.penalty.l1, "‖w‖₁"), (self.penalty.l2, "‖w‖²"))
        return [_times(lam, norm) for lam, norm in terms if lam]


@dataclass(frozen=True)
class NuRecipe(Recipe):
    """minimize  ½‖w‖² - ν n ρ + Σ s max(0, ρ - y f(x)).  One class has no labels.

    Of the other fields, only the kernel and ``assume_psd`` count.
    """

    nu: float = field(kw_only=True)
    one_class: bool = field(kw_only=True)

    def _declared(self, X: Any, y: np.ndarray, weights: np.ndarray, constraints: Any) -> Model:
        kernel = self.kernel if self.nonlinear else None
        options: dict[str, Any] = {"sample_weight": weights, "assume_psd": self.assume_psd}
        if self.one_class:
            return one_class_svm(X, self.nu, kernel, **options)
        return nu_svm(X, y, self.nu, kernel, **options)

    def describe(self, multinomial: bool = False) -> str:
        name, margin = ("one-class SVM", "f(x)") if self.one_class else ("nu-SVM", "y f(x)")
        objective = f"Σ s max(0, ρ - {margin}) - {self.nu:g} ρ Σ s + 0.5 ‖w‖²"
        facts = [*self._kernel_words(), "no intercept" if self.one_class else "a free intercept"]
        return f"{name}, minimize {objective}, with {' and '.join(facts)}"


def _worded(constraint: Stating) -> str:
    return repr(constraint) if isinstance(constraint, Constraint) else "a function's constraints"


def _times(factor: float, term: str) -> str:
    return term if factor == 1 else f"{factor:g} {term}"


class Placed(Constraint):
    """A constraint on the user's X, in a problem that has fewer rows or a constant column."""

    def __init__(
        self,
        stated: Constraint,
        shape: tuple[int, int],
        names: Sequence[Hashable] | None,
        rows: np.ndarray | None,
    ) -> None:
        self.stated, self.shape, self.names, self.rows = stated, shape, names, rows

    def limits(self, features: Features) -> Limits:
        n, d = self.shape

        def covariance(z: Any) -> np.ndarray:
            per_row = self.rows is not None and np.shape(z) == (n,)
            return features.covariance(z[self.rows] if per_row else z)[:d]

        found = self.stated.limits(Features(d, self.names, covariance))
        if found.A.ndim == 1:
            return found
        return found._replace(A=np.pad(found.A, ((0, 0), (0, features.count - d))))

    def __repr__(self) -> str:
        return repr(self.stated)
