"""Where an estimator's training runs: the steps that it asks for, and those steps in this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from structmargin.engine.problem import Problem, fingerprint
from structmargin.engine.scoring.scorers import Weights
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.checkpoint import WarmState
from structmargin.engine.solvers.solve import Solution, solve

from .task import Task

Convert = Callable[[Any, Any], tuple[Any, Any]]


class Trainer(ABC):
    """Holds the training examples, here or on a cluster."""

    solution: Solution  # of the last `train`
    _stage = 0

    @abstractmethod
    def prepare(self, task: Task) -> None:
        """Fit the task's labels and features, and pose its problem."""

    @abstractmethod
    def repose(self, task: Task) -> None:
        """Pose the problem anew, for a task that has changed."""

    @abstractmethod
    def digest(self) -> object:
        """A value that is equal for equal problems."""

    @abstractmethod
    def fit_other(self, estimator: Any, convert: Convert) -> Any:
        """Fit another estimator on `convert(X, y)`."""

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

    def __init__(self, X: Any, y: Any, weights: np.ndarray, settings: Settings, warm: WarmState | None) -> None:
        self.X, self.y, self.weights, self.settings, self.warm = X, y, weights, settings, warm

    def prepare(self, task: Task) -> None:
        self._problem = task.prepare(self.X, self.y)

    def repose(self, task: Task) -> None:
        self._problem = task.problem(self.X, self.y)

    def digest(self) -> object:
        return fingerprint(self._problem.fingerprints())

    def fit_other(self, estimator: Any, convert: Convert) -> Any:
        return estimator.fit(*convert(self.X, self.y))

    def _solve(self, stage: int) -> Solution:
        return solve(self._problem, self.settings, self.weights, self.warm, stage)
