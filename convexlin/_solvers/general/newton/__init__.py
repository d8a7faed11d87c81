"""Newton's system (AᵀDA + diag(ε)) d = g, by conjugate gradients with a structured preconditioner.

`structure` sorts the rows and the variables, once for each problem. `preconditioner` factors the
matrix by that structure, once for each D. `factored` solves with the result, and `system` joins the
three.
"""

from convexlin._solvers.general.newton.factored import Factored
from convexlin._solvers.general.newton.system import NewtonSystem

__all__ = ["Factored", "NewtonSystem"]
