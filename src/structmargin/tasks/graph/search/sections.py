"""Message passing on one large graph, by several threads.

The graph is cut into *sections*, which no edge joins to each other, and the *separator* of the nodes between them,
which comes last in the order. So threads that take a section each compute just what one thread would.
"""

from itertools import pairwise

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of

from .arrays import Batch, item_of, total_score
from .branching import Effort
from .message_passing import decode, fuse, improve, sweep

LARGE = 2**14  # nodes
_MOST_SECTIONS = 8
_SMALL_SEPARATOR = 0.1  # of the nodes
_BELIEF_SWEEPS = 30
_FORWARD, _BACKWARD, _DECODE, _IMPROVE = 0, 1, 2, 3


def sectioned_order(n_nodes: int, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the nodes, and where each section starts in it. The last start is the separator's."""
    n_sections = min(_MOST_SECTIONS, 4 * n_nodes // LARGE)

    def cut(ranks: np.ndarray) -> np.ndarray:
        section = ranks * n_sections // n_nodes
        first, second = section[ends].T
        section[np.where(first < second, *ends.T)[first != second]] = n_sections
        return section

    ranks = np.arange(n_nodes)
    if np.mean((section := cut(ranks)) == n_sections) > _SMALL_SEPARATOR:
        from scipy import sparse
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        matrix = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(n_nodes, n_nodes))
        section = cut(ranks := np.argsort(reverse_cuthill_mckee(matrix)))
    return np.lexsort((ranks, section)), bounds_of(np.bincount(section, minlength=n_sections)[:n_sections])


@no_alloc_kernel
def _step(
    batch: Batch,
    item: int,
    step: int,
    low: int,
    high: int,
    messages: np.ndarray,
    beliefs: np.ndarray,
    labels: np.ndarray,
    row: np.ndarray,
) -> float:
    graph, nodes, edges = item_of(batch, item)
    if step == _DECODE:
        decode(graph, nodes, edges, messages, labels, low, high, row)
    elif step == _IMPROVE:
        improve(graph, nodes, edges, labels, low, high, row)
    else:
        return sweep(graph, nodes, edges, messages, beliefs, low, high, step == _FORWARD, np.inf, row)
    return 0.0


@no_alloc_kernel
def _fused_score(batch: Batch, item: int, labels: np.ndarray, trial: np.ndarray, region: np.ndarray) -> float:
    graph, nodes, edges = item_of(batch, item)
    fuse(graph, nodes, edges, labels, trial, region)
    return total_score(graph, nodes, edges, labels)


class _Sweeper:
    """Takes the steps of message passing on one item."""

    def __init__(self, batch: Batch, item: int, starts: np.ndarray, messages: np.ndarray, threads: Threads) -> None:
        self.batch, self.item, self.messages, self.threads = batch, item, messages, threads
        n_nodes = int(batch.node_at[item + 1] - batch.node_at[item])
        *self.sections, self.separator = pairwise([*starts.tolist(), n_nodes])
        self.beliefs, self.labels = np.empty((n_nodes, batch.nodes.shape[1])), np.zeros(n_nodes, np.int32)

    def take(self, step: int) -> float:
        def run(span: tuple[int, int]) -> float:
            row = np.empty(self.beliefs.shape[1] + 16)[8:-8]  # The margins keep other threads off its cache lines.
            return _step(self.batch, self.item, step, *span, self.messages, self.beliefs, self.labels, row)

        if step == _BACKWARD:
            return run(self.separator) + sum(self.threads.map(run, self.sections))
        return sum(self.threads.map(run, self.sections)) + run(self.separator)

    def sweep(self) -> float:
        self.take(_FORWARD)
        return self.take(_BACKWARD)

    def fuse_into(self, labels: np.ndarray) -> float:
        """Improve some labels by those last decoded, and return their score."""
        return _fused_score(self.batch, self.item, labels, self.labels, np.empty_like(labels))


def search_sections(
    batch: Batch,
    item: int,
    starts: np.ndarray,
    messages: np.ndarray,
    effort: Effort,
    labels: np.ndarray,
    n_jobs: int | None,
) -> float:
    """Improve on an item's labels, which must be possible ones, and return a bound. There is no branching."""
    own = labels[batch.node_at[item] : batch.node_at[item + 1]]
    with Threads(n_jobs) as threads:
        sweeper = _Sweeper(batch, item, starts, messages[batch.edge_at[item] : batch.edge_at[item + 1]], threads)
        sweeper.labels[:] = own
        score, bound = sweeper.fuse_into(own), np.inf
        for done in range(1, effort.sweeps + 1):
            before, bound = bound, sweeper.sweep()
            last = done == effort.sweeps or before - bound < effort.progress * (bound - score)
            if last or done % 2 == 0:
                sweeper.take(_DECODE)
                sweeper.take(_IMPROVE)
                score = sweeper.fuse_into(own)
            if last or bound <= score + effort.tolerance:
                break
    return bound


def settled_beliefs(batch: Batch, item: int, starts: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The beliefs of an item's positions after some sweeps."""
    messages = np.zeros((batch.edge_at[item + 1] - batch.edge_at[item], batch.nodes.shape[1]))
    with Threads(n_jobs) as threads:
        sweeper = _Sweeper(batch, item, starts, messages, threads)
        for _ in range(_BELIEF_SWEEPS):
            sweeper.sweep()
    return sweeper.beliefs
