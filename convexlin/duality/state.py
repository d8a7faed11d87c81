"""Solving a problem writes into its variables and constraints. This undoes that."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from convexlin.duality.kkt.tree import values_kept


def solutions_kept(*problems: Any) -> AbstractContextManager[None]:
    """Restore the values and multipliers of ``problems`` afterwards."""
    leaves = [variable for problem in problems for variable in problem.variables()]
    leaves += [z for problem in problems for c in problem.constraints for z in c.dual_variables]
    return values_kept(leaves)
