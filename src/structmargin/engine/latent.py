"""Problems whose true outputs are completions of what was observed, and the step from one round to the next."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structmargin.native.blas import one_blas_thread
from structmargin.native.threads import Threads

from .problem import Candidates, Problem
from .settings import Settings

if TYPE_CHECKING:
    from .solvers.checkpoint import WarmState


class Changes(NamedTuple):
    """Where the true outputs have changed. The stored constraints of the other examples stay true.

    If `rows` is given, so do the constraints of a changed example that have no cell in a marked row of block 0. Where
    a row is a token or a node, mark those whose label has changed, and their neighbours.

    `shifts` has a candidate for each changed example, whose cells are Ψ(new truth) − Ψ(old truth). Under margin
    rescaling, adding those to the example's constraints makes them all true again.
    """

    examples: np.ndarray  # bool (n_examples,)
    rows: np.ndarray | None = None  # bool (rows of block 0,)
    n_changed: int | None = None  # how many completions changed, where the model's `n_latent` does not count examples
    shifts: Candidates | None = None


class LatentProblem(Problem):
    """A problem that is posed with first completions, and can replace them. Its loss depends only on the observed."""

    @abstractmethod
    def complete(self, w: np.ndarray) -> Changes:
        """Make each truth the best output that agrees with its observation, under the flat weights `w`.

        The truths must depend on `w` alone and not on those before, since checkpoints and clusters keep only `w`.
        """


class Completed(NamedTuple):
    """The outcome of completing some examples."""

    n_changed: int
    penalty: float  # what the slacks add to the latent objective of the weights
    exact: bool  # False if the search may have missed some of that
    carries_on: bool  # whether the next solve should start from these weights and the constraints that are left


def complete(
    problem: Problem, settings: Settings, sample_weights: np.ndarray, w: np.ndarray, warm: "WarmState | None"
) -> "tuple[Completed, WarmState | None]":
    """Complete the outputs, and measure `w` against them. Also returns what is still true of the warm state."""
    from .solvers.learner import Learner  # prediction needs no solver

    assert isinstance(problem, LatentProblem)
    with Threads(settings.n_jobs) as threads, one_blas_thread():
        changes = problem.complete(w)
        learner = Learner(problem, settings, sample_weights, threads)
        learner.set_averaged(w)
        learner.search(1.0, full=True)
    penalty = settings.objective.primal_penalty(learner.slacks(), sample_weights)
    # Where most examples lose all their constraints, a fresh solve is quicker. And where the objective is nearly level,
    # the old weights would meet the tolerance as they are, so the rounds would end though much is still changing.
    shifts = changes.shifts if settings.objective.rescaling == "margin" else None
    carries_on = changes.rows is not None or shifts is not None or bool(changes.examples.mean() <= 0.5)
    if warm is not None and carries_on:
        point = w if len(warm.point) else warm.point
        sets = _still_true(warm.sets, changes) if shifts is None else _shifted(warm.sets, shifts)
        warm = replace(warm, sets=sets, fingerprints=problem.fingerprints(), point=point)
    n_changed = int(changes.examples.sum()) if changes.n_changed is None else changes.n_changed
    return Completed(n_changed, penalty, learner.exact, carries_on), warm if carries_on else None


def _shifted(state: dict[str, np.ndarray], shifts: Candidates) -> dict[str, np.ndarray]:
    from scipy import sparse

    from .dual.working_sets import FlatSets

    sets = FlatSets.of(state)
    examples, owners = np.arange(len(sets.counts)), shifts.example.repeat(np.diff(shifts.start))
    owned = np.column_stack([np.r_[examples.repeat(sets.cell_counts), owners], np.vstack([sets.cells, shifts.cells])])
    cells, numbers = np.unique(owned, axis=0, return_inverse=True)
    stored, added = np.split(numbers.ravel(), [len(sets.cells)])
    a = sparse.csr_array(
        (sets.coefficients, stored[sets.entry_cells], sets.entry_bounds), (len(sets.offsets), len(cells))
    )
    shift = sparse.csr_array((shifts.coefficients, (owners, added)), (len(examples), len(cells)))
    a, cell_counts = a + shift[examples.repeat(sets.counts)], np.bincount(cells[:, 0], minlength=len(examples))
    sets = FlatSets(sets.counts, cell_counts, cells[:, 1:], sets.offsets, a.indptr, a.indices, a.data)
    return sets.to_state(state["beta"], np.ones(len(sets.offsets), bool))


def _still_true(state: dict[str, np.ndarray], changes: Changes) -> dict[str, np.ndarray]:
    from .dual.working_sets import FlatSets

    if not changes.examples.any():
        return state
    sets = FlatSets.of(state)
    outdated = np.repeat(changes.examples, sets.counts)
    if changes.rows is not None:
        is_marked = sets.cells[:, 0] == 0
        is_marked[is_marked] = changes.rows[sets.cells[is_marked, 1]]
        n_marked = np.r_[0, np.cumsum(is_marked[sets.entry_cells])]
        outdated &= np.diff(n_marked[sets.entry_bounds]) > 0
    return sets.to_state(state["beta"], ~outdated)
