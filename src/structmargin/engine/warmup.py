"""Calls of the engine's kernels on next to nothing, so that they are compiled. No task changes their argument types."""

import numpy as np

from structmargin.native.threads import Threads

from .dual.iterate import Iterate
from .dual.segments import repack
from .dual.state import Dual
from .dual.working_sets import WorkingSets
from .objective import Objective
from .problem import PLAIN, Candidates, Problem
from .scoring.gram_rows import gather
from .scoring.packed import PackedScorer
from .scoring.rows import SparseRows
from .scoring.space import Block, Space

_FIRST = np.zeros(1, np.int64)


class _OneConstraint(Problem):
    """One example, whose only wrong output differs from the truth in one weight."""

    def __init__(self) -> None:
        self.space, self.n_examples = Space([], n_plain=1), 1

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        return Candidates(examples, np.ones(1), np.arange(2), np.array([[PLAIN, 0, 0]], np.int32), np.ones(1))

    def fingerprints(self) -> np.ndarray:
        return np.zeros(1, np.uint64)


def _dual() -> Dual:
    problem = _OneConstraint()
    return Dual(problem, Objective(), np.ones(1), Threads(), Iterate(problem.space))


def coordinate_step() -> None:
    """The coordinate step and the kernels that share its subroutines, in the order in which a run needs them."""
    dual = _dual()
    dual.visit(_FIRST)
    repack(dual.sets.arenas, WorkingSets(1).arenas, _FIRST, np.zeros((1, 3), np.int64))
    dual.curvatures()
    dual.renew_grams()
    dual.margins(dual.w, _OneConstraint().search(_FIRST, dual.w, dual.objective, True))
    dual.stored_violations(dual.w)


def the_rest() -> None:
    """Averaging, sparse rows, restarts, exact solves, a cluster's changes of the weights, and cached kernel values."""
    from .solvers.stored_qp import Constraints, solve_stored

    dual = _dual()
    found = _OneConstraint().search(_FIRST, dual.w, dual.objective, True)
    dual.offer(_FIRST, found)
    dual.iterate.update_average()
    dual.iterate.recentre()
    dual.value()
    dual.visit(_FIRST, found)
    solve_stored(dual.space, Constraints.of(dual.space, dual.sets.flat(), dual.capacity, dual.softness))
    dual.commit(1.0)
    dual.add_to_weights()
    dual.iterate.add(*dual.iterate.take_difference(Iterate(dual.space)))
    row = SparseRows(np.arange(2), _FIRST, np.ones(1), 1)
    PackedScorer(np.zeros(2, np.uint32), np.zeros(0, np.uint16), np.zeros(0), 1, None).scores(row)
    problem = _OneConstraint()
    problem.space = space = Space([Block(row, 1)])
    space.scores(Dual(problem, Objective(), np.ones(1), Threads(), Iterate(space)).w, 0, _FIRST)
    gather(np.empty((1, 1)), _FIRST, np.zeros((1, 1)), _FIRST, _FIRST)
