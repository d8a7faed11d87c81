"""Blocks of work on several cores.

NumPy's elementwise functions use one core, so blocks go to threads, and BLAS is held to one thread
meanwhile. As many threads are used as BLAS would have taken, which respects OMP_NUM_THREADS and
the limits that joblib sets in its workers.
"""

from __future__ import annotations

import contextvars
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN = threading.Lock()
"""One caller at a time has the cores. Others, and nested calls, work in their own thread."""
_WORTH_A_THREAD = 2e-4
"""Seconds per item. Shorter ones mostly wait for Python's global lock."""


def ordered(
    function: Callable[[Item], Result], items: Iterable[Item], *, parallel: bool = True
) -> Iterator[Result]:
    """``map(function, items)``, with a few results computed ahead if the first one took long."""
    if not (parallel and _TURN.acquire(blocking=False)):
        yield from map(function, items)
        return
    try:
        workers = max((library.num_threads for library in _blas().lib_controllers), default=1)
        with _blas().limit(limits=1):  # with or without threads, so that the rounding is the same
            remaining, start = iter(items), time.perf_counter()
            first = [function(item) for item in islice(remaining, 1)]
            slow = time.perf_counter() - start > _WORTH_A_THREAD
            yield from first
            if slow and workers > 1:
                yield from _ahead(function, remaining, workers)
            else:
                yield from map(function, remaining)
    finally:
        _TURN.release()


def _ahead(
    function: Callable[[Item], Result], items: Iterator[Item], workers: int
) -> Iterator[Result]:
    pool = _pool(workers, os.getpid())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:  # the context carries numpy.errstate
            pending.append(pool.submit(contextvars.copy_context().run, function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Threads are kept, since new ones start on a busy core. They do not survive a fork."""
    return ThreadPoolExecutor(workers, thread_name_prefix="convexlin")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
