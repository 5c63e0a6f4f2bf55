"""A sentence on each line: its words between spaces, a tab, and as many tags."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from structmargin import limits
from structmargin.io.output import counted
from structmargin.io.source import Source
from structmargin.tables.columns import name_key

from ..chunks import is_chunk_tagging
from .conll import LABEL_NAMES, unquoted

_SAMPLE = 200


class Line(NamedTuple):
    number: int
    text: str
    words: list[str]
    tags: list[str]


def _cells(line: str) -> list[list[str]]:
    """The parts of each cell that has any."""
    return [cell.split() for cell in unquoted([cell for cell in line.split("\t") if cell.strip()])]


def parallel_cells(source: Source) -> tuple[int, int] | None:
    """Which of the cells between tabs hold the words and the tags, if the file has this layout."""
    lines = [line for line in source.head.split("\n", _SAMPLE)[:_SAMPLE] if "\t" in line.strip()]
    return parallel_columns(list(map(_cells, lines)))


def parallel_columns(rows: list[list[list[str]]]) -> tuple[int, int] | None:
    """The columns of words and of tags, if most rows have as many of each. A row holds the parts of each cell."""
    width = min(map(len, rows), default=0)
    found = []
    for words, tags in permutations(range(min(width, 8)), 2):
        long = [row for row in rows if len(row[words]) > 1 or len(row[tags]) > 1]
        even = [row for row in long if len(row[words]) == len(row[tags])]
        if 2 * len(even) >= len(long) and 4 * len(even) >= len(rows):
            are_chunks = is_chunk_tagging(tag for row in even for tag in row[tags])
            found += [(not are_chunks, words, tags)] * (are_chunks or tags == width - 1)
    return min(found)[1:] if found else None


def read_parallel(source: Source, labelled: bool) -> Iterator[Line]:
    """Each sentence. A first line that calls the tags by a name such as `tags` is a header."""
    words_at, tags_at = parallel_cells(source) or (0, 1)
    lines = ((number, line.strip()) for number, line in source.lines() if line.strip())
    for index, (number, line) in enumerate(lines):
        cells = _cells(line)
        words, tags = (cells[at] if at < len(cells) else [] for at in (words_at, tags_at))
        if index == 0 and name_key(" ".join(tags)) in LABEL_NAMES:
            continue
        limits.SEQUENCE_LENGTH.check(len(words), source.place(number))
        if labelled and len(words) != len(tags):
            raise source.error(number, f"the line has {counted(len(words), 'word')} but {counted(len(tags), 'tag')}")
        yield Line(number, line, words, tags)
