"""The solvers' steps on examples that are cut into pieces."""

import numpy as np

from structmargin.engine.dual.coupling import coupled
from structmargin.engine.dual.working_sets import FlatSets
from structmargin.engine.pieces import PiecewiseProblem
from structmargin.engine.settings import Settings
from structmargin.native.threads import Threads
from structmargin.storage import checks

from .learner import Learner, Sets
from .steps import SearchResult

_EXTRA_SEARCHES = 3  # in each pass, of the pieces that have the largest gaps for their size
_EXTRA_SHARE = 0.25  # of all pieces by size. These usually have over half of the gap.
_EXTRA_BATCH = 512  # pieces searched between updates of the weights, which is enough for threads to share


class PiecewiseLearner(Learner):
    """Online passes search the pieces. Later ones search whole examples, so the primal is that of the whole problem.

    No cut ever returns. So in the end the pieces stay as they are, and the solver converges as on any other examples.
    """

    problem: PiecewiseProblem
    _sweep_share = 0.3  # A piece's QP is small, so one visit all but solves it.

    def __init__(
        self, problem: PiecewiseProblem, settings: Settings, sample_weights: np.ndarray, threads: Threads
    ) -> None:
        super().__init__(problem, settings, sample_weights, threads)
        self.given, self.given_weights = problem.whole, sample_weights
        self._may_cut = settings.epsilon is None  # The paper's stopping rule is about whole examples.
        problem.arrange(problem.is_kept & self._may_cut)

    def add_and_sweep(self) -> None:
        """Most of the gap lies in a few pieces with many rival outputs, so these are searched several times more."""
        self._add_found()
        sizes, gaps = self.problem.sizes(), self.dual.gaps
        for _ in range(_EXTRA_SEARCHES):
            order = np.argsort(-gaps / np.maximum(sizes, 1), kind="stable")
            is_chosen = (sizes[order].cumsum() <= _EXTRA_SHARE * sizes.sum()) & (gaps[order] > 0)
            self.recentre()
            self._search_and_visit(order[is_chosen], _EXTRA_BATCH)
        self.sweep()

    def search(self, scale: float, full: bool, pipelined: bool = False) -> SearchResult:
        """Only a hard margin is searched at another scale than 1, and it has no pieces."""
        problem = self.problem
        if not self._may_cut:  # Stored working sets may have brought cuts with them.
            self._keep_only(problem.is_first)
        found, is_kept = problem.search_whole(self.iterate.averaged, self.objective, self.oracle.threads)
        self._keep_only(is_kept)
        assert found.margin is not None
        slacks = np.zeros(problem.n_examples)
        np.maximum.at(slacks, found.example, self.objective.violation(found.loss, found.margin))
        self._found, self._slacks, self._bounds = [found], slacks, slacks
        return SearchResult(self._penalty(slacks), self._penalty(slacks), np.inf)

    def _keep_only(self, is_kept: np.ndarray) -> None:
        """Join the other pieces to those before them. The dual's value and the weights stay as they are."""
        if not len(pieces := np.flatnonzero(self.problem.is_kept & ~is_kept)):
            return
        dual, leaders = self.dual, np.maximum.accumulate(self.everything * is_kept)
        grown = np.unique(leaders[pieces])
        members = np.union1d(grown, pieces)
        groups, state = np.searchsorted(grown, leaders[members]), dual.sets.to_state(members)
        joined = coupled(FlatSets.of(state), state["beta"], groups, dual.capacity[members])
        dual.gaps[grown], dual.gaps[pieces] = np.bincount(groups, dual.gaps[members]), 0.0
        # In this order the working sets always fit the cuts, so a checkpoint after Ctrl-C is feasible.
        dual.sets.clear(members)
        self.problem.arrange(is_kept)
        dual.put(grown, joined)

    def stored_sets(self) -> Sets:
        return super().stored_sets() | {"cuts": self.problem.is_kept.astype(np.uint8)}

    def arranged_for(self, sets: Sets) -> Sets:
        problem = self.problem
        if "cuts" in sets:
            cuts = checks.integers(sets["cuts"], (len(sets["sizes"]),), "the cuts", 2)[: problem.n_examples]
            problem.arrange(np.r_[cuts > 0, np.full(problem.n_examples - len(cuts), self._may_cut)])
        elif len(sets["sizes"]) == problem.whole.n_examples:  # The sets are of whole examples.
            problem.arrange(problem.is_first)
            sizes = np.zeros((problem.n_examples, 3), np.int64)
            sizes[problem.is_first] = sets["sizes"]
            return sets | {"sizes": sizes}
        return sets
