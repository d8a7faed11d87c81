"""The answer in a student's file, which is often a script that also tries it out."""

from __future__ import annotations

import ast
import inspect
import runpy
from pathlib import Path
from typing import Any

from convexlin._base.errors import InputError
from convexlin.duality.marking.problems.tracebacks import frames_in, with_its_line


def answer_in(path: Path, function: str) -> tuple[Any, tuple[str, ...]]:
    """What the file calls ``function``, and a note if it failed after defining that."""
    file, notes = str(path), []
    try:
        names = runpy.run_path(file, run_name="submission")
    except BaseException as error:  # sys.exit() too
        frames, reason = frames_in(error, file), with_its_line(error, file)
        names = frames[0][0].f_globals if frames else {}
        if function not in names or _goes_on_defining(path, frames[0][1], function):
            raise InputError(f"It raised {reason}") from error
        notes.append(f"After defining {function}, the file raised {reason}")
    if function not in names:
        own = [name for name, each in names.items() if _is_written_in(file, each)]
        others = f" It defines {', '.join(own)}." if own else ""
        raise InputError(f"{path.name} does not define {function}.{others}")
    return names[function], tuple(notes)


def _is_written_in(file: str, given: Any) -> bool:
    return inspect.isfunction(given) and given.__code__.co_filename == file


def _goes_on_defining(path: Path, line: int, function: str) -> bool:
    """Whether the answer may change from ``line`` on, so that only a draft has been seen."""
    return any(
        node.lineno >= line
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        or (isinstance(node, ast.Name) and node.id == function and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.alias) and (node.asname or node.name) in (function, "*"))
    )
