"""ARFF files of sparse rows of numbers, such as bags of words, which stay sparse as they are read."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.io.output import quoted
from structmargin.io.places import LinePlaces
from structmargin.io.source import Source
from structmargin.ragged import bounds_of

from ..table import is_number, number_text, objects
from .arff import Attribute, content_lines, read_attributes, row_cells
from .grid import Grid, batches
from .numerals import Numerals


class SparseColumns(Sequence[Sequence[str]]):
    """Sparse rows as the columns of a grid. A column's cells are written out only when it is asked for."""

    def __init__(self, rows: SparseRows) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return self._rows.n_features

    @cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each column starts, and the rows and the texts of the entries in that order."""
        rows, order = self._rows, np.argsort(self._rows.indices, kind="stable")
        values, codes = np.unique(rows.values[order], return_inverse=True)
        owners = np.repeat(np.arange(len(rows)), np.diff(rows.indptr))[order]
        starts = bounds_of(np.bincount(rows.indices, minlength=len(self)))
        return starts, owners, objects(list(map(number_text, values.tolist())))[codes]

    @overload
    def __getitem__(self, at: int) -> Sequence[str]: ...

    @overload
    def __getitem__(self, at: slice) -> Sequence[Sequence[str]]: ...

    def __getitem__(self, at: int | slice) -> Sequence[str] | Sequence[Sequence[str]]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        (starts, owners, texts), column, cells = self._by_column, range(len(self))[at], ["0"] * len(self._rows)
        own = slice(starts[column], starts[column + 1])
        for row, text in zip(owners[own].tolist(), texts[own].tolist(), strict=True):
            cells[row] = text
        return cells

    def select(self, columns: Sequence[int | None]) -> SparseRows:
        """The rows, with only these columns and in their order."""
        rows, numbers = self._rows, np.full(len(self), -1)
        for number, at in enumerate(columns):
            if at is not None:
                numbers[at] = number
        kept = numbers[rows.indices] >= 0
        return SparseRows(bounds_of(kept)[rows.indptr], numbers[rows.indices[kept]], rows.values[kept], len(columns))


def holds_sparse_numbers(source: Source, any_rows: bool) -> bool:
    """Whether all attributes are numbers or {0,1}, none is missing and, unless `any_rows`, the first row is sparse."""
    lines = content_lines(source)
    if not all(item.kind == "number" or item.values == ["0", "1"] for item in read_attributes(source, lines)):
        return False
    first = next(lines, (0, ""))[1]
    return (any_rows or first.startswith("{")) and "?" not in first and not any("?" in line for _, line in lines)


def sparse_arff_grids(source: Source) -> Iterator[Grid]:
    lines = content_lines(source)
    attributes = read_attributes(source, lines)
    names, is_flag = [item.name for item in attributes], np.array([bool(item.values) for item in attributes])
    for place, batch in batches(source, ((number, [line]) for number, line in lines)):
        texts = [line for [line] in batch]
        rows = _plain_rows(texts, is_flag) or _checked_rows(source, place, texts, attributes)
        yield Grid(source, names, SparseColumns(rows), place, Numerals("."))


def _plain_rows(lines: list[str], is_flag: np.ndarray) -> SparseRows | None:
    """The fast way, for sparse rows with nothing wrong or unusual about them."""
    rows = [line[1:-1].replace(",", " ").split() for line in lines if line[0] + line[-1] == "{}" and "_" not in line]
    if len(rows) < len(lines) or any(len(row) % 2 for row in rows):
        return None
    try:
        indices = np.array([int(index) for row in rows for index in row[::2]], np.int32)
        values = np.array([float(value) for row in rows for value in row[1::2]], np.float64)
    except (ValueError, OverflowError):
        return None
    if indices.min(initial=0) < 0 or indices.max(initial=0) >= len(is_flag) or not np.isfinite(values).all():
        return None
    sizes = [len(row) // 2 for row in rows]
    are_rising = (np.diff(np.repeat(np.arange(len(rows)), sizes) * len(is_flag) + indices) > 0).all()
    is_sound = are_rising and np.isin(values[is_flag[indices]], (0, 1)).all()
    return SparseRows(bounds_of(sizes), indices, values, len(is_flag)) if is_sound else None


def _checked_rows(source: Source, place: LinePlaces, lines: list[str], attributes: list[Attribute]) -> SparseRows:
    zeros, indices, values, sizes = ["0"] * len(attributes), list[int](), list[float](), list[int]()
    for number, line in zip(place.lines.tolist(), lines, strict=True):
        entries = [(at, cell) for at, cell in enumerate(row_cells(source, number, line, zeros)) if cell != "0"]
        for at, cell in entries:
            name, _, declared = attributes[at]
            if not (cell == "1" if declared else is_number(cell) and math.isfinite(float(cell))):
                wanted = "0 or 1" if declared else "a finite number"
                raise source.error(number, f"{quoted(name)} is {quoted(cell)}, which is not {wanted}")
            indices.append(at)
            values.append(float(cell))
        sizes.append(len(entries))
    return SparseRows(bounds_of(sizes), np.array(indices), np.array(values), len(attributes))
