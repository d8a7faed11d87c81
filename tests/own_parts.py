"""Losses and penalties as a user would write them, with the required methods alone."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.special import wrightomega, xlogy

from convexlin.losses import Loss
from convexlin.penalties import Penalty


@dataclass(frozen=True)
class Expectile(Loss):
    tau: float = 0.8

    def side(self, r):
        return np.where(r > 0, 1 - self.tau, self.tau)

    def value(self, z, y):
        return self.side(z - y) * (z - y) ** 2

    def derivative(self, z, y):
        return 2 * self.side(z - y) * (z - y)

    def conjugate(self, u, y):
        return u * y + u**2 / (4 * self.side(u))

    def prox(self, z, y, step):
        return y + (z - y) / (1 + 2 * step * self.side(z - y))

    def cvxpy_primal(self, z, y, c):
        loss = (1 - self.tau) * cp.pos(z - y) ** 2 + self.tau * cp.neg(z - y) ** 2
        return cp.sum(cp.multiply(c, loss)), []

    def cvxpy_dual(self, alpha, y, c):
        squares = cp.pos(alpha) ** 2 / self.tau + cp.neg(alpha) ** 2 / (1 - self.tau)
        return y @ alpha - cp.sum(squares / (4 * c)), []


class Absolute(Loss):
    def value(self, z, y):
        return abs(z - y)

    def derivative(self, z, y):
        return np.sign(z - y)

    def domain(self, y):
        return -1.0, 1.0

    def conjugate(self, u, y):
        return u * y

    def prox(self, z, y, step):
        return z - np.clip(z - y, -step, step)

    def cvxpy_primal(self, z, y, c):
        return cp.sum(cp.multiply(c, cp.abs(z - y))), []

    def cvxpy_dual(self, alpha, y, c):
        return y @ alpha, [cp.abs(alpha) <= c]


class Exponential(Loss):
    classifies = smooth = True
    attains_minimum = False

    def value(self, z, y):
        return np.exp(-y * z)

    def derivative(self, z, y):
        return -y * np.exp(-y * z)

    def domain(self, y):
        return np.where(y > 0, -np.inf, 0.0), np.where(y > 0, 0.0, np.inf)

    def conjugate(self, u, y):
        return xlogy(abs(u), abs(u)) - abs(u)

    def prox(self, z, y, step):
        return z + y * wrightomega(np.log(step) - y * z)

    def cvxpy_primal(self, z, y, c):
        return cp.sum(cp.multiply(c, cp.exp(-cp.multiply(y, z)))), []

    def cvxpy_dual(self, alpha, y, c):
        return cp.sum(cp.multiply(c, cp.entr(alpha / c)) + alpha), []


@dataclass(frozen=True)
class DeadZone(Penalty):
    """lam max(0, |w| - width)."""

    lam: float = 2.0
    width: float = 0.2

    @property
    def radius(self):
        return self.lam

    def value(self, w):
        return self.lam * np.maximum(abs(w) - self.width, 0)

    def conjugate(self, v):
        return self.width * abs(v)

    def prox(self, w, step):
        return w - np.sign(w) * np.clip(abs(w) - self.width, 0, step * self.lam)

    def cvxpy_primal(self, w):
        return self.lam * cp.sum(cp.pos(cp.abs(w) - self.width)), []

    def cvxpy_dual(self, v):
        return self.width * cp.norm1(v), [cp.abs(v) <= self.lam]


class Lopsided(Penalty):
    """w² for positive coefficients and 5 w² for negative ones."""

    def value(self, w):
        return np.where(w > 0, 1, 5) * w**2

    def conjugate(self, v):
        return v**2 / np.where(v > 0, 4, 20)

    def prox(self, w, step):
        return w / (1 + step * np.where(w > 0, 2, 10))

    def cvxpy_primal(self, w):
        return cp.sum(cp.pos(w) ** 2 + 5 * cp.neg(w) ** 2), []

    def cvxpy_dual(self, v):
        return cp.sum(cp.pos(v) ** 2 / 4 + cp.neg(v) ** 2 / 20), []
