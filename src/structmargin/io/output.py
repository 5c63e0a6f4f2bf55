"""The one way out: users' text stays text in terminals and spreadsheets."""

import re
from collections.abc import Iterable

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]")


def quoted(text: object, width: int = 40) -> str:
    """A piece of the input for a message: in quotes, printable, and cut if long."""
    text = str(text)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items for a message."""
    items = list(items)
    return ", ".join(map(quoted, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(n: int, noun: str) -> str:
    """Such as "1 pass" and "1,200 passes"."""
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def csv_cell(value: object, delimiter: str = ",", guard: bool = True) -> str:
    """A cell of a CSV file. With `guard`, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = str(value)
    if guard and text.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(text):
        text = "'" + text
    if delimiter in text or re.search(r'[",;\t\r\n]|^\s|\s$', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def csv_line(cells: Iterable[object], delimiter: str = ",", guard: bool = True) -> str:
    """A row of a CSV file, with its line end."""
    return (delimiter.join(csv_cell(cell, delimiter, guard) for cell in cells) or '""') + "\n"
