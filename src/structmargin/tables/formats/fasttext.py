"""fastText's lines: a text on each, in which a word such as `__label__pet` gives the label."""

import re
from collections.abc import Iterator

from structmargin.io.output import listed
from structmargin.io.source import Source

from .grid import Grid, Items, batches
from .numerals import Numerals

LABEL = re.compile(r"(?<!\S)__label__([^\s,]+),?")


def fasttext_grids(source: Source, needs_one_label: bool, column: str = "text") -> Iterator[Grid]:
    """A table with the texts under the name `column`, and the labels as a list."""
    rows = ((number, _row(source, number, line, needs_one_label)) for number, line in source.lines() if line.strip())
    for place, batch in batches(source, rows):
        yield Grid(
            source, [column, "label"], list(zip(*batch, strict=True)), place, Numerals("."), {0: "text"}, label=1
        )


def _row(source: Source, number: int, line: str, needs_one_label: bool) -> list[str]:
    labels = list(dict.fromkeys(LABEL.findall(line)))
    if needs_one_label and len(labels) > 1:
        raise source.error(number, f"the text has several labels ({listed(labels)}), which needs the `multilabel` task")
    return [LABEL.sub("", line).strip(), Items.of(labels)]
