"""What the estimators that give one class to a row have in common."""

from typing import Any

import numpy as np

from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer
from structmargin.errors import InputError

from .estimator import RowSVM, estimator
from .examples import checked_weights, count


@estimator
class RowClassifier(RowSVM):
    """Its task has an `encoder` (a `RowEncoder`) and a `scorer`."""

    features: Any = None
    whole_labels: bool = False

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _weights(self, y: Any, sample_weight: Any, totals: dict[Any, float] | None = None) -> Any:
        if self._is_precomputed and not checked_weights(sample_weight, count(y)).all():
            raise InputError(
                "a precomputed kernel takes no sample weight of zero: drop that row and its column instead"
            )
        return sample_weight

    def _scorer(self, kind: type, name: str) -> Any:
        if not isinstance(self._task.scorer, kind):
            raise AttributeError(f"{name} exists only {'with' if kind is KernelScorer else 'without'} a kernel")
        return self._task.scorer

    @property
    def n_features_in_(self) -> int:
        """The number of the input's columns."""
        names = self._task.encoder.input_names
        return self._task.n_features if names is None else len(names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns, if it was a table."""
        if (names := self._task.encoder.input_names) is None:
            raise AttributeError("the training data had no column names")
        return names

    @property
    def features_(self) -> Any:
        """The fitted `TableFeatures`, or None where the input was a matrix."""
        return self._task.encoder.table

    @property
    def coef_(self) -> np.ndarray:
        """The weights, a row for each class and a column for each feature."""
        return self._scorer(LinearScorer, "coef_").matrix.T

    @property
    def intercept_(self) -> np.ndarray:
        """The weight of the constant feature, for each row of `coef_`."""
        scorer = self._task.scorer
        if isinstance(scorer, KernelScorer):
            return scorer.kernel.constant * scorer.coefficients.sum(axis=0)
        return np.zeros(scorer.n_parts) if scorer.intercept is None else scorer.intercept

    @property
    def support_(self) -> np.ndarray:
        """With a kernel: the positions in the training data of the rows that the model keeps."""
        return self._original(self._scorer(KernelScorer, "support_").support)

    @property
    def support_vectors_(self) -> Any:
        """With a kernel: the rows that the model keeps."""
        rows = self._scorer(KernelScorer, "support_vectors_").rows
        return rows if isinstance(rows, np.ndarray) else rows.to_scipy()

    @property
    def dual_coef_(self) -> np.ndarray:
        """With a kernel: the coefficients, a column for each support row."""
        return self._scorer(KernelScorer, "dual_coef_").coefficients.T
