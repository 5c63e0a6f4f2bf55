"""What all estimators share. An estimator gives a model scikit-learn's interface, and leaves the work to it."""

import os
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer
from structmargin.errors import InputError
from structmargin.tables.features import TableFeatures

from .classifier import ClassifierModel, is_precomputed
from .model import AnyModel, Model, raise_or_warn
from .model_file import load_model
from .parameters import Parameters
from .predictor import Predictor, RowPredictor
from .single_label import SingleLabelModel

M = TypeVar("M", bound=Model[Any])
C = TypeVar("C", bound=ClassifierModel[Any])
K = TypeVar("K", bound=SingleLabelModel[Any])
S = TypeVar("S", KernelScorer, LinearScorer)


def _result(name: str, doc: str) -> property:
    return property(lambda self: self._model.results[name], doc=doc)


def _model_of(init: object) -> AnyModel:
    if isinstance(init, str | os.PathLike):
        return load_model(init)
    last = init.steps[-1][1] if isinstance(init, BaseEstimator) and hasattr(init, "steps") else init
    if not isinstance(last, Predictor):
        raise InputError(f"init must be a fitted estimator or the path of a model file, not {type(init).__name__}")
    return last._model


class BaseSVM(Parameters, Predictor[M], BaseEstimator):
    """An estimator whose model is of class `M`. Its parameters are described at `Parameters`."""

    _model_class: type[M]

    primal_ = _result("primal", "The objective of the model's weights, or a search's upper bound on it; or NaN.")
    dual_ = _result("dual", "The value of a feasible dual point: a lower bound on the optimum.")
    gap_ = _result("gap", "(primal_ − dual_) / primal_.")
    slacks_ = _result("slacks", "Each training example's slack; 0 for those of weight 0.")
    converged_ = _result("converged", "Whether the stopping rule was met.")
    interrupted_ = _result("interrupted", "Whether Ctrl-C ended the training.")
    n_iter_ = _result("n_iter", "Passes of the oracle.")
    n_constraints_ = _result("n_constraints", "Constraints in the working sets at the end.")
    history_ = _result("history", "A dict for each pass: pass, primal, dual, gap, certified, n_constraints, seconds.")

    @property
    def search_gap_(self) -> float:
        """The part of `gap_` between the outputs that the search found and its bounds; 0 where it was exact."""
        return float(self._model.results.get("search_gap", 0.0))

    def fit(self, X: object, y: object, sample_weight: ArrayLike | None = None, *, init: object = None) -> Self:
        """Train, and certify the result.

        `init` is a fitted estimator or a model file. Training starts from its weights, and seeks the same optimum.
        Ctrl-C leaves the estimator fitted with the work so far, and is then raised again.
        """
        model, earlier = self._new_model(), None if init is None else _model_of(init)
        solution = model.train(X, y, sample_weight, vars(self).pop("_warm_state", None), earlier)
        self._fitted, self._warm_state = model, solution.warm_state
        raise_or_warn(solution, ConvergenceWarning)
        return self

    def update(
        self, X: object, y: object, sample_weight: ArrayLike | None = None, *, hold: float | str = "auto"
    ) -> Self:
        """Learn from new examples alone, regularising towards the present weights. Features and labels may be new.

        With a number for `hold`, the objective is ½‖w − w₀‖² plus the new examples' slacks at the price C / hold. With
        "auto", each feature is held as firmly as the earlier examples have settled its weights. The certificate and
        the other results are then the update's. After an error or Ctrl-C, the estimator is as it was.
        """
        from .carrying import updated, warn_of_lost_calibration  # prediction needs no solver

        model, solution = updated(self._model, X, y, sample_weight, hold, self._params())
        raise_or_warn(solution, ConvergenceWarning)
        warn_of_lost_calibration(self._model, model)
        self._fitted, self._warm_state = model, None
        return self

    @property
    def n_updates_(self) -> int:
        """The updates since the last `fit`."""
        return int(self._model.results.get("n_updates", 0))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. `structmargin.load` reads it."""
        self._model.save(path)

    def _new_model(self) -> M:
        return self._model_class(self._params())

    @property
    def _model(self) -> M:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return super()._model

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.two_d_array = True, False
        return tags


class RowClassifier(ClassifierMixin, BaseSVM[C], RowPredictor[C]):
    """What the estimators that give one class to a row have in common."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.input_tags.sparse = True
        tags.input_tags.pairwise = is_precomputed(self._params())
        return tags

    def _scorer(self, kind: type[S], name: str) -> S:
        if not isinstance(scorer := self._model.scorer, kind):
            raise AttributeError(f"{name} exists only {'with' if kind is KernelScorer else 'without'} a kernel")
        return scorer

    @property
    def features_(self) -> TableFeatures | None:
        """The fitted `TableFeatures`, or None where the input was a matrix."""
        return self._model.encoder.table

    @property
    def coef_(self) -> np.ndarray:
        """The weights, a row for each class and a column for each feature."""
        return self._scorer(LinearScorer, "coef_").matrix.T

    @property
    def intercept_(self) -> np.ndarray:
        """The weight of the constant feature, for each row of `coef_`."""
        scorer = self._model.scorer
        if isinstance(scorer, KernelScorer):
            return scorer.constant_term()
        return np.zeros(scorer.n_parts) if scorer.intercept is None else scorer.intercept

    @property
    def support_(self) -> np.ndarray:
        """With a kernel: the positions in the training data of the rows that the model keeps."""
        return self._model.original_positions(self._scorer(KernelScorer, "support_").support)

    @property
    def support_vectors_(self) -> Any:
        """With a kernel: the rows that the model keeps."""
        rows = self._scorer(KernelScorer, "support_vectors_").rows
        return rows if isinstance(rows, np.ndarray) else rows.to_scipy()

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel: the coefficients, a column for each support row."""
        return self._scorer(KernelScorer, "dual_coef_").coefficients.T


class SingleLabelSVM(RowClassifier[K]):
    """An estimator that gives exactly one class to each row."""

    def calibrate(self, X: object, y: object) -> Self:
        """Learn probabilities from held-out rows, which gives the estimator `predict_proba`. `fit` forgets them."""
        self._model.calibrate(X, y)
        return self
