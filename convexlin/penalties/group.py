"""g(w) = Σₖ λₖ ‖w[Gₖ]‖₂, the group lasso (Yuan and Lin, 2006).

g* is 0 where v is a sum of vectors ηₖ, each on its own group with ‖ηₖ‖₂ ≤ λₖ, and infinite
elsewhere. Where groups do not overlap, ηₖ is v[Gₖ].
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import Array, to_host
from convexlin._base.errors import InputError
from convexlin._cvxpy.terms import Terms, joined, named, weighted_sum
from convexlin.constraints.base import feature_list, has_names
from convexlin.penalties.base import Coupled
from convexlin.penalties.strengths import EqualByValue, comparable, one_per, shown, strength

_WRITTEN_OUT = 10
"""So many groups are each a term of the formula. More are the rows of one matrix for each size."""


class Group(EqualByValue, Coupled):
    """The penalty Σ ``lam`` ‖w[group]‖₂, which sets whole groups of coefficients to exactly zero.

    ``groups`` is a list or a dictionary of lists of features, by position or by name. They may
    overlap, and a feature in none is unpenalized. ``lam`` is a number, or has one for each group;
    it is not multiplied by the root of a group's size.

    >>> Group(2.0, [[0, 1], [2]]).value(np.array([3.0, 4.0, -1.0]))
    array([10.,  2.])
    """

    def __init__(self, lam: Any, groups: Any) -> None:
        self.groups = _checked(groups)
        if isinstance(groups, Mapping) and hasattr(lam, "keys") and set(lam.keys()) == set(groups):
            lam = [lam[name] for name in groups]
        elif has_names(lam):
            raise validate.refusal(
                "lam",
                lam,
                "does not have the keys of groups. Pass two dictionaries with the same keys, or a "
                "list in the order of the groups.",
            )
        self.lam = strength(lam, "lam")
        one_per(self.lam, "lam", len(self.groups), "group")

    def value(self, w: Array) -> Array:
        w = to_host(w)
        return self.lam * np.array([np.linalg.norm(w[list(group)]) for group in self.groups])

    def cvxpy_primal(self, w: Any) -> Terms:
        return joined(
            (weighted_sum(lam, size) if size.shape else lam * size, [])
            for lam, size in self._norms(w, self.groups)
        )

    def cvxpy_dual(self, v: Any) -> Terms:
        members = np.concatenate(self.groups) % v.size
        counts, total = np.bincount(members, minlength=v.size), len(members)
        places: Any = self.groups
        if counts.max() == 1:
            eta = v
            rules = [] if counts.all() else [v[np.flatnonzero(counts == 0)] == 0]
        else:
            eta = cp.Variable(total, name="eta")
            places = np.split(np.arange(total), np.cumsum([len(g) for g in self.groups])[:-1])
            adding = sp.csr_array((np.ones(total), (members, np.arange(total))), (v.size, total))
            rules = [v == cp.Constant(adding, name="S") @ eta]
        limits = [(size <= lam).set_label("group") for lam, size in self._norms(eta, places)]
        return 0, [*(rule.set_label("stationarity") for rule in rules), *limits]

    def _norms(self, x: Any, places: Any) -> Iterator[tuple[Any, Any]]:
        """λ and the norms of x at the ``places``, for a group or for all those of one size."""
        uniform = np.ndim(self.lam) == 0
        lam = named(self.lam, "lambda_G") if uniform else None
        if len(places) <= _WRITTEN_OUT:
            for k, place in enumerate(places):
                own = lam if uniform else named(self.lam[k], f"lambda_G{k + 1}")
                yield own, cp.norm(x[_index(place)], 2)
            return
        sizes = np.array([len(place) for place in places])
        for size in np.unique(sizes):
            chosen = np.flatnonzero(sizes == size)
            entries = x[np.concatenate([places[k] for k in chosen])]
            rows = cp.reshape(entries, (len(chosen), size), order="C")
            own = lam if uniform else named(self.lam[chosen], f"lambda_G{size}")
            yield own, cp.norm(rows, 2, axis=1)

    def _key(self) -> tuple[Any, Any]:
        return comparable(self.lam), self.groups

    def __repr__(self) -> str:
        few = sum(map(len, self.groups)) <= 24
        groups = [list(group) for group in self.groups] if few else f"<{len(self.groups):,} lists>"
        return f"Group(lam={shown(self.lam)}, groups={groups})"


def _index(place: Any) -> slice | np.ndarray:
    """A run of positions as a slice, which is how a formula shows it best."""
    index = np.array(place)
    is_run = index[0] >= 0 and (np.diff(index) == 1).all()
    return slice(int(index[0]), int(index[-1]) + 1) if is_run else index


def _checked(groups: Any) -> tuple[tuple[Any, ...], ...]:
    listed = list(groups.values() if isinstance(groups, Mapping) else _items(groups))
    members = [_items(group) for group in listed]
    if not (members and all(members)):
        raise validate.refusal(
            "groups",
            groups,
            "is not a list of groups. Pass a list of features for each, none of them empty, as "
            'in [[0, 1], [2, 3, 4]] or [["red", "green"], ["age"]].',
        )
    for group in members:
        if not all(isinstance(item, Hashable) for item in group) or len(set(group)) < len(group):
            raise InputError(
                f"The group {group!r} does not list distinct features. List each one once, by its "
                "position or its name.",
                argument="groups",
            )
    return tuple(feature_list(group) or () for group in members)


def _items(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) and not isinstance(value, str | bytes) else []
