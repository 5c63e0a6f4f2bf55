"""The prediction methods of `AlignmentSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

from structmargin.base.predictor import Predictor
from structmargin.naming import public

from .alignment import Alignment

if TYPE_CHECKING:
    from .model import AlignmentModel  # noqa: F401 (the base class names it in a string)


@public
class AlignmentPredictor(Predictor["AlignmentModel"]):
    """Aligns pairs of sequences."""

    def predict(self, X: object) -> list[Alignment]:
        """The best alignment of each pair. A data frame's columns are found by their names in training."""
        return self._model.predict(X)
