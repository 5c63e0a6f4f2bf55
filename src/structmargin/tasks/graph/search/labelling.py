"""The best labellings of planned graphs, each by the best method that applies to it."""

from typing import NamedTuple

import numpy as np

from structmargin.errors import InputError
from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import bounds_of, ranges

from .arrays import POTTS, Batch, EdgeScores, total_scores
from .branching import Effort, branch_and_bound
from .cut import minimum_cuts
from .elimination import eliminate
from .plan import Plan
from .sections import LARGE, search_sections, settled_beliefs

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
    n_jobs: int | None = None,
) -> Labellings:
    """Search the plan's graphs, or those numbered in `graphs`, which may repeat.

    `nodes` has a row of label scores for each node of those graphs in turn. Minus infinity rules a label out, and each
    node must keep one. `edges` has the finite scores of their edges in turn.

    For a plan of one graph, `nodes` may instead have the shape (rows, nodes, labels). Each row is then searched, and
    the labels come back as (rows, nodes). `edges` may then be those of one row, which all rows share.

    `start` is a labelling to improve on, such as the truth. `messages` is a float64 array of (edges searched, labels),
    at first of zeros, which message passing starts from and updates. Keep it to search again under similar scores.
    `n_jobs` threads share the sweeps of a large graph, and do not change the result.
    """
    shape = nodes.shape[:-1]
    batch, graphs, rows = arranged(plan, nodes, edges, graphs)
    labels = batch.nodes.argmax(axis=1).astype(np.int32)
    if start is not None and len(rows):
        given = np.asarray(start, np.int32).reshape(len(rows))[rows]
        if not 0 <= given.min() <= given.max() < plan.n_labels:
            raise InputError("the labelling to start from has a label that does not exist")
        np.copyto(labels, given, where=batch.nodes[np.arange(len(rows)), given] > -np.inf)
    wanted = int(batch.edge_at[-1]), plan.n_labels
    if messages is not None and messages.shape != wanted:
        raise InputError(f"the messages must have the shape {wanted}, not {messages.shape}")
    exact, scores, bounds = plan.exact[graphs], np.zeros(len(graphs)), np.full(len(graphs), -np.inf)
    methods, rest = np.where(exact, ELIMINATION, MESSAGE_PASSING), np.flatnonzero(~exact)
    if len(rest) < len(graphs):
        eliminate(batch, plan.buckets, np.flatnonzero(exact), labels)
    if len(rest) and plan.n_labels == 2:
        solved = minimum_cuts(batch, rest, labels)
        methods[rest[solved]], rest = CUT, rest[~solved]
    if len(rest):
        effort = Effort(
            max(int(effort.sweeps), 1), float(effort.progress), int(effort.branches), *map(float, effort[3:])
        )
        messages = np.zeros(wanted) if messages is None else messages
        large = plan.n_nodes[graphs[rest]] >= LARGE
        for item in rest[large].tolist():
            bounds[item] = search_sections(batch, item, plan.sections[graphs[item]], messages, effort, labels, n_jobs)
        if not large.all():
            branch_and_bound(batch, rest[~large], messages, effort, labels, bounds)
    total_scores(batch, labels, scores)
    return Labellings(by_node(labels, rows).reshape(shape), scores, np.maximum(bounds, scores), methods)


def max_marginals(
    plan: Plan, nodes: np.ndarray, edges: EdgeScores, graphs: np.ndarray | None = None, n_jobs: int | None = None
) -> np.ndarray:
    """For each node and label, how far the best labelling with that label there lies below the best of all: 0 or less.

    The values are exact where the plan is. Elsewhere they are the estimates of message passing.
    """
    batch, graphs, rows = arranged(plan, nodes, edges, graphs)
    exact, labels, marginals = plan.exact[graphs], np.full(len(rows), -1, np.int32), np.zeros_like(batch.nodes)
    if exact.any():
        eliminate(batch, plan.buckets, np.flatnonzero(exact), labels, marginals)
    for item in np.flatnonzero(~exact).tolist():
        sections = plan.sections.get(graphs[item], np.array([0, plan.n_nodes[graphs[item]]]))
        marginals[batch.node_at[item] : batch.node_at[item + 1]] = settled_beliefs(batch, item, sections, n_jobs)
    return by_node(marginals - marginals.max(axis=1, keepdims=True), rows).reshape(nodes.shape)


def arranged(
    plan: Plan, nodes: np.ndarray, edges: EdgeScores, graphs: np.ndarray | None
) -> tuple[Batch, np.ndarray, np.ndarray]:
    """Checked scores as kernels take them, each item's graph, and for each position its row of `nodes`."""
    if graphs is None:
        graphs = np.zeros(len(nodes), np.int64) if nodes.ndim == 3 else np.arange(len(plan))
    sizes, planned_at = plan.n_nodes[graphs], plan.node_starts[graphs]
    node_at, edge_at = bounds_of(sizes), bounds_of(plan.n_edges[graphs])
    shared = len(plan) == 1 and len(edges.scale) == plan.n_edges[0]
    nodes = np.require(nodes, np.float64, ["C", "W"]).reshape(-1, nodes.shape[-1])
    _check_scores(plan, nodes, edges, node_at[-1], len(edges.scale) if shared else edge_at[-1])
    rows = node_at[:-1].repeat(sizes) + plan.order[ranges(planned_at, planned_at + sizes)]
    scored_at = edge_at[:-1] * (not shared)
    return Batch(plan.adjacency, planned_at, node_at, edge_at, scored_at, nodes.take(rows, 0), edges), graphs, rows


def by_node(by_position: np.ndarray, rows: np.ndarray) -> np.ndarray:
    values = np.empty_like(by_position)
    values[rows] = by_position
    return values


def _check_scores(plan: Plan, nodes: np.ndarray, edges: EdgeScores, n_nodes: int, n_edges: int) -> None:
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
    if not _are_sound(nodes, edges.tables.reshape(-1), edges.scale):
        raise InputError("the scores must be finite, apart from minus infinity for some but not all labels of a node")


@no_alloc_kernel
def _are_sound(nodes: np.ndarray, tables: np.ndarray, scale: np.ndarray) -> bool:
    sound = True
    for v in range(len(nodes)):
        possible = False
        for k in range(nodes.shape[1]):
            sound &= nodes[v, k] < np.inf
            possible |= nodes[v, k] > -np.inf
        sound &= possible
    for k in range(len(tables)):
        sound &= abs(tables[k]) < np.inf
    for e in range(len(scale)):
        sound &= abs(scale[e]) < np.inf
    return sound
