"""Chooses the search that suits the labels, the pairs and the goal."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from structmargin.errors import InputError

from .counts import Found, Goal
from .forest import as_forest, search_forest
from .sorting import search_sorted
from .subsets import pair_scores, search_subsets

if TYPE_CHECKING:
    from .as_graph import LabelGraph

MOST_LISTED = 20  # labels, for scoring every set. That takes about a millisecond a row.
_ALWAYS_LISTED = 10  # Up to so many labels, it is as quick as any other search.


class SetSearch:
    """The searches for some labels and pairs. Threads may share it.

    `pairs` has a row of two label numbers for each pair, the lower first. `weights` always has one for each pair.
    """

    def __init__(self, n_labels: int, pairs: np.ndarray) -> None:
        self.n_labels, self.pairs, self._forest = n_labels, pairs, as_forest(n_labels, pairs) if len(pairs) else None
        self._lists_all = n_labels <= (_ALWAYS_LISTED if self._forest else MOST_LISTED)

    @property
    def is_exact(self) -> bool:
        """Whether every goal is searched exactly. Otherwise only additive ones are served, and with a bound."""
        return not len(self.pairs) or self._lists_all or self._forest is not None

    def check(self, goal: Goal) -> None:
        if not self.is_exact and not goal.is_additive:
            raise InputError(
                f"pairs that form cycles among more than {MOST_LISTED} labels can be searched only with a Hamming "
                "loss, margin rescaling and the linear penalty. Choose those, or set pairs to 'tree' or 'none'"
            )

    def cost(self, goal: Goal) -> float:
        """Roughly the nanoseconds that one row takes."""
        if not len(self.pairs):
            return 30.0 * self.n_labels
        if self._lists_all:
            return 1.5 * 2**self.n_labels
        if self._forest:
            return (150.0 if goal.is_additive else 600.0) * self.n_labels
        return 100.0 * (self.n_labels + len(self.pairs))

    def best(self, scores: np.ndarray, weights: np.ndarray, fewest: int, most: int) -> np.ndarray:
        """The highest-scoring set of each row, as a row of booleans."""
        found, _ = self.most_violated(scores, np.zeros(scores.shape, np.bool_), weights, Goal(fewest, most), 1)
        return found.sets[:, 0]

    def most_violated(
        self,
        scores: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray,
        goal: Goal,
        n_places: int,
        is_thorough: bool = True,
    ) -> tuple[Found, np.ndarray | None]:
        """Up to `n_places` sets for each row, and a bound on each row's violations unless the search is exact."""
        if not len(self.pairs):
            return search_sorted(scores, truth, goal, n_places), None
        if self._lists_all:
            return search_subsets(scores, truth, pair_scores(self.n_labels, self.pairs, weights), goal, n_places), None
        if self._forest and not goal.is_additive:
            return search_forest(scores, truth, self._forest, weights, goal, n_places), None
        return self._graph.most_violated(scores, truth, weights, goal, is_thorough)

    @cached_property
    def _graph(self) -> "LabelGraph":
        from .as_graph import LabelGraph  # Most models need none of its kernels.

        return LabelGraph(self.n_labels, self.pairs, self._forest)
