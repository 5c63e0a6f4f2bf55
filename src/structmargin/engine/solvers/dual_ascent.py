"""The default solver: block-coordinate ascent on the dual, an example at a time."""

import math

import numpy as np

from .certificate import BestWeights, Certificate, certify, relative_gap
from .effort import ExactSolveSchedule, passes_left
from .line_search import best_scale
from .run import QP_SOLVED, Run
from .steps import Steps

_ONLINE_PASSES = 4  # at most. They search on one thread and prove nothing, so they pay only while w moves fast.
_ONLINE_PASSES_FROM_GUESS = 2
_STEP = 0.2  # of the way from the best weights so far to the QP's solution
_STALL = 0.01  # of the gap: the least that the dual gains in a pass that makes progress


def dual_ascent(steps: Steps, run: Run) -> Certificate:
    """Search for constraints and work on the stored ones in turn, until a full search proves the goal.

    While w still moves fast, each search uses the newest weights. Later passes search at the averaged weights, which
    finds constraints that are as good, and measures the gap on the way. Where coordinate steps are slow, a pass solves
    the working sets' QP exactly instead.
    """
    tol, epsilon = run.settings.tol, run.settings.epsilon
    best = BestWeights(steps)
    if steps.guess and steps.guess.may_suffice and not steps.objective.hard:
        best.keep(steps.iterate.averaged.copy(), certify(steps).primal)
    _online_passes(steps, run)
    schedule, scaling = ExactSolveSchedule(tol), _Scaling(steps, run)
    centre = _Centre(steps) if steps.has_few_slacks and epsilon is None and not steps.objective.hard else None
    near, worth_proving = False, tol  # `near` says that the next pass may be the last, so needs the full search.
    while True:
        last = run.must_stop
        if near and epsilon is not None and not last:
            steps.solve_qp(QP_SOLVED / 4)
        scale = scaling.propose(last) if epsilon is None else 1.0
        if scale != 1:
            steps.set_averaged(scale * steps.iterate.averaged)
        full = near or last or scale != 1 or not steps.has_shortcut
        solve = schedule.is_due(steps.search_cost, steps.exact_solve_cost)
        solve |= centre is not None and math.isfinite(steps.exact_solve_cost)
        pipelined = not solve and scale == 1 and _expected_gap(run) > tol
        certificate = certify(steps, full, math.inf if last or epsilon else tol, pipelined)
        if full:
            certificate = best.or_better(certificate, run, last)
        run.record(certificate.primal, certificate.status, certificate.proven)
        if last or (full and run.is_over(certificate)):
            return certificate
        certificate = certificate.found
        if centre:
            centre.note(certificate)
        if scale != 1:
            steps.set_averaged(steps.iterate.averaged / scale)
        if full:  # The cheap search misses some constraints, so the full one returns each time the gap has quartered.
            worth_proving = max(tol, certificate.gap / 4)
        near = certificate.gap <= worth_proving if epsilon is None else certificate.excess <= epsilon
        schedule.note(certificate.gap)
        if full or not near:
            steps.iterate.n_passes = run.n_iter
            if solve:
                steps.add_and_solve()
                if centre:
                    centre.approach()
            else:
                steps.add_and_sweep()


def _online_passes(steps: Steps, run: Run) -> None:
    """Update the weights after each few searches, for as long as the examples' gaps exceed the dual."""
    moving = steps.status().n_constraints == 0
    while moving and not run.must_stop:
        gaps = steps.online_pass()
        status = steps.status()
        run.record(max(status.current_dual + gaps + steps.iterate.proximal_gap(), status.dual), status)
        moving = gaps > status.dual and run.n_iter < (_ONLINE_PASSES_FROM_GUESS if steps.guess else _ONLINE_PASSES)


def _expected_gap(run: Run) -> float:
    """The next gap, if it falls as it last did. If that meets `tol`, what the search finds need not be stored."""
    gaps = [entry["gap"] for entry in run.history[-2:]]
    return gaps[1] ** 2 / gaps[0] if len(gaps) == 2 and gaps[0] > 0 else 1.0


class _Centre:
    """Keeps the searches near the best weights so far: in-out separation (Ben-Ameur and Neto 2007).

    With few constraints, the QP's solution jumps far from pass to pass, and the constraints found there say little
    about the optimum.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps, self._weights, self._primal, self._dual = steps, np.zeros(0), math.inf, 0.0

    def note(self, certificate: Certificate) -> None:
        """Call this after each search. The centre also moves when the dual stalls, as its primal may be an estimate."""
        stalled = certificate.dual - self._dual < _STALL * (self._primal - self._dual)
        if stalled or certificate.primal < self._primal:
            self._weights, self._primal = self._steps.iterate.averaged.copy(), certificate.primal
        self._dual = certificate.dual

    def approach(self) -> None:
        """Call this where the averaged weights are the QP's solution."""
        self._steps.set_averaged(self._weights + _STEP * (self._steps.iterate.averaged - self._weights))


class _Scaling:
    """Line searches on the scale of the averaged weights. They become rarer while they lead to nothing.

    A scale is used only to end the run. Searches at longer weights would miss constraints that the dual needs.
    """

    def __init__(self, steps: Steps, run: Run) -> None:
        self._steps, self._run = steps, run
        self._pause, self._next_pass = 1.0, run.n_iter + 2.0

    def propose(self, last: bool) -> float:
        """A scale that promises to meet `tol` or, in the last pass, to close a good share of the gap. Else 1."""
        steps, run, tol = self._steps, self._run, self._run.settings.tol
        if steps.objective.hard:  # `certify` scales those weights itself.
            return 1.0
        if not last:
            if run.n_iter < self._next_pass or passes_left([entry["gap"] for entry in run.history], tol) <= 2:
                return 1.0
            # The pauses grow, but delay the end of a run by a tenth at most.
            self._pause = min(1.5 * self._pause, 2 + run.n_iter / 10)
            self._next_pass = run.n_iter + self._pause
        space, point, dual = steps.iterate.space, steps.iterate.averaged, steps.iterate.best_dual
        scale, scaled, unscaled = best_scale(steps.objective, space, point, steps.stored_margins())
        if last:
            return scale if scaled - dual < (unscaled - dual) / 2 else 1.0
        return scale if relative_gap(scaled, dual) <= tol < relative_gap(unscaled, dual) else 1.0
