"""The solvers' steps with a kernel."""

import numpy as np

from structmargin.engine.dual.arrays import Window
from structmargin.engine.problem import Candidates, Problem
from structmargin.engine.settings import Settings
from structmargin.native.threads import Threads
from structmargin.ragged import ranges

from ..effort import EXACT_SOLVE_GAP
from ..learner import Learner
from ..oracle import cut
from .window import Effort
from .windows import Windows

_GAP_SHARE = 0.1  # A pass solves each window until its gap has shrunk to this share. New constraints then matter more.
_TOL_SHARE = 0.3  # of the gap that `tol` allows: the least that is worth solving for
_MAX_SWEEPS, _SAMPLE_SWEEPS = 40, 16  # of a window in one pass, and in each stage of the first pass
_QP_ROUNDS, _QP_SWEEPS = 4, 200  # in one attempt to solve the working sets' QP by coordinate steps
_FIRST_ROWS, _GROWTH = 100, 2.5  # of the sample that the first pass begins with
_LEAST_SINGLE_ROWS = 512  # With fewer, kernel values take too little time for single precision to matter.
_SINGLE_SHARE = 0.02  # of the dual. Single precision is given up where its errors could be larger.


class KernelLearner(Learner):
    """w holds coefficients on the training rows, and the scores that they give those rows.

    Searching is then cheap, and computing the scores is what costs. So a pass optimises the stored constraints for
    long, through `Windows`, and computes all scores once. The windows average β, so the averaged weights are w.
    """

    def __init__(self, problem: Problem, settings: Settings, sample_weights: np.ndarray, threads: Threads) -> None:
        super().__init__(problem, settings, sample_weights, threads)
        self._threads, self._tol = threads, settings.tol
        self._row_starts = np.arange(problem.n_examples + 1) if problem.row_starts is None else problem.row_starts
        row_owners = np.repeat(self.everything, np.diff(self._row_starts))
        self._windows = Windows(self.dual, self.oracle, row_owners, threads, self.random)

    def rebuild_weights(self) -> None:
        super().rebuild_weights()
        self.rescore()

    def rescore(self, single: bool = False, examples: np.ndarray | None = None) -> None:
        """Compute the scores in w from its coefficients: of all rows, or of those of some examples."""
        (coefficients, scores), expansion = self.space.kernel_views(self.dual.w), self.space.expansion
        support = np.flatnonzero(coefficients.any(axis=1))
        rows = None if examples is None else ranges(self._row_starts[examples], self._row_starts[examples + 1])
        expansion.keep_rows(support, coefficients, self._threads)
        found = expansion.scores(rows, support, coefficients[support], self._threads, single)
        scores[slice(None) if rows is None else rows] = found
        self.iterate.reset_average()

    def single_precision_error(self) -> float:
        """How far the dual may be off with scores in single precision; infinite where that is not to be used."""
        expansion = self.space.expansion
        if len(expansion.points) < _LEAST_SINGLE_ROWS or not expansion.has_single_precision:
            return np.inf
        error = expansion.single_precision_error(self.space.kernel_views(self.dual.w)[0])
        return error if error <= _SINGLE_SHARE * self.dual.terms_without_w() else np.inf

    # The default solver's passes.

    def search_and_store(self, examples: np.ndarray) -> None:
        """Store the outputs that the cheap search finds at w, and measure the examples' gaps."""
        self.dual.reprice()
        self._store(examples, self.oracle.search(examples, self.dual.w, False))

    def _store(self, examples: np.ndarray, found: Candidates) -> None:
        """The simple outputs come first, since an output is stored only if it beats those that are there."""
        for batch in cut(examples, self.problem.grain):
            if len((simple := self.problem.simple_outputs(batch, self.dual.w, self.objective)).loss):
                self.dual.offer(batch, simple)
                self.dual.visit(batch, simple, accuracy=1.0)
        self.dual.offer(examples, found)
        self.dual.visit(examples, found, accuracy=1.0)

    def improve(self, single: bool = False, sample: np.ndarray | None = None) -> None:
        """Optimise the dual, over all examples or a sample with all that have constraints. The caller must rescore."""
        examples, sweeps = (self.everything, _MAX_SWEEPS) if sample is None else (sample, _SAMPLE_SWEEPS)
        enough = _TOL_SHARE * self._tol * max(self.rough_dual(), 0.0)
        self._improve(examples, Effort(_GAP_SHARE, enough, sweeps, True, single))

    def _improve(self, examples: np.ndarray, effort: Effort) -> None:
        self._windows.improve(examples, effort)
        super().rebuild_weights()

    def rough_dual(self) -> float:
        """The dual by the scores in w, whatever their precision is. So it is not noted as a bound."""
        return self.dual.terms_without_w() - self.space.regulariser(self.dual.w)

    def grow(self) -> None:
        """Train on ever larger random samples, up to all examples. The caller must then rescore.

        At w = 0 every example is violated, by an arbitrary output. A sample's weights pick far fewer, and better ones.
        """
        order, sizes = self.random.permutation(self.everything), [self.problem.n_examples]
        while sizes[-1] > 1 and self._row_starts[-1] * sizes[-1] > _GROWTH * _FIRST_ROWS * sizes[0]:
            sizes.append(int(np.ceil(sizes[-1] / _GROWTH)))
        for size in reversed(sizes):
            single = size > sizes[-1] and np.isfinite(self.single_precision_error())
            self.rescore(single, sample := np.sort(order[:size]))
            self.search_and_store(sample)
            self.improve(single, sample)

    def online_pass(self) -> float:
        self.search_and_store(self.everything)
        gaps = float(self.dual.gaps.sum())
        self.add_and_sweep()
        return gaps

    def add_and_sweep(self) -> None:
        if self._found:
            self._store(self.everything, self._take_found())
        self.improve()
        self.rescore()

    # Solving the working sets' QP.

    def solve_example(self, example: np.ndarray) -> None:
        cells, expansion = self.dual.sets.cells(example), self.space.expansion
        rows = np.unique(cells[cells[:, 0] == self.space.kernel_block, 1]).astype(np.int64)
        coefficients, scores = self.space.kernel_views(self.dual.w)
        place, before = np.empty(len(scores), np.int64), coefficients[rows]
        place[rows] = np.arange(len(rows))
        self.dual.visit(example, accuracy=1e-6, window=Window(scores[rows].T.copy(), place, expansion.among(rows)))
        change = coefficients[rows] - before
        changed = change.any(axis=1)
        expansion.keep_rows(rows[changed], coefficients, self._threads)
        scores += expansion.scores(None, rows[changed], change[changed], self._threads)

    def improve_qp(self, tolerance: float) -> None:
        self._improve(self.everything, Effort(0.0, 0.0, 1, searching=False))
        self.rescore()

    def solve_qp(self, tolerance: float) -> None:
        """Take coordinate steps, and then solve exactly if need be."""
        for round_ in range(_QP_ROUNDS + 1):
            if self.objective.hard:
                self.dual.reprice()
            self.dual.visit(self.everything, accuracy=1.0)
            gap, value = self.dual.gaps.sum(), max(self.dual.value(), 0.0)
            if gap <= tolerance * value or round_ == _QP_ROUNDS:
                break
            self._improve(self.everything, Effort(0.0, tolerance * value / 2, _QP_SWEEPS, searching=False))
            self.rescore()
        self.iterate.reset_average()
        if gap > max(tolerance, EXACT_SOLVE_GAP) * value and np.isfinite(self.exact_solve_cost):
            self._solve_exactly(keep_all=True)
