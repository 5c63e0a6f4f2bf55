"""One shard on its worker: the examples, their constraints and their dual variables."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structmargin.base.examples import checked_weights, count, paired, renumbering, weighted_examples
from structmargin.base.model import AnyModel, ClassTotals
from structmargin.engine.dual.iterate import Iterate
from structmargin.engine.latent import Completed, complete
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.space import Space
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.checkpoint import Checkpoint, WarmState
from structmargin.engine.solvers.effort import QPSize
from structmargin.engine.solvers.learner import Learner
from structmargin.engine.solvers.run import History
from structmargin.errors import ExampleError, InputError, InputWarning, TokenWarning
from structmargin.native.threads import Threads

from .vectors import scaled_by_feature


class Located(NamedTuple):
    """A shard that knows the file and line of each example."""

    X: Any
    y: Any
    sample_weight: Any
    place: Callable[[int, int | None], str]


class Outline(NamedTuple):
    space: Space
    exact: bool
    has_shortcut: bool
    has_few_slacks: bool
    searches: dict[str, int]


class Proposal(NamedTuple):
    """A change of the shard's β, of which the driver takes a step between 0 and 1.

    The shard's part of the dual without w is then `before + step·(after − before) + step·(1 − step)·curvature / 2`.
    """

    indices: np.ndarray  # the change of w, as a sparse vector
    values: np.ndarray
    before: float
    after: float
    curvature: float
    gaps: float
    n_constraints: int
    unbounded: bool
    search_cost: float
    qp_size: QPSize


class _ShardLearner(Learner):
    """Changes a private copy of the shared weights. The driver damps and averages the shared ones."""

    def use(self, iterate: Iterate) -> None:
        self.iterate = self.dual.iterate = iterate

    def update_average(self) -> None:
        """Left to the driver."""

    def recentre(self) -> None:
        """Left to the driver."""

    def begin_pass(self) -> None:
        """The driver sets the damping."""
        self.dual.reprice()


class Shard:
    """Its public methods are the steps that the driver asks for, in the order of a run."""

    learner: _ShardLearner
    weights: Any

    def __init__(self, number: int, content: Any) -> None:
        if not isinstance(content, tuple | list) or len(content) not in (2, 3, len(Located._fields)):
            given = type(content).__name__
            raise InputError(f"shard {number} must be (X, y) or (X, y, sample_weight), not this {given}")
        self.number, self.place = number, content.place if isinstance(content, Located) else None
        self.X, self.y, self.weights = (*content, None)[:3]
        self.kept = np.ones(0, bool)
        self.idle = False  # it has no example of positive weight
        self._proposed = False
        self._warm: WarmState | None = None  # the constraints of the last round, once they are out of its learner
        self._is_solving = False

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Let an error name this shard, or the line of its file."""
        try:
            with renumbering(self.kept):
                yield
        except ExampleError as error:
            if self.place:
                raise InputError(f"{self.place(error.example, error.token)}: {error.cause}") from None
            error.shard = self.number
            raise
        except InputError as error:
            error.args = (f"shard {self.number}: {error}",)
            raise

    @contextmanager
    def _placing_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            yield
        for message in (each.message for each in caught):
            if isinstance(message, TokenWarning):
                example = int(np.flatnonzero(self.kept)[message.example])
                numbered = f"shard {self.number}, sample {example}, token {message.token}"
                message = InputWarning(message.at(self.place(example, message.token) if self.place else numbered))
            warnings.warn(message, stacklevel=1)

    def validate(self, model: AnyModel) -> ClassTotals:
        self.X, self.y = paired(*model.validate(self.X, self.y))
        return model.class_totals(self.y, self.weights) if count(self.y) else {}

    def weigh(self, model: AnyModel, totals: ClassTotals, convert: Any) -> tuple[int, np.ndarray]:
        """Drop the examples of weight 0. Returns how many examples there were, and the dropped ones."""
        if not len(self.kept):  # a step is repeated when another worker is lost during it
            n = count(self.y)
            weights = checked_weights(model.sample_weights(self.y, self.weights, totals) if n else None, n)
            self.kept, self.idle = weights > 0, not weights.any()
            if not self.idle:
                self.X, self.y, self.weights, _ = weighted_examples(self.X, self.y, weights)
                if convert:
                    (self.X, self.y), self.weights = convert(self.X, self.y), np.ones(len(self.weights))
        return len(self.kept), np.flatnonzero(~self.kept)

    def survey(self, model: AnyModel) -> Any:
        with self._placing_warnings():
            return model.survey(self.X, self.y)

    def pose(self, model: AnyModel, settings: Settings) -> Outline:
        with self._placing_warnings():
            self.problem = model.problem(self.X, self.y)
        self.problem.check(settings.objective, settings.certify)
        return self._outline(settings)

    def _outline(self, settings: Settings) -> Outline:
        problem = self.problem
        return Outline(
            problem.space.outline(),
            problem.exact,
            problem.has_shortcut(settings.objective),
            problem.has_few_slacks,
            problem.searches(),
        )

    def measure(self, statistic: Callable[[Problem, np.ndarray], object]) -> object:
        return statistic(self.problem, self.weights)

    def complete(self, settings: Settings, w: np.ndarray) -> tuple[Completed, Outline]:
        completed, self._warm = complete(self.problem, settings, self.weights, w, self._last_constraints())
        return completed, self._outline(settings)

    def _last_constraints(self) -> WarmState | None:
        if self._is_solving:
            self._warm, self._is_solving = replace(WarmState.of(self.learner), point=np.zeros(0)), False
        return self._warm

    def start(self, spare: Iterate, settings: Settings, stage: int, seed: int) -> History:
        """Begin with a checkpoint's constraints, the last round's, or none. Returns the checkpoint's history."""
        warm = self._last_constraints() if settings.warm_start else None
        spare.step_scales = np.zeros(0)
        settings = replace(settings, random_state=np.random.default_rng([seed, self.number]))
        self.learner = _ShardLearner(self.problem, settings, self.weights, Threads(), spare)
        self._proposed, history = False, []
        if settings.checkpoint is not None:
            self._checkpoint = Checkpoint(self.learner, settings, stage, self.number)
            history = self._checkpoint.resume() or []
        if warm and not history:
            warm.start(self.learner)
        self._warm, self._is_solving = None, True
        self.commit(1.0)
        return history

    def report(self, spare: Iterate) -> Proposal:
        """Withdraw a proposal that the driver has not answered, and give Σ β a as a change from nothing."""
        if self._proposed:
            self.commit(0.0)
        nothing = Iterate(spare.space)
        spare.copy_weights(nothing)
        spare.step_scales = nothing.step_scales
        self.learner.use(spare)
        self.learner.dual.add_to_weights()
        return self._proposal(*spare.take_difference(nothing), self.learner.dual.terms_without_w(), 0.0, 0.0)

    def propose(self, spare: Iterate, shared: Iterate, step_scales: np.ndarray, step: str, probe: bool) -> Proposal:
        """Improve β against the shared weights by one of the learner's steps, with these `step_scales` for w.

        `spare` follows the shared weights, before and after. The gaps are those that the step met on its way, or with
        `probe` those at the shared weights.
        """
        learner, dual = self.learner, self.learner.dual
        spare.step_scales = step_scales
        learner.use(spare)
        if probe:
            dual.visit(learner.everything, accuracy=1.0)
        gaps, before, masses, self._proposed = float(dual.gaps.sum()), dual.terms_without_w(), dual.masses.copy(), True
        gaps = getattr(learner, step)() or gaps
        curvature = float(dual.softness @ (dual.masses - masses) ** 2)
        indices, values = spare.take_difference(shared)
        values = scaled_by_feature(shared.space, indices, values, shared.step_scales / step_scales)
        return self._proposal(indices, values, before, curvature, gaps)

    def _proposal(
        self, indices: np.ndarray, values: np.ndarray, before: float, curvature: float, gaps: float
    ) -> Proposal:
        learner, dual = self.learner, self.learner.dual
        state = dual.n_constraints, learner.unbounded, learner.search_cost, learner.qp_size
        return Proposal(indices, values, before, dual.terms_without_w(), curvature, gaps, *state)

    def commit(self, step: float) -> None:
        self.learner.dual.commit(step)
        self._proposed = False

    def read(self, shared: Iterate, step: str, *arguments: object) -> object:
        """One of the learner's steps that change neither β nor the weights."""
        self.learner.use(shared)
        return getattr(self.learner, step)(*arguments)

    def assign(self, solutions: dict[int, tuple[np.ndarray, np.ndarray]]) -> None:
        """Take this shard's β, and the mask of the constraints to keep. The driver then makes the weights anew."""
        dual = self.learner.dual
        dual.load(dual.sets.flat().to_state(*solutions[self.number]))
        self.commit(1.0)

    def curvatures(self) -> tuple[np.ndarray, np.ndarray]:
        curvatures = self.learner.dual.curvatures()
        return np.flatnonzero(curvatures), curvatures[curvatures != 0]

    def save(self, history: History) -> None:
        self._checkpoint.save(history)
