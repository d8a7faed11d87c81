"""A second process that marks submissions, so that one which hangs or crashes can be stopped."""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import warnings
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor

from convexlin._base.errors import InputError
from convexlin._cvxpy.ids import next_id, skip_ids
from convexlin.duality.marking.classroom.files import answer_in
from convexlin.duality.marking.data.cases import Case
from convexlin.duality.marking.exam import Exam
from convexlin.duality.marking.result import DualCheck

_exam: Exam


class Worker:
    """It keeps the solved primals from one submission to the next, and restarts when it must."""

    def __init__(self, primal: Any, cases: list[Case]) -> None:
        self._sheet = _packed(primal, cases)
        self._pool: Any = None

    def mark(self, submission: Any, function: str, seconds: float) -> DualCheck:
        """The verdict on a function, a problem or a file. Starting up is not timed."""
        if self._pool is None:
            # A submission's plt.show() must not wait for a window to be closed.
            self._pool = ProcessPoolExecutor(1, env={"MPLBACKEND": "Agg"})
            self._pool.submit(_start, self._sheet, next_id()).result()
        try:
            packed = _packed(submission)
        except Exception as error:
            return _failed(f"It cannot be sent to the marking process: {error}")
        try:
            return self._pool.submit(_mark, packed, function).result(seconds)
        except TimeoutError:
            self.stop()
            reason = f"It did not end within {seconds:g} seconds."
            return DualCheck("timeout", (reason,), trials=0)
        except BrokenExecutor:
            self.stop()
            return _failed("It ended the process that ran it, as by running out of memory.")

    def stop(self) -> None:
        """End the process, whatever it is doing."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _packed(given: Any, *more: Any) -> bytes:
    """A function travels with its code, since a module loaded by its path cannot be imported."""
    inner = given.func if isinstance(given, partial) else given
    module = inspect.getmodule(inner) if inspect.isfunction(inner) else None
    settled = {"convexlin", *cloudpickle.list_registry_pickle_by_value()}
    if module is None or settled & {module.__name__, module.__name__.partition(".")[0]}:
        return cloudpickle.dumps((given, *more))
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((given, *more))
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _start(sheet: bytes, used: int) -> None:
    global _exam
    skip_ids(used)
    _exam = Exam(*pickle.loads(sheet))


def _mark(packed: bytes, function: str) -> DualCheck:
    notes: tuple[str, ...] = ()
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        contextlib.chdir(os.curdir),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            (submission,) = pickle.loads(packed)
            if isinstance(submission, Path):
                submission, notes = answer_in(submission, function)
            check = _exam.mark(submission)
        except InputError as error:
            check = _failed(str(error))
        except BaseException as error:  # sys.exit() too
            check = _failed(f"It raised {type(error).__name__}: {error}")
    return replace(check, reasons=(*check.reasons, *notes))


def _failed(reason: str) -> DualCheck:
    return DualCheck("error", (reason,), trials=0)
