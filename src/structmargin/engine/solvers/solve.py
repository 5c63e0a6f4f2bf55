"""Training from start to end: set-up, the chosen solver, and what is reported."""

import ctypes
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from structmargin.native.blas import one_blas_thread
from structmargin.native.threads import Threads

from ..curvature import Curvatures
from ..pieces import PiecewiseProblem
from ..problem import Problem
from ..scoring.growing import GrowingSpace
from ..scoring.scorers import Weights
from ..scoring.space import Space
from ..settings import Settings
from .advice import warnings_for
from .certificate import Certificate
from .checkpoint import Checkpoint, Saver, WarmState
from .classes.learner import ClassLearner
from .cutting_plane import cutting_plane
from .dual_ascent import dual_ascent
from .kernel_bounds import explaining_overflow, review_kernel
from .learner import Learner
from .piecewise_learner import PiecewiseLearner
from .run import Run
from .steps import Steps

if TYPE_CHECKING:
    from .kernel.learner import KernelLearner

S = TypeVar("S", bound=Steps)

# Arrays of so many weights get fresh pages, so the memory that feature extraction has freed would add to the peak.
_MANY_WEIGHTS = 2**22


@dataclass
class Solution:
    """Trained weights; the estimator's results, by their names without the underscore; and what to warn of."""

    weights: Weights
    results: dict[str, Any]
    warnings: list[str]
    space: Space
    flat: np.ndarray  # the same weights, as `space` lays them out
    warm_state: WarmState | None = None


def _return_freed_memory() -> None:
    """Give freed memory back to the system. Only glibc keeps it unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def _learner(problem: Problem, settings: Settings, weights: np.ndarray, threads: Threads) -> Learner:
    if isinstance(problem, PiecewiseProblem):
        return PiecewiseLearner(problem, settings, weights, threads)
    if settings.solver == "dual_ascent" and ClassLearner.suits(problem, settings.objective, weights):
        return ClassLearner(problem, settings, weights, threads)
    if problem.space.kernel_block is None:
        return Learner(problem, settings, weights, threads)
    from .kernel.learner import KernelLearner

    return KernelLearner(problem, settings, weights, threads)


def solve(
    problem: Problem, settings: Settings, weights: np.ndarray, warm: WarmState | None = None, stage: int = 0
) -> Solution:
    """Train on examples with positive weights. `stage` numbers the problems of one fit, for their checkpoints."""
    problem.check(settings.objective, settings.certify)
    guess, problem = problem.guess, problem.rearranged(settings)
    if problem.space.largest_size >= _MANY_WEIGHTS:
        _return_freed_memory()
    with Threads(settings.n_jobs) as threads, one_blas_thread(), explaining_overflow(problem.space):
        learner = _learner(problem, settings, weights, threads)
        checkpoint = None if settings.checkpoint is None else Checkpoint(learner, settings, stage)
        saver = Saver(settings, checkpoint.save if checkpoint else None)
        run = Run(settings, saver.after_pass, problem.space.rounding)
        with problem.space.in_use():
            if checkpoint and (history := checkpoint.resume()) is not None:
                run.resume(history)
            elif warm:
                warm.start(learner)
            if guess and not learner.dual.n_constraints:
                learner.start_from(guess)
            solution = conclude(_solver, learner, run)
            saver.save(run)
            if problem.space.kernel_block is None:
                curvatures = Curvatures.of(problem.space, learner.dual.curvatures(), float(learner.dual.masses.sum()))
                solution.results["curvatures"] = curvatures.to_state()
        if searches := problem.searches():
            solution.results["searches"] = searches
        review_kernel(problem.space, solution, settings.tol)
        if settings.warm_start:
            solution.warm_state = WarmState.of(learner)
        return solution


def _solver(learner: Learner, run: Run) -> Certificate:
    if run.settings.solver == "cutting_plane":
        return cutting_plane(learner, run)
    if learner.space.kernel_block is not None:
        from .kernel.ascent import approach_optimum

        approach_optimum(cast("KernelLearner", learner), run)
    return learner.train(run) if isinstance(learner, ClassLearner) else dual_ascent(learner, run)


def conclude(solver: Callable[[S, Run], Certificate], steps: S, run: Run) -> Solution:
    """Run a solver and report on it. Ctrl-C gives the weights so far, with no primal."""
    results: dict[str, Any] = {"primal": math.nan, "gap": math.nan, "converged": False, "interrupted": False}
    warnings = []
    try:
        certificate = solver(steps, run)
    except KeyboardInterrupt:
        steps.iterate.update_average()
        results.update(dual=0.0, n_constraints=0, slacks=np.full_like(steps.slacks(), np.nan), interrupted=True)
        results.update({name: entry[name] for entry in run.history[-1:] for name in ("dual", "n_constraints")})
    else:
        if certificate.scale != 1:
            steps.iterate.averaged[:] *= certificate.scale
        met = steps.objective.hard and math.isfinite(certificate.primal)
        slacks = np.zeros_like(steps.slacks()) if met else steps.slacks()
        results.update(dual=certificate.dual, slacks=slacks, converged=bool(run.accepts(certificate)))
        results["n_constraints"] = run.history[-1]["n_constraints"]
        if certificate.proven:
            results.update(primal=certificate.primal, gap=certificate.gap)
        if certificate.attained is not None:
            results["search_gap"] = certificate.gap - certificate.found.gap
            results["exhausted"] = bool(run.is_exhausted(certificate))
        warnings = warnings_for(certificate, run, steps.iterate.space)
    results.update(n_iter=run.n_iter, history=run.history)
    space, flat = steps.iterate.space, steps.iterate.averaged
    if isinstance(space, GrowingSpace):  # Saving the model will copy the averaged weights.
        steps.iterate.drop_w()
    if space.largest_size >= _MANY_WEIGHTS:
        _return_freed_memory()
    return Solution(space.unpack(flat), results, warnings, space, flat)
