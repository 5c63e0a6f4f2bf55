"""The exact search for slack rescaling and the quadratic penalty: elimination that keeps the best score for each loss.

Losses are whole numbers here. A message has a row for each labelling of its scope, with an entry for each loss that
the position and its descendants can have. Position n, after the last, is the parent of the roots.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel, subroutine

from .arrays import Adjacency, Batch, EdgeScores, arc_score, item_of
from .elimination import Buckets, buckets_of

_MOST_STEPS, _MOST_NUMBERS = 2e8, 2**23  # for one graph


class _Tree(NamedTuple):
    child: np.ndarray
    sibling: np.ndarray
    span: np.ndarray  # the number of losses in a row of each message
    offset: np.ndarray  # where each message starts


@force_inline
def _row_start(buckets: Buckets, tree: _Tree, labels: np.ndarray, p: int, n_labels: int) -> int:
    row = 0
    for j in range(buckets.first[p + 1] - 1, buckets.first[p] - 1, -1):
        row = row * n_labels + labels[buckets.scope[j]]
    return tree.offset[p] + row * tree.span[p]


@subroutine
def _combine(
    buckets: Buckets, tree: _Tree, labels: np.ndarray, p: int, n_labels: int, messages: np.ndarray, work: np.ndarray
) -> tuple[int, int]:
    """Write, one after the other, the best score for each loss of none of p's children, of one, of two and so on.

    Returns where the last of these starts and stops.
    """
    start, stop, c = 0, 1, tree.child[p]
    work[0] = 0.0
    while c >= 0:
        at, end = _row_start(buckets, tree, labels, c, n_labels), 2 * stop - start + tree.span[c] - 1
        for i in range(stop, end):
            work[i] = -np.inf
        row = messages[at : at + tree.span[c]]
        for i in range(start, stop):
            score, target = work[i], work[stop + i - start :]
            for loss in range(len(row) if score > -np.inf else 0):
                target[loss] = max(target[loss], score + row[loss])
        start, stop, c = stop, end, tree.sibling[c]
    return start, stop


@force_inline
def _own_score(graph: Adjacency, nodes: np.ndarray, edges: EdgeScores, labels: np.ndarray, p: int) -> float:
    score = nodes[p, labels[p]]
    for i in range(graph.middle[p], graph.first[p + 1]):
        score += arc_score(edges, graph.arc[i], labels[p], labels[graph.neighbour[i]])
    return score


@force_inline
def _share_loss(
    buckets: Buckets,
    tree: _Tree,
    labels: np.ndarray,
    p: int,
    n_labels: int,
    messages: np.ndarray,
    work: np.ndarray,
    loss: int,
    shares: np.ndarray,
) -> None:
    """Write the loss that each of p's children has in their best labelling with this total."""
    start = _combine(buckets, tree, labels, p, n_labels, messages, work)[0]
    length, last, c = 1, -1, tree.child[p]
    while c >= 0:  # `shares` first links the children backwards.
        length, shares[c], last, c = length + tree.span[c] - 1, last, c, tree.sibling[c]
    while last >= 0:
        c, last = last, shares[last]
        length -= tree.span[c] - 1
        start -= length
        at, best = _row_start(buckets, tree, labels, c, n_labels), -np.inf
        for own in range(max(0, loss - length + 1), min(loss + 1, tree.span[c])):
            if messages[at + own] + work[start + loss - own] >= best:
                best, shares[c] = messages[at + own] + work[start + loss - own], own
        loss -= shares[c]


def most_violated(
    batch: Batch,
    buckets: Buckets,
    item: int,
    losses: np.ndarray,
    violation: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
) -> bool:
    """Write an item's most violated labelling, unless that takes too long, and say whether it did.

    `losses` has a row for each position. `violation` maps the best score of each loss, from 0 up, to its violation.
    """
    n = len(losses)
    tree, shares = _Tree(*np.zeros((4, n + 1), np.int64)), np.zeros(n + 1, np.int64)
    steps, room = _lay_out(buckets, batch.planned_at[item], losses, tree, shares)
    if steps > _MOST_STEPS or tree.offset[n] + room > _MOST_NUMBERS:
        return False
    work = np.empty(room)
    arguments = batch, buckets, item, losses, tree, np.full(tree.offset[n], -np.inf), work, labels
    with np.errstate(invalid="ignore"):
        shares[n] = np.nanargmax(violation(work[slice(*_pass_up(*arguments))]))
    _pass_down(*arguments, shares)
    return True


@no_alloc_kernel
def _lay_out(all_buckets: Buckets, low: int, losses: np.ndarray, tree: _Tree, needed: np.ndarray) -> tuple[float, int]:
    """Write the tree. Returns the steps of the search, and the room that `_combine` needs."""
    n, n_labels = losses.shape
    buckets = buckets_of(all_buckets, low, n)
    for p in range(n + 1):
        tree.child[p], tree.span[p], needed[p] = -1, 1, 1
    steps, room = 0.0, 1
    for p in range(n - 1, -1, -1):
        parent = buckets.scope[buckets.first[p]] if buckets.first[p + 1] > buckets.first[p] else n
        tree.sibling[p], tree.child[parent] = tree.child[parent], p
    for p in range(n + 1):
        n_rows, c, largest = buckets.offset[p + 1] - buckets.offset[p] if p < n else 1, tree.child[p], 0
        while c >= 0:
            steps += float(n_rows * n_labels) * tree.span[p] * tree.span[c]
            tree.span[p] += tree.span[c] - 1
            needed[p] += tree.span[p]
            c = tree.sibling[c]
        room = max(room, needed[p])
        if p < n:
            for k in range(n_labels):
                largest = max(largest, losses[p, k])
            tree.span[p] += largest
            tree.offset[p + 1] = tree.offset[p] + n_rows * tree.span[p]
    return steps, room


@no_alloc_kernel
def _pass_up(
    batch: Batch,
    all_buckets: Buckets,
    item: int,
    losses: np.ndarray,
    tree: _Tree,
    messages: np.ndarray,
    work: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, int]:
    """Write the messages. Returns where `work` then has the whole graph's best score for each loss."""
    graph, nodes, edges = item_of(batch, item)
    n, n_labels = nodes.shape
    buckets = buckets_of(all_buckets, batch.planned_at[item], n)
    for p in range(n):
        for cell in range((buckets.offset[p + 1] - buckets.offset[p]) * n_labels):
            labels[p], rest = cell % n_labels, cell // n_labels
            at = tree.offset[p] + rest * tree.span[p] + losses[p, labels[p]]
            for j in range(buckets.first[p], buckets.first[p + 1]):
                labels[buckets.scope[j]], rest = rest % n_labels, rest // n_labels
            start, stop = _combine(buckets, tree, labels, p, n_labels, messages, work)
            own = _own_score(graph, nodes, edges, labels, p)
            for i in range(stop - start):
                messages[at + i] = max(messages[at + i], own + work[start + i])
    return _combine(buckets, tree, labels, n, n_labels, messages, work)


@no_alloc_kernel
def _pass_down(
    batch: Batch,
    all_buckets: Buckets,
    item: int,
    losses: np.ndarray,
    tree: _Tree,
    messages: np.ndarray,
    work: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Write the best labelling whose loss is the last of `shares`."""
    graph, nodes, edges = item_of(batch, item)
    n, n_labels = nodes.shape
    buckets = buckets_of(all_buckets, batch.planned_at[item], n)
    for p in range(n, -1, -1):
        best, chosen = -np.inf, 0
        for k in range(n_labels if p < n else 0):
            labels[p], below = k, shares[p] - losses[p, k]
            start, stop = _combine(buckets, tree, labels, p, n_labels, messages, work)
            if 0 <= below < stop - start:
                score = _own_score(graph, nodes, edges, labels, p) + work[start + below]
                if score > best:
                    best, chosen = score, k
        if p < n:
            labels[p] = chosen
        left = shares[p] - (losses[p, chosen] if p < n else 0)
        _share_loss(buckets, tree, labels, p, n_labels, messages, work, left, shares)
