"""Directions v with A v = 0 to rounding, which the lower bound assumes to be exactly flat.

Each row's |Aᵢv| is measured against its terms |Aᵢ||v|. Rounding the entries of A and v, and the
product itself, leaves a few EPS of those in most rows and never more than some dozens.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from convexlin._base.arrays.backend import EPS
from convexlin._base.assumptions import Assumed, Assumption
from convexlin._problem.functions.base import Numbers
from convexlin._problem.operators import Operator

RANK = Assumption(
    "directions in which the problem is flat to within rounding are exactly flat", Assumed.RANK
)
_WORST, _TYPICAL = 64 * EPS, 4 * EPS
_BATCH_ENTRIES = 2 * 10**6


def batches(A: Operator, count: int) -> Iterator[slice]:
    """Of so many directions. The first goes alone, since the search ends at any that fails."""
    step = max(_BATCH_ENTRIES // max(A.outer.value.shape), 1)
    starts = [0, *range(1, count, step)] if count else []
    return map(slice, starts, [*starts[1:], count])


def are_flat(A: Operator, V: Numbers) -> Numbers:
    """For each column of V. Where reading has rounded A, its error is excused as well."""
    terms = A.magnitude(abs(V))
    image, inexact = (A.times(V), 0.0) if A.outer.error is None else A.times_with_error(V)
    excess = np.maximum(abs(image) - np.minimum(inexact, _WORST * terms), 0.0)
    excess /= np.where(terms > 0, terms, 1.0)
    typical = np.sum(excess**2, axis=0) <= _TYPICAL**2 * np.count_nonzero(terms, axis=0)
    return typical & (excess.max(axis=0) <= _WORST)
