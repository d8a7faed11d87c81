"""minimize  ½ wᵀ(G + ridge I) w - qᵀw + Σ l1ⱼ |wⱼ|,  perhaps with w ≥ 0.

With the signs of w held, the minimum is one linear solve. The signs are found as in the
feature-sign search of Lee, Battle, Raina and Ng (2007). A larger problem is first given sweeps of
coordinate descent, which change many signs at once; a small one does not repay loading numba.
"""

from __future__ import annotations

import numpy as np

from convexlin._solvers.quadratic import cholesky, loops

FEW = 64
"""The most unknowns that are left to the search alone."""
_ROUGH, _ROUGH_SWEEPS = 1e-2, 30
_NOISE = 1e-11
"""A slope below this share of its terms counts as zero."""


def noise_of(q: np.ndarray, l1: np.ndarray | float) -> np.ndarray:
    return _NOISE * l1 + 1e-3 * _NOISE * np.abs(q)


def approach(
    G: np.ndarray, q: np.ndarray, l1: np.ndarray, ridge: float, start: np.ndarray, positive: bool
) -> np.ndarray:
    """A point near enough to the minimum to tell which other columns it wants."""
    w = start.copy()
    loops.sweeps(G, q - G @ w, w, l1, ridge, _ROUGH * l1 + noise_of(q, l1), positive, _ROUGH_SWEEPS)
    return w


def minimize(
    G: np.ndarray,
    q: np.ndarray,
    l1: np.ndarray,
    ridge: float,
    start: np.ndarray,
    positive: bool,
    most: int,
) -> tuple[np.ndarray, int, bool]:
    """The point after at ``most`` so many steps, their number, and whether it is the minimum."""
    w, noise, size = start.copy(), noise_of(q, l1), len(q)
    v, signs = q - G @ w, np.sign(w)
    kinked = np.ones(size, dtype=bool) if positive else l1 > 0

    def is_stationary() -> bool:
        return not ((np.abs(v - ridge * w - l1 * signs) > noise) & (w != 0)).any()

    on_minimum, swept = not signs.any() or is_stationary(), 0  # of the present signs
    for step in range(most + 1):
        if size > FEW and step < most and (on_minimum or step % 2 == 0):
            before = w.copy()
            loops.sweeps(G, v, w, l1, ridge, noise, positive, 10 + np.count_nonzero(w) // 8)
            signs = np.sign(w)
            on_minimum, swept = is_stationary(), int((w != before).any())
        if on_minimum:
            excess = np.where(signs == 0, (v if positive else np.abs(v)) - l1 - noise, 0.0)
            if (worst := excess.max()) <= 0:
                return w, max(step, swept), True
            signs = np.where(excess > worst / 4, np.sign(v), signs)
        if step == most:
            break
        free = signs.nonzero()[0]
        on_minimum = True
        if free.size:
            H, old, held = G.take(free, axis=0).take(free, axis=1), w[free], signs[free]
            H.flat[:: len(H) + 1] += ridge
            slope = v[free] - ridge * old - l1[free] * held
            new = old + cholesky.solve(H, slope)
            if (crossed := (new * held < 0) & kinked[free]).any():
                new, dropped = _stopped(H, slope, old, new, crossed)
                signs[free[dropped]], on_minimum = 0.0, False
            w[free] = new
            v = q - G @ w
    return w, most, False


def _stopped(
    H: np.ndarray, slope: np.ndarray, old: np.ndarray, new: np.ndarray, crossed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Zero all that ``crossed`` if that is downhill, or else go as far as the first of them."""
    clipped = np.where(crossed, 0.0, new)
    step = clipped - old
    if step @ (slope - H @ step / 2) > 0:
        return clipped, crossed
    reach = np.where(crossed, old / (old - new), np.inf)
    first = reach == reach.min()
    return np.where(first, 0.0, old + reach.min() * (new - old)), first
