"""Delimited files and workbooks as grids: whether the first row names the columns, and what it calls them.

The first training file is judged by its cells. A later file has a header where it names the model's columns.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise, product

from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source

from ..columns import choices, name_key
from ..notation import NO_VALUE
from ..numbers import looks_numeric
from ..table import MISSING
from .delimited import DELIMITERS, MOST_TITLES, ONE_COLUMN, Row, best_fit, choose_delimiter, table_rows
from .grid import Grid, batches
from .label_column import LABEL_NAMES, Classes
from .layout import Layout
from .numerals import Numerals
from .single_input import single_input_grids

_SAMPLE = 1000
_UNLIKELY = 0.05  # a first row with less than this chance of being an example is a header
_LONGEST_NAME = 4  # words
_USUAL_NAME = re.compile(
    r"(label|class|categor(y|ie)|target|tag|type|kind|group|topic|intent|sentiment|path|level|top|[xy]|id|name|title"
    r"|text|sentence|word|token|review|message|comment|description|content|body|query|question|note|colou?r)s?[0-9]*"
)
_DATE = re.compile(r"[0-9]{1,4}[-/.:][0-9]{1,2}[-/.:][0-9]")


def delimited_grids(
    source: Source, reading: Reading, layout: Layout | None, classes: Classes | None = None
) -> Iterator[Grid]:
    """`layout` is None for the first training file, whose delimiter is then kept in `reading`.

    `classes` are the model's, if the rows are to be classified and so may be bare inputs.
    """
    header, decimal = reading.get("header"), str(reading["decimal"]) if reading.get("decimal") else None
    delimiter = "" if source.is_workbook else _delimiter(source, reading, layout)
    if delimiter is None and layout is not None and classes is not None and len(layout.features) == 1:
        trained = str(reading.get("training_delimiter", ","))
        if (delimiter := _header_delimiter(source, layout, trained, header)) is None:
            yield from single_input_grids(source, layout, classes, trained, Numerals(decimal))
            return
    if delimiter is None:
        delimiter = choose_delimiter(source, preferred=reading.get("training_delimiter"))
    if layout is None and delimiter:
        reading["training_delimiter"] = delimiter
    is_header = None if header is False else _header_test(layout)
    sheet = None if reading.get("sheet") is None else str(reading["sheet"])
    rows = table_rows(source, delimiter, sheet, is_header, 0 if layout is None or header else len(layout.columns))
    sample = list(islice(rows, _SAMPLE))
    if header is None:
        header = (is_header and is_header(sample[0][1])) or _has_header(source, sample, _asked_names(reading), layout)
    names = _names(source, sample[0]) if header else None
    body = _without_repeats(source, chain(sample[1:], rows), sample[0][1]) if header else chain(sample, rows)
    for place, batch in batches(source, body):
        yield Grid(source, names, list(zip(*batch, strict=True)), place, Numerals(decimal, delimiter == ";"))


def names_column(source: Source, name: str) -> bool:
    """Whether the file starts with a header of several columns that has this name in it."""
    return _naming_delimiter(source, [name], DELIMITERS.strip(" ")) is not None


def is_header_row(first: list[str], body: list[list[str]], features: Sequence[str]) -> bool:
    """Whether a row names a model's `features` or, with no model, is plainly the header of the rows below it."""
    if features:
        return set(map(name_key, features)) <= set(map(name_key, first))
    return _judge(first, list(zip(*body, strict=True)), set(LABEL_NAMES)) is True


def _naming_delimiter(source: Source, names: Sequence[str], delimiters: str) -> str | None:
    """The delimiter that splits one of the first lines into several cells, with all of these names among them."""
    wanted = set(map(name_key, names))
    lines = filter(str.strip, source.head.split("\n", 5 * MOST_TITLES)[:-1])
    for (at, line), delimiter in product(enumerate(islice(lines, MOST_TITLES + 1)), delimiters):
        if delimiter in line and wanted <= {name_key(cell.strip(' "#')) for cell in line.split(delimiter)}:
            # One name alone may happen to stand in a list of texts, after a comma and a space.
            fit = best_fit(source, delimiter)
            is_prose = fit.delimiter != delimiter or (f"{delimiter} " in line and (at > 0 or fit.share < 0.9))
            if len(wanted) > 1 or not is_prose:
                return delimiter
    return None


def _delimiter(source: Source, reading: Reading, layout: Layout | None) -> str | None:
    """The delimiter that an option or a header with the model's columns shows, if any."""
    given = None if reading.get("delimiter") is None else choose_delimiter(source, str(reading["delimiter"]))
    trained = reading.get("training_delimiter")
    if layout is None or (given and (given == ONE_COLUMN or given != trained)):
        return given
    candidates = (given or "") + DELIMITERS.strip(" ") + " " * (trained == " ")
    if layout.named and (naming := _naming_delimiter(source, layout.features, candidates)):
        return naming
    return given if given and given in source.head and len(layout.features) > 1 else None


def _header_delimiter(source: Source, layout: Layout, trained: str, header: object) -> str | None:
    """For a model of one input, the delimiter of a file that starts with a header, or None if it has none."""
    name, is_csv = name_key(layout.features[0]), source.suffix in (".csv", ".tsv")
    lines = list(filter(str.strip, source.head.split("\n", MOST_TITLES + 1)[:-1]))
    if header is False or not lines:
        return None
    named = [at for at, line in enumerate(lines) if layout.named and name_key(line.strip(' "#')) == name]
    if named and (named[0] == 0 or is_csv):
        return ONE_COLUMN
    if named:
        cause = f"the line {quoted(lines[named[0]])} may be a header below a title, or a text"
        raise source.error(None, f"{cause}. Remove the title, or use --format lines if each line is a text")
    first = [cell.strip(' "') for cell in re.split("[\t;,]", lines[0])]
    if layout.is_text:  # other names, which are matched by position or draw the error for a missing column
        keys, are_names = list(map(name_key, first)), not re.search("[,;] ", lines[0])
        is_other = is_csv and layout.named and all(map(_USUAL_NAME.fullmatch, keys))
        is_other |= len(keys) > 1 and are_names and (keys[0] == "id" or not set(keys).isdisjoint(LABEL_NAMES))
        is_other |= len(keys) > 1 and are_names and is_csv and any(map(_USUAL_NAME.fullmatch, keys))
    else:
        is_other = not any(_is_value(word) or word in NO_VALUE for cell in first for word in cell.split() or [""])
    return choose_delimiter(source, preferred=trained) if header or is_other else None


def _header_test(layout: Layout | None) -> Callable[[list[str]], bool]:
    """A test for a row that is a header whatever stands around it: it has the model's names, or only usual ones."""
    wanted = set(map(name_key, layout.features)) if layout is not None and layout.named else None

    def is_header(cells: list[str]) -> bool:
        keys, n_spare = set(), len(cells) - len(wanted or ())
        for cell in cells:  # A wide row of data is ruled out by its first cells.
            keys.add(key := name_key(cell.removeprefix("# ")))
            if wanted:
                n_spare -= key not in wanted
            if n_spare < 0 or (not wanted and key and not _USUAL_NAME.fullmatch(key)):
                return False
        return wanted <= keys if wanted else len(keys - {""}) > 1 and not keys.isdisjoint(LABEL_NAMES)

    return is_header


def _asked_names(reading: Reading) -> set[str]:
    """The names that a label has by default, and those that options give to columns."""
    given = (name for key in ("label", "ignore", "sequence", "weight") for name in choices(reading.get(key)))
    return {
        name_key(name) for item in (*LABEL_NAMES, *given) for name in item.split(",") if re.search(r"[^-\d ]", name)
    }


def _has_header(source: Source, sample: list[Row], asked: set[str], layout: Layout | None) -> bool:
    line, first = sample[0][0], [cell.strip() for cell in sample[0][1]]
    body = [[cell.strip() for cell in cells] for _, cells in sample[1:] if cells != sample[0][1]]
    columns: list[tuple[str, ...]] = list(zip(*body, strict=True)) if body else [() for _ in first]
    if layout is None:
        if (verdict := _judge(first, columns, asked, is_repeated=len(body) < len(sample) - 1)) is None:
            cause = f"{listed(first, 4)} may be the names of the columns or an example"
            raise source.error(line, f"{cause}; say which with --header or --no-header")
        return verdict
    if len(first) == 1 and layout.is_text:  # another usual name, which then draws the error for a missing column
        is_table = source.is_workbook or source.suffix in (".csv", ".tsv")
        return layout.named and is_table and _USUAL_NAME.fullmatch(name_key(first[0])) is not None
    keys, has_numbers = set(map(name_key, first)), any(map(_is_value, first))
    if not has_numbers and not keys.isdisjoint({"id", *asked, *map(name_key, layout.features)}):
        return _judge(first, columns, {"id", *asked, *map(name_key, layout.features)}) is True
    heads = [cell for cell, column in zip(first, columns, strict=True) if cell not in MISSING and _holds_values(column)]
    recurs = any(cell in column for cell, column in zip(first, columns, strict=True))
    if (heads and not has_numbers and not recurs) or _is_numbering(first, columns):
        source.warn(line, f"{listed(first, 4)} is read as a header; use --no-header if it is an example")
        return True
    return False


def _judge(first: list[str], columns: list[tuple[str, ...]], asked: set[str], is_repeated: bool = False) -> bool | None:
    """Whether the first row is a header, or None if the cells do not show it.

    A row that `is_repeated` may be the header of files that were joined, so its copies are not in the columns.
    """
    pairs = [(cell, column) for cell, column in zip(first, columns, strict=True) if cell not in MISSING]
    new = [name_key(cell) for cell, column in pairs if cell not in column]
    if not asked.isdisjoint(new) or _is_numbering(first, columns):
        return True
    # One number above numbers settles what all of them would, and a wide table has thousands.
    heads = [False for cell, column in pairs if not _is_value(cell) and _holds_values(column)]
    heads += islice((True for cell, column in pairs if _is_value(cell) and _holds_values(column)), 1)
    recurs = first[-1] in columns[-1]
    if not all(heads):  # a word above numbers, which is a name or a faulty cell
        return None if any(heads) or recurs else True
    if any(map(_is_value, first)):  # numbers above numbers, which may be years or wavelengths
        stands_out = any(_chance(cell, column) < _UNLIKELY for cell, column in pairs if not _is_value(cell))
        is_doubtful = _is_run(first) and not any(cell in column for cell, column in pairs if not _is_value(cell))
        return None if is_doubtful or (stands_out and not recurs and first[0] not in columns[0]) else False
    if 2 * sum(_USUAL_NAME.fullmatch(key) is not None for key in new) >= len(first):
        return True
    if recurs or 2 * len(new) <= len(pairs):
        return False
    if math.prod(_chance(cell, column) for cell, column in pairs) >= _UNLIKELY:
        shares_words = any(len(set(cell.split()) & set(" ".join(column).split())) > 1 for cell, column in pairs)
        return False if shares_words else None
    return True if not is_repeated and all(len(cell.split()) < _LONGEST_NAME for cell in first) else None


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time."""
    return looks_numeric(cell) or _DATE.match(cell) is not None


def _holds_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells[:50] if cell not in MISSING]
    return 2 * sum(map(_is_value, present)) > len(present)


def _chance(cell: str, column: Sequence[str]) -> float:
    """Roughly how often an example would have a cell that is as unlike the rest of its column as this one."""
    if cell in column:
        return 1.0
    if column and " " not in cell and all(" " in other for other in column):  # one word above phrases
        return 1 / (len(column) + 1)
    n_once = sum(n == 1 for n in Counter(column).values())
    return max(n_once, 1) / (len(column) + 1)  # the Good-Turing estimate for a new value


def _is_run(cells: list[str], fewest: int = 3) -> bool:
    """Whether the numbers of a row are consecutive integers."""
    numbers = [cell for cell in cells if _is_value(cell)]
    is_whole = len(numbers) >= fewest and all(cell.isdecimal() and len(cell) < 10 for cell in numbers)
    return is_whole and all(int(after) == int(before) + 1 for before, after in pairwise(numbers))


def _is_numbering(first: list[str], columns: list[tuple[str, ...]]) -> bool:
    """A header that numbers the columns, such as `0,1,2,species`, above fractions and other labels."""
    if not _is_run(first, 2 if first[0] == "0" else 3) or first[-1] in columns[-1]:
        return False
    return any(not cell.lstrip("+-").isdecimal() and looks_numeric(cell) for column in columns for cell in column[:50])


def _names(source: Source, row: Row) -> list[str]:
    names = [" ".join(cell.split()) for cell in row[1]]
    names[0] = names[0].removeprefix("# ")
    if repeated := [name for name, n in Counter(names).items() if name and n > 1]:
        cause = f"two columns are called {listed(repeated[:1])}. If this is no header, use --no-header"
        raise source.error(row[0], cause)
    return names


def _without_repeats(source: Source, rows: Iterator[Row], header: list[str]) -> Iterator[Row]:
    for row in rows:
        if row[1] == header and len(header) > 1:
            source.warn(row[0], "the header comes again, and is left out")
        else:
            yield row
