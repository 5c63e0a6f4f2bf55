"""The prediction methods of `SearchSVM`, which `load_predictor` gives without the rest."""

from typing import TYPE_CHECKING

import numpy as np

from structmargin.base.predictor import Predictor
from structmargin.naming import public
from structmargin.tasks.homology.hits import Hit

if TYPE_CHECKING:
    from .model import SearchModel  # noqa: F401 (the base class names it in a string)


@public
class SearchPredictor(Predictor["SearchModel"]):
    """Searches databases for homologues."""

    def search(
        self, queries: object, database: object = None, *, k: int = 25, max_evalue: float = 10.0
    ) -> list[list[Hit]]:
        """For each query, its `k` best hits in a database, the best first. Ties keep the database's order.

        Either may be a list of sequences, a mapping from names to sequences, or the path of a file. Only the queries
        and their hits are held in memory. The default database is the training sequences, named after their families.
        All cores are used, unless `n_jobs` is set.
        """
        return self._model.search(queries, database, k=k, max_evalue=max_evalue)

    def predict(self, X: object) -> np.ndarray:
        """For each sequence, the family of its best hit among the training sequences, however weak that hit is."""
        return self._model.predict(X)
