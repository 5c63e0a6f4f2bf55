"""The QP over the constraints of a window, solved by damped coordinate steps."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structmargin.engine.dual.iterate import ObjectiveOverflow
from structmargin.engine.scoring.gram_rows import Values
from structmargin.ragged import bounds_of

from .sweep import FULL, Slots, WindowSets, fill_grams, sweep

# These were chosen by trial. They affect the speed, and the safeguard in `WindowQP.epoch` the convergence.
_UNAVERAGED = 2  # sweeps before the first epoch
_FIRST_DAMPING, _DAMPING_STEP = 3.0, 0.2  # The damping grows with each sweep, as momentum does in Nesterov's method.


class Groups(NamedTuple):
    """The examples of some constraints."""

    examples: np.ndarray
    starts: np.ndarray  # The k-th example owns the constraints from [k] to [k + 1].
    capacity: np.ndarray
    softness: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, capacity: np.ndarray, softness: np.ndarray) -> "Groups":
        """`owners` is sorted, and the others are of all examples."""
        starts = np.flatnonzero(np.diff(owners, prepend=-1, append=-2))[: len(owners) + 1]
        examples = owners[starts[:-1]]
        return cls(examples, starts, capacity[examples], softness[examples])

    def sum(self, numbers: np.ndarray) -> np.ndarray:
        return np.add.reduceat(numbers, self.starts[:-1], dtype=np.float64)

    def spread(self, numbers: np.ndarray) -> np.ndarray:
        """Each example's number, for each of its constraints."""
        return np.repeat(numbers, np.diff(self.starts))

    def slacks(self, violations: np.ndarray) -> np.ndarray:
        return np.maximum(np.maximum.reduceat(violations, self.starts[:-1]), 0.0)

    def gap(self, beta: np.ndarray, violations: np.ndarray, price: float) -> float:
        """The sum of the examples' gaps, where a unit of slack counts for `price` at most."""
        slacks = self.slacks(violations)
        if self.softness.any():
            paid = np.sum(slacks**2 / self.softness + self.softness * self.sum(beta) ** 2) / 2
        else:
            paid = np.minimum(self.capacity, price) @ slacks
        return max(float(paid - beta @ violations), 0.0)

    def near(self, beta: np.ndarray, violations: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The constraints that have mass or are within `reach` of getting some, and the examples that may move.

        The unused capacity counts as one more variable. An example with only one variable that is near cannot move.
        """
        masses, firsts = self.sum(beta), self.starts[:-1]
        gradients = violations - self.spread(self.softness * masses)
        lowest = np.minimum.reduceat(np.where(beta > 0, gradients, np.inf), firsts)
        lowest = np.where(masses < FULL * self.capacity, np.minimum(lowest, 0.0), lowest)
        near = gradients >= self.spread(lowest) - reach
        return near, self.sum(near) + (lowest <= np.maximum.reduceat(reach, firsts)) > 1


class Point(NamedTuple):
    """Dual variables. By slot, the change of Σ β a since the window was opened, and the scores of Σ β a."""

    beta: np.ndarray
    moved: np.ndarray
    scores: np.ndarray


class WindowQP:
    """Coordinate steps with the proximal term of `Iterate`, and one damping for all weights.

    That needs no more kernel values than plain steps do. It makes β swing, so the result is an average of β over some
    sweeps, an *epoch*. An average of feasible points is feasible, and its weights have a far lower primal than the last
    sweep's. `best` is the average with the highest dual so far.
    """

    def __init__(self, slots: Slots, values: Values, start: Point, most_damping: float) -> None:
        self._slots, self._values = slots, values
        self.best, self.most_damping = start, most_damping
        self._amounts = np.zeros(len(start.scores))
        self._restart()

    def _restart(self) -> None:
        self._current, self._centre = Point(*map(np.copy, self.best)), self.best.scores
        self._damping, self._unaveraged = _FIRST_DAMPING, _UNAVERAGED

    @property
    def has_mass(self) -> np.ndarray:
        return (self.best.beta > 0) | (self._current.beta > 0)

    @property
    def scores(self) -> np.ndarray:
        """The scores of `best`, within their bounds."""
        return np.maximum(self.best.scores, self._slots.floor)

    def set_constraints(self, groups: Groups, rows: sparse.csr_array, offsets: np.ndarray, sources: np.ndarray) -> None:
        """`rows` has each `a` over the slots, with sorted indices. `sources` has each one's former place, or −1."""
        self.best, self._current = (
            point._replace(beta=np.append(point.beta, 0.0)[sources]) for point in (self.best, self._current)
        )
        counts, n = np.diff(groups.starts), len(self._amounts)
        gram_starts, self._groups = bounds_of(counts**2), groups
        entries = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data
        self._sets = WindowSets(*groups[1:], gram_starts, np.empty(gram_starts[-1]), offsets, *entries)
        fill_grams(self._sets, self._slots, self._values, np.empty(n, np.int32), np.empty(n), np.zeros(n, bool))
        self._scratch = np.empty((2, counts.max(initial=0)))

    def epoch(self, length: int, random: np.random.Generator) -> None:
        """Sweep so many times. An epoch that lowers the dual is undone, and tried again with half the damping.

        Without any damping each step raises the dual, so this ends.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            while not (gain := self._gain(mean := self._mean(length, random))) >= 0 and self.most_damping > 1:
                self.most_damping = max(self._damping / 2, 1.0)
                self._restart()
        if not np.isfinite(gain):
            raise ObjectiveOverflow(
                "the objective overflowed: the features or the losses are too large; scale them down"
            )
        self.best = mean

    def _mean(self, length: int, random: np.random.Generator) -> Point:
        """The weights are a parabola. As they fade at both ends, they cancel the swings better than equal ones do."""
        weights = [0] * self._unaveraged + [k * (length + 1 - k) for k in range(1, length + 1)]
        mean, self._unaveraged = Point(*map(np.zeros_like, self.best)), 0
        for weight in weights:
            self._sweep(random.permutation(len(self._groups.examples)))
            for total, own in zip(mean, self._current, strict=True):
                total += weight / sum(weights) * own
        return mean

    def _sweep(self, order: np.ndarray) -> None:
        (beta, moved, scores), centre = self._current, self._centre
        damping = self._damping = min(self._damping + _DAMPING_STEP, self.most_damping)
        damped = self._centre = centre + (scores - centre) / damping
        sweep(order, self._sets, self._slots, self._values, beta, damped, moved, damping, self._amounts, self._scratch)
        scores[:] = centre + damping * (damped - centre)

    def _gain(self, point: Point) -> float:
        """How much higher the dual is than at `best`."""
        best, floor, groups = self.best, self._slots.floor, self._groups
        before, after = self.scores, np.maximum(point.scores, floor)
        growth = np.where(floor == 0, after - before, point.moved - best.moved) @ (after + before)
        change = point.beta - best.beta
        growth += (groups.softness * groups.sum(change)) @ groups.sum(point.beta + best.beta)
        return float(change @ self._sets.offsets - growth / 2)
