"""The solvers' steps with a kernel."""

import numpy as np

from structmargin.engine.problem import Candidates

from .learner import Learner
from .oracle import cut

_GAP_SHARE = 0.8  # A pass works on the examples with the largest gaps, which hold this share. The rest are many.
_ROUNDS = 3  # of searches in each window, and of sweeps after each. They cost little beside the window's kernel values.


class KernelLearner(Learner):
    """The scores of all rows are kept up to date, so searching is cheap, and changing a row is what costs.

    So each pass measures every example, and then optimises those with the largest gaps, a window of rows at a time.
    """

    def online_pass(self) -> float:
        return self._improve(self.oracle.search(self.everything, self.dual.w, False))

    def add_and_sweep(self) -> None:
        found, self._found = self._found, None
        self._improve(found or Candidates.none())

    def _improve(self, found: Candidates) -> float:
        dual = self.dual
        dual.reprice()
        dual.offer(self.everything, found)
        dual.visit(self.everything, found, accuracy=1.0)
        total = float(dual.gaps.sum())
        ranked = np.argsort(-dual.gaps, kind="stable")
        enough = np.searchsorted(np.cumsum(dual.gaps[ranked]), _GAP_SHARE * total) + 1
        chosen = ranked[: max(enough, len(dual.groups(ranked)[0]))]
        for group in dual.groups(self.random.permutation(chosen)):
            with dual.window(group):
                for _ in range(_ROUNDS):
                    for batch in cut(self.random.permutation(group), self.oracle.batch_size):
                        dual.refresh(batch)
                        found = self.oracle.search(batch, dual.w, False)
                        dual.offer(batch, found)
                        self._visit(batch, found)
                    for _ in range(_ROUNDS):
                        self._visit(self.random.permutation(group))
            self.update_average()
        return total
