"""Delimited files as grids: whether the first row names the columns, and what it calls them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from ..tables.table import MISSING, find_columns, name_key
from .delimited import ONE_COLUMN, Row, best_fit, choose_delimiter, read_rows
from .grid import Grid, batches
from .layout import LABEL_NAMES, Layout, choices
from .numerals import Numerals, looks_numeric
from .output import listed
from .source import Source

_SAMPLE = 1000
_LONGEST_NAME = 4  # words


def delimited_grids(source: Source, reading: Mapping[str, Any], layout: Layout | None) -> Iterator[Grid]:
    delimiter = None if source.is_workbook else _delimiter(source, reading.get("delimiter"), layout)
    rows = read_rows(source, delimiter, reading.get("sheet"))
    sample = list(islice(rows, _SAMPLE))
    numerals = Numerals(reading.get("decimal"), delimiter == ";")
    header = reading.get("header")
    if header is None:
        header = _has_header(source, sample, choices(reading.get("label")), layout)
    names = _names(source, sample[0]) if header else None
    body = _without_repeats(source, chain(sample[1:], rows), sample[0][1]) if header else chain(sample, rows)
    for place, batch in batches(source, body):
        yield Grid(source, names, list(zip(*batch, strict=True)), place, numerals)


def names_column(source: Source, name: str) -> bool:
    """Whether the file starts with a header that has this name in it."""
    delimiter = best_fit(source).delimiter
    lines = source.head.split("\n", 20)[:20] if delimiter not in (" ", ONE_COLUMN) else []
    return any(name_key(name) == name_key(cell.strip(' "')) for line in lines for cell in line.split(delimiter))


def _delimiter(source: Source, given: str | None, layout: Layout | None) -> str:
    """As `choose_delimiter`, but for a model of one column the commas and spaces in its texts split nothing."""
    if given is not None or layout is None or len(layout.features) > 1:
        return choose_delimiter(source, given)
    fit, first = best_fit(source), source.head.lstrip().partition("\n")[0]
    if name_key(first.strip(' "')) == name_key(layout.features[0]):
        return ONE_COLUMN
    is_even = fit.width == len(layout.columns) and fit.share > 0.9
    is_table = is_even and (fit.delimiter == "\t" or source.suffix == ".csv" or not layout.is_text)
    # A CSV file of several even columns is not a list of texts, whatever the columns are called.
    is_table |= (
        source.suffix in (".csv", ".tsv") and fit.delimiter != " " and fit.share > 0.9 and source.head.count("\n") > 5
    )
    return choose_delimiter(source) if is_table or names_column(source, layout.features[0]) else ONE_COLUMN


def _has_header(source: Source, sample: list[Row], label: list[str], layout: Layout | None) -> bool:
    line, first = sample[0][0], [cell.strip() for cell in sample[0][1]]
    body = [[cell.strip() for cell in cells] for _, cells in sample[1:] if cells != sample[0][1]]
    columns: list[tuple[str, ...]] = list(zip(*body, strict=True)) if body else [() for _ in first]
    if layout is not None and layout.named:
        n_found = sum(at is not None for at in find_columns(layout.features, first))
        if n_found == len(layout.features) or (n_found and not any(map(looks_numeric, first))):
            return True
    known = {name_key(name) for name in (*LABEL_NAMES, *label) if not looks_numeric(name)}
    if any(name_key(cell) in known and cell not in column for cell, column in zip(first, columns, strict=True)):
        return True
    heads = [cell for cell, column in zip(first, columns, strict=True) if cell not in MISSING and _is_numeric(column)]
    n_words = sum(not looks_numeric(cell) for cell in heads)
    if heads and n_words in (0, len(heads)):
        return n_words > 0 or _is_numbering(first, columns)
    recurs = any(cell and cell in column for cell, column in zip(first, columns, strict=True))
    if not heads and (recurs or layout is not None or any(map(looks_numeric, first))):
        return False
    if not heads and all(len(cell.split()) < _LONGEST_NAME for cell in first):
        return True
    cause = f"{listed(first, 4)} may be the names of the columns or an example; say which with --header or --no-header"
    raise source.error(line, cause)


def _is_numeric(cells: tuple[str, ...]) -> bool:
    present = [cell for cell in cells[:50] if cell not in MISSING]
    return 2 * sum(map(looks_numeric, present)) > len(present)


def _is_numbering(first: list[str], columns: list[tuple[str, ...]]) -> bool:
    """A header such as `0,1,2,species`, as a data frame made from an array has."""
    numbers = [cell for cell in first if looks_numeric(cell)]
    if len(numbers) < 2 or numbers != [str(at) for at in range(len(numbers))]:
        return False
    has_fractions = any(not cell.lstrip("-").isdigit() and looks_numeric(cell) for cell in columns[0])
    return has_fractions and first[-1] not in columns[-1]


def _names(source: Source, row: Row) -> list[str]:
    names = [" ".join(cell.split()) for cell in row[1]]
    names[0] = names[0].removeprefix("# ")
    if repeated := [name for name, n in Counter(names).items() if name and n > 1]:
        raise source.error(
            row[0], f"two columns are called {listed(repeated[:1])}. If this is no header, use --no-header"
        )
    return names


def _without_repeats(source: Source, rows: Iterator[Row], header: list[str]) -> Iterator[Row]:
    for row in rows:
        if row[1] == header and len(header) > 1:
            source.warn(row[0], "the header comes again, and is left out")
        else:
            yield row
