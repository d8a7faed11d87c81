"""The fields of a `Solution`, to and from one file."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from convexlin._certificate.certificate import Certificate
from convexlin._models.results.base import BaseSolution
from convexlin._models.results.kkt import Multipliers
from convexlin._models.results.predictor import Predictor
from convexlin._models.results.prices import ConstraintReport, ConstraintStatus
from convexlin._models.storage.archive import Archive, write_archive
from convexlin._models.storage.multipliers import read_multipliers, write_multipliers
from convexlin._models.storage.predictors import read_predictor, write_predictor
from convexlin._models.storage.values import write_metadata, write_number
from convexlin._solvers.progress import Step

_BOUNDS = ("lower", "upper", "tol", "floor")
_OPTIONAL_BOUNDS = ("atol", "convexity")
_CONSTRAINT_ARRAYS = {"value": "f", "binding": "b", "shadow_price": "f"}


def write(
    path: str | os.PathLike[str],
    solution: BaseSolution,
    constraints: ConstraintReport,
    predictor: Predictor,
    multipliers: Multipliers,
    metadata: dict[str, Any],
) -> None:
    arrays: dict[str, np.ndarray] = {}
    header = {
        **write_record(solution, constraints, arrays),
        "function": write_predictor(predictor, arrays),
        "rows": write_multipliers(multipliers, arrays),
        "metadata": write_metadata(metadata),
    }
    write_archive(path, header, arrays)


def write_record(
    solution: BaseSolution, constraints: ConstraintReport, arrays: dict[str, np.ndarray]
) -> dict[str, Any]:
    """What every kind of solution has. Its arrays are added to ``arrays``."""
    arrays["history"] = np.array(solution.history, dtype=np.float64).reshape(-1, 5)
    for number, status in enumerate(constraints):
        for name in _CONSTRAINT_ARRAYS:
            arrays[f"constraints/{number}/{name}"] = getattr(status, name)
    bounds = {name: write_number(getattr(solution.certificate, name)) for name in _BOUNDS}
    for name in _OPTIONAL_BOUNDS:
        if value := getattr(solution.certificate, name):
            bounds[name] = write_number(value)
    if reason := solution.certificate.reason:
        bounds["reason"] = reason
    return {
        "objective": write_number(solution.objective),
        "certificate": {**bounds, "assumptions": solution.certificate.assumptions},
        "solver": solution.solver,
        "form": solution.form,
        "constraints": [status.constraint for status in constraints],
    }


def read(archive: Archive, kernel: Any) -> tuple[Any, ...]:
    """The fields in their order. ``kernel`` is the user's own, which no file holds."""
    parts = read_predictor(archive, kernel), read_multipliers(archive)
    return *read_record(archive), *parts, dict(archive.header["metadata"])


def read_record(archive: Archive) -> tuple[Any, ...]:
    header = archive.header
    bounds: dict[str, Any] = {name: float(header["certificate"][name]) for name in _BOUNDS}
    bounds |= {name: float(header["certificate"].get(name, 0.0)) for name in _OPTIONAL_BOUNDS}
    assumptions = tuple(map(str, header["certificate"]["assumptions"]))
    reason = str(header["certificate"].get("reason", ""))
    steps = archive.array("history", "f", None, 5).tolist()
    return (
        float(header["objective"]),
        Certificate(**bounds, assumptions=assumptions, reason=reason),
        str(header["solver"]),
        str(header["form"]),
        tuple(Step(int(iteration), *rest) for iteration, *rest in steps),
        _read_constraints(archive),
    )


def _read_constraints(archive: Archive) -> ConstraintReport:
    report = []
    for number, constraint in enumerate(archive.header["constraints"]):
        columns = [
            archive.array(f"constraints/{number}/{name}", kind, None)
            for name, kind in _CONSTRAINT_ARRAYS.items()
        ]
        if len({len(column) for column in columns}) > 1:
            raise ValueError(f"the arrays of constraint {number} differ in length")
        report.append(ConstraintStatus(str(constraint), *columns))
    return ConstraintReport(report)
