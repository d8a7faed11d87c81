"""Which character parts the cells.

`csv.Sniffer` would cut 1,5;2,5 at its commas, and fails on a file with a title.
"""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice

import numpy as np

from convexlin.tables.cells import Kind, clean, fold, kind, parse_number
from convexlin.tables.delimited.sample import split_records
from convexlin.tables.header import Expected
from convexlin.tables.options import WHITESPACE

# In order of preference: a comma is often a decimal mark, and a space part of a text.
_DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)
_UNSPLIT = re.compile(r"[;|\t]|,(?! [^\W\d])|[0-9] +-?[0-9]")


def find_delimiter(lines: list[str], expected: Expected) -> str:
    """The delimiter that cuts rows evenly, into cells with no other delimiter left in them."""
    lines = [line for line in lines if line.strip() and not line.startswith("# ")]
    if expected.width == 1 and _is_one_column([line.strip('" \n') for line in lines], expected):
        if row_name := re.match(r'"[^"]*"([,;|\t ]) *\S', lines[-1] if lines else ""):
            return row_name[1]
        return next((mark for mark in ",;|" if not any(mark in line for line in lines)), "\t")
    scores = {delimiter: _score(delimiter, lines, expected) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > -np.inf else ","


def _score(delimiter: str, lines: list[str], expected: Expected) -> float:
    """Higher for a likelier delimiter, and −∞ for one that cannot be."""
    records = split_records(lines, delimiter)[0]
    rows = records[len(records) // 3 :][-50:]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if widths.total() <= len(rows) / 2:
        return -np.inf
    cells = [cell.strip() for row in rows for cell in islice(row, 50)]
    unsplit = sum(
        cell.endswith(",") or (bool(_UNSPLIT.search(cell)) and kind(clean(cell)) == Kind.WORD)
        for cell in cells
    )
    even = max(widths.values()) / len(rows)
    familiar = delimiter == expected.delimiter and len(rows[-1]) >= expected.width and even == 1
    # The comma gets no credit for training's sake: it would split decimal commas.
    merit = (0.5 if familiar and delimiter != "," else 0.0) - unsplit / len(cells)
    if delimiter == WHITESPACE:
        # One column of words, or of numbers like "1 250", has a header with no space.
        fitting = {len(rows[-1]), len(rows[-1]) - 1} - {1}
        whole = any(len(row) in fitting for row in records[: max(1, len(records) // 2)])
        return merit + even - 0.1 if whole and even > 0.6 else -np.inf
    return merit + 0.5 + even / 2


def _is_one_column(lines: list[str], expected: Expected) -> bool:
    """Whether the lines are values of a model's only feature, so that 1,5 must not be split."""
    if any(fold(line) in expected.names for line in lines[:5]):
        return True
    return all(
        fold(line) in expected.categories
        or (expected.decimal == "," and parse_number(clean(line), ",") is not None)
        for line in lines
    )
