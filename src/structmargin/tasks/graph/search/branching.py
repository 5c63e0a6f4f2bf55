"""The search on any graph: message passing, and then best-first branch and bound for as long as the effort allows."""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel

from .arrays import Adjacency, Batch, EdgeScores, highest, item_of, total_score
from .message_passing import decode, fuse, improve, sweep

_BRANCH_SWEEPS = 30  # at most, in one branch
_BRANCH_PROGRESS = 0.03
_OPEN_NUMBERS = 2**23  # The open branches hold at most so many numbers: 64 MB.


class Effort(NamedTuple):
    """How hard to search where no exact method applies."""

    sweeps: int = 200  # at most, each forward and back
    progress: float = 1e-3  # Sweeps end when one closes less than this share of the distance from bound to score.
    branches: int = 0  # how often a set of labellings may be split in two
    tolerance: float = 1e-9  # A bound so close to the score ends the search.
    branch_work: float = np.inf  # Large graphs branch less: at most this over their edges times labels squared.


class _Work(NamedTuple):
    """Scratch memory. An open branch has a slot: a state, a bound, and the split that it is due for."""

    states: np.ndarray  # For each slot, the node scores, with the labels that it rules out, and then the messages.
    bounds: np.ndarray
    positions: np.ndarray
    halves: np.ndarray
    beliefs: np.ndarray
    trial: np.ndarray
    region: np.ndarray
    row: np.ndarray


@force_inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source.shape[0]):
        for k in range(source.shape[1]):
            target[i, k] = source[i, k]


@force_inline
def _relax(
    graph: Adjacency,
    nodes: np.ndarray,
    edges: EdgeScores,
    state: np.ndarray,
    labels: np.ndarray,
    score: float,
    effort: Effort,
    work: _Work,
) -> tuple[float, float]:
    """Bound the labellings of a branch that beat `score`.

    Returns the best score so far, whose labelling is in `labels`, and the bound.
    """
    bound, low, high, row, trial = np.inf, np.int64(0), len(nodes), work.row, work.trial
    allowed, messages = state[:high], state[high:]
    for done in range(1, effort.sweeps + 1):
        before = bound
        for direction in range(2):
            bound = sweep(graph, allowed, edges, messages, work.beliefs, low, high, direction == 0, bound - score, row)
            if bound <= score + effort.tolerance:
                return score, bound
        last = done == effort.sweeps or before - bound < effort.progress * (bound - score)
        if last or done < 4 or done % 4 == 0:
            decode(graph, allowed, edges, messages, trial, low, high, row)
            if last:
                improve(graph, nodes, edges, trial, low, high, row)
            score += fuse(graph, nodes, edges, labels, trial, work.region)
        if last or bound <= score + effort.tolerance:
            break
    return score, bound


@force_inline
def _split(graph: Adjacency, beliefs: np.ndarray, gap: float, halves: np.ndarray) -> int:
    """Choose a position whose labels the relaxation cannot tell apart, and deal them in turn into two halves."""
    chosen, most = -1, 0.0
    for p in range(len(beliefs)):
        doubt = -1.0
        for k in range(len(halves)):
            doubt += 1.0 / (1.0 - 20.0 * beliefs[p, k] / gap) ** 2
        doubt *= graph.first[p + 1] - graph.first[p]
        if doubt > most:
            chosen, most = p, doubt
    if chosen >= 0:
        for rank in range(len(halves)):
            halves[rank] = 0
        for rank in range(len(halves)):
            k = highest(beliefs[chosen])
            if beliefs[chosen, k] > -np.inf:
                halves[k], beliefs[chosen, k] = rank % 2, -np.inf
    return chosen


def branch_and_bound(
    batch: Batch, items: np.ndarray, messages: np.ndarray, effort: Effort, labels: np.ndarray, bounds: np.ndarray
) -> None:
    """Improve on these items' labels, which must be possible ones, and write the bounds.

    The messages are left as the sweeps before the first branch end.
    """
    n_nodes, n_edges, n_labels = np.diff(batch.node_at)[items], np.diff(batch.edge_at)[items], batch.nodes.shape[1]
    branches = np.minimum(effort.branches, effort.branch_work / np.maximum(n_edges * n_labels**2, 1)).astype(np.int64)
    rooms = np.minimum(branches, _OPEN_NUMBERS // ((n_nodes + n_edges) * n_labels)) + 1
    room, largest = rooms.max(), n_nodes.max()
    work = _Work(
        np.empty(((rooms * (n_nodes + n_edges)).max(), n_labels)),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty((room, n_labels), np.int64),
        np.empty((largest, n_labels)),
        np.empty(largest, np.int32),
        np.empty(largest, np.int32),
        np.empty(n_labels),
    )
    _search(batch, items, branches, rooms, messages, effort, work, labels, bounds)


@no_alloc_kernel
def _search(
    batch: Batch,
    items: np.ndarray,
    branches: np.ndarray,
    rooms: np.ndarray,
    all_messages: np.ndarray,
    effort: Effort,
    work: _Work,
    all_labels: np.ndarray,
    results: np.ndarray,
) -> None:
    states, bounds, within = (
        work.states,
        work.bounds,
        Effort(_BRANCH_SWEEPS, _BRANCH_PROGRESS, 0, effort.tolerance, 0.0),
    )
    for number in range(len(items)):
        item = items[number]
        graph, nodes, edges = item_of(batch, item)
        labels = all_labels[batch.node_at[item] : batch.node_at[item + 1]]
        messages = all_messages[batch.edge_at[item] : batch.edge_at[item + 1]]
        n_nodes, size, score = len(nodes), len(nodes) + len(messages), total_score(graph, nodes, edges, labels)
        _copy(nodes, states)
        _copy(messages, states[n_nodes:])
        slot, twin, n_slots, bounds[0] = 0, -1, 1, np.inf  # the slot to relax, and the next one
        closed = -np.inf  # the highest bound of a branch whose slot was given to another
        for step in range(2 * branches[number] + 1):
            state = states[slot * size : (slot + 1) * size]
            score, bound = _relax(graph, nodes, edges, state, labels, score, within if step else effort, work)
            bounds[slot] = min(bounds[slot], bound)
            if step == 0:
                _copy(state[n_nodes:], messages)
            if bound > score + effort.tolerance:
                work.positions[slot] = _split(graph, work.beliefs[:n_nodes], bound - score, work.halves[slot])
            if twin >= 0:
                slot, twin = twin, -1
                continue
            slot, twin = highest(bounds[:n_slots]), 0
            while twin < n_slots and bounds[twin] > score + effort.tolerance:
                twin += 1
            if twin == rooms[number] or bounds[slot] <= score + effort.tolerance or work.positions[slot] < 0:
                break
            if twin < n_slots:
                closed = max(closed, bounds[twin])
            n_slots, bounds[twin] = max(n_slots, twin + 1), bounds[slot]
            _copy(states[slot * size : (slot + 1) * size], states[twin * size :])
            for k in range(nodes.shape[1]):
                states[(slot if work.halves[slot, k] else twin) * size + work.positions[slot], k] = -np.inf
        results[item] = max(score, closed, bounds[highest(bounds[:n_slots])])
