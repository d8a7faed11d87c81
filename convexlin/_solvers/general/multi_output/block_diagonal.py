"""L-BFGS, whose first guess at Newton's matrix has one block for each output.

Each block is the preconditioner of a model with one score. The other terms count by their diagonal.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from convexlin._base.arrays import threads
from convexlin._base.arrays.backend import to_host
from convexlin._problem.functions.base import Hessian, Numbers
from convexlin._problem.spec import Spec
from convexlin._solvers.convergence import TINY
from convexlin._solvers.first_order.preconditioner import (
    ROWS_PER_COLUMN,
    Curvature,
    Preconditioner,
    precondition,
)
from convexlin._solvers.first_order.steps import LBFGS
from convexlin._solvers.general.multi_output.layout import Layout
from convexlin._solvers.limits import SolverLimits
from convexlin.losses import Logistic
from convexlin.penalties import L1, L2

_PAIRS = 30
_FEWEST_ROWS = 1.5
"""In a sample, for each column."""
_EARLY = 20
"""Pairs from so few steps tell of a curvature that the next blocks have left behind."""
_ALIKE = 1e-3
"""Outputs whose curvatures agree to this share have one block between them."""
_FIXED = 1e12
"""A coefficient that is no variable is held by this multiple of the data's curvature."""


class BlockDiagonal:
    """``cost`` is that of `rebuild`, in gradient steps."""

    largest_penalty, inner_accuracy = 10.0, 0.1
    """σ as a multiple of the data's own curvature. A larger one makes the subproblem too hard."""

    def __init__(self, layout: Layout, limits: SolverLimits) -> None:
        self.layout, self.cost, self._lbfgs = layout, 0.0, LBFGS(_PAIRS)
        self._share = replace(limits, memory=3 * limits.memory / max(layout.outputs, 3))
        terms = layout.rest.terms
        self._smooth = all(term.function.smooth for term in terms)
        # The preconditioner asks only whether the curvature changes, and whether there is a ridge.
        ridge = any(term.function.smooth for term in terms)
        self._spec = Spec(layout.data.rows, Logistic(), L2() if ridge else L1(), layout.intercept)

    def rebuild(self, hessians: Sequence[Hessian], damping: Numbers, steps: int) -> None:
        """Early blocks soon go out of date, so their samples grow with the ``steps`` taken."""
        layout, rows = self.layout, self.layout.data.rows
        diagonals = [
            h.diagonal + (0 if h.matrix is None else h.matrix.diagonal())
            for h in layout.others(hessians)
        ]
        diagonal = layout.rest.A.column_squares(np.concatenate([np.zeros(0), *diagonals])) + damping
        table, self._diagonal = layout.table(diagonal), diagonal
        self._blocks: list[Preconditioner] = []  # the old ones are freed first
        curvatures = layout.curvatures(hessians[layout.term])
        totals = curvatures.sum(axis=1) + TINY
        owns = np.where(layout.places < 0, _FIXED * np.outer(totals, layout.units**2), table)
        alike = all(
            np.allclose(each, parts[0], rtol=_ALIKE, atol=0)
            for parts in (totals, owns, curvatures)
            for each in parts[1:]
        )
        per_column = min((_FEWEST_ROWS + steps / 6) * (2 if alike else 1), ROWS_PER_COLUMN)

        def block(task: tuple[int, np.random.Generator]) -> Preconditioner:
            output, rng = task
            h, own = curvatures[output], owns[output]
            curvature = Curvature(
                rows.split(rows.place.put(h)),
                float(totals[output]),
                int(np.count_nonzero(h)),
                rows.place.put(own[: rows.d]),
                float(own[-1]),
                None,
            )
            return precondition(self._spec, curvature, replace(self._share, rng=rng), per_column)

        tasks = list(enumerate(self._share.rng.spawn(1 if alike else layout.outputs)))
        shared = rows.threaded and not rows.is_sparse
        blocks = threads.each(block, tasks) if shared else list(map(block, tasks))
        self._blocks = blocks * (layout.outputs // len(blocks))
        self.cost = sum(block.cost for block in self._blocks) / layout.outputs**0.5
        if steps <= _EARLY:
            self._lbfgs.clear()
        self._common = 1 / table.sum(axis=0) if layout.ignores_common_shift else None

    def _apply(self, gradient: Numbers) -> Numbers:
        """A shift that the data ignores is set apart, since the blocks overrate its curvature."""
        layout, put = self.layout, self.layout.data.rows.place.put
        G = layout.table(gradient)
        apart = self._common is not None and self._smooth
        own = G - G.mean(axis=0) if apart else G
        S = np.array([to_host(b.apply(put(g))) for b, g in zip(self._blocks, own, strict=True)])
        if apart:
            S += self._common * G.sum(axis=0) - S.mean(axis=0)
        return layout.vector(S, gradient / self._diagonal)

    def direction(self, gradient: Numbers, _: Sequence[Hessian], __: Numbers) -> Numbers:
        direction = self._lbfgs.direction(gradient, self._apply)
        if not gradient @ direction < 0:
            self._lbfgs.clear()
            return -self._apply(gradient)
        return direction

    def observe(self, step: Numbers, _: Numbers, change: Numbers) -> None:
        """``change`` is that of the whole gradient."""
        self._lbfgs.add(step, change, float(step @ change))

    def restart(self) -> bool:
        """Take note that the multipliers have moved, and say whether to rebuild."""
        if not self._smooth:
            self._lbfgs.clear()
        return not self._smooth
