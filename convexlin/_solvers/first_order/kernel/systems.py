"""The linear system of every Newton step with a kernel, on the rows B that have curvature:

    (K_BB + diag(p)) x + b 1 = right,        1ᵀx = total  (or b = 0, without an intercept).

Few rows are factored. Many go to conjugate gradients, which are kept on the constraint (Gould,
Hribar and Nocedal, 2001). Whenever these have cost as much as a better preconditioner would, they
get it: a Nyström approximation of twice the rank; then one that is exact on the rows that it fits
worst; at last a Cholesky factor.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from convexlin._base.arrays.backend import Array, read
from convexlin._base.arrays.linalg import add_diagonal, positive_solver
from convexlin._solvers.convergence import TINY
from convexlin._solvers.first_order.kernel.nystrom import Nystrom, Operator
from convexlin._solvers.limits import SolverLimits
from convexlin.kernels.float32 import Float32Gram
from convexlin.kernels.gram import COMPILED_ROWS, Gram

_FEW_ROWS = 1000  # up to here a Cholesky factor costs less than a few dozen products
_FIRST_RANK, _MOST_RANK = 256, 4096
_LEAST_STEPS, _MOST_STEPS = 10, 500  # of conjugate gradients, with one preconditioner
_NEARLY_ALL = 0.7  # of the rows: products with all of a held K then cost less than a copy of K_BB
_NOISE = 0.02  # the share of the least p that the errors of float32 may reach
_STRIPS = 0.3  # the share of the memory for half of K in float32
# Work is counted in entries of a held K that a product with a vector reads.
_OPERATIONS = 16  # so many operations of a matrix product take as long as one such entry
_COMPUTED = 4  # the cost of an entry that is not held, beside its dot product
_COPIES = 12  # the cost of an entry's copies on the way to a factor
_PATIENT_STEPS = 32  # so many cost less than a factor, once it is of more than a few rows
_MIXED_STEPS = 25  # that a preconditioner with exact rows usually leaves to conjugate gradients


class Unknowns(NamedTuple):
    """x and b, with what they leave of the right side."""

    x: Array
    b: Array
    residual: Array


def in_float32(gram: Gram, diagonal: Array) -> Float32Gram | None:
    """K in float32, if that saves time and its errors are small beside the diagonal."""
    if not (gram.X.place.is_host and gram.n >= COMPILED_ROWS) or gram.is_held:
        return None
    rough = Float32Gram.of(gram)
    return rough if rough and rough.noise < _NOISE * diagonal.min() else None


class KernelSystems:
    """Solves one system after another. ``work`` is what all of them have cost so far."""

    def __init__(self, gram: Gram, limits: SolverLimits) -> None:
        self.gram, self.limits, self.xp, self.work = gram, limits, gram.X.place.xp, 0.0
        self._rank = 0  # that was last asked of the approximation
        self._too_hard = False  # the approximation alone has failed at its highest rank

    @cached_property
    def _nystrom(self) -> Nystrom:
        return Nystrom(self.gram)

    def prepare(self, curved: Array, index: Array, diagonal: Array) -> None:
        """Set the matrix: the rows ``index``, which ``curved`` marks, and p."""
        self._curved, self._index, self._diagonal = curved, index, diagonal
        self._size, self._exact, self._mixed = int(index.shape[0]), False, False
        self._single = False  # whether products are in float32
        self._precondition: Operator | None = None
        self._times: Operator | None = None
        self._last: tuple[Array, Unknowns] | None = None
        if self._may_factor and self._size <= _FEW_ROWS:
            self._factor()
        elif self._may_factor and self._too_hard:
            self._mix()
        else:
            if not self.gram.is_held:  # the first rank depends on what a product costs
                self._times = self._multiplication()
            self._approximate(self._rank or self._first_rank)

    def solve(
        self, right: Array, total: Array | None, error: Callable[[Unknowns], Array]
    ) -> tuple[Array, Array]:
        """x and b. An iteration ends once its ``error`` is at most 1."""
        found = Unknowns(0 * right, 0 * right[0], right)
        if self._last:  # the right sides of one matrix differ by corrections
            before, found = self._last
            found = found._replace(residual=found.residual + (right - before))
        while not self._exact:
            improve, price = self._improvement()
            steps = max(int(price / self._step_cost), _LEAST_STEPS) if improve else _MOST_STEPS
            found, done = self._iterate(found, total, error, steps)
            if done or not improve or self.limits.expired:
                self._last = right, found
                return found.x, found.b
            improve()
        assert self._precondition
        x = self._precondition(right)
        if total is None:
            return x, 0 * right[0]
        ones = self._precondition(self.xp.ones_like(right))
        b = (self.xp.sum(x) - total) / self.xp.sum(ones)
        return x - b * ones, b

    def spread(self, x: Array, others: Array) -> Array:
        """``others``, with x in the rows B."""
        xp = self.xp
        position = xp.cumulative_sum(xp.astype(self._curved, xp.int64))
        return xp.where(self._curved, xp.take(xp.concat([x[:1], x]), position), others)

    def _iterate(
        self, start: Unknowns, total: Array | None, error: Callable[[Unknowns], Array], steps: int
    ) -> tuple[Unknowns, bool]:
        xp, precondition = self.xp, self._precondition
        assert precondition
        x, b, residual = start
        if total is not None:
            ones = precondition(xp.ones_like(x))
            ones = ones / xp.sum(ones)
            change = (total - xp.sum(x)) * ones
            x, residual = x + change, residual - self._product(change)
        direction, energy, done, first = 0 * x, 1.0, False, 0.0
        for step in range(2 * steps + 1):
            if total is not None:  # b takes up the part that would move the sum
                shift = ones @ residual
                b, residual = b + shift, residual - shift
            conditioned = precondition(residual)
            if total is not None:
                conditioned = conditioned - xp.sum(conditioned) * ones
            previous, energy = energy, residual @ conditioned
            size, positive = read(error(Unknowns(x, b, residual)), energy)
            done, first = size <= 1, first or size
            # Past its steps, it goes on while its pace so far would end within as many again.
            late = step >= steps and not size < first ** (1 - step / (2 * steps))
            if done or late or not positive > 0 or self.limits.expired:
                break
            direction = conditioned + energy / previous * direction
            product = self._product(direction)
            length = energy / (direction @ product + TINY)
            x, residual = x + length * direction, residual - length * product
            self.work += self._step_cost
        return Unknowns(x, b, residual), done

    def _product(self, x: Array) -> Array:
        gram, size = self.gram, self._size
        if gram.is_held and _NEARLY_ALL * gram.n < size < gram.n:
            image = gram.times(self.spread(x, gram.X.place.full(gram.n)))
            return self.xp.take(image, self._index) + self._diagonal * x
        self._times = self._times or self._multiplication()
        return self._times(x) + self._diagonal * x

    def _multiplication(self) -> Operator:
        """x ↦ K_BB x. Newton's next step corrects what float32 leaves."""
        gram, every = self.gram, self._size == self.gram.n
        if not gram.is_held:
            gram = gram if every else gram.restricted(self._index)
            if rough := in_float32(gram, self._diagonal):
                self._single = True
                return rough.multiplier(_STRIPS * self.limits.memory)
        if self._fits and not every:
            gram = self.gram.held(self._index)
        elif gram.n > self._size:
            gram = gram.restricted(self._index)
        return lambda x: gram.apply(x[:, None])[:, 0]

    def _improvement(self) -> tuple[Callable[[], None] | None, float]:
        """The next better preconditioner, and its price."""
        if self._mixed:
            return self._factor if self._may_factor else None, self._factor_cost
        rank = min(2 * self._rank, self._most_rank)
        price = (self.gram.n + self._size) * rank**2 / _OPERATIONS
        useful = 1.4 * self._rank <= rank and not self._nystrom.complete
        if self._may_factor and not (useful and price < self._factor_cost / 2):
            return self._mix, max(self._factor_cost / 3, _PATIENT_STEPS * self._step_cost)
        return partial(self._approximate, rank) if useful else None, price

    def _approximate(self, rank: int) -> None:
        nystrom, self._precondition = self._nystrom, None
        if rank > self._rank:
            nystrom.grow(rank, self.spread(1 / self._diagonal, 0 * nystrom.diagonal), self.limits)
            self._rank = rank
            self.work += self.gram.n * nystrom.rank**2 / _OPERATIONS
        self._precondition = nystrom.preconditioner(self._index, self._diagonal, nystrom.rank)
        self.work += self._size * nystrom.rank**2 / _OPERATIONS

    def _mix(self) -> None:
        """With the rank at which it is cheapest to be exact wherever the residual exceeds p."""
        nystrom, xp, size = self._nystrom, self.xp, self._size
        self._too_hard = self._mixed = True
        cheapest, choice = self._factor_cost - _MIXED_STEPS * self._step_cost, None
        for rank in {nystrom.rank // share for share in (1, 2, 4)} - {0}:
            missed = xp.take(nystrom.residual_at(rank), self._index) > self._diagonal
            s = int(xp.count_nonzero(missed))
            operations = s**3 / 3 + 2 * s**2 * rank + (size + s + 2 * rank) * rank**2
            if (cost := operations / _OPERATIONS + _COPIES * s**2) < cheapest and s < size:
                cheapest, choice = cost, (rank, missed if s else None)
        if choice is None:
            self._factor()
            return
        self._precondition = None
        self._precondition = nystrom.preconditioner(self._index, self._diagonal, *choice)
        self.work += cheapest

    def _factor(self) -> None:
        self._precondition = self._times = None
        matrix = add_diagonal(self.gram.matrix(self._index), self._diagonal)
        self._precondition, self._exact = positive_solver(matrix, overwrite=True), True
        self.work += self._factor_cost

    @property
    def _first_rank(self) -> int:
        """Unless K is held, steps are dear: the rank costs as much as the fewest that are tried."""
        work = 0.0 if self.gram.is_held else _LEAST_STEPS * self._step_cost
        balanced = math.isqrt(int(work * _OPERATIONS / (self.gram.n + self._size)))
        return min(max(balanced, _FIRST_RANK), self._most_rank)

    @property
    def _most_rank(self) -> int:
        affordable = min(0.25 * self.limits.memory / (8 * self.gram.n), self.limits.square(0.05))
        return max(int(min(self.gram.n / 4, _MOST_RANK, affordable)), 1)

    @property
    def _may_factor(self) -> bool:
        size, limits = self._size, self.limits
        quick = size <= _FEW_ROWS or self.gram.X.place.is_accelerator
        return size <= limits.square(0.15) and (quick or limits.affords(size**3 / 6))

    @property
    def _fits(self) -> bool:
        return self._size <= self.limits.square(4 * _STRIPS if self._single else 0.3)

    @property
    def _factor_cost(self) -> float:
        return self._size**2 * (self._size / (3 * _OPERATIONS) + _COPIES)

    @property
    def _step_cost(self) -> float:
        held = self.gram.is_held or self._fits
        entry = 1 if held else _COMPUTED + self.gram.X.longest_row / _OPERATIONS
        entry = entry / 3 if self._single else entry
        return self._size * (entry * self._size + 2 * self._nystrom.rank)
