"""A kernel block during training: coefficients on the training rows, and the scores that they give those rows."""

import numpy as np

from structmargin.native.threads import Threads

from .kernels import Kernel, Points, gram, tiles
from .rows import Rows

_CHUNK = 512  # rows whose kernel values are computed together


class Expansion:
    """Adds changes of the coefficients to the scores of all training rows, through a cache of kernel rows."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self.kernel = kernel
        self.points = Points.of(rows)
        n = len(rows)
        capacity = 0 if kernel.kind == "precomputed" else min(n, kernel.cache_bytes // (8 * max(n, 1)))
        self._cache = np.empty((capacity, n))  # pages are touched only when filled
        self._slot = np.full(n, -1)
        self._owner = np.zeros(0, np.int64)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The Gram matrix of some rows."""
        out, slots, points = np.empty((len(rows), len(rows))), self._slot[rows], self.points[rows]
        for k in np.flatnonzero(slots >= 0):
            self._cache[slots[k]].take(rows, out=out[k], mode="clip")
        missing = np.flatnonzero(slots < 0)
        for tile in tiles(len(missing), len(rows)):
            out[missing[tile]] = gram(self.kernel, points[missing[tile]], points)
        return out

    def add_to_scores(
        self, rows: np.ndarray, change: np.ndarray, scores: np.ndarray, in_use: np.ndarray, threads: Threads
    ) -> None:
        """`scores += K[:, rows] @ change`. `in_use` is the coefficients, whose zero rows may leave the cache."""
        cached = self._slot[rows] >= 0
        for group, step in ((np.flatnonzero(cached), self._read), (np.flatnonzero(~cached), self._compute)):
            for start in range(0, len(group), _CHUNK):
                chosen = group[start : start + _CHUNK]
                step(rows[chosen], change[chosen], scores, in_use, threads)

    def _read(self, rows: np.ndarray, change: np.ndarray, scores: np.ndarray, _: np.ndarray, threads: Threads) -> None:
        slots = self._slot[rows]

        def add(tile: slice) -> None:
            scores[tile] += self._cache[slots, tile].T @ change

        threads.map(add, tiles(len(scores), len(rows)))

    def _compute(
        self, rows: np.ndarray, change: np.ndarray, scores: np.ndarray, in_use: np.ndarray, threads: Threads
    ) -> None:
        points, slots = self.points[rows], self._free_slots(len(rows), in_use)

        def add(tile: slice) -> None:
            values = gram(self.kernel, points, self.points[tile])
            self._cache[slots, tile] = values[: len(slots)]
            scores[tile] += values.T @ change

        threads.map(add, tiles(len(scores), len(rows)))
        self._owner[slots] = rows[: len(slots)]
        self._slot[rows[: len(slots)]] = slots

    def _free_slots(self, wanted: int, in_use: np.ndarray) -> np.ndarray:
        """Passes go round all rows, so evicting the oldest would never hit. Only rows without weight are evicted."""
        filled = len(self._owner)
        fresh = np.arange(filled, min(filled + wanted, len(self._cache)))
        stale = np.flatnonzero(~in_use[self._owner].any(axis=1))[: wanted - len(fresh)]
        self._slot[self._owner[stale]] = -1
        self._owner = np.concatenate([self._owner, np.zeros(len(fresh), np.int64)])
        return np.concatenate([fresh, stale])
