"""The best alignment and the most violated one, by dynamic programming with affine gap scores of either sign.

Cell (i, j) stands for the first i and j residues. It has three scores: of the best alignment that ends there in a pair,
in a residue of the first sequence alone, and in one of the second alone. A gap opens only from the other two states, so
the search stays exact when opening scores more than extending, which Gotoh's usual shortcut does not. Rows are filled
one SIMD vector at a time, in float64 or int16, and each cell stores six bits for the traceback. A score of −∞ forbids
its column, and a pair of sequences that then has no alignment scores −∞.

An anchor is a trusted pair of the reference alignment. The loss depends on the number of anchors that are missed.
"""

from typing import NamedTuple, cast

import numpy as np

from structmargin.native.jit import inline, kernel, no_alloc_kernel
from structmargin.native.simd import (
    WIDEST,
    broadcast,
    broadcast_last,
    last_lane,
    load,
    maximum,
    minus_infinity,
    running_maximum,
    shift_in,
    simd_width,
    store,
    store_greater_mask,
    times_lane_index,
)

from .arrays import (
    END,
    EXTEND,
    FIRST,
    INNER,
    OPEN,
    PAIR,
    SECOND,
    START_A,
    START_B,
    STEPS_START,
    STEPS_STOP,
    Anchors,
    Paths,
    Scores,
    Sequences,
)

# A cell's traceback bits. The first three compare its states. The next two say whether a gap is extended, into the cell
# below or from the cell to the left. The last says whether a local alignment continues through the cell.
_FIRST_OVER_PAIR, _SECOND_OVER_PAIR, _SECOND_BEST, _FIRST_GOES_ON, _SECOND_EXTENDS, _CONTINUES = range(6)
_BITS = 6
_ANY = 3  # in the traceback: whichever kind of column is best in this cell
_IMPOSSIBLE = -np.inf
# These are NumPy scalars because Numba compiles a callee anew for each Python literal that it is passed.
_ZERO, _FALSE = cast(int, np.int64(0)), cast(bool, np.bool_(False))
HULL_SEARCHES = 5  # the most values of λ that are tried; each fills the whole table
_RAMP_RATIO = 2.0**16  # adding and subtracting a number this many times larger still leaves a score 10 digits


class _Table(NamedTuple):
    """One pair of sequences, ready to be searched. Rows are padded to whole vectors."""

    m: int
    n: int
    local: bool
    ramp_limit: float
    profile: np.ndarray  # cell (i, j) scores profile[row_of[i], j] as a pair
    row_of: np.ndarray
    gaps_a: np.ndarray  # [OPEN or EXTEND, i]: a gap in the first sequence after i residues
    gaps_b: np.ndarray
    anchor: np.ndarray  # the column of each row's anchor, or 0
    bits: np.ndarray  # the traceback bits, which `_bit` reads
    work: np.ndarray  # four rows of scratch space for `_fill`


def table_bytes(m: np.ndarray, n: np.ndarray, n_symbols: int, has_rows: bool) -> np.ndarray:
    """The memory that a search takes for sequences of these lengths."""
    profile = 16 * (m + 1) if has_rows else 8 * (np.minimum(m, n_symbols) + 1)
    return (n + WIDEST) * ((m + 1) * _BITS / 8 + profile)


@kernel
def _gap_scores(scores: Scores, rows: np.ndarray, size: int) -> np.ndarray:
    """The scores of opening and of extending a gap after each number of a sequence's residues, padded to `size`."""
    n, d = len(rows), scores.gap_rows.shape[2]
    gaps = np.empty((2, size), scores.table.dtype)
    for kind in range(2):
        for p in range(size):
            gaps[kind, p] = scores.gaps[INNER if 0 < p < n else END, kind]
    if d:
        sides = np.dot(rows, scores.gap_rows.reshape(4, d).T)
        for kind in range(2):
            for p in range(1, n):
                gaps[kind, p] += sides[p - 1, 2 * kind] + sides[p, 2 * kind + 1]
    return gaps


@kernel
def _ramp_limit(scores: Scores) -> float:
    """The largest gap extension that can be subtracted from a score and added again without rounding the score away."""
    highest = 0.0
    for row in scores.table:
        for score in row:
            highest = max(highest, score)
        if highest >= 1:
            break
    return _RAMP_RATIO * (highest if 0 < highest < 1 else 1.0)


@kernel
def _prepare(
    scores: Scores, ramp_limit: float, sequences: Sequences, first: int, second: int, anchors: np.ndarray
) -> _Table:
    """Build a pair's query profile: the scores of each symbol of the first sequence against all of the second."""
    starts = sequences.starts
    own_a, own_b = slice(starts[first], starts[first + 1]), slice(starts[second], starts[second + 1])
    a, rows_a = sequences.codes[own_a], sequences.rows[own_a]
    b, rows_b = sequences.codes[own_b], sequences.rows[own_b]
    m, n, table = len(a), len(b), scores.table
    lanes, never = simd_width(table), minus_infinity(table)
    width = (n // lanes + 1) * lanes
    row_of, row_of_symbol = np.zeros(m + 1, np.int64), np.zeros(len(table), np.int64)
    profile, used = np.empty((min(m, len(table)) + 1, width), table.dtype), 0
    for j in range(width):
        profile[0, j] = never
    for i in range(m):
        if row_of_symbol[a[i]] == 0:
            used += 1
            row_of_symbol[a[i]] = used
            source, target = table[a[i]], profile[used]
            target[0] = never
            for j in range(n):
                target[j + 1] = source[np.uint32(b[j])]
            for j in range(n + 1, width):
                target[j] = never
        row_of[i + 1] = row_of_symbol[a[i]]
    d = len(scores.bilinear)
    if d:
        left, right = np.zeros((m + 1, d)), np.zeros((width, d))
        np.dot(rows_a, scores.bilinear, left[1:])
        for j in range(n):
            for k in range(d):
                right[j + 1, k] = rows_b[j, k]
        full = np.asarray(np.dot(left, right.T), table.dtype)
        for i in range(m + 1):
            for j in range(0, width, lanes):
                store(full, i * width + j, load(full, i * width + j) + load(profile, row_of[i] * width + j))
            row_of[i] = i
        profile = full
    if not scores.local:
        profile[0, 0] = 0.0  # every global alignment starts as if with a pair in cell (0, 0)
    anchor = np.zeros(m + 1, np.int64)
    for k in range(len(anchors)):
        anchor[anchors[k, 0] + 1] = anchors[k, 1] + 1
    gaps_a, gaps_b = _gap_scores(scores, rows_a, m + 1), _gap_scores(scores, rows_b, width)
    bits = np.empty((m + 1) * (width // 8) * _BITS, np.uint8)
    work = np.empty(4 * (width + lanes), table.dtype)
    return _Table(m, n, scores.local, ramp_limit, profile, row_of, gaps_a, gaps_b, anchor, bits, work)


@kernel
def _fill(
    table: _Table, box: tuple[int, int, int, int], bonus: float, arrivals: np.ndarray, level: int
) -> tuple[float, int, int]:
    """Fill the cells from (top, left) to (bottom, right), and give the best alignment's score and last cell.

    Without `arrivals`, each anchor adds `bonus`. With them, only alignments through exactly `level` anchors count:
    `arrivals[level + 1, i]` is set to the best of them just before row i's anchor, and the anchor itself continues
    from the level below, `arrivals[level, i]`.
    """
    top, left, bottom, right = box
    profile, gaps_a, gaps_b, bits, work = table.profile, table.gaps_a, table.gaps_b, table.bits, table.work
    row_of, anchor, local = table.row_of, table.anchor, table.local
    width, lanes, nothing = profile.shape[1], simd_width(work), minus_infinity(work)
    first_block, stop_block = left // lanes, right // lanes + 1
    # `work` has four rows: the best scores of the row above and of this row, both shifted one cell to the right,
    # and the scores of the states FIRST and PAIR.
    above, here, firsts, pairs = 0, width + lanes, 2 * (width + lanes), 3 * (width + lanes)
    for j in range(first_block * lanes, stop_block * lanes + 1):
        work[above + j] = work[here + j] = work[firsts + j] = nothing
    if top == 0:
        work[above] = 0.0
    may_start = local and level == 0
    never, floor = broadcast(work, nothing), broadcast(work, 0.0 if may_start else nothing)
    best, best_i, best_j = (0.0 if may_start else _IMPOSSIBLE), 0, 0
    for i in range(top, bottom + 1):
        if anchor[i]:
            before = above + anchor[i]
            if len(arrivals):
                arrivals[level + 1, i] = work[before]
                work[before] = arrivals[level, i]
            else:
                work[before] += bonus
        # A gap along the row is a prefix scan: subtract j·extension from each opening, take the running maximum, and
        # add j·extension back. A huge extension would round the scores away, so it is added cell by cell instead.
        stepwise = lanes < WIDEST and abs(gaps_a[EXTEND, i]) > table.ramp_limit
        extensions, across = (
            times_lane_index(broadcast(work, gaps_a[EXTEND, i])),
            broadcast(work, gaps_a[EXTEND, i] * lanes),
        )
        openings = broadcast(work, gaps_a[OPEN, i]) - extensions
        if stepwise:
            openings, extensions = broadcast(work, gaps_a[OPEN, i]), broadcast(work, gaps_a[EXTEND, i])
        carry = previous = best_pair = never
        row, plane = row_of[i] * width, lanes // 8
        for block in range(first_block, stop_block):
            j, at = block * lanes, (i * (width >> 3) + block * plane) * _BITS
            pair = load(work, above + j) + load(profile, row + j)
            first = load(work, firsts + j)
            store_greater_mask(bits, at + _FIRST_OVER_PAIR * plane, first, pair)
            not_second = maximum(first, pair)
            opened = shift_in(previous, not_second) + openings
            previous = not_second
            if stepwise:
                second = opened
                for _ in range(lanes):
                    second = maximum(shift_in(carry, second) + extensions, opened)
                running = carry = second
            else:
                running = running_maximum(opened)
                running, carry = maximum(carry, running), maximum(carry, broadcast_last(running)) + across
                second = running + extensions
            store_greater_mask(bits, at + _SECOND_EXTENDS * plane, running, opened)
            store_greater_mask(bits, at + _SECOND_OVER_PAIR * plane, second, pair)
            store_greater_mask(bits, at + _SECOND_BEST * plane, second, not_second)
            cell = maximum(second, not_second)
            extended = first + load(gaps_b, EXTEND * width + j)
            opened = maximum(second, pair) + load(gaps_b, OPEN * width + j)
            store_greater_mask(bits, at + _FIRST_GOES_ON * plane, extended, opened)
            store(work, firsts + j, maximum(extended, opened))
            if local:
                store_greater_mask(bits, at + _CONTINUES * plane, cell, floor)
                cell = maximum(cell, floor)
                store(work, pairs + j, pair)
                best_pair = maximum(pair, best_pair)
            store(work, here + j + 1, cell)
        if local and last_lane(running_maximum(best_pair)) > best:
            for j in range(left, right + 1):
                if work[pairs + j] > best:
                    best, best_i, best_j = work[pairs + j], i, j
        work[above + first_block * lanes] = nothing
        above, here = here, above
    if local:
        return best, best_i, best_j
    return work[above + right + 1], bottom, right


@inline
def _bit(table: _Table, i: int, j: int, which: int) -> bool:
    """Read one traceback bit. Each vector of cells has `_BITS` groups of bits, with a bit for each cell in a group."""
    lanes = simd_width(table.work)
    at = (i * table.profile.shape[1] + (j & -lanes)) * _BITS + which * lanes + (j & (lanes - 1))
    return (table.bits[np.uint64(at >> 3)] >> (at & 7)) & 1 == 1


@no_alloc_kernel
def _trace(table: _Table, cursor: np.ndarray, kind: int, steps: np.ndarray, one_anchor: bool) -> int:
    """Write columns backwards, to the alignment's start or through `one_anchor`, and return the anchors passed.

    `cursor` is a row of `Paths.spans`. It says where the steps written so far start, and in which cell, and is updated.
    """
    anchor = table.anchor
    at, i, j, hits = cursor[STEPS_START], cursor[START_A], cursor[START_B], 0
    while (i > 0 and j > 0 if table.local else i > 0 or j > 0) and not (one_anchor and hits):
        if i == 0 or j == 0:
            kind = SECOND if i == 0 else FIRST
        elif kind == _ANY:
            if table.local and not _bit(table, i, j, _CONTINUES):
                break
            kind = FIRST if _bit(table, i, j, _FIRST_OVER_PAIR) else PAIR
            if _bit(table, i, j, _SECOND_BEST):
                kind = SECOND
        at -= 1
        steps[at] = kind
        if kind == PAIR:
            hits += anchor[i] == j
            i, j, kind = i - 1, j - 1, _ANY
        elif kind == FIRST:
            i -= 1
            if not _bit(table, i, j, _FIRST_GOES_ON):
                kind = SECOND if _bit(table, i, j, _SECOND_OVER_PAIR) else PAIR
        else:
            j -= 1
            if not _bit(table, i, j + 1, _SECOND_EXTENDS):
                kind = FIRST if _bit(table, i, j, _FIRST_OVER_PAIR) else PAIR
    cursor[STEPS_START], cursor[START_A], cursor[START_B] = at, i, j
    return hits


@kernel
def _best(table: _Table, bonus: float, steps: np.ndarray, span: np.ndarray) -> tuple[float, int]:
    """Write the best alignment when each anchor adds `bonus`. Returns its score without bonuses, and its anchors."""
    score, span[START_A], span[START_B] = _fill(table, (_ZERO, _ZERO, table.m, table.n), bonus, np.empty((0, 0)), _ZERO)
    span[STEPS_START] = span[STEPS_STOP]
    hits = _trace(table, span, PAIR if table.local else _ANY, steps, _FALSE)
    return score - bonus * hits, hits


@kernel
def _allocate_paths(sequences: Sequences, pairs: np.ndarray) -> Paths:
    starts, spans, stop = sequences.starts, np.empty((len(pairs), 4), np.int64), 0
    for k in range(len(pairs)):
        for side in range(2):
            stop += starts[pairs[k, side] + 1] - starts[pairs[k, side]]
        spans[k, STEPS_STOP] = stop
    return Paths(np.empty(stop, np.uint8), spans)


@kernel
def best_alignments(
    scores: Scores, sequences: Sequences, pairs: np.ndarray, anchors: Anchors, bonuses: np.ndarray
) -> tuple[Paths, np.ndarray, np.ndarray]:
    """For each pair of sequence numbers, the alignment with the highest score plus a bonus for each anchor in it.

    Gives the alignments, their scores without the bonus, and how many anchors each misses.
    """
    paths, totals, missed = _allocate_paths(sequences, pairs), np.empty(len(pairs)), np.empty(len(pairs), np.int64)
    ramp_limit = _ramp_limit(scores)
    for k in range(len(pairs)):
        own = anchors.pairs[anchors.spans[k, 0] : anchors.spans[k, 1]]
        table = _prepare(scores, ramp_limit, sequences, pairs[k, 0], pairs[k, 1], own)
        totals[k], hits = _best(table, bonuses[k], paths.steps, paths.spans[k])
        missed[k] = len(own) - hits
    return paths, totals, missed


@kernel
def _search_hull(
    table: _Table,
    offsets: np.ndarray,
    scales: np.ndarray,
    steps: np.ndarray,
    span: np.ndarray,
    score_bounds: np.ndarray,
) -> tuple[float, int]:
    """Maximise score + λ·missed for a few λ, where the violation is `offsets[missed] + scales[missed]·score`.

    Writes the most violated alignment found, and returns its violation and its number of missed anchors. Each search
    also tightens `score_bounds[missed]`, an upper bound on the score of any alignment that misses that many.
    """
    count = len(offsets) - 1
    best, best_missed, slope, target = _IMPOSSIBLE, 0, 0.0, -1
    trial_steps, trial = np.empty(table.m + table.n, np.uint8), np.empty(4, np.int64)
    trial[STEPS_STOP] = len(trial_steps)
    for _ in range(HULL_SEARCHES):
        score, hits = _best(table, -slope, trial_steps, trial)
        missed = count - hits
        if offsets[missed] + scales[missed] * score > best or target < 0:
            best, best_missed = offsets[missed] + scales[missed] * score, missed
            length = trial[STEPS_STOP] - trial[STEPS_START]
            span[STEPS_START], span[START_A], span[START_B] = span[STEPS_STOP] - length, trial[START_A], trial[START_B]
            for at in range(length):
                steps[span[STEPS_START] + at] = trial_steps[trial[STEPS_START] + at]
        last_target, level = target, max(best, 0.0)
        highest_bound = level
        for k in range(count + 1):
            score_bounds[k] = min(score_bounds[k], score + slope * (missed - k))
            if k and offsets[k] + scales[k] * score_bounds[k] > highest_bound:
                highest_bound, target = offsets[k] + scales[k] * score_bounds[k], k
        if target == last_target:
            break
        # `target` is the number of misses whose violation has the highest bound. The next λ is the slope there of the
        # contour on which the violation equals the best so far or, while nothing is violated, equals that bound.
        slope, level = 1.0, (level if level > 1e-9 * highest_bound else highest_bound)
        if scales[target - 1] > 0:
            slope = (level - offsets[target - 1]) / scales[target - 1] - (level - offsets[target]) / scales[target]
    return best, best_missed


@inline
def _box(anchors: np.ndarray, level: int, bottom: int, right: int) -> tuple[int, int, int, int]:
    """The cells that an alignment can reach after `level` anchors: those from the level-th anchor on."""
    if level == 0:
        return 0, 0, bottom, right
    return anchors[level - 1, 0] + 1, anchors[level - 1, 1] + 1, bottom, right


@kernel
def most_violated_alignments(
    scores: Scores,
    sequences: Sequences,
    pairs: np.ndarray,
    anchors: Anchors,
    offsets: np.ndarray,
    scales: np.ndarray,
    exact: bool,
) -> tuple[Paths, np.ndarray]:
    """For each pair k, the alignment with the highest `offsets[k, missed] + scales[k, missed]·score`, and its misses.

    The search over λ sees only the convex hull of (missed, score). With `exact`, the best score is then found for each
    number of anchors held, as far as the bounds from that search allow a better one. A maximum below 0 may be missed.
    """
    paths, missed, ramp_limit = _allocate_paths(sequences, pairs), np.empty(len(pairs), np.int64), _ramp_limit(scores)
    for k in range(len(pairs)):
        own, span = anchors.pairs[anchors.spans[k, 0] : anchors.spans[k, 1]], paths.spans[k]
        count = len(own)
        offset, scale, score_bounds = offsets[k][: count + 1], scales[k][: count + 1], np.full(count + 1, np.inf)
        table = _prepare(scores, ramp_limit, sequences, pairs[k, 0], pairs[k, 1], own)
        best, missed[k] = _search_hull(table, offset, scale, paths.steps, span, score_bounds)
        if not exact:
            continue
        best, fewest = max(best, 0.0), 0
        while fewest <= count and offset[fewest] + scale[fewest] * score_bounds[fewest] <= best:
            fewest += 1
        arrivals, chosen = np.full((count - fewest + 2, table.m + 1), _IMPOSSIBLE), -1
        for level in range(count - fewest + 1):
            score, i, j = _fill(table, _box(own, level, table.m, table.n), 0.0, arrivals, level)
            violation = offset[count - level] + scale[count - level] * score
            if violation > best:
                best, chosen, missed[k] = violation, level, count - level
                span[STEPS_START], span[START_A], span[START_B] = span[STEPS_STOP], i, j
        for level in range(chosen, -1, -1):  # only one level's bits are stored, so each is filled again
            _fill(table, _box(own, level, span[START_A], span[START_B]), 0.0, arrivals, level)
            _trace(table, span, PAIR if table.local and level == chosen else _ANY, paths.steps, level > 0)
    return paths, missed
