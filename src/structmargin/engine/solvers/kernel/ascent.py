"""The first passes of the default solver with a kernel, which may use single precision and so prove nothing."""

import math

import numpy as np

from ..certificate import relative_gap
from ..line_search import best_scale
from ..run import Run
from ..steps import Status
from .learner import KernelLearner

_PATIENCE = 4  # passes in which the gap must halve. Where it does not, `dual_ascent` may solve the QP exactly.


def approach_optimum(learner: KernelLearner, run: Run) -> None:
    """Train until the gap is estimated to meet `tol`, or stalls. The scores are then in double precision again."""
    tol, error, lower = run.settings.tol, 0.0, 0.0  # `error` is how far single precision may have moved the dual.
    gaps: list[float] = []
    if not learner.dual.n_constraints and not run.must_stop:
        learner.grow()
        error = _rescore(learner, math.inf)
    scale = 1.0
    while not run.must_stop:
        learner.search_and_store(learner.everything)
        dual = learner.rough_dual()
        scale, primal = _best_primal(learner, dual)
        gaps.append(primal - dual)
        is_met = relative_gap(primal, dual) <= tol
        if is_met and not error:
            break  # The next search proves this gap, and counts as the pass.
        lower = max(lower, dual - error) if error else learner.status().dual
        run.record(primal, Status(lower, lower, learner.dual.n_constraints, learner.unbounded))
        if is_met or run.must_stop or (len(gaps) > _PATIENCE and not gaps[-1] < gaps[-1 - _PATIENCE] / 2):
            break
        learner.improve(single=learner.single_precision_error() < gaps[-1])
        may_be_last = len(gaps) > 1 and gaps[-1] ** 2 <= tol * dual * gaps[-2]  # if the gap falls as it last did
        error, scale = _rescore(learner, 0.0 if may_be_last else gaps[-1]), 1.0
    if error:
        learner.rescore()
    learner.set_averaged(scale * learner.dual.w)


def _rescore(learner: KernelLearner, allowed: float) -> float:
    """Use single precision if its error is below the allowed one. Returns that error, or else 0."""
    error = learner.single_precision_error()
    learner.rescore(single := 0 < error < allowed)
    return error if single else 0.0


def _best_primal(learner: KernelLearner, dual: float) -> tuple[float, float]:
    """A scale of w, and the primal there by the stored constraints. Shorter weights could violate others."""
    if learner.objective.hard or not learner.dual.n_constraints:
        return 1.0, dual + float(np.sum(learner.dual.gaps))
    scale, scaled, unscaled = best_scale(learner.objective, learner.space, learner.dual.w, learner.stored_margins())
    return (scale, scaled) if scale > 1 else (1.0, unscaled)
