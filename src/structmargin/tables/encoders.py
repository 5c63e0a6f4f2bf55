"""How each kind of column becomes features."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.ragged import bounds_of
from structmargin.storage.checks import floats, require

from .cells import SPELLINGS, Cells
from .dates import DATES
from .notation import NO_VALUE, Notation
from .numbers import NUMBERS, parse_number
from .rows import take_rows
from .survey import NOTATIONS, ColumnSurvey
from .table import folded, is_short, number_text
from .terms import inverse_frequencies

KINDS = ("number", "date", "category", "text")
_SYNONYMS = {"true": "1", "1": "true", "false": "0", "0": "false"}
_FAIR_NUMBER = 10
_YEAR = 365 * 86400.0  # the unit of a column that holds one date throughout


@dataclass
class Number:
    """(value − centre) / spread. A missing cell counts as the mean, and sets a flag if training had such cells.

    `convention` is the decimal mark: "" if the training data showed none, and None in a model that did not store it.
    """

    mean: float
    centre: float
    spread: float
    has_flag: bool
    convention: str | None
    kind = "number"

    def names(self, column: str) -> list[str]:
        return [column, f"{column} is missing"] if self.has_flag else [column]

    def notation(self, cells: Cells) -> Notation:
        """Models of format 1 have a data frame's dates as numbers."""
        return DATES if self.kind == "date" or (self.convention is None and cells.kind == "date") else NUMBERS

    def read(self, cells: Cells) -> np.ndarray:
        """The column's numbers, with NaN for a missing one. Floats are not checked here, and may be infinite."""
        notation = self.notation(cells)
        return (
            cells.column
            if cells.is_float and notation is NUMBERS
            else read_values(cells, notation, self.convention or "")
        )

    def to_state(self) -> list[object]:
        return [self.mean, self.centre, self.spread, self.has_flag, self.convention]


class Date(Number):
    """Seconds since 1970, as a number. `convention` is the order of day and month."""

    kind = "date"


def encode_numbers(encoders: Sequence[Number], columns: Sequence[Cells]) -> tuple[np.ndarray, list[str]]:
    """The features of several columns, and the names of those that have missing cells but no flag for them.

    The columns are scaled together, since for a few rows each call of NumPy costs more than its arithmetic.
    """
    values = np.array([encoder.read(cells) for encoder, cells in zip(encoders, columns, strict=True)], np.float64)
    means, centres, spreads = np.array([(each.mean, each.centre, each.spread) for each in encoders]).T[:, :, None]
    is_missing = np.isnan(values)
    np.copyto(values, means, where=is_missing)
    with np.errstate(over="ignore"):
        values -= centres
        values /= spreads
    if np.isinf(values).any():
        at, row = np.argwhere(np.isinf(values))[0]
        encoder, cells = encoders[at], columns[at]
        number = read_values(cells, encoder.notation(cells), encoder.convention or "")[row]  # which refuses infinity
        raise ExampleError(row, f"column {cells.name!r} holds {number}, which is too large to scale")
    gaps = [columns[at].name for at in np.flatnonzero(is_missing.any(axis=1)).tolist() if not encoders[at].has_flag]
    if flagged := [at for at, encoder in enumerate(encoders) if encoder.has_flag]:
        values = np.insert(values, np.add(flagged, 1), is_missing[flagged], axis=0)
    return np.ascontiguousarray(values.T), gaps


def read_values(cells: Cells, notation: Notation, convention: str) -> np.ndarray:
    """A column's numbers or dates. Without a convention, a cell with two readings must have a usual one."""
    if fault := cells.fault(notation, convention):
        raise fault
    values, _, shown = cells.parsed(notation, convention)
    if not convention and notation.first_ambiguous(cells.written) is not None:
        for row, cell in enumerate(cells.written):
            usual = notation.usual(cell)
            if (not usual or shown - {usual}) and notation.first_ambiguous([cell]) is not None:
                raise notation.doubt(row, cells.name, cell)
    return values


@dataclass
class _Vocabulary:
    values: list[str]
    spelling: str  # one of `SPELLINGS`

    @cached_property
    def index(self) -> Mapping[str, int]:
        return {value: at for at, value in enumerate(self.values)}


@dataclass
class Category(_Vocabulary):
    """A feature for each value seen in training, the missing value included.

    Any other value counts as the one known value that it is another spelling of, and otherwise sets no feature.
    """

    kind = "category"

    def names(self, column: str) -> list[str]:
        return [f"{column}={value}" if value else f"{column} is missing" for value in self.values]

    def encode(self, cells: Cells) -> SparseRows:
        features = self._features(cells)
        known = features >= 0
        indices = features[known]
        return SparseRows(bounds_of(known), indices, np.ones(len(indices)), len(self.values))

    def is_strange(self, cells: Cells) -> bool:
        """Whether most of a fair number of cells are new, as when codes are written in another way."""
        return len(cells.column) >= _FAIR_NUMBER and bool((self._features(cells) < 0).mean() > 0.5)

    def _features(self, cells: Cells) -> np.ndarray:
        values, codes = cells.distinct(self.spelling)
        return np.array([self.index[v] if v in self.index else self._alike(v) for v in values], np.int32)[codes]

    def _alike(self, value: str) -> int:
        if self.spelling == "canonical":  # Format 1 knew a data frame's long integer as a float.
            return self.index.get(number_text(float(value)), -1) if value.removeprefix("-").isdecimal() else -1
        if value in NO_VALUE and self.spelling == "declared":
            return -1
        key = _loose(value)
        return self._loose_index.get(key if key in self._loose_index else _SYNONYMS.get(key, key), -1)

    @cached_property
    def _loose_index(self) -> Mapping[str, int]:
        found: dict[str, int] = {}
        for at, key in enumerate(map(_loose, self.values)):
            found[key] = -1 if key in found else at
        return found

    def to_state(self) -> list[object]:
        return [self.values, self.spelling]


def _loose(value: str) -> str:
    """A value apart from how a word or a number is spelled."""
    if value in NO_VALUE:
        return ""
    if len(value) < 40 and is_short(value) and (number := parse_number(value)):
        return number_text(number[0])
    return folded(value)


@dataclass
class Text(_Vocabulary):
    """The tf-idf of each term seen in training."""

    idf: np.ndarray
    kind = "text"

    def names(self, column: str) -> list[str]:
        return [f"{column}:{term}" for term in self.values]

    def encode(self, cells: Cells) -> SparseRows:
        rows = cells.term_counts(self.spelling).tfidf(self.index, self.idf)
        return rows if len(rows) == len(cells.column) else take_rows(rows, cells.distinct(self.spelling)[1])

    def to_state(self) -> list[object]:
        return [self.values, self.spelling, self.idf]


Encoder = Number | Category | Text


def fit_measured(survey: ColumnSurvey, kind: str, n_rows: int, scale: bool, convention: str) -> Number:
    """The encoder of a column of numbers or dates. Dates are always scaled, since their unit and origin are ours."""
    measure = survey.measures[kind]
    if measure.fault:
        raise measure.fault
    moments = measure.moments[convention == NOTATIONS[kind].conventions[1]]
    mean, spread = moments.mean, math.sqrt(moments.squares / max(moments.n, 1))
    if not math.isfinite(mean + spread):
        raise InputError(f"column {survey.name!r} holds numbers too large to work with")
    if kind == "date":
        return Date(mean, mean, spread or _YEAR, moments.n < n_rows, convention)
    return Number(mean, *((mean, spread or 1.0) if scale else (0.0, 1.0)), moments.n < n_rows, convention)


def fit_counted(survey: ColumnSurvey, kind: str, n_rows: int, min_count: int) -> Category | Text:
    """The encoder of a column of categories or text."""
    counts = survey.counts(kind)
    if kind == "category" and survey.kind is None:
        counts = in_one_spelling(counts)
    values = sorted(value for value, n in counts.items() if n >= min_count)
    if kind == "category":
        return Category([""] * (n_rows - survey.n_present >= min_count) + values, survey.spelling)
    frequencies = np.array([counts[value] for value in values], np.float64)
    return Text(values, survey.spelling, inverse_frequencies(frequencies, n_rows))


def in_one_spelling(counts: Counter[str]) -> Counter[str]:
    """Count words such as `Red` and `red` under their commonest spelling. `a` and `A` are codes, and stay apart."""
    merged, spellings = Counter[str](), dict[str, str]()
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        merged[spellings.setdefault(folded(value) if len(value) > 1 else value, value)] += counts[value]
    return merged


def restore_encoder(kind: Any, state: Any) -> Encoder:
    require(isinstance(kind, str) and kind in KINDS, "a column has an unknown kind")
    size = {"category": 2, "text": 3}.get(kind, 5)
    require(isinstance(state, list | tuple) and len(state) == size, "a column's state is incomplete")
    if kind in NOTATIONS:
        is_sound = all(isinstance(number, float) and math.isfinite(number) for number in state[:3]) and state[2] > 0
        require(is_sound and isinstance(state[3], bool), "a column's scaling is not valid")
        require(state[4] in (None, "", *NOTATIONS[kind].conventions), "a column's convention is not known")
        return Date(*state) if kind == "date" else Number(*state)
    values = distinct_strings(state[0], "a column's values")
    require(isinstance(state[1], str) and state[1] in SPELLINGS, "a column's spelling is not known")
    if kind == "category":
        return Category(values, state[1])
    idf = floats(state[2], (len(values),), "idf")
    require(((idf >= 1) & (idf < 100)).all(), "idf is out of range")
    return Text(values, state[1], idf)


def distinct_strings(value: Any, what: str) -> list[str]:
    require(isinstance(value, list) and all(isinstance(item, str) for item in value), f"{what} are not texts")
    require(len(set(value)) == len(value), f"{what} repeat")
    return value
