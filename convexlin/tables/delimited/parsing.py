"""The whole file through pandas, without the losses that it would make in silence."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from convexlin._base.display import counted
from convexlin._base.errors import InputError
from convexlin.tables.cells import Kind, clean, kind
from convexlin.tables.columns import may_be_rounded
from convexlin.tables.delimited.decimals import DecimalMark
from convexlin.tables.delimited.sample import Sample
from convexlin.tables.options import WHITESPACE
from convexlin.tables.table import row_error

# One long row adds its columns to every row in memory, so the width may little more than double.
_SPARE_COLUMNS = 100
_COMMON_MISSING = ["", "NA", "NaN", "nan", "N/A", "?", "NULL", "null"]
_STARTS_MISSING = re.compile(rb'\n[ "]*[Nn?]')


def parse_rows(data: bytes, sample: Sample, mark: DecimalMark) -> pd.DataFrame:
    """The rows below the header. The index holds their numbers in the file."""
    delimiter, numeric = sample.delimiter, sample.numeric
    # Until the mark is known, cells such as 1.250 stay text, for their column to decide.
    as_text = (mark.chosen is None and mark.doubtful is not None) or mark.chosen == delimiter

    def parse(numeric: set[int], as_text: bool = as_text) -> pd.DataFrame:
        stream = io.BytesIO(data)
        stream.seek(sample.offset(sample.skipped))
        style = {"dtype": object} if as_text else {"decimal": mark.chosen or "."}
        return _parse(stream, sample.header.start, sample.width, numeric, delimiter, **style)

    frame = parse(numeric)
    # A row of NAs must count as missing values, and not be skipped as a blank row.
    if frame[frame[0].isna()].isna().all(axis=1).any() and _STARTS_MISSING.search(data):
        frame = parse(numeric - {0})
    # A gap turns integers into floats, which would merge long identifiers.
    if rounded := [j for j, x in frame.items() if x.dtype.kind == "f" and may_be_rounded(x)]:
        for column, text in parse(numeric, as_text=True)[rounded].items():
            if text.dropna().str.fullmatch(r"[+-]?[0-9]+(\.0*)? *").all():
                frame[column] = text
    if b'"' in data and data.rstrip().count(b"\n") >= sample.skipped + len(frame):
        _refuse_swallowed_rows(frame, delimiter, numeric)
    return frame


def _parse(
    stream: io.BytesIO, start: int, width: int, numeric: set[int], delimiter: str, **style: Any
) -> pd.DataFrame:
    """Read on from row ``start``, keeping blank rows so that the numbering holds."""
    # Markers of missing numbers keep pandas on its fast path. In text, NA may be a category.
    markers = {i: _COMMON_MISSING if i in numeric else [""] for i in range(width)}
    offset = stream.tell()
    try:
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if delimiter == WHITESPACE else delimiter,
            header=None,
            names=range(width),
            keep_default_na=False,
            na_values=markers,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **style,
            **_exact_floats(),
        )
    except pd.errors.ParserError as error:
        stream.seek(offset)
        # A longer row further down is judged later, once its cells can be seen.
        if (longest := _longest_row(stream, start, width, delimiter)) > width:
            stream.seek(offset)
            return _parse(stream, start, longest, numeric, delimiter, **style)
        reason = str(error).strip()
        raise InputError(f"The table cannot be parsed ({reason}). Check --delimiter.") from error
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _longest_row(stream: io.BytesIO, start: int, width: int, delimiter: str) -> int:
    """The most cells in a row. Raise for an open quote, or a row too long to make room for."""
    # Only the outline counts, and a long cell would exceed the csv module's size limit.
    text = re.compile(f'[^ "\n{re.escape(delimiter)}][^"\n{re.escape(delimiter)}]*')
    lines: Iterator[str] = map(bytes.decode, stream)
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" \n") for line in lines)
    outline = chain((text.sub("x", line) for line in lines), ["\n"])
    row, cells = start - 1, []
    try:
        for cells in csv.reader(outline, delimiter=delimiter, skipinitialspace=True):
            row += 1
            if len(cells) > 2 * width + _SPARE_COLUMNS:
                raise row_error(row, f" has {len(cells)} cells, not {width}. Correct it.")
            width = max(width, len(cells))
    except csv.Error:  # a cell that has swallowed thousands of rows
        row, cells = row + 1, ['"']
    if cells:  # the blank line that was added at the end fell inside a cell
        raise row_error(row, ' opens a quote (") that never closes. Close it.')
    return width


def _refuse_swallowed_rows(frame: pd.DataFrame, delimiter: str, numeric: set[int]) -> None:
    """Two stray quotes in a column, such as ditto marks, make one cell of the rows between."""
    for column in set(frame.columns) - numeric if numeric else ():
        text = frame[column].astype("string")
        for row, cell in text[text.str.contains("\n", regex=False, na=False)].items():
            rest = delimiter * (frame.shape[1] - 1 - column)
            rows = [
                line.split(delimiter) for line in (delimiter * column + cell + rest).split("\n")
            ]
            if all(len(cells) == frame.shape[1] for cells in rows) and all(
                kind(clean(cells[j])) != Kind.WORD for cells in rows for j in numeric
            ):
                raise row_error(
                    row,
                    f' opens a quote (") in column {column + 1} that closes only '
                    f"{counted(len(rows) - 1, 'line')} further down, which makes one cell of those "
                    "rows. Remove both quotes.",
                )


@cache
def _exact_floats() -> dict[str, Any]:
    """Older pandas rounds correctly only on request; newer always does, and deprecates asking."""
    numbers = np.sin(np.arange(200.0)) * 10.0 ** np.arange(-100, 100)
    parsed = pd.read_csv(io.StringIO("\n".join(map(repr, numbers.tolist()))), header=None)
    return {} if np.array_equal(parsed[0], numbers) else {"float_precision": "round_trip"}
