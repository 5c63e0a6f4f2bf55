"""The training problem of classes: Ψ(x, y) = x ⊗ e(y), with 0/1 loss or costs."""

import numpy as np

from structmargin.base.rows import row_fingerprints
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Classes, Problem, fingerprint
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Space

from .search import most_violated


class MulticlassProblem(Problem):
    batch_size = grain = 256

    def __init__(self, space: Space, truth: np.ndarray, costs: np.ndarray | None) -> None:
        self.space, self.truth, self.costs, self.n_examples = space, truth, costs, len(truth)
        self.classes = Classes(truth, costs)
        if space.kernel_block is not None:  # The scores are at hand, so a call's own cost would dominate.
            self.grain = max(self.grain, 2**16 // space.blocks[0].n_parts)
        # Scoring costs the same for any number of violated classes, and sparse rows end with many on the margin.
        block = space.blocks[0]
        self._offered = min(max(block.n_parts // 5, 3), 6) if isinstance(block.rows, SparseRows) else 3
        self._tabulated: dict[Objective, tuple[np.ndarray, np.ndarray]] = {}

    def _tables(self, objective: Objective) -> tuple[np.ndarray, np.ndarray]:
        if objective not in self._tabulated:
            costs = np.zeros((0, 0)) if self.costs is None else self.costs
            self._tabulated[objective] = objective.scale(costs), objective.offset(costs)
        return self._tabulated[objective]

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        scores, truth = self.space.scores(w, 0, examples), self.truth[examples]
        owners, wrong, margins = most_violated(scores, truth, *self._tables(objective), self._offered)
        return self._candidates(examples[owners], wrong, margins)

    def rebuild(self, stored: Candidates) -> Candidates | None:
        wrong = stored.cells[stored.coefficients < 0, 2]
        return self._candidates(stored.example, wrong, None) if len(wrong) == len(stored.example) else None

    def _candidates(self, examples: np.ndarray, wrong: np.ndarray, margins: np.ndarray | None) -> Candidates:
        count, truth = len(examples), self.truth[examples]
        cells, coefficients = np.zeros((2 * count, 3), np.int32), np.empty(2 * count)
        cells[0::2, 1], cells[0::2, 2], coefficients[0::2] = examples, truth, 1.0
        cells[1::2, 1], cells[1::2, 2], coefficients[1::2] = examples, wrong, -1.0
        loss = np.ones(count) if self.costs is None else self.costs[truth, wrong]
        return Candidates(examples, loss, np.arange(0, 2 * count + 1, 2), cells, coefficients, margins)

    def search_cost(self, objective: Objective) -> float:
        return 300 + self.space.blocks[0].scoring_cost

    def fingerprints(self) -> np.ndarray:
        return row_fingerprints(fingerprint(self.costs), self.truth)
