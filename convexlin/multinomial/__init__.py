"""Multinomial logistic regression: a score for each class, and the same kind of certificate."""

from convexlin.multinomial.model import Multinomial
from convexlin.multinomial.solution import MultinomialSolution

__all__ = ["Multinomial", "MultinomialSolution"]
