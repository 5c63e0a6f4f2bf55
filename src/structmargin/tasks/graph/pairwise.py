"""How edges score pairs of labels. An edge's features go to one *part* of the edge weights, which its labels choose."""

import math
from functools import cached_property

import numpy as np

from structmargin import limits
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.sparse import multiply
from structmargin.errors import InputError

from .search.arrays import EdgeScores

KINDS = ("full", "symmetric", "potts")
NO_PART = -1  # of a Potts edge between unequal labels


def product(rows: Rows, chosen: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Some rows times a matrix of features by parts."""
    return multiply(rows, chosen, matrix) if isinstance(rows, SparseRows) else rows.take(chosen, axis=0) @ matrix


def check_kind(kind: object) -> None:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"pairwise must be 'full', 'symmetric' or 'potts', not {kind!r}")


class Pairwise:
    def __init__(self, kind: str, n_labels: int) -> None:
        self.kind, self.n_labels = kind, n_labels
        self.n_parts = {"full": n_labels**2, "symmetric": n_labels * (n_labels + 1) // 2, "potts": 1}[kind]

    def parts(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The part of each edge, from the labels of its ends."""
        if self.kind == "potts":
            return np.where(first == second, 0, NO_PART)
        if self.kind == "full":
            return first.astype(np.int64) * self.n_labels + second
        high = np.maximum(first, second).astype(np.int64)
        return high * (high + 1) // 2 + np.minimum(first, second)

    def ends(self, part: int) -> tuple[int, int] | None:
        """Labels that choose a part, or None for Potts edges, whose one part is that of any equal labels."""
        if self.kind == "symmetric":
            high = (math.isqrt(8 * part + 1) - 1) // 2
            return part - high * (high + 1) // 2, high
        return divmod(part, self.n_labels) if self.kind == "full" else None

    @cached_property
    def _part_of_pair(self) -> np.ndarray:
        return self.parts(*np.indices((self.n_labels, self.n_labels)))

    def tables(self, by_part: np.ndarray) -> np.ndarray:
        """A table of labels by labels for each row of values by part."""
        if self.kind == "potts":
            return by_part[:, :, None] * np.eye(self.n_labels)
        if self.kind == "full":
            return np.ascontiguousarray(by_part).reshape(-1, self.n_labels, self.n_labels)
        return by_part.take(self._part_of_pair, axis=1)


class EdgeScorer:
    """Scores the edges that have these rows of features.

    Where no row has more than one feature that is not 0, edges share that feature's table. So memory grows with the
    square of the labels only for edges that mix several features.
    """

    def __init__(self, pairwise: Pairwise, rows: Rows) -> None:
        self.pairwise, self.rows = pairwise, rows
        counts = np.diff(rows.indptr) if isinstance(rows, SparseRows) else np.count_nonzero(rows, axis=1)
        self.shares_tables = pairwise.kind == "potts" or bool((counts <= 1).all())
        self._feature, self._value = np.zeros(len(rows), np.int32), np.zeros(len(rows))
        if self.shares_tables and pairwise.kind != "potts":
            if isinstance(rows, SparseRows):
                self._feature[counts > 0], self._value[counts > 0] = rows.indices, rows.values
            else:
                self._feature[counts > 0], self._value[counts > 0] = rows.nonzero()[1], rows[rows != 0]

    @property
    def numbers_per_edge(self) -> int:
        return self.pairwise.n_labels ** (1 if self.shares_tables else 2)

    def check_size(self, n_edges: int, place: str) -> None:
        """Refuse a graph whose messages and tables, with their working copies, would take too much memory."""
        limits.SEARCH_BYTES.check(16 * n_edges * self.numbers_per_edge, place)

    def scores(self, chosen: np.ndarray, matrix: np.ndarray) -> EdgeScores:
        """The scores of some edges, under weights of features by parts."""
        if self.pairwise.kind == "potts":
            return EdgeScores.potts(product(self.rows, chosen, matrix)[:, 0])
        if not self.shares_tables:
            return EdgeScores.each(self.pairwise.tables(product(self.rows, chosen, matrix)))
        features = self._feature[chosen]
        if len(matrix) > len(chosen):
            matrix, features = matrix[features], np.arange(len(chosen), dtype=np.int32)
        return EdgeScores(self.pairwise.tables(matrix), features, self._value[chosen])
