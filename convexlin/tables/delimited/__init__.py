"""CSV and its relatives. A sample settles the dialect, and pandas then reads the whole file."""

from convexlin.tables.delimited.reader import read_delimited

__all__ = ["read_delimited"]
