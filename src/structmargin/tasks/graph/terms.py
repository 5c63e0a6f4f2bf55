"""The two terms of Ψ, for the nodes and for the edges, as the solvers hold them.

A term adds each of its rows to the part of its weights that the labelling chooses. Its δΨ is either a cell for each row
that the labelling gets wrong, or, where graphs are so large that this would be longer, the sum of those rows.
"""

from typing import NamedTuple

import numpy as np

from structmargin.engine.problem import PLAIN
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import LinearScorer, Scorer, Weights
from structmargin.engine.scoring.space import Block, Space
from structmargin.native.jit import no_alloc_kernel
from structmargin.ragged import bounds_of

from .pairwise import product


class Cells(NamedTuple):
    """As in `Candidates`, with the candidate of each cell."""

    candidate: np.ndarray
    cells: np.ndarray
    coefficients: np.ndarray


class Term:
    """Its weights are block number `block` of the space; or, if that is PLAIN, the plain vector from `offset` on."""

    def __init__(self, content: Block, block: int, offset: int = 0) -> None:
        self.content, self.block, self.offset = content, block, offset
        self.shape = content.rows.shape[1], content.n_parts

    def matrix(self, space: Space, w: np.ndarray) -> np.ndarray:
        """The weights as features by parts."""
        if self.block != PLAIN:
            return space.matrix(w, self.block)
        return w[self.offset : self.offset + self.content.size].reshape(self.shape)

    def scores(self, space: Space, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.block != PLAIN:
            return space.scores(w, self.block, rows)
        return product(self.content.rows, rows, self.matrix(space, w))

    def difference(self, candidate: np.ndarray, rows: np.ndarray, true: np.ndarray, wrong: np.ndarray) -> Cells:
        """δΨ, from each row's candidate, in ascending order, and its true and wrong parts. A part below 0 is none."""
        changed = np.flatnonzero(true != wrong)
        candidate, rows, parts = candidate[changed], rows[changed], np.column_stack([true[changed], wrong[changed]])
        if self.block == PLAIN:
            return self._summed(candidate, rows, parts.astype(np.int64))
        cells = np.empty((len(rows), 2, 3), np.int32)
        cells[..., 0], cells[..., 1], cells[..., 2] = self.block, rows[:, None], parts
        return Cells(candidate.repeat(2), cells.reshape(-1, 3), np.tile([1.0, -1.0], len(rows)))

    def _summed(self, candidate: np.ndarray, chosen: np.ndarray, parts: np.ndarray) -> Cells:
        counts, size = np.bincount(candidate), self.content.size
        indptr, indices, values = _as_sparse(self.content.rows)
        lengths = indptr[chosen + 1] - indptr[chosen] if len(indptr) else np.full(len(chosen), self.shape[0])
        room = int(np.minimum(2 * np.bincount(candidate, lengths), size).sum())
        out = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        work = np.zeros(size), np.zeros(size, bool)
        n = _sum_rows(bounds_of(counts), chosen, parts, indptr, indices, values, *self.shape, *work, *out)
        cells = np.zeros((n, 3), np.int32)
        cells[:, 0], cells[:, 2] = PLAIN, self.offset + out[1][:n]
        return Cells(out[0][:n], cells, out[2][:n])


def _as_sparse(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dense rows have values alone."""
    if isinstance(rows, SparseRows):
        return rows.indptr, rows.indices, rows.values
    return np.zeros(0, np.int64), np.zeros(0, np.int32), rows.reshape(-1)


@no_alloc_kernel
def _sum_rows(
    starts: np.ndarray,
    rows: np.ndarray,
    parts: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    width: int,
    n_parts: int,
    sums: np.ndarray,
    listed: np.ndarray,
    candidates: np.ndarray,
    places: np.ndarray,
    coefficients: np.ndarray,
) -> int:
    """Write each candidate's weights that do not cancel, with their coefficients, and return how many there are."""
    n, is_sparse = 0, len(indptr) > 0
    for candidate in range(len(starts) - 1):
        first = n
        for i in range(starts[candidate], starts[candidate + 1]):
            low = indptr[rows[i]] if is_sparse else rows[i] * width
            for side in range(2):
                high = low if parts[i, side] < 0 else indptr[rows[i] + 1] if is_sparse else low + width
                for at in range(low, high):
                    place = (np.int64(indices[at]) if is_sparse else at - low) * n_parts + parts[i, side]
                    sums[place] += (1 - 2 * side) * (values[at] if len(values) else 1.0)
                    if not listed[place]:
                        listed[place], places[n] = True, place
                        n += 1
        last, n = n, first
        for j in range(first, last):
            place = places[j]
            candidates[n], places[n], coefficients[n] = candidate, place, sums[place]
            n += sums[place] != 0
            sums[place], listed[place] = 0.0, False
    return n


class Layout(NamedTuple):
    """Which terms lie in the plain vector. The edges' weights come first there, and the nodes' first among blocks."""

    summed_nodes: bool
    summed_edges: bool

    def terms(self, nodes: Block, edges: Block, nonnegative_edges: bool) -> tuple[Space, Term, Term]:
        blocks = [block for block, summed in zip((nodes, edges), self, strict=True) if not summed]
        offset = edges.size if self.summed_edges else 0
        n_plain = offset + (nodes.size if self.summed_nodes else 0)
        space = Space(blocks, n_plain, nonnegative=np.arange(offset if nonnegative_edges else 0))
        node_term = Term(nodes, PLAIN if self.summed_nodes else 0, offset)
        return space, node_term, Term(edges, PLAIN if self.summed_edges else len(blocks) - 1)

    def scorers(
        self, weights: Weights, edge_shape: tuple[int, int], n_labels: int, intercept: bool
    ) -> tuple[Scorer, LinearScorer]:
        """The trained weights of the nodes and of the edges."""
        offset = edge_shape[0] * edge_shape[1] if self.summed_edges else 0
        edges = LinearScorer(weights.plain[:offset].reshape(edge_shape)) if self.summed_edges else weights.blocks[-1]
        if not self.summed_nodes:
            return weights.blocks[0], edges
        matrix = weights.plain[offset:].reshape(-1, n_labels)
        return LinearScorer(matrix[:-1], matrix[-1]) if intercept else LinearScorer(matrix), edges
