"""A folder or glob of Parquet or CSV files, cut into parts that one task can read."""

from __future__ import annotations

import glob
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from convexlin._base.errors import InputError, require
from convexlin._base.messages import Message, RowNumber
from convexlin.tables.binary import arrow_frame
from convexlin.tables.body import undropped
from convexlin.tables.formats import load
from convexlin.tables.header import Expected
from convexlin.tables.options import ReadOptions
from convexlin.tables.source import reading
from convexlin.tables.table import NoRowsError, RawTable, labelled, listing

PART_BYTES = 2**25
"""The text in one part of a CSV file."""
PART_CELLS = 2**23
"""The cells in one part of a Parquet file: 64 MB as float64."""
_TABLE_NAME = re.compile(r"[^.]*|.*\.(parquet|parq|pq|csv|tsv|part|\d+)(\.(gz|bz2|xz|zip))?", re.I)


@dataclass(frozen=True)
class FilePart:
    """Some rows of the file ``path``, whose numbers there exceed those in the part by ``shift``.

    Parquet rows are those in ``span`` of the row ``groups``. Text is ``header`` and the bytes in
    ``span``; without a ``span``, the whole file. ``constants`` come from folders named key=value.
    """

    path: str
    name: str
    options: ReadOptions
    constants: tuple[tuple[str, str], ...] = ()
    groups: tuple[int, ...] = ()
    span: tuple[int, int] | None = None
    header: bytes = b""
    shift: int = 0

    def table(self) -> RawTable | None:
        """The cells, with their rows' numbers in the file; None if there are no rows."""
        try:
            table = self._parquet() if self.groups else self._text()
        except NoRowsError:
            return None
        except InputError as error:
            if error.row is not None:
                error.row += self.shift
            error.args = (Message.of(error).reworded(RowNumber, self._in_file),)
            raise
        table.notes = [
            str(Message(note).reworded(RowNumber, self._in_file)) for note in table.notes
        ]
        frame = table.frame.set_axis(table.frame.index + self.shift)
        if self.options.drop_rows:
            frame = frame[undropped(frame, self.options)]
        table.frame = frame.assign(**{k: v for k, v in self.constants if k not in frame})
        return table if len(frame) else None

    @contextmanager
    def named(self) -> Iterator[None]:
        """Put the file's name on any error about it."""
        try:
            yield
        except InputError as error:
            error.args = (f"In {self.name!r}: " + Message.of(error),)
            raise

    def _in_file(self, row: RowNumber) -> RowNumber:
        return RowNumber(row.number + self.shift)

    def _text(self) -> RawTable:
        source: Any = self.path
        if self.span:
            with reading("file"), open(self.path, "rb") as file:
                file.seek(self.span[0])
                source = io.BytesIO(self.header + file.read(self.span[1] - self.span[0]))
        ranges = self.options.dropped_ranges() if self.span else []
        own = [(max(r.start - self.shift, 1), r.stop - 1 - self.shift) for r in ranges]
        if self.header:  # the header's rows are not the rows of the file that have their numbers
            own = [(max(low, self.header.count(b"\n") + 1), high) for low, high in own]
        dropped = ",".join(f"{low}-{high}" for low, high in own if low <= high)
        options = replace(self.options, drop_rows=dropped) if self.span else self.options
        table = load(source, options, Expected())
        if not isinstance(table, RawTable):
            raise InputError(
                "This is a LIBSVM file, which is not read in parts. Join the files into one, and "
                "name that without --scheduler."
            )
        return table

    def _parquet(self) -> RawTable:
        with reading("Parquet file"), _open_parquet(self.path) as file:
            if self.span is None:
                data = file.read_row_groups(self.groups, use_threads=False)
            else:
                size = self.span[1] - self.span[0]
                batches = file.iter_batches(size, self.groups, use_threads=False)
                data = next(islice(batches, self.span[0] // size, None))
            frame = arrow_frame(data, split_blocks=True, ignore_metadata=True)
        # An index without a name, which pandas and Dask write as a column, is no data.
        frame = frame.drop(columns=["__index_level_0__", "__null_dask_index__"], errors="ignore")
        numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return replace(labelled(numbered, list(frame), "Parquet", []), decimal=".")


def find_files(
    source: str | os.PathLike[str], options: ReadOptions, notes: list[str]
) -> list[FilePart]:
    """One part for each file, in the natural order of their names: part-2 before part-10."""
    pattern = os.fspath(source)
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    files, others = set[Path](), set[Path]()
    for match in map(Path, matches):
        if not match.is_dir():
            if not match.name.startswith("_") or str(match) == pattern:
                files.add(match)
            continue
        for path in filter(Path.is_file, match.rglob("*")):
            if not any(name[0] in "._" for name in path.relative_to(match).parts):
                (files if _TABLE_NAME.fullmatch(path.name) else others).add(path)
    if not files:
        raise InputError(
            f"{pattern!r} {'holds' if matches else 'matches'} no Parquet or CSV file. Give a "
            "folder of them, or a pattern in quotes, such as 'data/*.txt'.",
            argument="file",
        )
    if unread := sorted(path.name for path in others - files):
        notes.append(f"Did not read {listing(unread)}, not being named as Parquet or CSV.")
    if options.drop_rows and len(files) > 1:
        raise InputError(
            "--drop-rows cannot tell which of several files a row is in. Correct the file itself.",
            argument="drop_rows",
        )
    root = Path(os.path.commonpath([path.absolute().parent for path in files]))
    parts = []
    for path in sorted(files, key=_natural):
        folders = path.absolute().relative_to(root).parts[:-1]
        pairs = [unquote(folder).partition("=")[::2] for folder in folders if "=" in folder]
        constants = tuple(
            (key, value.replace("__HIVE_DEFAULT_PARTITION__", "")) for key, value in pairs
        )
        parts.append(FilePart(str(path.absolute()), str(path), options, constants))
    return parts


def _natural(path: Path) -> list[Any]:
    return [int(word) if i % 2 else word for i, word in enumerate(re.split("([0-9]+)", str(path)))]


def cut(file: FilePart, part_bytes: int, part_cells: int) -> list[FilePart]:
    """The parts of one file. Compressed text cannot be entered midway, and stays whole."""
    with file.named():
        with reading("file"), open(file.path, "rb") as stream:
            head, size = stream.read(4096), stream.seek(0, os.SEEK_END)
        if head.startswith(b"PAR1\x15"):
            return list(_cut_parquet(file, part_cells))
        if size <= part_bytes or re.search(rb"[\x00-\x08\x0e-\x1f]", head):
            return [file]
        return _cut_text(file, part_bytes)


def _open_parquet(path: str) -> Any:
    parquet = require("pyarrow.parquet", extra="files", purpose="Reading Parquet")
    return parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)


def _cut_parquet(file: FilePart, cells: int) -> Iterator[FilePart]:
    with reading("Parquet file"), _open_parquet(file.path) as opened:
        facts = opened.metadata
        sizes = [facts.row_group(group).num_rows for group in range(facts.num_row_groups)]
    most, group, start = max(cells // max(facts.num_columns, 1), 1), 0, 0
    while group < len(sizes):
        stop, rows = group + 1, sizes[group]
        while stop < len(sizes) and rows + sizes[stop] <= most:
            stop, rows = stop + 1, rows + sizes[stop]
        part = replace(file, groups=tuple(range(group, stop)), shift=start)
        # A row group is decoded from its start, so only a very large one is worth cutting.
        if rows > 2 * most:
            step = math.ceil(rows / math.ceil(rows / (2 * most)))
            for first in range(0, rows, step):
                yield replace(part, span=(first, first + step), shift=start + first)
        elif rows:
            yield part
        group, start = stop, start + rows


def _cut_text(file: FilePart, size: int) -> list[FilePart]:
    edges, counts, first_ends = [0], [0], np.zeros(0, dtype=int)
    with reading("file"), open(file.path, "rb") as stream:
        offset, quoted, rows = 0, False, 0
        while data := stream.read(size):
            codes = np.frombuffer(data, np.uint8)
            inside = np.logical_xor.accumulate(codes == ord('"')) ^ quoted
            ends = offset + 1 + np.flatnonzero((codes == ord("\n")) & ~inside)
            offset, quoted, rows = offset + len(data), inside[-1], rows + len(ends)
            if ends.size and len(data) == size:
                first_ends = first_ends if first_ends.size else ends
                edges.append(int(ends[-1]))
                counts.append(rows)
    # The top of the file settles the dialect and the header, which later parts then repeat.
    top = first_ends[:1000]
    if len(top) <= (file.options.header_row or 0):
        return [file]
    whole_rows = replace(file.options, drop_rows="")
    if (sample := replace(file, options=whole_rows, span=(0, int(top[-1]))).table()) is None:
        return [file]
    above = int(sample.frame.index[0]) - 1 if sample.named else 0
    with reading("file"), open(file.path, "rb") as stream:
        header = stream.read(top[above - 1] if above else 0)
    options = replace(
        file.options,
        delimiter=sample.delimiter,
        decimal=sample.decimal,
        no_header=not sample.named,
        header_row=1 if above == 1 else file.options.header_row,
    )
    spans = list(pairwise([*edges, offset]))
    later = [
        replace(file, options=options, span=span, header=header, shift=count - above)
        for span, count in zip(spans[1:], counts[1:], strict=True)
    ]
    return [replace(file, span=spans[0]), *later]
