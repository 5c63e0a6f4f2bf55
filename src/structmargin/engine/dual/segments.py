"""Where each working set lies in the arenas, and moving it when it outgrows its room.

Compiled code cannot allocate cheaply, so all working sets share two large arrays. A working set that needs more room
is copied to the end, and the holes that this leaves are closed from time to time.
"""

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel, subroutine

from .arrays import (
    CELL_ROOM,
    CELLS,
    COUNT,
    ENTRIES,
    ENTRY_ROOM,
    FLOATS,
    GRAM_ROWS,
    INTEGERS,
    NEED_CELLS,
    NEED_COUNT,
    NEED_ENTRIES,
    ROOM,
    Arenas,
    FloatSegment,
    IntegerSegment,
)


@force_inline
def integer_size(cells: int, count: int, entries: int) -> int:
    return 3 * cells + 2 * count + 1 + entries


@force_inline
def float_size(count: int, entries: int) -> int:
    return 3 * count + count * count + entries


@force_inline
def integer_segment(head: np.ndarray, integers: np.ndarray) -> IntegerSegment:
    cells = head[INTEGERS]
    bounds = cells + 3 * head[CELL_ROOM]
    idle = bounds + head[ROOM] + 1
    entries = idle + head[ROOM]
    stop = entries + head[ENTRY_ROOM]
    return IntegerSegment(integers[cells:bounds], integers[bounds:idle], integers[idle:entries], integers[entries:stop])


@force_inline
def float_segment(head: np.ndarray, floats: np.ndarray) -> FloatSegment:
    offsets, room = head[FLOATS], head[ROOM]
    beta, committed, gram = offsets + room, offsets + 2 * room, offsets + 3 * room
    entries = gram + room * room
    return FloatSegment(
        floats[offsets:beta],
        floats[beta:committed],
        floats[committed:gram],
        floats[gram:entries],
        floats[entries : entries + head[ENTRY_ROOM]],
    )


@subroutine
def _move(source: Arenas, i: int, target: Arenas, cell_room: int, room: int, entry_room: int) -> None:
    """Copy example i's segments to the end of the target's arenas, which may be the source's own."""
    old_head, head = target.heads[len(target.heads) - 1], target.heads[i]
    for column in range(len(old_head)):
        old_head[column] = source.heads[i, column]
        head[column] = old_head[column]
    head[INTEGERS], head[FLOATS] = target.used[0], target.used[1]
    head[CELL_ROOM], head[ROOM], head[ENTRY_ROOM] = cell_room, room, entry_room
    target.used[0] += integer_size(cell_room, room, entry_room)
    target.used[1] += float_size(room, entry_room)
    old_ints, old = integer_segment(old_head, source.integers), float_segment(old_head, source.floats)
    new_ints, new = integer_segment(head, target.integers), float_segment(head, target.floats)
    # The fields are copied in the order in which they lie, so that a segment may slide over its own old place.
    for k in range(3 * head[CELLS]):
        new_ints.cells[k] = old_ints.cells[k]
    new_ints.entry_bounds[0] = 0
    for j in range(head[COUNT]):
        new_ints.entry_bounds[j + 1], new.offsets[j] = old_ints.entry_bounds[j + 1], old.offsets[j]
    for j in range(head[COUNT]):
        new_ints.idle[j], new.beta[j] = old_ints.idle[j], old.beta[j]
    for j in range(head[COUNT]):
        new.committed[j] = old.committed[j]
    for j in range(head[GRAM_ROWS]):
        for k in range(head[GRAM_ROWS]):
            new.gram[j * room + k] = old.gram[j * old_head[ROOM] + k]
    for e in range(head[ENTRIES]):
        new_ints.entry_cells[e], new.coefficients[e] = old_ints.entry_cells[e], old.coefficients[e]


@force_inline
def make_room(sets: Arenas, i: int, new_cells: int, most_cells: int, scratch_size: int, counters: np.ndarray) -> bool:
    """Let example i take another constraint with so many cells. No working set has more than `most_cells` cells.

    Returns False if the arenas or the scratch are too small. The counters then say how much room is needed.
    """
    head, new_cells = sets.heads[i], min(new_cells, most_cells)
    cells, count, entries = min(head[CELLS] + new_cells, most_cells), head[COUNT] + 1, head[ENTRIES] + new_cells
    if cells <= head[CELL_ROOM] and count <= head[ROOM] and entries <= head[ENTRY_ROOM]:
        return True
    # The room grows by a share, so that moves are rare, but a small one, since working sets take most of the memory.
    spare = entries // 3
    if 2 * new_cells > most_cells:  # The next constraint will be as dense, so room for a part of it is of no use.
        spare -= spare % most_cells
    cells, count, entries = min(cells + cells // 4, most_cells), count + 1 + count // 4, entries + spare
    counters[NEED_CELLS], counters[NEED_COUNT], counters[NEED_ENTRIES] = cells, count, entries
    if (
        max(cells, count) > scratch_size
        or sets.used[0] + integer_size(cells, count, entries) > len(sets.integers)
        or sets.used[1] + float_size(count, entries) > len(sets.floats)
    ):
        return False
    _move(sets, i, sets, cells, count, entries)
    return True


@no_alloc_kernel
def repack(source: Arenas, target: Arenas, order: np.ndarray, rooms: np.ndarray) -> None:
    """Copy these working sets to the start of the target's arenas, each with the room in its row of `rooms`.

    The target may be the source, if `order` lists the segments as they lie and none gets more room.
    """
    target.used[0] = target.used[1] = 0
    for i in order:
        _move(source, i, target, rooms[i, 0], rooms[i, 1], rooms[i, 2])
