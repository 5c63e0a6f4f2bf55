"""Sequences, cut into pieces that the solver can correct separately.

A sequence's dual variables are shared among whole taggings. So where it has many hard tokens, or each has many rival
labels, their combinations take many passes to find. Each piece has dual variables of its own.
"""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.pieces import PiecewiseProblem
from structmargin.engine.problem import Candidates
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of, ranges

from .features.tokens import cut_batches
from .search.chain import Costs, Sweep
from .search.most_violated import MOST_RUNS, Taggings
from .search.pruned import MANY_LABELS
from .search.runs import Runs, error_runs

if TYPE_CHECKING:
    from .problem import SequenceProblem

_LONG = 200  # tokens. A shorter sequence with few labels gains too little to repay the upkeep of its pieces.
_SPACING = 4  # tokens between the first cuts. About half of them are removed again.
_BATCH_VALUES = 2**19  # the scores of the whole sequences that are decoded together
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)


def count_pieces(problem: "SequenceProblem") -> np.ndarray:
    """The pieces that each sequence starts with."""
    lengths, shortest = np.diff(problem.starts), 2 * _SPACING if problem.n_labels >= MANY_LABELS else _LONG
    return np.where(lengths >= shortest, lengths // _SPACING, 1)


class PiecewiseSequenceProblem(PiecewiseProblem):
    """A cut is a token that is held to its true label. The pieces on both sides include it."""

    whole: "SequenceProblem"
    batch_size = grain = 128

    def __init__(self, whole: "SequenceProblem") -> None:
        counts = count_pieces(whole)
        part_of = np.repeat(np.arange(whole.n_examples), counts)
        self._firsts = whole.starts[part_of] + _SPACING * ranges(np.zeros_like(counts), counts)
        self.space = whole.space
        super().__init__(whole, part_of)

    def arrange(self, is_kept: np.ndarray) -> None:
        super().arrange(is_kept)
        kept = np.flatnonzero(self.is_kept)
        self._ends_at_cut, self._stops = np.zeros(self.n_examples, bool), self._firsts.copy()
        self._ends_at_cut[kept[:-1]] = ~self.is_first[kept[1:]]
        self._stops[kept] = np.r_[self._firsts[kept[1:]], self.whole.starts[-1]] + self._ends_at_cut[kept]

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        if not len(examples := examples[self.is_kept[examples]]):
            return Candidates.none()
        whole, firsts, stops = self.whole, self._firsts[examples], self._stops[examples]
        starts, tokens = bounds_of(stops - firsts), ranges(firsts, stops)
        lattice, truth = whole.lattice(starts, tokens, w), whole.truth[tokens]
        cuts = np.r_[starts[:-1][~self.is_first[examples]], starts[1:][self._ends_at_cut[examples]] - 1]
        lattice.unary[cuts] = -np.inf
        lattice.unary[cuts, truth[cuts]] = 0.0
        return whole.violated(examples, lattice, tokens, truth, self._costs(truth), objective, exact)

    def search_whole(self, w: np.ndarray, objective: Objective, threads: Threads) -> tuple[Candidates, np.ndarray]:
        whole, is_kept = self.whole, self.is_kept.copy()
        batches = cut_batches(whole.starts, max(_BATCH_VALUES // whole.n_labels ** (1 + whole.has_edges), 1))
        found = threads.map(lambda batch: self._search_batch(*batch, w, is_kept), batches)
        candidates, margins = zip(*found, strict=True)
        return Candidates.join(candidates)._replace(margin=np.concatenate(margins)), is_kept

    def _search_batch(self, first: int, last: int, w: np.ndarray, is_kept: np.ndarray) -> tuple[Candidates, np.ndarray]:
        """Decode the sequences first:last, and clear their crossed cuts in `is_kept`. Also returns the margins."""
        whole, (lo, hi), chosen = self.whole, self.whole.starts[[first, last]], np.arange(last - first)
        tokens, truth = np.arange(lo, hi), whole.truth[lo:hi]
        lattice, costs = whole.lattice(whole.starts[first : last + 1] - lo, tokens, w), self._costs(truth)
        sweep = Sweep(lattice)
        sweep.decode_against(truth, costs, np.ones(len(chosen)), chosen, False)
        pieces = np.arange(*np.searchsorted(self.part_of, [first, last]))
        cuts = pieces[~self.is_first[pieces]]
        is_kept[cuts] &= (sweep.paths == truth)[self._firsts[cuts] - lo]
        pieces, runs = pieces[is_kept[pieces]], error_runs(lattice, sweep.paths, truth, costs, chosen)
        owners, offered = _offered(pieces[np.searchsorted(self._firsts[pieces] - lo, runs.start, "right") - 1], runs)
        found = whole.candidates(chosen, lattice, tokens, truth, sweep.paths, Taggings(*offered[:4]))
        return found._replace(example=owners), -offered.gain

    def _costs(self, truth: np.ndarray) -> Costs:
        assert self.whole.costs is not None
        return Costs(self.whole.costs, truth)

    def fingerprints(self) -> np.ndarray:
        """A sequence that is not cut keeps its own. Each piece mixes its extent into its sequence's."""
        starts, extents = self.whole.starts, np.column_stack([self._firsts, self._stops])
        moved = (extents - np.column_stack([starts[:-1], starts[1:]])[self.part_of]).view(np.uint64)
        return self.whole.fingerprints()[self.part_of] + moved @ _MIXERS

    def sizes(self) -> np.ndarray:
        return self._stops - self._firsts

    def search_cost(self, objective: Objective) -> float:
        return self.whole.search_cost(objective) * self.whole.n_examples / self.n_examples


def _offered(owners: np.ndarray, runs: Runs) -> tuple[np.ndarray, Runs]:
    """Each piece's runs of errors as one stretch, followed by the most violated of them alone, and their pieces."""
    bounds = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
    firsts, counts = bounds[:-1], np.diff(bounds)
    sums = (np.add.reduceat(column, firsts) for column in (runs.loss, runs.gain))
    together = runs.sequence[firsts], runs.start[firsts], runs.end[firsts + counts - 1], *sums
    ranked = np.lexsort((-runs.loss - runs.gain, owners))
    alone = ranked[ranges(firsts, firsts + np.where(counts > 1, np.minimum(counts, MOST_RUNS), 0))]
    owners = np.r_[owners[firsts], owners[alone]]
    order = np.argsort(owners, kind="stable")
    return owners[order], Runs(*(np.r_[whole, each[alone]][order] for whole, each in zip(together, runs, strict=True)))
