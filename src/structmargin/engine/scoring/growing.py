"""What the layouts of the weights share that give memory only to the weights that training changes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from structmargin.storage.migrations import State

from .rows import SparseRows
from .scorers import LinearScorer, Scorer
from .space import Space

FEWEST_WEIGHTS = 2**22  # 32 MB. Fewer stay in the processor's cache, where such a layout would only cost time.
_WEIGHTS_AT_ONCE = 2**17
Reader = Callable[[slice], np.ndarray]  # gives a copy of some features' weights, by parts


class GrowingSpace(Space, ABC):
    """`size` grows during training, and a shorter vector from before stands for one that is padded with zeros.

    Where a weight lies depends on the run, so flat vectors mean nothing to another run or process.
    """

    def __init__(self, space: Space) -> None:
        self.__dict__.update(vars(space))
        self._given = space

    @property
    def given(self) -> Space:
        return self._given

    @abstractmethod
    def _reader(self, w: np.ndarray, b: int) -> Reader:
        """For a sparse block, by the features of `given`. It must not keep the rows alive."""

    def block_norm(self, w: np.ndarray) -> float:
        return float(w[self.n_plain :] @ w[self.n_plain :])

    def _scorer(self, w: np.ndarray, b: int) -> Scorer:
        block = self.given.blocks[b]
        if not isinstance(block.rows, SparseRows):
            return super()._scorer(w, b)
        read = self._reader(w, b)
        intercept = read(slice(-1, None))[0].copy() if block.intercept else None
        return _DeferredScorer(read, block.rows.n_features - block.intercept, block.n_parts, intercept)


class _DeferredScorer(LinearScorer):
    """Holds the weights as training left them, and builds the whole matrix when it is first needed."""

    def __init__(self, read: Reader, n_features: int, n_parts: int, intercept: np.ndarray | None) -> None:
        self._read: Reader | None = read
        self.intercept, self.n_features, self.n_parts = intercept, n_features, n_parts

    def _runs(self) -> list[slice]:
        """Runs of features, each of which starts on a byte of the stored bits."""
        step = 8 * -(-_WEIGHTS_AT_ONCE // (8 * self.n_parts))
        return [slice(first, min(first + step, self.n_features)) for first in range(0, self.n_features, step)]

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        if (read := self._read) is None:  # Another thread has just built it.
            return cast(np.ndarray, vars(self)["matrix"])
        matrix = np.empty((self.n_features, self.n_parts))
        for run in self._runs():
            matrix[run] = read(run)
        vars(self)["matrix"], self._read = matrix, None
        return matrix

    def to_state(self) -> State:
        if (read := self._read) is None or not self.n_features:
            return super().to_state()
        bits, values = [], []
        for run in self._runs():
            weights = read(run).ravel()
            bits.append(np.packbits(present := weights != 0))
            values.append(weights.take(np.flatnonzero(present)))
        return {"present": np.concatenate(bits), "values": np.concatenate(values), "intercept": self.intercept}
