"""The Gram matrix of one working set: <a, step_scales·a'> for each pair of its constraints.

Two cells are orthogonal unless they have the same block and part. So the cells are grouped by block and part, each
group as a linked list, and only the rows within a group are multiplied.
"""

import numpy as np

from structmargin.native.jit import force_inline

from .arrays import (
    CELLS,
    COUNT,
    GRAM_ROWS,
    KERNEL,
    KIND,
    PART_BASE,
    REPEATS,
    ROOM,
    SPARSE,
    Arenas,
    Inputs,
    Scratch,
    Window,
)
from .cells import cell, row_add, row_dot, scaled_square
from .segments import float_segment, integer_segment

_UNDERFLOW = 1e-200  # A product below this may have lost its digits.


@force_inline
def _group_products(inputs: Inputs, window: Window, cells: np.ndarray, first: int, scratch: Scratch) -> None:
    """Write each cell's inner product with Σ amount·cell, for the group whose list starts at cell `first`."""
    amounts, products, following = scratch.amounts, scratch.products, scratch.numbers
    block = cell(cells, first)[0]
    if inputs.blocks[block, KIND] == KERNEL:
        v = first
        while v >= 0:
            u = first if amounts[v] != 0.0 else -1
            while u >= 0:
                products[u] += amounts[v] * window.gram[window.place[cells[3 * v + 1]], window.place[cells[3 * u + 1]]]
                u = following[u]
            v = following[v]
        return
    zero, one = np.int64(0), np.int64(1)  # Numba would compile the callees again for literal arguments.
    for step in range(3):  # Add the rows up in a dense vector, multiply each row by that, and clear it again.
        u = first
        while u >= 0:
            row = cell(cells, u)[1]
            if step == 1:
                products[u] = row_dot(inputs, block, row, scratch.by_feature, zero, one)
            elif amounts[u] != 0.0:
                keep = 1.0 if step == 0 else 0.0
                row_add(inputs, block, row, scratch.by_feature, zero, one, keep, keep * amounts[u])
            u = following[u]


@force_inline
def complete_gram(sets: Arenas, i: int, inputs: Inputs, window: Window, scratch: Scratch) -> None:
    """Compute the rows of example i's Gram matrix that it lacks."""
    head, blocks = sets.heads[i], inputs.blocks
    cells, entry_bounds, _, entry_cells = integer_segment(head, sets.integers)
    floats = float_segment(head, sets.floats)
    gram, coefficients, n_cells, room = floats.gram, floats.coefficients, head[CELLS], head[ROOM]
    amounts, products, following, first_cell = scratch.amounts, scratch.products, scratch.numbers, scratch.first_cell
    # A cell that is alone in its group needs only its row's product with itself. All parts of a row share that, so the
    # last one is remembered. If the first constraint is two parts of one row, as with classes, it gives that product.
    last_block, last_row, last_square = -1, -1, 0.0
    if head[GRAM_ROWS] and entry_bounds[1] == 2:
        u, v = 3 * entry_cells[0], 3 * entry_cells[1]
        scale = coefficients[0] ** 2 + coefficients[1] ** 2
        if cells[u] == cells[v] >= 0 and cells[u + 1] == cells[v + 1] and min(scale, gram[0]) > _UNDERFLOW:
            last_block, last_row, last_square = cells[u], cells[u + 1], gram[0] / scale
    for j in range(head[GRAM_ROWS], head[COUNT]):
        # Link the groups, and spread constraint j's coefficients over the cells.
        for u in range(n_cells):
            amounts[u] = products[u] = 0.0
            if cells[3 * u] >= 0:
                group = blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]
                following[u] = first_cell[group]
                first_cell[group] = u
        for e in range(entry_bounds[j], entry_bounds[j + 1]):
            amounts[entry_cells[e]] = coefficients[e]
        # Find each cell's product with constraint j. A group is unlinked once it is done.
        for e in range(entry_bounds[j], entry_bounds[j + 1]):
            u = entry_cells[e]
            if cells[3 * u] < 0:
                products[u] = amounts[u] * (inputs.step_scales[cells[3 * u + 2]] if len(inputs.step_scales) else 1.0)
                continue
            group = blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]
            alone = first_cell[group] == u and following[u] < 0
            if alone and cells[3 * u] == last_block and cells[3 * u + 1] == last_row:
                products[u] = amounts[u] * last_square
            elif alone and blocks[cells[3 * u], KIND] == SPARSE and not blocks[cells[3 * u], REPEATS]:
                last_block, last_row = cells[3 * u], cells[3 * u + 1]
                last_square = scaled_square(inputs, last_block, last_row)
                products[u] = amounts[u] * last_square
            elif first_cell[group] >= 0:
                _group_products(inputs, window, cells, np.int64(first_cell[group]), scratch)
                if alone and amounts[u] != 0.0:
                    last_block, last_row, last_square = cells[3 * u], cells[3 * u + 1], products[u] / amounts[u]
            first_cell[group] = -1
        for u in range(n_cells):
            if cells[3 * u] >= 0:
                first_cell[blocks[cells[3 * u], PART_BASE] + cells[3 * u + 2]] = -1
        # Sum those products over the entries of each constraint up to j.
        for k in range(j + 1):
            total = 0.0
            for e in range(entry_bounds[k], entry_bounds[k + 1]):
                total += coefficients[np.uint64(e)] * products[np.uint64(entry_cells[np.uint64(e)])]
            gram[j * room + k] = gram[k * room + j] = total
    head[GRAM_ROWS] = head[COUNT]
