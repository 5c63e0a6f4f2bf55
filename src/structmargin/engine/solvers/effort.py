"""Estimates of work, in nanoseconds of one core, and the choice between passes and an exact solve of the QP.

The estimates count operations and never read the clock, so that a run can be repeated exactly. They decide only how
the effort is shared out: training converges whatever their values are.
"""

import math
from typing import NamedTuple

import numpy as np

from structmargin.engine.scoring.rows import Rows
from structmargin.engine.scoring.space import Space

_LARGEST_SIDE = 4096  # of the matrix that the interior-point method factorises: 134 MB, of which it holds a few
_MOST_ENTRIES = 2**23  # of the constraints' sparse matrix: 100 MB, of which it holds a few too
_ITERATIONS = 25  # of the interior-point method, typically
PYTHON_OVERHEAD = 4e5  # Python's own time in one pass, or in one iteration of the interior-point method
_UNNOTICED = 1e8  # A solve this short costs the user nothing.
_GROWTH = 3  # The constraints that the pass's search adds may multiply a solve's cost by about this.
EXACT_SOLVE_GAP = 2e-6  # An exact solve ends near this relative gap, so below it only coordinate steps gain more.
_FIRST_BUDGET = 3e8  # for solves, before the passes have added to it
_FEW_PASSES = 12  # A run that will end within so many passes is left to do so.
_MANY_PASSES = 60  # After so many passes that leave still more to do, the QP is solved whatever it costs.


class QPSize(NamedTuple):
    n_constraints: int
    n_entries: float  # the non-zero entries of the constraints' `a`, roughly


def _by_constraints(n_constraints: float) -> float:
    """One Cholesky factorisation, and the passes over its matrix."""
    return n_constraints**3 / 100 + 6 * n_constraints**2 if n_constraints <= _LARGEST_SIDE else math.inf


def _by_weights(n_constraints: float, n_weights: float, n_entries: float) -> float:
    """The same, after forming the matrix by a dense or a sparse product."""
    forming = min(n_constraints * n_weights**2 / 40, 6 * n_entries**2 / max(n_constraints, 1)) + 30 * n_entries
    return _by_constraints(n_weights) + forming


def prefers_weights(n_constraints: int, n_weights: int, n_entries: int) -> bool:
    """Whether the Newton equations are to be solved for the weights, rather than for the dual variables.

    With more constraints than weights the Gram matrix is singular, and only the former equations stay accurate.
    """
    fewer = n_weights <= min(n_constraints, _LARGEST_SIDE)
    return fewer or _by_weights(n_constraints, n_weights, n_entries) < _by_constraints(n_constraints)


def exact_solve_cost(size: QPSize, n_weights: float) -> float:
    """The cost of the interior-point method; infinite where it needs too much memory. A kernel has infinite weights."""
    count, entries = size
    if count == 0 or entries > _MOST_ENTRIES:
        return math.inf
    iteration = _by_weights(count, n_weights, entries) if n_weights <= count else _by_constraints(count)
    return _ITERATIONS * (iteration + PYTHON_OVERHEAD) + 100 * entries


def passes_left(gaps: list[float], goal: float) -> float:
    """How many more passes a run needs, if its gap keeps falling as in the later half of these passes."""
    if gaps[-1] <= goal:
        return 0.0
    span = max(len(gaps) // 2, 1)
    earlier, now, wanted = (_log_odds(gap) for gap in (min(gaps[:-span], default=1.0), min(gaps), goal))
    return span * max(now - wanted, 0.0) / (earlier - now) if earlier > now else math.inf


def _log_odds(gap: float) -> float:
    """The logarithm of (primal − dual) / dual, which keeps falling where a relative gap stays close to 1."""
    gap = min(max(gap, 1e-16), 1 - 1e-16)
    return math.log(gap / (1 - gap))


class ExactSolveSchedule:
    """Says when a pass should solve the working sets' QP exactly, in place of its coordinate steps.

    A solve is wanted when the passes still to come would cost more. It is paid for out of a budget, to which each pass
    adds its own cost, so solves take about half of a run's time at most. Only passes that get nowhere override that.
    """

    def __init__(self, goal: float) -> None:
        self._goal, self._budget = goal, _FIRST_BUDGET
        self._gaps: list[float] = []
        self._since_solve = math.inf

    def note(self, gap: float) -> None:
        """Call this after each pass."""
        self._gaps.append(gap)
        self._since_solve += 1

    def is_due(self, search_cost: float, solve_cost: float) -> bool:
        """Call this before each pass."""
        if math.isinf(solve_cost) or len(self._gaps) < 3:  # Three gaps give a first estimate of their rate.
            return False
        if min(self._gaps) < EXACT_SOLVE_GAP:
            return False
        left = passes_left(self._gaps, self._goal)
        pass_cost = 3 * search_cost + PYTHON_OVERHEAD  # a search, and visits and sweeps that each take as long
        self._budget += pass_cost
        wanted = left * pass_cost >= 2 * solve_cost
        if solve_cost <= _UNNOTICED:
            wanted |= left > _FEW_PASSES or self._since_solve == 1
        elif _GROWTH * solve_cost > pass_cost:  # Early gaps swing, and understate how fast later ones fall.
            wanted &= len(self._gaps) >= _FEW_PASSES and left > _FEW_PASSES
        waited = min(self._since_solve, len(self._gaps), left / 2)
        overdue = waited >= (_FEW_PASSES if solve_cost <= _UNNOTICED else _MANY_PASSES)
        if due := overdue or (wanted and self._budget >= solve_cost):
            self._budget, self._since_solve = max(self._budget - solve_cost, 0.0), 0
        return due


def cell_cost(space: Space) -> float:
    """The cost of one cell in a visit, fitted to measurements.

    A dense row takes SIMD instructions. Each feature of a sparse row is a scattered access, and the first few wait
    longest, before prefetching has caught up.
    """

    def cost(rows: Rows) -> float:
        length = _row_length(rows)
        return 0.25 * length if isinstance(rows, np.ndarray) else 3.0 * length + 5.0 * min(length, 32)

    return 20.0 + float(np.mean([cost(block.rows) for block in space.blocks] or [0.0]))


def cell_length(space: Space) -> float:
    """The weights that one cell stands for, in the widest block. A kernel's cell is one coefficient."""
    return max([1.0, *(_row_length(block.rows) for block in space.blocks if not block.kernel)])


def _row_length(rows: Rows) -> float:
    return rows.shape[1] if isinstance(rows, np.ndarray) else len(rows.indices) / max(len(rows), 1)
