"""Tagged sequences as a problem for the solvers."""

import copy
from itertools import pairwise

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates, Problem, fingerprint
from structmargin.engine.scoring.paged import PagedSpace
from structmargin.engine.scoring.renumbered import RenumberedSpace
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.engine.settings import Settings
from structmargin.errors import LimitError
from structmargin.native.jit import inline, kernel
from structmargin.ragged import bounds_of, ranges

from .piecewise_problem import PiecewiseSequenceProblem, count_pieces
from .search.chain import Costs, Lattice
from .search.fronts import FrontsTooLarge
from .search.most_violated import Taggings, candidate_taggings, most_violated
from .search.pruned import MANY_LABELS
from .search.single_errors import single_errors


class SequenceProblem(Problem):
    """Ψ joins each token's features with its label, and counts the transitions between labels.

    The space has `n_unary` blocks that score labels and, with `has_edges`, one more that scores label pairs. Its plain
    vector holds the transition weights in the layout of `split_links`. `barriers` has the same layout, and is −inf for
    a forbidden transition and 0 for any other. `costs` is a [true, predicted] matrix whose entries are summed over the
    tokens, or None for 0/1 loss.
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

    def rearranged(self, settings: Settings) -> Problem:
        problem = copy.copy(self)
        if not settings.warm_start:  # A warm start needs the flat weights again.
            layouts = (PagedSpace, RenumberedSpace)
            problem.space = next((layout(self.space) for layout in layouts if layout.suits(self.space)), self.space)
        objective, has_pieces = settings.objective, count_pieces(self).mean() > 1.1
        adds_up = objective.additive and not objective.hard and self.costs is not None
        if has_pieces and adds_up and settings.solver == "dual_ascent" and self.space.kernel_block is None:
            return PiecewiseSequenceProblem(problem)
        return problem

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        starts, tokens, truth = _gather(self.starts, self.truth, examples)
        costs = None if self.costs is None else Costs(self.costs, truth)
        return self.violated(examples, self.lattice(starts, tokens, w), tokens, truth, costs, objective, exact)

    def lattice(self, starts: np.ndarray, tokens: np.ndarray, w: np.ndarray) -> Lattice:
        """The scores of some sequences, whose tokens are these rows."""
        unary = self.space.scores(w, 0, tokens)
        for block in range(1, self.n_unary):
            unary += self.space.scores(w, block, tokens)
        edges = self.space.scores(w, self.n_unary, tokens) if self.has_edges else None
        return Lattice.build(starts, unary, self.space.plain(w) + self.barriers, edges)

    def violated(
        self,
        examples: np.ndarray,
        lattice: Lattice,
        tokens: np.ndarray,
        truth: np.ndarray,
        costs: Costs | None,
        objective: Objective,
        exact: bool,
    ) -> Candidates:
        try:
            found = most_violated(lattice, truth, costs, objective, exact)
        except FrontsTooLarge as error:
            raise LimitError(f"sample {examples[error.example]}: {error.cause}") from None
        taggings = candidate_taggings(lattice, truth, costs, objective, found)
        return self.candidates(examples, lattice, tokens, truth, found.paths, taggings)

    def candidates(
        self,
        examples: np.ndarray,
        lattice: Lattice,
        tokens: np.ndarray,
        truth: np.ndarray,
        paths: np.ndarray,
        taggings: Taggings,
    ) -> Candidates:
        cells = _differences(
            lattice.starts, tokens, truth, paths, taggings, self.n_labels, self.n_unary, self.has_edges
        )
        return Candidates(examples[taggings.sequence], taggings.loss, *cells)

    def simple_outputs(self, examples: np.ndarray, w: np.ndarray, objective: Objective) -> Candidates:
        """Taggings with one wrong token. Each is built as a sequence of that token and its neighbours."""
        starts, tokens, truth = _gather(self.starts, self.truth, examples)
        costs = None if self.costs is None else Costs(self.costs, truth)
        sequence, token, label, loss = single_errors(self.lattice(starts, tokens, w), truth, costs, objective)
        first, stop = np.maximum(token - 1, starts[sequence]), np.minimum(token + 2, starts[sequence + 1])
        bounds, around = bounds_of(stop - first), ranges(first, stop)
        paths, at = truth[around], bounds[:-1] + token - first
        paths[at] = label
        taggings, sizes = Taggings(np.arange(len(at)), at, at + 1, loss), (self.n_labels, self.n_unary, self.has_edges)
        cells = _differences(bounds, tokens[around], truth[around], paths, taggings, *sizes)
        return Candidates(examples[sequence], loss, *cells)

    def rebuild(self, stored: Candidates) -> Candidates | None:
        """A stored tagging has the labels of its negative cells, and the true labels elsewhere."""
        n, is_wrong = len(stored.example), stored.coefficients < 0
        starts, tokens, truth = _gather(self.starts, self.truth, stored.example)
        owners = np.repeat(np.arange(n), np.diff(stored.start))[is_wrong]
        positions = stored.cells[is_wrong, 1] - self.starts[stored.example[owners]]
        if ((positions < 0) | (positions >= np.diff(starts)[owners])).any():
            return None
        paths, at = truth.copy(), starts[owners] + positions
        paths[at] = stored.cells[is_wrong, 2]
        loss = np.ones(n) if self.costs is None else np.bincount(owners, self.costs[truth[at], paths[at]], n)
        taggings = Taggings(np.arange(n), starts[:-1], starts[1:], loss)
        found = _differences(starts, tokens, truth, paths, taggings, self.n_labels, self.n_unary, self.has_edges)
        rebuilt = Candidates(stored.example, loss, *found)
        return None if np.isinf(self.barriers[rebuilt.cells[rebuilt.cells[:, 0] == PLAIN, 2]]).any() else rebuilt

    def fingerprints(self) -> np.ndarray:
        shared = fingerprint(self.n_labels, self.n_unary, self.has_edges, self.costs, self.barriers)
        bounds = self.starts.tolist()
        each = (fingerprint(shared, lo, self.truth[lo:hi].tobytes()) for lo, hi in pairwise(bounds))
        return np.fromiter(each, np.uint64, self.n_examples)

    def has_shortcut(self, objective: Objective) -> bool:
        return self.costs is not None and not objective.additive

    def search_cost(self, objective: Objective) -> float:
        """Estimated nanoseconds for one sequence. The search over λ and the exact search take about three decodes."""
        k = self.n_labels
        decode = 30 + k + 0.1 * k * (k if self.has_edges else min(k, MANY_LABELS))
        token = sum(map(_scoring_cost, self.space.blocks)) + (3 if self.has_shortcut(objective) else 1) * decode
        return 500 + token * len(self.truth) / max(self.n_examples, 1)


def _scoring_cost(block: Block) -> float:
    """Estimated nanoseconds to score one token's labels in a block."""
    if block.kernel:
        return block.n_parts
    if isinstance(block.rows, SparseRows):
        per_feature = min(0.6 * block.n_parts, 20 + 0.15 * block.n_parts)  # Long runs of weights are read faster.
        return per_feature * len(block.rows.indices) / max(len(block.rows), 1)
    return (0.5 + 0.05 * block.n_parts) * block.rows.shape[1]


@kernel
def _gather(starts: np.ndarray, truth: np.ndarray, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Concatenate the examples. Returns where each starts, and the row and the true label of each token."""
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
def _add_cell_pair(cells: np.ndarray, at: int, block: int, row: int, right: int, wrong: int) -> int:
    """Write the true part's cell and then the predicted part's. Their coefficients are +1 and −1."""
    cells[at, 0], cells[at, 1], cells[at, 2] = block, row, right
    cells[at + 1, 0], cells[at + 1, 1], cells[at + 1, 2] = block, row, wrong
    return at + 2


@kernel
def _differences(
    starts: np.ndarray,
    tokens: np.ndarray,
    truth: np.ndarray,
    paths: np.ndarray,
    taggings: Taggings,
    k: int,
    n_unary: int,
    has_edges: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """δΨ = Ψ(truth) − Ψ(tagging) for each tagging, as the start, cells and coefficients of `Candidates`."""
    chosen, begins, ends = taggings.sequence, taggings.start, taggings.end
    errors = 0
    for c in range(len(chosen)):
        for t in range(begins[c], ends[c]):
            errors += paths[t] != truth[t]
    # A wrong label changes a part in each unary block and two transitions, each also in the block of edges.
    cells = np.empty((errors * (2 * n_unary + (8 if has_edges else 4)), 3), np.int32)
    cell_start = np.empty(len(chosen) + 1, np.int64)
    cell_start[0] = at = 0
    for c in range(len(chosen)):
        lo, hi = starts[chosen[c]], starts[chosen[c] + 1]
        for t in range(begins[c], min(ends[c] + 1, hi)):
            wrong = paths[t] != truth[t]
            if wrong:
                for block in range(n_unary):
                    at = _add_cell_pair(cells, at, block, tokens[t], truth[t], paths[t])
                if t == lo:
                    at = _add_cell_pair(cells, at, PLAIN, 0, k * k + truth[t], k * k + paths[t])
                if t == hi - 1:
                    at = _add_cell_pair(cells, at, PLAIN, 0, k * k + k + truth[t], k * k + k + paths[t])
            if t > lo and (wrong or paths[t - 1] != truth[t - 1]):
                true_pair, pair = truth[t - 1] * k + truth[t], paths[t - 1] * k + paths[t]
                at = _add_cell_pair(cells, at, PLAIN, 0, true_pair, pair)
                if has_edges:
                    at = _add_cell_pair(cells, at, n_unary, tokens[t], true_pair, pair)
        cell_start[c + 1] = at
    coefficients = np.empty(at)
    for cell in range(at):
        coefficients[cell] = 1.0 - 2.0 * (cell & 1)
    return cell_start, cells[:at], coefficients
