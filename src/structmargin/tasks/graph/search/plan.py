"""What the searches need to know of some graphs, whatever the scores are."""

from collections.abc import Sequence

import numpy as np

from structmargin.errors import InputError
from structmargin.ragged import bounds_of

from .arrays import Adjacency
from .elimination import Buckets
from .ordering import elimination_orders
from .sections import LARGE, sectioned_order

_FILL = 3  # Elimination may add so many edges for each node and edge,
_FREE_FILL = 256  # and so many more, if the graph has room for them.


class Plan:
    """Graphs laid end to end, each with the order in which it is searched. Threads may share a plan.

    `ends` has a row for each edge, with the numbers of its nodes within their own graph. Edges may repeat.
    """

    def __init__(
        self, n_nodes: np.ndarray | Sequence[int], n_edges: np.ndarray | Sequence[int], ends: np.ndarray, n_labels: int
    ) -> None:
        self.n_nodes, self.n_edges = np.asarray(n_nodes, np.int64), np.asarray(n_edges, np.int64)
        self.node_starts, self.edge_starts = bounds_of(self.n_nodes), bounds_of(self.n_edges)
        self.n_labels = int(n_labels)
        ends = np.reshape(ends, (self.edge_starts[-1], 2))
        if ((ends < 0) | (ends >= self.n_nodes.repeat(self.n_edges)[:, None])).any() or (
            ends[:, 0] == ends[:, 1]
        ).any():
            raise InputError("an edge must join two different nodes of its graph")
        ends = np.array(ends, np.int32, order="C")
        fill = np.minimum(_FILL * (self.n_nodes + self.n_edges) + _FREE_FILL, self.n_nodes**2 // 2)
        room = self.n_edges + fill + 1
        self.order, widths, scopes, self.cells = elimination_orders(
            self.node_starts, self.edge_starts, ends, self.n_labels, room
        )
        self.exact = np.isfinite(self.cells)  # for each graph, whether it is searched by elimination
        base = self.node_starts[:-1].repeat(self.n_nodes)  # for each node, its graph's first node
        local = np.arange(len(base)) - base
        np.copyto(self.order, local, where=~self.exact.repeat(self.n_nodes))
        self.sections: dict[int, np.ndarray] = {}  # of the large graphs, which threads search together
        for g in np.flatnonzero(~self.exact & (self.n_nodes >= LARGE)).tolist():
            order, self.sections[g] = sectioned_order(int(self.n_nodes[g]), ends[slice(*self.edge_starts[g : g + 2])])
            self.order[slice(*self.node_starts[g : g + 2])] = order
        position = np.empty(len(base), np.int32)
        position[base + self.order] = local
        self.adjacency = self._adjacency(ends, position)
        self.buckets = self._buckets(widths, position[base.repeat(widths) + scopes], base)

    @classmethod
    def of(cls, n_nodes: int, ends: np.ndarray, n_labels: int) -> "Plan":
        """The plan of one graph."""
        return cls([n_nodes], [len(ends)], ends, n_labels)

    def __len__(self) -> int:
        return len(self.n_nodes)

    def _adjacency(self, ends: np.ndarray, position: np.ndarray) -> Adjacency:
        base = self.node_starts[:-1].repeat(self.n_edges)[:, None]
        own = position[base + ends]
        other = own[:, ::-1]
        keys = (2 * (base + own) + (other > own)).ravel()
        entries = np.argsort(keys, kind="stable")
        starts = bounds_of(np.bincount(keys, minlength=2 * len(position)))
        arcs = entries - 2 * self.edge_starts[:-1].repeat(2 * self.n_edges)
        return Adjacency(starts[::2].copy(), starts[1::2].copy(), other.ravel()[entries], arcs.astype(np.int32))

    def _buckets(self, widths: np.ndarray, scopes: np.ndarray, base: np.ndarray) -> Buckets:
        first, everyone = bounds_of(widths), np.arange(len(widths))
        scopes = scopes[np.lexsort((scopes, everyone.repeat(widths)))]
        senders = everyone[widths > 0]
        parents = base[senders] + scopes[first[senders]]
        by_parent = np.argsort(parents, kind="stable")
        senders, parents = senders[by_parent], parents[by_parent]
        local, follows = senders - base[senders], np.diff(parents, prepend=-1) == 0
        child, sibling = np.full((2, len(widths)), -1, np.int32)
        child[parents[~follows]] = local[~follows]
        sibling[senders[:-1][follows[1:]]] = local[follows]
        lengths = self.n_labels ** widths.astype(np.int64)
        later = self.adjacency.first[1:] - self.adjacency.middle
        is_forest = widths.max(initial=0) < 2 and (later <= 1)[widths > 0].all()
        return Buckets(first, scopes, bounds_of(lengths), child, sibling, 1 if is_forest else int(lengths.max()))
