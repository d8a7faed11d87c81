"""``check_duals``: a whole class's answers to one exercise."""

from __future__ import annotations

import math
import os
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from convexlin._base.display import Table
from convexlin._base.errors import InputError
from convexlin.duality.marking.check import cases_for
from convexlin.duality.marking.classroom.worker import Worker
from convexlin.duality.marking.exam import Exam
from convexlin.duality.marking.result import DualCheck

_WIDTH, _MOST_LINES = 80, 6  # of one answer's reasons in the table


class Marks(dict[Any, DualCheck]):
    """The result of `check_duals`: a dictionary from names to `DualCheck`, which prints as a table.

    >>> Marks(ada=DualCheck("refuted", ("Too low.",), off_by=("constant",)))
    name  verdict  off by    reason
    ────  ───────  ────────  ────────
    ada   refuted  constant  Too low.
    1 refuted
    """

    def __repr__(self) -> str:
        return str(self._table())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def _table(self) -> Table:
        rows: list[tuple[str, ...]] = []
        for name, check in self.items():
            first, *others = _reason_lines(check) or [""]
            rows.append((str(name), check.verdict, ", ".join(check.off_by), first))
            rows += [("", "", "", line) for line in others]
        counts = Counter(check.verdict for check in self.values())
        total = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        return Table(["name", "verdict", "off by", "reason"], rows, notes=[total])


def _reason_lines(check: DualCheck) -> list[str]:
    """The first of a consistent answer's reasons only repeats the verdict."""
    lines = "\n".join(check.reasons[1:] if check.ok else check.reasons).splitlines()
    wrapped = [part for line in lines for part in textwrap.wrap(line, _WIDTH)]
    return wrapped if len(wrapped) <= _MOST_LINES else [*wrapped[: _MOST_LINES - 1], "…"]


def check_duals(
    primal: Any,
    submissions: Mapping[Any, Any] | Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    data: Iterable[Any] | Callable[..., Any] | None = None,
    C: float | Iterable[float] | None = None,
    function: str = "dual",
    time_limit: float = 30.0,
) -> Marks:
    """Mark many duals of one primal as `check_dual` does, all on the same data.

    ``submissions`` is a folder or a list of Python files, each of which defines ``function``, or a
    dictionary from names to files, functions or problems. They run in a second process. One that
    raises or crashes gets the verdict ``"error"``, one that takes over ``time_limit`` seconds gets
    ``"timeout"``, and the rest go on. A file that fails only after its last definition is marked,
    with a note. That process is no sandbox: it has your rights.

    >>> from convexlin import textbook
    >>> answers = {"ada": textbook.soft_margin_dual, "bob": lambda X, y, C: 1 / 0}
    >>> marks = check_duals(textbook.soft_margin, answers, C=2.5)
    >>> marks["ada"].verdict, marks["bob"].verdict
    ('consistent', 'error')
    """
    if not isinstance(time_limit, Real) or not 0 < time_limit < math.inf:
        raise InputError(
            f"time_limit is {time_limit!r}. Give a positive, finite number of seconds.",
            argument="time_limit",
        )
    named, cases = _named(submissions), cases_for(primal, data, C)
    Exam(primal, cases).require_solvable()
    worker = Worker(primal, cases)
    try:
        return Marks(
            {name: worker.mark(each, function, time_limit) for name, each in named.items()}
        )
    finally:
        worker.stop()


def _named(submissions: Any) -> dict[Any, Any]:
    """Files go by their names, or by their paths if two names are the same."""
    if isinstance(submissions, Mapping):
        return {name: Path(each) if _is_path(each) else each for name, each in submissions.items()}
    if _is_path(submissions):
        given = _files_in(Path(submissions))
        fault = f"{os.fspath(submissions)!r} is no folder with a .py file in it. "
    elif isinstance(submissions, Iterable):
        given = list(submissions)
        fault = "" if given else "No file was given. "
    else:
        given, fault = [], ""
    if not given or not all(map(_is_path, given)):
        raise InputError(
            f"{fault}submissions must be a folder, a list of one or more files, "
            "or a dictionary from names to files, functions or problems.",
            argument="submissions",
        )
    paths = sorted(map(Path, given))
    by_stem = {path.stem: path for path in paths}
    return by_stem if len(by_stem) == len(paths) else {str(path): path for path in paths}


def _files_in(folder: Path) -> list[Path]:
    """Its Python files. Work that was handed in otherwise must not go unmarked in silence."""
    entries = _visible(folder)
    files = [path for path in entries if path.suffix.lower() == ".py" and not path.is_dir()]
    marked = {path.stem for path in files}
    if others := [path.name for path in entries if path.stem not in marked and _holds_code(path)]:
        warnings.warn(
            f"Not marked: {', '.join(others)}. Only the folder's own .py files are read. Export "
            "each notebook as one, and pass files in subfolders as a list.",
            stacklevel=4,
        )
    return files


def _visible(folder: Path) -> list[Path]:
    """Without hidden files, such as the ._ada.py that macOS puts beside ada.py in an archive."""
    return sorted(path for path in folder.glob("*") if not path.name.startswith("."))


def _holds_code(path: Path) -> bool:
    inside = _visible(path) if path.is_dir() else [path]
    return any(each.suffix.lower() in (".py", ".ipynb") for each in inside)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)
