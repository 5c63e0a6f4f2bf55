"""The block-coordinate step: store an example's new constraints, solve its small QP, and update the weights."""

import numpy as np

from structmargin.engine.scoring.sparse import CACHED
from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import prefetch

from .arrays import (
    ADDED,
    CAPACITY,
    CELL_ROOM,
    CELLS,
    COUNT,
    ENTRIES,
    FLOATS,
    GAP,
    GRAM_ROWS,
    INTEGERS,
    MASS,
    NEED_CELLS,
    NEED_COUNT,
    NEED_ENTRIES,
    ROOM,
    SLACK,
    SOFTNESS,
    WORK,
    Arenas,
    Inputs,
    Offers,
    Scratch,
    VisitOptions,
    WeightArrays,
    Window,
)
from .cells import add_cells, prefetch_rows, prefetch_weights, score_cells
from .constraints import append, drop_idle, list_cells, offered_margin, stored_violations, update_totals
from .gram import complete_gram
from .segments import float_segment, float_size, integer_segment, integer_size, make_room
from .smo import maximise

_ROUNDING = 1e-10  # A violation must exceed the slack by this share, or it may be a stored constraint found again.
_FULL = 1 - 1e-14  # A mass above this share of the capacity differs from it only by rounding.
_PREFETCHED = 1024  # items of a segment. The processor's own prefetcher takes over on a longer one.


@no_alloc_kernel
def note_offers(examples: np.ndarray, owners: np.ndarray, spans: np.ndarray) -> None:
    """Write each example's range among the candidates to its row of `spans`."""
    for i in examples:
        spans[i, 0] = spans[i, 1] = 0
    for k in range(len(owners)):
        if k == 0 or owners[k] != owners[k - 1]:
            spans[owners[k], 0] = k
        spans[owners[k], 1] = k + 1


@no_alloc_kernel
def visit(
    order: np.ndarray,
    sets: Arenas,
    inputs: Inputs,
    weights: WeightArrays,
    window: Window,
    scratch: Scratch,
    offers: Offers,
    spans: np.ndarray,
    examples: np.ndarray,
    options: VisitOptions,
    counters: np.ndarray,
) -> int:
    """Take the step for each example in `order`. Example i owns the candidates from `spans[i, 0]` to `spans[i, 1]`.

    Returns how many examples were visited. That is fewer than all if memory ran out: the counters then say how much is
    needed, and the first example left has not had its QP solved.
    """
    w, gradient, scratch_size = weights.w, scratch.gradient, len(scratch.numbers)
    most_cells = 2**62 if len(inputs.blocks) else max(len(w), 1)
    for position in range(len(order)):
        i = order[position]
        _prefetch_ahead(order, position, sets, inputs, w)
        prefetch(examples, order[min(position + 2, len(order) - 1)] * examples.shape[1] + MASS)
        prefetch(spans, 2 * order[min(position + 2, len(order) - 1)])

        # Score each distinct cell of the stored constraints and the candidates.
        head, first = sets.heads[i], offers.start[spans[i, 0]]
        cells, n_cells = integer_segment(head, sets.integers).cells, head[CELLS]
        if spans[i, 1] > spans[i, 0]:
            offered = offers.cells[first : offers.start[spans[i, 1]]]
            if n_cells + len(offered) > scratch_size:
                counters[NEED_CELLS], counters[NEED_COUNT], counters[NEED_ENTRIES] = n_cells + len(offered), 0, 0
                return position
            cells, n_cells = scratch.cell_list, list_cells(cells[: 3 * n_cells], offered, scratch)
            if len(w) >= CACHED:
                prefetch_weights(inputs, w, cells[3 * head[CELLS] :], n_cells - head[CELLS])
        score_cells(inputs, w, window, cells, scratch.products[:n_cells], scratch.by_part)

        # Store the candidates that are more violated than all stored constraints.
        slack = stored_slack = stored_violations(sets, i, scratch.products, gradient)
        for k in range(spans[i, 0], spans[i, 1]):
            scale, offset = _power(offers.loss[k], options.scale_power), _power(offers.loss[k], options.offset_power)
            violation = offset - scale * offered_margin(w, offers, k, first, scratch)
            if violation > stored_slack + options.epsilon + _ROUNDING * (offset + stored_slack):
                if not make_room(sets, i, offers.start[k + 1] - offers.start[k], most_cells, scratch_size, counters):
                    return position
                gradient[head[COUNT]] = violation
                append(sets, i, offers, k, scale, offset, scratch)
                counters[ADDED] += 1
            slack = max(slack, violation)

        # Note the example's share of the duality gap, and turn the violations into the dual's gradient.
        count, capacity, softness, mass = head[COUNT], examples[i, CAPACITY], examples[i, SOFTNESS], examples[i, MASS]
        floats = float_segment(head, sets.floats)
        if softness:
            gap = (slack * slack / softness + softness * mass * mass) / 2
        else:
            gap = min(capacity, options.price) * slack
        for j in range(count):
            gap -= floats.beta[j] * gradient[j]
            gradient[j] -= softness * mass
            scratch.previous_beta[j] = floats.beta[j]
        examples[i, GAP], examples[i, SLACK] = max(gap, 0.0), slack
        if count == 0 or options.accuracy >= 1.0:
            continue

        # Solve the example's QP, and carry the change of β over to the weights.
        if head[GRAM_ROWS] < count:
            complete_gram(sets, i, inputs, window, scratch)
        unused = capacity - mass if mass < capacity * _FULL else 0.0
        if maximise(floats.gram, head[ROOM], floats.beta, gradient[:count], unused, softness, options.accuracy):
            update_weights(sets, i, inputs, weights, window, scratch)
            update_totals(sets, i, examples)
        counters[WORK] += head[CELLS] + 2  # A visit's fixed costs are about those of two cells.
        if options.patience >= 0:
            drop_idle(sets, i, options.patience, scratch)
    return len(order)


@force_inline
def update_weights(
    sets: Arenas, i: int, inputs: Inputs, weights: WeightArrays, window: Window, scratch: Scratch
) -> None:
    """w += step_scales·Σ (β − scratch.previous_beta)·a, over example i's constraints."""
    head, amounts, count = sets.heads[i], scratch.amounts, 0
    ints, floats = integer_segment(head, sets.integers), float_segment(head, sets.floats)
    for u in range(head[CELLS]):
        amounts[u] = 0.0
    for j in range(head[COUNT]):
        change = floats.beta[j] - scratch.previous_beta[j]
        if change != 0.0:
            for e in range(ints.entry_bounds[j], ints.entry_bounds[j + 1]):
                amounts[np.uint64(ints.entry_cells[np.uint64(e)])] += change * floats.coefficients[np.uint64(e)]
    for u in range(head[CELLS]):  # List the cells that change, without a branch.
        for field in range(3):
            scratch.cell_list[np.uint64(3 * count + field)] = ints.cells[np.uint64(3 * u + field)]
        amounts[np.uint64(count)] = amounts[u]
        count += amounts[u] != 0.0
    add_cells(inputs, weights, window, scratch.cell_list, amounts[:count], scratch.by_part)


@force_inline
def _power(loss: float, power: float) -> float:
    """The power is 0, ½ or 1."""
    return 1.0 if power == 0.0 else loss if power == 1.0 else np.sqrt(loss)


@force_inline
def _prefetch_ahead(order: np.ndarray, position: int, sets: Arenas, inputs: Inputs, w: np.ndarray) -> None:
    """Visits in random order would mostly wait for memory, so the next four examples are prefetched in a pipeline.

    Each stage needs what the one before has fetched: the head, then the segments, the input rows, and the weights.
    """
    heads, integers, floats, _ = sets
    last = len(order) - 1
    prefetch(heads, order[min(position + 4, last)] * heads.shape[1])
    prefetch(heads, order[min(position + 4, last)] * heads.shape[1] + GRAM_ROWS)
    head = heads[order[min(position + 3, last)]]
    for k in range(0, min(integer_size(head[CELL_ROOM], head[ROOM], head[ENTRIES]), _PREFETCHED), 16):
        prefetch(integers, head[INTEGERS] + k)
    for k in range(0, min(float_size(head[ROOM], head[ENTRIES]), _PREFETCHED), 8):
        prefetch(floats, head[FLOATS] + k)
    head = heads[order[min(position + 2, last)]]
    prefetch_rows(inputs, integers[head[INTEGERS] :], head[CELLS])
    if len(w) >= CACHED:
        head = heads[order[min(position + 1, last)]]
        prefetch_weights(inputs, w, integers[head[INTEGERS] :], head[CELLS])
