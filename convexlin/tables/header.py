"""Where the names and the data begin among the first rows of a text file or sheet.

The lower rows show which columns hold numbers. The data begins at the first row that fits that
pattern, and the header is the best row of words above it. A doubtful row is kept as data, where
it raises an error, because skipping it would lose it without a trace.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from convexlin._base.display import counted
from convexlin._base.errors import InputError
from convexlin._base.messages import RowNumber
from convexlin.tables.cells import MISSING, Kind, clean, fold, kind, parse_number
from convexlin.tables.options import ReadOptions
from convexlin.tables.table import EMPTY, NoRowsError, listing, row_error

#: The rows of a file or sheet that are looked at to tell its layout.
SAMPLE_ROWS = 200
_UNIT = re.compile(
    r"[(\[].*[)\]]|:?-+:?|[%$€£°].{0,2}|units?|count|usd|eur|gbp|years?|yrs?|days?|min|sec|deg|ppm"
    r"|([kcmµμngd]?(m|g|s|l|w|wh|v|a|j|n|pa|hz|mol|bar|h|k|ft|in|lbs?)[23²³]?/?){1,2}",
    re.IGNORECASE,
)


@dataclass
class Row:
    number: int
    cells: list[str]

    @cached_property
    def kinds(self) -> dict[int, Kind]:
        """The kinds of the cells that are not empty, by column."""
        return {column: kind(cell) for column, cell in enumerate(self.cells) if cell}

    @property
    def is_comment(self) -> bool:
        first = self.cells[0]
        marked = re.match(r"#(?![0-9A-Fa-f]+$|$)|//|%(?!$)|```", first) is not None
        return marked and first.casefold() not in MISSING


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    #: The number of the first row below the titles, names and units.
    start: int
    #: The number of the row of names, if that row could as well be data.
    doubtful: int | None = None


@dataclass(frozen=True)
class Expected:
    """What a model knows of its features, to settle a file of a few rows. Text is folded."""

    width: int = 0
    names: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    delimiter: str | None = None
    decimal: str | None = None


class _Pattern:
    """What the rows of data look like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = [row for row in rows if not row.is_comment] or rows
        self.body = self.rows[len(self.rows) // 2 :]
        tallies: dict[int, Counter[Kind]] = {}
        for row in self.body:
            for column, found in row.kinds.items():
                tallies.setdefault(column, Counter())[found] += 1
        self.width = max(len(row.kinds) for row in self.body)
        self.valued = {
            column: value
            for column, tally in tallies.items()
            for value in (Kind.DATE, Kind.NUMBER)
            if tally[value] >= max(1, tally[Kind.WORD])
        }

    def is_wide(self, row: Row) -> bool:
        # The levels of an index may have no names, however many they are.
        indexed = list(row.kinds) == list(range(self.width - len(row.kinds), self.width))
        return len(row.kinds) > self.width / 2 or (
            indexed and len(row.kinds) > 1 and self.tally(row)[0] == 0
        )

    def tally(self, row: Row) -> tuple[int, int]:
        """How many cells hold the number or date expected there, and how many something else."""
        pairs = [
            (row.kinds.get(column, Kind.MISSING), want) for column, want in self.valued.items()
        ]
        fitting = sum(found == want for found, want in pairs)
        return fitting, sum(found != Kind.MISSING for found, _ in pairs) - fitting

    def is_data(self, row: Row) -> bool:
        fitting, others = self.tally(row)
        return self.is_wide(row) and fitting > 0 and others == 0

    def is_names(self, row: Row) -> bool:
        fitting, others = self.tally(row)
        return others > fitting and self.is_wide(row)

    def is_units(self, row: Row) -> bool:
        if re.fullmatch(r"-+(\+-+)+", "".join(row.cells)):  # the rule that psql draws
            return True
        return any(column in row.kinds for column in self.valued) and all(
            _UNIT.fullmatch(cell)
            and cell.casefold() not in MISSING
            and not (found == Kind.WORD and self.recurs(row, column))
            for column, found in row.kinds.items()
            for cell in [row.cells[column]]
        )

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.body if column in row.kinds]

    def has_lone_word(self, row: Row) -> bool:
        words = (column for column, found in row.kinds.items() if found == Kind.WORD)
        return any(not self.recurs(row, column) for column in words)

    def recurs(self, row: Row, column: int) -> bool:
        """Whether a cell occurs again further down, as categories do and names do not."""
        below = (other for other in self.rows if other.number > row.number)
        return any(other.cells[column : column + 1] == [row.cells[column]] for other in below)


def find_header(
    grid: Sequence[Sequence[object]], options: ReadOptions, expected: Expected
) -> Header:
    """Locate the header among rows that are numbered from 1."""
    dropped = options.dropped_ranges()
    rows = [Row(number, [clean(cell) for cell in row]) for number, row in enumerate(grid, 1)]
    rows = [row for row in rows if any(row.cells) and not any(row.number in r for r in dropped)]
    if not rows:
        raise NoRowsError(EMPTY)
    pattern = _Pattern(rows)
    if options.header_row is not None:
        header = next((row for row in rows if row.number == options.header_row), None)
        if header is None:
            raise InputError(
                f"--header-row {options.header_row}: that row is empty or too far down. "
                f"The first row with text is {rows[0].number}.",
                argument="header_row",
            )
    else:
        header = None if options.no_header else _choose(rows, pattern, expected)
    if header is None:
        return Header(None, _first_data(rows, pattern, options.no_header))
    below = next((row for row in rows if row.number > header.number), None)
    last = below if below is not None and pattern.is_units(below) else header
    names = list(header.cells)
    # numpy.savetxt writes its header as a comment.
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    doubtful = options.header_row is None and _may_be_data(header, pattern, expected)
    return Header(names, last.number + 1, header.number if doubtful else None)


def _may_be_data(header: Row, pattern: _Pattern, expected: Expected) -> bool:
    """Whether neither a model's names nor the rows below show that a row of words is a header."""
    words = {fold(cell) for cell in header.cells if cell}
    if words & (expected.names - expected.categories) or len(header.cells) < pattern.width:
        return False
    below = [r for r in pattern.rows if r.number > header.number and r.cells != header.cells]
    recurs = [
        any(row.cells[column : column + 1] == [header.cells[column]] for row in below)
        for column, found in header.kinds.items()
        if found == Kind.WORD
    ]
    # A name may be one of its own categories, as in spam and ham, but most names are not.
    return not pattern.valued or sum(recurs) > len(recurs) / 2


def _choose(rows: list[Row], pattern: _Pattern, expected: Expected) -> Row | None:
    for row in rows:
        known = [
            cell for cell in row.cells if fold(cell) in expected.names and kind(cell) == Kind.WORD
        ]
        if len(known) > len(expected.names) / 2:
            return row
    plain = pattern.rows
    first = next(row for row in plain if pattern.is_wide(row))
    if all(column < min(first.kinds) for column in pattern.valued):
        # Without numbers to go by, names are the words that are not categories.
        recurring = sum(
            fold(first.cells[column]) in expected.categories or pattern.recurs(first, column)
            for column in first.kinds
        )
        return first if recurring < len(first.kinds) / 2 else None
    data = next((row for row in plain if pattern.is_data(row)), plain[-1])
    above = [row for row in rows if row.number < data.number and pattern.is_names(row)]
    candidates = [row for row in above if not row.is_comment]
    if not candidates:
        if _is_numbered(first, pattern) or _is_axis(first, pattern):
            return first
        candidates = [row for row in above if len(row.kinds) == pattern.width][-1:]
    # An empty row parts the table from whatever is above it.
    breaks = [
        below.number
        for upper, below in pairwise(rows)
        if below.number > upper.number + 1 and any(row.number >= below.number for row in candidates)
    ]
    candidates = [row for row in candidates if row.number >= max(breaks, default=0)]
    candidates[1:] = [row for row in candidates[1:] if not pattern.is_units(row)]

    def misfit(row: Row) -> tuple[int, bool]:
        distinct = len(set(row.cells[1:]) - {""}) + 1  # an index column may have no name
        like_details = row.cells[0].endswith(":") or Kind.DATE in row.kinds.values()
        return abs(distinct - pattern.width), like_details

    return min(candidates, key=misfit, default=None)


def _is_numbered(row: Row, pattern: _Pattern) -> bool:
    """Whether rising numbers are names: years, wavelengths, or pandas' default 0, 1, 2, ..."""
    columns = [column for column in row.kinds if re.fullmatch("[0-9]{1,9}", row.cells[column])]
    numbers = [int(row.cells[column]) for column in columns]
    fitting, others = pattern.tally(row)
    if len(numbers) < max(2, fitting) or any(a >= b for a, b in pairwise(numbers)):
        return False
    if row.number >= pattern.body[0].number:
        return False
    fractions_below = not any(
        cell.lstrip("-").isdigit() for column in columns[:2] for cell in pattern.column(column)
    )
    counting = numbers == list(range(len(numbers)))
    even = len(numbers) > 2 and len({b - a for a, b in pairwise(numbers)}) == 1
    suspect = counting or fractions_below or (even and numbers[0] > 100)
    misplaced = others > 0 or any(column not in pattern.valued for column in columns)
    if (suspect and misplaced) or (counting and even and fractions_below):
        return True
    if counting and not row.cells[0] and 0 in pattern.valued:
        return True  # above an index column
    if (suspect and pattern.has_lone_word(row)) or sum([counting, even, fractions_below]) >= 2:
        raise _names_or_data(row)
    return False


def _is_axis(row: Row, pattern: _Pattern) -> bool:
    """Whether ordered numbers, far from all those below them, name a spectrum's columns."""

    def number(cell: str) -> float:
        return (parse_number(cell, ".") or parse_number(cell, ",") or (math.nan,))[0]

    columns = [column for column, found in row.kinds.items() if found == Kind.NUMBER]
    steps = [number(row.cells[b]) - number(row.cells[a]) for a, b in pairwise(columns)]
    below = [other for other in pattern.rows if other.number > row.number]
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    if len(steps) < 2 or len(below) < 3 or not ordered:
        return False
    for column in columns:
        values = [number(r.cells[column]) for r in below if r.kinds.get(column) == Kind.NUMBER]
        low, high = min(values, default=0.0), max(values, default=0.0)
        if not abs(number(row.cells[column]) - low) > 10 * (high - low):
            return False
    if not pattern.has_lone_word(row):
        raise _names_or_data(row)
    return True


def _names_or_data(row: Row) -> InputError:
    doubt = f", which starts {listing(row.cells[:4])}, could be column names or data. "
    remedy = "Pass --header-row " + RowNumber(row.number) + " or --no-header."
    return row_error(row.number, doubt + remedy)


def _first_data(rows: list[Row], pattern: _Pattern, certain: bool) -> int:
    """The first row below the titles of a table that has no header."""
    for row in rows:
        words = all(found == Kind.WORD for found in row.kinds.values())
        if row.is_comment or (words and len(row.kinds) == 1 < pattern.width):
            continue
        if words and not pattern.is_wide(row) and not certain:
            raise row_error(
                row.number,
                f" has {counted(len(row.kinds), 'name')}, but the rows below have "
                f"{pattern.width} cells. If it is a title, pass --drop-rows "
                + RowNumber(row.number)
                + ". If numbers have decimal commas, save the file with semicolons between the "
                "cells.",
            )
        return row.number
    return rows[-1].number + 1
