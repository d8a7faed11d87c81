"""A primal-dual interior point method (Mehrotra, 1992), with the terms of a problem as they are.

No slack variable or cone is added to the problem. Each term is a `block`, which keeps its own and
eliminates them, so that Newton's matrix is AᵀDA with a Hessian D for each term:

    intervals   functions of one number, whose multipliers lie in intervals
    cones       Euclidean norms, with Nesterov and Todd's scaling (`jordan` has its algebra)
    ratios      quad_over_lin, as a rotated cone
    entropies   z log z
    quadratics  quadratic functions, whose multipliers follow from the point
    epigraphs   constraints on sums of any of those

The multipliers stay interior, as the referee wants.
"""

from convexlin._solvers.general.interior.method import InteriorPoint
from convexlin._solvers.general.interior.terms import has_blocks, is_quadratic_program

__all__ = ["InteriorPoint", "has_blocks", "is_quadratic_program"]
