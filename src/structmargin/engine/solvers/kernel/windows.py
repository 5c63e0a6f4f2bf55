"""Optimising the dual with a kernel, on as many examples at a time as the cache has room for.

Keeping all scores up to date would cost a kernel value for each training row in each step. A *window* keeps only the
scores of some examples' cells that are stored, or are likely to be. This module chooses the windows.
"""

import math

import numpy as np
from scipy import sparse

from structmargin.engine.dual.state import Dual
from structmargin.native.threads import Threads

from ..oracle import Oracle
from .layout import Layout
from .pool import CellNumbers, Pool
from .qp import Groups, Point, WindowQP
from .window import NEAR, Effort, Window, discourage

_LEAST_BYTES = 2**23  # of a window, however small the cache is
# The rest were chosen by trial, and affect only the speed.
_MOST_DAMPING, _RECOVERY = 12.0, 1.5  # A damping that proved too high may rise again by this factor in each pass.
_FEW_ROWS = 256  # Up to so many rows, a window holds all their cells.
_SHRUNK = 0.93  # the scale of the weights in the searches for likely cells
_DEPTH, _ROOMY = 2, 0.25  # of those searches, while the windows take less than this share of the cache; else 1


class Windows:
    """Improves the dual variables. The scores in w must be those of its coefficients, and the caller renews both."""

    def __init__(
        self, dual: Dual, oracle: Oracle, row_owners: np.ndarray, threads: Threads, random: np.random.Generator
    ) -> None:
        self._dual, self._space, self._oracle = dual, dual.space, oracle
        self._row_owners, self._threads, self._random = row_owners, threads, random
        self._numbers = CellNumbers(dual.space)
        self._bytes = max(dual.space.expansion.window_bytes, _LEAST_BYTES)
        self._memory, self._used = np.empty(0, np.uint8), 0  # `_used` is the bytes of the last window
        self._most_damping = _MOST_DAMPING

    def improve(self, examples: np.ndarray, effort: Effort) -> None:
        """Solve each window once. `examples` includes all that have constraints, and `effort.gap` is for them all."""
        dual = self._dual
        pool = Pool.stored(dual.sets.flat(), dual.sets.beta, self._numbers)
        if not len(pool.beta):
            return
        groups = Groups.of(pool.owners, dual.capacity, dual.softness)
        near, may_move = groups.near(pool.beta, dual.stored_violations(dual.w), NEAR * pool.offsets)
        chosen, cells = np.zeros(dual.n_examples, bool), self._cells(pool.matrix[near])
        chosen[groups.examples[may_move]] = True
        if effort.searching:
            likely = self._likely_cells(examples)
            chosen[self._row_owners[(likely & ~cells).any(axis=1)]] = True
            cells |= likely
        pools = [pool.select(np.where(near, ~chosen[pool.owners], not effort.searching))]
        windows = self._split(np.flatnonzero(chosen), cells, 4 if effort.single else 8)
        if len(windows) > 1:  # Each window spoils the others, so none is worth solving as far.
            effort = effort._replace(gap=effort.gap / len(windows), max_sweeps=effort.max_sweeps // 2)
        change = np.zeros(self._space.size)  # of Σ β a, by the windows so far
        self._most_damping = min(_RECOVERY * self._most_damping, _MOST_DAMPING)
        while windows:
            own, layout = windows.pop()
            pools.append(self._solve(own, pool.select(near & np.isin(pool.owners, own)), layout, change, effort))
        dual.load(Pool.join(pools)[0].to_state(dual.n_examples, self._numbers))

    def _cells(self, matrix: sparse.csr_array) -> np.ndarray:
        """For each row and part of the kernel block, whether these constraints have that cell."""
        used = np.zeros(self._space.size, bool)
        used[matrix.indices[matrix.indices < len(used)]] = True
        return self._space.kernel_views(used)[0]

    def _likely_cells(self, examples: np.ndarray) -> np.ndarray:
        """Those of the outputs that slightly shorter weights violate, and of the next best, or all if they are few."""
        w = _SHRUNK * self._dual.w
        likely = np.zeros(self._space.kernel_views(w)[0].shape, bool)
        if len(rows := np.flatnonzero(np.isin(self._row_owners, examples))) <= _FEW_ROWS:
            likely[rows] = True
            return likely
        for _ in range(_DEPTH if self._used < _ROOMY * self._bytes else 1):
            found = self._oracle.search(examples, w, False)
            own = found.cells[:, 0] == self._space.kernel_block
            likely[found.cells[own, 1], found.cells[own, 2]] = True
            discourage(self._space, w, found, own)
            examples = np.unique(found.example)
        return likely

    def _split(self, examples: np.ndarray, cells: np.ndarray, value_bytes: int) -> list[tuple[np.ndarray, Layout]]:
        """Deal examples at random into windows that fit the cache, or that have just one example."""
        if not len(examples):
            return []
        layout = Layout(self._space, cells & np.isin(self._row_owners, examples)[:, None])
        excess = layout.n_values * value_bytes / self._bytes
        if excess <= 1 or len(examples) == 1:
            return [(examples, layout)]
        count = min(math.ceil(1.03 * math.sqrt(excess)), len(examples))  # The shares are not quite equal.
        shares = np.array_split(self._random.permutation(examples), count)
        return [window for share in shares for window in self._split(np.sort(share), cells, value_bytes)]

    def _solve(self, examples: np.ndarray, pool: Pool, layout: Layout, change: np.ndarray, effort: Effort) -> Pool:
        """Returns the examples' constraints with their new β, and adds the change of Σ β a to `change`."""
        dual, dtype = self._dual, np.dtype(np.float32 if effort.single else np.float64)
        scores, unclipped = dual.w[layout.score_columns], dual.iterate.unclipped
        scores[len(layout.rows) :][: len(unclipped)] = unclipped
        scores += layout.scores(change, self._threads, effort.single)
        if len(self._memory) < (wanted := (layout.n_values + 1) * dtype.itemsize):
            self._memory = np.empty(max(wanted, min(4 * wanted, self._bytes + 8)), np.uint8)
        self._used = wanted
        grams = layout.grams(self._memory[:wanted].view(dtype), self._threads)
        qp = WindowQP(*grams, Point(pool.beta, np.zeros(len(scores)), scores), self._most_damping)
        pool = Window(dual, self._numbers, layout, qp, examples, pool).solve(effort, self._oracle, self._random)
        change[layout.columns] += qp.best.moved
        self._most_damping = qp.most_damping
        return pool
