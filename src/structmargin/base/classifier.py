"""What the models that give classes or labels to a row have in common."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from structmargin.engine.scoring.scorers import Scorer, Weights
from structmargin.errors import InputError
from structmargin.tables.features import TableFeatures

from .examples import checked_weights, count
from .model import ClassTotals, Model, SurveyT
from .parameters import Params, RowParameters, parameters
from .rows import RowEncoder


@parameters
class ClassifierParameters(RowParameters):
    features: TableFeatures | Callable[..., object] | None = None
    whole_labels: bool = False


def is_precomputed(params: Params) -> bool:
    """Whether X is a Gram matrix."""
    return isinstance(params["kernel"], str) and params["kernel"] == "precomputed"


class ClassifierModel(Model[SurveyT]):
    """Encodes each input as one row of features, and scores that row for each class."""

    scorer: Scorer
    calibration: object = None  # what `calibrate` learned

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        self.encoder = RowEncoder(params)

    def sample_weights(
        self, y: object, sample_weight: ArrayLike | None, totals: ClassTotals | None = None
    ) -> ArrayLike | None:
        if is_precomputed(self.params) and not checked_weights(sample_weight, count(y)).all():
            raise InputError(
                "a precomputed kernel takes no sample weight of zero: drop that row and its column instead"
            )
        return sample_weight

    def finish(self, weights: Weights) -> None:
        self.scorer = weights.blocks[0]

    @abstractmethod
    def scores(self, X: object) -> np.ndarray:
        """A row for each input and a column for each class."""

    @property
    @abstractmethod
    def classes(self) -> np.ndarray:
        """The class of each column of the scores."""

    @abstractmethod
    def calibrate(self, X: object, y: object) -> None:
        """Learn from held-out examples what `predict_proba` needs."""

    @abstractmethod
    def predict_proba(self, X: object) -> np.ndarray:
        """A row for each input and a column for each class."""

    @property
    def is_calibrated(self) -> bool:
        return self.calibration is not None

    @property
    def label_names(self) -> list[object]:
        return [tuple(label) if isinstance(label, list) else label for label in self.classes.tolist()]

    def decision_function(self, X: object) -> np.ndarray:
        scores = self.scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @property
    def n_features(self) -> int:
        return self.encoder.n_features
