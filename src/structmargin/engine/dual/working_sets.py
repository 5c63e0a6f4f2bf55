"""The memory of the working sets: two arenas that grow, and their compact stored form."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from structmargin.ragged import bounds_of, ranges
from structmargin.storage import checks

from .arrays import CELL_ROOM, CELLS, COUNT, ENTRIES, ENTRY_ROOM, FLOATS, GRAM_ROWS, INTEGERS, ROOM, Arenas
from .segments import repack

N = TypeVar("N", int, np.ndarray)

_FIRST_SIZE = 2**16  # items of each arena, which is enough for a small problem
_AMPLE = 2**25  # Up to so many items, address space is reserved far ahead of need. It takes no memory until it is used.


def _sizes(cells: N, count: N, entries: N) -> tuple[N, N]:
    """The lengths of the integer segment and the float segment with room for so many cells, constraints and entries."""
    return 3 * cells + 2 * count + 1 + entries, 3 * count + count * count + entries


def _headroom(sizes: np.ndarray, n_examples: int) -> np.ndarray:
    """A share of the sizes keeps the total cost of repacking in proportion to the final size. Early on, it is more."""
    return np.maximum(sizes // 4, min(48 * n_examples, 2**19)) + 2**14


class FlatSets(NamedTuple):
    """All working sets laid end to end, with cells and entries numbered across the examples."""

    counts: np.ndarray  # the constraints of each example
    cell_counts: np.ndarray
    cells: np.ndarray  # rows of (block, row, part)
    offsets: np.ndarray  # b of each constraint
    entry_bounds: np.ndarray  # constraint j owns the entries from [j] to [j + 1]
    entry_cells: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, state: dict[str, np.ndarray]) -> "FlatSets":
        """From what `WorkingSets.to_state` gives."""
        n_cells, counts, n_entries = state["sizes"].T
        entry_bounds = np.r_[0, state["ends"] + np.repeat(bounds_of(n_entries)[:-1], counts)]
        entry_cells = state["entry_cells"] + np.repeat(bounds_of(n_cells)[:-1], n_entries)
        cells = state["cells"].reshape(-1, 3)
        return cls(counts, n_cells, cells, state["b"], entry_bounds, entry_cells, state["coefficients"])

    def to_state(self, beta: np.ndarray, keep: np.ndarray) -> dict[str, np.ndarray]:
        """What `WorkingSets.to_state` would give with these dual variables, and only the constraints in `keep`."""
        examples = np.arange(len(self.counts))
        owners, lengths = np.repeat(examples, self.counts)[keep], np.diff(self.entry_bounds)
        entries, lengths = np.repeat(keep, lengths), lengths[keep]
        cells, entry_cells = np.unique(self.entry_cells[entries], return_inverse=True)
        entry_owners, cell_owners = np.repeat(owners, lengths), np.repeat(examples, self.cell_counts)[cells]
        sizes = [np.bincount(each, minlength=len(examples)) for each in (cell_owners, owners, entry_owners)]
        return {
            "sizes": np.column_stack(sizes),
            "cells": self.cells[cells].ravel(),
            "ends": np.cumsum(lengths) - bounds_of(sizes[2])[owners],
            "entry_cells": entry_cells - bounds_of(sizes[0])[entry_owners],
            "b": self.offsets[keep],
            "beta": beta[keep],
            "coefficients": self.coefficients[entries],
        }


class WorkingSets:
    """Each example's constraints and dual variables, in the layout that `Arenas` describes."""

    def __init__(self, n_examples: int) -> None:
        heads = np.zeros((n_examples + 1, 9), np.int64)
        # Working sets without room all lie at 0, and nothing there is read for them.
        self.arenas = Arenas(heads, np.zeros(_FIRST_SIZE, np.int32), np.zeros(_FIRST_SIZE), np.array([1, 0]))
        # The arenas are the start of these, and grow in them.
        self._reserved = self.arenas.integers, self.arenas.floats

    @property
    def heads(self) -> np.ndarray:
        return self.arenas.heads[:-1]

    @property
    def counts(self) -> np.ndarray:
        """The number of constraints of each example."""
        return self.heads[:, COUNT]

    @property
    def widest(self) -> int:
        """The most cells or constraints that any example has room for."""
        return int(self.heads[:, [CELL_ROOM, ROOM]].max(initial=0))

    @property
    def offsets(self) -> np.ndarray:
        """The b of every constraint, example by example."""
        starts = self.heads[:, FLOATS]
        return self.arenas.floats[ranges(starts, starts + self.counts)]

    @property
    def beta(self) -> np.ndarray:
        """The β of every constraint, example by example."""
        starts = self.heads[:, FLOATS] + self.heads[:, ROOM]
        return self.arenas.floats[ranges(starts, starts + self.counts)]

    def flat(self) -> FlatSets:
        return FlatSets.of(self.to_state())

    def cells(self, examples: np.ndarray) -> np.ndarray:
        """The stored cells of some examples, as rows of (block, row, part)."""
        starts = self.heads[examples, INTEGERS]
        return self.arenas.integers[ranges(starts, starts + 3 * self.heads[examples, CELLS])].reshape(-1, 3)

    def ensure(self, cells: int, count: int, entries: int) -> None:
        """Make room for one more segment of this size."""
        self._reserve(np.array(_sizes(cells, count, entries)))

    def _reserve(self, more: np.ndarray) -> None:
        """Make room for so many more integers and floats, by closing the holes between segments and cutting spare room.

        That is done in place while the reserved space is large enough, since fresh memory costs more than copying does.
        """
        heads, integers, floats, used = self.arenas
        if (used + more <= (len(integers), len(floats))).all():
            return
        rooms = np.minimum(heads[:-1, CELL_ROOM : ENTRY_ROOM + 1], heads[:-1, CELLS : ENTRIES + 1] * 3 // 2 + 1)
        holders = np.flatnonzero(rooms[:, 1])
        heads[:-1][rooms[:, 1] == 0] = 0
        wanted = np.sum(_sizes(*rooms.T), axis=1) + more
        wanted += _headroom(wanted, len(heads))
        if (wanted > [len(store) for store in self._reserved]).any():
            sizes = np.maximum(3 * wanted, np.minimum(np.maximum(64 * wanted, 2048 * len(heads)), _AMPLE))
            self._reserved, heads, used = (np.empty(sizes[0], np.int32), np.empty(sizes[1])), heads.copy(), used.copy()
        # `self.arenas` stays valid through this call, in place or not, since Ctrl-C may come right after it.
        repack(self.arenas, Arenas(heads, *self._reserved, used), holders[np.argsort(heads[holders, INTEGERS])], rooms)
        self.arenas = Arenas(heads, self._reserved[0][: wanted[0]], self._reserved[1][: wanted[1]], used)

    def to_state(self, examples: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """The constraints and their β, without spare room or Gram matrices."""
        (_, integers, floats, _), heads = self.arenas, self.heads[examples]
        state = {name: (floats if real else integers)[at] for name, real, at in _fields(heads)}
        return {"sizes": heads[:, CELLS : ENTRIES + 1].copy(), **state}

    def clear(self, examples: np.ndarray) -> None:
        self.heads[examples, CELLS:] = 0

    def put(self, examples: np.ndarray, state: dict[str, np.ndarray]) -> None:
        """Give some examples the working sets of a `to_state`, which is trusted."""
        lengths = np.array(_sizes(*state["sizes"].T))
        self._reserve(lengths.sum(axis=1))
        _, integers, floats, used = self.arenas
        starts, stops = used[:, None] + lengths.cumsum(axis=1) - lengths, used + lengths.sum(axis=1)
        integers[used[0] : stops[0]], floats[used[1] : stops[1]], used[:] = 0, 0.0, stops
        heads = np.column_stack([*starts, state["sizes"], state["sizes"], np.zeros_like(examples)])
        for name, real, at in _fields(heads):
            (floats if real else integers)[at] = state[name]
        self.heads[examples] = heads

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray], keep: np.ndarray, bounds: np.ndarray) -> "WorkingSets":
        """Undo `to_state` for the examples that `keep` marks; it may be longer or shorter than the stored list.

        `bounds[block + 1]` is that block's numbers of rows and parts, against which every kept cell is checked.
        """
        sizes = checks.integers(state["sizes"], (None, 3), "the working sets' sizes", 2**31, dtype=np.int64)
        common = min(len(sizes), len(keep))
        kept = np.flatnonzero(keep[:common])
        sets = cls(len(keep))
        heads = sets.heads
        heads[kept, CELLS : ENTRIES + 1] = heads[kept, CELL_ROOM : ENTRY_ROOM + 1] = sizes[kept]
        heads[:, GRAM_ROWS] = 0
        values = {}
        for name, length in _lengths(sizes).items():
            shape = (int(length.sum()),)
            real = name in ("b", "beta", "coefficients")
            stored = (
                checks.floats(state[name], shape, name)
                if real
                else checks.integers(state[name], shape, name, 2**31, -1)
            )
            stops = np.cumsum(length)
            values[name] = stored[ranges((stops - length)[kept], stops[kept])]
        _check(values, sizes[kept], bounds)
        n_integers, n_floats = _sizes(*heads[:, CELL_ROOM : ENTRY_ROOM + 1].T)
        heads[:, INTEGERS], heads[:, FLOATS] = np.cumsum(n_integers) - n_integers, np.cumsum(n_floats) - n_floats
        used = np.array([n_integers.sum(), n_floats.sum()])
        integers, floats = np.zeros(2 * used[0], np.int32), np.zeros(2 * used[1])
        for name, real, at in _fields(heads):
            (floats if real else integers)[at] = values[name]
        sets.arenas, sets._reserved = Arenas(sets.arenas.heads, integers, floats, used), (integers, floats)
        return sets


def _lengths(sizes: np.ndarray) -> dict[str, np.ndarray]:
    cells, count, entries = sizes.T
    return {
        "cells": 3 * cells,
        "ends": count,
        "entry_cells": entries,
        "b": count,
        "beta": count,
        "coefficients": entries,
    }


def _fields(heads: np.ndarray) -> Iterator[tuple[str, bool, np.ndarray]]:
    """Each stored field's name, whether it holds floats, and its positions in its arena."""
    room = heads[:, ROOM]
    first = heads[:, INTEGERS] + 3 * heads[:, CELL_ROOM]
    starts = {
        "cells": (False, heads[:, INTEGERS]),
        "ends": (False, first + 1),
        "entry_cells": (False, first + 2 * room + 1),
        "b": (True, heads[:, FLOATS]),
        "beta": (True, heads[:, FLOATS] + room),
        "coefficients": (True, heads[:, FLOATS] + 3 * room + room * room),
    }
    for name, length in _lengths(heads[:, CELLS : ENTRIES + 1]).items():
        real, start = starts[name]
        yield name, real, ranges(start, start + length)


def _check(values: dict[str, np.ndarray], sizes: np.ndarray, bounds: np.ndarray) -> None:
    n_cells, count, entries = sizes.T
    cells, ends, entry_cells = values["cells"].reshape(-1, 3), values["ends"], values["entry_cells"]
    checks.require((cells[:, 0] + 1 < len(bounds)).all(), "a constraint names a block that does not exist")
    inside = (cells[:, 1:] >= 0) & (cells[:, 1:] < bounds[cells[:, 0] + 1])
    checks.require(inside.all(), "a constraint names a row or part that does not exist")
    checks.require(((entry_cells >= 0) & (entry_cells < np.repeat(n_cells, entries))).all(), "an entry has no cell")
    overall = ends + np.repeat(np.cumsum(entries) - entries, count)
    ordered = (ends >= 0).all() and (np.diff(overall) >= 0).all() and not entries[count == 0].any()
    whole = np.array_equal(ends[np.cumsum(count)[count > 0] - 1], entries[count > 0])
    checks.require(ordered and whole, "the constraints' entries are disordered")
    checks.require((values["beta"] >= 0).all(), "a dual variable is negative")
