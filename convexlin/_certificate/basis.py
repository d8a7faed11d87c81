"""The rank of the design, and a basis in which its columns are nearly orthonormal.

Columns are scaled to unit norm. A direction t is dropped only if ‖X t‖ is no more than rounding
the entries of X could cause, 4 EPS ‖t‖₁. A factorization's own error grows with the number of
rows, so directions that look small are measured a second time, directly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from convexlin._base.arrays.backend import EPS, Array
from convexlin._base.arrays.factor import triangular_factor
from convexlin._base.arrays.linalg import triangle
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.rows import Block
from convexlin._base.arrays.sampling import even_sample, nonzero_quantile
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._problem.spec import Spec

MAX_FACTORED = 5000
"""The largest smaller dimension of a design that is factored."""
_DOUBTFUL = 1e-10
"""A singular value below this may be the factorization's own error, and is measured again."""
_MOMENT, _PASSES = 2e9, 2000  # in multiplications, and in multiplications for each stored entry
_WELL_CONDITIONED = 1e4  # beyond it, stacked rows may be what makes the directions distinct
_CANCELLED = 1e-8  # what a long sum's rounding may leave of entries that should cancel
_DEPENDENT = 1e-12  # a column with more of its square in the null space takes part in a dependency
_KNOWN: WeakKeyDictionary[Spec, Basis] = WeakKeyDictionary()


@dataclass(frozen=True)
class Basis:
    """``(X - origin) @ T`` is nearly orthonormal. ``span`` spans the rows of X - origin.

    ``extra`` holds rows that were stacked below X and have no intercept. ``trusted`` is False
    if a direction was dropped that only looks small beside a few huge rows or columns. So many
    columns are ``left_out``, and have zeros in ``T``.
    """

    T: np.ndarray
    span: np.ndarray
    extra: np.ndarray
    condition: float
    trusted: bool = True
    left_out: int = 0

    @property
    def rank(self) -> int:
        return self.T.shape[1]

    @property
    def deficient(self) -> bool:
        return self.rank < len(self.T) - self.left_out

    def assumptions(self, intercept: bool) -> tuple[Assumption, ...]:
        """What a bound that is computed in this basis takes for granted."""
        return rank_assumption(len(self.T) - self.left_out, self.rank, intercept)


def rank_assumption(d: int, rank: int, intercept: bool) -> tuple[Assumption, ...]:
    if rank == d:
        return ()
    centred = ", once centred," if intercept else ""
    note = (
        f"the {d} columns of X{centred} have rank {rank}: "
        "directions that vanish to within rounding are taken to vanish exactly"
    )
    return (Assumption(note, Assumed.RANK),)


def can_factor(spec: Spec) -> bool:
    short = min(spec.rows.n, spec.rows.d)
    return short <= MAX_FACTORED and short * spec.rows.d <= 4 * MAX_FACTORED**2


def factoring_work(spec: Spec) -> float:
    """About how many multiplications it takes to find a basis."""
    n, d = spec.rows.n, spec.rows.d
    return min(n, d) * d * (n + 10.0 * min(n, d))


def factors_quickly(spec: Spec) -> bool:
    """Whether a basis costs a moment, or no more than the passes of a long solve."""
    return factoring_work(spec) <= max(_MOMENT, _PASSES * spec.rows.entries)


def column_units(spec: Spec) -> np.ndarray:
    """The norms, but less for a column that clearly varies on top of a huge offset."""
    norm, spread = spec.rows.columns.norm, spec.rows.columns.spread
    varies = spec.intercept & (spread > EPS * norm)
    return np.where(varies, np.minimum(norm, 1e13 * spread), np.where(norm > 0, norm, 1.0))


def basis_of(spec: Spec) -> Basis:
    """The basis of X alone. It is computed once, for the solver and the referee."""
    if (basis := _KNOWN.get(spec)) is None:
        basis = _KNOWN[spec] = find_basis(spec)
    return basis


def basis_with(spec: Spec, extra: np.ndarray) -> Basis:
    """The basis of X with rows below it that have unit length in the `column_units`.

    A row that is computed from X, such as a covariance, shares its dependencies only to the
    rounding of a sum over the rows. It then adds nothing to the rank.
    """
    own, unit = basis_of(spec), column_units(spec)[:, None]
    if not (own.deficient and own.rank and own.condition < _WELL_CONDITIONED):
        return find_basis(spec, extra)
    Q, normals = np.linalg.qr(own.span / unit)[0], extra.T / unit
    if _outside(Q, normals).max() > spec.rows.longest_sum * EPS:
        return find_basis(spec, extra)
    if _cancels(Q, normals):
        return replace(own, extra=extra)
    stacked = find_basis(spec, extra)
    return stacked if stacked.rank > own.rank else replace(stacked, trusted=False)


def basis_without(spec: Spec, columns: np.ndarray, extra: np.ndarray) -> Basis:
    """As `basis_with`, of all the other columns."""
    kept = np.delete(np.arange(spec.rows.d), columns)
    rows = spec.rows.transformed(lambda block: block._replace(X=block.X.take(kept, axis=1)))
    basis = basis_with(replace(spec, rows=rows, polyhedron=None), extra[:, kept])
    T, span = np.zeros((2, spec.rows.d, basis.rank))
    T[kept], span[kept] = basis.T, basis.span
    return replace(basis, T=T, span=span, extra=extra, left_out=len(columns))


def _outside(Q: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The length of each normal's part outside the span of the orthonormal Q."""
    return np.linalg.norm(normals - Q @ (Q.T @ normals), axis=0)


def _cancels(Q: np.ndarray, normals: np.ndarray) -> bool:
    """Whether that part is small even beside the normal's entries in the dependent columns.

    If not, it is small only because the dependent columns are far longer than another one.
    """
    dependent = 1 - np.sum(Q * Q, axis=1) > _DEPENDENT
    part = normals * dependent[:, None]
    return bool((_outside(Q, part) <= _CANCELLED * np.linalg.norm(part, axis=0)).all())


def find_basis(spec: Spec, extra: np.ndarray | None = None) -> Basis:
    basis = _factored(spec, extra)
    full_rank = min(spec.rows.d, spec.rows.n - spec.intercept)
    if basis.rank < full_rank and _hidden_rank(spec) > basis.rank:
        return replace(basis, trusted=False)
    return basis


def _hidden_rank(spec: Spec) -> int:
    """The rank once outlying rows are scaled down, which changes no true rank; 0 if none are."""
    rows, place = spec.rows, spec.rows.place
    small = nonzero_quantile(np.abs(even_sample(rows)), 0.1)
    small = np.where(small > 0, small, column_units(spec))
    if (rows.columns.deviation(centred=False) < 1e4 * small).all():
        return 0
    xp, unit = place.xp, place.put(small)

    def tamed(block: Block) -> Block:
        X = block.X.dense()
        size = 1 + xp.max(abs(X) / unit, axis=1, keepdims=True)
        X = xp.concat([X, xp.ones_like(size)], axis=1) if spec.intercept else X
        return block._replace(X=Dense(X / size))

    level = replace(spec, rows=rows.transformed(tamed), intercept=False, polyhedron=None)
    return _factored(level, None).rank - spec.intercept


def _factored(spec: Spec, extra: np.ndarray | None) -> Basis:
    unit = column_units(spec)
    extra = np.zeros((0, spec.rows.d)) if extra is None else extra
    R = np.vstack([_factor(spec, None), extra]) / unit
    _, sigma, Vt = np.linalg.svd(R, full_matrices=False)
    clear = int(np.sum(sigma > _DOUBTFUL))
    V, T = Vt[:clear].T, Vt[:clear].T / sigma[:clear]
    if clear < len(sigma):
        doubtful = Vt[clear:].T
        trial = np.hstack([T, doubtful]) / unit[:, None]
        R = triangle(np.vstack([_factor(spec, trial), extra @ trial]))
        doubtful = doubtful - T @ np.linalg.solve(R[:clear, :clear], R[:clear, clear:])
        _, small, Wt = np.linalg.svd(R[clear:, clear:], full_matrices=False)
        doubtful = doubtful @ Wt.T
        real = small > 4 * EPS * np.abs(doubtful).sum(axis=0)
        V, T = np.hstack([V, doubtful[:, real]]), np.hstack([T, doubtful[:, real] / small[real]])
    condition = float(np.linalg.norm(T, axis=0).max(initial=1.0))
    return Basis(T / unit[:, None], V * unit[:, None], extra, condition)


def transformed(spec: Spec, block: Block, T: np.ndarray | None) -> Array:
    """[1/√n, (X - origin) T], without the first column if there is no intercept."""
    place = spec.rows.place
    rows = block.X.dense() - place.put(spec.origin)
    rows = rows if T is None else rows @ place.put(T)
    if not spec.intercept:
        return rows
    return place.xp.concat([place.full((rows.shape[0], 1), spec.rows.n**-0.5), rows], axis=1)


def _factor(spec: Spec, T: np.ndarray | None) -> np.ndarray:
    """The QR triangle of (X - origin) T, after the constant is projected out."""
    R = triangular_factor(spec.rows, lambda block: transformed(spec, block, T))
    return R[1:, 1:] if spec.intercept else R
