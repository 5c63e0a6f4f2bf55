"""The block-coordinate step for classes, over all of an example's classes at once (Crammer and Singer 2001).

An example has a coefficient α for each class, and adds α times its row to that class's weights. A wrong class has
α = −β, and the true class has the example's mass, so they sum to 0. The classes' weights are orthogonal, so the step
is a projection on a simplex and needs no Gram matrix.
"""

from typing import NamedTuple, cast

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import broadcast, load, prefetch, store

from .rows import GROUP, RankedRows

LANES = 8  # classes in one SIMD vector. Arrays with an entry for each class are padded to a multiple of this.
_LINE = 16  # single-precision numbers in a cache line
_ONE = cast(int, np.int64(1))  # Numba would compile a callee again for a literal argument.
_FLATTEST = 1e-6  # the least curvature, times the capacity. It lets a row of zeros take the same step as others.
_TINY = 1e-100  # This keeps the least curvature finite.


class Examples(NamedTuple):
    truth: np.ndarray
    costs: np.ndarray  # of [true, predicted], or empty for 0/1 loss
    capacities: np.ndarray
    alpha: np.ndarray  # examples by classes
    # Each change of α in this pass, times the visits before it, summed. Divided by all visits, it is α less its mean.
    timed_changes: np.ndarray
    curvatures: np.ndarray  # each row's product with itself under the step scales
    gaps: np.ndarray  # each example's share of the duality gap, at the start of its last visit


class Scratch(NamedTuple):
    """Each has an entry for each class."""

    scores: np.ndarray
    changes: np.ndarray
    levels: np.ndarray
    chosen: np.ndarray  # the classes that may have β > 0
    starts: np.ndarray  # of the vectors in which some class changes


@force_inline
def _four(rows: RankedRows, k: int, stride: int) -> tuple[int, int, int, int]:
    """Where the weights of a group of entries start."""
    indices, at = rows.indices, np.uint64(k)
    one, two, three = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    return indices[at] * stride, indices[one] * stride, indices[two] * stride, indices[three] * stride


@force_inline
def _score(rows: RankedRows, i: int, w: np.ndarray, scores: np.ndarray) -> None:
    values, stride = rows.values, w.shape[1]
    for c in range(0, stride, LANES):
        store(scores, c, broadcast(w, 0.0))
    for k in range(rows.indptr[i], rows.indptr[i + 1], GROUP):
        a0, a1, a2, a3 = _four(rows, k, stride)
        x0, x1 = broadcast(w, values[np.uint64(k)]), broadcast(w, values[np.uint64(k + 1)])
        x2, x3 = broadcast(w, values[np.uint64(k + 2)]), broadcast(w, values[np.uint64(k + 3)])
        for c in range(0, stride, LANES):
            pair, other = x0 * load(w, a0 + c) + x1 * load(w, a1 + c), x2 * load(w, a2 + c) + x3 * load(w, a3 + c)
            store(scores, c, load(scores, c) + (pair + other))


@force_inline
def _add(rows: RankedRows, i: int, step_scales: np.ndarray, w: np.ndarray, scratch: Scratch) -> None:
    """Add row i to the weights, times the step scales and each class's entry in `scratch.changes`."""
    indices, values, stride, changes, count = rows.indices, rows.values, w.shape[1], scratch.changes, 0
    for start in range(0, stride, LANES):
        size = np.float32(0.0)
        for c in range(LANES):
            size += abs(changes[np.uint64(start + c)])
        scratch.starts[count] = start
        count += 1 if size > 0.0 else 0
    starts = scratch.starts[:count]
    for k in range(rows.indptr[i], rows.indptr[i + 1], GROUP):
        a0, a1, a2, a3 = _four(rows, k, stride)
        x0 = broadcast(w, values[np.uint64(k)] * step_scales[np.uint64(indices[np.uint64(k)])])
        x1 = broadcast(w, values[np.uint64(k + 1)] * step_scales[np.uint64(indices[np.uint64(k + 1)])])
        x2 = broadcast(w, values[np.uint64(k + 2)] * step_scales[np.uint64(indices[np.uint64(k + 2)])])
        x3 = broadcast(w, values[np.uint64(k + 3)] * step_scales[np.uint64(indices[np.uint64(k + 3)])])
        for c in starts:
            change = load(changes, c)
            w0, w1, w2, w3 = load(w, a0 + c), load(w, a1 + c), load(w, a2 + c), load(w, a3 + c)
            store(w, a0 + c, w0 + x0 * change)
            store(w, a1 + c, w1 + x1 * change)
            store(w, a2 + c, w2 + x2 * change)
            store(w, a3 + c, w3 + x3 * change)


@force_inline
def _water_level(levels: np.ndarray, chosen: np.ndarray, floor: float, volume: float) -> float:
    """The θ at which Σ max(level − θ, 0) over the chosen levels is min(volume, θ − floor), by Michelot's method."""
    count, theta = len(chosen), floor
    while count:
        total, kept = 0.0, 0
        for u in range(count):
            total += levels[chosen[u]]
        theta = max((total - volume) / count, (total + floor) / (count + 1))
        for u in range(count):
            chosen[kept] = chosen[u]
            kept += levels[chosen[u]] > theta
        count = kept if kept < count else 0
    return theta


@no_alloc_kernel
def visit(
    order: np.ndarray,
    rows: RankedRows,
    examples: Examples,
    step_scales: np.ndarray,
    w: np.ndarray,
    scratch: Scratch,
    clock: np.ndarray,
) -> None:
    """Take the step for each example in `order`. `clock` holds the visits of this pass so far, and is advanced."""
    (scores, changes, levels, chosen, _), costs, last = scratch, examples.costs, len(order) - 1
    n_classes = examples.alpha.shape[1]
    for position in range(len(order)):
        i, later = order[position], order[min(position + 2, last)]
        prefetch(rows.indptr, order[min(position + 4, last)])
        for k in range(rows.indptr[later], rows.indptr[later + 1], _LINE):
            prefetch(rows.indices, k)
            prefetch(rows.values, k)
        for c in range(0, n_classes + _LINE - 1, _LINE):
            prefetch(examples.alpha, later * n_classes + c)
            prefetch(examples.timed_changes, later * n_classes + c)
        _score(rows, i, w, scores)

        # A class's level is its loss-augmented score as it would be without this example's own coefficient.
        alpha, true, capacity = examples.alpha[i], examples.truth[i], examples.capacities[i]
        unshared, curvature = rows.unshared_squares[i], max(examples.curvatures[i], _FLATTEST / max(capacity, _TINY))
        true_score, slack, gap, count = scores[true] + unshared * alpha[true], 0.0, 0.0, 0
        floor = true_score - curvature * alpha[true]
        for c in range(n_classes):
            augmented = scores[c] + unshared * alpha[c] + (costs[true, c] if len(costs) else 1.0 * (c != true))
            slack, gap = max(slack, augmented - true_score), gap + alpha[c] * (augmented - true_score)
            levels[c] = augmented - curvature * alpha[c]
        examples.gaps[i] = gap = max(capacity * slack + gap, 0.0)
        if gap == 0.0:
            continue
        for c in range(n_classes):
            chosen[count] = c
            count += levels[c] > floor and c != true
        theta = _water_level(levels, chosen[:count], floor, curvature * capacity)

        # A wrong class's β is its height above the water level, over the curvature. The true class gets their sum.
        mass, step, levels[true] = 0.0, 1 / curvature, theta
        for c in range(n_classes):
            new = np.float32(min(theta - levels[c], 0.0) * step)
            mass, changes[c], alpha[c] = mass - float(new), new - alpha[c], new
        alpha[true] = mass
        changes[true] += alpha[true]
        timed_changes, time = examples.timed_changes[i], np.float32(clock[0] + position)
        for c in range(n_classes):
            timed_changes[c] += time * changes[c]
        _add(rows, i, step_scales, w, scratch)
    clock[0] += len(order)


@no_alloc_kernel
def add_all(
    chosen: np.ndarray, rows: RankedRows, alpha: np.ndarray, step_scales: np.ndarray, w: np.ndarray, scratch: Scratch
) -> None:
    """Add the chosen rows to the weights, times the step scales and α."""
    for i in chosen:
        for c in range(alpha.shape[1]):
            scratch.changes[c] = alpha[i, c]
        _add(rows, i, step_scales, w, scratch)


@no_alloc_kernel
def row_curvatures(rows: RankedRows, step_scales: np.ndarray, out: np.ndarray) -> None:
    """Write each row's product with itself under the step scales."""
    for i in range(len(out)):
        total = np.float32(0.0)
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            total += rows.values[np.uint64(k)] ** 2 * step_scales[np.uint64(rows.indices[np.uint64(k)])]
        out[i] = total + rows.unshared_squares[i]


@no_alloc_kernel
def feature_curvatures(rows: RankedRows, amounts: np.ndarray, out: np.ndarray) -> None:
    """Add each row's squared values, times its amount, to the features' entries."""
    values = rows.values
    for i in range(len(amounts)):
        for k in range(rows.indptr[i], rows.indptr[i + 1] if amounts[i] else 0, GROUP):
            f0, f1, f2, f3 = _four(rows, k, _ONE)
            t0 = out[np.uint64(f0)] + amounts[i] * values[np.uint64(k)] ** 2
            t1 = out[np.uint64(f1)] + amounts[i] * values[np.uint64(k + 1)] ** 2
            t2 = out[np.uint64(f2)] + amounts[i] * values[np.uint64(k + 2)] ** 2
            t3 = out[np.uint64(f3)] + amounts[i] * values[np.uint64(k + 3)] ** 2
            out[np.uint64(f0)], out[np.uint64(f1)], out[np.uint64(f2)], out[np.uint64(f3)] = t0, t1, t2, t3
