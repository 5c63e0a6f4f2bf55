"""Sequences, scores and alignments in the layouts that compiled code reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structmargin.ragged import offsets_of

# The kinds of column: two residues, a residue of the first sequence alone, and one of the second alone.
PAIR, FIRST, SECOND = 0, 1, 2
INNER, END = 0, 1  # where a gap lies: between two residues, or before or after the whole sequence
OPEN, EXTEND = 0, 1  # a gap's first column, and its later ones
# The columns of `Paths.spans`: the range of an alignment's steps, and where it starts in each sequence.
STEPS_START, STEPS_STOP, START_A, START_B = range(4)
_HUGE = 1e5  # a score above this, and above this many times the smallest, is meant to forbid or to force a column


class Sequences(NamedTuple):
    """Sequences laid end to end."""

    codes: np.ndarray  # int32: each residue's number in the alphabet
    starts: np.ndarray  # int64 (n + 1,)
    rows: np.ndarray  # float64 (len(codes), d): what describes each position; d may be 0


class Scores(NamedTuple):
    """What each column adds. A gap's first column scores OPEN, and each further one EXTEND.

    Residues i and j score `table[codes[i], codes[j]] + rows[i] @ bilinear @ rows[j]`. A gap column between residues
    p − 1 and p scores `gaps[INNER, kind] + gap_rows[kind] · rows[p − 1 : p + 1]`, and one before or after a whole
    sequence `gaps[END, kind]`. A local alignment is empty, or starts and ends with a pair.
    """

    table: np.ndarray  # float64 (k, k), or int16 where `narrowed`
    gaps: np.ndarray  # float64 (2, 2)
    bilinear: np.ndarray  # float64 (d, d)
    gap_rows: np.ndarray  # float64 (2, 2, d)
    local: bool

    @classmethod
    def plain(cls, table: np.ndarray, gaps: np.ndarray, local: bool) -> "Scores":
        table, gaps = (np.array(array, np.float64, order="C") for array in (table, gaps))
        return cls(table, gaps, np.zeros((0, 0)), np.zeros((2, 2, 0)), local)

    def capped(self, n_columns: int) -> "Scores":
        """Clip huge and infinite scores to a size that just outweighs all others in `n_columns` columns.

        The best alignment then still has as few forbidden columns as possible, and sums keep the other scores' digits.
        This is only for scores without rows.
        """
        sizes = np.abs(np.append(self.table, self.gaps))
        huge = _HUGE * max(1.0, sizes[sizes > 0].min(initial=_HUGE))
        if sizes.max() <= huge:
            return self
        cap = 2 * n_columns * sizes[sizes <= huge].max(initial=0) + 1
        return self._replace(table=self.table.clip(-cap, cap), gaps=self.gaps.clip(-cap, cap))

    def narrowed(self, m: int, n: int) -> tuple["Scores", int]:
        """The scores as 16-bit integers, with the factor that made them whole, if that is exact for lengths m and n.

        Otherwise they come back unchanged, with the factor 1. The integer search is three times as fast. This is only
        for scores without rows.
        """
        numbers = np.append(self.table, self.gaps)
        per_column = max(np.abs(self.gaps[:, EXTEND]).max(), self.gaps[:, OPEN].max())
        # This bounds every sum in the search, padding included. Values below −2¹⁴ are reserved to stand for −∞.
        largest_sum = min(m, n) * max(self.table.max(), 0) + (m + n + 64) * per_column + 8 * np.abs(numbers).max()
        for factor in (1, 2, 4):
            if factor * largest_sum < 2**14 and not (factor * numbers % 1).any():
                return self._replace(table=(factor * self.table).astype(np.int16), gaps=factor * self.gaps), factor
        return self, 1


class Paths(NamedTuple):
    """Alignments, each as its columns and the two residues at which it starts."""

    steps: np.ndarray  # uint8: PAIR, FIRST or SECOND
    spans: np.ndarray  # int64 (n, 4), with the columns STEPS_START, STEPS_STOP, START_A and START_B

    @classmethod
    def pack(cls, steps: Sequence[np.ndarray], origins: Sequence[tuple[int, int]]) -> "Paths":
        bounds = offsets_of(steps)
        spans = np.column_stack([bounds[:-1], bounds[1:], np.array(origins, np.int64).reshape(-1, 2)])
        return cls(np.concatenate([np.zeros(0, np.uint8), *steps]), np.ascontiguousarray(spans))

    def take(self, which: np.ndarray) -> "Paths":
        return Paths(self.steps, self.spans[which])

    def at(self, k: int) -> tuple[np.ndarray, tuple[int, int]]:
        """One alignment's steps and start."""
        start, stop, i, j = self.spans[k].tolist()
        return self.steps[start:stop], (i, j)


class Anchors(NamedTuple):
    """For each pair of sequences, the pairs of residues that an alignment should hold."""

    pairs: np.ndarray  # int64 (total, 2), rising in both columns within a span
    spans: np.ndarray  # int64 (n, 2): where each one's pairs start and stop

    @classmethod
    def none(cls, n: int) -> "Anchors":
        return cls(np.zeros((0, 2), np.int64), np.zeros((n, 2), np.int64))

    def take(self, which: np.ndarray) -> "Anchors":
        return Anchors(self.pairs, self.spans[which])
