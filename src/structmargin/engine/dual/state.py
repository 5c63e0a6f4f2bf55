"""A feasible point of the dual: the working sets, their β, and the weights that follow from them."""

from functools import reduce
from operator import iadd

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of

from . import batches
from .arrays import (
    ADDED,
    CAPACITY,
    GAP,
    GRAM_ROWS,
    LINEAR_TERM,
    MASS,
    NEED_CELLS,
    NO_WINDOW,
    SOFTNESS,
    WORK,
    Inputs,
    Offers,
    Scratch,
    VisitOptions,
    Window,
)
from .inputs import flat_inputs
from .iterate import Iterate
from .visit import note_offers, visit
from .working_sets import WorkingSets

HARD_CAPACITY = 1e12  # A hard margin gets this bound on an example's mass, which keeps a step along a ray finite.
_FIRST_SCRATCH = 256  # cells. The scratch doubles when an example needs more.
_THREAD_SHARE = 2048  # examples that a thread scores at a time, which outweighs the cost of handing them over
_NOTHING = Candidates.none()


class Dual:
    """Every change keeps the point feasible, so `value()` is always a lower bound on the optimum."""

    def __init__(
        self, problem: Problem, objective: Objective, sample_weights: np.ndarray, threads: Threads, iterate: Iterate
    ) -> None:
        self.space, self.objective, self.sample_weights = problem.space, objective, sample_weights
        self.iterate, self._threads = iterate, threads
        n = self.n_examples = problem.n_examples
        self.sets = WorkingSets(n)
        self._inputs = flat_inputs(self.space)
        self._examples = table = np.zeros((n, 6))
        self.capacity, self.softness, self.masses, self.gaps = (table[:, k] for k in (CAPACITY, SOFTNESS, MASS, GAP))
        self.capacity[:] = HARD_CAPACITY if objective.hard else objective.capacity(sample_weights)
        self.softness[:] = objective.softness(sample_weights)
        self._counters = np.zeros(5, np.int64)
        self._spans = np.zeros((n, 2), np.int64)
        self._price = np.inf
        self._scratch = self._new_scratch(_FIRST_SCRATCH)

    @property
    def w(self) -> np.ndarray:
        return self.iterate.w

    @property
    def n_constraints(self) -> int:
        return int(self.sets.counts.sum())

    @property
    def n_added(self) -> int:
        """The constraints stored so far, with those that were dropped again."""
        return int(self._counters[ADDED])

    @property
    def work(self) -> int:
        """The cells visited so far."""
        return int(self._counters[WORK])

    def terms_without_w(self) -> float:
        """Σ β b, less what quadratic slacks take from the dual."""
        penalty = self.objective.dual_penalty(self.masses, self.sample_weights)
        return float(self._examples[:, LINEAR_TERM].sum()) - penalty

    def value(self) -> float:
        """The dual objective."""
        return self.iterate.dual_value(self.terms_without_w())

    def reprice(self) -> None:
        """Let a unit of slack count in the examples' gaps for at most twice the largest mass.

        Any C above the largest optimal mass has the same solution, the hard margin's. Gaps that grew with such a C
        would say nothing of how far the dual is from that solution.
        """
        self._price = 2 * float(self.masses.max()) or np.inf

    def total_gap(self, examples: np.ndarray) -> float:
        """The sum of the gaps that these examples had at the start of their last visits."""
        return float(self.gaps[examples].sum())

    # Coordinate steps.

    def offer(self, examples: np.ndarray, found: Candidates) -> None:
        """Note which of the candidates each example owns, for the visits that follow with the same candidates."""
        self.space.admit(found.cells)
        note_offers(examples, found.example, self._spans)

    def has_offer(self, examples: np.ndarray) -> np.ndarray:
        return self._spans[examples, 1] > 0

    def visit(
        self,
        order: np.ndarray,
        found: Candidates | None = None,
        *,
        epsilon: float = 0.0,
        accuracy: float = 0.05,
        patience: int = -1,
        w: np.ndarray | None = None,
        window: Window = NO_WINDOW,
    ) -> None:
        """Store each example's offered candidates and solve its QP. See `VisitOptions` for the keywords.

        With a kernel, `window` must hold the examples' rows. An `accuracy` of 1 only stores and measures: that needs no
        window, and can be done at other weights `w`.
        """
        inputs = self._current_inputs()
        if found is None:
            found, self._spans[order] = _NOTHING, 0
        options = VisitOptions(*self.objective.powers, float(epsilon), accuracy, patience, self._price)
        weights = self.iterate.arrays if w is None else self.iterate.arrays._replace(w=w)
        while len(order):
            done = visit(
                order, self.sets.arenas, inputs, weights, window, self._scratch,
                _offers(found), self._spans, self._examples, options, self._counters,
            )  # fmt: skip
            order = order[done:]
            if len(order):
                n_cells, count, entries = self._counters[NEED_CELLS:]
                self.sets.ensure(n_cells, count, entries)
                if max(n_cells, count) > self._scratch_size:
                    self._scratch = self._new_scratch(2 * max(n_cells, count))

    def sweep_until(self, tolerance: float, random: np.random.Generator, max_sweeps: int) -> bool:
        """Take steps on all working sets, without a kernel. Returns whether their QP's relative gap met `tolerance`."""
        holders, self._price = np.flatnonzero(self.sets.counts), np.inf
        if self.objective.hard:
            self.reprice()
        for _ in range(max_sweeps):
            goal = tolerance * max(self.value(), 0.0)
            self.iterate.recentre()
            order = random.permutation(holders)
            for _ in range(4):  # Several rounds repay the cost of the dual's value.
                self.visit(random.permutation(order), accuracy=0.01)
            if self.total_gap(holders) + self.iterate.proximal_gap() <= goal:
                return True
        return False

    # Damping. These are not for a kernel.

    def curvatures(self) -> np.ndarray:
        """Σ β a² / b for each feature: an estimate of the curvature of the slack terms along its weights."""

        def some(examples: np.ndarray) -> np.ndarray:
            total = np.zeros(sum(self.space.widths))
            batches.curvatures(examples, self.sets.arenas, self._inputs, np.empty(self._scratch_size), total)
            return total

        def add(totals: list[np.ndarray]) -> None:
            reduce(iadd, totals, overall)

        overall = np.zeros(sum(self.space.widths))  # Each group is added once it is done, so that few are held at once.
        self._threads.pipe(some, self._shares(), add, 1)
        return overall

    def renew_grams(self) -> None:
        """After a change of damping, let all threads compute the Gram matrices that the visits would otherwise."""
        inputs = self._current_inputs()

        def complete(examples: np.ndarray) -> None:
            batches.complete_grams(examples, self.sets.arenas, inputs, NO_WINDOW, self._new_scratch(self._scratch_size))

        self._threads.map(complete, self._shares())

    def _current_inputs(self) -> Inputs:
        """The inputs with the iterate's step scales. Gram matrices that were computed with others are dropped."""
        if self.iterate.step_scales is not self._inputs.step_scales:
            self._inputs = self._inputs._replace(step_scales=self.iterate.step_scales)
            self.sets.heads[:, GRAM_ROWS] = 0
        return self._inputs

    def _shares(self) -> list[np.ndarray]:
        """The examples that have constraints, in up to four groups. Each group needs an array of all features."""
        holders = np.flatnonzero(self.sets.counts)
        return np.array_split(holders, min(4, 1 + len(holders) // 1024))

    # Scores at any weights.

    def margins(self, w: np.ndarray, found: Candidates) -> np.ndarray:
        """<w, δΨ> of each candidate."""
        out = np.empty(len(found.loss))
        bounds = np.flatnonzero(np.diff(found.example, prepend=-1, append=-1))
        scratch = Scratch.of_size(int(np.diff(found.start[bounds]).max(initial=0)))
        batches.margins(self._inputs, w, NO_WINDOW, _offers(found), bounds, scratch, out)
        return out

    def stored_violations(self, w: np.ndarray) -> np.ndarray:
        """b − <w, a> of every stored constraint, example by example."""
        bounds = bounds_of(self.sets.counts)
        out = np.empty(bounds[-1])

        def fill(first: int) -> None:
            own, scratch = bounds[first : first + _THREAD_SHARE + 1], Scratch.of_size(self._scratch_size)
            batches.violations(self.sets.arenas, first, own, self._inputs, w, NO_WINDOW, scratch, out)

        self._threads.map(fill, range(0, self.n_examples, _THREAD_SHARE))
        return out

    def stored_slacks(self, w: np.ndarray) -> np.ndarray:
        """Each example's highest b − <w, a> over its working set, or 0."""
        slacks = np.zeros(self.n_examples)
        np.maximum.at(slacks, np.repeat(np.arange(self.n_examples), self.sets.counts), self.stored_violations(w))
        return slacks

    # Replacing the dual variables.

    def commit(self, step: float) -> None:
        """Keep only this share of the change in β since the last commit. The caller brings w into line."""
        batches.rescale(self.sets.arenas, np.full(self.n_examples, step), True, self._examples)

    def add_to_weights(self) -> None:
        """w += Σ β a. With a kernel, the caller then brings the scores in w into line."""
        self._scratch.previous_beta[:] = 0.0
        batches.add_all(self.sets.arenas, self._current_inputs(), self.iterate.arrays, NO_WINDOW, self._scratch)

    def load(self, state: dict[str, np.ndarray], keep: np.ndarray | None = None, scale: float = 1.0) -> None:
        """Take stored working sets, with β scaled and then cut to the capacities. The caller brings w into line.

        `keep` marks the examples whose working sets are wanted, by default all.
        """
        shapes = [(1, self.space.n_plain), *((len(block.rows), block.n_parts) for block in self.space.blocks)]
        keep = np.ones(self.n_examples, bool) if keep is None else keep
        self.sets = WorkingSets.from_state(state, keep, np.array(shapes))
        self.space.admit(self.sets.cells(np.arange(self.n_examples)))
        self._scratch = self._new_scratch(self.sets.widest + _FIRST_SCRATCH)
        batches.rescale(self.sets.arenas, np.full(self.n_examples, scale), False, self._examples)
        cuts = np.divide(self.capacity, self.masses, out=np.ones(self.n_examples), where=self.masses > self.capacity)
        batches.rescale(self.sets.arenas, cuts, False, self._examples)

    def put(self, examples: np.ndarray, state: dict[str, np.ndarray]) -> None:
        """As `WorkingSets.put`. Σ β a must then be what w stands for, since w is left as it is."""
        self.sets.put(examples, state)
        if self.sets.widest > self._scratch_size:
            self._scratch = self._new_scratch(2 * self.sets.widest)
        batches.rescale(self.sets.arenas, np.ones(self.n_examples), False, self._examples)

    @property
    def _scratch_size(self) -> int:
        return len(self._scratch.numbers)

    def _new_scratch(self, size: int) -> Scratch:
        widest = max((block.rows.shape[1] for block in self.space.blocks if not block.kernel), default=0)
        return Scratch.of_size(size, widest, sum(block.n_parts for block in self.space.blocks))


def _offers(found: Candidates) -> Offers:
    return Offers(found.loss, found.start, found.cells, found.coefficients)
