"""What the model of every task does: it trains, predicts and is saved, all without scikit-learn."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.settings import Settings
from structmargin.errors import InputError
from structmargin.storage.atomic import Path
from structmargin.storage.migrations import State

from .examples import renumbering, weighted_examples
from .model_file import save_model
from .parameters import Parameters, Params
from .predictor import Predictor

if TYPE_CHECKING:
    from structmargin.engine.solvers.checkpoint import WarmState
    from structmargin.engine.solvers.solve import Solution

    from .carrying import Carrier
    from .trainer import Trainer

SurveyT = TypeVar("SurveyT")
ClassTotals = dict[Hashable, float]


class Model(ABC, Generic[SurveyT]):
    """A model of one kind of output. `SurveyT` is its summary of a shard of the training data.

    A model is trained once, or restored once from a file. Its methods that predict change nothing in it, and have the
    names and arguments of its predictor's, where they are documented.

    Training runs `prepare`, then the solver, then `finish`. On a cluster, `prepare` is replaced by `survey` on each
    shard, `adopt` on the driver and `problem` on each shard, with the model pickled in between. A task that does not
    train on a cluster defines `prepare` and none of those three.
    """

    name: ClassVar[str]  # the task's key in the registry
    parameter_class: ClassVar[type[Parameters]]
    predictor_class: ClassVar[type[Predictor[Any]]] = Predictor  # which has only `predict`

    def __init__(self, params: Params) -> None:
        """Keep the value of every parameter. A subclass checks its own."""
        self.params = dict(params)
        self.results: State = {}  # of training: the certificate, the slacks and the history
        self.reading: State = {}  # how the command line read the training data

    @classmethod
    def with_defaults(cls, **params: Any) -> Self:
        """An untrained model with these parameters, and the defaults of the others."""
        return cls(cls.parameter_class(**params)._params())

    def fit(self, X: object, y: object, sample_weight: ArrayLike | None = None, init: "AnyModel | None" = None) -> Self:
        """Train, and warn if the solver did not converge. Ctrl-C keeps the work so far, and is raised again."""
        raise_or_warn(self.train(X, y, sample_weight, init=init))
        return self

    def train(
        self,
        X: object,
        y: object,
        sample_weight: ArrayLike | None = None,
        warm: "WarmState | None" = None,
        init: "AnyModel | None" = None,
    ) -> "Solution":
        """Train in this process. The caller passes the solution to `raise_or_warn`, and may keep its warm state."""
        from .carrying import StartingTrainer  # prediction needs no solver
        from .trainer import LocalTrainer

        settings = Settings.from_params(self.params)
        X, y = self.validate(X, y)
        X, y, weights, kept = weighted_examples(X, y, self.sample_weights(y, sample_weight))
        kind = LocalTrainer if init is None else StartingTrainer
        trainer = kind(X, y, weights, settings, warm if settings.warm_start else None)
        if isinstance(trainer, StartingTrainer) and init is not None:
            trainer.start_from(init, self)
        with renumbering(kept):
            self.learn(trainer)
        return self.keep_results(trainer.solution, kept)

    def keep_results(self, solution: "Solution", kept: np.ndarray) -> "Solution":
        """`kept` marks the examples that were trained on. The others have weight 0, and get a slack of 0."""
        results = solution.results
        if not kept.all():
            slacks = np.zeros(len(kept))
            slacks[kept] = results["slacks"]
            results.update(slacks=slacks, kept=np.flatnonzero(kept))
        self.results = results
        return solution

    def original_positions(self, examples: np.ndarray) -> np.ndarray:
        """Positions in the caller's training data, from positions among the examples of positive weight."""
        kept = self.results.get("kept")
        return examples if kept is None else kept[examples]

    def save(self, path: Path) -> None:
        save_model(self, path)

    def to_pickle(self) -> State:
        """What a pickle holds of the fit. A task overrides this pair of methods if a file cannot hold it all."""
        return self.to_state()

    @classmethod
    def from_pickle(cls, params: Params, state: State) -> Self:
        model = cls(params)
        model.restore(state)
        return model

    def restore_for_prediction(self, state: State) -> None:
        """Like `restore`, but only the predictions need be the same. A task overrides it to take less memory."""
        self.restore(state)

    # The steps of training that a task may override.

    def validate(self, X: object, y: object) -> tuple[object, object]:
        """Bring the training data into a form that can be counted and indexed."""
        return X, y

    def class_totals(self, y: object, sample_weight: ArrayLike | None) -> ClassTotals:
        """Each class's total sample weight, where `sample_weights` needs that."""
        return {}

    def sample_weights(
        self, y: object, sample_weight: ArrayLike | None, totals: ClassTotals | None = None
    ) -> ArrayLike | None:
        """The weights to train with. On a cluster, `totals` is the sum of the shards' `class_totals`."""
        return sample_weight

    def learn(self, trainer: "Trainer") -> None:
        """Pose one problem, solve it, and keep the weights."""
        trainer.prepare(self)
        self.finish(trainer.train())

    def prepare(self, X: object, y: object) -> Problem:
        """Fit the labels and features, and encode the examples. A task overrides it to extract features only once."""
        self.adopt([self.survey(X, y)])
        return self.problem(X, y)

    def survey(self, X: object, y: object) -> SurveyT:
        """Check a shard, and summarise its labels, feature names and counts. The summary is far smaller than it."""
        raise NotImplementedError

    def adopt(self, surveys: list[SurveyT]) -> None:
        """Merge the shards' summaries into the labels and features of the model."""
        raise NotImplementedError

    def problem(self, X: object, y: object) -> Problem:
        """Encode a shard with those labels and features, so that every shard's weights have the same layout."""
        raise NotImplementedError

    def carrier(self, old: Self) -> "Carrier[Self]":
        """What lets this untrained model start from the weights of `old`, or be its update."""
        raise InputError(f"the {self.name} task cannot carry on from a trained model")

    def check_cluster(self) -> None:
        """Refuse to train on a cluster, if the task or its parameters do not allow that."""
        if type(self).survey is Model.survey:
            raise InputError(f"the {self.name} task cannot be trained on a cluster")
        if self.has_kernel:
            raise InputError(
                "a kernel cannot be trained on a cluster: its weights are the training examples themselves, so every "
                "worker would need all the data. Use the linear kernel, perhaps after sklearn's Nystroem features."
            )

    @property
    def has_kernel(self) -> bool:
        return self.params.get("kernel", "linear") != "linear"

    @property
    def is_calibrated(self) -> bool:
        return False

    @property
    def label_names(self) -> list[object]:
        """The labels, where outputs are made of any."""
        return []

    # What every task defines.

    @abstractmethod
    def finish(self, weights: Weights) -> None:
        """Take the trained weights."""

    @abstractmethod
    def predict(self, X: object) -> Any:
        """The best output for each input, on `params["n_jobs"]` threads."""

    @abstractmethod
    def to_state(self) -> State:
        """All that was fitted, as plain values, lists, tuples, dicts and arrays."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Undo `to_state`, checking every shape and index that compiled code will trust (see `storage.checks`)."""

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The number of input features, or of weights where inputs are not rows."""


AnyModel = Model[Any]


def raise_or_warn(solution: "Solution", category: type[Warning] = UserWarning) -> None:
    """Raise the Ctrl-C that ended a training, or else issue the solver's warnings at the line that called `fit`."""
    if solution.results["interrupted"]:
        raise KeyboardInterrupt
    for message in solution.warnings:
        warnings.warn(message, category, stacklevel=3)
