"""An earlier model's weights, as they lie in a new problem's space."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .scoring.scorers import LinearScorer

if TYPE_CHECKING:  # It imports Numba, which some models do not need to predict.
    from .scoring.space import Space

NEW = -1  # stands for the earlier position of what the earlier model lacks
_WEIGHTS_AT_ONCE = 2**17


def positions(keys: Iterable[Hashable], earlier: Iterable[Hashable]) -> np.ndarray:
    """Where each key is among the earlier ones."""
    numbers = {key: at for at, key in enumerate(earlier)}
    return np.array([numbers.get(key, NEW) for key in keys], np.int64)


def prefix(n: int, n_earlier: int) -> np.ndarray:
    """The positions of n things that are known by their numbers."""
    return np.r_[np.arange(min(n, n_earlier)), np.full(max(n - n_earlier, 0), NEW)]


def pair_positions(labels: np.ndarray, n_earlier: int) -> np.ndarray:
    """From the positions of labels to those of all ordered pairs."""
    first, second = labels[:, None], labels[None]
    return np.where((first == NEW) | (second == NEW), NEW, first * n_earlier + second).ravel()


def gathered(values: np.ndarray, places: np.ndarray, axis: int = 0) -> np.ndarray:
    """The values at these positions along an axis, with 0 for what is new."""
    if not values.shape[axis]:
        return np.zeros((*values.shape[:axis], len(places), *values.shape[axis + 1 :]))
    found = values.take(places, axis, mode="clip")
    np.moveaxis(found, axis, 0)[places == NEW] = 0.0
    return found


class Inherited(NamedTuple):
    """One block's earlier weights, and the earlier position of each of its present features and parts."""

    scorer: LinearScorer
    features: np.ndarray  # without the constant one
    parts: np.ndarray
    new_intercept: float = 0.0  # of a new part

    def matrix(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The weights of some present features, by the present parts."""
        rows = gathered(self.scorer.matrix, self.features[chosen])
        return rows if np.array_equal(self.parts, np.arange(self.scorer.n_parts)) else gathered(rows, self.parts, 1)

    @property
    def intercept(self) -> np.ndarray:
        if self.scorer.intercept is None:
            return np.zeros(len(self.parts))
        return np.where(self.parts == NEW, self.new_intercept, gathered(self.scorer.intercept, self.parts))


class Inheritance(NamedTuple):
    """The earlier weights for each block of a space, and for its plain vector."""

    blocks: list[Inherited]
    plain: np.ndarray

    def write(self, space: "Space", w: np.ndarray) -> None:
        """Put the weights into a flat vector whose blocks are 0."""
        space.plain(w)[:] = self.plain
        space.clip(w)
        for b, inherited in enumerate(self.blocks):
            width, step = len(inherited.features), 1 + _WEIGHTS_AT_ONCE // len(inherited.parts)
            for first in range(0, width, step):
                space.put(w, b, first, inherited.matrix(slice(first, first + step)))
            if space.blocks[b].intercept:
                space.put(w, b, width, inherited.intercept[None])
