"""The table of rules, which the modules beside this one fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from convexlin._cvxpy.ops import Op
from convexlin._problem.reading.builder import Builder
from convexlin._problem.reading.expression import Expression
from convexlin._problem.reading.linear import Read, owners

Rule = Callable[[Any, Read, Builder], Expression | None]

RULES: dict[Op, Rule] = {}
"""A rule returns None for a use of its atom that it cannot read, such as a norm with p < 1."""
REWRITES: dict[Op, str] = {}
"""For such a use, or an atom without a rule: how to say the same in atoms that are read."""


def reads(*kinds: Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


def grouped(node: Any, z: Expression) -> Expression:
    """The argument of an atom along axes, with each result's entries side by side."""
    return z if node.size == 1 else z[np.argsort(owners(node), kind="stable")]
