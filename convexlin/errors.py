"""Everything convexlin raises. An error that makes a mathematical claim carries its evidence."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np


class ConvexlinError(Exception):
    """The base of all errors of this package."""


class InputError(ConvexlinError, ValueError):
    """A bad shape, value, label or option.

    ``argument``, ``row`` and ``column`` locate the fault, and are None where they do not apply.
    """

    def __init__(
        self,
        message: str,
        *,
        argument: str | None = None,
        row: int | None = None,
        column: Hashable | None = None,
    ) -> None:
        super().__init__(message)
        self.argument = argument
        self.row = row
        self.column = column


class MissingExtraError(ConvexlinError, ImportError):
    """A feature needs a package that is not installed."""


class NotSeparableError(ConvexlinError):
    """A hard margin was asked of classes that overlap.

    ``weights`` has one entry per row and sums to 1 over each class. Both classes' weighted means
    equal ``point``, which therefore lies in both convex hulls. With a nonlinear kernel the means
    meet in feature space and ``point`` is None. No margin is wider than ``margin_bound``.
    """

    def __init__(
        self,
        message: str,
        *,
        point: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        margin_bound: float = 0.0,
    ) -> None:
        super().__init__(message)
        self.point = point
        self.weights = weights
        self.margin_bound = margin_bound


class NoMinimizerError(ConvexlinError):
    """The objective keeps falling along a direction, so no fit is the best.

    The scores ``X @ direction + intercept`` put no row on the wrong side and some on the right.
    """

    def __init__(
        self, message: str, *, direction: np.ndarray | None = None, intercept: float = 0.0
    ) -> None:
        super().__init__(message)
        self.direction = direction
        self.intercept = intercept


class NotConvexError(ConvexlinError):
    """The problem is not convex.

    For a kernel, ``direction`` is a unit vector v with ``v @ K @ v == curvature < 0``.
    """

    def __init__(
        self, message: str, *, direction: np.ndarray | None = None, curvature: float | None = None
    ) -> None:
        super().__init__(message)
        self.direction = direction
        self.curvature = curvature


class InfeasibleError(ConvexlinError):
    """The constraints cannot all be met. ``conflict`` lists some that exclude each other."""

    def __init__(self, message: str, *, conflict: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.conflict = tuple(conflict)


class NotCertifiedError(ConvexlinError):
    """The gap did not reach ``tol``. ``solution`` is the best point found, with its honest gap."""

    def __init__(self, message: str, *, solution: Any = None) -> None:
        super().__init__(message)
        self.solution = solution


class NotCertifiedWarning(UserWarning):
    """What ``strict=False`` gives in place of a `NotCertifiedError`."""


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the package {module.partition('.')[0]}, which is not installed. "
            f'Install the extra "{extra}": in the convexlin folder, run pip install ".[{extra}]"'
        ) from error
