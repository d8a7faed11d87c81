"""Data files in and predictions out, as people really save them.

Importing this package imports pandas, so ``convexlin`` itself must not import it eagerly.
"""

from convexlin.tables.dataset import Dataset, Summary
from convexlin.tables.encoding import Encoding
from convexlin.tables.matching import read_features
from convexlin.tables.options import ReadOptions
from convexlin.tables.predictions import write_predictions
from convexlin.tables.training import read_dataset

__all__ = [
    "Dataset",
    "Encoding",
    "ReadOptions",
    "Summary",
    "read_dataset",
    "read_features",
    "write_predictions",
]
