"""Classic methods that keep every iterate, each measured against the certified optimum.

They are written to be read and watched. For an answer, use `Model.solve`.
"""

from convexlin.methods.descent import gradient_descent, sgd
from convexlin.methods.normal import normal_equations
from convexlin.methods.rosenblatt import PerceptronTrace, perceptron
from convexlin.methods.trace import Trace

__all__ = ["PerceptronTrace", "Trace", "gradient_descent", "normal_equations", "perceptron", "sgd"]
