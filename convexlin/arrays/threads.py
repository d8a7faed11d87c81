"""Blocks of work on several cores.

NumPy's elementwise functions use one core, so blocks go to threads, and BLAS is held to one thread
meanwhile. As many threads are used as BLAS would have taken, which respects OMP_NUM_THREADS and
the limits that joblib sets in its workers.
"""

from __future__ import annotations

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN = threading.Lock()
"""One caller at a time has the cores. Others, and nested calls, work in their own thread."""


def ordered(
    function: Callable[[Item], Result], items: Iterable[Item], *, parallel: bool = True
) -> Iterator[Result]:
    """``map(function, items)``, with a few results computed ahead."""
    if not (parallel and _TURN.acquire(blocking=False)):
        yield from map(function, items)
        return
    try:
        workers = max((library.num_threads for library in _blas().lib_controllers), default=1)
        if workers < 2:
            yield from map(function, items)
            return
        with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
            pending: deque[Future[Result]] = deque()
            for item in items:  # the context carries numpy.errstate
                pending.append(pool.submit(contextvars.copy_context().run, function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        _TURN.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
