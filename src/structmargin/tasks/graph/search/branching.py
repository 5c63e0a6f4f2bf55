"""The search on any graph: message passing, and then best-first branch and bound for as long as the effort allows."""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import force_inline, kernel, subroutine

from .arrays import Adjacency, EdgeScores, highest, total_score
from .message_passing import decode, improve, sweep

_BRANCH_SWEEPS = 30  # at most, in one branch
_BRANCH_PROGRESS = 0.03
_OPEN_NUMBERS = 2**23  # The open branches hold at most so many numbers: 64 MB.


class Effort(NamedTuple):
    """How hard to search where no exact method applies."""

    sweeps: int = 200  # at most, each forward and back
    progress: float = 1e-3  # Sweeps end when one closes less than this share of the distance from bound to score.
    branches: int = 0  # how often a set of labellings may be split in two
    tolerance: float = 1e-9  # A bound so close to the score ends the search.


@force_inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source.shape[0]):
        for k in range(source.shape[1]):
            target[i, k] = source[i, k]


@subroutine
def _relax(
    graph: Adjacency,
    nodes: np.ndarray,
    edges: EdgeScores,
    allowed: np.ndarray,
    messages: np.ndarray,
    beliefs: np.ndarray,
    labels: np.ndarray,
    trial: np.ndarray,
    score: float,
    effort: Effort,
    row: np.ndarray,
) -> tuple[float, float]:
    """Bound the labellings that beat `score` within `allowed`, which is `nodes` with some labels ruled out.

    Returns the best score so far, whose labelling is in `labels`, and the bound.
    """
    bound, low, high = np.inf, np.int64(0), len(nodes)
    for done in range(1, effort.sweeps + 1):
        before = bound
        for direction in range(2):
            bound = sweep(graph, allowed, edges, messages, beliefs, low, high, direction == 0, bound - score, row)
            if bound <= score + effort.tolerance:
                return score, bound
        last = done == effort.sweeps or before - bound < effort.progress * (bound - score)
        if last or done < 4 or done % 4 == 0:
            decode(graph, allowed, edges, messages, trial, low, high, row)
            if last:
                improve(graph, nodes, edges, trial, low, high, row)
            found = total_score(graph, nodes, edges, trial)
            if found > score:
                score = found
                for p in range(high):
                    labels[p] = trial[p]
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


@kernel
def branch_and_bound(
    graph: Adjacency,
    nodes: np.ndarray,
    edges: EdgeScores,
    messages: np.ndarray,
    labels: np.ndarray,
    score: float,
    effort: Effort,
) -> float:
    """Improve on `labels`, whose score is given, and return a bound. `messages` are left as the first sweeps end."""
    (n_nodes, n_labels), n_edges = nodes.shape, len(messages)
    room = min(effort.branches, _OPEN_NUMBERS // ((n_nodes + n_edges) * n_labels)) + 1
    beliefs, trial, row = np.empty((n_nodes, n_labels)), np.empty(n_nodes, np.int32), np.empty(n_labels)
    # An open branch has its node scores and then its messages, a bound, and the split that it is due for.
    states, bounds = np.empty((room, n_nodes + (n_edges if room > 1 else 0), n_labels)), np.empty(room)
    positions, halves = np.empty(room, np.int64), np.empty((room, n_labels), np.int64)
    _copy(nodes, states[0])
    score, bound = _relax(
        graph, nodes, edges, states[0, :n_nodes], messages, beliefs, labels, trial, score, effort, row
    )
    if room == 1 or bound <= score + effort.tolerance:
        return max(score, bound)
    _copy(messages, states[0, n_nodes:])
    bounds[0], positions[0] = bound, _split(graph, beliefs, bound - score, halves[0])
    within, n_slots = Effort(_BRANCH_SWEEPS, _BRANCH_PROGRESS, 0, effort.tolerance), 1
    closed = -np.inf  # the highest bound of a branch whose slot was given to another
    for _ in range(effort.branches):
        parent = highest(bounds[:n_slots])
        bound, p = bounds[parent], positions[parent]
        if bound <= score + effort.tolerance or p < 0:
            break
        spare = 0
        while spare < n_slots and bounds[spare] > score + effort.tolerance:
            spare += 1
        if spare == room:
            break
        if spare < n_slots:
            closed = max(closed, bounds[spare])
        n_slots = max(n_slots, spare + 1)
        _copy(states[parent], states[spare])
        for k in range(n_labels):
            states[parent if halves[parent, k] else spare, p, k] = -np.inf
        for half in range(2):
            slot = spare if half else parent
            allowed, own = states[slot, :n_nodes], states[slot, n_nodes:]
            score, lower = _relax(graph, nodes, edges, allowed, own, beliefs, labels, trial, score, within, row)
            bounds[slot] = min(bound, lower)
            if lower > score:
                positions[slot] = _split(graph, beliefs, lower - score, halves[slot])
    return max(score, closed, bounds[highest(bounds[:n_slots])])
