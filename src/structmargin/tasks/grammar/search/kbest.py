"""The k best trees of a filled chart, by the lazy algorithm 3 of Huang and Chiang, "Better k-best Parsing" (2005).

An item is a symbol over a span in one layer of the chart, and an edge is one way to build it from one or two items.
Each item lists its best subtrees, and extends that list only when a parent asks for more. A word whose tag is unknown
may have any, so several derivations can give the same phrases. An item keeps only the best of those, which is enough,
because no parent could gain by using another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

import numpy as np

from structmargin.limits import SEARCH_BYTES
from structmargin.native.jit import no_alloc_kernel

from . import cky
from .cky import ABOVE, BELOW, BOTTOM, BY_PARENT, BY_TOP, IMPOSSIBLE, LEFT, RIGHT, Batch, Chart, Tables, score_of
from .derivations import binary_score

Phrases = tuple[tuple[str, int, int], ...]
_Key = tuple[int, int, int, int]  # layer, symbol, start, end
_ABOVE, _BELOW, _ROOT = int(ABOVE), int(BELOW), 2  # the item at the root stands above all symbols
_TOTAL, _OWN, _FIRST, _SECOND, _PLACE = range(5)  # the columns of an edge: see `_list_edges`
_CANDIDATE_BYTES = 400  # roughly, without the pointers to its phrases


@dataclass(slots=True)
class _Item:
    key: _Key
    edges: np.ndarray  # best first
    subtrees: list[tuple[float, Phrases]] = field(default_factory=list)  # best first
    seen: set[Phrases] = field(default_factory=set)
    # A candidate is an edge with the rank of a subtree for each child. It waits until its children have those.
    waiting: list[tuple[int, tuple[int, ...]]] = field(default_factory=list)
    heap: list[tuple[float, int, tuple[int, ...], Phrases]] = field(default_factory=list)
    next_edge: int = 0

    def settled(self, rank: int) -> bool:
        """Whether the subtree of this rank has been found, or is known not to exist."""
        return rank < len(self.subtrees) or not (self.heap or self.waiting or self.next_edge < len(self.edges))


def k_best(
    tables: Tables, chain_labels: Sequence[tuple[str, ...]], batch: Batch, k: int
) -> Iterator[list[tuple[float, Phrases]]]:
    """For each sentence of a batch, the scores and phrases of its k best distinct trees, best first."""
    chart = cky.new_chart(tables, batch)
    for s in range(len(batch.word_start) - 1):
        yield _Search(tables, chain_labels, batch, chart, s).best(k)


class _Search:
    def __init__(self, g: Tables, chain_labels: Sequence[tuple[str, ...]], batch: Batch, chart: Chart, s: int) -> None:
        cky.fill(g, batch, chart, s, 0.0)
        self._sentence, self._chain_labels = (g, batch, chart, s), chain_labels
        self._length = int(batch.word_start[s + 1] - batch.word_start[s])
        most_rules = int(np.diff(g.starts[BY_PARENT]).max())
        self._buffer = np.empty((max(most_rules * self._length, len(g.chain), len(g.root)), 5))
        self._items: dict[_Key, _Item] = {}
        self._bytes, self._most_bytes = 0, SEARCH_BYTES.value

    def best(self, k: int) -> list[tuple[float, Phrases]]:
        root = self._item((_ROOT, 0, 0, self._length))
        requests = [(root, k - 1)]  # a stack, since a tree can be deeper than Python's recursion limit
        while requests:
            if self._bytes > self._most_bytes:
                SEARCH_BYTES.check(self._bytes, f"the {k:,} best trees of a sentence of {self._length} words")
            item, rank = requests[-1]
            if item.settled(rank):
                requests.pop()
            elif item.waiting:
                requests += self._score_waiting(item)
            else:
                self._advance(item)
        return root.subtrees

    def _item(self, key: _Key) -> _Item:
        if (item := self._items.get(key)) is None:
            edges = self._buffer[: _list_edges(*self._sentence, *key, self._buffer)]
            item = self._items[key] = _Item(key, edges[(-edges[:, _TOTAL]).argsort(kind="stable")])
            self._bytes += edges.nbytes
        return item

    def _score_waiting(self, item: _Item) -> list[tuple[_Item, int]]:
        """Move a waiting candidate to the heap, or return its children's subtrees that must be found first."""
        (layer, _, i, j), (edge, ranks) = item.key, item.waiting[-1]
        _, score, *numbers = item.edges[edge].tolist()
        first, second, place = map(int, numbers)
        phrases: Phrases = ()
        if layer == _ROOT:
            keys = [(_ABOVE, first, i, j)]
        elif layer == _BELOW:
            keys = [(_ABOVE, first, i, place), (_ABOVE, second, place, j)]
        else:
            keys = [(_BELOW, first, i, j)] if j > i + 1 else []
            phrases = tuple([(label, i, j) for label in self._chain_labels[place]])
        children = list(zip(map(self._item, keys), ranks, strict=False))
        if missing := [(child, rank) for child, rank in children if not child.settled(rank)]:
            return missing
        item.waiting.pop()
        if all(rank < len(child.subtrees) for child, rank in children):
            for child, rank in children:
                score += child.subtrees[rank][0]
                phrases += child.subtrees[rank][1]
            heappush(item.heap, (-score, edge, ranks[: len(keys)], phrases))
            self._bytes += _CANDIDATE_BYTES + 8 * len(phrases)
        return []

    @staticmethod
    def _advance(item: _Item) -> None:
        """Take the best candidate, unless an edge that has not been tried could be better."""
        best = -item.heap[0][0] if item.heap else IMPOSSIBLE
        if item.next_edge < len(item.edges) and item.edges[item.next_edge, _TOTAL] > best:
            item.waiting.append((item.next_edge, (0, 0)))
            item.next_edge += 1
            return
        cost, edge, ranks, phrases = heappop(item.heap)
        if phrases not in item.seen:
            item.seen.add(phrases)
            item.subtrees.append((-cost, phrases))
        if ranks:  # every pair of ranks follows exactly one other
            item.waiting.append((edge, (*ranks[:-1], ranks[-1] + 1)))
        if len(ranks) == 2 and ranks[1] == 0:
            item.waiting.append((edge, (ranks[0] + 1, 0)))


@no_alloc_kernel
def _list_edges(
    g: Tables, batch: Batch, chart: Chart, s: int, layer: int, symbol: int, i: int, j: int, out: np.ndarray
) -> int:
    """Write a row of `out` for each edge that can build an item, and return their number.

    A row has the best score with that edge, the edge's own score, its children's symbols, and its split point or chain.
    """
    count = 0
    if layer == _ROOT:
        for top in range(len(g.root)):
            own = batch.rules[g.root[top]] if g.root[top] < g.n_rules else IMPOSSIBLE
            out[count, _TOTAL], out[count, _OWN] = score_of(chart, ABOVE, top, i, j) + own, own
            out[count, _FIRST], out[count, _SECOND], out[count, _PLACE] = top, 0, 0
            count += out[count, _TOTAL] > IMPOSSIBLE
    elif layer == _ABOVE:
        for member in range(g.starts[BY_TOP, symbol], g.starts[BY_TOP, symbol + 1]):
            u = g.members[member]
            own = cky.chain_score(g, batch, s, u, i, j)
            out[count, _TOTAL], out[count, _OWN] = own + score_of(chart, BELOW, g.chain[u, BOTTOM], i, j), own
            out[count, _FIRST], out[count, _SECOND], out[count, _PLACE] = g.chain[u, BOTTOM], 0, u
            count += out[count, _TOTAL] > IMPOSSIBLE
    else:
        for member in range(g.starts[BY_PARENT, symbol], g.starts[BY_PARENT, symbol + 1]):
            r = g.members[member]
            left, right = g.binary[r, LEFT], g.binary[r, RIGHT]
            for k in range(j - 1 if right < g.n_tags else i + 1, i + 2 if left < g.n_tags else j):
                children = score_of(chart, ABOVE, left, i, k) + score_of(chart, ABOVE, right, k, j)
                if children > IMPOSSIBLE:
                    own = binary_score(g, batch, batch.word_start[s] + s, r, i, k, j)
                    out[count, _TOTAL], out[count, _OWN] = children + own, own
                    out[count, _FIRST], out[count, _SECOND], out[count, _PLACE] = left, right, k
                    count += 1
    return count
