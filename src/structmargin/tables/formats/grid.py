"""A chunk of any tabular file, before its labels are told from its features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from structmargin.io.places import LinePlaces
from structmargin.io.source import Source

from ..columns import numbered_names, resolve_columns
from .numerals import Numerals
from .term_lists import TermLists

T = TypeVar("T", list[str], dict[str, str])
_CHUNK_CELLS = 1 << 18
_FEWEST_ROWS = 32  # of a very wide table, since each chunk has a cost for each column
# A text counts as one more cell for each run of this many characters.
_CELL_LENGTH = 16


class Items(str):
    """A cell that the file stores as a list of texts. To a text's features, what stands between them is a space."""

    BETWEEN = "\x1f"

    @classmethod
    def of(cls, items: Iterable[str]) -> "Items":
        return cls(cls.BETWEEN.join(items))

    @property
    def items(self) -> list[str]:
        return self.split(self.BETWEEN) if self else []


@dataclass(eq=False)
class Grid:
    """Columns of raw cells. `names` is None without a header.

    `kinds` and `taxonomy` are what the file declares, and `label` is the column that it marks as such. In a file that
    `is_ragged`, a chunk may lack columns or bring new ones; `lists` has the columns whose cells were lists of texts.
    `term_lists` names those whose cells were lists of whole numbers.
    """

    source: Source
    names: list[str] | None
    columns: Sequence[Sequence[str]]
    place: LinePlaces
    numerals: Numerals
    kinds: dict[int, str] = field(default_factory=dict)
    taxonomy: list[str] | None = None
    label: int | None = None
    is_ragged: bool = False
    lists: dict[int, list[list[str]]] = field(default_factory=dict)
    term_lists: TermLists = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.place.lines)

    @cached_property
    def column_names(self) -> list[str]:
        """A name for every column. One that the file does not name is called by its number."""
        numbered = numbered_names(len(self.columns))
        taken = set(names := self.names or [""] * len(numbered))
        return [name or number + "?" * (number in taken) for name, number in zip(names, numbered, strict=True)]

    def resolve(self, wanted: object, option: str) -> list[int]:
        """The columns that an option gives."""
        return resolve_columns(wanted, self.column_names, f"{self.source.name}: {option}")

    def take(self, rows: Sequence[int]) -> "Grid":
        columns = [[cells[row] for row in rows] for cells in self.columns]
        lists = {at: [cells[row] for row in rows] for at, cells in self.lists.items()}
        return replace(
            self, columns=columns, lists=lists, place=replace(self.place, lines=self.place.lines[list(rows)])
        )


def batches(source: Source, rows: Iterable[tuple[int, T]]) -> Iterator[tuple[LinePlaces, list[T]]]:
    """Numbered rows in chunks of bounded size."""
    lines, batch, size = list[int](), list[T](), 0
    for line, row in rows:
        lines.append(line)
        batch.append(row)
        size += len(row) + len("".join(row.values() if isinstance(row, dict) else row)) // _CELL_LENGTH
        if size >= _CHUNK_CELLS and size >= _FEWEST_ROWS * len(row):
            yield LinePlaces(source.name, np.array(lines, np.int64)), batch
            lines, batch, size = [], [], 0
    if batch:
        yield LinePlaces(source.name, np.array(lines, np.int64)), batch
