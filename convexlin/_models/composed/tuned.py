"""A composed model that other units make plain, so that the tuned routes can propose its point.

    Σ λⱼ |wⱼ| = ‖v‖₁  and  Σ λⱼ wⱼ² = ‖v‖²,   for v = w / unit on the columns  unit ∘ X
    ℓ(z + o, y) = ℓ(z, y - o),                for a loss of the residual

The new columns and targets are rounded, so the plain problem's own bounds prove nothing. Its point
goes to the general referee, which has the data as it was given.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays.matrix import Dense, Sparse
from convexlin._base.arrays.rows import Rows
from convexlin._models.composed.reading import Composition
from convexlin._problem.composite import Proposal
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._problem.spec import Spec
from convexlin._solvers.limits import SolverLimits
from convexlin.penalties.norms import Norms, is_norms
from convexlin.penalties.resolving import is_uniform

_WIDEST = 1e8
"""Units that differ by more would make columns that the tuned routes cannot resolve."""


class Plain(NamedTuple):
    """w is ``unit`` times the coefficients of ``spec``."""

    spec: Spec
    unit: np.ndarray | float


def plain(composition: Composition, limits: SolverLimits) -> Plain | None:
    """None if there is no such problem, or no room for a second X."""
    declaration, spec = composition.declaration, composition.spec
    penalty, rows, offset = spec.penalty, spec.rows, declaration.kept_offset
    if declaration.constraints or not (rows.local and isinstance(penalty, Norms)):
        return None
    if not is_norms(penalty) or (offset is not None and not spec.loss.of_residual):
        return None
    (X, y, c), unit = rows.whole, 1.0
    if not is_uniform(penalty):
        lasso = not np.any(penalty.l2)
        sizes = penalty.l1 if lasso else np.sqrt(penalty.l2)
        alike = (lasso or penalty.quadratic) and sizes.max() < _WIDEST * sizes.min()
        if not alike or 16 * rows.entries > limits.memory:
            return None
        unit = (middle := float(np.median(sizes))) / sizes
        penalty = Norms(l1=middle) if lasso else Norms(l2=middle**2)
        if X.is_sparse:
            X = Sparse(sp.csr_array(X.data @ sp.diags_array(unit)), X.place)
        else:
            X = Dense(X.data * X.place.put(unit))
    y = y if offset is None else y - rows.place.put(offset)
    changed = Rows(rows.whole._replace(X=X, y=y, c=c))
    return Plain(replace(spec, rows=changed, penalty=penalty), unit)


def lifted(
    composition: Composition, w: np.ndarray, b: float, slopes: np.ndarray, room: float
) -> Proposal:
    """With the loss's slopes, a square's own, and for each |wⱼ| what is left of Xᵀa.

    All are shrunk until the last have that share of ``room``, in which each absorbs its rounding.
    """
    problem = composition.reading.problem
    x = composition.point(w, b)
    z, u = problem.arguments(x)[0], np.zeros(problem.A.shape[0])
    kinked = np.zeros(len(u), dtype=bool)
    for function, span, weights in problem.terms:
        if isinstance(function, Piecewise) and function.smooth:
            u[span] = weights.value * function.envelope(z[span], 0 * z[span]).slope
        kinked[span] = not function.smooth
    u = composition.with_slopes(u, slopes)
    rows, variables, _ = problem.single_rows
    rows, variables = rows[kinked[rows]], variables[kinked[rows]]
    if rows.size:
        u[rows] = -problem.A.transposed_times(u)[variables]
        u *= min((1 - room) / np.max(abs(u[rows]) / problem.weights.value[rows], initial=0.5), 1.0)
    return Proposal(x, u)
