"""The joint feature map Ψ of an alignment, and the layout of the weights that it is multiplied with."""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import kernel

from .search.arrays import (
    END,
    EXTEND,
    FIRST,
    INNER,
    OPEN,
    PAIR,
    START_A,
    START_B,
    STEPS_START,
    STEPS_STOP,
    Paths,
    Scores,
    Sequences,
)

UNUSED = -1
_SMALL_TABLE = 1024  # up to this many substitution weights, a dense vector of counts is cheaper than a list


class Layout(NamedTuple):
    """For each entry of `Scores`, the index of its weight (int32), or UNUSED where the entry is always 0.

    Entries may share a weight, and the weights of `table` come first. `differences` sums the counts of the weights from
    `first_dense` to `size` in a dense vector. Those before, which belong to a large table, it lists as they occur.
    """

    table: np.ndarray
    gaps: np.ndarray
    bilinear: np.ndarray
    gap_rows: np.ndarray
    first_dense: int
    size: int

    @classmethod
    def build(cls, n_symbols: int, terms: np.ndarray, symmetric: bool, affine: bool, ends: str) -> "Layout":
        """Number the weights. `terms` marks the products of two columns that get one; the last column is constant.

        `ends` says whether gaps at the ends have their "own" weights, the "same" as other gaps, or "none". The table
        has a last row and column for unknown symbols.
        """
        table = _numbered(np.pad(np.ones((n_symbols, n_symbols), bool), (0, 1)), symmetric, 0)
        n_pairs, kinds = int(table.max()) + 1, np.array([0, int(affine)])
        inner, first_dense = n_pairs + kinds, n_pairs if n_pairs > _SMALL_TABLE else 0
        gaps = np.array([inner, {"own": inner.max() + 1 + kinds, "same": inner, "none": [UNUSED] * 2}[ends]], np.int32)
        bilinear = _numbered(terms, symmetric, int(gaps.max()) + 1)
        used, varying = max(gaps.max(), bilinear.max(initial=0)) + 1, max(len(terms) - 1, 0)
        gap_rows = np.full((2, 2, len(terms)), UNUSED, np.int32)
        gap_rows[:, :, :varying] = used + np.arange(4 * varying).reshape(2, 2, varying)[kinds]
        return cls(table, gaps, bilinear, gap_rows, first_dense, int(used + (4 if affine else 2) * varying))

    def nearest(self, scores: Scores) -> np.ndarray:
        """The weights that fit a table and gap scores best: each is the mean of the entries that share it."""
        n_places = 1 if self.gaps[END, OPEN] == self.gaps[INNER, OPEN] else 2
        indices = np.append(self.table, self.gaps[:n_places]) + 1
        sums = np.bincount(indices, np.append(scores.table, scores.gaps[:n_places]), self.size + 1)
        return (sums / np.maximum(np.bincount(indices, minlength=self.size + 1), 1))[1:]

    def scores(self, w: np.ndarray, local: bool) -> Scores:
        padded = np.append(w, 0.0)
        return Scores(padded[self.table], padded[self.gaps], padded[self.bilinear], padded[self.gap_rows], local)


def _numbered(wanted: np.ndarray, symmetric: bool, first: int) -> np.ndarray:
    own = np.triu(wanted) if symmetric else wanted
    numbers = np.full(wanted.shape, UNUSED, np.int32)
    numbers[own] = np.arange(first, first + np.count_nonzero(own))
    return np.ascontiguousarray(np.maximum(numbers, numbers.T)) if symmetric else numbers


@kernel
def _count_gaps(
    layout: Layout,
    sequences: Sequences,
    pair: np.ndarray,
    paths: Paths,
    k: int,
    sign: float,
    dense: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Add `sign` times alignment k's gap features to `dense`.

    Also sets `partners[i]` to the position, in `sequences`, of the residue paired with the first sequence's residue i.
    """
    starts, rows, gaps, gap_rows, steps = sequences.starts, sequences.rows, layout.gaps, layout.gap_rows, paths.steps
    i, j, previous = paths.spans[k, START_A], paths.spans[k, START_B], PAIR
    for at in range(paths.spans[k, STEPS_START], paths.spans[k, STEPS_STOP]):
        step = steps[at]
        if step == PAIR:
            partners[i] = starts[pair[1]] + j
            i, j = i + 1, j + 1
        else:
            gapped = pair[1] if step == FIRST else pair[0]
            p = starts[gapped] + (j if step == FIRST else i)
            kind = EXTEND if step == previous else OPEN
            inner = starts[gapped] < p < starts[gapped + 1]
            index = gaps[INNER if inner else END, kind]
            if index != UNUSED:
                dense[index - layout.first_dense] += sign
            for side in range(2 if inner else 0):
                for column in range(rows.shape[1]):
                    index = gap_rows[kind, side, column]
                    if index != UNUSED:
                        dense[index - layout.first_dense] += sign * rows[p - 1 + side, column]
            if step == FIRST:
                i += 1
            else:
                j += 1
        previous = step


@kernel
def differences(
    layout: Layout, sequences: Sequences, true_pairs: np.ndarray, truths: Paths, pairs: np.ndarray, outputs: Paths
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ψ(truth) − Ψ(output) for alignments that share their first sequence, as sparse rows whose indices may repeat.

    Gives the rows' starts, the indices and the values.
    """
    starts, codes, rows, table = sequences.starts, sequences.codes, sequences.rows, layout.table
    n_dense, d, room = layout.size - layout.first_dense, rows.shape[1], 0
    for k in range(len(pairs)):
        room += n_dense + 2 * (starts[pairs[k, 0] + 1] - starts[pairs[k, 0]])
    bounds, indices, values, used = np.zeros(len(pairs) + 1, np.int64), np.empty(room, np.int32), np.empty(room), 0
    for k in range(len(pairs)):
        start = starts[pairs[k, 0]]
        m = starts[pairs[k, 0] + 1] - start
        dense, partners = np.zeros(n_dense), np.full((2, m), -1)
        _count_gaps(layout, sequences, true_pairs[k], truths, k, 1.0, dense, partners[0])
        _count_gaps(layout, sequences, pairs[k], outputs, k, -1.0, dense, partners[1])
        left, right, changed = np.empty((m, d)), np.zeros((m, d)), 0
        for i in range(m):
            if partners[0, i] == partners[1, i]:
                continue
            for side in range(2):
                j, sign = partners[side, i], 1.0 - 2.0 * side
                if j < 0:
                    continue
                index = table[codes[start + i], codes[j]]
                if index >= layout.first_dense:
                    dense[index - layout.first_dense] += sign
                elif index != UNUSED:
                    indices[used], values[used] = index, sign
                    used += 1
                for column in range(d):
                    right[changed, column] += sign * rows[j, column]
            for column in range(d):
                left[changed, column] = rows[start + i, column]
            changed += 1
        if d and changed:
            products = np.dot(left[:changed].T, right[:changed])
            for row in range(d):
                for column in range(d):
                    if layout.bilinear[row, column] != UNUSED:
                        dense[layout.bilinear[row, column] - layout.first_dense] += products[row, column]
        for index in range(n_dense):
            if dense[index] != 0:
                indices[used], values[used] = layout.first_dense + index, dense[index]
                used += 1
        bounds[k + 1] = used
    return bounds, indices[:used], values[:used]
