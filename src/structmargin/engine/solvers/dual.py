"""A feasible point of the dual: the working sets, their β, and the weights w = Σ β a that follow from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of, ranges

from ..objective import Objective
from ..problem import Candidates, Problem
from ..scoring.rows import SparseRows
from ..scoring.space import Space
from ..scoring.sparse import has_repeats
from . import cells, compiled
from .compiled import ADDED, CAPACITY, GAIN, GAP, GRAM_ROWS, MASS, NEED_CELLS, SLACK, SOFTNESS, WORK
from .iterate import Iterate
from .working_sets import WorkingSets

HARD_CAPACITY = 1e12  # a hard margin's bound on one example's mass, which keeps a step along an unbounded ray finite
_WINDOW_ROWS = 1024  # rows of a kernel block that are optimised together
_NO_WINDOW = (np.zeros((0, 0)), np.zeros(0, np.int64), np.zeros((0, 0)))
_NOTHING = Candidates.none()


class Dual:
    """Every change keeps the point feasible, so `value()` is always a lower bound on the optimum."""

    def __init__(
        self, problem: Problem, objective: Objective, weights: np.ndarray, threads: Threads, iterate: Iterate
    ) -> None:
        self.space, self.objective, self.weights, self.threads = problem.space, objective, weights, threads
        self.iterate = iterate
        n = self.n_examples = problem.n_examples
        self.row_starts = np.arange(n + 1) if problem.row_starts is None else problem.row_starts
        self.sets = WorkingSets(n)
        self._rows_of_blocks = _inputs(self.space)
        self.record = np.zeros((n, 6))
        self.record[:, CAPACITY] = HARD_CAPACITY if objective.hard else objective.capacity(weights)
        self.record[:, SOFTNESS] = objective.softness(weights)
        self.masses, self.gaps, self.slacks = self.record[:, MASS], self.record[:, GAP], self.record[:, SLACK]
        self._tally = np.zeros(5, np.int64)
        self._spans = np.zeros((n, 2), np.int64)
        self._window = _NO_WINDOW
        self._ease = iterate.ease  # under which the Gram matrices were computed
        self._scratch = self._new_scratch(256)
        self._price = np.inf

    @property
    def w(self) -> np.ndarray:
        return self.iterate.w

    @property
    def inputs(self) -> tuple[np.ndarray, ...]:
        return *self._rows_of_blocks, self.iterate.ease

    @property
    def _state(self) -> tuple[np.ndarray, ...]:
        return self.iterate.w, self.iterate.unclipped, self.space.floor

    @property
    def n_constraints(self) -> int:
        return int(self.sets.counts.sum())

    @property
    def n_added(self) -> int:
        return int(self._tally[ADDED])

    @property
    def work(self) -> int:
        """Cells visited so far."""
        return int(self._tally[WORK])

    def reprice(self) -> None:
        """Let a unit of slack count in the examples' gaps for at most twice the largest mass.

        Any C above the largest optimal mass has the same solution, the hard margin's. Gaps that grew with such a C
        would say nothing of how far the dual is from that solution.
        """
        self._price = 2 * float(self.masses.max()) or np.inf

    def gain(self) -> float:
        """The dual without its term in w: Σ β b, less the penalty on the masses."""
        return float(self.record[:, GAIN].sum()) - self.objective.dual_penalty(self.masses, self.weights)

    def value(self) -> float:
        """The dual objective."""
        return self.iterate.dual_value(self.gain())

    def offer(self, examples: np.ndarray, found: Candidates) -> None:
        """Note which of the candidates each example owns, for the visits that follow with the same candidates."""
        compiled.offer(examples, found.example, self._spans)

    def has_offer(self, examples: np.ndarray) -> np.ndarray:
        return self._spans[examples, 1] > 0

    def visit(
        self,
        order: np.ndarray,
        found: Candidates = _NOTHING,
        *,
        epsilon: float = 0.0,
        accuracy: float = 0.05,
        patience: int = -1,
        w: np.ndarray | None = None,
    ) -> None:
        """Add each example's offered candidates that exceed its slack by `epsilon`, and solve its QP.

        The QP's optimality conditions improve by the factor `accuracy`. A constraint that stays at β = 0 for more than
        `patience` visits is dropped, if that is not negative. With a kernel, the examples' window must be open,
        unless `accuracy` is 1, which only adds and measures. That can be done at other weights `w`.
        """
        self._drop_stale_grams()
        if found is _NOTHING:
            self._spans[order] = 0
        options = (*self.objective.powers, float(epsilon), accuracy, patience, self._price)
        state = self._state if w is None else (w, *self._state[1:])
        while len(order):
            done = compiled.visit(
                order, self.sets.arrays, self.inputs, state, self._window, self._scratch,
                found.arrays, self._spans, self.record, options, self._tally,
            )  # fmt: skip
            order = order[done:]
            if len(order):
                n_cells, count, entries = self._tally[NEED_CELLS:]
                self.sets.ensure(n_cells, count, entries)
                if max(n_cells, count) > len(self._scratch[4]):
                    self._scratch = self._new_scratch(2 * max(n_cells, count))

    def _drop_stale_grams(self) -> None:
        if self.iterate.ease is not self._ease:
            self._ease, self.sets.heads[:, GRAM_ROWS] = self.iterate.ease, 0

    def renew_grams(self) -> None:
        """After a change of ease, share among the threads what the visits would otherwise do. Not for a kernel."""
        self._drop_stale_grams()

        def complete(examples: np.ndarray) -> None:
            scratch = self._new_scratch(len(self._scratch[4]))
            compiled.complete_grams(examples, self.sets.arrays, self.inputs, _NO_WINDOW, scratch)

        self.threads.map(complete, self._shares())

    def _shares(self) -> list[np.ndarray]:
        """The examples that have constraints, in a few groups for the threads."""
        holders = np.flatnonzero(self.sets.counts)
        return np.array_split(holders, min(4, 1 + len(holders) // 1024))

    def settle(self, tolerance: float, random: np.random.Generator, max_sweeps: int) -> bool:
        """Take coordinate steps on all working sets. Returns whether their own relative gap met the tolerance."""
        holders, self._price = np.flatnonzero(self.sets.counts), np.inf
        if self.objective.hard:
            self.reprice()
        for _ in range(max_sweeps):
            goal = tolerance * max(self.value(), 0.0)
            self.iterate.recentre()
            for group in self.groups(random.permutation(holders), stored=True):
                with self.window(group, stored=True):
                    for _ in range(4):
                        self.visit(random.permutation(group), accuracy=0.01)
            if self.total_gap(holders) + self.iterate.strain() <= goal:
                return True
        return False

    def loads(self) -> np.ndarray:
        """How hard the constraints bear on each feature: Σ β a² / b. Not for a kernel."""

        def some(examples: np.ndarray) -> np.ndarray:
            loads = np.zeros(sum(self.space.widths))
            compiled.loads(examples, self.sets.arrays, self.inputs, np.empty(len(self._scratch[4])), loads)
            return loads

        return reduce(iadd, self.threads.map(some, self._shares()))

    def total_gap(self, examples: np.ndarray) -> float:
        """The gap that these examples had at their last visits."""
        return float(self.gaps[examples].sum())

    def margins(self, w: np.ndarray, found: Candidates) -> np.ndarray:
        """<w, δΨ> of each candidate."""
        out = np.empty(len(found.loss))
        bounds = np.flatnonzero(np.diff(found.example, prepend=-1, append=-1))
        size = int(np.diff(found.start[bounds]).max(initial=0))
        scratch = np.empty(size), *_listing_scratch(size)
        compiled.margins(self.inputs, w, _NO_WINDOW, found.arrays, bounds, scratch, out)
        return out

    def stored_violations(self, w: np.ndarray) -> np.ndarray:
        """b − <w, a> of every stored constraint, example by example."""
        bounds = bounds_of(self.sets.counts)
        out = np.empty(bounds[-1])

        def fill(first: int) -> None:
            scratch, own = np.empty((2, max(len(self._scratch[4]), cells.MOST_PARTS))), bounds[first : first + 2049]
            compiled.violations(self.sets.arrays, first, own, self.inputs, w, _NO_WINDOW, scratch, out)

        self.threads.map(fill, range(0, self.n_examples, 2048))
        return out

    def stored_slacks(self, w: np.ndarray) -> np.ndarray:
        """Each example's highest b − <w, a> over its working set, or 0."""
        slacks = np.zeros(self.n_examples)
        np.maximum.at(slacks, np.repeat(np.arange(self.n_examples), self.sets.counts), self.stored_violations(w))
        return slacks

    def groups(self, order: np.ndarray, stored: bool = False) -> list[np.ndarray]:
        """Cut examples into groups that each fit one window. Without a kernel, all do."""
        if self.space.kernel_block is None:
            return [order]
        sizes = self.row_starts[order + 1] - self.row_starts[order]
        if stored:
            sizes = np.bincount(
                np.searchsorted(self.row_starts, self._stored_rows(order), "right") - 1, minlength=self.n_examples
            )[order]
        return np.split(order, np.flatnonzero(np.diff(np.cumsum(sizes) // _WINDOW_ROWS)) + 1)

    @contextmanager
    def window(self, examples: np.ndarray, stored: bool = False) -> Iterator[None]:
        """Let these examples change a kernel block. The scores in w follow at the end, or on `refresh`.

        With `stored`, the window has only the rows of their stored constraints, and takes no new ones.
        """
        if self.space.kernel_block is None:
            yield
            return
        rows = self._stored_rows(examples) if stored else self._rows(np.sort(examples))
        coefficients, scores = self.space.kernel_views(self.w)
        place = np.empty(len(scores), np.int64)
        place[rows] = np.arange(len(rows))
        old_coefficients, old_scores = coefficients[rows], scores[rows]
        self._window = (old_scores.T.copy(), place, self.space.expansion.among(rows))
        yield
        self._window = _NO_WINDOW
        scores[rows] = old_scores
        self._spread(rows, coefficients[rows] - old_coefficients)

    def refresh(self, examples: np.ndarray) -> None:
        """Bring the scores in w up to date for some examples of the open window, so that they can be searched."""
        (scores, place, _), rows = self._window, self._rows(examples)
        self.space.kernel_views(self.w)[1][rows] = scores[:, place[rows]].T

    def _rows(self, examples: np.ndarray) -> np.ndarray:
        return ranges(self.row_starts[examples], self.row_starts[examples + 1])

    def _stored_rows(self, examples: np.ndarray) -> np.ndarray:
        stored = self.sets.cells(examples)
        return np.unique(stored[stored[:, 0] == self.space.kernel_block, 1]).astype(np.int64)

    def _spread(self, rows: np.ndarray, change: np.ndarray) -> None:
        coefficients, scores = self.space.kernel_views(self.w)
        changed = change.any(axis=1)
        self.space.expansion.spread(rows[changed], change[changed], scores, coefficients, self.threads)

    def blend(self, steps: np.ndarray, anchored: bool) -> None:
        """Move each β by `steps` times its change since the last anchored blend. The caller brings w into line."""
        compiled.blend(self.sets.arrays, steps, anchored, self.record)

    def add_sum(self) -> None:
        """w += Σ β a, apart from a kernel block's scores."""
        zeros = np.zeros(len(self._scratch[4]))
        compiled.accumulate(self.sets.arrays, self.inputs, self._state, _NO_WINDOW, self._scratch, zeros)

    def restore(self, state: dict[str, np.ndarray], keep: np.ndarray, scale: float = 1.0) -> None:
        """Start from stored working sets, with β scaled and then cut to what this objective allows."""
        self.load(state, keep, scale)
        self.add_sum()
        if self.space.kernel_block is not None:
            coefficients = self.space.kernel_views(self.w)[0]
            self._spread(np.arange(len(coefficients)), coefficients)

    def load(self, state: dict[str, np.ndarray], keep: np.ndarray, scale: float = 1.0) -> None:
        """Like `restore`, but the caller brings w into line."""
        blocks = [(len(block.rows), block.n_parts) for block in self.space.blocks]
        self.sets = WorkingSets.from_state(state, keep, np.array([(1, self.space.n_plain), *blocks]))
        self._scratch = self._new_scratch(self.sets.widest + 256)
        self.blend(np.full(self.n_examples, scale), False)
        capacity = self.record[:, CAPACITY]
        self.blend(np.divide(capacity, self.masses, out=np.ones(self.n_examples), where=self.masses > capacity), False)

    def _new_scratch(self, size: int) -> tuple[np.ndarray, ...]:
        linear = [block for block in self.space.blocks if not block.kernel]
        per_feature = np.zeros(max((block.rows.shape[1] for block in linear), default=0))
        groups = np.full(sum(block.n_parts for block in self.space.blocks), -1, np.int32)
        table, numbers, listed, by_part = _listing_scratch(size)
        return np.empty(2 * size), np.empty(2 * size), per_feature, table, numbers, groups, listed, by_part


def _listing_scratch(size: int) -> tuple[np.ndarray, ...]:
    """For listing and scoring so many cells: the hash table, a number for each, the list, and a score for each part."""
    return *(np.empty(length, np.int32) for length in (4 * size + 16, size, 3 * size)), np.empty(cells.MOST_PARTS)


def _inputs(space: Space) -> tuple[Any, ...]:
    """The rows of all blocks as the few flat arrays that compiled code takes. Shared rows appear once."""
    pieces: dict[str, list[np.ndarray]] = {"indptr": [], "indices": [], "values": [], "dense": []}

    def put(name: str, array: np.ndarray) -> int:
        pieces[name].append(array)
        return sum(map(len, pieces[name][:-1]))

    placed: dict[int, tuple[int, int, int]] = {}
    table, part_base = [], 0
    for block, offset, feature_base in zip(space.blocks, space.offsets, np.cumsum(space.widths), strict=False):
        rows = block.rows
        if block.kernel:
            table.append((cells.KERNEL, offset, block.n_parts, len(rows), 0, 0, 0, part_base, feature_base, 0))
        else:
            if id(rows) not in placed and isinstance(rows, SparseRows):
                values = put("values", rows.values) if len(rows.values) else -1
                placed[id(rows)] = put("indptr", rows.indptr), put("indices", rows.indices), values
            elif id(rows) not in placed:
                placed[id(rows)] = 0, 0, put("dense", np.ravel(rows))  # type: ignore[arg-type]
            kind = cells.SPARSE if isinstance(rows, SparseRows) else cells.DENSE
            repeats = isinstance(rows, SparseRows) and has_repeats(rows)
            table.append(
                (kind, offset, block.n_parts, rows.shape[1], *placed[id(rows)], part_base, feature_base, repeats)
            )
        part_base += block.n_parts
    flat = [
        np.require(arrays[0] if len(arrays) == 1 else np.concatenate([np.zeros(0, dtype), *arrays]), dtype, ["C", "W"])
        for arrays, dtype in zip(pieces.values(), (np.int64, np.int32, np.float64, np.float64), strict=True)
    ]
    if max(max(values.max(initial=0), -values.min(initial=0)) for values in flat[2:]) > 1e150:
        raise InputError("a feature is above 1e150, so the objective would overflow; scale them down")
    return np.array(table, np.int64).reshape(-1, 10), *flat
