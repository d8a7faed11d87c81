"""numba, whose cache on disk only saves time, so that its faults end nothing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """numba's own cache passes on the errors of a full disk or a damaged file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._indexes = f"*.{function.__qualname__}-*.nbi"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            # The index is written first, and may now point at the code of an older version.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            for index in Path(self.cache_path).glob(self._indexes):
                index.unlink()


def dispatcher_of(function: Callable[..., Any]) -> Any:
    loop = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"}
    )
    with suppress(RuntimeError):  # no folder that the cache may be written to
        loop._cache = _OptionalCache(function)  # what cache=True does, with numba's own class
    return loop
