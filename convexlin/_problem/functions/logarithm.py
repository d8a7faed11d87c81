"""f(z) = -log z on z > 0,  f*(s) = -1 - log(-s) on s < 0."""

from __future__ import annotations

import math

import numpy as np

from convexlin._problem.functions.base import Envelope, Function, Hessian, Numbers, Scalar
from convexlin._problem.functions.piecewise import NONNEGATIVE


class NegativeLog(Scalar):
    restricts = NONNEGATIVE
    domain, slopes = (0.0, math.inf), (-math.inf, 0.0)

    def value(self, z: Numbers) -> Numbers:
        return -np.log(z)

    def envelope(self, z: Numbers, step: Numbers) -> Envelope:
        larger = (abs(z) + np.sqrt(z * z + 4 * step)) / 2  # the roots of p² - z p - step
        point = np.where(z > 0, larger, step / larger)
        return Envelope(point, -1 / point, Hessian(1 / (point * point + step)))

    def conjugate(self, s: Numbers) -> tuple[Numbers, Numbers]:
        logarithm = np.log(-s)
        return -1 - logarithm, 1 + abs(logarithm)

    def conjugate_derivatives(self, s: Numbers) -> tuple[Numbers, Numbers]:
        return -1 / s, 1 / (s * s)

    def admissible(self, s: Numbers) -> Numbers:
        return np.minimum(s, -1e-300)

    def typical_curvature(self, size: Numbers) -> Numbers:
        return 1 / size**2

    def recession(self) -> Function:
        return NONNEGATIVE
