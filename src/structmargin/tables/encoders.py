"""How each kind of column becomes features."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import ExampleError, InputError
from ..ragged import bounds_of
from ..scoring.rows import SparseRows
from ..storage.checks import floats, require
from .rows import take_rows
from .survey import Cells, ColumnSurvey
from .terms import inverse_frequencies

KINDS = ("number", "category", "text")
_FAIR_NUMBER = 10


@dataclass
class Number:
    """(value − centre) / spread. A missing cell counts as the mean, and sets a flag if training had such cells."""

    mean: float
    centre: float
    spread: float
    has_flag: bool
    kind = "number"

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is missing"] if self.has_flag else [column]

    def encode(self, cells: Cells) -> np.ndarray:
        if fault := cells.fault():
            raise fault
        numbers = cells.parsed[0]
        is_missing = np.isnan(numbers)
        with np.errstate(over="ignore"):
            values = (np.where(is_missing, self.mean, numbers) - self.centre) / self.spread
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise ExampleError(row, f"column {cells.name!r} holds {numbers[row]}, which is too large to scale")
        return np.column_stack([values, is_missing]) if self.has_flag else values[:, None]

    def to_state(self) -> list[Any]:
        return [self.mean, self.centre, self.spread, self.has_flag]


@dataclass
class _Vocabulary:
    values: list[str]

    @cached_property
    def index(self) -> Mapping[str, int]:
        return {value: at for at, value in enumerate(self.values)}


@dataclass
class Category(_Vocabulary):
    """A feature for each value seen in training, the missing value included. Other values set none."""

    kind = "category"

    def names(self, column: str) -> list[str]:
        return [f"{column}={value}" if value else f"{column} is missing" for value in self.values]

    def encode(self, cells: Cells) -> SparseRows:
        features = self._features(cells)
        known = features >= 0
        return SparseRows(bounds_of(known), features[known], np.ones(known.sum()), len(self.values))

    def is_strange(self, cells: Cells) -> bool:
        """Whether most of a fair number of cells are new, as when dates or codes are written in another way."""
        is_new = self._features(cells) < 0
        return len(is_new) >= _FAIR_NUMBER and is_new.mean() > 0.5

    def _features(self, cells: Cells) -> np.ndarray:
        values, codes = cells.distinct
        return np.array([self.index.get(value, -1) for value in values], np.int64)[codes]

    def to_state(self) -> list[Any]:
        return [self.values]


@dataclass
class Text(_Vocabulary):
    """The tf-idf of each term seen in training."""

    idf: np.ndarray
    kind = "text"

    def names(self, column: str) -> list[str]:
        return [f"{column}:{term}" for term in self.values]

    def encode(self, cells: Cells) -> SparseRows:
        return take_rows(cells.term_counts.tfidf(self.index, self.idf), cells.distinct[1])

    def to_state(self) -> list[Any]:
        return [self.values, self.idf]


Encoder = Number | Category | Text


def fit_encoder(survey: ColumnSurvey, n_rows: int, scale: bool, min_count: int) -> Encoder:
    kind, n_missing = survey.decide(), n_rows - survey.n_present
    if kind == "number":
        if survey.fault:
            raise survey.fault
        mean, spread = survey.moments.mean, math.sqrt(survey.moments.squares / max(survey.moments.n, 1))
        if not math.isfinite(mean + spread):
            raise InputError(f"column {survey.name!r} holds numbers too large to work with")
        return Number(mean, mean, spread or 1.0, n_missing > 0) if scale else Number(mean, 0.0, 1.0, n_missing > 0)
    counts = survey.counts(kind)
    values = sorted(value for value, n in counts.items() if n >= min_count)
    if kind == "category":
        return Category([""] * (n_missing >= min_count) + values)
    return Text(values, inverse_frequencies(np.array([counts[value] for value in values], np.float64), n_rows))


def restore_encoder(kind: Any, state: Any) -> Encoder:
    require(isinstance(kind, str) and kind in KINDS, "a column has an unknown kind")
    size = {"number": 4, "category": 1, "text": 2}[kind]
    require(isinstance(state, list | tuple) and len(state) == size, "a column's state is incomplete")
    if kind == "number":
        is_sound = all(isinstance(number, float) and math.isfinite(number) for number in state[:3]) and state[2] > 0
        require(is_sound and isinstance(state[3], bool), "a column's scaling is not valid")
        return Number(*state)
    values = distinct_strings(state[0], "a column's values")
    if kind == "category":
        return Category(values)
    idf = floats(state[1], (len(values),), "idf")
    require(((idf >= 1) & (idf < 100)).all(), "idf is out of range")
    return Text(values, idf)


def distinct_strings(value: Any, what: str) -> list[str]:
    require(isinstance(value, list) and all(isinstance(item, str) for item in value), f"{what} are not texts")
    require(len(set(value)) == len(value), f"{what} repeat")
    return value
