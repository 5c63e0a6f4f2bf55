"""The prediction methods of `MulticlassSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.base.predictor import SingleLabelPredictor
from structmargin.naming import public

if TYPE_CHECKING:
    from .model import MulticlassModel  # noqa: F401 (the base class names it in a string)


@public
class MulticlassPredictor(SingleLabelPredictor["MulticlassModel"]):
    """Gives a class to each row."""

    def predict(self, X: object) -> np.ndarray:
        """The highest-scoring class of each row; the first in `classes_` on a tie."""
        return self._model.predict(X)

    def predict_kbest(self, X: object, k: int) -> list[list[tuple[Any, float]]]:
        """The k best (class, score) of each row, best first. With fewer classes, all of them."""
        return self._model.predict_kbest(X, k)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._model.labels.classes
