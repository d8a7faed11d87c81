"""From the cells below a header to a table: without blank rows, comments, totals and footnotes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from convexlin._base.display import counted
from convexlin._base.errors import InputError
from convexlin._base.messages import RowNumber
from convexlin.tables.asides import find_asides, is_text
from convexlin.tables.cells import Kind, kind
from convexlin.tables.header import Header
from convexlin.tables.options import ReadOptions
from convexlin.tables.table import NoRowsError, RawTable, labelled, listing, quoted, row_error

#: In fewer rows than this, a column of data may well look like row numbers by chance.
_FEW_ROWS = 5


def build_table(
    frame: pd.DataFrame,
    header: Header,
    format: str,
    options: ReadOptions,
    notes: list[str],
    *,
    first_quoted: bool = False,
    may_be_split: bool = False,
) -> RawTable:
    """Tidy a frame whose columns are 0, 1, ... and whose index holds the rows' numbers.

    ``first_quoted`` says that the rows start with a cell in quotes, and ``may_be_split`` that the
    delimiter could have cut numbers at a decimal comma.
    """
    if header.start > (1 if header.names is None else 2):
        role = "titles, names or units" if header.names is not None else "titles"
        notes.append(
            f"The data starts at row {header.start}; the rows above are {role} "
            "(--header-row and --no-header change that)."
        )
    if any(kind(name) == Kind.NUMBER for name in header.names or ()):
        notes.append("The header has numbers among its names (--no-header reads it as data).")
    elif header.doubtful:
        notes.append(
            f"Took row {header.doubtful}, which starts {listing((header.names or [])[:4])}, as "
            "the column names, though it could be data (--no-header reads it so)."
        )
    filled = _filled(frame)
    keep = filled.any(axis=1) & undropped(frame, options)
    asides = find_asides(frame, filled, keep, header)
    left_out = []
    if asides.any():
        count = counted(asides.sum(), "row")
        numbers = listing([RowNumber(row) for row in frame.index[asides].tolist()])
        left_out.append(f"Left out {count} of totals, notes or repeated names: " + numbers + ".")
    notes += left_out
    keep &= ~asides
    if not keep.any():
        raise NoRowsError("The file has no rows of data, only a header or notes.")
    if not keep.all():
        frame, filled = frame[keep], filled[keep]
    names = _align(header.names, frame, filled, notes, first_quoted, may_be_split)
    used = [column for column in frame if filled[:, column].any() or (names and names[column])]
    kept_names = None if names is None else [names[column] for column in used]
    table = labelled(frame[used].infer_objects(), kept_names, format, notes)
    table.left_out = left_out
    if names and header.names and header.names[0] and not names[0]:
        table.row_names = table.names[0]
    return table


def undropped(frame: pd.DataFrame, options: ReadOptions) -> np.ndarray:
    """Mark the rows that ``--drop-rows`` does not list."""
    keep = np.ones(len(frame), dtype=bool)
    for rows in options.dropped_ranges():
        keep &= (frame.index < rows.start) | (frame.index >= rows.stop)
    return keep


def _filled(frame: pd.DataFrame) -> np.ndarray:
    filled = np.array(frame.notna(), dtype=bool, order="F")
    for position in frame:
        if is_text(column := frame[position]):
            blank = column.astype("string").str.isspace()
            filled[:, position] &= ~blank.to_numpy(bool, na_value=False)
    return filled


def _align(
    names: list[str] | None,
    frame: pd.DataFrame,
    filled: np.ndarray,
    notes: list[str],
    first_quoted: bool,
    may_be_split: bool,
) -> list[str] | None:
    """One name for each column. Cells that stick out to the right are an error."""
    counts = filled.sum(axis=0)
    width = int(np.flatnonzero(counts)[-1]) + 1
    last_name = max((column for column, name in enumerate(names or [], 1) if name), default=0)
    # R's write.table gives the row names no header.
    one_short = width == last_name + 1 > 1 and filled[:, width - 1].mean() > 0.5
    if names and one_short and width > 2 and _names_rows(frame[0], first_quoted, may_be_split):
        first = frame[0].head(3).tolist()
        start = listing([int(x) if isinstance(x, float) and x.is_integer() else x for x in first])
        if len(names) < width:
            names = ["", *names]
            notes.append(
                f"The rows have one more cell than the header, so the first ({start}) was taken "
                "as a row name, as R writes it, which is left out unless --numeric 1 keeps it. "
                "If it is data, name every column in the header."
            )
        elif names[0]:  # a spreadsheet pads the header, which hides the end that lacks a name
            notes.append(
                f"The last column has no name. If {names[0]!r} ({start}) holds row names, as R "
                "writes them, move the names one cell to the right."
            )
    expected = len(names or [])
    if not any(names or []):
        expected = int(np.flatnonzero(counts >= min(len(frame) / 2, counts.max())).max()) + 1
    if width > expected:
        position = int(np.argmax(filled[:, expected:].any(axis=1)))
        last = int(np.flatnonzero(filled[position])[-1])
        row = int(frame.index[position])
        found = f" has {last + 1} cells, ending in {quoted(frame.iat[position, last])}"
        if one_short:
            raise InputError(
                f"{'All' if filled[:, width - 1].all() else 'Most'} rows have one more cell than "
                "the header. If a column has no name, as with R's row names, add one to the "
                "header. Row "
                + RowNumber(row)
                + f"{found}; if a cell holds the delimiter, such as a decimal comma, put "
                "quotes around it. Otherwise pass --delimiter or --header-row.",
                row=row,
            )
        complaint = (
            f"{found}, but the table has {counted(expected, 'column')}. Put quotes around cells "
            "that contain the delimiter, or pass --delimiter, --header-row or --drop-rows "
        )
        raise row_error(row, complaint + RowNumber(row) + ".")
    return None if names is None else names + [""] * (frame.shape[1] - len(names))


def _names_rows(column: pd.Series, in_quotes: bool, may_be_split: bool) -> bool:
    """Whether a column could be row names: distinct words or whole numbers."""
    numbers = pd.to_numeric(column, errors="coerce")
    if in_quotes:
        # R calls the copies of row 7 in a resample 7.1, ..., 7.10, which as numbers may be equal.
        originals = column[~(numbers % 1 > 0)]
        return originals.is_unique and not originals.empty
    if not column.is_unique or numbers.isna().all():
        return column.is_unique
    if not (numbers % 1 == 0).all():
        return False
    counts = numbers.min() in (0, 1) and numbers.max() - numbers.min() == len(column) - 1
    # What stands before a decimal comma is often distinct, but seldom in order.
    plausible = numbers.is_monotonic_increasing or not may_be_split
    return bool(counts or (plausible and len(column) >= _FEW_ROWS))
