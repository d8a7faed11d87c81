"""Rows that no one delimiter parts into their cells, rewritten so that one does."""

from __future__ import annotations

import re
from statistics import mode

from convexlin.tables.cells import Kind, clean, kind, parse_number
from convexlin.tables.delimited.sample import first_lines
from convexlin.tables.header import Expected
from convexlin.tables.options import ReadOptions

_ONE_CELL = re.compile(rb'^"((?:[^"\n]|"")*+)"$', re.MULTILINE)


def repaired(data: bytes, options: ReadOptions, expected: Expected) -> tuple[bytes, list[str]]:
    """The file, and its `first_lines`."""
    lines = first_lines(data, options.header_row or 0)
    may_be_joined = bool(lines and expected.width != 1 and re.search("[,;]", lines[0]))
    if may_be_joined and all(_ONE_CELL.match(line.encode()) for line in lines):
        # A spreadsheet that opened the file with another delimiter saves each row as one cell.
        data = _ONE_CELL.sub(lambda row: row[1].replace(b'""', b'"'), data)
        lines = first_lines(data, options.header_row or 0)
    if not options.delimiter and (aligned := _aligned_numbers(lines)):
        data = _with_tabs(data, *aligned)
        lines = first_lines(data, options.header_row or 0)
    return data, lines


def _aligned_numbers(lines: list[str]) -> tuple[int, int] | None:
    """Where tabs set off only the text: which cell holds numbers between spaces, and how many."""
    rows = [line.split("\t") for line in lines if "\t" in line and not line.startswith("#")]
    if 2 * len(rows) < sum(bool(line.strip()) and not line.startswith("#") for line in lines):
        return None
    body = [row for row in rows[len(rows) // 2 :] if any(map(str.isdigit, "".join(row)))]
    for position, cells in enumerate(zip(*body, strict=False)):  # below any title and header
        counts = [len(cell.split()) for cell in cells if cell.strip()]
        if (usual := mode(counts or [1])) == 1:
            continue
        if len(set(counts)) > 1 and not all("  " in cell for cell in cells):
            continue  # lists of numbers; in aligned columns it is a faulty row, to be named later
        kinds = {kind(word) for cell in cells for word in cell.split()}
        one_number = all(  # such as 1 250
            "  " not in cell.strip() and any(parse_number(clean(cell), mark) for mark in ".,")
            for cell in cells
            if cell.strip()
        )
        if not one_number and kinds - {Kind.MISSING} == {Kind.NUMBER}:
            return position, usual
    return None


def _with_tabs(data: bytes, position: int, count: int) -> bytes:
    """With tabs for the spaces in that cell of each row, and in a header that has no tab."""
    lines = data.split(b"\n")
    for number, line in enumerate(lines):
        cells = line.split(b"\t")
        at = position if position < len(cells) else 0
        if len(cells[at].split()) >= count and not line.startswith(b"#"):
            cells[at] = b"\t".join(cells[at].split())
            lines[number] = b"\t".join(cells)
    return b"\n".join(lines)
