"""The alternatives to the best tagging: the k best taggings, and the max-marginals."""

import heapq
from itertools import count

import numpy as np

from .chain import Sweep


def max_marginals(sweep: Sweep) -> np.ndarray:
    """The best score of a tagging that gives each token each label, as (tokens, K), from a decoded sweep."""
    backward, k = Sweep(sweep.lattice.reversed()), sweep.lattice.n_labels
    backward.decode()
    return sweep.forward[:, :k] + backward.incoming[::-1, :k]


def k_best(sweep: Sweep, sequence: int, k: int) -> list[tuple[np.ndarray, float]]:
    """Up to k distinct allowed paths with their scores, best first, from a decoded sweep.

    Each path but the first branches off an earlier one: it keeps that path's suffix after some token, takes another
    label there, and continues backwards with the best prefix. Paths may branch off it only within that prefix, its
    `free` tokens, so none is found twice.
    """
    lo, hi = sweep.lattice.starts[sequence : sequence + 2].tolist()
    path = sweep.paths[lo:hi]
    if lo == hi:
        return [(path, 0.0)]
    score, free = float(sweep.forward[hi - 1, path[-1]]), hi - lo
    found = [(path, score)]
    queue: list[tuple[float, int, np.ndarray, int, int]] = []
    tie_breaker = count()
    while len(found) < k:
        regrets = _regrets(sweep, lo, path, free)
        for cell in np.argsort(regrets, axis=None, kind="stable")[: k - len(found)].tolist():
            token, label = divmod(cell, regrets.shape[1])
            if regrets[token, label] < np.inf:
                heapq.heappush(queue, (float(regrets[token, label]) - score, next(tie_breaker), path, token, label))
        if not queue:
            break
        negated, _, parent, free, label = heapq.heappop(queue)
        path, score = parent.copy(), -negated
        path[free] = label
        sweep.complete(path, lo, lo + free)
        found.append((path, score))
    return found


def _regrets(sweep: Sweep, lo: int, path: np.ndarray, free: int) -> np.ndarray:
    """The score given up by branching off the path to each other label, at each of its first `free` tokens."""
    lattice, k = sweep.lattice, sweep.lattice.n_labels
    reached = sweep.forward[lo : lo + free, :k].copy()
    inner = min(free, len(path) - 1)
    reached[:inner] += lattice.pairs[lattice.into(np.arange(lo + 1, lo + inner + 1)), :, path[1 : inner + 1]]
    taken = np.arange(free), path[:free]
    regrets = reached[taken][:, None] - reached
    regrets[taken] = np.inf
    return regrets
