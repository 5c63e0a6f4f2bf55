"""Models that learn from incomplete outputs.

A task joins in by deriving its parameters, model and problem from `LatentParameters`, `LatentModel` and
`LatentProblem`, and its estimator from `LatentResults`.
"""

from typing import TYPE_CHECKING, Any

from structmargin.parameters import require_whole
from structmargin.storage.checks import require
from structmargin.storage.migrations import State

from .model import Model, SurveyT
from .parameters import Parameters, Params, parameters

if TYPE_CHECKING:
    from .trainer import Trainer


@parameters
class LatentParameters(Parameters):
    """The further parameter of estimators whose training outputs may be incomplete.

    Parameters
    ----------
    max_rounds : int, default 10
        The most rounds of completing the outputs and training on them.
    """

    max_rounds: int = 10


class LatentModel(Model[SurveyT]):
    """`adopt` and `prepare` count the incomplete examples in `n_latent`. If there are any, the problem is latent.

    `to_state` includes `rounds_to_state()`, and `restore` calls `restore_rounds`.
    """

    # Where the problem, until its first `complete`, is another whose weights only give the first completions: the most
    # passes to spend on that.
    warm_up_passes = 0

    latent_unit = "example"  # what `n_latent` counts
    n_latent = 0
    n_rounds = 0
    settled = True
    objectives: tuple[float, ...] = ()  # of each round, where outputs were incomplete

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        require_whole("max_rounds", self.params.get("max_rounds", LatentParameters.max_rounds))

    def learn(self, trainer: "Trainer") -> None:
        trainer.prepare(self)
        if self.n_latent:
            from .alternation import Alternation  # prediction needs no solver

            rounds = Alternation(trainer, self.n_latent, self.params["max_rounds"], self.warm_up_passes)
            self.finish(rounds.run())
            self.n_rounds, self.settled, self.objectives = len(rounds.objectives), rounds.settled, (*rounds.objectives,)
        else:
            self.finish(trainer.train())
            self.n_rounds = 1

    def rounds_to_state(self) -> State:
        counts = {"n_latent": self.n_latent, "n_rounds": self.n_rounds, "settled": self.settled}
        return {**counts, "objectives": list(self.objectives)}

    def restore_rounds(self, state: State) -> None:
        counts = state.get("n_latent", 0), state.get("n_rounds", 1), state.get("settled", True)
        self.n_latent, self.n_rounds, self.settled = counts
        self.objectives = tuple(state.get("objectives", ()))
        require(all(isinstance(count, int) for count in counts), "its rounds are not counted in numbers")
        require(all(isinstance(value, float) for value in self.objectives), "its rounds' objectives are not numbers")


class LatentResults:
    """The fitted attributes of an estimator whose model is a `LatentModel`."""

    if TYPE_CHECKING:

        @property
        def _model(self) -> LatentModel[Any]: ...

    @property
    def n_rounds_(self) -> int:
        """The rounds of completing and training: 1 if every output was complete."""
        return self._model.n_rounds

    @property
    def settled_(self) -> bool:
        """False if `max_rounds`, `max_time` or Ctrl-C ended the rounds while they were still making progress."""
        return self._model.settled

    @property
    def objectives_(self) -> list[float]:
        """For each round, the objective of its weights with the best completions; NaN without an exact search."""
        model = self._model
        return list(model.objectives) if model.n_latent else [model.results["primal"]]
