"""The arrays that the searches share, and what they all do with edge scores.

Kernels know a node by its *position* in the order in which its graph is searched. An *arc* is an edge as one of its
ends sees it: arc 2e belongs to the first end of edge e, and arc 2e + 1 to the second.
"""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, inline, no_alloc_kernel

POTTS = -1  # in place of a table's number: the edge scores its scale where the labels are equal, and else 0


class EdgeScores(NamedTuple):
    """Edge e scores `scale[e] * tables[table[e], a, b]` where its first end has label a and its second has label b."""

    tables: np.ndarray  # float64 (n_tables, n_labels, n_labels)
    table: np.ndarray  # int32 (n_edges,): a table's number, or POTTS
    scale: np.ndarray  # float64 (n_edges,)

    @classmethod
    def each(cls, tables: np.ndarray) -> "EdgeScores":
        """A table for each edge."""
        return cls(
            np.ascontiguousarray(tables, np.float64), np.arange(len(tables), dtype=np.int32), np.ones(len(tables))
        )

    @classmethod
    def shared(cls, table: np.ndarray, scale: np.ndarray) -> "EdgeScores":
        """One table, times a number for each edge. Weights on chosen pairs have the table [[0, 0], [0, 1]]."""
        tables = np.ascontiguousarray(table, np.float64)[None]
        return cls(tables, np.zeros(len(scale), np.int32), np.ascontiguousarray(scale, np.float64))

    @classmethod
    def potts(cls, scale: np.ndarray) -> "EdgeScores":
        """A score of either sign for each edge, which counts where its ends have the same label."""
        return cls(np.zeros((0, 0, 0)), np.full(len(scale), POTTS, np.int32), np.ascontiguousarray(scale, np.float64))


class Adjacency(NamedTuple):
    """Position p has the entries `first[p]:first[p + 1]`, of which those from `middle[p]` lead to later positions."""

    first: np.ndarray  # int64 (n_nodes + 1,)
    middle: np.ndarray  # int64 (n_nodes,)
    neighbour: np.ndarray  # int32, for each entry: the position of the other end
    arc: np.ndarray  # int32, for each entry


class Batch(NamedTuple):
    """Graphs of a plan, laid end to end with their scores. Each is an *item*, since a graph may be searched twice."""

    adjacency: Adjacency  # of the whole plan
    planned_at: np.ndarray  # int64 (n_items,): each one's first position in the plan
    node_at: np.ndarray  # int64 (n_items + 1,): its first row of `nodes`
    edge_at: np.ndarray  # int64 (n_items + 1,): its first edge
    scored_at: np.ndarray  # int64 (n_items,): its first entry of `edges`, which items may share
    nodes: np.ndarray  # float64 (n_nodes, n_labels), by position
    edges: EdgeScores


@inline
def item_of(batch: Batch, item: int) -> tuple[Adjacency, np.ndarray, EdgeScores]:
    """One graph with its scores, numbered from 0."""
    whole, edges, nodes = batch.adjacency, batch.edges, batch.nodes[batch.node_at[item] : batch.node_at[item + 1]]
    low, first = batch.planned_at[item], batch.scored_at[item]
    high, last = low + len(nodes), first + batch.edge_at[item + 1] - batch.edge_at[item]
    graph = Adjacency(whole.first[low : high + 1], whole.middle[low:high], whole.neighbour, whole.arc)
    return graph, nodes, EdgeScores(edges.tables, edges.table[first:last], edges.scale[first:last])


@force_inline
def arc_score(edges: EdgeScores, arc: int, own: int, other: int) -> float:
    """The score of an edge where the arc's own end has one label, and the other end has another."""
    e = arc >> 1
    if edges.table[e] == POTTS:
        return edges.scale[e] if own == other else 0.0
    if arc & 1:
        own, other = other, own
    return edges.scale[e] * edges.tables[edges.table[e], own, other]


@force_inline
def add_arc_scores(edges: EdgeScores, arc: int, other: int, scores: np.ndarray) -> None:
    """Add to the score of each label of the arc's own end what the edge gives it, for one label of the other end."""
    table, scale = edges.table[arc >> 1], edges.scale[arc >> 1]
    if table == POTTS:
        scores[other] += scale
    elif arc & 1:
        for own in range(len(scores)):
            scores[own] += scale * edges.tables[table, other, own]
    else:
        for own in range(len(scores)):
            scores[own] += scale * edges.tables[table, own, other]


@force_inline
def highest(scores: np.ndarray) -> int:
    """The place of the first maximum."""
    best = 0
    for k in range(1, len(scores)):
        if scores[k] > scores[best]:
            best = k
    return best


@force_inline
def send(edges: EdgeScores, arc: int, scores: np.ndarray, message: np.ndarray) -> None:
    """For each label of the other end, write the most that `scores` and the edge give over the own end's labels."""
    table, scale, n_labels = edges.table[arc >> 1], edges.scale[arc >> 1], len(scores)
    if table == POTTS:
        best, second = highest(scores), -np.inf
        for k in range(n_labels):
            message[k] = max(scores[best], scores[k] + scale)
            if k != best:
                second = max(second, scores[k])
        message[best] = max(second, scores[best] + scale)
        return
    for other in range(n_labels):
        message[other] = -np.inf
    for own in range(n_labels):
        score = scores[own]
        if score == -np.inf:
            continue
        if arc & 1:
            for other in range(n_labels):
                message[other] = max(message[other], score + scale * edges.tables[table, other, own])
        else:
            for other in range(n_labels):
                message[other] = max(message[other], score + scale * edges.tables[table, own, other])


@force_inline
def total_score(graph: Adjacency, nodes: np.ndarray, edges: EdgeScores, labels: np.ndarray) -> float:
    total = 0.0
    for p in range(len(labels)):
        total += nodes[p, labels[p]]
        for i in range(graph.middle[p], graph.first[p + 1]):
            total += arc_score(edges, graph.arc[i], labels[p], labels[graph.neighbour[i]])
    return total


@no_alloc_kernel
def total_scores(batch: Batch, labels: np.ndarray, scores: np.ndarray) -> None:
    """Write the score of each item's labelling."""
    for item in range(len(scores)):
        graph, nodes, edges = item_of(batch, item)
        scores[item] = total_score(graph, nodes, edges, labels[batch.node_at[item] : batch.node_at[item + 1]])
