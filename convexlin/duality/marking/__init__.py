"""Whether a hand-derived dual is right.

``values`` compares optimal values, on the ``datasets`` if there are builders. On one fixed pair of
problems, ``matching`` and ``probing`` compare the two duals point by point. ``diagnosis`` says why.
"""

from convexlin.duality.marking.check import check_dual
from convexlin.duality.marking.result import Counterexample, DualCheck

__all__ = ["Counterexample", "DualCheck", "check_dual"]
