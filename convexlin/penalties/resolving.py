"""A penalty for one design: names become positions, and the L1 and L2 terms of a sum become one."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from convexlin.constraints.base import Features
from convexlin.penalties.base import Coupled, Penalty, Sum, summands
from convexlin.penalties.fused import Fused
from convexlin.penalties.group import Group
from convexlin.penalties.norms import L1, L2, ElasticNet, Norms, is_norms
from convexlin.penalties.strengths import ByName, one_per


def resolved(penalty: Penalty, features: Features) -> Penalty:
    features = replace(features, argument="penalty")
    parts = [_by_position(part, features) for part in summands(penalty)]
    norms: list[Any] = [part for part in parts if is_norms(part)]
    if len(norms) > 1:
        norms = [ElasticNet(sum(part.l1 for part in norms), sum(part.l2 for part in norms))]
    parts = [*norms, *(part for part in parts if not is_norms(part))]
    return parts[0] if len(parts) == 1 else Sum(tuple(parts))


def is_uniform(penalty: Penalty) -> bool:
    """Whether it is Σ g(wⱼ) with one g, or a user's own that passes for that."""
    if isinstance(penalty, Norms):
        return all(np.isscalar(value) for value in (penalty.l1, penalty.l2))
    return not isinstance(penalty, Coupled)


def unpenalized(penalty: Penalty, d: int) -> np.ndarray:
    """Which coefficients a resolved penalty is known not to depend on."""
    free = np.ones(d, dtype=bool)
    for part in summands(penalty):
        if isinstance(part, Norms) and is_norms(part):
            free &= part.l1 + part.l2 == 0
        elif type(part) is Group:
            for lam, group in zip(np.resize(part.lam, len(part.groups)), part.groups, strict=True):
                free[list(group)] &= lam == 0
        elif type(part) is Fused:
            D = abs(part.differences(d))
            free &= np.resize(part.lam, D.shape[0]) @ D == 0
        else:
            free[:] = False
    return free


def _by_position(part: Penalty, features: Features) -> Penalty:
    if isinstance(part, Group):
        members = list(chain.from_iterable(part.groups))
        numbered = set(map(type, members)) == {int} and not features.names
        if numbered and 0 <= min(members) <= max(members) < features.count:
            return _changed(part)
        groups = tuple(tuple(features.positions(group).tolist()) for group in part.groups)
        return _changed(part, groups=groups)
    if isinstance(part, Fused):
        if part.features:
            part = _changed(part, features=tuple(features.positions(part.features).tolist()))
        part.differences(features.count)
    elif isinstance(part, Norms) and not is_uniform(part):
        values = {}
        for field, value in (("l1", part.l1), ("l2", part.l2)):
            name = "lam" if isinstance(part, L1 | L2) else field
            value = value.by_position(features, name) if isinstance(value, ByName) else value
            values[field] = one_per(value, name, features.count, "column of X")
        return _changed(part, **values)
    return part


def _changed(part: Any, **fields: Any) -> Any:
    """A copy of the same class, without what the original has cached."""
    new = copy(part)
    for name in vars(part):
        if isinstance(getattr(type(part), name, None), cached_property):
            del vars(new)[name]
    vars(new).update(fields)
    return new
