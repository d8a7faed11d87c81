"""The primal and the dual of a `Spec` as plain CVXPY problems, for readers and solvers alike."""

from convexlin.formulations.dual import dual
from convexlin.formulations.parts import Formulation, Values
from convexlin.formulations.primal import primal

__all__ = ["Formulation", "Values", "dual", "primal"]
