"""The steps that the solvers are made of, on the examples of one process."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.native.threads import Threads

from ..problem import Candidates, Problem
from ..scoring.rows import Rows
from ..scoring.space import Space
from ..settings import Settings
from .compiled import CAPACITY, ENTRIES, SOFTNESS
from .dual import HARD_CAPACITY, Dual
from .effort import QPSize, exact_solve_cost
from .iterate import Iterate
from .line_search import Margins
from .oracle import Oracle, cut
from .steering import Steering
from .steps import Comparison, Measurement, Status

if TYPE_CHECKING:
    from .stored_qp import Constraints

_ACCURACY = 0.1  # the factor by which a visit improves an example's optimality conditions
_PATIENCE = 3  # visits that a constraint may spend at β = 0
_MAX_REPLAYS = 10  # sweeps over the stored constraints between two searches
_MAX_SWEEPS = 200  # of four visits to each example, in one attempt to solve the QP by coordinate steps
_CHUNK = 512  # examples visited in one compiled call


class Learner:
    """`Steps` for weights that are explicit vectors. Effort is shared out by counting, never by the clock."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        weights: np.ndarray,
        threads: Threads,
        iterate: Iterate | None = None,
    ) -> None:
        self.objective, self.space, self.weights, self.problem = settings.objective, problem.space, weights, problem
        self.iterate = iterate or Iterate(self.space, threads)
        self.dual = Dual(problem, self.objective, weights, threads, self.iterate)
        self.oracle = Oracle(problem, self.objective, threads)
        self.random = settings.generator()
        self.everything = np.arange(problem.n_examples)
        self.exact = problem.exact and settings.certify
        self.has_shortcut = problem.has_shortcut(self.objective)
        self._certify = settings.certify
        self._averaged_at = 0
        self._steering = Steering(self.space)
        self._found: Candidates | None = None  # by the last search, unless they are absorbed
        self._slacks = np.zeros(problem.n_examples)
        self._cell_cost = _cell_cost(self.space)

    @property
    def search_cost(self) -> float:
        """Nanoseconds to search all examples."""
        return self.problem.search_cost(self.objective) * self.problem.n_examples

    @property
    def qp_size(self) -> QPSize:
        n_entries = float(self.dual.sets.heads[:, ENTRIES].sum())
        return QPSize(self.dual.n_constraints, n_entries * _cell_length(self.space))

    @property
    def exact_solve_cost(self) -> float:
        return exact_solve_cost(self.qp_size, self.space.size if self.space.kernel_block is None else np.inf)

    @property
    def stuck(self) -> bool:
        return self.objective.hard and bool(self.dual.masses.max() > HARD_CAPACITY / 2)

    def status(self) -> Status:
        current = self.dual.value()
        return Status(self.iterate.best_dual, current, self.dual.n_constraints, self.stuck)

    def explore(self) -> float:
        dual = self.dual
        start = self.problem.starting_weights() if dual.n_added == dual.n_constraints == 0 else None
        self.steer()
        for batch in cut(self.random.permutation(self.everything), self.oracle.batch_size):
            found = self.oracle.search(batch, dual.w if start is None else start, False)
            dual.offer(batch, found)
            self._visit(batch, found)
        gaps = float(dual.gaps.sum())
        self.polish()
        return gaps

    def absorb(self) -> None:
        if self._found is not None:
            self.steer()
            self._take(self.random.permutation(self.everything), self._found)
        self._found = None
        self.polish()

    def absorb_exactly(self) -> None:
        self.store_found()
        self._solve_exactly(keep_all=False)

    def store_found(self) -> None:
        """Store what the last search found, where the averaged weights violate it more than any stored output."""
        if self._found is not None:
            self.dual.offer(self.everything, self._found)
            self.dual.visit(self.everything, self._found, accuracy=1.0, w=self.iterate.point)
        self._found = None

    def constraints(self) -> "Constraints":
        from .stored_qp import Constraints  # SciPy is imported only by the runs that need it.

        record = self.dual.record
        return Constraints.of(self.space, self.dual.sets.flat(), record[:, CAPACITY], record[:, SOFTNESS])

    def _solve_exactly(self, keep_all: bool) -> None:
        from .stored_qp import solve_stored

        if np.isinf(self.exact_solve_cost):  # The constraints just stored have made the QP too large.
            self.polish()
            return
        beta, useful, weights = solve_stored(self.space, self.constraints())
        state = self.dual.sets.flat().to_state(beta, useful | keep_all)
        self.iterate.restart()
        self.dual.restore(state, np.ones(self.dual.n_examples, bool))
        self.move_point(self.iterate.w if weights is None else weights)
        self._steering.review_soon()

    def stored_margins(self) -> Margins:
        counts, offsets = self.dual.sets.counts, self.dual.sets.offsets
        margins = offsets - self.dual.stored_violations(self.iterate.point)
        return Margins(offsets, margins, counts[counts > 0], self.weights[counts > 0])

    def move_point(self, weights: np.ndarray) -> None:
        self.iterate.set_point(weights)

    def _take(self, examples: np.ndarray, found: Candidates) -> None:
        """Visit examples with their candidates, leaving the average as it is."""
        dual = self.dual
        dual.offer(examples, found)
        dual.gaps[examples] = 0.0
        concerned = (dual.sets.counts[examples] > 0) | dual.has_offer(examples)
        for chunk in cut(examples[concerned], _CHUNK):
            dual.visit(chunk, found, accuracy=_ACCURACY, patience=_PATIENCE)

    def polish(self) -> None:
        """Work on the stored constraints for about as long as a search of all examples takes."""
        dual = self.dual
        stop, first_gap = dual.work + self.search_cost / self._cell_cost, dual.gaps.sum()
        chosen = np.flatnonzero(dual.sets.counts)
        for _ in range(_MAX_REPLAYS):
            self.recentre()
            before = dual.work
            gap = self.replay(chosen)
            if dual.work + (dual.work - before) / 2 > stop or gap <= 0.05 * first_gap:
                break
            chosen = chosen[dual.gaps[chosen] > 0.01 * gap / dual.n_examples]
        if dual.work != self._averaged_at:
            self.average()

    def replay(self, examples: np.ndarray) -> float:
        """Visit the stored constraints of some examples, in random order. Returns the sum of their gaps."""
        for chunk in cut(self.random.permutation(examples), _CHUNK):
            self._visit(chunk)
        return self.dual.total_gap(examples)

    def _visit(self, *arguments: Any) -> None:
        self.dual.visit(*arguments, accuracy=_ACCURACY, patience=_PATIENCE)
        since = (self.dual.work - self._averaged_at) * self._cell_cost
        if self.space.kernel_block is None and since > 16 * self.space.size:
            self.average()

    def average(self) -> None:
        self.iterate.average()
        self._averaged_at = self.dual.work

    def recentre(self) -> None:
        self.iterate.recentre()

    def steer(self) -> None:
        """Before a pass, see to the features' reach."""
        self.dual.reprice()
        if self.iterate.n_averaged and self._steering.wants_loads(self.iterate, self.dual.gaps.sum()):
            self.iterate.tie(self._steering.reach(self.dual.loads()))
            self.dual.renew_grams()
        else:
            self.recentre()

    def settle(self, tolerance: float) -> None:
        """Take coordinate steps for as long as an exact solve would take, and then solve exactly if need be."""
        dual, exact_cost = self.dual, self.exact_solve_cost
        sweep_cost = 4 * self._cell_cost * float(dual.sets.heads[:, ENTRIES].sum()) + 2e5
        solved = dual.settle(tolerance, self.random, int(np.clip(exact_cost / sweep_cost, 1, _MAX_SWEEPS)))
        self.iterate.forget()
        if not solved and np.isfinite(exact_cost):
            self._solve_exactly(keep_all=True)

    def measure(self, scale: float, full: bool, eager: bool = False) -> Measurement:
        dual, objective, exact = self.dual, self.objective, full and self._certify
        w = self.iterate.point if scale == 1 else scale * self.iterate.point
        order, slacks, stretch, kept = self.everything, np.zeros(dual.n_examples), 1.0, []
        if eager := eager and self.space.kernel_block is None:
            self.steer()
            order = self.random.permutation(order)

        def with_margins(examples: np.ndarray, found: Candidates) -> tuple[np.ndarray, Candidates, np.ndarray]:
            return examples, found, dual.margins(w, found) if found.margin is None else found.margin

        def note(pieces: list[Any]) -> None:
            nonlocal stretch
            examples, some, margins = zip(*pieces, strict=True)
            found = Candidates.join(some)
            violations = objective.violation(found.loss, np.concatenate(margins))
            np.maximum.at(slacks, found.example, violations)
            offsets = objective.offset(found.loss)[violations > 0]
            reached = offsets - violations[violations > 0]
            stretch = np.inf if (reached <= 0).any() else float((offsets / reached).max(initial=stretch))
            if eager:
                self._take(np.concatenate(examples), found)
            else:
                kept.append(found)

        self.oracle.stream(order, w, exact, with_margins, note)
        if scale == 1:
            self._found, self._slacks = None if eager else Candidates.join(kept), slacks
        return Measurement(objective.primal_penalty(slacks, self.weights), stretch)

    def compare(self, noise: float) -> Comparison:
        stored = self.dual.stored_slacks(self.iterate.point)
        missed = np.flatnonzero(stored > self._slacks + noise + 1e-6 * (1 + stored))
        self._slacks = np.maximum(self._slacks, stored)
        return Comparison(
            self.objective.primal_penalty(self._slacks, self.weights),
            self.objective.primal_penalty(stored, self.weights),
            float(stored.max()),
            float((self._slacks - stored).max()),
            int(missed[0]) if len(missed) else None,
        )

    def slacks(self) -> np.ndarray:
        return self._slacks


class KernelLearner(Learner):
    """`Steps` with a kernel. Scores are kept for all rows, so searching is cheap, and changing a row is what costs.

    So each pass measures every example, and then spends several rounds on windows of those with the largest gaps.
    """

    def explore(self) -> float:
        return self._improve(self.oracle.search(self.everything, self.dual.w, False))

    def absorb(self) -> None:
        found, self._found = self._found, None
        self._improve(found or Candidates.none())

    def _improve(self, found: Candidates) -> float:
        dual = self.dual
        dual.reprice()
        dual.offer(self.everything, found)
        dual.visit(self.everything, found, accuracy=1.0)
        total = float(dual.gaps.sum())
        ranked = np.argsort(-dual.gaps, kind="stable")
        enough = np.searchsorted(np.cumsum(dual.gaps[ranked]), 0.8 * total) + 1
        chosen = ranked[: max(enough, len(dual.groups(ranked)[0]))]
        for group in dual.groups(self.random.permutation(chosen)):
            with dual.window(group):
                for _ in range(3):
                    for batch in cut(self.random.permutation(group), self.oracle.batch_size):
                        dual.refresh(batch)
                        found = self.oracle.search(batch, dual.w, False)
                        dual.offer(batch, found)
                        self._visit(batch, found)
                    for _ in range(3):
                        self._visit(self.random.permutation(group))
            self.average()
        return total


def _cell_length(space: Space) -> float:
    """The mean number of features in a row of the widest block. A kernel's cell is one coefficient."""

    def length(rows: Rows) -> float:
        return rows.shape[1] if isinstance(rows, np.ndarray) else len(rows.indices) / max(len(rows), 1)

    return max([1.0, *(length(block.rows) for block in space.blocks if not block.kernel)])


def _cell_cost(space: Space) -> float:
    """Roughly the nanoseconds that a visit spends on one cell. A long row's weights come in a stream."""

    def cost(rows: Rows) -> float:
        if isinstance(rows, np.ndarray):
            return 0.25 * rows.shape[1]
        length = len(rows.indices) / max(len(rows), 1)
        return 3.0 * length + 5.0 * min(length, 32)

    return 20.0 + float(np.mean([cost(block.rows) for block in space.blocks] or [0.0]))
