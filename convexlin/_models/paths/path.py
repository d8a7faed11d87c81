"""The solutions along a regularization path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from convexlin._base.display import Table
from convexlin._models.results.base import ShownAsTable
from convexlin._models.solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Path(ShownAsTable, Sequence[Solution]):
    """One `Solution` of  C Σ s loss + lam penalty  for each of ``values``, in the order given.

    ``parameter`` is "C" or "lam". The arrays have one row for each value. It prints as a table.

    >>> import convexlin as cl
    >>> path = cl.lasso([[0], [1], [3], [4]], [-1, -1, 1, 1]).path(lam=[2, 8, 20])
    >>> path.w.round(9).ravel(), path.certified
    (array([0.5, 0.2, 0. ]), True)
    """

    parameter: str
    values: np.ndarray
    solutions: tuple[Solution, ...]

    def __len__(self) -> int:
        return len(self.solutions)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> Path: ...
    def __getitem__(self, index: Any) -> Solution | Path:
        if isinstance(index, slice):
            return replace(self, values=self.values[index], solutions=self.solutions[index])
        return self.solutions[index]

    @property
    def w(self) -> np.ndarray | None:
        """The coefficients; None with a nonlinear kernel."""
        return self._stacked("w")

    @property
    def b(self) -> np.ndarray:
        """The intercepts."""
        return np.array([solution.b for solution in self])

    @property
    def alpha(self) -> np.ndarray | None:
        """The multipliers, with one column for each row of X; None for a `Multinomial`."""
        return self._stacked("alpha")

    @property
    def dual_coef(self) -> np.ndarray | None:
        """β in f(x) = Σ βᵢ k(xᵢ, x) + b; None where `Solution.dual_coef` is."""
        return self._stacked("dual_coef")

    @property
    def objective(self) -> np.ndarray:
        """The optimal values."""
        return np.array([solution.objective for solution in self])

    @property
    def gap(self) -> np.ndarray:
        """The relative duality gaps."""
        return np.array([solution.certificate.gap for solution in self])

    @property
    def certified(self) -> bool:
        """Whether every point is."""
        return all(solution.certificate.certified for solution in self)

    def _stacked(self, name: str) -> Any:
        rows = [getattr(solution, name, None) for solution in self]
        return None if any(row is None for row in rows) else np.array(rows)

    def table(self) -> Table:
        linear = all(solution.w is not None for solution in self)
        rows = []
        for value, solution in zip(self.values.tolist(), self, strict=True):
            bounds, objective = solution.certificate, f"{solution.objective:.9g}"
            gap = "exact fit" if bounds.exact_fit else f"{bounds.gap:.1e}"
            used = np.count_nonzero(np.asarray(solution.w if linear else solution.alpha))
            rows.append((value, objective, gap, used, solution.solver, "yes" if bounds else "NO"))
        counted = "nonzero w" if linear else "support rows"
        return Table((self.parameter, "objective", "gap", counted, "solver", "certified"), rows)
