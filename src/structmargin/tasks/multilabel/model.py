"""The model of sets of labels: weights, or kernel coefficients, for each label, and a weight for each chosen pair."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structmargin import limits
from structmargin.base.calibration import Calibration
from structmargin.base.classifier import ClassifierModel, is_precomputed
from structmargin.base.examples import checked_weights, count, paired
from structmargin.base.parameters import Params, RowParameters, parameters
from structmargin.base.rows import pieces
from structmargin.engine.problem import Problem
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import Weights, restore_scorer
from structmargin.errors import ExampleError, InputError
from structmargin.io.output import listed
from structmargin.parameters import require_choice, require_whole
from structmargin.storage import checks
from structmargin.storage.migrations import State
from structmargin.tables.features import TableFeatures
from structmargin.tables.rows import stack_rows

from .metrics import Overlap
from .pairs import MOST_FOR_AUTO, all_pairs, check_pairs, chow_liu, joint_counts, listed_pairs
from .predictor import MultiLabelPredictor
from .scaling import Moments, Scaling
from .search.counts import F1, HAMMING, ZERO_ONE, Goal
from .search.margins import label_margins
from .search.sets import SetSearch
from .targets import Targets, compressed, dense, regular

if TYPE_CHECKING:
    from structmargin.base.trainer import Trainer

    from .carrying import MultiLabelCarrier

_LOSSES = {"weighted_hamming": HAMMING, "hamming": HAMMING, "f1": F1, "zero_one": ZERO_ONE}


@parameters
class MultiLabelParameters(RowParameters):
    """The defaults. `MultiLabelSVM` describes each parameter."""

    C: float = 3.0
    loss: str = "weighted_hamming"
    miss_cost: float = 3.0
    pairs: str | Collection[Any] = "auto"
    min_labels: int | str = "auto"
    max_labels: int | None = None
    normalize: bool = True
    features: TableFeatures | Callable[..., object] | None = None


class _LabelSurvey(NamedTuple):
    targets: Targets
    n_rows: int
    has_empty_set: bool
    joint_counts: tuple[np.ndarray, np.ndarray, np.ndarray] | None  # only for a tree


def _moments(problem: Problem, sample_weights: np.ndarray) -> Moments:
    """Of a shard's features, without the constant one."""
    block = problem.space.blocks[0]
    n_rows, *columns = Moments.of(block.rows)
    return Moments(n_rows, *(each[: len(each) - block.intercept] for each in columns))


class MultiLabelModel(ClassifierModel[tuple[State, _LabelSurvey]]):
    name = "multilabel"
    parameter_class = MultiLabelParameters
    predictor_class = MultiLabelPredictor

    targets: Targets
    pairs: np.ndarray
    pair_weights: np.ndarray
    fewest: int
    most: int

    def __init__(self, params: Params) -> None:
        super().__init__(params)
        require_choice("loss", params["loss"], _LOSSES)
        require_choice("normalize", params["normalize"], (True, False))
        check_pairs(params["pairs"])
        if not isinstance(cost := params["miss_cost"], Real) or not 0 < float(cost) < math.inf:
            raise InputError(f"miss_cost must be a positive number, not {cost!r}")
        require_whole("max_labels", params["max_labels"], 0, or_none=True)
        if not (isinstance(params["min_labels"], str) and params["min_labels"] == "auto"):
            require_whole("min_labels", params["min_labels"], 0, params["max_labels"])
        self.scaling: Scaling | None = None
        self.calibration: Calibration | None = None

    # Training.

    def validate(self, X: object, y: object) -> tuple[object, object]:
        return paired(X, regular(y))

    def learn(self, trainer: "Trainer") -> None:
        """The scaling is fitted to the encoded rows, so a cluster poses its problems without it first."""
        trainer.prepare(self)
        if self._normalizes and self.scaling is None and not trainer.updates:
            self._fit_scaling(trainer.measure(_moments))
            trainer.repose(self)
        self.finish(trainer.train())

    @property
    def _normalizes(self) -> bool:
        return bool(self.params["normalize"]) and not is_precomputed(self.params)

    def _fit_scaling(self, parts: list[Moments]) -> None:
        self.scaling = Scaling.fit(Moments.merge(parts), by_column=self.encoder.table is None)

    def prepare(self, X: object, y: object) -> Problem:
        self._adopt_labels([self._survey_labels(y)])
        rows = self.encoder.fit_rows(X)
        if self._normalizes:
            self._fit_scaling([Moments.of(rows)])
        return self._problem(self._scaled(rows), y)

    def survey(self, X: object, y: object) -> tuple[State, _LabelSurvey]:
        return self.encoder.survey(X), self._survey_labels(y)

    def adopt(self, surveys: list[tuple[State, _LabelSurvey]]) -> None:
        self.encoder.adopt([survey[0] for survey in surveys])
        self._adopt_labels([survey[1] for survey in surveys])

    def _survey_labels(self, y: object) -> _LabelSurvey:
        targets = Targets.survey(y)
        sets, sizes = targets.encode(y)
        is_tree = isinstance(self.params["pairs"], str) and self.params["pairs"] == "tree"
        return _LabelSurvey(targets, len(sets), not sizes.all(), joint_counts(sets) if is_tree else None)

    def _adopt_labels(self, surveys: list[_LabelSurvey]) -> None:
        self.targets = Targets.merge([survey.targets for survey in surveys])
        n_labels, fewest, most = len(self.targets.labels), self.params["min_labels"], self.params["max_labels"]
        self.most = n_labels if most is None else min(int(most), n_labels)
        if fewest == "auto":
            fewest = self.most > 0 and not any(survey.has_empty_set for survey in surveys)
        if fewest > n_labels:
            raise InputError(f"min_labels is {fewest}, but there are only {n_labels} labels")
        self.fewest, self.pairs = int(fewest), self._chosen_pairs(surveys)

    def _chosen_pairs(self, surveys: list[_LabelSurvey]) -> np.ndarray:
        pairs, labels = self.params["pairs"], self.targets.labels
        if not isinstance(pairs, str):
            return listed_pairs(pairs, labels)
        if pairs == "full" or (pairs == "auto" and len(labels) <= MOST_FOR_AUTO):
            return all_pairs(len(labels))
        if pairs != "tree":
            return listed_pairs([], labels)
        limits.SEARCH_BYTES.check(8 * len(labels) ** 2, f"choosing a tree of {len(labels):,} labels")
        both = np.zeros((len(labels), len(labels)))
        for survey in surveys:
            assert survey.joint_counts is not None
            numbers, (first, second, counts) = labels.encode(survey.targets.labels.classes), survey.joint_counts
            both[numbers[first], numbers[second]] += counts
        return chow_liu(both, sum(survey.n_rows for survey in surveys))

    def problem(self, X: object, y: object) -> Problem:
        return self._problem(self._scaled(self.encoder.rows(X)), y)

    def _problem(self, rows: Rows, y: object) -> Problem:
        from structmargin.engine.scoring.space import Space, input_block

        from .problem import MultiLabelProblem

        if len(rows) != count(y):
            raise InputError(f"features gave {len(rows)} rows for {count(y)} examples")
        space = Space([input_block(rows, len(self.targets.labels), self.params)], len(self.pairs))
        return MultiLabelProblem(space, self.targets.encode(y)[0], self._search, self.goal)

    def finish(self, weights: Weights) -> None:
        super().finish(weights)
        self.pair_weights = weights.plain

    @property
    def classes(self) -> np.ndarray:
        return self.targets.labels.classes

    @property
    def goal(self) -> Goal:
        """The bounds on a set's size, and the loss."""
        loss = self.params["loss"]
        miss_cost = self.params["miss_cost"] if loss == "weighted_hamming" else 1
        return Goal(self.fewest, self.most, _LOSSES[loss], float(miss_cost))

    @cached_property
    def _search(self) -> SetSearch:
        return SetSearch(len(self.targets.labels), self.pairs)

    # Prediction.

    def _scaled(self, rows: Rows) -> Rows:
        return self.scaling(rows) if self.scaling else rows

    def scores(self, X: object) -> np.ndarray:
        """Each label's own score, without the pairs."""
        return self.scorer.scores(self._scaled(self.encoder.rows(X)))

    def _searched(self, X: object) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The scores and the best sets of a few rows at a time."""
        done = 0
        for rows in pieces(self.encoder.rows(X), self.scorer.n_parts):
            with np.errstate(over="ignore", invalid="ignore"):
                scores = self.scorer.scores(self._scaled(rows))
                is_finite = np.isfinite(np.abs(scores).sum(axis=1))
            if not is_finite.all():
                raise ExampleError(done + int(is_finite.argmin()), "its features are too large to be scored")
            done += len(rows)
            yield scores, self._search.best(scores, self.pair_weights, self.fewest, self.most)

    def best_sets(self, X: object) -> SparseRows:
        """Each row's label numbers."""
        return stack_rows([compressed(sets) for _, sets in self._searched(X)])

    def predict(self, X: object) -> Any:
        return self.targets.decode(self.best_sets(X))

    def decision_function(self, X: object) -> np.ndarray:
        rest = self.pairs, self.pair_weights, self.fewest, self.most
        return np.concatenate([label_margins(scores, sets, *rest) for scores, sets in self._searched(X)])

    def predict_proba(self, X: object) -> np.ndarray:
        assert self.calibration is not None
        return np.array(self.calibration(self.decision_function(X))).reshape(-1, self.scorer.n_parts)

    def calibrate(self, X: object, y: object) -> None:
        X, y = self.validate(X, y)
        truth, sizes = self.targets.encode(y)
        if 2 * len(truth.indices) <= sizes.sum():
            raise InputError(
                f"calibration needs rows with the model's labels, which are {listed(self.classes.tolist())}"
            )
        self.calibration = Calibration.fit(self.decision_function(X).ravel(), dense(truth).ravel())

    def score(self, X: object, y: object, sample_weight: ArrayLike | None = None) -> float:
        X, y = self.validate(X, y)
        f1 = Overlap.of(*self.targets.encode(y), self.best_sets(X)).f1
        if not (weights := checked_weights(sample_weight, len(f1))).any():
            raise InputError("there are no examples of positive weight to score")
        return float(np.average(f1, weights=weights))

    # Saving.

    def carrier(self, old: "MultiLabelModel") -> "MultiLabelCarrier":
        from .carrying import MultiLabelCarrier  # prediction needs no solver

        return MultiLabelCarrier(old, self)

    def to_state(self) -> State:
        return {
            "targets": self.targets.to_state(),
            "encoder": self.encoder.to_state(),
            "scaling": self.scaling and self.scaling.to_state(),
            "scorer": self.scorer.to_state(),
            "pairs": self.pairs,
            "pair_weights": self.pair_weights,
            "sizes": np.array([self.fewest, self.most]),
            "calibration": self.calibration and self.calibration.to_state(),
        }

    def restore(self, state: State) -> None:
        self.targets = Targets.from_state(state["targets"])
        self.encoder.restore(state["encoder"])
        n_labels = len(self.targets.labels)
        self.scaling = None if state["scaling"] is None else Scaling.from_state(state["scaling"], self.n_features)
        self.scorer = restore_scorer(state["scorer"], self.n_features, n_labels, self.params)
        self.pairs = checks.integers(state["pairs"], (None, 2), "the pairs", n_labels, dtype=np.int64)
        are_distinct = len(np.unique(self.pairs, axis=0)) == len(self.pairs)
        checks.require(are_distinct and (self.pairs[:, 0] < self.pairs[:, 1]).all(), "its pairs are disordered")
        self.pair_weights = checks.floats(state["pair_weights"], (len(self.pairs),), "the pairs' weights")
        self.fewest, self.most = checks.integers(state["sizes"], (2,), "the sizes of sets", n_labels + 1).tolist()
        checks.require(self.fewest <= self.most, "it allows no set of labels")
        self.calibration = None if state["calibration"] is None else Calibration.from_state(state["calibration"])
