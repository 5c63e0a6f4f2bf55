"""Viterbi's forward pass for many labels. It skips the previous labels that cannot win, and stays exact.

Let b be the best label of the previous token. Another label i leads into some label j better than b does only if its
score is behind b's by less than max over j of pairs[i, j] − pairs[b, j]. These maxima are tabulated for each b that
occurs. Under trained weights few labels pass the test, so a token costs a few rows of `pairs`, and not all K.

A label that few others may precede, such as I-NP, would make every such maximum infinite. So these narrow labels are
left out of the maxima, and each of their transitions is tried.
"""

import numpy as np

from structmargin.native.jit import force_inline, no_alloc_kernel
from structmargin.native.simd import (
    broadcast,
    last_lane,
    load,
    maximum,
    running_maximum,
    store,
    store_greater_mask,
    trailing_zeros,
)

from .simd import SIMD_WIDTH

MANY_LABELS = 48  # With fewer, testing the labels costs about as much as trying them all.
_NARROW = 4  # labels that may precede a narrow one, at most
_FORBIDDEN = 1e300  # It stands for +inf, which would give NaN when added to −inf.


def pays(pairs: np.ndarray, n_tokens: int) -> bool:
    """Whether all tokens share the transitions of many labels, and are enough to repay the table of maxima."""
    return len(pairs) == 1 and MANY_LABELS <= pairs.shape[1] <= n_tokens


def fill_tables(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    incoming: np.ndarray,
    forward: np.ndarray,
    costs: np.ndarray,
    cost_rows: np.ndarray,
    bonus: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Fill a `Sweep`'s tables for the chosen sequences, under their scores plus bonus·loss."""
    (k, width), allowed = pairs.shape[1:], pairs[0, :, : pairs.shape[1]] > -np.inf
    is_narrow = np.zeros(k, bool) if allowed.all() else allowed.sum(axis=0) <= _NARROW
    narrow_pairs, wide = np.flatnonzero(allowed & is_narrow), np.flatnonzero(~is_narrow)
    transposed = np.zeros((k, width))
    transposed[:, :k] = pairs[0, :, :k].T
    _fill(
        starts, unary, pairs[0], incoming, forward, costs, cost_rows, bonus, chosen, transposed, wide,
        *np.divmod(narrow_pairs, k), np.empty((k, width)), np.zeros(k, bool), np.empty(k), np.empty(k + 1, np.int64),
        np.empty(width // SIMD_WIDTH, np.uint8),
    )  # fmt: skip


@force_inline
def _max_plus_rows(values: np.ndarray, rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Set `out[j]` to the maximum over the given rows i of `values[i] + matrix[i, j]`, four vectors at a time."""
    width = len(out)
    for start in range(0, width, 4 * SIMD_WIDTH):
        column = min(start, width - 4 * SIMD_WIDTH)
        m0 = m1 = m2 = m3 = broadcast(out, -np.inf)
        for i in rows:
            value, at = broadcast(out, values[np.uint64(i)]), i * width + column
            m0 = maximum(m0, value + load(matrix, at))
            m1 = maximum(m1, value + load(matrix, at + SIMD_WIDTH))
            m2 = maximum(m2, value + load(matrix, at + 2 * SIMD_WIDTH))
            m3 = maximum(m3, value + load(matrix, at + 3 * SIMD_WIDTH))
        store(out, column, m0)
        store(out, column + SIMD_WIDTH, m1)
        store(out, column + 2 * SIMD_WIDTH, m2)
        store(out, column + 3 * SIMD_WIDTH, m3)


@force_inline
def _argmax(values: np.ndarray, count: int) -> int:
    """The position of the highest of the first `count` values."""
    highest = load(values, count - SIMD_WIDTH)
    for at in range(0, count - SIMD_WIDTH, SIMD_WIDTH):
        highest = maximum(highest, load(values, at))
    top = last_lane(running_maximum(highest))
    for i in range(count):
        if values[i] == top:
            return i
    return 0


@no_alloc_kernel
def _fill(
    starts: np.ndarray,
    unary: np.ndarray,
    pairs: np.ndarray,
    incoming: np.ndarray,
    forward: np.ndarray,
    costs: np.ndarray,
    cost_rows: np.ndarray,
    bonus: np.ndarray,
    chosen: np.ndarray,
    transposed: np.ndarray,
    wide: np.ndarray,
    narrow_from: np.ndarray,
    narrow_to: np.ndarray,
    maxima: np.ndarray,
    is_tabulated: np.ndarray,
    negated: np.ndarray,
    rivals: np.ndarray,
    masks: np.ndarray,
) -> None:
    k = unary.shape[1]
    for c in range(len(chosen)):
        lo, hi, weight = starts[chosen[c]], starts[chosen[c] + 1], bonus[c]
        for t in range(lo, hi):
            into = incoming[t]
            if t == lo:
                for j in range(len(into)):
                    into[j] = 0.0
            else:
                before = forward[t - 1]
                best = _argmax(before, k)
                if not is_tabulated[best]:
                    for j in range(k):
                        negated[j] = min(-pairs[best, j], _FORBIDDEN)
                    _max_plus_rows(negated, wide, transposed, maxima[best])
                    is_tabulated[best] = True
                rivals[0], count, top = best, 1, broadcast(before, before[best])
                for at in range(0, k, SIMD_WIDTH):
                    store_greater_mask(masks, at // SIMD_WIDTH, load(before, at) + load(maxima[best], at), top)
                for at in range(0, k, SIMD_WIDTH):
                    bits = np.uint64(masks[at // SIMD_WIDTH])
                    while bits:
                        rivals[count], bits = at + np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                        count += 1
                _max_plus_rows(before, rivals[:count], pairs, into)
                for n in range(len(narrow_to)):
                    source, target = np.uint64(narrow_from[n]), np.uint64(narrow_to[n])
                    into[target] = max(into[target], before[source] + pairs[source, target])
            out, own, losses = forward[t], unary[t], costs[cost_rows[t]]
            for j in range(k):
                out[j] = into[j] + (own[j] + weight * losses[j])
            for j in range(k, len(out)):
                out[j] = -np.inf
