"""A layout of the weights that gives memory only to the features whose weights training changes.

Most features of text are rare, and about half occur only in rows that are never mislabelled. So a rare feature starts
with the number 0, whose weights stay zero. It gets a number of its own, in every row that has it, when one of those
rows is first in a constraint. The solver sees plain rows and weights, so unlike pages this costs it no time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel

from .growing import FEWEST_WEIGHTS, GrowingSpace, Reader
from .rows import SparseRows
from .space import Space
from .sparse import FIRST, by_frequency, feature_counts, multiply

_RARE = 3  # occurrences at most. Most commoner features come to have weights.
_ENTRIES_AT_ONCE = 2**16


class _Numbering(NamedTuple):
    """An *occurrence* is an entry of the rows that has a rare feature. They are counted in the rows' order."""

    indices: np.ndarray  # those of the rows
    numbers: np.ndarray  # of each feature. Until a rare one gets its own, −(1 + the index of its last occurrence).
    n_numbers: np.ndarray  # one integer: the numbers given so far, with 0
    entries: np.ndarray  # The next three are for each occurrence: its entry,
    features: np.ndarray  # its feature,
    earlier: np.ndarray  # and the occurrence of that feature before it, or −1.
    bounds: np.ndarray  # Row r has the occurrences from [r] to [r + 1].
    is_waiting: np.ndarray  # for each row, whether it has yet to be admitted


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
        counts = feature_counts(rows)
        common, n_occurrences = by_frequency(counts, _RARE), int(counts.sum(where=counts <= _RARE))
        numbers = np.zeros(rows.n_features, np.int32)
        numbers[common] = np.arange(1, len(common) + 1)
        entries, features, earlier = np.zeros((3, n_occurrences), np.int32)
        bounds, is_waiting, n_numbers = np.zeros(len(rows) + 1, np.int32), np.ones(len(rows), bool), len(common) + 1
        self._numbering = _Numbering(
            indices, numbers, np.array([n_numbers]), entries, features, earlier, bounds, is_waiting
        )

    @staticmethod
    def suits(space: Space) -> bool:
        """Whether this is likely to save much memory. Weights with a prior are not zero, so they save none."""
        if len(space.blocks) != 1 or space.kernel_block is not None or len(space.prior) != space.n_plain:
            return False
        rows = space.blocks[0].rows
        return isinstance(rows, SparseRows) and space.size >= FEWEST_WEIGHTS and len(rows.indices) < 2**31

    @property
    def size(self) -> int:
        return self.n_plain + self._numbering.n_numbers.item() * self._n_parts

    @property
    def largest_size(self) -> int:
        return self.n_plain + self.blocks[0].size

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The rows are renumbered in place, since a copy would take a third of what this layout saves."""
        own = self._numbering
        common = np.flatnonzero(own.numbers)
        features = np.zeros(len(common) + 1, np.int32)
        features[own.numbers[common]] = common
        _renumber(self._rows.indptr, own)
        try:
            yield
        finally:
            for start in range(0, len(own.indices), _ENTRIES_AT_ONCE):
                piece = own.indices[start : start + _ENTRIES_AT_ONCE]
                piece[:] = features.take(piece, mode="clip")
            own.indices[own.entries] = own.features

    def admit(self, cells: np.ndarray) -> None:
        _number_rows(cells, self._numbering)

    def own_order(self, values: np.ndarray) -> np.ndarray:
        """Features that have no number yet are left out."""
        result = np.zeros(len(values) + 1)
        result[self.n_plain + np.maximum(self._numbering.numbers, 0)] = values[self.n_plain :]
        result[: self.n_plain + 1] = *values[: self.n_plain], 0.0
        return result

    def given_order(self, values: np.ndarray) -> np.ndarray:
        return np.r_[values[: self.n_plain], values[self.n_plain :].take(self._numbering.numbers, mode="clip")]

    def matrix(self, w: np.ndarray, b: int) -> np.ndarray:
        """This has as many features as `w` has room for."""
        return w[self.n_plain :].reshape(-1, self._n_parts)

    def put(self, w: np.ndarray, b: int, first: int, weights: np.ndarray) -> None:
        """The features are those of `given`. `w` must have room for the ones that this gives a number."""
        used = np.flatnonzero(weights.any(axis=1))
        _number_features(first + used, self._numbering)
        self.matrix(w, b)[self._numbering.numbers[first + used]] = weights[used]

    def _reader(self, w: np.ndarray, b: int) -> Reader:
        return partial(_read, self.matrix(w, b), self._numbering.numbers)

    def scores(self, w: np.ndarray, b: int, rows: np.ndarray) -> np.ndarray:
        matrix = self.matrix(w, b)
        if len(w) < self.size:
            raise ValueError("these weights are from before the space grew")
        return multiply(replace(self._rows, n_features=len(matrix)), rows, matrix)


def _read(matrix: np.ndarray, numbers: np.ndarray, features: slice) -> np.ndarray:
    return matrix.take(numbers[features], axis=0, mode="clip")


@no_alloc_kernel
def _renumber(indptr: np.ndarray, own: _Numbering) -> None:
    """Give the rows the common features' numbers, and list the occurrences."""
    count = 0
    for r in range(len(indptr) - 1):
        for k in range(indptr[r], indptr[r + 1]):
            feature = np.uint64(own.indices[np.uint64(k)])
            number = own.numbers[feature]
            own.indices[np.uint64(k)] = max(number, 0)
            if number <= 0:
                own.entries[count], own.features[count], own.earlier[count] = k, feature, -1 - number
                own.numbers[feature] = -1 - count
                count += 1
        own.bounds[r + 1] = count


@force_inline
def _number(feature: int, own: _Numbering) -> None:
    if own.numbers[feature] <= 0:
        occurrence, own.numbers[feature] = -1 - own.numbers[feature], own.n_numbers[0]
        own.n_numbers[0] += 1
        while occurrence >= 0:
            own.indices[own.entries[occurrence]], occurrence = own.numbers[feature], own.earlier[occurrence]


@no_alloc_kernel
def _number_rows(cells: np.ndarray, own: _Numbering) -> None:
    for u in range(len(cells)):
        if cells[u, 0] == 0 and own.is_waiting[cells[u, 1]]:
            own.is_waiting[cells[u, 1]] = False
            for occurrence in range(own.bounds[cells[u, 1]], own.bounds[cells[u, 1] + 1]):
                _number(own.features[occurrence] + FIRST, own)


@no_alloc_kernel
def _number_features(features: np.ndarray, own: _Numbering) -> None:
    for feature in features:
        _number(feature, own)
