"""Compiled loops over rows of kernel values, which may be in single or in double precision."""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import prefetch

_PREFETCHED = 6  # cache lines
_NO_SINGLE, _NO_DOUBLE = np.zeros(0, np.float32), np.zeros(0)


class Values(NamedTuple):
    """Flat kernel values in one of two precisions. The other array is empty, so one compiled function serves both."""

    single: np.ndarray
    double: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Values":
        flat = values.reshape(-1)
        return cls(flat, _NO_DOUBLE) if flat.dtype == np.float32 else cls(_NO_SINGLE, flat)


@force_inline
def value_at(values: Values, at: int) -> float:
    return np.float64(values.single[at]) if len(values.single) else values.double[at]


@force_inline
def prefetch_values(values: Values, at: int) -> None:
    """The start of a row. The processor's own prefetcher takes over from there."""
    for line in range(_PREFETCHED):
        if len(values.single):
            prefetch(values.single, at + 16 * line)
        else:
            prefetch(values.double, at + 8 * line)


@force_inline
def add_row(target: np.ndarray, amount: float, values: Values, at: int) -> None:
    """`target += amount * values[at : at + len(target)]`."""
    if len(values.single):
        single = values.single[at : at + len(target)]
        for k in range(len(target)):
            target[k] += amount * np.float64(single[k])
    else:
        double = values.double[at : at + len(target)]
        for k in range(len(target)):
            target[k] += amount * double[k]


@no_alloc_kernel
def add_sparse_product(
    out: np.ndarray, rows: np.ndarray, parts: np.ndarray, amounts: np.ndarray, values: Values
) -> None:
    """`out += coefficients.T @ values`, where the coefficients are `amounts` at (`rows`, `parts`) and else 0."""
    for k in range(len(rows)):
        add_row(out[parts[k]], amounts[k], values, rows[k] * out.shape[1])


@no_alloc_kernel
def gather(out: np.ndarray, places: np.ndarray, matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """`out[places] = matrix[rows][:, columns]`, without the copy in between."""
    for k in range(len(rows)):
        target, source = out[places[k]], matrix[rows[k]]
        for c in range(len(columns)):
            target[c] = source[np.uint64(columns[c])]
