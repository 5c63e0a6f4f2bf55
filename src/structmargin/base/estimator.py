"""What all estimators share: the solver's parameters, `fit`, the certificate and `save`."""

import copy
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np

from structmargin.engine.settings import Settings
from structmargin.engine.solvers.solve import Solution

from .examples import renumbering, weighted_examples
from .model import Model, task_class
from .pickling import PicklesAsModel
from .trainer import LocalTrainer, Trainer

E = TypeVar("E")


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: type[E]) -> type[E]:
    """Write the `__init__` that scikit-learn reads, from the parameters of this class and its bases."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


def core_class(task_name: str) -> Any:
    return getattr(import_module(f"structmargin.tasks.{task_name}.estimator"), f"{task_name.capitalize()}Core")


def _result(name: str, doc: str) -> Any:
    return property(lambda self: self._model.results[name], doc=doc)


@estimator
class BaseSVM(PicklesAsModel):
    """The parameters of every estimator.

    Parameters
    ----------
    C : float, default 1
        The price of the sum of slacks. `inf` asks for a hard margin.
    rescaling : "margin" or "slack", default "margin"
        Whether the loss scales the margin that is required or the slack that is paid.
    penalty : "linear" or "quadratic", default "linear"
        Whether slacks or their squares are paid.
    solver : "dual_ascent" or "cutting_plane", default "dual_ascent"
        The second is the paper's Algorithm 1, which is slower.
    tol : float, default 0.01
        Stop at this relative gap between the primal and the dual.
    epsilon : float or None, default None
        If set, stop as the paper does instead: when no output is violated by more than this beyond its example's slack.
    certify : bool, default True
        False allows an approximate search, and claims no gap.
    max_iter : int, default 1000
        The most passes of the oracle over the examples.
    max_time : float or None, default None
        Seconds after which no new pass starts, other than the one that certifies.
    n_jobs : int or None, default None
        Threads, or processes for a structure of your own. -1 is all cores. The model does not depend on it.
    random_state : int, generator or None, default 0
        Seeds the order in which examples are visited.
    warm_start : bool, default False
        Keep the constraints, and start the next `fit` from those of the examples that are still the same.
    verbose : bool, default False
        Print a line for each pass to standard error.
    checkpoint : path or None, default None
        A file that keeps the solver's state. A `fit` that finds it resumes from it.
    checkpoint_interval : float, default 60
        The least seconds between two checkpoints.
    """

    C: float = 1.0
    rescaling: str = "margin"
    penalty: str = "linear"
    solver: str = "dual_ascent"
    tol: float = 0.01
    epsilon: float | None = None
    certify: bool = True
    max_iter: int = 1000
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    warm_start: bool = False
    verbose: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_interval: float = 60.0

    _task_name: ClassVar[str]
    _not_converged: ClassVar[type[Warning]] = UserWarning
    _not_fitted: ClassVar[type[Exception]] = AttributeError

    primal_ = _result("primal", "The objective of the model's weights, from a full exact search; NaN without one.")
    dual_ = _result("dual", "The value of a feasible dual point: a lower bound on the optimum.")
    gap_ = _result("gap", "(primal_ − dual_) / primal_.")
    slacks_ = _result("slacks", "Each training example's slack; 0 for those of weight 0.")
    converged_ = _result("converged", "Whether the stopping rule was met.")
    interrupted_ = _result("interrupted", "Whether Ctrl-C ended the training.")
    n_iter_ = _result("n_iter", "Passes of the oracle.")
    n_constraints_ = _result("n_constraints", "Constraints in the working sets at the end.")
    history_ = _result("history", "A dict for each pass: pass, primal, dual, gap, certified, n_constraints, seconds.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train, and certify the result.

        Ctrl-C leaves the estimator fitted with the work so far, and is then raised again.
        """
        settings = Settings.from_params(self._params())
        X, y = self._validate(X, y)
        X, y, weights, kept = weighted_examples(X, y, self._weights(y, sample_weight))
        task = self._new_task()
        warm = self.__dict__.pop("_warm_state", None) if settings.warm_start else None
        trainer = LocalTrainer(X, y, weights, settings, warm)
        with renumbering(kept):
            self._train(task, trainer)
        self._warm_state = trainer.solution.warm_state
        return self._conclude(task, trainer.solution, kept)

    def _params(self) -> dict[str, Any]:
        return dict(sorted((each.name, getattr(self, each.name)) for each in fields(self)))

    def _unfitted(self) -> Self:
        """A copy with the same parameters, and no model or warm state."""
        twin = copy.copy(self)
        for name in ("_fitted", "_warm_state"):
            vars(twin).pop(name, None)
        return twin

    def _validate(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Bring the data into a form that can be counted and indexed."""
        return X, y

    def _class_totals(self, y: Any, sample_weight: Any) -> dict[Any, float]:
        """Each class's total weight, where `_weights` needs that."""
        return {}

    def _weights(self, y: Any, sample_weight: Any, totals: dict[Any, float] | None = None) -> Any:
        """The sample weights to train with. `totals` is `_class_totals` summed over shards, where there are any."""
        return sample_weight

    def _new_task(self) -> Any:
        return task_class(self._task_name)(self._params())

    def _train(self, task: Any, trainer: Trainer) -> None:
        trainer.prepare(task)
        task.finish(trainer.train())

    def _conclude(self, task: Any, solution: Solution, kept: np.ndarray) -> Self:
        if not kept.all():
            slacks = np.zeros(len(kept))
            slacks[kept] = solution.results["slacks"]
            solution.results.update(slacks=slacks, kept=np.flatnonzero(kept))
        self._adopt(Model(self._task_name, task, solution.results))
        if solution.results["interrupted"]:
            raise KeyboardInterrupt
        for complaint in solution.complaints:
            warnings.warn(complaint, self._not_converged, stacklevel=3)
        return self

    def _adopt(self, model: Model) -> None:
        self._fitted = model

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        self._fitted.task.params["n_jobs"] = self.n_jobs
        return self._fitted

    @property
    def _task(self) -> Any:
        return self._model.task

    def _original(self, examples: np.ndarray) -> np.ndarray:
        """Positions in the caller's data, from positions among the examples of positive weight."""
        kept = self._model.results.get("kept")
        return examples if kept is None else kept[examples]

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def predict(self, X: Any) -> Any:
        """The highest-scoring output for each input."""
        return self._task.predict(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `structmargin.load` reads it."""
        self._model.save(path)


@estimator
class RowSVM(BaseSVM):
    """The further parameters of estimators whose inputs are feature rows.

    Parameters
    ----------
    fit_intercept : bool, default True
        Append a constant 1 to each row, regularised like the rest; or add 1 to the kernel.
    kernel : "linear", "poly", "rbf", "precomputed" or callable, default "linear"
        A callable maps two matrices of rows to their Gram matrix. "precomputed" is for classes only.
    degree : int, default 3
    gamma : "scale", "auto" or float, default "scale"
    coef0 : float, default 0
        As in scikit-learn's SVC.
    cache_size : float, default 200
        Megabytes of kernel values kept during training.
    """

    fit_intercept: bool = True
    kernel: str | Callable[[Any, Any], Any] = "linear"
    degree: int = 3
    gamma: str | float = "scale"
    coef0: float = 0.0
    cache_size: float = 200.0
