"""JSON as a table: a row for each object, and a column for each key."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice

from structmargin import limits
from structmargin.io.jsonl import json_lines
from structmargin.io.output import listed, quoted
from structmargin.io.places import LinePlaces
from structmargin.io.source import Source

from ..table import number_text
from .grid import Grid, Items, batches
from .header import is_header_row
from .numerals import Numerals
from .term_lists import TermLists, Values, find_term_lists, is_whole_numbers

_SAMPLE = 200
_DEEPEST = 32


class NativeNumber(str):
    """The text of what the file stores as a number, so that its point is known to be a decimal one."""


def json_grids(
    source: Source, part: str | None = None, features: Sequence[str] = (), columns: Collection[str] = ()
) -> Iterator[Grid]:
    """`part` is the key of the rows to read, where the file is one object with several lists of rows.

    An object with one of a model's `features` is a row itself. `columns` are all those of its training data.
    """
    is_counted = False
    read = partial(_values, source, part, features)
    for grid in record_grids(source, read(), read, features, columns):
        # Rows with few of many keys are counted ahead, so that a refusal comes before their empty cells do.
        if not is_counted and 10 * sum(column.count("") for column in grid.columns) > 9 * len(grid) * len(grid.columns):
            limits.TABLE_CELLS.check(sum(1 for _ in read()) * len(grid.columns), source.name)
            is_counted = True
        yield grid


def record_grids(
    source: Source,
    values: Values,
    again: Callable[[], Values],
    features: Sequence[str],
    known: Collection[str],
    unit: str = "line",
) -> Iterator[Grid]:
    """Numbered objects or lists as rows. Nested values become columns such as `size.width` and `vector.0`.

    `again` reads the rows once more, and `known` are the columns that training settled.
    """
    values, keys = find_term_lists(values, again, known)
    met: TermLists = {} if known else keys
    n_rows, seen = 0, dict[str, None]()
    for place, rows in batches(source, ((line, _row(source, line, value, keys, met)) for line, value in values)):
        seen.update(dict.fromkeys(chain.from_iterable(rows)))
        names = list(seen or features)
        is_named = names != _positions(len(names))
        # The last column is the label by default, so that is the key that most rows end with.
        for last, _ in Counter(next(reversed(row)) for row in rows if row).most_common(is_named):
            names.sort(key=last.__eq__)
        n_rows += len(rows)
        limits.TABLE_CELLS.check(n_rows * len(names), source.name)
        columns = [[row.get(name, "") for row in rows] for name in names]
        lists = {
            at: [cell.split(Items.BETWEEN) for cell in column]
            for at, column in enumerate(columns)
            if Items.BETWEEN in "".join(column)
        }
        place = LinePlaces(source.name, place.lines, unit=unit)
        native = (name for name, cells in zip(names, columns, strict=True) if NativeNumber in map(type, cells))
        numerals = Numerals(native=frozenset(native)) if is_named else Numerals(".")
        yield Grid(
            source,
            names if is_named else None,
            columns,
            place,
            numerals,
            is_ragged=is_named,
            lists=lists,
            term_lists=met,
        )


def _values(source: Source, part: str | None, features: Sequence[str]) -> Values:
    values = json_lines(source)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(whole := first[0][1], dict):
        return _named(source, ((first[0][0], row) for row in _unwrapped(source, whole, part, features)), features)
    return _named(source, chain(first, values), features)


def _named(source: Source, values: Values, features: Sequence[str]) -> Values:
    """Rows that are lists become objects if the first of them is a header."""
    sample = list(islice(values, _SAMPLE))
    rows = [list(map(str, row)) for _, row in sample if isinstance(row, list)]
    is_table = len(rows) == len(sample) > 1 and {len(row) for row in rows} == {len(set(rows[0]))}
    if not (is_table and is_header_row(rows[0], rows[1:], features)):
        yield from chain(sample, values)
        return
    for line, row in chain(sample[1:], values):
        if not isinstance(row, list) or len(row) != len(rows[0]):
            raise source.error(line, f"a list with a value for each of {listed(rows[0])} is needed")
        yield line, dict(zip(rows[0], row, strict=True))


def _unwrapped(source: Source, whole: dict[str, object], part: str | None, features: Sequence[str]) -> Iterable[object]:
    """The rows of a file that is one object: a data frame's columns, the rows listed under a key, or just itself."""
    columns = {key: cells for key, cells in whole.items() if isinstance(cells, dict) and "".join(cells).isdigit()}
    if whole and len(columns) == len(whole):
        index = dict.fromkeys(chain.from_iterable(columns.values()))
        limits.TABLE_CELLS.check(len(index) * len(columns), source.name)
        return ({name: cells.get(row) for name, cells in columns.items()} for row in index)
    if any(name.partition(".")[0] in whole for name in features):
        return [whole]
    if isinstance(names := whole.get("columns"), list) and isinstance(rows := whole.get("data"), list):
        if not all(isinstance(row, list) and len(row) == len(names) == len(set(map(str, names))) for row in rows):
            raise source.error(None, 'each row of "data" must have a value for each of "columns", which must differ')
        return (dict(zip(map(str, names), row, strict=True)) for row in rows)
    parts = {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows and _is_row(rows[0])}
    if part in parts:
        return parts[part]
    if len(parts) > 1:
        raise source.error(None, f"there are several lists of rows ({listed(parts)}); choose one with --sheet")
    return next(iter(parts.values()), [whole])


def _is_row(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(cell, str) for cell in value))


def _row(source: Source, line: int, value: object, keys: TermLists, met: TermLists) -> dict[str, str]:
    """A list of whole numbers under one of `keys` stays one cell, and its key is added to `met`."""
    row: dict[str, str] = {}

    def add_cells(items: Iterable[tuple[object, object]], prefix: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise source.error(line, f"the JSON is nested more than {_DEEPEST} deep, so it is no row of a table")
        for key, item in items:
            if (name := f"{prefix}{key}") in row:
                raise source.error(line, f"two values are called {quoted(name)}")
            if isinstance(item, str):
                row[name] = item if type(item) is NativeNumber else item.replace(Items.BETWEEN, " ")
            elif isinstance(item, float):
                row[name] = NativeNumber(number_text(item)) if item == item else ""
            elif isinstance(item, list) and all(isinstance(part, str) for part in item):
                row[name] = Items.of(item)
            elif isinstance(item, list) and name in keys and is_whole_numbers(item):
                row[name] = Items.of(map(str, item))
                met.setdefault(name)
            elif isinstance(item, dict | list):
                inner = item.items() if isinstance(item, dict) else enumerate(item)
                add_cells(inner, f"{name}.", depth + 1)
            else:
                row[name] = "" if item is None else str(item).lower() if isinstance(item, bool) else str(item)

    if isinstance(value, dict):
        add_cells(value.items(), "", 0)
    elif isinstance(value, (list, str)):
        cells = [value] if isinstance(value, str) else value
        add_cells(zip(_positions(len(cells)), cells, strict=False), "", 0)
    else:
        raise source.error(line, f"an object with a key for each column is needed, not {quoted(json.dumps(value))}")
    return row


@lru_cache(8)
def _positions(width: int) -> list[str]:
    """The names of the cells of a row that is a list."""
    return [f"[{at}]" for at in range(width)]
