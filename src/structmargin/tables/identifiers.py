"""Columns that only name their rows. A model that learns one scores well on its own data and badly on new rows."""

import math
import re
from dataclasses import dataclass

import numpy as np

from .cells import Cells
from .notation import NO_VALUE
from .numbers import NUMBERS

_SURE = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|sku)|^(index|idx|rowid|unnamed: ?0|__index_level_0__))$|[a-z]I[dD]$")
_LIKELY = re.compile(
    r"(?i:(^|[\W_])(no|nr|num|number|key|ref|serial)\.?|^(row|line|record|#|№)(.?index)?|(?<![aeiou])id)$|#$"
    r"|[a-z](No|Nr|Num|Number|Key)$"
)
# Quantities, though their names end in "id" or their values count up one by one.
_QUANTITY = re.compile(r"(?i)(acid|lipid|(^|[\W_])(bid|mid|grid|humid|solid|rapid|hybrid|covid|age|year))$")
_CODE = re.compile(r"(?=\D*\d)\S{1,80}")
_NEARLY_ALL = 0.95  # files have repeated rows
_SAMPLE = 64


def is_identifier_name(name: str) -> bool:
    """Whether the name alone makes it an identifier, whatever its cells are."""
    return _SURE.search(name) is not None


@dataclass(frozen=True)
class Uniqueness:
    """How far a column tells its rows apart, in a form that adds up over shards."""

    n: int = 0
    n_distinct: int = 0
    n_steps: int = 0  # rows whose number is one more than the last
    low: float = math.inf
    high: float = -math.inf
    are_whole: bool = True
    are_words: bool = True  # no cell has a space, or is a fraction
    are_codes: bool = True  # each is a word with a digit, but not a number

    @classmethod
    def of(cls, cells: Cells) -> "Uniqueness":
        """Most columns are ruled out by their first rows."""
        first, n = Cells(cells.name, cells.column[:_SAMPLE]), len(cells.column)
        ruled_out = cls(n, are_whole=False, are_words=False, are_codes=False)
        if cells.is_float and n and math.modf(cells.column[0])[0] > 0:
            return ruled_out
        if not _is_named(cells.name) and len(set(first.column.tolist())) < min(n, _SAMPLE):
            return ruled_out
        if len(first.parsed(NUMBERS).others):
            if any(" " in cell.strip() for cell in first.strings):
                return ruled_out
            values = {cell.strip() for cell in cells.strings} - NO_VALUE
            are_words, are_codes = not any(" " in value for value in values), all(map(_CODE.fullmatch, values))
            return cls(n, len(values), are_whole=False, are_words=are_words, are_codes=are_codes)
        numbers, others, _ = cells.parsed(NUMBERS)
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers) or (numbers != np.floor(numbers)).any():
            return ruled_out
        n_distinct = len(np.unique(numbers)) if cells.is_float else len(set(cells.strings) - NO_VALUE)
        n_steps = int(np.count_nonzero(numbers[1:] == numbers[:-1] + 1))
        return cls(n, n_distinct, n_steps, numbers.min(), numbers.max(), not len(others), are_codes=False)

    def __add__(self, other: "Uniqueness") -> "Uniqueness":
        counts = self.n + other.n, self.n_distinct + other.n_distinct, self.n_steps + other.n_steps
        flags = self.are_whole & other.are_whole, self.are_words & other.are_words, self.are_codes & other.are_codes
        return Uniqueness(*counts, min(self.low, other.low), max(self.high, other.high), *flags)

    def is_identifier(self, name: str) -> bool:
        """By its name and hardly any repeats; or, whatever its name, as a numbering of the rows or a code for each."""
        if self.are_whole and _QUANTITY.search(name) and not is_identifier_name(name):
            return False
        if _is_named(name) and self.are_words:
            restarts = self.n_distinct >= 20 and self.n_steps >= _NEARLY_ALL * self.n  # files that each count from 1
            if restarts or (self.n > 2 and self.n_distinct >= _NEARLY_ALL * self.n):
                return True
        if self.n < 20 or self.n_distinct < self.n:
            return False
        span = self.high - self.low + 1  # a part that is held out for tuning leaves gaps in a numbering
        return self.are_codes or (self.are_whole and self.n <= span <= self.n * (3 if self.n >= 50 else 1))


def _is_named(name: str) -> bool:
    return is_identifier_name(name) or _LIKELY.search(name) is not None
