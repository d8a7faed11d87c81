"""For min f(x) subject to p(x) ∈ K, with L(x, μ) = f(x) − ⟨μ, p(x)⟩, the four conditions

    0 ∈ ∂ₓL(x, μ)        p(x) ∈ K        μ ∈ K*        ⟨μ, p(x)⟩ = 0

A maximum is the minimum of −f, as in CVXPY.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError, NotConvexError
from convexlin._cvxpy.conic import require_known
from convexlin._cvxpy.nodes import domain, largest_violation
from convexlin._cvxpy.ops import EQUALITIES, INEQUALITIES, Op, op
from convexlin._cvxpy.tree import nonlinear_atoms
from convexlin._cvxpy.values import dense
from convexlin.duality.kkt import cones, tree
from convexlin.duality.kkt.constants import without_constants
from convexlin.duality.kkt.multipliers import read_multipliers
from convexlin.duality.kkt.offsets import recentred
from convexlin.duality.kkt.report import (
    COMPLEMENTARITY,
    DUAL,
    PRIMAL,
    STATIONARITY,
    KKTCondition,
    KKTReport,
)
from convexlin.duality.kkt.scales import Scales
from convexlin.duality.kkt.stationarity import stationarity
from convexlin.duality.typesetting import Typesetter
from convexlin.duality.typesetting.constraints import implied_constraints

_ORDER = (STATIONARITY, PRIMAL, DUAL, COMPLEMENTARITY)
# Several residuals that are each within tol can add up to a gap beyond it.
_GAP_ALLOWANCE = 10


def check_kkt(
    problem: cp.Problem, *, tol: float = 1e-5, multipliers: Mapping[Any, Any] | None = None
) -> KKTReport:
    """Measure each KKT condition of a DCP problem at its variables' current values.

        0 ∈ ∂f(x) + Σᵢ λᵢ ∂gᵢ(x) + Aᵀν,    g(x) ≤ 0,  Ax = b,    λ ≥ 0,    λᵢ gᵢ(x) = 0

    Each residual is relative to the size of its own terms, and holds when it is at most ``tol``.
    Constants in the objective are left out of that size.
    A constraint's multiplier is its ``dual_value``, unless ``multipliers`` maps it to another.
    A variable stands there for its attributes, with a tuple for a lower and an upper bound.
    Where there is none, as before a solve, the best one is assumed. Nothing is changed, and the
    solver's status is not read.

    >>> x = cp.Variable(name="x")
    >>> problem = cp.Problem(cp.Minimize(cp.abs(x) + cp.square(x - 3)), [x <= 1])
    >>> x.value = 1.0
    >>> check_kkt(problem, multipliers={problem.constraints[0]: 3.0}).ok
    True
    >>> [c.kind for c in check_kkt(problem, multipliers={problem.constraints[0]: 2.0}).failures]
    ['stationarity']
    """
    _require_checkable(problem, tol)
    with np.errstate(all="ignore"):
        return _check(problem, float(tol), *read_multipliers(problem, multipliers or {}))


class Conditions:
    """All that a problem asks of its variables, and the sizes to judge by at their values.

    ``stated`` are its constraints, ``implied`` its variables' attributes, ``domains`` its atoms'.
    Any ``attributes`` that are given take the place of their variables' implied constraints.
    """

    def __init__(self, problem: cp.Problem, attributes: Sequence[Any] = ()) -> None:
        expr = problem.objective.expr
        self.objective = expr if isinstance(problem.objective, cp.Minimize) else -expr
        self.stated = list({c.id: c for c in problem.constraints}.values())
        given = {variable.id for c in attributes for variable in c.variables()}
        others = [c for c in implied_constraints(problem) if c.variables()[0].id not in given]
        self.implied = [*others, *attributes]
        parts = [part for c in self.stated + self.implied for part in cones.parts(c)]
        atoms = nonlinear_atoms([self.objective, *parts])
        self.domains = [c for atom in atoms for c in domain(atom)]
        self.all = self.stated + self.implied + self.domains
        self.scales = Scales(self.objective, parts)

    def excess(self, constraint: Any) -> float:
        """How far a constraint is broken, over the size of its terms."""
        return _ratio(*_violation(constraint, self.scales))


def _check(
    problem: cp.Problem, tol: float, multipliers: dict[int, cones.Arrays], attributes: list[Any]
) -> KKTReport:
    write = Typesetter([problem])
    objective = type(problem.objective)(without_constants(problem.objective.expr))
    conditions = Conditions(cp.Problem(objective, problem.constraints), attributes)
    rows = list(_constraint_rows(conditions, multipliers, tol, write))
    found = _stationarity(conditions, multipliers, rows, tol)

    subject = ", ".join(write(variable) for variable in problem.variables()[:8])
    subject += ", …" if len(problem.variables()) > 8 else ""
    rows.append(KKTCondition(STATIONARITY, subject, found.residual, tol))
    if found.violation:
        rows.append(KKTCondition(PRIMAL, "the constraints together", found.violation, tol))
    notes = [found.note] if found.note else []
    if np.isnan(found.residual):
        notes.append("The search for a subgradient failed, so stationarity is undecided.")
    elif found.residual > tol and found.moved is not None:
        moved = write(found.moved)
        notes.append(f"The Lagrangian can still be improved, most of all by moving {moved}.")
    if unpriced := sum(c.id not in multipliers for c in conditions.stated):
        notes.append(f"Constraints without a multiplier, given the best one: {unpriced}.")
    rows.sort(key=lambda row: _ORDER.index(row.kind))
    return KKTReport(tuple(rows), tol, tuple(notes))


def _constraint_rows(
    conditions: Conditions, multipliers: dict[int, cones.Arrays], tol: float, write: Typesetter
) -> Iterator[KKTCondition]:
    """All conditions but stationarity. An atom's domain is shown only if it is left."""
    for constraint in conditions.all:
        residuals = _residuals(constraint, multipliers.get(constraint.id), conditions.scales)
        subject = getattr(constraint, "label", None) or write(constraint)
        if any(constraint is other for other in conditions.domains):
            if residuals[PRIMAL] <= tol:
                continue
            subject += " (domain)"
        yield from (
            KKTCondition(kind, subject, r, tol, constraint) for kind, r in residuals.items()
        )


class _Stationarity(NamedTuple):
    """Its residual, the variable that is best ``moved``, and any ``violation`` that was hidden."""

    residual: float
    moved: Any = None
    note: str = ""
    violation: float = 0.0


def _stationarity(
    conditions: Conditions,
    multipliers: dict[int, cones.Arrays],
    rows: list[KKTCondition],
    tol: float,
) -> _Stationarity:
    objective, scales = conditions.objective, conditions.scales
    if not np.isfinite(tree.value(objective)).all() or any(np.isinf(row.residual) for row in rows):
        note = "The objective or a constraint is not finite at these values."
        return _Stationarity(np.inf, note=note)
    constraints = conditions.stated + conditions.implied
    # A negative multiplier has its own row, and would make L concave.
    weights = {
        c: [np.maximum(dual, 0) if op(c) in INEQUALITIES else dual for dual in multipliers[c.id]]
        for c in constraints
        if c.id in multipliers
    }
    weighted = [pair for c in weights for pair in zip(cones.parts(c), weights[c], strict=True)]
    hard = [c for c in constraints if c.id not in multipliers]
    residual, moved = stationarity(objective, weighted, hard, scales)

    is_close = not np.isinf(residual) and all(row.ok for row in rows)
    if is_close and (about := recentred(objective, constraints)):
        gap = about.gap(scales)
        if gap > _GAP_ALLOWANCE * tol and not residual > tol:
            note = "Large terms cancel here, and without them the objective can be improved."
            return _Stationarity(gap, note=note)
        if -gap > _GAP_ALLOWANCE * tol:
            note = "Large terms cancel here, and hide a violation that lowers the cost."
            return _Stationarity(residual, moved, note, violation=-gap)
        if abs(gap) <= tol and not residual <= tol:
            # The search for a step loses its digits to the same terms.
            residual = float(np.fmin(residual, about.stationarity(weights)))
    return _Stationarity(residual, moved)


def _violation(constraint: Any, scales: Scales) -> tuple[Any, Any]:
    """How far each of a constraint's cones is missed, and the size of its terms."""
    parts = cones.parts(constraint)
    sizes = [scales.of(part) for part in parts]
    if op(constraint) not in cones.KNOWN:
        return largest_violation(constraint), max(size.max() for size in sizes)
    point = [dense(tree.value(part)) for part in parts]
    return cones.violation(constraint, point), cones.per_cone(constraint, sizes)


def _residuals(constraint: Any, duals: cones.Arrays | None, scales: Scales) -> dict[str, float]:
    missed, size = _violation(constraint, scales)
    # Huge terms that cancel, such as features with an offset, get a hundredth of the allowance.
    found = {PRIMAL: _ratio(missed, np.minimum(size, 1 + size / 100))}
    if duals is None or op(constraint) in EQUALITIES:
        return found
    point = [dense(tree.value(part)) for part in cones.parts(constraint)]
    largest = np.maximum(max(abs(dual).max() for dual in duals), scales.objective / size)
    found[DUAL] = _ratio(cones.violation(constraint, duals, dual=True), largest)
    products = [np.where(dual == 0, 0, dual * p) for dual, p in zip(duals, point, strict=True)]
    separate = op(constraint) in INEQUALITIES
    gap = sum(np.sum(abs(product) if separate else product) for product in products)
    return found | {COMPLEMENTARITY: _ratio(abs(gap), scales.objective)}


def _ratio(amount: Any, size: Any) -> float:
    """The largest amount/size, where 0/0 is 0 and anything undefined is infinite."""
    ratios = np.where(amount == 0, 0.0, np.divide(amount, size))
    return float(np.max(np.where(np.isnan(ratios), np.inf, ratios), initial=0.0))


def _require_checkable(problem: Any, tol: Any) -> None:
    if not isinstance(problem, cp.Problem):
        raise InputError(
            f"problem is of type {type(problem).__name__}. Pass a cvxpy.Problem.",
            argument="problem",
        )
    if not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise InputError(f"tol is {tol!r}. Give a number between 0 and 1.", argument="tol")
    require_known(problem)
    leaves = [*problem.variables(), *problem.parameters()]
    if problem.is_mixed_integer() or any(op(c) is Op.FINITE_SET for c in problem.constraints):
        raise NotConvexError(
            "The problem has discrete variables, and KKT conditions say nothing about those. "
            "Check its continuous relaxation."
        )
    if any(leaf.is_complex() for leaf in [*leaves, *problem.constants()]):
        raise InputError(
            "The problem is complex. Write it with real and imaginary parts.", argument="problem"
        )
    if not problem.is_dcp():
        raise NotConvexError(
            "The problem does not follow CVXPY's rules of convexity (DCP), so its KKT conditions "
            "would not prove a point optimal. Rewrite it until problem.is_dcp() is true."
        )
    for leaf in leaves:
        if leaf.value is None or (
            isinstance(leaf, cp.Variable) and not np.isfinite(dense(leaf.value)).all()
        ):
            raise InputError(
                f"{leaf.name()} has no finite value, so there is no point to check. Set its "
                ".value, or solve the problem (an infeasible or unbounded one leaves no values).",
                argument="problem",
            )
