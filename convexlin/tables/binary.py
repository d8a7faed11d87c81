"""Workbooks, Parquet and NumPy files, each through its own established reader."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from convexlin._base.errors import InputError, require
from convexlin.tables.body import build_table
from convexlin.tables.cells import Kind, clean, decimal_evidence, kind
from convexlin.tables.header import SAMPLE_ROWS, Expected, find_header
from convexlin.tables.options import ReadOptions
from convexlin.tables.source import reading
from convexlin.tables.table import EMPTY, NoRowsError, RawTable, labelled, listing, match_name


def read_workbook(data: bytes, modern: bool, options: ReadOptions, expected: Expected) -> RawTable:
    """Read .xlsx if ``modern``, and otherwise .xls, .xlsb or .ods."""
    module, engine = ("openpyxl", "openpyxl") if modern else ("python_calamine", "calamine")
    require(module, extra="files", purpose="Reading this workbook")
    notes: list[str] = []
    with reading("workbook"), warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it skips; no value depends on them.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        with pd.ExcelFile(io.BytesIO(data), engine=engine) as book:
            sheet = _choose_sheet(book, options.sheet, notes)
            frame = _cells(book, sheet)
    top = frame.head(SAMPLE_ROWS + (options.header_row or 0))
    header = find_header(top.where(top.notna(), "").to_numpy().tolist(), options, expected)
    frame.index = frame.index + 1
    body = frame.loc[header.start :]
    table = build_table(body.mask(body == ""), header, f"workbook, sheet {sheet!r}", options, notes)
    texts = (
        clean(cell)
        for cell in top.iloc[header.start - 1 :].to_numpy().flat
        if isinstance(cell, str)
    )
    table.decimal = decimal_evidence(texts)[0]
    return table


def _cells(book: pd.ExcelFile, sheet: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=rows)


def _choose_sheet(book: pd.ExcelFile, wanted: str | None, notes: list[str]) -> str:
    names = [str(name) for name in book.sheet_names]
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        cleaned = {clean(name): name for name in names}
        sheet = cleaned.get(match_name(str(wanted), list(cleaned)) or "", numbered.get(str(wanted)))
        if sheet is None:
            raise InputError(
                f"--sheet: there is no sheet {wanted!r}. Give one of {listing(names)}.",
                argument="sheet",
            )
        return sheet
    if len(names) == 1:
        return names[0]
    sizes, tables = {}, []
    for name in names:
        grid = _cells(book, name, SAMPLE_ROWS).to_numpy().tolist()
        rows = [[kind(clean(cell)) for cell in row if cell != ""] for row in grid]
        sizes[name] = sum(map(len, rows))
        if sum(len(row) > 1 and Kind.NUMBER in row for row in rows) >= 3:
            tables.append(name)
    if len(tables) > 1:
        raise InputError(
            f"The sheets {listing(tables)} each hold a table. Choose one with --sheet.",
            argument="sheet",
        )
    sheet = tables[0] if tables else max(names, key=sizes.__getitem__)
    if others := [name for name in names if sizes[name] and name != sheet]:
        notes.append(f"Other sheets were not read: {listing(others)} (--sheet chooses).")
    return sheet


def read_arrow(data: bytes, format: str) -> RawTable:
    """Read a "Parquet" or "Feather" file."""
    reader = require(f"pyarrow.{format.lower()}", extra="files", purpose=f"Reading {format}")
    with reading(f"{format} file"):
        table = reader.read_table(io.BytesIO(data), use_threads=False)
        frame = arrow_frame(table)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return _from_frame(frame, list(frame.columns), format)


def arrow_frame(table: Any, **options: Any) -> pd.DataFrame:
    """By default a gap turns integers into floats, which would merge long identifiers."""
    exact = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}
    return table.to_pandas(use_threads=False, types_mapper=lambda t: exact.get(str(t)), **options)


def read_numpy(data: bytes, members: list[str]) -> RawTable:
    """Read one array, or an archive whose ``members`` are the features and the targets."""
    with reading("NumPy file"):
        if members:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                arrays = {name.removesuffix(".npy"): _array(archive.open(name)) for name in members}
        else:
            arrays = {"": _array(io.BytesIO(data))}
    shapes = ", ".join(f"{name} {array.shape}".strip() for name, array in arrays.items())
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    lengths = {len(array) if array.ndim in (1, 2) else -1 for array in arrays.values()}
    if len(lengths) > 1 or -1 in lengths or len(matrices) > 1:
        raise InputError(
            f"Arrays shaped {shapes} are not one table. Save a matrix with a row for each "
            "sample, or use numpy.savez(file, X=X, y=y). Sparse data goes in a LIBSVM file."
        )
    if len(arrays) == 1:
        (array,) = arrays.values()
        return _from_frame(_frame(array), array.dtype.names, "NumPy")
    # The matrix comes first, so that the last column is the target.
    order = sorted(arrays, key=lambda name: name not in matrices)
    frames = [_frame(arrays[name]) for name in order]
    names = [
        "" if name in matrices else name
        for name, frame in zip(order, frames, strict=True)
        for _ in frame
    ]
    table = _from_frame(pd.concat(frames, axis=1), names, "NumPy")
    table.named = not matrices
    return table


def _array(stream: IO[bytes]) -> np.ndarray:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    _, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            "This NumPy file holds Python objects, which are never loaded because that can "
            "run code. Save the array as numbers, with array.astype(float), or as CSV."
        )
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _frame(array: np.ndarray) -> pd.DataFrame:
    with reading("NumPy file"):
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8")
        return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))


def _from_frame(frame: pd.DataFrame, names: Sequence[object] | None, format: str) -> RawTable:
    if frame.empty:
        raise NoRowsError(EMPTY)
    table = labelled(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), names, format, [])
    table.decimal = "."
    # An array has no index column, whatever its first column holds.
    table.nameless = frozenset()
    return table
