"""What the formats with a token on each line and a blank line after each sentence share."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np

from structmargin import limits

from .places import LinePlaces
from .source import Source

T = TypeVar("T")
_CHUNK = 1 << 18
_THROUGH_LAST_BLANK = re.compile(r"(?s:.*)^[ \t]*\n", re.MULTILINE)


@dataclass(eq=False)
class Sentences:
    """Whole sentences, as one flat list of cells per column. Sentence i has tokens `offsets[i]` to `offsets[i + 1]`.

    `asides` holds the lines that are not tokens, such as comments, under the number of the token that follows them.
    """

    columns: list[list[str]]
    offsets: np.ndarray
    place: LinePlaces
    asides: dict[int, list[str]] = field(default_factory=dict)
    separator: str = "\t"
    names: list[str] = field(default_factory=list)  # of the columns, if the file gives them
    starts_file: bool = False  # whether the names are written ahead of these sentences

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def split(self, flat: Sequence[T]) -> list[list[T]]:
        """A list per sentence, from a value per token."""
        return split_at(self.offsets, flat)

    def text(
        self, lines: list[str], aside: Callable[[str], str] = str, trailing: Callable[[str], bool] = lambda line: False
    ) -> str:
        """Join a line per token with the asides and blank lines. A `trailing` aside stays with the token before."""
        lines.append("")
        for token, asides in self.asides.items():
            lines[token] = (
                "".join(aside(line) + "\n" for line in asides if not (token and trailing(line))) + lines[token]
            )
            if token:
                lines[token - 1] += "".join("\n" + line for line in asides if trailing(line))
        for end in self.offsets[1:].tolist():
            lines[end - 1] += "\n"
        return "\n".join(lines)


def split_at(offsets: np.ndarray, flat: Sequence[T]) -> list[list[T]]:
    values = flat if isinstance(flat, list) else list(flat)
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def sentence_blocks(source: Source) -> Iterator[tuple[int, str]]:
    """Runs of whole sentences, with the number of the first line."""
    first, held, size, n_open = 1, list[str](), 0, 0
    for line, text in source.blocks():
        match = _THROUGH_LAST_BLANK.match(text)
        end = match.end() if match else 0
        n_open = text.count("\n", end) + (0 if match else n_open)
        limits.SEQUENCE_LENGTH.check(n_open, source.place(line + text.count("\n") - n_open))
        size += len(text)
        if match and size >= _CHUNK:
            yield first, "".join([*held, text[:end]])
            first, held, size = line + text.count("\n", 0, end), [text[end:]], len(text) - end
        else:
            held.append(text)
    if size:
        yield first, "".join(held)


def interned(items: Sequence[T]) -> list[T]:
    """Equal cells or tokens share one object, which saves most of their memory."""
    shared: dict[T, T] = {}
    return list(map(shared.setdefault, items, items))


def locate(
    source: Source, token_lines: Sequence[int] | np.ndarray, blank_lines: Sequence[int] | np.ndarray
) -> tuple[np.ndarray, LinePlaces]:
    """The sentences' offsets and places, from the numbers of the tokens' lines and of the lines that end sentences."""
    lines = np.asarray(token_lines, np.int64)
    offsets = np.unique(np.concatenate([[0], np.searchsorted(lines, blank_lines), [len(lines)]])).astype(np.int64)
    return offsets, checked_places(source, lines, offsets)


def checked_places(source: Source, lines: np.ndarray, offsets: np.ndarray) -> LinePlaces:
    """The places of sequences, none of which is too long."""
    place, lengths = LinePlaces(source.name, lines, offsets), np.diff(offsets)
    if len(lengths):
        limits.SEQUENCE_LENGTH.check(int(lengths.max()), place(int(lengths.argmax())))
    return place


def nonempty(source: Source, chunks: Iterator[T]) -> Iterator[T]:
    """The chunks that hold examples. A file with none is an error."""
    is_empty = True
    for chunk in chunks:
        if len(chunk):  # type: ignore[arg-type]
            is_empty = False
            yield chunk
    if is_empty:
        raise source.error(None, "the file is empty: it holds no examples")
