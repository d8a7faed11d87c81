"""K ≈ F Fᵀ + diag(residual), which preconditions K + diag(p) through Woodbury's identity.

F grows by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022): a row becomes a
landmark with a chance in proportion to what F still misses of it. So outlying rows are found,
repeated ones are not taken twice, and a kernel of low rank is reproduced to rounding.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from convexlin._base.arrays.backend import Array, positive_part, to_host
from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._base.arrays.matrix import Dense
from convexlin._solvers.limits import SolverLimits
from convexlin.kernels.gram import Gram

Operator = Callable[[Array], Array]

_BATCH = 128  # landmarks that are drawn together, so that the work is in matrix products
_NOISE = 1e-12  # a residual below this share of its row's diagonal entry is rounding
_WEAKEST = 1e-4  # a batch's directions below this share of its strongest would magnify rounding
_WOODBURY = 1e-14  # times n Kᵢᵢ, the least diagonal: the identity loses the digits of that ratio


class Nystrom:
    """``factor`` is F. ``complete`` says that it misses nothing but rounding."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.factor = gram, gram.X.place.empty((gram.n, 0))
        self.diagonal = self.residual = positive_part(gram.diagonal())
        self.complete = False

    @property
    def rank(self) -> int:
        return int(self.factor.shape[1])

    def grow(self, rank: int, weights: Array, limits: SolverLimits) -> None:
        """Add landmarks up to ``rank``, where the rows' ``weights`` make the residual matter."""
        gram, place, used = self.gram, self.gram.X.place, self.rank
        xp, factor = place.xp, place.empty((gram.n, rank))
        factor[:, :used] = self.factor
        self.factor = factor[:, :used]
        while used < rank and not limits.expired:
            missed = self.residual > _NOISE * self.diagonal
            chances = to_host(xp.where(missed, weights * self.residual, 0 * weights))
            if not (count := min(int(np.count_nonzero(chances)), _BATCH, rank - used)):
                self.complete = not bool(xp.any(missed))
                return
            # The least of these keys are a weighted sample without replacement.
            rows = np.flatnonzero(chances)
            keys = limits.rng.exponential(size=len(rows)) / chances[rows]
            drawn = np.sort(rows[np.argpartition(keys, count - 1)[:count]])
            columns = self._columns(place.put(drawn, "int64"))
            if not columns.shape[1]:
                return
            factor[:, used : used + columns.shape[1]] = columns
            used += columns.shape[1]
            self.factor = factor[:, :used]
            self.residual = positive_part(self.residual - xp.vecdot(columns, columns))

    def _columns(self, landmarks: Array) -> Array:
        """The columns of F that account for what it misses of these rows."""
        xp, F = self.gram.X.place.xp, self.factor
        missing = xp.concat([block for _, block in self.gram.blocks(landmarks)])
        missing = missing - F @ Dense(F).take(landmarks).data.T
        unit = 1 / xp.sqrt(xp.take(self.diagonal, landmarks))
        values, vectors = xp.linalg.eigh(unit[:, None] * xp.take(missing, landmarks, axis=0) * unit)
        first = int(xp.count_nonzero(values <= max(_WEAKEST * float(values[-1]), _NOISE / 2)))
        return missing @ (unit[:, None] * vectors[:, first:] / xp.sqrt(values[first:]))

    def residual_at(self, rank: int) -> Array:
        """What the first columns of F miss of the diagonal."""
        later = self.factor[:, rank:]
        return self.residual + self.gram.X.place.xp.vecdot(later, later)

    def preconditioner(
        self, index: Array, diagonal: Array, rank: int, exact: Array = None
    ) -> Operator:
        """About v ↦ (K[index, index] + diag(diagonal))⁻¹ v, from the first columns of F.

        Among the rows that ``exact`` marks, K is taken as it is. The others are eliminated by
        Woodbury's identity, and the Schur complement is factored.
        """
        xp, n = self.gram.X.place.xp, self.gram.n
        rest = self.residual_at(rank) + _WOODBURY * n * self.diagonal
        inverse, F = 1 / (diagonal + xp.take(rest, index)), self.factor[:, :rank]
        if not rank:
            return lambda v: inverse * v
        F = F if index.shape[0] == n else Dense(F).take(index).data
        if exact is None:
            inner = positive_solver(_capacitance(F, inverse))
            return lambda v: inverse * (v - F @ inner((inverse * v) @ F))
        kept, others = xp.nonzero(exact)[0], xp.nonzero(~exact)[0]
        F, F_kept = Dense(F).take(others).data, Dense(F).take(kept).data
        inverse = xp.take(inverse, others)
        G = _capacitance(F, inverse)
        explained = xp.linalg.solve(G, F_kept.T)
        schur = self.gram.matrix(xp.take(index, kept))
        schur -= F_kept @ (F_kept.T - explained)
        outer = positive_solver(add_diagonal(schur, xp.take(diagonal, kept)), overwrite=True)
        inner, order = positive_solver(G), xp.argsort(xp.concat([kept, others]))

        def apply(v: Array) -> Array:
            weighted = inverse * xp.take(v, others)
            projected = weighted @ F
            x = outer(xp.take(v, kept) - projected @ explained)
            x_others = weighted - inverse * (F @ inner(projected + x @ F_kept))
            return xp.take(xp.concat([x, x_others]), order)

        return apply


def _capacitance(F: Array, inverse: Array) -> Array:
    """I + Fᵀ diag(inverse) F."""
    pieces = Dense(F).pieces(max(F.shape[1] // 4, 1))
    return add_diagonal(sum(part.gram(inverse[run]) for run, part in pieces), 1.0)
