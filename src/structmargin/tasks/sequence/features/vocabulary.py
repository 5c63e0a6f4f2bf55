"""Counting named features, and numbering those that a model keeps."""

from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.limits import FEATURE_INDEX
from structmargin.native.jit import no_alloc_kernel
from structmargin.storage.checks import integers, require

from .attributes import Attributes
from .lexicon import Lexicon, hashes
from .strings import Strings

_INDEXING = Lock()  # a new lexicon writes to the names, and several threads may make a model's first call


class Vocabulary:
    """Features known by name."""

    def __init__(self, names: Strings) -> None:
        self._names = names

    @cached_property
    def _lexicon(self) -> Lexicon:
        with _INDEXING:
            lexicon = vars(self).get("_lexicon") or Lexicon(self._names)
        require(len(lexicon) == len(self._names), "the model's feature names repeat")
        return lexicon

    def __len__(self) -> int:
        return len(self._names)

    def find(self, names: Strings) -> np.ndarray:
        return self._lexicon.find(names)

    def names(self, indices: np.ndarray, columns: list[str] | None = None) -> list[str]:
        return self._names.texts(indices)

    def select(self, kept: np.ndarray) -> "Vocabulary":
        return Vocabulary(self._names.take(kept))

    def to_state(self) -> dict[str, Any]:
        return {"names": self._names.to_state()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self._names,)


class Positions:
    """Features known by a number below `size`: a matrix's columns, or hash buckets. `kept=None` keeps them all."""

    def __init__(self, size: int, kept: np.ndarray | None = None) -> None:
        self.size, self._kept = size, kept

    @cached_property
    def _numbers(self) -> np.ndarray:
        numbers = np.zeros(self.size + 1, np.int32)  # each plus 1, so that pages with no feature are never touched
        numbers[self._kept] = np.arange(1, len(self) + 1)
        return numbers

    def __len__(self) -> int:
        return self.size if self._kept is None else len(self._kept)

    def number(self, positions: np.ndarray) -> np.ndarray:
        """The feature at each position, or -1."""
        if self._kept is None:
            return np.where(positions < self.size, positions, -1)
        return self._numbers.take(positions, mode="clip") - 1

    def find(self, names: Strings) -> np.ndarray:
        return self.number(_buckets(names, self.size))

    def names(self, indices: np.ndarray, columns: list[str] | None = None) -> list[str]:
        return [columns[position] if columns else f"x{position}" for position in self._positions(indices)]

    def select(self, kept: np.ndarray) -> "Positions":
        return Positions(self.size, self._positions(kept).astype(np.int32))

    def _positions(self, indices: np.ndarray) -> np.ndarray:
        return indices if self._kept is None else self._kept[indices]

    def to_state(self) -> dict[str, Any]:
        return {"size": self.size, "kept": self._kept}

    def __reduce__(self) -> tuple[Any, ...]:
        return Positions, (self.size, self._kept)


Index = Vocabulary | Positions


def restore_index(state: Any) -> Index:
    require(isinstance(state, dict), "the features are missing")
    if "names" in state:
        return Vocabulary(Strings.from_state(state["names"], "the list of feature names"))
    size, kept = state.get("size"), state.get("kept")
    require(type(size) is int and 0 < size < 2**31, "the number of features is out of range")
    FEATURE_INDEX.check(size - 1, "the model")
    return Positions(size, None if kept is None else integers(kept, (None,), "the list of features", size))


class Tally:
    """How often each feature occurs, under a provisional number: in order of first occurrence, or its hash bucket."""

    def __init__(self, n_hash: int | None) -> None:
        self._n_hash = n_hash
        self._lexicon = Lexicon()
        self._counts = np.zeros(n_hash or 0, np.int64)

    def add(self, attributes: Attributes) -> np.ndarray:
        """Count a batch. Returns the provisional number of each entry."""
        numbers = entries(attributes, self._numbers(attributes.names))
        np.add.at(self._counts, numbers, 1)
        return numbers

    def merge(self, other: "Tally") -> None:
        numbers = np.arange(self._n_hash) if self._n_hash else self._numbers(other._lexicon.strings)
        self._counts[numbers] += other._counts[: len(numbers)]

    def _numbers(self, names: Strings) -> np.ndarray:
        if self._n_hash:
            return _buckets(names, self._n_hash)
        numbers = self._lexicon.add(names)
        if len(self._lexicon) > len(self._counts):
            self._counts = np.concatenate([self._counts, np.zeros(len(self._lexicon), np.int64)])
        return numbers

    def freeze(self, min_count: int) -> tuple[Index, np.ndarray]:
        """The features that occur often enough, and the final number, or -1, for each provisional one.

        Frequent features come first, so that their weights stay in the cache. A sequence's rare ones stay together.
        """
        kept = np.flatnonzero(self._counts >= min_count).astype(np.int32)
        rank = 0xFFFF - np.minimum(self._counts[kept], 0xFFFF)
        kept = kept[np.argsort(rank.astype(np.uint16), kind="stable")]
        numbers = np.full(len(self._counts), -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        return Positions(self._n_hash, kept) if self._n_hash else Vocabulary(self._lexicon.strings.take(kept)), numbers


def entries(attributes: Attributes, numbers: np.ndarray) -> np.ndarray:
    """From a number for each name to one for each entry."""
    return numbers if attributes.slots is None else numbers.take(attributes.slots)


def known_rows(indptr: np.ndarray, numbers: np.ndarray, values: np.ndarray, n_features: int) -> SparseRows:
    """Rows without the entries numbered -1. The arrays must have the types that `SparseRows` holds."""
    if not len(numbers) or numbers.item(numbers.argmin()) >= 0:  # for a few numbers, `min` takes far longer
        return SparseRows(indptr, numbers, values, n_features)
    new_indptr, new_numbers = np.zeros(len(indptr), np.int64), np.empty(len(numbers), np.int32)
    new_values = np.empty(len(values))
    count = _keep_known(indptr, numbers, values, new_indptr, new_numbers, new_values)
    return SparseRows(new_indptr, new_numbers[:count], new_values[:count], n_features)


@no_alloc_kernel
def _keep_known(
    indptr: np.ndarray,
    numbers: np.ndarray,
    values: np.ndarray,
    new_indptr: np.ndarray,
    new_numbers: np.ndarray,
    new_values: np.ndarray,
) -> int:
    count = 0
    for row in range(len(indptr) - 1):
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            new_numbers[np.uint64(count)] = numbers[k]
            if len(values):
                new_values[np.uint64(count)] = values[k]
            count += numbers[k] >= 0
        new_indptr[row + 1] = count
    return count


def _buckets(names: Strings, n_hash: int) -> np.ndarray:
    return (hashes(names) % np.uint64(n_hash)).astype(np.int32)
