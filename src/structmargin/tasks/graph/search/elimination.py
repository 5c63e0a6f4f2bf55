"""The exact search on forests and at small treewidth: bucket elimination (Dechter 1999).

A position's *scope* is the later positions that it is joined to once the earlier ones are eliminated. Its message
holds, for each labelling of the scope, the best score of itself and its descendants, and goes to the scope's first
position. In every table the earliest position's label varies fastest.
"""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, inline, no_alloc_kernel

from .arrays import Adjacency, Batch, EdgeScores, add_arc_scores, highest, item_of, send

_WIDEST = 32  # No scope is so wide.


class Buckets(NamedTuple):
    first: np.ndarray  # int64 (n_nodes + 1,): position p has the scope `scope[first[p]:first[p + 1]]`
    scope: np.ndarray  # int32, ascending within each
    offset: np.ndarray  # int64 (n_nodes + 1,): where each message starts, counted from `offset[0]`
    child: np.ndarray  # int32 (n_nodes,): one position that sends its message here, or -1
    sibling: np.ndarray  # int32 (n_nodes,): the next that sends it to the same place, or -1
    largest: int  # the longest message of a position that needs a table


@force_inline
def _is_leaf(graph: Adjacency, buckets: Buckets, p: int) -> bool:
    """Whether a single edge joins the position to its whole scope, and the messages to it depend on it alone."""
    simple = buckets.first[p + 1] - buckets.first[p] == 1 and graph.first[p + 1] - graph.middle[p] == 1
    c = buckets.child[p]
    while simple and c >= 0:
        simple = buckets.first[c + 1] - buckets.first[c] == 1
        c = buckets.sibling[c]
    return simple


@force_inline
def _exchange(
    buckets: Buckets, p: int, c: int, table: np.ndarray, message: np.ndarray, n_labels: int, work: np.ndarray, up: bool
) -> None:
    """Add child c's message to p's table if `up`, and else raise the message to the table's maxima."""
    width, stride, i = buckets.first[p + 1] - buckets.first[p], n_labels, buckets.first[c] + 1
    strides, digits = work[0], work[1]
    for j in range(width):
        strides[j] = digits[j] = 0
        if i < buckets.first[c + 1] and buckets.scope[i] == buckets.scope[buckets.first[p] + j]:
            strides[j], stride, i = stride, stride * n_labels, i + 1
    run, low = n_labels, 0  # The leading positions that both tables have make runs of adjacent cells.
    while low < width and strides[low]:
        run, low = run * n_labels, low + 1
    at = 0
    for start in range(0, len(table), run):
        own, other = table[start : start + run], message[at : at + run]
        for k in range(run):
            if up:
                own[k] += other[k]
            else:
                other[k] = max(other[k], own[k])
        for j in range(low, width):
            digits[j] += 1
            at += strides[j]
            if digits[j] < n_labels:
                break
            digits[j] = 0
            at -= n_labels * strides[j]


@inline
def _message(buckets: Buckets, messages: np.ndarray, p: int) -> np.ndarray:
    return messages[buckets.offset[p] - buckets.offset[0] : buckets.offset[p + 1] - buckets.offset[0]]


@force_inline
def _fill(
    graph: Adjacency,
    buckets: Buckets,
    nodes: np.ndarray,
    edges: EdgeScores,
    p: int,
    messages: np.ndarray,
    table: np.ndarray,
    row: np.ndarray,
    work: np.ndarray,
) -> None:
    """Write the table of a position and its scope: its own scores, its edges to the scope, its children's messages."""
    size = n_labels = len(row)
    for k in range(n_labels):
        table[k] = nodes[p, k]
    for j in range(buckets.first[p], buckets.first[p + 1]):
        for other in range(n_labels - 1, -1, -1):
            for k in range(n_labels):
                row[k] = 0.0
            for i in range(graph.middle[p], graph.first[p + 1]):
                if graph.neighbour[i] == buckets.scope[j]:
                    add_arc_scores(edges, graph.arc[i], other, row)
            target = table[other * size :]
            for k in range(n_labels):
                for cell in range(np.uint64(k), np.uint64(size), np.uint64(n_labels)):
                    target[cell] = table[cell] + row[k]
        size *= n_labels
    c = buckets.child[p]
    while c >= 0:
        _exchange(buckets, p, np.int64(c), table, _message(buckets, messages, c), n_labels, work, np.bool_(True))
        c = buckets.sibling[c]


@force_inline
def _gather(
    buckets: Buckets, nodes: np.ndarray, p: int, messages: np.ndarray, labels: np.ndarray, row: np.ndarray
) -> None:
    """Write a position's own scores plus its children's messages, for the labels of the later positions."""
    n_labels, c = len(row), buckets.child[p]
    for k in range(n_labels):
        row[k] = nodes[p, k]
    while c >= 0:
        at = 0
        for j in range(buckets.first[c + 1] - 1, buckets.first[c], -1):
            at = (at + labels[buckets.scope[j]]) * n_labels
        at += buckets.offset[c] - buckets.offset[0]
        for k in range(n_labels):
            row[k] += messages[at + k]
        c = buckets.sibling[c]


@inline
def buckets_of(buckets: Buckets, low: int, n_nodes: int) -> Buckets:
    """One graph's part of a plan's buckets."""
    high = low + n_nodes
    first, offset = buckets.first[low : high + 1], buckets.offset[low : high + 1]
    return Buckets(first, buckets.scope, offset, buckets.child[low:high], buckets.sibling[low:high], buckets.largest)


class _Work(NamedTuple):
    messages: np.ndarray
    beliefs: np.ndarray  # the max-marginals of each scope, laid out as the messages are
    table: np.ndarray
    row: np.ndarray
    counters: np.ndarray


def eliminate(
    batch: Batch, buckets: Buckets, items: np.ndarray, labels: np.ndarray, marginals: np.ndarray | None = None
) -> None:
    """Write these items' best labellings and, if asked, their max-marginals up to a constant."""
    low, n_labels = batch.planned_at[items], batch.nodes.shape[1]
    size = (buckets.offset[low + batch.node_at[items + 1] - batch.node_at[items]] - buckets.offset[low]).max()
    beliefs, table = np.empty(0 if marginals is None else size), np.empty(buckets.largest * n_labels)
    work = _Work(np.empty(size), beliefs, table, np.empty(n_labels), np.empty((2, _WIDEST), np.int64))
    if marginals is None:
        _eliminate(batch, buckets, items, labels, work)
        return
    for number, item in enumerate(items.tolist()):
        _eliminate(batch, buckets, items[number : number + 1], labels, work)
        _max_marginals(batch, buckets, item, labels, work, marginals[batch.node_at[item] :])


@no_alloc_kernel
def _eliminate(batch: Batch, all_buckets: Buckets, items: np.ndarray, all_labels: np.ndarray, work: _Work) -> None:
    messages, row, n_labels = work.messages, work.row, len(work.row)
    for number in range(len(items)):
        graph, nodes, edges = item_of(batch, items[number])
        buckets = buckets_of(all_buckets, batch.planned_at[items[number]], len(nodes))
        labels = all_labels[batch.node_at[items[number]] :]
        for p in range(len(nodes)):
            message = _message(buckets, messages, p)
            if _is_leaf(graph, buckets, p):
                _gather(buckets, nodes, p, messages, labels, row)
                send(edges, graph.arc[graph.middle[p]], row, message)
                continue
            table = work.table[: len(message) * n_labels]
            _fill(graph, buckets, nodes, edges, p, messages, table, row, work.counters)
            for cell in range(len(message)):
                most = -np.inf
                for k in range(n_labels):
                    most = max(most, table[np.uint64(cell * n_labels + k)])
                message[cell] = most
        for p in range(len(nodes) - 1, -1, -1):
            _gather(buckets, nodes, p, messages, labels, row)
            for i in range(graph.middle[p], graph.first[p + 1]):
                add_arc_scores(edges, graph.arc[i], labels[graph.neighbour[i]], row)
            labels[p] = highest(row)


@no_alloc_kernel
def _max_marginals(
    batch: Batch, all_buckets: Buckets, item: int, labels: np.ndarray, work: _Work, marginals: np.ndarray
) -> None:
    """The pass from the roots down, after the one upwards has left its messages in `work`."""
    graph, nodes, edges = item_of(batch, item)
    buckets = buckets_of(all_buckets, batch.planned_at[item], len(nodes))
    messages, beliefs, row, n_labels = work.messages, work.beliefs, work.row, len(work.row)
    for p in range(len(nodes) - 1, -1, -1):
        message, belief, own = _message(buckets, messages, p), _message(buckets, beliefs, p), marginals[p]
        if buckets.first[p] == buckets.first[p + 1]:
            belief[0] = message[0]
        if _is_leaf(graph, buckets, p):
            for k in range(n_labels):
                row[k] = belief[k] - message[k]
            send(edges, np.int32(graph.arc[graph.middle[p]] ^ 1), row, own)
            _gather(buckets, nodes, p, messages, labels, row)
            for k in range(n_labels):
                own[k] += row[k]
            table = own
        else:
            table = work.table[: len(message) * n_labels]
            _fill(graph, buckets, nodes, edges, p, messages, table, row, work.counters)
            for k in range(n_labels):
                own[k] = -np.inf
                for cell in range(len(message)):
                    table[cell * n_labels + k] += belief[cell] - message[cell]
                    own[k] = max(own[k], table[cell * n_labels + k])
        c = buckets.child[p]
        while c >= 0:
            below = _message(buckets, beliefs, c)
            for cell in range(len(below)):
                below[cell] = -np.inf
            _exchange(buckets, p, np.int64(c), table, below, n_labels, work.counters, np.bool_(False))
            c = buckets.sibling[c]
