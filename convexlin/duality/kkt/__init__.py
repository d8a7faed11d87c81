"""The Karush-Kuhn-Tucker conditions of a CVXPY problem, measured at its current values."""

from convexlin.duality.kkt.check import check_kkt
from convexlin.duality.kkt.report import KKTCondition, KKTReport

__all__ = ["KKTCondition", "KKTReport", "check_kkt"]
