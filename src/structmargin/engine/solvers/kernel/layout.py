"""The scores and the kernel values that a window holds.

Cells of different parts are orthogonal, so a step on a cell changes the scores of its own part alone. A window holds
some cells and, for each part, the Gram matrix of the rows that it has in that part. Where most rows occur in most
parts, as with two classes, all parts have the same rows and share one matrix.

A *slot* is a place in the window's vector of scores: one of those cells, or a weight outside the kernel block, whose
score is the weight itself.
"""

from functools import cached_property

import numpy as np

from structmargin.engine.scoring.gram_rows import Values
from structmargin.engine.scoring.space import Space
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of, ranges

from .sweep import Slots

_SHARING = 1.9  # One matrix is shared where the parts' own would hold at least so many times its values.


class Layout:
    """The slots for the cells that a matrix of rows by parts marks. The cells come first, by part and then by row."""

    def __init__(self, space: Space, cells: np.ndarray) -> None:
        assert space.kernel_block is not None
        self._space, self._first, self._size = space, space.offsets[space.kernel_block], cells.size
        self.parts, self.rows = np.divmod(np.flatnonzero(cells.T), len(cells))
        sizes, distinct = np.bincount(self.parts), np.flatnonzero(np.bincount(self.rows))
        self._in_use = np.flatnonzero(sizes)
        self._sizes = sizes[self._in_use]
        self._is_shared = bool(len(distinct) and np.sum(self._sizes**2) >= _SHARING * len(distinct) ** 2)
        if self._is_shared:
            self.parts, self.rows = np.repeat(self._in_use, len(distinct)), np.tile(distinct, len(self._in_use))
            self._sizes[:] = len(distinct)
        self._bounds = bounds_of(self._sizes)
        self.n_values = int(np.sum(self._sizes[: 1 if self._is_shared else None] ** 2))
        self.others = np.r_[: self._first, self._first + 2 * cells.size : space.size]
        # Each slot's index in the flat weights: of its coefficient, and of its score.
        self.columns = np.concatenate([self._first + self.rows * cells.shape[1] + self.parts, self.others])
        self.score_columns = self.columns.copy()
        self.score_columns[: len(self.rows)] += cells.size

    @cached_property
    def places(self) -> np.ndarray:
        """The slot of each flat weight, or −1."""
        places = np.full(self._space.size, -1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places

    def scores(self, change: np.ndarray, threads: Threads, single: bool) -> np.ndarray:
        """What a change of the flat weights adds to each slot's score."""
        expansion, coefficients = self._space.expansion, self._space.kernel_views(change)[0]
        scores = np.concatenate([np.zeros(len(self.rows)), change[self.others]])
        if not coefficients.any():
            return scores
        for k in range(1 if self._is_shared else len(self._sizes)):
            parts = self._in_use if self._is_shared else self._in_use[k : k + 1]
            own, start = coefficients[:, parts], self._bounds[k]
            changed = np.flatnonzero(own.any(axis=1))
            added = expansion.scores(self.rows[start : self._bounds[k + 1]], changed, own[changed], threads, single)
            scores[start : start + added.size] = added.T.ravel()
        return scores

    def grams(self, values: np.ndarray, threads: Threads) -> tuple[Slots, Values]:
        """Write the Gram matrices end to end, and then a 1, which is the Gram matrix of each other weight."""
        sizes, bounds, floor = self._sizes, self._bounds, self._space.floor
        values[-1], starts = 1.0, np.zeros_like(sizes) if self._is_shared else bounds_of(sizes**2)[:-1]

        def fill(k: int) -> None:
            matrix = values[starts[k] : starts[k] + sizes[k] ** 2].reshape(sizes[k], sizes[k])
            self._space.expansion.among(self.rows[bounds[k] : bounds[k + 1]], matrix)

        threads.map(fill, range(1 if self._is_shared else len(sizes)))
        n_cells, n = len(self.rows), len(self.columns)
        slots = Slots(np.full(n, self.n_values), np.arange(n), np.ones(n, np.int64), np.full(n, -np.inf))
        slots.first[:n_cells], slots.length[:n_cells] = np.repeat(bounds[:-1], sizes), np.repeat(sizes, sizes)
        slots.row[:n_cells] = np.repeat(starts, sizes) + ranges(0 * sizes, sizes) * slots.length[:n_cells]
        slots.floor[n_cells : n_cells + len(floor)] = floor
        return slots, Values.of(values)
