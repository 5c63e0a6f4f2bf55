"""Files with no header for a model of one input column, such as a text.

Such a cell may hold commas of its own. So each line is judged by itself: it is a row of the training table if it splits
into the cells of one, and otherwise it is the input as a whole.
"""

import csv
import re
from collections.abc import Iterator

from structmargin import limits
from structmargin.io.source import Source

from ..numbers import looks_numeric
from .delimited import unwrapped
from .grid import Grid, batches
from .label_column import Classes
from .label_lists import USUAL_SEPARATORS, split_labels
from .layout import Layout
from .numerals import Numerals

_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"(?:[^"\t]|"")*+$')


def single_input_grids(
    source: Source, layout: Layout, classes: Classes, trained: str, marks: Numerals
) -> Iterator[Grid]:
    """`trained` is the training file's delimiter. A model that knows no label column may get one after its input."""
    full = layout.columns if layout.labels else [*layout.columns, "its label"]
    labels = layout.labels or full[-1:]
    orders = [order for order in (full, [name for name in full if name not in labels]) if len(order) > 1]
    known, [feature] = {""}.union(*classes), layout.features

    def cells_of(record: str) -> dict[str, str]:
        for delimiter in filter(record.__contains__, dict.fromkeys(f"{trained}\t;,")):
            is_decimal = delimiter == "," and looks_numeric(record)
            cells = [] if is_decimal and trained != "," else _split(record, delimiter)
            for row in (dict(zip(order, cells, strict=True)) for order in orders if len(order) == len(cells)):
                given = [row[name].strip() for name in labels if name in row]
                is_labelled = bool(given) and all(_is_known(cell, known) for cell in given) and (any(given) or is_csv)
                keys = given + [row[name] for name in layout.identifiers if name in row and name != feature]
                # Typed prose has a space after its commas, which the cells of a table have not.
                is_tight = delimiter != " " and " " not in "".join(keys) + "".join(cell[:1] for cell in cells)
                if is_labelled and (is_csv or is_tight or delimiter == "\t" or not layout.is_text):
                    return row
                if delimiter == "\t" and (is_csv or trained == "\t"):
                    return row
                if is_tight and not is_decimal and (is_csv or len(orders) > 1 or not layout.is_text):
                    return row
        return {feature: unwrapped(record)}

    is_csv = source.suffix in (".csv", ".tsv")
    for place, rows in batches(source, ((line, cells_of(record)) for line, record in _records(source, is_csv))):
        names = max((list(row) for row in rows), key=len)
        yield Grid(source, None, [[row.get(name, "") for row in rows] for name in names], place, marks)


def _is_known(cell: str, known: set[str]) -> bool:
    """Whether the cell is a known label, or lists some."""
    return cell in known or known.issuperset(split_labels(cell, USUAL_SEPARATORS))


def _split(record: str, delimiter: str) -> list[str]:
    if '"' in record:
        try:
            return next(csv.reader([record], delimiter=delimiter, strict=True))
        except csv.Error:  # the quotes are part of a text
            pass
    return record.split() if delimiter == " " else record.split(delimiter)


def _records(source: Source, is_csv: bool) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. In a CSV file, a cell in quotes may go on over several."""
    lines = source.lines()
    for number, line in lines:
        parts, size = [line], len(line)
        is_open = is_csv and line.count('"') % 2 == 1 and _OPEN_QUOTE.search(line) is not None
        while is_open:
            if (entry := next(lines, None)) is None:
                raise source.error(number, "a quote is opened and never closed. If it is text, use --format lines")
            parts.append(entry[1])
            limits.LINE_LENGTH.check(size := size + len(entry[1]), f"{source.place(number)}, where a quote opens")
            is_open = entry[1].count('"') % 2 == 0
        if line.strip(" "):
            yield number, "\n".join(parts)
