"""Excel workbooks, through openpyxl."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.source import Source

from ..table import unambiguous

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet as Sheet

Row = tuple[int, list[str]]
_LAST_ROW = 1 << 20
_SAMPLE = 1000
_WIDEST_GAP = 10  # empty columns inside a table


def sheet_rows(source: Source, sheet: str | None = None) -> Iterator[Row]:
    """The numbered rows of the sheet with this name or number, or else of the only one that holds a table.

    An empty row inside the table is a row with no cells.
    """
    with source.open() as stream:
        data = b"".join(iter(lambda: stream.read(1 << 20), b""))
    try:
        sheets = _sheets(source, data, saved_values=False)
        at, last = _choose(source, sheets, sheet), None
        for number, cells in _without_strays(source, _filled(_values(source, data, sheets[at], at))):
            yield from ((empty, []) for empty in range(number if last is None else last + 1, number))
            yield (last := number), cells
    except (InputError, Warning):
        raise
    except Exception as error:  # openpyxl passes on whatever its XML, zip and type checks raise
        raise source.error(None, f"the workbook is damaged ({quoted(error, 100)})") from None


def _sheets(source: Source, data: bytes, saved_values: bool) -> list["Sheet"]:
    """The sheets, in which a cell with a formula holds either that formula or its saved value."""
    try:
        import openpyxl
    except ImportError:
        raise source.error(None, "reading xlsx needs openpyxl: install the extra `structmargin[xlsx]`") from None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=saved_values).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # the stated size is often wrong
    return sheets


def _choose(source: Source, sheets: list["Sheet"], wanted: str | None) -> int:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for at, name in [*enumerate(map(str.casefold, titles)), *((at, str(at + 1)) for at in range(len(sheets)))]:
            if name == wanted.casefold():
                return at
        raise source.error(None, f"no sheet is called {quoted(wanted)}; there are {listed(titles)}")
    visible = {
        at: sheet.iter_rows(values_only=True) for at, sheet in enumerate(sheets) if sheet.sheet_state == "visible"
    }
    starts = {at: rows for at, values in visible.items() if (rows := list(islice(_filled(values), 50)))}
    if len(starts) < 2:
        return min(starts, default=0)
    tables = [at for at, rows in starts.items() if sum(sum(map(bool, cells)) > 1 for _, cells in rows) > 1]
    if len(tables) != 1:
        cause = f"several sheets hold data ({listed(titles[at] for at in starts)}); choose one with --sheet"
        raise source.error(None, cause)
    source.warn(None, f"the sheet {quoted(titles[tables[0]])} is read, and the others are taken for notes")
    return tables[0]


def _values(source: Source, data: bytes, sheet: "Sheet", at: int) -> Iterator[list[object]]:
    """Each row's values. From the first formula on, the sheet is read a second time for the values that were saved."""
    saved = None
    for number, row in enumerate(sheet.iter_rows()):
        formulas = [column for column, cell in enumerate(row) if cell.data_type == "f"]
        if formulas and saved is None:
            saved = islice(_sheets(source, data, saved_values=True)[at].iter_rows(), number, None)
        cells = row if saved is None else next(saved)
        for cell in (cells[column] for column in formulas):
            if cell.value is None and cell.data_type != "str":  # "str" is a formula whose value is the empty text
                cause = f"the formula in {cell.coordinate} has no saved value"
                raise source.error(number + 1, f"{cause}. Open the workbook in a spreadsheet program and save it again")
        yield [cell.value for cell in cells]


def _filled(rows: Iterator[list[object]]) -> Iterator[Row]:
    for number, values in enumerate(islice(rows, _LAST_ROW), 1):
        if "".join(cells := list(map(_text, values))).strip():
            yield number, cells


def _without_strays(source: Source, rows: Iterator[Row]) -> Iterator[Row]:
    """Leave out the cells that stand far to the right of the table, to whose width every row would be padded."""
    from openpyxl.utils import get_column_letter

    if not (sample := list(islice(rows, _SAMPLE))):
        return
    counts = Counter(at for _, cells in sample for at, cell in enumerate(cells) if cell.strip())
    busiest = min(counts, key=lambda at: (-counts[at], at))
    used = sorted(at for at in counts if at >= busiest)
    end = 1 + _WIDEST_GAP + next((at for at, after in pairwise(used) if after > at + _WIDEST_GAP), used[-1])
    has_warned = False
    for number, cells in chain(sample, rows):
        if not has_warned and "".join(cells[end:]).strip():
            column = get_column_letter(next(at for at in range(end, len(cells)) if cells[at].strip()) + 1)
            source.warn(number, f"cells far to the right of the table, such as {column}{number}, are left out")
            has_warned = True
        if "".join(cells := cells[:end]).strip():
            while not cells[-1].strip():
                cells.pop()
            yield number, cells


def _text(value: object) -> str:
    if isinstance(value, float):
        return unambiguous(value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, str) and "_x" in value:  # Excel writes control characters as `_x000D_`
        from openpyxl.utils.escape import unescape

        text = unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace("\r\n", "\n").replace("\r", "\n")
    return "" if value is None else str(value)
