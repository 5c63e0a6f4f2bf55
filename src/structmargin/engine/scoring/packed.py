"""Scoring with a weight matrix that is kept without its zeros, as it is in a model file."""

from functools import cached_property
from typing import Self

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.storage.migrations import State

from .rows import Rows, SparseRows
from .scorers import LinearScorer, stored_weights

_FEATURES_AT_ONCE = 2**13  # a multiple of 8, so that each run starts on a byte of the stored pattern


class PackedScorer(LinearScorer):
    """A `LinearScorer` for sparse rows that holds only the weights that are not zero, in compressed rows.

    Feature f has the weights `values[starts[f] : starts[f + 1]]`, and `parts` says whose they are. The whole `matrix`
    is built only if something asks for it.
    """

    def __init__(
        self, starts: np.ndarray, parts: np.ndarray, values: np.ndarray, n_parts: int, intercept: np.ndarray | None
    ) -> None:
        self.starts, self.parts, self.values, self.intercept = starts, parts, values, intercept
        self.n_features, self.n_parts = len(starts) - 1, n_parts

    @staticmethod
    def suits(state: State, n_features: int, n_parts: int) -> bool:
        """Whether a stored matrix is large, mostly zero, and within the range of the indices."""
        size = n_features * n_parts
        return 2**20 <= size < 2**32 and n_parts <= 2**16 and 3 * len(state["values"]) <= size

    @classmethod
    def from_state(cls, state: State, n_features: int, n_parts: int) -> Self:
        bits, values, intercept = stored_weights(state, n_features, n_parts)
        starts, parts = np.zeros(n_features + 1, np.uint32), np.empty(len(values), np.uint16)
        for first in range(0, n_features, _FEATURES_AT_ONCE):
            n = min(_FEATURES_AT_ONCE, n_features - first)
            own = bits[first * n_parts // 8 : -(-(first + n) * n_parts // 8)]
            cells = np.unpackbits(own, count=n * n_parts).view(bool).nonzero()[0]
            features, done = cells // n_parts, int(starts[first])
            parts[done : done + len(cells)] = cells - features * n_parts
            starts[first + 1 : first + n + 1] = done + np.bincount(features, minlength=n).cumsum()
        return cls(starts, parts, values, n_parts, intercept)

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        matrix = np.zeros((self.n_features, self.n_parts))
        matrix[np.repeat(np.arange(self.n_features), np.diff(self.starts)), self.parts] = self.values
        return matrix

    def product(self, rows: Rows) -> np.ndarray:
        if not isinstance(rows, SparseRows):
            return super().product(rows)
        out = np.zeros((len(rows), self.n_parts))
        _multiply(rows.indptr, rows.indices, rows.values, self.starts, self.parts, self.values, out)
        return out

    def without_unweighted(self) -> tuple["PackedScorer", np.ndarray]:
        """The scorer of only the features that have a weight, and the mask of those."""
        kept = self.starts[1:] > self.starts[:-1]
        kept[0] = True  # a model needs at least one feature
        starts = self.starts[np.append(kept, True)]
        return PackedScorer(starts, self.parts, self.values, self.n_parts, self.intercept), kept


@no_alloc_kernel
def _multiply(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    parts: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for r in range(len(out)):
        scores = out[r]
        for k in range(indptr[r], indptr[r + 1]):
            feature, value = np.uint64(indices[k]), values[k] if len(values) else 1.0
            for at in range(np.uint64(starts[feature]), np.uint64(starts[feature + np.uint64(1)])):
                scores[parts[at]] += value * weights[at]
