"""A conic program in units in which its numbers are near 1.

    minimize ½xᵀPx + qᵀx   subject to   Ax + s = b,  s ∈ K

keeps its form when x is measured in units D, each cone's rows are multiplied by one factor E, and
the objective by γ. The logarithms of these are fitted by least squares so as to bring those of the
entries of EAD, Eb, γDq and γDPD to zero (Curtis and Reid, 1972). The outcome does not depend on the
units that the problem came in. A rotated cone  ‖x‖² ≤ 2uv  has a factor each for u and v.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

#: Solvers and benchmark files write an absent bound as 1e20 or 1e30.
NO_BOUND = 1e19
# A solver copes by itself with numbers within this factor of 1.
_ORDINARY = 1e3
# An entry this far below the largest beside it is rounding or a kernel's tail, and sets no unit.
_NEGLIGIBLE = 1e-12
# Its absolute gap of 1e-8 is a relative 1e-6 of this objective.
_SMALL = 1e-2
# Relative errors. An answer within the first ends the search, and one within the second is solved.
# One beyond the third is inaccurate, and yields to a claim that the problem has no solution.
_GOOD, _ACCURATE, _POOR = 1e-7, 1e-6, 1e-3
_SOLVED = ("Solved", "AlmostSolved")
_UNSOLVABLE = ("PrimalInfeasible", "DualInfeasible")


@dataclass(frozen=True)
class ConicData:
    """``cone`` numbers each row's cone, and ``inequalities`` are the rows with s ≥ 0.

    ``apexes`` are the first rows of the second-order cones.
    """

    P: Any
    q: np.ndarray
    A: Any
    b: np.ndarray
    cone: np.ndarray
    inequalities: slice
    apexes: np.ndarray


@dataclass(frozen=True)
class Answer:
    """A solver's result, under Clarabel's names."""

    status: str
    x: np.ndarray
    s: np.ndarray
    z: np.ndarray
    obj_val: float
    iterations: int
    solve_time: float


Solver = Callable[[ConicData], Answer]


@dataclass(frozen=True)
class _Units:
    rows: np.ndarray
    columns: np.ndarray
    objective: float

    def solve(self, data: ConicData, run: Solver) -> Answer:
        E, D, gamma = sp.diags_array(self.rows), sp.diags_array(self.columns), self.objective
        P, A = sp.csc_array(gamma * (D @ data.P @ D)), sp.csc_array(E @ data.A @ D)
        found = run(replace(data, P=P, q=gamma * (D @ data.q), A=A, b=self.rows * data.b))
        x, s, z = self.columns * found.x, found.s / self.rows, self.rows * found.z / gamma
        return replace(found, x=x, s=s, z=z, obj_val=found.obj_val / gamma)


def solve_in_any_units(data: ConicData, run: Solver) -> Answer:
    """The best of up to three answers: as given, balanced, and in the units of the solution."""
    if (answer := _without_huge_prices(data, run)) is not None:
        return answer
    first = run(data)
    is_plain = first.status == "Solved" and abs(first.obj_val) >= _SMALL and _is_ordinary(data)
    if is_plain or first.status == "MaxTime":
        return first
    turn, rotated = _rotation(data)

    def turned(data: ConicData) -> ConicData:
        return replace(data, A=sp.csc_array(turn @ data.A), b=turn @ data.b)

    def back(answer: Answer) -> Answer:
        return replace(answer, s=turn @ answer.s, z=turn @ answer.z)

    with np.errstate(all="ignore"):
        upright = turned(data)
        units = _balanced(upright, rotated)
        return back(_best(upright, units, back(first), lambda data: back(run(turned(data)))))


def _best(data: ConicData, units: _Units, first: Answer, run: Solver) -> Answer:
    def error(answer: Answer) -> float:
        return _error(data, answer, units)

    if error(first) <= _GOOD:
        return replace(first, status="Solved")
    second = units.solve(data, run)
    best = min(first, second, key=error)
    if _GOOD < error(best) < np.inf and (closer := _fitted_to(data, best, units)):
        best = min(best, closer.solve(data, run), key=error)
    if error(best) <= _ACCURATE:
        return replace(best, status="Solved")
    if error(best) <= _POOR:
        return best
    if second.status in _UNSOLVABLE:
        return second
    return replace(best, status="AlmostSolved") if best.status in _SOLVED else best


def _rotation(data: ConicData) -> tuple[Any, np.ndarray]:
    """A reflection that turns (u + v, u − v) into (u, v), and the rows u where it does."""
    rows = sp.csr_array(sp.hstack([data.A, data.b[:, None]]))
    top, second = rows[data.apexes], rows[data.apexes + 1]
    differ = np.ravel(abs(abs(top) - abs(second)).sum(axis=1))
    sizes = [np.ravel(abs(top + sign * second).sum(axis=1)) for sign in (1, -1)]
    u = data.apexes[(differ == 0) & (sizes[0] > 0) & (sizes[1] > 0)]
    diagonal = np.ones(len(data.b))
    diagonal[u], diagonal[u + 1] = np.sqrt(0.5), -np.sqrt(0.5)
    at = np.r_[u, u + 1], np.r_[u + 1, u]
    corners = sp.csr_array((np.full(2 * len(u), np.sqrt(0.5)), at), shape=(len(data.b),) * 2)
    return sp.diags_array(diagonal) + corners, u


def _without_huge_prices(data: ConicData, run: Solver) -> Answer | None:
    """An x ≥ 0 at the price of an absent bound is 0. None if there is none, or if it is needed."""
    huge = data.q >= NO_BOUND
    if not huge.any():
        return None
    rows = np.arange(len(data.b))[data.inequalities]
    A = sp.csr_array(data.A)
    rows = rows[(np.diff(A.indptr)[rows] == 1) & (data.b[rows] == 0)]
    columns, slopes = A.indices[A.indptr[rows]], A.data[A.indptr[rows]]
    signs = np.flatnonzero(huge[columns] & (slopes < 0))
    signs = signs[np.unique(columns[signs], return_index=True)[1]]
    rows, columns, slopes = rows[signs], columns[signs], slopes[signs]
    kept = np.setdiff1d(np.arange(len(data.q)), columns)
    if not (rows.size and kept.size):
        return None
    b = data.b.copy()
    b[rows] = 1.0  # These rows are now empty, and 0 ≤ 0 would leave no interior.
    smaller = replace(data, P=data.P[kept][:, kept], q=data.q[kept], A=data.A[:, kept], b=b)
    found = solve_in_any_units(smaller, run)
    x, s, z = np.zeros(len(data.q)), found.s.copy(), found.z.copy()
    x[kept], s[rows], z[rows] = found.x, 0.0, 0.0
    z[rows] = (data.P @ x + data.q + data.A.T @ z)[columns] / -slopes
    is_settled = found.status not in _SOLVED or np.all(z[rows] >= 0)
    return replace(found, x=x, s=s, z=z) if is_settled else None


def _is_ordinary(data: ConicData) -> bool:
    sizes = [abs(part).max(initial=0.0) for part in (data.P.data, data.q, data.b)]
    if data.A.nnz:
        sizes += [*abs(data.A).max(axis=0).data, *abs(data.A).max(axis=1).data]
    return all(1 / _ORDINARY <= size <= _ORDINARY for size in sizes if size)


def _balanced(data: ConicData, rotated: np.ndarray) -> _Units:
    """Each entry gives an equation: its logarithm and those of its factors add up to 0."""
    A, size = sp.coo_array(abs(data.A)), len(data.q)
    rows = _row_factors(data.cone, rotated)
    total = size + rows.shape[1] + 1
    rows = sp.csr_array((rows.data, rows.indices + size, rows.indptr), shape=(len(data.b), total))
    unknowns = sp.eye_array(total, format="csr")
    columns, gamma = unknowns[:size], unknowns[np.full(size, total - 1)]
    row_max, column_max = np.zeros(len(data.b)), np.zeros(size)
    np.maximum.at(row_max, A.row, A.data)
    np.maximum.at(column_max, A.col, A.data)
    b, q = np.where(abs(data.b) < NO_BOUND, abs(data.b), 0.0), abs(data.q)
    b = b if b.any() else abs(data.b)
    blocks = [
        (A.data, np.minimum(row_max[A.row], column_max[A.col]), rows[A.row] + columns[A.col]),
        (b, b.max(initial=0.0), rows),
        (q, q.max(initial=0.0), columns + gamma),
        (data.P.diagonal(), 0.0, 2 * columns + gamma),
    ]
    used = [np.flatnonzero(entries > _NEGLIGIBLE * beside) for entries, beside, _ in blocks]
    logs = np.log2(np.concatenate([block[0][k] for block, k in zip(blocks, used, strict=True)]))
    matrix = sp.vstack([block[2][k] for block, k in zip(blocks, used, strict=True)], format="csr")
    lengths = np.sqrt(np.maximum(np.ravel(matrix.sum(axis=0)), 1))
    fit = lsqr(matrix @ sp.diags_array(1 / lengths), -logs, atol=1e-8, btol=1e-8)[0] / lengths
    return _Units(np.exp2(rows @ fit), np.exp2(fit[:size]), np.exp2(fit[-1]))


def _row_factors(cone: np.ndarray, rotated: np.ndarray) -> Any:
    """Each row's logarithm in terms of the free ones. In a rotated cone, x has the mean of two."""
    count = int(cone.max(initial=-1)) + 1
    partner = np.arange(count)
    partner[cone[rotated]] = count + np.arange(len(rotated))
    left, right = cone.copy(), partner[cone]
    right[rotated], left[rotated + 1] = left[rotated], right[rotated + 1]
    at = np.tile(np.arange(len(cone)), 2), np.r_[left, right]
    return sp.csr_array((np.full(2 * len(cone), 0.5), at), shape=(len(cone), count + len(rotated)))


def _fitted_to(data: ConicData, answer: Answer, units: _Units) -> _Units | None:
    """The same proportions, with the answer's largest entry and its objective near 1."""
    reach, height = abs(answer.x / units.columns).max(), _height(data, answer, units)
    if not 0 < reach < np.inf:
        return None
    return _Units(units.rows / reach, units.columns * reach, 1 / height)


def _height(data: ConicData, answer: Answer, units: _Units) -> float:
    """The objective's size. Where its terms cancel or vanish, a share of them or of a unit."""
    terms = abs(data.q) @ abs(answer.x) + answer.x @ (data.P @ answer.x)
    return float(abs(answer.obj_val) + 1e-2 * terms + 1e-6 / units.objective)


def _error(data: ConicData, answer: Answer, units: _Units) -> float:
    """The largest of the relative residuals in balanced units, and of the relative gap."""
    if answer.status not in _SOLVED:
        return np.inf
    x, z, finite = answer.x, answer.z, abs(data.b) < NO_BOUND
    primal = np.where(finite, data.A @ x + answer.s - data.b, 0.0)
    dual = data.P @ x + data.q + data.A.T @ z
    row_terms = abs(data.A) @ abs(x) + np.where(finite, abs(data.b), 0.0)
    column_terms = abs(data.P) @ abs(x) + abs(data.q) + abs(data.A).T @ abs(z)
    gap = abs(answer.s[finite] @ z[finite]) + abs(primal) @ abs(z) + abs(dual) @ abs(x)
    errors = [gap / _height(data, answer, units)]
    for residual, terms, unit in (
        (primal, row_terms, units.rows),
        (dual, column_terms, units.columns * units.objective),
    ):
        errors.append(abs(unit * residual).max(initial=0.0) / (unit * terms).max(initial=1e-3))
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))
