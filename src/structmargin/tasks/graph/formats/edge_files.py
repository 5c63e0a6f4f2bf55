"""A file of edges: a table with the names of two nodes in each row, and perhaps the edge's features."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from structmargin.errors import ExampleError
from structmargin.io.output import counted, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source
from structmargin.tables.cells import Cells
from structmargin.tables.columns import find_columns, name_key
from structmargin.tables.encoders import read_values
from structmargin.tables.formats.arrow import arrow_grids
from structmargin.tables.formats.detection import detect_format
from structmargin.tables.formats.grid import Grid
from structmargin.tables.formats.header import delimited_grids
from structmargin.tables.formats.json_table import json_grids
from structmargin.tables.identifiers import is_identifier_name
from structmargin.tables.numbers import NUMBERS
from structmargin.tables.table import canonical, folded, is_number, objects

from .json_graphs import edge_columns

_END_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"), ("start", "end"), ("u", "v"), ("node1", "node2"))


class EdgeFile:
    """The cells of a file of edges, before it is known whether the first row is a header."""

    def __init__(self, source: Source) -> None:
        self.source, grids = source, list(_grids(source))
        self.names = grids[-1].names if grids else None
        width = len(grids[-1].columns) if grids else 2
        if width < 2:
            raise source.error(None, "an edge needs two columns, one for each of its nodes")
        self.columns = [list(chain.from_iterable(_column(grid, at) for grid in grids)) for at in range(width)]
        self.lines = np.concatenate([np.zeros(0, np.int64), *(grid.place.lines for grid in grids)])
        filled = np.array([bool("".join(row).strip()) for row in zip(*self.columns, strict=True)], bool)
        self.columns, self.lines = [list(compress(column, filled)) for column in self.columns], self.lines[filled]
        self._numerals = grids[0].numerals if grids else None

    def named(self) -> set[str]:
        """All that the first two columns hold below the first row."""
        return set(map(canonical, {cell for column in self.columns[:2] for cell in column[1:]}))

    def _take_header(self, numbers: "NodeNumbers") -> None:
        """The first row is a header if it holds neither a node nor a number."""
        first = [column[0].strip() for column in self.columns if column]
        is_header = first and not any(is_number(cell) or numbers(cell) >= 0 for cell in first[:2])
        if self.names is None and is_header:
            self.names, self.columns, self.lines = first, [column[1:] for column in self.columns], self.lines[1:]

    def edges(self, numbers: "NodeNumbers", reading: Reading, training: bool) -> "Edges":
        """Training adds to `reading` the features' columns and decimal marks."""
        self._take_header(numbers)
        names = self.names or [f"column {at + 1}" for at in range(len(self.columns))]
        keys = [name_key(name) for name in names]
        pair = next(([keys.index(a), keys.index(b)] for a, b in _END_NAMES if a in keys and b in keys), None)
        pair = pair or ([1, 2] if not names[0] and len(names) > 2 else [0, 1])
        ends = np.array([list(map(numbers, self.columns[at])) for at in pair], np.int64).T.reshape(-1, 2)
        for row, side in () if reading.get("subgraph") else np.argwhere(ends < 0)[:1]:
            cause = f"the edge leads to {quoted(self.columns[pair[side]][row])}, which is not among the nodes"
            advice = "To leave out such edges, give --subgraph" + ", or name more nodes with --known" * (not training)
            raise self.source.error(int(self.lines[row]), f"{cause}{numbers.hint}. {advice}")
        kept = (ends >= 0).all(axis=1)
        if len(ends) and not kept.any():
            raise self.source.error(None, f"no edge joins two of the nodes{numbers.hint}")
        for row in np.flatnonzero(kept & (ends[:, 0] == ends[:, 1]))[:1]:
            cause = f"the edge is a loop: it joins {quoted(self.columns[pair[0]][row])} to itself"
            raise self.source.error(int(self.lines[row]), cause)
        others = [at for at, name in enumerate(names) if at not in pair and name and not is_identifier_name(name)]
        others = [at for at in others if not _says_nothing(self.columns[at])]
        features = self._features(names, others, reading, training) if len(ends) else None
        return Edges(ends[kept], None if features is None else features[kept])

    def _features(self, names: list[str], others: list[int], reading: Reading, training: bool) -> np.ndarray | None:
        wanted = edge_columns(reading) if "edge_features" in reading else [names[at] for at in others]
        places = find_columns(wanted, names)
        is_unnamed = self.names is None or all(name.startswith("column ") for name in wanted)
        if None in places and is_unnamed and len(others) == len(wanted):
            places = list(others)
        marks = reading.setdefault("edge_marks", {}) if training else dict(reading.get("edge_marks", {}))
        if training:
            reading["edge_features"] = wanted or ["none"]
        columns = []
        for name, at in zip(wanted, places, strict=True):
            if at is None:
                raise self.source.error(
                    None, f"the edges' feature {quoted(name)} is not among its {counted(len(names), 'column')}"
                )
            columns.append(self._numbers(name, self.columns[at], marks, training))
        return np.column_stack(columns) if columns else None

    def _numbers(self, name: str, cells: list[str], marks: dict[str, str], training: bool) -> np.ndarray:
        assert self._numerals is not None
        try:
            floats = self._numerals.floats({name: cells}, marks, learn=training)
            values = read_values(Cells(name, floats.get(name, objects(cells))), NUMBERS, marks.get(name, ""))
            for row in np.flatnonzero(~np.isfinite(values))[:1]:
                raise ExampleError(row, f"the column {quoted(name)} holds {quoted(cells[row])}, not a number")
        except ExampleError as error:
            advice = ". Choose the edges' features with --edge-features, or `none`" * training
            raise self.source.error(int(self.lines[error.example]), f"{error.cause}{advice}") from None
        return values


class Edges(NamedTuple):
    ends: np.ndarray
    features: np.ndarray | None


class NodeNumbers:
    """Finds a node by its name, or else by another spelling of it, such as `7.0` for `7` or `Ann` for `ann`.

    An unknown one is -1.
    """

    def __init__(self, names: Sequence[str], hint: str = "") -> None:
        self.hint, self._exact = hint, {name: number for number, name in enumerate(names) if name}
        self._loose: dict[str, int] = {}
        for number, key in enumerate(map(_loose_key, names)):
            if key:
                self._loose[key] = number
        if len(self._loose) < len(self._exact):  # Spelling tells some nodes apart, so it must be followed.
            self._loose = {}

    def __call__(self, cell: str) -> int:
        number = self._exact.get(cell.strip())
        return self._loose.get(_loose_key(cell), -1) if number is None else number


def _says_nothing(cells: list[str]) -> bool:
    """Whether all edges have the same text without a digit, such as Gephi's `Undirected` or NetworkX's `{}`."""
    return len(set(cells)) == 1 and not any(map(str.isdigit, cells[0]))


def _loose_key(name: str) -> str:
    return folded(canonical(name))


def _grids(source: Source) -> Iterator[Grid]:
    format = detect_format(source, ("jsonl", "parquet", "table"))
    if format != "table":
        return json_grids(source) if format == "jsonl" else arrow_grids(source)
    if source.is_workbook:
        return delimited_grids(source, {"header": False}, None)
    # Lists of edges often open with comments. Blank lines in their place keep the numbers of the other lines.
    text = "\n".join(
        "" if line.startswith(("# ", "#\t", "% ")) or line in ("#", "%") else line for line in source.text().split("\n")
    )
    return delimited_grids(Source.from_text(text, source.name), {"header": False}, None) if text.strip() else iter(())


def _column(grid: Grid, at: int) -> Sequence[str]:
    return grid.columns[at] if at < len(grid.columns) else [""] * len(grid)
