"""What is learned about a table's column, in a form that adds up over shards."""

import math
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..errors import ExampleError, InputError, InputWarning
from .table import as_strings, canonical, is_number, name_key
from .terms import UNSPACED, TermCounts

# A column with more values than this, or with a longer cell, is not taken for categories unless it is said to be.
_MOST_CATEGORIES = 10_000
_LONGEST_CATEGORY = 200
# Of a column of numbers, this many values are remembered, in case another shard shows that they are categories.
_MOST_CODES = 256
_WORD = re.compile(f"[{UNSPACED}]|[^\\s{UNSPACED}]+")


class Cells:
    """One column's cells, seen as numbers, as distinct values or as terms. Each view is made once."""

    def __init__(self, name: str, column: np.ndarray, ngrams: int) -> None:
        self.name, self.column, self.ngrams = name, column, ngrams

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The distinct values, and each cell's position among them."""
        cells = as_strings(self.column).tolist()
        values: dict[str, int] = {}
        codes = {cell: values.setdefault(canonical(cell), len(values)) for cell in dict.fromkeys(cells)}
        return list(values), np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))

    @cached_property
    def term_counts(self) -> TermCounts:
        """The terms of each distinct value."""
        return TermCounts.of(self.distinct[0], self.ngrams)

    @cached_property
    def parsed(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers (NaN where missing, infinite where not finite), and the rows that hold something else."""
        if self.column.dtype != object:
            return self.column, np.zeros(0, np.int64)
        values, codes = self.distinct
        numbers = np.array([_number(value) for value in values], np.float64)
        is_other = np.isnan(numbers) & np.array([value != "" for value in values], bool)
        return numbers[codes], np.flatnonzero(is_other[codes])

    def fault(self) -> ExampleError | None:
        """What keeps this from being a column of numbers."""
        numbers, others = self.parsed
        if len(others):
            cell = str(self.column[others[0]])[:40]
            return ExampleError(others[0], f"column {self.name!r} holds numbers, but {cell!r} is not one")
        for row in np.flatnonzero(np.isinf(numbers))[:1]:
            cause = f"column {self.name!r} holds {self.column[row]}, which is not a finite number"
            return ExampleError(row, f"{cause}; a missing value is an empty cell")
        return None


def _number(value: str) -> float:
    if not is_number(value):
        return math.nan
    return math.inf if math.isnan(number := float(value)) else number


@dataclass
class Moments:
    """The count, mean and sum of squared deviations of some numbers."""

    n: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Moments":
        if not len(numbers):
            return cls()
        with np.errstate(over="ignore", invalid="ignore"):
            shifted = numbers - numbers[0]  # exactly 0 in a constant column
            mean = shifted.mean()
            return cls(len(numbers), float(numbers[0] + mean), float(np.square(shifted - mean).sum()))

    def __add__(self, other: "Moments") -> "Moments":
        if not self.n or not other.n:
            return self if self.n else other
        n, step = self.n + other.n, other.mean - self.mean
        squares = self.squares + other.squares + step * step * self.n * other.n / n
        return Moments(n, self.mean + step * other.n / n, squares)


@dataclass
class ColumnSurvey:
    """A column summed up for each kind that it may turn out to be. None stands for counts that were not kept."""

    name: str
    ngrams: int
    kind: str | None = None
    n_present: int = 0
    n_others: int = 0
    n_words: int = 0
    moments: Moments = field(default_factory=Moments)
    fault: ExampleError | None = None
    values: Counter[str] | None = field(default_factory=Counter)
    terms: Counter[str] | None = field(default_factory=Counter)

    @classmethod
    def of(cls, cells: Cells, kind: str | None) -> "ColumnSurvey":
        numbers, others = cells.parsed
        n_present = len(others) + int(np.count_nonzero(~np.isnan(numbers)))
        moments = Moments.of(numbers[np.isfinite(numbers)])
        survey = cls(
            cells.name, cells.ngrams, kind, n_present, len(others), n_present, moments, cells.fault(), None, None
        )
        if kind == "number":
            return survey
        if kind is None and not len(others):
            # Cheap on purpose: wide tables of numbers come this way.
            if cells.column.dtype == object or len(np.unique(numbers[: 4 * _MOST_CODES])) <= _MOST_CODES:
                survey._count_codes(cells)
        else:
            survey._count(cells)
        return survey

    def _count_codes(self, cells: Cells) -> None:
        codes, counts = np.unique(cells.parsed[0], return_counts=True)
        if len(codes) <= _MOST_CODES:
            pairs = zip(as_strings(codes).tolist(), counts.tolist(), strict=True)
            self.values = Counter({value: n for value, n in pairs if value})

    def _count(self, cells: Cells) -> None:
        values, codes = cells.distinct
        repeats = np.bincount(codes, minlength=len(values))
        counts = Counter({value: n for value, n in zip(values, repeats.tolist(), strict=True) if value})
        if self.kind != "category":
            self.terms = Counter(cells.term_counts.frequencies(repeats))
        if self.kind == "category" or (self.kind is None and _may_be_categories(counts)):
            self.values = counts
            self.n_words = sum(n * len(_WORD.findall(value)) for value, n in counts.items())

    def __add__(self, other: "ColumnSurvey") -> "ColumnSurvey":
        has_terms = self.terms is not None or other.terms is not None
        return ColumnSurvey(
            self.name,
            self.ngrams,
            self.kind or other.kind,
            self.n_present + other.n_present,
            self.n_others + other.n_others,
            self.n_words + other.n_words,
            self.moments + other.moments,
            self.fault or other.fault,
            _sum(self.values, other.values),
            _sum(self._terms(), other._terms()) if has_terms else None,
        )

    def _terms(self) -> Counter[str] | None:
        if self.terms is not None or self.values is None:
            return self.terms
        return Counter(TermCounts.of(self.values, self.ngrams).frequencies(np.array(list(self.values.values()))))

    def decide(self) -> str:
        """The column's kind: as given, else by its cells."""
        if self.kind is not None:
            return self.kind
        if not self.n_others:
            return "number"
        if self.n_others <= self.n_present / 2:
            self._doubt()
        if self.values is None or not _may_be_categories(self.values) or name_key(self.name) == "text":
            return "text"
        words, is_varied = self.n_words / self.n_present, len(self.values) > self.n_present / 2
        return "text" if words >= 3 or (words >= 1.5 and is_varied) else "category"

    def _doubt(self) -> None:
        """Numbers with a few other cells among them are more likely a slip than categories."""
        assert self.fault is not None
        advice = "Mend the cell, or give the column's kind (--categorical or --text; in Python, `kinds`)"
        if self.n_others <= max(1, self.n_present / 10) and self.n_present > 2:
            raise ExampleError(self.fault.example, f"{self.fault.cause}. {advice}")
        warnings.warn(f"{self.fault.cause}, so none is read as a number. {advice}", InputWarning, stacklevel=2)

    def counts(self, kind: str) -> Counter[str]:
        """The rows that hold each category, or each term."""
        counts = self.values if kind == "category" else self.terms
        if counts is None:
            raise InputError(f"column {self.name!r} holds only numbers in some shards and not in others; give its kind")
        return counts


def _may_be_categories(counts: Counter[str]) -> bool:
    return len(counts) <= _MOST_CATEGORIES and max(map(len, counts), default=0) <= _LONGEST_CATEGORY


def _sum(first: Counter[str] | None, second: Counter[str] | None) -> Counter[str] | None:
    return None if first is None or second is None else first + second
