"""Selecting, joining and resizing feature rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.ragged import bounds_of, offsets_of, ranges


def take_rows(rows: SparseRows, chosen: np.ndarray) -> SparseRows:
    """Some rows, by position."""
    starts, ends = rows.indptr[chosen], rows.indptr[chosen + 1]
    cells = ranges(starts, ends)
    values = rows.values[cells] if len(rows.values) else rows.values
    return SparseRows(bounds_of(ends - starts), rows.indices[cells], values, rows.n_features)


def resized(rows: SparseRows, n_features: int) -> SparseRows:
    """The rows at another width, without the features beyond it."""
    if rows.n_features <= n_features:
        return replace(rows, n_features=n_features)
    kept = rows.indices < n_features
    values = rows.values[kept] if len(rows.values) else rows.values
    return SparseRows(bounds_of(kept)[rows.indptr], rows.indices[kept], values, n_features)


def stack_rows(parts: Sequence[SparseRows], n_features: int | None = None) -> SparseRows:
    """The rows of all parts, one part under the other, by default as wide as the widest."""
    if n_features is None:
        n_features = max(part.n_features for part in parts)
    if len(parts) == 1 and parts[0].n_features == n_features:
        return parts[0]
    firsts = offsets_of([part.indices for part in parts])
    indptr = np.concatenate([[0], *(part.indptr[1:] + first for part, first in zip(parts, firsts, strict=False))])
    indices = np.concatenate([np.empty(0, np.int32), *(part.indices for part in parts)])
    values = np.empty(0)
    if any(len(part.values) for part in parts):
        values = np.concatenate([part.values if len(part.values) else np.ones(len(part.indices)) for part in parts])
    return SparseRows(indptr, indices, values, n_features)


def side_by_side(parts: list[Rows]) -> Rows:
    """The features of all parts: one part as it is, and several as sparse rows."""
    if len(parts) == 1:
        return parts[0]
    blocks = [_sparse(part) if isinstance(part, np.ndarray) else part for part in parts]
    *firsts, n_features = accumulate((block.n_features for block in blocks), initial=0)
    if len(blocks[0]) == 1:  # the entries of one row already come in order
        indices = np.concatenate([block.indices + first for block, first in zip(blocks, firsts, strict=True)])
        values = np.concatenate([block.values for block in blocks])
        return SparseRows(np.array([0, len(indices)]), indices, values, n_features)
    indptr = np.sum([block.indptr for block in blocks], axis=0)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
    starts = indptr[:-1]
    for block, first in zip(blocks, firsts, strict=True):
        ends = starts + np.diff(block.indptr)
        cells = ranges(starts, ends)
        indices[cells], values[cells] = block.indices + first, block.values
        starts = ends
    return SparseRows(indptr, indices, values, n_features)


def _sparse(matrix: np.ndarray) -> SparseRows:
    rows, columns = matrix.nonzero()
    indptr = rows.searchsorted(np.arange(len(matrix) + 1))
    return SparseRows(indptr, columns, matrix[rows, columns], matrix.shape[1])
