"""Sequences with unknown or partly known labels as a problem for the solvers."""

from itertools import pairwise

import numpy as np

from structmargin.base.partial_labels import Observed
from structmargin.engine.latent import Changes, LatentProblem
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem, fingerprint
from structmargin.engine.scoring.space import Space
from structmargin.engine.settings import Settings
from structmargin.errors import ExampleError
from structmargin.ragged import bounds_of, ranges

from .features.tokens import cut_batches
from .problem import SequenceProblem
from .search.chain import Costs, Lattice, Sweep
from .search.incomplete import completions, most_violated_zero_one
from .search.most_violated import MostViolated, Taggings

_BATCH_VALUES = 2**17  # the scores of the sequences that are completed together
_TIE_BREAK = 1e-9


class LatentSequenceProblem(SequenceProblem, LatentProblem):
    """The truth of a sequence is its best legal tagging that agrees with the labels that are known.

    Fixed completions are hard to leave, since training must rank them first. So until `complete` is first called there
    are none: each search completes its sequences under the weights that it is given. Those constraints belong to no
    one convex problem, but the weights that they give are a good start. Meanwhile the label `preferred`, if
    any, wins ties in the completions.
    """

    def __init__(
        self,
        space: Space,
        has_edges: bool,
        starts: np.ndarray,
        observed: Observed,
        costs: np.ndarray | None,
        barriers: np.ndarray,
        preferred: int | None,
    ) -> None:
        k = observed.choices.shape[1]
        super().__init__(space, has_edges, starts, np.zeros(starts[-1], np.int32), k, costs, barriers)
        self.exact = self._is_completed = False
        self._observed, self._label_barriers = observed, observed.barriers
        self._preferred = _TIE_BREAK * (np.arange(k) == preferred)
        self._token_costs = observed.costs(1 - np.eye(k) if costs is None else costs)
        n_choices = observed.choices.sum(axis=1)[observed.rows]
        self._is_open = n_choices > 1
        # A sequence of which nothing is known has no slack under any weights, so it is never searched.
        self._is_informative = self._per_sequence(n_choices < k)
        self._require_completions()

    def complete(self, w: np.ndarray) -> Changes:
        before, self.truth = self.truth, np.empty_like(self.truth)
        for first, last in self._batches():
            lo, hi = self.starts[first], self.starts[last]
            tokens = np.arange(lo, hi)
            lattice = self.lattice(self.starts[first : last + 1] - lo, tokens, w)
            self.truth[lo:hi] = self._completed(lattice, tokens, 0.0)
        changed = self.truth != before if self._is_completed else self._is_open
        self.exact = self._is_completed = True
        near, inner = changed.copy(), np.ones(len(changed) + 1, bool)
        inner[self.starts] = False
        near[1:] |= changed[:-1] & inner[1:-1]
        near[:-1] |= changed[1:] & inner[1:-1]
        return Changes(self._per_sequence(changed) & self._is_informative, near)

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        if not len(examples := examples[self._is_informative[examples]]):
            return Candidates.none()
        firsts, ends = self.starts[examples], self.starts[examples + 1]
        tokens = ranges(firsts, ends)
        lattice = self.lattice(bounds_of(ends - firsts), tokens, w)
        truth = self.truth[tokens] if self._is_completed else self._completed(lattice, tokens, self._preferred)
        costs = Costs(self._token_costs, self._observed.rows[tokens])
        if self.costs is not None:
            return self.violated(examples, lattice, tokens, truth, costs, objective, exact)
        found = most_violated_zero_one(lattice, truth, costs.matrix[costs.rows] > 0, objective)
        return self.candidates(examples, lattice, tokens, truth, found.paths, _whole(lattice, found))

    def rearranged(self, settings: Settings) -> Problem:
        """The rounds pass flat weights and whole sequences' constraints on to each other."""
        return self

    def simple_outputs(self, examples: np.ndarray, w: np.ndarray, objective: Objective) -> Candidates:
        """None, since those of the parent class take every label as known."""
        return Candidates.none()

    def rebuild(self, stored: Candidates) -> None:
        """No checkpoint of format 1 had unknown labels."""

    def fingerprints(self) -> np.ndarray:
        """Before the first `complete`, they differ from any that the sequences have later."""
        shared = fingerprint(self.n_labels, self.n_unary, self.has_edges, self.costs, self.barriers)
        choices = np.array([fingerprint(row) for row in self._observed.choices], np.uint64)[self._observed.rows]
        tokens = np.column_stack([choices, self.truth.astype(np.uint64) + np.uint64(self._is_completed)])
        each = (fingerprint(shared, lo, tokens[lo:hi].tobytes()) for lo, hi in pairwise(self.starts.tolist()))
        return np.fromiter(each, np.uint64, self.n_examples)

    def _completed(self, lattice: Lattice, tokens: np.ndarray, bonus: np.ndarray | float) -> np.ndarray:
        return completions(lattice, (self._label_barriers + bonus)[self._observed.rows[tokens]])

    def _require_completions(self) -> None:
        for first, last in self._batches() if np.isinf(self.barriers).any() else ():
            lo, hi = self.starts[first], self.starts[last]
            unary = self._label_barriers[self._observed.rows[lo:hi]]
            scores = Sweep(Lattice.build(self.starts[first : last + 1] - lo, unary, self.barriers)).decode()
            for example in np.flatnonzero(np.isinf(scores))[:1]:
                raise ExampleError(first + int(example), "the constraints allow no tagging with the labels given")

    def _batches(self) -> list[tuple[int, int]]:
        return cut_batches(self.starts, max(_BATCH_VALUES // self.n_labels ** (1 + self.has_edges), 1))

    def _per_sequence(self, marks: np.ndarray) -> np.ndarray:
        """Whether each sequence has a marked token."""
        return np.diff(bounds_of(marks)[self.starts]) > 0


def _whole(lattice: Lattice, found: MostViolated) -> Taggings:
    chosen = np.flatnonzero(found.violation > 0)
    return Taggings(chosen, lattice.starts[chosen], lattice.starts[chosen + 1], found.loss[chosen])
