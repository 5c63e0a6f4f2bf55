"""Feature rows in the two layouts that compiled code reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_SPARSE_TYPES = (("indptr", np.dtype(np.int64)), ("indices", np.dtype(np.int32)), ("values", np.dtype(np.float64)))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Compressed rows. Indices may be unsorted and may repeat within a row; repeats add up.

    `indptr` is int64, `indices` int32 and below `n_features`, and `values` finite float64, or empty where every value
    is 1. Whoever builds the rows vouches for that.
    """

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    n_features: int

    def __post_init__(self) -> None:
        for name, dtype in _SPARSE_TYPES:
            array = getattr(self, name)
            if not (type(array) is np.ndarray and array.dtype is dtype and array.flags.carray):  # `require` is slow
                object.__setattr__(self, name, np.require(array, dtype, ["C", "W", "E"]))

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseRows":
        matrix = matrix.tocsr()
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    def to_scipy(self) -> Any:
        from scipy import sparse

        values = self.values if len(self.values) else np.ones(len(self.indices))
        return sparse.csr_array((values, self.indices, self.indptr), shape=self.shape)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_features


# Dense rows are a C-contiguous, finite float64 matrix.
Rows = SparseRows | np.ndarray


def with_constant(rows: Rows) -> Rows:
    """Append a last feature that is always 1."""
    if isinstance(rows, np.ndarray):
        return np.hstack([rows, np.ones((len(rows), 1))])
    ends = rows.indptr[1:]
    values = np.insert(rows.values, ends, 1.0) if len(rows.values) else rows.values
    indptr = rows.indptr + np.arange(len(rows) + 1)
    return SparseRows(indptr, np.insert(rows.indices, ends, rows.n_features), values, rows.n_features + 1)
