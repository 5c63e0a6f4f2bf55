"""Sequential tree-reweighted message passing (TRW-S; Kolmogorov 2006), which lowers the dual of the LP relaxation.

Each edge keeps one message, to the end that a sweep will reach next. Between searches that is the earlier end. Any
finite messages are a valid start, and the bound holds after every whole sweep.
"""

import numpy as np

from structmargin.native.jit import force_inline

from .arrays import Adjacency, EdgeScores, add_arc_scores, arc_score, highest, send

_MOST_ROUNDS = 10  # of local improvement


@force_inline
def gather_belief(
    graph: Adjacency, nodes: np.ndarray, messages: np.ndarray, p: int, start: int, row: np.ndarray
) -> None:
    """Write a position's scores plus the messages of its entries from `start` on."""
    for k in range(len(row)):
        row[k] = nodes[p, k]
    for i in range(start, graph.first[p + 1]):
        e = graph.arc[i] >> 1
        for k in range(len(row)):
            row[k] += messages[e, k]


@force_inline
def sweep(
    graph: Adjacency,
    nodes: np.ndarray,
    edges: EdgeScores,
    messages: np.ndarray,
    beliefs: np.ndarray,
    low: int,
    high: int,
    forward: bool,
    gap: float,
    row: np.ndarray,
) -> float:
    """Send the messages of the positions `low:high`, and return their share of the bound.

    `gap` is the last sweep's bound less the best score known. A label whose belief is further than that below the
    highest is in no better labelling, so its score in `nodes` becomes minus infinity.
    """
    bound, n_labels = 0.0, len(row)
    for step in range(high - low):
        p = low + step if forward else high - 1 - step
        first, middle, last = graph.first[p], graph.middle[p], graph.first[p + 1]
        belief = beliefs[p]
        gather_belief(graph, nodes, messages, p, first, belief)
        most = belief[highest(belief)]
        for k in range(n_labels):
            belief[k] -= most
            if belief[k] < -gap:
                belief[k] = nodes[p, k] = -np.inf
        bound += most
        share = 1.0 / max(middle - first, last - middle, 1)
        for i in range(middle if forward else first, last if forward else middle):
            message = messages[graph.arc[i] >> 1]
            for k in range(n_labels):
                row[k] = share * belief[k] - message[k]
            send(edges, graph.arc[i], row, message)
    return bound


@force_inline
def decode(
    graph: Adjacency,
    nodes: np.ndarray,
    edges: EdgeScores,
    messages: np.ndarray,
    labels: np.ndarray,
    low: int,
    high: int,
    row: np.ndarray,
) -> None:
    """After a backward sweep, label each position given the labels of earlier ones and the messages of later ones."""
    for p in range(low, high):
        gather_belief(graph, nodes, messages, p, graph.middle[p], row)
        for i in range(graph.first[p], graph.middle[p]):
            add_arc_scores(edges, graph.arc[i], labels[graph.neighbour[i]], row)
        labels[p] = highest(row)


@force_inline
def improve(
    graph: Adjacency, nodes: np.ndarray, edges: EdgeScores, labels: np.ndarray, low: int, high: int, row: np.ndarray
) -> None:
    """Iterated conditional modes: give each position its best label, given its neighbours' labels."""
    for _ in range(_MOST_ROUNDS):
        changed = False
        for p in range(low, high):
            for k in range(len(row)):
                row[k] = nodes[p, k]
            for i in range(graph.first[p], graph.first[p + 1]):
                add_arc_scores(edges, graph.arc[i], labels[graph.neighbour[i]], row)
            best = highest(row)
            if row[best] > row[labels[p]]:
                labels[p], changed = best, True
        if not changed:
            break


@force_inline
def fuse(
    graph: Adjacency, nodes: np.ndarray, edges: EdgeScores, labels: np.ndarray, trial: np.ndarray, region: np.ndarray
) -> float:
    """Take the trial's labels in each connected region of disagreement where they score more, and return the gain.

    No edge joins two regions, so each is judged alone. This spoils `trial`, and `region` is scratch.
    """
    total = 0.0
    for first in range(len(labels)):
        if trial[first] == labels[first] or trial[first] < 0:
            continue
        region[0], trial[first], size, done, gain = first, ~trial[first], 1, 0, 0.0  # The complement marks a visit.
        while done < size:
            p, done = region[done], done + 1
            gain += nodes[p, ~trial[p]] - nodes[p, labels[p]]
            for i in range(graph.first[p], graph.first[p + 1]):
                q, arc = graph.neighbour[i], graph.arc[i]
                if trial[q] >= 0 and trial[q] != labels[q]:
                    region[size], trial[q], size = q, ~trial[q], size + 1
                if trial[q] >= 0 or q > p:
                    gain += arc_score(edges, arc, ~trial[p], max(trial[q], ~trial[q]))
                    gain -= arc_score(edges, arc, labels[p], labels[q])
        if gain > 0:
            total += gain
            for k in range(size):
                labels[region[k]] = ~trial[region[k]]
    return total
