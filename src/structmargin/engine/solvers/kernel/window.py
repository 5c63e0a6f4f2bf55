"""One open window: its examples' QP, and searches for more outputs among its cells."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.dual.state import Dual
from structmargin.engine.problem import Candidates
from structmargin.engine.scoring.space import Space

from ..oracle import Oracle
from .layout import Layout
from .pool import CellNumbers, Pool
from .qp import Groups, WindowQP

# These were chosen by trial, and affect only the speed.
NEAR = 0.03  # of its b. A constraint without mass is dropped if it is further than this from getting any.
_EPOCH, _EPOCH_GROWTH = 4, 1.3  # sweeps between two searches, and their growth while the searches find little
_LITTLE = 0.2  # of the gap
_ROUNDING = 1e-10  # A violation must exceed the slack by this share, or it may be a stored constraint found again.


class Effort(NamedTuple):
    """How far a window is solved: until either of the first two is met, or for about `max_sweeps`."""

    share: float  # of the gap that it had when it was opened
    gap: float
    max_sweeps: int
    searching: bool  # whether constraints are added and dropped
    single: bool = False  # whether kernel values are in single precision


def discourage(space: Space, w: np.ndarray, found: Candidates, entries: np.ndarray) -> None:
    """Among these entries, lower the scores of the cells that a wrong output adds, so that a search finds others."""
    entries = entries & (found.coefficients < 0)
    losses = np.repeat(found.loss, np.diff(found.start))[entries]
    space.kernel_views(w)[1][found.cells[entries, 1], found.cells[entries, 2]] -= 2 * losses


class Window:
    """Some examples, the pool of their constraints, and a QP whose dual variables are that pool's."""

    def __init__(
        self, dual: Dual, numbers: CellNumbers, layout: Layout, qp: WindowQP, examples: np.ndarray, pool: Pool
    ) -> None:
        self._dual, self._numbers, self._layout, self._qp, self._examples = dual, numbers, layout, qp, examples
        self._price = 2 * float(dual.masses.max()) or math.inf  # as in `Dual.reprice`
        self._take(pool, np.arange(len(pool.beta)))

    def solve(self, effort: Effort, oracle: Oracle, random: np.random.Generator) -> Pool:
        """Returns the examples' constraints, with their new β."""
        qp, n_sweeps, length = self._qp, 0, float(_EPOCH)
        w = self._dual.w.copy() if effort.searching else None
        missing = math.inf if effort.searching else 0.0  # what the last search added to the gap
        goal = max(effort.share * self._groups.gap(qp.best.beta, self._violations(), self._price), effort.gap)
        while True:
            qp.epoch(round(length), random)
            n_sweeps += round(length)
            if n_sweeps >= effort.max_sweeps:
                break
            violations = self._violations()
            gap = self._groups.gap(qp.best.beta, violations, self._price)
            new = None
            if w is not None and (missing > _LITTLE * gap or gap + missing <= goal):
                new, missing = self._search(oracle, w, violations)
            if gap + missing <= goal:
                break
            if new is not None and missing > _LITTLE * gap:
                near = self._groups.near(qp.best.beta, violations, NEAR * self._pool.offsets)[0]
                kept = np.flatnonzero(near | qp.has_mass)
                pool, order = Pool.join([self._pool.select(kept), new])
                self._take(pool, np.append(kept, -1)[np.minimum(order, len(kept))])
            else:
                length = min(length * _EPOCH_GROWTH, max(effort.max_sweeps - n_sweeps, _EPOCH))
        return self._pool._replace(beta=qp.best.beta)

    def _take(self, pool: Pool, sources: np.ndarray) -> None:
        self._pool, self._rows = pool, self._over_slots(pool)[0]
        self._groups = Groups.of(pool.owners, self._dual.capacity, self._dual.softness)
        self._qp.set_constraints(self._groups, self._rows, pool.offsets, sources)

    def _violations(self) -> np.ndarray:
        return self._pool.offsets - self._rows @ self._qp.scores

    def _search(self, oracle: Oracle, w: np.ndarray, stored_violations: np.ndarray) -> tuple[Pool, float]:
        """The outputs within the window's cells that beat the stored ones, and how much they add to the gap.

        The scores of other cells are out of date in `w`. Those that the search picks are lowered for the next one.
        """
        dual, layout, scores = self._dual, self._layout, self._qp.scores
        w[layout.score_columns] = scores
        found = oracle.search(self._examples, w, False)
        pool = Pool.found(found, dual.objective, self._numbers)
        rows, is_inside = self._over_slots(pool)
        if not is_inside.all():
            outside = found.cells[:, 0] == dual.space.kernel_block
            outside[outside] = layout.places[self._numbers.of(found.cells[outside])] < 0
            discourage(dual.space, w, found, outside)
        before = np.zeros(dual.n_examples)
        before[self._groups.examples] = self._groups.slacks(stored_violations)
        violations, slacks, after = pool.offsets - rows @ scores, before[pool.owners], before.copy()
        is_new = is_inside & (violations > slacks + _ROUNDING * (pool.offsets + slacks))
        np.maximum.at(after, pool.owners[is_new], violations[is_new])
        if dual.softness.any():
            return pool.select(is_new), float(np.sum((after**2 - before**2) / dual.softness) / 2)
        return pool.select(is_new), float(np.minimum(dual.capacity, self._price) @ (after - before))

    def _over_slots(self, pool: Pool) -> tuple[sparse.csr_array, np.ndarray]:
        """The constraints' `a` over the slots, and whether the window has all of each one's cells."""
        matrix = self._numbers.over_weights(pool.matrix)
        places, is_inside = self._layout.places[matrix.indices], np.ones(len(pool.beta), bool)
        is_inside[np.searchsorted(matrix.indptr, np.flatnonzero(places < 0), "right") - 1] = False
        entries = matrix.data.copy(), np.maximum(places, 0), matrix.indptr
        rows = sparse.csr_array(entries, shape=(len(is_inside), len(self._layout.columns)))
        rows.sort_indices()
        return rows, is_inside
