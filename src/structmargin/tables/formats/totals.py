"""Rows of totals, which spreadsheets put below a table and which are no examples."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..columns import name_key
from ..notation import NO_VALUE
from ..numbers import looks_numeric, parse_number
from .grid import Grid

_WORDS = "total|totals|grand total|subtotal|sum|average|mean|summe|gesamt|gesamtergebnis|totale|totaal|somme|suma|合計"
_SPELLINGS = {
    before + spell(word) + after
    for word in _WORDS.split("|")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for before in ("", " ")
    for after in ("", ":", " ")
}


class Totals:
    """Keeps the sums of one file's columns, by which a row of totals is told from an example called "Total"."""

    def __init__(self) -> None:
        self._n_rows = 0
        self._sums: dict[int, float] = defaultdict(float)

    def add(self, n_rows: int, columns: dict[int, np.ndarray]) -> None:
        self._n_rows += n_rows
        for at, values in columns.items():
            total = float(values.sum())  # This is several times quicker than `nansum`, where nothing is missing.
            self._sums[at] += float(np.nansum(values)) if math.isnan(total) else total

    def pieces(self, grid: Grid) -> Iterator[Grid]:
        """The grid without its rows of totals. The caller calls `add` for each piece before it asks for the next."""
        start = 0
        for row in _candidates(grid):
            if row > start:
                yield grid.take(range(start, row))
            cells = [column[row].strip() for column in grid.columns]
            is_last = not any(cell.strip() for column in grid.columns for cell in column[row + 1 : row + 3])
            start = row + (self._n_rows >= 2 and ((is_last and "" in cells) or self._adds_up(cells)))
            if start > row:
                grid.source.warn(int(grid.place.lines[row]), "this row is left out, as a row of totals")
        if start < len(grid):
            yield grid.take(range(start, len(grid))) if start else grid

    def _adds_up(self, cells: list[str]) -> bool:
        """Whether a cell holds its column's sum, or the only number is the count of the rows above."""
        numbers = {at: [parse_number(cell, mark) for mark in ".,"] for at, cell in enumerate(cells)}
        values = [(at, number[0]) for at, readings in numbers.items() for number in readings if number]
        if {value for _, value in values} == {self._n_rows}:
            return True
        return any(value and math.isclose(value, self._sums[at], rel_tol=1e-3) for at, value in values)


def _candidates(grid: Grid) -> list[int]:
    """The rows with a word such as "Total" near their start, some numbers, and nothing else."""
    if any(name_key(name) in ("word", "token") for name in grid.names or ()):  # there, "total" is a word like any other
        return []
    columns = [cells for cells in grid.columns[:3] if not _SPELLINGS.isdisjoint(cells)]
    found = []
    for row in sorted({row for cells in columns for row, cell in enumerate(cells) if cell in _SPELLINGS}):
        filled = [column[row] for column in grid.columns if column[row].strip() not in NO_VALUE]
        if len(filled) > 1 and sum(map(looks_numeric, filled)) == len(filled) - 1:
            found.append(row)
    return found
