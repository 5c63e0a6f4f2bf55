"""The prediction methods of `GraphSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.base.predictor import Predictor
from structmargin.naming import public

if TYPE_CHECKING:
    from .model import GraphModel  # noqa: F401 (the base class names it in a string)


@public
class GraphPredictor(Predictor["GraphModel"]):
    """Gives a label to each node of a graph. `GraphSVM` describes the inputs and `allowed`.

    A list of graphs gives a list of results, and one graph gives one.
    """

    def predict(self, X: object, allowed: object = None) -> Any:
        """The best labelling that the search finds for each graph, as an array."""
        return self._model.predict(X, allowed)

    def decode(self, X: object, allowed: object = None) -> Any:
        """The same as (labels, score, bound, searches). No labelling scores above the bound."""
        return self._model.decode(X, allowed)

    def predict_margins(self, X: object, allowed: object = None) -> Any:
        """For each node, how far the best score falls if it must take another label than the predicted one.

        That is exact where the search is elimination, and an estimate by message passing elsewhere.
        """
        return self._model.predict_margins(X, allowed)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._model.labels.classes
