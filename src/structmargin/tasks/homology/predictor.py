"""The prediction methods of `HomologySVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.predictor import Predictor
from structmargin.naming import public
from structmargin.tasks.alignment.alignment import Alignment

if TYPE_CHECKING:
    from .model import HomologyModel  # noqa: F401 (the base class names it in a string)


@public
class HomologyPredictor(Predictor["HomologyModel"]):
    """Finds a sequence's homologue among candidates. `predict` gives its index, the first in a tie."""

    def decision_function(self, X: object) -> list[np.ndarray]:
        """For each input, the score of the best local alignment to each candidate."""
        return self._model.decision_function(X)

    def align(self, X: object) -> list[list[Alignment]]:
        """For each input, the best local alignment to each candidate."""
        return self._model.align(X)
