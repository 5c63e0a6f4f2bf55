"""Sequences in a table: a row for each token, and a column that names each row's sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...formats.conll import WORD_NAMES
from ...formats.layout import column_names
from ...formats.output import csv_line, listed, quoted
from ...formats.records import Records, read_records
from ...formats.sentences import checked_places, split_at
from ...formats.source import Source
from ...tables.table import Table, as_strings, find_columns, name_key, objects
from .base import Examples
from .sequence_formats import SEQUENCE_NAMES
from .sequence_schema import Request


@dataclass
class _Rows:
    table: Table
    typed: Table  # every column of the file, as it was typed
    labels: list[str]
    lines: np.ndarray

    def __getitem__(self, rows: slice) -> "_Rows":
        return _Rows(self.table[rows], self.typed[rows], self.labels[rows], self.lines[rows])

    def __add__(self, other: "_Rows") -> "_Rows":
        table, typed = Table.concat([self.table, other.table]), Table.concat([self.typed, other.typed])
        return _Rows(table, typed, self.labels + other.labels, np.r_[self.lines, other.lines])


def read_table(request: Request) -> Iterator[Examples]:
    """A sequence is a run of rows with the same name. A blank name continues the one above."""
    source, reading, purpose, task, wanted = request.source, request.reading, request.purpose, request.task, None
    if task and "layout" not in reading:
        if not reading.get("sequence"):
            raise source.error(None, "say with --sequence which column names each row's sequence")
        wanted = [*task.encoder.input_names, reading["sequence"]]
    held, key = None, ""
    for records in read_records(source, reading, purpose, wanted):
        table, place = Table.from_any(records.X), records.place
        if len(records.label_names) > 1:
            raise source.error(None, "a token has one label, so --label takes one column")
        labels = [""] * len(table) if records.labels is None else records.labels[:, 0].tolist()
        typed, names = _as_typed(records, table)
        is_first = request.decides
        key = key or _key_column(source, table, reading)
        if is_first and (words := _word_column(table, key)):
            request.schema.words, request.schema.n_inputs = words, len(table.names) - 1
        if is_first:
            request.schema.sequence = key
        if words := request.schema.words:  # `007` and `1,5` are words like any other
            table = Table(table.names, [typed.columns[typed.names.index(names[name])] for name in table.names])
        rows = _Rows(table, typed, labels, np.asarray(getattr(place, "lines", ())))
        held = rows if held is None else held + rows
        if last := _offsets(held.table, key)[-2]:
            yield _examples(source, held[:last], key, words)
            held = held[last:]
    if held is not None:
        yield _examples(source, held, key, words)


def _as_typed(records: Records, table: Table) -> tuple[Table, dict[str, str]]:
    """The file's own columns, and what each of the model's is called among them."""
    if records.cells is None or records.cells[0].is_ragged:
        return Table(table.names, list(map(as_strings, table.columns))), {name: name for name in table.names}
    grid, features = records.cells
    known = {at: name for name, at in features.items()}
    names = column_names(grid) if grid.names else [known.get(at, name) for at, name in enumerate(column_names(grid))]
    called = {name: names[at] for name, at in features.items() if at is not None}
    return Table(names, list(map(objects, grid.columns))), called


def _word_column(table: Table, key: str) -> str:
    """The column of words, if there is one and no other holds numbers, which text features could not use."""
    inputs = {name: column for name, column in zip(table.names, table.columns, strict=True) if name != key}
    if any(column.dtype != object for column in inputs.values()):
        return ""
    return next((name for name in inputs if name_key(name) in WORD_NAMES), "")


def _key_column(source: Source, table: Table, reading: dict[str, Any]) -> str:
    if given := reading.get("sequence"):
        columns = reading.get("layout", {}).get("columns", [])
        numbered = {str(number): name for number, name in enumerate(columns, 1)}
        at = find_columns([given if given in table.names else numbered.get(given, given)], table.names)[0]
    else:
        at = next((at for at, name in enumerate(table.names) if name_key(name) in SEQUENCE_NAMES), None)
    if at is None:
        cause = f"there is no column {quoted(given)}" if given else "no column is known to name each row's sequence"
        raise source.error(None, f"{cause}; give --sequence one of {listed(table.names)}")
    return table.names[at]


def _offsets(table: Table, key: str) -> np.ndarray:
    names = as_strings(table.columns[table.names.index(key)])
    filled = np.flatnonzero(names != "")
    return np.r_[0, filled[1:][names[filled[1:]] != names[filled[:-1]]], len(table)]


def _examples(source: Source, rows: _Rows, key: str, words: str) -> Examples:
    table, offsets = rows.table, _offsets(rows.table, key)
    inputs = {name: column for name, column in zip(table.names, table.columns, strict=True) if name != key}
    features: Any = Table(list(inputs), list(inputs.values()), table.kinds, table.named)
    if words:
        cells = [[cell.strip() for cell in inputs[name]] for name in sorted(inputs, key=lambda name: name != words)]
        features = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
    X = [features[start:end] for start, end in pairwise(offsets.tolist())]
    place = checked_places(source, rows.lines, offsets)
    return Examples(X, split_at(offsets, rows.labels), place, source=("table", partial(_write, rows.typed)))


def _write(table: Table, added: dict[str, list[str]], with_header: bool) -> str:
    rows = zip(*table.columns, *added.values(), strict=True)
    return "".join(map(csv_line, [[*table.names, *added], *rows] if with_header else rows))
