"""Primal and dual of any CVXPY problem: derive one from the other, show both, and check them."""

from convexlin.duality.derive import Dual, dualize
from convexlin.duality.typesetting import typeset

__all__ = ["Dual", "dualize", "typeset"]
