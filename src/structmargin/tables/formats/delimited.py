"""Rows of cells from CSV, TSV and workbooks: the choice of a delimiter, and the titles above a table."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, tee
from typing import NamedTuple

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import counted, quoted
from structmargin.io.source import Source

from ..numbers import looks_numeric
from ..table import MISSING
from .xlsx import sheet_rows

Row = tuple[int, list[str]]
Lines = Iterator[tuple[int, str]]
HeaderTest = Callable[[list[str]], bool]
ONE_COLUMN = "\0"  # a delimiter that no text holds
PROSE = "\n"  # one column, in which a quote never joins lines
DELIMITERS = "\t;,| "
MOST_TITLES = 20
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": ONE_COLUMN}
_ANNOUNCED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_WRAPPED = re.compile(r' *"((?:[^"]|"")*+)"')
_OPEN = re.compile(r' *"(?:[^"]|"")*+')
_SAMPLE = 200


class Fit(NamedTuple):
    """How well a delimiter suits a file: the share of rows that it splits into the most common number of cells."""

    delimiter: str
    share: float
    width: int


def read_rows(source: Source, delimiter: str | None = None, sheet: str | None = None) -> Iterator[Row]:
    """Each row's first line and cells, all rows equally wide. Titles and empty rows are left out; a header is not."""
    rows = table_rows(source, "" if source.is_workbook else choose_delimiter(source, delimiter), sheet)
    return (row for row in rows if is_filled(row[1]))


def table_rows(
    source: Source, delimiter: str, sheet: str | None, is_header: HeaderTest | None = None, known_width: int = 0
) -> Iterator[Row]:
    """Like `read_rows`, with the rows of empty cells. Everything above a row that passes `is_header` is a title.

    `known_width` is that of a model's training table. Rows for a model may be empty, or nearly so, from the first on.
    """
    rows = sheet_rows(source, sheet) if source.is_workbook else _split(source, delimiter)
    sample, filled = list[Row](), list[Row]()
    for row in rows:
        sample.append(row)
        filled += [row] * is_filled(row[1])
        if len(filled) == _SAMPLE:
            break
    if not (table := [cells for _, cells in filled or sample * bool(known_width)]):
        raise source.error(None, "the file is empty: it holds no examples")
    header = next((at for at, cells in enumerate(table[: MOST_TITLES + 1]) if is_header and is_header(cells)), None)
    width = max(map(len, table)) if source.is_workbook else _usual(list(map(len, table[header:])))
    width = min(width, max(known_width, *map(_filled_width, table[header:])))  # a final delimiter makes no column
    n_titles = _count_titles(table, width, bool(known_width)) if header is None else header
    if n_titles:
        what = "this line is" if n_titles == 1 else f"this line and those before line {filled[n_titles][0]} are"
        source.warn(filled[0][0], f"{what} left out, as a title above the table")
    start = 0 if known_width and header is None and not n_titles else sample.index(filled[n_titles])
    for line, cells in chain(sample[start:], rows):
        if len(cells) == width + 1 and not cells[-1]:
            cells = cells[:width]
        yield line, cells if len(cells) == width else _fitted(source, line, cells, width)


def _fitted(source: Source, line: int, cells: list[str], width: int) -> list[str]:
    """A row without its empty cells beyond the table, or with those that an empty row or a workbook leaves out."""
    if _filled_width(cells) > width or (len(cells) < width and is_filled(cells) and not source.is_workbook):
        cause = f"the row has {counted(len(cells), 'cell')}, but the table has {width}"
        if len(cells) == 1:
            raise source.error(line, f"{cause}. Remove {quoted(cells[0])} if it is a note, or see --delimiter")
        advice = "" if source.is_workbook else ". Put a cell in quotes if it holds the delimiter, or see --delimiter"
        raise source.error(line, cause + advice)
    return (cells + [""] * width)[:width]


def is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def choose_delimiter(source: Source, given: str | None = None, preferred: object = None) -> str:
    """The delimiter that is given, or that Excel's `sep=;` line announces, or else the one that fits best."""
    if given is None:
        announced = _ANNOUNCED.match(source.head)
        given = announced[1] if announced else best_fit(source, preferred).delimiter
    if len(delimiter := _NAMES.get(given.lower(), given)) != 1 or delimiter in '"\r\n':
        raise InputError(f"the delimiter is one character or one of tab, space and none, not {quoted(given)}")
    return delimiter


def best_fit(source: Source, preferred: object = None) -> Fit:
    """The delimiter that splits the first rows most evenly. Of equally good ones, the `preferred` one is taken."""
    lines = source.head.split("\n", 5 * _SAMPLE)[: 5 * _SAMPLE]
    lines = lines[next((at for at, line in enumerate(lines) if line and not line.startswith("#")), 0) :]
    tab, semicolon, comma, bar, space = [_fit(lines, delimiter) for delimiter in DELIMITERS]
    best = max(tab, semicolon, comma, bar, key=lambda fit: (fit.share, fit.delimiter == preferred))
    if best is comma and not re.search(r"(?<![0-9]),|,(?![0-9])", "\n".join(lines)):
        # Commas that stand only between digits may be decimal ones.
        best = next((fit for fit in (tab, semicolon, space) if fit.share >= max(0.5, 0.8 * comma.share)), comma)
    is_aligned = best is tab and space.share == 1 and space.width >= tab.width
    if space.share > best.share and (not best.share or (space.share >= 0.8 and (best.share < 0.5 or is_aligned))):
        best = space
    return best if best.share else Fit(ONE_COLUMN, 1.0, 1)


def _fit(lines: list[str], delimiter: str) -> Fit:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    if not any(delimiter in line for line in lines):
        return Fit(delimiter, 0.0, 1)
    fits = []
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 1 + (delimiter == "\t")]:
        rows = list(islice(filter(is_filled, _reader(iter(lines), delimiter, quoting=quoting)), _SAMPLE))
        # Quotes with no partner are the sign of a split inside a quoted cell.
        widths = [1 if delimiter != "\t" and sum(c.count('"') % 2 for c in row) > 1 else len(row) for row in rows]
        width = _usual(widths) if rows else 1 + max(line.count(delimiter) for line in lines) * (delimiter != " ")
        fits.append(Fit(delimiter, (widths.count(width) / len(widths) if rows else 1.0) * (width > 1), width))
    return max(fits)


def _usual(widths: list[int]) -> int:
    """The most common width, of those above 1 if there are any; the greatest of equals."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _filled_width(cells: list[str]) -> int:
    return next((at + 1 for at in reversed(range(len(cells))) if cells[at].strip()), 0)


def _count_titles(rows: list[list[str]], width: int, has_model: bool) -> int:
    """How many rows at the top are no part of the table: notes of one cell, and short rows above a row of words.

    For a model, a row with empty cells is a record, unless it has a word where the other rows start with a number.
    """
    n_notes = 0
    for at, cells in enumerate(rows[: MOST_TITLES + 1]):
        filled = [cell for cell in cells if cell.strip()]
        is_padded = _filled_width(cells) < width and len(filled) <= max(1, width // 2)
        is_padded &= not has_model or (filled == cells[:1] and looks_numeric(rows[-1][0]))
        if len(cells) >= width >= _filled_width(cells) and not is_padded:
            is_header = not has_model and len(filled) >= width - 1 and not any(map(looks_numeric, filled))
            return at if is_header and not any(_is_like_data(row, width) for row in rows[:at]) else n_notes
        is_note = len(filled) == 1 and not looks_numeric(filled[0]) and filled[0].strip() not in MISSING
        if n_notes == at and (is_note or (cells[0].startswith("#") and len(cells) != width)):
            n_notes += 1
    return 0


def _is_like_data(cells: list[str], width: int) -> bool:
    return not cells[0].startswith("#") and (looks_numeric(cells[0]) or len(cells) == width - 1 > 2)


def _split(source: Source, delimiter: str) -> Iterator[Row]:
    """The rows of a text. A blank line is none, and only a line with quotes needs the csv module."""
    [lines] = tee(islice(source.lines(), bool(_ANNOUNCED.match(source.head)), None), 1)
    started: list[tuple[int, str]] = []
    reader = _reader(_row_lines(source, started, lines), delimiter, strict=True)
    blank, width = " " if delimiter == "\t" else " \t", 1
    for number, line in lines:
        if not line.strip(blank):
            continue
        if delimiter == " ":
            line = line.replace("\t", " ").strip(" ")
        if '"' not in line:
            cells = list(filter(None, line.split(" "))) if delimiter == " " else line.split(delimiter)
        elif delimiter in ("\t", ONE_COLUMN, PROSE) and _stands_alone(
            cells := line.split(delimiter), delimiter, width, lines
        ):
            cells = list(map(unwrapped, cells))
        else:
            started.append((number, line))
            try:
                cells = next(reader)
            except csv.Error as error:
                is_open = "end of data" in str(error)
                cause = "a quote is opened and never closed" if is_open else "text follows the quote that closes a cell"
                raise source.error(number, f'{cause}. Inside a quoted cell, a quote is written twice ("")') from None
        width = len(cells)
        yield number, cells


def unwrapped(cell: str) -> str:
    """A cell without the quotes around it. Any other quote is text."""
    return match[1].replace('""', '"') if (match := _WRAPPED.fullmatch(cell)) else cell


def _row_lines(source: Source, started: list[tuple[int, str]], lines: Lines) -> Iterator[str]:
    """What the csv module reads: the line that has `started` a row, and the next lines while a quote is open."""
    longest = limits.LINE_LENGTH.value
    while True:
        number, line = started.pop()
        size = len(line)
        yield line
        while not started:
            if (entry := next(lines, None)) is None:
                return
            if (size := size + len(entry[1])) > longest:
                limits.LINE_LENGTH.check(size, f"{source.place(number)}, where a quote opens")
            yield entry[1]


def _stands_alone(cells: list[str], delimiter: str, last_width: int, lines: Lines) -> bool:
    """Whether a line of TSV or of one column is a row by itself, in which a quote that wraps no cell is text.

    Most TSV files know no quoting. So an open quote is text too, if the lines around it have just as many tabs.
    """
    if delimiter == PROSE or not any(map(_OPEN.fullmatch, cells)):
        return True
    following = next((line.count("\t") + 1 for _, line in tee(lines)[1] if line.strip()), last_width)
    return following == len(cells) > 1 and last_width in (1, len(cells))


def _reader(
    lines: Iterator[str], delimiter: str, quoting: int = csv.QUOTE_MINIMAL, strict: bool = False
) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    ended = (line + "\n" for line in lines)
    delimiter = ONE_COLUMN if delimiter == PROSE else delimiter
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, quoting=quoting, strict=strict)  # type: ignore[arg-type]
