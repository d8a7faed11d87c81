"""From the cells below a header to a table: without blank rows, comments, totals and footnotes."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from convexlin.errors import InputError
from convexlin.tables.cells import Kind, clean, fold, kind
from convexlin.tables.header import Header, Row
from convexlin.tables.options import ReadOptions
from convexlin.tables.table import Table, counted, labelled, listing, quoted
from convexlin.tables.totals import summing_rows

_TOTAL = re.compile(
    r"(grand |sub)?totals?|sum|mean|average|summe|gesamt|totale|totaal|somme|итого|合计|合計"
)
_FOOTER_ROWS = 10


def build_table(
    frame: pd.DataFrame, header: Header, format: str, options: ReadOptions, notes: list[str]
) -> Table:
    """Tidy a frame whose columns are 0, 1, ... and whose index holds the rows' numbers."""
    if header.start > 1 + (header.names is not None):
        role = "titles, names or units" if header.names is not None else "titles"
        notes.append(
            f"The data starts at row {header.start}; the rows above are {role} "
            "(--header-row and --no-header change that)."
        )
    if any(kind(name) == Kind.NUMBER for name in header.names or ()):
        notes.append("The header has numbers among its names (--no-header reads it as data).")
    filled = _filled(frame)
    keep = np.asarray(filled.any(axis=1))
    for rows in options.dropped_ranges():
        keep &= (frame.index < rows.start) | (frame.index >= rows.stop)
    asides = _asides(frame, filled, keep, header)
    if asides.any():
        notes.append(
            f"Left out {counted(asides.sum(), 'row')} of totals, notes or repeated names: "
            f"{listing(frame.index[asides].tolist())}."
        )
    keep &= ~asides
    if not keep.any():
        raise InputError("The file has no rows of data, only a header or notes.")
    if not keep.all():
        frame, filled = frame[keep], filled[keep]
    names = _align(header.names, frame, filled)
    used = [column for column in frame if filled[:, column].any() or (names and names[column])]
    kept_names = None if names is None else [names[column] for column in used]
    return labelled(frame[used].infer_objects(), kept_names, format, notes)


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def _filled(frame: pd.DataFrame) -> np.ndarray:
    filled = np.array(frame.notna(), dtype=bool, order="F")
    for position in frame:
        if _is_text(column := frame[position]):
            blank = column.astype("string").str.isspace()
            filled[:, position] &= ~blank.to_numpy(bool, na_value=False)
    return filled


def _asides(
    frame: pd.DataFrame, filled: np.ndarray, keep: np.ndarray, header: Header
) -> np.ndarray:
    """Mark the rows that are not observations."""
    asides = np.zeros(len(frame), dtype=bool)
    used = np.flatnonzero(filled.any(axis=0))
    if not keep.any() or not any(_is_text(frame[column]) for column in used):
        return asides

    def row_at(position: int) -> Row:
        cells = zip(frame.iloc[position, used[0] :], filled[position, used[0] :], strict=True)
        return Row(frame.index[position], [clean(cell) if full else "" for cell, full in cells])

    names = [fold(name) for name in (header.names or [])[used[0] :] if name]
    if _is_text(frame[used[0]]):
        first = frame[used[0]].astype("string").str.strip("\ufeff ").str.lower()
        suspects = first.str.startswith(("#", "```")) | first.isin(names[:1])
        for position in np.flatnonzero(suspects.to_numpy(bool, na_value=False) & keep)[:10_000]:
            row = row_at(position)
            if [fold(cell) for cell in row.cells if cell] == names and len(names) > 1:
                asides[position] = Kind.WORD in row.kinds.values()
            elif row.is_comment:
                asides[position] = len(row.kinds) == 1 or row.cells[0].startswith("# ")

    asides |= summing_rows(frame, keep & ~asides)
    tail = np.flatnonzero(keep & ~asides)[-_FOOTER_ROWS - 1 :]
    for above, position in zip(tail[-2::-1], tail[:0:-1], strict=False):
        row = row_at(position)
        column = min(row.kinds, default=0)
        text = row.cells[column]
        label = _TOTAL.fullmatch(fold(text).rstrip(":"))
        total = label and _stands_out(
            frame.iloc[:, used[0] + column], text, len(row.kinds) < len(used)
        )
        apart = position > above + 1 or len(row_at(above).kinds) == 1 or re.search(r": |^\(", text)
        note = len(row.kinds) == 1 < len(used) and kind(text) == Kind.WORD and " " in text and apart
        if not (total or note):
            break
        asides[position] = True
    return asides


def _stands_out(column: pd.Series, text: str, has_gaps: bool) -> bool:
    """Whether a word such as "average" labels a summary, and is not one of some categories."""
    cells = column.dropna().astype(str).str.strip().str.casefold()
    if (cells == text.casefold()).sum() > 1:
        return False
    return has_gaps or fold(text) not in ("mean", "average") or cells.is_unique


def _align(names: list[str] | None, frame: pd.DataFrame, filled: np.ndarray) -> list[str] | None:
    """One name for each column. Cells that stick out to the right are an error."""
    counts = filled.sum(axis=0)
    width = int(np.flatnonzero(counts)[-1]) + 1
    if names is not None and width == len(names) + 1 > 2 and filled[:, width - 1].mean() > 0.5:
        # R's write.table gives the row names no header.
        numbers = pd.to_numeric(frame[0], errors="coerce")
        ordered = numbers.is_monotonic_increasing and not (numbers % 1).any()
        if frame[0].is_unique and (ordered or numbers.isna().all()):
            names = ["", *names]
    expected = len(names or [])
    if not any(names or []):
        expected = int(np.flatnonzero(counts >= min(len(frame) / 2, counts.max())).max()) + 1
    if width > expected:
        position = int(np.argmax(filled[:, expected:].any(axis=1)))
        last = int(np.flatnonzero(filled[position])[-1])
        row = int(frame.index[position])
        raise InputError(
            f"Row {row} has {last + 1} cells, ending in {quoted(frame.iat[position, last])}, but "
            f"the table has {counted(expected, 'column')}. Put quotes around cells that contain "
            f"the delimiter, or pass --delimiter, --header-row or --drop-rows {row}.",
            row=row,
        )
    return None if names is None else names + [""] * (frame.shape[1] - len(names))
