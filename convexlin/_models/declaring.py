"""From a user's arguments to a `Declaration`: every check that needs no solve."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from convexlin._base.arrays import labels, validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.arrays.lazy import is_dask
from convexlin._base.arrays.matrix import Matrix
from convexlin._base.arrays.rows import Block, Rows, Vector
from convexlin._base.errors import InputError
from convexlin._models.declaration import Declaration
from convexlin._models.results.predictor import read_offset
from convexlin._problem import admission
from convexlin._problem.spec import Spec
from convexlin.constraints.base import Constraint, Features
from convexlin.constraints.system import System, listed
from convexlin.kernels import Kernel, Linear, Precomputed
from convexlin.kernels.base import as_kernel
from convexlin.kernels.gram import Gram
from convexlin.losses import Loss
from convexlin.penalties import Penalty
from convexlin.penalties.norms import Norms
from convexlin.penalties.resolving import is_uniform, resolved

if TYPE_CHECKING:
    from convexlin.distributed.intake import Kept


class _Intake(NamedTuple):
    """``weights`` are the sample weights of ``rows``, and ``solved`` the rows that are ``kept``."""

    rows: Rows
    weights: Vector
    classes: np.ndarray | None
    kept: np.ndarray | Kept | None
    solved: Rows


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
    offset: Any,
) -> Declaration:
    """The arguments are those of `Model`."""
    kernel = None if kernel is None else as_kernel(kernel)
    penalty = Norms() if penalty is None else penalty
    constraints = listed(constraints, functions=True)
    _require_kinds(loss, penalty)
    if isinstance(kernel, Linear) and (constraints or offset is not None):
        kernel = None  # the same model, in the form that has a w
    _require_linear(kernel, bool(constraints), offset is not None)

    read, names = _read_dask if is_dask(X) else _read, _names(X, kernel)
    rows, weights, classes, kept, solved = read(X, y, sample_weight, loss, read_C(C), kernel)
    validate.check_least_target(rows, loss.least_target, repr(loss))
    if not admission.is_built_in(loss):
        admission.admit_loss(loss, solved)

    features = Features(rows.d, names, lambda z: _covariance(rows, z, weights))
    penalty = resolved(penalty, features)
    if isinstance(kernel, Linear) and not _suits_a_kernel(penalty):
        kernel = None
    _require_sensible(loss, penalty, kernel)
    for part in admission.own_parts(penalty):
        admission.admit_penalty(part, rows.d)

    objects = [each for each in constraints if isinstance(each, Constraint)]
    system = System.of(objects, features) if objects else None
    gram = Gram.of(kernel, solved.whole.X) if _is_nonlinear(kernel) else None
    intercept = validate.flag(intercept, "intercept")
    spec = Spec(solved, loss, penalty, intercept, gram, system.polyhedron if system else None)
    assume_psd = validate.flag(assume_psd, "assume_psd")
    declared = Declaration(rows, kept, spec, kernel, assume_psd, system, classes, names, is_dask(X))
    return _with_functions(_with_offset(declared, offset), constraints)


def read_C(C: Any) -> float:
    return validate.number(C, "C", low=1e-100, high=1e100, closed="[]")


def read_X(X: Any, kernel: Kernel | None = None) -> tuple[Matrix, tuple[Hashable, ...] | None]:
    """Any model's X in memory, and its column names. `validate.check_columns` checks its values."""
    matrix = validate.training_matrix(X)
    n, d = matrix.shape
    if n == 0:
        raise InputError(f"X has shape {matrix.shape}: pass at least one row.", argument="X")
    if isinstance(kernel, Precomputed) and n != d:
        raise InputError(
            f"X has shape {matrix.shape}, but with Precomputed() it is the Gram matrix, which is "
            "square. Pass k(X, X), or use another kernel.",
            argument="X",
        )
    return matrix, _names(X, kernel)


def _with_offset(declared: Declaration, offset: Any) -> Declaration:
    if offset is None:
        return declared
    offset = declared.per_row(offset, "offset") if is_dask(offset) else offset
    values = read_offset(offset, declared.rows.n)
    return replace(declared, offset=values if values.any() else None)


def _with_functions(declared: Declaration, constraints: Sequence[Any]) -> Declaration:
    """With what the functions among the ``constraints`` state."""
    if all(isinstance(each, Constraint) for each in constraints):
        return declared
    from convexlin._models.composed.constraints import state_all  # which most need not wait for

    stated, every = state_all(constraints, declared.rows.d, declared.unchecked.intercept)
    return replace(declared, stated=stated or None, listed=every)


def _is_nonlinear(kernel: Kernel | None) -> bool:
    return not (kernel is None or isinstance(kernel, Linear))


def _names(X: Any, kernel: Kernel | None) -> tuple[Hashable, ...] | None:
    return None if isinstance(kernel, Precomputed) else validate.column_names(X)


def _read(
    X: Any, y: Any, sample_weight: Any, loss: Loss, C: float, kernel: Kernel | None
) -> _Intake:
    matrix, names = read_X(X, kernel)
    weights = validate.weights(sample_weight, matrix.shape[0])
    if loss.classifies:
        targets, classes = labels.signs(y, weights)
    else:
        targets, classes = validate.vector(y, "y", len(weights)), None
    c = 1.0 * (weights > 0) if loss.hard else C * weights
    nonlinear = _is_nonlinear(kernel)
    rows = Rows(Block(matrix, matrix.place.put(targets), matrix.place.put(c)), undivided=nonlinear)

    validate.check_columns(rows, names)
    kept, solved = None if c.all() else np.flatnonzero(c), rows
    if kept is not None:
        block = rows.whole.take(kept)
        if isinstance(kernel, Precomputed):
            block = block._replace(X=block.X.take(kept, axis=1))
        solved = Rows(block, undivided=nonlinear)
    return _Intake(rows, rows.split(matrix.place.put(weights)), classes, kept, solved)


def _read_dask(
    X: Any, y: Any, sample_weight: Any, loss: Loss, C: float, kernel: Kernel | None
) -> _Intake:
    if _is_nonlinear(kernel):
        raise InputError(
            f"X is a Dask collection, but the kernel {kernel!r} pairs every row with every other, "
            "so all of them would have to be gathered in one process. Fit a linear model, or pass "
            "X.compute(), or a sample of the rows, if that fits in memory.",
            argument="kernel",
        )
    from convexlin.distributed import intake

    rows, weights, classes = intake.read(
        X, y, sample_weight, None if loss.hard else C, loss.classifies
    )
    validate.check_columns(rows, _names(X, kernel))
    kept, solved = (None, rows) if sample_weight is None else intake.weighted(rows)
    return _Intake(rows, weights, classes, kept, solved)


def _require_kinds(loss: Any, penalty: Any) -> None:
    for name, value, kind, example in [
        ("loss", loss, Loss, "convexlin.losses.Hinge()"),
        ("penalty", penalty, Penalty, "convexlin.penalties.L2(0.5), or None"),
    ]:
        if not isinstance(value, kind):
            raise validate.refusal(
                name, value, f"is not a {name}. Pass an instance, such as {example}."
            )


def _require_linear(kernel: Kernel | None, constrained: bool, offset: bool) -> None:
    if kernel and constrained:
        raise InputError(
            "A kernel model has no coefficient per feature to constrain. "
            "Drop the constraints or the kernel.",
            argument="constraints",
        )
    if kernel and offset:
        raise InputError(
            "offset is for linear models. Drop it or the kernel; in a regression on the residual, "
            "subtract it from y.",
            argument="offset",
        )


def _suits_a_kernel(penalty: Penalty) -> bool:
    return bool(is_uniform(penalty) and penalty.quadratic and penalty.ridge > 0)


def _require_sensible(loss: Loss, penalty: Penalty, kernel: Kernel | None) -> None:
    if kernel and not _suits_a_kernel(penalty):
        raise InputError(
            f"A kernel needs the penalty L2(lam) with one lam > 0, but the penalty is {penalty!r}: "
            "only ‖w‖² can be computed from kernel values. Use L2, or drop the kernel.",
            argument="penalty",
        )
    if loss.hard and penalty.quadratic and not np.any(penalty.ridge):
        raise InputError(
            f"{loss!r} without a penalty has nothing to minimize. Add one, such as L2(0.5).",
            argument="penalty",
        )


def _covariance(rows: Rows, z: np.ndarray | int, weights: Vector) -> np.ndarray:
    """Of each column with z, which is a value for each row or the number of a column."""
    xp = rows.place.xp
    if isinstance(z, int):
        values = rows.map(lambda block: block.X.take(slice(z, z + 1), axis=1).dense()[:, 0] + 0.0)
    else:
        values = rows.split(rows.place.put(validate.vector(z, "z", rows.n)))
    total, moment = rows.sums(lambda _, s, v: [s, s * v], weights, values)

    def moments(block: Block, s: Array, v: Array) -> list[Array]:
        centred = s / total * (v - moment / total)
        return [*map(block.X.transposed_times, (centred, s / total)), xp.sum(centred)]

    product, mean, rest = map(to_host, rows.reduce(moments, weights, values))
    return product - mean * rest
