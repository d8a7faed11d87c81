"""CVXPY objects as mathematics, in aligned Unicode text or in LaTeX."""

from convexlin.duality.typesetting.layout import Typesetter, typeset

__all__ = ["Typesetter", "typeset"]
