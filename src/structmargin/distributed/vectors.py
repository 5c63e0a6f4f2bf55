"""Compiled work on the shards' changes of the weights, which are long sparse vectors."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from structmargin.engine.scoring.space import Space
from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import bounds_of

_WINDOW = 2**15  # weights; the vectors meet in a dense stretch of this length, which stays in the cache


class Changes(NamedTuple):
    """Sparse vectors with rising indices, laid end to end."""

    bounds: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, indices: list[np.ndarray], values: list[np.ndarray]) -> "Changes":
        return cls(
            bounds_of(np.array([len(each) for each in indices])), np.concatenate(indices), np.concatenate(values)
        )

    def products(self, scaled: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With `scaled` in place of the values on one side: the vectors' products with each other, and with w."""
        count = len(self.bounds) - 1
        gram, with_w = np.zeros((count, count)), np.zeros(count)
        _products(self._cuts(), self.indices, self.values, scaled, w, np.zeros(_WINDOW), gram, with_w)
        return gram + np.tril(gram, -1).T, with_w

    def combine(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ step·vector, as distinct indices and their values."""
        indices, values = np.empty_like(self.indices), np.empty_like(self.values)
        count = _combine(self._cuts(), self.indices, self.values, steps, np.zeros(_WINDOW), indices, values)
        return indices[:count], values[:count]

    def _cuts(self) -> np.ndarray:
        """Where each window starts in each vector, and a last row of the vectors' ends."""
        starts = np.arange(0, int(self.indices.max(initial=0)) + 1, _WINDOW, dtype=self.indices.dtype)
        columns = [np.append(a + self.indices[a:b].searchsorted(starts), b) for a, b in pairwise(self.bounds)]
        return np.column_stack(columns).astype(np.uint64)


def scaled_by_feature(space: Space, indices: np.ndarray, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each value times the factor of its weight's feature. No factors mean 1."""
    if not len(factors):
        return values
    out = np.empty_like(values)
    dense, parts, widths, offsets = space.layout()
    _scale(indices, values, factors, dense, parts, widths, offsets, out)
    return out


@no_alloc_kernel
def _scale(
    indices: np.ndarray,
    values: np.ndarray,
    factors: np.ndarray,
    dense: np.ndarray,
    parts: np.ndarray,
    widths: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    for k in range(len(indices)):
        group = first = 0
        while group + 1 < len(offsets) and indices[k] >= offsets[group + 1]:
            first += widths[group]
            group += 1
        at = indices[k] - offsets[group]
        out[k] = values[k] * factors[first + (at % widths[group] if dense[group] else at // parts[group])]


@no_alloc_kernel
def _products(
    cuts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    scaled: np.ndarray,
    w: np.ndarray,
    zeros: np.ndarray,
    gram: np.ndarray,
    with_w: np.ndarray,
) -> None:
    """Fills the lower triangle of `gram`."""
    for window in range(len(cuts) - 1):
        for a in range(len(with_w)):
            along = 0.0
            for k in range(cuts[window, a], cuts[window + 1, a]):
                along += scaled[k] * w[np.uint64(indices[k])]
                zeros[indices[k] & (_WINDOW - 1)] = scaled[k]
            with_w[a] += along
            for b in range(a + 1):
                total = 0.0
                for k in range(cuts[window, b], cuts[window + 1, b]):
                    total += values[k] * zeros[indices[k] & (_WINDOW - 1)]
                gram[a, b] += total
            for k in range(cuts[window, a], cuts[window + 1, a]):
                zeros[indices[k] & (_WINDOW - 1)] = 0.0


@no_alloc_kernel
def _combine(
    cuts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    steps: np.ndarray,
    zeros: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> int:
    count = 0
    for window in range(len(cuts) - 1):
        for a in range(len(steps)):
            for k in range(cuts[window, a], cuts[window + 1, a]):
                zeros[indices[k] & (_WINDOW - 1)] += steps[a] * values[k]
        for a in range(len(steps)):
            for k in range(cuts[window, a], cuts[window + 1, a]):
                place = indices[k] & (_WINDOW - 1)
                out_indices[count], out_values[count], zeros[place] = indices[k], zeros[place], 0.0
                count += out_values[count] != 0.0
    return count


def warmup() -> None:
    """Compile this file's kernels."""
    ones = np.ones(1)
    changes = Changes.of([np.zeros(1, np.int32)], [ones])
    changes.products(scaled_by_feature(Space([], 1), changes.indices, changes.values, ones), ones)
    changes.combine(ones)
