"""The soft margin's weights in CVXPY, for a problem that has no C."""

from __future__ import annotations

from typing import Any

import numpy as np

from convexlin._cvxpy.terms import named


def sample_weights(c: Any) -> Any:
    """The weights under the name s, since there is no C in them."""
    s = getattr(c, "value", c)
    return 1.0 if np.all(s == 1) else named(s, "s")
