"""Dates and timestamps, as seconds since 1970. A time without a zone counts as UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import TYPE_CHECKING

from .notation import Notation, Parsed, parse_distinct

if TYPE_CHECKING:
    from dateutil.parser import parser

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d))?)?"
# dateutil fills in whatever a text lacks, so it gets only those with a day, a month and a year.
_COMPLETE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(?=\d\d?([-/.])\d\d?\1\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d)(?P<first>\d\d?).(?P<second>\d\d?).\d\d(?:\d\d)?"
    rf"|(?P<year>\d{{4}})[-/.]\d\d?[-/.]\d\d?|\d\d?(?:st|nd|rd|th)?[-. /]*{_MONTH}[-, /]*\d\d(?:\d\d)?"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}){_TIME}",
    re.IGNORECASE | re.ASCII,
)


def read_dates(cells: Sequence[str], order: str) -> Parsed:
    """`03/04/2024` follows the order, and has its day first without one. Any other cell has one reading."""
    return parse_distinct(cells, partial(parse_date, order=order))


def parse_date(cell: str, order: str = "") -> tuple[float, str] | None:
    """The value of a cell without padding, and the order of day and month that it shows, if any."""
    match = _COMPLETE.fullmatch(cell)
    shown = _order_shown(match) if match else ""
    try:
        if match is None or (match["year"] and cell[4:8:3] == "--" and _is_iso(cell)):
            moment = datetime.fromisoformat(cell)
        else:
            moment = _parser().parse(cell, dayfirst=bool(match["first"]) and (shown or order) != MONTH_FIRST)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(), shown
    except (ValueError, OverflowError):
        return None


def first_ambiguous(cells: Sequence[str]) -> int | None:
    """The first row whose value depends on the order of day and month."""
    for row, match in enumerate(_COMPLETE.fullmatch(cell.strip()) for cell in cells):
        if match and match["first"] and int(match["first"]) != int(match["second"]) and not _order_shown(match):
            return row
    return None


def _order_shown(match: re.Match[str]) -> str:
    if not match["first"]:
        return ""
    return DAY_FIRST if int(match["first"]) > 12 else MONTH_FIRST if int(match["second"]) > 12 else ""


def _is_iso(cell: str) -> bool:
    """Whether the standard library reads it, which is fifty times as fast as dateutil."""
    return re.fullmatch(r"[-\d]{10}([ T]\d\d:[\d:.]+(Z|[-+][\d:]+)?)?", cell) is not None


@cache
def _parser() -> "parser":
    from dateutil.parser import parser, parserinfo

    class FixedCentury(parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            """As POSIX has it. dateutil's own rule moves with today's date, and a model's reading must not."""
            return year if century_specified or year >= 100 else year + (1900 if year >= 69 else 2000)

    return parser(FixedCentury())


DATES = Notation(
    "date",
    (DAY_FIRST, MONTH_FIRST),
    read_dates,
    first_ambiguous,
    usual=lambda cell: DAY_FIRST if re.search(r"\d\.\d\d?\.\d", cell) else "",
    ambiguity="may have the day or the month first",
    question="Say which",
    parameter="date_order",
)
