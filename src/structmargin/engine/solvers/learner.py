"""The solvers' steps, on the examples of one process."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structmargin.engine.dual.arrays import ENTRIES
from structmargin.engine.dual.damping import DampingSchedule
from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.dual.state import HARD_CAPACITY, Dual
from structmargin.engine.problem import Candidates, Guess, Problem
from structmargin.engine.settings import Settings
from structmargin.native.threads import Threads

from .effort import EXACT_SOLVE_GAP, PYTHON_OVERHEAD, QPSize, cell_cost, cell_length, exact_solve_cost
from .line_search import Margins
from .oracle import Oracle, cut
from .steps import Comparison, SearchResult, Status

if TYPE_CHECKING:
    from .stored_qp import Constraints

Sets = dict[str, np.ndarray]  # working sets as a checkpoint stores them

_ACCURACY = 0.1  # of an example's QP in one visit. More is wasted, since the other examples soon change that QP.
_PATIENCE = 3  # visits that a constraint may spend at β = 0. Those idle for longer seldom come back.
_CHUNK = 512  # examples visited in one compiled call. Between calls, the average is updated and Ctrl-C is heard.
_MAX_SWEEPS = 10  # between two searches. After that, missing constraints are what holds the dual back.
_SOLVED_SHARE = 0.05  # For the same reason, sweeps end once the examples' gaps have shrunk to this share.
_SKIPPED_SHARE = 0.01  # A sweep leaves out the examples whose gap is below this share of the mean.
_AVERAGING_COST = 16  # nanoseconds of visits for each weight between averagings, which then take a small share
_MAX_QP_SWEEPS = 200  # in one attempt to solve the working sets' QP by coordinate steps
_SEARCH_ROUNDING = 1e-6  # the relative error allowed to a search, which may add in single precision
_CLOSED = 1e-8  # A bound that is so close to a violation found differs from it only by rounding.


class _Piece(NamedTuple):
    """Some examples, the candidates found for them, and the margin of each candidate."""

    examples: np.ndarray
    found: Candidates
    margins: np.ndarray


class Learner:
    """`Steps` for weights that are explicit vectors. Effort is shared out by counting, never by the clock."""

    _sweep_share = 1.0  # the time for sweeps in a pass, as a share of the time for its search

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        sample_weights: np.ndarray,
        threads: Threads,
        iterate: Iterate | None = None,
    ) -> None:
        self.problem, self.space, self.objective = problem, problem.space, settings.objective
        self._n_given = len(sample_weights)
        sample_weights = sample_weights if problem.part_of is None else sample_weights[problem.part_of]
        self.sample_weights, self.everything = sample_weights, np.arange(problem.n_examples)
        self.given, self.given_weights = problem, sample_weights  # These identify a checkpoint's data.
        self.iterate = iterate or Iterate(self.space, threads)
        self.dual = Dual(problem, self.objective, sample_weights, threads, self.iterate)
        self.oracle = Oracle(problem, self.objective, threads)
        self.random = settings.generator()
        self.exact, self._certify = problem.exact and settings.certify, settings.certify
        self.has_shortcut = problem.has_shortcut(self.objective)
        self.has_few_slacks = problem.has_few_slacks
        self.guess: Guess | None = None
        self._damping = DampingSchedule(self.space)
        self._found: list[Candidates] = []  # by the last search. They are joined only if they are to be stored.
        self._slacks = np.zeros(problem.n_examples)  # of the outputs found
        self._bounds = self._slacks  # the same, or higher where the search may have missed the maximum
        self._cell_cost = cell_cost(self.space)
        self._averaged_at = 0  # `dual.work` at the last averaging

    @property
    def search_cost(self) -> float:
        return self.problem.search_cost(self.objective) * self.problem.n_examples

    @property
    def qp_size(self) -> QPSize:
        return QPSize(self.dual.n_constraints, self._n_entries * cell_length(self.space))

    @property
    def exact_solve_cost(self) -> float:
        return exact_solve_cost(self.qp_size, self.space.size if self.space.kernel_block is None else np.inf)

    @property
    def unbounded(self) -> bool:
        return self.objective.hard and bool(self.dual.masses.max() > HARD_CAPACITY / 2)

    @property
    def _n_entries(self) -> float:
        return float(self.dual.sets.heads[:, ENTRIES].sum())

    def status(self) -> Status:
        current = self.dual.value()
        return Status(self.iterate.best_dual, current, self.dual.n_constraints, self.unbounded)

    def stored_sets(self) -> Sets:
        return self.dual.sets.to_state()

    def arranged_for(self, sets: Sets) -> Sets:
        """Prepare to take over some `stored_sets`, and return them as `Dual.load` needs them."""
        return sets

    # Coordinate steps.

    def online_pass(self) -> float:
        dual = self.dual
        start = self.problem.starting_weights() if dual.n_added == dual.n_constraints == 0 else None
        if self.guess is None or self.iterate.n_averaged:
            self.begin_pass()
        self._search_and_visit(self.everything, self.oracle.batch_size, start)
        gaps = float(dual.gaps.sum())
        self.sweep()
        return gaps

    def _search_and_visit(self, examples: np.ndarray, batch_size: int, w: np.ndarray | None = None) -> None:
        """In random order, and by default at the newest weights."""
        for batch in cut(self.random.permutation(examples), batch_size):
            found = self.oracle.search(batch, self.dual.w if w is None else w, False)
            self.dual.offer(batch, found)
            self._visit(batch, found)

    def start_from(self, guess: Guess) -> None:
        """Centre the proximal term on the guess. Weights give no β, but the first steps are then taken near them."""
        guess.inheritance.write(self.space, self.iterate.roomy_average)
        self.iterate.set_damping(self._damping.damping(self.space.own_order(guess.curvatures)))
        self.guess = guess

    def add_and_sweep(self) -> None:
        self._add_found()
        self.sweep()

    def _add_found(self) -> None:
        if self._found:
            self.begin_pass()
            self._add(self.random.permutation(self.everything), self._take_found())

    def _take_found(self) -> Candidates:
        found, self._found = Candidates.join(self._found), []
        return found

    def _add(self, examples: np.ndarray, found: Candidates) -> None:
        """Visit examples with their candidates, leaving the average as it is."""
        dual = self.dual
        dual.offer(examples, found)
        dual.gaps[examples] = 0.0
        concerned = (dual.sets.counts[examples] > 0) | dual.has_offer(examples)
        for chunk in cut(examples[concerned], _CHUNK):
            dual.visit(chunk, found, accuracy=_ACCURACY, patience=_PATIENCE)

    def sweep(self) -> None:
        """Visit the working sets in random order, for about as long as a search of all examples takes."""
        dual = self.dual
        stop, first_gap = dual.work + self._sweep_share * self.search_cost / self._cell_cost, dual.gaps.sum()
        chosen = np.flatnonzero(dual.sets.counts)
        for _ in range(_MAX_SWEEPS):
            self.recentre()
            before = dual.work
            for chunk in cut(self.random.permutation(chosen), _CHUNK):
                self._visit(chunk)
            gap = dual.total_gap(chosen)
            if dual.work + (dual.work - before) / 2 > stop or gap <= _SOLVED_SHARE * first_gap:
                break
            chosen = chosen[dual.gaps[chosen] > _SKIPPED_SHARE * gap / dual.n_examples]
        if dual.work != self._averaged_at:
            self.update_average()

    def _visit(self, examples: np.ndarray, found: Candidates | None = None) -> None:
        self.dual.visit(examples, found, accuracy=_ACCURACY, patience=_PATIENCE)
        since = (self.dual.work - self._averaged_at) * self._cell_cost
        if since > _AVERAGING_COST * self.space.size:
            self.update_average()

    def update_average(self) -> None:
        self.iterate.update_average()
        self._averaged_at = self.dual.work

    def recentre(self) -> None:
        self.iterate.recentre()

    def begin_pass(self) -> None:
        """Set the damping anew if its schedule says so, and else move the proximal term's centre."""
        self.dual.reprice()
        if self.iterate.n_averaged and self._damping.needs_update(self.iterate, self.dual.gaps.sum()):
            self.iterate.set_damping(self._damping.damping(self.dual.curvatures()))
            self.dual.renew_grams()
        else:
            self.recentre()

    # Solving the working sets' QP.

    def solve_example(self, example: np.ndarray) -> None:
        """Solve the QP of one example, which is given as an array."""
        self.dual.visit(example, accuracy=1e-6)

    def improve_qp(self, tolerance: float) -> None:
        """Take a few sweeps of coordinate steps, or fewer if they meet the tolerance."""
        self.dual.sweep_until(tolerance, self.random, max_sweeps=2)

    def solve_qp(self, tolerance: float) -> None:
        """Take coordinate steps for as long as an exact solve would take, and then solve exactly if need be."""
        exact_cost, sweep_cost = self.exact_solve_cost, 4 * self._cell_cost * self._n_entries + PYTHON_OVERHEAD / 2
        solved = self.dual.sweep_until(tolerance, self.random, int(np.clip(exact_cost / sweep_cost, 1, _MAX_QP_SWEEPS)))
        self.iterate.reset_average()
        gap = self.dual.gaps.sum() + self.iterate.proximal_gap()
        if not solved and np.isfinite(exact_cost) and gap > EXACT_SOLVE_GAP * self.dual.value():
            self._solve_exactly(keep_all=True)

    def add_and_solve(self) -> None:
        self.store_found()
        if np.isfinite(self.exact_solve_cost):
            self._solve_exactly(keep_all=False)
        else:  # The new constraints have made the QP too large.
            self.add_and_sweep()

    def store_found(self) -> None:
        """Store what the last search found, where the averaged weights violate it more than any stored output."""
        if self._found:
            self.dual.offer(self.everything, found := self._take_found())
            self.dual.visit(self.everything, found, accuracy=1.0, w=self.iterate.averaged)

    def constraints(self) -> "Constraints":
        from .stored_qp import Constraints  # SciPy is imported only by the runs that need it.

        return Constraints.of(self.space, self.dual.sets.flat(), self.dual.capacity, self.dual.softness)

    def _solve_exactly(self, keep_all: bool) -> None:
        from .stored_qp import solve_stored

        beta, useful, weights = solve_stored(self.space, self.constraints())
        self.dual.load(self.dual.sets.flat().to_state(beta, useful | keep_all))
        self.rebuild_weights()
        self.set_averaged(self.iterate.w if weights is None else weights)
        self._damping.update_soon()

    def rebuild_weights(self) -> None:
        """Compute w anew from the dual variables."""
        self.iterate.restart()
        self.dual.add_to_weights()

    # Measuring the averaged weights.

    def set_averaged(self, weights: np.ndarray) -> None:
        self.iterate.set_averaged(weights)

    def stored_margins(self) -> Margins:
        counts, offsets = self.dual.sets.counts, self.dual.sets.offsets
        margins = offsets - self.dual.stored_violations(self.iterate.averaged)
        return Margins(offsets, margins, counts[counts > 0], self.sample_weights[counts > 0])

    def search(self, scale: float, full: bool, pipelined: bool = False) -> SearchResult:
        dual, objective, exact = self.dual, self.objective, full and self._certify
        w = self.iterate.roomy_average if scale == 1 else scale * self.iterate.averaged
        order, slacks, feasible_scale, kept = self.everything, np.zeros(dual.n_examples), 1.0, []
        bounds = np.zeros(dual.n_examples)
        if pipelined := pipelined and self.space.kernel_block is None:
            self.begin_pass()
            order = self.random.permutation(order)

        def with_margins(examples: np.ndarray, found: Candidates) -> _Piece:
            return _Piece(examples, found, dual.margins(w, found) if found.margin is None else found.margin)

        def consume(pieces: list[_Piece]) -> None:
            nonlocal feasible_scale
            found = Candidates.join([piece.found for piece in pieces])
            violations = objective.violation(found.loss, np.concatenate([piece.margins for piece in pieces]))
            np.maximum.at(slacks, found.example, violations)
            if exact and found.bounds is not None:
                np.maximum.at(bounds, *found.bounds)
            offsets = objective.offset(found.loss)[violations > 0]
            reached = offsets - violations[violations > 0]
            feasible_scale = np.inf if (reached <= 0).any() else float((offsets / reached).max(initial=feasible_scale))
            if pipelined:
                self._add(np.concatenate([piece.examples for piece in pieces]), found)
            else:
                kept.append(found)

        self.oracle.stream(order, w, exact, with_margins, consume)
        bounds = np.where(bounds > slacks + _CLOSED * (1 + slacks), bounds, slacks)
        if scale == 1:
            self._found, self._slacks, self._bounds = kept, slacks, bounds
        return SearchResult(self._penalty(slacks), self._penalty(bounds), feasible_scale)

    def _penalty(self, slacks: np.ndarray) -> float:
        return self.objective.primal_penalty(slacks, self.sample_weights)

    def compare(self, noise: float) -> Comparison:
        stored = self.dual.stored_slacks(self.iterate.averaged)
        missed = np.flatnonzero(stored > self._bounds + noise + _SEARCH_ROUNDING * (1 + stored))
        missed = missed if self.problem.part_of is None else self.problem.part_of[missed]
        self._slacks, self._bounds = np.maximum(self._slacks, stored), np.maximum(self._bounds, stored)
        return Comparison(
            self._penalty(self._slacks),
            self._penalty(stored),
            float(stored.max()),
            float((self._slacks - stored).max()),
            self._penalty(self._bounds),
            float((self._bounds - stored).max()),
            int(missed[0]) if len(missed) else None,
        )

    def slacks(self) -> np.ndarray:
        part_of = self.problem.part_of
        return self._bounds if part_of is None else np.bincount(part_of, self._bounds, self._n_given)
