"""The search for pairs among many labels, as a graph with a node for each label, which is chosen or not."""

import numpy as np

from structmargin.tasks.graph.search.arrays import EdgeScores
from structmargin.tasks.graph.search.branching import Effort
from structmargin.tasks.graph.search.labelling import best_labellings
from structmargin.tasks.graph.search.plan import Plan

from .counts import NO_LOSS, Found, Goal
from .forest import Forest, search_forest
from .margins import gains

_BOTH = np.array([[0.0, 0.0], [0.0, 1.0]])
_THOROUGH, _QUICK = Effort(sweeps=50, progress=0.01), Effort(sweeps=2)


class LabelGraph:
    """Serves additive goals. The graph's searches know no bounds on a set's size, so those are met afterwards."""

    def __init__(self, n_labels: int, pairs: np.ndarray, forest: Forest | None) -> None:
        self._plan, self._pairs, self._forest = Plan.of(n_labels, pairs, 2), pairs, forest

    def most_violated(
        self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, goal: Goal, is_thorough: bool
    ) -> tuple[Found, np.ndarray | None]:
        """One set for each row, and a bound on each row's violations unless the pairs are a forest."""
        shifted = scores if goal.loss == NO_LOSS else scores + np.where(truth, -goal.miss_cost, 1.0)
        effort = _THOROUGH if is_thorough else _QUICK
        sets, bounds = self._best(shifted, weights, effort)
        sizes = sets.sum(axis=1)
        if len(rows := np.flatnonzero((sizes < goal.fewest) | (sizes > goal.most))):
            if self._forest:
                nothing, sized = np.zeros_like(sets[rows]), Goal(goal.fewest, goal.most)
                sets[rows] = search_forest(shifted[rows], nothing, self._forest, weights, sized, 1).sets[:, 0]
            else:
                sets[rows], bound = self._resized(shifted[rows], sets[rows], weights, goal, effort)
                bounds[rows] = np.minimum(bounds[rows], bound)
        truth_scores = self._total(scores, truth, weights)
        constant = goal.miss_cost * truth.sum(axis=1) - truth_scores
        value = np.where((sets == truth).all(axis=1), 0.0, self._total(shifted, sets, weights) + constant)
        margin = truth_scores - self._total(scores, sets, weights)
        return Found(sets[:, None], value[:, None], margin[:, None]), None if self._forest else bounds + constant

    def _best(self, scores: np.ndarray, weights: np.ndarray, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        """A set of any size for each row, and a bound on the best score."""
        nodes = np.stack([np.zeros_like(scores), scores], axis=2)
        found = best_labellings(self._plan, nodes, EdgeScores.shared(_BOTH, weights), effort=effort)
        return found.labels == 1, found.bounds

    def _total(self, scores: np.ndarray, sets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return ((scores + gains(scores, sets, self._pairs, weights)) * sets).sum(axis=1) / 2

    def _resized(
        self, scores: np.ndarray, sets: np.ndarray, weights: np.ndarray, goal: Goal, effort: Effort
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add or drop labels greedily until each set has an allowed size, and bound the best score of such a set.

        The bound is a Lagrangian relaxation: with a bonus for each label, no set that is large enough scores less
        than before, once the bonus for `fewest` labels is taken off. The same holds for a charge and `most`.
        """
        is_small = sets.sum(axis=1) < goal.fewest
        signs, wanted = np.where(is_small, 1.0, -1.0), np.where(is_small, goal.fewest, goal.most)
        bonus = np.zeros(len(sets))
        while len(rows := np.flatnonzero(sets.sum(axis=1) != wanted)):
            changes = signs[rows, None] * gains(scores[rows], sets[rows], self._pairs, weights)
            changes[sets[rows] == is_small[rows, None]] = -np.inf
            sets[rows, changes.argmax(axis=1)] = is_small[rows]
            bonus[rows] = signs[rows] * np.maximum(-changes.max(axis=1), 0.0)
        others, bounds = self._best(scores + bonus[:, None], weights, effort)
        sizes = others.sum(axis=1)
        is_better = self._total(scores, others, weights) > self._total(scores, sets, weights)
        is_better &= (goal.fewest <= sizes) & (sizes <= goal.most)
        return np.where(is_better[:, None], others, sets), bounds - bonus * wanted
