"""The steps from the text of a file to its table."""

from __future__ import annotations

import re

from convexlin.tables.body import build_table
from convexlin.tables.delimited.decimals import find_decimal_mark
from convexlin.tables.delimited.delimiter import find_delimiter
from convexlin.tables.delimited.parsing import parse_rows
from convexlin.tables.delimited.repairs import repaired
from convexlin.tables.delimited.sample import Sample, split_records
from convexlin.tables.header import Expected, find_header
from convexlin.tables.options import DELIMITER_NAMES, ReadOptions
from convexlin.tables.table import RawTable


def read_delimited(
    data: bytes, options: ReadOptions, expected: Expected, notes: list[str]
) -> RawTable:
    data, lines = repaired(data, options, expected)
    sample = _sample(lines, options, expected)
    mark = find_decimal_mark(data, sample, options, expected, notes)
    table = build_table(
        parse_rows(data, sample, mark),
        sample.header,
        _format_name(sample.delimiter, mark.chosen),
        options,
        notes,
        first_quoted=sample.first_quoted,
        may_be_split=sample.delimiter == "," and (options.decimal or mark.shown) != ".",
    )
    table.delimiter, table.decimal = sample.delimiter, mark.chosen
    return table


def _sample(lines: list[str], options: ReadOptions, expected: Expected) -> Sample:
    declared = re.match(r'"?sep=(.)', lines[0]) if lines else None  # Excel's way to say it
    texts = ["\n", *lines[1:]] if declared else lines
    delimiter = options.delimiter or (declared[1] if declared else find_delimiter(texts, expected))
    grid, ends = split_records(texts, delimiter)
    header = find_header(grid, options, expected)
    skipped = ends[header.start - 2] if header.start > 1 else 0
    return Sample(lines, delimiter, header, grid[header.start - 1 :], skipped, len(grid[-1]))


def _format_name(delimiter: str, decimal: str | None) -> str:
    words = {character: name for name, character in DELIMITER_NAMES.items()}
    other = f"CSV, {words.get(delimiter, repr(delimiter))}-separated"
    name = {",": "CSV", "\t": "TSV"}.get(delimiter, other)
    return f"{name}, decimal comma" if decimal == "," else name
