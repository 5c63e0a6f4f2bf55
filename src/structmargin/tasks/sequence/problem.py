"""Tagged sequences as a problem for the solvers."""

from itertools import pairwise

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.errors import LimitError
from structmargin.native.jit import inline, kernel

from .search.chain import Lattice
from .search.fronts import FrontsTooLarge
from .search.most_violated import most_violated, split_taggings


class SequenceProblem(Problem):
    """The space has `n_unary` blocks that score labels, then perhaps one that scores label pairs.

    Its plain vector holds the links (see `split_links`), and `barriers` is −inf at those that are not allowed, else 0.
    `costs` is a [true, predicted] matrix to sum over the tokens, or None for 0/1 loss.
    """

    def __init__(
        self,
        space: Space,
        has_edges: bool,
        starts: np.ndarray,
        truth: np.ndarray,
        n_labels: int,
        costs: np.ndarray | None,
        barriers: np.ndarray,
    ) -> None:
        self.space, self.has_edges, self.n_unary = space, has_edges, len(space.blocks) - has_edges
        self.starts, self.truth, self.n_labels = starts, truth, n_labels
        self.costs, self.barriers = costs, barriers
        self.n_examples, self.row_starts = len(starts) - 1, starts

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        starts, tokens, truth = _gather(self.starts, self.truth, examples)
        unary = self.space.scores(w, 0, tokens)
        for block in range(1, self.n_unary):
            unary += self.space.scores(w, block, tokens)
        edges = self.space.scores(w, self.n_unary, tokens) if self.has_edges else None
        lattice = Lattice.build(starts, unary, self.space.plain(w) + self.barriers, edges)
        try:
            found = most_violated(lattice, truth, self.costs, objective, exact)
        except FrontsTooLarge as error:
            raise LimitError(f"sample {examples[error.example]}: {error.cause}") from None
        *stretches, loss = split_taggings(lattice, truth, self.costs, objective, found)
        layout = self.n_labels, self.n_unary, self.has_edges
        cells = _differences(starts, tokens, truth, found.paths, tuple(stretches), *layout)
        return Candidates(examples[stretches[0]], loss, *cells)

    def fingerprints(self) -> np.ndarray:
        shared = fingerprint(self.n_labels, self.n_unary, self.has_edges, self.costs, self.barriers)
        bounds = self.starts.tolist()
        each = (fingerprint(shared, lo, self.truth[lo:hi].tobytes()) for lo, hi in pairwise(bounds))
        return np.fromiter(each, np.uint64, self.n_examples)

    def has_shortcut(self, objective: Objective) -> bool:
        return self.costs is not None and not objective.additive

    def search_cost(self, objective: Objective) -> float:
        k = self.n_labels
        decode = 30 + k + 0.1 * k * k
        token = sum(map(_scoring_cost, self.space.blocks)) + (3 if self.has_shortcut(objective) else 1) * decode
        return 500 + token * len(self.truth) / max(self.n_examples, 1)


def _scoring_cost(block: Block) -> float:
    """Nanoseconds for one token."""
    if block.kernel:
        return block.n_parts
    if isinstance(block.rows, SparseRows):
        return 0.6 * block.n_parts * len(block.rows.indices) / max(len(block.rows), 1)
    return (0.5 + 0.05 * block.n_parts) * block.rows.shape[1]


@kernel
def _gather(starts: np.ndarray, truth: np.ndarray, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The examples laid end to end: where each starts, and their tokens' numbers and true labels."""
    bounds = np.empty(len(examples) + 1, np.int64)
    bounds[0] = 0
    for n in range(len(examples)):
        bounds[n + 1] = bounds[n] + starts[examples[n] + 1] - starts[examples[n]]
    tokens, labels = np.empty(bounds[-1], np.int64), np.empty(bounds[-1], np.int32)
    for n in range(len(examples)):
        shift = starts[examples[n]] - bounds[n]
        for t in range(bounds[n], bounds[n + 1]):
            tokens[t], labels[t] = t + shift, truth[t + shift]
    return bounds, tokens, labels


@inline
def _swap(cells: np.ndarray, at: int, block: int, row: int, right: int, wrong: int) -> int:
    cells[at, 0], cells[at, 1], cells[at, 2] = block, row, right
    cells[at + 1, 0], cells[at + 1, 1], cells[at + 1, 2] = block, row, wrong
    return at + 2


@kernel
def _differences(
    starts: np.ndarray,
    tokens: np.ndarray,
    truth: np.ndarray,
    paths: np.ndarray,
    stretches: tuple[np.ndarray, ...],
    k: int,
    n_unary: int,
    has_edges: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """δΨ of `Stretches`, as the start, cells and coefficients of `Candidates`."""
    chosen, begins, ends = stretches
    errors = 0
    for c in range(len(chosen)):
        for t in range(begins[c], ends[c]):
            errors += paths[t] != truth[t]
    cells = np.empty((errors * (2 * n_unary + (8 if has_edges else 4)), 3), np.int32)
    first = np.empty(len(chosen) + 1, np.int64)
    first[0] = at = 0
    for c in range(len(chosen)):
        lo, hi = starts[chosen[c]], starts[chosen[c] + 1]
        for t in range(begins[c], min(ends[c] + 1, hi)):
            wrong = paths[t] != truth[t]
            if wrong:
                for block in range(n_unary):
                    at = _swap(cells, at, block, tokens[t], truth[t], paths[t])
                if t == lo:
                    at = _swap(cells, at, PLAIN, 0, k * k + truth[t], k * k + paths[t])
                if t == hi - 1:
                    at = _swap(cells, at, PLAIN, 0, k * k + k + truth[t], k * k + k + paths[t])
            if t > lo and (wrong or paths[t - 1] != truth[t - 1]):
                true_pair, pair = truth[t - 1] * k + truth[t], paths[t - 1] * k + paths[t]
                at = _swap(cells, at, PLAIN, 0, true_pair, pair)
                if has_edges:
                    at = _swap(cells, at, n_unary, tokens[t], true_pair, pair)
        first[c + 1] = at
    coefficients = np.empty(at)
    for cell in range(at):
        coefficients[cell] = 1.0 - 2.0 * (cell & 1)
    return first, cells[:at], coefficients
