"""Probabilities and explanations, for the models that give exactly one class to each row."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from structmargin.engine.scoring.kernels import Points, gram
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import KernelScorer, LinearScorer
from structmargin.errors import InputError
from structmargin.io.output import listed
from structmargin.parameters import require_whole
from structmargin.storage.migrations import State
from structmargin.tables.frames import is_series, wrapped
from structmargin.tables.rows import take_rows

from .calibration import ClassCalibration
from .classifier import ClassifierModel
from .examples import count, paired
from .explanation import Explanation
from .model import SurveyT


class SingleLabelModel(ClassifierModel[SurveyT]):
    calibration: ClassCalibration | None = None

    @abstractmethod
    def columns_of(self, y: Any) -> np.ndarray:
        """The column of `scores` for each label, or -1 where the model has no such class."""

    def class_scores(self, part_scores: np.ndarray) -> np.ndarray:
        """The columns of `scores`, from the scorer's columns, which this may overwrite. The map is linear."""
        return part_scores

    def calibrate(self, X: object, y: object) -> None:
        X, y = paired(*self.validate(X, y))
        if not count(y):
            raise InputError("calibration needs labelled examples, and there are none")
        truths = self.columns_of(y)
        if 2 * np.count_nonzero(truths >= 0) < len(truths):
            names = listed(map(str, self.classes.tolist()))
            raise InputError(f"calibration needs rows labelled as the model's are, and most are not: {names}")
        self.calibration = ClassCalibration.fit(self.scores(X), truths)

    def predict_proba(self, X: object) -> np.ndarray:
        if self.calibration is None:
            raise InputError("the model has no probabilities until it is calibrated")
        return self.calibration(self.scores(X))

    def explain(self, x: object, top: int | None = 10) -> Explanation:
        rows = self.encoder.rows(self._as_batch(x))
        if len(rows) != 1:
            raise InputError(f"explain takes one row, not {len(rows)}")
        return self.explain_rows(rows, top)[0]

    def explain_rows(self, rows: Rows, top: int | None) -> list[Explanation]:
        """An explanation for each of some encoded rows."""
        if top is not None:
            require_whole("top", top)
        classes, names, found = self.classes, self.encoder.feature_names, []
        for at in range(len(rows)):
            row = take_rows(rows, np.array([at])) if isinstance(rows, SparseRows) else rows[at : at + 1]
            best, rival = np.argsort(-self.class_scores(self.scorer.scores(row))[0], kind="stable")[:2]
            keys, part_terms = self._terms(row)
            terms = self.class_scores(part_terms)
            amounts = terms[:, best] - terms[:, rival]
            order = np.argsort(-np.abs(amounts[:-1]), kind="stable")
            shown = [(self._name(int(keys[k]), names), float(amounts[k])) for k in order[:top]]
            others = "(other rows)" if self.has_kernel else "(other features)"
            shown += [(others, float(amounts[order[len(shown) :]].sum())), ("(intercept)", float(amounts[-1]))]
            features = sorted((item for item in shown if item[1]), key=lambda item: -abs(item[1]))
            label, other = classes[[best, rival]].tolist()
            found.append(Explanation(label, other, max(float(amounts.sum()), 0.0), features))
        return found

    def _terms(self, row: Rows) -> tuple[np.ndarray, np.ndarray]:
        """One row's features, or the support rows, and what each adds to each part's score. The intercept is last."""
        scorer = self.scorer
        if isinstance(row, SparseRows):
            keys, inverse = np.unique(row.indices, return_inverse=True)
            values = np.bincount(inverse, row.values if len(row.values) else None, len(keys))
        else:
            keys = np.flatnonzero(row[0])
            values = row[0, keys]
        if isinstance(scorer, KernelScorer):
            constant = scorer.kernel.constant
            values = gram(scorer.kernel, Points.of(row), Points.of(scorer.rows, scorer.support))[0] - constant
            terms = np.vstack([values[:, None] * scorer.coefficients, scorer.constant_term()])
            return self.original_positions(scorer.support), terms
        intercept = np.zeros(scorer.n_parts) if scorer.intercept is None else scorer.intercept
        return keys, np.vstack([values[:, None] * scorer.matrix[keys], intercept])

    def _name(self, key: int, names: np.ndarray | None) -> str:
        if not isinstance(self.scorer, LinearScorer):
            return f"training row {key}"
        return f"#{key + (not self.reading.get('zero_based', True))}" if names is None else str(names[key])

    def _as_batch(self, x: Any) -> object:
        """One input as a collection of one. It may already be that: a row of a matrix or of a data frame, say."""
        if is_series(x):  # a row of a pandas frame has the columns' names as its index
            is_named = hasattr(x, "iloc") and self.encoder.input_names is not None and x.index.dtype.kind == "O"
            x = x.to_dict() if is_named else wrapped(x).to_list()
        if hasattr(x, "tocsr"):
            return x.reshape(1, -1) if x.ndim == 1 else x
        if getattr(x, "ndim", None) == 1:
            return x[None]
        if isinstance(x, list | tuple):
            is_row = not any(isinstance(item, list | tuple | np.ndarray | Mapping) for item in x[:1])
            has_one_column = self.encoder.input_names is not None and len(self.encoder.input_names) == 1
            return [x] if is_row and not (has_one_column and isinstance(x[0] if x else None, str)) else x
        return x if hasattr(x, "shape") and np.ndim(x) else [x]

    def calibration_state(self) -> State:
        return {"calibration": self.calibration and self.calibration.to_state()}

    def restore_calibration(self, state: State) -> None:
        stored = state.get("calibration")
        self.calibration = None if stored is None else ClassCalibration.from_state(stored)
