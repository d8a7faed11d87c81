"""Whether the decimal mark is a point or a comma."""

from __future__ import annotations

import re
from dataclasses import dataclass

from convexlin.tables.cells import clean, decimal_evidence
from convexlin.tables.delimited.sample import Sample, split_records
from convexlin.tables.header import SAMPLE_ROWS, Expected
from convexlin.tables.options import ReadOptions

_MARKED_NUMBER = re.compile(rb"[.,][0-9]")


@dataclass(frozen=True)
class DecimalMark:
    """The mark that is ``chosen``, and the one that the numbers have ``shown``, if any.

    A ``doubtful`` cell, such as 1.250, would suit either.
    """

    chosen: str | None
    shown: str | None
    doubtful: str | None


def find_decimal_mark(
    data: bytes, sample: Sample, options: ReadOptions, expected: Expected, notes: list[str]
) -> DecimalMark:
    delimiter, (shown, doubtful) = sample.delimiter, _evidence(data, sample)
    chosen = options.decimal or shown
    if chosen is None and doubtful and expected.decimal and delimiter == expected.delimiter:
        chosen = expected.decimal
        notes.append(
            f"Read {doubtful!r} with the decimal mark of training (--decimal changes that)."
        )
    if chosen is None and doubtful and "," not in doubtful and delimiter != ";":
        chosen = "."
    if shown == "," != expected.decimal and sample.last_width == expected.width == 1:
        notes.append(
            "Read the commas as decimal marks, which training did not have. If they follow row "
            "names, add a name for those to the header."
        )
    return DecimalMark(chosen, shown, doubtful)


def _evidence(data: bytes, sample: Sample) -> tuple[str | None, str | None]:
    # R's row names, such as "7.1", say nothing about the decimal mark.
    names = sample.header.names
    unnamed_first = names and (not names[0] or len(names) < sample.last_width)
    skip = 1 if sample.first_quoted and unnamed_first else 0
    found = decimal_evidence(clean(cell) for row in sample.rows for cell in row[skip:])
    if any(found) or sample.delimiter == ",":
        return found
    lines = _marked_lines(data, sample.offset(len(sample.lines)))
    later = split_records(lines, sample.delimiter)[0]
    return decimal_evidence(clean(cell) for row in later for cell in row[skip:])


def _marked_lines(data: bytes, start: int) -> list[str]:
    """The next lines that may hold a decimal mark, for a file that begins with whole numbers."""
    lines: list[str] = []
    while len(lines) < SAMPLE_ROWS and (found := _MARKED_NUMBER.search(data, start)):
        start = data.find(b"\n", found.end()) + 1 or len(data)
        lines.append(data[data.rfind(b"\n", 0, found.start()) + 1 : start].decode())
    return lines
