"""Other numbers of the same kind, on which a slip that the given ones hide comes to light.

A right dual may rely on what kind of thing its data is. So a changed array keeps its zeros, a
common sign, its symmetry and definiteness, and a sum of 1. Labels, masks and codes do not change.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexlin._cvxpy.nodes import given_name
from convexlin._cvxpy.tree import replaced, walk

# Multipliers grow and shrink with the data's scale, which makes far bounds active.
SCALES = (1.0, 1.0, 1.0, 0.1, 10.0, 1.0, 0.01, 100.0, 0.001)
# Numbers with more digits than anyone types were drawn or measured, and each identifies its entry.
_TYPED_DIGITS = 6


def is_typed(array: np.ndarray) -> np.ndarray:
    """Which entries are round numbers."""
    return array == np.round(array, _TYPED_DIGITS)


def holds_labels(array: np.ndarray) -> bool:
    """Whether the array holds labels, a mask or numbers of classes, and not measurements."""
    seen = np.unique(array)
    if len(seen) < 2:
        return not array.any()
    counted = seen[0] in (0, 1) and np.all(np.diff(seen) == 1) and array.size > len(seen)
    return set(seen) <= {-1, 0, 1} or bool(array.ndim == 1 and counted)


def changed(value: Any, scale: float, rng: np.random.Generator) -> np.ndarray:
    """A number or an array of the same kind, about ``scale`` times as large."""
    old = np.asarray(value, dtype=float)
    if old.ndim == 0:
        return np.array((float(old) or 1.0) * scale * rng.uniform(0.55, 0.9))
    if holds_labels(old):
        return old
    if old.ndim == 2 and old.shape == old.T.shape and np.allclose(old, old.T):
        stretch = rng.uniform(0.5, 1.5, len(old))
        return scale * old * np.outer(stretch, stretch)
    new = old * np.exp(rng.normal(scale=0.7, size=old.shape))
    if old.min() < 0 < old.max():
        return scale * new * rng.choice([-1, 1, 1], old.shape)
    if np.allclose(old.sum(-1), 1):
        return new / new.sum(-1, keepdims=True)
    return scale * new


def arrays_of(roots: Iterable[Any]) -> list[Any]:
    """The dense constants with more than one distinct entry."""
    leaves = (node for node in walk(roots) if isinstance(node, cp.Constant))
    return [leaf for leaf in leaves if not sp.issparse(leaf.value) and _varies(leaf.value)]


def _varies(array: Any) -> bool:
    return np.size(array) > 1 and bool(np.isfinite(array).all() and np.ptp(array + 0.0))


@dataclass(frozen=True)
class Change:
    """New values for some arrays, found again in any problem that was built from them.

    An array is found transposed or with other signs, as in y ∘ X, and by single entries, as in
    X[i]. What was computed from it beforehand, as XXᵀ is, cannot be found.
    """

    leaves: list[Any]
    values: list[np.ndarray]

    @property
    def named(self) -> dict[str, np.ndarray]:
        """The new values, under names by which a reader can find the old ones."""
        names = [given_name(leaf) or f"array of shape {leaf.shape}" for leaf in self.leaves]
        if len(set(names)) < len(names):
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        return dict(zip(names, self.values, strict=True))

    def of_array(self, array: Any) -> np.ndarray | None:
        """The array after the change. None if it is none of those that change."""
        sizes, factors = abs(np.asarray(array, dtype=float)), {0.0: 1.0}
        for leaf, new in zip(self.leaves, self.values, strict=True):
            old = np.asarray(leaf.value, dtype=float)
            ratio = np.divide(new, old, out=np.ones(old.shape), where=old != 0)
            for before, factor in ((old, ratio), (old.T, ratio.T)):
                if np.array_equal(abs(before).squeeze(), sizes.squeeze()):
                    return array * factor.reshape(sizes.shape)
            drawn = ~is_typed(old)
            factors |= zip(abs(old[drawn]).tolist(), ratio[drawn].tolist(), strict=True)
        entries = sizes.ravel().tolist()
        if not sizes.any() or not all(entry in factors for entry in entries):
            return None
        return array * np.reshape([factors[entry] for entry in entries], sizes.shape)

    def found_in(self, roots: Iterable[Any]) -> dict[int, Any]:
        """New constants, by the ``id`` of the old ones."""
        leaves = [n for n in walk(roots) if isinstance(n, cp.Constant) and not sp.issparse(n.value)]
        values = ((leaf, self.of_array(leaf.value)) for leaf in leaves)
        return {id(leaf): cp.Constant(new) for leaf, new in values if new is not None}

    def __call__(self, node: Any) -> Any:
        """An expression, a constraint or a problem after the change."""
        if isinstance(node, cp.Problem):
            return cp.Problem(self(node.objective), [self(c) for c in node.constraints])
        return replaced(node, self.found_in([node]))


def unchanged(leaves: list[Any]) -> Change:
    """The change that leaves these arrays as they are, which serves to look for them."""
    return Change(leaves, [leaf.value for leaf in leaves])


def groups_of(problem: Any) -> list[list[Any]]:
    """The problem's data, largest first. Arrays of one shape, as a loop makes them, go together."""
    groups: dict[tuple[int, ...], list[Any]] = {}
    for leaf in sorted(arrays_of([problem]), key=lambda leaf: -leaf.size):
        known = (unchanged(group).of_array(leaf.value) for group in groups.values())
        if not holds_labels(leaf.value) and all(found is None for found in known):
            groups.setdefault(leaf.shape, []).append(leaf)
    return sorted(groups.values(), key=lambda group: -entries_in(group))


def entries_in(group: list[Any]) -> int:
    """How many numbers a group of arrays holds."""
    return sum(leaf.size for leaf in group)


def changes_of(group: list[Any]) -> Iterator[Change]:
    """The group changed once at each scale."""
    rng = np.random.default_rng(0)
    for scale in SCALES:
        yield Change(group, [changed(leaf.value, scale, rng) for leaf in group])
