"""The prediction methods of `MultiLabelSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.base.predictor import RowPredictor, once_calibrated
from structmargin.naming import public

if TYPE_CHECKING:
    from .model import MultiLabelModel  # noqa: F401 (the base class names it in a string)


@public
class MultiLabelPredictor(RowPredictor["MultiLabelModel"]):
    """Gives a set of labels to each row."""

    def predict(self, X: object) -> Any:
        """The highest-scoring set of each row, in the form that y had: a 0/1 matrix, or a collection for each row."""
        return self._model.predict(X)

    def decision_function(self, X: object) -> np.ndarray:
        """The margin of each label, in a column for each of `classes_`. It is positive for the predicted labels.

        A margin is the best score with the label less the best without it, among the predicted set and those that add,
        drop or exchange one label. With no pairs and no bounds on the size, that is the label's own score.
        """
        return self._model.decision_function(X)

    @once_calibrated
    def predict_proba(self, X: object) -> np.ndarray:
        """The probability of each label, in a column for each of `classes_`."""
        return self._model.predict_proba(X)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted. For a matrix, the names or numbers of its columns, in their order."""
        return self._model.classes
