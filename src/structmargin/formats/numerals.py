"""Numbers as people write them: decimal commas, separators of thousands, signs for money and per cent."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from ..errors import InputError
from ..tables.table import MISSING, is_number, is_short, number_text, objects
from .output import quoted

_GAP = " \u00a0\u202f\u2009'’"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)(?:[$€£¥]\s?(?P<inner>[-−]?))?"
    rf"(?P<digits>[1-9][0-9]{{0,2}}(?P<group>[.,{_GAP}])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*(?:(?!(?P=group))[.,][0-9]+)?"
    r"|[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?P<power>[eE][-+]?[0-9]+)?(?:\s?(?P<unit>[%$€£¥]))?(?(open)\))"
)
_TWO_WAYS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MILLIONS = re.compile(r"\.[0-9]{3}\.")
_FRACTION = re.compile(r"\.(?![0-9]{3}(?![0-9]))[0-9]")
_ADVICE = "Say which mark is the decimal one, with --decimal . or --decimal ,"


def unambiguous(number: float) -> str:
    """A number as text that reads back the same whatever the decimal mark is: 1.234 gets a final 0."""
    text = number_text(number)
    return text + "0" if _TWO_WAYS.fullmatch(text.removeprefix("-")) else text


def looks_numeric(cell: str) -> bool:
    return is_number(cell := cell.strip()) or _WRITTEN.fullmatch(cell) is not None


class Numerals:
    """Reads the columns of one file. `1,234` can be read in two ways: the file's other numbers say which is meant.

    Where those use both marks, each column goes by its own numbers.
    """

    def __init__(self, decimal: str | None = None, has_semicolons: bool = False, advice: str = _ADVICE) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}")
        self._has_semicolons, self._advice = has_semicolons, advice
        self._marks = {decimal} if decimal else set()
        self._own_marks: dict[int, set[str]] = defaultdict(set)

    def read(self, columns: Sequence[Sequence[str]], place: Callable[[int], str]) -> list[np.ndarray]:
        """Each column as floats where all its cells are finite numbers or missing, else as tidied strings."""
        joined = [" ".join(cells) for cells in columns]
        if len(self._marks) != 1 and any(map(self._may_differ, joined)):
            self._settle(columns, joined, place)
        read = list(map(self._column, columns, joined, map(self._mark, range(len(columns)))))
        if not self._marks:  # plain fractions here settle a `1,234` in a later chunk
            pairs = zip(read, joined, strict=True)
            self._marks = {"." for column, text in pairs if column.dtype != object and _FRACTION.search(text)}
        return read

    def _may_differ(self, text: str) -> bool:
        """Whether a point might be something other than the decimal mark."""
        return "," in text or ("." in text and (self._has_semicolons or _MILLIONS.search(text) is not None))

    def _mark(self, column: int) -> str:
        """A column's decimal mark, or "" if that is not known."""
        marks = self._own_marks[column] if len(self._marks) > 1 else self._marks
        return min(marks) if len(marks) == 1 else ""

    def _settle(self, columns: Sequence[Sequence[str]], joined: list[str], place: Callable[[int], str]) -> None:
        two_ways = []
        for at, cells in enumerate(columns):
            if "," not in joined[at] and "." not in joined[at]:
                continue
            matches = {cell: _WRITTEN.fullmatch(cell.strip()) for cell in dict.fromkeys(cells)}
            numbers = {cell: match for cell, match in matches.items() if match}
            if 2 * len(numbers) < len(matches.keys() - MISSING):
                continue
            has_whole = any(match["digits"].isdigit() for match in numbers.values())
            for cell, match in numbers.items():
                if _is_two_ways(match):
                    two_ways.append((at, cell, has_whole))
                else:
                    self._own_marks[at].update(_decimal_mark(match["digits"]))
            self._marks |= self._own_marks[at]
        for at, cell, has_whole in two_ways:
            if not self._mark(at) and (self._marks or self._is_doubtful(cell, has_whole)):
                cause = f"{quoted(cell.strip())} may have a decimal mark or a separator of thousands"
                raise InputError(f"{place(columns[at].index(cell))}: {cause}. {self._advice}")

    def _is_doubtful(self, cell: str, has_whole: bool) -> bool:
        if self._has_semicolons:
            return "." in cell and has_whole
        return "," in cell

    def _column(self, cells: Sequence[str], joined: str, mark: str) -> np.ndarray:
        if (numbers := _plain(cells, joined, mark)) is not None:
            return numbers
        is_present = [cell not in MISSING for cell in cells]
        if not all(is_present):
            present = list(compress(cells, is_present))
            if (numbers := _plain(present, " ".join(present), mark)) is not None:
                column = np.full(len(cells), np.nan)
                column[is_present] = numbers
                return column
        tidy = {cell: _tidy(cell.strip(), mark) for cell in dict.fromkeys(cells)}
        if all(
            not text or (is_number(text) and is_short(text) and math.isfinite(float(text))) for text in tidy.values()
        ):
            values = {cell: float(text or "nan") for cell, text in tidy.items()}
            return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))
        return objects(list(map(tidy.__getitem__, cells)))


def _plain(cells: Sequence[str], joined: str, decimal: str) -> np.ndarray | None:
    """The fast way, for numbers with nothing unusual about them."""
    # Python's float also takes "1_0", "nan", "inf" and the digits of other scripts.
    if not joined.isascii() or any(sign in joined for sign in ("_nN." if decimal == "," else "_nN")):
        return None
    try:
        plain = (cell.replace(",", ".") for cell in cells) if decimal == "," else cells
        numbers = np.fromiter(map(float, plain), np.float64, len(cells))
    except ValueError:
        return None
    return numbers if np.abs(numbers).max(initial=0) < 1e15 else None


def _tidy(cell: str, decimal: str) -> str:
    if cell in MISSING:
        return ""
    if (match := _WRITTEN.fullmatch(cell)) is None or cell.isdigit():
        return cell
    digits = match["digits"]
    if _is_two_ways(match):
        mark = digits[-4] if decimal in ("", digits[-4]) else ""
    else:
        mark = _decimal_mark(digits) if any(sign in digits for sign in ".,") else ""
    whole, fraction = digits.rsplit(mark, 1) if mark and mark in digits else (digits, "")
    number = float(f"0{re.sub('[^0-9]', '', whole)}.{fraction}{match['power'] or ''}")
    is_negative = match["open"] or match["inner"] or match["sign"] in ("-", "−")
    return number_text((-number if is_negative else number) / (100 if match["unit"] == "%" else 1))


def _is_two_ways(match: re.Match[str]) -> bool:
    return not match["power"] and _TWO_WAYS.fullmatch(match["digits"]) is not None


def _decimal_mark(digits: str) -> str:
    """The decimal mark that a number has or implies, or ""."""
    marks = [sign for sign in digits if sign in ".,"]
    if len(marks) > 1 and marks[-1] == marks[0]:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else ""
