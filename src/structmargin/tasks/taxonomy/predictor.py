"""The prediction methods of `TaxonomySVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np

from structmargin.base.predictor import SingleLabelPredictor, once_calibrated
from structmargin.naming import public

if TYPE_CHECKING:
    from .model import TaxonomyModel  # noqa: F401 (the base class names it in a string)


@public
class TaxonomyPredictor(SingleLabelPredictor["TaxonomyModel"]):
    """Gives each row a class in a taxonomy."""

    def predict(self, X: object, *, within: object = None, min_margin: float = 0.0) -> np.ndarray:
        """The highest-scoring class of each row; the first in `classes_` on a tie.

        `within` keeps to that node and the classes below it. With `min_margin`, the answer is the lowest common
        ancestor of all the classes that are less than this behind the best; None, or blanks, if they have none.
        """
        return self._model.predict(X, within=within, min_margin=min_margin)

    def predict_kbest(self, X: object, k: int, *, within: object = None) -> list[list[tuple[Any, float]]]:
        """The k best (class, score) of each row, best first. With fewer classes, all of them."""
        return self._model.predict_kbest(X, k, within=within)

    @once_calibrated
    def predict_node_proba(self, X: object) -> np.ndarray:
        """For each row and each of `nodes_`, the probability that the true class is that node or lies below it."""
        return self._model.predict_node_proba(X)

    @property
    def nodes_(self) -> np.ndarray:
        """Every node, in the form of a label, parents before children."""
        return self._model.node_labels[1:]

    @property
    def classes_(self) -> np.ndarray:
        """The leaves and the inner nodes that occur as labels, sorted; a row each where labels are rows of levels."""
        return self._model.classes

    @property
    def separator_(self) -> str:
        """The separator at which paths are split."""
        return self._model.hierarchy.separator
