"""The best labellings of planned graphs, each by the best method that applies to it."""

from typing import NamedTuple

import numpy as np

from structmargin.errors import InputError
from structmargin.native.jit import kernel

from .arrays import POTTS, Adjacency, EdgeScores, total_score
from .branching import Effort, branch_and_bound
from .cut import minimum_cut
from .elimination import Buckets, eliminate
from .plan import Plan, starts_of

METHODS = ("elimination", "graph cut", "message passing")
ELIMINATION, CUT, MESSAGE_PASSING = 0, 1, 2

_USUAL = Effort()


class Labellings(NamedTuple):
    labels: np.ndarray  # int32, for each node
    scores: np.ndarray  # for each graph
    bounds: np.ndarray  # No labelling scores more. It equals the score where the search was exact.
    methods: np.ndarray  # places in METHODS


def best_labellings(
    plan: Plan,
    nodes: np.ndarray,
    edges: EdgeScores,
    graphs: np.ndarray | None = None,
    *,
    effort: Effort = _USUAL,
    start: np.ndarray | None = None,
    messages: np.ndarray | None = None,
) -> Labellings:
    """Search the plan's graphs, or those numbered in `graphs`, which may repeat.

    `nodes` has a row of label scores for each node of those graphs in turn. Minus infinity rules a label out, and each
    node must keep one. `edges` has the finite scores of their edges in turn.

    For a plan of one graph, `nodes` may instead have the shape (rows, nodes, labels). Each row is then searched, and
    the labels come back as (rows, nodes). `edges` may then be those of one row, which all rows share.

    `start` is a labelling to improve on, such as the truth. `messages` is a float64 array of (edges searched, labels),
    at first of zeros, which message passing starts from and updates. Keep it to search again under similar scores.
    """
    shape = nodes.shape[:-1]
    if graphs is None:
        graphs = np.zeros(len(nodes), np.int64) if nodes.ndim == 3 else np.arange(len(plan))
    graphs = np.require(graphs, np.int64, ["C", "W"])
    node_at, edge_at = starts_of(plan.n_nodes[graphs]), starts_of(plan.n_edges[graphs])
    shared = len(plan) == 1 and len(edges.scale) == plan.n_edges[0]
    nodes = np.require(nodes, np.float64, ["C", "W"]).reshape(-1, nodes.shape[-1])
    check_scores(plan, nodes, edges, node_at[-1], len(edges.scale) if shared else edge_at[-1])
    labels = np.full(len(nodes), -1, np.int32) if start is None else np.array(start, np.int32).reshape(len(nodes))
    if start is not None and len(labels) and not 0 <= labels.min() <= labels.max() < plan.n_labels:
        raise InputError("the labelling to start from has a label that does not exist")
    if messages is None:
        messages = np.zeros((0, plan.n_labels))
    elif messages.shape != (edge_at[-1], plan.n_labels):
        raise InputError(f"the messages must have the shape {(int(edge_at[-1]), plan.n_labels)}, not {messages.shape}")
    found = Labellings(labels, np.zeros(len(graphs)), np.zeros(len(graphs)), np.zeros(len(graphs), np.int64))
    effort = Effort(max(int(effort.sweeps), 1), float(effort.progress), int(effort.branches), float(effort.tolerance))
    planned = plan.node_starts, plan.exact, plan.order, plan.adjacency, plan.buckets
    _search(*planned, graphs, nodes, edges, edge_at, bool(shared), messages, effort, found)
    return found._replace(labels=labels.reshape(shape))


def check_scores(plan: Plan, nodes: np.ndarray, edges: EdgeScores, n_nodes: int, n_edges: int) -> None:
    """Refuse scores that would lead a kernel out of its arrays."""
    n_labels, n_tables = plan.n_labels, len(edges.tables)
    if nodes.shape != (n_nodes, n_labels):
        raise InputError(f"the node scores must have the shape {(int(n_nodes), n_labels)}, not {nodes.shape}")
    if not len(edges.table) == len(edges.scale) == n_edges:
        raise InputError(f"there are scores for {len(edges.scale):,} edges, but the graphs have {n_edges:,}")
    if n_tables and edges.tables.shape[1:] != (n_labels, n_labels):
        raise InputError(f"an edge's table must have the shape {(n_labels, n_labels)}, not {edges.tables.shape[1:]}")
    if n_edges and not POTTS <= edges.table.min() <= edges.table.max() < n_tables:
        raise InputError("an edge names a table that does not exist")
    if not _are_sound(nodes, edges):
        raise InputError("the scores must be finite, apart from minus infinity for some but not all labels of a node")


@kernel
def _are_sound(nodes: np.ndarray, edges: EdgeScores) -> bool:
    sound = True
    for v in range(len(nodes)):
        possible = False
        for k in range(nodes.shape[1]):
            sound &= nodes[v, k] < np.inf
            possible |= nodes[v, k] > -np.inf
        sound &= possible
    for value in edges.tables.reshape(edges.tables.size):
        sound &= abs(value) < np.inf
    for value in edges.scale:
        sound &= abs(value) < np.inf
    return sound


@kernel
def _search(
    node_starts: np.ndarray,
    exact: np.ndarray,
    orders: np.ndarray,
    adjacency: Adjacency,
    buckets: Buckets,
    graphs: np.ndarray,
    all_nodes: np.ndarray,
    all_edges: EdgeScores,
    edge_at: np.ndarray,
    shared: bool,
    all_messages: np.ndarray,
    effort: Effort,
    found: Labellings,
) -> None:
    n_labels, at = all_nodes.shape[1], 0
    for item in range(len(graphs)):
        low, high = node_starts[graphs[item]], node_starts[graphs[item] + 1]
        n_nodes, n_edges, order = high - low, edge_at[item + 1] - edge_at[item], orders[low:high]
        graph = Adjacency(
            adjacency.first[low : high + 1], adjacency.middle[low:high], adjacency.neighbour, adjacency.arc
        )
        e = 0 if shared else edge_at[item]
        edges = EdgeScores(all_edges.tables, all_edges.table[e : e + n_edges], all_edges.scale[e : e + n_edges])
        nodes, labels = np.empty((n_nodes, n_labels)), np.empty(n_nodes, np.int32)
        for p in range(n_nodes):
            labels[p] = found.labels[at + order[p]]
            for k in range(n_labels):
                nodes[p, k] = all_nodes[at + order[p], k]
        bound = -np.inf
        if exact[graphs[item]]:
            first, offset = buckets.first[low : high + 1], buckets.offset[low : high + 1]
            own = Buckets(first, buckets.scope, offset, buckets.child[low:high], buckets.sibling[low:high])
            eliminate(graph, own, nodes, edges, labels, nodes[:0])
            found.methods[item] = ELIMINATION
        elif n_labels == 2 and minimum_cut(graph, nodes, edges, labels):
            found.methods[item] = CUT
        else:
            kept = len(all_messages) > 0
            messages = all_messages[edge_at[item] : edge_at[item + 1]] if kept else np.zeros((n_edges, n_labels))
            score = total_score(graph, nodes, edges, labels) if labels[0] >= 0 else -np.inf
            bound = branch_and_bound(graph, nodes, edges, messages, labels, score, effort)
            found.methods[item] = MESSAGE_PASSING
        found.scores[item] = total_score(graph, nodes, edges, labels)
        found.bounds[item] = max(bound, found.scores[item])
        for p in range(n_nodes):
            found.labels[at + order[p]] = labels[p]
        at += n_nodes
