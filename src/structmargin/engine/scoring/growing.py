"""What the layouts of the weights share that give memory only to the weights that training changes."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from structmargin.storage.migrations import State

from .rows import SparseRows
from .scorers import LinearScorer, Scorer
from .space import Space

FEWEST_WEIGHTS = 2**22  # 32 MB. Fewer stay in the processor's cache, where such a layout would only cost time.
_WEIGHTS_AT_ONCE = 2**17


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
    def _some_weights(self, w: np.ndarray, b: int, features: slice) -> np.ndarray:
        """A copy of some features' weights in a sparse block, by parts. The features are those of `given`."""

    def block_norm(self, w: np.ndarray) -> float:
        return float(w[self.n_plain :] @ w[self.n_plain :])

    def _scorer(self, w: np.ndarray, b: int) -> Scorer:
        block = self.given.blocks[b]
        if not isinstance(block.rows, SparseRows):
            return super()._scorer(w, b)
        n_features, bits, values = block.rows.shape[1] - block.intercept, [], []
        step = 8 * -(-_WEIGHTS_AT_ONCE // (8 * block.n_parts))  # so that each run of features starts on a byte
        for first in range(0, max(n_features, 1), step):
            weights = self._some_weights(w, b, slice(first, min(first + step, n_features))).ravel()
            bits.append(np.packbits(present := weights != 0))
            values.append(weights.take(np.flatnonzero(present)))
        intercept = self._some_weights(w, b, slice(-1, None))[0].copy() if block.intercept else None
        state = {"present": np.concatenate(bits), "values": np.concatenate(values), "intercept": intercept}
        return _DeferredScorer(state, n_features, block.n_parts)


class _DeferredScorer(LinearScorer):
    """Holds the weights as a model file does, and builds the whole matrix when it is first needed."""

    def __init__(self, state: State, n_features: int, n_parts: int) -> None:
        self._state, self.intercept, self.n_features, self.n_parts = state, state["intercept"], n_features, n_parts

    @cached_property
    def matrix(self) -> np.ndarray:  # type: ignore[override]
        return LinearScorer.from_state(self._state, self.n_features, self.n_parts).matrix

    def to_state(self) -> State:
        return super().to_state() if "matrix" in vars(self) else self._state | {"intercept": self.intercept}
