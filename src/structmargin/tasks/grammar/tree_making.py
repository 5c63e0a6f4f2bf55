"""From derivations to `Tree` objects.

For a short sentence, making its tree can take longer than the parse, so the work is done for a whole batch at once.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import pairwise, repeat

import numpy as np

from structmargin.native.garbage import collection_paused
from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import offsets_of

from .binarising import FOREST
from .search.cky import CHAIN, END, START
from .trees import Tree

_SETTERS = [getattr(Tree, field.name).__set__ for field in fields(Tree)]  # of words, tags, phrases and wrapper
_CACHE_SLOTS = 1024  # a power of two


class TreeMaker:
    """Undoes binarising, given the labels of the phrases that each unary chain stands for."""

    def __init__(self, chain_labels: Sequence[Sequence[str]]) -> None:
        self._names = sorted({name for chain in chain_labels for name in chain})
        number = {name: index for index, name in enumerate(self._names)}
        self._labels = np.array([number[name] for chain in chain_labels for name in chain], np.int64)
        self._label_start = offsets_of(chain_labels)
        self._n_labels = np.diff(self._label_start)

    def __call__(
        self,
        nodes: np.ndarray,
        words: Sequence[tuple[str, ...]],
        tags: Sequence[tuple[str, ...]],
        lengths: np.ndarray,
        wrapper: str | None,
    ) -> list[Tree]:
        """A tree for each sentence. A sentence of n words has the next 2n − 1 nodes.

        If `wrapper` is None, a tree with several top phrases still gets one.
        """
        count = len(lengths)
        if not len(words) == len(tags) == count or len(nodes) != 2 * lengths.sum() - count or not lengths.all():
            raise ValueError("the derivations do not fit the sentences")
        n_phrases = self._n_labels.take(nodes[:, CHAIN]).sum()
        distinct, numbers = np.empty((3, n_phrases), np.int64), np.empty(n_phrases, np.int64)
        bounds, topless, cache = np.zeros(count + 1, np.int64), np.empty(count, bool), np.full(_CACHE_SLOTS, -1)
        n_distinct = _list_phrases(
            self._label_start, self._labels, nodes, lengths, cache, distinct, numbers, bounds, topless
        )
        labels, starts, ends = distinct[:, :n_distinct].tolist()
        wrappers: Iterable[str | None] = repeat(wrapper)
        if wrapper is None and topless.any():
            wrappers = [FOREST if several else None for several in topless.tolist()]
        with collection_paused():
            shared = zip(map(self._names.__getitem__, labels), starts, ends, strict=True)
            phrases = tuple(np.fromiter(shared, object, n_distinct).take(numbers).tolist())
            own_phrases = [phrases[start:end] for start, end in pairwise(bounds.tolist())]
            # Filling in each field for all trees is several times faster than the constructor of a frozen dataclass.
            trees = list(map(Tree.__new__, repeat(Tree, count)))
            for setter, values in zip(_SETTERS, (words, tags, own_phrases, wrappers), strict=True):
                deque(map(setter, trees, values), maxlen=0)
        return trees


@no_alloc_kernel
def _list_phrases(
    label_start: np.ndarray,
    labels: np.ndarray,
    nodes: np.ndarray,
    lengths: np.ndarray,
    cache: np.ndarray,
    distinct: np.ndarray,
    numbers: np.ndarray,
    bounds: np.ndarray,
    topless: np.ndarray,
) -> int:
    """List the derivations' phrases as columns (label, start, end) of `distinct`, and return the number of columns.

    Sentence s has the columns `numbers[bounds[s] : bounds[s + 1]]`, and is `topless` if no phrase covers its several
    words. Equal phrases mostly share a column, and so a tuple, which saves memory and garbage collection. `cache` is a
    direct-mapped table of recent columns, filled with −1.
    """
    first = count = n_distinct = 0
    for s in range(len(lengths)):
        root = nodes[first, CHAIN]
        topless[s] = lengths[s] > 1 and label_start[root] == label_start[root + 1]
        for node in range(first, first + 2 * lengths[s] - 1):
            i, j, u = nodes[node, START], nodes[node, END], nodes[node, CHAIN]
            for place in range(label_start[u], label_start[u + 1]):
                label = labels[place]
                slot = (label * 397 + i * 37 + j) & (_CACHE_SLOTS - 1)
                seen = cache[slot]
                if seen < 0 or distinct[0, seen] != label or distinct[1, seen] != i or distinct[2, seen] != j:
                    seen = cache[slot] = n_distinct
                    distinct[0, seen], distinct[1, seen], distinct[2, seen] = label, i, j
                    n_distinct += 1
                numbers[count] = seen
                count += 1
        first += 2 * lengths[s] - 1
        bounds[s + 1] = count
    return n_distinct
