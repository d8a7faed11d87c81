"""g(w) = Σⱼ λⱼ |wⱼ₊₁ - wⱼ| = λᵀ|D w|, the fusion of Tibshirani et al. (2005).

g* is 0 where v = Dᵀζ for some |ζ| ≤ λ, and infinite elsewhere.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import scipy.sparse as sp

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._cvxpy.terms import Terms, is_scalar, named
from convexlin.constraints.base import feature_list
from convexlin.penalties.base import Coupled
from convexlin.penalties.strengths import EqualByValue, comparable, one_per, shown, strength


class Fused(EqualByValue, Coupled):
    """The penalty ``lam`` Σ |wⱼ₊₁ - wⱼ|, which makes neighbouring coefficients exactly equal.

    The neighbours are the columns of X, or else ``features`` in the order listed. ``lam`` is a
    number, or has one for each pair. The classic fused lasso is ``Fused(lam) + L1(lam)``.

    >>> import numpy as np
    >>> Fused(2.0).value(np.array([1.0, 1.0, 4.0]))
    array([0., 6.])
    """

    def __init__(self, lam: Any = 1.0, features: Any = None) -> None:
        self.lam, self.features = strength(lam, "lam"), feature_list(features)
        if self.features and (len(self.features) < 2 or isinstance(features, set | frozenset)):
            raise validate.refusal(
                "features", features, "has no neighbours. List at least two features, in order."
            )

    def value(self, w: Array) -> Array:
        return self.lam * abs(self.differences(len(w)) @ to_host(w))

    def differences(self, d: int) -> Any:
        """D, for d features."""
        chain = sp.eye_array(d, format="csr")
        chain = chain[list(self.features)] if self.features else chain
        one_per(self.lam, "lam", chain.shape[0] - 1, "pair of neighbours")
        return chain[1:] - chain[:-1]

    def cvxpy_primal(self, w: Any) -> Terms:
        if w.size == 1:
            return 0, []
        steps = cp.Constant(self.differences(w.size), name="D") @ w
        lam = named(self.lam, "lambda_F")
        return lam * cp.norm1(steps) if is_scalar(lam) else lam @ cp.abs(steps), []

    def cvxpy_dual(self, v: Any) -> Terms:
        if v.size == 1:
            return 0, [(v == 0).set_label("stationarity")]
        D, lam = cp.Constant(self.differences(v.size), name="D"), named(self.lam, "lambda_F")
        zeta = cp.Variable(D.shape[0], name="zeta")
        size = cp.norm_inf(zeta) if is_scalar(lam) else cp.abs(zeta)
        return 0, [
            (v - D.T @ zeta == 0).set_label("stationarity"),
            (size <= lam).set_label("fusion"),
        ]

    def _key(self) -> tuple[Any, Any]:
        return comparable(self.lam), self.features

    def __repr__(self) -> str:
        features = f", features={shown(self.features)}" if self.features else ""
        return f"Fused(lam={shown(self.lam)}{features})"
