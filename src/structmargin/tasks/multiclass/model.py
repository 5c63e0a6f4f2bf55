"""The model of classes: a weight vector, or kernel coefficients, for each class."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from structmargin.base.classifier import ClassifierParameters
from structmargin.base.examples import checked_weights, paired
from structmargin.base.labels import Labels, refuse_several
from structmargin.base.model import ClassTotals
from structmargin.base.parameters import parameters
from structmargin.base.rows import pieces
from structmargin.base.single_label import SingleLabelModel
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.rows import Rows
from structmargin.engine.scoring.scorers import restore_scorer
from structmargin.errors import InputError
from structmargin.storage.migrations import State

from .predictor import MulticlassPredictor

if TYPE_CHECKING:
    from .carrying import MulticlassCarrier


@parameters
class MulticlassParameters(ClassifierParameters):
    """The defaults. `MulticlassSVM` describes each parameter."""

    loss: object = "zero_one"
    class_weight: str | Mapping[Any, float] | None = None


class MulticlassModel(SingleLabelModel[tuple[State, np.ndarray]]):
    name = "multiclass"
    parameter_class = MulticlassParameters
    predictor_class = MulticlassPredictor

    labels: Labels

    def validate(self, X: object, y: object) -> tuple[object, object]:
        X, y = paired(X, y)
        if isinstance(y, list | tuple) and not any(isinstance(label, list) for label in y[:1]):
            return X, y  # as an array, a mix of strings and numbers would silently become strings
        if np.ndim(y) == 1:
            return X, np.asarray(y)
        from sklearn.utils.validation import column_or_1d  # for the warning and the error that its users expect

        return X, column_or_1d(np.asarray(y), warn=True)

    def class_totals(self, y: Any, sample_weight: ArrayLike | None) -> ClassTotals:
        if self.params["class_weight"] is None:
            return {}
        labels = Labels.merge([Labels.survey(y)])
        totals = np.bincount(labels.encode(y), checked_weights(sample_weight, len(y)), len(labels))
        return dict(zip(labels.numbers, totals.tolist(), strict=True))

    def sample_weights(self, y: Any, sample_weight: ArrayLike | None, totals: ClassTotals | None = None) -> Any:
        if self.params["class_weight"] is not None:
            totals = totals or self.class_totals(y, sample_weight)
            sample_weight = self._weigh_classes(y, checked_weights(sample_weight, len(y)), totals)
        return super().sample_weights(y, sample_weight)

    def _weigh_classes(self, y: Any, weights: np.ndarray, totals: ClassTotals) -> np.ndarray:
        """Apply `class_weight`, given each class's total sample weight in all the data."""
        class_weight = self.params["class_weight"]
        if isinstance(class_weight, str) and class_weight == "balanced":
            mean = sum(totals.values()) / max(sum(total > 0 for total in totals.values()), 1)
            factors = {label: mean / total for label, total in totals.items() if total}
        elif isinstance(class_weight, Mapping):
            factors = dict(class_weight)
            for label, factor in factors.items():
                if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
                    raise InputError(f"class_weight[{label!r}] must be a finite number of at least 0, not {factor!r}")
                if label not in totals and not totals.keys() <= factors.keys():
                    raise InputError(f"class_weight names {label!r}, which is not a training label")
        else:
            raise InputError(f"class_weight must be None, 'balanced' or a mapping, not {class_weight!r}")
        return weights * np.array([factors.get(label, 1.0) for label in y])

    def survey(self, X: object, y: Any) -> tuple[State, np.ndarray]:
        return self.encoder.survey(X), Labels.survey(y)

    def adopt(self, surveys: list[tuple[State, np.ndarray]]) -> None:
        self.encoder.adopt([survey[0] for survey in surveys])
        self._adopt_labels([survey[1] for survey in surveys])

    def _adopt_labels(self, surveys: list[np.ndarray]) -> None:
        self.labels = Labels.merge(surveys)
        if not self.params.get("whole_labels"):
            refuse_several(self.labels.numbers)

    def problem(self, X: object, y: object) -> Problem:
        return self._problem(self.encoder.rows(X), y)

    def prepare(self, X: object, y: Any) -> Problem:
        rows = self.encoder.fit_rows(X)
        self._adopt_labels([Labels.survey(y)])
        return self._problem(rows, y)

    def _problem(self, rows: Rows, y: Any) -> Problem:
        from structmargin.engine.scoring.space import Space, input_block  # dense rows need no Numba to predict

        from .problem import MulticlassProblem

        self.labels.require_two()
        if len(rows) != len(y):
            raise InputError(f"features gave {len(rows)} rows for {len(y)} examples")
        space = Space([input_block(rows, len(self.labels), self.params)])
        return MulticlassProblem(space, self.labels.encode(y), self.costs())

    def costs(self) -> np.ndarray | None:
        """The loss as a matrix of [true, predicted], or None for 0/1 loss."""
        loss = self.params["loss"]
        if isinstance(loss, str) and loss != "zero_one":
            raise InputError(f"loss must be 'zero_one', a mapping of costs or a cost matrix, not {loss!r}")
        return None if isinstance(loss, str) else self.labels.cost_matrix(loss)

    def _rows(self, X: Any) -> Rows:
        """Encode input to predict for. A matrix of the wrong width is refused in scikit-learn's words."""
        is_matrix = self.encoder.input_names is None and self.params["features"] is None and getattr(X, "ndim", 0) == 2
        if is_matrix and (width := np.shape(X)[1]) != self.n_features:
            raise InputError(
                f"X has {width} features, but MulticlassSVM is expecting {self.n_features} features as input."
            )
        return self.encoder.rows(X)

    def scores(self, X: object) -> np.ndarray:
        return self.scorer.scores(self._rows(X))

    @property
    def classes(self) -> np.ndarray:
        return self.labels.classes

    def columns_of(self, y: Any) -> np.ndarray:
        Labels.survey(y)  # which refuses a label that is missing or cannot name a class
        return np.array([self.labels.numbers.get(label, -1) for label in y])

    def _scores_in_pieces(self, X: object) -> Iterator[np.ndarray]:
        return map(self.scorer.scores, pieces(self._rows(X), self.scorer.n_parts))

    def predict(self, X: object) -> np.ndarray:
        return self.labels.decode(np.concatenate([scores.argmax(axis=1) for scores in self._scores_in_pieces(X)]))

    def predict_kbest(self, X: object, k: int) -> list[list[tuple[Any, float]]]:
        labels, scores = self.k_best(X, k)
        return [list(zip(*row, strict=True)) for row in zip(labels.tolist(), scores.tolist(), strict=True)]

    def k_best(self, X: object, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels and scores of the k best classes of each row, or of all if there are fewer."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k must be a whole number from 1, not {k!r}")
        orders, best = [], []
        for scores in self._scores_in_pieces(X):
            orders.append(np.argsort(-scores, axis=1, kind="stable")[:, :k].copy())  # a view would keep them all
            best.append(np.take_along_axis(scores, orders[-1], axis=1))
        return self.labels.decode(np.concatenate(orders)), np.concatenate(best)

    @property
    def feature_names(self) -> np.ndarray | None:
        return self.encoder.feature_names

    def carrier(self, old: "MulticlassModel") -> "MulticlassCarrier":
        from .carrying import MulticlassCarrier  # prediction needs no solver

        return MulticlassCarrier(old, self)

    def to_state(self) -> State:
        return {
            "labels": self.labels.to_state(),
            "encoder": self.encoder.to_state(),
            "scorer": self.scorer.to_state(),
            **self.calibration_state(),
        }

    def restore(self, state: State) -> None:
        self.restore_calibration(state)
        self.labels = Labels.from_state(state["labels"])
        self.encoder.restore(state["encoder"])
        self.scorer = restore_scorer(state["scorer"], self.n_features, len(self.labels), self.params)
