"""The solvers' compiled core: one example's working set, its small QP, and the update of the weights.

A working set stores each distinct cell once, and each constraint's `a` as entries (cell number, coefficient). So a
visit reads and writes the weights once per cell, however many constraints share it. An example's data lies in one
segment of each of two arenas, with room to grow:

    integers:  cells (3 each) | first entry of each constraint, and the end | idle visits | cell number of each entry
    floats:    b | β | β at the last `blend` | Gram matrix | coefficient of each entry

Tuples that the kernels pass around, beside those of `cells`:

    sets     (heads, integers, floats, used), with a row of `heads` per example and the arenas' fill in `used`
    scratch  (per cell, per constraint, per feature, hash table, a number per cell, first cell of group, list of cells,
             per part)
"""

from typing import Any

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel, subroutine
from structmargin.native.simd import prefetch

from ..scoring.sparse import CACHED
from .cells import (
    DENSE,
    FEATURE_BASE,
    KERNEL,
    KIND,
    PART_BASE,
    REPEATS,
    SPARSE,
    VALUE_BASE,
    WIDTH,
    add,
    cell,
    fetch_rows,
    fetch_weights,
    row_add,
    row_dot,
    score,
    sparse_row,
    square,
)
from .smo import maximise

# Columns of `heads`.
INTEGERS, FLOATS, CELL_ROOM, ROOM, ENTRY_ROOM, CELLS, COUNT, ENTRIES, GRAM_ROWS = range(9)
# Columns of the per-example record.
CAPACITY, SOFTNESS, MASS, GAIN, GAP, SLACK = range(6)
# Entries of the tally.
ADDED, WORK, NEED_CELLS, NEED_COUNT, NEED_ENTRIES = range(5)

_UNDERFLOW = 1e-200  # a product below this may have lost its digits
_ROUNDING = 1e-10  # a violation must exceed the slack by this share, or it may be a stored constraint again


@force_inline
def _integer_size(cells: int, count: int, entries: int) -> int:
    return 3 * cells + 2 * count + 1 + entries


@force_inline
def _float_size(count: int, entries: int) -> int:
    return 3 * count + count * count + entries


@force_inline
def _integer_views(head: np.ndarray, integers: np.ndarray) -> Any:
    """cells, first, idle, entry_cell"""
    a = head[INTEGERS]
    b = a + 3 * head[CELL_ROOM]
    c = b + head[ROOM] + 1
    d = c + head[ROOM]
    return integers[a:b], integers[b:c], integers[c:d], integers[d : d + head[ENTRY_ROOM]]


@force_inline
def _float_views(head: np.ndarray, floats: np.ndarray) -> Any:
    """b, beta, anchor, gram, coefficient"""
    a, room = head[FLOATS], head[ROOM]
    d = a + 3 * room
    e = d + room * room
    b, beta, anchor = floats[a : a + room], floats[a + room : a + 2 * room], floats[a + 2 * room : d]
    return b, beta, anchor, floats[d:e], floats[e : e + head[ENTRY_ROOM]]


@force_inline
def _fetch_ahead(order: np.ndarray, position: int, sets: Any, inputs: Any, w: np.ndarray) -> None:
    """A visit in random order would mostly wait for memory, so the next four examples' data is asked for in stages."""
    heads, integers, floats, _ = sets
    last = len(order) - 1
    prefetch(heads, order[min(position + 4, last)] * heads.shape[1])
    prefetch(heads, order[min(position + 4, last)] * heads.shape[1] + GRAM_ROWS)
    head = heads[order[min(position + 3, last)]]
    for k in range(0, min(_integer_size(head[CELL_ROOM], head[ROOM], head[ENTRIES]), 1024), 16):
        prefetch(integers, head[INTEGERS] + k)
    for k in range(0, min(_float_size(head[ROOM], head[ENTRIES]), 1024), 8):
        prefetch(floats, head[FLOATS] + k)
    head = heads[order[min(position + 2, last)]]
    fetch_rows(inputs, integers[head[INTEGERS] :], head[CELLS])
    if len(w) >= CACHED:
        i = order[min(position + 1, last)]
        fetch_weights(inputs, w, integers[heads[i, INTEGERS] :], heads[i, CELLS])


@force_inline
def _violations(sets: Any, i: int, per_cell: np.ndarray, out: np.ndarray) -> float:
    """Write b − <w, a> of each stored constraint, given its cells' scores, and return the working-set slack."""
    head = sets[0][i]
    _, first, _, entry_cell = _integer_views(head, sets[1])
    b, _, _, _, coefficient = _float_views(head, sets[2])
    slack = 0.0
    for j in range(head[COUNT]):
        value = b[j]
        for e in range(first[j], first[j + 1]):
            value -= coefficient[np.uint64(e)] * per_cell[np.uint64(entry_cell[np.uint64(e)])]
        out[j] = value
        slack = max(slack, value)
    return slack


@force_inline
def _list_cells(
    stored: np.ndarray, offered: np.ndarray, table: np.ndarray, listed: np.ndarray, numbers: np.ndarray
) -> int:
    """List the stored cells and then the offered ones that are new, so that each is scored once. Returns how many.

    `numbers` gets each offered cell's place in the list. Those of the plain vector cost nothing to score, and get −1.
    """
    count = len(stored) // 3
    mask = _clear(table, count + len(offered))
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
def _margin(w: np.ndarray, found: Any, k: int, first: int, numbers: np.ndarray, per_cell: np.ndarray) -> float:
    """<w, δΨ> of a candidate, given the scores of the listed cells. `numbers` starts at cell `first`."""
    _, start, cells, coefficients = found
    total = 0.0
    for c in range(start[k], start[k + 1]):
        u = numbers[np.uint64(c - first)]
        total += coefficients[c] * (per_cell[np.uint64(u)] if u >= 0 else w[np.uint64(cells[c, 2])])
    return total


@force_inline
def _power(loss: float, power: float) -> float:
    return 1.0 if power == 0.0 else loss if power == 1.0 else np.sqrt(loss)


@subroutine
def _move(source: Any, i: int, target: Any, cell_room: int, room: int, entry_room: int) -> None:
    """Copy an example's segments to the end of the target's arenas. `heads[-1]` is spare."""
    heads, integers, floats, used = target
    old, head = heads[len(heads) - 1], heads[i]
    for column in range(len(old)):
        old[column] = source[0][i, column]
        head[column] = old[column]
    head[INTEGERS], head[FLOATS] = used[0], used[1]
    head[CELL_ROOM], head[ROOM], head[ENTRY_ROOM] = cell_room, room, entry_room
    used[0] += _integer_size(cell_room, room, entry_room)
    used[1] += _float_size(room, entry_room)
    cells0, first0, idle0, entry_cell0 = _integer_views(old, source[1])
    b0, beta0, anchor0, gram0, coefficient0 = _float_views(old, source[2])
    cells, first, idle, entry_cell = _integer_views(head, integers)
    b, beta, anchor, gram, coefficient = _float_views(head, floats)
    for k in range(3 * head[CELLS]):
        cells[k] = cells0[k]
    first[0] = 0
    for j in range(head[COUNT]):
        first[j + 1], idle[j], b[j], beta[j], anchor[j] = first0[j + 1], idle0[j], b0[j], beta0[j], anchor0[j]
    for j in range(head[GRAM_ROWS]):
        for k in range(head[GRAM_ROWS]):
            gram[j * room + k] = gram0[j * old[ROOM] + k]
    for e in range(head[ENTRIES]):
        entry_cell[e], coefficient[e] = entry_cell0[e], coefficient0[e]


@force_inline
def _clear(table: np.ndarray, n_cells: int) -> int:
    """Empty enough of the hash table for so many cells, and return its mask."""
    mask = 7
    while mask < 2 * n_cells:
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        table[slot] = -1
    return mask


@force_inline
def _slot(table: np.ndarray, mask: int, cells: np.ndarray, block: int, row: int, part: int) -> int:
    """The hash table's slot for a cell: the one that holds its number, or an empty one."""
    slot = ((part * 0x9E3779B1 + row * 0x85EBCA6B + block * 0xC2B2AE35) >> 11) & mask
    while table[slot] >= 0:
        u = 3 * table[slot]
        if cells[u + 2] == part and cells[u + 1] == row and cells[u] == block:
            break
        slot = (slot + 1) & mask
    return slot


@force_inline
def _append(sets: Any, i: int, found: Any, k: int, scale: float, offset: float, scratch: Any) -> None:
    """Store a candidate as a constraint with β = 0, merging its repeated cells and dropping those that cancel."""
    _, start, new_cells, coefficients = found
    amounts, table = scratch[0], scratch[3]
    head = sets[0][i]
    cells, first, idle, entry_cell = _integer_views(head, sets[1])
    b, beta, anchor, _, coefficient = _float_views(head, sets[2])
    known = seen = head[CELLS]
    mask = _clear(table, known + start[k + 1] - start[k])
    for u in range(known):
        table[_slot(table, mask, cells, cells[3 * u], cells[3 * u + 1], cells[3 * u + 2])] = u
        amounts[u] = 0.0
    for c in range(start[k], start[k + 1]):
        block, row, part = new_cells[c, 0], new_cells[c, 1], new_cells[c, 2]
        slot = _slot(table, mask, cells, block, row, part)
        if table[slot] < 0:
            table[slot], amounts[seen] = seen, 0.0
            cells[3 * seen], cells[3 * seen + 1], cells[3 * seen + 2] = block, row, part
            seen += 1
        amounts[table[slot]] += coefficients[c]
    e, kept = head[ENTRIES], known
    for u in range(seen):
        if amounts[u] != 0.0:
            entry_cell[e], coefficient[e] = u, scale * amounts[u]
            if u >= known:
                for field in range(3):
                    cells[3 * kept + field] = cells[3 * u + field]
                entry_cell[e] = kept
                kept += 1
            e += 1
    j = head[COUNT]
    first[j + 1], idle[j], b[j], beta[j], anchor[j] = e, 0, offset, 0.0, 0.0
    head[CELLS], head[COUNT], head[ENTRIES] = kept, j + 1, e


@force_inline
def _group_products(
    inputs: Any, window: Any, cells: np.ndarray, u0: int, amounts: np.ndarray, products: np.ndarray, scratch: Any
) -> None:
    """For the cells of one block and part, which are linked from `u0`: each one's inner product with Σ amount·cell."""
    per_feature, following = scratch[2], scratch[4]
    block = cell(cells, u0)[0]
    if inputs[0][block, KIND] == KERNEL:
        _, place, gram = window
        v = u0
        while v >= 0:
            u = u0 if amounts[v] != 0.0 else -1
            while u >= 0:
                products[u] += amounts[v] * gram[place[cells[3 * v + 1]], place[cells[3 * u + 1]]]
                u = following[u]
            v = following[v]
        return
    zero, one = np.int64(0), np.int64(1)
    for step in range(3):  # scatter, gather, clear
        u = u0
        while u >= 0:
            row = cell(cells, u)[1]
            if step == 1:
                products[u] = row_dot(inputs, block, row, per_feature, zero, one)
            elif amounts[u] != 0.0:
                keep = 1.0 if step == 0 else 0.0
                row_add(inputs, block, row, per_feature, zero, one, keep, keep * amounts[u])
            u = following[u]


@force_inline
def _complete_gram(sets: Any, i: int, inputs: Any, window: Any, scratch: Any) -> None:
    """Compute the Gram matrix's rows for the constraints that lack one."""
    head, blocks = sets[0][i], inputs[0]
    cells, first, _, entry_cell = _integer_views(head, sets[1])
    _, _, _, gram, coefficient = _float_views(head, sets[2])
    n_cells, room = head[CELLS], head[ROOM]
    amounts, products = scratch[0][:n_cells], scratch[0][n_cells : 2 * n_cells]
    following, group_first = scratch[4], scratch[5]
    last_block, last_row, last_square = -1, -1, 0.0  # a row's product with itself, which all its parts share
    if head[GRAM_ROWS] and first[1] == 2:  # two parts of one row, as with classes, have left it in the Gram matrix
        u, v = 3 * entry_cell[0], 3 * entry_cell[1]
        scale = coefficient[0] ** 2 + coefficient[1] ** 2
        if cells[u] == cells[v] >= 0 and cells[u + 1] == cells[v + 1] and min(scale, gram[0]) > _UNDERFLOW:
            last_block, last_row, last_square = cells[u], cells[u + 1], gram[0] / scale
    for j in range(head[GRAM_ROWS], head[COUNT]):
        for u in range(n_cells):
            amounts[u] = products[u] = 0.0
            if cells[3 * u] >= 0:
                group = blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]
                following[u] = group_first[group]
                group_first[group] = u
        for e in range(first[j], first[j + 1]):
            amounts[entry_cell[e]] = coefficient[e]
        for e in range(first[j], first[j + 1]):
            u = entry_cell[e]
            if cells[3 * u] < 0:
                products[u] = amounts[u] * (inputs[5][cells[3 * u + 2]] if len(inputs[5]) else 1.0)
                continue
            group = blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]
            alone = group_first[group] == u and following[u] < 0
            if alone and cells[3 * u] == last_block and cells[3 * u + 1] == last_row:
                products[u] = amounts[u] * last_square
            elif alone and blocks[cells[3 * u], KIND] == SPARSE and not blocks[cells[3 * u], REPEATS]:
                last_block, last_row = cells[3 * u], cells[3 * u + 1]
                last_square = square(inputs, last_block, last_row)
                products[u] = amounts[u] * last_square
            elif group_first[group] >= 0:
                _group_products(inputs, window, cells, np.int64(group_first[group]), amounts, products, scratch)
                if alone and amounts[u] != 0.0:
                    last_block, last_row, last_square = cells[3 * u], cells[3 * u + 1], products[u] / amounts[u]
            group_first[group] = -1
        for u in range(n_cells):
            if cells[3 * u] >= 0:
                group_first[blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]] = -1
        for k in range(j + 1):
            total = 0.0
            for e in range(first[k], first[k + 1]):
                total += coefficient[np.uint64(e)] * products[np.uint64(entry_cell[np.uint64(e)])]
            gram[j * room + k] = gram[k * room + j] = total
    head[GRAM_ROWS] = head[COUNT]


@force_inline
def _apply(sets: Any, i: int, before: np.ndarray, inputs: Any, state: Any, window: Any, scratch: Any) -> None:
    """w += ease·Σ (β − before)·a."""
    head = sets[0][i]
    cells, first, _, entry_cell = _integer_views(head, sets[1])
    _, beta, _, _, coefficient = _float_views(head, sets[2])
    amounts, listed, count = scratch[0], scratch[6], 0
    for u in range(head[CELLS]):
        amounts[u] = 0.0
    for j in range(head[COUNT]):
        change = beta[j] - before[j]
        if change != 0.0:
            for e in range(first[j], first[j + 1]):
                amounts[np.uint64(entry_cell[np.uint64(e)])] += change * coefficient[np.uint64(e)]
    for u in range(head[CELLS]):
        for field in range(3):
            listed[np.uint64(3 * count + field)] = cells[np.uint64(3 * u + field)]
        amounts[np.uint64(count)] = amounts[u]
        count += amounts[u] != 0.0
    add(inputs, state, window, listed, amounts[:count], scratch[7])


@force_inline
def _drop_idle(sets: Any, i: int, patience: int, scratch: Any) -> None:
    """Count the visits that each constraint has spent at β = 0, and drop those beyond `patience` with their cells."""
    head = sets[0][i]
    cells, first, idle, entry_cell = _integer_views(head, sets[1])
    b, beta, anchor, gram, coefficient = _float_views(head, sets[2])
    survivors, renumbered = scratch[3], scratch[4]
    count, room = 0, head[ROOM]
    for j in range(head[COUNT]):
        idle[j] = 0 if beta[j] > 0.0 or anchor[j] > 0.0 else idle[j] + 1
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
        start, stop = first[j], first[j + 1]
        first[k] = entries
        for e in range(start, stop):
            entry_cell[entries], coefficient[entries] = entry_cell[e], coefficient[e]
            renumbered[entry_cell[e]] = 0
            entries += 1
        idle[k], b[k], beta[k], anchor[k] = idle[j], b[j], beta[j], anchor[j]
        for m in range(count):
            gram[k * room + m] = gram[j * room + survivors[m]]
    first[count] = entries
    kept = 0
    for u in range(head[CELLS]):
        if renumbered[u] == 0:
            renumbered[u] = kept
            for field in range(3):
                cells[3 * kept + field] = cells[3 * u + field]
            kept += 1
    for e in range(entries):
        entry_cell[e] = renumbered[entry_cell[e]]
    head[CELLS], head[COUNT], head[ENTRIES], head[GRAM_ROWS] = kept, count, entries, count


@force_inline
def _total(sets: Any, i: int, record: np.ndarray) -> None:
    head = sets[0][i]
    b, beta, _, _, _ = _float_views(head, sets[2])
    mass = gain = 0.0
    for j in range(head[COUNT]):
        mass += beta[j]
        gain += beta[j] * b[j]
    record[i, MASS], record[i, GAIN] = mass, gain


@force_inline
def _make_room(sets: Any, i: int, new_cells: int, most: int, scratch: Any, tally: np.ndarray) -> bool:
    """Let an example take another constraint. False where the caller must first enlarge the arenas or the scratch.

    No more than `most` cells are distinct.
    """
    head, used, new_cells = sets[0][i], sets[3], min(new_cells, most)
    cells, count, entries = min(head[CELLS] + new_cells, most), head[COUNT] + 1, head[ENTRIES] + new_cells
    if cells <= head[CELL_ROOM] and count <= head[ROOM] and entries <= head[ENTRY_ROOM]:
        return True
    spare = entries // 3
    if 2 * new_cells > most:  # the next will be as dense, so room for a part of it is of no use
        spare -= spare % most
    cells, count, entries = min(cells + cells // 4, most), count + 1 + count // 4, entries + spare
    tally[NEED_CELLS], tally[NEED_COUNT], tally[NEED_ENTRIES] = cells, count, entries
    if (
        max(cells, count) > len(scratch[4])
        or used[0] + _integer_size(cells, count, entries) > len(sets[1])
        or used[1] + _float_size(count, entries) > len(sets[2])
    ):
        return False
    _move(sets, i, sets, cells, count, entries)
    return True


@no_alloc_kernel
def offer(examples: np.ndarray, owners: np.ndarray, spans: np.ndarray) -> None:
    """Note each example's range among the candidates."""
    for i in examples:
        spans[i, 0] = spans[i, 1] = 0
    for k in range(len(owners)):
        if k == 0 or owners[k] != owners[k - 1]:
            spans[owners[k], 0] = k
        spans[owners[k], 1] = k + 1


@no_alloc_kernel
def visit(
    order: np.ndarray,
    sets: Any,
    inputs: Any,
    state: Any,
    window: Any,
    scratch: Any,
    found: Any,
    spans: np.ndarray,
    record: np.ndarray,
    options: tuple[float, float, float, float, int, float],
    tally: np.ndarray,
) -> int:
    """For each example in turn: add its candidates that exceed its slack by `epsilon`, solve its QP and update w.

    `found` is (loss, start, cells, coefficients), and example i owns candidates `spans[i, 0]:spans[i, 1]`. Records
    each example's slack and share of the gap as they were on arrival. Returns how many examples were visited, which is
    fewer than all when room runs out; the first one left has then not had its QP solved.
    """
    p, q, epsilon, accuracy, patience, price = options
    w, loss, start = state[0], found[0], found[1]
    half, most_cells = len(scratch[1]) // 2, 2**62 if len(inputs[0]) else max(len(w), 1)
    gradient, before = scratch[1][:half], scratch[1][half:]
    per_cell, numbers, listed = scratch[0][half:], scratch[4], scratch[6]  # `_append` uses the first half
    for position in range(len(order)):
        i = order[position]
        _fetch_ahead(order, position, sets, inputs, w)
        prefetch(record, order[min(position + 2, len(order) - 1)] * record.shape[1] + MASS)
        prefetch(spans, 2 * order[min(position + 2, len(order) - 1)])
        head, first = sets[0][i], start[spans[i, 0]]
        cells, n_cells = _integer_views(head, sets[1])[0], head[CELLS]
        if spans[i, 1] > spans[i, 0]:
            offered = found[2][first : start[spans[i, 1]]]
            if n_cells + len(offered) > len(numbers):
                tally[NEED_CELLS], tally[NEED_COUNT], tally[NEED_ENTRIES] = n_cells + len(offered), 0, 0
                return position
            cells, n_cells = listed, _list_cells(cells[: 3 * n_cells], offered, scratch[3], listed, numbers)
            if len(w) >= CACHED:
                fetch_weights(inputs, w, listed[3 * head[CELLS] :], n_cells - head[CELLS])
        score(inputs, w, window, cells, per_cell[:n_cells], scratch[7])
        slack = stored_slack = _violations(sets, i, per_cell, gradient)
        for k in range(spans[i, 0], spans[i, 1]):
            scale, offset = _power(loss[k], p), _power(loss[k], q)
            violation = offset - scale * _margin(w, found, k, first, numbers, per_cell)
            if violation > stored_slack + epsilon + _ROUNDING * (offset + stored_slack):
                if not _make_room(sets, i, start[k + 1] - start[k], most_cells, scratch, tally):
                    return position
                gradient[head[COUNT]] = violation
                _append(sets, i, found, k, scale, offset, scratch)
                tally[ADDED] += 1
            slack = max(slack, violation)
        count, capacity, softness, mass = head[COUNT], record[i, CAPACITY], record[i, SOFTNESS], record[i, MASS]
        _, beta, _, gram, _ = _float_views(head, sets[2])
        gap = (slack * slack / softness + softness * mass * mass) / 2 if softness else min(capacity, price) * slack
        for j in range(count):
            gap -= beta[j] * gradient[j]
            gradient[j] -= softness * mass
            before[j] = beta[j]
        record[i, GAP], record[i, SLACK] = max(gap, 0.0), slack
        if count == 0 or accuracy >= 1.0:
            continue
        if head[GRAM_ROWS] < count:
            _complete_gram(sets, i, inputs, window, scratch)
        free = capacity - mass if mass < capacity * (1 - 1e-14) else 0.0
        steps = maximise(gram, head[ROOM], beta, gradient[:count], free, softness, accuracy)
        if steps:
            _apply(sets, i, before, inputs, state, window, scratch)
            _total(sets, i, record)
        tally[WORK] += head[CELLS] + 2
        if patience >= 0:
            _drop_idle(sets, i, patience, scratch)
    return len(order)


@no_alloc_kernel
def margins(
    inputs: Any, w: np.ndarray, window: Any, found: Any, bounds: np.ndarray, scratch: Any, out: np.ndarray
) -> None:
    """<w, δΨ> of every candidate. Those between two neighbours in `bounds` are one example's, so they share cells."""
    _, start, cells, _ = found
    per_cell, table, numbers, listed, by_part = scratch
    for g in range(len(bounds) - 1):
        first = start[bounds[g]]
        count = _list_cells(listed[:0], cells[first : start[bounds[g + 1]]], table, listed, numbers)
        score(inputs, w, window, listed, per_cell[:count], by_part)
        for k in range(bounds[g], bounds[g + 1]):
            out[k] = _margin(w, found, k, first, numbers, per_cell)


@no_alloc_kernel
def violations(
    sets: Any,
    first: int,
    bounds: np.ndarray,
    inputs: Any,
    w: np.ndarray,
    window: Any,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write b − <w, a> of the stored constraints of example `first + k` to `out[bounds[k] : bounds[k + 1]]`."""
    for k in range(len(bounds) - 1):
        head = sets[0][first + k]
        score(inputs, w, window, sets[1][head[INTEGERS] :], scratch[0, : head[CELLS]], scratch[1])
        _violations(sets, first + k, scratch[0], out[bounds[k] :])


@no_alloc_kernel
def complete_grams(examples: np.ndarray, sets: Any, inputs: Any, window: Any, scratch: Any) -> None:
    for i in examples:
        _complete_gram(sets, i, inputs, window, scratch)


@no_alloc_kernel
def repack(source: Any, target: Any) -> None:
    """Copy every working set into fresh arenas, in order and with the room that `target`'s heads give it."""
    heads = target[0]
    for i in range(len(heads) - 1):
        _move(source, i, target, heads[i, CELL_ROOM], heads[i, ROOM], heads[i, ENTRY_ROOM])


@no_alloc_kernel
def compact(sets: Any, order: np.ndarray) -> None:
    """Slide the segments to the start of their arenas. `order` has the examples as their segments lie."""
    heads, integers, floats, used = sets
    used[0] = used[1] = 0
    for i in order:
        head = heads[i]
        n_integers = _integer_size(head[CELL_ROOM], head[ROOM], head[ENTRY_ROOM]) if head[ROOM] else 0
        n_floats = _float_size(head[ROOM], head[ENTRY_ROOM]) if head[ROOM] else 0
        _slide(integers[head[INTEGERS] :][:n_integers], integers[used[0] :])
        _slide(floats[head[FLOATS] :][:n_floats], floats[used[1] :])
        head[INTEGERS], head[FLOATS] = used[0], used[1]
        used[0] += n_integers
        used[1] += n_floats


@force_inline
def _slide(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source) if source.ctypes.data != target.ctypes.data else 0):
        target[k] = source[k]


@no_alloc_kernel
def blend(sets: Any, steps: np.ndarray, anchored: bool, record: np.ndarray) -> None:
    """Set β to anchor + step·(β − anchor), and then the anchor to β or to 0."""
    for i in range(len(steps)):
        head = sets[0][i]
        _, beta, anchor, _, _ = _float_views(head, sets[2])
        for j in range(head[COUNT]):
            beta[j] = max(0.0, anchor[j] + steps[i] * (beta[j] - anchor[j]))
            anchor[j] = beta[j] if anchored else 0.0
        _total(sets, i, record)


@no_alloc_kernel
def accumulate(sets: Any, inputs: Any, state: Any, window: Any, scratch: Any, zeros: np.ndarray) -> None:
    """w += Σ β a over all examples."""
    for i in range(len(sets[0]) - 1):
        _apply(sets, i, zeros, inputs, state, window, scratch)


@no_alloc_kernel
def loads(examples: np.ndarray, sets: Any, inputs: Any, amounts: np.ndarray, out: np.ndarray) -> None:
    """Add Σ β a² / b to each feature's entry, where a² leaves out the products of different cells."""
    blocks, dense = inputs[0], inputs[4]
    for i in examples:
        head = sets[0][i]
        cells, first, _, entry_cell = _integer_views(head, sets[1])
        b, beta, _, _, coefficient = _float_views(head, sets[2])
        for u in range(head[CELLS]):
            amounts[u] = 0.0
        for j in range(head[COUNT]):
            for e in range(first[j], first[j + 1] if b[j] > 0.0 else 0):
                amounts[entry_cell[e]] += beta[j] / b[j] * coefficient[e] ** 2
        for u in range(head[CELLS]):
            block, row, part = cell(cells, u)
            if block < 0:
                out[part] += amounts[u]
            elif u + 1 < head[CELLS] and cells[3 * u + 3] == block and cells[3 * u + 4] == row:
                amounts[u + 1] += amounts[u]
            elif amounts[u] > 0.0:
                own, value_base = out[blocks[block, FEATURE_BASE] :], blocks[block, VALUE_BASE]
                if blocks[block, KIND] == DENSE:
                    source = dense[value_base + row * blocks[block, WIDTH] :]
                    for k in range(blocks[block, WIDTH]):
                        own[k] += amounts[u] * source[k] ** 2
                else:
                    (features, values), amount = sparse_row(inputs, block, row), amounts[u]
                    for k in range(len(features)):
                        own[np.uint64(features[k])] += amount * (values[k] ** 2 if len(values) else 1.0)
