"""The check of a reading against CVXPY's own values of the user's expressions."""

from __future__ import annotations

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from convexlin._base.errors import InputError
from convexlin._certificate.general.upper import evaluate
from convexlin._cvxpy.nodes import applied, as_norms, domain, largest_violation
from convexlin._cvxpy.ops import Op, op
from convexlin._cvxpy.tree import walk
from convexlin._cvxpy.values import dense, set_value, values_kept
from convexlin._models.general.wording import named
from convexlin._problem.functions.epigraph import Epigraph
from convexlin._problem.reading.reader import Reading

_AGREES = 1e-7
"""Relative to the size of the terms. A misreading is of the order of 1."""


@np.errstate(all="ignore")
def require_agreement(reading: Reading, x: np.ndarray) -> None:
    """Compare the objective and each constraint's violation, at a point and at one near it."""
    problem, stated = reading.problem, reading.stated
    noise = np.random.default_rng(0).standard_normal(len(x))
    moved = np.clip(x + 0.3 * noise * (problem.sizes(x) + (not x.any())), *problem.bounds)
    for point in (x, problem.completed(moved)):
        ours = evaluate(problem, point)  # in plain float64, with an error bound that fits CVXPY's
        if np.isinf(ours.violation).any():
            continue
        terms = np.sqrt(problem.A.row_squares(ours.x**2)) + abs(problem.b.value)
        terms += 1e3 * ours.error / _AGREES  # where constants cancel, only their rounding is left
        for function, rows, _ in problem.terms:
            if isinstance(function, Epigraph):  # a constraint owns only the rows of the limits
                terms[rows] = function.with_sums(ours.z[rows], terms[rows])
        size = ours.size + float(abs(problem.c.value) @ abs(ours.x))
        size += (ours.at_most - ours.objective + 1e3 * ours.error.max(initial=0.0)) / _AGREES
        violations, sizes = reading.largest_of(ours.violation), reading.largest_of(terms)
        with values_kept(stated.variables()), warnings.catch_warnings(action="ignore"):
            for variable, value in reading.values(ours.x).items():
                set_value(variable, value)
            goal = stated.objective.args[0]
            _require(reading.sign * _measured(goal), ours.objective, size, goal)
            for constraint, violation in violations.items():
                if isinstance(constraint, cp.Constraint):
                    theirs = _measured(constraint)
                    _require(theirs, violation, sizes[constraint] + violation, constraint)


def _measured(part: Any) -> float:
    """A term's value, or how far a constraint's one side exceeds the other."""
    if isinstance(part, cp.Constraint):
        return largest_violation(as_norms(part) if op(part) is Op.SOC else part)
    if op(part) is Op.LAMBDA_MAX:  # whose own value is an error unless the matrix is symmetric
        return float(applied(part, [dense(part.args[0].value)]))
    return float(np.sum(part.value))


def _outside_domain(part: Any) -> bool:
    """Of the atoms whose formula CVXPY evaluates there too, as it does x³ for a negative x."""
    atoms = (node for node in walk([part]) if op(node) in (Op.POWER, Op.QUAD_OVER_LIN))
    return any(largest_violation(limit) > 0 for atom in atoms for limit in domain(atom))


def _require(theirs: float, ours: float, size: float, source: Any) -> None:
    """Outside an atom's domain there is nothing to compare."""
    differ = np.isfinite(theirs + ours) and abs(theirs - ours) > _AGREES * size + 1e-300
    if differ and not _outside_domain(source):
        raise InputError(
            f"convexlin reads {named(source)} as {ours:.9g} at a point where CVXPY gives "
            f"{theirs:.9g}, so it cannot certify this problem. Let CVXPY solve it.",
            argument="problem",
        )
