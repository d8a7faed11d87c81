"""Exit statuses, and the library's errors in the words of the command line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from convexlin.errors import ConvexlinError

CERTIFIED, NOT_CERTIFIED, BAD_INPUT = 0, 1, 2
INTERRUPTED, BROKEN_PIPE = 130, 141  # what shells report for SIGINT and SIGPIPE

_EVIDENCE = (
    "argument",
    "row",
    "column",
    "point",
    "weights",
    "margin_bound",
    "direction",
    "intercept",
    "curvature",
    "conflict",
)
_OPTIONS = "C|lam|budget|sigma|gamma|degree|coef0|solver|form|tol|device|memory|seed"
_WORDING = {
    r" The best point is this error's `solution`.*": "",
    r"this error's (`\w+`)": r"the \1 that --json prints",
    r"\bassume_psd=True": "--assume-psd",
    r"\bintercept=False": "--no-intercept",
    r"\bStandardize X\b": "Pass --standardize",
    r"\bsolvers=": "solver=",
    rf"(?<![\w(])({_OPTIONS})=(?:([\"'])(.*?)\2|(?=[-\w]))": r"--\1 \3",
    r"\bdevice= out": "--device out",
    r"\bmax_iter\b=?": "--max-iter ",
    r"\btime_limit\b=?": "--time-limit ",
    r"(--max-iter|--time-limit) (?=[ .,])": r"\1",
    r"\bsoft_margin_svm\b": "--model soft-margin-svm",
    r"\bhard_margin_svm\b": "--model hard-margin-svm",
    r"\bkernel_svm\b": "--model kernel-svm",
}


@contextmanager
def in_flags() -> Iterator[None]:
    """Around a call into the library, whose errors advise keywords where a user has flags."""
    try:
        yield
    except ConvexlinError as error:
        message = str(error)
        for keyword, flag in _WORDING.items():
            message = re.sub(keyword, flag, message)
        error.args = (message,)
        raise


def describe(error: ConvexlinError) -> dict[str, Any]:
    """The error and its evidence, for ``--json``."""
    evidence = {name: getattr(error, name, None) for name in _EVIDENCE}
    known = {name: value for name, value in evidence.items() if value is not None}
    return {"type": type(error).__name__, "message": str(error), **known}
