"""A layout of the weights that gives memory only to the features whose weights training changes.

Most features of text are rare, and about half occur only in rows that are never mislabelled. So a rare feature starts
with the number 0, whose weights stay zero. It gets a number of its own, in every row that has it, when one of those
rows is first in a constraint. Compiled code sees plain rows and weights, so unlike pages this costs it no time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from structmargin.ragged import bounds_of, ranges

from .growing import FEWEST_WEIGHTS, GrowingSpace
from .rows import SparseRows
from .space import Space
from .sparse import multiply

_RARE = 4  # occurrences at most. Nearly all commoner features come to have weights.
_ENTRIES_AT_ONCE = 2**16


class RenumberedSpace(GrowingSpace):
    """For one sparse block. Its common features are numbered by falling frequency, so that they share cache lines.

    A search of averaged weights may run while features get numbers. It reads zeros under either number.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        (block,) = space.blocks
        rows = block.rows
        assert isinstance(rows, SparseRows)
        indices = rows.indices if block.intercept else rows.indices.copy()  # Adding the constant has made a copy.
        self._rows = replace(rows, indices=indices, n_features=rows.n_features + 1)
        self.blocks, self._n_parts = [replace(block, rows=self._rows)], block.n_parts
        counts = np.bincount(indices, minlength=rows.n_features)
        common = np.flatnonzero(counts > _RARE)
        self._numbers, self._n_numbers = np.zeros(rows.n_features, np.int32), len(common) + 1
        self._numbers[common[np.argsort(-counts[common], kind="stable")]] = np.arange(1, self._n_numbers)
        self._is_waiting = np.ones(len(rows), bool)
        # The entries of rare features in the rows' order, and their features.
        index = np.int32 if len(indices) < 2**31 else np.int64
        self._entries = np.flatnonzero((counts <= _RARE).take(indices)).astype(index)
        self._features = indices[self._entries]
        # The same entries by feature, where feature f has those from `_bounds[f]` to `_bounds[f + 1]`.
        counts[common] = 0
        self._by_feature, self._bounds = self._entries[np.argsort(self._features)], bounds_of(counts).astype(index)

    @staticmethod
    def suits(space: Space) -> bool:
        """Whether this is likely to save much memory. Weights with a prior are not zero, so they save none."""
        if len(space.blocks) != 1 or space.kernel_block is not None or len(space.prior) != space.n_plain:
            return False
        rows = space.blocks[0].rows
        return isinstance(rows, SparseRows) and space.size >= FEWEST_WEIGHTS

    @property
    def size(self) -> int:
        return self.n_plain + self._n_numbers * self._n_parts

    @property
    def largest_size(self) -> int:
        return self.n_plain + self.blocks[0].size

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The rows are renumbered in place, since a copy would take a third of what this layout saves."""
        _translate(self._rows.indices, self._numbers)
        try:
            yield
        finally:
            features = np.zeros(self._n_numbers, np.int32)
            features[self._numbers] = np.arange(len(self._numbers))
            _translate(self._rows.indices, features)
            self._rows.indices[self._entries] = self._features

    def admit(self, cells: np.ndarray) -> None:
        rows = cells[cells[:, 0] == 0, 1]
        rows = rows[self._is_waiting[rows]]
        if len(rows):
            rows = rows[np.diff(rows, prepend=-1) != 0]  # A row's cells are mostly side by side.
            self._is_waiting[rows] = False
            starts, stops = self._entries.searchsorted(self._rows.indptr[[rows, rows + 1]].astype(self._entries.dtype))
            self._give_numbers(self._features[ranges(starts, stops)])

    def _give_numbers(self, features: np.ndarray) -> None:
        """Number those that have none, in order of appearance, since their grouping into calls depends on threads."""
        features = features[self._numbers[features] == 0]
        features = features[np.sort(np.unique(features, return_index=True)[1])]
        starts, stops = self._bounds[features], self._bounds[features + 1]
        self._n_numbers += len(features)
        self._numbers[features] = numbers = np.arange(self._n_numbers - len(features), self._n_numbers)
        self._rows.indices[self._by_feature[ranges(starts, stops)]] = numbers.repeat(stops - starts)

    def own_order(self, values: np.ndarray) -> np.ndarray:
        """Features that have no number yet are left out."""
        result = np.zeros(len(values) + 1)
        result[self.n_plain + self._numbers] = values[self.n_plain :]
        result[: self.n_plain + 1] = *values[: self.n_plain], 0.0
        return result

    def given_order(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values[: self.n_plain], values[self.n_plain :].take(self._numbers)])

    def matrix(self, w: np.ndarray, b: int) -> np.ndarray:
        """This has as many features as `w` has room for."""
        return w[self.n_plain :].reshape(-1, self._n_parts)

    def put(self, w: np.ndarray, b: int, first: int, weights: np.ndarray) -> None:
        """The features are those of `given`. `w` must have room for the ones that this gives a number."""
        used = np.flatnonzero(weights.any(axis=1))
        self._give_numbers(first + used)
        self.matrix(w, b)[self._numbers[first + used]] = weights[used]

    def _some_weights(self, w: np.ndarray, b: int, features: slice) -> np.ndarray:
        return self.matrix(w, b).take(self._numbers[features], axis=0)

    def scores(self, w: np.ndarray, b: int, rows: np.ndarray) -> np.ndarray:
        matrix = self.matrix(w, b)
        if len(matrix) < self._n_numbers:
            raise ValueError("these weights are from before the space grew")
        return multiply(replace(self._rows, n_features=len(matrix)), rows, matrix)


def _translate(indices: np.ndarray, table: np.ndarray) -> None:
    for start in range(0, len(indices), _ENTRIES_AT_ONCE):
        piece = indices[start : start + _ENTRIES_AT_ONCE]
        piece[:] = table.take(piece)
