"""Reading and changing the weights through cells, in compiled code.

Neighbours in a list of cells often share their input row, as an example's classes do. Such a run of cells is served by
one walk along the row.
"""

import numpy as np

from structmargin.engine.scoring.sparse import (
    FIRST,
    PAGE,
    SHORT_ROW,
    SIMD_WIDTH,
    Row,
    add_parts,
    prefetch_row,
    scaled_entry,
    score_parts,
)
from structmargin.native.jit import force_inline, subroutine
from structmargin.native.simd import prefetch

from .arrays import (
    DENSE,
    FEATURE_BASE,
    INDEX_BASE,
    KIND,
    MOST_PARTS,
    OFFSET,
    PAGE_BASE,
    PARTS,
    ROW_BASE,
    SPARSE,
    STRIDE,
    VALUE_BASE,
    WIDTH,
    Inputs,
    WeightArrays,
    Window,
)

_AHEAD = 6  # features by which a walk along a long row prefetches weights, which covers the latency of memory
_SHIFT, _LANE = PAGE.bit_length() - 1, PAGE - 1  # These give a part's page and its place there.
_PREFETCHED = 256  # values of a dense row. The processor's own prefetcher takes over on a longer one.


@force_inline
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@force_inline
def sparse_row(inputs: Inputs, block: int, row: int) -> Row:
    blocks, indptr, indices, values, _, _, _ = inputs
    r, base, value_base = blocks[block, ROW_BASE] + row, blocks[block, INDEX_BASE], blocks[block, VALUE_BASE]
    start, stop = indptr[r], indptr[r + 1]
    return indices[base + start : base + stop], values[value_base + start : value_base + stop if value_base >= 0 else 0]


@force_inline
def row_dot(inputs: Inputs, block: int, row: int, vector: np.ndarray, at: int, stride: int) -> float:
    """A linear block's row times `vector[at::stride]`. Dense rows have stride 1."""
    blocks, dense = inputs.blocks, inputs.dense
    if blocks[block, KIND] == DENSE:
        width = blocks[block, WIDTH]
        start = blocks[block, VALUE_BASE] + row * width
        return _dot(dense[start : start + width], vector[at : at + width])
    (features, values), total = sparse_row(inputs, block, row), 0.0
    for k in range(len(features)):
        total += (values[k] if len(values) else 1.0) * vector[np.uint64(at + features[k] * stride)]
    return total


@force_inline
def row_add(
    inputs: Inputs, block: int, row: int, vector: np.ndarray, at: int, stride: int, keep: float, factor: float
) -> None:
    """Where the row has features, `vector[at::stride] = keep * vector[at::stride] + factor * step_scales * row`."""
    blocks, dense = inputs.blocks, inputs.dense
    scales = inputs.step_scales[blocks[block, FEATURE_BASE] :]
    if blocks[block, KIND] == DENSE:
        width = blocks[block, WIDTH]
        start = blocks[block, VALUE_BASE] + row * width
        source, target = dense[start : start + width], vector[at : at + width]
        for k in range(width):
            target[k] = keep * target[k] + factor * source[k] * (scales[k] if len(scales) else 1.0)
        return
    own = sparse_row(inputs, block, row)
    ahead = scaled_entry(own, scales, FIRST)
    for k in range(len(own[0])):
        j, value, ahead = np.uint64(at + ahead[0] * stride), ahead[1], scaled_entry(own, scales, k + 1)
        vector[j] = keep * vector[j] + factor * value


@force_inline
def _locate(blocks: np.ndarray, block: int, part: int) -> tuple[int, int]:
    """Where a part's weights start in w, and their stride."""
    if blocks[block, KIND] == DENSE:
        return blocks[block, OFFSET] + part * blocks[block, WIDTH], 1
    return blocks[block, OFFSET] + part, blocks[block, PARTS]


@force_inline
def cell(cells: np.ndarray, u: int) -> tuple[int, int, int]:
    """The block, row and part of a list's u-th cell."""
    return np.int64(cells[3 * u]), np.int64(cells[3 * u + 1]), np.int64(cells[3 * u + 2])


@force_inline
def _run_end(cells: np.ndarray, u: int, count: int) -> int:
    """The first cell after the u-th that has another block or row."""
    stop = u + 1
    while stop < count and cells[3 * stop + 1] == cells[3 * u + 1] and cells[3 * stop] == cells[3 * u]:
        stop += 1
    return stop


@force_inline
def _in_vectors(n_parts: int, n_cells: int) -> bool:
    """Whether taking all of a feature's parts in SIMD vectors costs less than taking these cells one by one."""
    return n_cells > 2 and SIMD_WIDTH <= n_parts <= min(SIMD_WIDTH * n_cells, MOST_PARTS)


@force_inline
def _score_run(row: Row, w: np.ndarray, stride: int, cells: np.ndarray, out: np.ndarray, by_part: np.ndarray) -> None:
    """Score cells of one sparse row, under their block's weights."""
    features, values = row
    if len(out) <= 2:
        one, other, first, second = cells[2], cells[3 * len(out) - 1], 0.0, 0.0
        for k in range(len(features)):
            value, at = values[k] if len(values) else 1.0, features[k] * stride
            first += value * w[np.uint64(at + one)]
            second += value * w[np.uint64(at + other)]
        out[0], out[len(out) - 1] = first, second
    elif _in_vectors(stride, len(out)):
        score_parts(row, w, by_part[:stride])
        for u in range(len(out)):
            out[u] = by_part[cells[3 * u + 2]]
    else:
        for u in range(len(out)):
            out[u] = 0.0
        for k in range(len(features)):
            value, at = values[k] if len(values) else 1.0, features[k] * stride
            ahead = features[np.uint64(min(k + _AHEAD, len(features) - 1))] * stride
            for u in range(len(out)):
                part = cells[np.uint64(3 * u + 2)]
                prefetch(w, ahead + part)
                out[u] += value * w[np.uint64(at + part)]


@subroutine
def _score_paged(row: Row, w: np.ndarray, table: np.ndarray, stride: int, one: int, other: int) -> tuple[float, float]:
    """Score two parts of a row, under a paged block's weights. Its table has `stride` entries for each feature."""
    (features, values), first, second = row, 0.0, 0.0
    for k in range(len(features)):
        value, at = values[k] if len(values) else 1.0, features[k] * stride
        first += value * w[np.uint64(PAGE * np.int64(table[np.uint64(at + (one >> _SHIFT))]) + (one & _LANE))]
        second += value * w[np.uint64(PAGE * np.int64(table[np.uint64(at + (other >> _SHIFT))]) + (other & _LANE))]
    return first, second


@subroutine
def _add_paged(
    row: Row, scales: np.ndarray, w: np.ndarray, pages: np.ndarray, base: int, stride: int, part: int, amount: float
) -> None:
    """Add a row to one part of a paged block's weights, and append the pages that it lacks. `pages[0]` counts them."""
    place, change = np.uint64(0), 0.0
    for k in range(len(row[0])):  # As with `scaled_entry`, each step finds the place for the next. Page 0 gets 0.
        feature, value = scaled_entry(row, scales, k)
        entry = np.uint64(base + feature * stride + (part >> _SHIFT))
        if pages[entry] == 0:
            pages[entry] = pages[0]
            pages[0] += 1
        following = np.uint64(PAGE * np.int64(pages[entry]) + (part & _LANE))
        w[place] += change
        place, change = following, value * amount
    w[place] += change


@force_inline
def _add_run(
    row: Row,
    scales: np.ndarray,
    w: np.ndarray,
    stride: int,
    cells: np.ndarray,
    amounts: np.ndarray,
    by_part: np.ndarray,
) -> None:
    """Add cells of one sparse row to their block's weights."""
    if _in_vectors(stride, len(amounts)):
        for part in range(stride):
            by_part[part] = 0.0
        for u in range(len(amounts)):
            by_part[cells[3 * u + 2]] = amounts[u]
        add_parts(row, scales, w, by_part[:stride])
        return
    for u in range(0, len(amounts), 2):  # An odd cell out is its own partner, whose write comes first and adds 0.
        v = min(u + 1, len(amounts) - 1)
        one, other, first, second = cells[3 * u + 2], cells[3 * v + 2], amounts[u], amounts[v] if v > u else 0.0
        ahead = scaled_entry(row, scales, FIRST)
        for k in range(len(row[0])):
            at, value, ahead = ahead[0] * stride, ahead[1], scaled_entry(row, scales, k + 1)
            here, there = np.uint64(at + one), np.uint64(at + other)
            w[there], w[here] = w[there] + value * second, w[here] + value * first


@force_inline
def scaled_square(inputs: Inputs, block: int, row: int) -> float:
    """A sparse row's product with itself under the step scales. It must list no feature twice."""
    own, scales, total = sparse_row(inputs, block, row), inputs.step_scales[inputs.blocks[block, FEATURE_BASE] :], 0.0
    for k in range(len(own[0])):
        total += scaled_entry(own, scales, k)[1] * (own[1][k] if len(own[1]) else 1.0)
    return total


@force_inline
def score_cells(
    inputs: Inputs, w: np.ndarray, window: Window, cells: np.ndarray, out: np.ndarray, by_part: np.ndarray
) -> None:
    """Write the score of each of the first `len(out)` cells."""
    blocks, u = inputs.blocks, 0
    while u < len(out):
        (block, row, part), stop = cell(cells, u), u + 1
        if block < 0:
            out[u] = w[part]
        elif blocks[block, KIND] == SPARSE:
            stop, features = _run_end(cells, u, len(out)), sparse_row(inputs, block, row)
            own, stride, base = w[blocks[block, OFFSET] :], blocks[block, STRIDE], blocks[block, PAGE_BASE]
            if base:
                stop = min(stop, u + 2)
                other = np.int64(cells[3 * stop - 1])
                out[u], out[stop - 1] = _score_paged(features, own, inputs.pages[base:], stride, part, other)
            else:
                _score_run(features, own, stride, cells[3 * u :], out[u:stop], by_part)
        elif blocks[block, KIND] == DENSE:
            at, stride = _locate(blocks, block, part)
            out[u] = row_dot(inputs, block, row, w, at, stride)
        else:
            (scores, place, _), (at, stride) = window, _locate(blocks, block, part)
            out[u] = scores[part, place[row]] if len(place) else w[at + (blocks[block, WIDTH] + row) * stride]
        u = stop


@force_inline
def add_cells(
    inputs: Inputs, weights: WeightArrays, window: Window, cells: np.ndarray, amounts: np.ndarray, by_part: np.ndarray
) -> None:
    """w += step_scales·Σ amount·cell, over the first `len(amounts)` cells, which are distinct."""
    (w, unclipped, floor), blocks, scales, u = weights, inputs.blocks, inputs.step_scales, 0
    while u < len(amounts):
        (block, row, part), stop = cell(cells, u), u + 1
        if block < 0:
            amount = amounts[u] * (scales[part] if len(scales) else 1.0)
            if len(floor):
                unclipped[part] += amount
                w[part] = max(unclipped[part], floor[part])
            else:
                w[part] += amount
        elif blocks[block, KIND] == SPARSE:
            stop, features = _run_end(cells, u, len(amounts)), sparse_row(inputs, block, row)
            own_scales, own = scales[blocks[block, FEATURE_BASE] :], w[blocks[block, OFFSET] :]
            stride, base = blocks[block, STRIDE], blocks[block, PAGE_BASE]
            if base:
                stop = u + 1
                _add_paged(features, own_scales, own, inputs.pages, base, stride, part, amounts[u])
            else:
                _add_run(features, own_scales, own, stride, cells[3 * u :], amounts[u:stop], by_part)
        elif blocks[block, KIND] == DENSE:
            at, stride = _locate(blocks, block, part)
            row_add(inputs, block, row, w, at, stride, 1.0, amounts[u])
        else:
            (scores, place, gram), (at, stride), amount = window, _locate(blocks, block, part), amounts[u]
            w[at + row * stride] += amount
            if len(place):
                target, source = scores[part], gram[place[row]]
                for k in range(len(target)):
                    target[k] += amount * source[k]
        u = stop


@force_inline
def prefetch_rows(inputs: Inputs, cells: np.ndarray, count: int) -> None:
    """Prefetch the input rows of some cells."""
    blocks, u = inputs.blocks, 0
    while u < count:
        block, row, _ = cell(cells, u)
        if block >= 0 and blocks[block, KIND] == SPARSE:
            prefetch_row(sparse_row(inputs, block, row))
        elif block >= 0 and blocks[block, KIND] == DENSE:
            for k in range(0, min(blocks[block, WIDTH], _PREFETCHED) + 7, 8):
                prefetch(inputs.dense, blocks[block, VALUE_BASE] + row * blocks[block, WIDTH] + k)
        u = _run_end(cells, u, count)


@force_inline
def prefetch_weights(inputs: Inputs, w: np.ndarray, cells: np.ndarray, count: int) -> None:
    """Prefetch the weights and step scales of the cells whose rows are short and sparse, two cells of a run at once."""
    blocks, scales, pages, u = inputs.blocks, inputs.step_scales, inputs.pages, 0
    while u < count:
        block, row, one = cell(cells, u)
        u += 1
        if block >= 0 and blocks[block, KIND] == SPARSE:
            u += u < count and cells[3 * u] == block and cells[3 * u + 1] == row
            features, other = sparse_row(inputs, block, row)[0], np.int64(cells[3 * u - 1])
            start, stride, first = blocks[block, OFFSET], blocks[block, STRIDE], blocks[block, FEATURE_BASE]
            base = blocks[block, PAGE_BASE]
            for k in range(len(features) if len(features) <= SHORT_ROW else 0):
                at = features[k] * stride
                prefetch(w, start + (PAGE * np.int64(pages[base + at + (one >> _SHIFT)]) if base else at + one))
                prefetch(w, start + (PAGE * np.int64(pages[base + at + (other >> _SHIFT)]) if base else at + other))
                prefetch(scales, first + features[k])
