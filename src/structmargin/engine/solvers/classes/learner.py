"""Training classes of sparse rows: passes in single precision, whose result `dual_ascent` then proves or improves."""

import numpy as np

from structmargin.engine.objective import Objective
from structmargin.engine.problem import Classes, Problem
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.sparse import CACHED, has_repeats

from ..certificate import Certificate, certify, relative_gap
from ..dual_ascent import dual_ascent
from ..learner import Learner, Sets
from ..run import Run
from ..steps import Status
from .point import SinglePrecisionPoint
from .sets import alpha_of, sets_of

_RANGE = 1e6  # Single precision is safe where the largest value, cost and capacity are within this factor of 1.
_TIGHTEST = 1e-4  # the least relative gap that single precision is trusted to reach
_AVERAGE_GAP = 0.7  # The gap of a pass's average is usually below this share of the gaps that the pass met.
_PATIENCE = 6  # passes in which the gap must halve. Where it does not, `dual_ascent` may solve the QP exactly.
_CHUNK = 2**19  # entries of the rows visited in one compiled call. Between calls, Ctrl-C is heard.
_SKIPPED_SHARE = 0.05  # A sweep leaves out the examples whose gap is below this share of the mean.
_MAX_SWEEPS = 10  # in one pass


class ClassLearner(Learner):
    """Such training waits mostly for memory, of which a `SinglePrecisionPoint` reads a fraction as much."""

    _point: SinglePrecisionPoint | None = None  # While it exists, the working sets and the iterate are out of date.

    @staticmethod
    def suits(problem: Problem, objective: Objective, sample_weights: np.ndarray) -> bool:
        """Whether the step applies, the weights outgrow the cache, and α needs little more memory than the problem."""
        space, classes = problem.space, problem.classes
        if classes is None or space.kernel_block is not None or len(space.prior) or space.size < CACHED:
            return False
        rows, n_classes = space.blocks[0].rows, space.blocks[0].n_parts
        has_simplex = objective.additive if classes.costs is not None else objective.penalty == "linear"
        if not (has_simplex and isinstance(rows, SparseRows)):
            return False
        sizes = [objective.C * sample_weights.max(), 1.0 if classes.costs is None else classes.costs.max()]
        sizes.append(max(rows.values.max(), -rows.values.min()) if len(rows.values) else 1.0)
        is_small = len(rows) * n_classes <= 4 * (space.size + len(rows.indices))
        return is_small and all(1 / _RANGE < size < _RANGE for size in sizes) and not has_repeats(rows)

    @property
    def _classes(self) -> Classes:
        assert self.problem.classes is not None
        return self.problem.classes

    def train(self, run: Run) -> Certificate:
        """Working sets from an earlier run that are close to the goal already go straight to `dual_ascent`."""
        goal = max(run.settings.tol, _TIGHTEST)
        try:
            if not (run.must_stop or (self.dual.n_constraints and certify(self, goal=0.0).gap <= 2 * goal)):
                self._approach_optimum(run, goal)
                self._take_over(run, goal)
            return dual_ascent(self, run)
        except KeyboardInterrupt:
            if self._point is not None:
                self._take_over(run, goal)
            if self.dual.work == self._averaged_at and self.iterate.n_averaged:
                self.iterate.w[:] = self.iterate.averaged  # The caller averages once more, and w has no damping yet.
            raise

    def _approach_optimum(self, run: Run, goal: float) -> None:
        """Train until the gap is estimated to meet the goal, or until `dual_ascent` would close it sooner."""
        self._point = point = self._first_point()
        gaps: list[float] = []
        duals: list[float] = []
        while not (run.must_stop or _is_time_to_stop(gaps, duals, goal)):
            gaps.append(self._pass(point, is_first=not gaps))
            duals.append(point.dual_value())
            status = Status(point.best_dual, duals[-1], point.n_constraints, False)
            run.record(max(duals[-1] + gaps[-1], status.dual), status, dual_is_estimate=True)

    def stored_sets(self) -> Sets:
        return super().stored_sets() if self._point is None else sets_of(self._point.alpha, self._classes)

    def _first_point(self) -> SinglePrecisionPoint:
        """This carries on from the working sets, or else from the guess, if there are any."""
        block = self.space.blocks[0]
        assert isinstance(block.rows, SparseRows)
        alpha = alpha_of(self.dual.sets, self._classes, block.n_parts)
        if self.dual.n_constraints:  # A warm start scales β up with C, which may pass the dual's peak along that ray.
            linear = self.dual.terms_without_w()
            squared_norm = 2 * (linear - self.dual.value())
            alpha *= linear / squared_norm if squared_norm > linear > 0 else 1.0
        point = SinglePrecisionPoint(block.rows, self._classes, self.dual.capacity, alpha)
        if self.guess:
            point.set_damping(self._damping.damping(self.guess.curvatures), self.space.matrix(self.iterate.averaged, 0))
        return point

    def _pass(self, point: SinglePrecisionPoint, is_first: bool) -> float:
        """Sweep the examples that have large gaps, and then visit all. Returns the gap met on the way."""
        if not is_first and self._damping.needs_update(point, float(point.gaps.sum())):
            point.set_damping(self._damping.damping(point.curvatures()))
        point.restart_average()
        chosen, budget = self.everything, len(self.everything)
        for _ in range(_MAX_SWEEPS):
            chosen = chosen[point.gaps[chosen] > _SKIPPED_SHARE * point.gaps.mean()]
            budget -= len(chosen)
            if budget < 0 or not len(chosen):
                break
            self._sweep_point(point, chosen)
        self._sweep_point(point, self.everything)
        return float(point.gaps.sum()) + point.proximal_gap()

    def _sweep_point(self, point: SinglePrecisionPoint, examples: np.ndarray) -> None:
        point.recentre()
        share = len(examples) / len(self.everything)
        n_chunks = 1 + int(share * max(point.n_entries / _CHUNK, 3))
        for chunk in np.array_split(self.random.permutation(examples), n_chunks):
            point.visit(chunk)

    def _take_over(self, run: Run, goal: float) -> None:
        """Fill the working sets from the point, and compute the weights from them in double precision.

        The point's average gives the averaged weights. It gives β too, unless its dual is well below the last one.
        """
        point = self._point
        assert point is not None
        features, weights = point.average_damped_weights()
        self.dual.load(sets_of(point.average_alpha(), self._classes))
        self.rebuild_weights()
        self.iterate.n_averaged = 0
        self.update_average()
        self.space.matrix(self.iterate.averaged, 0)[features] = weights
        self._damping.update_soon()
        if self.dual.value() < (1 - goal / 4) * point.last_dual:
            self.dual.load(self.stored_sets())
            self.rebuild_weights()
            self.dual.value()
        for entry in run.history:
            if not entry["certified"]:  # Its dual may be an estimate, and this makes it a bound.
                entry["dual"] = min(entry["dual"], self.iterate.best_dual)
                entry["gap"] = max(relative_gap(entry["primal"], entry["dual"]), 0.0)
        self._point, self.guess, self._found = None, None, []


def _is_time_to_stop(gaps: list[float], duals: list[float], goal: float) -> bool:
    """Once the dual has settled, the longer average of `dual_ascent` lowers the primal sooner."""
    if not gaps:
        return False
    is_met = _AVERAGE_GAP * gaps[-1] * (1 - goal) <= goal * duals[-1]
    has_settled = len(gaps) > 2 and np.ptp(duals[-3:]) < goal * duals[-1] and gaps[-1] > gaps[-3] / 3
    return is_met or has_settled or (len(gaps) > _PATIENCE and not gaps[-1] < gaps[-1 - _PATIENCE] / 2)
