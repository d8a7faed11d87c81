"""The per-row side of a solution in a file: only the rows where something is not zero."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from convexlin.results.kkt import ROLES, Condition, Optimality
from convexlin.results.solution import Solution
from convexlin.storage.archive import Archive
from convexlin.storage.values import write_number


@dataclass(frozen=True, eq=False)
class SavedMultipliers:
    """``values`` are those of the rows ``index``, out of ``n``. Predicting never expands them."""

    n: int
    index: np.ndarray | slice
    values: dict[str, np.ndarray]
    conditions: tuple[Condition, ...]

    @cached_property
    def alpha(self) -> np.ndarray:
        return self._expanded("alpha")

    @cached_property
    def dual_coef(self) -> np.ndarray | None:
        return self._expanded("dual_coef") if "dual_coef" in self.values else None

    def kkt(self) -> Optimality:
        roles = np.array(ROLES)[self._expanded("roles")] if "roles" in self.values else None
        return Optimality(self.conditions, roles)

    def _expanded(self, name: str) -> np.ndarray:
        full = np.zeros(self.n, self.values[name].dtype)
        full[self.index] = self.values[name]
        return full


def write_multipliers(solution: Solution, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Add the arrays to ``arrays``, and return the rest as JSON data."""
    optimality = solution.kkt()
    values = {"alpha": np.asarray(solution.alpha)}
    if solution.dual_coef is not None:
        values["dual_coef"] = np.asarray(solution.dual_coef)
    if optimality.roles is not None:
        roles = np.asarray(optimality.roles)
        values["roles"] = np.select([roles == role for role in ROLES], range(3)).astype(np.uint8)
    used = np.logical_or.reduce([column != 0 for column in values.values()])
    if not used.all():
        arrays["rows/index"] = np.flatnonzero(used)
    arrays.update({f"rows/{name}": column[used] for name, column in values.items()})
    return {
        "n_samples": len(used),
        "all": bool(used.all()),
        "dual_coef": "dual_coef" in values,
        "roles": "roles" in values,
        "kkt": [
            {"name": name, "residual": write_number(residual), "limit": write_number(limit)}
            for name, residual, limit in optimality.conditions
        ],
    }


def read_multipliers(archive: Archive) -> SavedMultipliers:
    data = archive.header["rows"]
    n = count = int(data["n_samples"])
    index: np.ndarray | slice = slice(None)
    if not data["all"]:
        index = archive.array("rows/index", "i", None)
        count = len(index)
        if (np.diff(index, prepend=-1, append=n) <= 0).any():
            raise ValueError("its row numbers are out of order or out of range")
    values = {"alpha": archive.numbers("rows/alpha", count)}
    if data["dual_coef"]:
        values["dual_coef"] = archive.numbers("rows/dual_coef", count)
    if data["roles"]:
        values["roles"] = archive.array("rows/roles", "u", count)
        if (values["roles"] >= len(ROLES)).any():
            raise ValueError("a row has an unknown role")
    conditions = tuple(
        Condition(str(each["name"]), float(each["residual"]), float(each["limit"]))
        for each in data["kkt"]
    )
    return SavedMultipliers(n, index, values, conditions)
