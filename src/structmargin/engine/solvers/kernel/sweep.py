"""Coordinate steps on the constraints of a window, in compiled code. `layout` describes the slots."""

from typing import NamedTuple

import numpy as np

from structmargin.engine.dual.smo import maximise
from structmargin.engine.scoring.gram_rows import Values, add_row, prefetch_values, value_at
from structmargin.native.jit import no_alloc_kernel

FULL = 1 - 1e-14  # A mass above this share of the capacity differs from it only by rounding.
_ACCURACY = 0.3  # of an example's QP in one visit. More is wasted, since the other examples soon change that QP.


class WindowSets(NamedTuple):
    """The working sets of a window's examples. A constraint's `a` is a run of entries, each a slot and a number."""

    starts: np.ndarray  # Example i owns the constraints from [i] to [i + 1].
    capacity: np.ndarray
    softness: np.ndarray
    gram_starts: np.ndarray  # where each example's Gram matrix starts in `grams`
    grams: np.ndarray
    offsets: np.ndarray  # b
    entry_bounds: np.ndarray
    entry_slots: np.ndarray
    coefficients: np.ndarray


class Slots(NamedTuple):
    """A change at a slot adds its row of kernel values to the scores of a run of slots, which includes itself."""

    row: np.ndarray  # where that row starts among the values
    first: np.ndarray  # the run's first slot
    length: np.ndarray
    floor: np.ndarray  # the least score: 0 for a non-negative weight, and else −∞


@no_alloc_kernel
def fill_grams(
    sets: WindowSets, slots: Slots, values: Values, listed: np.ndarray, products: np.ndarray, seen: np.ndarray
) -> None:
    """Compute each example's Gram matrix. The last three are working memory for each slot, and `seen` is all False."""
    bounds, entry_slots, coefficients = sets.entry_bounds, sets.entry_slots, sets.coefficients
    for i in range(len(sets.capacity)):
        first, count = sets.starts[i], sets.starts[i + 1] - sets.starts[i]
        gram, n_listed = sets.grams[sets.gram_starts[i] :], 0
        for j in range(count):
            # List the slots of the constraints so far. Each slot's product with constraint j follows from its row.
            for e in range(bounds[first + j], bounds[first + j + 1]):
                if not seen[entry_slots[e]]:
                    seen[entry_slots[e]], listed[n_listed] = True, entry_slots[e]
                    n_listed += 1
            for u in range(n_listed):
                slot, total = listed[u], 0.0
                lowest = slots.first[slot]
                # Entries are sorted by slot, so those of one run are neighbours. Find the first by bisection.
                e, stop = bounds[first + j], bounds[first + j + 1]
                while e < stop:
                    middle = (e + stop) // 2
                    e, stop = (middle + 1, stop) if entry_slots[middle] < lowest else (e, middle)
                while e < bounds[first + j + 1] and entry_slots[e] < lowest + slots.length[slot]:
                    total += coefficients[e] * value_at(values, slots.row[slot] + entry_slots[e] - lowest)
                    e += 1
                products[slot] = total
            for k in range(j + 1):
                total = 0.0
                for e in range(bounds[first + k], bounds[first + k + 1]):
                    total += coefficients[e] * products[entry_slots[e]]
                gram[j * count + k] = gram[k * count + j] = total
        for u in range(n_listed):
            seen[listed[u]] = False


@no_alloc_kernel
def sweep(
    order: np.ndarray,
    sets: WindowSets,
    slots: Slots,
    values: Values,
    all_beta: np.ndarray,
    scores: np.ndarray,
    moved: np.ndarray,
    damping: float,
    amounts: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Visit the examples in `order`.

    `moved` takes the change of Σ β a at each slot, and `scores` that change's scores divided by `damping`. `amounts`
    is all 0 between calls. `scratch` has two rows as long as the largest working set.
    """
    bounds, entry_slots, coefficients = sets.entry_bounds, sets.entry_slots, sets.coefficients
    for i in order:
        first, count = sets.starts[i], sets.starts[i + 1] - sets.starts[i]
        beta, gradient, before = all_beta[first : first + count], scratch[0, :count], scratch[1]
        capacity, softness, mass = sets.capacity[i], sets.softness[i], 0.0
        for j in range(count):
            violation = sets.offsets[first + j]
            for e in range(bounds[first + j], bounds[first + j + 1]):
                slot = np.uint64(entry_slots[np.uint64(e)])
                violation -= coefficients[np.uint64(e)] * max(scores[slot], slots.floor[slot])
            gradient[j], before[j] = violation, beta[j]
            mass += beta[j]
            if beta[j] > 0.0:
                for e in range(bounds[first + j], bounds[first + j + 1]):
                    prefetch_values(values, slots.row[np.uint64(entry_slots[np.uint64(e)])])
        for j in range(count):
            gradient[j] = damping * (gradient[j] - softness * mass)  # This has the effect of a damped Gram matrix.
        unused = capacity - mass if mass < capacity * FULL else 0.0
        if not maximise(
            sets.grams[sets.gram_starts[i] :], count, beta, gradient, unused, damping * softness, _ACCURACY
        ):
            continue
        for j in range(count):
            if beta[j] != before[j]:
                for e in range(bounds[first + j], bounds[first + j + 1]):
                    amounts[np.uint64(entry_slots[np.uint64(e)])] += (beta[j] - before[j]) * coefficients[np.uint64(e)]
        for e in range(bounds[first], bounds[first + count]):
            slot = np.uint64(entry_slots[np.uint64(e)])
            if amounts[slot] != 0.0:
                run = scores[slots.first[slot] : slots.first[slot] + slots.length[slot]]
                add_row(run, amounts[slot] / damping, values, slots.row[slot])
                moved[slot] += amounts[slot]
                amounts[slot] = 0.0
