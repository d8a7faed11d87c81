"""The least total hinge loss H of any classifier, below which a budget or a ν makes no sense.

If 0 ≤ α ≤ s, yᵀα = 0 and Σ αᵢ yᵢ xᵢ = 0, then every classifier spends

    H(w, b) ≥ Σ αᵢ (1 - yᵢ f(xᵢ)) = Σ αᵢ.

The best such α solves the dual of the hinge loss without a penalty, which the referee bounds.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from convexlin._base.arrays.backend import EPS, FORMULA_ERROR, to_host
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.place import HOST
from convexlin._base.arrays.rows import Rows
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._certificate.referee import Referee
from convexlin._certificate.witness import well_scaled
from convexlin._problem.spec import Spec
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.loop import Run
from convexlin._solvers.progress import Monitor
from convexlin._solvers.routes import plan
from convexlin.kernels import Polynomial
from convexlin.kernels.gram import Gram
from convexlin.penalties.norms import Norms

_LANDMARKS = 1000
_MOST_FEATURES = 5e7


class LeastHinge(NamedTuple):
    """``lower`` ≤ the least H ≤ ``upper``, with ``alpha`` as the proof of the first."""

    lower: float
    upper: float
    alpha: np.ndarray
    assumptions: tuple[str, ...] = ()


def least_hinge(spec: Spec, limits: SolverLimits) -> LeastHinge:
    limits = replace(limits, tol=1e-10, max_iter=None)
    if spec.gram is None:
        return _linear(spec, limits)
    spec = spec.to(HOST)
    hinge = _of_equal_rows(spec)
    assert spec.gram
    if not spec.gram.kernel.strictly_definite and (other := _in_feature_space(spec, limits)):
        return max(hinge, other, key=lambda found: found.lower)
    return hinge


def _linear(spec: Spec, limits: SolverLimits) -> LeastHinge:
    spec, rows = replace(spec, penalty=Norms()), spec.rows
    run = Run(Referee(spec, limits.tol), Monitor(limits))
    verdict = run.follow(plan(spec, "auto", "auto", limits))
    assert verdict.point.u
    alpha = rows.fetch(rows.map(lambda block, u: abs(block.c * u), verdict.point.u))
    bounds = verdict.certificate
    return LeastHinge(bounds.lower, bounds.upper, alpha, bounds.assumptions)


def _of_equal_rows(spec: Spec) -> LeastHinge:
    """Equal rows with opposite labels: all that a strictly definite kernel cannot tell apart."""
    assert spec.gram
    (_, y, s), seen = spec.rows.whole, dict[bytes, int]()
    group = np.array(
        [
            seen.setdefault(np.flatnonzero(row).tobytes() + row[row != 0].tobytes(), len(seen))
            for _, piece in spec.gram.X.pieces()
            for row in piece.dense()
        ]
    )
    negative, positive = (np.bincount(group, s * (y == sign))[group] for sign in (-1, 1))
    alpha = s * (np.minimum(negative, positive) / np.where(y > 0, positive, negative))
    least = math.fsum(alpha)
    most = least if spec.gram.kernel.strictly_definite else math.inf
    return LeastHinge(least * (1 - (2 * np.bincount(group).max() + 4) * EPS), most, alpha)


def _in_feature_space(spec: Spec, limits: SolverLimits) -> LeastHinge | None:
    """`_linear` in the kernel's feature space, if that has few enough dimensions."""
    gram, n = well_scaled(spec), spec.rows.n
    index = np.unique(np.linspace(0, n - 1, _LANDMARKS).astype(int))
    K, centring = gram.matrix(index), np.eye(len(index)) - spec.intercept / len(index)
    values, vectors = np.linalg.eigh(centring @ K @ centring)
    real = values > 8 * EPS * np.linalg.norm(K)
    if real.sum() >= len(index) - spec.intercept or n * real.sum() > _MOST_FEATURES:
        return None
    basis = centring @ vectors[:, real] / values[real] if real.any() else np.zeros((len(index), 1))
    if (features := _monomials(gram)) is None:
        features = np.vstack([block @ basis for _, block in gram.blocks(index)])
    rows = Rows(spec.rows.whole._replace(X=Dense(features)))
    hinge = _linear(replace(spec, rows=rows, gram=None), limits)

    # The check is on the kernel itself and on all the rows: ‖Σ αᵢ yᵢ φ(xᵢ)‖² is only rounding.
    used = np.flatnonzero(hinge.alpha)
    a, length, size = (hinge.alpha * rows.whole.y)[used], 0.0, 0.0
    for run, block in gram.blocks(used, used) if used.size else ():
        length, size = length + a[run] @ block @ a, size + abs(a[run]) @ abs(block) @ abs(a)
    if not length <= FORMULA_ERROR * size:
        return None
    note = (
        f"the kernel matrix has rank {real.sum() + spec.intercept}: directions that vanish to "
        "within rounding are taken to vanish exactly"
    )
    return hinge._replace(assumptions=(Assumption(note, Assumed.RANK),))


def _monomials(gram: Gram) -> np.ndarray | None:
    """A polynomial kernel's features, if few. Unlike eigenvectors, they keep the exact dependence
    of a column that is constant on the rows where α > 0, which the referee has to see."""
    kernel, (n, d) = gram.kernel, gram.X.shape
    if not (isinstance(kernel, Polynomial) and kernel.definite):
        return None
    width = d + (kernel.coef0 > 0)
    if math.comb(width + kernel.degree - 1, kernel.degree) > min(_LANDMARKS, _MOST_FEATURES / n):
        return None
    X = np.column_stack([to_host(gram.X.dense()), np.ones(n)])
    factors = combinations_with_replacement(range(width), kernel.degree)
    return np.column_stack([X[:, list(each)].prod(axis=1) for each in factors])
