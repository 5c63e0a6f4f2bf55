"""The solver's steps on a cluster: rounds in which shards propose changes, and the driver takes the best of each."""

import copy
from typing import Any

import numpy as np

from structmargin.engine.settings import Settings
from structmargin.engine.solvers.effort import QPSize, exact_solve_cost
from structmargin.engine.solvers.iterate import Iterate
from structmargin.engine.solvers.line_search import Margins
from structmargin.engine.solvers.steering import Steering
from structmargin.engine.solvers.steps import Comparison, Measurement, Status
from structmargin.engine.solvers.stored_qp import Constraints, solve_stored

from .crew import Crew
from .shard import Outline, Proposal
from .vectors import Changes, scaled_by_feature

_ROUND_COST = 3e7  # nanoseconds for a round's messages, however small
_LARGE_CHANGE = 700_000  # weights


class Rounds:
    """`Steps` over shards. Every worker has a copy of the weights, which it changes exactly as the driver does."""

    def __init__(self, crew: Crew, settings: Settings, outlines: dict[int, Outline], sizes: dict[int, int]) -> None:
        self.crew, self.objective = crew, settings.objective
        self.iterate = Iterate(next(iter(outlines.values())).space)
        self.exact = settings.certify and all(outline.exact for outline in outlines.values())
        self.has_shortcut = any(outline.has_shortcut for outline in outlines.values())
        self.n_rounds = 0
        self._starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        self._n_examples = sum(sizes.values())
        self._slacks: np.ndarray | None = None
        self._caution = len(outlines) ** 0.5
        self._steering = Steering(self.iterate.space, self._caution)
        self._gain, self._n_changed = 0.0, 0
        self._last: list[Proposal] = []

    def synchronise(self) -> None:
        """Make the weights anew from the shards' β: at the start, after an exact solve, and after a worker is lost."""
        reports = list(self.crew.call("report").values())
        old, self.iterate = self.iterate, Iterate(self.iterate.space)
        for report in reports:
            self.iterate.add(report.indices, report.values)
        self.iterate.best_dual = old.best_dual
        if old.n_averaged:
            self.iterate.point, self.iterate.n_averaged = old.point, old.n_averaged
        else:
            self.iterate.forget()
        self._steering.review_soon()
        self._note(reports, np.ones(len(reports)))
        fresh = not old.n_averaged and not any(len(report.indices) for report in reports)
        self.crew.tell("share", self.iterate.space if fresh else copy.deepcopy(self.iterate))

    @property
    def search_cost(self) -> float:
        return max(each.search_cost for each in self._last) + _ROUND_COST

    @property
    def exact_solve_cost(self) -> float:
        size = QPSize(*map(sum, zip(*(each.qp_size for each in self._last), strict=True)))
        return exact_solve_cost(size, self.iterate.space.size)

    def status(self) -> Status:
        n_constraints, stuck = sum(each.n_constraints for each in self._last), any(each.stuck for each in self._last)
        current = self.iterate.dual_value(self._gain)
        return Status(self.iterate.best_dual, current, n_constraints, stuck)

    def explore(self) -> float:
        self._steer()
        gaps = self._round("explore")
        self._polish()
        return gaps

    def absorb(self) -> None:
        self._steer()
        self._round("absorb")
        self._polish()

    def absorb_exactly(self) -> None:
        self.crew.call("read", "store_found")
        self._solve_exactly(keep_all=False)

    def _solve_exactly(self, keep_all: bool) -> None:
        """The shards send their constraints, and the driver solves the QP."""
        parts = self.crew.call("read", "constraints")
        constraints, space = Constraints.join(list(parts.values())), self.iterate.space
        if np.isinf(exact_solve_cost(QPSize(len(constraints.offsets), constraints.rows.nnz), space.size)):
            self._polish()
            return
        beta, useful, weights = solve_stored(space, constraints)
        cuts = np.cumsum([len(part.offsets) for part in parts.values()])[:-1]
        solutions = zip(np.split(beta, cuts), np.split(useful | keep_all, cuts), strict=True)
        self.crew.call("assign", dict(zip(parts, solutions, strict=True)))
        self.synchronise()
        self._change("set_point", weights)

    def stored_margins(self) -> Margins:
        return Margins.join(list(self.crew.call("read", "stored_margins").values()))

    def move_point(self, weights: np.ndarray) -> None:
        self._change("set_point", weights)

    def _steer(self) -> None:
        iterate = self.iterate
        if not (iterate.n_averaged and self._steering.wants_loads(iterate, sum(each.gaps for each in self._last))):
            self._change("recentre")
            return
        loads = np.zeros(sum(iterate.space.widths))
        for features, some in self.crew.call("loads").values():
            loads[features] += some
        reach = np.maximum(self._steering.reach(loads), 1.0)
        iterate.tie(reach)
        tied = np.flatnonzero(iterate.ease < 1)
        self.crew.tell("tie", tied, reach[tied], self._caution)

    def _polish(self) -> None:
        """Rounds on the stored constraints: two, or more while they cost little beside a search.

        Two shards seldom undo each other's work, so one is enough where their changes are large.
        """
        cost = _ROUND_COST + 10 * self.iterate.space.size + 100 * self._n_changed
        least = 1 if len(self._last) <= 2 and self._n_changed > _LARGE_CHANGE else 2
        n_rounds = int(np.clip(max(each.search_cost for each in self._last) / (4 * cost), least, 8))
        for number in range(1, n_rounds + 1):
            self._change("recentre")
            self._round("polish", probe=number == n_rounds)

    def settle(self, tolerance: float) -> None:
        if np.isfinite(self.exact_solve_cost):
            self._solve_exactly(keep_all=True)
            return
        for _ in range(200):
            self._change("recentre")
            if self.iterate.strain() + self._round("polish", probe=True) <= tolerance * self.status().dual:
                break
        self._change("forget")

    def _round(self, step: str, probe: bool = False) -> float:
        """Returns the sum of the examples' gaps."""
        proposals = self.crew.call("propose", step, probe)
        each = list(proposals.values())
        changes = Changes.of([one.indices for one in each], [one.values for one in each])
        steps = best_steps(each, changes, self.iterate)
        self.crew.tell("commit", dict(zip(proposals, steps.tolist(), strict=True)))
        self._change("add", *changes.combine(steps))
        self._n_changed = len(changes.indices)
        self._change("average", self.iterate.n_passes)
        self._note(each, steps)
        self.n_rounds += 1
        return sum(one.gaps for one in each)

    def _change(self, method: str, *arguments: Any) -> None:
        getattr(self.iterate, method)(*arguments)
        self.crew.tell("change", method, *arguments)

    def _note(self, proposals: list[Proposal], steps: np.ndarray) -> None:
        self._gain = sum(
            each.before + step * (each.after - each.before) + step * (1 - step) * each.curvature / 2
            for each, step in zip(proposals, steps.tolist(), strict=True)
        )
        self._last = [each._replace(indices=np.zeros(0), values=np.zeros(0)) for each in proposals]

    def measure(self, scale: float, full: bool, eager: bool = False) -> Measurement:
        found = self.crew.call("read", "measure", scale, full).values()
        return Measurement(sum(each.penalty for each in found), max(each.stretch for each in found))

    def compare(self, noise: float) -> Comparison:
        parts = self.crew.call("read", "compare", noise)
        penalty, stored_penalty, stored_slack, excess, _ = zip(*parts.values(), strict=True)
        suspects = [self._starts[number] + part.suspect for number, part in parts.items() if part.suspect is not None]
        return Comparison(
            sum(penalty), sum(stored_penalty), max(stored_slack), max(excess), min(suspects, default=None)
        )

    def collect(self) -> None:
        """Fetch the slacks, once, at the end."""
        self._slacks = np.concatenate(list(self.crew.call("read", "slacks").values()))

    def slacks(self) -> np.ndarray:
        return np.zeros(self._n_examples) if self._slacks is None else self._slacks


def best_steps(proposals: list[Proposal], changes: Changes, iterate: Iterate) -> np.ndarray:
    """The step of each proposal, between 0 and 1, that raises the dual most. Any such steps keep β feasible.

    This is exact but for bounded weights, where it maximises a lower bound that touches at step 0.
    """
    curvatures = np.array([each.curvature for each in proposals])
    slopes = np.array([each.after - each.before for each in proposals]) + curvatures / 2
    untied = scaled_by_feature(iterate.space, changes.indices, changes.values, 1 / iterate.ease)  # changes of Σ β a
    gram, with_w = changes.products(untied, iterate.w)
    slopes, hessian = slopes - with_w, gram + np.diag(curvatures)
    steps = np.full(len(slopes), np.clip(slopes.sum() / max(hessian.sum(), 1e-300), 0, 1))
    for _ in range(20):
        for k in range(len(steps)):
            steps[k] = min(max(steps[k] + (slopes[k] - hessian[k] @ steps) / max(hessian[k, k], 1e-300), 0), 1)
    return steps
