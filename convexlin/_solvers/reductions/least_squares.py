"""A smooth loss, as a sequence of least-squares problems with d rows each.

At the current point the loss is replaced by its second-order model, ‖R w - t‖² with RᵀR the
Hessian. The penalty and the side constraints stay as they are. For the squared loss the model is
exact, R is the triangle of a QR factorization, and one step is enough.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from convexlin._base.arrays.backend import Array, clip, read, to_host
from convexlin._base.arrays.factor import triangular_factor
from convexlin._base.arrays.matrix import Dense
from convexlin._base.arrays.rows import Block, Rows, Vector
from convexlin._certificate.basis import basis_of, can_factor
from convexlin._problem.spec import PrimalDual, Spec
from convexlin._solvers.limits import SolverLimits
from convexlin._solvers.reductions import Subsolver
from convexlin.losses import Squared

_STEPS, _HALVINGS = 60, 30
_ROUNDING = 1e-13  # relative changes of the objective below this are noise
_LEAST_CURVATURE = 1e-6  # of the mean row's, so that a flat row has a finite Newton residual


def quadratic_models(spec: Spec, solve: Subsolver, limits: SolverLimits) -> Iterator[PrimalDual]:
    rows, k = spec.rows, int(spec.intercept)
    w, b = np.zeros(rows.d), spec.targets.centre
    z = spec.scores(w, b)
    value, idle = math.inf if spec.polyhedron else _objective(spec, w, z), 0
    # Without a penalty, a basis keeps out the directions that are rounding noise in R.
    T = basis_of(spec).T if spec.unpenalized and not spec.polyhedron and can_factor(spec) else None
    for _ in range(3 if spec.loss.quadratic else _STEPS):
        # Columns of R: the intercept, w, and the Newton residual. Its first row is solved by b.
        R = _model(spec, z)
        R = np.pad(R, ((0, max(k + (rows.d if rows.n > rows.d else 1) - len(R), 0)), (0, 0)))
        X, t = R[k : k + rows.d, k:-1], R[k : k + rows.d, -1]
        design, goal = (X, X @ w + t) if T is None or not T.size else (X @ T, t)
        model = Rows(Block(Dense(design), goal, np.full(len(X), 0.5)))
        found = solve(replace(spec, rows=model, loss=Squared(), intercept=False), None, limits)
        if found is None:
            return
        full = found.w if design is X else w + T @ found.w
        dw = full - w
        db = float((R[0, -1] - R[0, 1:-1] @ dw) / R[0, 0] - spec.origin @ dw) if k else 0.0
        dz = spec.scores(dw, db)
        for step in 0.5 ** np.arange(_HALVINGS):
            trial = rows.map(lambda _, old, change, s=float(step): old + s * change, z, dz)
            if (new_value := _objective(spec, w + step * dw, trial)) <= value * (1 + _ROUNDING):
                break
        else:
            return
        gain = (value - new_value) / (new_value or 1.0)
        w, b, z, value = full if step == 1 else w + step * dw, b + step * db, trial, new_value
        exact = spec.loss.quadratic
        yield PrimalDual(w, b, None, found.mu, 0.0 if exact else min(max(gain, 0.0), 1.0) ** 2)
        if gain < 1e-14:
            idle += 1
        if idle > 1:
            return


def _objective(spec: Spec, w: np.ndarray, z: Vector) -> float:
    (loss,) = spec.rows.sums(lambda block, s: [block.c * spec.loss.value(s, block.y)], z)
    return loss + float(spec.penalty.value(w).sum())


def _model(spec: Spec, z: Vector) -> np.ndarray:
    rows, loss, xp = spec.rows, spec.loss, spec.rows.place.xp
    (curvature,) = rows.sums(lambda block, s: [loss.curvature(s, block.y)], z)
    (slope,) = read(*rows.reduce(lambda k, s: [xp.sum(abs(loss.derivative(s, k.y)))], z))
    floor = _LEAST_CURVATURE * (curvature or slope / spec.targets.spread or 1.0) / rows.n
    origin = rows.place.put(spec.origin)

    def weighted(block: Block, scores: Array) -> Array:
        h = clip(loss.curvature(scores, block.y), floor, math.inf)
        parts = [block.X.dense() - origin, (-loss.derivative(scores, block.y) / h)[:, None]]
        ones = [xp.ones_like(parts[1])] if spec.intercept else []
        return xp.concat([*ones, *parts], axis=1) * xp.sqrt(block.c * h)[:, None]

    return to_host(triangular_factor(rows, weighted, z))
