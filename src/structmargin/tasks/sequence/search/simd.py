"""The max-plus product at the heart of Viterbi's algorithm, written as vector instructions.

Left to itself, the compiler keeps the running maxima in memory and spends most of a 20-label row on loop overhead.
Here they stay in registers. LLVM splits the vectors to suit whichever processor it compiles for.
"""

import numpy as np

from structmargin.native.jit import force_inline
from structmargin.native.simd import broadcast, load, maximum, store

SIMD_WIDTH = 8


def padded(n_labels: int) -> int:
    """The width of a row that `max_plus` reads or writes."""
    return -(-n_labels // SIMD_WIDTH) * SIMD_WIDTH


@force_inline
def max_plus(values: np.ndarray, row: int, matrices: np.ndarray, layer: int, out: np.ndarray, out_row: int) -> None:
    """Set `out[out_row, j]` to the maximum over i of `values[row, i] + matrices[layer, i, j]`.

    The arrays are C-contiguous float64, and `matrices` and `out` have the same padded width.
    """
    _, height, width = matrices.shape
    for column in range(0, width, SIMD_WIDTH):
        best, first = broadcast(out, -np.inf), layer * height * width + column
        for i in range(height):
            value = broadcast(out, values[np.uint64(row), np.uint64(i)])
            best = maximum(best, value + load(matrices, first + i * width))
        store(out, out_row * width + column, best)
