"""Printing. Results go to standard output and the rest to standard error; users' text is shown, never obeyed."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from structmargin.characters import cell_width, printable
from structmargin.io.output import counted as counted


def visible(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    return printable(text, keep="\t\n")


def one_line(value: object) -> str:
    """A name or label as visible text that keeps to its line and column."""
    return printable(value)


def say(*lines: str) -> None:
    """Print results, a line each; with no argument, an empty line."""
    print(visible("\n".join(lines)), flush=True)


def note(text: str) -> None:
    """Print one line of progress, a warning or an error."""
    print(one_line(re.sub(r"\s*\n\s*", " ", text)), file=sys.stderr, flush=True)


def table(rows: Iterable[Sequence[object]], header: Sequence[str] | None = None, align: str = "<") -> list[str]:
    """Lines with aligned columns. `align` has a "<" or ">" for each of the first columns; the rest go right."""
    cells = [[one_line(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(cell_width, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), ">")
    return ["  ".join(map(_pad, row, widths, sides)).rstrip() for row in cells]


def _pad(text: str, width: int, side: str) -> str:
    spaces = " " * (width - cell_width(text))
    return text + spaces if side == "<" else spaces + text


def percent(share: float) -> str:
    return f"{100 * share:.2f}%"


def to_json(value: object) -> str:
    """Strict JSON in ASCII: a number that is not finite becomes null."""
    return json.dumps(_plain(value))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int) else str(value)
