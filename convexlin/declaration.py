"""From a user's arguments to a checked `Spec`, and what is needed to answer in their terms."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from convexlin.arrays import labels, validate
from convexlin.arrays.backend import to_host
from convexlin.arrays.matrix import Matrix
from convexlin.arrays.rows import Block, Rows
from convexlin.constraints.base import Features
from convexlin.constraints.system import System, listed
from convexlin.errors import InputError
from convexlin.kernels import Kernel, Linear, Precomputed
from convexlin.kernels.base import as_kernel
from convexlin.kernels.definite import checked
from convexlin.kernels.gram import Gram
from convexlin.losses import Loss
from convexlin.penalties import Penalty
from convexlin.penalties.norms import Norms
from convexlin.spec import Spec


@dataclass(frozen=True, eq=False)
class Declaration:
    """``rows`` are all the user's rows, and ``kept`` those with a weight, if not all have one."""

    rows: Rows
    kept: np.ndarray | None
    unchecked: Spec
    kernel: Kernel | None
    assume_psd: bool
    system: System | None
    classes: np.ndarray | None
    names: tuple[Hashable, ...] | None

    @cached_property
    def spec(self) -> Spec:
        """What is solved, once the costlier checks have passed: convexity and feasibility."""
        spec = self.unchecked
        if self.system:
            self.system.require_feasible()
        if spec.gram is None:
            return spec
        gram = checked(spec.gram, intercept=spec.intercept, assume_psd=self.assume_psd)
        return replace(spec, gram=gram)

    def readable(self) -> Spec:
        """What is shown: every row, and a linear kernel as a kernel."""
        if self.kernel is None:
            return replace(self.unchecked, rows=self.rows)
        if self.kept is None and self.spec.gram:
            return self.spec
        gram = Gram.of(self.kernel, self.rows.whole.X)
        gram = checked(gram, intercept=self.spec.intercept, assume_psd=self.assume_psd)
        return replace(self.spec, rows=self.rows, gram=gram)

    def expand(self, values: np.ndarray) -> np.ndarray:
        """One value per kept row, as one per row of the user's."""
        if self.kept is None:
            return values
        full = np.zeros(self.rows.n)
        full[self.kept] = values
        return full

    def compress(self, values: np.ndarray) -> np.ndarray:
        return values if self.kept is None else values[self.kept]


def declare(
    X: Any,
    y: Any,
    loss: Any,
    penalty: Any,
    C: Any,
    kernel: Any,
    sample_weight: Any,
    intercept: Any,
    constraints: Any,
    assume_psd: Any,
) -> Declaration:
    kernel = None if kernel is None else as_kernel(kernel)
    penalty, constraints = Norms() if penalty is None else penalty, listed(constraints)
    _require_sensible(loss, penalty, kernel, bool(constraints))
    C = validate.number(C, "C", low=1e-100, high=1e100, closed="[]")
    names = None if isinstance(kernel, Precomputed) else validate.column_names(X)
    matrix = validate.matrix(X, keep=True)
    _require_shape(matrix, kernel)
    weights = validate.weights(sample_weight, matrix.shape[0])
    targets, classes = (
        labels.signs(y, weights)
        if loss.classifies
        else (validate.vector(y, "y", len(weights)), None)
    )
    c = 1.0 * (weights > 0) if loss.hard else C * weights
    nonlinear = kernel is not None and not isinstance(kernel, Linear)
    rows = Rows(Block(matrix, matrix.place.put(targets), matrix.place.put(c)), undivided=nonlinear)
    validate.check_columns(rows, names)

    kept, solved = None if c.all() else np.flatnonzero(c), rows
    if kept is not None:
        block = rows.whole.take(kept)
        if isinstance(kernel, Precomputed):
            block = block._replace(X=block.X.take(kept, axis=1))
        solved = Rows(block, undivided=nonlinear)
    system = None
    if constraints:
        features = Features(rows.d, names, lambda z: _covariance(matrix, z, weights))
        system = System.of(constraints, features)
    gram = Gram.of(kernel, solved.whole.X) if nonlinear else None
    intercept = validate.flag(intercept, "intercept")
    spec = Spec(solved, loss, penalty, intercept, gram, system.polyhedron if system else None)
    assume_psd = validate.flag(assume_psd, "assume_psd")
    return Declaration(rows, kept, spec, kernel, assume_psd, system, classes, names)


def _require_sensible(loss: Any, penalty: Any, kernel: Kernel | None, constrained: bool) -> None:
    for name, value, kind, example in [
        ("loss", loss, Loss, "convexlin.losses.Hinge()"),
        ("penalty", penalty, Penalty, "convexlin.penalties.L2(0.5), or None"),
    ]:
        if not isinstance(value, kind):
            raise InputError(
                f"{name}={value!r} is not a {name}. Pass an instance, such as {example}.",
                argument=name,
            )
    if kernel and not (penalty.quadratic and penalty.ridge > 0):
        raise InputError(
            f"A kernel needs the penalty L2(lam) with lam > 0, but the penalty is {penalty!r}: "
            "only ‖w‖² can be computed from kernel values. Use L2, or drop the kernel.",
            argument="penalty",
        )
    if kernel and constrained:
        raise InputError(
            "A kernel model has no coefficient per feature to constrain. "
            "Drop the constraints or the kernel.",
            argument="constraints",
        )
    if loss.hard and penalty.quadratic and not penalty.ridge:
        raise InputError(
            f"{loss!r} without a penalty has nothing to minimize. Add one, such as L2(0.5).",
            argument="penalty",
        )


def _require_shape(X: Matrix, kernel: Kernel | None) -> None:
    n, d = X.shape
    if n == 0:
        raise InputError(f"X has shape {X.shape}: pass at least one row.", argument="X")
    if isinstance(kernel, Precomputed) and n != d:
        raise InputError(
            f"X has shape {X.shape}, but with Precomputed() it is the Gram matrix, which is "
            "square. Pass k(X, X), or use another kernel.",
            argument="X",
        )


def _covariance(X: Matrix, z: np.ndarray | int, weights: np.ndarray) -> np.ndarray:
    if isinstance(z, int):
        z = to_host(X.take(np.array([z]), axis=1).dense())
    share = weights / weights.sum()
    z = validate.vector(z, "z", len(weights))
    centred = share * (z - share @ z)
    mean = to_host(X.transposed_times(X.place.put(share)))
    return to_host(X.transposed_times(X.place.put(centred))) - mean * centred.sum()
