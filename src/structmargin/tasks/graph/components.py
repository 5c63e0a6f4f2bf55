"""The connected components of graphs. Each is searched alone, and in training has its own slack and constraints."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Protocol

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import bounds_of, ranges

from .search.plan import Plan


class Wiring(Protocol):
    """Graphs laid end to end. `ends` numbers each edge's nodes within their graph."""

    node_starts: np.ndarray
    edge_starts: np.ndarray
    ends: np.ndarray


@no_alloc_kernel
def _find_roots(ends: np.ndarray, roots: np.ndarray) -> None:
    """Union-find, from each node as its own root to the first node of its component."""
    for e in range(len(ends)):
        a, b = ends[e, 0], ends[e, 1]
        while roots[a] != roots[b]:  # Rem's algorithm, which splices the two paths as it climbs them
            if roots[a] < roots[b]:
                a, b = b, a
            above, roots[a] = roots[a], roots[b]
            a = above
    for v in range(len(roots)):
        roots[v] = roots[roots[v]]


class Components:
    """A plan of the components, or with `whole` of the graphs that have nodes.

    `nodes` and `edges` list the nodes and edges of all graphs in the plan's order, `ends` has each edge's places in
    that order, and `owners` has each component's graph.
    """

    def __init__(self, graphs: Wiring, n_labels: int, whole: bool = False) -> None:
        starts = graphs.node_starts
        ends = graphs.ends + starts[:-1].repeat(np.diff(graphs.edge_starts))[:, None]
        roots = starts[:-1].repeat(np.diff(starts)) if whole else np.arange(starts[-1])
        if not whole:
            _find_roots(np.ascontiguousarray(ends), roots)
        firsts = np.flatnonzero(roots == np.arange(len(roots)))
        self.owners = np.searchsorted(starts, firsts, "right") - 1
        of_node = np.searchsorted(firsts, roots)
        of_edge = of_node[ends[:, 0]]
        self.nodes, self.edges = np.argsort(of_node, kind="stable"), np.argsort(of_edge, kind="stable")
        places = np.empty(len(roots), np.int64)
        places[self.nodes] = np.arange(len(roots))
        self.ends = places[ends[self.edges]]
        n_nodes, n_edges = np.bincount(of_node, minlength=len(firsts)), np.bincount(of_edge, minlength=len(firsts))
        self.plan = Plan(n_nodes, n_edges, self.ends - bounds_of(n_nodes)[:-1].repeat(n_edges)[:, None], n_labels)

    def __len__(self) -> int:
        return len(self.plan)

    def places(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the nodes and the edges of some components lie in the plan's order."""
        nodes, edges = self.plan.node_starts, self.plan.edge_starts
        return ranges(nodes[chosen], nodes[chosen + 1]), ranges(edges[chosen], edges[chosen + 1])

    def batches(self, size: float) -> Iterator[np.ndarray]:
        """Runs of components with about this many nodes and edges in all."""
        number = (self.plan.node_starts + self.plan.edge_starts)[:-1] // max(size, 1)
        cuts = [*np.flatnonzero(np.diff(number, prepend=-1)), len(self)]
        return (np.arange(start, stop) for start, stop in pairwise(cuts))
