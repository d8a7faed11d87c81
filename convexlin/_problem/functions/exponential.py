"""f(z) = exp z,  f*(s) = s log s - s on s ≥ 0."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import wrightomega, xlogy

from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, Scalar
from convexlin._problem.functions.piecewise import NONPOSITIVE


class Exponential(Scalar):
    smooth = True
    slopes = (0.0, math.inf)

    def value(self, z: Numbers) -> Numbers:
        return np.exp(z)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        point = z
        if step.any():  # p + step exp(p) = z, so z - p is Wright's ω of z + log step
            moved = wrightomega(z + np.log(step))
            point = np.where(moved > 1, np.log(moved / step), z - moved)
        slope = np.exp(point)
        return Envelope(point, slope, Hessian(slope / (1 + step * slope)))

    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        product = xlogy(s, s)
        return product - s, abs(product) + s

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, Numbers]:
        return np.log(s), 1 / s

    def recession(self) -> Function:
        return NONPOSITIVE
