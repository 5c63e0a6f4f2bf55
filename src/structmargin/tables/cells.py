"""One column's cells, seen as numbers, as dates, as distinct values or as terms."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from structmargin.errors import ExampleError

from .notation import NO_ROWS, Notation, Parsed
from .table import MISSING, as_strings, canonical
from .terms import TermCounts


def _as_written(cell: str) -> str:
    cell = cell.strip()
    if not cell.isascii():
        return unicodedata.normalize("NFC", cell).replace("\u00a0", " ")
    return cell.lower() if cell in ("True", "TRUE", "False", "FALSE") else cell


def _unless_missing(cell: str) -> str:
    return "" if (cell := _as_written(cell)) in MISSING else cell


# How a cell becomes a category or a text, with "" for a missing one. Models of format 1 have the canonical spelling.
SPELLINGS = {"declared": _as_written, "plain": _unless_missing, "canonical": canonical}


class Cells:
    """Each view of the column is made once. `kind` is what the table's source declares."""

    def __init__(self, name: str, column: np.ndarray, ngrams: int = 1, kind: str | None = None) -> None:
        self.name, self.column, self.ngrams, self.kind = name, column, ngrams, kind
        self.is_float = column.dtype != object
        self._distinct: dict[str, tuple[list[str], np.ndarray]] = {}
        self._terms: dict[str, TermCounts] = {}
        self._parsed: dict[tuple[str, str], Parsed] = {}

    @cached_property
    def strings(self) -> list[str]:
        return as_strings(self.column).tolist()

    @property
    def written(self) -> Sequence[str]:
        """The cells that a convention has a say in, which floats are not."""
        return () if self.is_float else self.strings

    def distinct(self, spelling: str) -> tuple[list[str], np.ndarray]:
        """The distinct values, and each cell's position among them."""
        if spelling not in self._distinct:
            cells, spell, values = self.strings, SPELLINGS[spelling], dict[str, int]()
            codes = {cell: values.setdefault(spell(cell), len(values)) for cell in dict.fromkeys(cells)}
            self._distinct[spelling] = list(values), np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells))
        return self._distinct[spelling]

    def term_counts(self, spelling: str) -> TermCounts:
        """The terms of each distinct value."""
        if spelling not in self._terms:
            self._terms[spelling] = TermCounts.of(self.distinct(spelling)[0], self.ngrams, spelling != "canonical")
        return self._terms[spelling]

    def parsed(self, notation: Notation, convention: str = "") -> Parsed:
        if self.is_float and notation.kind == "number":
            return Parsed(self.column, NO_ROWS, set())
        if (key := (notation.kind, convention)) not in self._parsed:
            self._parsed[key] = notation.read(self.strings, convention)
        return self._parsed[key]

    def fault(self, notation: Notation, convention: str = "") -> ExampleError | None:
        """What keeps this from being a column of numbers, or of dates."""
        values, others, _ = self.parsed(notation, convention)
        for row in others[:1]:
            cause = f"column {self.name!r} holds {notation.kind}s, but {self.strings[row][:40]!r} is not one"
            return ExampleError(row, cause)
        for row in np.flatnonzero(np.isinf(values))[:1]:
            cause = f"column {self.name!r} holds {self.column[row]}, which is not a finite number"
            return ExampleError(row, f"{cause}; a missing value is an empty cell")
        return None
