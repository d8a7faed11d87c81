"""CVXPY's convex and concave atoms, each in terms of the functions. A module holds one family.

A new atom needs a rule in one of them, marked with `reads`, in place of its line in `REWRITES`.
"""

from convexlin._problem.reading.atoms import eigenvalues, exponentials, maxima, norms, powers
from convexlin._problem.reading.atoms.rules import REWRITES, RULES

__all__ = ["REWRITES", "RULES", "eigenvalues", "exponentials", "maxima", "norms", "powers"]
