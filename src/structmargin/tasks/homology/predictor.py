"""The prediction methods of `HomologySVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.predictor import Predictor
from structmargin.naming import public
from structmargin.tasks.alignment.alignment import Alignment

from .hits import Hit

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

    def search(self, queries: object, database: object, *, k: int = 25, max_evalue: float = 10.0) -> list[list[Hit]]:
        """For each query, its `k` best hits in a database, the best first. Ties keep the database's order.

        Either may be a list of sequences, a mapping from names to sequences, or the path of a file. Only the queries
        and their hits are held in memory. All cores are used, unless `n_jobs` is set.
        """
        return self._model.search(queries, database, k=k, max_evalue=max_evalue)
