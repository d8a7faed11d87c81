"""The first lines of a text file, and their cells."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass

from convexlin.tables.cells import Kind, kind
from convexlin.tables.header import SAMPLE_ROWS, Header
from convexlin.tables.options import WHITESPACE

_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class Sample:
    """The first ``lines``, and the ``rows`` of data that follow the ``skipped`` ones."""

    lines: list[str]
    delimiter: str
    header: Header
    rows: list[list[str]]
    skipped: int
    #: The number of cells in the last line, which may be the header.
    last_width: int

    @property
    def first_quoted(self) -> bool:
        """Whether the rows start with a cell in quotes."""
        return sum(line.startswith('"') for line in self.lines[self.skipped :]) > len(self.rows) / 2

    @property
    def width(self) -> int:
        return max([len(self.header.names or ()), *map(len, self.rows), 1])

    @property
    def numeric(self) -> set[int]:
        """The columns that start with a number."""
        cells = (cell for row in self.rows[:20] for cell in enumerate(row))
        return {column for column, text in cells if kind(text.strip()) == Kind.NUMBER}

    def offset(self, count: int) -> int:
        """The byte at which the file goes on after so many lines."""
        return len("".join(self.lines[:count]).encode())


def first_lines(data: bytes, at_least: int) -> list[str]:
    """Enough to hold `SAMPLE_ROWS` rows of text below the first ``at_least`` lines."""
    lines: list[str] = []
    size = count = 0
    for line in io.BytesIO(data):
        lines.append(line.decode())
        size += len(line)
        if len(lines) > at_least and line.strip(b" \t\n,;") and not line.startswith(b"#"):
            count += 1
        if count >= SAMPLE_ROWS or (size > _SAMPLE_BYTES and count >= 20):
            break
    return lines


def split_records(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The records, and how many lines have passed by the end of each."""
    if delimiter == WHITESPACE:
        # The first name of "# a b c" is "# a", as with any other delimiter.
        lines = [re.sub(r"^# +([^\s\"]+)", r'"# \1"', " ".join(line.split())) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records, ends = [], []
    try:
        for record in reader:
            records.append(record)
            ends.append(reader.line_num)
    except csv.Error:
        # A cell beyond the module's size limit ends the sample; pandas has no such limit.
        records = records or [lines[0].split(delimiter)]
        ends = ends or [1]
    return records, ends
