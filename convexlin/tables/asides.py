"""Rows that are no observations: comments, repeated headers, totals and footnotes."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from convexlin._base.messages import RowNumber
from convexlin.tables.cells import Kind, clean, fold, kind
from convexlin.tables.header import Header, Row
from convexlin.tables.table import listing, row_error

_TOTAL = re.compile(
    r"(grand |sub)?totals?|sum|mean|average|summe|gesamt|totale|totaal|somme|итого|合计|合計"
)
_FOOTER_ROWS = 10
_LABEL = r"(?i)total|totaal|summe|gesamt|итого|合计|合計|^\s*(?:all|sum)\s*$"
_LABEL_COLUMNS = 3


class _Rows(NamedTuple):
    """A frame, which of its cells are ``filled``, and the columns that are ``used``."""

    frame: pd.DataFrame
    filled: np.ndarray
    used: np.ndarray

    def at(self, position: int) -> Row:
        part = position, slice(self.used[0], None)
        cells = zip(self.frame.iloc[part], self.filled[part], strict=True)
        return Row(
            self.frame.index[position], [clean(cell) if full else "" for cell, full in cells]
        )


def find_asides(
    frame: pd.DataFrame, filled: np.ndarray, keep: np.ndarray, header: Header
) -> np.ndarray:
    """Mark them among the rows to ``keep``."""
    rows = _Rows(frame, filled, np.flatnonzero(filled.any(axis=0)))
    asides = np.zeros(len(frame), dtype=bool)
    if not keep.any() or not any(is_text(frame[column]) for column in rows.used):
        return asides
    if is_text(frame[rows.used[0]]):
        asides |= _comments_and_headers(rows, keep, header)
    asides |= _summing_rows(frame, keep & ~asides)
    return asides | _footer(rows, keep & ~asides)


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def _comments_and_headers(rows: _Rows, keep: np.ndarray, header: Header) -> np.ndarray:
    """Raise for a header that comes again in another order, since it starts a second table."""
    marked = np.zeros(len(keep), dtype=bool)
    names = [fold(name) for name in (header.names or [])[rows.used[0] :] if name]
    first = rows.frame[rows.used[0]].astype("string").str.strip("\ufeff ").str.lower()
    suspects = first.str.startswith(("#", "```")) | first.isin(names)
    reordered, categories = [], set()
    for position in np.flatnonzero(suspects.to_numpy(bool, na_value=False) & keep)[:10_000]:
        row = rows.at(position)
        cells = [fold(cell) for cell in row.cells if cell]
        if cells == names and len(names) > 1:
            marked[position] = Kind.WORD in row.kinds.values()
        elif row.is_comment:
            marked[position] = len(row.kinds) == 1 or row.cells[0].startswith("# ")
        elif len(names) > 1 and sorted(cells) == sorted(names):
            if Kind.WORD in row.kinds.values():
                reordered.append(row)
        else:
            categories.add(fold(row.cells[0]))
    for row in reordered:
        if fold(row.cells[0]) not in categories:
            below = RowNumber(int(row.number)) + "-" + RowNumber(int(rows.frame.index[-1])) + "."
            raise row_error(
                row.number,
                f" repeats the column names in another order, {listing(row.cells)}, but a "
                "file holds one table. Put the columns below it in the order of the header, "
                "or pass --drop-rows " + below,
            )
    return marked


def _summing_rows(frame: pd.DataFrame, keep: np.ndarray) -> np.ndarray:
    """Mark the labelled rows that add up the rows above them, those below them, or all."""
    frame = frame.infer_objects()  # the cells of a workbook have no type yet
    numeric = [name for name in frame if frame[name].dtype.kind in "iuf"]
    labelled = np.zeros(len(frame), dtype=bool)
    for name in [name for name in frame if frame[name].dtype.kind == "O"][:_LABEL_COLUMNS]:
        texts = pd.Series(frame[name].unique()).dropna()
        labelled |= frame[name].isin(texts[texts.astype(str).str.contains(_LABEL)]).to_numpy()
    labelled &= keep
    if not (numeric and labelled.any()):
        return np.zeros(len(frame), dtype=bool)

    values = np.nan_to_num(frame[numeric].to_numpy(float, na_value=np.nan), posinf=0, neginf=0)
    plain, positions = keep & ~labelled, np.flatnonzero(labelled)
    stated = values[positions]
    with np.errstate(over="ignore", invalid="ignore"):
        # The first column counts the rows that are summed.
        running = np.cumsum(np.column_stack([plain, values * plain[:, None]]), axis=0)
        runs = np.diff(np.vstack([0 * running[0], running[positions], running[-1]]), axis=0)
        sums = np.stack(np.broadcast_arrays(runs[:-1], runs[1:], running[-1]))
        agree = (np.isclose(sums[..., 1:], stated, rtol=1e-6, atol=0) & (stated != 0)).sum(axis=2)
    fits = 2 * agree > np.count_nonzero(stated, axis=1)
    # In a category that happens to be called "total", a few rows could fit by chance.
    convincing = (fits & (sums[..., 0] > 1)).any() and fits.any(axis=0).mean() > 0.8
    labelled[positions] = fits.any(axis=0) & convincing
    return labelled


def _footer(rows: _Rows, keep: np.ndarray) -> np.ndarray:
    """Mark the totals and notes at the end, going up until a row is neither."""
    marked, used = np.zeros(len(keep), dtype=bool), rows.used
    tail = np.flatnonzero(keep)[-_FOOTER_ROWS - 1 :]
    for above, position in zip(tail[-2::-1], tail[:0:-1], strict=False):
        row = rows.at(position)
        column = min(row.kinds, default=0)
        text = row.cells[column]
        labels, has_gaps = rows.frame.iloc[:, used[0] + column], len(row.kinds) < len(used)
        total = _labels_total(labels, text, has_gaps)
        apart = position > above + 1 or len(rows.at(above).kinds) == 1 or re.search(r": |^\(", text)
        note = len(row.kinds) == 1 < len(used) and kind(text) == Kind.WORD and " " in text and apart
        if not (total or note):
            break
        marked[position] = True
    return marked


def _labels_total(column: pd.Series, text: str, has_gaps: bool) -> bool:
    """Whether a word such as "average" labels a summary, and is not one of some categories."""
    if not _TOTAL.fullmatch(fold(text).rstrip(":")):
        return False
    cells = column.dropna().astype(str).str.strip().str.casefold()
    if (cells == text.casefold()).sum() > 1:
        return False
    return has_gaps or fold(text) not in ("mean", "average") or cells.is_unique
