"""What all predictors share. A predictor has an estimator's prediction methods, and needs no scikit-learn."""

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from structmargin.naming import public

from .explanation import Explanation
from .pickling import PicklesAsModel

if TYPE_CHECKING:
    from .classifier import ClassifierModel
    from .model import AnyModel
    from .single_label import SingleLabelModel

M = TypeVar("M", bound="AnyModel")
C = TypeVar("C", bound="ClassifierModel[Any]")
K = TypeVar("K", bound="SingleLabelModel[Any]")


@public
class Predictor(PicklesAsModel, Generic[M]):
    """Predicts with a fitted model of class `M`. Threads may share it.

    Each estimator is a subclass of its task's predictor, so the two have the same prediction methods.
    """

    _fitted: M
    n_jobs: int | None

    @classmethod
    def _of(cls, model: M) -> Self:
        predictor = cls()
        predictor._fitted, predictor.n_jobs = model, model.params["n_jobs"]
        return predictor

    @property
    def _model(self) -> M:
        """The fitted model. Of the parameters that are set after training, it follows only `n_jobs`."""
        self._fitted.params["n_jobs"] = self.n_jobs
        return self._fitted

    def predict(self, X: object) -> Any:
        """The highest-scoring output for each input."""
        return self._model.predict(X)


class RowPredictor(Predictor[C]):
    """What the predictors that give one class to a row have in common."""

    def decision_function(self, X: object) -> np.ndarray:
        """The score of each class. With two classes, as in scikit-learn, the second's score less the first's."""
        return self._model.decision_function(X)

    @property
    def n_features_in_(self) -> int:
        """The number of the input's columns."""
        names = self._model.encoder.input_names
        return self._model.n_features if names is None else len(names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns, if it was a table."""
        if (names := self._model.encoder.input_names) is None:
            raise AttributeError("the training data had no column names")
        return names


class once_calibrated:
    """A method that exists only once the model is calibrated, since scikit-learn's tools ask with `hasattr`."""

    def __init__(self, method: Callable[..., np.ndarray]) -> None:
        self._method = method

    def __get__(self, predictor: object, owner: type | None = None) -> Callable[..., np.ndarray]:
        if predictor is None:
            return self._method
        if getattr(vars(predictor).get("_fitted"), "calibration", None) is None:
            advice = "call calibrate(X, y) on held-out data after fit, or train with --calibrate"
            raise AttributeError(f"{self._method.__name__} needs a calibrated model: {advice}")
        return MethodType(self._method, predictor)


class SingleLabelPredictor(RowPredictor[K]):
    """What the predictors that give exactly one class to each row have in common."""

    @once_calibrated
    def predict_proba(self, X: object) -> np.ndarray:
        """The probability of each of `classes_`, for each row. The predicted class has the highest."""
        return self._model.predict_proba(X)

    def explain(self, x: object, top: int | None = 10) -> Explanation:
        """Why one row got its class: (label, rival, margin, features), with the `top` features.

        `x` is a text, a dict of columns, a vector, or one row of a matrix or a data frame. With a kernel, training
        rows take the place of features.
        """
        return self._model.explain(x, top)
