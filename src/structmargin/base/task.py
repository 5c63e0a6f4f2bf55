"""What every task provides: the steps from examples to a fitted model that predicts and is saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import Weights


class Task(ABC):
    """A model of one kind of output. It never imports scikit-learn unless its features need it.

    Training runs `prepare`, then the solver, then `finish`. On a cluster, `prepare` is replaced by `survey` on each
    shard, `adopt` on the driver and `problem` on each shard, with the task pickled in between.
    """

    def __init__(self, params: Mapping[str, Any]) -> None:
        """Keep the estimator's parameters, by name. They are never changed."""
        self.params = dict(params)

    @abstractmethod
    def survey(self, X: Any, y: Any) -> Any:
        """Validate a shard and sum up its labels, feature names and counts, in a size that is not the shard's."""

    @abstractmethod
    def adopt(self, surveys: list[Any]) -> None:
        """Merge the shards' surveys into the labels and features of the model."""

    @abstractmethod
    def problem(self, X: Any, y: Any) -> Problem:
        """Encode a shard. Every shard's space has the same shape."""

    def prepare(self, X: Any, y: Any) -> Problem:
        """The three steps above in one process. A task overrides it to extract its features only once."""
        self.adopt([self.survey(X, y)])
        return self.problem(X, y)

    @abstractmethod
    def finish(self, weights: Weights) -> None:
        """Take the trained weights."""

    @abstractmethod
    def predict(self, X: Any) -> Any:
        """The best output for each input, on `params["n_jobs"]` threads."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """All that was fitted, as plain values, lists, tuples, dicts and arrays."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Undo `to_state`, checking every shape and index that compiled code will trust (see `storage.checks`)."""

    def to_pickle(self) -> dict[str, Any]:
        """What a pickle holds of the fit. A task overrides this pair of methods if a file cannot hold it all."""
        return self.to_state()

    @classmethod
    def from_pickle(cls, params: Mapping[str, Any], state: dict[str, Any]) -> Self:
        task = cls(params)
        task.restore(state)
        return task

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The number of input features, or of weights where inputs are not rows."""
