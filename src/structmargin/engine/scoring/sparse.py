"""Compiled work on sparse rows: above all, their products with a weight matrix.

With a few dozen parts, a compiler's own vector loop spends its time on the remainder. So the sums are kept in explicit
vectors of eight, which LLVM lowers to whatever the processor has, and the last vector overlaps its neighbour.
"""

from typing import Any, cast

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import broadcast, load, prefetch, store

from .rows import SparseRows

SIMD_WIDTH = 8
PAGE = 8  # parts in one page of a `PagedSpace`
CACHED = 2**17  # weights that the processor's own cache holds
SHORT_ROW = 64  # features of a row that is too short for the processor to run ahead along it
ROWS_AHEAD = 3
_MOST_COUNTED = 2**16 - 1  # NumPy sorts numbers of 16 bits in linear time.
FIRST = cast(int, np.int64(0))  # Numba would compile a callee again for a literal argument.
Row = tuple[np.ndarray, np.ndarray]  # features, and their values or none where all are 1


@force_inline
def _three_vectors(part: int, n_parts: int) -> tuple[int, int, int]:
    """Where they start. Those that would pass the last part overlap the one before."""
    last = n_parts - SIMD_WIDTH
    return min(part, last), min(part + SIMD_WIDTH, last), min(part + 2 * SIMD_WIDTH, last)


@force_inline
def _store_three(array: np.ndarray, at0: int, at1: int, at2: int, first: Any, second: Any, third: Any) -> None:
    store(array, at0, first)
    store(array, at1, second)
    store(array, at2, third)


@force_inline
def scaled_entry(row: Row, scales: np.ndarray, k: int) -> tuple[int, float]:
    """A row's k-th feature, and its value times its step scale unless `scales` is empty. Past the end, zeros.

    A loop that writes at the features reads each entry one step ahead. Many virtual machines let no read pass a write
    whose address is still unknown, and each step would otherwise wait for the one before.
    """
    features, values = row
    if k >= len(features):
        return FIRST, 0.0
    feature = features[np.uint64(k)] + FIRST  # in 64 bits
    value = values[np.uint64(k)] if len(values) else 1.0
    return feature, value * (scales[np.uint64(feature)] if len(scales) else 1.0)


@force_inline
def score_parts(row: Row, w: np.ndarray, out: np.ndarray) -> None:
    """A row times weights that have `len(out)` parts, eight or more, for each feature."""
    (features, values), n_parts = row, len(out)
    for part in range(0, n_parts, 4 * SIMD_WIDTH):
        (p0, p1, p2), p3 = _three_vectors(part, n_parts), min(part + 3 * SIMD_WIDTH, n_parts - SIMD_WIDTH)
        s0 = s1 = s2 = s3 = broadcast(w, 0.0)
        for k in range(len(features)):
            x, at = broadcast(w, values[k] if len(values) else 1.0), features[k] * n_parts
            s0, s1, s2 = s0 + x * load(w, at + p0), s1 + x * load(w, at + p1), s2 + x * load(w, at + p2)
            if p3 > p2:
                s3 = s3 + x * load(w, at + p3)
        store(out, p3, s3)  # which the third overwrites, if it is the last
        _store_three(out, p0, p1, p2, s0, s1, s2)


@force_inline
def add_parts(row: Row, scales: np.ndarray, w: np.ndarray, amounts: np.ndarray) -> None:
    """Add the row to each part's weights, times the step scales and that part's amount.

    This leaves the amounts at 0.
    """
    features, n_parts, zero = row[0], len(amounts), broadcast(w, 0.0)
    for part in range(0, n_parts, 3 * SIMD_WIDTH):
        p0, p1, p2 = _three_vectors(part, n_parts)
        s0, s1, s2 = load(amounts, p0), load(amounts, p1), load(amounts, p2)
        _store_three(amounts, p0, p1, p2, zero, zero, zero)  # the next three may overlap these
        ahead = scaled_entry(row, scales, FIRST)
        for k in range(len(features)):
            x, at, ahead = broadcast(w, ahead[1]), ahead[0] * n_parts, scaled_entry(row, scales, k + 1)
            w0, w1, w2 = load(w, at + p0), load(w, at + p1), load(w, at + p2)
            _store_three(w, at + p0, at + p1, at + p2, w0 + x * s0, w1 + x * s1, w2 + x * s2)


@force_inline
def prefetch_row(row: Row) -> None:
    """Prefetch the start of a row, which is enough for the processor to run ahead by itself."""
    features, values = row
    for k in range(0, min(len(features), 256) + 15, 16):
        prefetch(features, k)
    for k in range(0, min(len(values), 256), 8):
        prefetch(values, k)


@force_inline
def _prefetch_parts(features: np.ndarray, matrix: np.ndarray) -> None:
    n_parts = matrix.shape[1]
    for feature in features:
        for part in range(0, min(n_parts, 16 * SIMD_WIDTH), SIMD_WIDTH):
            prefetch(matrix, feature * n_parts + part)
        prefetch(matrix, (feature + 1) * n_parts - 1)


@force_inline
def row_at(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, r: int) -> Row:
    return indices[indptr[r] : indptr[r + 1]], values[indptr[r] : indptr[r + 1]]


@no_alloc_kernel
def _multiply(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, chosen: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    for r in range(len(chosen)):
        near, far = chosen[min(r + ROWS_AHEAD, len(chosen) - 1)], chosen[min(r + 2 * ROWS_AHEAD, len(chosen) - 1)]
        if far != near + ROWS_AHEAD:
            prefetch_row(row_at(indptr, indices, values, far))
        if matrix.size >= CACHED and indptr[near + 1] - indptr[near] <= SHORT_ROW:
            _prefetch_parts(row_at(indptr, indices, values, near)[0], matrix)
        features, own = row = row_at(indptr, indices, values, chosen[r])
        if matrix.shape[1] >= SIMD_WIDTH:
            score_parts(row, matrix, out[r])
            continue
        for part in range(matrix.shape[1]):
            total = 0.0
            for k in range(len(features)):
                total += (own[k] if len(own) else 1.0) * matrix[np.uint64(features[k]), part]
            out[r, part] = total


@no_alloc_kernel
def _has_repeats(indptr: np.ndarray, indices: np.ndarray, last_row: np.ndarray) -> bool:
    for r in range(len(indptr) - 1):
        for k in range(indptr[r], indptr[r + 1]):
            feature = np.uint64(indices[np.uint64(k)])
            if last_row[feature] == np.int32(r):
                return True
            last_row[feature] = r
    return False


def has_repeats(rows: SparseRows) -> bool:
    """Whether a row lists a feature twice."""
    return _has_repeats(rows.indptr, rows.indices, np.full(rows.n_features, -1, np.int32))


@no_alloc_kernel
def _count(indices: np.ndarray, counts: np.ndarray) -> None:
    for k in range(len(indices)):
        counts[np.uint64(indices[k])] = min(counts[np.uint64(indices[k])] + 1, _MOST_COUNTED)


def feature_counts(rows: SparseRows) -> np.ndarray:
    """The entries of each feature, up to 65,535."""
    counts = np.zeros(rows.n_features, np.uint16)
    _count(rows.indices, counts)
    return counts


def by_frequency(counts: np.ndarray, rare: int) -> np.ndarray:
    """The features whose `feature_counts` are above `rare`, the commonest first."""
    features = np.flatnonzero(counts > rare)
    return features[np.argsort(~counts[features], kind="stable")]


def multiply(rows: SparseRows, chosen: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows[chosen] @ matrix`, for a C-contiguous float64 matrix with a row for each feature."""
    if matrix.shape[0] != rows.n_features or not matrix.flags.c_contiguous or matrix.dtype != np.float64:
        raise ValueError(f"rows of {rows.n_features} features cannot be scored by weights of shape {matrix.shape}")
    out = np.empty((len(chosen), matrix.shape[1]))
    _multiply(rows.indptr, rows.indices, rows.values, chosen, matrix, out)
    return out
