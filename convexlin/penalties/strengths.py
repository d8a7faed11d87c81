"""A penalty's strength: one number, one for each of its terms, or one for each name."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convexlin._base.arrays import validate
from convexlin._base.arrays.backend import is_foreign, to_host
from convexlin._base.errors import InputError
from convexlin.constraints.base import Features, brief, has_names

_MOST_SHOWN = 8


@dataclass(frozen=True, repr=False)
class ByName:
    """Values for the features that are named, and perhaps a ``default`` for the others.

    If ``indexed``, the keys are the numbers in a Series' index, which are never positions.
    """

    values: tuple[tuple[Hashable, float], ...]
    default: float | None
    indexed: bool = False

    def by_position(self, features: Features, name: str) -> np.ndarray:
        result = np.full(features.count, np.nan if self.default is None else self.default)
        keys = [key for key, _ in self.values]
        places = _columns(keys, features, name) if self.indexed else features.positions(keys)
        result[places] = [value for _, value in self.values]
        if (missing := np.flatnonzero(np.isnan(result))).size:
            label = int(missing[0]) if features.names is None else features.names[missing[0]]
            raise InputError(
                f"{name} has no value for the feature {label!r} ({len(missing)} of "
                f"{features.count} have none). List every feature, or give the penalty a "
                "default= for the others; 0 leaves them unpenalized.",
                argument=name,
                column=label,
            )
        return result

    def __repr__(self) -> str:
        entries = [f"{key!r}: {value!r}" for key, value in self.values[:_MOST_SHOWN]]
        entries += ["..."] if len(self.values) > _MOST_SHOWN else []
        entries += [] if self.default is None else [f"others: {self.default!r}"]
        return "{" + ", ".join(entries) + "}"


def strength(value: Any, name: str) -> Any:
    """A checked number, or a vector of them that cannot be changed."""
    value = to_host(value) if is_foreign(value) else value
    if isinstance(value, str | bytes) or not np.iterable(value):
        return validate.number(value, name, closed="[")
    if has_names(value) or isinstance(value, set | frozenset) or not len(listed := list(value)):
        raise validate.refusal(name, value, "is not allowed: pass a number, or a list of them.")
    values = np.array([_entry(entry, name, position) for position, entry in enumerate(listed)])
    values.flags.writeable = False
    return values


def by_feature(value: Any, name: str, default: Any) -> Any:
    """A `strength`, or one `ByName`."""
    if default is not None:
        default = validate.number(default, "default", closed="[")
    if isinstance(value, ByName):
        return value
    indexed = not has_names(value) and _has_own_index(value)
    if has_names(value) or indexed:
        values = tuple((key, _entry(entry, name, key)) for key, entry in value.items())
        return ByName(values, default, indexed)
    return strength(value, name)


def _has_own_index(value: Any) -> bool:
    """Whether it is a Series whose index does more than count its entries."""
    is_series = hasattr(value, "keys") and getattr(value, "ndim", None) == 1
    return is_series and list(value.keys()) != list(range(len(value)))


def _columns(keys: list[Hashable], features: Features, name: str) -> list[int]:
    places = {label: place for place, label in enumerate(features.names or ())}
    distinct = len(places) == features.count and len(set(keys)) == len(keys)
    if not (distinct and all(key in places for key in keys)):
        raise InputError(
            f"{name} is a Series with the index {shown(tuple(keys))}, which does not name columns "
            "of X one by one. Pass its .to_numpy() if it is in the order of the columns, or its "
            ".to_dict() if the index holds their positions.",
            argument=name,
        )
    return [places[key] for key in keys]


def _entry(value: Any, name: str, where: Hashable) -> float:
    try:
        return validate.number(value, name, closed="[")
    except InputError:
        value = value.item() if isinstance(value, np.generic) else value
        raise InputError(
            f"{name} has {value!r} at {where!r}, but each value must be a finite number, 0 or "
            "more. Use 0 for no penalty.",
            argument=name,
        ) from None


def one_per(value: Any, name: str, count: int, per: str) -> Any:
    """The strength, once it has one value ``per`` something. Equal values become one number."""
    if np.shape(value) not in ((), (count,)):
        raise InputError(
            f"{name} has {len(value)} values, but needs one per {per} ({count}), or a single "
            "number.",
            argument=name,
        )
    return float(value[0]) if np.ndim(value) and (value == value[0]).all() else value


class EqualByValue:
    """Two penalties of one class are equal if their keys are, in which arrays are `comparable`."""

    def _key(self) -> Hashable:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def comparable(value: Any) -> Hashable:
    return tuple(value.tolist()) if isinstance(value, np.ndarray) and value.ndim else value


def shown(value: Any) -> str:
    if isinstance(value, tuple) and len(value) > _MOST_SHOWN:
        return f"<{len(value):,} items>"
    return brief(value)
