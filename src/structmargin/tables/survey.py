"""What is learned about a table's column, in a form that adds up over shards, and the kind that follows from it."""

import re
import warnings
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field

import numpy as np

from structmargin.errors import ExampleError, InputError, InputWarning

from .cells import Cells
from .columns import name_key
from .dates import DATES, parse_date
from .identifiers import Uniqueness, is_identifier_name
from .notation import NO_VALUE, Notation, only
from .numbers import NUMBERS
from .table import as_strings
from .terms import UNSPACED, TermCounts

NOTATIONS = {"number": NUMBERS, "date": DATES}
# A column with more values than this, or with a longer cell, is not taken for categories unless it is said to be.
_MOST_CATEGORIES = 10_000
_LONGEST_CATEGORY = 200
# Of a column of numbers, this many values are remembered, in case another shard shows that they are categories.
_MOST_CODES = 256
_WORD = re.compile(f"[{UNSPACED}]|[^\\s{UNSPACED}]+")


@dataclass(frozen=True)
class Moments:
    """The count, mean and sum of squared deviations of some numbers."""

    n: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, numbers: np.ndarray) -> "Moments":
        if not len(numbers := numbers[np.isfinite(numbers)]):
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
class Measure:
    """A column read as numbers or as dates. It has moments for each of the notation's two conventions."""

    n_read: int = 0
    n_others: int = 0
    moments: tuple[Moments, Moments] = (Moments(), Moments())
    shown: Set[str] = frozenset()
    ambiguous: tuple[int, str] | None = None  # the first row with two readings, and its cell
    fault: ExampleError | None = None

    @classmethod
    def of(cls, cells: Cells, notation: Notation, mark: str = "") -> "Measure":
        values, others, shown = cells.parsed(notation)
        n_read, ambiguous = int(np.count_nonzero(~np.isnan(values))), None
        first = second = Moments.of(values)
        if n_read >= len(others) and (row := notation.first_ambiguous(cells.written)) is not None:
            ambiguous = row, cells.strings[row]
            first, second = (Moments.of(cells.parsed(notation, each).values) for each in notation.conventions)
        return cls(n_read, len(others), (first, second), {mark} if mark else shown, ambiguous, cells.fault(notation))

    def __add__(self, other: "Measure") -> "Measure":
        return Measure(
            self.n_read + other.n_read,
            self.n_others + other.n_others,
            (self.moments[0] + other.moments[0], self.moments[1] + other.moments[1]),
            self.shown | other.shown,
            self.ambiguous or other.ambiguous,
            self.fault or other.fault,
        )

    def convention(self, name: str, notation: Notation, shown_by_table: Set[str]) -> str:
        """What the column's own cells show, else the whole table's; "" if nothing does and no cell needs it."""
        shown = self.shown or shown_by_table
        if len(shown) == 1 or self.ambiguous is None:
            return only(shown)
        row, cell = self.ambiguous
        if shown or not notation.usual(cell):
            raise notation.doubt(row, name, cell)
        return notation.usual(cell)


@dataclass
class ColumnSurvey:
    """A column summed up for each kind that it may turn out to be. None stands for counts that were not kept."""

    name: str
    ngrams: int
    kind: str | None = None
    n_present: int = 0
    n_words: int = 0
    measures: dict[str, Measure] = field(default_factory=lambda: dict.fromkeys(NOTATIONS, Measure()))
    uniqueness: Uniqueness = field(default_factory=Uniqueness)
    values: Counter[str] | None = None
    terms: Counter[str] | None = None

    @classmethod
    def of(cls, cells: Cells, kind: str | None, mark: str = "") -> "ColumnSurvey":
        survey = cls(cells.name, cells.ngrams, kind)
        if kind in ("category", "text"):
            survey._count(cells)
        elif kind in NOTATIONS:
            survey._measure(cells, NOTATIONS[kind], mark)
        elif kind is None:
            survey._judge(cells, mark)
        return survey

    @property
    def spelling(self) -> str:
        return "declared" if self.kind == "category" else "plain"

    def _judge(self, cells: Cells, mark: str) -> None:
        if not self._measure(cells, NUMBERS, mark).n_others:
            # Cheap on purpose: wide tables of numbers come this way.
            if not cells.is_float or len(np.unique(cells.column[: 4 * _MOST_CODES])) <= _MOST_CODES:
                self._count_codes(cells)
        elif _starts_with_dates(cells) and not self._measure(cells, DATES).n_others:
            self.uniqueness = Uniqueness(len(cells.column), are_whole=False, are_words=False, are_codes=False)
            return
        else:
            self._count(cells)
        self.uniqueness = Uniqueness.of(cells)

    def _measure(self, cells: Cells, notation: Notation, mark: str = "") -> Measure:
        measure = self.measures[notation.kind] = Measure.of(cells, notation, mark if notation is NUMBERS else "")
        self.n_present = measure.n_read + measure.n_others
        return measure

    def _count_codes(self, cells: Cells) -> None:
        if cells.is_float:
            codes, counts = np.unique(cells.column, return_counts=True)
            values = as_strings(codes[: _MOST_CODES + 1]).tolist()
        else:
            values, positions = cells.distinct(self.spelling)
            counts = np.bincount(positions)
        if len(values) <= _MOST_CODES:
            self.values = Counter({value: n for value, n in zip(values, counts.tolist(), strict=True) if value})

    def _count(self, cells: Cells) -> None:
        values, codes = cells.distinct(self.spelling)
        repeats = np.bincount(codes, minlength=len(values))
        counts = Counter(dict(zip(values, repeats.tolist(), strict=True)))
        del counts[""]
        self.n_present = counts.total()
        if self.kind != "category":
            self.terms = Counter(cells.term_counts(self.spelling).frequencies(repeats))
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
            self._n_words() + other._n_words(),
            {kind: self.measures[kind] + other.measures[kind] for kind in NOTATIONS},
            self.uniqueness + other.uniqueness,
            _sum(self.values, other.values),
            _sum(self._terms(), other._terms()) if has_terms else None,
        )

    def _n_words(self) -> int:
        return self.n_words or self.n_present

    def _terms(self) -> Counter[str] | None:
        if self.terms is not None or self.values is None:
            return self.terms
        return Counter(TermCounts.of(self.values, self.ngrams).frequencies(np.array(list(self.values.values()))))

    @property
    def is_identifier(self) -> bool:
        """Numbers or dates with a slip among them may all differ, but they are not codes."""
        has_slip = any(each.n_others and 2 * each.n_read >= self.n_present for each in self.measures.values())
        may_be = self.kind is None and (not has_slip or is_identifier_name(self.name))
        return may_be and self.uniqueness.is_identifier(self.name)

    def decide(self) -> str:
        """The column's kind: as given, else by its cells."""
        if self.kind is not None:
            return self.kind
        if not self.measures["number"].n_others:
            return "number"
        for kind, measure in self.measures.items():
            if measure.n_read >= self.n_present or (measure.n_read and not measure.n_others and self.values is None):
                return kind
            if measure.fault and 2 * measure.n_read >= self.n_present:
                self._doubt(measure.fault, measure.n_others, kind)
        if self.values is None or not _may_be_categories(self.values) or name_key(self.name) == "text":
            return "text"
        words, is_varied = self._n_words() / self.n_present, len(self.values) > self.n_present / 2
        return "text" if words >= 3 or (words >= 1.5 and is_varied) else "category"

    def _doubt(self, fault: ExampleError, n_others: int, kind: str) -> None:
        """Numbers or dates with a few other cells among them are more likely a slip than categories."""
        advice = "Mend the cell, or give the column's kind (--categorical or --text; in Python, `kinds`)"
        if n_others <= max(1, self.n_present / 10) and self.n_present > 2:
            raise ExampleError(fault.example, f"{fault.cause}. {advice}")
        warnings.warn(f"{fault.cause}, so none is read as a {kind}. {advice}", InputWarning, stacklevel=2)

    def counts(self, kind: str) -> Counter[str]:
        """The rows that hold each category, or each term."""
        counts = self.values if kind == "category" else self.terms
        if counts is None:
            raise InputError(f"column {self.name!r} is of one kind in some shards and not in others; give its kind")
        return counts


def _starts_with_dates(cells: Cells) -> bool:
    first = [bare for cell in cells.strings[:1000] if (bare := cell.strip()) not in NO_VALUE][:5]
    return not first or any(len(cell) < 80 and parse_date(cell) for cell in first)


def _may_be_categories(counts: Counter[str]) -> bool:
    return len(counts) <= _MOST_CATEGORIES and max(map(len, counts), default=0) <= _LONGEST_CATEGORY


def _sum(first: Counter[str] | None, second: Counter[str] | None) -> Counter[str] | None:
    return None if first is None or second is None else first + second
