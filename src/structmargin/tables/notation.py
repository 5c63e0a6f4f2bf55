"""What numbers and dates share: some cells have two readings, and a convention of the schema chooses between them."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structmargin.errors import ExampleError

from .table import MISSING

# Among numbers and dates these are missing too. Among categories they may be values.
NO_VALUE = MISSING | {"nan", "-nan", "NaN", "NAN", "NaT", "None", "<NA>", "na", "N/a", "Null", "#n/a"}
NO_ROWS = np.zeros(0, np.int64)


class Parsed(NamedTuple):
    """A column's values, with NaN for missing cells and for `others`, the rows that hold something else.

    `shown` has the conventions that are evident from cells with one reading.
    """

    values: np.ndarray
    others: np.ndarray
    shown: Set[str]


def parse_distinct(cells: Sequence[str], parse: Callable[[str], tuple[float, str] | None]) -> Parsed:
    """Apply `parse` once to each distinct cell. It gives the value and the convention shown, or None."""
    values, others, shown = dict.fromkeys(cells, np.nan), set[str](), set[str]()
    for cell in values:
        if (bare := cell.strip()) in NO_VALUE:
            continue
        if len(bare) <= 400 and (found := parse(bare)):
            values[cell] = found[0]
            shown.add(found[1])
        else:
            others.add(cell)
    if len(others) == len(values):  # as in a column of text
        return Parsed(np.full(len(cells), np.nan), np.arange(len(cells)), set())
    rows = np.flatnonzero(np.fromiter(map(others.__contains__, cells), bool, len(cells))) if others else NO_ROWS
    return Parsed(np.fromiter(map(values.__getitem__, cells), np.float64, len(cells)), rows, shown - {""})


@dataclass(frozen=True)
class Notation:
    """How one kind of cell is read. The convention "" means that none is known."""

    kind: str
    conventions: tuple[str, str]
    read: Callable[[Sequence[str], str], Parsed]
    first_ambiguous: Callable[[Sequence[str]], int | None]
    usual: Callable[[str], str]  # the convention that an ambiguous cell has when nothing speaks against it, or ""
    ambiguity: str
    question: str
    parameter: str  # of `TableFeatures`; the option has the same name

    def doubt(self, row: int, column: str, cell: str, reason: str = "") -> ExampleError:
        option = "--" + self.parameter.replace("_", "-")
        options = " or ".join(f"{option} {convention}" for convention in self.conventions)
        in_python = f"convert the cells to {self.kind}s" + ("" if reason else f", or train with `{self.parameter}`")
        cause = f"{cell.strip()!r} in column {column!r} {self.ambiguity}{reason}"
        return ExampleError(row, f"{cause}. {self.question}, with {options} (in Python, {in_python})")

    def refuse_other_dialect(self, columns: Iterable[tuple[str, Sequence[str], Set[str], str]]) -> None:
        """Stop at an ambiguous cell of input that plainly follows another convention than the schema.

        Each column is given by its name, its cells, the conventions that they show and the schema's convention.
        """
        columns = list(columns)
        if any(convention and shown - {convention} for _, _, shown, convention in columns):
            for name, cells, _, _ in columns:
                if (row := self.first_ambiguous(cells)) is not None:
                    reason = f", and the {self.kind}s beside it are written otherwise than the training data's"
                    raise self.doubt(row, name, cells[row], reason)


def only(conventions: Set[str]) -> str:
    """The convention, if there is exactly one."""
    return min(conventions) if len(conventions) == 1 else ""
