"""Compiled loops. numba takes half a second to load, so only the first call of one loads it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any


class _Loop:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    @cached_property
    def dispatcher(self) -> Any:
        from convexlin._base.numba_cache import dispatcher_of

        return dispatcher_of(self._function)

    @property
    def _numba_type_(self) -> Any:
        """By this, numba lets one loop call another."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.dispatcher(*arguments, **options)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return _Loop(function)
