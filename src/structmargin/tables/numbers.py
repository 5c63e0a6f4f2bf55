"""Numbers as people write them: decimal commas, separators of thousands, signs for money and per cent."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from .notation import NO_ROWS, NO_VALUE, Notation, Parsed, parse_distinct
from .table import AMBIGUOUS_DIGITS, EXACT_BELOW, is_number

_GAP = " \u00a0\u202f\u2009'’"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)(?:[$€£¥]\s?(?P<inner>[-−]?))?"
    rf"(?P<digits>[1-9][0-9]{{0,2}}(?P<group>[.,{_GAP}])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*(?:(?!(?P=group))[.,][0-9]+)?"
    r"|[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?P<power>[eE][-+]?[0-9]+)?(?:\s?(?P<unit>[%$€£¥]))?(?(open)\))"
)
_THREE_DECIMALS = re.compile(r"[.,][0-9]{3}(?![0-9])")


def looks_numeric(cell: str) -> bool:
    return is_number(cell := cell.strip()) or _WRITTEN.fullmatch(cell) is not None


def read_numbers(cells: Sequence[str], decimal: str) -> Parsed:
    """`1,234` and `1.234` follow the decimal mark, and are fractions without one. Any other cell has one reading."""
    if not len(cells) or cells[0].strip() in NO_VALUE or looks_numeric(cells[0]):
        if plain := _read_plain(cells, decimal):
            return plain
        is_present = [cell not in NO_VALUE for cell in cells]
        if not all(is_present) and (plain := _read_plain(list(compress(cells, is_present)), decimal)):
            values = np.full(len(cells), np.nan)
            values[is_present] = plain.values
            return plain._replace(values=values)
    return parse_distinct(cells, partial(parse_number, decimal=decimal))


def parse_number(cell: str, decimal: str = "") -> tuple[float, str] | None:
    """The value of a cell without padding, and the decimal mark that it shows, if any."""
    if (match := _WRITTEN.fullmatch(cell)) is None:
        return (float(cell), "") if is_number(cell) else None
    digits = match["digits"]
    shown = "" if _is_ambiguous(match) else _decimal_mark(digits)
    mark = (decimal or digits[-4]) if _is_ambiguous(match) else shown
    whole, fraction = digits.rsplit(mark, 1) if mark and mark in digits else (digits, "")
    number = float(f"0{re.sub('[^0-9]', '', whole)}.{fraction}{match['power'] or ''}")
    is_negative = match["open"] or match["inner"] or match["sign"] in ("-", "−")
    return (-number if is_negative else number) / (100 if match["unit"] == "%" else 1), shown


def first_ambiguous(cells: Sequence[str]) -> int | None:
    """The first row whose value depends on the decimal mark."""
    joined = " ".join(cells)
    if ("." not in joined and "," not in joined) or not _THREE_DECIMALS.search(joined):
        return None
    matches = (_WRITTEN.fullmatch(cell.strip()) for cell in cells)
    return next((row for row, match in enumerate(matches) if match and _is_ambiguous(match)), None)


def _read_plain(cells: Sequence[str], decimal: str) -> Parsed | None:
    """The fast way, for numbers with at most one kind of mark and nothing else unusual."""
    joined = " ".join(cells)
    mark = "," if "," in joined else "." if "." in joined else ""
    digits = b"" if mark else joined.encode("ascii", "replace").translate(None, b" ")
    if digits.isdigit() and len(joined) - len(digits) == len(cells) - 1:  # NumPy reads integers five times as fast
        whole = np.fromstring(joined, np.int64, sep=" ")
        if len(whole) == len(cells) and whole.max() < EXACT_BELOW:
            return Parsed(whole.astype(np.float64), NO_ROWS, set())
    # Python's float also takes "1_0" and the digits of other scripts.
    if not joined.isascii() or "_" in joined or (mark == "," and "." in joined):
        return None
    if mark and decimal not in ("", mark) and _THREE_DECIMALS.search(joined):
        return None
    try:
        pointed = (cell.replace(",", ".") for cell in cells) if mark == "," else cells
        values = np.fromiter(map(float, pointed), np.float64, len(cells))
    except ValueError:
        return None
    is_shown = mark and any(mark in cell and not AMBIGUOUS_DIGITS.fullmatch(cell.strip(" \t+-")) for cell in cells)
    return Parsed(values, NO_ROWS, {mark} if is_shown else set())


def _is_ambiguous(match: re.Match[str]) -> bool:
    return not match["power"] and AMBIGUOUS_DIGITS.fullmatch(match["digits"]) is not None


def _decimal_mark(digits: str) -> str:
    """The decimal mark that a number has or implies, or ""."""
    marks = [sign for sign in digits if sign in ".,"]
    if len(marks) > 1 and marks[-1] == marks[0]:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else ""


NUMBERS = Notation(
    "number",
    (".", ","),
    read_numbers,
    first_ambiguous,
    usual=lambda cell: "." if "." in cell else "",
    ambiguity="may have a decimal mark or a separator of thousands",
    question="Say which mark is the decimal one",
    parameter="decimal",
)
