"""Compiled loops over many working sets or candidates, apart from the coordinate step itself."""

import numpy as np

from structmargin.engine.scoring.sparse import FIRST, scaled_entry
from structmargin.native.jit import no_alloc_kernel

from .arrays import (
    CELLS,
    COUNT,
    DENSE,
    FEATURE_BASE,
    INTEGERS,
    KIND,
    VALUE_BASE,
    WIDTH,
    Arenas,
    Inputs,
    Offers,
    Scratch,
    WeightArrays,
    Window,
)
from .cells import cell, score_cells, sparse_row
from .constraints import list_cells, offered_margin, stored_violations, update_totals
from .gram import complete_gram
from .segments import float_segment, integer_segment
from .visit import update_weights


@no_alloc_kernel
def margins(
    inputs: Inputs, w: np.ndarray, window: Window, offers: Offers, bounds: np.ndarray, scratch: Scratch, out: np.ndarray
) -> None:
    """Write <w, δΨ> of every candidate. Those from `bounds[g]` to `bounds[g + 1]` are of one example."""
    for g in range(len(bounds) - 1):
        first = offers.start[bounds[g]]
        count = list_cells(scratch.cell_list[:0], offers.cells[first : offers.start[bounds[g + 1]]], scratch)
        score_cells(inputs, w, window, scratch.cell_list, scratch.products[:count], scratch.by_part)
        for k in range(bounds[g], bounds[g + 1]):
            out[k] = offered_margin(w, offers, k, first, scratch)


@no_alloc_kernel
def violations(
    sets: Arenas,
    first: int,
    bounds: np.ndarray,
    inputs: Inputs,
    w: np.ndarray,
    window: Window,
    scratch: Scratch,
    out: np.ndarray,
) -> None:
    """Write b − <w, a> of the stored constraints of example `first + k` to `out[bounds[k] : bounds[k + 1]]`."""
    for k in range(len(bounds) - 1):
        head = sets.heads[first + k]
        scores = scratch.products[: head[CELLS]]
        score_cells(inputs, w, window, sets.integers[head[INTEGERS] :], scores, scratch.by_part)
        stored_violations(sets, first + k, scores, out[bounds[k] :])


@no_alloc_kernel
def complete_grams(chosen: np.ndarray, sets: Arenas, inputs: Inputs, window: Window, scratch: Scratch) -> None:
    for i in chosen:
        complete_gram(sets, i, inputs, window, scratch)


@no_alloc_kernel
def rescale(sets: Arenas, steps: np.ndarray, commit: bool, examples: np.ndarray) -> None:
    """Set each example's β to committed + step·(β − committed). Then set `committed` to β, or else to 0."""
    for i in range(len(steps)):
        head = sets.heads[i]
        floats = float_segment(head, sets.floats)
        beta, committed = floats.beta, floats.committed
        for j in range(head[COUNT]):
            beta[j] = max(0.0, committed[j] + steps[i] * (beta[j] - committed[j]))
            committed[j] = beta[j] if commit else 0.0
        update_totals(sets, i, examples)


@no_alloc_kernel
def add_all(sets: Arenas, inputs: Inputs, weights: WeightArrays, window: Window, scratch: Scratch) -> None:
    """w += Σ β a over all examples. `scratch.previous_beta` must be all 0."""
    for i in range(len(sets.heads) - 1):
        update_weights(sets, i, inputs, weights, window, scratch)


@no_alloc_kernel
def curvatures(chosen: np.ndarray, sets: Arenas, inputs: Inputs, amounts: np.ndarray, out: np.ndarray) -> None:
    """Add Σ β a² / b of the chosen examples to each feature's entry. a² leaves out the products of different cells."""
    blocks = inputs.blocks
    for i in chosen:
        head = sets.heads[i]
        cells, entry_bounds, _, entry_cells = integer_segment(head, sets.integers)
        offsets, beta, _, _, coefficients = float_segment(head, sets.floats)
        for u in range(head[CELLS]):
            amounts[u] = 0.0
        for j in range(head[COUNT]):
            for e in range(entry_bounds[j], entry_bounds[j + 1] if offsets[j] > 0.0 else 0):
                amounts[entry_cells[e]] += beta[j] / offsets[j] * coefficients[e] ** 2
        for u in range(head[CELLS]):
            block, row, part = cell(cells, u)
            if block < 0:
                out[part] += amounts[u]
            elif u + 1 < head[CELLS] and cells[3 * u + 3] == block and cells[3 * u + 4] == row:
                amounts[u + 1] += amounts[u]  # The next cell has the same row, so one walk along it serves both.
            elif amounts[u] > 0.0:
                own, amount = out[blocks[block, FEATURE_BASE] :], amounts[u]
                if blocks[block, KIND] == DENSE:
                    source = inputs.dense[blocks[block, VALUE_BASE] + row * blocks[block, WIDTH] :]
                    for k in range(blocks[block, WIDTH]):
                        own[k] += amount * source[k] ** 2
                else:
                    entries, unscaled = sparse_row(inputs, block, row), out[:0]
                    ahead = scaled_entry(entries, unscaled, FIRST)
                    for k in range(len(entries[0])):
                        (feature, value), ahead = ahead, scaled_entry(entries, unscaled, k + 1)
                        own[np.uint64(feature)] += amount * value * value
