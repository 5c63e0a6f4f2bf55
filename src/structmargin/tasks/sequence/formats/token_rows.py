"""Grouping the rows of a table into sequences by their keys, though the sequences may be interleaved."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.io.places import LinePlaces
from structmargin.tables.table import Table

_NO_SEQUENCE = -1  # the number of a row with nothing in it, which is no token
_LAST_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,18}$")
_SHORTEST_RUNS = 3  # the mean length from which runs of rows look like whole sequences


class Groups(NamedTuple):
    """Sequence i has the rows `order[offsets[i]:offsets[i + 1]]`. Sequences come in the order of their first rows."""

    order: np.ndarray
    offsets: np.ndarray
    place: LinePlaces


@dataclass(eq=False)
class TokenRows:
    """Rows of one file. `texts` has the features as they were typed and `typed` all columns, where those are needed."""

    features: Table
    texts: Table
    typed: Table
    keys: Table
    labels: np.ndarray
    weights: np.ndarray
    place: LinePlaces
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # of each row's sequence

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "TokenRows":
        tables = self.features[rows], self.texts[rows], self.typed[rows], self.keys[rows]
        place = replace(self.place, lines=self.place.lines[rows])
        return TokenRows(*tables, self.labels[rows], self.weights[rows], place, self.numbers[rows])

    @classmethod
    def concat(cls, parts: Sequence["TokenRows"]) -> "TokenRows":
        return cls(
            Table.concat([part.features for part in parts]),
            Table.concat([part.texts for part in parts]),
            Table.concat([part.typed for part in parts]),
            Table.concat([part.keys for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.weights for part in parts]),
            replace(parts[0].place, lines=np.concatenate([part.place.lines for part in parts])),
            np.concatenate([part.numbers for part in parts]),
        )

    def groups(self) -> Groups:
        order = np.argsort(self.numbers, kind="stable")[np.count_nonzero(self.numbers == _NO_SEQUENCE) :]
        offsets = np.r_[np.flatnonzero(np.diff(self.numbers[order], prepend=_NO_SEQUENCE)), len(order)]
        place, lengths = replace(self.place, lines=self.place.lines[order], offsets=offsets), np.diff(offsets)
        if len(lengths):
            limits.SEQUENCE_LENGTH.check(int(lengths.max()), place(int(lengths.argmax())))
        return Groups(order, offsets, place)

    def restart(self) -> int | None:
        """The first row at which keys that count long runs of rows start again, as sentences do in each document."""
        rows = np.flatnonzero(self.numbers != _NO_SEQUENCE)
        starts = rows[np.diff(self.numbers[rows], prepend=_NO_SEQUENCE) != 0]
        if len(set(self.numbers[starts].tolist())) == len(starts) or len(rows) < _SHORTEST_RUNS * len(starts):
            return None
        matches = [_LAST_NUMBER.search(cell.strip()) for cell in self.keys.columns[-1][starts]]
        counts = [int(match[0]) for match in matches if match]
        falls = [run for run, (before, count) in enumerate(pairwise(counts), 1) if count <= before]
        is_restart = len(counts) == len(starts) and all(counts[run] == min(counts) for run in falls)
        return int(starts[falls[0]]) if falls and is_restart else None


def with_keys(pieces: Iterable[TokenRows], interleaved: bool) -> Iterator[TokenRows]:
    """Number the sequences of a file. A blank cell of a key repeats the one above.

    Rows with one key are one sequence if they may be `interleaved`, and otherwise each run of them is.
    """
    known, key, number = dict[tuple[str, ...], int](), tuple[str, ...](), _NO_SEQUENCE
    for rows in pieces:
        numbers, above = [], None
        for cells in zip(*rows.keys.columns, strict=True):
            if cells != above:
                above, previous = cells, key
                key = tuple(cell.strip() or old for cell, old in zip_longest(cells, key, fillvalue=""))
                number = known.setdefault(key, len(known)) if interleaved else number + (key != previous)
            numbers.append(number)
        rows.numbers = np.array(numbers, np.int64)
        blank = np.arange(len(rows)) if rows.typed.columns else np.zeros(0, np.int64)
        for column in rows.typed.columns:
            blank = blank[[not cell.strip() for cell in column[blank]]] if len(blank) else blank
        rows.numbers[blank] = _NO_SEQUENCE
        yield rows


def whole_sequences(pieces: Iterable[TokenRows], ahead: Iterable[TokenRows] | None) -> Iterator[TokenRows]:
    """The rows in order, cut only where no sequence is open.

    `ahead` gives the same rows once more, to see where each sequence ends. It is None if none are interleaved.
    """
    last_rows, n_rows = dict[int, int](), 0
    for rows in ahead or ():
        last_rows.update(zip(rows.numbers.tolist(), range(n_rows, n_rows + len(rows)), strict=True))
        n_rows += len(rows)
    last_rows.pop(_NO_SEQUENCE, None)
    held, start, reach, highest = list[TokenRows](), 0, -1, _NO_SEQUENCE
    for rows in pieces:
        cut = None
        for row, number in enumerate(rows.numbers.tolist()):
            if number > highest:  # a sequence starts
                cut = row if reach < start + row and highest != _NO_SEQUENCE else cut
                highest, reach = number, max(reach, last_rows.get(number, -1))
        start += len(rows)
        if cut is not None:
            yield TokenRows.concat([*held, rows[:cut]])
            held, rows = [], rows[cut:]
        held.append(rows)
    yield TokenRows.concat(held)
