"""Joins the working sets of several pieces of one example into one, with the same Σ β a and Σ β b.

Lay each piece's β end to end on an axis from 0 to the capacity. Each point of the axis then names an output of every
piece, or the truth, and these together are an output of the joined piece. So the axis is cut into intervals, and each
becomes a constraint: the mean of the outputs over it, with its length as β. A mean of constraints is one too.
"""

import numpy as np

from structmargin.ragged import bounds_of, ranges

from .working_sets import FlatSets

_MOST_INTERVALS = 24  # of one joined piece
_MOST_COPIES = 256  # intervals times pieces, which bounds the memory that joining many pieces takes


def coupled(sets: FlatSets, beta: np.ndarray, groups: np.ndarray, capacity: np.ndarray) -> dict[str, np.ndarray]:
    """One working set for each group, as `WorkingSets.to_state` gives them.

    `groups` numbers the given sets in rising order from 0, and `capacity` has an entry for each set.
    """
    sizes, old = np.bincount(groups), np.flatnonzero(beta > 0)
    members = np.repeat(np.arange(len(groups)), sets.counts)[old]
    group, total = groups[members], np.r_[0.0, np.cumsum(beta[old])]
    highs = np.minimum(total[1:] - total[np.searchsorted(members, members)], capacity[members])
    is_first = np.diff(members, prepend=-1) > 0
    lows = np.where(is_first, 0.0, np.roll(highs, 1))

    # An interval ends where some old constraint does. Where those are too many, only every few of them end one.
    order, counts = np.lexsort((highs, group)), np.bincount(group, minlength=len(sizes))
    steps = -(-counts // np.clip(_MOST_COPIES // sizes, 1, _MOST_INTERVALS))
    ends = (bounds_of(counts)[group + 1] - 1 - np.arange(len(old))) % steps[group] == 0
    tops, owners = highs[order][ends], group[ends]
    bottoms = np.where(np.diff(owners, prepend=-1) > 0, 0.0, np.roll(tops, 1))

    # Each old constraint adds to the intervals that it overlaps, by its share of their length.
    last = np.empty(len(old), np.int64)
    last[order] = np.cumsum(ends) - ends
    first = np.where(is_first, np.searchsorted(owners, group), np.roll(last, 1))
    source, target = np.repeat(np.arange(len(old)), last + 1 - first), ranges(first, last + 1)
    overlaps = np.minimum(highs[source], tops[target]) - np.maximum(lows[source], bottoms[target])
    source, target, overlaps = old[source[overlaps > 0]], target[overlaps > 0], overlaps[overlaps > 0]
    shares = overlaps / (tops - bottoms)[target]
    offsets = np.bincount(target, shares * sets.offsets[source], len(tops))

    cells, cell_numbers = _distinct(np.column_stack([np.repeat(groups, sets.cell_counts), sets.cells]))
    starts, stops = sets.entry_bounds[source], sets.entry_bounds[source + 1]
    entries = ranges(starts, stops)
    keys = np.repeat(target, stops - starts) * len(cells) + cell_numbers[sets.entry_cells[entries]]
    keys, entry_numbers = np.unique(keys, return_inverse=True)
    coefficients = np.bincount(entry_numbers, np.repeat(shares, stops - starts) * sets.coefficients[entries])
    entry_owners, entry_cells = np.divmod(keys, max(len(cells), 1))
    joined = FlatSets(
        np.bincount(owners, minlength=len(sizes)),
        np.bincount(cells[:, 0], minlength=len(sizes)),
        cells[:, 1:],
        offsets,
        np.searchsorted(entry_owners, np.arange(len(tops) + 1)),
        entry_cells,
        coefficients,
    )
    return joined.to_state(tops - bottoms, tops > bottoms)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in order, and each row's place among them. `np.unique` takes several times as long."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.diff(rows[order], axis=0, prepend=-1).any(axis=1)
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], numbers
