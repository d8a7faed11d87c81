"""Totals and subtotals anywhere in a table. A label suggests one, and the arithmetic decides."""

from __future__ import annotations

import numpy as np
import pandas as pd

_LABEL = r"(?i)total|totaal|summe|gesamt|итого|合计|合計|^\s*(?:all|sum)\s*$"
_LABEL_COLUMNS = 3


def summing_rows(frame: pd.DataFrame, keep: np.ndarray) -> np.ndarray:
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
