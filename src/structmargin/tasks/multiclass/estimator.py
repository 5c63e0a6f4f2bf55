"""The core of `MulticlassSVM`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from structmargin.base.classifier import RowClassifier
from structmargin.base.estimator import estimator
from structmargin.base.examples import checked_weights, paired
from structmargin.base.labels import Labels
from structmargin.errors import InputError


@estimator
class MulticlassCore(RowClassifier):
    """The Crammer-Singer SVM, with costs: Ψ(x, y) = x ⊗ e(y).

    X is an array, a sparse matrix, a data frame or a list of texts. Labels are strings, integers, booleans or whole
    floats. The solver's and the kernel's parameters are shared by all estimators.

    Parameters
    ----------
    loss : "zero_one", mapping or matrix, default "zero_one"
        Costs are `{(true, predicted): cost}`, where other mistakes cost 1, or a matrix in the order of `classes_`.
    class_weight : None, "balanced" or mapping, default None
        Multiplies the sample weights by class. "balanced" gives every class the same total weight.
    features : TableFeatures, function or None, default None
        How X becomes a matrix. None takes a matrix as it is, and uses `TableFeatures()` for a table or texts.
    whole_labels : bool, default False
        Take a label such as "billing;bug" as one class, where it would be refused as a list of other labels.
    """

    loss: Any = "zero_one"
    class_weight: Any = None

    _task_name = "multiclass"

    def _validate(self, X: Any, y: Any) -> tuple[Any, Any]:
        X, y = paired(X, y)
        if isinstance(y, list | tuple) and not any(isinstance(label, list) for label in y[:1]):
            return X, y  # as an array, a mix of strings and numbers would silently become strings
        if np.ndim(y) == 1:
            return X, np.asarray(y)
        from sklearn.utils.validation import column_or_1d

        return X, column_or_1d(np.asarray(y), warn=True)

    def _class_totals(self, y: Any, sample_weight: Any) -> dict[Any, float]:
        if self.class_weight is None:
            return {}
        labels = Labels.merge([Labels.survey(y)])
        totals = np.bincount(labels.encode(y), checked_weights(sample_weight, len(y)), len(labels))
        return dict(zip(labels.numbers, totals.tolist(), strict=True))

    def _weights(self, y: Any, sample_weight: Any, totals: dict[Any, float] | None = None) -> Any:
        if self.class_weight is not None:
            totals = totals or self._class_totals(y, sample_weight)
            sample_weight = self._weigh_classes(y, checked_weights(sample_weight, len(y)), totals)
        return super()._weights(y, sample_weight)

    def _weigh_classes(self, y: Any, weights: np.ndarray, totals: dict[Any, float]) -> np.ndarray:
        """Apply `class_weight`, given each class's total sample weight in all the data."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            mean = sum(totals.values()) / max(sum(total > 0 for total in totals.values()), 1)
            factors = {label: mean / total for label, total in totals.items() if total}
        elif isinstance(self.class_weight, Mapping):
            factors = dict(self.class_weight)
            for label, factor in factors.items():
                if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
                    raise InputError(f"class_weight[{label!r}] must be a finite number of at least 0, not {factor!r}")
                if label not in totals and not totals.keys() <= factors.keys():
                    raise InputError(f"class_weight names {label!r}, which is not a training label")
        else:
            raise InputError(f"class_weight must be None, 'balanced' or a mapping, not {self.class_weight!r}")
        return weights * np.array([factors.get(label, 1.0) for label in y])

    def _check_width(self, X: Any) -> Any:
        shape: Any = getattr(X, "shape", ())
        plain = self._task.encoder.input_names is None and self.features is None and hasattr(X, "ndim")
        if plain and len(shape) == 2 and shape[1] != self.n_features_in_:
            name, wanted = type(self).__name__, self.n_features_in_
            raise InputError(f"X has {shape[1]} features, but {name} is expecting {wanted} features as input.")
        return X

    def predict(self, X: Any) -> np.ndarray:
        """The highest-scoring class of each row; the first in `classes_` on a tie."""
        return self._task.predict(self._check_width(X))

    def predict_kbest(self, X: Any, k: int) -> list[list[tuple[Any, float]]]:
        """The k best (class, score) of each row, best first. With fewer classes, all of them."""
        labels, scores = self._task.k_best(self._check_width(X), k)
        return [list(zip(*row, strict=True)) for row in zip(labels.tolist(), scores.tolist(), strict=True)]

    def decision_function(self, X: Any) -> np.ndarray:
        """The score of each class. With two classes, as in scikit-learn, the second's score less the first's."""
        scores = self._task.scores(self._check_width(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._task.labels.classes
