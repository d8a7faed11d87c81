"""Penalties g(w) on the coefficients. Subclass `Penalty` to add your own."""

from convexlin.penalties.base import Penalty
from convexlin.penalties.norms import L1, L2, ElasticNet

__all__ = ["L1", "L2", "ElasticNet", "Penalty"]
