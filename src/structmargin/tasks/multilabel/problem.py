"""The training problem of sets of labels: Ψ(x, y) has x ⊗ e(label) for each label of y, and 1 for each pair in y."""

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Bounds, Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Space

from .search.counts import Goal
from .search.sets import SetSearch
from .targets import dense, row_numbers

_OFFERED = 3  # sets for each example in one search


class MultiLabelProblem(Problem):
    """The plain vector holds the pairs' weights. `goal` has the loss and the sizes, and an objective adds the rest."""

    def __init__(self, space: Space, truth: SparseRows, search: SetSearch, goal: Goal) -> None:
        self.space, self.truth, self.n_examples, self._search, self._sizes_and_loss = (
            space,
            truth,
            len(truth),
            search,
            goal,
        )
        self.batch_size = self.grain = int(np.clip(2**21 // (search.n_labels + len(search.pairs)), 1, 256))

    def _goal(self, objective: Objective) -> Goal:
        scales_slack, is_quadratic = objective.rescaling == "slack", objective.penalty == "quadratic"
        return self._sizes_and_loss._replace(scales_slack=scales_slack, is_quadratic=is_quadratic)

    def check(self, objective: Objective, certify: bool) -> None:
        self._search.check(self._goal(objective))

    def has_shortcut(self, objective: Objective) -> bool:
        return not self._search.is_exact

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        goal, truth, scores = self._goal(objective), dense(self.truth, examples), self.space.scores(w, 0, examples)
        found, bounds = self._search.most_violated(scores, truth, self.space.plain(w), goal, _OFFERED, exact)
        owners, places = np.nonzero(found.value > 0)
        differences = self._parts(truth)[owners] - self._parts(found.sets[owners, places])
        entries = np.flatnonzero(differences != 0)
        candidate, part = np.divmod(entries, differences.shape[1])
        coefficients, is_pair = differences.ravel()[entries].astype(np.float64), part >= truth.shape[1]
        cells = np.empty((len(part), 3), np.int32)
        cells[:, 0], cells[:, 1] = is_pair * PLAIN, ~is_pair * examples[owners][candidate]
        cells[:, 2] = part - is_pair * truth.shape[1]
        misses, extras = (np.bincount(candidate, ~is_pair & (coefficients == sign), len(owners)) for sign in (1, -1))
        n_true = truth.sum(axis=1)[owners]
        return Candidates(
            examples[owners],
            goal.losses(n_true, n_true - misses, extras),
            candidate.searchsorted(np.arange(len(owners) + 1)),
            cells,
            coefficients,
            found.margin[owners, places],
            None if bounds is None or not exact else Bounds(examples, bounds),
        )

    def _parts(self, sets: np.ndarray) -> np.ndarray:
        """For each set, 1 for each of its labels and then for each of its pairs."""
        first, second = self._search.pairs.T
        return (np.hstack([sets, sets[:, first] & sets[:, second]]) if len(first) else sets).view(np.int8)

    def search_cost(self, objective: Objective) -> float:
        return 1000 + self.space.blocks[0].scoring_cost + self._search.cost(self._goal(objective))

    def fingerprints(self) -> np.ndarray:
        """A set's fingerprint is the sum of a random number for each of its labels."""
        shared = fingerprint(self._search.n_labels, self._search.pairs, tuple(self._sizes_and_loss))
        of_labels = np.random.default_rng(0).integers(2**64, size=self._search.n_labels, dtype=np.uint64)
        found = np.full(self.n_examples, shared, np.uint64)
        np.add.at(found, row_numbers(self.truth), of_labels[self.truth.indices])
        return found
