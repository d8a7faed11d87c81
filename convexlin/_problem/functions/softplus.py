"""f(z) = log(1 + exp z), CVXPY's logistic.  f*(s) = s log s + (1 - s) log(1 - s) on [0, 1]."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit, xlog1py, xlogy

from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, Scalar
from convexlin._problem.functions.piecewise import POSITIVE_PART
from convexlin._problem.functions.roots import increasing_root


class Softplus(Scalar):
    smooth = True
    slopes = (0.0, 1.0)

    def value(self, z: Numbers) -> Numbers:
        return np.logaddexp(0.0, z)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        def optimality(p: Numbers) -> tuple[Numbers, Numbers]:
            slope = expit(p)
            return p + step * slope - z, 1 + step * slope * (1 - slope)

        point = (
            increasing_root(optimality, z - step, z, np.clip(0, z - step, z), abs(z) + 1)
            if step.any()
            else z
        )
        slope = expit(point)
        curvature = slope * expit(-point)
        return Envelope(point, slope, Hessian(curvature / (1 + step * curvature)))

    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        value = xlogy(s, s) + xlog1py(1 - s, -s)
        return value, abs(value)

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, Numbers]:
        return logit(s), 1 / (s * (1 - s))

    def recession(self) -> Function:
        return POSITIVE_PART
