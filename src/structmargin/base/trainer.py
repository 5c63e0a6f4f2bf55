"""Where a model's training runs: the steps that it asks for, and those steps in this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from structmargin.engine.problem import Problem, fingerprint
from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.checkpoint import WarmState
from structmargin.engine.solvers.solve import Solution, solve

from .model import AnyModel

P = TypeVar("P", bound=Problem)
T = TypeVar("T")
Convert = Callable[[object, object], tuple[object, object]]  # from one X and y to another


class Trainer(ABC):
    """Holds the training examples, here or on a cluster."""

    solution: Solution  # of the last `train`
    _stage = 0

    @abstractmethod
    def prepare(self, model: AnyModel) -> None:
        """Fit the model's labels and features, and pose its problem."""

    @abstractmethod
    def repose(self, model: AnyModel) -> None:
        """Pose the problem anew, for a model that has changed."""

    @abstractmethod
    def digest(self) -> object:
        """A value that is equal for equal problems."""

    @abstractmethod
    def measure(self, statistic: Callable[[P, np.ndarray], T]) -> list[T]:
        """A statistic of the posed problem and its sample weights, for each shard."""

    @abstractmethod
    def fit_other(self, model: AnyModel, convert: Convert) -> None:
        """Train another model on `convert(X, y)`."""

    @abstractmethod
    def _solve(self, stage: int) -> Solution:
        """`stage` counts the problems solved before."""

    def train(self) -> Weights:
        """Solve the posed problem. After Ctrl-C, this only gives the weights so far."""
        if not (self._stage and self.solution.results["interrupted"]):
            self.solution = self._solve(self._stage)
            self._stage += 1
        return self.solution.weights


class LocalTrainer(Trainer):
    _problem: Problem

    def __init__(self, X: object, y: object, weights: np.ndarray, settings: Settings, warm: WarmState | None) -> None:
        self.X, self.y, self.weights, self.settings, self.warm = X, y, weights, settings, warm

    def prepare(self, model: AnyModel) -> None:
        self._problem = model.prepare(self.X, self.y)

    def repose(self, model: AnyModel) -> None:
        self._problem = model.problem(self.X, self.y)

    def digest(self) -> object:
        return fingerprint(self._problem.fingerprints())

    def measure(self, statistic: Callable[[P, np.ndarray], T]) -> list[T]:
        return [statistic(cast(P, self._problem), self.weights)]

    def fit_other(self, model: AnyModel, convert: Convert) -> None:
        model.fit(*convert(self.X, self.y))

    def _solve(self, stage: int) -> Solution:
        return solve(self._problem, self.settings, self.weights, self.warm, stage)
