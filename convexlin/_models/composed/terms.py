"""A loss and a penalty as terms of a general problem. With the residual r = z - y, labels too:

hinge          max(0, -y r)             ε-insensitive   max(0, r - ε) + max(0, -r - ε)
squared hinge  max(0, -y r)²            quantile        max(-τ r, (1 - τ) r)
hard margin    -y r ≤ 0                 logistic        log(1 + exp(-y z))
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from convexlin import losses
from convexlin._base.arrays.place import Place
from convexlin._cvxpy.terms import joined
from convexlin._problem.admission import own_parts
from convexlin._problem.data import Data
from convexlin._problem.functions import piecewise
from convexlin._problem.functions.base import Function, Numbers
from convexlin._problem.functions.piecewise import Piecewise
from convexlin._problem.functions.softplus import Softplus
from convexlin._problem.functions.wrapped import LossFunction, PenaltyFunction
from convexlin._problem.reading.reader import DataTerm
from convexlin.penalties.base import Penalty, summands


def loss_terms(
    loss: Any, data: Data | None, w: Any, shift: Any, y: Numbers, c: Numbers, home: Place
) -> list[DataTerm]:
    """For the scores ``data @ w + shift``. A built-in loss's subclass may be another function."""
    kind, residual = type(loss), shift - cp.Constant(y)

    def term(function: Function, shift: Any, signs: Numbers | None = None) -> DataTerm:
        return DataTerm(data, w, shift, function, c, signs)

    if loss.hard:
        return [term(piecewise.NONPOSITIVE, residual, -y)]
    if kind is losses.Hinge:
        return [term(piecewise.POSITIVE_PART, residual, -y)]
    if kind is losses.SquaredHinge:
        return [term(piecewise.SQUARED_POSITIVE_PART, residual, -y)]
    if kind is losses.Logistic:
        return [term(Softplus(), shift, -y)]
    if kind is losses.Squared:
        return [term(piecewise.SQUARE, residual)]
    if kind is losses.Huber:
        return [term(Piecewise(-2 * loss.delta, 2 * loss.delta, 0.5), residual)]
    if kind is losses.Quantile or (kind is losses.EpsilonInsensitive and not loss.epsilon):
        return [term(Piecewise(*loss.domain(y)), residual)]
    if kind is losses.EpsilonInsensitive:
        return [
            term(piecewise.POSITIVE_PART, residual - side * loss.epsilon, np.full(len(y), side))
            for side in (1.0, -1.0)
        ]
    if loss.of_residual:
        return [term(LossFunction(loss, 0 * y, home), residual)]
    return [term(LossFunction(loss, y, home), shift)]


def penalty_terms(penalty: Penalty, w: Any) -> tuple[Any, list[Any], list[DataTerm]]:
    """The built-in parts as a CVXPY objective with its constraints, and the user's own as terms."""
    own = own_parts(penalty)
    spelled = [part for part in summands(penalty) if not any(part is each for each in own)]
    objective, rules = joined(part.cvxpy_primal(w) for part in spelled)
    zero, ones = cp.Constant(0.0), np.ones(w.size)
    return objective, rules, [DataTerm(None, w, zero, PenaltyFunction(part), ones) for part in own]
