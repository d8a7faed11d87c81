"""An error in someone's own code, in words that lead them to its line."""

from __future__ import annotations

import linecache
import os
import traceback
from types import FrameType


def with_its_line(error: BaseException, file: str | None) -> str:
    """The error, and the last line of ``file`` that it passed through."""
    what = f"{type(error).__name__}: {error}"
    frames = frames_in(error, file)
    if not (file and frames):
        return what
    number = frames[-1][1]
    linecache.checkcache(file)
    code = linecache.getline(file, number).strip()
    return f"{what}\nLine {number} of {os.path.basename(file)}" + (f": {code}" if code else ".")


def frames_in(error: BaseException, file: str | None) -> list[tuple[FrameType, int]]:
    """Each frame of ``file`` with its line, from the outermost to where the error arose."""
    frames = traceback.walk_tb(error.__traceback__)
    return [(frame, line) for frame, line in frames if frame.f_code.co_filename == file]
