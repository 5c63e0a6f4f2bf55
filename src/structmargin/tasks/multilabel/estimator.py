"""The estimator of sets of labels."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from structmargin.base.estimator import RowClassifier
from structmargin.base.parameters import parameters
from structmargin.naming import public

from .model import MultiLabelModel, MultiLabelParameters
from .predictor import MultiLabelPredictor


@public
@parameters
class MultiLabelSVM(MultiLabelParameters, MultiLabelPredictor, RowClassifier[MultiLabelModel]):
    """Predicts a set of labels: Ψ(x, y) has x ⊗ e(label) for each label of y, and 1 for each chosen pair in y.

    X is an array, a sparse matrix, a data frame or a list of texts. y is a 0/1 matrix, dense or sparse, or a collection
    of labels for each row. The solver's and the kernel's parameters are shared by all estimators.

    Parameters
    ----------
    C : float, default 3
        The price of the sum of slacks. The default suits normalised rows.
    loss : "weighted_hamming", "hamming", "f1" or "zero_one", default "weighted_hamming"
        The wrong labels, where a missed one counts `miss_cost` times; the wrong labels; 1 − F1; or 1 for a wrong set.
    miss_cost : float, default 3
        In the weighted Hamming loss, the cost of missing a true label. A higher cost gives larger sets.
    pairs : "auto", "none", "tree", "full" or list of pairs of labels, default "auto"
        The pairs that get a weight. "tree" is the Chow-Liu tree, and "auto" is "full" up to 14 labels, else "none".
    min_labels : int or "auto", default "auto"
        The least size of a set, in training and prediction. "auto" is 1 if every training row has a label, else 0.
    max_labels : int or None, default None
        The greatest size of a set.
    normalize : bool, default True
        Put the features on one scale, with a total variance of 1. False takes a matrix as it is.
    features : TableFeatures, function or None, default None
        How X becomes a matrix. None uses `TableFeatures()` for a table or texts.
    """

    _model_class = MultiLabelModel

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        """The mean F1 of the rows. A row whose true and predicted sets are both empty has an F1 of 1."""
        return self._model.score(X, y, sample_weight)

    def calibrate(self, X: object, y: object) -> Self:
        """Learn from held-out examples how margins map to probabilities, for `predict_proba`."""
        self._model.calibrate(X, y)
        return self

    @property
    def coef_(self) -> np.ndarray:
        """The weights, a row for each label, in the units that the features had before `normalize`.

        Where that gave bags of words unit length, a row's product with them lacks the division by its length.
        """
        scaling = self._model.scaling
        return super().coef_ * scaling.factor if scaling else super().coef_

    @property
    def intercept_(self) -> np.ndarray:
        """The constant of each label's score."""
        scaling = self._model.scaling
        if scaling is None or scaling.centre is None or self._model.has_kernel:
            return super().intercept_
        return super().intercept_ - self.coef_ @ scaling.centre

    @property
    def pair_weights_(self) -> dict[tuple[Any, Any], float]:
        """What each chosen pair adds to the score of a set that holds both its labels."""
        pairs = self.classes_[self._model.pairs].tolist()
        return dict(zip(map(tuple, pairs), self._model.pair_weights.tolist(), strict=True))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        tags.classifier_tags.multi_label = True
        return tags
