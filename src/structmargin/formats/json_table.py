"""JSON Lines as a table: a row for each object, a column for each key."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from .. import limits
from ..tables.table import number_text
from .grid import Grid, batches
from .jsonl import json_lines
from .numerals import Numerals
from .output import listed, quoted
from .source import Source

_DEEPEST = 32
_SPARSE = 10
# Keeps the items of a list of texts apart inside a cell. To the text's features it is a space.
_BETWEEN = "\x1f"


def json_grids(source: Source, part: str | None = None, features: Sequence[str] = ()) -> Iterator[Grid]:
    """Nested objects and lists of numbers become columns such as `size.width` and `vector.0`.

    `part` is the key of the rows to read, where the file is one object with several lists of rows. An object
    with one of a model's `features` is a row itself.
    """
    numerals, n_rows, all_names = Numerals("."), 0, set[str]()
    is_counted = False
    for place, rows in batches(source, _rows(source, _values(source, part, features))):
        names = list(dict.fromkeys(name for row in rows for name in row))
        is_named = names != [f"[{at}]" for at in range(len(names))]
        if is_named:  # the last column is the label by default, so it is the key that most rows end with
            [(last, _)] = Counter(next(reversed(row)) for row in rows).most_common(1)
            names.sort(key=last.__eq__)
        all_names.update(names)
        if not is_counted:
            # Rows with few of many keys are counted ahead, so that a refusal comes before their empty cells do.
            is_counted = len(rows) * len(names) > _SPARSE * sum(map(len, rows))
            n_rows = sum(1 for _ in _values(source, part, features)) if is_counted else n_rows + len(rows)
        limits.TABLE_CELLS.check(n_rows * len(all_names), source.name)
        columns = [[row.get(name, "") for row in rows] for name in names]
        lists = {
            at: [cell.split(_BETWEEN) for cell in column]
            for at, column in enumerate(columns)
            if _BETWEEN in "".join(column)
        }
        yield Grid(source, names if is_named else None, columns, place, numerals, is_ragged=is_named, lists=lists)


def _values(source: Source, part: str | None, features: Sequence[str]) -> Iterator[tuple[int, Any]]:
    values = json_lines(source)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(whole := first[0][1], dict):
        return ((first[0][0], row) for row in _unwrapped(source, whole, part, features))
    return chain(first, values)


def _unwrapped(source: Source, whole: dict[str, Any], part: str | None, features: Sequence[str]) -> list[Any]:
    """The rows of a file that is one object: those listed under a key, a data frame's columns, or just itself."""
    if whole and all(isinstance(cells, dict) and cells and all(map(str.isdigit, cells)) for cells in whole.values()):
        index = dict.fromkeys(chain.from_iterable(whole.values()))
        limits.TABLE_CELLS.check(len(index) * len(whole), source.name)
        return [{name: cells.get(row) for name, cells in whole.items()} for row in index]
    if any(name.partition(".")[0] in whole for name in features):
        return [whole]
    names = whole.get("columns")
    if isinstance(names, list) and isinstance(rows := whole.get("data"), list):
        if not all(isinstance(row, list) and len(row) == len(names) == len(set(map(str, names))) for row in rows):
            raise source.error(None, 'each row of "data" must have a value for each of "columns", which must differ')
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = [key for key, rows in whole.items() if isinstance(rows, list) and rows and _is_row(rows[0])]
    if part in parts:
        return whole[part]
    if len(parts) > 1:
        raise source.error(None, f"there are several lists of rows ({listed(parts)}); choose one with --sheet")
    return whole[parts[0]] if parts else [whole]


def _is_row(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(cell, str) for cell in value))


def _rows(source: Source, values: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, str]]]:
    for line, value in values:
        if isinstance(value, list):
            value = {f"[{at}]": item for at, item in enumerate(value)}
        elif isinstance(value, str):
            value = {"[0]": value}
        if not isinstance(value, dict) or not value:
            raise source.error(line, f"an object with a key for each column is needed, not {quoted(json.dumps(value))}")
        row: dict[str, str] = {}
        for name, cell in _cells(source, line, value, "", 0):
            if name in row:
                raise source.error(line, f"two values are called {quoted(name)}")
            row[name] = cell
        if not row:
            raise source.error(line, "the object holds no values")
        yield line, row


def _cells(source: Source, line: int, value: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _DEEPEST:
        raise source.error(line, f"the JSON is nested more than {_DEEPEST} deep, so it is no row of a table")
    for key, item in value.items():
        name = f"{prefix}{key}"
        if isinstance(item, str):
            yield name, item.replace(_BETWEEN, " ")
        elif isinstance(item, list) and all(isinstance(part, str) for part in item):
            yield name, _BETWEEN.join(item)
        elif isinstance(item, dict | list):
            yield from _cells(
                source, line, item if isinstance(item, dict) else dict(enumerate(item)), f"{name}.", depth + 1
            )
        elif isinstance(item, float):
            yield name, number_text(item)
        else:
            yield name, "" if item is None else json.dumps(item)
