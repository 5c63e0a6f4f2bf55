"""Upper bounds on local alignment scores, for one query against many sequences, far sooner than aligning them.

The scores are scaled and rounded up to 16-bit integers, and each SIMD lane holds another sequence.
Nothing is kept for a traceback. A search then aligns exactly only the sequences whose bounds could make them hits.
"""

from typing import NamedTuple

import numpy as np

from structmargin.native.jit import no_alloc_kernel
from structmargin.native.simd import WIDEST, aligned_array, broadcast, load, maximum, store

from .arrays import EXTEND, INNER, OPEN, Scores

_HIGHEST = 512  # what the highest score becomes: rounding adds little, and a sum saturates only for a clear hit
_SATURATED = 2**15 - 1


class Rounded(NamedTuple):
    """Scores times `scale`, rounded up."""

    table: np.ndarray  # int16 [the subject's symbol, the query's symbol]
    gap_open: int
    gap_extend: int
    scale: float

    @classmethod
    def of(cls, scores: Scores) -> "Rounded":
        """This is only for local scores without rows."""
        gaps = scores.gaps[INNER]
        highest = max(scores.table.max(), gaps.max())
        scale = _HIGHEST / highest if highest > 1e-100 else 1.0
        table, gaps = (np.ceil(scale * part).clip(-_SATURATED, None).astype(np.int16) for part in (scores.table, gaps))
        return cls(np.ascontiguousarray(table.T), int(gaps[OPEN]), int(gaps[EXTEND]), scale)

    def bounds(self, query: np.ndarray, codes: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """A bound for the query against each `codes[start:stop]` of `spans`. Sorting those by length saves time."""
        symbols, own = np.unique(query, return_inverse=True)
        table = np.ascontiguousarray(self.table[:, symbols])
        sizes = 2 * len(symbols), 2 * len(query), -(-len(spans) // WIDEST)
        profile, column, best = (aligned_array(size * WIDEST // 4).view(np.int16) for size in sizes)
        _fill_lanes(table, self.gap_open, self.gap_extend, own, codes, spans, profile, column, best)
        best = best[: len(spans)]
        return np.where(best == _SATURATED, np.inf, (best + 1.0) / self.scale)  # the 1 covers rounding in the scaling


@no_alloc_kernel
def _fill_lanes(
    table: np.ndarray,
    gap_open: int,
    gap_extend: int,
    query: np.ndarray,
    codes: np.ndarray,
    spans: np.ndarray,
    profile: np.ndarray,
    column: np.ndarray,
    best: np.ndarray,
) -> None:
    """Gotoh's recurrence, for two of the subjects' positions at a time, so that two chains of additions overlap.

    `column` holds two vectors for each residue of the query: its cell's best score, and that of a gap which goes on.
    """
    size = table.shape[1]
    zero, opening, extension = broadcast(best, 0), broadcast(best, gap_open), broadcast(best, gap_extend)
    for first in range(0, len(spans), WIDEST):
        n_lanes, longest = min(WIDEST, len(spans) - first), 0
        for k in range(first, first + n_lanes):
            longest = max(longest, spans[k, 1] - spans[k, 0])
        for at in range(0, len(column), WIDEST):
            store(column, at, zero)
        highest = zero
        for j in range(0, longest, 2):
            for at in range(0, len(profile), WIDEST):
                store(profile, at, broadcast(best, -_SATURATED))
            for lane in range(n_lanes):
                start = spans[first + lane, 0] + j
                for side in range(min(2, spans[first + lane, 1] - start)):
                    code = np.uint64(codes[start + side])
                    for symbol in range(size):
                        profile[np.uint64((2 * symbol + side) * WIDEST + lane)] = table[code, symbol]
            diagonal = left = down_left = down_right = zero
            for i in range(len(query)):
                at, row = 2 * WIDEST * i, 2 * WIDEST * np.int64(query[i])
                across = load(column, at + WIDEST)
                pair_left = diagonal + load(profile, row)
                pair_right = left + load(profile, row + WIDEST)
                highest = maximum(maximum(pair_left, pair_right), highest)
                diagonal = load(column, at)
                left = maximum(maximum(maximum(pair_left, zero), across), down_left)
                opened = left + opening
                across, down_left = maximum(across + extension, opened), maximum(down_left + extension, opened)
                right = maximum(maximum(maximum(pair_right, zero), across), down_right)
                opened = right + opening
                down_right = maximum(down_right + extension, opened)
                store(column, at, right)
                store(column, at + WIDEST, maximum(across + extension, opened))
        store(best, first, highest)
