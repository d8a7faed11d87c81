"""Side constraints on the coefficients w. Features go by position or by column name."""

from convexlin.constraints.base import Constraint
from convexlin.constraints.kinds import (
    Bounds,
    CovarianceBound,
    Increasing,
    Linear,
    NonNegative,
    SumTo,
)

__all__ = [
    "Bounds",
    "Constraint",
    "CovarianceBound",
    "Increasing",
    "Linear",
    "NonNegative",
    "SumTo",
]
