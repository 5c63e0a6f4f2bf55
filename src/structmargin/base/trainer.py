"""Where a model's training runs: the steps that it asks for, and those steps in this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from structmargin.engine.latent import Completed, complete
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.checkpoint import WarmState
from structmargin.engine.solvers.solve import Solution, solve

from .model import AnyModel

M = TypeVar("M", bound=AnyModel)
P = TypeVar("P", bound=Problem)
T = TypeVar("T")
Convert = Callable[[object, object], tuple[object, object]]  # from one X and y to another


class Trainer(ABC):
    """Holds the training examples, here or on a cluster."""

    solution: Solution  # of the last `train`
    settings: Settings
    stage = 0  # the solves so far, each of which has its own checkpoint
    updates = False  # whether the model is an earlier one's successor, and so keeps what that has chosen

    @abstractmethod
    def prepare(self, model: AnyModel) -> None:
        """Fit the model's labels and features, and pose its problem."""

    @abstractmethod
    def repose(self, model: AnyModel) -> None:
        """Pose the problem anew, for a model that has changed."""

    @abstractmethod
    def measure(self, statistic: Callable[[P, np.ndarray], T]) -> list[T]:
        """A statistic of the posed problem and its sample weights, for each shard."""

    @abstractmethod
    def complete(self, w: np.ndarray) -> Completed:
        """Give a `LatentProblem` the completions under these flat weights, and drop the outdated constraints."""

    @abstractmethod
    def fit_other(self, model: M, convert: Convert) -> M:
        """Train another model on `convert(X, y)`, and give it or, in an update, one that takes its place."""

    @abstractmethod
    def _solve(self, settings: Settings) -> Solution:
        """With `settings.warm_start`, start from the last solve's constraints."""

    def train(self, settings: Settings | None = None) -> Weights:
        """Solve the posed problem, by default with the fit's own settings. After Ctrl-C, give the weights so far."""
        if not (self.stage and self.solution.results["interrupted"]):
            self.solution = self._solve(settings or self.settings)
            self.stage += 1
        return self.solution.weights


class LocalTrainer(Trainer):
    _problem: Problem

    def __init__(self, X: object, y: object, weights: np.ndarray, settings: Settings, warm: WarmState | None) -> None:
        self.X, self.y, self.weights, self.settings, self.warm = X, y, weights, settings, warm

    def prepare(self, model: AnyModel) -> None:
        self._problem = model.prepare(self.X, self.y)

    def repose(self, model: AnyModel) -> None:
        self._problem = model.problem(self.X, self.y)

    def measure(self, statistic: Callable[[P, np.ndarray], T]) -> list[T]:
        return [statistic(cast(P, self._problem), self.weights)]

    def complete(self, w: np.ndarray) -> Completed:
        completed, self.warm = complete(self._problem, self.settings, self.weights, w, self.warm)
        return completed

    def fit_other(self, model: M, convert: Convert) -> M:
        return model.fit(*convert(self.X, self.y))

    def _solve(self, settings: Settings) -> Solution:
        solution = solve(self._problem, settings, self.weights, self.warm, self.stage)
        self.warm = solution.warm_state
        return solution
