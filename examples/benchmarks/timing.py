"""How the benchmarks measure time and memory."""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple


class Timed(NamedTuple):
    """The runs' seconds, fastest first, and what the last one returned."""

    runs: list[float]
    result: Any

    @property
    def seconds(self) -> float:
        return self.runs[0]

    @property
    def spread(self) -> str | None:
        """How much longer the median run took."""
        return (
            f"+{self.runs[len(self.runs) // 2] / self.runs[0] - 1:.0%}" if self.runs[1:] else None
        )


def timed(work: Callable[[], Any], most: int = 3) -> Timed:
    """At ``most`` so many runs, or fewer once they have taken ten seconds."""
    runs: list[float] = []
    while len(runs) < most and sum(runs) < 10:
        start = time.perf_counter()
        result = work()
        runs.append(time.perf_counter() - start)
    return Timed(sorted(runs), result)


def peak_megabytes(work: Callable[[], Any]) -> float:
    """The most that the work holds at once on the host, beyond the data."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
