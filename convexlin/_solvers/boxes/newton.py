"""Newton steps on the rows that are strictly inside their boxes, where SMO crawls.

On those rows the dual is a quadratic with Hessian H = L Lᵀ. A step d = L⁻ᵀz keeps the constraint
cᵀd = 0 if z is orthogonal to L⁻¹c. The groups' sums are such constraints, and so is each row that a
step has taken to a bound, so one factorization serves for many steps.
"""

from __future__ import annotations

import numpy as np

from convexlin._base.arrays.backend import Array
from convexlin._base.compiling import compiled

_RIDGE = 1e-12
"""Relative to the diagonal. A singular H then gives a long step along its null space."""
_REFINEMENTS = 2


@compiled
def _dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += a[k] * b[k]
    return total


@compiled
def _subtract(a: Array, factor: float, b: Array, count: int) -> None:
    for k in range(count):
        a[k] -= factor * b[k]


@compiled
def _factor(H: Array, L: Array) -> bool:
    """Cholesky's L, with reciprocals on its diagonal. False if H is indefinite."""
    ridge = 1e-300
    for i in range(len(H)):
        ridge = max(ridge, _RIDGE * H[i, i])
    for i in range(len(H)):
        row = L[i]
        for j in range(i):
            row[j] = (H[i, j] - _dot(row, L[j], j)) * L[j, j]
        pivot = H[i, i] + ridge - _dot(row, row, i)
        if not pivot > 0:
            return False
        row[i] = 1 / np.sqrt(pivot)
    return True


@compiled
def _whiten(L: Array, v: Array, basis: Array, count: int) -> None:
    """v becomes L⁻¹v, less its parts along the first ``count`` rows of ``basis``."""
    for i in range(len(v)):
        v[i] = (v[i] - _dot(L[i], v, i)) * L[i, i]
    for _ in range(2):
        for q in range(count):
            _subtract(v, _dot(basis[q], v, len(v)), basis[q], len(v))


@compiled
def _constrain(L: Array, basis: Array, count: int) -> None:
    """Make row ``count`` of ``basis``, a constraint c, the next orthonormal vector."""
    v = basis[count]
    _whiten(L, v, basis, count)
    length = np.sqrt(_dot(v, v, len(v))) + 1e-300
    for i in range(len(v)):
        v[i] /= length


@compiled
def newton_steps(
    K: Array, slots: Array, rows: Array, state: Array, group: Array, epsilon: float, groups: int
) -> None:
    """Improve β in ``state``, whose rows are f, β, low and high. f is left out of date."""
    slope, beta, low, high, size = state[0], state[1], state[2], state[3], len(rows)
    H, L, basis = np.empty((size, size)), np.empty((size, size)), np.zeros((size + 1, size))
    moving, members = np.ones(size), np.zeros(2)
    for i in range(size):
        source = K[slots[rows[i]]]
        for j in range(size):
            H[i, j] = source[np.uint64(rows[j])]
        slope[i] -= epsilon * np.sign(beta[i])
        if epsilon > 0:
            low[i], high[i] = (0.0, high[i]) if beta[i] > 0 else (low[i], 0.0)
        members[group[i]] += 1
    if not _factor(H, L):
        return
    count, whole, d, bend = 0, 0, np.empty(size), np.empty(size)
    for g in range(groups):
        if members[g]:
            for i in range(size):
                basis[count, i] = group[i] == g
            _constrain(L, basis, count)
            count += 1
    while count < size and whole < _REFINEMENTS:
        _balance(slope, moving, group, groups)
        for i in range(size):
            d[i] = slope[i]
        _whiten(L, d, basis, count)
        for i in range(size - 1, -1, -1):
            d[i] *= L[i, i]
            _subtract(d, d[i], L[i], i)
        _balance(d, moving, group, groups)
        for i in range(size):
            bend[i] = _dot(H[i], d, size)
        length, blocked = _dot(slope, d, size) / (abs(_dot(bend, d, size)) + 1e-300), -1
        for i in range(size):
            room = (high[i] if d[i] > 0 else low[i]) - beta[i]
            if d[i] != 0 and room / d[i] < length:
                length, blocked = room / d[i], i
        if not 0 <= length < np.inf:
            return
        for i in range(size):
            beta[i] = min(max(beta[i] + length * d[i], low[i]), high[i])
        _subtract(slope, length, bend, size)
        if blocked < 0:
            whole += 1
            continue
        beta[blocked] = high[blocked] if d[blocked] > 0 else low[blocked]
        moving[blocked], basis[count, blocked] = 0.0, 1.0
        _constrain(L, basis, count)
        count += 1


@compiled
def _balance(v: Array, moving: Array, group: Array, groups: int) -> None:
    """Make v zero on the rows that are held, and its sum zero on each group."""
    for i in range(len(v)):
        v[i] *= moving[i]
    for g in range(groups):
        total = members = 0.0
        for i in range(len(v)):
            if group[i] == g:
                total, members = total + v[i], members + moving[i]
        for i in range(len(v)):
            if group[i] == g and moving[i]:
                v[i] -= total / members
