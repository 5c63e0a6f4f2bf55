"""Features that join the cells around a token, expanded on integer ids.

A name is built once for each distinct combination of cells, not once for each token. Names are then matched as
strings, so two combinations that give the same name are one feature, as in CRF++.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import cast

import numpy as np

from structmargin.native.jit import kernel

from .attributes import Attributes, TokenError, describe, read_uniform
from .lexicon import Lexicon
from .strings import END, Strings

REACH = 8  # the farthest row that a pattern may read
_OUTSIDE = [f"_B{sign}{distance}" for sign in "-+" for distance in range(1, REACH + 1)]
_ABSENT = -1


@dataclass(frozen=True)
class Pattern:
    """A name that joins `literals[0]`, the first cell, `literals[1]`, and so on. A cell is (relative row, column)."""

    literals: tuple[str, ...]
    cells: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Column:
    """The distinct values of a column, and each token's value as a number. A token with -1 has none."""

    values: list[str]
    ids: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[str | None]) -> "Column":
        numbers: dict[str | None, int] = dict.fromkeys(cells, _ABSENT)
        values = [value for value in numbers if value is not None]
        numbers.update(zip(values, range(len(values)), strict=True))
        return cls(values, np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells)))

    @classmethod
    def of_strings(cls, cells: Strings) -> "Column":
        lexicon = Lexicon()
        ids = lexicon.add(cells)
        return cls(lexicon.strings.texts(), ids)

    def derive(self, function: Callable[[str], str | None]) -> "Column":
        """A function of each cell, called once for each distinct value."""
        derived = Column.of([*map(function, self.values), None])
        return Column(derived.values, derived.ids[self.ids])


def count_columns(token: object) -> int:
    return len(token) if isinstance(token, list | tuple | np.ndarray) else 1


def read_columns(tokens: Sequence[object], count: int, exact: bool) -> list[Column]:
    """The first `count` columns of tokens that are words or lists of strings. With `exact`, there may be no more."""
    if count == 1 and set(map(type, tokens)) == {str}:
        return [Column.of_strings(Strings.of(cast(Sequence[str], tokens)))]
    if tokens and isinstance(tokens[0], list | tuple) and (packed := read_uniform(tokens)):
        indptr, cells = packed.indptr, packed.names
        if (np.diff(indptr) == count if exact else np.diff(indptr) >= count).all():
            return [Column.of_strings(cells.take(indptr[:-1] + column)) for column in range(count)]
    rows = [_checked_cells(position, token, count, exact) for position, token in enumerate(tokens)]
    return [Column.of([row[column] for row in rows]) for column in range(count)]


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


def expand(patterns: Sequence[Pattern], columns: Sequence[Column], starts: np.ndarray, skip: int = 0) -> Attributes:
    """Apply every pattern at every token but the first `skip` of each sequence. A cell with no value gives nothing."""
    n_tokens = int(starts[-1])
    literals = [literal for pattern in patterns for literal in pattern.literals]
    pool = Strings.of(list(chain(literals, *(_OUTSIDE + column.values for column in columns))))
    sizes = [len(_OUTSIDE) + len(column.values) for column in columns]
    in_pool = np.cumsum([len(literals), *sizes]).tolist()
    cells = [(row, column, sizes[column], in_pool[column]) for pattern in patterns for row, column in pattern.cells]
    first_cell = np.cumsum([0, *(len(pattern.cells) for pattern in patterns)], dtype=np.int64)

    # A pattern remembers its combinations in a plain array, unless they are so many that few would come twice.
    first_memo, n_memos = np.full(len(patterns), -1, np.int64), 0
    for number, pattern in enumerate(patterns):
        if (combinations := math.prod(sizes[column] for _, column in pattern.cells)) <= 4 * n_tokens:
            first_memo[number] = n_memos
            n_memos += combinations

    ids = np.array([column.ids for column in columns], np.int32).reshape(len(columns), n_tokens)
    indptr = np.zeros(n_tokens + 1, np.int64)
    slots = np.empty(n_tokens * len(patterns), np.int32)
    pieces = np.empty(n_tokens * 2 * len(literals), np.int32)
    table = np.array(cells, np.int64).reshape(len(cells), 4)
    memos = np.zeros(n_memos, np.int32)
    n_pieces = _expand(ids, starts, skip, table, first_cell, first_memo, memos, indptr, slots, pieces)
    return Attributes(indptr, pool.concatenate(pieces[:n_pieces]), slots[: indptr[-1]])


def attribute_lists(attributes: Attributes, starts: np.ndarray) -> list[list[list[str]]]:
    """The result of `expand` as a list of names for each token of each sequence."""
    names = np.array(attributes.names.texts(), object)[attributes.slots].tolist()
    tokens = [names[start:end] for start, end in pairwise(attributes.indptr.tolist())]
    return [tokens[start:end] for start, end in pairwise(starts.tolist())]


@kernel
def _expand(
    ids: np.ndarray,
    starts: np.ndarray,
    skip: int,
    cells: np.ndarray,
    first_cell: np.ndarray,
    first_memo: np.ndarray,
    memos: np.ndarray,
    indptr: np.ndarray,
    slots: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """A row of `cells` is a relative row, a column, the column's number of values, and their place in the pool."""
    n_slots = n_pieces = n_names = 0
    for sequence in range(len(starts) - 1):
        start, end = starts[sequence], starts[sequence + 1]
        for token in range(start, end):
            for pattern in range(len(first_memo) if token - start >= skip else 0):
                key, value, piece = 0, 0, n_pieces
                for cell in range(first_cell[pattern], first_cell[pattern + 1]):
                    position = token + cells[cell, 0]
                    if position < start:
                        value = start - 1 - position
                    elif position >= end:
                        value = REACH + position - end
                    else:
                        value = ids[cells[cell, 1], position]
                        if value == _ABSENT:
                            break
                        value += 2 * REACH
                    key = key * cells[cell, 2] + value
                    pieces[piece] = cell + pattern  # the literal before this cell
                    pieces[piece + 1] = cells[cell, 3] + value
                    piece += 2
                if value == _ABSENT:
                    continue
                memo = first_memo[pattern]
                if memo >= 0 and memos[memo + key] > 0:
                    slots[n_slots] = memos[memo + key] - 1
                else:
                    pieces[piece] = first_cell[pattern + 1] + pattern
                    pieces[piece + 1] = END
                    n_pieces = piece + 2
                    slots[n_slots] = n_names
                    n_names += 1
                    if memo >= 0:
                        memos[memo + key] = n_names
                n_slots += 1
            indptr[token + 1] = n_slots
    return n_pieces
