"""What a solver is asked for, what it may spend, and why it may decline."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, field

import numpy as np

from convexlin._base.clock import Clock
from convexlin._base.errors import InputError
from convexlin._base.messages import solver_option

DEFAULT_MEMORY = 2e9


@dataclass(frozen=True)
class SolverLimits(Clock):
    """``memory`` is in bytes."""

    tol: float
    max_iter: int | None = None
    memory: float = DEFAULT_MEMORY
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    rough: bool = False
    """Only a starting point is wanted: ``tol`` is about the objective, with no dual bound."""
    cut_short: threading.Event = field(default_factory=threading.Event)
    """Set when a solver that counts its own iterations has run into ``max_iter``."""

    @property
    def expired(self) -> bool:
        return self.seconds_left <= 0 or self.cut_short.is_set()

    def square(self, share: float) -> int:
        """The side of the largest float64 matrix that fits in a share of the memory."""
        return int(math.sqrt(share * self.memory / 8))


@dataclass(frozen=True)
class Obstacle:
    """Why a solver cannot take a problem: its kind, or only its size."""

    reason: str
    too_large: bool = False

    @property
    def status(self) -> str:
        """As a `Report` lists it."""
        return "too large" if self.too_large else "not applicable"

    def refusal(self, solver: str) -> InputError:
        """The error for a solver that was asked for by name."""
        other = solver_option("first_order" if self.too_large else "auto")
        return InputError(
            solver_option(solver) + f" cannot solve this problem: {self.reason}. "
            "Use " + other + ".",
            argument="solver",
        )
