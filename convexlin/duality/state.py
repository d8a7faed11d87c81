"""Solving a problem writes into its variables and constraints. This undoes that."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def values_kept(*problems: Any) -> Iterator[None]:
    """Restore the values and multipliers of ``problems`` afterwards."""
    leaves = [variable for problem in problems for variable in problem.variables()]
    leaves += [z for problem in problems for c in problem.constraints for z in c.dual_variables]
    before = [leaf._value for leaf in leaves]
    try:
        yield
    finally:
        for leaf, value in zip(leaves, before, strict=True):
            leaf._value = value
