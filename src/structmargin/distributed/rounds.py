"""The solver's steps on a cluster: rounds in which shards propose changes, and the driver takes the best of each."""

import copy

import numpy as np

from structmargin.engine.dual.damping import DampingSchedule
from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.problem import Guess
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.effort import QPSize, exact_solve_cost
from structmargin.engine.solvers.line_search import Margins
from structmargin.engine.solvers.steps import Comparison, SearchResult, Status
from structmargin.engine.solvers.stored_qp import Constraints, solve_stored

from .pool import WorkerPool
from .shard import Outline, Proposal
from .vectors import Changes, scaled_by_feature

_ROUND_COST = 3e7  # nanoseconds for a round's messages, however small
_LARGE_CHANGE = 700_000  # changed weights, above which a round mostly waits for its messages
_MAX_SWEEP_ROUNDS = 8  # between two searches. After that, missing constraints are what holds the dual back.
_MAX_QP_ROUNDS = 200  # in one attempt to solve the working sets' QP by coordinate steps


class Rounds:
    """`Steps` over shards. Every worker has a copy of the weights, which it changes exactly as the driver does."""

    def __init__(
        self, pool: WorkerPool, settings: Settings, outlines: dict[int, Outline], sizes: dict[int, int]
    ) -> None:
        self.pool, self.objective = pool, settings.objective
        self.iterate = Iterate(next(iter(outlines.values())).space)
        self.exact = settings.certify and all(outline.exact for outline in outlines.values())
        self.has_shortcut = any(outline.has_shortcut for outline in outlines.values())
        self.guess: Guess | None = None
        self.has_few_slacks = all(outline.has_few_slacks for outline in outlines.values())
        self.n_rounds = 0
        self._starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        self._n_examples = sum(sizes.values())
        self._slacks: np.ndarray | None = None
        # The shards change common features at the same time. Independent changes add up to this many times one.
        self._overlap = len(outlines) ** 0.5
        self._damping = DampingSchedule(self.iterate.space, self._overlap)
        self._terms_without_w, self._n_changed = 0.0, 0
        self._last: list[Proposal] = []

    def synchronise(self) -> None:
        """Make the weights anew from the shards' β: at the start, after an exact solve, and after a worker is lost."""
        reports = list(self.pool.call("report").values())
        old, self.iterate = self.iterate, Iterate(self.iterate.space)
        for report in reports:
            self.iterate.add(report.indices, report.values)
        self.iterate.best_dual = old.best_dual
        if old.n_averaged:
            self.iterate.set_averaged(old.averaged)
            self.iterate.n_averaged = old.n_averaged
        else:
            self.iterate.reset_average()
        self._damping.update_soon()
        self._note(reports, np.ones(len(reports)))
        fresh = not old.n_averaged and not any(len(report.indices) for report in reports)
        self.pool.tell("share", self.iterate.space if fresh else copy.deepcopy(self.iterate))

    @property
    def search_cost(self) -> float:
        return max(each.search_cost for each in self._last) + _ROUND_COST

    @property
    def exact_solve_cost(self) -> float:
        size = QPSize(*map(sum, zip(*(each.qp_size for each in self._last), strict=True)))
        return exact_solve_cost(size, self.iterate.space.size)

    def status(self) -> Status:
        n_constraints = sum(each.n_constraints for each in self._last)
        unbounded = any(each.unbounded for each in self._last)
        current = self.iterate.dual_value(self._terms_without_w)
        return Status(self.iterate.best_dual, current, n_constraints, unbounded)

    def online_pass(self) -> float:
        self._begin_pass()
        gaps = self._round("online_pass")
        self._sweep()
        return gaps

    def add_and_sweep(self) -> None:
        self._begin_pass()
        self._round("add_and_sweep")
        self._sweep()

    def add_and_solve(self) -> None:
        self.pool.call("read", "store_found")
        self._solve_exactly(keep_all=False)

    def _solve_exactly(self, keep_all: bool) -> None:
        """The shards send their constraints, and the driver solves the QP."""
        parts = self.pool.call("read", "constraints")
        constraints, space = Constraints.join(list(parts.values())), self.iterate.space
        if np.isinf(exact_solve_cost(QPSize(len(constraints.offsets), constraints.rows.nnz), space.size)):
            self._sweep()
            return
        beta, useful, weights = solve_stored(space, constraints)
        cuts = np.cumsum([len(part.offsets) for part in parts.values()])[:-1]
        solutions = zip(np.split(beta, cuts), np.split(useful | keep_all, cuts), strict=True)
        self.pool.call("assign", dict(zip(parts, solutions, strict=True)))
        self.synchronise()
        self._change("set_averaged", weights)

    def stored_margins(self) -> Margins:
        return Margins.join(list(self.pool.call("read", "stored_margins").values()))

    def set_averaged(self, weights: np.ndarray) -> None:
        self._change("set_averaged", weights)

    def _begin_pass(self) -> None:
        iterate = self.iterate
        if not (iterate.n_averaged and self._damping.needs_update(iterate, sum(each.gaps for each in self._last))):
            self._change("recentre")
            return
        curvatures = np.zeros(sum(iterate.space.widths))
        for features, some in self.pool.call("curvatures").values():
            curvatures[features] += some
        damping = np.maximum(self._damping.damping(curvatures), 1.0)
        iterate.set_damping(damping)
        damped = np.flatnonzero(iterate.step_scales < 1)
        self.pool.tell("set_damping", damped, damping[damped], self._overlap)

    def _sweep(self) -> None:
        """Rounds on the stored constraints: two, or more while they cost little beside a search.

        Two shards seldom undo each other's work, so one is enough where their changes are large.
        """
        # Averaging takes about 10 ns for each weight, and sending about 100 ns for each that has changed.
        cost = _ROUND_COST + 10 * self.iterate.space.size + 100 * self._n_changed
        least = 1 if len(self._last) <= 2 and self._n_changed > _LARGE_CHANGE else 2
        n_rounds = int(np.clip(max(each.search_cost for each in self._last) / (4 * cost), least, _MAX_SWEEP_ROUNDS))
        for number in range(1, n_rounds + 1):
            self._change("recentre")
            self._round("sweep", probe=number == n_rounds)

    def solve_qp(self, tolerance: float) -> None:
        if np.isfinite(self.exact_solve_cost):
            self._solve_exactly(keep_all=True)
            return
        for _ in range(_MAX_QP_ROUNDS):
            self._change("recentre")
            if self.iterate.proximal_gap() + self._round("sweep", probe=True) <= tolerance * self.status().dual:
                break
        self._change("reset_average")

    def _round(self, step: str, probe: bool = False) -> float:
        """Let every shard propose a change, and take the best step of each. Returns the sum of the examples' gaps."""
        proposals = self.pool.call("propose", step, probe)
        each = list(proposals.values())
        changes = Changes.of([one.indices for one in each], [one.values for one in each])
        steps = best_steps(each, changes, self.iterate)
        self.pool.tell("commit", dict(zip(proposals, steps.tolist(), strict=True)))
        self._change("add", *changes.combine(steps))
        self._n_changed = len(changes.indices)
        self._change("update_average", self.iterate.n_passes)
        self._note(each, steps)
        self.n_rounds += 1
        return sum(one.gaps for one in each)

    def _change(self, method: str, *arguments: object) -> None:
        getattr(self.iterate, method)(*arguments)
        self.pool.tell("change", method, *arguments)

    def _note(self, proposals: list[Proposal], steps: np.ndarray) -> None:
        self._terms_without_w = sum(
            each.before + step * (each.after - each.before) + step * (1 - step) * each.curvature / 2
            for each, step in zip(proposals, steps.tolist(), strict=True)
        )
        self._last = [each._replace(indices=np.zeros(0), values=np.zeros(0)) for each in proposals]

    def search(self, scale: float, full: bool, pipelined: bool = False) -> SearchResult:
        found = self.pool.call("read", "search", scale, full).values()
        penalty, proven_penalty, feasible_scale = zip(*found, strict=True)
        return SearchResult(sum(penalty), sum(proven_penalty), max(feasible_scale))

    def compare(self, noise: float) -> Comparison:
        parts = self.pool.call("read", "compare", noise)
        penalty, stored_penalty, stored_slack, excess, proven, proven_excess, _ = zip(*parts.values(), strict=True)
        suspects = [self._starts[number] + part.suspect for number, part in parts.items() if part.suspect is not None]
        found = sum(penalty), sum(stored_penalty), max(stored_slack), max(excess)
        return Comparison(*found, sum(proven), max(proven_excess), min(suspects, default=None))

    def collect(self) -> None:
        """Fetch the slacks, once, at the end."""
        self._slacks = np.concatenate(list(self.pool.call("read", "slacks").values()))

    def slacks(self) -> np.ndarray:
        return np.zeros(self._n_examples) if self._slacks is None else self._slacks


def best_steps(proposals: list[Proposal], changes: Changes, iterate: Iterate) -> np.ndarray:
    """The step of each proposal, between 0 and 1, that raises the dual most. Any such steps keep β feasible.

    This is exact but for bounded weights, where it maximises a lower bound that touches at step 0.
    """
    curvatures = np.array([each.curvature for each in proposals])
    slopes = np.array([each.after - each.before for each in proposals]) + curvatures / 2
    # These are the changes of Σ β a.
    undamped = scaled_by_feature(iterate.space, changes.indices, changes.values, 1 / iterate.step_scales)
    gram, with_w = changes.products(undamped, iterate.w)
    slopes, hessian = slopes - with_w, gram + np.diag(curvatures)
    steps = np.full(len(slopes), np.clip(slopes.sum() / max(hessian.sum(), 1e-300), 0, 1))
    for _ in range(20):  # Coordinate ascent on so few variables is done long before this.
        for k in range(len(steps)):
            steps[k] = min(max(steps[k] + (slopes[k] - hessian[k] @ steps) / max(hessian[k, k], 1e-300), 0), 1)
    return steps
