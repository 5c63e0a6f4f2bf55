"""Sparse rows laid out for the processor's caches: single precision, and features numbered by falling frequency."""

from typing import NamedTuple

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.sparse import by_frequency, feature_counts
from structmargin.native.jit import no_alloc_kernel

GROUP = 4  # entries that a walk along a row takes at a time


class RankedRows(NamedTuple):
    """Each row is padded with zeros to a multiple of `GROUP` entries, which belong to a spare last feature.

    A feature that only one row has is left out. Its weights are that row's dual variables times its value, so the sum
    of such values' squares is all that training needs of them.
    """

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    unshared_squares: np.ndarray  # that sum, for each row


def ranked(rows: SparseRows) -> tuple[RankedRows, np.ndarray]:
    """Also returns the original number of each feature that is kept. No row may list a feature twice."""
    features = by_frequency(feature_counts(rows), 1)
    ranks = np.full(rows.n_features, len(features), np.int32)
    ranks[features] = np.arange(len(features))
    room = len(rows.indices) + GROUP * len(rows)
    out = RankedRows(
        np.zeros_like(rows.indptr), np.empty(room, np.int32), np.empty(room, np.float32), np.empty(len(rows))
    )
    _renumber(rows.indptr, rows.indices, rows.values, ranks, len(features), out)
    return out, features


@no_alloc_kernel
def _renumber(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, ranks: np.ndarray, spare: int, out: RankedRows
) -> None:
    at = 0
    for r in range(len(indptr) - 1):
        unshared = 0.0
        for k in range(indptr[r], indptr[r + 1]):
            rank, value = ranks[np.uint64(indices[np.uint64(k)])], values[np.uint64(k)] if len(values) else 1.0
            if rank == spare:
                unshared += value * value
            else:
                out.indices[np.uint64(at)], out.values[np.uint64(at)] = rank, value
                at += 1
        while at % GROUP:
            out.indices[at], out.values[at] = spare, 0.0
            at += 1
        out.indptr[r + 1], out.unshared_squares[r] = at, unshared
