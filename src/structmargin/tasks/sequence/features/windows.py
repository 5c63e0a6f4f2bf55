"""Rows of numbers joined with those of the neighbouring tokens."""

from collections.abc import Sequence

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.limits import WEIGHT_BYTES
from structmargin.ragged import bounds_of, ranges

MOST_NEIGHBOURS = 1000  # on each side


def dense_windows(rows: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    """For each token, the rows from `window` tokens before it to as many after it, side by side."""
    if not window:
        return rows
    WEIGHT_BYTES.check(8 * rows.size * (2 * window + 1), f"the rows with window={window}")
    return rows[_neighbours(starts, window)].reshape(len(rows), rows.shape[1] * (2 * window + 1))


def sparse_windows(rows: SparseRows, starts: np.ndarray, window: int, width: int) -> SparseRows:
    """Like `dense_windows`, for the first `width` columns of sparse rows."""
    if not window:
        return rows
    span = 2 * window + 1
    WEIGHT_BYTES.check((12 * len(rows.indices) + 8 * len(rows)) * span, f"the rows with window={window}")
    known = np.flatnonzero(rows.indices < width)
    bounds, sources = np.searchsorted(known, rows.indptr), _neighbours(starts, window).ravel()
    entries, lengths = known[ranges(bounds[sources], bounds[sources + 1])], np.diff(bounds)[sources]
    shifts = np.repeat(np.tile(np.arange(span) * width, len(rows)), lengths)
    values = rows.values[entries] if len(rows.values) else rows.values
    return SparseRows(bounds_of(lengths)[::span], rows.indices[entries] + shifts, values, span * width)


def window_names(names: Sequence[str], window: int) -> list[str]:
    """The names of the joined columns, such as `load[-1]`."""
    return [f"{name}[{offset}]" if window else name for offset in range(-window, window + 1) for name in names]


def _neighbours(starts: np.ndarray, window: int) -> np.ndarray:
    """The tokens in each token's window. Past the ends of its sequence, the first and the last token are repeated."""
    lengths = np.diff(starts)
    first, last = np.repeat(starts[:-1], lengths), np.repeat(starts[1:] - 1, lengths)
    return np.clip(np.arange(starts[-1])[:, None] + np.arange(-window, window + 1), first[:, None], last[:, None])
