"""The constraints of one working set: scoring them, storing a new one, and dropping idle ones.

Indices are cast to `np.uint64` in hot loops, here and in the neighbouring files, which spares Numba's test for a
negative index.
"""

import numpy as np

from structmargin.native.jit import force_inline

from .arrays import CELLS, COUNT, ENTRIES, GRAM_ROWS, LINEAR_TERM, MASS, ROOM, Arenas, Offers, Scratch
from .segments import float_segment, integer_segment


@force_inline
def _clear_table(table: np.ndarray, n_cells: int) -> int:
    """Empty enough of the hash table to keep it half full at most, and return the mask for its slots."""
    mask = 7
    while mask < 2 * n_cells:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        table[slot] = -1
    return mask


@force_inline
def _slot(table: np.ndarray, mask: int, cells: np.ndarray, block: int, row: int, part: int) -> int:
    """The slot that holds a cell's number in `cells`, or else an empty one. This is linear probing."""
    slot = ((part * 0x9E3779B1 + row * 0x85EBCA6B + block * 0xC2B2AE35) >> 11) & mask
    while table[slot] >= 0:
        at = 3 * table[slot]
        if cells[at + 2] == part and cells[at + 1] == row and cells[at] == block:
            break
        slot = (slot + 1) & mask
    return slot


@force_inline
def list_cells(stored: np.ndarray, offered: np.ndarray, scratch: Scratch) -> int:
    """List the stored cells and then the new ones among those offered, so that each is scored once. Returns how many.

    The list is `scratch.cell_list`, and `scratch.numbers` gets each offered cell's place in it. Offered cells of the
    plain vector cost nothing to score, so they are not listed and get −1.
    """
    table, listed, numbers, count = scratch.hash_table, scratch.cell_list, scratch.numbers, len(stored) // 3
    mask = _clear_table(table, count + len(offered))
    for k in range(len(stored)):
        listed[k] = stored[k]
    for u in range(count):
        if stored[3 * u] >= 0:
            table[_slot(table, mask, listed, stored[3 * u], stored[3 * u + 1], stored[3 * u + 2])] = u
    for c in range(len(offered)):
        block, row, part, numbers[c] = offered[c, 0], offered[c, 1], offered[c, 2], -1
        if block >= 0:
            slot = _slot(table, mask, listed, block, row, part)
            if table[slot] < 0:
                table[slot], listed[3 * count], listed[3 * count + 1], listed[3 * count + 2] = count, block, row, part
                count += 1
            numbers[c] = table[slot]
    return count


@force_inline
def offered_margin(w: np.ndarray, offers: Offers, k: int, first: int, scratch: Scratch) -> float:
    """<w, δΨ> of candidate k, after `list_cells` of the offered cells from `first` on.

    `scratch.products` must hold the scores of the listed cells.
    """
    total = 0.0
    for c in range(offers.start[k], offers.start[k + 1]):
        u = scratch.numbers[np.uint64(c - first)]
        score = scratch.products[np.uint64(u)] if u >= 0 else w[np.uint64(offers.cells[c, 2])]
        total += offers.coefficients[c] * score
    return total


@force_inline
def stored_violations(sets: Arenas, i: int, cell_scores: np.ndarray, out: np.ndarray) -> float:
    """Write b − <w, a> of each of example i's constraints, and return its working-set slack."""
    head = sets.heads[i]
    ints, floats = integer_segment(head, sets.integers), float_segment(head, sets.floats)
    slack = 0.0
    for j in range(head[COUNT]):
        value = floats.offsets[j]
        for e in range(ints.entry_bounds[j], ints.entry_bounds[j + 1]):
            value -= floats.coefficients[np.uint64(e)] * cell_scores[np.uint64(ints.entry_cells[np.uint64(e)])]
        out[j] = value
        slack = max(slack, value)
    return slack


@force_inline
def append(sets: Arenas, i: int, offers: Offers, k: int, scale: float, offset: float, scratch: Scratch) -> None:
    """Store candidate k as a constraint with a = scale·δΨ, b = offset and β = 0.

    Its repeated cells are merged, and those that cancel are dropped.
    """
    head, amounts, table = sets.heads[i], scratch.amounts, scratch.hash_table
    ints, floats = integer_segment(head, sets.integers), float_segment(head, sets.floats)
    cells = ints.cells
    known = seen = head[CELLS]
    mask = _clear_table(table, known + offers.start[k + 1] - offers.start[k])
    for u in range(known):
        table[_slot(table, mask, cells, cells[3 * u], cells[3 * u + 1], cells[3 * u + 2])] = u
        amounts[u] = 0.0
    for c in range(offers.start[k], offers.start[k + 1]):
        block, row, part = offers.cells[c, 0], offers.cells[c, 1], offers.cells[c, 2]
        slot = _slot(table, mask, cells, block, row, part)
        if table[slot] < 0:
            table[slot], amounts[seen] = seen, 0.0
            cells[3 * seen], cells[3 * seen + 1], cells[3 * seen + 2] = block, row, part
            seen += 1
        amounts[table[slot]] += offers.coefficients[c]
    e, kept = head[ENTRIES], known
    for u in range(seen):
        if amounts[u] != 0.0:
            ints.entry_cells[e], floats.coefficients[e] = u, scale * amounts[u]
            if u >= known:
                for field in range(3):
                    cells[3 * kept + field] = cells[3 * u + field]
                ints.entry_cells[e] = kept
                kept += 1
            e += 1
    j = head[COUNT]
    ints.entry_bounds[j + 1], ints.idle[j] = e, 0
    floats.offsets[j], floats.beta[j], floats.committed[j] = offset, 0.0, 0.0
    head[CELLS], head[COUNT], head[ENTRIES] = kept, j + 1, e


@force_inline
def drop_idle(sets: Arenas, i: int, patience: int, scratch: Scratch) -> None:
    """Drop the constraints that have had β = 0 for more than `patience` visits, and the cells that only they used.

    The Gram matrix must be complete.
    """
    head, survivors, renumbered = sets.heads[i], scratch.hash_table, scratch.numbers
    cells, entry_bounds, idle, entry_cells = integer_segment(head, sets.integers)
    offsets, beta, committed, gram, coefficients = float_segment(head, sets.floats)
    count, room = 0, head[ROOM]
    for j in range(head[COUNT]):
        idle[j] = 0 if beta[j] > 0.0 or committed[j] > 0.0 else idle[j] + 1
        if idle[j] <= patience:
            survivors[count] = j
            count += 1
    if count == head[COUNT]:
        return
    for u in range(head[CELLS]):
        renumbered[u] = -1
    entries = 0
    for k in range(count):
        j = survivors[k]
        start, stop = entry_bounds[j], entry_bounds[j + 1]
        entry_bounds[k] = entries
        for e in range(start, stop):
            entry_cells[entries], coefficients[entries] = entry_cells[e], coefficients[e]
            renumbered[entry_cells[e]] = 0
            entries += 1
        idle[k], offsets[k], beta[k], committed[k] = idle[j], offsets[j], beta[j], committed[j]
        for m in range(count):
            gram[k * room + m] = gram[j * room + survivors[m]]
    entry_bounds[count] = entries
    kept = 0
    for u in range(head[CELLS]):
        if renumbered[u] == 0:
            renumbered[u] = kept
            for field in range(3):
                cells[3 * kept + field] = cells[3 * u + field]
            kept += 1
    for e in range(entries):
        entry_cells[e] = renumbered[entry_cells[e]]
    head[CELLS], head[COUNT], head[ENTRIES], head[GRAM_ROWS] = kept, count, entries, count


@force_inline
def update_totals(sets: Arenas, i: int, examples: np.ndarray) -> None:
    """Write Σ β and Σ β b to example i's row of the table."""
    head = sets.heads[i]
    floats = float_segment(head, sets.floats)
    mass = linear_term = 0.0
    for j in range(head[COUNT]):
        mass += floats.beta[j]
        linear_term += floats.beta[j] * floats.offsets[j]
    examples[i, MASS], examples[i, LINEAR_TERM] = mass, linear_term
