"""Carrying on from a trained model: a fit that starts from its weights, and an update on new examples alone."""

import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from numpy.typing import ArrayLike

from structmargin.engine.anchoring import Anchored, Holds, firmness
from structmargin.engine.curvature import Curvatures, inherited_curvatures
from structmargin.engine.inheritance import Inheritance
from structmargin.engine.latent import LatentProblem
from structmargin.engine.problem import Guess, Problem
from structmargin.engine.scoring.space import Space
from structmargin.engine.settings import Settings
from structmargin.errors import InputError, InputWarning

from .examples import renumbering, weighted_examples
from .model import AnyModel
from .parameters import Params
from .trainer import Convert, LocalTrainer

if TYPE_CHECKING:
    from structmargin.engine.solvers.solve import Solution

M = TypeVar("M", bound=AnyModel)

# What an update may change. The other parameters give the weights their meaning.
RUN_PARAMETERS = (
    *("C", "solver", "tol", "epsilon", "certify", "max_iter", "max_time", "max_rounds", "n_jobs", "random_state"),
    "verbose",
)


class Carrier(ABC, Generic[M]):
    """A task's part in carrying on from the trained model `old`, which it never changes, to the untrained `new`."""

    caution = 6.0  # multiplies the default holds. An example with many parts moves the weights further than a row does.
    completes_first = False  # whether an update's first completions are the old weights', and not the task's own

    def __init__(self, old: M, new: M) -> None:
        self.old, self.new = old, new

    @abstractmethod
    def inheritance(self, space: Space) -> Inheritance:
        """The old weights, found by the names of the new model's features and labels. `space` is its problem's."""

    @abstractmethod
    def prepare(self, X: object, y: object) -> Problem:
        """`new.prepare` for an update: keep all that `old` has settled, and add the features and labels that it lacks.

        With the inherited weights, the new model must score an input of old features as the old one does.
        """

    def validate(self, X: object, y: object) -> tuple[object, object]:
        """`new.validate` for an update."""
        return self.new.validate(X, y)

    def sample_weights(self, y: object, sample_weight: ArrayLike | None) -> ArrayLike | None:
        """The weights of an update's examples."""
        return self.new.sample_weights(y, sample_weight)

    def other(self) -> AnyModel | None:
        """The old model's counterpart of the model that the new one gives to `Trainer.fit_other`."""
        return None


class StartingTrainer(LocalTrainer):
    """Solves the problem of an ordinary fit, with the old weights as the first guess."""

    carrier: Carrier[AnyModel]

    def start_from(self, old: AnyModel, new: AnyModel) -> None:
        if old.name != new.name:
            raise InputError(f"init is a model for the task {old.name}, not {new.name}")
        if old.has_kernel or new.has_kernel:
            advice = "Leave init out. In Python, warm_start=True reuses the last fit's work when examples are appended"
            raise InputError(f"init needs linear models, since with a kernel features have no weights. {advice}")
        if self.settings.solver != "dual_ascent":
            raise InputError("init needs the solver dual_ascent: the paper's algorithm starts from no weights")
        self.carrier = new.carrier(old)

    def _solve(self, settings: Settings) -> "Solution":
        self._problem.guess = None if self.stage else self._guess(self._problem.space)
        return super()._solve(settings)

    def _guess(self, space: Space) -> Guess:
        old, inheritance = self.carrier.old, self.carrier.inheritance(space)
        curvatures = inherited_curvatures(space, inheritance, old.results).flat(space)
        return Guess(inheritance, curvatures, len(self.weights) == len(old.results["slacks"]))


class _UpdatingTrainer(LocalTrainer):
    updates = True
    carrier: Carrier[AnyModel]
    hold: float | None
    anchored: Anchored

    def prepare(self, model: AnyModel) -> None:
        self._anchor(self.carrier.prepare(self.X, self.y))
        if isinstance(self._problem, LatentProblem) and self.carrier.completes_first:
            self._problem.complete(self.anchored.space.prior)
        objective = self.settings.objective
        self.settings = replace(self.settings, objective=replace(objective, C=objective.C / self.anchored.hold))

    def _anchor(self, problem: Problem) -> None:
        space, old = problem.space, self.carrier.old
        inheritance = self.carrier.inheritance(space)
        curvatures = inherited_curvatures(space, inheritance, old.results)
        if self.hold is None:
            sizes = self.settings.objective.C, n_seen(old), len(self.weights)
            holds = Holds.of(
                curvatures, inheritance, firmness(space, inheritance, curvatures, *sizes), self.carrier.caution
            )
        else:
            holds = Holds.uniform(space, self.hold)
        self.anchored = Anchored(space, inheritance, curvatures, holds)
        problem.space, self._problem = self.anchored.space, problem

    def fit_other(self, model: M, convert: Convert) -> M:
        if (old := self.carrier.other()) is None:
            return super().fit_other(model, convert)
        other, solution = updated(old, *convert(self.X, self.y), hold=self.hold or "auto", params=model.params)
        if solution.results["interrupted"]:
            raise KeyboardInterrupt
        return cast(M, other)

    def _solve(self, settings: Settings) -> "Solution":
        solution, anchored = super()._solve(settings), self.anchored
        solution.weights = anchored.widened(solution.flat)
        if added := Curvatures.from_state(solution.results["curvatures"], anchored.space.widths[1:]):
            solution.results["curvatures"] = anchored.accumulated(added).to_state()
        n_updates, n_old = self.carrier.old.results.get("n_updates", 0), n_seen(self.carrier.old)
        solution.results.update(n_updates=n_updates + 1, n_seen=n_old + len(self.weights), hold=float(anchored.hold))
        return solution


def n_seen(model: AnyModel) -> int:
    """The examples of a model's fit and of all its updates."""
    return int(model.results.get("n_seen", len(model.results["slacks"])))


def warn_of_lost_calibration(old: AnyModel, new: AnyModel) -> None:
    if old.is_calibrated and not new.is_calibrated:
        advice = "Calibrate again (--calibrate FILE; in Python, `calibrate`)"
        warnings.warn(f"the update has changed the margins, so the probabilities are gone. {advice}", InputWarning, 3)


def updated(
    old: M,
    X: object,
    y: object,
    sample_weight: ArrayLike | None = None,
    hold: object = "auto",
    params: Params | None = None,
) -> "tuple[M, Solution]":
    """A new model that has also learned these examples. Of `params`, only the `RUN_PARAMETERS` count.

    The caller passes the solution to `raise_or_warn`.
    """
    if old.has_kernel:
        cause = "a model with a kernel cannot be updated, since its features have no weights to hold on to"
        raise InputError(f"{cause}. Train on the old and the new examples together")
    is_number = isinstance(hold, Real) and not isinstance(hold, bool) and 0 < float(hold) < math.inf
    if not (is_number or (isinstance(hold, str) and hold == "auto")):
        raise InputError(f"hold must be 'auto' or a positive number, not {hold!r}")
    changed = {name: value for name, value in (params or {}).items() if name in RUN_PARAMETERS}
    new = type(old)({**old.params, **changed, "checkpoint": None})
    settings, carrier = replace(Settings.from_params(new.params), warm_start=False), new.carrier(old)
    X, y = carrier.validate(X, y)
    new.reading = dict(old.reading)
    X, y, weights, kept = weighted_examples(X, y, carrier.sample_weights(y, sample_weight))
    trainer = _UpdatingTrainer(X, y, weights, settings, None)
    trainer.carrier, trainer.hold = cast(Carrier[AnyModel], carrier), float(hold) if isinstance(hold, Real) else None
    with renumbering(kept):
        new.learn(trainer)
    return new, new.keep_results(trainer.solution, kept)
