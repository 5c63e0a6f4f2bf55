"""Classes: Ψ(x, y) = x ⊗ e(y), with 0/1 loss or costs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from structmargin.base.labels import Labels, refuse_several
from structmargin.base.rows import RowEncoder, pieces, row_fingerprints
from structmargin.base.task import Task
from structmargin.engine.objective import Objective
from structmargin.engine.problem import Candidates, Problem, fingerprint
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import Scorer, Weights, restore_scorer
from structmargin.engine.scoring.space import Space, input_block
from structmargin.errors import InputError

from .search import most_violated


class MulticlassProblem(Problem):
    batch_size = grain = 256

    def __init__(self, space: Space, truth: np.ndarray, costs: np.ndarray | None) -> None:
        self.space, self.truth, self.costs, self.n_examples = space, truth, costs, len(truth)
        # Scoring costs the same for any number of violated classes, and sparse rows end with many on the margin.
        self._offered = 6 if isinstance(space.blocks[0].rows, SparseRows) else 3
        self._tabulated: dict[Objective, tuple[np.ndarray, np.ndarray]] = {}

    def _tables(self, objective: Objective) -> tuple[np.ndarray, np.ndarray]:
        if objective not in self._tabulated:
            costs = np.zeros((0, 0)) if self.costs is None else self.costs
            self._tabulated[objective] = objective.scale(costs), objective.offset(costs)
        return self._tabulated[objective]

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        scores, truth = self.space.scores(w, 0, examples), self.truth[examples]
        owners, wrong, margins = most_violated(scores, truth, *self._tables(objective), self._offered)
        count, examples, truth = len(owners), examples[owners], truth[owners]
        cells, coefficients = np.zeros((2 * count, 3), np.int32), np.empty(2 * count)
        cells[0::2, 1], cells[0::2, 2], coefficients[0::2] = examples, truth, 1.0
        cells[1::2, 1], cells[1::2, 2], coefficients[1::2] = examples, wrong, -1.0
        loss = np.ones(count) if self.costs is None else self.costs[truth, wrong]
        return Candidates(examples, loss, np.arange(0, 2 * count + 1, 2), cells, coefficients, margins)

    def search_cost(self, objective: Objective) -> float:
        block = self.space.blocks[0]
        rows = block.rows
        per_part = 0.4 * len(rows.indices) / len(rows) if isinstance(rows, SparseRows) else 0.05 * rows.shape[1]
        return 300 + block.n_parts * (3 + per_part)

    def fingerprints(self) -> np.ndarray:
        return row_fingerprints(fingerprint(self.costs), self.truth)


class MulticlassTask(Task):
    labels: Labels
    scorer: Scorer

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self.encoder = RowEncoder(params)

    def survey(self, X: Any, y: Any) -> Any:
        return self.encoder.survey(X), Labels.survey(y)

    def adopt(self, surveys: list[Any]) -> None:
        self.encoder.adopt([survey[0] for survey in surveys])
        self._adopt_labels([survey[1] for survey in surveys])

    def _adopt_labels(self, surveys: list[np.ndarray]) -> None:
        self.labels = Labels.merge(surveys)
        if not self.params.get("whole_labels"):
            refuse_several(self.labels.numbers)

    def problem(self, X: Any, y: Any) -> Problem:
        return self._problem(self.encoder.rows(X), y)

    def prepare(self, X: Any, y: Any) -> Problem:
        rows = self.encoder.fit_rows(X)
        self._adopt_labels([Labels.survey(y)])
        return self._problem(rows, y)

    def _problem(self, rows: Rows, y: Any) -> Problem:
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

    def finish(self, weights: Weights) -> None:
        self.scorer = weights.blocks[0]

    def scores(self, X: Any) -> np.ndarray:
        return self.scorer.scores(self.encoder.rows(X))

    def _scores_in_pieces(self, X: Any) -> Iterator[np.ndarray]:
        return map(self.scorer.scores, pieces(self.encoder.rows(X), self.scorer.n_parts))

    def predict(self, X: Any) -> np.ndarray:
        return self.labels.decode(np.concatenate([scores.argmax(axis=1) for scores in self._scores_in_pieces(X)]))

    def k_best(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels and scores of the k best classes of each row, or of all if there are fewer."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k must be a whole number from 1, not {k!r}")
        orders, best = [], []
        for scores in self._scores_in_pieces(X):
            orders.append(np.argsort(-scores, axis=1, kind="stable")[:, :k].copy())  # a view would keep them all
            best.append(np.take_along_axis(scores, orders[-1], axis=1))
        return self.labels.decode(np.concatenate(orders)), np.concatenate(best)

    @property
    def n_features(self) -> int:
        return self.encoder.n_features

    @property
    def feature_names(self) -> np.ndarray | None:
        return self.encoder.feature_names

    def to_state(self) -> dict[str, Any]:
        return {"labels": self.labels.to_state(), "encoder": self.encoder.to_state(), "scorer": self.scorer.to_state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels = Labels.from_state(state["labels"])
        self.encoder.restore(state["encoder"])
        self.scorer = restore_scorer(state["scorer"], self.n_features, len(self.labels), self.params)
