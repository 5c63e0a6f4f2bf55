"""Features that join the cells around a token, expanded on integer ids.

Where there are many tokens, a name is built once for each distinct combination of cells, not once for each token. Names
are then matched as strings, so two combinations that give the same name are one feature, as in CRF++.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import offsets_of

from .attributes import Attributes
from .columns import ABSENT, MANY_TOKENS, Columns
from .strings import END, Strings

REACH = 8  # the farthest row that a pattern may read
_OUTSIDE = [f"_B{sign}{distance}" for sign in "-+" for distance in range(1, REACH + 1)]


@dataclass(frozen=True)
class Pattern:
    """A name that joins `literals[0]`, the first cell, `literals[1]`, and so on. A cell is (relative row, column)."""

    literals: tuple[str, ...]
    cells: tuple[tuple[int, int], ...]


class Patterns:
    """Patterns as arrays, to apply to tables of these `widths`. The columns are numbered through all the tables."""

    def __init__(self, patterns: Sequence[Pattern], widths: Sequence[int] | None = None) -> None:
        """Without `widths`, each table has one column."""
        self._patterns = list(patterns)
        literals = [literal for pattern in patterns for literal in pattern.literals]
        places_in_pool = {text: place for place, text in enumerate(dict.fromkeys(literals), len(_OUTSIDE))}
        self._pool = [*_OUTSIDE, *places_in_pool]
        self._literals = np.array([places_in_pool[text] for text in literals], np.int32)
        self._first_cell = offsets_of([pattern.cells for pattern in patterns])
        cells = [(row, column, 0) for pattern in patterns for row, column in pattern.cells]
        self._cells = self._separated_cells = np.array(cells, np.int64).reshape(-1, 3)
        if widths is not None:
            places = [(table, column) for table, width in enumerate(widths) for column in range(width)]
            self._cells = np.array([(row, *places[column]) for row, column, _ in cells], np.int64).reshape(-1, 3)
        self._no_memos = np.full(len(patterns), -1, np.int64), np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self._patterns)

    def expand(self, tables: Sequence[Columns], starts: np.ndarray, skip: int = 0) -> Attributes:
        """Apply every pattern at every token but the first `skip` of each sequence. An absent cell gives nothing."""
        n_tokens, cells, memos = starts.item(-1), self._cells, self._no_memos
        if n_tokens >= MANY_TOKENS:
            tables = [column for table in tables for column in (table.separated() if table.width > 1 else [table])]
            cells, memos = self._separated_cells, self._memos(tables, n_tokens)
        pool = self._pool.copy()
        layout: list[int] = []
        for table in tables:
            layout += len(pool), table.width, len(table.cells)
            pool += table.cells
        ids = np.array([table.ids for table in tables], np.int32).reshape(len(tables), n_tokens)
        indptr = np.zeros(n_tokens + 1, np.int64)
        slots = np.empty(n_tokens * len(self._patterns), np.int32)
        pieces = np.empty(n_tokens * 2 * len(self._literals), np.int32)
        n_pieces = _expand(
            ids, np.array(layout, np.int64).reshape(-1, 3), starts, skip,
            cells, self._first_cell, self._literals, *memos, indptr, slots, pieces,
        )  # fmt: skip
        names = Strings.of(pool).concatenate(pieces[:n_pieces])
        return Attributes(indptr, names, None if memos is self._no_memos else slots[: indptr[-1]])

    def _memos(self, columns: Sequence[Columns], n_tokens: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each pattern's memo starts or -1, and the memos.

        A pattern remembers its combinations in a plain array, unless they are so many that few would come twice.
        """
        sizes = [len(_OUTSIDE) + len(column.cells) for column in columns]
        first_memo, n_memos = np.full(len(self._patterns), -1, np.int64), 0
        for number, pattern in enumerate(self._patterns):
            if (combinations := math.prod(sizes[column] for _, column in pattern.cells)) <= 4 * n_tokens:
                first_memo[number] = n_memos
                n_memos += combinations
        return first_memo, np.zeros(n_memos, np.int32)


def attribute_lists(attributes: Attributes, starts: np.ndarray) -> list[list[list[str]]]:
    """The result of `Patterns.expand` as a list of names for each token of each sequence."""
    names = attributes.names.texts()
    if attributes.slots is not None:
        names = np.array(names, object)[attributes.slots].tolist()
    tokens = [names[start:end] for start, end in pairwise(attributes.indptr.tolist())]
    return [tokens[start:end] for start, end in pairwise(starts.tolist())]


@no_alloc_kernel
def _expand(
    ids: np.ndarray,
    layout: np.ndarray,
    starts: np.ndarray,
    skip: int,
    cells: np.ndarray,
    first_cell: np.ndarray,
    literals: np.ndarray,
    first_memo: np.ndarray,
    memos: np.ndarray,
    indptr: np.ndarray,
    slots: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """Fill `pieces` with the numbers, in the pool, of the strings that make up the names. Returns their count.

    The pool holds the marks for rows outside the sequence, then the literals, and then the tables. A row of `layout` is
    a table's place in the pool, its width and its number of cells. A row of `cells` is a relative row, a table, and a
    column of that table.
    """
    n_slots = n_pieces = n_names = 0
    for sequence in range(len(starts) - 1):
        start, end = starts[sequence], starts[sequence + 1]
        for token in range(start, end):
            for pattern in range(len(first_memo) if token - start >= skip else 0):
                key, value, piece = 0, 0, n_pieces
                first, last = first_cell[np.uint64(pattern)], first_cell[np.uint64(pattern + 1)]
                for number in range(first, last):
                    cell = np.uint64(number)  # an unsigned index needs no test for a negative one
                    position, table = token + cells[cell, 0], np.uint64(cells[cell, 1])
                    if position < start:
                        text = value = start - 1 - position
                    elif position >= end:
                        text = value = REACH + position - end
                    else:
                        value = ids[table, np.uint64(position)]
                        if value == ABSENT:
                            break
                        text = layout[table, 0] + value * layout[table, 1] + cells[cell, 2]
                        value += 2 * REACH
                    key = key * (2 * REACH + layout[table, 2]) + value
                    pieces[np.uint64(piece)] = literals[np.uint64(number + pattern)]  # the literal before this cell
                    pieces[np.uint64(piece + 1)] = text
                    piece += 2
                if value == ABSENT:
                    continue
                memo = first_memo[np.uint64(pattern)]
                name = memos[np.uint64(memo + key)] - 1 if memo >= 0 else -1
                if name < 0:
                    pieces[np.uint64(piece)] = literals[np.uint64(last + pattern)]
                    pieces[np.uint64(piece + 1)] = END
                    name, n_names, n_pieces = n_names, n_names + 1, piece + 2
                    if memo >= 0:
                        memos[np.uint64(memo + key)] = n_names
                slots[np.uint64(n_slots)] = name
                n_slots += 1
            indptr[token + 1] = n_slots
    return n_pieces
