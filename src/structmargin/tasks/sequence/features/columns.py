"""The cells of tokens, column by column."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from .attributes import TokenError, describe, read_uniform
from .lexicon import Lexicon
from .strings import Strings

ABSENT = -1
MANY_TOKENS = 256  # from here on, finding the cells that repeat saves more time than it takes


class Columns(NamedTuple):
    """A table of text with `width` columns, and each token's row in it. A token whose row is `ABSENT` has no cells."""

    cells: Sequence[str]  # row by row
    width: int
    ids: np.ndarray  # int32

    def separated(self) -> list["Columns"]:
        """Each column as a table of its own, in which no cell repeats."""
        columns = (_distinct(self.cells[column :: self.width]) for column in range(self.width))
        return [Columns(cells, 1, np.append(ids, np.int32(ABSENT)).take(self.ids)) for cells, _, ids in columns]


def count_columns(token: object) -> int:
    return len(token) if isinstance(token, list | tuple | np.ndarray) else 1


def read_columns(tokens: Sequence[object], count: int, exact: bool) -> list[Columns]:
    """The first `count` columns of tokens that are words or lists of strings. With `exact`, there may be no more."""
    if count == 1 and set(map(type, tokens)) == {str}:
        words = cast(Sequence[str], tokens)
        return [_column(words) if len(words) < MANY_TOKENS else _distinct_strings(Strings.of(words))]
    if len(tokens) >= MANY_TOKENS and isinstance(tokens[0], list | tuple) and (packed := read_uniform(tokens)):
        indptr, cells = packed.indptr, packed.names
        if (np.diff(indptr) == count if exact else np.diff(indptr) >= count).all():
            return [_distinct_strings(cells.take(indptr[:-1] + column)) for column in range(count)]
    rows = _checked_rows(tokens, count, exact)
    return [_column([row[column] for row in rows]) for column in range(count)]


def _column(cells: Sequence[str]) -> Columns:
    return Columns(cells, 1, np.arange(len(cells), dtype=np.int32)) if len(cells) < MANY_TOKENS else _distinct(cells)


def _distinct(cells: Sequence[str]) -> Columns:
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    ids = np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells))
    return Columns(list(numbers), 1, ids)


def _distinct_strings(cells: Strings) -> Columns:
    lexicon = Lexicon()
    ids = lexicon.add(cells)
    return Columns(lexicon.strings.texts(), 1, ids)


def _checked_rows(tokens: Sequence[object], count: int, exact: bool) -> Sequence[Sequence[str]]:
    """The usual tokens are checked together, and others one by one."""
    if set(map(type, tokens)) <= {list, tuple}:
        rows = cast(Sequence[Sequence[str]], tokens)
        fit = all(length == count or (length > count and not exact) for length in set(map(len, rows)))
        if fit and set(map(type, itertools.chain.from_iterable(rows))) == {str}:
            return rows
    return [_checked_cells(position, token, count, exact) for position, token in enumerate(tokens)]


def _checked_cells(position: int, token: object, count: int, exact: bool) -> list[str]:
    if not isinstance(token, str | list | tuple | np.ndarray):
        raise TokenError(position, f"expected a word or a list of columns, not {describe(token)}")
    cells = [token] if isinstance(token, str) else list(token)
    if len(cells) < count or (exact and len(cells) > count):
        raise TokenError(position, f"the features read {count} column(s), but the token has {len(cells)}")
    for column, cell in enumerate(cells[:count]):
        if not isinstance(cell, str):
            raise TokenError(position, f"column {column} must be a string, not {describe(cell)}")
    return cells
